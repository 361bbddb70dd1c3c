"""What callers are told: the reply of each route, and any error as a refusal, in the language of the page."""

import json
import logging
import re
from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self
from urllib.parse import quote

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from starlette.responses import Response

from cotejar import errors
from cotejar.messages import Language, Phrase, for_people, tr
from cotejar.outcome import KINDS, Objection, Outcome, ReadBy
from cotejar.server.requests import ApiModel
from cotejar.text.message import Part

log = logging.getLogger(__name__)

THE_BODY = tr("The body")
# Callers who name no language get the messages that the command prints.
asked_language: ContextVar[Language | None] = ContextVar("language", default=None)
page_language = asked_language.get
EVENTS = "text/event-stream"
MOST_WARNINGS = 20
# JSON may hold a number that a float can't, which Python would write back as a word that JSON doesn't have.
_AS_JSON = {"Infinity": "1e999", "NaN": "null"}
_STRING_OR_NOT_JSON = re.compile(r'"(?:[^"\\]++|\\.)*+"|Infinity|NaN')

JobStatus = Literal["held", "queued", "running", "done", "failed", "cancelled"]
JobKind = Literal["extract", "code", "plan"]
RowStatus = Literal["saved", "rejected", "pending"]


class Refusal(errors.CotejarError):
    def __init__(self, status: int, message: str, headers: Mapping[str, str] | None = None, **details: object) -> None:
        super().__init__(message)
        self.status, self.headers, self.details = status, dict(headers or {}), details


def busy(message: str) -> Refusal:
    return Refusal(429, message, {"Retry-After": "5"})


def as_refusal(error: Exception) -> Refusal:
    match error:
        case Refusal():
            return error
        case errors.StorageError():
            return Refusal(507, str(error))
        case errors.InputError():
            return Refusal(400, str(error))
        case errors.BudgetExceeded():
            return Refusal(402, str(error))
        case errors.ModelUnavailable(rate_limited=True):
            return Refusal(429, str(error), {"Retry-After": f"{error.retry_after or 5:.0f}"})
        case errors.CotejarError():
            return Refusal(502 if isinstance(error, errors.ModelError) else 503, str(error))
    message = errors.describe_unexpected(error)
    log.error(message)
    return Refusal(500, message)


def localized(value: Any) -> Any:
    """A message, or JSON that holds some among users' own words, in the caller's language."""
    if not (language := page_language()):
        return value
    if isinstance(value, dict):
        return {name: localized(inner) for name, inner in value.items()}
    if isinstance(value, list | tuple):
        return [*map(localized, value)]
    return for_people(value, language) if isinstance(value, Phrase) else value


def _objections(objections: Sequence[Objection]) -> list[dict[str, Any]]:
    """The page words the field itself, so it gets each one's `message` apart."""
    found = [one.as_json() for one in objections]
    for shown, one in zip(found, objections, strict=True):
        if page_language() and (kind := KINDS.get(one.code)):
            shown["message"] = localized(kind.wording.format(**one.params))
    return found


def _moment(given: datetime | float | str) -> str:
    moment = datetime.fromtimestamp(given, UTC) if isinstance(given, float) else given
    return moment if isinstance(moment, str) else moment.isoformat(timespec="seconds")


Localized = Annotated[str, BeforeValidator(localized)]
WithPhrases = Annotated[dict[str, Any], BeforeValidator(localized)]
Moment = Annotated[str, BeforeValidator(_moment)]
Objections = Annotated[list[dict[str, Any]], BeforeValidator(_objections)]


class Reply(ApiModel):
    """A field that holds another reply may be given the library's own object."""

    model_config = ConfigDict(from_attributes=True)

    @classmethod
    def of(cls, *sources: object, **given: Any) -> Self:
        """The fields that are not given are the attributes of that name of the last source that has one."""
        found = {name: getattr(one, name) for one in sources for name in cls.model_fields if hasattr(one, name)}
        return cls(**found | given)


class Failure(Reply):
    success: Literal[False] = False
    error: str
    reason: str | None = Field(None, description="For a correction, as for a reject")
    field: str | None = None
    rule: str | None = Field(None, description="The JSON Schema keyword that a correction breaks")
    confirmable: bool | None = Field(None, description="Whether `confirm` would save that correction")


