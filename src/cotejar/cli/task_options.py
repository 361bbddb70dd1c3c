"""The options that say what to extract, and by which rules."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cotejar.cli.options import option
from cotejar.core.errors import InputError

if TYPE_CHECKING:
    from cotejar.records.task import Task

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
        from cotejar.records.preparing import prepare_task
        from cotejar.schemas.fields import parse_fields

        if self.schema is not None and self.fields is not None:
            raise InputError("Pass --schema or --fields, not both.")
        source = self.schema if self.fields is None else parse_fields(self.fields)
        if source is None:
            raise InputError('Say what to extract with --schema FILE or --fields "item:str, quantity:int".')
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
