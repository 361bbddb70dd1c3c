"""The caller's checks. Each runs where the program can't reach it: in this process, or in a box of its own."""

import fnmatch
import inspect
import json
import os
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from cotejar.agent.execution import Executor
from cotejar.agent.replies import parsed
from cotejar.agent.results import CheckResult, ProgramOutput
from cotejar.errors import InputError
from cotejar.messages import joined, tr
from cotejar.sandbox.base import OUTPUT, Language
from cotejar.schema.schema import Schema
from cotejar.util.files import read_text_file

# True or None passes. False, a text that says what is wrong, or a failed `assert` doesn't.
_CheckVerdict = bool | str | None
CheckFunction = Callable[[ProgramOutput], _CheckVerdict | Awaitable[_CheckVerdict]]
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

    def names(self, file: str) -> bool:
        """Whether its source speaks of a file of the output: by its name, or by a pattern such as *.png."""
        endings = re.findall(r"[*\"'](\.\w+)[\"'\s]", self.code) if OUTPUT in self.code else []
        return Path(file).name in self.code or Path(file).suffix in endings


class _WatchedFiles(dict[str, bytes]):
    """Notes the files whose bytes a check asks for."""

    def __init__(self, files: dict[str, bytes], read: set[str]) -> None:
        super().__init__(files)
        self._read = read

    def __getitem__(self, name: str) -> bytes:
        self._read.add(name)
        return super().__getitem__(name)

    # A dict's own don't go through `__getitem__`.
    get, values, items, __eq__ = Mapping.get, Mapping.values, Mapping.items, Mapping.__eq__  # type: ignore[assignment]


@dataclass(frozen=True, slots=True)
class Checks:
    expected_files: Sequence[str]
    schema: Schema | None
    others: Sequence[Script | CheckFunction]

    async def run(self, output: ProgramOutput, executor: Executor, read: set[str]) -> AsyncIterator[CheckResult]:
        """The cheap ones first. `read` gets the names of the files that a script or a function looks into."""
        for pattern in self.expected_files:
            named = (name for name in output.files if name == pattern or fnmatch.fnmatchcase(name, pattern))
            missing = tr("{path} is missing or empty.", path=f"{OUTPUT}/{pattern}")
            yield CheckResult.of(f"file {pattern}", None if any(map(output.files.get, named)) else missing)
        if self.schema:
            yield CheckResult.of("schema", _schema_problem(self.schema, output.text))
        for check in self.others:
            if isinstance(check, Script):
                read.update(filter(check.names, output.files))
                yield CheckResult.of(check.name, await _script_problem(check, output, executor))
            else:
                name = getattr(check, "__name__", type(check).__name__)
                yield CheckResult.of(name, await _function_problem(check, output, read))


def _schema_problem(schema: Schema, text: str) -> str | None:
    try:
        value = json.loads(text, parse_constant=int)  # which refuses NaN and Infinity
    except (ValueError, RecursionError):
        return tr("The output must be one JSON value and nothing else.")
    return joined("; ", (problem.message for problem in schema.problems(value)[:10])) or None


async def _script_problem(script: Script, output: ProgramOutput, executor: Executor) -> str | None:
    execution, _ = await executor.execute(script.code, script.language, checking=output)
    if execution.limit:
        return tr("The check hit {limit}.", limit=executor.limits.describe(execution.limit))
    if execution.exit_code == 0:
        return None
    # A traceback quotes the check's source, from which a model could copy the expected answer.
    errors = _LAST_PYTHON_ERROR.findall(execution.stderr)[-1:] or _NODE_ERROR.findall(execution.stderr)[:1]
    said = "\n".join(filter(None, [execution.stdout.strip(), *(errors or [execution.stderr.strip()])]))
    return said or tr("The output is not right.")


async def _function_problem(check: CheckFunction, output: ProgramOutput, read: set[str]) -> str | None:
    try:
        verdict = check(ProgramOutput(output.text, _WatchedFiles(output.files, read)))
        verdict = await verdict if inspect.isawaitable(verdict) else verdict
    except Exception as error:
        # Most often it could not parse a wrong output.
        return f"{type(error).__name__}: {error}".removesuffix(": ")
    if isinstance(verdict, str):
        return verdict or None
    return None if verdict is None or verdict else tr("The output is not right.")
