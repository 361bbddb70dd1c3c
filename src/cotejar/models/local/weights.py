"""From what follows `local:` to a GGUF file on disk, downloading and converting once."""

import hashlib
import os
import re
import struct
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from cotejar.core.atomic import replacing
from cotejar.core.errors import CotejarError, InputError, StorageError
from cotejar.models.local import hub

DEFAULT_REPOSITORY = "HuggingFaceTB/SmolLM2-1.7B-Instruct"

_HUB_TARGET = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?::(.+\.gguf))?")
_SHARD = re.compile(r"-(\d{5})-of-\d{5}\.gguf$")
_PREFERRED_QUANTISATIONS = ("q8_0", "q4_k_m")


def cache_folder() -> Path:
    return Path(os.environ.get("COTEJAR_CACHE") or user_cache_path("cotejar"))


def default_weights() -> Path:
    """Where the default model is, once it is converted."""
    return _converted_path(DEFAULT_REPOSITORY.replace("/", "--"))


def identity(target: str) -> str:
    """What tells these weights from others, without reading them. Refuses a target that can name none."""
    path = Path(target).expanduser()
    if target and path.exists():
        files = sorted([*path.glob("*.gguf"), *path.glob("*.safetensors")]) if path.is_dir() else [path]
        stamps = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
        return hashlib.sha256(repr(stamps).encode()).hexdigest()[:16]
    if target and not (_HUB_TARGET.fullmatch(target) and (":" in target or not target.endswith(".gguf"))):
        raise InputError(f"{target!r} is no file or folder, and no hub model (ORG/REPO or ORG/REPO:FILE.gguf).")
    return target or DEFAULT_REPOSITORY


def ensure_gguf(target: str) -> Path:
    name = identity(target)
    path = Path(target).expanduser()
    if not (target and path.exists()):
        repository, _, file = name.partition(":")
        return _from_hub(repository, file)
    if not path.is_dir():
        return path
    if files := [file.name for file in path.glob("*.gguf")]:
        return path / _choose(files, f"local:{path / 'FILE.gguf'}")
    if not any(path.glob("*.safetensors")):
        raise InputError(f"{path} holds no .gguf or .safetensors file.")
    return _converted(name, lambda: path)


def _from_hub(repository: str, file: str) -> Path:
    stem = repository.replace("/", "--")
    # Remembered so that later runs need no network.
    choice = cache_folder() / f"{stem}.choice"
    if not file and choice.exists():
        file = choice.read_text("utf-8")
    if file:
        return _download_gguf(repository, file)
    if _converted_path(stem).exists():
        return _converted_path(stem)
    files = hub.list_files(repository)
    if not any(name.endswith(".safetensors") for name in files):
        file = _choose([name for name in files if name.endswith(".gguf")], f"local:{repository}:FILE.gguf")
        path = _download_gguf(repository, file)
        choice.parent.mkdir(parents=True, exist_ok=True)
        choice.write_text(file, "utf-8")
        return path
    return _converted(stem, lambda: _download_source(repository, files))


def _choose(files: list[str], how_to_name: str) -> str:
    whole = sorted(file for file in files if not (shard := _SHARD.search(file)) or int(shard[1]) == 1)
    for candidates in (whole, *([f for f in whole if kind in f.lower()] for kind in _PREFERRED_QUANTISATIONS)):
        if len(candidates) == 1:
            return candidates[0]
    raise InputError(f"Name the model's file, as {how_to_name}. GGUF files there: {', '.join(whole) or 'none'}.")


def _converted_path(stem: str) -> Path:
    return cache_folder() / f"{stem}.q8_0.gguf"


def _converted(stem: str, source: Callable[[], Path]) -> Path:
    target = _converted_path(stem)
    if target.exists():
        return target
    from cotejar.models.local.conversion import convert

    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(target.with_suffix(".lock")):
            if not target.exists():
                with replacing(target) as draft:
                    convert(source(), draft)
    except OSError as error:
        raise StorageError(f"The model can't be converted into {target.parent}: {error}.") from None
    except CotejarError:
        raise
    except (ValueError, KeyError, struct.error):
        raise InputError("The model's files are damaged or incomplete, so it can't be converted.") from None
    return target


def _download_source(repository: str, files: list[str]) -> Path:
    from cotejar.models.local.conversion import SOURCE_FILES, check_convertible

    for name in SOURCE_FILES:
        folder = hub.download(repository, name).parent
    check_convertible(folder)
    for name in files:
        if name.endswith(".safetensors") and "/" not in name:
            hub.download(repository, name)
    return folder


def _download_gguf(repository: str, file: str) -> Path:
    if shard := _SHARD.search(file):
        for number in range(2, int(file[-10:-5]) + 1):
            hub.download(repository, f"{file[: shard.start(1)]}{number:05}{file[shard.end(1) :]}")
    return hub.download(repository, file)
