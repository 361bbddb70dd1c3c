"""What cross-validation says of a reader. It holds counts and names of fields, and no text."""

from collections import Counter
from dataclasses import asdict, dataclass, field
from typing import Any

from cotejar.messages import Phrase, bilingual, tr
from cotejar.readers.learnt.fields import Cause, Obstacle

_NAMED = 5
_OBSTACLES: dict[Obstacle, tuple[str, str]] = {
    "derived": ("it is written by the reader, not copied or chosen", "se redacta, no se copia ni se elige"),
    "not_stated": ("its labels seldom stand in their texts", "sus etiquetas casi nunca aparecen en los mensajes"),
    "open_keys": ("the schema doesn't list its keys", "el esquema no enumera sus claves"),
    "no_place": ("nothing in its list is copied from the text", "nada de su lista se copia del mensaje"),
}
_CAUSES: dict[Cause, tuple[str, str]] = {
    "not_in_text": ("the value is not in the text", "el valor no está en el mensaje"),
    "needs_reference_date": ("the day the text was written is missing", "falta el día en que se escribió el mensaje"),
    "overlaps": ("its words are another value's", "sus palabras son de otro valor"),
}


@dataclass(frozen=True, slots=True)
class Unplaced:
    """A value that was not found in its text, so that label taught nothing of that field."""

    label: int  # from 1
    field: str
    cause: Cause


@dataclass(frozen=True, slots=True)
class FieldResult:
    # Labelled records that fill it.
    labelled: int
    # Records with a fault in it, among all drafts and among those saved.
    wrong_drafts: int
    wrong_saved: int


@dataclass(frozen=True, slots=True)
class Report:
    """Each label was read by a reader that was taught without it."""

    labels: int
    records: int
    threshold: float
    # The share of texts that needed no other reader.
    settled: float
    saved: int
    wrong: int
    # Labelled records whose text was settled as holding none.
    missed: int
    # Records that were right when every draft counted; and the same when taught from half as many labels.
    right_drafts: int
    right_drafts_with_half: int | None
    too_few_labels: bool
    fields: dict[str, FieldResult]
    unlearnt: dict[str, Obstacle] = field(default_factory=dict)
    unplaced: list[Unplaced] = field(default_factory=list)
    # Labels that were left out, being blank or too long, or past the most that are used.
    unused: int = 0

    @property
    def error_rate(self) -> float | None:
        return self.wrong / self.saved if self.saved else None

    @property
    def more_labels_would_help(self) -> bool:
        """Halving them cost more than one record in a hundred."""
        half = self.right_drafts_with_half
        return self.too_few_labels or half is None or 100 * (self.right_drafts - half) > self.records

    @property
    def warnings(self) -> list[Phrase]:
        return [*self._about_labels(), *self.about_unlearnt, *self._about_empty_fields(), *self._about_places()]

    def as_json(self) -> dict[str, Any]:
        worked_out = {name: getattr(self, name) for name in ("error_rate", "more_labels_would_help", "warnings")}
        return asdict(self) | worked_out

    def _about_labels(self) -> list[Phrase]:
        few = tr(
            "Too few labels: {labels:,} don't show when the reader is right, so it will settle nothing "
            "by itself. Most tasks need 50 to 200, and a hard one more.",
            labels=self.labels,
        )
        unused = tr("Labels left out, being blank, too long or more than can be used: {unused:,}.", unused=self.unused)
        return [few] * self.too_few_labels + [unused] * bool(self.unused)

    @property
    def about_unlearnt(self) -> list[Phrase]:
        return [
            bilingual(
                f"{name} can't be learnt: {_OBSTACLES[obstacle][0]}. Every text with a record is therefore left to "
                "the language model. Without that field, the reader would settle them.",
                f"{name} no se puede aprender: {_OBSTACLES[obstacle][1]}. Por eso, todo mensaje con un registro pasa "
                "al modelo de lenguaje. Sin ese campo, los resolvería el lector.",
            )
            for name, obstacle in self.unlearnt.items()
        ]

    def _about_empty_fields(self) -> list[Phrase]:
        return [
            tr("No label fills {name}, so the reader will always leave it empty.", name=name)
            for name, result in self.fields.items()
            if not result.labelled and name not in self.unlearnt
        ]

    def _about_places(self) -> list[Phrase]:
        phrases = []
        for (name, cause), count in Counter((one.field, one.cause) for one in self.unplaced).items():
            numbers = [
                *dict.fromkeys(str(one.label) for one in self.unplaced if (one.field, one.cause) == (name, cause))
            ]
            listed, (english, spanish) = ", ".join(numbers[:_NAMED]) + "…" * (len(numbers) > _NAMED), _CAUSES[cause]
            phrases.append(
                bilingual(
                    f"{name}: {count:,} couldn't be placed, as {english} (label{'s' * (len(numbers) > 1)} {listed}).",
                    f"{name}: {count} sin localizar, porque {spanish} (etiquetas: {listed}).",
                )
            )
        return phrases
