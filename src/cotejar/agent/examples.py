"""Worked examples in a task, such as `area(2, 3) == 6`, are run as tests of the function that they call."""

import ast
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from cotejar.agent.execution import Executor
from cotejar.agent.replies import SourceCode, parsed
from cotejar.lang import lexicon
from cotejar.messages import tr

CHECK = "worked examples"
_MOST_EXAMPLES, _LONGEST_LINE, _MOST_TOLD, _MOST_WORDS_IN_A_VALUE = 50, 2000, 3, 50
_CALL = re.compile(r"(?<![\w.])[^\W\d]\w*\(")
_GIVES = r"\)[`\s]*(?:#\s*)?(?:==?>?|-+>|[➞→⇒]|(?:<agent.must> )?<agent.returns>\b)[:`\s]*"
_SIGNATURE = r"(?i)\b(?:def|<agent.function>) `?([^\W\d]\w*)\(([^\W\d]\w*(?:, ?\w+)*)\)"
_INPUT = r"(?i)\W*<agent.input>\b[:\s]*"
_OUTPUT = r"(?i)\b<agent.output>(?: <agent.is>\b:?| ?[:=])"
_MORE_OF_A_VALUE = r"[-+*/^\d]|<agent.or_up_to>\b"
_VALUE_ENDS = re.compile(r"[,;.`]*(?:\s|$)")
_JSON_WORDS = {"true": True, "false": False, "null": None}
_MARK = "\n--- worked examples ---\n"

# Each runs the program as it is, and then calls its functions.
_PYTHON = """
import json
space = {{"__name__": "__main__", "__file__": __file__}}
try:
    exec(compile({code!r}, "program", "exec"), space)
except SystemExit:
    pass
results = []
for name, arguments, named in {calls!r}:
    try:
        results.append([json.loads(json.dumps(space[name](*arguments, **named), default=lambda value: value.tolist()))])
    except Exception as error:
        results.append(type(error).__name__ if name in space else None)
print({mark!r} + json.dumps(results))
"""
_NODE = """{code}
;console.log({mark} + JSON.stringify({calls}.map(([name, values]) => {{
  if (eval(`typeof ${{name}}`) !== "function") return null;
  try {{ return [eval(name)(...values)]; }} catch (error) {{ return String(error?.name); }}
}})));
"""


@dataclass(frozen=True, slots=True)
class WorkedExample:
    call: str = field(repr=False)
    name: str
    arguments: list[Any] = field(repr=False)
    named: dict[str, Any] = field(repr=False)
    expected: Any = field(repr=False)


def examples_in(instructions: str) -> list[WorkedExample]:
    """Calls whose arguments and result are plain values: in a doctest, on one line, or by the parameters' names."""
    lines = [line.strip() for line in instructions.splitlines() if line.strip() and len(line) <= _LONGEST_LINE]
    signature = next(filter(None, map(lexicon().regex(_SIGNATURE).search, lines)), None)
    parameters = re.findall(r"\w+", signature[2]) if signature else []
    found = []
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        readings = [*_on_one_line(line), *([(line[3:].strip(), following)] if line.startswith(">>>") else [])]
        if signature:
            readings += _told_apart(signature[1], parameters, line, following)
        if example := next(filter(None, (_example(*reading, parameters) for reading in readings)), None):
            found.append(example)
        if len(found) == _MOST_EXAMPLES:
            break
    return found


def lacking(examples: list[WorkedExample], instructions: str, program: SourceCode) -> list[str]:
    """The function that the task declares and gives examples of, if the program would escape them by another name."""
    declared = {found[1] for found in lexicon().regex(_SIGNATURE).finditer(instructions)} & {
        one.name for one in examples
    }
    absent = [name for name in sorted(declared) if not _is_in(program, name)]
    return [tr("The program has no function {name}, which they call.", name=name) for name in absent]


async def failures(examples: list[WorkedExample], program: SourceCode, executor: Executor) -> list[str] | None:
    """None if the program has no function that the examples call."""
    calls = [(one.name, one.arguments, one.named) for one in examples]
    if not any(_is_in(program, one.name) for one in examples):
        return None
    if program.language == "python":
        test = _PYTHON.format(code=program.code, calls=calls, mark=_MARK)
    else:
        listed = json.dumps([(name, [*arguments, *named.values()]) for name, arguments, named in calls])
        test = _NODE.format(code=program.code, calls=listed, mark=json.dumps(_MARK))
    execution, _ = await executor.execute(test, program.language)
    if execution.limit:
        return [tr("They hit {limit}.", limit=executor.limits.describe(execution.limit))]
    with suppress(ValueError, TypeError, RecursionError):
        results, _ = json.JSONDecoder().raw_decode(execution.stdout.rpartition(_MARK)[2] * (_MARK in execution.stdout))
        called = [(one, result) for one, result in zip(examples, results, strict=True) if result is not None]
        wrong = [_told(one, result) for one, result in called if not _same([one.expected], result)]
        return wrong[:_MOST_TOLD] if called else None
    return None


def _is_in(program: SourceCode, name: str) -> bool:
    return bool(re.search(rf"\b{name}\b", program.code))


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
        match tree.body if (tree := parsed(text[: end.start()])) else None:
            case [ast.Expr()]:
                # What follows mustn't be more of it, as in "n = 2 * 3" or "n = 1, 2 or 3".
                return "" if lexicon().regex(_MORE_OF_A_VALUE).match(text, end.end()) else text[: end.start()]
    return ""


def _example(call: str, result: str, parameters: list[str]) -> WorkedExample | None:
    match [tree.body if (tree := parsed(text)) else None for text in (call, result)]:
        case [[ast.Expr(ast.Call(ast.Name(name), arguments, keywords))], [ast.Expr(expected)]]:
            match arguments:
                # A word whose quotes were left out. A single letter is likelier to stand for any value.
                case [ast.Name(word)] if len(parameters) == 1 < len(word) and word not in (*parameters, *_JSON_WORDS):
                    arguments = [ast.Constant(word)]
            with suppress(ValueError, TypeError, RecursionError):
                named = {str(one.arg): _value(one.value) for one in keywords}
                value = json.loads(json.dumps(_value(expected)))
                example = WorkedExample(call, name, [*map(_value, arguments)], named, value)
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


def _told(example: WorkedExample, result: object) -> str:
    if isinstance(result, list):
        told, got = tr("{call} gives {got}, and must give {expected}."), repr(result[0])[:200]
    else:
        told, got = tr("{call} raises {got}, and must give {expected}."), str(result)[:50]
    return told.format(call=example.call, got=got, expected=repr(example.expected))
