"""Takes the wrapping off a continuation, which unlike a document may start anywhere, even inside a string."""

import re

from cotejar.partial.unwrap import REASONING_BLOCK, REASONING_END

ANCHOR_TAGS = ("<begin>", "</begin>")

# A string can't hold a raw line break, so a fence or tag before one is never content.
_REASONING_LINE_END = re.compile(rf"{REASONING_END.pattern}(?=\r?\n)", re.IGNORECASE)
_OPENING_FENCE = re.compile(r"(?<![`~])(?:`{3,}+|~{3,}+)[\w+-]*+[ \t]*\r?\n")
_CLOSING_FENCE = re.compile(r"\r?\n[ \t]*(?:```|~~~|`+\Z)")
_INLINE_CODE = re.compile(r"\s*+`++(?:json ?)?(.*[^`])`++\s*", re.DOTALL)
_OPENING_WORDS = (
    r"(?:Sure|Certainly|Of course|Absolutely|Okay|OK|Understood|Got it|Sorry|Apologies|Unfortunately|Claro|Vale"
    r"|Por supuesto|De acuerdo|Entendido|Lo siento|Perdón|Disculpa)[,.!:]"
    r"|(?:Here(?: is|['’]s| are| it| you)|Below is|Continuing|I(?:['’]m| am) (?:sorry|unable|not able)"
    r"|I (?:apologi[sz]e|can['’]?t|cannot)|I(?:['’]ll| will) (?:now )?(?:continue|finish|complete)|Let me"
    r"|Aquí (?:está|tienes?|va)|A continuación|No puedo)\b"
)
_TOPIC_WORDS = r"\b(?i:rest|remain\w+|continu\w+|missing|json|complet\w+|output|answer|rest[oa]\w*|falta\w*|sigue)\b"
_CLAUSE = r'[^"\\:\n]{0,60}'
_ANNOUNCEMENT = rf"(?=[A-ZÁÉÍÓÚ])(?:{_CLAUSE}?{_TOPIC_WORDS}{_CLAUSE}:|(?:[\w'’,]++ ){{2,12}}\w++:(?:\s|\Z))"
_OWN_WORDS = re.compile(rf"\s*+[*(\[]*+(?:{_OPENING_WORDS}|{_ANNOUNCEMENT})")
_PROSE = r'\s*+\**+[^\W\d_][^"{}\[\]\\:\n]{0,300}'
_PROSE_LINE = re.compile(rf"({_PROSE}[:.!])\**[ \t]*(?:\r?\n)+")
_LEAD_IN = re.compile(rf"{_PROSE}[:.!]\**\s+|\s*+(?:\.\.\.|…) ?|\s+")
_MARKUP = re.compile(r"\s*+(?:\.\.\.|…|`{1,2}\Z|`{3,}\w*\Z|</?begin)")


def plain_fragment(reply: str, *, in_string: bool) -> str:
    """The reply without the wrapping that can't be part of the JSON."""
    if reasoning := REASONING_BLOCK.match(reply) or _REASONING_LINE_END.search(reply):
        reply = reply[reasoning.end() :].lstrip("\r\n")
    fence = _OPENING_FENCE.search(reply)
    if fence and _may_precede_fence(reply[: fence.start()]) and reply[fence.end() :].strip():
        reply = reply[fence.end() :]
    elif (line := _PROSE_LINE.match(reply)) and _introduces(line[1], in_string):
        reply = reply[line.end() :]
    if reply.lstrip().startswith(ANCHOR_TAGS[0]):
        reply = reply.lstrip().removeprefix(ANCHOR_TAGS[0]).replace(ANCHOR_TAGS[1], "", 1)
    if in_string:
        reply = reply.lstrip("\r\n")
    closing = _CLOSING_FENCE.search(reply)
    return reply[: closing.start()] if closing else reply


def guessed_fragment(fragment: str) -> str | None:
    """The fragment without a lead-in on its own line. Inside a string, that lead-in may just as well be content."""
    if reasoning := REASONING_END.search(fragment):
        return plain_fragment(fragment[reasoning.end() :], in_string=True)
    if code := _INLINE_CODE.fullmatch(fragment):
        return code[1]
    lead_in = _LEAD_IN.match(fragment)
    return fragment[lead_in.end() :] if lead_in else None


def reads_as_wrapping(fragment: str) -> bool:
    """Whether a fragment that would pass for the rest of a string looks like the model's own words or markup."""
    is_markup = _MARKUP.match(fragment) or _INLINE_CODE.fullmatch(fragment)
    return bool(_OWN_WORDS.match(fragment) or is_markup or REASONING_END.search(fragment.partition('"')[0]))


def _introduces(line: str, in_string: bool) -> bool:
    # Inside a string any line could be content with its line break left unescaped, so the wording must tell.
    return not in_string or _OWN_WORDS.match(line) is not None


def _may_precede_fence(text: str) -> bool:
    """Tells an opening fence from a closing one that follows the missing text."""
    return text.rstrip().endswith((":", ":**")) or not re.search(r'["\]}]', text)
