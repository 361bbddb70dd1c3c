"""The options that commands share."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

from cotejar.cli.terminal import set_json_mode
from cotejar.errors import InputError
from cotejar.inputs.table import Format, ReadOptions
from cotejar.messages import Language, tr
from cotejar.model import DEFAULT_CONCURRENCY, DEFAULT_MAX_OUTPUT_TOKENS
from cotejar.options import DEFAULT_TIMEOUT, RunOptions
from cotejar.text.message import DateOrder, DecimalMark

if TYPE_CHECKING:
    from cotejar.task import Task


# JOINED: The options that commands share.

Command = Callable[..., None]

JsonFlag = Annotated[
    bool,
    typer.Option("--json", help="Print one JSON object on standard output, also on failure.", callback=set_json_mode),
]
LedgerOption = Annotated[
    Path | None,
    typer.Option(
        "--ledger",
        metavar="FILE",
        help="The SQLite file that keeps every reply. Default: COTEJAR_LEDGER, else one in your data folder.",
    ),
]


def option(name: str, metavar: str | None, help: str) -> Any:
    return typer.Option(name, metavar=metavar, help=help)


def with_options(**groups: Callable[..., object]) -> Callable[[Command], Command]:
    """Put the parameters of each group, which is a function, in place of the command's parameter of that name.

    The command is called with what the group returns. Groups may share an option.
    """

    def decorate(command: Command) -> Command:
        own = _parameters(command)
        grouped = {name: _parameters(group) for name, group in groups.items()}

        @functools.wraps(command)
        def wrapper(**given: Any) -> None:
            made = {name: groups[name](**{key: given[key] for key in keys}) for name, keys in grouped.items()}
            command(**{name: made[name] if name in made else given[name] for name in own})

        flat = {key: one for name in own for key, one in grouped.get(name, {name: own[name]}).items()}
        # Typer reads both.
        wrapper.__signature__ = inspect.Signature(list(flat.values()))  # type: ignore[attr-defined]
        wrapper.__annotations__ = {name: parameter.annotation for name, parameter in flat.items()}
        return wrapper

    return decorate


def _parameters(function: Callable[..., object]) -> dict[str, inspect.Parameter]:
    given = inspect.signature(function).parameters
    return {name: parameter.replace(kind=parameter.KEYWORD_ONLY) for name, parameter in given.items()}


# JOINED: The options that say how inputs are read.

Inputs = Annotated[
    list[str],
    typer.Argument(metavar="INPUT...", help="Files, folders or imaps://USER@HOST/FOLDER; - is standard input."),
]

TextColumn = Annotated[str | None, option("--text-column", "C", "The column that holds the messages.")]
IdColumn = Annotated[str | None, option("--id-column", "C", "The column for _id. Default: file:row.")]
KeepColumns = Annotated[
    list[str] | None, option("--keep-columns", "C,...", "Carry these to the output without sending them to the model.")
]
Sheet = Annotated[str | None, option("--sheet", "NAME", "The sheet of a workbook.")]
Encoding = Annotated[str | None, option("--encoding", "E", "For files that are not UTF-8, UTF-16 or Windows-1252.")]
ReferenceDate = Annotated[
    str | None, option("--reference-date", "D", 'The day that "tomorrow" counts from. Default: a mail\'s own.')
]
DateColumn = Annotated[str | None, option("--date-column", "C", "The column that holds each text's reference date.")]
DateOrderOption = Annotated[
    DateOrder | None, option("--date-order", None, "How to read a date like 01/02/2026, in a text or a column.")
]
DecimalMarkOption = Annotated[
    DecimalMark | None, option("--decimal-mark", None, "How to read a number like 1.500 in a text.")
]
Header = Annotated[bool | None, option("--header/--no-header", None, "Whether a table has a header row.")]
ReadAs = Annotated[
    Format | None,
    option("--read-as", "FORMAT", "csv, workbook, json, eml, mbox, lines, whole, html, pdf, docx, msg, chat or scan."),
]
Attachments = Annotated[bool, option("--attachments", None, "Read the files attached to a mail or a chat with it.")]
Since = Annotated[str | None, option("--since", "DATE", "Leave out mails, chats and dated rows from before this day.")]


def input_options(
    text_column: TextColumn = None,
    id_column: IdColumn = None,
    keep_columns: KeepColumns = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    header: Header = None,
    read_as: ReadAs = None,
    reference_date: ReferenceDate = None,
    date_column: DateColumn = None,
    date_order: DateOrderOption = None,
    decimal_mark: DecimalMarkOption = None,
    attachments: Attachments = False,
    since: Since = None,
) -> ReadOptions:
    given = dict(locals())
    names = (name.strip() for group in keep_columns or () for name in group.split(","))
    given["keep_columns"] = tuple(dict.fromkeys(filter(None, names)))
    return ReadOptions(**given)


# JOINED: The options that say where records go, and in what form.

Output = Annotated[
    str,
    typer.Option(
        "-o",
        "--output",
        metavar="FILE",
        help=".json, .jsonl, .csv, .tsv, .xlsx, .sqlite, .parquet or a database's URL.",
    ),
]
Append = Annotated[bool, option("--append", None, "Keep what the output holds, and add the texts that it lacks.")]
LetIn = Annotated[bool, option("--let-in", None, "Save the texts that would be held as possible duplicates.")]
ListAlreadyThere = Annotated[
    bool, option("--list-already-there", None, "Name each text that is left out, and its row.")
]
TableName = Annotated[str | None, option("--table", "NAME", "The database's table or the sheet. Default: records.")]
RowsFrom = Annotated[str | None, option("--rows-from", "FIELD", "Write a row for each item of this list.")]
WithText = Annotated[bool, option("--with-text", None, "Add _text: the message beside its record.")]
Evidence = Annotated[bool, option("--evidence", None, "Add _evidence: where each value stands in its text.")]
SpanishCsv = Annotated[bool, option("--spanish-csv", None, "Semicolons and decimal commas, for Excel set to Spanish.")]
LanguageOption = Annotated[Language, option("--language", None, "Of the rejects' headers, reasons and details.")]


@dataclass(frozen=True, slots=True, repr=False)
class GivenOutput:
    """The arguments of a `Destination` and a `Layout`, which are too slow to import for --help."""

    destination: dict[str, Any]
    layout: dict[str, Any]
    let_in: bool
    list_already_there: bool


def output_options(
    output: Output = "records.json",
    append: Append = False,
    let_in: LetIn = False,
    list_already_there: ListAlreadyThere = False,
    table: TableName = None,
    rows_from: RowsFrom = None,
    with_text: WithText = False,
    evidence: Evidence = False,
    spanish_csv: SpanishCsv = False,
    language: LanguageOption = "en",
) -> GivenOutput:
    return GivenOutput(
        {"target": output, "append": append, "table": table, "spanish_csv": spanish_csv},
        {"rows_from": rows_from, "with_text": with_text, "evidence": evidence, "language": language},
        let_in,
        list_already_there,
    )


# JOINED: The options of every command that calls a model.

_MODELS = (
    "local, local:small, local:ORG/REPO[:FILE.gguf], local:PATH, openai:NAME, azure:DEPLOYMENT, anthropic:NAME, "
    "ollama:NAME, gemini:NAME, openrouter:NAME, replay:FILE, or none beside a --reader. "
    "Default: COTEJAR_MODEL, else local, the embedded model."
)
_EFFORTS = (
    "How much a hosted model thinks: none, minimal, low, medium, high, xhigh, max, or default for the provider's own. "
    "Without it, the least that the model takes."
)


def run_options(
    model: Annotated[str | None, option("--model", "MODEL", _MODELS)] = None,
    base_url: Annotated[
        str | None, option("--base-url", "URL", "The address of an OpenAI-compatible server, with openai:NAME.")
    ] = None,
    fallback: Annotated[
        str | None, option("--fallback", "MODEL", "Use this model when the first can't be reached.")
    ] = None,
    reasoning_effort: Annotated[str | None, option("--reasoning-effort", "LEVEL", _EFFORTS)] = None,
    extra_body: Annotated[
        str | None, option("--extra-body", "JSON", "Fields to add to each request to the hosted model.")
    ] = None,
    http_header: Annotated[
        list[str] | None, option("--http-header", "NAME:VALUE", "A header for the hosted model's server. Repeatable.")
    ] = None,
    concurrency: Annotated[int, option("--concurrency", "N", "Calls in flight at most.")] = DEFAULT_CONCURRENCY,
    rpm: Annotated[int | None, option("--rpm", "N", "Requests a minute at most.")] = None,
    tpm: Annotated[int | None, option("--tpm", "N", "Input and output tokens a minute at most.")] = None,
    timeout: Annotated[float, option("--timeout", "SECONDS", "Time for one call to a hosted model.")] = DEFAULT_TIMEOUT,
    max_output_tokens: Annotated[
        int, option("--max-output-tokens", "N", "The cap on one reply, reasoning included.")
    ] = DEFAULT_MAX_OUTPUT_TOKENS,
    max_calls: Annotated[
        int | None, option("--max-calls", "N", "Budget: calls in the whole run, failed ones included.")
    ] = None,
    max_tokens: Annotated[
        int | None, option("--max-tokens", "N", "Budget: input and output tokens in the whole run.")
    ] = None,
    max_cost: Annotated[
        float | None, option("--max-cost", "DOLLARS", "Budget: the cost of the whole run, in US dollars.")
    ] = None,
    price: Annotated[
        str | None, option("--price", "IN,OUT", "US dollars for a million tokens, in place of the listed price.")
    ] = None,
    deadline: Annotated[float | None, option("--deadline", "SECONDS", "Budget: time for the whole run.")] = None,
    ledger: LedgerOption = None,
    fresh: Annotated[bool, option("--fresh", None, "Ask again although the ledger holds a reply.")] = False,
    record: Annotated[
        Path | None, option("--record", "FILE", "Write the replies to this file, for --model replay:FILE.")
    ] = None,
) -> RunOptions:
    return cast(RunOptions, locals())


with_run_options = with_options(options=run_options)


# JOINED: The options that say what to extract, and by which rules.

SchemaFile = Annotated[str | None, option("--schema", "FILE", "A JSON Schema, or a Pydantic model as file.py:Model.")]
Fields = Annotated[
    str | None,
    option("--fields", "SPEC", 'A schema in a line: "item:str, quantity:int 1..20, urgent:bool, note:str?".'),
]
Examples = Annotated[Path | None, option("--examples", "FILE", 'JSON Lines of {"text", "expected"} to show the model.')]
Instructions = Annotated[str | None, option("--instructions", "TEXT", "What else the model should know.")]
Many = Annotated[bool, option("--many", None, "A text may hold several records.")]
Repairs = Annotated[int, option("--repairs", "N", "Times that a misshapen reply is sent back.")]
Pack = Annotated[int, option("--pack", "N", "Send N texts in one call to a hosted model.")]
NoMask = Annotated[bool, option("--no-mask", None, "Send emails, phones, IBANs, cards and DNI/NIE as they are.")]
Escalate = Annotated[str | None, option("--escalate", "MODEL", "Pass what the first model can't settle to this one.")]
MinConfidence = Annotated[float | None, option("--min-confidence", "P", "Reject records below this, from 0 to 1.")]
TaskName = Annotated[
    str | None, option("--task", "NAME", "The name that the labels are kept under. Default: one made of the fields.")
]
SendLabels = Annotated[bool, option("--send-labels", None, "Let a hosted model see the task's labels, as examples.")]
ReaderFile = Annotated[
    Path | None, option("--reader", "READER", "Made by 'cotejar learn'. It reads first; --model gets its doubts.")
]
Rules = Annotated[
    list[str] | None, option("--rule", "EXPRESSION", 'What a record must keep: "amount == quantity * price".')
]
Computed = Annotated[
    list[str] | None, option("--compute", "NAME=EXPRESSION", "A field that is worked out, and not read.")
]
Catalogues = Annotated[
    list[str] | None,
    option("--catalogue", "FIELD=FILE", "Match the field to a row of this table, and add its columns."),
]
KeepDoubtful = Annotated[
    bool, option("--keep-doubtful", None, "Save what fits the schema in spite of objections; _review names the fields.")
]
MaxErrorRate = Annotated[
    float | None, option("--max-error-rate", "R", "Choose the confidence that keeps wrong records under this share.")
]


@dataclass(frozen=True, slots=True)
class GivenTask:
    schema: str | None
    fields: str | None
    options: dict[str, Any]

    @property
    def has_schema(self) -> bool:
        return self.schema is not None or self.fields is not None

    @property
    def files(self) -> list[str | Path | None]:
        """What may name a file that the task is read from."""
        catalogues = (given.partition("=")[2].strip() for given in self.options["catalogue"] or ())
        return [self.schema, self.options["examples"], self.options["reader"], *catalogues]

    def make(self) -> "Task":
        from cotejar.extraction.setup import prepare_task
        from cotejar.schema.loading import parse_fields

        if self.schema is not None and self.fields is not None:
            raise InputError(tr("Pass --schema or --fields, not both."))
        source = self.schema if self.fields is None else parse_fields(self.fields)
        if source is None:
            raise InputError(tr('Say what to extract with --schema FILE or --fields "item:str, quantity:int".'))
        return prepare_task(source, **self.options)


def task_options(
    schema: SchemaFile = None,
    fields: Fields = None,
    examples: Examples = None,
    instructions: Instructions = None,
    many: Many = False,
    repairs: Repairs = 1,
    no_mask: NoMask = False,
    pack: Pack = 1,
    escalate: Escalate = None,
    min_confidence: MinConfidence = None,
    task: TaskName = None,
    send_labels: SendLabels = False,
    reader: ReaderFile = None,
    rule: Rules = None,
    compute: Computed = None,
    catalogue: Catalogues = None,
    keep_doubtful: KeepDoubtful = False,
) -> GivenTask:
    options = dict(locals())
    options["mask"] = not options.pop("no_mask")
    return GivenTask(options.pop("schema"), options.pop("fields"), options)
