"""Runs the encoder on every core."""

import os
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cotejar.core.errors import StorageError
from cotejar.records.readers.learnt.encoder.pieces import Vocabulary
from cotejar.records.readers.learnt.encoder.weights import WINDOW, chosen_encoder, converted

Vectors = NDArray[np.float16]

# More would no longer fit the processor's cache.
_PIECES_IN_A_CALL = 256
_LAYER_LENGTH = 2

_opening = threading.Lock()


class Word(NamedTuple):
    text: str
    # A space comes before it.
    spaced: bool
    # It starts a line or a sentence, so a long text may be cut here.
    opens: bool


def cores() -> int:
    """Those that this process may use. Ray, among others, says so in OMP_NUM_THREADS."""
    if (asked := os.environ.get("OMP_NUM_THREADS", "")).isdecimal() and int(asked):
        return int(asked)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def open_encoder() -> "Encoder":
    """One for the whole process. The first use on a machine downloads it."""
    with _opening:
        return _opened(converted(chosen_encoder()))


class Encoder:
    def __init__(self, folder: Path) -> None:
        # It reports to its makers unless this is set when it is first imported.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_mem_pattern = False
        self._session = onnxruntime.InferenceSession(folder / "graph.onnx", options, ["CPUExecutionProvider"])
        self._embeddings = np.load(folder / "embeddings.npy", mmap_mode="r")
        with np.load(folder / "tables.npz") as tables:
            self.digest, self._places = str(tables["digest"]), tables["places"]
            self._vocabulary = Vocabulary(tables["pieces"].tobytes().decode().split("\n"), tables["scores"].tolist())
        self._threads = ThreadPoolExecutor(cores(), "cotejar-encoder")

    def encode(self, texts: Sequence[Sequence[Word]]) -> list[Vectors]:
        """A row for each word. Only windows of one length go together, so no padding can touch a result."""
        windows = [(number, window) for number, words in enumerate(texts) for window in self._windows(words)]
        by_length = defaultdict(list)
        for at, (_, window) in enumerate(windows):
            by_length[2 + sum(map(len, window))].append(at)
        calls = [
            alike[at : at + _PIECES_IN_A_CALL // length]
            for length, alike in sorted(by_length.items(), reverse=True)
            for at in range(0, len(alike), _PIECES_IN_A_CALL // length)
        ]
        results = self._threads.map(self._run, ([windows[at][1] for at in call] for call in calls))
        found = {
            at: rows for call, made in zip(calls, results, strict=True) for at, rows in zip(call, made, strict=True)
        }
        parts: list[list[Vectors]] = [[] for _ in texts]
        for at, (number, _) in enumerate(windows):
            parts[number].append(found[at])
        return [np.concatenate(rows) for rows in parts]

    def _windows(self, words: Sequence[Word]) -> Iterator[list[tuple[int, ...]]]:
        pieces = [self._vocabulary.split(word.text, word.spaced) for word in words]
        before = list(accumulate(map(len, pieces), initial=0))
        start = cut = 0
        for at, word in enumerate(words):
            cut = at if word.opens else cut
            if before[at + 1] - before[start] > WINDOW - 2:
                end = cut if before[cut] - before[start] > WINDOW // 2 else at
                yield pieces[start:end]
                start = end
        yield pieces[start:]

    def _run(self, windows: list[list[tuple[int, ...]]]) -> list[Vectors]:
        first, last = self._vocabulary.first, self._vocabulary.last
        numbers = np.array([[first, *(piece for word in window for piece in word), last] for window in windows])
        embedded = self._embeddings[numbers].astype(np.float32) + self._places[: numbers.shape[1]]
        states = np.stack(self._session.run(None, {"embedded": embedded}), axis=2)
        vectors = []
        for window, state in zip(windows, states, strict=True):
            words = np.add.reduceat(state[1:-1], list(accumulate(map(len, window[:-1]), initial=0)))
            words *= _LAYER_LENGTH / np.linalg.norm(words, axis=2, keepdims=True)
            vectors.append(words.reshape(len(window), -1).astype(np.float16))
        return vectors


@cache
def _opened(folder: Path) -> Encoder:
    try:
        return Encoder(folder)
    except ImportError:
        raise
    except Exception:  # onnxruntime's errors share no other base
        raise StorageError(f"The converted encoder is damaged. Delete {folder}, and it is made again.") from None
