"""What a sandbox is given and what it gives back, and the host's half of `supervisor.sh`.

That half starts a box, reads what it prints, and ends it at a limit.
"""

import asyncio
import io
import re
import secrets
import tarfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Literal

from cotejar.errors import InputError, SandboxError
from cotejar.messages import tr
from cotejar.util.files import scratch_folder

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

SUPERVISOR_PROCESSES = 2
ENVIRONMENT = {
    "HOME": "/tmp",
    "USER": "nobody",
    "LANG": "C.UTF-8",
    "MPLBACKEND": "Agg",
    "PYTHONUNBUFFERED": "1",
    "PYTHONUTF8": "1",
    "PYTHONDONTWRITEBYTECODE": "1",
    # Their default is a thread for each of the host's cores, which a large host would count against the limits.
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
}

_SCRIPT = Path(__file__).with_name("supervisor.sh").read_text("utf-8")
_SECONDS_TO_START_OR_END = 120
_WATCH_INTERVAL = 0.025
_STARTING, _RUNNING, _FACTS, _FILES = range(4)
# The kernel's own counts, which also tell of a refusal that the program caught, or that a child met.
_COUNTS: dict[Limit, str] = {"memory": r"^oom_kill [1-9]", "disk": r"^free 0$", "processes": r"^pids max [1-9]"}
# How the interpreters say that the kernel refused them something.
_COMPLAINTS: dict[Limit, str] = {
    "memory": r"^[\w.]*MemoryError\b|out of memory|allocation failed|Failed to allocate|Cannot allocate memory"
    r"|bad_alloc|Fatal process OOM|failed to map segment",
    "disk": r"No space left on device|\bENOSPC\b",
    "processes": r"^BlockingIOError: \[Errno 11\]|can't start new thread|spawn\w* .*EAGAIN",
}
_MOST_FILES = 1000
_LONGEST_NAME = 200  # bytes
# Hidden names are how a file becomes another program's settings. The rest can't be a name on every system.
_NOT_PLAIN = re.compile(r'(?:^|/)[./]|[\x00-\x1f\x7f-\x9f\\:*?"<>|\u202a-\u202e\u2066-\u2069\ud800-\udfff]')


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


@contextmanager
def staged(program: Program) -> Iterator[dict[str, Path]]:
    """The only host files that a box sees besides its interpreters, by their paths in it. They are read-only."""
    contents: dict[str, Path | bytes] = {f"{INPUT}/{name}": path for name, path in program.inputs.items()}
    contents |= {f"{INPUT}/{program.script}": program.code.encode("utf-8", "replace"), STANDARD_INPUT: program.stdin}
    contents |= {f"{OUTPUT}/{name}": content for name, content in (program.given_output or {}).items()}
    # The outer folder is private. What is inside must be readable by the box's user, who is not its owner.
    with scratch_folder() as folder:
        (folder / OUTPUT[1:]).mkdir()
        for place, content in contents.items():
            (path := folder / place[1:]).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, Path):
                path.hardlink_to(content)
            else:
                path.write_bytes(content)
        for path in folder.rglob("*"):
            path.chmod(0o755 if path.is_dir() else 0o644)
        yield {place: folder / place[1:] for place in (INPUT, STANDARD_INPUT, OUTPUT) if place not in program.scratch}


async def supervise(
    box: Sequence[str],
    interpreter: str,
    program: Program,
    limits: SandboxLimits,
    environment: Mapping[str, str] | None = None,
    watch: Callable[[int], Limit | None] = lambda _: None,
) -> Execution:
    """`box` is the command that starts `sh` in a box. `watch` tells from its process id if it has passed a limit."""
    transcript, pipe = _Transcript(limits), asyncio.subprocess.PIPE
    collect = OUTPUT if OUTPUT in program.scratch else ""
    command = [*box, "-c", _SCRIPT, "sh", transcript.mark.decode(), collect, interpreter, program.script]
    process = await asyncio.create_subprocess_exec(
        *command, stdin=pipe, stdout=pipe, stderr=pipe, env=environment, start_new_session=True
    )
    assert process.stdin and process.stdout and process.stderr
    reading = asyncio.gather(_pump(process.stdout, transcript.add), _pump(process.stderr, transcript.add_errors))
    try:
        while not transcript.limit and not (await asyncio.wait([reading], timeout=_WATCH_INTERVAL))[0]:
            transcript.check_time()
            if transcript.phase == _RUNNING and not transcript.limit:
                transcript.limit = watch(process.pid)
        if not transcript.limit:
            await process.wait()
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                process.kill()
        process.stdin.close()
        # The pipes close when the last process that holds them is gone.
        await reading
        await process.wait()
    return transcript.execution(whole=process.returncode == 0)


async def _pump(stream: asyncio.StreamReader, take: Callable[[bytes], None]) -> None:
    while chunk := await stream.read(MEGABYTE):
        take(chunk)


