"""From the encoder on the hub or in a folder to the files that run it, downloading and converting once."""

import hashlib
import json
import os
from collections.abc import Callable
from pathlib import Path

import numpy as np

from cotejar.errors import InputError, ModelError, StorageError
from cotejar.messages import tr
from cotejar.models import hub
from cotejar.util.files import replacing

DEFAULT_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# The most pieces that are encoded together, which is the length that the default encoder was trained on.
WINDOW = 128
# The encoder can stop after each of its stages. These are their layers, and those whose states join a word's vector.
# The last two serve only the whole sentence.
STAGES = ((range(4), (0, 4)), (range(4, 10), (8, 10)), (range(10, 12), ()))
LAYERS = tuple(layer for _, kept in STAGES for layer in kept)

_FILES = ("config.json", "tokenizer.json", "model.safetensors")
_CONVERSION = 3


def chosen_encoder() -> str:
    return os.environ.get("COTEJAR_ENCODER") or DEFAULT_ENCODER


def converted(source: str) -> Path:
    """A folder with a graph for each stage, such as `0.onnx`, `embeddings.npy` and `tables.npz`."""
    given = Path(source).expanduser()
    if given.is_dir():
        if missing := [name for name in _FILES if not (given / name).is_file()]:
            raise InputError(tr("COTEJAR_ENCODER names a folder that has no {file}.", file=missing[0]))
        stamps = [((given / name).stat().st_size, (given / name).stat().st_mtime_ns) for name in _FILES]
        return _cached(repr(stamps), given.joinpath)
    if source.count("/") != 1 or not source[0].isalnum():
        raise InputError(
            tr("COTEJAR_ENCODER is {source!r}, which is no folder and no hub model (ORG/REPO).", source=source)
        )
    return _cached(source, lambda name: _downloaded(source, name))


def _downloaded(repository: str, name: str) -> Path:
    try:
        return hub.download(repository, name)
    except ModelError:
        raise ModelError(
            tr(
                "The encoder {repository} can't be downloaded. Check the connection and the free disk "
                "space, or set COTEJAR_ENCODER to a folder with its {files}.",
                repository=repository,
                files=", ".join(_FILES),
            )
        ) from None


def _cached(identity: str, find: Callable[[str], Path]) -> Path:
    folder = hub.cache_folder() / "encoders" / hashlib.sha256(f"{_CONVERSION}{identity}".encode()).hexdigest()[:16]
    written_last = folder / "tables.npz"
    try:
        if not written_last.exists():
            from filelock import FileLock

            folder.mkdir(parents=True, exist_ok=True)
            with FileLock(folder / "lock"):
                if not written_last.exists():
                    _convert(folder, *map(find, _FILES))
    except OSError as error:
        raise StorageError(
            tr("The encoder can't be stored in {folder}: {cause}.", folder=folder, cause=error.strerror)
        ) from None
    return folder


def _convert(folder: Path, config_file: Path, tokenizer_file: Path, weights_file: Path) -> None:
    from safetensors import SafetensorError, safe_open

    from cotejar.models.encoder.graph import build_graph

    try:
        config, tokenizer = json.loads(config_file.read_bytes()), json.loads(tokenizer_file.read_bytes())["model"]
        if (config["model_type"], tokenizer["type"]) != ("bert", "Unigram"):
            raise ValueError
        with safe_open(weights_file, "numpy") as weights:
            graphs = [build_graph(lambda name: weights.get_tensor(name).astype("f"), config, *one) for one in STAGES]
            table = weights.get_slice("embeddings.word_embeddings.weight")
            rows = table.get_shape()[0]
            words = np.concatenate([table[at : min(at + 8192, rows)].astype(np.float16) for at in range(0, rows, 8192)])
            places = weights.get_tensor("embeddings.position_embeddings.weight")[:WINDOW].astype(np.float32)
            places += weights.get_tensor("embeddings.token_type_embeddings.weight")[0]
        pieces, scores = zip(*tokenizer["vocab"], strict=True)
    except (ValueError, KeyError, TypeError, SafetensorError):
        message = tr("The encoder must be a BERT with a Unigram tokenizer, as {default} is.", default=DEFAULT_ENCODER)
        raise InputError(message) from None
    for stage, graph in enumerate(graphs):
        with replacing(folder / f"{stage}.onnx") as draft:
            draft.write_bytes(graph)
    with replacing(folder / "embeddings.npy") as draft, draft.open("wb") as file:
        np.save(file, words)
    with weights_file.open("rb") as original:
        digest = hashlib.file_digest(original, "sha256").hexdigest()[:16]
    with replacing(folder / "tables.npz") as draft, draft.open("wb") as file:
        spelt = np.frombuffer("\n".join(pieces).encode(), np.uint8)
        np.savez(file, places=places, pieces=spelt, scores=np.array(scores, np.float32), digest=digest)
