"""From what follows `local:` to a GGUF file on disk, downloading and converting once."""

import hashlib
import logging
import re
import shutil
import sys
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import psutil
from filelock import FileLock

from cotejar.errors import CotejarError, InputError, StorageError
from cotejar.messages import tr, trc
from cotejar.models import hub
from cotejar.models.hub import cache_folder
from cotejar.util.files import replacing

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")

_HUB_TARGET = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?::(.+\.gguf))?")
_SHARD = re.compile(r"-(\d{5})-of-\d{5}\.gguf$")
_QUANTISATIONS = {8: "q8_0", 4: "q4_k_m"}  # the preferred one first

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Builtin:
    """An embedded model that has a short name."""

    name: str  # as --model spells it
    repository: str
    bits: int
    download_gb: float
    file_gb: float
    memory_gb: float

    @property
    def identity(self) -> str:
        """Part of the ledger's keys."""
        return self.repository if self.bits == 8 else f"{self.repository} at {self.bits} bits"

    @property
    def stored_bits(self) -> int:
        """On Windows the binding's library exports no quantiser."""
        return 8 if sys.platform == "win32" else self.bits

    @property
    def lighter(self) -> str:
        """A sentence to add to a message."""
        advice = tr(" For a smaller model, of {size} GB, pass --model {name}.", size=SMALL.download_gb, name=SMALL.name)
        return "" if self is SMALL else advice


DEFAULT = Builtin("local", "HuggingFaceTB/SmolLM3-3B", 4, download_gb=6.2, file_gb=1.9, memory_gb=4.0)
SMALL = Builtin("local:small", "HuggingFaceTB/SmolLM2-1.7B-Instruct", 8, download_gb=3.4, file_gb=1.8, memory_gb=3.5)


def builtin(target: str) -> Builtin | None:
    """By what follows `local:`. A folder of models that is named like one is still that folder."""
    if target.lower() == "small" and not _weights_in(Path(target)):
        return SMALL
    return None if target else DEFAULT


def identity(target: str) -> str:
    """What tells these weights from others, without reading them. Refuses a target that can name none."""
    if model := builtin(target):
        return model.identity
    path = Path(target).expanduser()
    if path.exists():
        files = _weights_in(path) if path.is_dir() else [path]
        stamps = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
        return hashlib.sha256(repr(stamps).encode()).hexdigest()[:16]
    if not (_HUB_TARGET.fullmatch(target) and (":" in target or not target.endswith(".gguf"))):
        raise InputError(
            tr("{target!r} is no file or folder, and no hub model (ORG/REPO or ORG/REPO:FILE.gguf).", target=target)
        )
    return target


def ensure_gguf(target: str) -> Path:
    if model := builtin(target):
        return _converted(model.repository, lambda: _download_builtin(model), model.stored_bits)
    name = identity(target)
    path = Path(target).expanduser()
    if not path.exists():
        repository, _, file = name.partition(":")
        return _from_hub(repository, file)
    if not path.is_dir():
        return path
    if files := [file.name for file in path.glob("*.gguf")]:
        return path / _choose(files, f"local:{path / 'FILE.gguf'}")
    if not any(path.glob("*.safetensors")):
        raise InputError(tr("{path} holds no .gguf or .safetensors file.", path=path))
    return _converted(name, lambda: path)


def converted_path(model: Builtin) -> Path:
    return _converted_path(model.repository, model.stored_bits)


def check_library() -> None:
    if find_spec("xllamacpp") is None:
        raise InputError(
            tr(
                "The embedded model needs xllamacpp, which is not installed: it has no build for Windows on "
                "ARM or for Alpine Linux. Use a hosted model, or one on a server of your own, such as "
                "--model ollama:NAME."
            )
        )


def check_memory(model: Builtin) -> None:
    total = psutil.virtual_memory().total
    with suppress(OSError, ValueError):  # it says "max" where there is none
        total = min(total, int(_CONTAINER_LIMIT.read_text("ascii")))
    if (has := total / 1e9) < model.memory_gb:
        message = tr("{model} needs {needed} GB of memory, and there are {has:.1f}.")
        raise StorageError(message.format(model=model.repository, needed=model.memory_gb, has=has) + model.lighter)


