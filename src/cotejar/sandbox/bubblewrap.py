"""A box of Linux namespaces, which borrows this installation's Python and libraries read-only."""

import os
import shutil
import site
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil

from cotejar.errors import SandboxError
from cotejar.messages import tr
from cotejar.sandbox.base import INPUT, MEGABYTE, NOBODY, Execution, Limit, Program, SandboxLimits, Stage, staged
from cotejar.sandbox.supervisor import ENVIRONMENT, SUPERVISOR_PROCESSES, supervise

# Folder by folder, since people keep their own work in places such as /usr/src.
_SYSTEM = [
    *("/bin", "/lib", "/lib64", "/usr/libexec", "/usr/share"),
    *("/etc/alternatives", "/etc/fonts", "/etc/ld.so.cache", "/etc/localtime", "/etc/matplotlibrc"),
]
# RLIMIT_DATA counts the stacks and heaps that an interpreter reserves and may never use.
_RESERVED_MB = {"python": 64, "node": 128, "sh": 128}


class Bubblewrap:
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
        self._packages = [*site.getsitepackages(), *([site.getusersitepackages()] if site.ENABLE_USER_SITE else [])]
        prefixes = ("/usr", "/usr/local", sys.base_prefix, os.path.realpath(sys.base_prefix))
        installed = [Path(prefix, part) for prefix in prefixes for part in ("bin", "lib", "lib64")]
        programs = [path for path in self._interpreters.values() if "/" in path]
        self._borrowed = _outermost([*_SYSTEM, *installed, *self._packages, *programs])
        # What a virtual environment leaves out stays out, with the start-up hooks that slow every Python there.
        left_out = set(site.getsitepackages([sys.base_prefix])) - set(self._packages)
        self._covered = _outermost(left_out)
        self._environment = ENVIRONMENT | {
            "PATH": ":".join(dict.fromkeys([*map(os.path.dirname, programs), "/usr/bin", "/bin"])),
            "PYTHON": python,
            "PYTHONHOME": sys.base_prefix,
            "PYTHONPATH": ":".join(self._packages),
        }
        self.identity = repr(self._interpreters)

    async def run(self, program: Program, limits: SandboxLimits) -> Execution:
        data = (limits.memory_mb + _RESERVED_MB[program.language]) * MEGABYTE
        rlimits = [f"--data={data}", f"--nproc={limits.processes + SUPERVISOR_PROCESSES}", "--core=0"]
        with staged(program) as stage:
            box = [*self._without_root(stage), *self._box(stage, limits), self._prlimit, *rlimits, "/bin/sh"]
            interpreter = self._interpreters[program.language]
            # Even after --clearenv, the box could read the environment that bwrap was started with.
            return await supervise(box, interpreter, stage, limits, environment={}, watch=partial(_over, limits))

    def _box(self, stage: Stage, limits: SandboxLimits) -> list[str]:
        command = [self._bwrap, "--unshare-all", "--unshare-user", "--disable-userns", "--as-pid-1", "--new-session"]
        command += ["--die-with-parent", "--cap-drop", "ALL", "--uid", str(NOBODY), "--gid", str(NOBODY)]
        command += ["--hostname", "sandbox", "--proc", "/proc", "--dev", "/dev"]
        for folder in stage.scratch:
            command += ["--size", str(limits.disk_mb * MEGABYTE), "--tmpfs", folder]
        for place, path in ({path: path for path in self._borrowed} | stage.mounts).items():
            command += ["--ro-bind", str(path), str(place)]
        for path in self._covered:
            command += ["--tmpfs", str(path), "--remount-ro", str(path)]
        for name, value in self._environment.items():
            command += ["--setenv", name, value]
        return [*command, "--remount-ro", "/dev", "--remount-ro", "/", "--chdir", INPUT]

    def _without_root(self, stage: Stage) -> list[str]:
        """A box that root starts is still root's to the kernel, whatever its uid says, and has no process limit.

        So a first box shows the same files to `nobody`, who could not reach them in /root, and starts the second.
        """
        if not self._setpriv:
            return []
        # bwrap may not signal another user's processes, but they all end with their process namespace.
        command = [self._bwrap, "--die-with-parent", "--unshare-pid", "--dev", "/dev", "--dir", "/tmp"]
        # The second box may mount its /proc only if one is mounted here with nothing covered.
        command += ["--proc", "/proc", "--bind", "/proc", "/uncovered-proc"]
        for path in _outermost([*self._borrowed, *stage.mounts.values(), self._bwrap]):
            command += ["--dir", str(path.parent), "--ro-bind", str(path), str(path)]
        return [*command, self._setpriv, f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]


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
