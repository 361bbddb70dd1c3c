"""Where a PDF's words stand, and how its pages look. PDFium knows both."""

import math
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any

from cotejar.core.extras import require
from cotejar.files.content import Content, joined
from cotejar.files.documents.layout import Box, Layout, turned
from cotejar.files.source import Source

if TYPE_CHECKING:
    from PIL.Image import Image

_DOTS_AN_INCH, _MOST_PIXELS, _LONGEST_SIDE = 250, 16_000_000, 16_000
_WORD_GAP = 0.25  # in heights of the line
_PDFIUM = threading.Lock()  # it serves one thread at a time, whatever the document


class Pages:
    """Counted from 0."""

    def __init__(self, source: Source) -> None:
        self._pdfium = require("pypdfium2", "documents", f"Reading {source.name}")
        source.file.seek(0)
        self._data = source.file.read()

    def __enter__(self) -> "Pages":
        with _PDFIUM:
            self._document = self._pdfium.PdfDocument(self._data)
        return self

    def __exit__(self, *_: object) -> None:
        with _PDFIUM:
            self._document.close()

    @contextmanager
    def _page(self, index: int) -> Iterator[Any]:
        with _PDFIUM, closing(self._document[index]) as page:
            yield page

    def is_blank(self, index: int) -> bool:
        with self._page(index) as page:
            return not self._pdfium.raw.FPDFPage_CountObjects(page)

    def is_mostly_picture(self, index: int) -> bool:
        with self._page(index) as page:
            bounds = [image.get_bounds() for image in page.get_objects([self._pdfium.raw.FPDF_PAGEOBJ_IMAGE])]
            covered = sum((right - left) * (top - bottom) for left, bottom, right, top in bounds)
            return bool(2 * covered > math.prod(page.get_size()))

    def picture(self, index: int) -> "Image":
        with self._page(index) as page:
            area, side = math.prod(page.get_size()), max(page.get_size())
            scale = min(_DOTS_AN_INCH / 72, math.sqrt(_MOST_PIXELS / area), _LONGEST_SIDE / side)
            with closing(page.render(scale)) as bitmap:
                picture: Image = bitmap.to_pil().convert("RGB")
                return picture

    def content(self, index: int, plain: str) -> Content:
        """`plain`, the text in the order in which it was drawn, unless that takes a table apart."""
        with self._page(index) as page, closing(page.get_textpage()) as text:
            words = list(self._words(text))
        main = Counter(angle for angle, _ in words).most_common(1)
        layout = Layout(box for angle, box in words if angle == main[0][0])
        if plain and layout.is_kept_by(plain):
            return Content.of(plain)
        # A watermark, or a note up the margin, would land in the middle of the rows.
        askew = joined((box.content for angle, box in words if angle != main[0][0]), " ")
        return joined([layout.content(), askew], "\n")

    def _words(self, text: Any) -> Iterator[tuple[int, Box]]:
        """Each with the degrees at which it runs, and placed as if that were level."""
        raw, matrix = self._pdfium.raw, self._pdfium.raw.FS_MATRIX()
        word, place, last = "", (0, 0.0, 0.0, 0.0), 0.0
        for index in range(text.count_chars() + 1):
            code = raw.FPDFText_GetUnicode(text, index)
            character = "-" if code in (2, 0xFFFE) else chr(code) if 32 < code < 0x110000 else " "
            if is_ink := not character.isspace():
                raw.FPDFText_GetMatrix(text, index, matrix)
                angle = round(math.degrees(math.atan2(matrix.b, matrix.a)) / 5) * 5 % 360
                x0, y0, x1, y1 = text.get_charbox(index, loose=True)
                (left, right), (low, high) = map(
                    sorted, zip(*(turned(x, y, math.radians(angle)) for x, y in ((x0, y0), (x1, y1))), strict=True)
                )
                middle, height = -(low + high) / 2, high - low
            # Cells that are drawn one after the other may have no space between them.
            if word and not (
                is_ink
                and angle == place[0]
                and (angle % 90 or (-height < left - last < _WORD_GAP * height and abs(middle - place[2]) < height / 2))
            ):
                yield place[0], Box(Content.of(word), place[1], last, *place[2:])
                word = ""
            if is_ink:
                place = place if word else (angle, left, middle, height)
                word, last = word + character, right
