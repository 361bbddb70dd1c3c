"""Takes the wrapping off a continuation, which unlike a document may start anywhere, even inside a string."""

import re
from dataclasses import dataclass, field

from cotejar.partial.unwrap import after_reasoning

# A string can't hold a raw line break, so a fence beside one is never content.
_OPENING_FENCE = re.compile(r"(?:`{3,}+|~{3,}+)[\w+-]*+[ \t]*\r?\n")
_CLOSING_FENCE = re.compile(r"\r?\n[ \t]*(?:```|~~~|`+\Z)")
_INLINE_CODE = re.compile(r"\s*(`++)(?:json ?)?(.*[^`])\1\s*", re.DOTALL)
_OPENING_WORDS = (
    r"(?:Sure|Certainly|Of course|Absolutely|Okay|OK|Understood|Got it|Sorry|Apologies|Unfortunately|Claro|Vale"
    r"|Por supuesto|De acuerdo|Entendido|Lo siento|Perdón|Disculpa)[,.!:]"
    r"|(?:Here(?: is|['’]s| are| it| you)|Below is|Continuing|I(?:['’]m| am) (?:sorry|unable|not able)"
    r"|I (?:apologi[sz]e|can['’]?t|cannot)|I(?:['’]ll| will) (?:now )?(?:continue|finish|complete)|Let me"
    r"|Aquí (?:está|tienes?|va)|A continuación|No puedo)\b"
)
_TOPIC_WORDS = (
    r"(?i:\b(?:rest|remain\w+|continu\w+|missing|json|complet\w+|output|answer|rest[oa]\w*|falta\w*|sigue))\b"
)
_PREAMBLE = re.compile(
    rf'\s*+[*(\[]*+(?:{_OPENING_WORDS}|(?=[A-ZÁÉÍÓÚ])[^"\\:\n]{{0,60}}?{_TOPIC_WORDS}[^"\\:\n]{{0,60}}:)'
)
_INTRODUCTION = re.compile(r'\s*+[^\W\d_][^"{}\[\]\n]*:\**[ \t]*\r?\n')
_ELLIPSIS = re.compile(r"\s*(?:\.\.\.|…)")
_CUT_FENCE = re.compile(r"\s*(?:`{1,2}|`{3,}\w*)")
_LONGEST_PREAMBLE = 400


@dataclass(frozen=True, slots=True)
class Fragment:
    text: str = field(repr=False)
    # Something was cut off its front by guesswork, so only an overlap can show that the cut was right.
    needs_proof: bool = False


def fragments(reply: str, *, in_string: bool) -> list[Fragment]:
    """What the model may have meant as the missing text. The first is the plain reading."""
    reply = reply[after_reasoning(reply) :]
    plain = _plain(reply, in_string)
    starts = {len(plain) - len(plain.lstrip())}
    if ellipsis := _ELLIPSIS.match(plain):
        starts |= {ellipsis.end(), ellipsis.end() + 1}
    for boundary in re.finditer(r"[:.!]\s+|\n\s*", plain[:_LONGEST_PREAMBLE].split('"')[0]):
        starts.add(boundary.end())
    guesses = [plain[start:] for start in sorted(starts) if start]
    if code := _INLINE_CODE.fullmatch(plain):
        guesses.append(code[2])
    return [Fragment(plain), *(Fragment(guess, needs_proof=True) for guess in guesses)]


def reads_as_wrapping(fragment: str) -> bool:
    """Whether a fragment that would pass for the rest of a string looks like the model's own words or markup."""
    return bool(
        _PREAMBLE.match(fragment)
        or _ELLIPSIS.match(fragment)
        or _CUT_FENCE.fullmatch(fragment)
        or _INLINE_CODE.fullmatch(fragment)
    )


def _plain(reply: str, in_string: bool) -> str:
    fence = _OPENING_FENCE.search(reply)
    if fence and _is_preamble(reply[: fence.start()]) and reply[fence.end() :].strip():
        reply = reply[fence.end() :]
    else:
        first_line, line_break, rest = reply.lstrip().partition("\n")
        # Inside a string any line could be content with its line break left unescaped, so the wording must tell.
        introduces = _INTRODUCTION.match(reply) and (not in_string or first_line[0].isupper())
        if line_break and (_PREAMBLE.match(first_line) or introduces) and '"' not in first_line:
            reply = rest.lstrip("\r\n")
    if in_string:
        reply = reply.lstrip("\r\n")
    closing = _CLOSING_FENCE.search(reply)
    return reply[: closing.start()] if closing else reply


def _is_preamble(text: str) -> bool:
    """Tells an opening fence from a closing one that follows the missing text."""
    text = text.strip()
    return not text or text.endswith((":", ":**")) or bool(_PREAMBLE.match(text)) or not re.search(r'["\]}]', text)
