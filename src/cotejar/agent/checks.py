"""What a task's own words and tables say against a program.

Worked examples, such as `area(2, 3) == 6`, are run as tests of the function that they call. And a model that sees three
rows of a table guesses how the rest are spelt, where a wrong guess matches nothing, silently.
"""

import ast
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from rapidfuzz import fuzz, process

from cotejar.agent.execution import MARK, Executor, SourceCode, parsed, probed
from cotejar.agent.profile import Profile, literal
from cotejar.lang import lexicon
from cotejar.messages import tr
from cotejar.text.folding import Folded
from cotejar.util.values import first_few

EXAMPLES_CHECK = "worked examples"
_MOST_EXAMPLES, _LONGEST_LINE, _MOST_WRONG, _MOST_WORDS_IN_A_VALUE = 50, 2000, 3, 50
_CALL = re.compile(r"(?<![\w.])[^\W\d]\w*\(")
_GIVES = r"\)[`\s]*(?:#\s*)?(?:==?>?|-+>|[➞→⇒]|(?:<agent.must> )?<agent.returns>\b)[:`\s]*"
_SIGNATURE = r"(?i)\b(?:def|<agent.function>) `?([^\W\d]\w*)\(([^\W\d]\w*(?:, ?\w+)*)\)"
_INPUT = r"(?i)\W*<agent.input>\b[:\s]*"
_OUTPUT = r"(?i)\b<agent.output>(?: <agent.is>\b:?| ?[:=])"
_MORE_OF_A_VALUE = r"[-+*/^\d]|<agent.or_up_to>\b"
_VALUE_ENDS = re.compile(r"[,;.`]*(?:\s|$)")
_JSON_WORDS = {"true": True, "false": False, "null": None}
# As `examples` in probe.py.
_NODE = """{code}
;console.log({mark} + JSON.stringify([{calls}.map(([name, values]) => {{
  if (eval(`typeof ${{name}}`) !== "function") return null;
  try {{ return [eval(name)(...values)]; }} catch (error) {{ return String(error?.name); }}
}}), []]));
"""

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


class Example(NamedTuple):
    call: str
    name: str
    arguments: list[Any]
    named: dict[str, Any]
    expected: Any


class WorkedExamples:
    """Calls whose arguments and result are plain values: in a doctest, on one line, or by the parameters' names.

    `function` is the one that the task declares, with its `parameters`, or else the one that its examples call.
    """

    def __init__(self, instructions: str) -> None:
        lines = [line.strip() for line in instructions.splitlines() if line.strip() and len(line) <= _LONGEST_LINE]
        signature = next(filter(None, map(lexicon().regex(_SIGNATURE).search, lines)), None)
        self.function, self.parameters = (signature[1], re.findall(r"\w+", signature[2])) if signature else ("", [])
        self.found = [*islice(filter(None, map(self._example_in, lines, [*lines[1:], ""])), _MOST_EXAMPLES)]
        self.function = self.function or next((one.name for one in self.found), "")
        # Arguments that the function is known to take, with lists for their tuples.
        self._usual = [json.loads(json.dumps(one.arguments)) for one in self.found if one.name == self.function]

    def _example_in(self, line: str, following: str) -> Example | None:
        readings = [*_on_one_line(line), *([(line[3:].strip(), following)] if line.startswith(">>>") else [])]
        readings += _told_apart(self.function, self.parameters, line, following) if self.parameters else ()
        return next(filter(None, (_example(*reading, self.parameters) for reading in readings)), None)

    def are_arguments(self, items: list[Any]) -> bool:
        """Whether each of a file's items is the list of arguments for one call, and not itself an argument.

        Where the task has no example, such items then show what the function takes.
        """
        count = len(self._usual[0] if self._usual else self.parameters)
        if not items[1:] or not all(isinstance(item, list) and len(item) == count for item in items):
            return False
        # A list of one has no other use, but with no example a longer one may be a point or a row.
        self._usual = self._usual or items * (count == 1)
        return self._takes(items[0])

    def _takes(self, arguments: list[Any]) -> bool:
        return any(all(map(_is_alike, arguments, usual)) for usual in self._usual)

    async def failures(self, program: SourceCode, executor: Executor, *, strictly: bool) -> list[str] | None:
        """None if nothing could be tested.

        A small model is held `strictly`: it may not escape the examples by another name for the function, nor pass
        them and then call it on another kind of thing.
        """
        watched = self.function if strictly and self._usual else ""
        if watched and self.parameters and self.found and not re.search(rf"\b{watched}\b", program.code):
            return [tr("The program has no function {name}, which they call.", name=watched)]
        if not watched and not any(re.search(rf"\b{one.name}\b", program.code) for one in self.found):
            return None
        if program.language == "python":
            calls = [(one.name, one.arguments, one.named) for one in self.found]
            execution = await executor.probe(f"examples({program.code!r}, {calls!r}, {watched!r})")
        else:
            listed = json.dumps([(one.name, [*one.arguments, *one.named.values()]) for one in self.found])
            test = _NODE.format(code=program.code, calls=listed, mark=json.dumps(MARK))
            execution, _ = await executor.execute(SourceCode(test, program.language))
        if execution.limit:
            return [tr("They hit {limit}.", limit=executor.limits.describe(execution.limit))]
        with suppress(ValueError, TypeError, RecursionError):
            results, own = probed(execution)
            called = [(one, result) for one, result in zip(self.found, results, strict=True) if result is not None]
            wrong = [_told(one, result) for one, result in called if not _same([one.expected], result)][:_MOST_WRONG]
            if own and not self._takes(own):
                misuse = tr("The program calls {name}({given}), but it takes arguments as in {name}({usual}).")
                wrong.append(misuse.format(name=watched, given=repr(own)[1:-1], usual=repr(self._usual[0])[1:-1][:200]))
            return wrong if called or wrong else None
        return None


