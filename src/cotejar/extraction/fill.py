"""Finishes a half-filled sheet: learn from people's rows, read the others, and write what is sure."""

import logging
import os
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack, overload

from cotejar.checks.rules import MISSHAPEN, MISSING
from cotejar.errors import InputError
from cotejar.extraction.authorship import Authorship
from cotejar.extraction.fill_tables import FrameSheet, SheetFile
from cotejar.extraction.job import ExtractionJob
from cotejar.extraction.setup import read_options
from cotejar.inputs.table import ReadOptions, Warn, as_text
from cotejar.label import Label, labels_in
from cotejar.labels.examples import examples_among
from cotejar.learning.api import describe_suspect, has_many, learn_from, usable
from cotejar.learning.teach import OnStep
from cotejar.messages import Language, for_people, joined, tr, trn
from cotejar.models.registry import NO_MODEL
from cotejar.options import FillOptions, InputOptions, RunOptions, run_options_in, taken
from cotejar.outcome import KINDS, Outcome, Reason, Record, Rejection, describe
from cotejar.readers.learnt.fields import value_in
from cotejar.schema.coercion import tidy
from cotejar.schema.loading import SchemaSource, load_record_schema
from cotejar.schema.schema import Schema
from cotejar.schema.shapes import show_path
from cotejar.sheet.answers import match_columns
from cotejar.sheet.cells import Spelling, is_empty, typed
from cotejar.sheet.columns import fields_line, infer_schema, partly_filled
from cotejar.sheet.table import FILLED, NO_RECORD, REVIEW, STATUS, TO_REVIEW, Sheet, SheetRow
from cotejar.task import make_task
from cotejar.text.message import Text
from cotejar.text.source import Source
from cotejar.util.loops import run_sync

if TYPE_CHECKING:
    from pandas import DataFrame

log = logging.getLogger(__name__)

FEWEST_ROWS = 10


class Options(FillOptions, InputOptions, RunOptions, total=False):
    # Of the column `_review`.
    language: Language
    send_labels: bool


