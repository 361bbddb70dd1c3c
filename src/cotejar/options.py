"""Every option, once: its type, default, limits and help, and where it is on offer.

Each group is a TypedDict, so that editors and mypy see Python's keyword options. The command line, the service's
requests and the MCP tools are made from the `Option` in each entry. SERVICE, MCP or REMOTE after it says
which callers may set it. An entry without an `Option` is for Python alone.
"""

import difflib
import json
import math
import os
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from enum import Flag, auto
from functools import cache
from pathlib import Path
from types import SimpleNamespace, UnionType
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypedDict, Union, cast, get_args, get_origin

from cotejar.errors import InputError
from cotejar.messages import tr
from cotejar.model import DEFAULT_CONCURRENCY, DEFAULT_MAX_OUTPUT_TOKENS, ModelSpec
from cotejar.text.message import DateOrder, DecimalMark

if TYPE_CHECKING:
    from pydantic import SecretStr

    from cotejar.checks.catalogue import CatalogueSource
    from cotejar.label import LabelSource
    from cotejar.task import Learnt

FilePath = str | os.PathLike[str]
# The command names a file that holds it. A request gives the object itself, since a string could name a file.
JsonObject = dict[str, Any]
Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max", "default"]
Format = Literal[
    "csv", "workbook", "json", "eml", "mbox", "lines", "whole", "html", "pdf", "docx", "xml", "msg", "chat", "scan"
]

DEFAULT_MODEL = "local"
LARGEST = 10**15

_HEADER = re.compile(r"\s*([\w!#$%&'*+.^`|~-]+)\s*:[ \t]*([\t -~]*?)\s*", re.ASCII)
_OWN_HEADERS = ("Content-Length", "Content-Type", "Transfer-Encoding", "Proxy-Authorization")
_UNREADABLE = ("messages", "system", "stream", "n")
_CAPS = ("max_tokens", "max_completion_tokens", "num_predict")
_OWN_FIELDS = {
    "model": tr("--extra-body can't set {name}: use --model."),
    **dict.fromkeys(_UNREADABLE, tr("--extra-body can't set {name}: Cotejar could not read the reply.")),
    **dict.fromkeys(_CAPS, tr("--extra-body can't set {name}: use --max-output-tokens.")),
}


class Callers(Flag):
    """Who may set an option besides the operator, who runs the command or the program."""

    NOBODY = 0
    SERVICE = auto()
    MCP = auto()


SERVICE, MCP, REMOTE = Callers.SERVICE, Callers.MCP, Callers.SERVICE | Callers.MCP


@dataclass(frozen=True, eq=False)
class Option:
    help: str
    metavar: str = ""  # what the help calls its value; one that ends in ",..." is split at commas
    default: Any = None
    least: int | None = None
    most: int | None = None  # for a text, its length in a request
    not_zero: bool = False
    # Its type outside Python, if that doesn't follow from its annotation. A Path names a file of the operator's.
    kind: Any = None
    flags: str = ""  # if they don't follow from its name
    common: bool = False  # the help lists it first
    name: str = ""
    offer: Callers = Callers.NOBODY

    def bound(self, name: str, annotation: Any, offer: Callers = Callers.NOBODY) -> "Option":
        """With what follows from its name and annotation."""
        kinds = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)
        kind = self.kind or (Path if os.PathLike[str] in kinds else list[str] if Sequence[str] in kinds else kinds[0])
        default = bool(self.default) if kind is bool and "/" not in self.flags else self.default
        flags = self.flags or ("--no-" if default is True else "--") + name.replace("_", "-")
        metavar = self.metavar or {int: "N", Path: "FILE"}.get(kind, "")
        return replace(self, name=name, kind=kind, default=default, flags=flags, metavar=metavar, offer=offer)

    @property
    def flag(self) -> str:
        return self.flags.split()[-1]

    @property
    def choices(self) -> tuple[str, ...]:
        return get_args(self.kind) if get_origin(self.kind) is Literal else ()

    def checked(self, value: Any) -> Any:
        """The value, if it is of the option's type and within its limits. None stands for the default."""
        if value is None:
            return self.default
        if self.kind is int:
            return self._count(value)
        if self.kind is float:
            return self._amount(value)
        if self.kind is Path:
            return _path(value, self.flag)
        if self.kind is bool and not isinstance(value, bool):
            raise InputError(tr("{name} must be True or False.", name=self.name))
        if self.choices and value not in self.choices:
            raise InputError(tr("{flag} must be one of {choices}.", flag=self.flag, choices=", ".join(self.choices)))
        if self.kind is str and not (isinstance(value, str) and (value := value.strip())):
            raise InputError(tr("{flag} must be text, and not empty.", flag=self.flag))
        return value

    def _count(self, value: object) -> int:
        least, most = -LARGEST if self.least is None else self.least, self.most or LARGEST
        if type(value) is int and least <= value <= most:
            return value
        if self.most or (type(value) is int and value > most):
            fault = tr("{flag} must be a whole number from {least} to {most:,}.")
        elif self.least is None:
            fault = tr("{flag} must be a whole number.")
        else:
            fault = tr("{flag} must be a whole number, {least} or more.")
        raise InputError(fault.format(flag=self.flag, least=self.least or 0, most=most))

    def _amount(self, value: Any) -> float:
        is_number = isinstance(value, int | float) and not isinstance(value, bool)
        is_within = is_number and (self.least is None or self.least <= value <= (self.most or LARGEST))
        if is_within and (value or not self.not_zero):
            return float(value)
        if self.least is None:
            fault = tr("{flag} must be a number.")
        elif self.most == 1:
            fault = tr("{flag} is a share from 0 to 1, such as 0.05 for 5%.")
        elif self.metavar == "DOLLARS":
            fault = tr("{flag} must be a number of US dollars, 0 or more.")
        elif self.not_zero:
            fault = tr("{flag} must be a number of seconds, above 0.")
        else:
            fault = tr("{flag} must be a number of seconds, 0 or more.")
        raise InputError(fault.format(flag=self.flag))


