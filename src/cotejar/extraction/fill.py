"""Finishes a half-filled sheet: learn from people's rows, read the others, and write what is sure."""

import logging
import os
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack, overload

from cotejar.errors import InputError
from cotejar.extraction.authorship import Authorship
from cotejar.extraction.fill_tables import FrameSheet, SheetFile
from cotejar.extraction.job import ExtractionJob
from cotejar.extraction.setup import read_options
from cotejar.inputs.table import ReadOptions, Warn, as_text
from cotejar.inputs.texts import listing
from cotejar.label import Label, labels_in
from cotejar.learning.api import describe_suspect, has_many, learn_from, usable
from cotejar.learning.teach import OnStep
from cotejar.messages import Language, for_people, joined, tr, trn
from cotejar.models.registry import NO_MODEL
from cotejar.options import FillOptions, InputOptions, RunOptions, run_options_in, taken
from cotejar.outcome import KINDS, Outcome, Reason, Record, Rejection, describe
from cotejar.readers.learnt.fields import value_in
from cotejar.schema.loading import SchemaSource, load_record_schema
from cotejar.schema.schema import Schema
from cotejar.sheet.answers import places_in
from cotejar.sheet.cells import Spelling, is_empty, typed
from cotejar.sheet.columns import fields_line, infer_schema, partly_filled
from cotejar.sheet.table import FILLED, NO_RECORD, REVIEW, STATUS, TO_REVIEW, Sheet, SheetRow
from cotejar.task import example_of, make_task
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
        source = (
            tr("The documents are named in {column!r}.") if self.file_column else tr("The texts are in {column!r}.")
        )
        roles = [source.format(column=self.text_column)]
        roles += [tr("Their dates are in {column!r}.", column=self.date_column)] * bool(self.date_column)
        roles += [tr("The sheet is {name!r}.", name=self.sheet)] * bool(self.sheet)
        done = tr(
            "Learnt from {taught} and wrote {cells}. Rows filled: {filled:,}. To review: {review:,}. "
            "With no record: {none:,}.",
            taught=trn("{n:,} row", "{n:,} rows", self.taught),
            cells=trn("{n:,} sure cell", "{n:,} sure cells", self.cells),
            filled=self.filled,
            review=self.review,
            none=self.no_record,
        )
        return [joined(" ", roles), tr("The fields are {fields}", fields=self.fields), done]


@overload
def fill(table: str | os.PathLike[str], schema: "SchemaSource | None" = None, **options: Unpack[Options]) -> Filled: ...
@overload
def fill(table: "DataFrame", schema: "SchemaSource | None" = None, **options: Unpack[Options]) -> "DataFrame": ...
def fill(table: Any, schema: "SchemaSource | None" = None, **options: Unpack[Options]) -> Any:
    """Finish a table of which some rows are filled in. No language model is used unless `model` names one.

    A file is written to `output`. A pandas data frame gives a new one, with the summary in `attrs["cotejar"]`.
    """
    if isinstance(table, str | os.PathLike):
        return fill_file(Path(table), schema, options, log.warning)
    if options.get("output"):
        raise InputError(tr("A data frame is given back, and not written. Leave out output."))
    frame = FrameSheet(table)
    summary = _fill(frame, schema, options, log.warning, lambda done, total: None)
    frame.filled.attrs["cotejar"] = summary.as_json()
    return frame.filled


def fill_file(
    path: Path,
    schema: "SchemaSource | None",
    options: Mapping[str, Any],
    warn: Warn,
    on_step: OnStep = lambda done, total: None,
) -> Filled:
    """`on_step` follows the learning, and then starts again for the reading."""
    file = SheetFile(path, options.get("output"), warn)
    return replace(_fill(file, schema, options, warn, on_step), output=file.output)


def _fill(
    target: SheetFile | FrameSheet, source: "SchemaSource | None", given: Mapping[str, Any], warn: Warn, on_step: OnStep
) -> Filled:
    rest = dict(given)
    language: Language = rest.pop("language", None) or "en"
    sends, schema = rest.pop("send_labels", False), load_record_schema(source) if source else None
    own, reading = taken(FillOptions, rest), read_options(taken(InputOptions, rest))  # type: ignore[arg-type]
    own |= {"send_labels": sends, "ledger": rest.get("ledger")}
    run = {**run_options_in(rest, RunOptions), "model": rest.get("model") or NO_MODEL}
    work = _first_with_work(target, schema, reading, own, run["model"] != NO_MODEL, warn)
    work.read(run, on_step, warn)
    changes = dict(work.changes(language))
    target.write(work.sheet, work.schema, work.places, changes, work.guessed)
    work.authorship.remember(work.places, changes, work.open, work.without_record)
    return work.summary


