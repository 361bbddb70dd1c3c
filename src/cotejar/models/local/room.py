"""Whether this machine can run a model, asked before it is downloaded."""

import shutil
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import psutil

from cotejar.core.errors import InputError, StorageError
from cotejar.core.phrases import Phrase
from cotejar.models.local.builtin import Builtin

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def check_library() -> None:
    if find_spec("xllamacpp") is None:
        raise InputError(
            "The embedded model needs xllamacpp, which is not installed: it has no build for Windows on ARM or for "
            "Alpine Linux. Use a hosted model, or one on a server of your own, such as --model ollama:NAME."
        )


def check_memory(model: Builtin) -> None:
    total = psutil.virtual_memory().total
    with suppress(OSError, ValueError):  # it says "max" where there is none
        total = min(total, int(_CONTAINER_LIMIT.read_text("ascii")))
    if (has := total / 1e9) < model.memory_gb:
        raise StorageError(
            Phrase(
                f"{model.repository} needs {model.memory_gb} GB of memory, and there are {has:.1f}.{model.lighter}",
                f"{model.repository} necesita {model.memory_gb} GB de memoria, y hay {has:.1f}.",
            )
        )


def check_disk(model: Builtin, needs: Mapping[str, tuple[Path, float]]) -> None:
    """`needs` has a folder and its gigabytes, by the variable that moves it. Folders on one disk add up."""
    by_disk: dict[int, float] = defaultdict(float)
    for variable, (folder, gigabytes) in needs.items():
        nearest = next(path for path in (folder.absolute(), *folder.absolute().parents) if path.exists())
        by_disk[nearest.stat().st_dev] += gigabytes
        needed, free = by_disk[nearest.stat().st_dev], shutil.disk_usage(nearest).free / 1e9
        if free < needed:
            raise StorageError(
                Phrase(
                    f"{model.repository} needs {needed:.1f} GB on the disk of {folder}, which has {free:.1f} free. "
                    f"Make room, or set {variable} to a folder on another disk.{model.lighter}",
                    f"{model.repository} necesita {needed:.1f} GB de disco, y hay {free:.1f} libres.",
                )
            )