class Paid(Reply):
    calls: int
    input_tokens: int
    output_tokens: int
    cost: float | None = Field(description="US dollars; null where the price isn't known")


class Answered(Paid):
    success: bool
    error: str | None
    model: str | None = None
    fallback: bool = Field(False, description="The fallback model answered")
    recorded: bool = Field(False, description="A recording answered, not a live model")


class Check(Reply):
    is_incomplete: bool
    status: Literal["complete", "truncated", "malformed"]
    position: int
    reason: str | None


class Completion(Answered):
    complete_json: Any = Field(description="Null unless `success`")
    complete_text: str | None
    method: Literal["none", "closed", "continued"]
    dropped: Any = Field(description="The `path` and `text` of what was left out, or null")
    open: list[Any] = Field(description="The `kind` and `path` of each container that was closed")
    partial: bool = Field(description="True for anything closed, since the model may have had more to say")
    proven: bool = Field(True, description="False when a join rests on the grammar alone")


class Conversation(Answered):
    content: str
    value: Any = Field(alias="json", description="The reply's JSON, if it has any")
    proven: bool = Field(True, description="False when a join rests on the grammar alone")


class Segment(Reply):
    name: str
    description: str
    needs: list[str]
    quote: str = Field(description="As it stands in the content")


class Reject(Reply):
    reason: str
    detail: Localized
    field: str | None
    draft: dict[str, Any] | None = Field(None, description="The record as it was read")
    objections: Objections = Field([], description="Each has `path`, `code`, `params` and `spans`")
    confidences: dict[str, float] = Field({}, description="By field, where the reader can tell")


class Segments(Answered):
    segments: list[Segment]
    rejected: list[Reject]


class Job(Paid):
    id: str = Field(description="Also the id of its run")
    kind: JobKind
    name: str
    created: Moment
    status: JobStatus
    error: Localized | None
    warnings: list[Localized]
    done: int = Field(description="Texts settled, or for code and plans, replies and executions so far")
    total: int | None
    result: WithPhrases | None = Field(description="As the command prints it with --json")


class Jobs(Reply):
    jobs: list[Job]


class Record(Reply):
    data: dict[str, Any]
    evidence: dict[str, Any] = Field(description="`spans` count Unicode code points of the text")
    confidence: float | None
    review: list[str] = Field(default=[], description="Under `keepDoubtful`, the fields that a person should look at")
    objections: Objections = Field(default=[], description="What spoke against those")


class Row(Reply):
    position: int = Field(description="From 0, in input order")
    id: str
    text: str
    status: RowStatus
    records: list[Record]
    rejections: list[Reject]
    corrected: bool
    approved: bool = Field(False, description="The person who settled it changed nothing")
    parts: list[Part] = Field(description="The `start` and `end` of what each `file` and `page` gave")
    fallback: bool
    recorded: bool
    read_by: ReadBy | None
    failure: Localized | None = Field(description="Why a pending text got no answer when it was tried")

    @classmethod
    def at(cls, position: int, outcome: Outcome[Any], **more: Any) -> Self:
        return cls.of(outcome, outcome.text, position=position, failure=outcome.pending or None, **more)


class Value(Reply):
    value: Any


class Rows(Reply):
    total: int
    offset: int = Field(description="How many of the `total` come before these")
    rows: list[Row]


class Lines(Reply):
    lines: list[tuple[int, int]] = Field(description="A row's position, and a place among its records and rejections")


class Reviewed(Reply):
    left: list[int] = Field(description="The positions that need more than a yes, such as a value that fails a check")


class Page(Reply):
    picture: str = Field(description="A JPEG, in base64")
    words: list[tuple[str, float, float, float, float]] = Field(description="Left, top, right and bottom, from 0 to 1")


class Label(Row):
    suspect: list[str] = Field(description="The fields in which it looks wrong")


class Labels(Reply):
    rows: list[Label] = Field(description="Suspect ones first, then the newest. A `position` is the label's number")
    form: dict[str, Any] = Field(description="The task's `schema`, `fields`, `columns` and `many`")


class Dealt(Reply):
    position: int
    record: int
    id: str
    text: str
    parts: list[Part]
    saved: Record
    right: bool | None
    corrected: bool = Field(description="A person has since saved something else for its text")


