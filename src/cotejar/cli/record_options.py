"""The options that `extract` and `preview` share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cotejar.core.errors import InputError
from cotejar.files.table import DateOrder, Format

if TYPE_CHECKING:
    from cotejar.schemas.loading import SchemaSource


def option(name: str, metavar: str | None, help: str) -> Any:
    return typer.Option(name, metavar=metavar, help=help)


Inputs = Annotated[list[str], typer.Argument(metavar="INPUT...", help="Files or folders; - is standard input.")]

SchemaFile = Annotated[str | None, option("--schema", "FILE", "A JSON Schema, or a Pydantic model as file.py:Model.")]
Fields = Annotated[
    str | None,
    option("--fields", "SPEC", 'A schema in a line: "item:str, quantity:int 1..20, urgent:bool, note:str?".'),
]
Examples = Annotated[Path | None, option("--examples", "FILE", 'JSON Lines of {"text", "expected"} to show the model.')]
Instructions = Annotated[str | None, option("--instructions", "TEXT", "What else the model should know.")]
Many = Annotated[bool, option("--many", None, "A text may hold several records.")]
Pack = Annotated[int, option("--pack", "N", "Send N texts in one call to a hosted model.")]
NoMask = Annotated[bool, option("--no-mask", None, "Send emails, phones, IBANs, cards and DNI/NIE as they are.")]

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
DateOrderOption = Annotated[DateOrder | None, option("--date-order", None, "How to read a reference date like 01/02.")]
Header = Annotated[bool | None, option("--header/--no-header", None, "Whether a table has a header row.")]
ReadAs = Annotated[
    Format | None, option("--read-as", "FORMAT", "csv, workbook, json, eml, mbox, lines, whole, html, pdf or docx.")
]


def column_names(given: list[str] | None) -> tuple[str, ...]:
    names = (name.strip() for group in given or () for name in group.split(","))
    return tuple(dict.fromkeys(filter(None, names)))


def schema_source(schema: str | None, fields: str | None) -> "SchemaSource | None":
    from cotejar.schemas.fields import parse_fields

    if schema is not None and fields is not None:
        raise InputError("Pass --schema or --fields, not both.")
    return schema if fields is None else parse_fields(fields)
