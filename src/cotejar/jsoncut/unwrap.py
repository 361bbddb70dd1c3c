"""Finds the JSON in a reply that also holds code fences, prose or reasoning, and says whether it is whole or cut."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import IntEnum

from cotejar.jsoncut.scanner import EXTRA_TEXT, WHITESPACE, JsonLimitExceeded, MalformedJson, Scan, Status, scan
from cotejar.messages import tr

_NO_JSON = tr("no JSON was found")
_SEVERAL = tr("the text holds more than one JSON document")

REASONING_TAG = "(?:think|thinking|thought|reasoning)"
REASONING_BLOCK = re.compile(rf"\s*<({REASONING_TAG})>(?:.*?</\1>|.*)", re.DOTALL | re.IGNORECASE)
# Some chat templates write the opening tag themselves.
REASONING_END = re.compile(rf"</{REASONING_TAG}>", re.IGNORECASE)
# A string is known by what stands on both sides of it, since reasoning may leave a quotation mark open.
_STRING_OR_REASONING_END = re.compile(
    rf'(?:\A|(?<=[{{\[,:]))\s*+"(?:[^"\\\n]++|\\.)*+(?:"\s*+(?=[,:\]}}]|\Z)|\\?\Z)|({REASONING_END.pattern})',
    re.IGNORECASE,
)
# Beside a line break, a fence can't be part of a JSON string.
_FENCE = re.compile(r"\n[ \t]*(?:`{3,}+|~{3,}+|`{1,2}\Z)([\w+-]*)|(?<!`)`{3,}+([\w+-]*+)(?=[ \t]*\r?\n)")
_JSON_TAGS = ("", "json", "jsonc", "json5", "jsonl", "js", "javascript", "text", "txt")
_OPENER = re.compile(r"[\[{]")
_BRACKET_OR_STRING = re.compile(r'"(?:[^"\\\n]++|\\.)*+"?|[\[\]{}]')
_MEANT_AS_JSON = re.compile(r"""\{\s*(?:["'“]|//|\w+\s*:)|\[\s*[\[{"']""")
_MORE_JSON = re.compile(
    r"""\w|\s*+(?:[\[\]{}]|[,:]\s*+(?:\Z|[\[\]{}"'\d-]|true\b|false\b|null\b)|"[^"\n]*+"\s*+(?:[:,\]}]|\Z)"""
    r"|(?:-?\d[\d.]*+|true|false|null)\s*+(?:[,\]}]|\Z))"
)
_MEMBER_BEFORE = re.compile(r"""(?:[,\[]|["']\s*:)\Z""")
_VISIBLE = re.compile(r"\S")
_LETTER = re.compile(r"[^\W\d_]")
_LINE_END = re.compile(r"[ \t]*+(?:[\r\n]|\Z)")
_NULL_ANSWER = re.compile(r"^[ \t]*(null)[ \t\r.]*$|`(null)`|\A[^:]*+:\s*+(null)[\s.]*\Z|\A[^:]*\s(null)[\s.]*\Z", re.M)
_FIRST_WINDOW = 512
# Brackets in prose close within a sentence or two; past that they are taken never to close.
_PROSE_BRACKET_REACH = 300


class Standing(IntEnum):
    """How plainly a stretch of the reply is offered as the answer."""

    MENTION = 0  # "[1]" in a sentence, or code in another language
    INLINE_LIST = 1
    INLINE_OBJECT = 2
    BLOCK = 3  # on lines of its own


@dataclass(frozen=True, slots=True)
class Found:
    """`reply[start:end]` is the JSON. The position in `scan` counts from `start`."""

    start: int
    end: int
    scan: Scan = field(repr=False)
    standing: Standing = Standing.BLOCK


@dataclass(frozen=True, slots=True)
class Verdict:
    """`position` is the offset in the given text, in characters, of the JSON's end, of its cut, or of its fault."""

    status: Status
    position: int
    line: int  # from 1
    column: int  # from 1
    reason: str | None  # why it is malformed


def check_json(text: str) -> Verdict:
    """Judge the JSON in `text`, which may stand among code fences, prose or reasoning."""
    return _verdict(text, locate(text))


def well_formed(text: str) -> Found:
    """The whole or cut JSON in `text`. Raises `MalformedJson` for any other."""
    found = locate(text)
    if found.scan.status is Status.MALFORMED:
        verdict = _verdict(text, found)
        message = tr(
            "The JSON is malformed, not truncated: {reason} at line {line}, column {column} (position {position})."
        ).format(reason=verdict.reason, line=verdict.line, column=verdict.column, position=verdict.position)
        raise MalformedJson(message, verdict.position)
    return found


def json_in(reply: str) -> str | None:
    """The JSON text in a reply, whole or cut; None where there is none, it is malformed, or there are several."""
    found = locate(reply)
    text = reply[found.start : found.end]
    return text if found.scan.status is not Status.MALFORMED and text.strip() else None


def locate(reply: str) -> Found:
    start = 1 if reply.startswith("\ufeff") else 0
    whole = Found(start, len(reply), scan(reply[start:]))
    if whole.scan.status is not Status.MALFORMED or whole.scan.over_limit:
        return whole
    start = after_reasoning(reply, start)
    candidates = [found for part in _parts(reply, start) for found in _candidates(reply, part)]
    offered = [found for found in candidates if found.standing > Standing.MENTION]
    if offered:
        return _choose(offered)
    if null := _NULL_ANSWER.search(reply[start:]):
        at = start + null.start(null.lastindex or 0)
        return Found(at, at + len("null"), scan("null"), Standing.INLINE_LIST)
    return whole if whole.scan.position > 3 or _begins_as_json(reply) else _refusal(start, _NO_JSON)


def after_reasoning(reply: str, start: int = 0) -> int:
    """Where the answer starts: past any reasoning, so at the very end if the reasoning was cut."""
    while block := REASONING_BLOCK.match(reply, start):
        start = block.end()
    if not REASONING_END.search(reply, start):
        return start
    for end in (mark for mark in _STRING_OR_REASONING_END.finditer(reply, start) if mark[1]):
        # A stray tag after a reply that is nothing but JSON ends no reasoning.
        is_stray = not _VISIBLE.search(reply, end.end()) and scan(reply[start : end.start()]).status is Status.COMPLETE
        start = start if is_stray else end.end()
    return start


def goes_on_as_json(text: str, position: int) -> bool:
    """Whether what follows a whole document is more JSON, which makes it malformed, and not a remark."""
    return _MORE_JSON.match(text, position) is not None


def _begins_as_json(reply: str) -> bool:
    return re.match(r'\ufeff?\s*[\[{"\d-]', reply) is not None


def _refusal(position: int, reason: str) -> Found:
    return Found(position, position, Scan(Status.MALFORMED, 0, reason))


def _choose(candidates: list[Found]) -> Found:
    best = max(found.standing for found in candidates)
    last = candidates[-1]
    if last.scan.status is Status.TRUNCATED and (last.standing == best or best < Standing.BLOCK):
        return last
    rivals = [found for found in candidates if found.standing == best]
    chosen = rivals[-1]
    # An earlier sketch that isn't JSON is no rival, but another document is: nothing says which one was meant.
    if chosen.scan.status is Status.COMPLETE and any(
        rival.scan.status is Status.COMPLETE and repr(rival.scan.value) != repr(chosen.scan.value)
        for rival in rivals[:-1]
    ):
        return _refusal(chosen.start, _SEVERAL)
    return chosen


@dataclass(frozen=True, slots=True)
class _Part:
    """A stretch between fences. `language` is None outside them."""

    start: int
    end: int
    language: str | None


def _parts(reply: str, start: int) -> Iterator[_Part]:
    language: str | None = None
    for fence in _FENCE.finditer(reply, start):
        end = fence.start() - (reply[fence.start() - 1 : fence.start() + 1] == "\r\n")
        yield _Part(start, max(start, end), language)
        start = fence.end()
        language = (fence[1] or fence[2] or "").lower() if language is None else None
    yield _Part(start, len(reply), language)


def _candidates(reply: str, part: _Part) -> Iterator[Found]:
    text = reply[part.start : part.end].lstrip(WHITESPACE)
    offset = part.end - len(text)
    if part.language in _JSON_TAGS and not text.startswith(("[", "{")):
        scalar = scan(text)
        if scalar.status is Status.COMPLETE or (scalar.status is Status.TRUNCATED and part.language == "json"):
            yield Found(offset, part.end, scalar)
            return
    for found in _bracketed(text):
        standing = found.standing
        if part.language is None and found.scan.status is Status.TRUNCATED and part.end < len(reply):
            standing = min(standing, Standing.INLINE_LIST)
        elif part.language is not None and part.language not in _JSON_TAGS:
            standing = Standing.INLINE_LIST if standing is Standing.BLOCK else Standing.MENTION
        yield Found(offset + found.start, offset + found.end, found.scan, standing)


def _bracketed(text: str) -> Iterator[Found]:
    """Every outermost bracket with what it holds. No piece of a broken document passes for a document."""
    position = 0
    after_broken = text.startswith(('"', ","))
    while opener := _OPENER.search(text, position):
        start = opener.start()
        gap = text[position:start]
        end, reading = _read_from(text, start)
        standing = _standing(text, gap, start, end, reading)
        is_piece = after_broken and (_MEMBER_BEFORE.search(gap.rstrip()[-20:]) or not _LETTER.search(gap))
        if reading.status is Status.COMPLETE and _spills_over(text, end, standing):
            fault = len(text) - len(text[end:].lstrip())
            yield Found(start, len(text), Scan(Status.MALFORMED, fault - start, EXTRA_TEXT), standing)
            return
        if not is_piece:
            yield Found(start, end, reading, standing)
        position = end
        if reading.status is Status.MALFORMED:
            meant_as_json = start == 0 or _MEANT_AS_JSON.match(text, start) is not None
            closed = _past_closer(text, start, len(text) if meant_as_json else start + _PROSE_BRACKET_REACH)
            if closed is None and meant_as_json:
                return
            position = max(closed or 0, end)
            after_broken = after_broken or closed is None or standing > Standing.MENTION


def _read_from(text: str, start: int) -> tuple[int, Scan]:
    """Reads the document at `start` and says where it stops. Windows grow, so many brackets cost linear time."""
    size = _FIRST_WINDOW
    while (reading := scan(text[start : start + size])).status is Status.TRUNCATED and start + size < len(text):
        size *= 16
    if reading.status is Status.COMPLETE or reading.reason == EXTRA_TEXT:
        document = text[start : start + reading.position].rstrip(WHITESPACE)
        whole = reading if reading.status is Status.COMPLETE else scan(document)
        return start + len(document), replace(whole, position=len(document))
    return start + reading.position, reading


def _standing(text: str, gap: str, start: int, end: int, reading: Scan) -> Standing:
    before = gap.rstrip(" \t")
    starts_line = before.endswith("\n") or (not before and len(gap) == start)
    body = text[start:end]
    if reading.status is Status.MALFORMED and not _MEANT_AS_JSON.match(text, start):
        is_list = "," in body and (starts_line or before.endswith(":"))
        return Standing.INLINE_LIST if is_list else Standing.MENTION
    if starts_line and (reading.status is not Status.COMPLETE or _LINE_END.match(text, end)):
        return Standing.BLOCK
    if ("{" in body and '"' in body) or reading.status is Status.MALFORMED:
        return Standing.INLINE_OBJECT
    is_offered = before.endswith((":", "`", "json", ">")) or reading.status is Status.TRUNCATED
    is_offered = is_offered or (start == 0 and body == "[]")
    return Standing.INLINE_LIST if is_offered or '"' in body or "," in body else Standing.MENTION


def _spills_over(text: str, end: int, standing: Standing) -> bool:
    if standing >= Standing.INLINE_OBJECT:
        return goes_on_as_json(text, end)
    # In a sentence, a list may well be followed by a colon or by the answer itself.
    return standing is Standing.INLINE_LIST and text.startswith((",", "]", "}"), end) and goes_on_as_json(text, end)


def _past_closer(text: str, start: int, limit: int) -> int | None:
    depth = 0
    for token in _BRACKET_OR_STRING.finditer(text, start, limit):
        depth += (token[0] in ("[", "{")) - (token[0] in ("]", "}"))
        if not depth:
            return token.end()
    return None


def _verdict(text: str, found: Found) -> Verdict:
    if found.scan.over_limit:
        raise JsonLimitExceeded.of(found.scan.reason)
    position = found.start + found.scan.position
    line = text.count("\n", 0, position) + 1
    column = position - text.rfind("\n", 0, position)
    return Verdict(found.scan.status, position, line, column, found.scan.reason or None)
