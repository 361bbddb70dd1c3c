"""What an invoice's layout and sums show: whose name is whose, which row has which amount, and what is missing.

Also the check digits of identifiers, under any schema.
"""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import accumulate, combinations, islice, product, takewhile
from operator import mul
from typing import Any

from cotejar.checks.draft import NUMBER_NOT_FOUND, Draft
from cotejar.checks.figures import WORDS, amounts, company_key, find_parts, fold_cells
from cotejar.checks.meaning.omissions import LEFT_OUT
from cotejar.checks.meaning.roles import MISATTACHED
from cotejar.checks.meaning.support import misreadings
from cotejar.checks.meaning.withdrawn import REPLACED
from cotejar.messages import tr
from cotejar.outcome import Kind, Objection, Reason
from cotejar.schema.identifiers import FORMATS, compact, is_possible
from cotejar.schema.shapes import Path
from cotejar.task import Task
from cotejar.text.folding import fold

BAD_IDENTIFIER = Kind(
    "bad_identifier", Reason.INVALID, tr("{value!j} can't be right, by its check digits or its length"), final=True
)
LINES_DIFFER = Kind("lines_differ", Reason.BROKEN_RULE, tr("the lines add up to {sum!j}, and not to {expected!j}"))
UNEXPLAINED_TOTAL = Kind(
    "unexplained_total", Reason.BROKEN_RULE, tr("it is {gap!j} from the net amount, and no such tax is printed")
)
NOT_THE_SELLER = Kind("not_the_seller", Reason.CONTRADICTED, tr("{value!j} seems to be the buyer's, by {words!j}"))

_COMPANY = r"\w,? <invoice.legal_forms>(?![\w-])"
_PARTY = r"(?:\w+ ?/ ?)?(?:(?P<seller><invoice.seller>)|(?P<buyer><invoice.buyer>))(?: ?/ ?\w+)?\.? ?(?::.*)?"
_CENT = Decimal("0.01")
_MOST_PLACES, _MOST_ADJUSTMENTS = 200, 12
# In lines of the text.
_ROW_HEIGHT, _BLOCK_HEIGHT, _LETTERHEAD = 12, 6, 2


def check_digits(task: Task, draft: Draft) -> Iterator[Objection]:
    for leaf in draft.leaves(task.schema):
        if (kind := leaf.field.format) in FORMATS and isinstance(leaf.value, str):
            spans = draft.spans(leaf.path)
            # The text may have the country's prefix, which tells how to check it.
            written = [draft.source.text[start:end] for start, end in spans if kind == "tax_id"]
            if not all(is_possible(kind, one) for one in (leaf.value, *written)):
                yield BAD_IDENTIFIER.at(leaf.path, spans, value=leaf.value)


def misread(task: Task, drafts: Sequence[Draft]) -> list[list[Objection]]:
    """As `misreadings`. On an invoice, the sums and the rows say more of an amount than the words beside it do."""
    found = misreadings(task, drafts)
    if not task.schema.is_invoice:
        return found
    return [[*_Invoice(task, draft).objections(general)] for draft, general in zip(drafts, found, strict=True)]


