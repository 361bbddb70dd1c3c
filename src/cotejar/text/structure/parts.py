"""The parts of a message: its writer's own words, a signature, and the mail that it quotes or forwards."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from cotejar.text.folding import LETTER
from cotejar.text.structure.words import ADDING, asks

PartKind = Literal["own", "signature", "quoted", "forwarded", "subject", "attachment"]

_SIGNS = re.compile(
    r"^[ \t]*(?:>|--|__|\[|(?:re|fwd?|rv|subject|asunto|from|de) ?:)|wrote|escribio|forwarded|reenviad"
    r"|sent from|enviado desde"
    r"|regards|wishes|best|thank|cheers|sincerely|faithfully|yours|salud|atentamente|atte|cordial|gracias|abrazo",
    re.MULTILINE,
)
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_FORWARD_MARK = re.compile(r"[\s>_-]*(?:(?:begin )?forwarded message|(?:inicio del )?mensaje reenviado)\b")
_FORWARD_SUBJECT = re.compile(r"\s*(?:(?:subject|asunto): ?)?(?:fwd?|rv|reenv) ?:")
_REPLY_SUBJECT = re.compile(r"\s*(?:(?:subject|asunto): ?)?re ?:")
_THREAD_MARK = re.compile(
    r"\s*-{2,} ?(?:original message|mensaje original|previous message|mensaje anterior)"
    r"|\s*(?:from|de): [^\n]*\n(?:[^\n]*\n){0,2}?\s*(?:sent|date|enviado(?: el)?|fecha|to|para|subject|asunto):"
)
_MAIL_HEADER = re.compile(r"^\s*(?:sent|enviado(?: el)?|subject|asunto):|^\s*(?:from|de):[^\n]*@|^\s*--", re.MULTILINE)
_ATTRIBUTION = re.compile(
    r"(?:\s*(?:on|el) [^\n]{0,160}\n)??[^\n>]{0,200}\b(?:wrote|writes|escribio|ha escrito) ?:[ \r]*(?:\n|$)"
)
_DATED = re.compile(r"\s*(?:on|el) |[^\n]*[\d@]")
_QUOTE_NEXT = re.compile(r"\s*>")
_ATTACHMENT = re.compile(r"\[[^\n\]]+\.\w{2,5}\]\s*")
_CLOSING = re.compile(
    r"\s*(?:(?:(?:many|kind|kindest|best|warm|with|yours|all the|un|muchas|mil|reciba un|cordial(?:es)?|fuerte|y|and"
    r"|&|regards|wishes|thanks|thank you|cheers|sincerely|faithfully|saludos?|atentamente|atte|cordialmente|gracias"
    r"|abrazo|de antemano|in advance)[ ,.!]*){1,5}(?P<name>(?<=, )[a-z .]{2,30})?|--|_{2,})\s*"
)
_DEVICE = re.compile(r"\s*(?:sent from my|enviado desde mi)\b")
_POSTSCRIPT = re.compile(r"\s*p\.? ?[sd]\b")
_LISTED = re.compile(rf"\s*(?:[-*•] ?)?\d+ ?x? {LETTER}")
_WORD = re.compile(rf"{LETTER}+")
_SIGNATURE_LINES = 10


class Part(NamedTuple):
    start: int
    kind: PartKind


class Parts:
    """Positions are the folded text's. `attachments` are where attached files start."""

    def __init__(self, plain: str, attachments: Sequence[int] = ()) -> None:
        self._end = min(attachments, default=len(plain))
        self._plain = plain
        self._parts = [Part(0, "own")]
        for part in self._by_line() if "\n" in plain and _SIGNS.search(plain) else ():
            if part.kind != self._parts[-1].kind:
                self._parts.append(part)
        self._parts.append(Part(self._end, "attachment"))

    def kind_at(self, position: int) -> PartKind:
        return self._parts[bisect_right(self._parts, position, key=lambda part: part.start) - 1].kind

    def stretches(self, kind: PartKind) -> list[range]:
        pairs = zip(self._parts, self._parts[1:], strict=False)
        return [range(part.start, following.start) for part, following in pairs if part.kind == kind]

    def _by_line(self) -> Iterator[Part]:
        plain = self._plain
        thread: PartKind = "forwarded" if _FORWARD_SUBJECT.match(plain) else "quoted"
        kind: PartKind = "own"
        has_words, signed = False, 0
        for line in _LINE.finditer(plain, 0, self._end):
            start, is_blank = line.start(), line[0].isspace()
            if _ATTACHMENT.fullmatch(line[0]):
                self._end = start
                return
            if _FORWARD_MARK.match(line[0]) and kind != "quoted":
                kind = thread = "forwarded"
            elif has_words and not is_blank and self._opens_a_thread(start):
                kind = thread
            elif kind == "signature" and (signed > _SIGNATURE_LINES or _is_message(line[0])):
                kind = "own"
            elif kind == "own" and has_words and not is_blank and self._opens_a_signature(line):
                kind, signed = "signature", 0
            signed += not is_blank
            if _QUOTE_NEXT.match(line[0]) or (
                not is_blank and _ATTRIBUTION.fullmatch(line[0]) and _DATED.match(line[0])
            ):
                yield Part(start, thread)
            elif not has_words and _REPLY_SUBJECT.match(line[0]):
                yield Part(start, "subject")
            else:
                has_words = has_words or not is_blank
                yield Part(start, kind)

    def _opens_a_thread(self, start: int) -> bool:
        """Whether all that follows is earlier mail. Where its lines are marked, the writer may answer between them."""
        if mark := _THREAD_MARK.match(self._plain, start, start + 600):
            return bool(_MAIL_HEADER.search(self._plain[start : mark.end() + 300]))
        said = _ATTRIBUTION.match(self._plain, start, start + 400)
        return bool(said and _DATED.match(said[0]) and not _QUOTE_NEXT.match(self._plain, said.end(), said.end() + 9))

    def _opens_a_signature(self, line: re.Match[str]) -> bool:
        closing = _CLOSING.fullmatch(line[0]) if len(line[0]) < 80 else None
        if closing is None:
            return bool(_DEVICE.match(line[0]))
        # A name comes first: what follows "Gracias" may be the order itself.
        first = self._plain[line.end() : line.end() + 120].strip().partition("\n")[0]
        return bool(closing["name"]) or line[0].strip() == "--" or not _LISTED.match(first)


def _is_message(line: str) -> bool:
    words = _WORD.findall(line)
    is_request = re.search(r"\d", line) and any(asks(word) or word in ADDING for word in words[:2])
    return bool(_POSTSCRIPT.match(line) or is_request)