def _first_with_work(
    target: SheetFile | FrameSheet,
    schema: Schema | None,
    reading: ReadOptions,
    options: dict[str, Any],
    has_model: bool,
    warn: Warn,
) -> "_Work":
    """A workbook may open with a cover or a finished month."""
    names, refusals = [reading.sheet], []
    naming = {name: options.get(name) for name in ("file_column", "documents", "ledger")}
    for name in names:
        warnings, size = list[str](), 0
        try:
            table = target.read(replace(reading, sheet=name), warnings.append)
            names += table.sheets[1:] if name is None else ()
            sheet = Sheet(table, schema, reading, warnings.append, **naming)
            size = sum(len(row.text.text) for row in sheet.rows)
            work = _Work(sheet, target, schema, options, has_model, warnings)
        except InputError as error:
            refusals.append((size, error, warnings))
            continue
        for warning in warnings:
            warn(warning)
        return work
    # The sheet with the most text is the one that was meant.
    _, refusal, warnings = max(refusals, key=lambda one: one[0])
    for warning in warnings:
        warn(warning)
    raise refusal


class _Cell(NamedTuple):
    value: Any
    is_sure: bool
    why: str = ""


class _Work:
    """One sheet. Making it refuses a sheet that can't be filled."""

    def __init__(
        self,
        sheet: Sheet,
        target: SheetFile | FrameSheet,
        schema: Schema | None,
        options: dict[str, Any],
        has_model: bool,
        warnings: list[str],
    ) -> None:
        self.sheet, self._options, warn = sheet, options, warnings.append
        sheet.check_texts()
        sheet.has_rest, formulas = True, target.formulas()
        worked_out = Counter(column for columns in formulas.values() for column in columns)
        for column in [] if schema else [*sheet.columns]:
            if 2 * worked_out[column] > sum(not is_empty(row.cells[column]) for row in sheet.rows):
                sheet.columns.remove(column)
        self.authorship = Authorship(sheet)
        sheet.find_dates(schema)
        if not schema and not (columns := self.authorship.fields or partly_filled(sheet)):
            is_begun = all(any(not is_empty(row.cells[one]) for row in sheet.rows) for one in sheet.columns)
            raise self._nothing_left() if is_begun else self._too_few(0)
        self.schema = schema or infer_schema(sheet, columns, warn)
        self._add_columns(has_model, warn)
        self.places = places_in(sheet, self.schema, lambda _: None)
        self._labels = labels_in(sheet, self.schema, options.get("blank_rows", "auto"), warn)
        self.schema = _needing_only(self.schema, sheet.fields)
        # By row, the cells that may be written.
        self.open = {
            row.number: cells for row in sheet.rows if (cells := self._open(row) - formulas.get(row.number, set()))
        }
        taught = sum(bool(answer) for answer in sheet.answers.values())
        self._learns = taught >= FEWEST_ROWS
        if not self.open and not any(row.status for row in sheet.rows):
            raise self._nothing_left()
        if not self._learns and not has_model:
            raise self._too_few(taught)
        target.check(sheet, self.places)
        self._task = make_task(self.schema, many=has_many(self._labels))
        self._outcomes: dict[tuple[str, Any], Outcome[Any]] = {}
        # By row, the cells that hold a doubtful guess; and the rows that may hold no record.
        self.guessed: dict[int, set[str]] = {}
        self.without_record = {row.number for row in sheet.rows if sheet.answers.get(row.number, {}) is None}
        self.summary = Filled(
            fields_line(self.schema),
            sheet.text_column,
            sheet.file_column,
            sheet.date_column,
            sheet.table.sheet if len(sheet.table.sheets) > 1 else None,
            taught=taught,
            columns={column: {"sure": 0, "doubtful": 0} for column in self.places},
            warnings=warnings,
        )

    def _nothing_left(self) -> InputError:
        told = tr("{name} has nothing left to fill.", name=self.sheet.name)
        if count := self.sheet.without_record:
            blank = tr("Its blank rows, {count:,} in all, look like texts with no record.", count=count)
            told = joined(" ", [told, blank, tr("To fill them too, pass --blank-rows skip.")])
        return InputError(told)

    def _too_few(self, count: int) -> InputError:
        message = tr(
            "{name} has too few filled rows to learn from: {count}. Fill in {least} at least; 100 do far better."
        )
        return InputError(message.format(name=self.sheet.name, count=count, least=FEWEST_ROWS))

    def _add_columns(self, has_model: bool, warn: Warn) -> None:
        """For the fields that have none, and can be read with no label: by a model, or by their choices' names."""
        found = {}
        with suppress(InputError):
            found = places_in(self.sheet, self.schema, lambda _: None)
        readable = [name for name, one in self.schema.fields.items() if has_model or one.choices]
        worked_out = [name for name in self.schema.columns if name not in self.schema.fields]
        if lacking := [name for name in (*readable, *worked_out) if name not in {path[0] for path in found.values()}]:
            told = tr(
                "{file} has no column for {fields}, so one is added.", file=self.sheet.name, fields=listing(lacking)
            )
            others = [one for one in self.sheet.columns if one not in (*found, self.sheet.date_column)]
            advice = tr("If one of {columns} is meant, give it the field's name.", columns=listing(others))
            warn(joined(" ", [told, advice]) if others else told)
            self.sheet.columns += lacking
            for row in self.sheet.rows:
                row.cells |= dict.fromkeys(lacking)

    def _open(self, row: SheetRow) -> set[str]:
        answer = self.sheet.answers.get(row.number, {})
        if answer is None:
            return set()
        # A cell that a person has emptied stays so.
        theirs = row.given if row.status else ()
        return {
            column
            for column, path in self.places.items()
            if path not in answer
            and column not in theirs
            and (is_empty(row.cells[column]) or self.authorship.is_ours(row, column))
        }

    def read(self, run: dict[str, Any], on_step: OnStep, warn: Warn) -> None:
        def noted(warning: str) -> None:
            self.summary.warnings.append(warning)
            warn(warning)

        texts = {_key(row): row.text for row in self.sheet.rows if row.number in self.open}
        reading = self.sheet.options
        options: Any = {**run, "many": self._task.many, "min_confidence": self._options.get("min_confidence")}
        options |= {"date_order": reading.date_order, "decimal_mark": reading.decimal_mark}
        if self._learns:
            pile = [*texts.values()]
            reader = learn_from(self._labels, self._task, None, None, noted, on_step, with_half=False, pile=pile)
            options["reader"], self.summary.suspects = reader, [asdict(one) for one in reader.suspects]
            for warning in reader.report.warnings:
                noted(warning)
        if run["model"] != NO_MODEL:
            options["examples"] = [*self._examples()]

        def receive(outcome: Outcome[Any]) -> None:
            self._outcomes[keys[outcome.id]] = outcome
            on_step(len(self._outcomes), len(texts))

        keys = {text.id: key for key, text in texts.items()}
        run_sync(ExtractionJob(self.schema, options).run(texts.values(), receive))

    def _examples(self) -> Iterator[Label]:
        """As with stored labels, a hosted model sees them only if that is allowed."""
        for label in usable(self._labels, self._task, lambda _: None):
            if label.covers(self.schema) and not (self._task.has_dates and label.reference_date):
                with suppress(InputError):
                    example = example_of(label, self.schema, self._task.many)
                    yield replace(example, private=not self._options.get("send_labels"))

    def changes(self, language: Language) -> Iterator[tuple[int, dict[str, Any]]]:
        """The cells to set in each row, where they differ from what it has."""
        suspects: dict[int, list[str]] = {}
        for one in self.summary.suspects:
            suspects.setdefault(one["row"], []).append(describe_suspect(one))
        spellings = {column: self._spelling(column) for column in self.places}
        texts: dict[tuple[str, Any], list[SheetRow]] = {}
        for row in self.sheet.rows:
            texts.setdefault(_key(row) if row.text.text else ("", row.number), []).append(row)
        for rows in texts.values():
            for at, row in enumerate(rows):
                notes = suspects.get(row.number, [])
                if row.number in self.open:
                    cells, status = self._written(row, at, rows, spellings, notes)
                elif self.sheet.answers.get(row.number, {}) is None and not row.has_none:
                    cells, status = {}, TO_REVIEW if notes else NO_RECORD
                else:
                    # It may keep cells that are nobody's word.
                    cells, status = {}, row.status if self.places.keys() - row.given else ""
                    notes = notes or [as_text(row.cells.get(REVIEW))] * bool(status)
                if status:
                    setattr(self.summary, status, getattr(self.summary, status) + 1)
                if status or row.status:
                    cells[STATUS] = status or None
                cells[REVIEW] = "; ".join(for_people(note, language) for note in notes) or None
                yield (
                    row.number,
                    {name: new for name, new in cells.items() if as_text(new) != as_text(row.cells.get(name))},
                )

    def _written(
        self, row: SheetRow, at: int, rows: Sequence[SheetRow], spellings: Mapping[str, Spelling], notes: list[str]
    ) -> tuple[dict[str, Any], str]:
        """The row is at that place among those of its text."""
        outcome, columns = self._outcomes[_key(row)], [one for one in self.places if one in self.open[row.number]]
        cells: dict[str, Any] = dict.fromkeys(columns)
        failures = [one for one in outcome.rejections if one.draft is None]
        results: list[Record[Any] | Rejection] = [*outcome.records, *outcome.rejections]
        lines = [line for one in results for line in self._lines(one)]
        doubts = [outcome.pending] if outcome.pending else []
        self.summary.pending += bool(outcome.pending)
        if failures and all(one.objections[0].code.endswith("no_record") for one in failures):
            self.without_record.add(row.number)
        is_blank = all(is_empty(row.cells[one]) for one in self.places.keys() - cells.keys())
        if is_blank and failures and all(one.reason is Reason.NO_RECORD for one in failures):
            return cells, NO_RECORD
        doubts += (tr("it may hold no record") if row.number in self.without_record else one.detail for one in failures)
        if len(lines) == len(rows) and not any(self.sheet.answers.get(one.number) for one in rows if one is not row):
            lines = [lines[at]]
        elif len(lines) > 1:
            doubts.append(tr("the text holds {count} lines or records, and each needs a row", count=len(lines)))
        for column in columns if lines else ():
            found = [line[column] for line in lines]
            guesses = {as_text(cell): cell for cell in (spellings[column].cell(one.value) for one in found)}
            is_sure = len(guesses) == 1 and all(one.is_sure for one in found)
            if len(guesses) == 1 and (is_sure or self._options.get("keep_doubtful")):
                [cells[column]] = guesses.values()
            if not is_sure:
                why = next((" (" + one.why + ")" for one in found if one.why), "")
                notes.append(f"{column}: {' | '.join(guesses)}?" + why)
                self.guessed.setdefault(row.number, set()).update([column] * (not is_empty(cells[column])))
            if not is_sure or not is_empty(cells[column]):
                self.summary.columns[column]["sure" if is_sure else "doubtful"] += 1
                self.summary.cells += is_sure
        notes += doubts
        return cells, TO_REVIEW if notes else FILLED

    def _lines(self, result: Record[Any] | Rejection) -> Iterator[dict[str, _Cell]]:
        """One for the record, or one for each item of its list."""
        if (data := result.data if isinstance(result, Record) else result.draft) is None:
            return
        data, sure = data | result.sure, result.sure if result.objections else data.keys() | self.schema.fields.keys()
        lists = {str(path[0]) for path in self.places.values() if len(path) > 1}
        # That the reader is unsure goes without saying.
        objections = [one for one in result.objections if KINDS[one.code].reason is not Reason.UNCERTAIN]

        def cell(name: Any, *inner: Any) -> _Cell:
            own = [replace(one, path="") for one in objections if one.field and one.field.split(".")[0] == name]
            return _Cell(value_in(data, (name, *inner)), name in sure, describe(own[:1]) if own else "")

        for item in range(max([1, *(len(data.get(name) or ()) for name in lists)])):
            yield {
                column: cell(path[0], item, path[2]) if len(path) > 1 else cell(path[0])
                for column, path in self.places.items()
            }

    def _spelling(self, column: str) -> Spelling:
        path, answers = self.places[column], self.sheet.answers
        described = self.schema.field_at(path)
        rows = [row for row in self.sheet.rows if path in (answers.get(row.number) or ())]
        read = [typed(answers[row.number][path], self.schema, path, Source.of(row.text)) for row in rows]
        # A column of ticks says no with an empty cell.
        blank = False if described.kinds == {"boolean"} and not described.nullable else None
        pairs = zip((row.cells[column] for row in rows), read, strict=True)
        return Spelling(described, [("", blank) if is_empty(cell) else (cell, value) for cell, value in pairs])


def _needing_only(schema: Schema, names: Collection[str]) -> Schema:
    """A field that the sheet has no column for must not hold back the others. A Pydantic model stays as it is."""
    needed = [name for name in schema.json.get("required", ()) if name in names]
    if type(schema) is not Schema or needed == schema.json.get("required", []):
        return schema
    return load_record_schema(schema.json | {"required": needed})


def _key(row: SheetRow) -> tuple[str, Any]:
    return row.text.text, row.text.reference_date if row.text.text else row.text.fault
