"""What a sandbox is given, and what it gives back."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

from cotejar.errors import InputError
from cotejar.messages import tr
from cotejar.util.files import scratch_folder

MEGABYTE = 1 << 20
INPUT, OUTPUT, STANDARD_INPUT = "/input", "/output", "/stdin"
NOBODY = 65534
PROGRAM_STEM = "_program"

Language = Literal["python", "node", "sh"]
Limit = Literal["time", "memory", "processes", "disk", "output"]

_IS_MODULE = re.compile(r"^(?:import\s.*[\"']|import\s*\{|export\s)", re.MULTILINE)
_RANGES = {
    "seconds": ("--sandbox-timeout", 0.1, 86_400),
    "memory_mb": ("--sandbox-memory", 32, 1_048_576),
    "processes": ("processes", 16, 4096),
    "disk_mb": ("--sandbox-disk", 1, 900),  # the files go into the ledger, where a value has at most 1 GB
    "output_kb": ("output_kb", 1, 65_536),
}


@dataclass(frozen=True, slots=True, kw_only=True)
class SandboxLimits:
    """What one execution may use. Threads count as processes, and `disk_mb` holds for /output and /tmp each."""

    seconds: float = 30
    memory_mb: int = 1024
    processes: int = 128
    disk_mb: int = 100
    output_kb: int = 1024

    def __post_init__(self) -> None:
        for setting, (name, least, most) in _RANGES.items():
            kinds: tuple[type, ...] = (int,)
            wrong = tr("{name} must be a whole number from {least} to {most:,}.")
            if setting == "seconds":
                kinds, wrong = (int, float), tr("{name} must be a number from {least} to {most:,}.")
            if type(value := getattr(self, setting)) not in kinds or not least <= value <= most:
                raise InputError(wrong.format(name=name, least=least, most=most))

    def describe(self, limit: Limit) -> str:
        """The model is told this too, in English."""
        return {
            "time": tr("the time limit ({most:g} s)", most=self.seconds),
            "memory": tr("the memory limit ({most} MB)", most=self.memory_mb),
            "processes": tr("the processes limit ({most} processes and threads)", most=self.processes),
            "disk": tr("the disk limit ({most} MB, or too many files)", most=self.disk_mb),
            "output": tr("the output limit ({most} KB printed)", most=self.output_kb),
        }[limit]


@dataclass(frozen=True, slots=True)
class Program:
    code: str = field(repr=False)
    language: Language
    # By name. They are linked into the box, so they must be on the temporary folder's disk and readable by all.
    inputs: Mapping[str, Path] = field(default_factory=dict)
    stdin: Path | bytes = field(default=b"", repr=False)
    # For a check: another execution's files, which it finds in a read-only /output.
    given_output: Mapping[str, bytes] | None = field(default=None, repr=False)


@dataclass(frozen=True, slots=True)
class Execution:
    stdout: str = field(repr=False)
    stderr: str = field(repr=False)
    exit_code: int | None  # None where the box ended before the program did
    limit: Limit | None
    seconds: float
    files: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    # What /output held that doesn't come back: links, pipes, hidden files and names that are not plain.
    left_out: tuple[str, ...] = field(default=(), repr=False)


class Sandbox(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def identity(self) -> str:
        """What tells its interpreters and libraries from those of another sandbox of its name."""

    async def run(self, program: Program, limits: SandboxLimits) -> Execution:
        """However this ends, no process of the program is left. A box that won't start is a `SandboxError`."""


@dataclass(frozen=True, slots=True)
class Stage:
    """The only host files that a box sees besides its interpreters: a folder that is made for one execution."""

    mounts: dict[str, Path]  # read-only, by their path in the box
    script: str
    scratch: tuple[str, ...]  # the folders that can be written


@contextmanager
def staged(program: Program) -> Iterator[Stage]:
    # The outer folder is private. What is inside must be readable by the box's user, who is not its owner.
    with scratch_folder() as folder:
        script = PROGRAM_STEM + _ending(program)
        contents: dict[str, Path | bytes] = {f"{INPUT}/{name}": path for name, path in program.inputs.items()}
        contents |= {f"{INPUT}/{script}": program.code.encode("utf-8", "replace"), STANDARD_INPUT: program.stdin}
        places = [INPUT, STANDARD_INPUT]
        if program.given_output is not None:
            contents |= {f"{OUTPUT}/{name}": content for name, content in program.given_output.items()}
            places.append(OUTPUT)
            (folder / OUTPUT[1:]).mkdir()
        for place, content in contents.items():
            (path := folder / place[1:]).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, Path):
                path.hardlink_to(content)
            else:
                path.write_bytes(content)
        for path in folder.rglob("*"):
            path.chmod(0o755 if path.is_dir() else 0o644)
        scratch = tuple(place for place in (OUTPUT, "/tmp", "/dev/shm") if place not in places)
        yield Stage({place: folder / place[1:] for place in places}, script, scratch)


def _ending(program: Program) -> str:
    if program.language == "node":
        return ".mjs" if _IS_MODULE.search(program.code) else ".js"
    return ".py" if program.language == "python" else ".sh"
