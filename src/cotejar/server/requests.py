"""What callers may say. No field is a path, an address or a secret."""

import base64
import binascii
import re
from typing import Annotated, Any, Literal

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, StrictBool, model_serializer
from pydantic.alias_generators import to_camel

from cotejar.errors import InputError
from cotejar.inputs.table import Format
from cotejar.jsoncut.api import Strategy
from cotejar.messages import tr
from cotejar.server.bodies import MAX_FILES
from cotejar.text.message import DateOrder, DecimalMark

# JOINED: What requests and replies share: names in camelCase, and no field that isn't listed.


class Shape(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, extra="forbid", allow_inf_nan=False)


# JOINED: What callers may say. No field is a path, an address or a secret.

MAX_CONTENT_CHARACTERS = 1_000_000
MAX_AUDITED = 1000
_MOST = 10**12
_UNUSABLE_NAME = re.compile(r"\.*|.*[\x00-\x1f\ud800-\udfff].*", re.DOTALL)

JsonObject = dict[str, Any]
Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max", "default"]
Name = Annotated[str, Field(max_length=200)]
SiteUrl = Annotated[str | None, Field(max_length=2000, description="Context for the prompt. It is never fetched")]


class WithModel(Shape):
    model_type: Name | None = Field(None, description="The provider, such as openai. Default: the service's")
    model_id: Name | None = None
    max_output_tokens: int | None = Field(None, ge=1, le=_MOST)
    max_calls: int | None = Field(None, ge=0, le=_MOST)
    max_tokens: int | None = Field(None, ge=0, le=_MOST)
    max_cost: float | None = Field(None, ge=0, le=_MOST)
    deadline: float | None = Field(None, ge=0, le=_MOST)
    reasoning_effort: Effort | None = None

    @property
    def budget(self) -> dict[str, float | str | None]:
        return self.model_dump(include=WithModel.model_fields.keys() - {"model_type", "model_id"})


class ContinuationRequest(WithModel):
    incomplete_json: str = Field(examples=['{"items": [1, 2'])
    strategy: Strategy = "auto"
    json_schema: JsonObject | None = Field(None, alias="schema")
    prompt: str | None = Field(None, description="The request that the cut text answered")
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
            raise InputError(tr("{base_name} needs either `content` or `base64`.", base_name=self.base_name))
        try:
            return self.content if self.content is not None else base64.b64decode(self.base64 or "", validate=True)
        except (binascii.Error, ValueError):
            raise InputError(tr("The `base64` of {base_name} is not base64.", base_name=self.base_name)) from None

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


class JobRequest(WithModel):
    fresh: bool = False
    mask: bool = True


class Definition(Shape):
    """What a task keeps under its name."""

    fields: str | None = Field(None, examples=["item:str, quantity:int 1..20"])
    json_schema: JsonObject | None = Field(None, alias="schema")
    instructions: str | None = None
    many: bool = False
    rule: list[str] = Field([], validation_alias=AliasChoices("rule", "rules"), examples=[["quantity <= 20"]])
    compute: dict[str, str] | list[str] = Field({}, description="Expressions by field, or NAME=EXPRESSION")
    catalogue: dict[Name, Upload] = Field(
        {},
        validation_alias=AliasChoices("catalogue", "catalogues"),
        description="A table for each field. In a form, the file `catalogue.FIELD`",
    )
    keep_doubtful: bool = False


class TaskRequest(Definition):
    task: Name | None = Field(None, description="Keeps the fields and labels. Alone, it stands for the kept fields")


class Reading(Shape):
    text_column: str | None = None
    id_column: str | None = None
    keep_columns: list[str] = Field([])
    sheet: str | None = None
    encoding: str | None = Field(None, pattern=r"^[A-Za-z0-9_ -]{1,40}$")
    reference_date: Name | None = None
    date_column: str | None = None
    date_order: DateOrder | None = None
    decimal_mark: DecimalMark | None = None
    header: bool | None = None
    read_as: Format | None = None
    attachments: bool = False
    since: Name | None = Field(None, description="The first day to read, of mail or a chat")


class Files(Shape):
    files: list[Upload] = Field([], max_length=MAX_FILES)


class ExtractRequest(Reading, TaskRequest, Files, JobRequest):
    texts: list[str | Message] = Field([], examples=[["Mandad 4 gomas."]])
    per_file: dict[str, Reading] = Field({}, description="By a file's name, the options of reading that differ for it")
    examples: list[Example] = Field([])
    repairs: int = 1
    pack: int = 1
    escalate: Name | None = None
    send_labels: bool = Field(False, description="Let a hosted model see the task's labels, as examples")
    min_confidence: float | None = None
    reader: bool | Upload = Field(False, description="A reader's file, or true for one learnt from the task's labels")
    learn: bool = Field(False, description="Teach a reader from the model's records as the job goes on")
    limit: int | None = Field(None, ge=1, le=_MOST, description="Take only the first so many texts")
    start: bool = Field(True, description="False holds the texts unread, for teaching")


class LearnRequest(Reading, TaskRequest, Files):
    labels: list[Example] = Field([], description="With those in `files`, they are added to the task's")


class RereadRequest(Shape):
    model: bool = Field(False, description="Give the language model what the reader is unsure of")


class CodeRequest(JobRequest):
    instructions: str
    files: list[Upload] = Field([], max_length=MAX_FILES)
    language: Literal["auto", "python", "node"] = "auto"
    initial_code: str | None = Field(None, description="The code itself")
    max_iterations: int = 5
    checks: list[Upload] = Field([], max_length=20, description="Scripts that must exit with 0")
    output_schema: JsonObject | None = None
    expect_files: list[Name] = Field([])
    review: bool = False
    agree: int | None = Field(None, description="So many programs, written apart, must give the same answer")
    sandbox_timeout: float | None = Field(None, description="No more than the service's")
    sandbox_memory: int | None = Field(None, description="In MB; no more than the service's")


class PlanRequest(JobRequest):
    mission: str
    constraints: JsonObject | None = None
    check: bool = True
    compare: bool = False
    max_steps: int = 15


class CorrectionRequest(Shape):
    records: list[JsonObject] = Field(max_length=1000, description="Empty for a text that holds no record")
    confirm: StrictBool = Field(False, description="Accept values that are not in the text")


class DealRequest(Shape):
    size: int = Field(30, ge=1, le=MAX_AUDITED, description="How many more records to deal")


class MarkRequest(Shape):
    right: StrictBool | None


class DownloadQuery(Shape):
    model_config = ConfigDict(extra="ignore")

    format: Literal["json", "jsonl", "csv", "tsv", "xlsx"] = "json"
    table: Literal["records", "rejects"] = "records"
    evidence: bool = False
    with_text: bool = Field(False, description="Each record beside its message")
    rows_from: Name | None = Field(None, description="A row for each item of this list")
    spanish_csv: bool = Field(False, description="Semicolons and decimal commas")
    keyed: bool = Field(False, description="With the column `_key`, by which a later job adds to the file exactly")
