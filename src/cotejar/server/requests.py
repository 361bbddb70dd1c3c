"""What callers may say, and the task, texts and files that it stands for. No field is a path, an address or a secret.

A request has the options that `options.py` offers to the service, and fields of its own for what it uploads.
"""

import base64
import re
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, StrictBool, create_model, model_serializer
from pydantic.alias_generators import to_camel

from cotejar import InputError, Text, options
from cotejar.extraction.setup import prepare_task
from cotejar.inputs.api import read_texts
from cotejar.inputs.stream import no_room
from cotejar.inputs.table import ReadOptions, Warn
from cotejar.messages import for_people, tr
from cotejar.options import SERVICE, Effort, JsonObject, Option, offered
from cotejar.schema.loading import parse_fields
from cotejar.task import Task
from cotejar.util.files import scratch_folder

MAX_FILES = 1000
MAX_NUMBER = 10**12
_UNUSABLE_NAME = re.compile(r"\.*|.*[\x00-\x1f\ud800-\udfff].*", re.DOTALL)
_BUDGETS = ("max_output_tokens", "max_calls", "max_tokens", "max_cost", "deadline")

S = TypeVar("S", bound="WithOptions")
Name = Annotated[str, Field(max_length=200)]
Place = Annotated[int, Field(ge=0, le=MAX_NUMBER)]
SiteUrl = Annotated[str | None, Field(max_length=2000, description="Context for the prompt. It is never fetched")]


class ApiModel(BaseModel):
    """What requests and replies share: names in camelCase, and no field that isn't listed."""

    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, extra="forbid", allow_inf_nan=False)


class WithOptions(ApiModel):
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
    limits: Any = {} if option.least is None else {"ge": option.least, "le": option.most or MAX_NUMBER}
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


class Turn(ApiModel):
    role: Literal["system", "user", "assistant"]
    content: str = Field(min_length=1)


class ConversationRequest(WithModel):
    messages: list[Turn] = Field(min_length=1, examples=[[{"role": "user", "content": "List three colours as JSON."}]])
    response_format: Literal["json", "text"] | None = Field(None, description="Cut JSON is completed in any case")


class SegmentsRequest(WithModel):
    content: str = Field(max_length=1_000_000, description="A site's text or HTML")
    site_url: SiteUrl = None


class Upload(ApiModel):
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
        except ValueError:
            raise InputError(tr("The `base64` of {name} is not base64.", name=self.base_name)) from None

    @model_serializer
    def _as_json(self) -> dict[str, str]:
        return {"name": self.name, "base64": base64.b64encode(self.data).decode()}


class Message(ApiModel):
    text: str | None
    id: str | int | None = None
    reference_date: str | None = None


class Example(ApiModel):
    model_config = ConfigDict(extra="ignore")

    text: str
    expected: JsonObject | list[JsonObject] | None
    reference_date: Name | None = None


@_offering(options.TaskOptions, "mask")
class JobRequest(WithModel):
    fresh: bool = False


class WithSchema(WithOptions):
    fields: str | None = Field(None, examples=["item:str, quantity:int 1..20"])
    json_schema: JsonObject | None = Field(None, alias="schema")

    @property
    def has_schema(self) -> bool:
        return self.fields is not None or self.json_schema is not None

    def as_schema(self) -> Mapping[str, Any]:
        """Never a string, which could name a file or a module."""
        if (self.fields is None) == (self.json_schema is None):
            raise InputError(tr("Say what to extract with either `fields` or `schema`."))
        return parse_fields(self.fields or "") if self.json_schema is None else self.json_schema


@_offering(options.TaskOptions, "instructions", "many", "rule", "unique", "keep_doubtful")
class Definition(WithSchema):
    """What a task keeps under its name."""

    compute: dict[str, str] | list[str] = Field({}, description="Expressions by field, or NAME=EXPRESSION")
    catalogue: dict[Name, Upload] = Field({}, description="A table by field. In a form, the file `catalogue.FIELD`")

    def as_task(self) -> Task:
        """A reader that is still to be learnt from the task's labels is left out."""
        given: Any = self.model_dump(include=options.TaskOptions.__annotations__.keys() - {"reader", "catalogue"})
        readers = [reader] if isinstance(reader := getattr(self, "reader", None), Upload) else []
        files = {f"{at}/{one.base_name}": one.data for at, one in enumerate([*self.catalogue.values(), *readers])}
        with on_disk(files) as paths:
            given["catalogue"] = dict(zip(self.catalogue, paths, strict=False))
            return prepare_task(self.as_schema(), reader=paths[-1] if readers else None, **given)


