"""Where a PDF's words stand, and how its pages look. PDFium knows both."""

import math
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

from cotejar.core.extras import require
from cotejar.files.content import Content, joined
from cotejar.files.documents.layout import Box, Layout, turned
from cotejar.files.source import Source

if TYPE_CHECKING:
    from PIL.Image import Image

_DOTS_AN_INCH, _MOST_PIXELS, _LONGEST_SIDE = 250, 16_000_000, 16_000
_WORD_GAP = 0.25  # in heights of the line
_PDFIUM = threading.Lock()  # it serves one thread at a time, whatever the document


class _Letter(NamedTuple):
    """Placed as if its line were level."""

    written: str  # with the space before it, if any
    piece: bytes  # tells apart the strings that the page draws
    angle: int
    left: float
    right: float
    middle: float
    height: float


class Page(NamedTuple):
    content: Content
    is_blank: bool
    is_mostly_picture: bool


class Pages:
    """Counted from 0."""

    def __init__(self, source: Source) -> None:
        self._pdfium = require("pypdfium2", "documents", f"Reading {source.name}")
        source.file.seek(0)
        self._data = source.file.read()
        self._document: Any = None

    def close(self) -> None:
        with _PDFIUM:
            if self._document is not None:
                self._document.close()

    @contextmanager
    def _page(self, index: int) -> Iterator[Any]:
        with _PDFIUM:
            if self._document is None:
                self._document = self._pdfium.PdfDocument(self._data)
            with closing(self._document[index]) as page:
                yield page

    def read(self, index: int, plain: str) -> Page:
        """Its text is `plain`, which has the order in which it was drawn, unless that takes a table apart."""
        raw = self._pdfium.raw
        try:
            with self._page(index) as page, closing(page.get_textpage()) as text:
                phrases = list(self._phrases(text))
                bounds = [image.get_bounds() for image in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE])]
                area, is_blank = math.prod(page.get_size()), not raw.FPDFPage_CountObjects(page)
        except self._pdfium.PdfiumError:  # pypdf mends more of a damaged file
            return Page(Content.of(plain), not plain, False)
        covered = sum((right - left) * (top - bottom) for left, bottom, right, top in bounds)
        return Page(_content(phrases, plain), is_blank, 2 * covered > area)

    def picture(self, index: int) -> "Image":
        with self._page(index) as page:
            area, side = math.prod(page.get_size()), max(page.get_size())
            scale = min(_DOTS_AN_INCH / 72, math.sqrt(_MOST_PIXELS / area), _LONGEST_SIDE / side)
            with closing(page.render(scale)) as bitmap:
                picture: Image = bitmap.to_pil().convert("RGB")
                return picture

    def _phrases(self, text: Any) -> Iterator[tuple[int, Box]]:
        """What was written in one go, with the degrees at which it runs."""
        raw = self._pdfium.raw
        run: list[_Letter] = []
        spaces = ""
        for index in range(text.count_chars()):
            code = raw.FPDFText_GetUnicode(text, index)
            character = "-" if code in (2, 0xFFFE) else chr(code) if 32 < code < 0x110000 else " "
            if character.isspace():
                spaces += "?" if raw.FPDFText_IsGenerated(text, index) else " "
                continue
            letter = self._letter(text, index, " " * bool(spaces) + character)
            is_typed = spaces == " " and bool(run) and letter.piece == run[-1].piece
            if run and not _goes_on(run[-1], letter, is_typed):
                yield _boxed(run)
                run = []
            run.append(letter)
            spaces = ""
        if run:
            yield _boxed(run)

    def _letter(self, text: Any, index: int, written: str) -> _Letter:
        raw = self._pdfium.raw
        raw.FPDFText_GetMatrix(text, index, matrix := raw.FS_MATRIX())
        angle = round(math.degrees(math.atan2(matrix.b, matrix.a)) / 5) * 5 % 360
        x0, y0, x1, y1 = text.get_charbox(index, loose=True)
        (x0, y0), (x1, y1) = turned(x0, y0, math.radians(angle)), turned(x1, y1, math.radians(angle))
        piece = bytes(raw.FPDFText_GetTextObject(text, index))
        return _Letter(written, piece, angle, min(x0, x1), max(x0, x1), -(y0 + y1) / 2, abs(y1 - y0))


def _content(phrases: list[tuple[int, Box]], plain: str) -> Content:
    main = Counter(angle for angle, box in phrases for _ in box.content.text).most_common(1)
    layout = Layout(box for angle, box in phrases if angle == main[0][0])
    if plain and layout.is_kept_by(plain):
        return Content.of(plain)
    # A watermark, or a note up the margin, would land in the middle of the rows.
    askew = joined((box.content for angle, box in phrases if angle != main[0][0]), " ")
    return joined([layout.content(), askew], "\n")


def _goes_on(last: _Letter, letter: _Letter, after_a_typed_space: bool) -> bool:
    """Justified text stretches a space as far as it likes, and cells may be drawn with no space between them."""
    if letter.angle != last.angle or letter.angle % 90:
        return letter.angle == last.angle
    widest = math.inf if after_a_typed_space else _WORD_GAP * letter.height
    return -letter.height < letter.left - last.right < widest and abs(letter.middle - last.middle) < letter.height / 2


def _boxed(run: list[_Letter]) -> tuple[int, Box]:
    words = Content.of("".join(letter.written for letter in run))
    return run[0].angle, Box(words, run[0].left, run[-1].right, run[0].middle, run[0].height)
