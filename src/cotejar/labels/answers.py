"""What a task's labels say of a text. It stands whatever the reader."""

import hashlib
import json
import logging
import sqlite3
from collections.abc import Collection, ItemsView, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import chain
from typing import Any

from cotejar.checks.decide import Reading, check_label, decide
from cotejar.checks.draft import Draft, make_draft
from cotejar.errors import InputError
from cotejar.label import By, Label
from cotejar.labels.examples import examples_among, growing_choices
from cotejar.labels.store import LabelStore
from cotejar.ledger.database import Database, storable
from cotejar.messages import tr
from cotejar.outcome import Kind, Objection, Outcome, Reason, Rejection
from cotejar.schema.shapes import field_name, walk
from cotejar.task import Task
from cotejar.text.message import Text
from cotejar.text.source import Source

log = logging.getLogger(__name__)

# Of the way that examples are chosen.
_CHOICE_VERSION = 1
_SENT = "labels were sent"

Records = Sequence[dict[str, Any]]

LABELLED_NONE = Kind("labelled_none", Reason.NO_RECORD, tr("a person said that the text holds no record"), final=True)
MARKED_WRONG = Kind("marked_wrong", Reason.INVALID, tr("marked wrong in the audit: {record!j}"))
NOT_LABELLED = Kind(
    "not_labelled",
    Reason.INCOMPLETE,
    tr("the text's label doesn't have this field, and the reader gave no record to take it from"),
)


class WrongCorrection(InputError):
    """Its message quotes the values, so it is for whoever sent them."""

    def __init__(self, message: str, reason: Reason, field: str | None = None, rule: str | None = None) -> None:
        super().__init__(message)
        self.reason, self.field, self.rule = reason, field, rule

    @classmethod
    def of(cls, refusal: Rejection) -> "WrongCorrection":
        return cls(refusal.detail, refusal.reason, refusal.field, refusal.objections[0].params.get("keyword"))


