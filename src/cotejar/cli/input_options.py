"""The options that say how inputs are read."""

from typing import Annotated

import typer

from cotejar.cli.options import option
from cotejar.core.notation import DateOrder, DecimalMark
from cotejar.files.table import Format, ReadOptions

Inputs = Annotated[
    list[str],
    typer.Argument(metavar="INPUT...", help="Files, folders or imaps://USER@HOST/FOLDER; - is standard input."),
]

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
DateOrderOption = Annotated[
    DateOrder | None, option("--date-order", None, "How to read a date like 01/02/2026, in a text or a column.")
]
DecimalMarkOption = Annotated[
    DecimalMark | None, option("--decimal-mark", None, "How to read a number like 1.500 in a text.")
]
Header = Annotated[bool | None, option("--header/--no-header", None, "Whether a table has a header row.")]
ReadAs = Annotated[
    Format | None,
    option("--read-as", "FORMAT", "csv, workbook, json, eml, mbox, lines, whole, html, pdf, docx, msg, chat or scan."),
]
Attachments = Annotated[bool, option("--attachments", None, "Read the files attached to a mail or a chat with it.")]
Since = Annotated[str | None, option("--since", "DATE", "Leave out mails, chats and dated rows from before this day.")]


def input_options(
    text_column: TextColumn = None,
    id_column: IdColumn = None,
    keep_columns: KeepColumns = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    header: Header = None,
    read_as: ReadAs = None,
    reference_date: ReferenceDate = None,
    date_column: DateColumn = None,
    date_order: DateOrderOption = None,
    decimal_mark: DecimalMarkOption = None,
    attachments: Attachments = False,
    since: Since = None,
) -> ReadOptions:
    given = dict(locals())
    names = (name.strip() for group in keep_columns or () for name in group.split(","))
    given["keep_columns"] = tuple(dict.fromkeys(filter(None, names)))
    return ReadOptions(**given)