@dataclass(slots=True)
class Filled:
    """What `fill` took the columns for, and what it did."""

    # As --fields would say them.
    fields: str
    text_column: str
    file_column: str | None = None
    date_column: str | None = None
    sheet: str | None = None
    output: Path | None = None
    subject_column: str | None = None
    # Rows: those that it learnt from, and those that it gave each status.
    taught: int = 0
    filled: int = 0
    review: int = 0
    no_record: int = 0
    # Rows to review that a model could not answer for the time being.
    pending: int = 0
    # The sure values that it wrote, and by column those and the doubtful ones.
    cells: int = 0
    columns: dict[str, dict[str, int]] = field(default_factory=dict)
    suspects: list[dict[str, Any]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def as_json(self) -> dict[str, Any]:
        return asdict(self) | {"output": self.output and str(self.output)}

    def lines(self) -> list[str]:
        """For people."""
        roles = [
            (tr("The documents are named in {column!r}.", column=self.text_column), self.file_column),
            (tr("The texts are in {column!r}.", column=self.text_column), not self.file_column),
            (tr("Their subjects are in {column!r}.", column=self.subject_column), self.subject_column),
            (tr("Their dates are in {column!r}.", column=self.date_column), self.date_column),
            (tr("The sheet is {name!r}.", name=self.sheet), self.sheet),
        ]
        done = tr(
            "Learnt from {taught} and wrote {cells}. Rows filled: {filled:,}. To review: {review:,}. "
            "With no record: {none:,}.",
            taught=trn("{n:,} row", "{n:,} rows", self.taught),
            cells=trn("{n:,} sure cell", "{n:,} sure cells", self.cells),
            filled=self.filled,
            review=self.review,
            none=self.no_record,
        )
        return [
            joined(" ", (told for told, holds in roles if holds)),
            tr("The fields are {fields}", fields=self.fields),
            done,
        ]


@overload
def fill(table: str | os.PathLike[str], schema: "SchemaSource | None" = None, **options: Unpack[Options]) -> Filled: ...
@overload
def fill(table: "DataFrame", schema: "SchemaSource | None" = None, **options: Unpack[Options]) -> "DataFrame": ...
def fill(table: Any, schema: "SchemaSource | None" = None, **options: Unpack[Options]) -> Any:
    """Finish a table of which some rows are filled in. No language model is used unless `model` names one.

    A file is written to `output`. A data frame gives a new one, and a pandas one has the summary in `attrs["cotejar"]`.
    """
    if isinstance(table, str | os.PathLike):
        return fill_file(Path(table), schema, options, log.warning)
    if options.get("output"):
        raise InputError(tr("A data frame is given back, and not written. Leave out output."))
    frame = FrameSheet(table)
    frame.filled.attrs["cotejar"] = fill_file(frame, schema, options, log.warning).as_json()
    return frame.filled if hasattr(table, "iloc") else type(table)(frame.filled)


def fill_file(
    table: Path | FrameSheet,
    schema: "SchemaSource | None",
    given: Mapping[str, Any],
    warn: Warn,
    on_step: OnStep = lambda done, total: None,
) -> Filled:
    """`on_step` follows the learning, and then starts again for the reading."""
    rest, warnings = dict(given), list[str]()
    language: Language = rest.pop("language", None) or "en"
    sends = rest.pop("send_labels", False)
    own, reading = taken(FillOptions, rest), read_options(taken(InputOptions, rest))  # type: ignore[arg-type]
    run = {**run_options_in(rest, RunOptions), "model": rest.get("model") or NO_MODEL}
    options = {**own, **run, "send_labels": sends}

    def noted(warning: str) -> None:
        warnings.append(warning)
        warn(warning)

    with ExitStack() as cleanup:
        target = SheetFile(table, options.get("output"), noted, cleanup) if isinstance(table, Path) else table
        work = _first_with_work(target, load_record_schema(schema) if schema else None, reading, options, noted)
        work.read(run, on_step, noted)
        changes = dict(work.changes(language))
        target.write(work.sheet, work.schema, changes, work.guessed)
    work.authorship.remember(changes, work.open, work.without_record)
    return replace(work.summary, output=target.output, warnings=warnings)


def _first_with_work(
    target: SheetFile | FrameSheet, schema: Schema | None, reading: ReadOptions, options: dict[str, Any], warn: Warn
) -> "_Work":
    """A workbook may open with a cover or a finished month. If none has work, the one with the most text was meant."""
    names, tried = [reading.sheet], list[tuple[float, _Work | InputError, list[str]]]()
    naming = {name: options.get(name) for name in ("file_column", "documents", "ledger")}
    for name in names:
        warnings, size = list[str](), 0
        try:
            table = target.read(replace(reading, sheet=name), warnings.append)
            names += table.sheets[1:] if name is None else ()
            sheet = Sheet(table, schema, reading, warnings.append, **naming)
            size = sum(len(row.text.text) for row in sheet.rows)
            tried = [(size, _Work(sheet, target, schema, options, warnings.append), warnings)]
            break
        except InputError as error:
            tried.append((size, error, warnings))
    _, work, warnings = max(tried, key=lambda one: one[0])
    for warning in warnings:
        warn(warning)
    if isinstance(work, InputError):
        raise work
    return work


class _Guess(NamedTuple):
    value: Any
    is_sure: bool
    why: str
    # Such as words for a number or a day, which a typed column can't hold.
    is_mistyped: bool


class _Work:
    """One sheet. Making it refuses a sheet that can't be filled."""

    def __init__(
        self, sheet: Sheet, target: SheetFile | FrameSheet, schema: Schema | None, options: dict[str, Any], warn: Warn
    ) -> None:
        self.sheet, self._options = sheet, options
        has_model, formulas = options["model"] != NO_MODEL, target.formulas()
        sheet.check_texts()
        worked_out = Counter(column for columns in formulas.values() for column in columns)
        for column in [] if schema else [*sheet.columns]:
            if 2 * worked_out[column] > sum(not is_empty(row.cells[column]) for row in sheet.rows):
                sheet.columns.remove(column)
        self.authorship = Authorship(sheet)
        sheet.find_dates(schema, self.authorship.fields)
        new = [] if schema else [one for one in partly_filled(sheet) if one not in self.authorship.others]
        columns = [one for one in sheet.columns if one in (*self.authorship.fields, *new)]
        if not schema and not columns:
            is_begun = all(any(not is_empty(row.cells[one]) for row in sheet.rows) for one in sheet.columns)
            raise self._nothing_left() if is_begun else self._too_few(0)
        subject_column = sheet.add_subjects(schema.columns if schema else columns)
        schema = schema or infer_schema(sheet, columns, warn)
        # With no label, a field can be read only by a model or by its choices' names.
        unreadable = {name for name, one in schema.fields.items() if not (has_model or one.choices)}
        match_columns(sheet, schema, warn, addable=set(schema.columns) - unreadable)
        self._labels = labels_in(sheet, schema, options.get("blank_rows", "auto"), warn, to_fill=True)
        self.schema = _needing_only(schema, [path[0] for path in sheet.places.values()])
        # By row, the cells that may be written, and those that end up with a doubtful guess.
        self.open = {row.number: own for row in sheet.rows if (own := self._open(row, formulas.get(row.number, ())))}
        self.guessed: dict[int, set[str]] = defaultdict(set)
        self.without_record = {row.number for row in sheet.rows if row.answer is None}
        taught = sum(bool(row.answer) for row in sheet.rows)
        if not self.open and not any(row.status for row in sheet.rows):
            raise self._nothing_left()
        if taught < FEWEST_ROWS and not has_model:
            raise self._too_few(taught)
        target.check(sheet)
        # By the text's id.
        self._outcomes: dict[str, Outcome[Any]] = {}
        self.summary = Filled(
            fields_line(self.schema),
            sheet.text_column,
            sheet.file_column,
            sheet.date_column,
            sheet.table.sheet if len(sheet.table.sheets) > 1 else None,
            subject_column=subject_column,
            taught=taught,
            columns={column: {"sure": 0, "doubtful": 0} for column in sheet.places},
        )
        # The rows of one text are its records, or a document's lines.
        self._texts: dict[object, list[SheetRow]] = defaultdict(list)
        for row in sheet.rows:
            self._texts[(row.text.text, row.text.reference_date) if row.text.text else row.number].append(row)

    def _nothing_left(self) -> InputError:
        told = tr("{name} has nothing left to fill.", name=self.sheet.name)
        if count := self.sheet.without_record:
            blank = tr("Its blank rows, {count:,} in all, look like texts with no record.", count=count)
            told = joined(" ", [told, blank, tr("To fill them too, pass --blank-rows skip.")])
        return InputError(told)

    def _too_few(self, count: int) -> InputError:
        told = tr("{name} has too few filled rows to learn from: {count}. Fill in {least} at least; 100 do far better.")
        return InputError(told.format(name=self.sheet.name, count=count, least=FEWEST_ROWS))

    def _open(self, row: SheetRow, formulas: Collection[str]) -> list[str]:
        # A cell that a person has emptied stays so.
        theirs = {*formulas, *(row.answer or ()), *(row.given if row.status else ())}
        free = (one for one in self.sheet.places if one not in theirs and row.answer is not None)
        return [one for one in free if is_empty(row.cells[one]) or self.authorship.is_ours(row, one)]

    def read(self, run: dict[str, Any], on_step: OnStep, warn: Warn) -> None:
        texts = [rows[0].text for rows in self._texts.values() if any(row.number in self.open for row in rows)]
        task = make_task(self.schema, many=has_many(self._labels), send_labels=self._options["send_labels"])
        options: Any = {**run, "many": task.many, "min_confidence": self._options.get("min_confidence")}
        options |= {"date_order": self.sheet.options.date_order, "decimal_mark": self.sheet.options.decimal_mark}
        if self.summary.taught >= FEWEST_ROWS:
            reader = learn_from(self._labels, task, None, None, warn, on_step, with_half=False, pile=texts)
            options["reader"], self.summary.suspects = reader, [asdict(one) for one in reader.suspects]
            for warning in reader.report.warnings:
                warn(warning)
        sound = [*usable(self._labels, task, lambda _: None)]
        if run["model"] != NO_MODEL:
            options["examples"] = [*examples_among(sound, task)]
        self._outcomes = {} if task.many or self.sheet.file_column else dict(self._repeats(sound, texts))

        def receive(outcome: Outcome[Any]) -> None:
            self._outcomes[outcome.id] = outcome
            on_step(len(self._outcomes), len(texts))

        unread = [one for one in texts if one.id not in self._outcomes]
        run_sync(ExtractionJob(self.schema, options).run(unread, receive))

    def _repeats(self, labels: Sequence[Label], texts: Sequence[Text]) -> Iterator[tuple[str, Outcome[Any]]]:
        """A text that people have answered in other rows, always alike and with no suspicion, gets that answer."""
        suspects, answers = {one["row"] for one in self.summary.suspects}, defaultdict(list)
        for label in labels:
            is_sound = label.covers(self.schema) and label.records and label.number not in suspects
            answer = tidy(label.records[0], self.schema)[0] if is_sound else None
            answers[label.text, label.reference_date].append(answer)
        for text in texts:
            first, *others = answers.get((text.text, text.reference_date)) or answers.get((text.text, None)) or [None]
            if first and all(one == first for one in others) and not self.schema.problems(first):
                yield text.id, Outcome(text, (Record(first, self.schema.dump(first), {}),))

    def changes(self, language: Language) -> Iterator[tuple[int, dict[str, Any]]]:
        """The cells to set in each row, where they differ from what it has."""
        suspects = defaultdict(list)
        for one in self.summary.suspects:
            suspects[one["row"]].append(describe_suspect(one))
        spellings = {column: self._spelling(column) for column in self.sheet.places}
        for rows in self._texts.values():
            for at, row in enumerate(rows):
                cells, notes = dict[str, Any](), suspects[row.number]
                if row.number in self.open:
                    cells, status = self._written(rows, at, spellings, notes)
                elif row.answer is None and not row.has_none:
                    status = TO_REVIEW if notes else NO_RECORD
                else:
                    # It may keep cells that are nobody's word.
                    status = row.status if self.sheet.places.keys() - row.given else ""
                    notes = notes or [as_text(row.cells.get(REVIEW))] * bool(status)
                if status:
                    setattr(self.summary, status, getattr(self.summary, status) + 1)
                if status or row.status:
                    cells[STATUS] = status or None
                cells[REVIEW] = "; ".join(for_people(note, language) for note in notes) or None
                yield (
                    row.number,
                    {one: new for one, new in cells.items() if as_text(new) != as_text(row.cells.get(one))},
                )

    def _written(
        self, rows: Sequence[SheetRow], at: int, spellings: Mapping[str, Spelling], notes: list[str]
    ) -> tuple[dict[str, Any], str]:
        """The cells and the status of the row at that place among those of its text. Its doubts go into `notes`."""
        row, outcome = rows[at], self._outcomes[rows[0].text.id]
        cells: dict[str, Any] = dict.fromkeys(self.open[row.number])
        failures = [one for one in outcome.rejections if one.draft is None]
        lines = [*chain(*map(self._lines, outcome.records), *map(self._lines, outcome.rejections))]
        doubts = [outcome.pending] if outcome.pending else []
        self.summary.pending += bool(outcome.pending)
        if failures and all(one.objections[0].code.endswith("no_record") for one in failures):
            self.without_record.add(row.number)
        is_blank = all(is_empty(row.cells[one]) for one in self.sheet.places if one not in cells)
        if is_blank and failures and all(one.reason is Reason.NO_RECORD for one in failures):
            return cells, NO_RECORD
        doubts += (tr("it may hold no record") if row.number in self.without_record else one.detail for one in failures)
        if len(lines) == len(rows) and not any(one.answer for one in rows if one is not row):
            lines = [lines[at]]
        elif len(lines) > 1:
            doubts.append(tr("the text holds {count} lines or records, and each needs a row", count=len(lines)))
        for column in cells if lines else ():
            guesses = [line[column] for line in lines]
            as_cells = (spellings[column].cell(one.value, row.text.text) for one in guesses)
            spelt = {as_text(cell): cell for cell in as_cells}
            is_sure = len(spelt) == 1 and all(one.is_sure for one in guesses)
            is_kept = self._options.get("keep_doubtful") and not any(one.is_mistyped for one in guesses)
            if is_sure or (is_kept and len(spelt) == 1):
                [cells[column]] = spelt.values()
            if not is_sure:
                why = next((" (" + one.why + ")" for one in guesses if one.why), "")
                notes.append(f"{column}: {' | '.join(spelt)}?" + why)
                self.guessed[row.number].update([column] * (not is_empty(cells[column])))
            if not is_sure or not is_empty(cells[column]):
                self.summary.columns[column]["sure" if is_sure else "doubtful"] += 1
                self.summary.cells += is_sure
        notes += doubts
        return cells, TO_REVIEW if notes else FILLED

    def _lines(self, result: Record[Any] | Rejection) -> Iterator[dict[str, _Guess]]:
        """One for the record, or one for each item of its list."""
        if (data := result.data if isinstance(result, Record) else result.draft) is None:
            return
        data, sure = data | result.sure, result.sure if result.objections else data.keys() | self.schema.fields.keys()
        # That the reader is unsure, or found no value, goes without saying.
        told = (one for one in result.objections if one.code != MISSING.code)
        objections = [one for one in told if KINDS[one.code].reason is not Reason.UNCERTAIN]
        misshapen = (one for one in objections if one.code == MISSHAPEN.code)
        mistyped = {one.path for one in misshapen if one.params["keyword"] in ("type", "format")}

        def guess(*path: Any) -> _Guess:
            own = [replace(one, path="") for one in objections if one.field and one.field.split(".")[0] == path[0]]
            why = describe(own[:1]) if own else ""
            return _Guess(value_in(data, path), path[0] in sure, why, show_path(path) in mistyped)

        places = self.sheet.places
        lists = (data.get(str(path[0])) for path in places.values() if len(path) > 1)
        for item in range(max([1, *(len(one) for one in lists if isinstance(one, list))])):
            yield {one: guess(path[0], item, path[2]) if path[1:] else guess(*path) for one, path in places.items()}

    def _spelling(self, column: str) -> Spelling:
        path = self.sheet.places[column]
        described = self.schema.field_at(path)
        # A column of ticks says no with an empty cell.
        blank = False if described.kinds == {"boolean"} and not described.nullable else None
        filled = [
            (row.cells[column], typed(row.answer[column], self.schema, path, Source.of(row.text)))
            for row in self.sheet.rows
            if row.answer and column in row.answer
        ]
        return Spelling(described, [(None, blank) if is_empty(cell) else (cell, value) for cell, value in filled])


def _needing_only(schema: Schema, names: Collection[object]) -> Schema:
    """A field that the sheet has no column for must not hold back the others. A Pydantic model stays as it is."""
    needed = [name for name in schema.json.get("required", ()) if name in names]
    if type(schema) is not Schema or needed == schema.json.get("required", []):
        return schema
    return load_record_schema(schema.json | {"required": needed})
