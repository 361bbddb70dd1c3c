"""The two sandboxes, bubblewrap and Docker. One is known to work once something has run in it."""

import asyncio
import hashlib
import logging
import os
import secrets
import shutil
import site
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Literal, get_args

import psutil

from cotejar.errors import InputError, SandboxError
from cotejar.messages import joined, listed, tr, trc
from cotejar.sandbox import base
from cotejar.sandbox.base import INPUT, MEGABYTE, Execution, Language, Limit, Program, SandboxLimits, staged, supervise
from cotejar.util.extras import how_to_install

log = logging.getLogger(__name__)

SandboxName = Literal["auto", "bubblewrap", "docker"]
BACK_ENDS = ("bubblewrap", "docker")
LIBRARIES = ("pandas", "matplotlib", "openpyxl")
DOCKERFILE = Path(__file__).with_name("Dockerfile")

_NOBODY = 65534
_PROBE = f"""
node --version | {{ read -r version && echo "node ${{version#v}}"; }}
"${{PYTHON:-python3}}" - {" ".join(LIBRARIES)} <<END
import importlib.metadata, platform, sys
print("python", platform.python_version())
for name in sys.argv[1:]:
    for found in importlib.metadata.distributions(name=name):
        print(name, found.version)
END
"""
_NEEDS = tr("It needs version 0.8 or later and user namespaces, for which Ubuntu 24.04 wants an AppArmor profile.")
_INSTALLERS = {
    "apt-get": "sudo apt-get install bubblewrap",
    "dnf": "sudo dnf install bubblewrap",
    "pacman": "sudo pacman -S bubblewrap",
    "zypper": "sudo zypper install bubblewrap",
    "apk": "sudo apk add bubblewrap util-linux",
}
# Folder by folder, since people keep their own work in places such as /usr/src.
_SYSTEM = [
    *("/bin", "/lib", "/lib64", "/usr/libexec", "/usr/share"),
    *("/etc/alternatives", "/etc/fonts", "/etc/ld.so.cache", "/etc/localtime", "/etc/matplotlibrc"),
]
# RLIMIT_DATA counts the stacks and heaps that an interpreter reserves and may never use.
_RESERVED_MB = {"python": 64, "node": 128, "sh": 128}
_SECONDS_TO_ANSWER, _SECONDS_TO_BUILD = 30, 3600
# The client would copy these from its own settings into the container, passwords included.
_PROXIES = [f"{kind}_proxy" for kind in ("http", "https", "ftp", "all", "no")]
_NO_PROXIES = dict.fromkeys([*_PROXIES, *map(str.upper, _PROXIES)], "")
_RUN_WHEN_INPUT_ENDS = "import subprocess, sys; sys.stdin.read(); subprocess.run(sys.argv[1:], timeout=60)"
# Prints the limits that the kernel has for the box: under cgroup v2, with or without its own namespace, or under v1.
_SHOW_LIMITS = """
cd /sys/fs/cgroup || exit
while IFS=: read -r id _ path; do [ "$id" = 0 ] && cd ".$path"; done </proc/self/cgroup
for file in memory.max memory/memory.limit_in_bytes pids.max pids/pids.max; do
    read -r most <$file && echo "${file%%[./]*} $most"
done
"""


class Sandbox(ABC):
    name: str
    identity: str  # what tells its interpreters and libraries from those of another sandbox of its name
    versions: dict[str, str]  # of those that it has

    @abstractmethod
    async def run(self, program: Program, limits: SandboxLimits) -> Execution:
        """However this ends, no process of the program is left. A box that won't start is a `SandboxError`."""

    @property
    def languages(self) -> list[Language]:
        return [language for language in get_args(Language) if language in self.versions]

    @property
    def lacking(self) -> str | None:
        """What to install, where bubblewrap has not all the libraries that the Docker image has."""
        missing = [name for name in LIBRARIES if name not in self.versions]
        if not missing or self.name != "bubblewrap":
            return None
        lack = tr("Programs can't use {libraries} without the extra cotejar[code]: {how}")
        return lack.format(libraries=", ".join(missing), how=how_to_install("code"))


