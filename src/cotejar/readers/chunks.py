"""A long text as overlapping chunks that each fit a prompt, and what they gave put together.

Nothing is kept twice, and there is no silent choice between two readings of the same words.
"""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby, pairwise
from typing import Any, NamedTuple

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
_BOUNDARIES = (r"\n[ \t\r]*\n|\f", r"\n", r"[.!?…]\s|[。！？]", r"[,;:]\s|[、，；]", r"\s", r"[;|]|,(?!\d)")
# Digits that a space or a sign joins, as in "1 500" or "12 / 03".
_SPACED_DIGITS = re.compile(r"\d(?:[^\S\n]| ?[/:-] ?)(?=\d)")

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
    inside = bytearray(len(text) + 1)
    for start, end in (*whole, *((found.start(), found.end() + 1) for found in _SPACED_DIGITS.finditer(text))):
        inside[start + 1 : end] = b"\1" * (end - start - 1)

    def cuts(boundary: str, low: int, high: int) -> Iterator[int]:
        return (found.end() for found in re.compile(boundary).finditer(text, low, high) if not inside[found.end()])

    def most_natural(low: int, high: int) -> list[int]:
        return next(filter(None, (list(cuts(boundary, low, high)) for boundary in _BOUNDARIES)), [])

    chunks: list[Chunk] = []
    start = covered = 0
    while (limit := start + size) < len(text):
        ends = most_natural(max(start + size // 2, covered), limit) or most_natural(covered, limit)
        end = ends[-1] if ends else next(cuts("|".join(_BOUNDARIES), limit, len(text)), len(text))
        if end == len(text):
            break
        chunks.append(Chunk(start, text[start:end]))
        # Never reaching back to the chunk before, so that only neighbours share text.
        earliest = max(end - size // 4, covered)
        starts = most_natural(earliest, end - size // 16) or most_natural(earliest, end)
        start, covered = min(starts, default=end), end
    return [*chunks, Chunk(start, text[start:])]


class _Fact(NamedTuple):
    name: str
    value: Any
    match: Match | None


@dataclass(frozen=True, eq=False)
class Finding:
    """A grounded record of one chunk, or a part of one. Findings compare by identity."""

    chunk: Chunk
    data: Any = field(repr=False)
    found: Mapping[Path, Match]  # in the original text, not in the chunk
    confidence: float | None = None

    @cached_property
    def facts(self) -> tuple[_Fact, ...]:
        values = ((path, value) for path, value in walk(self.data) if isinstance(value, str | int | float))
        return tuple(_Fact(field_name(path), value, self.found.get(path)) for path, value in values)

    @property
    def places(self) -> set[tuple[str, int]]:
        """Each character that it rests on, with the name of the field."""
        return {(name, at) for name, _, match in self.facts if match for at in range(match.start, match.end)}

    def is_seen_by(self, other: "Finding") -> bool:
        return all(_is_within(match, other.chunk) for match in self.found.values())

    def part(self, step: str | int) -> "Finding":
        found = {path[1:]: match for path, match in self.found.items() if path[:1] == (step,)}
        return Finding(self.chunk, self.data[step], found)


class Conflict(Exception):
    """Chunks gave different values for one field of a single record. Its `args` are the path and the values."""


@marked
def join_chunks(whole: Reading, chunks: Sequence[Checked]) -> Reading:
    failures: list[Objection] = []
    drafts: list[Draft] = []
    passed: list[Finding] = []
    before: list[Any] = []
    for checked in chunks:
        chunk = Chunk(checked.reading.start or 0, checked.reading.source.text)
        failures += [_placed(failure, chunk) for failure in checked.failures]
        for draft, objections in checked.drafts:
            if not objections:
                found = {path: _shifted(match, chunk) for path, match in draft.grounding.found.items()}
                passed.append(Finding(chunk, draft.data, found, draft.confidence))
            elif draft.data not in before:  # where chunks overlap, both report the same fault
                # It may be only a part of a record, so it is never saved, and nothing more is held against it.
                placed = tuple(_placed(objection, chunk) for objection in objections)
                nowhere = Grounding(whole.source)
                drafts.append(Draft(draft.data, nowhere, [], draft.confidences, placed, is_partial=True))
        before = [draft.data for draft, objections in checked.drafts if objections]
    if whole.task.many:
        kept, disputed = merge_records(passed)
        drafts += [_draft(whole, one) for one in kept]
        for one in disputed:
            objection = _placed(DISPUTED.at(record=one.data), one.chunk)
            drafts.append(replace(_draft(whole, one), confidences={}, objections=(objection,)))
    elif failures or drafts:
        # A single record with a part in doubt is in doubt as a whole.
        drafts, failures = ([], failures[:1]) if failures else (drafts[:1], [])
    elif passed:
        parts = [replace(one, data=_without_silent_flags(one.data, whole.task.schema)) for one in passed]
        try:
            drafts = [_draft(whole, combine_record(parts))]
        except Conflict as conflict:
            failures = [CONFLICTING.at(conflict.args[0], values=conflict.args[1])]
    return replace(whole, drafts=drafts, failures=failures, chunks=())


def _shifted(match: Match, chunk: Chunk) -> Match:
    return Match(chunk.start + match.start, chunk.start + match.end, match.quality)


def _placed(objection: Objection, chunk: Chunk) -> Objection:
    spans = tuple((chunk.start + start, chunk.start + end) for start, end in objection.spans)
    return replace(objection, params={**objection.params, "part": [chunk.start, chunk.end]}, spans=spans)


def _draft(whole: Reading, finding: Finding) -> Draft:
    schema = whole.task.schema
    data, _ = tidy(finding.data, schema)
    unchecked = [leaf for leaf in schema.leaves(data) if leaf.path not in finding.found]
    grounding = Grounding(whole.source, dict(finding.found), unchecked=unchecked)
    return Draft(data, grounding, schema.problems(data), {} if finding.confidence is None else {(): finding.confidence})


def _without_silent_flags(value: Any, schema: Schema, path: Path = ()) -> Any:
    """A flag that can't be null is false in every chunk that doesn't mention it, which contradicts nothing."""
    if isinstance(value, dict):
        return {key: _without_silent_flags(inner, schema, (*path, key)) for key, inner in value.items()}
    return None if value is False and (flag := schema.field_at(path)).required and not flag.nullable else value


def merge_records(findings: Sequence[Finding]) -> tuple[list[Finding], list[Finding]]:
    """Of several records in one text, those to keep, and those that a neighbouring chunk read differently.

    Findings come in their chunks' order, and those of one chunk are all distinct.
    """
    dropped: set[Finding] = set()
    disputed: set[Finding] = set()
    for before, after in pairwise(list(group) for _, group in groupby(findings, key=lambda one: one.chunk.start)):
        if before[0].chunk.end <= after[0].chunk.start:
            continue
        pairs = [(a, b) for a, b in _related(before, after) if a not in dropped]
        paired: set[Finding] = set()
        # Exact repeats are paired first, so that a cut record can't take the place of one.
        for a, b in sorted(pairs, key=lambda pair: pair[0].facts != pair[1].facts):
            for part, whole in ((b, a), (a, b)):
                if paired.isdisjoint((a, b)) and _adds_nothing(part, whole):
                    paired.update((a, b))
                    dropped.add(part)
        disputed.update(one for a, b in pairs if paired.isdisjoint((a, b)) for one in _disputed(a, b))
    left = [finding for finding in findings if finding not in dropped]
    return [one for one in left if one not in disputed], [one for one in left if one in disputed]


def _related(before: list[Finding], after: list[Finding]) -> Iterator[tuple[Finding, Finding]]:
    """The pairs, in order, that rest on some of the same words. Records of choices alone have only their values."""
    resting_on: defaultdict[Hashable, list[int]] = defaultdict(list)
    for index, finding in enumerate(after):
        for place in finding.places or [finding.facts]:
            resting_on[place].append(index)
    for finding in before:
        near = set[int]().union(*(resting_on.get(place, ()) for place in finding.places or [finding.facts]))
        yield from ((finding, after[index]) for index in sorted(near))


def _adds_nothing(part: Finding, whole: Finding) -> bool:
    """Whether it is a repeat, or a record cut by its chunk's edge. Equal values elsewhere are another mention."""
    # The words that set a flag may be among those that were cut off.
    is_cut = not whole.is_seen_by(part)
    return part.is_seen_by(whole) and all(
        (is_cut and fact.value is False) or any(_states(other, fact) for other in whole.facts) for fact in part.facts
    )


def _states(fact: _Fact, part: _Fact) -> bool:
    is_piece = isinstance(part.value, str) and _is_within(part.match, fact.match)
    return fact.name == part.name and (is_piece or is_among(part.value, [fact.value]))


def _disputed(a: Finding, b: Finding) -> list[Finding]:
    """Of two different records that share words, those that can't be trusted."""
    of_a, of_b = a.places, b.places
    if {name for name, _ in of_a} & {name for name, _ in of_b} == {name for name, _ in of_a & of_b}:
        return [a, b]
    # Records may share a value, such as a sender. But a chunk that saw all of one and didn't give it disagrees.
    return [one for one, other in ((a, b), (b, a)) if one.is_seen_by(other)]


def _is_within(inner: Match | None, outer: Match | Chunk | None) -> bool:
    return inner is not None and outer is not None and outer.start <= inner.start and inner.end <= outer.end


def combine_record(findings: Sequence[Finding]) -> Finding:
    """One record from the parts that chunks saw of it. Validate the result: a part alone need not be valid."""
    found: dict[Path, Match] = {}
    known = [one.confidence for one in findings if one.confidence is not None]
    confidence = min(known) if len(known) == len(findings) else None
    return Finding(findings[0].chunk, _combine(findings, (), found), found, confidence)


def _combine(findings: Sequence[Finding], path: Path, found: dict[Path, Match]) -> Any:
    """The value at `path`. Its places are added to `found`."""
    stated = [finding for finding in findings if finding.data is not None]
    if not stated:
        return None
    if all(isinstance(finding.data, dict) for finding in stated):
        return {
            key: _combine([one.part(key) for one in stated if key in one.data], (*path, key), found)
            for key in dict.fromkeys(key for finding in stated for key in finding.data)
        }
    if all(isinstance(finding.data, list) for finding in stated):
        kept, disputed = merge_records([one.part(index) for one in stated for index in range(len(one.data))])
        if disputed:
            raise Conflict(path, [item.data for item in disputed])
        found |= {(*path, index, *inner): match for index, one in enumerate(kept) for inner, match in one.found.items()}
        return [item.data for item in kept]
    fullest = max(stated, key=lambda finding: len(str(finding.data)))
    if other := next((one for one in stated if not _agrees(one, fullest)), None):
        raise Conflict(path, [fullest.data, other.data])
    found |= {(*path, *inner): match for inner, match in fullest.found.items()}
    return fullest.data


def _agrees(part: Finding, whole: Finding) -> bool:
    if isinstance(part.data, str) and isinstance(whole.data, str):
        return part.data.casefold() == whole.data.casefold() or _is_within(part.found.get(()), whole.found.get(()))
    return is_among(part.data, [whole.data])
