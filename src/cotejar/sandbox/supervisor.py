"""The host's half of `supervisor.sh`: starts a box, reads what it prints, and ends it at a limit."""

import asyncio
import io
import re
import secrets
import tarfile
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from cotejar.errors import SandboxError
from cotejar.messages import tr
from cotejar.sandbox.base import MEGABYTE, OUTPUT, Execution, Limit, SandboxLimits, Stage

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
# How the interpreters say that the kernel refused them something.
_COMPLAINTS: dict[Limit, re.Pattern[str]] = {
    "memory": re.compile(
        r"^[\w.]*MemoryError\b|out of memory|allocation failed|Failed to allocate|Cannot allocate memory|bad_alloc"
        r"|Fatal process OOM|failed to map segment",
        re.MULTILINE,
    ),
    "disk": re.compile(r"No space left on device|\bENOSPC\b"),
    "processes": re.compile(r"^BlockingIOError: \[Errno 11\]|can't start new thread|spawn\w* .*EAGAIN", re.MULTILINE),
}
_MOST_FILES = 1000
_LONGEST_NAME = 200  # bytes
# Hidden names are how a file becomes another program's settings. The rest can't be a name on every system.
_NOT_PLAIN = re.compile(r'(?:^|/)[./]|[\x00-\x1f\x7f-\x9f\\:*?"<>|\u202a-\u202e\u2066-\u2069\ud800-\udfff]')

# The limit that the box with this process id has passed, if any.
Watch = Callable[[int], Limit | None]


async def supervise(
    box: Sequence[str],
    interpreter: str,
    stage: Stage,
    limits: SandboxLimits,
    *,
    environment: Mapping[str, str] | None,
    watch: Watch | None = None,
) -> Execution:
    """`box` is the command that starts `sh` in a box."""
    transcript = _Transcript(limits)
    collect = OUTPUT if OUTPUT in stage.scratch else ""
    command = [*box, "-c", _SCRIPT, "sh", transcript.mark.decode(), collect, interpreter, stage.script]
    async with _started(command, environment) as process:
        assert process.stdout and process.stderr
        reading = asyncio.gather(_pump(process.stdout, transcript.add), _pump(process.stderr, transcript.add_errors))
        try:
            while not transcript.limit and not (await asyncio.wait([reading], timeout=_WATCH_INTERVAL))[0]:
                transcript.check_time()
                if watch and transcript.phase == _RUNNING and not transcript.limit:
                    transcript.limit = watch(process.pid)
        finally:
            reading.cancel()
            await asyncio.gather(reading, return_exceptions=True)
        if not transcript.limit:
            await process.wait()
    return transcript.execution(whole=process.returncode == 0)


@asynccontextmanager
async def _started(
    command: list[str], environment: Mapping[str, str] | None
) -> AsyncIterator[asyncio.subprocess.Process]:
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        *command, stdin=pipe, stdout=pipe, stderr=pipe, env=environment, start_new_session=True
    )
    try:
        yield process
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                process.kill()
        # The pipes close when the last process that holds them is gone.
        assert process.stdin and process.stdout and process.stderr
        process.stdin.close()
        await asyncio.gather(*(_pump(stream, lambda _: None) for stream in (process.stdout, process.stderr)))
        await process.wait()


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
        limit = "processes" if int(status[2]) >= self._limits.processes - 1 else _limit_in(facts)
        if exit_code and not limit:
            limit = next((name for name, words in _COMPLAINTS.items() if words.search(stderr[-8000:])), None)
        if exit_code or limit:
            return replace(stopped, exit_code=exit_code, limit=limit)
        unpacked = unpack(self._parts[_FILES], self._limits.disk_mb * MEGABYTE)
        if unpacked is None:
            return replace(stopped, exit_code=0, limit="disk")
        if not whole:
            return replace(stopped, stderr=f"{stderr}\nThe files in {OUTPUT} could not all be read.".lstrip())
        return replace(stopped, exit_code=0, files=unpacked.files, left_out=unpacked.left_out)


def _limit_in(facts: str) -> Limit | None:
    """The kernel's own counts, which also tell of a refusal that the program caught, or that a child met."""
    signs: dict[Limit, str] = {"memory": r"^oom_kill [1-9]", "disk": r"^free 0$", "processes": r"^pids max [1-9]"}
    return next((limit for limit, sign in signs.items() if re.search(sign, facts, re.MULTILINE)), None)


@dataclass(frozen=True, slots=True)
class Unpacked:
    files: dict[str, bytes]
    left_out: tuple[str, ...]


def unpack(archive: bytes | bytearray, most_bytes: int) -> Unpacked | None:
    """The regular files of the tar that a box sends. Nothing in it is trusted, and nothing is extracted.

    None where there are too many files or bytes, or the tar is damaged.
    """
    files: dict[str, bytes] = {}
    left_out: list[str] = []
    if not archive:
        return Unpacked({}, ())
    try:
        with tarfile.open(fileobj=io.BytesIO(archive), mode="r:", encoding="utf-8") as tar:
            for count, member in enumerate(tar):
                most_bytes -= member.size
                if count > _MOST_FILES or most_bytes < 0:
                    return None
                name = member.name.removeprefix("./")
                if member.isreg() and _is_plain(name) and (content := tar.extractfile(member)):
                    files[name] = content.read()
                elif not member.isdir():
                    left_out.append(name.encode("utf-8", "replace").decode()[:_LONGEST_NAME])
    except tarfile.TarError:
        return None
    if any(str(folder) in files for name in files for folder in PurePosixPath(name).parents):
        return None
    return Unpacked(dict(sorted(files.items())), tuple(sorted(left_out)))


def _is_plain(name: str) -> bool:
    return bool(name) and not _NOT_PLAIN.search(name) and len(name.encode()) <= _LONGEST_NAME
