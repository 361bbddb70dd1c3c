"""Files from the Hugging Face hub, through its client and its cache."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from cotejar.errors import InputError, ModelError
from cotejar.messages import tr

# The default models' commits. Saved readers and stored replies were made with these weights.
REVISIONS = {
    "HuggingFaceTB/SmolLM3-3B": "fcdab600285a1a9288ed2b08a38e2499bb9cca79",
    "HuggingFaceTB/SmolLM2-1.7B-Instruct": "31b70e2e869a7173562077fd711b654946d38674",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
}


def cache_folder() -> Path:
    """Where what is converted from them is kept."""
    return Path(os.environ.get("COTEJAR_CACHE") or user_cache_path("cotejar"))


def download(repository: str, file: str) -> Path:
    name = f"{repository}:{file}"
    return Path(_from_hub(repository, name, lambda client, at: client.hf_hub_download(repository, file, revision=at)))


def list_files(repository: str) -> list[str]:
    about = _from_hub(repository, repository, lambda client, revision: client.model_info(repository, revision=revision))
    return [file.rfilename for file in about.siblings or []]


def folder() -> Path:
    from huggingface_hub.constants import HF_HUB_CACHE

    return Path(HF_HUB_CACHE)


def gigabytes_held(repository: str) -> float:
    files = (folder() / f"models--{repository.replace('/', '--')}").glob("snapshots/*/*.safetensors")
    return sum({file.name: file.stat().st_size for file in files if file.exists()}.values()) / 1e9


def _from_hub(repository: str, name: str, fetch: Callable[[Any, str | None], Any], *, pinned: bool = True) -> Any:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    import huggingface_hub

    revision = REVISIONS.get(repository) if pinned else None
    try:
        return fetch(huggingface_hub, revision)
    except Exception as error:  # the client passes on the errors of its transports, which share no base
        status = getattr(getattr(error, "response", None), "status_code", None)
        # A mirror of the hub, or the cache of a machine that is offline, may have the main branch only.
        if revision and (status == 404 or isinstance(error, FileNotFoundError)):
            return _from_hub(repository, name, fetch, pinned=False)
        if status in (401, 403, 404):
            raise InputError(tr("The hub has no model {name}, or it needs a token in HF_TOKEN.", name=name)) from None
        message = tr(
            "{name} can't be downloaded ({error}). Check the connection and the free disk space, or use "
            "a model on disk: --model local:PATH."
        )
        raise ModelError(message.format(name=name, error=type(error).__name__)) from None
