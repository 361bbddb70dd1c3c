"""What cross-validation says of a reader. It holds counts and names of fields, and no text."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any

from cotejar.messages import Phrase, tr, trn
from cotejar.readers.learnt.fields import Cause, Obstacle

_NAMED = 5
_OBSTACLES: dict[Obstacle, Phrase] = {
    "derived": tr("{field} can't be learnt: it is written by the reader, not copied or chosen."),
    "not_stated": tr("{field} can't be learnt: its labels seldom stand in their texts."),
    "open_keys": tr("{field} can't be learnt: the schema doesn't list its keys."),
    "no_place": tr("{field} can't be learnt: nothing in its list is copied from the text."),
}
_CAUSES: dict[Cause, Phrase] = {
    "not_in_text": tr("{field}: {count:,} couldn't be placed, as the value is not in the text ({labels})."),
    "needs_reference_date": tr(
        "{field}: {count:,} couldn't be placed, as the day the text was written is missing ({labels})."
    ),
    "overlaps": tr("{field}: {count:,} couldn't be placed, as its words are another value's ({labels})."),
}


@dataclass(frozen=True, slots=True)
class Unplaced:
    """A value that was not found in its text, so that label taught nothing of that field."""

    label: int  # from 1
    field: str
    cause: Cause


@dataclass(frozen=True, slots=True)
class Suspect:
    """A label that a reader taught from the others contradicts, and surely."""

    # Its row in a sheet, or else its place among the labels, from 1.
    row: int
    # None where the doubt is whether the text holds a record.
    field: str | None
    label: Any
    draft: Any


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
        cost = tr(
            "Every text with a record is therefore left to the language model. "
            "Without that field, the reader would settle them."
        )
        return [_OBSTACLES[obstacle].format(field=name) + " " + cost for name, obstacle in self.unlearnt.items()]

    def _about_empty_fields(self) -> list[Phrase]:
        return [
            tr("No label fills {name}, so the reader will always leave it empty.", name=name)
            for name, result in self.fields.items()
            if not result.labelled and name not in self.unlearnt
        ]

    def _about_places(self) -> list[Phrase]:
        groups: dict[tuple[str, Cause], list[int]] = defaultdict(list)
        for one in self.unplaced:
            groups[one.field, one.cause].append(one.label)
        return [
            _CAUSES[cause].format(
                field=name,
                count=len(numbers),
                labels=trn("label {numbers}", "labels {numbers}", len(set(numbers)), numbers=first_numbers(numbers)),
            )
            for (name, cause), numbers in groups.items()
        ]


def first_numbers(numbers: Iterable[int]) -> str:
    distinct = [*dict.fromkeys(map(str, numbers))]
    return ", ".join(distinct[:_NAMED]) + "…" * (len(distinct) > _NAMED)