class _Invoice:
    """A draft laid over the lines of its text. The schema may have been edited, so any field may be missing."""

    def __init__(self, task: Task, draft: Draft) -> None:
        self._draft, self._data, self._source = draft, draft.data, draft.source
        self._leaves = {leaf.path: leaf for leaf in task.schema.leaves(draft.data)}
        self._supplier = fold(str(draft.data.get("supplier")))
        self._written = self._source.text.split("\n")
        self._starts = [*accumulate((len(line) + 1 for line in self._written), initial=0)]
        self._lines = [*map(fold_cells, self._written)]
        self._amounts = [(self._line_at(one.start), abs(one.value)) for one in amounts(self._source)]
        self._items = [self._lines_of("lines", at, "item") for at in range(len(self._data.get("lines") or ()))]
        self._rows = {line for lines in self._items for line in lines}

    def objections(self, general: Iterable[Objection]) -> Iterator[Objection]:
        judged = {"supplier", "currency", "tax_id", "withheld", "lines", "lines.item"}
        # In prose, several items share a line.
        judged |= {"lines.amount"} if len(self._rows) >= len(self._items) else set()
        judged |= {"net", "tax", "total"} if self._number("net") is not None else set()
        # A corrective invoice replaces another's number and date, and not its own. Prose may correct itself.
        if any("\t" in line for line in self._lines):
            general = (one for one in general if one.code != REPLACED.code or one.field not in ("number", "date"))
        yield from (one for one in general if one.field not in judged and not self._multiplies(one.path))
        yield from self._parties()
        yield from self._totals()
        if "lines" in self._data and not self._draft.grounding.missing:
            yield from [*self._misplaced()] or self._missing_lines()

    def _multiplies(self, path: str) -> bool:
        """Whether it lies in a line whose quantity and price give its amount."""
        if not (found := re.match(r"lines\[(\d+)\]\.(?:quantity|price)$", path)):
            return False
        quantity, price, amount = (self._number("lines", int(found[1]), one) for one in ("quantity", "price", "amount"))
        return quantity is None or price is None or amount is None or abs(quantity * price - amount) <= _CENT

    def _parties(self) -> Iterator[Objection]:
        named = dict(self._label(place, 3, is_name=True) for place in self._places("supplier")[:_MOST_PLACES])
        taxed = [self._label(place, _BLOCK_HEIGHT) for place in self._places("tax_id")[:_MOST_PLACES]]
        rival = None if "seller" in named else named.get("buyer") or self._taxpayer() or self._rival()
        if rival or (taxed and all(party == "buyer" for party, _ in taxed)):
            name = "supplier" if rival else "tax_id"
            yield NOT_THE_SELLER.at((name,), self._spans(name), value=self._data[name], words=rival or taxed[0][1])

    def _cells_before(self, position: int) -> list[str]:
        """Of its line. The last is the start of its own cell."""
        *others, own = fold_cells(self._source.text[self._starts[self._line_at(position)] : position] + "x").split("\t")
        return [*others, own[:-1].strip()]

    def _cell(self, line: int, column: int) -> str:
        return "".join(self._lines[line].split("\t")[column : column + 1]) if line < len(self._lines) else ""

    def _label(self, position: int, height: int = 3, *, is_name: bool = False) -> tuple[str | None, str]:
        """The party whose label is before this place or heads its column, and that label."""
        line, (*before, own) = self._line_at(position), self._cells_before(position)
        # In "Name: | Ana", the party's label is over "Name:".
        column = len(before) - bool(before and WORDS.regex(".*:|<invoice.name>").fullmatch(before[-1]))
        beside = [cell for cell in before[-1:] if cell.endswith(":") or len(before) == 1]
        above = [self._cell(at, column) for at in range(line - 1, -1, -1)[:height]]
        for number, cell in enumerate([own, *beside, *above]):
            # "Customer: Ana" says nothing of the name in the next line.
            if (label := WORDS.regex(_PARTY).fullmatch(cell)) and not (is_name and cell.partition(":")[2].strip()):
                return label.lastgroup, cell
            if self._supplier in cell or (is_name and number > len(beside) and cell and ":" not in cell):
                break
        below = self._cell(line + 1, column)
        return ("buyer", below) if is_name and WORDS.regex(r"<invoice.attention>\b").match(below) else (None, "")

    def _company_in(self, line: int, cell: str) -> str | None:
        """The line as it is written, if that cell of it names a company that is not marked as the buyer."""
        found = WORDS.regex(_COMPANY).search(cell)
        position = found and self._starts[line] + max(self._lines[line].find(cell), 0) + found.start()
        return self._quoted(line) if position is not None and self._label(position)[0] != "buyer" else None

    def _taxpayer(self) -> str | None:
        """Another company, whose name heads the tax number where the supplier's nowhere does."""
        name, company, other = self._supplier, WORDS.regex(_COMPANY), None
        # A shop's or a hotel's name may head the page, with its company in the small print.
        if not self._places("supplier") or (self._lines[0] == name and not company.search(name)):
            return None
        # Under the issuer's letterhead, the buyer's address often runs into the invoice's particulars.
        height = 1 if self._lines[0].startswith(name) else _BLOCK_HEIGHT
        for place in self._places("tax_id")[:_MOST_PLACES]:
            line, column = self._line_at(place), len(self._cells_before(place)) - 1
            # Empty cells are lost, so the last column is told from the right.
            column = -1 if column == self._lines[line].count("\t") > 0 else column
            for at in range(line, -1, -1)[:height]:
                cells = self._lines[at].split("\t")
                cell = " ".join(cells) if at == line else cells[min(column, len(cells) - 1)]
                if company_key(name) in compact(cell):
                    return None
                if company.search(cell) and not WORDS.cue("invoice.bank").search(cell):
                    other = other or self._company_in(at, cell)
                    break
        return other

    def _rival(self) -> str | None:
        """Where nothing shows the name to be the issuer's: another that heads the page, or that has a web site."""
        lines, text, own = self._lines_of("supplier"), "\n".join(self._lines), compact(self._supplier).lower()
        near = {at for line in lines for at in (line - 1, line, line + 1) if 0 <= at < len(self._lines)}
        domains = [name.replace("-", "") for name in re.findall(r"(?:www\.|//|@)(?!www)([\w-]{4,})\.", text)]
        is_in_the_imprint = near & {*self._lines_of("tax_id")} or any(self._says("imprint", at) for at in near)
        if not min(lines, default=0) or is_in_the_imprint or any(name[:6] in own for name in domains):
            return None
        above = compact(re.sub(r"\S*(?:www\.|//|@)\S*", "", "\n".join(self._lines[: min(lines)]))).lower()
        heading = [self._company_in(at, self._lines[at]) for at in range(min(_LETTERHEAD, *lines))]
        sites = [site[0] for site in re.finditer(r"www\.([\w-]{4,})\.\w+", text) if compact(site[1]).lower() in above]
        return next(filter(None, [*heading, *sites]), None)

    def _totals(self) -> Iterator[Objection]:
        total, withheld = self._number("total"), self._number("withheld")
        # It may be worked out only where what is left to pay is printed in its place.
        if total is not None and not self._is_printed(total) and not (withheld and self._is_printed(total - withheld)):
            yield NUMBER_NOT_FOUND.at(("total",), value=self._data["total"])
        # With no tax read, the schema's rule can't tell that the sum is wrong.
        net = self._number("net")
        gap = total - net if total is not None and net is not None and self._number("tax") is None else Decimal(0)
        if abs(gap) > 5 * _CENT and not (self._is_printed(gap) or find_parts(gap, self._source)):
            yield UNEXPLAINED_TOTAL.at(("total",), self._spans("total"), gap=float(gap))
        if total and not withheld and "withheld" in self._data:
            for line, value in self._amounts:
                if value and self._says("withholding", line) and self._is_printed(abs(total) - value):
                    yield self._left_out(("withheld",), line)
                    break

    def _misplaced(self) -> Iterator[Objection]:
        """A row's amount is in its item's line or, in every row alike, in the lines under it or over it."""
        for at in min(([*self._strays(step)] for step in (1, -1)), key=len):
            path = ("lines", at, "amount")
            words = self._quoted(self._lines_of(*path)[0])
            yield MISATTACHED.at(path, self._draft.spans(path), value=self._leaves[path].value, words=words)

    def _strays(self, step: int) -> Iterator[int]:
        for at, items in enumerate(self._items):
            further = (range(line + step, line + step * _ROW_HEIGHT, step) for line in items)
            row = {*items, *(line for lines in further for line in takewhile(lambda one: one not in self._rows, lines))}
            if items and (own := self._lines_of("lines", at, "amount")) and row.isdisjoint(own):
                yield at

    def _missing_lines(self) -> Iterator[Objection]:
        values = [self._number("lines", at, "amount") for at in range(len(self._items))]
        net, tax, total = map(self._number, ("net", "tax", "total"))
        if not values:
            figures = {line for line, value in self._amounts if value and not self._says("adjustment", line)}
            figures.update(self._lines_of("total"))
            rows = (line for line in sorted(figures) if re.search("[a-z]{3}", self._lines[line]))
            unread = (line for line in rows if not (self._says("sums", line) or self._says("withholding", line)))
            yield from (self._left_out(("lines",), line) for line in islice(unread, 1))
        elif set(values) != {None} and total is not None:
            found = sum(filter(None, values), Decimal(0))
            # The lines may be with tax or without it.
            wanted = [total - (tax or 0) if net is None else net, total]
            if not any(self._is_explained(found, one, len(values)) for one in wanted):
                spans = self._spans("net") or self._spans("total")
                yield LINES_DIFFER.at(("lines",), spans, sum=float(found), expected=float(wanted[0]))

    def _is_explained(self, found: Decimal, wanted: Decimal, count: int) -> bool:
        """By rounding, or by discounts and charges: amounts that are called so, or that follow the lines' own sum."""
        gap, tops = abs(found - wanted), [min(lines) for lines in self._items if lines]
        # A charge that stands among the rows is one of them, whatever it is called.
        table = range(min(tops) - 1, max(tops)) if tops and abs(found) < abs(wanted) else range(0)
        # Where each amount first stands, outside the rows that were read.
        first = {value: line for line, value in reversed(self._amounts) if line not in self._rows}
        if not gap or (gap <= _CENT * (count + 1) / 2 and gap not in first):
            return True
        printed = sorted({line for line, value in self._amounts if value == abs(found)})
        if any(self._says("carried", line) for line in printed):
            return False
        is_a_row = any(self._number("lines", at, "amount") == found for at in range(count))
        subtotal = min(printed[is_a_row:], default=len(self._lines))
        sums = {0, *(abs(self._number(name) or 0) for name in ("net", "tax", "total", "withheld"))}
        adjustments = [
            value
            for value, line in first.items()
            if value not in sums and (line >= subtotal or (line not in table and self._says("adjustment", line)))
        ]
        adjustments += (value for value in self._called_adjustments() if value not in {*sums, *adjustments})
        return any(
            sum(map(mul, signs, some)) == gap
            for size in (1, 2, 3)
            for some in combinations(adjustments[:_MOST_ADJUSTMENTS], size)
            for signs in product((1, -1), repeat=size)
        )

    def _called_adjustments(self) -> Iterator[Decimal]:
        """Figures right after such a word, which may have no cents, and may stand in prose beside the lines."""
        text, called = self._source.text, WORDS.regex(r"\b<invoice.adjustment>\W*$")
        last = max((min(lines) for lines in self._items if lines), default=0)
        for start, end, value in self._source.numbers:
            is_called = called.search(fold(text[max(start - 30, 0) : start])) and "%" not in text[end : end + 2]
            line = self._line_at(start)
            if is_called and line >= last and (line in self._rows or (line, abs(value)) not in self._amounts):
                yield abs(value)

    def _left_out(self, path: Path, line: int) -> Objection:
        span = self._starts[line], self._starts[line + 1] - 1
        return LEFT_OUT.at(path, [span], words=[self._quoted(line)], count=1)

    def _quoted(self, line: int) -> str:
        return " ".join(self._written[line].split())

    def _number(self, *path: Any) -> Decimal | None:
        leaf = self._leaves.get(path)
        return Decimal(str(leaf.value)) if leaf and type(leaf.value) in (int, float) else None

    def _is_printed(self, value: Decimal) -> bool:
        return bool(self._source.find_number(value) or self._source.find_number(-value))

    def _spans(self, name: str) -> list[tuple[int, int]]:
        return self._draft.spans((name,))

    def _says(self, kind: str, line: int) -> bool:
        return bool(WORDS.cue(f"invoice.{kind}").search(self._lines[line]))

    def _line_at(self, position: int) -> int:
        return bisect_right(self._starts, position) - 1

    def _places(self, *path: Any) -> list[int]:
        leaf = self._leaves.get(path)
        return [one.start for one in self._draft.grounding.occurrences(leaf)] if leaf else []

    def _lines_of(self, *path: Any) -> list[int]:
        return [*map(self._line_at, self._places(*path))]
