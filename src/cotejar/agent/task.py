"""A task's options, inputs and checks. What is wrong with them is refused before anything is paid.

A check runs where the program can't reach it: in this process, or in a box of its own.
"""

import fnmatch
import inspect
import io
import json
import os
import re
import shutil
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cotejar.agent.checks import WorkedExamples
from cotejar.agent.execution import Attempt, CheckResult, Executor, ProgramOutput, SourceCode, language_of, parsed
from cotejar.errors import InputError
from cotejar.inputs.formats import format_of
from cotejar.inputs.stream import InputFile
from cotejar.inputs.table import ReadOptions
from cotejar.messages import joined, tr
from cotejar.options import AgentOptions, FilePath, RunOptions
from cotejar.sandbox.base import MEGABYTE, OUTPUT, PROGRAM_STEM, Language, SandboxLimits
from cotejar.sandbox.registry import Sandbox, SandboxName
from cotejar.schema.loading import SchemaSource, load_schema
from cotejar.schema.schema import Schema
from cotejar.util.files import read_text_file

# True or None passes. False, a text or a list that says what is wrong, or a failed `assert` doesn't.
_CheckVerdict = bool | str | None
CheckFunction = Callable[[ProgramOutput], _CheckVerdict | Awaitable[_CheckVerdict]]
Check = FilePath | CheckFunction

MAX_ITERATIONS, MAX_AGREE = 50, 10
MAX_INPUT_FILES, MAX_INPUT_BYTES = 100, 2048 * MEGABYTE
MAX_CHARACTERS = 200_000  # of the instructions, and of the initial code

_UNSAYABLE = re.compile("[\x00-\x1f\ud800-\udfff]")
_ENDINGS: dict[str, Language] = {".py": "python", ".js": "node", ".mjs": "node", ".cjs": "node", ".sh": "sh"}
_LAST_PYTHON_ERROR = re.compile(r"^Traceback \(most recent call last\):\n(?:(?: .*)?\n)*(.+)", re.MULTILINE)
_NODE_ERROR = re.compile(r"^\w*Error\b.*", re.MULTILINE)


class CodeOptions(AgentOptions, RunOptions, total=False):
    """The options of a code task beside those of any run; docs/code.md has their defaults."""

    files: Sequence[FilePath]
    data: str | bytes | None
    initial_code: FilePath | None
    sandbox: SandboxName
    limits: SandboxLimits
    checks: Check | Sequence[Check]
    output_schema: "SchemaSource | None"
    on_attempt: Callable[[Attempt], None] | None


