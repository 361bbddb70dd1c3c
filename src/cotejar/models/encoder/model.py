"""Runs the encoder on every core."""

import os
import threading
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, lru_cache
from importlib.util import find_spec
from itertools import accumulate, chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cotejar.errors import InputError, StorageError
from cotejar.messages import tr
from cotejar.models.encoder.weights import WINDOW, chosen_encoder, converted

_LONGEST_PIECE = 16
_UNKNOWN_SCORE = -30.0
# A longer word is a code or an address, which its start stands for.
_MOST_CHARACTERS = 48
_MOST_PIECES = 12

Vectors = NDArray[np.float16]
Meaning = NDArray[np.float32]
# The pieces of each word.
_Window = list[tuple[int, ...]]

# More would no longer fit the processor's cache.
_PIECES_IN_A_CALL = 256
_CALLS_AHEAD = 16
_LAYER_LENGTH = 2

_opening = threading.Lock()


class WordPieces(NamedTuple):
    text: str
    # A space comes before it.
    spaced: bool
    # It starts a line or a sentence, so a long text may be cut here.
    opens: bool


def open_encoder() -> "Encoder":
    """One for the whole process. The first use on a machine downloads it."""
    if not (find_spec("onnx") and find_spec("onnxruntime")):
        raise InputError(
            tr(
                "A learnt reader needs onnx and onnxruntime, which are not installed: they have no build "
                "for Alpine Linux. See docs/install.md."
            )
        )
    with _opening:
        return _opened(converted(chosen_encoder()))


