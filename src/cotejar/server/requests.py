"""What callers may say. No field is a path, an address or a secret.

A request has the options that `options.py` offers to the service, and fields of its own for what it uploads.
"""

import base64
import binascii
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, StrictBool, create_model, model_serializer
from pydantic.alias_generators import to_camel

from cotejar import options
from cotejar.errors import InputError
from cotejar.messages import for_people, tr
from cotejar.options import SERVICE, Effort, JsonObject, Option, offered
from cotejar.server.bodies import MAX_FILES

MAX_CONTENT_CHARACTERS = 1_000_000
MAX_AUDITED = 1000
_MOST = 10**12
_UNUSABLE_NAME = re.compile(r"\.*|.*[\x00-\x1f\ud800-\udfff].*", re.DOTALL)
_BUDGETS = ("max_output_tokens", "max_calls", "max_tokens", "max_cost", "deadline")

S = TypeVar("S", bound="WithOptions")
Name = Annotated[str, Field(max_length=200)]
SiteUrl = Annotated[str | None, Field(max_length=2000, description="Context for the prompt. It is never fetched")]


class Shape(BaseModel):
    """What requests and replies share: names in camelCase, and no field that isn't listed."""

    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, extra="forbid", allow_inf_nan=False)


class WithOptions(Shape):
    if TYPE_CHECKING:
        # Type checkers can't see the fields that `_offering` adds.
        def __getattr__(self, name: str) -> Any: ...


def _offering(group: type, *only: str) -> Callable[[type[S]], type[S]]:
    """Adds a field for each option of the group that is on offer to the service, unless the request has one."""

    def extend(shape: type[S]) -> type[S]:
        found = offered(group, SERVICE)
        fields: Any = {name: _field(found[name]) for name in only or found if name not in shape.model_fields}
        return create_model(shape.__name__, __base__=shape, __doc__=shape.__doc__, __module__=__name__, **fields)

    return extend


def _field(option: Option) -> tuple[Any, Any]:
    text: Any = Annotated[str, Field(max_length=option.most)]
    kinds: dict[Any, Any] = {str: text, list[str]: list[text], **{one: one for one in (bool, int, float, JsonObject)}}
    # So an option that names a file can't be offered by mistake: the service would not start.
    kind = option.kind if option.choices else kinds[option.kind]
    # A budget that is left out is the service's own.
    default = [] if option.kind == list[str] else None if option.name in _BUDGETS else option.default
    limits: Any = {} if option.least is None else {"ge": option.least, "le": option.most or _MOST}
    # The help of --no-mask and its like tells what false does.
    description = f"If false: {option.help}" if default is True else for_people(option.help, "en")
    return kind | None if default is None else kind, Field(default, description=description, **limits)


@_offering(options.RunOptions, *_BUDGETS)
class WithModel(WithOptions):
    model_type: Name | None = Field(None, description="The provider, such as openai. Default: the service's")
    model_id: Name | None = None
    reasoning_effort: Effort | None = None

    @property
    def budget(self) -> dict[str, float | str | None]:
        return self.model_dump(include={*_BUDGETS, "reasoning_effort"})


@_offering(options.ContinueOptions)
class ContinuationRequest(WithModel):
    incomplete_json: str = Field(examples=['{"items": [1, 2'])
    json_schema: JsonObject | None = Field(None, alias="schema")
    site_url: SiteUrl = None


class Turn(Shape):
    role: Literal["system", "user", "assistant"]
    content: str = Field(min_length=1)


class ConversationRequest(WithModel):
    messages: list[Turn] = Field(min_length=1, examples=[[{"role": "user", "content": "List three colours as JSON."}]])
    response_format: Literal["json", "text"] | None = Field(None, description="Cut JSON is completed in any case")


class SegmentsRequest(WithModel):
    content: str = Field(max_length=MAX_CONTENT_CHARACTERS, description="A site's text or HTML")
    site_url: SiteUrl = None


class Upload(Shape):
    name: Name
    content: bytes | None = Field(None, description="The file's text", json_schema_extra={"format": "text"})
    base64: str | None = Field(None, description="Its bytes, for a file that is not text")

    @property
    def base_name(self) -> str:
        name = re.split(r"[/\\]", self.name)[-1]
        if _UNUSABLE_NAME.fullmatch(name) or len(name.encode()) > 240:
            raise InputError(tr("A file needs a plain name of 240 bytes at most."))
        return name

    @property
    def data(self) -> bytes:
        if (self.content is None) == (self.base64 is None):
            raise InputError(tr("{name} needs either `content` or `base64`.", name=self.base_name))
        try:
            return self.content if self.content is not None else base64.b64decode(self.base64 or "", validate=True)
        except (binascii.Error, ValueError):
            raise InputError(tr("The `base64` of {name} is not base64.", name=self.base_name)) from None

    @model_serializer
    def _as_json(self) -> dict[str, str]:
        return {"name": self.name, "base64": base64.b64encode(self.data).decode()}


