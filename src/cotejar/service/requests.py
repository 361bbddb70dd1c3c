"""What callers may say. No field is a path, an address or a secret."""

import base64
import binascii
import re
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, StrictBool

from cotejar.core.errors import InputError
from cotejar.engine.cut_text import Strategy
from cotejar.files.table import DateOrder, Format
from cotejar.service.bodies import MAX_FILES
from cotejar.service.shapes import Shape

MAX_CONTENT_CHARACTERS = 1_000_000
MAX_AUDITED = 1000
_MOST = 10**12
_UNUSABLE_NAME = re.compile(r"\.*|.*[\x00-\x1f\ud800-\udfff].*", re.DOTALL)

JsonObject = dict[str, Any]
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

    @property
    def budget(self) -> dict[str, float | None]:
        return self.model_dump(include={"max_output_tokens", "max_calls", "max_tokens", "max_cost", "deadline"})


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
            raise InputError("A file needs a plain name of 240 bytes at most.")
        return name

    @property
    def data(self) -> bytes:
        if (self.content is None) == (self.base64 is None):
            raise InputError(f"{self.base_name} needs either `content` or `base64`.")
        try:
            return self.content if self.content is not None else base64.b64decode(self.base64 or "", validate=True)
        except (binascii.Error, ValueError):
            raise InputError(f"The `base64` of {self.base_name} is not base64.") from None


class Message(Shape):
    text: str | None
    id: str | int | None = None
    reference_date: str | None = None


class Example(Shape):
    model_config = ConfigDict(extra="ignore")

    text: str
    expected: JsonObject | list[JsonObject] | None


class JobRequest(WithModel):
    fresh: bool = False
    mask: bool = True


class ExtractRequest(JobRequest):
    files: list[Upload] = Field([], max_length=MAX_FILES)
    texts: list[str | Message] = Field([], examples=[["Mandad 4 gomas."]])
    fields: str | None = Field(None, examples=["item:str, quantity:int 1..20"])
    json_schema: JsonObject | None = Field(None, alias="schema")
    examples: list[Example] = Field([])
    instructions: str | None = None
    many: bool = False
    repairs: int = 1
    pack: int = 1
    escalate: Name | None = None
    min_confidence: float | None = None
    task: Name | None = Field(None, description="The name that its labels are kept under")
    limit: int | None = Field(None, ge=1, le=_MOST, description="Take only the first so many texts")
    text_column: str | None = None
    id_column: str | None = None
    keep_columns: list[str] = Field([])
    sheet: str | None = None
    encoding: str | None = Field(None, pattern=r"^[A-Za-z0-9_ -]{1,40}$")
    reference_date: Name | None = None
    date_column: str | None = None
    date_order: DateOrder | None = None
    header: bool | None = None
    read_as: Format | None = None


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
