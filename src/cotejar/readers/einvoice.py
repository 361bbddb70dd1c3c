"""The exact reader: an electronic invoice carries its record, so no model has to guess it."""

import json
from dataclasses import replace
from itertools import groupby
from typing import Any

from cotejar.checks.decide import Reading
from cotejar.checks.draft import Draft, Grounding, ground
from cotejar.checks.figures import WORDS, amounts
from cotejar.messages import tr
from cotejar.outcome import Kind, Objection, Reason
from cotejar.readers.base import BaseReader
from cotejar.readers.model import SEVERAL
from cotejar.schema.coercion import tidy
from cotejar.task import Task
from cotejar.text.message import Text
from cotejar.text.source import Source

PRINT_DIFFERS = Kind(
    "print_differs", Reason.CONTRADICTED, tr("the XML says {value!j}, which {file} doesn't print"), final=True
)
OTHER_INVOICE = Kind(
    "other_invoice", Reason.INCOMPLETE, tr("{file} seems to be another invoice, which was not read"), final=True
)
NOT_ELECTRONIC = Kind(
    "not_electronic", Reason.UNCERTAIN, tr("it is no electronic invoice, and there is no model to read it")
)


class ElectronicOnly(BaseReader):
    """For a run with no model and no learnt reader. It gets only the texts that `read_exactly` could not read."""

    fingerprint = "electronic"

    def __init__(self, task: Task) -> None:
        self._task = task

    async def read(self, source: Source) -> Reading:
        return Reading(self._task, source, (), [NOT_ELECTRONIC.at()])


def read_exactly(task: Task, text: Text) -> Reading | None:
    """None if the text carries no invoice, or the schema asks for a field that the built-in one lacks."""
    schema = task.schema
    records = [json.loads(part.invoice) for part in text.parts if part.invoice] if schema.is_invoice else []
    if not records or schema.fields.keys() - records[0].keys():
        return None
    if schema.keys_at(("lines", 0)).keys() - {"item", "quantity", "price", "amount"}:
        return None
    # A mail may have one invoice twice, as XML and inside a PDF.
    records = [*{(one["supplier"], one["number"], one["total"]): one for one in records}.values()]
    source = Source.of(text)
    blank = Reading(task, source, read_by="xml")
    if len(records) > 1 and not task.many:
        return replace(blank, failures=[SEVERAL.at(count=len(records))])
    objections: list[list[Objection]] = [[] for _ in records]
    failures = []
    for file, group in groupby(text.parts, lambda part: part.file):
        parts = [*group]
        own = {json.loads(part.invoice)["number"] for part in parts if part.invoice}
        if own and not any(part.page for part in parts):
            continue
        page = Source.of(Text("", text.text[parts[0].start : parts[-1].end]))
        shown = [at for at, one in enumerate(records) if one["number"] in own or page.find_text(one["number"] or "")]
        for at in shown:
            if (own or amounts(page)) and not _prints_total(page, records[at]):
                objections[at].append(PRINT_DIFFERS.at(("total",), value=records[at]["total"], file=file))
        if not shown and amounts(page) and WORDS.cue("invoice.title").search(page.folded.plain):
            failures.append(OTHER_INVOICE.at(file=file))
    drafts = []
    for record, found in zip(records, objections, strict=True):
        data = tidy(record, schema)[0]
        # Its values need no proof. Where there are pages, a person may still want to see them there.
        grounding = ground(data, schema, source) if any(part.page for part in text.parts) else Grounding(source)
        drafts.append(Draft(data, grounding, schema.problems(data), objections=tuple(found)))
    return replace(blank, drafts=drafts, failures=failures)


def _prints_total(page: Source, record: dict[str, Any]) -> bool:
    total, withheld = record["total"], record["withheld"] or 0
    if not all(isinstance(one, int | float) for one in (total, withheld)):
        return True  # the schema refuses it
    return any(page.find_number(round(sign * one, 6)) for one in (total, total - withheld) for sign in (1, -1))