def _is_alike(one: Any, other: Any, *, is_item: bool = False) -> bool:
    """Whether both are numbers, or texts, or lists that go equally deep. None is like anything."""
    if isinstance(one, list) and isinstance(other, list):
        return not one or not other or any(_is_alike(a, b, is_item=True) for a in one[:4] for b in other[:4])
    kinds = (list,) if is_item else (list, str)
    return one is None or other is None or all(isinstance(one, kind) == isinstance(other, kind) for kind in kinds)


def _on_one_line(line: str) -> Iterator[tuple[str, str]]:
    for sign in list(lexicon().regex(_GIVES).finditer(line))[:5]:
        for call in list(_CALL.finditer(line, 0, sign.start() + 1))[:5]:
            yield line[call.start() : sign.start() + 1], line[sign.end() :].rstrip(".,;`")


def _told_apart(name: str, parameters: list[str], line: str, following: str) -> Iterator[tuple[str, str]]:
    """As in "Input: n = 3" above "Output: 6", or "For n = 3 the result should be 6"."""
    if not (start := lexicon().regex(_INPUT).match(line)):
        return
    output = lexicon().regex(_OUTPUT)
    given, *results = output.split(line[start.end() :] + f" {following}" * (not output.search(line)))
    if len(results) != 1:
        return
    result = results[0].strip(" .,;`")
    named = [re.search(rf"\b{one} ?= ?", given) for one in parameters]
    values = [_first_value(given[sign.end() :]) for sign in named if sign] if all(named) else [given.strip(" ,;`")]
    if all(values):
        yield f"{name}({', '.join(values)})", result
        yield f"{name}({', '.join(values)})", result.partition("=")[2].strip(" =")


def _first_value(text: str) -> str:
    for end in islice(_VALUE_ENDS.finditer(text), _MOST_WORDS_IN_A_VALUE):
        match parsed(text[: end.start()]):
            case ast.Module([ast.Expr()]):
                # What follows mustn't be more of it, as in "n = 2 * 3" or "n = 1, 2 or 3".
                return "" if lexicon().regex(_MORE_OF_A_VALUE).match(text, end.end()) else text[: end.start()]
    return ""


def _example(call: str, result: str, parameters: list[str]) -> Example | None:
    match parsed(call), parsed(result):
        case ast.Module([ast.Expr(ast.Call(ast.Name(name), arguments, keywords))]), ast.Module([ast.Expr(expected)]):
            match arguments:
                # A word whose quotes were left out. A single letter is likelier to stand for any value.
                case [ast.Name(word)] if len(parameters) == 1 < len(word) and word not in (*parameters, *_JSON_WORDS):
                    arguments = [ast.Constant(word)]
            with suppress(ValueError, TypeError, RecursionError):
                named = {str(one.arg): _value(one.value) for one in keywords}
                value = json.loads(json.dumps(_value(expected)))
                example = Example(call, name, [*map(_value, arguments)], named, value)
                json.dumps([example.arguments, named], allow_nan=False)
                return example
    return None


class _JsonWords(ast.NodeTransformer):
    def visit_Name(self, node: ast.Name) -> ast.AST:
        return ast.Constant(_JSON_WORDS[node.id]) if node.id in _JSON_WORDS else node


def _value(node: ast.expr) -> Any:
    return ast.literal_eval(_JsonWords().visit(node))


def _same(expected: Any, got: Any) -> bool:
    if isinstance(expected, list) and isinstance(got, list):
        return len(expected) == len(got) and all(map(_same, expected, got))
    if isinstance(expected, dict) and isinstance(got, dict):
        return expected.keys() == got.keys() and all(_same(value, got[key]) for key, value in expected.items())
    if isinstance(expected, float) and isinstance(got, float):
        # An example's 0.33 may be rounded.
        return round(got, max(len(repr(expected).partition(".")[2]), 2)) == expected or expected == got
    return bool(expected == got)


def _told(example: Example, result: object) -> str:
    if isinstance(result, list):
        told, got = tr("{call} gives {got}, and must give {expected}."), repr(result[0])[:200]
    else:
        told, got = tr("{call} raises {got}, and must give {expected}."), str(result)[:50]
    return told.format(call=example.call, got=got, expected=repr(example.expected))


def named_by(instructions: str, profile: Profile) -> str:
    """The cells that the task speaks of, as they are spelt."""
    columns, asked = profile.cells(), set(Folded(instructions[:_LONGEST_TASK]).tokens)
    asked -= set(Folded(" ".join(profile.files)).tokens)
    telling = {word for word in asked if len(word) >= _TELLING_LETTERS} - set(Folded(" ".join(columns)).tokens)
    found: dict[tuple[str, frozenset[str]], list[str]] = defaultdict(list)
    for column, cells in columns.items():
        for cell in (cell for cell in cells if 1 < len(cell) <= _LONGEST_CELL):
            words = set(Folded(cell).tokens)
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
    words = Folded(text).tokens
    spelt = {cell: Folded(cell).tokens for cell in cells if len(cell) <= _LONGEST_CELL} if words else {}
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


def _listed(cells: Sequence[str]) -> str:
    return first_few([*map(literal, cells[:_MOST_ALIKE])], _MOST_ALIKE, len(cells))
