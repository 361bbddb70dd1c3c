"""Files from the Hugging Face hub, through its client and its cache."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cotejar.core.errors import InputError, ModelError


def download(repository: str, file: str) -> Path:
    with _explained(f"{repository}:{file}"):
        from huggingface_hub import hf_hub_download

        return Path(hf_hub_download(repository, file))


def list_files(repository: str) -> list[str]:
    with _explained(repository):
        from huggingface_hub import model_info

        return [file.rfilename for file in model_info(repository).siblings or []]


def folder() -> Path:
    from huggingface_hub.constants import HF_HUB_CACHE

    return Path(HF_HUB_CACHE)


def gigabytes_held(repository: str) -> float:
    files = (folder() / f"models--{repository.replace('/', '--')}").glob("snapshots/*/*.safetensors")
    return sum({file.name: file.stat().st_size for file in files if file.exists()}.values()) / 1e9


@contextmanager
def _explained(name: str) -> Iterator[None]:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    try:
        yield
    except Exception as error:  # the client passes on the errors of its transports, which share no base
        if getattr(getattr(error, "response", None), "status_code", None) in (401, 403, 404):
            raise InputError(f"The hub has no model {name}, or it needs a token in HF_TOKEN.") from None
        raise ModelError(
            f"{name} can't be downloaded ({type(error).__name__}). Check the connection and the free disk space, "
            "or use a model on disk: --model local:PATH."
        ) from None