_LEDGER = Option(tr("The SQLite file that keeps every reply. Default: COTEJAR_LEDGER, else one in your data folder."))
Ledger = Annotated[FilePath | None, _LEDGER]


class ModelOptions(TypedDict, total=False):
    model: Annotated[
        ModelSpec | None,
        Option(
            tr(
                "local, local:small, local:ORG/REPO[:FILE.gguf], local:PATH, openai:NAME, azure:DEPLOYMENT, "
                "anthropic:NAME, ollama:NAME, gemini:NAME, openrouter:NAME, replay:FILE, or none beside a --reader. "
                "Default: COTEJAR_MODEL, else local, the embedded model."
            ),
            "MODEL",
            common=True,
        ),
    ]
    base_url: Annotated[str | None, Option(tr("The address of an OpenAI-compatible server, with openai:NAME."), "URL")]
    # No flag, since other users of a machine can read a command line.
    api_key: "str | SecretStr | None"
    fallback: Annotated[ModelSpec | None, Option(tr("Use this model when the first can't be reached."), "MODEL")]
    reasoning_effort: Annotated[
        str | None,
        Option(
            tr(
                "How much a hosted model thinks: none, minimal, low, medium, high, xhigh, max, or default for the "
                "provider's own. Without it, the least that the model takes."
            ),
            "LEVEL",
        ),
        SERVICE,
    ]
    extra_body: Annotated[
        str | Mapping[str, Any] | None, Option(tr("Fields to add to each request to the hosted model."), "JSON")
    ]
    http_header: Annotated[
        Mapping[str, str] | Sequence[str] | str | None,
        Option(tr("A header for the hosted model's server. Repeatable."), "NAME:VALUE"),
    ]
    concurrency: Annotated[int | None, Option(tr("Calls in flight at most."), "N", DEFAULT_CONCURRENCY, 1, 1024)]
    rpm: Annotated[int | None, Option(tr("Requests a minute at most."), least=1)]
    tpm: Annotated[int | None, Option(tr("Input and output tokens a minute at most."), least=1)]
    timeout: Annotated[
        float | None, Option(tr("Time for one call to a hosted model."), "SECONDS", 120.0, least=0, not_zero=True)
    ]
    max_output_tokens: Annotated[
        int | None,
        Option(tr("The cap on one reply, reasoning included."), "N", DEFAULT_MAX_OUTPUT_TOKENS, least=1),
        SERVICE,
    ]