async def open_sandbox(name: SandboxName = "auto", image: str | None = None) -> Sandbox:
    if name not in ("auto", *BACK_ENDS):
        raise InputError(tr("--sandbox must be auto, bubblewrap or docker."))
    if image and name == "bubblewrap":
        raise InputError(tr("--sandbox-image names a Docker image, so it can't go with --sandbox bubblewrap."))
    tried = ("docker",) if image else BACK_ENDS if name == "auto" else (name,)
    problems = tr("Code runs only in a sandbox, and none can be used.")
    for back_end in tried:
        try:
            return await probe(back_end, image)
        except SandboxError as error:
            problems += f"\n  {back_end}: " + joined(" ", filter(None, [str(error), "" if image else advice(back_end)]))
    raise SandboxError(problems)


async def probe(back_end: str, image: str | None = None, *, build: bool = True) -> Sandbox:
    sandbox = Bubblewrap() if back_end == "bubblewrap" else await Docker.open(image, build=build)
    execution = await sandbox.run(Program(_PROBE, "sh"), SandboxLimits())
    lines = [line.split() for line in execution.stdout.splitlines()]
    sandbox.versions = {line[0]: line[1] for line in lines if len(line) == 2}
    if not sandbox.languages:
        raise SandboxError(tr("Neither python3 nor node runs in it."))
    return sandbox


def advice(back_end: str) -> str:
    """What makes a back end usable on this system."""
    if sys.platform != "linux":
        return tr("Install Docker Desktop and start it.") if back_end == "docker" else ""
    if back_end == "docker":
        return "" if shutil.which("docker") else tr("Install Docker Engine from your system's packages.")
    if shutil.which("bwrap"):
        return _NEEDS
    command = next((command for tool, command in _INSTALLERS.items() if shutil.which(tool)), None)
    return tr("Install it: {command}", command=command) if command else tr("Install your system's bubblewrap package.")


class Bubblewrap(Sandbox):
    """A box of Linux namespaces, which borrows this installation's Python and libraries read-only."""

    name = "bubblewrap"

    def __init__(self) -> None:
        if sys.platform != "linux":
            raise SandboxError(tr("It runs only on Linux."))
        self._bwrap, self._prlimit = _installed("bwrap"), _installed("prlimit")
        self._setpriv = _installed("setpriv") if os.geteuid() == 0 else None
        node = shutil.which("node")
        # Not the environment's own python, which is a chain of links through folders that the box doesn't have.
        python = os.path.realpath(sys.executable)
        self._interpreters = {"python": python, "node": os.path.realpath(node) if node else "node", "sh": "sh"}
        packages = [*site.getsitepackages(), *([site.getusersitepackages()] if site.ENABLE_USER_SITE else [])]
        prefixes = ("/usr", "/usr/local", sys.base_prefix, os.path.realpath(sys.base_prefix))
        installed = [Path(prefix, part) for prefix in prefixes for part in ("bin", "lib", "lib64")]
        programs = [path for path in self._interpreters.values() if "/" in path]
        self._borrowed = _outermost([*_SYSTEM, *installed, *packages, *programs])
        # What a virtual environment leaves out stays out, with the start-up hooks that slow every Python there.
        self._covered = _outermost(set(site.getsitepackages([sys.base_prefix])) - set(packages))
        self._environment = base.ENVIRONMENT | {
            "PATH": ":".join(dict.fromkeys([*map(os.path.dirname, programs), "/usr/bin", "/bin"])),
            "PYTHON": python,
            "PYTHONHOME": sys.base_prefix,
            "PYTHONPATH": ":".join(packages),
        }
        self.identity = repr(self._interpreters)

    async def run(self, program: Program, limits: SandboxLimits) -> Execution:
        data = (limits.memory_mb + _RESERVED_MB[program.language]) * MEGABYTE
        rlimits = [f"--data={data}", f"--nproc={limits.processes + base.SUPERVISOR_PROCESSES}", "--core=0"]
        watch = partial(_over, limits)
        with staged(program) as mounts:
            box = [*self._without_root(mounts), *self._box(program, mounts, limits), self._prlimit, *rlimits, "/bin/sh"]
            # Even after --clearenv, the box could read the environment that bwrap was started with.
            return await supervise(box, self._interpreters[program.language], program, limits, {}, watch)

    def _box(self, program: Program, mounts: dict[str, Path], limits: SandboxLimits) -> list[str]:
        command = [self._bwrap, "--unshare-all", "--unshare-user", "--disable-userns", "--as-pid-1", "--new-session"]
        command += ["--die-with-parent", "--cap-drop", "ALL", "--uid", str(_NOBODY), "--gid", str(_NOBODY)]
        command += ["--hostname", "sandbox", "--proc", "/proc", "--dev", "/dev"]
        for folder in program.scratch:
            command += ["--size", str(limits.disk_mb * MEGABYTE), "--tmpfs", folder]
        for place, path in ({path: path for path in self._borrowed} | mounts).items():
            command += ["--ro-bind", str(path), str(place)]
        for path in self._covered:
            command += ["--tmpfs", str(path), "--remount-ro", str(path)]
        for name, value in self._environment.items():
            command += ["--setenv", name, value]
        return [*command, "--remount-ro", "/dev", "--remount-ro", "/", "--chdir", INPUT]

    def _without_root(self, mounts: dict[str, Path]) -> list[str]:
        """A box that root starts is still root's to the kernel, whatever its uid says, and has no process limit.

        So a first box shows the same files to `nobody`, who could not reach them in /root, and starts the second.
        """
        if not self._setpriv:
            return []
        # bwrap may not signal another user's processes, but they all end with their process namespace.
        command = [self._bwrap, "--die-with-parent", "--unshare-pid", "--dev", "/dev", "--dir", "/tmp"]
        # The second box may mount its /proc only if one is mounted here with nothing covered.
        command += ["--proc", "/proc", "--bind", "/proc", "/uncovered-proc"]
        for path in _outermost([*self._borrowed, *mounts.values(), self._bwrap]):
            command += ["--dir", str(path.parent), "--ro-bind", str(path), str(path)]
        return [*command, self._setpriv, f"--reuid={_NOBODY}", f"--regid={_NOBODY}", "--clear-groups"]


