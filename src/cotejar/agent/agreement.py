"""Programs that were written apart, and what their answers come to."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from cotejar.agent.comparing import Said
from cotejar.agent.results import Attempt, CheckResult, ProgramOutput
from cotejar.core.model import Answer, Request
from cotejar.core.phrases import Phrase

CHECK = "agreement"
_SHOWN_CHARACTERS = 300


@dataclass(frozen=True, slots=True)
class Candidate:
    """A program that ran and passed the checks."""

    attempt: Attempt
    output: ProgramOutput
    answer: Answer
    said: Said = field(repr=False)
    doubts: list[str]
    prompt: Request = field(repr=False)  # what its writer began from, whatever the sample


@dataclass(frozen=True, slots=True)
class Agreement:
    needed: int
    # The caller asked for it, so that an answer without it is none. Otherwise one that nothing contradicts stands.
    is_demanded: bool
    # A small model's programs agree on nothing found whenever they all look in the wrong place.
    trusts_empty: bool
    candidates: Sequence[Candidate]

    @property
    def camps(self) -> list[list[Candidate]]:
        """The candidates by their answers, the commonest first."""
        camps: list[list[Candidate]] = []
        for candidate in self.candidates:
            own = next((camp for camp in camps if all(one.said.agrees_with(candidate.said) for one in camp)), None)
            if own:
                own.append(candidate)
            else:
                camps.append([candidate])
        return sorted(camps, key=len, reverse=True)

    @property
    def is_reached(self) -> bool:
        """Enough programs agree, and they are more than all the others."""
        if not self.can_be_reached(0):
            return False
        # Asked the same thing twice, a model repeats its mistake.
        first, *others = self.camps[0]
        return self.needed == 1 or any(one.prompt != first.prompt for one in others)

    def can_be_reached(self, further: int) -> bool:
        most = max(map(len, self.camps), default=0) + further
        return most >= self.needed and 2 * most > len(self.candidates) + further

    @property
    def chosen(self) -> Candidate | None:
        stands = self.is_reached or (len(self.camps) == 1 and not self.is_demanded)
        return self.camps[0][0] if stands else None

    @property
    def check(self) -> CheckResult | None:
        """None where no agreement was sought, or nothing ran."""
        if self.needed == 1 or not self.candidates:
            return None
        doubt = self._doubt()
        return CheckResult(CHECK, doubt is None, doubt or self._dissent())

    def _doubt(self) -> Phrase | None:
        camps = self.camps
        if not self.is_reached and len(camps) > 1:
            return Phrase("The programs disagree.", "Los programas no coinciden.") + _listed(camps)
        if not self.is_reached:
            count, needed = len(self.candidates), self.needed
            return Phrase(
                f"Only {count} of the {needed} programs that have to agree gave an answer.",
                f"Solo {count} de los {needed} programas que deben coincidir dieron una respuesta.",
            )
        if not camps[0][0].said.is_whole:
            return Phrase(
                "The programs' answer is in pictures or other files that can't be compared.",
                "La respuesta de los programas está en imágenes u otros archivos que no se pueden comparar.",
            )
        if camps[0][0].said.is_empty and not self.trusts_empty:
            return Phrase(
                "The programs agree on finding nothing, as they would if they all looked in the wrong place.",
                "Los programas coinciden en no encontrar nada, como pasaría si todos buscaran donde no es.",
            )
        return None

    def _dissent(self) -> str:
        others = self.camps[1:]
        return (
            Phrase("Not every program agreed.", "No todos los programas coincidieron.") + _listed(others)
            if others
            else ""
        )


def _listed(camps: list[list[Candidate]]) -> str:
    told: str = ""
    for first, *_ in camps:
        printed = first.output.text.strip()
        shown = [printed[:_SHOWN_CHARACTERS] + "…" * (len(printed) > _SHOWN_CHARACTERS)]
        shown += [f"{name} ({len(content):,} bytes)" for name, content in list(first.output.files.items())[:5]]
        answer, number = "\n".join(filter(None, shown)), first.attempt.attempt
        told += Phrase(f"\n\nAttempt {number} gave:\n", f"\n\nEl intento {number} dio:\n") + answer
    return told