class RunOptions(ModelOptions, total=False):
    """Of every job with a model. None means the same as leaving an option out."""

    max_calls: Annotated[
        int | None, Option(tr("Budget: calls in the whole run, failed ones included."), least=0), SERVICE
    ]
    max_tokens: Annotated[int | None, Option(tr("Budget: input and output tokens in the whole run."), least=0), SERVICE]
    max_cost: Annotated[
        float | None,
        Option(tr("Budget: the cost of the whole run, in US dollars."), "DOLLARS", least=0, common=True),
        SERVICE,
    ]
    price: Annotated[
        str | tuple[float, float] | None,
        Option(tr("US dollars for a million tokens, in place of the listed price."), "IN,OUT"),
    ]
    deadline: Annotated[float | None, Option(tr("Budget: time for the whole run."), "SECONDS", least=0), SERVICE]
    ledger: Annotated[FilePath | Literal[False] | None, _LEDGER]
    fresh: Annotated[bool | None, Option(tr("Ask again although the ledger holds a reply.")), SERVICE]
    record: Annotated[FilePath | None, Option(tr("Write the replies to this file, for --model replay:FILE."))]


class NotationOptions(TypedDict, total=False):
    date_order: Annotated[
        DateOrder | None, Option(tr("How to read a date like 01/02/2026, in a text or a column.")), REMOTE
    ]
    decimal_mark: Annotated[DecimalMark | None, Option(tr("How to read a number like 1.500 in a text.")), REMOTE]


ReferenceDate = Annotated[
    str | date | None, Option(tr('The day that "tomorrow" counts from. Default: a mail\'s own.'), "D", most=200), REMOTE
]


class InputOptions(NotationOptions, total=False):
    text_column: Annotated[str | None, Option(tr("The column that holds the messages."), "C", common=True), REMOTE]
    id_column: Annotated[str | None, Option(tr("The column for _id. Default: file:row."), "C"), SERVICE]
    keep_columns: Annotated[
        Sequence[str], Option(tr("Carry these to the output without sending them to the model."), "C,..."), SERVICE
    ]
    sheet: Annotated[str | None, Option(tr("The sheet of a workbook."), "NAME"), REMOTE]
    encoding: Annotated[str | None, Option(tr("For files that are not UTF-8, UTF-16 or Windows-1252."), "E")]
    header: Annotated[
        bool | None, Option(tr("Whether a table has a header row."), flags="--header/--no-header"), SERVICE
    ]
    read_as: Annotated[
        Format | None,
        Option(tr("csv, workbook, json, eml, mbox, lines, whole, html, pdf, docx, xml, msg, chat or scan."), "FORMAT"),
        REMOTE,
    ]
    reference_date: ReferenceDate
    date_column: Annotated[str | None, Option(tr("The column that holds each text's reference date."), "C"), SERVICE]
    attachments: Annotated[bool, Option(tr("Read the files attached to a mail or a chat with it.")), REMOTE]
    since: Annotated[
        str | date | None,
        Option(tr("Leave out mails, chats and dated rows from before this day."), "DATE", most=200),
        SERVICE,
    ]


class SchemaOptions(TypedDict, total=False):
    """In Python, either is the argument `schema`."""

    fields: Annotated[
        str,
        Option(tr('A schema in a line: "item:str, quantity:int 1..20, urgent:bool, note:str?".'), "SPEC", common=True),
    ]
    schema: Annotated[
        str, Option(tr("invoice, a JSON Schema, or a Pydantic model as file.py:Model."), "FILE", common=True)
    ]


class SheetOptions(TypedDict, total=False):
    file_column: Annotated[str | None, Option(tr("The column that names each row's document."), "C"), MCP]
    documents: Annotated[
        FilePath | None, Option(tr("Where those documents are. Default: beside the sheet."), "FOLDER"), MCP
    ]
    blank_rows: Annotated[
        Literal["auto", "skip", "no-record"],
        Option(tr("Whether blank rows are unfinished (skip) or texts with no record."), default="auto"),
        REMOTE,
    ]


class FillOptions(SheetOptions, total=False):
    output: Annotated[
        FilePath | None,
        Option(tr("It may be the sheet itself. Default: NAME.filled.EXT."), flags="-o --output", common=True),
        MCP,
    ]
    keep_doubtful: Annotated[
        bool, Option(tr("Write the doubtful guesses too, coloured in a workbook."), common=True), REMOTE
    ]
    min_confidence: Annotated[
        float | None, Option(tr("The confidence that a cell needs, from 0 to 1."), "P", least=0, most=1), REMOTE
    ]


