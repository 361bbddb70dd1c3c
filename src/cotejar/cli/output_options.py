"""The options that say where records go, and in what form."""

from dataclasses import dataclass
from typing import Annotated, Any

import typer

from cotejar.cli.options import option
from cotejar.core.phrases import Language

Output = Annotated[
    str,
    typer.Option(
        "-o",
        "--output",
        metavar="FILE",
        help=".json, .jsonl, .csv, .tsv, .xlsx, .sqlite, .parquet or a database's URL.",
    ),
]
Append = Annotated[bool, option("--append", None, "Keep what the output holds, and add the texts that it lacks.")]
LetIn = Annotated[bool, option("--let-in", None, "Save the texts that would be held as possible duplicates.")]
ListAlreadyThere = Annotated[
    bool, option("--list-already-there", None, "Name each text that is left out, and its row.")
]
TableName = Annotated[str | None, option("--table", "NAME", "The database's table or the sheet. Default: records.")]
RowsFrom = Annotated[str | None, option("--rows-from", "FIELD", "Write a row for each item of this list.")]
WithText = Annotated[bool, option("--with-text", None, "Add _text: the message beside its record.")]
Evidence = Annotated[bool, option("--evidence", None, "Add _evidence: where each value stands in its text.")]
SpanishCsv = Annotated[bool, option("--spanish-csv", None, "Semicolons and decimal commas, for Excel set to Spanish.")]
LanguageOption = Annotated[Language, option("--language", None, "Of the rejects' headers, reasons and details.")]


@dataclass(frozen=True, slots=True, repr=False)
class GivenOutput:
    """The arguments of a `Destination` and a `Layout`, which are too slow to import for --help."""

    destination: dict[str, Any]
    layout: dict[str, Any]
    let_in: bool
    list_already_there: bool


def output_options(
    output: Output = "records.json",
    append: Append = False,
    let_in: LetIn = False,
    list_already_there: ListAlreadyThere = False,
    table: TableName = None,
    rows_from: RowsFrom = None,
    with_text: WithText = False,
    evidence: Evidence = False,
    spanish_csv: SpanishCsv = False,
    language: LanguageOption = "en",
) -> GivenOutput:
    return GivenOutput(
        {"target": output, "append": append, "table": table, "spanish_csv": spanish_csv},
        {"rows_from": rows_from, "with_text": with_text, "evidence": evidence, "language": language},
        let_in,
        list_already_there,
    )
