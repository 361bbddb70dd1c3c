"""A long text as overlapping chunks that each fit a prompt, and what they gave put together.

Nothing is kept twice, and there is no silent choice between two readings of the same words.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise, product
from typing import Any

from cotejar.checks.decide import Checked, Reading
from cotejar.checks.draft import Draft, Grounding
from cotejar.lang import FORMAT_1
from cotejar.ledger.crashes import marked
from cotejar.messages import tr
from cotejar.outcome import Kind, Objection, Reason
from cotejar.schema.coercion import tidy
from cotejar.schema.schema import Schema
from cotejar.schema.shapes import Path, field_name, is_among, walk
from cotejar.text.folding import Folded, Match, Span
from cotejar.text.masking import find_identifiers
from cotejar.text.source import Source

# Each ends where a chunk may end or begin; the most natural come first.
_BOUNDARIES = tuple(
    re.compile(pattern)
    for pattern in (
        r"\n[ \t\r]*\n|\f",
        r"\n",
        r"[.!?…]\s|[。！？]",
        r"[,;:]\s|[、，；]",
        r"\s",
        r"[;|]|,(?!\d)",
    )
)
_ANY_BOUNDARY = re.compile("|".join(boundary.pattern for boundary in _BOUNDARIES))
# Digits that a space or a sign joins, as in "1 500" or "12 / 03".
_SPACED_DIGITS = re.compile(r"\d(?:[^\S\n]| ?[/:-] ?)(?=\d)")

_STRETCH = 32  # characters

DISPUTED = Kind("disputed", Reason.UNCERTAIN, tr("overlapping parts of the text were read differently: {record!j}"))
CONFLICTING = Kind(
    "conflicting",
    Reason.UNCERTAIN,
    tr("parts of the text give {values!l}"),
    hint=tr("; for several records, pass --many"),
)


@dataclass(frozen=True, slots=True)
class Chunk:
    start: int  # in the original
    text: str = field(repr=False)

    @property
    def end(self) -> int:
        return self.start + len(self.text)


@marked
def split(source: Source, size: int) -> list[Chunk]:
    if len(source.text) <= size:
        return [Chunk(0, source.text)]
    # Half of a phone number would not be recognised, and so would go out unmasked.
    folded = Folded(source.text)
    whole = [folded.locate(start, end) for start, end, _ in find_identifiers(folded)]
    # Where a text is cut is part of its requests' keys, so it does not follow what the checks learn to read.
    whole += [(number.start, number.end) for number in Source(source.text, source.reference_date, FORMAT_1).numbers]
    return split_text(source.text, size, whole=whole)


def split_text(text: str, size: int, *, whole: Iterable[Span] = ()) -> list[Chunk]:
    """Chunks of at most `size` characters, each repeating up to a quarter of that from the one before.

    No chunk begins or ends inside a word, a number in digits or one of the spans in `whole`, such as numbers in
    words. A chunk is longer than `size` only where it holds one of those that is.
    """
    cutter = _Cutter(text, whole)
    chunks: list[Chunk] = []
    start = covered = 0
    while len(text) - start > size:
        end = cutter.last(max(start + size // 2, covered), start + size)
        end = end or cutter.last(covered, start + size) or cutter.next(start + size)
        if end == len(text):
            break
        chunks.append(Chunk(start, text[start:end]))
        # Never reaching back to the chunk before, so that only neighbours share text.
        earliest = max(end - size // 4, covered)
        start, covered = cutter.first(earliest, end - size // 16) or cutter.first(earliest, end) or end, end
    return [*chunks, Chunk(start, text[start:])]


class _Cutter:
    def __init__(self, text: str, whole: Iterable[Span]) -> None:
        self._text = text
        self._inside = bytearray(len(text) + 1)
        spaced = ((found.start(), found.end() + 1) for found in _SPACED_DIGITS.finditer(text))
        for start, end in (*spaced, *whole):
            self._inside[start + 1 : end] = b"\1" * (end - start - 1)

    def first(self, low: int, high: int) -> int | None:
        """The earliest of the most natural cuts after `low` and up to `high`."""
        return min(self._best(low, high), default=None)

    def last(self, low: int, high: int) -> int | None:
        return max(self._best(low, high), default=None)

    def next(self, low: int) -> int:
        """The first cut of any kind, or else the end of the text."""
        return next(self._cuts(_ANY_BOUNDARY, low, len(self._text)), len(self._text))

    def _best(self, low: int, high: int) -> list[int]:
        return next(filter(None, (list(self._cuts(boundary, low, high)) for boundary in _BOUNDARIES)), [])

    def _cuts(self, boundary: re.Pattern[str], low: int, high: int) -> Iterator[int]:
        return (found.end() for found in boundary.finditer(self._text, low, high) if not self._inside[found.end()])


@dataclass(frozen=True, slots=True, eq=False)
class ChunkFinding:
    """A grounded record of one chunk. Findings compare by identity, so they can be the keys of a dict."""

    chunk: Chunk
    data: Any = field(repr=False)
    # Where each grounded value stands in the original text, not in the chunk.
    spans: Mapping[Path, Span]


@dataclass(frozen=True, slots=True)
class Merged:
    kept: list[ChunkFinding]
    # Records that a neighbouring chunk read differently from the same words.
    disputed: list[ChunkFinding]


@dataclass(frozen=True, slots=True)
class Conflict:
    """Chunks gave different values for one field of a single record."""

    path: Path
    values: tuple[Any, ...] = field(repr=False)


@dataclass(frozen=True, slots=True)
class _Fact:
    name: str
    value: Any
    span: Span | None


@marked
def join_chunks(whole: Reading, chunks: Sequence[Checked]) -> Reading:
    failures: list[Objection] = []
    refused: list[Draft] = []
    passed: list[tuple[Chunk, Draft]] = []
    before: list[Any] = []
    for checked in chunks:
        chunk = Chunk(checked.reading.start or 0, checked.reading.source.text)
        failures += [_placed(failure, chunk) for failure in checked.failures]
        for draft, objections in checked.drafts:
            if not objections:
                passed.append((chunk, draft))
            elif draft.data not in before:  # where chunks overlap, both report the same fault
                refused.append(_refused(draft, objections, chunk, whole.source))
        before = [draft.data for draft, objections in checked.drafts if objections]
    if whole.task.many:
        drafts = [*refused, *_Merger(whole, passed).several()]
    elif failures or refused:
        # A single record with a part in doubt is in doubt as a whole.
        drafts, failures = ([], failures[:1]) if failures else (refused[:1], [])
    else:
        drafts, failures = _Merger(whole, passed).single()
    return replace(whole, drafts=drafts, failures=failures, chunks=())


def _refused(draft: Draft, objections: list[Objection], chunk: Chunk, source: Source) -> Draft:
    """It may be only a part of a record, so it is never saved, and nothing more is held against it."""
    placed = tuple(_placed(objection, chunk) for objection in objections)
    return Draft(draft.data, Grounding(source), [], draft.confidences, placed, is_partial=True)


def _placed(objection: Objection, chunk: Chunk) -> Objection:
    spans = tuple((chunk.start + start, chunk.start + end) for start, end in objection.spans)
    return replace(objection, params={**objection.params, "part": [chunk.start, chunk.end]}, spans=spans)


class _Merger:
    def __init__(self, whole: Reading, passed: list[tuple[Chunk, Draft]]) -> None:
        self._schema, self._source = whole.task.schema, whole.source
        self._matches: dict[Span, Match] = {}
        self._confidences = {self._finding(chunk, draft): draft.confidence for chunk, draft in passed}

    def several(self) -> list[Draft]:
        merged = merge_records(list(self._confidences))
        disputed = [
            replace(self._draft(one, None), objections=(_placed(DISPUTED.at(record=one.data), one.chunk),))
            for one in merged.disputed
        ]
        return [*(self._draft(finding, self._confidences[finding]) for finding in merged.kept), *disputed]

    def single(self) -> tuple[list[Draft], list[Objection]]:
        if not self._confidences:
            return [], []
        whole = combine_record(
            [replace(one, data=_without_silent_flags(one.data, self._schema)) for one in self._confidences]
        )
        if isinstance(whole, Conflict):
            return [], [CONFLICTING.at(whole.path, values=list(whole.values))]
        known = [confidence for confidence in self._confidences.values() if confidence is not None]
        return [self._draft(whole, min(known) if len(known) == len(self._confidences) else None)], []

    def _finding(self, chunk: Chunk, draft: Draft) -> ChunkFinding:
        spans = {}
        for path, match in draft.grounding.found.items():
            span = spans[path] = (chunk.start + match.start, chunk.start + match.end)
            self._matches[span] = Match(*span, match.quality)
        return ChunkFinding(chunk, draft.data, spans)

    def _draft(self, finding: ChunkFinding, confidence: float | None) -> Draft:
        data, _ = tidy(finding.data, self._schema)
        found = {path: self._matches[span] for path, span in finding.spans.items()}
        unchecked = [leaf for leaf in self._schema.leaves(data) if leaf.path not in found]
        grounding = Grounding(self._source, found, unchecked=unchecked)
        return Draft(data, grounding, self._schema.problems(data), {} if confidence is None else {(): confidence})


def _without_silent_flags(value: Any, schema: Schema, path: Path = ()) -> Any:
    """A flag that can't be null is false in every chunk that doesn't mention it, which contradicts nothing."""
    if isinstance(value, dict):
        return {key: _without_silent_flags(inner, schema, (*path, key)) for key, inner in value.items()}
    if value is False and (field := schema.field_at(path)).required and not field.nullable:
        return None
    return value


def merge_records(findings: Sequence[ChunkFinding]) -> Merged:
    """Several records in one text. Findings come in their chunks' order; those of one chunk are all distinct."""
    facts = {finding: _facts(finding) for finding in findings}
    by_chunk = [list(group) for _, group in groupby(findings, key=lambda finding: finding.chunk.start)]
    dropped: set[ChunkFinding] = set()
    disputed: set[ChunkFinding] = set()
    # A record is compared only with those near it, so the work grows with the text's length.
    for before, after in pairwise(by_chunk):
        if before[0].chunk.end <= after[0].chunk.start:
            continue
        pairs = [(a, b) for a, b in _near(before, after) if a not in dropped and _related(facts[a], facts[b])]
        paired: set[ChunkFinding] = set()
        # Exact repeats are paired first, so that a cut record can't take the place of one.
        for a, b in sorted(pairs, key=lambda pair: facts[pair[0]] != facts[pair[1]]):
            if paired.isdisjoint((a, b)) and (lesser := _lesser(a, b, facts)):
                paired.update((a, b))
                dropped.add(lesser)
        for a, b in pairs:
            if paired.isdisjoint((a, b)):
                disputed.update(_disputed(a, b, facts))
    left = [finding for finding in findings if finding not in dropped]
    return Merged([one for one in left if one not in disputed], [one for one in left if one in disputed])


