"""The only host files that a box sees besides its interpreters: a folder that is made for one execution."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from cotejar.core.scratch import scratch_folder
from cotejar.sandbox.contract import INPUT, OUTPUT, STANDARD_INPUT, Program

PROGRAM_STEM = "_program"
_IS_MODULE = re.compile(r"^(?:import\s.*[\"']|import\s*\{|export\s)", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Stage:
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
            _put(folder / place[1:], content)
        for path in folder.rglob("*"):
            path.chmod(0o755 if path.is_dir() else 0o644)
        scratch = tuple(place for place in (OUTPUT, "/tmp", "/dev/shm") if place not in places)
        yield Stage({place: folder / place[1:] for place in places}, script, scratch)


def _ending(program: Program) -> str:
    if program.language == "node":
        return ".mjs" if _IS_MODULE.search(program.code) else ".js"
    return ".py" if program.language == "python" else ".sh"


def _put(path: Path, content: Path | bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, Path):
        os.link(content, path)
    else:
        path.write_bytes(content)
