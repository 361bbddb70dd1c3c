"""A box that is a Docker container."""

import asyncio
import csv
import hashlib
import io
import logging
import secrets
import shutil
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from cotejar.errors import SandboxError
from cotejar.messages import listed, tr, trc
from cotejar.sandbox.base import INPUT, MEGABYTE, NOBODY, Execution, Program, SandboxLimits, Stage, staged
from cotejar.sandbox.supervisor import ENVIRONMENT, SUPERVISOR_PROCESSES, supervise

log = logging.getLogger(__name__)

DOCKERFILE = Path(__file__).with_name("Dockerfile")
_INTERPRETERS = {"python": "python3", "node": "node", "sh": "sh"}
_SECONDS_TO_ANSWER, _SECONDS_TO_BUILD = 30, 3600
# The client would copy these from its own settings into the container, passwords included.
_PROXIES = [case(f"{kind}_proxy") for kind in ("http", "https", "ftp", "all", "no") for case in (str.lower, str.upper)]
_RUN_WHEN_INPUT_ENDS = "import subprocess, sys; sys.stdin.read(); subprocess.run(sys.argv[1:], timeout=60)"
# Prints the limits that the kernel has for the box: under cgroup v2, with or without its own namespace, or under v1.
_SHOW_LIMITS = """
cd /sys/fs/cgroup || exit
while IFS=: read -r id _ path; do [ "$id" = 0 ] && cd ".$path"; done </proc/self/cgroup
for file in memory.max memory/memory.limit_in_bytes pids.max pids/pids.max; do
    read -r most <$file && echo "${file%%[./]*} $most"
done
"""


def default_image() -> str:
    return f"cotejar-sandbox:{hashlib.sha256(DOCKERFILE.read_bytes()).hexdigest()[:12]}"


class ImageNotBuilt(SandboxError):
    """The engine answers, and the default image has yet to be built."""


class Docker:
    name = "docker"

    def __init__(self, client: str, image_id: str) -> None:
        self._client = client
        self.identity = image_id

    @classmethod
    async def open(cls, image: str | None = None, *, build: bool = True) -> "Docker":
        client = shutil.which("docker")
        if not client:
            raise SandboxError(tr("{program} is not installed.", program="docker"))
        if not (await _ask(client, "version", "--format", "{{.Server.Version}}"))[0]:
            raise SandboxError(tr("Its engine is not running, or this user may not use it."))
        inspect = ("image", "inspect", "--format", "{{.Id}}", "--", image or default_image())
        found, image_id = await _ask(client, *inspect)
        if found:
            return cls(client, image_id.splitlines()[-1])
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
        with staged(program) as stage:
            async with self._removed_afterwards(container):
                box = self._box(container, stage, limits)
                return await supervise(box, _INTERPRETERS[program.language], stage, limits, environment=None)

    async def check_limits(self) -> None:
        """An engine without cgroups, as a rootless one on cgroup v1 is, takes the flags and ignores them."""
        limits = SandboxLimits()
        held = (await self.run(Program(_SHOW_LIMITS, "sh"), limits)).stdout.splitlines()
        wanted = {
            trc("limit", "memory"): f"memory {limits.memory_mb * MEGABYTE}",
            trc("limit", "processes"): f"pids {limits.processes + SUPERVISOR_PROCESSES}",
        }
        if ignored := [name for name, line in wanted.items() if line not in held]:
            unlimited = tr(
                "Its engine doesn't limit a container's {resources}. Rootless Docker needs cgroup v2 and systemd for "
                "that; bubblewrap doesn't."
            )
            raise SandboxError(unlimited.format(resources=listed(ignored, "or")))

    def _box(self, container: str, stage: Stage, limits: SandboxLimits) -> list[str]:
        command = [self._client, "run", "--interactive", "--rm", f"--name={container}", "--label=cotejar"]
        command += ["--network=none", "--read-only", "--cap-drop=ALL", "--security-opt=no-new-privileges"]
        command += [f"--user={NOBODY}:{NOBODY}", "--hostname=sandbox", "--log-driver=none", "--no-healthcheck"]
        command += [f"--memory={limits.memory_mb}m", f"--memory-swap={limits.memory_mb}m", "--ulimit=core=0"]
        command += [f"--pids-limit={limits.processes + SUPERVISOR_PROCESSES}", "--init=false", f"--workdir={INPUT}"]
        command += [f"--tmpfs={folder}:size={limits.disk_mb}m,mode=1777,exec" for folder in stage.scratch]
        command += [f"--mount={_mount(path, place)}" for place, path in stage.mounts.items()]
        command += [f"--env={name}={value}" for name, value in (ENVIRONMENT | dict.fromkeys(_PROXIES, "")).items()]
        return [*command, "--entrypoint=/bin/sh", self.identity]

    @asynccontextmanager
    async def _removed_afterwards(self, container: str) -> AsyncIterator[None]:
        """Killing the client leaves a container running. This is a process of its own, so it outlives a kill -9."""
        nowhere = asyncio.subprocess.DEVNULL
        guardian = await asyncio.create_subprocess_exec(
            *(sys.executable, "-IS", "-c", _RUN_WHEN_INPUT_ENDS, self._client, "rm", "--force", "--volumes", container),
            stdin=asyncio.subprocess.PIPE,
            stdout=nowhere,
            stderr=nowhere,
            start_new_session=True,
        )
        try:
            yield
        finally:
            await guardian.communicate(b"\n")


def _mount(path: Path, place: str) -> str:
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow(["type=bind", f"source={path}", f"target={place}", "readonly"])
    return line.getvalue()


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
