"""What to extract, and by which rules."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from cotejar.errors import InputError
from cotejar.label import Label, LabelSource, load_labels
from cotejar.messages import tr
from cotejar.model import ModelSpec
from cotejar.schema.coercion import date_fields, tidy
from cotejar.schema.loading import SchemaSource, load_record_schema
from cotejar.schema.schema import Schema
from cotejar.schema.shapes import show_path
from cotejar.text.message import DateOrder, DecimalMark, Notation

if TYPE_CHECKING:
    from cotejar.readers.learnt.reader import Reader

    # Beside the readers that draft, the name says which kind this is.
    Learnt = Reader

MAX_TASK_NAME = 200
NAMED_BY_FIELDS = "fields:"


@dataclass(frozen=True, eq=False)
class Task:
    schema: Schema
    examples: tuple[Label, ...] = ()
    instructions: str | None = field(default=None, repr=False)
    repairs: int = 1
    many: bool = False
    mask: bool = True
    pack: int = 1
    escalate: ModelSpec | None = None
    # Any threshold, 0 included, makes hosted models give their token probabilities.
    min_confidence: float | None = None
    # The name that its labels are kept under. None stands for one made of its fields.
    task: str | None = None
    reader: "Learnt | None" = None
    keep_doubtful: bool = False
    # By the field whose values name their rows. The schema adds their columns.
    catalogues: Mapping[str, Any] = field(default_factory=dict)
    # Where the examples were chosen from the task's labels: the choices that earlier runs may have made.
    earlier_examples: tuple[tuple[Label, ...], ...] = ()
    send_labels: bool = False
    # How the texts write 05/04/2026 and 1.500.
    date_order: DateOrder | None = None
    decimal_mark: DecimalMark | None = None
    text_language: str | None = None

    def __post_init__(self) -> None:
        stronger = None if callable(self.escalate) else self.escalate
        for name, text in (("--instructions", self.instructions), ("--escalate", stronger)):
            if not isinstance(text, str | None):
                raise InputError(tr("{name} must be text.", name=name))
        if not isinstance(self.send_labels, bool):
            raise InputError(tr("send_labels must be True or False."))
        _ = self.notation  # refuses any other value
        check_task_name(self.task)
        if self.reader:
            self.reader.check_fits(self.schema, self.many)

    @cached_property
    def notation(self) -> Notation:
        return Notation(self.date_order, self.decimal_mark, self.text_language)

    @cached_property
    def has_dates(self) -> bool:
        return bool(date_fields(self.schema))

    @cached_property
    def for_models(self) -> "Task":
        """Behind a learnt reader, `min_confidence` is that reader's, and the models keep their own thresholds."""
        return replace(self, min_confidence=None) if self.reader else self


def make_task(schema: SchemaSource, examples: "LabelSource | None" = None, **options: Any) -> Task:
    loaded = load_record_schema(schema)
    labels = [] if examples is None else load_labels(examples, loaded, exact=True)
    return Task(loaded, tuple(example_of(one, loaded, options.get("many", False)) for one in labels), **options)


def example_of(label: Label, schema: Schema, many: bool) -> Label:
    """As a prompt shows it: with every field, and no date. One that doesn't fit the schema is refused."""
    if len(label.records) > 1 and not many:
        raise InputError(tr("Example {id} holds several records. Add --many, or leave that example out.", id=label.id))
    records = []
    for record in label.records:
        data, strays = tidy(record, schema)
        # A null where a value is required shows the model not to invent one.
        faults = [(problem.path, problem.keyword) for problem in schema.problems(data) if problem.keyword != "null"]
        for path, rule in [*((path, tr("no such field")) for path in strays), *faults]:
            message = tr("Example {id} doesn't fit the schema at {path} ({rule}).")
            raise InputError(message.format(id=label.id, path=show_path(path) or tr("its top"), rule=rule))
        records.append({name: data.get(name) for name in schema.fields})
    return replace(label, records=tuple(records), fields=tuple(schema.fields), reference_date=None)


def check_task_name(name: object) -> None:
    if name is not None and not (isinstance(name, str) and name.strip() and name.isprintable()):
        raise InputError(tr("A task's name must be a line of text."))
    if name and len(name) > MAX_TASK_NAME and not name.startswith(NAMED_BY_FIELDS):
        raise InputError(tr("A task's name has {most} characters at most.", most=MAX_TASK_NAME))