Many = Annotated[bool, Option(tr("A text may hold several records."), common=True), REMOTE]
TaskName = Annotated[
    str | None,
    Option(tr("The name that the labels are kept under. Default: one made of the fields."), "NAME", most=200),
    REMOTE,
]
LabelledFor = Annotated[
    str | None, Option(tr("Those of the job that the labels are for, if it has no --task."), "TEXT")
]
Mask = Annotated[bool, Option(tr("Send emails, phones, IBANs, cards and DNI/NIE as they are."), default=True), SERVICE]
MaxErrorRate = Annotated[
    float | None, Option(tr("Choose the confidence that keeps wrong records under this share."), "R")
]


class TaskOptions(NotationOptions, total=False):
    examples: Annotated[
        "LabelSource | None",
        Option(tr('JSON Lines of {"text", "expected"} to show the model.'), kind=Path, common=True),
        MCP,
    ]
    instructions: Annotated[str | None, Option(tr("What else the model should know."), "TEXT"), REMOTE]
    text_language: Annotated[
        str | None,
        Option(tr("The language of the texts, such as fr. By default it is found for each text."), "CODE", most=20),
        REMOTE,
    ]
    many: Many
    rule: Annotated[
        str | Sequence[str] | None,
        Option(tr('What a record must keep: "amount == quantity * price".'), "EXPRESSION"),
        REMOTE,
    ]
    rules: str | Sequence[str] | None
    compute: Annotated[
        str | Sequence[str] | Mapping[str, str] | None,
        Option(tr("A field that is worked out, and not read."), "NAME=EXPRESSION", kind=dict[str, str]),
        MCP,
    ]
    catalogue: Annotated[
        "str | Sequence[str] | Mapping[str, CatalogueSource] | None",
        Option(tr("Match the field to a row of this table, and add its columns."), "FIELD=FILE", kind=dict[str, Path]),
        MCP,
    ]
    unique: Annotated[
        str | Sequence[str] | None,
        Option(tr("The fields that tell one record from another; a repeat is rejected."), "FIELD,..."),
        REMOTE,
    ]
    keep_doubtful: Annotated[
        bool, Option(tr("Save what fits the schema in spite of objections; _review names the fields.")), REMOTE
    ]
    min_confidence: Annotated[
        float | None, Option(tr("Reject records below this, from 0 to 1."), "P", least=0, most=1), REMOTE
    ]
    repairs: Annotated[int, Option(tr("Times that a misshapen reply is sent back."), "N", 1, 0, 10), SERVICE]
    pack: Annotated[int, Option(tr("Send N texts in one call to a hosted model."), "N", 1, 1, 100), SERVICE]
    mask: Mask
    escalate: Annotated[
        ModelSpec | None, Option(tr("Pass what the first model can't settle to this one."), "MODEL"), SERVICE
    ]
    task: TaskName
    send_labels: Annotated[bool, Option(tr("Let a hosted model see the task's labels, as examples.")), REMOTE]
    reader: Annotated[
        "Learnt | FilePath | None",
        Option(tr("Made by 'cotejar learn'. It reads first; --model gets its doubts."), "READER", kind=Path),
        MCP,
    ]


class EvaluateOptions(TaskOptions, RunOptions, total=False):
    reference_date: ReferenceDate
    max_error_rate: MaxErrorRate


class EngineOptions(TypedDict, total=False):
    engine: Annotated[Literal["local", "ray"], Option(tr("ray spreads the texts over a Ray cluster."), default="local")]
    ray_address: Annotated[str | None, Option(tr("Default: RAY_ADDRESS, else a new local cluster."), "ADDRESS")]
    workers: Annotated[
        int | None, Option(tr("On Ray. Default: one a core, or one a node if embedded."), least=1, most=10_000)
    ]
    provider_batch: Annotated[bool, Option(tr("Use OpenAI's or Anthropic's batch API, at half price."))]
    wait: Annotated[bool, Option(tr("Send the batch and exit with 1; the same command collects it."), default=True)]


