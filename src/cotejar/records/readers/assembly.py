"""From what each chunk of a text claimed to the text's records and rejections."""

from dataclasses import dataclass, replace
from typing import Any

from cotejar.core.errors import InputError
from cotejar.records.checks.claims import Claim, about, invalid, quoted
from cotejar.records.checks.grounding import Grounding
from cotejar.records.outcomes import Reason, Record, Rejection
from cotejar.records.readers.chat.judging import NO_RECORD
from cotejar.records.readers.chunks import Chunk, Span
from cotejar.records.readers.confidence import doubted_field
from cotejar.records.readers.merging import Conflict, Finding, combine_record, merge_records
from cotejar.records.task import Task
from cotejar.records.tidying import tidy
from cotejar.schemas.paths import Path, field_name, show_path
from cotejar.schemas.schema import Schema
from cotejar.text.source import Source
from cotejar.text.spans import Match

Result = Record[Any] | Rejection


@dataclass(frozen=True, slots=True)
class Part:
    """What one chunk gave: its grounded claims, each with its confidence, and its rejections."""

    chunk: Chunk
    claims: list[tuple[Claim, float | None]]
    rejections: list[Rejection]


def assemble(
    task: Task, source: Source, parts: list[Part], threshold: float
) -> tuple[tuple[Record[Any], ...], tuple[Rejection, ...]]:
    if len(parts) == 1:
        accepted = [
            _doubt(claim.data, confidence, threshold, doubted_field(claim))
            or _accept(task, claim.data, claim.grounding, confidence)
            for claim, confidence in parts[0].claims
        ]
        results = [*accepted, *parts[0].rejections]
    else:
        # Where chunks overlap, both report the same fault.
        results = [
            _placed(rejection, part.chunk)
            for part, before in zip(parts, [[], *(part.rejections for part in parts)], strict=False)
            for rejection in part.rejections
            if rejection.field is None or rejection not in before
        ]
        # A single record with a part in doubt is in doubt as a whole.
        results = results if task.many else results[:1]
        if task.many or not results:
            results += _Merger(task, source, parts, threshold).results()
    records = tuple(result for result in results if isinstance(result, Record))
    rejections = tuple(result for result in results if isinstance(result, Rejection))
    return records, rejections if results else (NO_RECORD,)


def _doubt(data: dict[str, Any], confidence: float | None, threshold: float, field: str | None) -> Rejection | None:
    if not threshold or (confidence is not None and confidence >= threshold):
        return None
    if confidence is None:
        return Rejection(Reason.UNCERTAIN, "the model gave no token probabilities to hold against the threshold")
    detail = f"confidence {confidence:.3f} is under {threshold:g} for {quoted(data)}"
    return Rejection(Reason.UNCERTAIN, f"{field}: {detail}" if field else detail, field)


def _accept(task: Task, data: dict[str, Any], grounding: Grounding, confidence: float | None) -> Result:
    try:
        return Record(task.schema.build(data), task.schema.dump(data), grounding.evidence(), confidence)
    except InputError as error:
        # A validator with a state of its own may fail on the value that it passed a moment ago.
        return Rejection(Reason.INVALID, str(error))


def _placed(rejection: Rejection, chunk: Chunk) -> Rejection:
    return replace(rejection, detail=f"{rejection.detail} (in characters {chunk.start:,} to {chunk.end:,})")


class _Merger:
    def __init__(self, task: Task, source: Source, parts: list[Part], threshold: float) -> None:
        self._task = task
        self._threshold = threshold
        self._source = source
        self._matches: dict[Span, Match] = {}
        self._confidences = {
            self._finding(part.chunk, claim): confidence for part in parts for claim, confidence in part.claims
        }

    def results(self) -> list[Result]:
        findings = list(self._confidences)
        if self._task.many:
            merged = merge_records(findings)
            doubt = "overlapping parts of the text were read differently: "
            disputed = [_placed(Rejection(Reason.UNCERTAIN, doubt + quoted(f.data)), f.chunk) for f in merged.disputed]
            return [*(self._result(finding, self._confidences[finding]) for finding in merged.kept), *disputed]
        if not findings:
            return []
        whole = combine_record(
            [replace(one, data=_without_silent_flags(one.data, self._task.schema)) for one in findings]
        )
        if isinstance(whole, Conflict):
            detail = f"{show_path(whole.path)}: parts of the text give {' and '.join(map(quoted, whole.values))}"
            return [Rejection(Reason.UNCERTAIN, f"{detail}; for several records, pass --many", field_name(whole.path))]
        known = [confidence for confidence in self._confidences.values() if confidence is not None]
        return [self._result(whole, min(known) if len(known) == len(findings) else None)]

    def _finding(self, chunk: Chunk, claim: Claim) -> Finding:
        spans = {}
        for path, match in claim.grounding.found.items():
            span = spans[path] = (chunk.start + match.start, chunk.start + match.end)
            self._matches[span] = Match(*span, match.quality)
        return Finding(chunk, claim.data, spans)

    def _result(self, finding: Finding, confidence: float | None) -> Result:
        schema = self._task.schema
        data, _ = tidy(finding.data, schema)
        if problems := schema.problems(data):
            return about(data, invalid(problems)) if self._task.many else invalid(problems)
        found = {path: self._matches[span] for path, span in finding.spans.items()}
        unchecked = [leaf for leaf in schema.leaves(data) if leaf.path not in found]
        grounding = Grounding(self._source, found, unchecked=unchecked)
        return _doubt(data, confidence, self._threshold, None) or _accept(self._task, data, grounding, confidence)


def _without_silent_flags(value: Any, schema: Schema, path: Path = ()) -> Any:
    """A flag that can't be null is false in every chunk that doesn't mention it, which contradicts nothing."""
    if isinstance(value, dict):
        return {key: _without_silent_flags(inner, schema, (*path, key)) for key, inner in value.items()}
    if value is False and (field := schema.field_at(path)).required and not field.nullable:
        return None
    return value
