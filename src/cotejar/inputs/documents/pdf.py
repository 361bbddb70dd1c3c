"""PDF documents: their text, their tables, their forms, and their scanned pages."""

import logging
import math
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

from cotejar.errors import InputError
from cotejar.inputs.documents.einvoice import invoices_in
from cotejar.inputs.documents.layout import Box, PageLayout, turned
from cotejar.inputs.documents.pdf_form import form_answers
from cotejar.inputs.documents.pictures import check_ocr, has_ocr, text_of
from cotejar.inputs.documents.plain import document_table
from cotejar.inputs.documents.xml import labelled, parse_xml
from cotejar.inputs.stream import InputFile
from cotejar.inputs.table import (
    MAX_ATTACHMENTS,
    MAX_PAGES,
    MAX_SCANNED_PAGES,
    Content,
    ReadOptions,
    Table,
    UnreadableInput,
    Warn,
    tidy,
)
from cotejar.inputs.texts import identity_of, row_identity
from cotejar.lang import lexicon
from cotejar.messages import tr
from cotejar.util.extras import require

if TYPE_CHECKING:
    from PIL.Image import Image


_DOTS_AN_INCH, _MOST_PIXELS, _LONGEST_SIDE = 250, 16_000_000, 16_000
_CAPTION_WORDS = 12
_WORD_GAP = 0.25  # in heights of the line
_PDFIUM = threading.Lock()  # it serves one thread at a time, whatever the document


def read_pdf(source: InputFile, options: ReadOptions, warn: Warn) -> Table:
    """With scans, its identity is that of its bytes, so that it doesn't depend on the OCR."""
    name, known, all_scanned = source.name, options.known, options.read_as == "scan"
    texts, form, carried = _drawn_text(source)
    how = tr("PDF, {pages} page(s)", pages=len(texts))
    with closing(Pages(source)) as pages:
        read = [pages.read(index, text) for index, text in enumerate(texts)]
        found = [Content() if all_scanned else page.content for page in read]
        scans = [index for index, page in enumerate(read) if _lacks_text(found[index]) and not page.is_blank]
        captioned = [
            index
            for index, page in enumerate(read)
            if page.is_mostly_picture and index not in scans and len(found[index].text.split()) < _CAPTION_WORDS
        ]
        # An output may hold it by its typed words alone, from a run without OCR.
        is_typed = not scans and row_identity({"text": Content.join([*found, form]).text}) in known
        has_room = source.allowance.pages + len(scans) + len(captioned) <= MAX_SCANNED_PAGES
        if captioned and (is_typed or (has_room and has_ocr())):
            scans, captioned = sorted(scans + captioned * (not is_typed)), []
        identity = identity_of("file", source.digest()) if scans else None
        if scans and _can_scan(name, scans, warn, is_asked=all_scanned):
            source.allowance.scan(name, len(scans))
            if identity and identity in known:
                return document_table(source, how, Content(), identity)
            for index in scans:
                # Typed words are exact, so they stay unless the picture adds to them.
                seen = text_of(pages.picture(index))
                if _lacks_text(found[index]) or len(seen.text.split()) > len(found[index].text.split()):
                    found[index] = seen
            scans = []
    if blank := [index for index, one in enumerate(found) if not one.text and index not in scans]:
        if len(blank) == len(found):
            warn(tr("{name} has no text on any page that OCR could read.", name=name))
        else:
            warn(tr("{name} has no text on page {pages} that OCR could read.", name=name, pages=_numbers(blank)))
    if captioned:
        message = tr(
            "{name} is mostly a picture on page {pages}, and only the few words beside it are read."
            " To read the picture, pass --read-as scan."
        )
        warn(message.format(name=name, pages=_numbers(captioned)))
    numbered = (one.within(name, number) for number, one in enumerate(found, 1))
    content = Content.join([*numbered, form])
    if carried and content.parts:
        first, *others = content.parts
        content = replace(content, parts=(replace(first, invoice=carried.parts[0].invoice), *others))
    return document_table(source, how, content if content.text else carried or content, identity)


def _drawn_text(source: InputFile) -> tuple[list[str], Content, Content | None]:
    """Each page's text in the order in which it was drawn, the form's answers, and any electronic invoice."""
    name, pypdf = source.name, require("pypdf", "documents", tr("Reading {name}", name=source.name))
    source.check_whole()
    # Its complaints about a damaged file quote the file.
    logging.getLogger("pypdf").setLevel(logging.CRITICAL)
    try:
        reader = pypdf.PdfReader(source.file)
        if len(reader.pages) > MAX_PAGES:
            raise UnreadableInput(tr("{name} has over {most:,} pages. Split it.", name=name, most=MAX_PAGES))
        texts = [page.extract_text().strip() for page in reader.pages]
        answers = form_answers(reader)
    except InputError:
        raise
    except pypdf.errors.FileNotDecryptedError:
        raise UnreadableInput(tr("{name} has a password. Save a copy without it.", name=name)) from None
    except pypdf.errors.DependencyError:
        raise UnreadableInput(
            tr("{name} is encrypted. Reading it needs: pip install cryptography", name=name)
        ) from None
    except Exception:  # a damaged file can fail anywhere in the parser, with any error
        raise UnreadableInput(tr("{name} is damaged or is not a PDF.", name=name)) from None
    # A value keeps the spaces at its end, unless it ends the text.
    lines = [Content(tidy(f"{label}: {value}|")[:-1]).within(name, page) for label, value, page in answers[:-1]]
    lines += [Content.of(f"{label}: {value}").within(name, page) for label, value, page in answers[-1:]]
    return texts, Content.join(lines, "\n"), _carried_invoice(reader, name)


