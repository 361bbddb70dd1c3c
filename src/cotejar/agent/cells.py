"""A model sees three rows of a table, and guesses how the rest are spelt. A wrong guess matches nothing, silently."""

import ast
from collections import defaultdict
from collections.abc import Iterator, Sequence

from rapidfuzz import fuzz, process

from cotejar.agent.execution import parsed
from cotejar.agent.profile import Profile, literal
from cotejar.messages import tr
from cotejar.text.folding import Folded

_MOST_TOLD, _MOST_ALIKE, _LONGEST_CELL, _LONGEST_TASK = 6, 3, 80, 2000
# Shorter words name a cell only if they are all of it.
_TELLING_LETTERS = 4
# Of a cell's words, the task must have one in this many.
_WORDS_FOR_ONE = 4
_NEAR = 85
# After one of these, the program's cells may no longer be the file's.
_REWRITES = frozenset(
    "apply applymap assign fillna map melt rename replace transform update DictReader".split()  # noqa: SIM905
)


def named_by(instructions: str, profile: Profile) -> str:
    """The cells that the task speaks of, as they are spelt."""
    columns, asked = profile.cells(), set(_words(instructions[:_LONGEST_TASK]))
    asked -= set(_words(" ".join(profile.files)))
    telling = {word for word in asked if len(word) >= _TELLING_LETTERS} - set(_words(" ".join(columns)))
    found: dict[tuple[str, frozenset[str]], list[str]] = defaultdict(list)
    for column, cells in columns.items():
        for cell in (cell for cell in cells if 1 < len(cell) <= _LONGEST_CELL):
            words = set(_words(cell))
            shared = frozenset(words & asked)
            is_whole = shared and shared == words and cell[0].isalnum()
            if is_whole or (shared & telling and len(words) <= _WORDS_FOR_ONE * len(shared)):
                found[column, shared].append(cell)
    widest = sorted(found, key=lambda one: -len(one[1]))[: 5 * _MOST_TOLD]
    lines = [
        f"- {literal(column)}: {_listed(found[column, shared])}"
        for column, shared in widest
        if not any(shared < other for _, other in widest)
    ]
    return "\n".join(["Cells with the task's words, spelt exactly so:", *lines[:_MOST_TOLD]]) if lines else ""


def misspelt(code: str, profile: Profile, *, loosely: bool) -> str | None:
    """Where a Python program compares a column with a text that is nearly one of its cells, and so never equal.

    Unless `loosely`, the two differ only in case, accents or punctuation.
    """
    for line in (line for line in profile.loading if line.endswith(".str.strip()")):
        code = code.replace(f"\n{line}\n", "\n")
    nodes = list(ast.walk(tree)) if (tree := parsed(code)) else []
    if any(isinstance(node, ast.DictComp) or getattr(node, "attr", None) in _REWRITES for node in nodes):
        return None
    rewritten, written, columns = set(_assigned(nodes)), set(map(_text, nodes)), profile.cells(only_whole=True)
    for column, text in _comparisons(nodes):
        if column not in columns or column in rewritten or text.strip() in columns[column]:
            continue
        if not text and "pd.read_" in code and rewritten.isdisjoint(["keep_default_na", "na_filter"]):
            slip = tr('No cell of {column} equals "": pandas reads a blank as NaN, which isna() finds.')
            return slip.format(column=literal(column))
        if (near := _near(text, columns[column], loosely)) and written.isdisjoint(near):
            slip = tr("No cell of {column} equals {text}. It has {near}.")
            return slip.format(column=literal(column), text=literal(text), near=_listed(near))
    return None


def _assigned(nodes: Sequence[ast.AST]) -> Iterator[str | None]:
    """The names under which the program stores values of its own."""
    for node in nodes:
        match node:
            case ast.Subscript(_, place, ast.Store()):
                yield from map(_text, ast.walk(place))
            case ast.Attribute(_, name, ast.Store()) | ast.keyword(name):
                yield name
            case ast.Dict(keys):
                yield from map(_text, filter(None, keys))


def _comparisons(nodes: Sequence[ast.AST]) -> Iterator[tuple[str, str]]:
    for node in nodes:
        match node:
            case ast.Compare(ast.Subscript(_, ast.Constant(str(column))), [ast.Eq() | ast.NotEq()], others):
                pass
            case ast.Call(ast.Attribute(ast.Subscript(_, ast.Constant(str(column))), "isin"), [ast.List(others)]):
                pass
            case _:
                continue
        yield from ((column, text) for text in map(_text, others) if text is not None)


def _near(text: str, cells: Sequence[str], loosely: bool) -> list[str]:
    words = _words(text)
    spelt = {cell: _words(cell) for cell in cells if len(cell) <= _LONGEST_CELL} if words else {}
    same = [cell for cell, own in spelt.items() if own == words]
    if same or not loosely:
        return same
    joined = {cell: " ".join(own) for cell, own in spelt.items()}
    found = process.extract(" ".join(words), joined, scorer=fuzz.token_set_ratio, score_cutoff=_NEAR)
    # "Sala 12" is no slip for "Sala 13".
    numbers = {word for word in words if word[0].isdigit()}
    return [cell for _, _, cell in found if numbers.issubset(spelt[cell])]


def _text(node: ast.AST) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def _words(text: str) -> list[str]:
    return [word.text for word in Folded(text).words]


def _listed(cells: Sequence[str]) -> str:
    return ", ".join(map(literal, cells[:_MOST_ALIKE])) + ", …" * (len(cells) > _MOST_ALIKE)
