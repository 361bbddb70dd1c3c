"""The replies of the routes."""

import json
import re
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, Literal
from urllib.parse import quote

from pydantic import BaseModel, Field
from starlette.responses import Response

from cotejar.core.model import Usage
from cotejar.records import outcomes
from cotejar.service.refusal import Refusal
from cotejar.service.shapes import Shape

# JSON may hold a number that a float can't, which Python would write back as a word that JSON doesn't have.
_AS_JSON = {"Infinity": "1e999", "NaN": "null"}
_STRING_OR_NOT_JSON = re.compile(r'"(?:[^"\\]++|\\.)*+"|Infinity|NaN')

JobStatus = Literal["queued", "running", "done", "failed", "cancelled"]
JobKind = Literal["extract", "code", "plan"]
RowStatus = Literal["saved", "rejected", "pending"]


class Failure(Shape):
    success: Literal[False] = False
    error: str
    reason: str | None = Field(None, description="For a correction: invalid or not_in_source")
    field: str | None = None
    rule: str | None = Field(None, description="The JSON Schema keyword that a correction breaks")


class Paid(Shape):
    calls: int
    input_tokens: int
    output_tokens: int
    cost: float | None = Field(description="US dollars; null where the price isn't known")


class Answered(Paid):
    success: bool
    error: str | None
    model: str | None
    fallback: bool = Field(description="The fallback model answered")
    recorded: bool = Field(description="A recording answered, not a live model")


class Check(Shape):
    is_incomplete: bool
    status: Literal["complete", "truncated", "malformed"]
    position: int
    reason: str | None


class Completion(Answered):
    complete_json: Any = Field(description="Null unless `success`")
    complete_text: str | None
    method: Literal["none", "closed", "continued"]
    dropped: dict[str, Any] | None
    open: list[dict[str, Any]]
    partial: bool = Field(description="True for anything closed, since the model may have had more to say")
    proven: bool = Field(True, description="False when a join rests on the grammar alone")


class Conversation(Answered):
    content: str
    value: Any = Field(alias="json", description="The reply's JSON, if it has any")
    proven: bool = Field(True, description="False when a join rests on the grammar alone")


class Segment(Shape):
    name: str
    description: str
    needs: list[str]
    quote: str = Field(description="As it stands in the content")


class Reject(Shape):
    reason: str
    detail: str
    field: str | None
    draft: dict[str, Any] | None = Field(None, description="The record as it was read")
    objections: list[dict[str, Any]] = Field([], description="Each has `path`, `code`, `params` and `spans`")

    @classmethod
    def of(cls, rejection: outcomes.Rejection) -> "Reject":
        told = {name: getattr(rejection, name) for name in ("reason", "detail", "field", "draft")}
        # Not validated, which would make the detail a plain string, in one language.
        return cls.model_construct(**told, objections=[one.as_json() for one in rejection.objections])


class Segments(Answered):
    segments: list[Segment]
    rejected: list[Reject]


class Job(Paid):
    id: str = Field(description="Also the id of its run")
    kind: JobKind
    name: str
    created: str
    status: JobStatus
    error: str | None
    warnings: list[str]
    done: int = Field(description="Texts settled, or for code and plans, replies and executions so far")
    total: int | None
    result: dict[str, Any] | None = Field(description="As the command prints it with --json")


class Jobs(Shape):
    jobs: list[Job]


class Record(Shape):
    data: dict[str, Any]
    evidence: dict[str, Any] = Field(description="`spans` count Unicode code points of the text")
    confidence: float | None

    @classmethod
    def of(cls, record: outcomes.Record[Any]) -> "Record":
        return cls(data=record.data, evidence=record.evidence, confidence=record.confidence)


class Row(Shape):
    position: int = Field(description="From 0, in input order")
    id: str
    text: str
    status: RowStatus
    records: list[Record]
    rejections: list[Reject]
    corrected: bool
    fallback: bool
    recorded: bool


class Rows(Shape):
    total: int
    rows: list[Row]


class Dealt(Shape):
    position: int
    record: int
    id: str
    text: str
    saved: Record
    right: bool | None


class Audit(Shape):
    sample: list[Dealt]
    marked: int
    wrong: int
    error_rate: float | None
    low: float = Field(description="With `high`, the exact (Clopper-Pearson) 95% interval")
    high: float


class PastRun(Paid):
    id: str
    job: str
    model: str
    started: str
    status: str
    seconds: float
    counts: dict[str, int]
    report: dict[str, Any] | None = Field(None, description="A code task's attempts, or a plan's verdict and schedule")
    steps: list[dict[str, Any]] | None = Field(None, description="Replies used, by step and model")


class PastRuns(Shape):
    total: int
    runs: list[PastRun]


class Offer(Shape):
    version: str
    models: list[str] = Field(description="The first is the default; PROVIDER:* stands for any of a provider's")
    embedded: bool = Field(description="The default model runs in the service, so texts go nowhere")
    code: bool
    max_upload_mb: int


def paid(usage: Usage) -> dict[str, Any]:
    return asdict(usage)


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
        return reply({"success": False, "error": str(refusal), **refusal.details}, refusal.status, refusal.headers)
    kind = "server_error" if refusal.status >= 500 else "invalid_request_error"
    error = {"message": str(refusal), "type": kind, "param": None, "code": None}
    return reply({"error": error}, refusal.status, refusal.headers)


def attachment(name: str) -> dict[str, str]:
    """Headers under which a browser saves the content and never shows it."""
    disposition = f"attachment; filename*=UTF-8''{quote(name.rpartition('/')[2], safe='', errors='replace')}"
    return {"Content-Disposition": disposition, "Content-Type": "application/octet-stream"}


def _fields(shape: object) -> dict[str, Any]:
    if not isinstance(shape, BaseModel):
        raise TypeError(type(shape).__name__)
    return {field.alias or name: getattr(shape, name) for name, field in type(shape).model_fields.items()}