class Answers:
    def __init__(self, database: Database, task: Task, run: str) -> None:
        self.store = LabelStore.of(database, task.task, task.schema, task.instructions)
        self._task = task
        self._run = run
        self._newest = _newest_label(database)
        self._exist = not self.store.is_empty
        if self.store.namesake:
            _warn_of_namesake(self.store.namesake, run)
        if self._exist and task.catalogues:
            self.store.note_use(run, [label for label in self.all() if sum(map(self._choose_rows, label.records))])

    def refreshed(self) -> "Answers":
        """For a long run: with the labels that have come since, whoever added them."""
        database = self.store.database
        return self if _newest_label(database) == self._newest else Answers(database, self._task, self._run)

    def key(self, text: Text) -> bytes:
        """The same for the texts that one label answers. Part of the stored format."""
        day = text.reference_date if self._task.has_dates else None
        return hashlib.sha256(storable(f"{day}\n{text.text}")).digest()[:16]

    def all(self) -> list[Label]:
        """The right answers that serve the schema, wholly or in part: one for each text, oldest first."""
        served = (label.under(self._task.schema) for label in self.store.all() if label.is_right)
        return [*{self.key(Text("", one.text, one.reference_date)): one for one in served if one}.values()]

    def as_examples(self, unless: Collection[str] = ()) -> list[tuple[Label, ...]]:
        """Today's choice of examples and then the earlier ones, from the labels of texts that are not in `unless`.

        Choosing reads every label, so the rows that were chosen are noted in the ledger until the labels change.
        """
        task = self._task
        asked = [_CHOICE_VERSION, self.store.name, self.store.state, task.schema.fingerprint, task.many, sorted(unless)]
        if (noted := self._noted(asked)) is None:
            examples = [*examples_among((label for label in self.all() if label.text not in unless), task)]
            rows = [[one.row for one in choice] for choice in growing_choices(examples, task.schema)]
            self._note(asked, noted := [rows, [(one.run, one.row) for one in examples if one.run]])
        choices, uses = noted
        self.store.note_use(self._run, [Label("", (), run=run, row=row) for run, row in uses])
        served = (label.under(task.schema) for label in self.store.in_rows(chain(*choices)))
        found = {one.row: one for one in examples_among(filter(None, served), task)}
        return [tuple(found[row] for row in choice if row in found) for choice in choices]

    def were_ever_sent(self) -> bool:
        """Whether a hosted model's stored reply may have had labels in its prompt. Ask before each run's first call.

        They go only under `send_labels`, but a ledger with replies and no such note is of a release that sent them all.
        """
        noted = self._noted(_SENT)
        has_replies = noted is None and bool(self.store.database.select("SELECT 1 FROM replies LIMIT 1"))
        if (sent := bool(noted or has_replies or self._task.send_labels)) is not noted:
            self._note(_SENT, sent)
        return sent

    def _noted(self, subject: object) -> Any:
        """Notes are kept as verdicts that rest on no reply. If one is lost, it is worked out again."""
        rows = self.store.database.select("SELECT verdict FROM verdicts WHERE key = ?", _digest(subject))
        return json.loads(rows[0][0]) if rows else None

    def _note(self, subject: object, value: object) -> None:
        statement = "INSERT OR REPLACE INTO verdicts VALUES (?, '[]', ?)"
        self.store.database.write(statement, _digest(subject), json.dumps(value))

    def find(self, text: Text) -> Outcome[Any] | None:
        """The outcome, where a label leaves nothing to read."""
        label = self._answer(self._about(text)) if self._exist else None
        if label and (not label.records or label.covers(self._task.schema)):
            # Under a validator, or without --many, it may no longer hold.
            with suppress(WrongCorrection):
                outcome = self.checked(text, label.records, confirmed=True)
                self.store.note_use(self._run, [label])
                return outcome
        return None

    def applied_to(self, outcome: Outcome[Any]) -> Outcome[Any]:
        """With the values of a label that has only some of the fields, and without the records marked wrong."""
        if not self._exist or outcome.corrected or outcome.pending or not (labels := self._about(outcome.text)):
            return outcome
        label = self._answer(labels)
        if label and not label.covers(self._task.schema) and (self._task.many or len(label.records) == 1):
            self.store.note_use(self._run, [label])
            outcome = self._completed(label, outcome)
        refuted = {at: mark for at, one in enumerate(outcome.records) for mark in self._against(labels, one.data)}
        self.store.note_use(self._run, refuted.values())
        return without_records(outcome, refuted)

    def checked(self, text: Text, records: Records, *, confirmed: bool) -> Outcome[Any]:
        """A value that is not in the text must be `confirmed`: it may mend the writer's slip, or be one."""
        if len(records) > 1 and not self._task.many:
            raise WrongCorrection(tr("This job takes one record for a text."), Reason.INVALID)
        source = Source.of(text)
        drafts = [self._draft(record, source) for record in records]
        checked = check_label(Reading(self._task, source, drafts), "confirmed" if confirmed else "typed")
        for draft, objections in checked.drafts:
            if objections:
                raise WrongCorrection.of(Rejection.of(objections[:1] if draft.problems else objections))
        decided = decide(checked)
        if decided.rejections:
            raise WrongCorrection.of(decided.rejections[0])
        return Outcome(text, decided.records, () if drafts else (Rejection.of([LABELLED_NONE.at()]),), corrected=True)

    def save(self, connection: sqlite3.Connection, text: Text, records: Records, by: By = "correction") -> None:
        older = [label for label in self._about(text) if label.is_right]
        if by == "correction" or all(label.by == by for label in older):
            self.store.put(connection, self._label(text, records, by, is_right=True), older)

    def remove(self, connection: sqlite3.Connection, text: Text, by: By | None = None) -> None:
        """Take back the text's right answer; given `by`, only if it came that way."""
        self.store.remove(connection, [one for one in self._about(text) if one.is_right and by in (None, one.by)])

    def mark(self, connection: sqlite3.Connection, text: Text, data: dict[str, Any], *, wrong: bool) -> None:
        self.store.remove(connection, self._against(self._about(text), data))
        if wrong:
            self.store.put(connection, self._label(text, [data], "audit", is_right=False))

    def _label(self, text: Text, records: Records, by: By, *, is_right: bool) -> Label:
        fields = self._task.schema.columns
        own = tuple({name: record.get(name) for name in fields} for record in records)
        return Label(text.text, own, fields, text.reference_date, by, is_right, self._run)

    def _about(self, text: Text) -> list[Label]:
        # "Mañana" is another date on another day.
        labels = self.store.about(text.text)
        return [one for one in labels if not self._task.has_dates or one.reference_date == text.reference_date]

    def _answer(self, labels: Iterable[Label]) -> Label | None:
        return next(filter(None, (label.under(self._task.schema) for label in labels if label.is_right)), None)

    def _against(self, labels: Iterable[Label], data: dict[str, Any]) -> list[Label]:
        """The marks on a record with these values in every field that both have."""
        marks = ((label, label.under(self._task.schema)) for label in labels if not label.is_right)
        return [label for label, mark in marks if mark and any(self._read(one) <= data.items() for one in mark.records)]

    def _read(self, record: dict[str, Any]) -> ItemsView[str, Any]:
        return {name: value for name, value in record.items() if name in self._task.schema.fields}.items()

    def _draft(self, record: dict[str, Any], source: Source) -> Draft:
        schema = self._task.schema
        if unknown := [name[:80] for name in record if name not in schema.columns]:
            raise WrongCorrection(tr("The schema has no field {name!r}.", name=unknown[0]), Reason.INVALID)
        self._choose_rows(record)
        return make_draft(dict.fromkeys(schema.fields) | record, schema, source)

    def _choose_rows(self, record: dict[str, Any]) -> int:
        """A catalogue's column beside a value says which row that value names, in any text."""
        chosen = 0
        for path, owner in walk(record) if self._task.catalogues else ():
            for name, value in owner.items() if isinstance(owner, dict) else ():
                if value is not None and (catalogue := self._task.catalogues.get(field_name((*path, name)))):
                    cells = {column: owner.get(f"{name}_{column}") for column in catalogue.columns}  # type: ignore[attr-defined]
                    chosen += catalogue.choose(str(value), cells)
        return chosen

    def _completed(self, label: Label, outcome: Outcome[Any]) -> Outcome[Any]:
        """The label's records, with the fields that they lack from the drafts that are most like them."""
        task, source = self._task, Source.of(outcome.text)
        read = [(one.data, one.objections) for one in outcome.records]
        read += [(one.draft, one.objections) for one in outcome.rejections if one.draft]
        unlabelled = [name for name in task.schema.fields if name not in label.fields]
        drafts = []
        for known in label.records:
            objections: Sequence[Objection] = [NOT_LABELLED.at((name,)) for name in unlabelled]
            data, nearest = known, max(read, key=lambda one: _agreeing(known, one[0]), default=None)
            if nearest and (not task.many or _agreeing(known, nearest[0])):
                read.remove(nearest)
                data = {name: nearest[0].get(name) for name in unlabelled} | known
                objections = [one for one in nearest[1] if (one.field or "").partition(".")[0] not in label.fields]
            drafts.append(replace(make_draft(data, task.schema, source), objections=tuple(objections)))
        decided = decide(check_label(Reading(task, source, drafts), "completed"))
        return replace(outcome, records=decided.records, rejections=decided.rejections, corrected=bool(decided.records))


def _digest(subject: object) -> bytes:
    return hashlib.sha256(json.dumps(subject).encode()).digest()


def _newest_label(database: Database) -> list[int]:
    return [row[0] for row in database.select("SELECT seq FROM sqlite_sequence WHERE name = 'labels'")]


def without_records(outcome: Outcome[Any], wrong: Collection[int]) -> Outcome[Any]:
    if not wrong:
        return outcome
    refuted = (outcome.records[at].data for at in wrong)
    marked = [Rejection.of([MARKED_WRONG.at(record=data)], data) for data in refuted]
    kept = tuple(record for at, record in enumerate(outcome.records) if at not in wrong)
    return replace(outcome, records=kept, rejections=(*marked, *outcome.rejections))


@lru_cache(maxsize=32)
def _warn_of_namesake(name: str, _run: str) -> None:
    """Once in a run."""
    message = tr(
        "Stored labels of these fields had other descriptions or instructions. "
        "If they mean the same, pass --task '{name}'."
    )
    log.warning(message.format(name=name))


def _agreeing(known: dict[str, Any], data: dict[str, Any]) -> int:
    return sum(data.get(name) == value for name, value in known.items())