class Audit(Reply):
    sample: list[Dealt]
    left: int = Field(description="Saved records that have not been dealt")
    marked: int
    wrong: int
    error_rate: float | None
    low: float = Field(description="With `high`, the exact (Clopper-Pearson) 95% interval")
    high: float


class Meter(Reply):
    settled: float | None = Field(description="The share of texts that the reader would settle; null with few labels")
    range: tuple[float, float] | None = Field(None, description="Its 95% interval")
    wrong: float | None = Field(description="The share of those that would be wrong, by cross-validation")
    tested: int = Field(description="The records that cross-validation saved, of which `wrong` is a share")
    fields: dict[str, float] = Field(description="The share that it gets right of each")
    notes: list[Localized]
    suspects: list[dict[str, Any]] = Field([], description="The `label` and `field` that look wrong, likeliest first")


class Task(Reply):
    name: str
    changed: Moment = ""
    fields: list[str] = Field(default=[])
    labels: int = 0
    meter: Meter | None = Field(default=None, description="Null while it has no reader")
    lesson: str | None = Field(default=None, description="Its newest job that is held for teaching")
    learning: bool = False
    error: Localized | None = Field(default=None, description="Why no reader could be learnt")


class Tasks(Reply):
    tasks: list[Task]


class Learnt(Task):
    added: int = Field(description="Labels that the request held")
    no_record: int = Field(description="Those of them that say that a text holds none, as a row left empty does")
    warnings: list[Localized]


class Taught(Row):
    guess: list[Record] | None = Field(description="The reader's best guess; empty for no record, null for none")


class Lesson(Reply):
    task: Task
    rows: list[Taught] = Field(description="The texts to label next, the most useful first")


class Filled(Reply):
    file: dict[str, str] = Field(description="The finished sheet's `name` and `base64`")
    result: WithPhrases = Field(description="As `cotejar fill --json` prints it")
    lines: list[Localized]


class Suggested(Reply):
    fields: str
    json_schema: dict[str, Any] = Field(alias="schema")


class PastRun(Paid):
    id: str
    job: str
    name: str = Field(description="A job's name, or what a run of the command read or planned")
    trial: bool = Field(description="It took only the first texts")
    job_status: JobStatus | None = Field(description="Null for a run that is no job of a service")
    model: str
    started: Moment
    status: str
    seconds: float
    counts: dict[str, int]
    report: WithPhrases | None = Field(None, description="A code task's attempts, or a plan's verdict and schedule")
    steps: list[dict[str, Any]] | None = Field(None, description="Replies used, by step and model")


class PastRuns(Reply):
    total: int
    runs: list[PastRun]


class Offer(Reply):
    version: str
    models: list[str] = Field(description="The first is the default; PROVIDER:* stands for any of a provider's")
    embedded: bool = Field(description="The default model runs in the service, so texts go nowhere")
    code: bool
    max_upload_mb: int


def as_json(content: object) -> bytes:
    # ASCII, since a reply may hold half of a surrogate pair.
    text = json.dumps(content, default=_fields)
    if "Infinity" in text or "NaN" in text:
        text = _STRING_OR_NOT_JSON.sub(lambda found: _AS_JSON.get(found[0], found[0]), text)
    return text.encode()


def reply(content: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(as_json(content), status, headers, "application/json")


def error_reply(refusal: Refusal, path: str) -> Response:
    if not path.startswith("/v1/"):
        content = {"success": False, "error": localized(str(refusal)), **refusal.details}
    else:
        kind = "server_error" if refusal.status >= 500 else "invalid_request_error"
        content = {"error": {"message": str(refusal), "type": kind, "param": None, "code": None}}
    return reply(content, refusal.status, refusal.headers)


def event(content: object) -> bytes:
    return b"data: " + as_json(content) + b"\n\n"


def attachment(name: str, content: bytes, headers: Mapping[str, str] | None = None) -> Response:
    """A browser saves it and never shows it."""
    disposition = f"attachment; filename*=UTF-8''{quote(name.rpartition('/')[2], safe='', errors='replace')}"
    return Response(content, 200, {"Content-Disposition": disposition, **(headers or {})}, "application/octet-stream")


def _fields(shape: Any) -> dict[str, Any]:
    if not isinstance(shape, BaseModel):
        return asdict(shape)
    return {field.alias or name: getattr(shape, name) for name, field in type(shape).model_fields.items()}