class ExtractOptions(EvaluateOptions, EngineOptions, total=False):
    cases: Annotated["LabelSource | None", Option(tr("Labelled cases for --max-error-rate."), kind=Path)]
    learn: Annotated[bool, Option(tr("Teach a reader from the model's records, and let it take over.")), REMOTE]
    save_reader: Annotated[FilePath | None, Option(tr("Keep the reader that --learn taught."), "READER")]


class FrameOptions(ExtractOptions, total=False):
    """Those of `extract` in Python, whose texts may be the rows of a data frame."""

    text_column: str | None
    id_column: str | None
    date_column: str | None
    keep_columns: Sequence[str] | None


class OutputOptions(TypedDict, total=False):
    output: Annotated[
        FilePath,
        Option(
            tr(".json, .jsonl, .csv, .tsv, .xlsx, .sqlite, .parquet or a database's URL."),
            "FILE",
            "records.json",
            flags="-o --output",
            common=True,
            kind=str,
        ),
    ]
    append: Annotated[
        bool, Option(tr("Keep what the output holds, and add the texts that it lacks."), common=True), MCP
    ]
    let_in: Annotated[bool, Option(tr("Save the texts that would be held as possible duplicates.")), MCP]
    list_already_there: Annotated[bool, Option(tr("Name each text that is left out, and its row."))]
    table: Annotated[str | None, Option(tr("The database's table or the sheet. Default: records."), "NAME"), MCP]
    rows_from: Annotated[str | None, Option(tr("Write a row for each item of this list."), "FIELD", most=200), REMOTE]
    with_text: Annotated[bool, Option(tr("Add _text: the message beside its record.")), REMOTE]
    evidence: Annotated[bool, Option(tr("Add _evidence: where each value stands in its text.")), SERVICE]
    spanish_csv: Annotated[bool, Option(tr("Semicolons and decimal commas, for Excel set to Spanish.")), SERVICE]
    max_reject_rate: Annotated[
        float | None, Option(tr("Exit with 1 above this share, from 0 to 1."), "R", least=0, most=1)
    ]


class ContinueOptions(TypedDict, total=False):
    strategy: Annotated[
        Literal["auto", "close", "continue"],
        Option(tr("auto closes where that loses nothing, and otherwise asks the model."), default="auto"),
        REMOTE,
    ]
    schema: Annotated[JsonObject | None, Option(tr("A JSON Schema that the result must meet."), "FILE"), MCP]
    prompt: Annotated[str | None, Option(tr("The request that the JSON answered."), "TEXT"), REMOTE]
    max_rounds: Annotated[int | None, Option(tr("Calls at most. Default: 16, or 128 on the embedded model."))]


class SandboxOptions(TypedDict, total=False):
    sandbox: Annotated[Literal["auto", "bubblewrap", "docker"], Option(tr("auto tries bubblewrap first."), "", "auto")]
    sandbox_timeout: Annotated[float, Option(tr("Time for one execution."), "SECONDS", 30)]
    sandbox_memory: Annotated[int, Option(tr("Memory for one execution."), "MB", 1024)]


class AgentOptions(TypedDict, total=False):
    """Those of the code agent that take the same values everywhere."""

    language: Annotated[
        Literal["auto", "python", "node"],
        Option(tr("Of the program; auto lets the model pick."), default="auto"),
        REMOTE,
    ]
    max_iterations: Annotated[int, Option(tr("Attempts at most."), "N", 5), SERVICE]
    output_dir: Annotated[FilePath, Option(tr("Where the files made are saved."), "FOLDER", "output"), MCP]
    expect_files: Annotated[
        Sequence[str],
        Option(tr("A file that must be made, such as '*.png'. Repeatable."), "NAME", most=200, flags="--expect-file"),
        SERVICE,
    ]
    agree: Annotated[
        int | None,
        Option(
            tr("N programs, written apart, must give the same answer. The embedded model tries for 2; 1 is for none.")
        ),
        REMOTE,
    ]
    review: Annotated[bool, Option(tr("Have the model review a result, at one more call.")), SERVICE]
    sandbox_image: Annotated[str | None, Option(tr("A Docker image in place of Cotejar's."), "IMAGE")]
    mask: Mask


