"""The caller's checks. Each runs where the program can't reach it: in this process, or in a box of its own."""

import ast
import fnmatch
import inspect
import json
import os
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from cotejar.agent.execution import Executor
from cotejar.agent.replies import Written, parsed
from cotejar.agent.results import CheckResult, ProgramOutput
from cotejar.errors import InputError
from cotejar.messages import tr
from cotejar.sandbox.base import OUTPUT, Language
from cotejar.schema.schema import Schema
from cotejar.util.files import read_text_file

# JOINED: The caller's checks. Each runs where the program can't reach it: in this process, or in a box of its own.

# True or None passes. False, a text that says what is wrong, or a failed `assert` doesn't.
Verdict = bool | str | None
CheckFunction = Callable[[ProgramOutput], Verdict | Awaitable[Verdict]]
Check = str | os.PathLike[str] | CheckFunction

ENDINGS: dict[str, Language] = {".py": "python", ".js": "node", ".mjs": "node", ".cjs": "node", ".sh": "sh"}
_LAST_PYTHON_ERROR = re.compile(r"^Traceback \(most recent call last\):\n(?:(?: .*)?\n)*(.+)", re.MULTILINE)
_NODE_ERROR = re.compile(r"^\w*Error\b.*", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Script:
    name: str
    code: str = field(repr=False)
    language: Language

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> "Script":
        file = Path(path)
        language = ENDINGS.get(file.suffix.lower())
        if language is None:
            raise InputError(tr("The check {file} must be a script that ends in .py, .js or .sh.", file=file))
        code = read_text_file(file).replace("\r\n", "\n")
        if not code.strip():
            raise InputError(tr("The check {file} is empty, so it would pass anything.", file=file))
        if language == "python" and parsed(code) is None:
            raise InputError(tr("The check {file} is not valid Python.", file=file))
        return cls(file.name, code, language)


@dataclass(frozen=True, slots=True)
class Checks:
    expected_files: Sequence[str]
    schema: Schema | None
    others: Sequence[Script | CheckFunction]

    async def run(self, output: ProgramOutput, executor: Executor) -> AsyncIterator[CheckResult]:
        """The cheap ones first."""
        for pattern in self.expected_files:
            found = any(
                data for name, data in output.files.items() if name == pattern or fnmatch.fnmatchcase(name, pattern)
            )
            yield result(f"file {pattern}", None if found else f"{OUTPUT}/{pattern} is missing or empty.")
        if self.schema:
            yield result("schema", _schema_problem(self.schema, output.text))
        for check in self.others:
            if isinstance(check, Script):
                yield result(check.name, await _script_problem(check, output, executor))
            else:
                yield result(getattr(check, "__name__", type(check).__name__), await _function_problem(check, output))


def result(name: str, problem: str | None) -> CheckResult:
    return CheckResult(name, problem is None, problem or "")


def _schema_problem(schema: Schema, text: str) -> str | None:
    try:
        value = json.loads(text, parse_constant=int)  # which refuses NaN and Infinity
    except (ValueError, RecursionError):
        return "The output must be one JSON value and nothing else."
    return "; ".join(problem.message for problem in schema.problems(value)[:10]) or None


async def _script_problem(script: Script, output: ProgramOutput, executor: Executor) -> str | None:
    execution, _ = await executor.execute(script.code, script.language, checking=output)
    if execution.limit:
        return f"The check hit {executor.limits.describe(execution.limit)}."
    if execution.exit_code == 0:
        return None
    # A traceback quotes the check's source, from which a model could copy the expected answer.
    errors = _LAST_PYTHON_ERROR.findall(execution.stderr)[-1:] or _NODE_ERROR.findall(execution.stderr)[:1]
    said = "\n".join(filter(None, [execution.stdout.strip(), *(errors or [execution.stderr.strip()])]))
    return said or "The output is not right."


async def _function_problem(check: CheckFunction, output: ProgramOutput) -> str | None:
    try:
        verdict = check(ProgramOutput(output.text, dict(output.files)))
        verdict = await verdict if inspect.isawaitable(verdict) else verdict
    except Exception as error:
        # Most often it could not parse a wrong output.
        return f"{type(error).__name__}: {error}".removesuffix(": ")
    if isinstance(verdict, str):
        return verdict or None
    return None if verdict is None or verdict else "The output is not right."


# JOINED: Worked examples in a task, such as `area(2, 3) == 6`, are run as tests of the function that they call.

CHECK = "worked examples"
_MOST_EXAMPLES, _LONGEST_LINE, _MOST_TOLD, _MOST_WORDS_IN_A_VALUE = 50, 2000, 3, 50
_CALL = re.compile(r"(?<![\w.])[^\W\d]\w*\(")
_GIVES = re.compile(
    r"\)[`\s]*(?:#\s*)?(?:==?>?|-+>|[➞→⇒]"
    r"|(?:(?:should|must|debe|debería) )?(?:returns?|gives?|devuelve|devolver|dar?)\b)[:`\s]*"
)
_SIGNATURE = re.compile(r"\b(?:def|function|funci[oó]n) `?([^\W\d]\w*)\(([^\W\d]\w*(?:, ?\w+)*)\)", re.IGNORECASE)
_INPUT = re.compile(r"\W*(?:input|entrada|for|para)\b[:\s]*", re.IGNORECASE)
_OUTPUT = re.compile(
    r"\b(?:output|result|salida|resultado)(?: (?:should be|must be|will be|is|debe ser|debería ser|es)\b:?| ?[:=])",
    re.IGNORECASE,
)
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
class Example:
    call: str = field(repr=False)
    name: str
    arguments: list[Any] = field(repr=False)
    named: dict[str, Any] = field(repr=False)
    expected: Any = field(repr=False)


def examples_in(instructions: str) -> list[Example]:
    """Calls whose arguments and result are plain values: in a doctest, on one line, or by the parameters' names."""
    lines = [line.strip() for line in instructions.splitlines() if line.strip() and len(line) <= _LONGEST_LINE]
    signature = next(filter(None, map(_SIGNATURE.search, lines)), None)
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


def lacking(examples: list[Example], instructions: str, program: Written) -> list[str]:
    """The function that the task declares and gives examples of, if the program would escape them by another name."""
    declared = {found[1] for found in _SIGNATURE.finditer(instructions)} & {one.name for one in examples}
    absent = [name for name in sorted(declared) if not _is_in(program, name)]
    return [f"The program has no function {name}, which they call." for name in absent]


async def failures(examples: list[Example], program: Written, executor: Executor) -> list[str] | None:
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
        return [f"They hit {executor.limits.describe(execution.limit)}."]
    with suppress(ValueError, TypeError, RecursionError):
        results, _ = json.JSONDecoder().raw_decode(execution.stdout.rpartition(_MARK)[2] * (_MARK in execution.stdout))
        called = [(one, result) for one, result in zip(examples, results, strict=True) if result is not None]
        wrong = [_told(one, result) for one, result in called if not _same([one.expected], result)]
        return wrong[:_MOST_TOLD] if called else None
    return None


def _is_in(program: Written, name: str) -> bool:
    return bool(re.search(rf"\b{name}\b", program.code))


def _on_one_line(line: str) -> Iterator[tuple[str, str]]:
    for sign in list(_GIVES.finditer(line))[:5]:
        for call in list(_CALL.finditer(line, 0, sign.start() + 1))[:5]:
            yield line[call.start() : sign.start() + 1], line[sign.end() :].rstrip(".,;`")


def _told_apart(name: str, parameters: list[str], line: str, following: str) -> Iterator[tuple[str, str]]:
    """As in "Input: n = 3" above "Output: 6", or "For n = 3 the result should be 6"."""
    if not (start := _INPUT.match(line)):
        return
    given, *results = _OUTPUT.split(line[start.end() :] + f" {following}" * (not _OUTPUT.search(line)))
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
                return "" if re.match(r"[-+*/^\d]|(?:or|o|to|a)\b", text[end.end() :]) else text[: end.start()]
    return ""


def _example(call: str, result: str, parameters: list[str]) -> Example | None:
    match [tree.body if (tree := parsed(text)) else None for text in (call, result)]:
        case [[ast.Expr(ast.Call(ast.Name(name), arguments, keywords))], [ast.Expr(expected)]]:
            match arguments:
                # A word whose quotes were left out. A single letter is likelier to stand for any value.
                case [ast.Name(word)] if len(parameters) == 1 < len(word) and word not in (*parameters, *_JSON_WORDS):
                    arguments = [ast.Constant(word)]
            with suppress(ValueError, TypeError, RecursionError):
                named = {str(one.arg): _value(one.value) for one in keywords}
                example = Example(
                    call, name, [*map(_value, arguments)], named, json.loads(json.dumps(_value(expected)))
                )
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
    got = f"gives {result[0]!r:.200}" if isinstance(result, list) else f"raises {result!s:.50}"
    return f"{example.call} {got}, and must give {example.expected!r}."
