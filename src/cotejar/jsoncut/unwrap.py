"""Finds the JSON in a reply that also holds code fences, prose or reasoning, and says whether it is whole or cut."""

import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from enum import IntEnum

from cotejar.jsoncut.scanner import EXTRA_TEXT, LIMITS, WHITESPACE, MalformedJson, Scan, Status, refuse_over_limit, scan
from cotejar.messages import tr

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
# After a whole document, this makes it malformed. Anything else is a remark.
MORE_JSON = re.compile(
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
    """The JSON of a reply, and where it starts."""

    start: int
    scan: Scan
    standing: Standing = Standing.BLOCK

    @property
    def end(self) -> int:
        return self.start + len(self.scan.text)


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
    found = locate(text)
    refuse_over_limit(found.scan.reason)
    position = found.start + found.scan.position
    line, column = text.count("\n", 0, position) + 1, position - text.rfind("\n", 0, position)
    return Verdict(found.scan.status, position, line, column, found.scan.reason or None)


def well_formed(text: str) -> Scan:
    """The whole or cut JSON in `text`. Raises `MalformedJson` for any other."""
    if not (found := locate(text).scan).is_malformed:
        return found
    fault = check_json(text)
    message = tr(
        "The JSON is malformed, not truncated: {reason} at line {line}, column {column} (position {position})."
    )
    raise MalformedJson(message.format(**asdict(fault)), fault.position)


def locate(reply: str) -> Found:
    start = 1 if reply.startswith("\ufeff") else 0
    whole = Found(start, scan(reply[start:]))
    if not whole.scan.is_malformed or whole.scan.reason in LIMITS:
        return whole
    start = after_reasoning(reply, start)
    if offered := [found for found in _candidates(reply, start) if found.standing > Standing.MENTION]:
        return _choose(offered)
    if null := _NULL_ANSWER.search(reply[start:]):
        return Found(start + null.start(null.lastindex or 0), scan("null"), Standing.INLINE_LIST)
    if whole.scan.position > 3 or re.match(r'\ufeff?\s*[\[{"\d-]', reply):
        return whole
    return Found(start, Scan("", Status.MALFORMED, 0, tr("no JSON was found")))


def after_reasoning(reply: str, start: int = 0) -> int:
    """Where the answer starts: past any reasoning, so at the very end if the reasoning was cut."""
    while block := REASONING_BLOCK.match(reply, start):
        start = block.end()
    if not REASONING_END.search(reply, start):
        return start
    for end in (mark for mark in _STRING_OR_REASONING_END.finditer(reply, start) if mark[1]):
        # A stray tag after a reply that is nothing but JSON ends no reasoning.
        is_stray = not _VISIBLE.search(reply, end.end()) and scan(reply[start : end.start()]).is_whole
        start = start if is_stray else end.end()
    return start


def before_remark(reading: Scan) -> Scan:
    """The document that a text begins with, where other characters follow it."""
    return scan(reading.text[: reading.position].rstrip(WHITESPACE)) if reading.reason == EXTRA_TEXT else reading


def _choose(candidates: list[Found]) -> Found:
    best, last = max(found.standing for found in candidates), candidates[-1]
    if last.scan.is_cut and (last.standing == best or best < Standing.BLOCK):
        return last
    rivals = [found for found in candidates if found.standing == best]
    # An earlier sketch that isn't JSON is no rival, but another document is: nothing says which one was meant.
    if rivals[-1].scan.is_whole and len({repr(one.scan.value) for one in rivals if one.scan.is_whole}) > 1:
        return Found(rivals[-1].start, Scan("", Status.MALFORMED, 0, tr("the text holds more than one JSON document")))
    return rivals[-1]


def _candidates(reply: str, start: int) -> Iterator[Found]:
    language: str | None = None  # of the fence that the stretch is in
    for fence in (*_FENCE.finditer(reply, start), None):
        end = fence.start() - reply.startswith("\r\n", fence.start() - 1) if fence else len(reply)
        text = reply[start:end].lstrip(WHITESPACE)
        scalar = scan(text) if language in _JSON_TAGS and not text.startswith(("[", "{")) else None
        is_scalar = scalar and (scalar.is_whole or (scalar.is_cut and language == "json"))
        for found in [Found(0, scalar)] if scalar and is_scalar else _bracketed(text):
            standing = found.standing
            if language is None and found.scan.is_cut and fence:
                standing = min(standing, Standing.INLINE_LIST)
            elif language is not None and language not in _JSON_TAGS:
                standing = Standing.INLINE_LIST if standing is Standing.BLOCK else Standing.MENTION
            yield Found(max(start, end) - len(text) + found.start, found.scan, standing)
        if fence:
            start, language = fence.end(), (fence[1] or fence[2] or "").lower() if language is None else None


def _bracketed(text: str) -> Iterator[Found]:
    """Every outermost bracket with what it holds. No piece of a broken document passes for a document."""
    position = 0
    after_broken = text.startswith(('"', ","))
    while opener := _OPENER.search(text, position):
        start, gap = opener.start(), text[position : opener.start()]
        reading = _read_from(text, start)
        position, standing = start + reading.position, _standing(text, gap, start, reading)
        # In a sentence, a list may well be followed by a colon or by the answer itself.
        is_set_apart = standing > Standing.INLINE_LIST or (standing and text.startswith((",", "]", "}"), position))
        if reading.is_whole and is_set_apart and MORE_JSON.match(text, position):
            fault = len(text) - len(text[position:].lstrip())
            yield Found(start, Scan(text[start:], Status.MALFORMED, fault - start, EXTRA_TEXT), standing)
            return
        if not after_broken or (_LETTER.search(gap) and not _MEMBER_BEFORE.search(gap.rstrip()[-20:])):
            yield Found(start, reading, standing)
        if reading.is_malformed:
            meant_as_json = start == 0 or _MEANT_AS_JSON.match(text, start) is not None
            closed = _past_closer(text, start, len(text) if meant_as_json else start + _PROSE_BRACKET_REACH)
            if closed is None and meant_as_json:
                return
            position = max(closed or 0, position)
            after_broken = after_broken or closed is None or standing > Standing.MENTION


def _read_from(text: str, start: int) -> Scan:
    """The document at `start`, as far as it goes. Windows grow, so that many brackets cost linear time."""
    size = _FIRST_WINDOW
    while (reading := scan(text[start : start + size])).is_cut and start + size < len(text):
        size *= 16
    reading = before_remark(reading)
    kept = reading.text.rstrip(WHITESPACE) if reading.is_whole else reading.text[: reading.position]
    return replace(reading, text=kept, position=len(kept))


def _standing(text: str, gap: str, start: int, reading: Scan) -> Standing:
    before, body = gap.rstrip(" \t"), reading.text
    starts_line = before.endswith("\n") or (not before and len(gap) == start)
    if reading.is_malformed and not _MEANT_AS_JSON.match(text, start):
        is_list = "," in body and (starts_line or before.endswith(":"))
        return Standing.INLINE_LIST if is_list else Standing.MENTION
    if starts_line and (not reading.is_whole or _LINE_END.match(text, start + len(body))):
        return Standing.BLOCK
    if ("{" in body and '"' in body) or reading.is_malformed:
        return Standing.INLINE_OBJECT
    is_offered = before.endswith((":", "`", "json", ">")) or reading.is_cut or (start == 0 and body == "[]")
    return Standing.INLINE_LIST if is_offered or '"' in body or "," in body else Standing.MENTION


def _past_closer(text: str, start: int, limit: int) -> int | None:
    depth = 0
    for token in _BRACKET_OR_STRING.finditer(text, start, limit):
        depth += (token[0] in ("[", "{")) - (token[0] in ("]", "}"))
        if not depth:
            return token.end()
    return None
