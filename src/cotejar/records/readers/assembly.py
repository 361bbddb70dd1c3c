"""From what each chunk of a text gave to the text's drafts."""

from dataclasses import dataclass, replace
from typing import Any

from cotejar.records.checks.drafts import Draft
from cotejar.records.checks.grounding import Grounding
from cotejar.records.objections import Kind, Objection, Reason
from cotejar.records.readers.chunks import Chunk, Span
from cotejar.records.readers.merging import Conflict, Finding, combine_record, merge_records
from cotejar.records.task import Task
from cotejar.records.tidying import tidy
from cotejar.schemas.paths import Path
from cotejar.schemas.schema import Schema
from cotejar.text.source import Source
from cotejar.text.spans import Match

Drafted = tuple[list[Draft], list[Objection]]

DISPUTED = Kind(
    "disputed",
    Reason.UNCERTAIN,
    "overlapping parts of the text were read differently: {record!r}",
    "dos partes del mensaje que se solapan se leyeron de forma distinta: {record!r}",
)
CONFLICTING = Kind(
    "conflicting",
    Reason.UNCERTAIN,
    "parts of the text give {values!a}",
    "unas partes del mensaje dan {values!a}",
    hint="; for several records, pass --many",
)


@dataclass(frozen=True, slots=True)
class Part:
    """What one chunk gave."""

    chunk: Chunk
    drafts: list[Draft]
    failures: list[Objection]


def assemble(task: Task, source: Source, parts: list[Part]) -> Drafted:
    if len(parts) == 1:
        return parts[0].drafts, parts[0].failures
    failures = [_placed(failure, part.chunk) for part in parts for failure in part.failures]
    refused = [
        _refused(draft, part.chunk, source)
        for part, before in zip(parts, [[], *(part.drafts for part in parts)], strict=False)
        for draft in part.drafts
        # Where chunks overlap, both report the same fault.
        if draft.objections and not any(other.objections and other.data == draft.data for other in before)
    ]
    if task.many:
        return [*refused, *_Merger(task, source, parts).several()], failures
    # A single record with a part in doubt is in doubt as a whole.
    if failures or refused:
        return ([], failures[:1]) if failures else (refused[:1], [])
    return _Merger(task, source, parts).single()


def _refused(draft: Draft, chunk: Chunk, source: Source) -> Draft:
    """It may be only a part of a record, so it is never saved, and nothing more is held against it."""
    objections = tuple(_placed(objection, chunk) for objection in draft.objections)
    return Draft(draft.data, Grounding(source), [], draft.confidences, objections, is_partial=True)


def _placed(objection: Objection, chunk: Chunk) -> Objection:
    spans = tuple((chunk.start + start, chunk.start + end) for start, end in objection.spans)
    return replace(objection, params={**objection.params, "part": [chunk.start, chunk.end]}, spans=spans)


class _Merger:
    def __init__(self, task: Task, source: Source, parts: list[Part]) -> None:
        self._schema = task.schema
        self._source = source
        self._matches: dict[Span, Match] = {}
        self._confidences = {
            self._finding(part.chunk, draft): draft.confidence
            for part in parts
            for draft in part.drafts
            if not draft.objections
        }

    def several(self) -> list[Draft]:
        merged = merge_records(list(self._confidences))
        disputed = [
            replace(self._draft(one, None), objections=(_placed(DISPUTED.at(record=one.data), one.chunk),))
            for one in merged.disputed
        ]
        return [*(self._draft(finding, self._confidences[finding]) for finding in merged.kept), *disputed]

    def single(self) -> Drafted:
        if not self._confidences:
            return [], []
        whole = combine_record(
            [replace(one, data=_without_silent_flags(one.data, self._schema)) for one in self._confidences]
        )
        if isinstance(whole, Conflict):
            return [], [CONFLICTING.at(whole.path, values=list(whole.values))]
        known = [confidence for confidence in self._confidences.values() if confidence is not None]
        return [self._draft(whole, min(known) if len(known) == len(self._confidences) else None)], []

    def _finding(self, chunk: Chunk, draft: Draft) -> Finding:
        spans = {}
        for path, match in draft.grounding.found.items():
            span = spans[path] = (chunk.start + match.start, chunk.start + match.end)
            self._matches[span] = Match(*span, match.quality)
        return Finding(chunk, draft.data, spans)

    def _draft(self, finding: Finding, confidence: float | None) -> Draft:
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