class Message(Shape):
    text: str | None
    id: str | int | None = None
    reference_date: str | None = None


class Example(Shape):
    model_config = ConfigDict(extra="ignore")

    text: str
    expected: JsonObject | list[JsonObject] | None
    reference_date: Name | None = None


@_offering(options.TaskOptions, "mask")
class JobRequest(WithModel):
    fresh: bool = False


@_offering(options.TaskOptions, "instructions", "many", "rule", "unique", "keep_doubtful")
class Definition(WithOptions):
    """What a task keeps under its name."""

    fields: str | None = Field(None, examples=["item:str, quantity:int 1..20"])
    json_schema: JsonObject | None = Field(None, alias="schema")
    compute: dict[str, str] | list[str] = Field({}, description="Expressions by field, or NAME=EXPRESSION")
    catalogue: dict[Name, Upload] = Field(
        {}, description="A table for each field. In a form, the file `catalogue.FIELD`"
    )


class TaskRequest(Definition):
    task: Name | None = Field(None, description="Keeps the fields and labels. Alone, it stands for the kept fields")
    renamed: dict[Name, Name] = Field({}, description="The new name of each renamed field, for the task's labels")


@_offering(options.InputOptions)
class Reading(WithOptions):
    encoding: str | None = Field(None, pattern=r"^[A-Za-z0-9_ -]{1,40}$")


class Files(Shape):
    files: list[Upload] = Field([], max_length=MAX_FILES)


class Inputs(Reading, Files):
    per_file: dict[str, Reading] = Field({}, description="By a file's name, the options of reading that differ for it")


class SuggestRequest(Inputs, WithModel):
    texts: list[str] = Field([], examples=[["Mandad 4 gomas."]])


@_offering(options.FillOptions)
class FillRequest(Reading, Files):
    """The first file is the sheet. Any others are the documents that a column of it names."""

    fields: str | None = None
    json_schema: JsonObject | None = Field(None, alias="schema")
    file_column: Name | None = None


@_offering(options.ExtractOptions)
class ExtractRequest(Inputs, TaskRequest, JobRequest):
    texts: list[str | Message] = Field([], examples=[["Mandad 4 gomas."]])
    examples: list[Example] = Field([])
    escalate: Name | None = Field(None, description="A second model, which the service must allow")
    reader: bool | Upload = Field(False, description="A reader's file, or true for one learnt from the task's labels")
    limit: int | None = Field(None, ge=1, le=_MOST, description="Take only the first so many texts")
    start: bool = Field(True, description="False holds the texts unread, for teaching")


@_offering(options.SheetOptions)
class LearnRequest(Reading, TaskRequest, Files):
    labels: list[Example] = Field([], description="With those in `files`, they are added to the task's")
    columns: dict[Name, Name] = Field({}, description="The fields to take from `files`, each with its column")


class RereadRequest(Shape):
    model: bool = Field(False, description="Give the language model what the reader is unsure of")


@_offering(options.AgentOptions)
class CodeRequest(Files, JobRequest):
    instructions: str
    initial_code: str | None = Field(None, description="The code itself")
    checks: list[Upload] = Field([], max_length=20, description="Scripts that must exit with 0")
    output_schema: JsonObject | None = None
    sandbox_timeout: float | None = Field(None, description="No more than the service's")
    sandbox_memory: int | None = Field(None, description="In MB; no more than the service's")


@_offering(options.PlannerOptions)
class PlanRequest(JobRequest):
    mission: str


class CorrectionRequest(Shape):
    records: list[JsonObject] = Field(max_length=1000, description="Empty for a text that holds no record")
    confirm: StrictBool = Field(False, description="Accept values that are not in the text")


class ReviewRequest(Shape):
    positions: list[Annotated[int, Field(ge=0, le=_MOST)]] = Field(max_length=1000)
    verdict: Literal["accept", "refuse", "undo"] = Field(description="To refuse is to say that a text holds no record")


class DealRequest(Shape):
    size: int = Field(30, ge=1, le=MAX_AUDITED, description="How many more records to deal")


class MarkRequest(Shape):
    right: StrictBool | None


@_offering(options.OutputOptions)
class DownloadQuery(WithOptions):
    model_config = ConfigDict(extra="ignore")

    format: Literal["json", "jsonl", "csv", "tsv", "xlsx"] = "json"
    table: Literal["records", "rejects"] = "records"
    keyed: bool = Field(False, description="With the column `_key`, by which a later job adds to the file exactly")