class PlannerOptions(TypedDict, total=False):
    constraints: Annotated[
        Mapping[str, Any] | FilePath | None,
        Option(tr("Resources and tasks, as JSON. Default: the model draws them."), "FILE", kind=JsonObject),
        REMOTE,
    ]
    check: Annotated[bool, Option(tr("Draw no constraints and run no solver."), default=True), SERVICE]
    compare: Annotated[bool, Option(tr("Also ask for a plan in one direct call.")), SERVICE]
    max_steps: Annotated[int, Option(tr("Steps at most, from 2 to 15."), "N", 15), SERVICE]
    solver_timeout: Annotated[float, Option(tr("Time for the solver."), "SECONDS", 30)]
    mask: Mask


class ServiceOptions(SandboxOptions, total=False):
    host: Annotated[str, Option(tr("Any but a loopback address lets other machines in."), "ADDRESS", "127.0.0.1")]
    port: Annotated[int, Option(tr("0 takes a free one."), "PORT", 8000)]
    token: Annotated[
        str,
        Option(
            tr("What callers must send. Prefer COTEJAR_TOKEN. Default: one that is made and kept for you."), "TOKEN"
        ),
    ]
    no_token: Annotated[bool, Option(tr("Let every user of this machine in. Loopback only."))]
    allow_host: Annotated[list[str], Option(tr("A name for this service. Repeatable."), "NAME")]
    allow_model: Annotated[
        list[str],
        Option(tr("A model or provider that callers may pick. Repeatable. Default: --model's provider."), "MODEL"),
    ]
    enable_code: Annotated[bool, Option(tr("Let callers use the code agent."))]
    max_upload_mb: Annotated[int, Option(tr("The largest request with files."), "MB", 64, least=1, most=900)]
    max_queue: Annotated[int, Option(tr("Jobs that may wait."), "N", 100, least=1, most=100_000)]
    jobs: Annotated[int, Option(tr("Jobs that run at once."), "N", 4, least=1, most=64)]
    total_calls: Annotated[int, Option(tr("Budget: calls of all jobs and requests."))]
    total_tokens: Annotated[int, Option(tr("Budget: their tokens."))]
    total_cost: Annotated[float, Option(tr("Budget: their cost, in US dollars."), "DOLLARS")]
    total_per: Annotated[
        Literal["day", "month", "ever"], Option(tr("When those three start again from nothing."), default="ever")
    ]


@cache
def declared(group: Any) -> dict[str, Option]:
    """The options among the annotations of a TypedDict or a function."""
    return {
        name: annotation.__metadata__[0].bound(name, annotation.__origin__, *annotation.__metadata__[1:])
        for name, annotation in group.__annotations__.items()
        if get_origin(annotation) is Annotated
    }


def offered(group: type, callers: Callers) -> dict[str, Option]:
    return {name: option for name, option in declared(group).items() if callers in option.offer}


def taken(group: type, options: dict[str, Any]) -> dict[str, Any]:
    """Those of a group, which are taken out of `options`. Its numbers are held to their limits."""
    found = {name: options.pop(name) for name in group.__annotations__ if name in options}
    for name, option in declared(group).items():
        if name in found and option.least is not None:
            option.checked(found[name])
    return {name: value for name, value in found.items() if value is not None}


def run_options_in(options: Mapping[str, object], group: type) -> RunOptions:
    """Those of a job's options that `group` doesn't add to `RunOptions`, checked."""
    own = group.__annotations__.keys() - RunOptions.__annotations__.keys()
    rest = cast(RunOptions, {name: value for name, value in options.items() if name not in own})
    Settings.of(rest)
    return rest


class Settings(SimpleNamespace):
    """An attribute for each of `RunOptions`, checked, with the environment and the defaults filled in."""

    fresh: bool
    ledger: Path | None

    @classmethod
    def of(cls, options: RunOptions) -> "Settings":
        known = declared(RunOptions)
        for name in options.keys() - RunOptions.__annotations__.keys():
            fault = tr("There is no option {name!r}.", name=name)
            raise InputError(fault + suggestion(name, list(RunOptions.__annotations__)))
        readers: dict[str, Callable[[Any], Any]] = {
            "model": lambda given: given if callable(given) else known["model"].checked(given) or default_model(),
            "fallback": lambda given: given if callable(given) else known["fallback"].checked(given),
            "ledger": ledger_if_any,
            "reasoning_effort": _effort,
            "extra_body": _extra_body,
            "http_header": _headers,
            "price": _price,
        }
        checked = {name: readers.get(name, option.checked)(options.get(name)) for name, option in known.items()}
        return cls(**checked, api_key=_api_key(options.get("api_key")))

    def __repr__(self) -> str:
        """Beside the key, headers and the extra body may hold secrets."""
        return f"Settings(model={self.model!r}, ...)"


