"""Runs the encoder on every core, a stage at a time."""

import asyncio
import os
import threading
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from importlib.util import find_spec
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from cotejar.errors import InputError, StorageError
from cotejar.messages import tr
from cotejar.models.encoder.weights import STAGES, WINDOW, chosen_encoder, converted

_LONGEST_PIECE = 16
_UNKNOWN_SCORE = -30.0
# A longer word is a code or an address, which its start stands for.
_MOST_CHARACTERS = 48
_MOST_PIECES = 12

# More would no longer fit the processor's cache.
_PIECES_IN_A_CALL = 256
_PHRASES_AT_ONCE = 500

_opening = threading.Lock()


class WordPieces(NamedTuple):
    text: str
    # A space comes before it.
    spaced: bool
    # It starts a line or a sentence, so a long text may be cut here.
    opens: bool


@dataclass(slots=True)
class _Window:
    """As many words as the encoder takes together."""

    # For each piece, the number of its word. The marks at the two ends have none.
    owners: list[int]
    # A row for each piece, until the last stage leaves their mean.
    state: NDArray[np.float32]
    vectors: NDArray[np.floating[Any]]


@dataclass(slots=True)
class Encoding:
    """A text, and what the encoder's first `stages` have made of it."""

    windows: list[_Window]
    stages: int = 0

    @property
    def words(self) -> int:
        return sum(len(window.vectors) for window in self.windows)

    @property
    def vectors(self) -> NDArray[np.floating[Any]]:
        """A row for each word, with its layers side by side."""
        first, *others = (window.vectors for window in self.windows)
        return np.concatenate([first, *others]) if others else first

    def layer(self, number: int) -> NDArray[np.floating[Any]]:
        width = self.windows[0].state.shape[-1]
        return self.vectors[:, number * width : (number + 1) * width]

    @property
    def meaning(self) -> NDArray[np.float32]:
        """After every stage: a unit vector for the text, as sentence-transformers gives it."""
        total: NDArray[np.float32] = np.sum([window.state for window in self.windows], axis=0)
        return total / np.linalg.norm(total)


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
        self._folder = folder
        with _loading(folder), np.load(folder / "tables.npz") as tables:
            self._embeddings = np.asarray(np.load(folder / "embeddings.npy", mmap_mode="r"))
            self.digest, self._places = str(tables["digest"]), tables["places"]
            self._vocabulary = Vocabulary(tables["pieces"].tobytes().decode(), tables["scores"])

    def start(self, words: Sequence[WordPieces], *, is_kept: bool = False) -> Encoding:
        """The vectors have the precision of 16 bits. If it `is_kept` they take no more, and are slower to use."""
        kind = np.float16 if is_kept else np.float32
        return Encoding([self._embedded(pieces, kind) for pieces in self._windows(words)])

    def advance(self, texts: Sequence[Encoding], stages: int = len(STAGES)) -> None:
        """Take each text through the first `stages`, from wherever it is."""
        for calls in self._stages(texts, stages):
            wait(calls)

    async def advance_aside(self, texts: Sequence[Encoding], stages: int) -> None:
        """The same, while the event loop does other work."""
        for calls in self._stages(texts, stages):
            await asyncio.to_thread(wait, calls)

    def meanings(self, phrases: Sequence[str]) -> NDArray[np.float32]:
        """A unit vector for each phrase. A long one is read from its start."""
        found = np.empty((len(phrases), self._places.shape[1]), np.float32)
        for first in range(0, len(phrases), _PHRASES_AT_ONCE):
            some = (one.split()[:WINDOW] for one in phrases[first : first + _PHRASES_AT_ONCE])
            texts = [Encoding(self.start([WordPieces(word, True, False) for word in one]).windows[:1]) for one in some]
            self.advance(texts)
            found[first : first + len(texts)] = [text.meaning for text in texts]
        return found

    def _stages(self, texts: Sequence[Encoding], stages: int) -> Iterator[list[Future[list[Any]]]]:
        """Gives each stage's calls to wait for. A single call is not worth the way to another thread.

        Those threads do nothing but run the graph: each step of numpy's would wait there for the interpreter.
        """
        for stage in range(stages):
            waiting = [text for text in texts if text.stages == stage]
            calls = _in_calls(window for text in waiting for window in text.windows)
            results = map(partial(self._run, stage), map(_inputs, calls))
            if len(calls) > 1:
                futures = [_threads(os.getpid()).submit(self._run, stage, one) for one in [*map(_inputs, calls)]]
                try:
                    yield futures
                finally:
                    for future in futures:
                        future.cancel()
                results = map(Future.result, futures)
            for call, (states, *kept) in zip(calls, results, strict=True):
                for at, window in enumerate(call):
                    window.state = states[at]
                    for vectors in kept:
                        window.vectors = np.concatenate([window.vectors, vectors[at, : len(window.vectors)]], axis=1)
            for text in waiting:
                text.stages += 1

    def _run(self, stage: int, inputs: dict[str, Any]) -> list[Any]:
        with _opening:
            session = _session(self._folder, stage)
        return list(session.run(None, inputs))

    def _windows(self, words: Sequence[WordPieces]) -> Iterator[list[tuple[int, ...]]]:
        """The pieces of each word, in runs that fit a window."""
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

    def _embedded(self, words: list[tuple[int, ...]], kind: DTypeLike) -> _Window:
        pieces = [self._vocabulary.first, *(piece for word in words for piece in word), self._vocabulary.last]
        owners = [-1, *(at for at, word in enumerate(words) for _ in word), -1]
        state = self._embeddings[pieces] + self._places[: len(pieces)]
        return _Window(owners, state, np.empty((len(words), 0), kind))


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


def _in_calls(windows: Iterable[_Window]) -> list[list[_Window]]:
    """Only windows of one length go together, so that no padding can touch a result."""
    by_length = defaultdict(list)
    for window in windows:
        by_length[len(window.owners)].append(window)
    return [
        alike[at : at + _PIECES_IN_A_CALL // length]
        for length, alike in sorted(by_length.items(), reverse=True)
        for at in range(0, len(alike), _PIECES_IN_A_CALL // length)
    ]


def _inputs(windows: list[_Window]) -> dict[str, Any]:
    owners = np.array([window.owners for window in windows])
    words = owners[:, None] == np.arange(max(owners.max(), 0) + 1)[:, None]
    return {"given": np.array([window.state for window in windows]), "words": words.astype(np.float32)}


@cache
def _threads(process: int) -> ThreadPoolExecutor:
    """For each process, since a fork has none of its parent's threads."""
    return ThreadPoolExecutor(cores(), "cotejar-encoder")


@cache
def _session(folder: Path, stage: int) -> Any:
    # It reports to its makers unless this is set when it is first imported.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False
    # That fused step takes four times as long as its two parts.
    slow = ["SkipLayerNormFusion"]
    with _loading(folder):
        path = folder / f"{stage}.onnx"
        return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"], disabled_optimizers=slow)


@contextmanager
def _loading(folder: Path) -> Iterator[None]:
    try:
        yield
    except Exception:  # onnxruntime's errors share no other base
        message = tr("The converted encoder is damaged. Delete {folder}, and it is made again.", folder=folder)
        raise StorageError(message) from None


_opened = cache(Encoder)