def cores() -> int:
    """Those that this process may use. Ray, among others, says so in OMP_NUM_THREADS."""
    if (asked := os.environ.get("OMP_NUM_THREADS", "")).isdecimal() and int(asked):
        return int(asked)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Encoder:
    def __init__(self, folder: Path) -> None:
        self._words, self._rest = _session(folder / "words.onnx"), _session(folder / "rest.onnx")
        self._embeddings = np.load(folder / "embeddings.npy", mmap_mode="r")
        with np.load(folder / "tables.npz") as tables:
            self.digest, self._places = str(tables["digest"]), tables["places"]
            self._vocabulary = Vocabulary(tables["pieces"].tobytes().decode(), tables["scores"])
        self._threads = ThreadPoolExecutor(cores(), "cotejar-encoder")

    def encode(self, texts: Sequence[Sequence[WordPieces]]) -> list[Vectors]:
        """A row for each word."""
        windows = [list(self._windows(words)) for words in texts]
        found = iter(self._each([window for own in windows for window in own], self._states, _word_vectors))
        return [np.concatenate([next(found) for _ in own]) for own in windows]

    def encode_with_meanings(self, texts: Sequence[Sequence[WordPieces]]) -> list[tuple[Vectors, Meaning]]:
        """A row for each word, and a unit vector for the text, as sentence-transformers gives it."""
        windows = [list(self._windows(words)) for words in texts]
        found = iter(self._each([window for own in windows for window in own], self._all_states, _with_means))
        each = (zip(*(next(found) for _ in own), strict=True) for own in windows)
        summed = ((np.concatenate(rows), np.sum(means, axis=0)) for rows, means in each)
        return [(rows, total / np.linalg.norm(total)) for rows, total in summed]

    def meanings(self, phrases: Sequence[str]) -> Meaning:
        """A unit vector for each phrase. A long one is read from its start."""
        windows = [
            next(self._windows([WordPieces(word, True, False) for word in one.split()[:WINDOW]])) for one in phrases
        ]
        means = np.array(self._each(windows, self._all_states, _means), np.float32).reshape(-1, self._places.shape[1])
        means /= np.linalg.norm(means, axis=1, keepdims=True)
        return means

    def _each(
        self, windows: list[_Window], run: Callable[[Any], Any], finish: Callable[[list[_Window], Any], Iterable[Any]]
    ) -> list[Any]:
        """Only windows of one length go together, so that no padding can touch a result.

        The encoder's threads do nothing but `run`: each step in Python would wait there for the interpreter.
        """
        by_length = defaultdict(list)
        for at, window in enumerate(windows):
            by_length[2 + sum(map(len, window))].append(at)
        calls = [
            alike[at : at + _PIECES_IN_A_CALL // length]
            for length, alike in sorted(by_length.items(), reverse=True)
            for at in range(0, len(alike), _PIECES_IN_A_CALL // length)
        ]
        found: dict[int, Any] = {}
        for first in range(0, len(calls), _CALLS_AHEAD):
            some = calls[first : first + _CALLS_AHEAD]
            groups = [[windows[at] for at in call] for call in some]
            results = map(finish, groups, self._threads.map(run, map(self._embedded, groups)))
            found.update(zip(chain(*some), chain(*results), strict=True))
        return [found[at] for at in range(len(windows))]

    def _windows(self, words: Sequence[WordPieces]) -> Iterator[_Window]:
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

    def _embedded(self, windows: list[_Window]) -> Any:
        first, last = self._vocabulary.first, self._vocabulary.last
        numbers = np.array([[first, *(piece for word in window for piece in word), last] for window in windows])
        return self._embeddings[numbers].astype(np.float32) + self._places[: numbers.shape[1]]

    def _states(self, embedded: Any) -> Any:
        return self._words.run(None, {"given": embedded})

    def _all_states(self, embedded: Any) -> Any:
        states = self._states(embedded)
        return [*states, *self._rest.run(None, {"given": states[-1]})]


class Vocabulary:
    """A word as the encoder's pieces: SentencePiece's unigram model, one word at a time.

    The `tokenizers` library takes 1.4 s and 300 MB to load this vocabulary, and doesn't say which word a piece is of.
    """

    def __init__(self, pieces: str, scores: NDArray[np.float32]) -> None:
        """`pieces` has one a line."""
        self._pieces, self._scores = pieces + "\n", scores
        letters = np.frombuffer(f"\n{pieces}\n\n".encode("utf-32-le"), np.uint32)
        self._starts = np.flatnonzero(letters == ord("\n"))[:-1]
        self._openings = letters[self._starts[:-1] + 1].astype(np.int64) << 32 | letters[self._starts[:-1] + 2]
        self._opening_with = lru_cache(maxsize=50_000)(self._find)
        self.first, self.last, self._unknown = (self._opening_with(one[:2])[one] for one in ("<s>", "</s>", "<unk>"))
        self.split = lru_cache(maxsize=50_000)(self._split)

    def _find(self, opening: str) -> dict[str, int]:
        """The numbers of the pieces whose first two letters these are. A table of them all is slow to make."""
        numbers = np.flatnonzero(self._openings == ord(opening[0]) << 32 | ord(opening[1:] or "\n"))
        lines = zip(self._starts[numbers].tolist(), self._starts[numbers + 1].tolist(), numbers.tolist(), strict=True)
        return {self._pieces[start : end - 1]: number for start, end, number in lines}

    def _split(self, word: str, spaced: bool) -> tuple[int, ...]:
        """The likeliest pieces; `spaced` says that a space comes before the word."""
        text = "▁" * spaced + unicodedata.normalize("NFKC", word)[:_MOST_CHARACTERS]
        best: list[tuple[float, tuple[int, ...]]] = [(0.0, ())]
        for end in range(1, len(text) + 1):
            ways = [(best[-1][0] + _UNKNOWN_SCORE, end - 1, self._unknown)]
            for start in range(max(0, end - _LONGEST_PIECE), end):
                if (piece := self._opening_with(text[start:end][:2]).get(text[start:end])) is not None:
                    ways.append((best[start][0] + self._scores.item(piece), start, piece))
            score, start, piece = max(ways)
            best.append((score, (*best[start][1], piece)))
        return best[-1][1][:_MOST_PIECES]


def _means(_: list[_Window], states: Any) -> Any:
    return states[-1].mean(axis=1)


def _with_means(windows: list[_Window], states: Any) -> Iterable[tuple[Vectors, Meaning]]:
    return zip(_word_vectors(windows, states[:-1]), _means(windows, states), strict=True)


def _word_vectors(windows: list[_Window], states: Any) -> list[Vectors]:
    pieces = np.stack([state[:, 1:-1] for state in states], axis=2)
    sizes = np.array([len(word) for window in windows for word in window])
    firsts, rows = np.cumsum(sizes) - sizes, pieces.reshape(-1, *pieces.shape[2:])
    words = rows[firsts]
    for piece in range(1, sizes.max()):
        words[sizes > piece] += rows[firsts[sizes > piece] + piece]
    words *= _LAYER_LENGTH / np.sqrt(np.einsum("wlv,wlv->wl", words, words))[..., None]
    return np.split(words.reshape(len(words), -1).astype(np.float16), np.cumsum([*map(len, windows[:-1])], dtype=int))


def _session(path: Path) -> Any:
    # It reports to its makers unless this is set when it is first imported.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False
    # That fused step takes four times as long as its two parts.
    slow = ["SkipLayerNormFusion"]
    return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"], disabled_optimizers=slow)


@cache
def _opened(folder: Path) -> Encoder:
    try:
        return Encoder(folder)
    except ImportError:
        raise
    except Exception:  # onnxruntime's errors share no other base
        raise StorageError(
            tr("The converted encoder is damaged. Delete {folder}, and it is made again.", folder=folder)
        ) from None