def combine_record(findings: Sequence[ChunkFinding]) -> ChunkFinding | Conflict:
    """One record from the parts that chunks saw of it. Validate the result: a part alone need not be valid."""
    spans: dict[Path, Span] = {}
    data = _combine(findings, (), spans)
    return data if isinstance(data, Conflict) else ChunkFinding(findings[0].chunk, data, spans)


def _near(before: list[ChunkFinding], after: list[ChunkFinding]) -> Iterator[tuple[ChunkFinding, ChunkFinding]]:
    """The pairs, in order, that rest on the same stretch of the text, or both on none."""
    by_stretch: defaultdict[int | None, list[int]] = defaultdict(list)
    for index, finding in enumerate(after):
        for stretch in _stretches(finding):
            by_stretch[stretch].append(index)
    for finding in before:
        near = {index for stretch in _stretches(finding) for index in by_stretch[stretch]}
        yield from ((finding, after[index]) for index in sorted(near))


def _stretches(finding: ChunkFinding) -> set[int | None]:
    spans = finding.spans.values()
    return {at for start, end in spans for at in range(start // _STRETCH, end // _STRETCH + 1)} or {None}


def _facts(finding: ChunkFinding) -> list[_Fact]:
    return [
        _Fact(field_name(path), value, finding.spans.get(path))
        for path, value in walk(finding.data)
        if isinstance(value, str | int | float)
    ]


def _within(inner: Span | None, outer: Span | None) -> bool:
    return inner is not None and outer is not None and outer[0] <= inner[0] and inner[1] <= outer[1]


def _overlap(a: _Fact, b: _Fact) -> bool:
    return bool(a.name == b.name and a.span and b.span and a.span[0] < b.span[1] and b.span[0] < a.span[1])


def _related(a: list[_Fact], b: list[_Fact]) -> bool:
    """Whether two records rest on some of the same words. Records of choices alone have only their values."""
    if not any(fact.span for fact in (*a, *b)):
        return a == b
    return any(_overlap(one, other) for one, other in product(a, b))


def _seen_by(finding: ChunkFinding, chunk: Chunk) -> bool:
    return all(_within(span, (chunk.start, chunk.end)) for span in finding.spans.values())


def _lesser(a: ChunkFinding, b: ChunkFinding, facts: Mapping[ChunkFinding, list[_Fact]]) -> ChunkFinding | None:
    """The one that says nothing that the other doesn't: a repeat, or a record cut by its chunk's edge."""
    for part, whole in ((b, a), (a, b)):
        # Equal values outside the other chunk are another mention.
        if not _seen_by(part, whole.chunk):
            continue
        # The words that set a flag may be among those that were cut off.
        cut = not _seen_by(whole, part.chunk)
        if all(_stated(fact, facts[whole]) or (cut and fact.value is False) for fact in facts[part]):
            return part
    return None


def _stated(fact: _Fact, others: list[_Fact]) -> bool:
    return any(
        is_among(fact.value, [other.value]) or (isinstance(fact.value, str) and _within(fact.span, other.span))
        for other in others
        if other.name == fact.name
    )


def _disputed(a: ChunkFinding, b: ChunkFinding, facts: Mapping[ChunkFinding, list[_Fact]]) -> list[ChunkFinding]:
    """Of two different records that share words, those that can't be trusted."""
    names = {fact.name for fact in facts[a] if fact.span} & {fact.name for fact in facts[b] if fact.span}
    if names == {one.name for one, other in product(facts[a], facts[b]) if _overlap(one, other)}:
        return [a, b]
    # Records may share a value, such as a sender. But a chunk that saw all of one and didn't give it disagrees.
    return [one for one, other in ((a, b), (b, a)) if _seen_by(one, other.chunk)]


def _part(finding: ChunkFinding, step: str | int) -> ChunkFinding:
    spans = {path[1:]: span for path, span in finding.spans.items() if path[:1] == (step,)}
    return ChunkFinding(finding.chunk, finding.data[step], spans)


def _combine(findings: Sequence[ChunkFinding], path: Path, spans: dict[Path, Span]) -> Any:
    stated = [finding for finding in findings if finding.data is not None]
    if not stated:
        return None
    if all(isinstance(finding.data, dict) for finding in stated):
        record = {}
        for key in dict.fromkeys(key for finding in stated for key in finding.data):
            record[key] = _combine([_part(one, key) for one in stated if key in one.data], (*path, key), spans)
            if isinstance(record[key], Conflict):
                return record[key]
        return record
    if all(isinstance(finding.data, list) for finding in stated):
        merged = merge_records([_part(one, index) for one in stated for index in range(len(one.data))])
        if merged.disputed:
            return Conflict(path, tuple(item.data for item in merged.disputed))
        for index, item in enumerate(merged.kept):
            spans.update({(*path, index, *inner): span for inner, span in item.spans.items()})
        return [item.data for item in merged.kept]
    fullest = max(stated, key=lambda finding: len(str(finding.data)))
    for other in stated:
        if not _agrees(other, fullest):
            return Conflict(path, (fullest.data, other.data))
    spans.update({(*path, *inner): span for inner, span in fullest.spans.items()})
    return fullest.data


def _agrees(part: ChunkFinding, whole: ChunkFinding) -> bool:
    if isinstance(part.data, str) and isinstance(whole.data, str):
        return part.data.casefold() == whole.data.casefold() or _within(part.spans.get(()), whole.spans.get(()))
    return is_among(part.data, [whole.data])
