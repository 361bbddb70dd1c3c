"""What a sandbox is given, and what it gives back."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from cotejar.errors import InputError
from cotejar.messages import tr

MEGABYTE = 1 << 20
INPUT, OUTPUT, STANDARD_INPUT = "/input", "/output", "/stdin"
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
            if type(value := getattr(self, setting)) not in (int, type(least)) or not least <= value <= most:
                whole = tr("{name} must be a whole number from {least} to {most:,}.")
                wrong = whole if type(least) is int else tr("{name} must be a number from {least} to {most:,}.")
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

    @property
    def script(self) -> str:
        endings = {"python": ".py", "node": ".mjs" if _IS_MODULE.search(self.code) else ".js", "sh": ".sh"}
        return PROGRAM_STEM + endings[self.language]

    @property
    def scratch(self) -> list[str]:
        """The folders that it can write in."""
        return [OUTPUT] * (self.given_output is None) + ["/tmp", "/dev/shm"]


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