def default_model() -> str:
    return os.environ.get("COTEJAR_MODEL", "").strip() or DEFAULT_MODEL


def ledger_if_any(given: FilePath | Literal[False] | None = None) -> Path | None:
    """The ledger named by the caller, else by COTEJAR_LEDGER, else the one in the user's data folder."""
    if given is not None or (given := os.environ.get("COTEJAR_LEDGER")):
        # As in SQLite, ":memory:" names no file.
        return None if given is False or str(given) == ":memory:" else _path(given, "--ledger")
    import platformdirs

    return platformdirs.user_data_path("cotejar", appauthor=False) / "ledger.sqlite"


def ledger_path(given: FilePath | Literal[False] | None = None) -> Path:
    """For work that can't do without one."""
    if path := ledger_if_any(given):
        return path
    raise InputError(tr("This needs a ledger. Name a file with --ledger."))


def suggestion(word: str, known: Sequence[str]) -> str:
    """A sentence to add to the refusal of a misspelt name, or nothing."""
    similar = difflib.get_close_matches(word, known, n=1)
    return " " + tr("Did you mean {name!r}?", name=similar[0]) if similar else ""


def _path(value: object, flag: str) -> Path:
    if not isinstance(value, str | os.PathLike) or not (text := os.fsdecode(value)) or "\0" in text:
        raise InputError(tr("{flag} must be the path of a file.", flag=flag))
    # Unlike Path.expanduser, this leaves a name such as "~notes.db" alone instead of failing.
    return Path(os.path.expanduser(text))  # noqa: PTH111


def _api_key(given: Any) -> str | None:
    """An empty one is refused, or the calls would be charged to the key in the environment."""
    key = given.get_secret_value() if hasattr(given, "get_secret_value") else given
    if key is None or (isinstance(key, str) and (key := key.strip()) and key.isascii() and key.isprintable()):
        return key
    raise InputError(tr("api_key must be text on one line, without accents, and not empty."))


def _effort(given: object) -> str | None:
    if given is None:
        return None
    level = given.strip().lower() if isinstance(given, str) else None
    level = "none" if level == "off" else level
    if level not in get_args(Effort):
        raise InputError(tr("--reasoning-effort must be one of {efforts}.", efforts=", ".join(get_args(Effort))))
    return level


def _extra_body(given: object) -> dict[str, Any]:
    """The refusal is raised outside any handler, since the error that it would carry quotes the value."""
    body: dict[str, Any] | None = {} if given is None else None
    with suppress(TypeError, ValueError, RecursionError):
        parsed = json.loads(given) if isinstance(given, str) else given
        body = json.loads(json.dumps(dict(parsed), allow_nan=False)) if isinstance(parsed, Mapping) else body
    if body is None:
        raise InputError(tr("--extra-body must be a JSON object, such as '{\"seed\": 7}'. Mind the shell's quotes."))
    for name in [*body, *(body["options"] if isinstance(body.get("options"), dict) else ())]:
        if name in _OWN_FIELDS:
            raise InputError(_OWN_FIELDS[name].format(name=name))
    return body


def _headers(given: object) -> tuple[tuple[str, str], ...]:
    if isinstance(given, Mapping):
        given = [f"{name}:{value}" if isinstance(value, str) else None for name, value in given.items()]
    headers = []
    for line in () if given is None else given if isinstance(given, list | tuple) else [given]:
        if not (isinstance(line, str) and (match := _HEADER.fullmatch(line))):
            raise InputError(tr("--http-header must be NAME:VALUE, on one line and without accents."))
        if (name := match[1].title()) in _OWN_HEADERS:
            raise InputError(tr("--http-header can't set {name}.", name=name))
        headers.append((name, match[2]))
    return tuple(headers)


def _price(given: Any) -> tuple[float, float] | None:
    if given is None:
        return None
    with suppress(TypeError, ValueError):
        read, written = map(float, given.replace("$", "").split(",") if isinstance(given, str) else given)
        if 0 <= read < math.inf and 0 <= written < math.inf:
            return read, written
    raise InputError(tr("--price must be the US dollars for a million tokens in, then out, such as 0.25,2."))
