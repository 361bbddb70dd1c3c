"""Whether a blank row is unfinished or holds no record, by where it stands and by what its text is like."""

import zlib
from collections.abc import Sequence
from math import log
from typing import Any

# Below this many filled rows, their texts show nothing.
_FEWEST, _MOST = 20, 600
_ENOUGH_WITHOUT_RECORD = 5
# The log-likelihood that a change in the rate must gain, which chance seldom does.
_CLEAR_CHANGE = 7
# With fewer unfinished rows than this share, the blank ones are all taken at their word.
_FEW_UNFINISHED = 0.15
# Teaching one unfinished row as "no record" costs as much as leaving out this many that hold none.
_COST = 5
# Two and a half standard deviations of a rank that is drawn at random.
_SURE = 0.72
_CHARACTERS, _BUCKETS, _RIDGE = 300, 4096, 1.0


def untouched(filled: Sequence[bool]) -> range:
    """The rows at one end that people have hardly begun, if there is a clear point at which the work stops."""

    def fit(count: int, size: int) -> float:
        return sum(part * log(part / size) for part in (count, size - count) if part)

    total, size, above = sum(filled), len(filled), 0
    best, found = fit(total, size) + _CLEAR_CHANGE, range(0)
    for at, is_filled in enumerate(filled[:-1], 1):
        above += is_filled
        top, bottom = above / at, (total - above) / (size - at)
        gain = fit(above, at) + fit(total - above, size - at)
        if gain > best and 2 * min(top, bottom) < max(top, bottom):
            best, found = gain, range(at, size) if bottom < top else range(at)
    return found


def is_rarer(filled: Sequence[bool], among: Sequence[int]) -> bool:
    """Whether those rows are filled less than half as often as all are."""
    return 2 * sum(filled[at] for at in among) * len(filled) < sum(filled) * len(among)


def without_record(texts: Sequence[str], filled: Sequence[bool], *, has_rest: bool = False) -> set[int]:
    """The places of the blank rows that hold no record. With `has_rest`, some rows are known to be unfinished."""
    rest = untouched(filled)
    known = [text for text, is_filled in zip(texts, filled, strict=True) if is_filled]
    among, beyond = ([at for at, one in enumerate(filled) if not one and (at in rest) == side] for side in (0, 1))
    if len(known) < _FEWEST:
        return set() if has_rest or len(among) > len(known) else set(among)
    found = _unlike(known, {at: texts[at] for at in among}, has_rest)
    if len(found) < _ENOUGH_WITHOUT_RECORD:
        further = _unlike(known, {at: texts[at] for at in beyond}, has_rest)
        # Rows at the end that are all unlike the others were sorted there, or else are new work of another kind.
        if len(further) < (1 - _FEW_UNFINISHED) * len(beyond) or not (has_rest or len(beyond) > len(known)):
            found |= further
    return found


def _unlike(filled: Sequence[str], blank: dict[int, str], has_rest: bool) -> set[int]:
    """Unfinished rows look like filled ones, so they are spread over the scores as those are. The excess holds none."""
    import numpy as np

    if not blank:
        return set()
    filled, places = spread(filled, _MOST), spread([*blank], _MOST)
    scores = _scores([*filled, *(blank[at] for at in places)], len(filled))
    ours, theirs = np.sort(scores[: len(filled)]), scores[len(filled) :]
    # Unfinished rows for each filled one, going by the half that is least like a text with no record.
    ratio = (theirs > np.median(ours)).sum() / (len(ours) / 2)
    if ratio * len(ours) <= _FEW_UNFINISHED * len(theirs):
        ranks = np.searchsorted(ours, theirs) / len(ours)
        # A few rows may all score low by chance.
        if ranks.mean() > 0.5 - _SURE / len(ranks) ** 0.5:
            return set()
        return set(blank) - {at for at, rank in zip(places, ranks, strict=True) if has_rest and rank > _FEW_UNFINISHED}
    order = np.argsort(theirs)
    expected = ratio * (np.searchsorted(ours, theirs[order]) + 1)
    gains = np.arange(1, len(order) + 1) - _COST * expected
    count = int(gains.argmax()) + 1 if gains.max() >= _ENOUGH_WITHOUT_RECORD * max(ratio, 0.5) else 0
    return {places[at] for at in order[:count]}


def spread(items: Sequence[Any], most: int) -> list[Any]:
    """A sample from all over them."""
    return [*items[:: -(-len(items) // most)]]


def _scores(texts: Sequence[str], filled: int) -> Any:
    """How like the first `filled` each text is, by a kernel ridge regression that has left that text out."""
    import numpy as np

    from cotejar.models.encoder.model import open_encoder

    starts = [" ".join(text.split())[:_CHARACTERS] for text in texts]
    grams = np.zeros((len(texts), _BUCKETS), np.float32)
    for row, start in zip(grams, starts, strict=True):
        plain = f" {start.casefold()} ".translate(str.maketrans("123456789", "0" * 9))
        row[[zlib.crc32(plain[at : at + 4].encode()) % _BUCKETS for at in range(len(plain))]] = 1
    kernel = np.zeros((len(texts), len(texts)))
    for vectors in (grams * np.log(len(texts) / (1 + grams.sum(0)) + 1), open_encoder().meanings(starts)):
        centred = vectors - vectors.mean(0)
        centred /= np.linalg.norm(centred, axis=1, keepdims=True) + 1e-9
        kernel += np.exp(2 * (centred @ centred.T - 1)) / 2
    targets = (np.arange(len(texts)) < filled) - filled / len(texts)
    inverse = np.linalg.inv(kernel + _RIDGE * np.eye(len(texts)))
    return targets - inverse @ targets / inverse.diagonal()