class _Transcript:
    def __init__(self, limits: SandboxLimits) -> None:
        self.mark = secrets.token_hex(16).encode()
        self.limit: Limit | None = None
        self._limits = limits
        self._printable = limits.output_kb * 1024
        self._parts = [bytearray()]
        self._began = [time.monotonic()]
        self._errors = bytearray()

    @property
    def phase(self) -> int:
        return len(self._parts) - 1

    def add(self, chunk: bytes) -> None:
        if self.limit:
            return
        part = self._parts[-1]
        part += chunk
        while self.phase < _FILES and (at := part.find(self.mark, -len(chunk) - len(self.mark))) >= 0:
            self._parts[-1:] = part[:at], (part := part[at + len(self.mark) :])
            self._began.append(time.monotonic())
        self._check_sizes()

    def add_errors(self, chunk: bytes) -> None:
        if not self.limit:
            self._errors += chunk
            self._check_sizes()

    def _check_sizes(self) -> None:
        # The end of what was read may be half a mark.
        if sum(map(len, self._parts[:_FACTS])) + len(self._errors) > self._printable + len(self.mark):
            self.limit = "output"
        # A sparse file takes no room in the box, and a tar has a header for each file.
        if sum(map(len, self._parts[_FACTS:])) > self._limits.disk_mb * MEGABYTE + 4096 * _MOST_FILES:
            self.limit = "disk"

    def check_time(self) -> None:
        spent = time.monotonic() - self._began[-1]
        if self.phase == _RUNNING and spent > self._limits.seconds:
            self.limit = self.limit or "time"
        elif self.phase != _RUNNING and spent > _SECONDS_TO_START_OR_END:
            raise SandboxError(tr("The sandbox gave no sign of life for {n} s.", n=_SECONDS_TO_START_OR_END))

    def execution(self, *, whole: bool) -> Execution:
        stderr = self._errors[: self._printable].decode("utf-8", "replace")
        if self.phase == _STARTING and not self.limit:
            raise SandboxError(" ".join(stderr.split())[:500] or tr("The sandbox ended before it started."))
        printed = self._parts[_RUNNING] if self.phase else b""
        began, ended, *_ = [*self._began[_RUNNING:], time.monotonic(), time.monotonic()]
        stopped = Execution(
            printed[: self._printable].decode("utf-8", "replace"), stderr, None, self.limit, ended - began
        )
        facts = self._parts[_FACTS].decode("ascii", "replace") if self.phase == _FILES else ""
        if self.limit or not (status := re.match(r"status (\d{1,3})\nalive (\d{1,9})\n", facts)):
            return stopped
        exit_code = int(status[1])
        limit = "processes" if int(status[2]) >= self._limits.processes - 1 else _limit_in(facts, _COUNTS)
        limit = limit or (_limit_in(stderr[-8000:], _COMPLAINTS) if exit_code else None)
        if exit_code or limit:
            return replace(stopped, exit_code=exit_code, limit=limit)
        unpacked = unpack(self._parts[_FILES], self._limits.disk_mb * MEGABYTE)
        if unpacked is None:
            return replace(stopped, exit_code=0, limit="disk")
        if not whole:
            return replace(stopped, stderr=f"{stderr}\nThe files in {OUTPUT} could not all be read.".lstrip())
        return replace(stopped, exit_code=0, files=unpacked[0], left_out=unpacked[1])


def _limit_in(text: str, signs: dict[Limit, str]) -> Limit | None:
    return next((limit for limit, sign in signs.items() if re.search(sign, text, re.MULTILINE)), None)


def unpack(archive: bytes | bytearray, most_bytes: int) -> tuple[dict[str, bytes], tuple[str, ...]] | None:
    """The regular files of the tar that a box sends, and the names of the rest.

    Nothing in it is trusted, and nothing is extracted. None where it is damaged, or has too many files or bytes.
    """
    files: dict[str, bytes] = {}
    left_out: list[str] = []
    if not archive:
        return {}, ()
    try:
        with tarfile.open(fileobj=io.BytesIO(archive), mode="r:", encoding="utf-8") as tar:
            for count, member in enumerate(tar):
                most_bytes -= member.size
                if count > _MOST_FILES or most_bytes < 0:
                    return None
                name = member.name.removeprefix("./")
                is_plain = not _NOT_PLAIN.search(name) and 0 < len(name.encode()) <= _LONGEST_NAME
                if member.isreg() and is_plain and (content := tar.extractfile(member)):
                    files[name] = content.read()
                elif not member.isdir():
                    left_out.append(name.encode("utf-8", "replace").decode()[:_LONGEST_NAME])
    except tarfile.TarError:
        return None
    if any(str(folder) in files for name in files for folder in PurePosixPath(name).parents):
        return None
    return dict(sorted(files.items())), tuple(sorted(left_out))
