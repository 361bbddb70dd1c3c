"""Finds a sandbox that works, by running something in it, or says what to install."""

import shutil
import sys
from dataclasses import dataclass
from typing import Literal

from cotejar.errors import InputError, SandboxError
from cotejar.messages import joined, tr
from cotejar.sandbox.base import Language, Program, Sandbox, SandboxLimits
from cotejar.sandbox.bubblewrap import Bubblewrap
from cotejar.sandbox.docker import Docker
from cotejar.util.extras import how_to_install

SandboxName = Literal["auto", "bubblewrap", "docker"]
BACK_ENDS = ("bubblewrap", "docker")
LIBRARIES = ("pandas", "matplotlib", "openpyxl")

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
_INSTALLERS = {
    "apt-get": "sudo apt-get install bubblewrap",
    "dnf": "sudo dnf install bubblewrap",
    "pacman": "sudo pacman -S bubblewrap",
    "zypper": "sudo zypper install bubblewrap",
    "apk": "sudo apk add bubblewrap util-linux",
}


@dataclass(frozen=True, slots=True)
class ReadySandbox:
    sandbox: Sandbox
    versions: dict[str, str]  # of the interpreters and libraries that it has

    @property
    def languages(self) -> list[Language]:
        candidates: list[Language] = ["python", "node"]
        return [language for language in candidates if language in self.versions]

    @property
    def lacking(self) -> str | None:
        """What to install, where bubblewrap has not all the libraries that the Docker image has."""
        missing = [name for name in LIBRARIES if name not in self.versions]
        if not missing or self.sandbox.name != "bubblewrap":
            return None
        lack = tr("Programs can't use {libraries} without the extra cotejar[code]: {how}")
        return lack.format(libraries=", ".join(missing), how=how_to_install("code"))


async def open_sandbox(name: SandboxName = "auto", image: str | None = None) -> ReadySandbox:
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


async def probe(back_end: str, image: str | None = None, *, build: bool = True) -> ReadySandbox:
    sandbox = Bubblewrap() if back_end == "bubblewrap" else await Docker.open(image, build=build)
    if isinstance(sandbox, Docker):
        await sandbox.check_limits()
    execution = await sandbox.run(Program(_PROBE, "sh"), SandboxLimits())
    lines = [line.split() for line in execution.stdout.splitlines()]
    ready = ReadySandbox(sandbox, {line[0]: line[1] for line in lines if len(line) == 2})
    if not ready.languages:
        raise SandboxError(tr("Neither python3 nor node runs in it."))
    return ready


def advice(back_end: str) -> str:
    """What makes a back end usable on this system."""
    if sys.platform != "linux":
        return tr("Install Docker Desktop and start it.") if back_end == "docker" else ""
    if back_end == "docker":
        return "" if shutil.which("docker") else tr("Install Docker Engine from your system's packages.")
    if shutil.which("bwrap"):
        return tr(
            "It needs version 0.8 or later and user namespaces, for which Ubuntu 24.04 wants an AppArmor profile."
        )
    command = next((command for tool, command in _INSTALLERS.items() if shutil.which(tool)), None)
    return tr("Install it: {command}", command=command) if command else tr("Install your system's bubblewrap package.")
