"""What cross-validation says of a reader. It holds counts and names of fields, and no text."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

from cotejar.messages import Phrase, tr, trn
from cotejar.readers.learnt.fields import Cause, Obstacle

# A share among fewer records than this shows nothing.
LEAST_RECORDS = 20
_NAMED = 5
# Of the texts that are settled, and of the labels of each choice.
_LITTLE, _FEW = 0.4, 10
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
    choices: int = 0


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
    # The confidence that one field of a doubted record needs.
    field_threshold: float = 0.0
    # The labels are known by their rows in a sheet.
    in_rows: bool = False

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
        unused = tr("Labels left out, being blank, too long or more than can be used: {unused:,}.", unused=self.unused)
        return [*self._why_little_is_settled(), *[unused] * bool(self.unused)]

    def _why_little_is_settled(self) -> Iterator[Phrase]:
        if self.too_few_labels and self.records < 2 * LEAST_RECORDS:
            yield tr(
                "Too few labels: {records:,} with a record don't show when the reader is right, so it will settle "
                "nothing by itself. Most tasks need 50 to 200, and a hard one more.",
                records=max(self.records, *(one.labelled for one in self.fields.values())),
            )
        elif self.too_few_labels:
            yield tr("The checks or the schema's rules refuse nearly all of its drafts, so it will settle nothing.")
        elif self.settled < _LITTLE and not self.unlearnt:
            name, worst = max(self.fields.items(), key=lambda one: one[1].wrong_drafts)
            if not worst.wrong_drafts:
                return
            fault = tr("It settles little, mostly for {field}, which was wrong in {wrong:,} of {records:,} drafts.")
            if worst.labelled < _FEW * worst.choices:
                cure = tr(
                    "Its {choices:,} choices share {labelled:,} labels: label more, or merge those that are alike.",
                    choices=worst.choices,
                    labelled=worst.labelled,
                )
            elif worst.labelled < LEAST_RECORDS:
                cure = tr("Label more texts that have one.")
            else:
                cure = tr("See that its labels follow one rule, and then label more.")
            yield fault.format(field=name, wrong=worst.wrong_drafts, records=self.records) + " " + cure

    @property
    def about_unlearnt(self) -> list[Phrase]:
        cost = tr(
            "Every text with a record is therefore left to the language model. "
            "Without that field, the reader would settle them."
        )
        return [_OBSTACLES[obstacle].format(field=name) + " " + cost for name, obstacle in self.unlearnt.items()]

    def _about_empty_fields(self) -> Iterator[Phrase]:
        for name, result in self.fields.items():
            if name in self.unlearnt or result.labelled >= _FEW:
                continue
            if not result.labelled and not result.choices:
                yield tr("No label fills {name}, so the reader can't learn to find it.", name=name)
            elif not self.too_few_labels:
                yield tr(
                    "Few labels fill {name} ({n}), so it is doubted wherever a text may hold one.",
                    name=name,
                    n=result.labelled,
                )

    def _about_places(self) -> list[Phrase]:
        groups: dict[tuple[str, Cause], list[int]] = defaultdict(list)
        for one in self.unplaced:
            groups[one.field, one.cause].append(one.label)
        return [
            _CAUSES[cause].format(field=name, count=len(numbers), labels=self._named(numbers))
            for (name, cause), numbers in groups.items()
        ]

    def _named(self, labels: list[int]) -> Phrase:
        distinct = [*dict.fromkeys(map(str, labels))]
        numbers = ", ".join(distinct[:_NAMED]) + "…" * (len(distinct) > _NAMED)
        if self.in_rows:
            return trn("row {numbers}", "rows {numbers}", len(distinct), numbers=numbers)
        return trn("label {numbers}", "labels {numbers}", len(distinct), numbers=numbers)