def _installed(program: str) -> str:
    if path := shutil.which(program):
        return path
    raise SandboxError(tr("{program} is not installed.", program=program))


def _outermost(paths: Iterable[str | Path]) -> list[Path]:
    existing = {Path(path) for path in paths if Path(path).exists()}
    return sorted(path for path in existing if existing.isdisjoint(path.parents))


def _over(limits: SandboxLimits, pid: int) -> Limit | None:
    """RLIMIT_DATA is for one process and misses shared memory, so the sum is watched too."""
    try:
        processes = psutil.Process(pid).children(recursive=True)
    except psutil.Error:
        return None
    # The proportional size counts once the pages that forks share, but takes longer to read.
    is_over = all(_used(processes, proportional) > limits.memory_mb * MEGABYTE for proportional in (False, True))
    return "memory" if is_over else None


def _used(processes: list[psutil.Process], proportional: bool) -> int:
    total = 0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            size = process.memory_info().rss
            with suppress(psutil.AccessDenied):
                size = process.memory_full_info().pss if proportional else size
            total += size
    return total


def default_image() -> str:
    return f"cotejar-sandbox:{hashlib.sha256(DOCKERFILE.read_bytes()).hexdigest()[:12]}"


class ImageNotBuilt(SandboxError):
    """The engine answers, and the default image has yet to be built."""


