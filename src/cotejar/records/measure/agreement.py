"""How often a reader agrees with the language model that taught it. That says nothing of whether either is right."""

from collections import deque
from dataclasses import asdict, dataclass, field
from typing import Any

from cotejar.core.phrases import Phrase
from cotejar.records.measure.binomial import at_most

# The share of the reader's records that is expected to differ from the model's.
AIM = 0.04

# Agreement has fallen when the last checks would be this unlikely at twice the aim.
_UNLIKELY = 0.05
_REMEMBERED = 60


@dataclass(slots=True)
class Agreement:
    # Texts that the reader had settled and that the model read too.
    checked: int = 0
    agreed: int = 0
    # Texts that the reader had settled, but that went to the model because agreement fell.
    handed_back: int = 0
    times_taught: int = 0
    labels: int = 0
    saved_as: str | None = None
    _recent: deque[bool] = field(default_factory=lambda: deque(maxlen=_REMEMBERED), repr=False)

    def note_reader(self, labels: int) -> None:
        self.times_taught += 1
        self.labels = labels
        self._recent.clear()

    def note(self, agreements: list[bool]) -> None:
        self.checked += len(agreements)
        self.agreed += sum(agreements)
        self._recent += agreements

    def has_fallen(self, latest: list[bool]) -> bool:
        """In the latest checks by themselves, which is how a sudden change shows, or in the recent ones together."""
        return any(at_most(sum(some), len(some), 1 - 2 * AIM) < _UNLIKELY for some in (latest, self._recent))

    @property
    def message(self) -> Phrase:
        if not self.checked:
            return Phrase(
                "No reader took over from the model: the texts were too few, or too hard to learn from.",
                "Ningún lector relevó al modelo: había pocos mensajes, o eran difíciles de aprender.",
            )
        agreed = Phrase(
            f"The reader agreed with the model on {self.agreed:,} of {self.checked:,} sampled texts. "
            "That is agreement, not truth: it learns the model's mistakes too.",
            f"El lector coincidió con el modelo en {self.agreed} de {self.checked} mensajes de muestra. "
            "Coincidir no es acertar: también aprende los errores del modelo.",
        )
        fell = Phrase(
            f" Agreement fell, so {self.handed_back:,} texts went back to the model.",
            f" La coincidencia bajó, así que {self.handed_back} mensajes volvieron al modelo.",
        )
        return agreed + fell if self.handed_back else agreed

    def as_json(self) -> dict[str, Any]:
        told = {name: value for name, value in asdict(self).items() if not name.startswith("_")}
        return told | {"agreement": self.agreed / self.checked if self.checked else None, "message": self.message}
