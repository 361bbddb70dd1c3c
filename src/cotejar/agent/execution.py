"""Runs a program, through the ledger so that a killed run repeats none, and says why an execution is no answer."""

import hashlib
import io
import json
import os
import re
import shutil
import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, fields
from pathlib import Path

from cotejar.agent.results import ProgramOutput
from cotejar.errors import InputError
from cotejar.inputs.formats import format_of
from cotejar.inputs.stream import InputFile
from cotejar.inputs.table import MEGABYTE, ReadOptions
from cotejar.lang import lexicon
from cotejar.ledger.entries import Work
from cotejar.messages import tr
from cotejar.run import Run
from cotejar.sandbox.base import OUTPUT, PROGRAM_STEM, Execution, Language, Program, SandboxLimits
from cotejar.sandbox.registry import ReadySandbox
from cotejar.util.files import scratch_folder

MAX_INPUT_FILES = 100
MAX_INPUT_BYTES = 2048 * MEGABYTE
_UNSAYABLE = re.compile("[\x00-\x1f\ud800-\udfff]")

_NON_VALUES = frozenset({"None", "nan", "NaN", "NaT", "<NA>", "undefined", "[object Object]"})
# How Python shows a generator, a function or the like.
_UNREAD = re.compile(r"<[^\n]{1,200} at 0x[0-9a-f]+>")
_TRACEBACK = re.compile(r"^Traceback \(most recent call last\):$|^\w*Error\b.*\n +at .+:\d+:\d+", re.MULTILINE)
_CATCHES = re.compile(r"^\s*except\b|\bcatch\b", re.MULTILINE)
_APOLOGY = r"(?:\w*Error|<agent.apology>)(?:$|:| <agent.while> )"
_DRAWS = re.compile(r"\bplt\.(?:show|plot|barh?|pie|hist|scatter|savefig)\(|\.plot(?:\.\w+)?\(")


@dataclass(frozen=True, slots=True)
class InputCopy:
    """A private copy of the input files, so that the profile, every attempt and the ledger speak of the same bytes."""

    files: dict[str, Path]
    piped: str | None  # the name that piped data has among them
    digests: dict[str, str]

    @property
    def stdin(self) -> Path | bytes:
        return self.files[self.piped] if self.piped else b""


@dataclass(frozen=True, slots=True)
class Executor:
    run: Run
    ready: ReadySandbox
    limits: SandboxLimits
    inputs: InputCopy

    async def execute(
        self, code: str, language: Language, *, checking: ProgramOutput | None = None, writer: int = 0
    ) -> tuple[Execution, bool]:
        """The execution, and whether the ledger had it. A check gets the output on its standard input.

        Each writer's program is run anew, or one that gives a random answer would agree with its twin.
        """
        sandbox = self.ready.sandbox
        if checking:
            program = Program(code, language, self.inputs.files, checking.text.encode(), checking.files)
        else:
            program = Program(code, language, self.inputs.files, self.inputs.stdin)

        async def do() -> Work:
            execution = await sandbox.run(program, self.limits)
            facts = {each.name: getattr(execution, each.name) for each in fields(execution) if each.name != "files"}
            return Work(json.dumps(facts, ensure_ascii=False), execution.files)

        step = "check" if checking else "execution"
        key = self._key(program, checking, writer)
        work, from_ledger = await self.run.once(key, do, by=sandbox.name, step=step)
        stored = json.loads(work.text)
        return Execution(**stored | {"files": work.files, "left_out": tuple(stored["left_out"])}), from_ledger

    def _key(self, program: Program, checking: ProgramOutput | None, writer: int) -> str:
        """Part of the stored format: all that could change what a program does."""
        made = checking and {name: hashlib.sha256(data).hexdigest() for name, data in checking.files.items()}
        given = [self.inputs.digests, self.inputs.piped, checking and [checking.text, made]]
        box = [self.ready.sandbox.name, self.ready.sandbox.identity, self.ready.versions]
        limits = {name: float(value) for name, value in asdict(self.limits).items()}
        parts = ["execution", program.code, program.language, *given, box, limits, *([writer] if writer else [])]
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def fault_of(execution: Execution, code: str, instructions: str, limits: SandboxLimits) -> str | None:
    if execution.limit:
        return tr("The program hit {limit}.", limit=limits.describe(execution.limit))
    if execution.exit_code is None:
        return tr("The sandbox ended before the program had given its result.")
    if execution.exit_code:
        names = {128 + number: number.name for number in signal.Signals}
        ending = f" ({names[execution.exit_code]})" if execution.exit_code in names else ""
        return tr("The program failed with exit status {status}.", status=f"{execution.exit_code}{ending}")
    printed, made = execution.stdout.strip(), any(execution.files.values())
    lost = " " + left_behind(execution.left_out[:1]) if execution.left_out else ""
    if not printed and not made:
        return tr("The program gave no output: it printed nothing and left no file in {folder}.", folder=OUTPUT) + lost
    # A task may well be about errors, or ask for None.
    is_about_errors = lexicon().regex("(?i)traceback|<agent.error>").search(instructions)
    last_line = printed.rpartition("\n")[2]
    is_apology = _CATCHES.search(code) and lexicon().regex(_APOLOGY).match(last_line) and not is_about_errors
    if is_apology or _TRACEBACK.search(execution.stderr):
        return tr("The program met an error and went on as if it had not. Mend the cause instead of catching it.")
    if (printed in _NON_VALUES or _UNREAD.fullmatch(printed)) and printed.lower() not in instructions.lower():
        return tr("The program printed only {printed}, which is no answer.", printed=printed)
    if not made and _DRAWS.search(code):
        return tr("The program draws a chart that nobody can see. Save it in {folder}.", folder=OUTPUT) + lost
    return None


def left_behind(names: Sequence[str]) -> str:
    return tr("Only regular files with plain names come back, not {names}.", names=", ".join(map(repr, names)))


def checked_paths(files: Sequence[str | os.PathLike[str]] | str | os.PathLike[str]) -> dict[str, Path]:
    """The files by their base names."""
    paths = [Path(file) for file in ([files] if isinstance(files, str | os.PathLike) else files)]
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
            raise InputError(
                tr("Two files are named {name}, and a program knows them by name alone. Rename one.", name=path.name)
            )
    return named


@contextmanager
def copied(paths: dict[str, Path], data: bytes | None) -> Iterator[InputCopy]:
    with scratch_folder() as folder:
        files = {name: folder / name for name in paths}
        try:
            if len(data or b"") + sum(path.stat().st_size for path in paths.values()) > MAX_INPUT_BYTES:
                raise InputError(tr("The inputs are over {most} MB in all.", most=MAX_INPUT_BYTES // MEGABYTE))
            for name, path in paths.items():
                shutil.copyfile(path, files[name])
        except OSError as error:
            what = error.filename or tr("the inputs")
            raise InputError(tr("Can't copy {what}: {cause}.", what=what, cause=error.strerror)) from None
        piped = _name_for(data) if data else None
        if piped in files:
            raise InputError(
                tr("Piped data is saved as {piped}, which is the name of a file too. Rename the file.", piped=piped)
            )
        if piped and data:
            files[piped] = folder / piped
            files[piped].write_bytes(data)
        yield InputCopy(files, piped, {name: _digest(path) for name, path in files.items()})


def _name_for(data: bytes) -> str:
    try:
        kind = format_of(InputFile("stdin", io.BytesIO(data)), "", False, ReadOptions())
    except InputError:
        return "stdin.bin"
    return "stdin." + {"workbook": "xlsx", "lines": "txt"}.get(kind, kind)


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