class Docker(Sandbox):
    name = "docker"

    def __init__(self, client: str, image_id: str) -> None:
        self._client = client
        self.identity = image_id

    @classmethod
    async def open(cls, image: str | None = None, *, build: bool = True) -> "Docker":
        if not (await _ask(client := _installed("docker"), "version", "--format", "{{.Server.Version}}"))[0]:
            raise SandboxError(tr("Its engine is not running, or this user may not use it."))
        inspect = ("image", "inspect", "--format", "{{.Id}}", "--", image or default_image())
        found, image_id = await _ask(client, *inspect)
        if found:
            await (docker := cls(client, image_id.splitlines()[-1])).check_limits()
            return docker
        if image:
            raise SandboxError(tr("The engine has no image {image!r}. Pull or build it first.", image=image))
        if not build:
            raise ImageNotBuilt(tr("Its image is built on first use."))
        log.warning(tr("Building the sandbox's image, once. It takes a few minutes."))
        arguments = ("build", "--force-rm", "--tag", default_image(), "-")
        built, said = await _ask(client, *arguments, stdin=DOCKERFILE.read_bytes(), seconds=_SECONDS_TO_BUILD)
        if not built:
            raise SandboxError(tr("Its image could not be built: {said}", said=" ".join(said.split())[-400:]))
        return await cls.open(build=False)

    async def run(self, program: Program, limits: SandboxLimits) -> Execution:
        container = f"cotejar-{secrets.token_hex(8)}"
        # Killing the client leaves a container running. The guardian is a process, so it outlives a kill -9.
        guard = sys.executable, "-IS", "-c", _RUN_WHEN_INPUT_ENDS, self._client, "rm", "--force", "--volumes", container
        pipe, nowhere = asyncio.subprocess.PIPE, asyncio.subprocess.DEVNULL
        with staged(program) as mounts:
            guardian = await asyncio.create_subprocess_exec(
                *guard, stdin=pipe, stdout=nowhere, stderr=nowhere, start_new_session=True
            )
            try:
                interpreter = "python3" if program.language == "python" else program.language
                return await supervise(self._box(container, program, mounts, limits), interpreter, program, limits)
            finally:
                await guardian.communicate(b"\n")

    async def check_limits(self) -> None:
        """An engine without cgroups, as a rootless one on cgroup v1 is, takes the flags and ignores them."""
        limits = SandboxLimits()
        held = (await self.run(Program(_SHOW_LIMITS, "sh"), limits)).stdout.splitlines()
        wanted = {
            trc("limit", "memory"): f"memory {limits.memory_mb * MEGABYTE}",
            trc("limit", "processes"): f"pids {limits.processes + base.SUPERVISOR_PROCESSES}",
        }
        if ignored := [name for name, line in wanted.items() if line not in held]:
            unlimited = tr(
                "Its engine doesn't limit a container's {resources}. Rootless Docker needs cgroup v2 and systemd for "
                "that; bubblewrap doesn't."
            )
            raise SandboxError(unlimited.format(resources=listed(ignored, "or")))

    def _box(self, container: str, program: Program, mounts: dict[str, Path], limits: SandboxLimits) -> list[str]:
        command = [self._client, "run", "--interactive", "--rm", f"--name={container}", "--label=cotejar"]
        command += ["--network=none", "--read-only", "--cap-drop=ALL", "--security-opt=no-new-privileges"]
        command += [f"--user={_NOBODY}:{_NOBODY}", "--hostname=sandbox", "--log-driver=none", "--no-healthcheck"]
        command += [f"--memory={limits.memory_mb}m", f"--memory-swap={limits.memory_mb}m", "--ulimit=core=0"]
        command += [
            f"--pids-limit={limits.processes + base.SUPERVISOR_PROCESSES}",
            "--init=false",
            f"--workdir={INPUT}",
        ]
        command += [f"--tmpfs={folder}:size={limits.disk_mb}m,mode=1777,exec" for folder in program.scratch]
        for place, path in mounts.items():
            source = str(path).replace('"', '""')  # a mount is a line of CSV
            command.append(f'--mount=type=bind,"source={source}",target={place},readonly')
        command += [f"--env={name}={value}" for name, value in (base.ENVIRONMENT | _NO_PROXIES).items()]
        return [*command, "--entrypoint=/bin/sh", self.identity]


async def _ask(*command: str, stdin: bytes = b"\n", seconds: float = _SECONDS_TO_ANSWER) -> tuple[bool, str]:
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(*command, stdin=pipe, stdout=pipe, stderr=asyncio.subprocess.STDOUT)
    try:
        said, _ = await asyncio.wait_for(process.communicate(stdin), seconds)
    except TimeoutError:
        return False, tr("no answer in {seconds} s", seconds=seconds)
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    return process.returncode == 0, said.decode("utf-8", "replace").strip()
