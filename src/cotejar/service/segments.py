"""A site's audience segments: a schema on the records pipeline."""

import re
from typing import Any

from cotejar.core.errors import InputError
from cotejar.engine.options import RunOptions
from cotejar.files.html import html_text
from cotejar.records.api import aextract
from cotejar.records.outcomes import Reason, Record
from cotejar.service import replies

_WORDS = {"type": "string", "minLength": 1, "x-derived": True}
_SCHEMA = {
    "description": "An audience segment: a group of people that the site is meant for.",
    "type": "object",
    "properties": {
        "name": _WORDS,
        "description": _WORDS,
        "needs": {"type": "array", "items": _WORDS, "x-derived": True},
        "quote": {"type": "string", "description": "A few words of the site, copied exactly, that show this group"},
    },
    "required": ["name", "description", "needs", "quote"],
}
_TAG = re.compile(r"<(?:!doctype html|/[a-z][a-z0-9]{0,20}\s{0,9}>|(?:html|body|p|br|div|h[1-6])[\s/>])", re.IGNORECASE)


def site_text(content: str) -> str:
    text = html_text(content, "The content") if _TAG.search(content) else content
    if not text.strip():
        raise InputError("The content has no text.")
    return text


async def find_segments(text: str, site_url: str | None, options: RunOptions) -> replies.Segments:
    site = f"The message is the text of {site_url or 'a web site'}. Its records are its audience segments."
    done = await aextract([text], _SCHEMA, many=True, instructions=site, **options)
    outcome = done.outcomes[0]
    rejected = [replies.Reject.of(one) for one in outcome.rejections if one.reason is not Reason.NO_RECORD]
    error = outcome.pending
    if rejected and not outcome.records:
        error = f"No segment passed the checks ({rejected[0].reason}: {rejected[0].detail})."
    return replies.Segments(
        success=error is None,
        error=error,
        segments=[_segment(record) for record in outcome.records],
        rejected=rejected,
        model=outcome.model,
        fallback=outcome.fallback,
        recorded=outcome.recorded,
        **replies.paid(done.summary.usage),
    )


def _segment(record: Record[Any]) -> replies.Segment:
    # A match allows for case and accents, so the quote is taken from the site and not from the model.
    return replies.Segment(**record.data | {"quote": record.evidence["spans"]["quote"]["text"]})
