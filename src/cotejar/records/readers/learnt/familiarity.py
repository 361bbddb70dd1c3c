"""Tells a text that is unlike those a reader was taught from, where its confidence means nothing."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cotejar.core.phrases import Phrase
from cotejar.records.readers.learnt.tagger.lattice import Floats

_DIRECTIONS = 24
_MOST_WORDS = 1500
# The share of the labels' own texts that fall within the limit, before the margin.
_USUAL = 0.97
_MARGIN = 1.06
_DRIFTED = 0.2
_LEAST_DRIFTED = 3


@dataclass(frozen=True, slots=True)
class Familiarity:
    """The mean of the labels' words, and the main directions in which they differ."""

    centre: Floats
    directions: Floats

    @classmethod
    def of(cls, texts: Sequence[Floats]) -> "Familiarity":
        words = _last_layer(np.concatenate(texts))
        words = words[:: 1 + len(words) // _MOST_WORDS]
        centre = words.mean(axis=0)
        _, directions = np.linalg.eigh((words - centre).T @ (words - centre))
        return cls(centre, np.ascontiguousarray(directions[:, -_DIRECTIONS:]))

    def strangeness(self, vectors: Floats) -> float:
        """How much of a text's words those directions leave unexplained."""
        words = _last_layer(vectors) - self.centre
        return float(((words**2).sum() - ((words @ self.directions) ** 2).sum()) / len(words))


def usual_limit(held_out: Sequence[float]) -> float:
    return float(np.quantile(held_out, _USUAL)) * _MARGIN


def drift_warning(unfamiliar: int, texts: int) -> Phrase | None:
    if unfamiliar < max(min(_LEAST_DRIFTED, texts), _DRIFTED * texts, 1):
        return None
    return Phrase(
        f"The pile has drifted: {unfamiliar:,} of {texts:,} texts are unlike those that the reader was taught from, "
        "so it abstained on them. Label some of them and teach it again.",
        f"Los mensajes han cambiado: {unfamiliar} de {texts} no se parecen a los que aprendió el lector, así que no "
        "los ha dado por buenos. Etiqueta algunos y vuelve a enseñarle.",
    )


def _last_layer(vectors: Floats) -> Floats:
    return vectors[:, -vectors.shape[1] // 4 :].astype(np.float32)