class CodeTask:
    def __init__(self, instructions: str, options: CodeOptions) -> None:
        if not isinstance(instructions, str) or not instructions.strip():
            raise InputError(tr("Say what the program should do: the instructions are empty."))
        if len(instructions) > MAX_CHARACTERS:
            message = tr("The instructions are over {most:,} characters. Pass data as a file.", most=MAX_CHARACTERS)
            raise InputError(message)
        self.instructions = instructions.strip()
        self.examples = WorkedExamples(self.instructions)
        self.agree = options.get("agree")  # None leaves it to the model
        # Each program that is demanded beside the first brings one more attempt.
        self.most_attempts = _count("--max-iterations", options.get("max_iterations", 5), MAX_ITERATIONS)
        self.most_attempts += 0 if self.agree is None else _count("--agree", self.agree, MAX_AGREE) - 1
        self.language = options.get("language", "auto")
        if self.language not in ("auto", "python", "node"):
            raise InputError(tr("--language must be auto, python or node."))
        self.paths, data = checked_paths(options.get("files", ())), options.get("data")
        self.data = data.encode("utf-8", "replace") if isinstance(data, str) else data or b""
        self.initial = _initial_program(options.get("initial_code"), "node" if self.language == "node" else "python")
        self.review, self.mask = options.get("review", False), options.get("mask", True)
        self.expected_files = [one.removeprefix(f"{OUTPUT}/") for one in _as_list(options.get("expect_files", ()))]
        self.schema = None if (schema := options.get("output_schema")) is None else load_schema(schema)
        self.checks = [one if callable(one) else Script.read(Path(one)) for one in _as_list(options.get("checks", ()))]

    def fit_to(self, sandbox: Sandbox) -> None:
        """Sets the `languages` that the program may be in."""
        needed = {self.language, *(one.language for one in self.checks if isinstance(one, Script))} - {"auto", "sh"}
        if missing := sorted(needed - set(sandbox.languages)):
            message = tr("The {name} sandbox has no {language}. Install it, or use another image.")
            raise InputError(message.format(name=sandbox.name, language=missing[0]))
        self.languages = [one for one in sandbox.languages if self.language in ("auto", one)]

    def copy_inputs(self, folder: Path) -> tuple[dict[str, Path], str | None]:
        """So that the profile, every attempt and the ledger speak of the same bytes. With the name of piped data."""
        try:
            if len(self.data) + sum(path.stat().st_size for path in self.paths.values()) > MAX_INPUT_BYTES:
                raise InputError(tr("The inputs are over {most} MB in all.", most=MAX_INPUT_BYTES // MEGABYTE))
            files = {name: shutil.copyfile(path, folder / name) for name, path in self.paths.items()}
        except OSError as error:
            what = error.filename or tr("the inputs")
            raise InputError(tr("Can't copy {what}: {cause}.", what=what, cause=error.strerror)) from None
        if not self.data:
            return files, None
        if (piped := _name_for(self.data)) in files:
            message = tr("Piped data is saved as {piped}, which is the name of a file too. Rename the file.")
            raise InputError(message.format(piped=piped))
        (folder / piped).write_bytes(self.data)
        return files | {piped: folder / piped}, piped

    async def check(self, output: ProgramOutput, executor: Executor, read: set[str]) -> AsyncIterator[CheckResult]:
        """The cheap ones first. `read` gets the names of the files that a script or a function looks into."""
        for pattern in self.expected_files:
            named = (name for name in output.files if name == pattern or fnmatch.fnmatchcase(name, pattern))
            missing = tr("{path} is missing or empty.", path=f"{OUTPUT}/{pattern}")
            yield CheckResult.of(f"file {pattern}", None if any(map(output.files.get, named)) else missing)
        if self.schema:
            yield CheckResult.of("schema", _schema_problem(self.schema, output.text))
        for check in self.checks:
            if isinstance(check, Script):
                read.update(filter(check.names, output.files))
                yield CheckResult.of(check.name, await check.problem(output, executor))
            else:
                name = getattr(check, "__name__", type(check).__name__)
                yield CheckResult.of(name, await _function_problem(check, output, read))


def _as_list(given: Any) -> list[Any]:
    return [given] if isinstance(given, str | os.PathLike) or callable(given) else [*given]


def _count(flag: str, count: object, most: int) -> int:
    if type(count) is not int or not 1 <= count <= most:
        raise InputError(tr("{flag} must be a whole number from 1 to {most}.", flag=flag, most=most))
    return count


def checked_paths(files: Sequence[FilePath] | FilePath) -> dict[str, Path]:
    """The files by their base names."""
    paths = [Path(file) for file in _as_list(files)]
    if len(paths) > MAX_INPUT_FILES:
        raise InputError(tr("A task can have {most} files at most. Put more in a zip archive.", most=MAX_INPUT_FILES))
    named: dict[str, Path] = {}
    for path in paths:
        if os.path.isdir(path):  # noqa: PTH112
            raise InputError(tr("Can't read {path}: it is a folder; name the files in it.", path=path))
        if not os.path.isfile(path):  # noqa: PTH113
            raise InputError(tr("Can't read {path}: there is no such file.", path=path))
        if _UNSAYABLE.search(path.name) or path.stem == PROGRAM_STEM:
            raise InputError(tr("A program could not open a file named {name!r}. Rename it.", name=path.name))
        if not named.setdefault(path.name, path).samefile(path):
            message = tr("Two files are named {name}, and a program knows them by name alone. Rename one.")
            raise InputError(message.format(name=path.name))
    return named


def _name_for(data: bytes) -> str:
    try:
        kind = format_of(InputFile("stdin", io.BytesIO(data)), "", False, ReadOptions())
    except InputError:
        return "stdin.bin"
    return "stdin." + {"workbook": "xlsx", "lines": "txt"}.get(kind, kind)


def _initial_program(initial: FilePath | None, usual: Language) -> SourceCode | None:
    """A text is the code itself, unless it is only the name of a script."""
    if initial is None:
        return None
    if isinstance(initial, str) and "\n" not in initial and "#" not in initial and initial.endswith(tuple(_ENDINGS)):
        initial = Path(initial)
    code = (initial if isinstance(initial, str) else read_text_file(Path(initial))).replace("\r\n", "\n").strip("\n")
    if len(code) > MAX_CHARACTERS:
        raise InputError(tr("The initial code is over {most:,} characters.", most=MAX_CHARACTERS))
    named = None if isinstance(initial, str) else _ENDINGS.get(Path(initial).suffix.lower())
    found = named if named in ("python", "node") else language_of(code)
    return SourceCode(code, found or usual) if code.strip() else None


@dataclass(frozen=True, slots=True)
class Script(SourceCode):
    name: str

    @classmethod
    def read(cls, file: Path) -> "Script":
        language = _ENDINGS.get(file.suffix.lower())
        if language is None:
            raise InputError(tr("The check {file} must be a script that ends in .py, .js or .sh.", file=file))
        code = read_text_file(file).replace("\r\n", "\n")
        if not code.strip():
            raise InputError(tr("The check {file} is empty, so it would pass anything.", file=file))
        if language == "python" and parsed(code) is None:
            raise InputError(tr("The check {file} is not valid Python.", file=file))
        return cls(code, language, file.name)

    def names(self, file: str) -> bool:
        """Whether its source speaks of a file of the output: by its name, or by a pattern such as *.png."""
        endings = re.findall(r"[*\"'](\.\w+)[\"'\s]", self.code) if OUTPUT in self.code else []
        return Path(file).name in self.code or Path(file).suffix in endings

    async def problem(self, output: ProgramOutput, executor: Executor) -> str | None:
        execution, _ = await executor.execute(self, checking=output)
        if execution.limit:
            return tr("The check hit {limit}.", limit=executor.limits.describe(execution.limit))
        if execution.exit_code == 0:
            return None
        # A traceback quotes the check's source, from which a model could copy the expected answer.
        errors = _LAST_PYTHON_ERROR.findall(execution.stderr)[-1:] or _NODE_ERROR.findall(execution.stderr)[:1]
        said = "\n".join(filter(None, [execution.stdout.strip(), *(errors or [execution.stderr.strip()])]))
        return said or tr("The output is not right.")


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


def _schema_problem(schema: Schema, text: str) -> str | None:
    try:
        value = json.loads(text, parse_constant=int)  # which refuses NaN and Infinity
    except (ValueError, RecursionError):
        return tr("The output must be one JSON value and nothing else.")
    return joined("; ", (problem.message for problem in schema.problems(value)[:10])) or None


async def _function_problem(check: CheckFunction, output: ProgramOutput, read: set[str]) -> str | None:
    try:
        verdict = check(ProgramOutput(output.text, _WatchedFiles(output.files, read)))
        verdict = await verdict if inspect.isawaitable(verdict) else verdict
        # To Python, `(False, "too low")` and a list of faults are true.
        if isinstance(verdict, str) or (verdict and isinstance(verdict, tuple | list)):
            return str(verdict) or None
        return None if verdict is None or verdict else tr("The output is not right.")
    except Exception as error:
        # Most often it could not parse a wrong output.
        return f"{type(error).__name__}: {error}".removesuffix(": ")