def _carried_invoice(reader: Any, name: str) -> Content | None:
    """Factur-X, ZUGFeRD and XRechnung each give the file another name. With a damaged one, the pages are still read."""
    with suppress(Exception):
        for file in islice(reader.attachment_list, MAX_ATTACHMENTS):
            if ".xml" in f"{file.name} {file.alternative_name}".lower():
                for found in invoices_in(root := parse_xml(file.content, name)):
                    return labelled(root, name, *found)
    return None


def _lacks_text(page: Content) -> bool:
    return not page.text or bool(lexicon().regex(r"(?i)<files.scanned_by> [\w ]{1,30}").fullmatch(page.text))


def _can_scan(name: str, scans: list[int], warn: Warn, *, is_asked: bool) -> bool:
    try:
        check_ocr(name)
    except InputError as missing:
        if is_asked:
            raise
        warn(tr("{name} has no text on page {pages}. {cause}", name=name, pages=_numbers(scans), cause=missing))
        return False
    return True


def _numbers(indexes: list[int]) -> str:
    return ", ".join(str(index + 1) for index in indexes)


class _Letter(NamedTuple):
    """Placed as if its line were level."""

    written: str  # with the space before it, if any
    piece: bytes  # tells apart the strings that the page draws
    angle: int
    left: float
    right: float
    middle: float
    height: float


class _Page(NamedTuple):
    content: Content
    is_blank: bool
    is_mostly_picture: bool


class Pages:
    """Where a PDF's words stand and how its pages look, both from PDFium. Pages count from 0."""

    def __init__(self, source: InputFile) -> None:
        self._pdfium = require("pypdfium2", "documents", tr("Reading {name}", name=source.name))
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

    def read(self, index: int, plain: str) -> _Page:
        """Its text is `plain`, which has the order in which it was drawn, unless that takes a table apart."""
        raw = self._pdfium.raw
        try:
            with self._page(index) as page, closing(page.get_textpage()) as text:
                phrases = list(self._phrases(text))
                bounds = [image.get_bounds() for image in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE])]
                area, is_blank = math.prod(page.get_size()), not raw.FPDFPage_CountObjects(page)
        except self._pdfium.PdfiumError:  # pypdf mends more of a damaged file
            return _Page(Content.of(plain), not plain, False)
        covered = sum((right - left) * (top - bottom) for left, bottom, right, top in bounds)
        return _Page(_content(phrases, plain), is_blank, 2 * covered > area)

    def picture(self, index: int) -> "Image":
        with self._page(index) as page:
            area, side = math.prod(page.get_size()), max(page.get_size())
            scale = min(_DOTS_AN_INCH / 72, math.sqrt(_MOST_PIXELS / area), _LONGEST_SIDE / side)
            with closing(page.render(scale)) as bitmap:
                picture: Image = bitmap.to_pil().convert("RGB")
                return picture

    def letters(self, index: int) -> list[tuple[str, float, float, float, float]]:
        """Each with its left, top, right and bottom, as shares of the page's picture."""
        with self._page(index) as page, closing(page.get_textpage()) as text:
            place, found = self._pdfium.PdfPosConv(page, (0, 0, 10_000, 10_000, 0)).to_bitmap, []
            for at in range(text.count_chars()):
                if 32 < (code := self._pdfium.raw.FPDFText_GetUnicode(text, at)) < 0x110000:
                    x0, y0, x1, y1 = text.get_charbox(at, loose=True)
                    (left, right), (top, bottom) = map(sorted, zip(place(x0, y0), place(x1, y1), strict=True))
                    found.append((chr(code), left / 10_000, top / 10_000, right / 10_000, bottom / 10_000))
            return found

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
    layout = PageLayout(box for angle, box in phrases if angle == main[0][0])
    if plain and layout.is_kept_by(plain):
        return Content.of(plain)
    # A watermark, or a note up the margin, would land in the middle of the rows.
    askew = Content.join((box.content for angle, box in phrases if angle != main[0][0]), " ")
    return Content.join([layout.content(), askew], "\n")


def _goes_on(last: _Letter, letter: _Letter, after_a_typed_space: bool) -> bool:
    """Justified text stretches a space as far as it likes, and cells may be drawn with no space between them."""
    if letter.angle != last.angle or letter.angle % 90:
        return letter.angle == last.angle
    widest = math.inf if after_a_typed_space else _WORD_GAP * letter.height
    return -letter.height < letter.left - last.right < widest and abs(letter.middle - last.middle) < letter.height / 2


def _boxed(run: list[_Letter]) -> tuple[int, Box]:
    words = Content.of("".join(letter.written for letter in run))
    return run[0].angle, Box(words, run[0].left, run[-1].right, run[0].middle, run[0].height)
