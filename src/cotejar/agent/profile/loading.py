"""The lines of pandas that read a table as it was meant."""

import json
from dataclasses import dataclass

from cotejar.agent.profile.columns import Column, DecimalMark
from cotejar.agent.profile.sheet import Sheet


@dataclass(frozen=True, slots=True)
class Spelling:
    """How a whole table writes numbers and dates, for the columns that don't show it themselves."""

    mark: DecimalMark
    day_first: bool
    assumptions: tuple[str, ...]

    @classmethod
    def of(cls, sheet: Sheet, separator: str | None) -> "Spelling":
        marks = [column.mark for column in sheet.columns if column.mark]
        orders = [column.order for column in sheet.columns if column.order in ("dmy", "mdy")]
        # Excel writes semicolons where the comma is the decimal mark.
        mark: DecimalMark = "," if (marks.count(",") > marks.count(".") if marks else separator == ";") else "."
        assumptions = []
        if not marks and any(column.signs for column in sheet.columns):
            assumptions.append(f"no number shows the decimal mark, which is taken to be {literal(mark)}")
        if not orders and any(column.kind == "dates" and not column.order for column in sheet.columns):
            assumptions.append("no date shows whether the day or the month is first, and the day is taken to be")
        return cls(mark, "dmy" in orders or not orders, tuple(assumptions))

    def mark_of(self, column: Column) -> DecimalMark:
        return column.mark or self.mark

    def is_day_first(self, column: Column) -> bool:
        return column.order == "dmy" if column.order else self.day_first


def literal(value: object) -> str:
    """As Python source, in which a name stays text."""
    return json.dumps(value, ensure_ascii=False)


def name_of(column: Column, index: int) -> str:
    return column.name.strip() if column.name else f"Unnamed: {index}"


def load_csv(frame: str, name: str, sheet: Sheet, spelling: Spelling, options: dict[str, object]) -> list[str]:
    converted = [column for column in sheet.columns if _is_converted(column, spelling, sheet)]
    signs = {sign for each in sheet.columns if each.kind == "numbers" and each not in converted for sign in each.signs}
    thousands = "." if spelling.mark == "," else ","
    if spelling.mark == ",":
        options = options | {"decimal": ","}
    if thousands in signs or sheet.studied < sheet.rows:
        options = options | {"thousands": thousands}
    if sheet.has_longer_rows:
        options = options | {"index_col": False}
    return _load(frame, "read_csv", name, sheet, spelling, options, converted)


def load_sheet(frame: str, name: str, sheet: Sheet, spelling: Spelling, options: dict[str, object]) -> list[str]:
    converted = [column for column in sheet.columns if column.kind in ("numbers", "amounts") and column.signs]
    return _load(frame, "read_excel", name, sheet, spelling, options, converted)


def _is_converted(column: Column, spelling: Spelling, sheet: Sheet) -> bool:
    """Whether pandas would leave these numbers as text, or read them with the wrong mark."""
    is_apart = sheet.repeats_header or sheet.ends_in_total or spelling.mark_of(column) != spelling.mark
    return column.kind == "amounts" or (column.kind == "numbers" and is_apart)


def _load(
    frame: str,
    reader: str,
    name: str,
    sheet: Sheet,
    spelling: Spelling,
    options: dict[str, object],
    converted: list[Column],
) -> list[str]:
    names = [column.name for column in sheet.columns]
    # pandas renames the columns that share a name.
    named = [column for column in sheet.columns if column.name.strip() and names.count(column.name) == 1]
    arguments = [
        literal(name),
        *(f"{key}={literal(value) if isinstance(value, str) else value}" for key, value in options.items()),
    ]
    if sheet.skipped:
        arguments.append(f"skiprows={sheet.skipped}")
    if sheet.header is None:
        arguments.append(f"names={literal(names)}, header=None")
    # Or pandas would drop a code's zeros, and take 01.02.2023 for a number with thousands.
    is_text = ("codes", "dates", "mostly numbers") if "thousands" in options else ("codes",)
    if as_text := [column.name for column in named if column in converted or column.kind in is_text]:
        arguments.append("dtype={" + ", ".join(f"{literal(each)}: str" for each in as_text) + "}")
    lines = [f"{frame} = pd.{reader}({', '.join(arguments)})"]
    if sheet.has_blank_rows or sheet.ends_in_total:
        lines[0] += '.dropna(how="all")'
    if any(each != each.strip() for each in names):
        lines.append(f"{frame}.columns = {frame}.columns.str.strip()")
    if sheet.repeats_header:
        lines.append(f"{frame} = {frame}[{frame}.iloc[:, 0] != {literal(names[0])}]  # the header is repeated")
    if sheet.ends_in_total:
        lines.append(f"{frame} = {frame}.iloc[:-1]  # the last row is a total")
    for column in named:
        cells = f"{frame}[{literal(column.name.strip())}]"
        if column in converted:
            mark = spelling.mark_of(column)
            digits = f'{cells}.str.replace(r"[^-\\deE{mark}]|EUR", "", regex=True)' + '.str.replace(",", ".")' * (
                mark == ","
            )
            lines.append(f"{cells} = pd.to_numeric({digits})")
        elif column.padded:
            lines.append(f"{cells} = {cells}.str.strip()")
        elif column.kind == "dates":
            lines.append(
                f'{cells} = pd.to_datetime({cells}, format="mixed"{", dayfirst=True" * spelling.is_day_first(column)})'
            )
    return lines