class TaskRequest(Definition):
    task: Name | None = Field(None, description="Keeps the fields and labels. Alone, it stands for the kept fields")
    renamed: dict[Name, Name] = Field({}, description="The new name of each renamed field, for the task's labels")


@_offering(options.InputOptions)
class Reading(WithOptions):
    encoding: str | None = Field(None, pattern=r"^[A-Za-z0-9_ -]{1,40}$")

    def reading(self, own: "Reading | None" = None) -> ReadOptions:
        """`own` has those that differ for one file."""
        given = self.model_dump(include=set(Reading.model_fields))
        given |= own.model_dump(exclude_defaults=True) if own else {}
        given["keep_columns"] = tuple(dict.fromkeys(given["keep_columns"]))
        return ReadOptions(**given)


class Files(ApiModel):
    files: list[Upload] = Field([], max_length=MAX_FILES)


class Inputs(Reading, Files):
    per_file: dict[str, Reading] = Field({}, description="By a file's name, the options of reading that differ for it")

    @property
    def kept_columns(self) -> list[str]:
        return [*{name: None for one in (self, *self.per_file.values()) for name in one.keep_columns}]

    def texts_in_files(self, warn: Warn) -> Generator[Text, None, None]:
        if strays := self.per_file.keys() - {file.base_name for file in self.files}:
            raise InputError(tr("`perFile` names {name!r}, which is not among the `files`.", name=min(strays)[:80]))
        with on_disk(by_name(self.files)) as paths:
            for reading, alike in groupby(paths, lambda path: self.reading(self.per_file.get(path.name))):
                yield from read_texts(list(alike), replace(reading, among_others=len(paths) > 1), warn)


class SuggestRequest(Inputs, WithModel):
    texts: list[str] = Field([], examples=[["Mandad 4 gomas."]])


@_offering(options.FillOptions)
class FillRequest(Reading, WithSchema, Files):
    """The first file is the sheet. Any others are the documents that a column of it names."""

    file_column: Name | None = None


@_offering(options.ExtractOptions)
class ExtractRequest(Inputs, TaskRequest, JobRequest):
    texts: list[str | Message] = Field([], examples=[["Mandad 4 gomas."]])
    examples: list[Example] = Field([])
    escalate: Name | None = Field(None, description="A second model, which the service must allow")
    reader: bool | Upload = Field(False, description="A reader's file, or true for one learnt from the task's labels")
    limit: int | None = Field(None, ge=1, le=MAX_NUMBER, description="Take only the first so many texts")
    start: bool = Field(True, description="False holds the texts unread, for teaching")


@_offering(options.SheetOptions)
class LearnRequest(Reading, TaskRequest, Files):
    labels: list[Example] = Field([], description="With those in `files`, they are added to the task's")
    columns: dict[Name, Name] = Field({}, description="The fields to take from `files`, each with its column")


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

    @property
    def own_options(self) -> Any:
        return self.model_dump(include=set(options.PlannerOptions.__annotations__))


class CorrectionRequest(ApiModel):
    records: list[JsonObject] = Field(max_length=1000, description="Empty for a text that holds no record")
    confirm: StrictBool = Field(False, description="Accept values that are not in the text")


@_offering(options.OutputOptions)
class DownloadQuery(WithOptions):
    format: Literal["json", "jsonl", "csv", "tsv", "xlsx"] = "json"
    table: Literal["records", "rejects"] = "records"
    keyed: bool = Field(False, description="With the column `_key`, by which a later job adds to the file exactly")


def by_name(uploads: Iterable[Upload]) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    for upload in uploads:
        if upload.base_name in files:
            raise InputError(tr("Two files are named {name}. Rename one.", name=upload.base_name))
        files[upload.base_name] = upload.data
    return files


def write_files(files: Mapping[str, bytes], folder: Path) -> list[Path]:
    try:
        for name, content in files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_bytes(content)
    except OSError as error:
        raise no_room(error.strerror) from None
    return [folder / name for name in files]


@contextmanager
def on_disk(files: Mapping[str, bytes]) -> Iterator[list[Path]]:
    """The paths of temporary copies, which last as long as the block."""
    with scratch_folder() if files else nullcontext(Path()) as folder:
        yield write_files(files, folder)
