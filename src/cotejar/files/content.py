"""A text in the making, which knows the file and page of each stretch and the words that the OCR doubted."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from cotejar.core.errors import CotejarError, InputError
from cotejar.core.phrases import Phrase
from cotejar.core.texts import Doubt, Part

# Noncharacters, with which a reader of markup encloses what is set above or below the line.
RAISED, LEVEL = "\ufdd0", "\ufdd1"
_CENTS = re.compile(rf"(?<![\d.,])(\d+(?:([.,])\d{{3}})*)( ?[€$£])? ?{RAISED} ?[.,']?(\d\d)(?![\d/])")
_FRACTION = re.compile(rf"(?<=\d){RAISED}(?=\d+{LEVEL}?[/⁄])")
_POWER = re.compile(rf"(?<=\d){RAISED}(?=[-−]?\d)")


class Unreadable(InputError):
    """A file or a mail is damaged, locked or past a limit. Among others it is rejected, and stops nothing."""


class Stopped(CotejarError):
    """An input gives no more texts for the time being. Those that it gave are good."""

    def __init__(self, message: str, place: str = "") -> None:
        super().__init__(message)
        self.place = place


def unreadable(text: str, es: str) -> Unreadable:
    return Unreadable(Phrase(text, es))


@dataclass(frozen=True, slots=True)
class Content:
    text: str = field(default="", repr=False)
    parts: tuple[Part, ...] = ()
    doubts: tuple[Doubt, ...] = ()
    fault: str | None = None  # why the file, the mail or one of its attachments could not be read

    @classmethod
    def of(cls, text: str) -> "Content":
        return cls(tidy(text))

    def within(self, file: str, page: int | None = None) -> "Content":
        """With every stretch that has no file yet given to this one."""
        ends = [0, *(part.end for part in self.parts)]
        starts = [*(part.start for part in self.parts), len(self.text)]
        gaps = [Part(a, b, file, page) for a, b in zip(ends, starts, strict=True) if self.text[a:b].strip()]
        return replace(self, parts=tuple(sorted([*self.parts, *gaps], key=lambda part: part.start)))


def joined(contents: Iterable[Content], separator: str = "\n\n") -> Content:
    """Those that have text."""
    texts: list[str] = []
    parts: list[Part] = []
    doubts: list[Doubt] = []
    at = 0
    for content in contents:
        if content.text:
            texts.append(content.text)
            parts += (replace(part, start=at + part.start, end=at + part.end) for part in content.parts)
            doubts += (replace(doubt, start=at + doubt.start, end=at + doubt.end) for doubt in content.doubts)
            at += len(content.text) + len(separator)
    return Content(separator.join(texts), tuple(parts), tuple(doubts))


def tidy(text: str) -> str:
    """JSON and PDF can spell half a character, which no model or database accepts."""
    return text.strip().encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def on_one_level(text: str) -> str:
    """Raised digits must not run into their neighbours: they are a price's cents, a fraction, a power or a note."""
    text = text.replace(LEVEL + RAISED, "")
    text = _CENTS.sub(lambda price: f"{price[1]}{',' if price[2] == '.' else '.'}{price[4]}{price[3] or ''}", text)
    text = _POWER.sub("^", _FRACTION.sub(" ", text))
    return re.sub(rf"(?<=\d){LEVEL}(?=\d)", " ", text).replace(RAISED, "").replace(LEVEL, "")