def gigabytes_to_fetch(model: Builtin) -> float:
    """Refuses a model that the disk has no room for. Folders on one disk add up."""
    missing = max(0.0, model.download_gb - hub.gigabytes_held(model.repository))
    needs = {"HF_HOME": (hub.folder(), missing), "COTEJAR_CACHE": (cache_folder(), model.file_gb)}
    by_disk: dict[int, float] = defaultdict(float)
    for variable, (folder, gigabytes) in needs.items():
        nearest = next(path for path in (folder.absolute(), *folder.absolute().parents) if path.exists())
        by_disk[nearest.stat().st_dev] += gigabytes
        needed, free = by_disk[nearest.stat().st_dev], shutil.disk_usage(nearest).free / 1e9
        if free < needed:
            message = tr(
                "{model} needs {needed:.1f} GB on the disk of {folder}, which has {free:.1f} free. "
                "Make room, or set {variable} to a folder on another disk."
            ).format(model=model.repository, needed=needed, folder=folder, free=free, variable=variable)
            raise StorageError(message + model.lighter)
    return missing


def _from_hub(repository: str, file: str) -> Path:
    # Remembered so that later runs need no network.
    choice = cache_folder() / f"{repository.replace('/', '--')}.choice"
    if not file and choice.exists():
        file = choice.read_text("utf-8")
    if file:
        return _download_gguf(repository, file)
    if (converted := _converted_path(repository)).exists():
        return converted
    files = hub.list_files(repository)
    if any(name.endswith(".safetensors") for name in files):
        return _converted(repository, lambda: _download_source(repository, files))
    file = _choose([name for name in files if name.endswith(".gguf")], f"local:{repository}:FILE.gguf")
    path = _download_gguf(repository, file)
    choice.parent.mkdir(parents=True, exist_ok=True)
    choice.write_text(file, "utf-8")
    return path


def _choose(files: list[str], how_to_name: str) -> str:
    whole = sorted(file for file in files if not (shard := _SHARD.search(file)) or int(shard[1]) == 1)
    for candidates in (whole, *([f for f in whole if kind in f.lower()] for kind in _QUANTISATIONS.values())):
        if len(candidates) == 1:
            return candidates[0]
    message = tr("Name the model's file, as {form}. GGUF files there: {files}.")
    raise InputError(message.format(form=how_to_name, files=", ".join(whole) or trc("files", "none")))


def _weights_in(folder: Path) -> list[Path]:
    return sorted([*folder.glob("*.gguf"), *folder.glob("*.safetensors")])


def _converted_path(name: str, bits: int = 8) -> Path:
    return cache_folder() / f"{name.replace('/', '--')}.{_QUANTISATIONS[bits]}.gguf"


def _converted(name: str, source: Callable[[], Path], bits: int = 8) -> Path:
    target = _converted_path(name, bits)
    if target.exists():
        return target
    from cotejar.models.embedded.conversion import convert

    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(target.with_suffix(".lock")):
            if not target.exists():
                with replacing(target) as draft:
                    convert(source(), draft, bits)
    except OSError as error:
        raise StorageError(
            tr("The model can't be converted into {folder}: {error}.", folder=target.parent, error=error)
        ) from None
    except CotejarError:
        raise
    except (ValueError, KeyError):
        raise InputError(tr("The model's files are damaged or incomplete, so it can't be converted.")) from None
    return target


def _download_builtin(model: Builtin) -> Path:
    if (missing := gigabytes_to_fetch(model)) > 0.1:
        message = tr("The first run downloads {model}, {size:.1f} GB, and converts it.")
        log.warning(message.format(model=model.repository, size=missing) + model.lighter)
    return _download_source(model.repository, hub.list_files(model.repository))


def _download_source(repository: str, files: list[str]) -> Path:
    from cotejar.models.embedded.conversion import SOURCE_FILES, read_settings

    for name in SOURCE_FILES:
        folder = hub.download(repository, name).parent
    read_settings(folder)
    for name in files:
        if name.endswith(".safetensors") and "/" not in name:
            hub.download(repository, name)
    return folder


def _download_gguf(repository: str, file: str) -> Path:
    if shard := _SHARD.search(file):
        for number in range(2, int(file[-10:-5]) + 1):
            hub.download(repository, f"{file[: shard.start(1)]}{number:05}{file[shard.end(1) :]}")
    return hub.download(repository, file)
