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

from lxml import etree

from cotejar.errors import InputError
from cotejar.inputs import table
from cotejar.inputs.documents.layout import Box, PageLayout, turned
from cotejar.inputs.documents.pictures import check_ocr, has_ocr, text_of
from cotejar.inputs.documents.xml import invoices_in, parse_xml
from cotejar.inputs.stream import InputFile
from cotejar.inputs.table import Content, ReadOptions, Table, UnreadableInput, Warn, document_table, mended
from cotejar.inputs.texts import identity_of, row_identity
from cotejar.lang import lexicon
from cotejar.messages import tr
from cotejar.util.extras import require

if TYPE_CHECKING:
    from PIL.Image import Image

_MAX_PAGES = 2000
_DOTS_AN_INCH, _MOST_PIXELS, _LONGEST_SIDE = 250, 16_000_000, 16_000
_CAPTION_WORDS = 12
_WORD_GAP = 0.25  # in heights of the line
_PUSH_BUTTON, _RADIO, _HIDDEN = 1 << 16, 1 << 15, 1 << 1  # flags of a field, and of a note
_DEEPEST_FIELD = 50
_PDFIUM = threading.Lock()  # it serves one thread at a time, whatever the document


def read_pdf(source: InputFile, options: ReadOptions, warn: Warn) -> Table:
    """With scans, its identity is that of its bytes, so that it doesn't depend on the OCR."""
    name, known, all_scanned = source.name, options.known, options.read_as == "scan"
    pypdf = require("pypdf", "documents", tr("Reading {name}", name=name))
    if all_scanned:
        check_ocr(name)
    if options.only_counts:
        return document_table(name, "PDF", Content())
    texts, form, carried = _drawn_text(source, pypdf)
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
        has_room = source.allowance.pages + len(scans) + len(captioned) <= table.MAX_SCANNED_PAGES
        if captioned and not scans and row_identity({"text": Content.join([*found, form]).text}) in known:
            captioned = []  # the output holds it by its typed words alone, from a run without OCR
        elif captioned and has_room and has_ocr():
            scans, captioned = sorted(scans + captioned), []
        identity = identity_of("file", source.digest()) if scans else None
        if scans and _can_scan(name, scans, warn):
            source.allowance.scan(name, len(scans))
            if identity in known:
                return document_table(name, how, Content(), identity=identity)
            for index in scans:
                # Typed words are exact, so they stay unless the picture adds to them.
                seen = text_of(pages.picture(index))
                if _lacks_text(found[index]) or len(seen.text.split()) > len(found[index].text.split()):
                    found[index] = seen
            scans = []
    blank = [index for index, one in enumerate(found) if not one.text and index not in scans]
    _tell_of_the_rest(name, len(found), blank, captioned, warn)
    numbered = (one.within(name, number) for number, one in enumerate(found, 1))
    content = Content.join([*numbered, form])
    if carried and content.parts:
        first, *others = content.parts
        content = replace(content, parts=(replace(first, invoice=carried.parts[0].invoice), *others))
    return document_table(name, how, content if content.text else carried or content, identity=identity)


def _tell_of_the_rest(name: str, pages: int, blank: list[int], captioned: list[int], warn: Warn) -> None:
    if len(blank) == pages:
        warn(tr("{name} has no text on any page that OCR could read.", name=name))
    elif blank:
        warn(tr("{name} has no text on page {pages} that OCR could read.", name=name, pages=_numbers(blank)))
    if captioned:
        message = tr(
            "{name} is mostly a picture on page {pages}, and only the few words beside it are read."
            " To read the picture, pass --read-as scan."
        )
        warn(message.format(name=name, pages=_numbers(captioned)))


def _drawn_text(source: InputFile, pypdf: Any) -> tuple[list[str], Content, Content | None]:
    """Each page's text in the order in which it was drawn, the form's answers, and any electronic invoice."""
    source.check_whole()
    logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # its complaints about a damaged file quote the file
    with table.as_unreadable(tr("{name} is damaged or is not a PDF.", name=(name := source.name))):
        try:
            if len((reader := pypdf.PdfReader(source.file)).pages) > _MAX_PAGES:
                raise UnreadableInput(tr("{name} has over {most:,} pages. Split it.", name=name, most=_MAX_PAGES))
            texts = [page.extract_text().strip() for page in reader.pages]
            answers = [*(_field_answers(reader) or _xfa_answers(reader)), *_comments(reader)]
        except pypdf.errors.FileNotDecryptedError:
            raise UnreadableInput(tr("{name} has a password. Save a copy without it.", name=name)) from None
        except pypdf.errors.DependencyError:
            needs = tr("{name} is encrypted. Reading it needs: pip install cryptography", name=name)
            raise UnreadableInput(needs) from None
    # A value keeps the spaces at its end, unless it ends the text.
    lines = [Content(mended(f"{label}: {value}".lstrip())).within(name, page) for label, value, page in answers[:-1]]
    lines += [Content.of(f"{label}: {value}").within(name, page) for label, value, page in answers[-1:]]
    # Factur-X, ZUGFeRD and XRechnung each give the file another name. With a damaged one, the pages are still read.
    carried = None
    with suppress(Exception):
        files = islice(reader.attachment_list, table.MAX_ATTACHMENTS)
        named = (file.content for file in files if ".xml" in f"{file.name} {file.alternative_name}".lower())
        carried = next(invoice for xml in named for invoice in invoices_in(parse_xml(xml, name), name))
    return texts, Content.join(lines, "\n"), carried


def _lacks_text(page: Content) -> bool:
    return not page.text or bool(lexicon().regex(r"(?i)<files.scanned_by> [\w ]{1,30}").fullmatch(page.text))


def _can_scan(name: str, scans: list[int], warn: Warn) -> bool:
    try:
        check_ocr(name)
    except InputError as missing:
        warn(tr("{name} has no text on page {pages}. {cause}", name=name, pages=_numbers(scans), cause=missing))
        return False
    return True


def _numbers(indexes: list[int]) -> str:
    return ", ".join(str(index + 1) for index in indexes)


class _Letter(NamedTuple):
    """Placed as if its line were level."""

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
        raw, run, words, spaces = self._pdfium.raw, list[_Letter](), "", ""
        for index in range(text.count_chars()):
            code = raw.FPDFText_GetUnicode(text.raw, index)
            character = "-" if code in (2, 0xFFFE) else chr(code) if 32 < code < 0x110000 else " "
            if character.isspace():
                spaces += "?" if raw.FPDFText_IsGenerated(text.raw, index) else " "
                continue
            letter = self._letter(text.raw, index, run[-1] if run else None)
            if run and not _goes_on(run[-1], letter, spaces == " " and letter.piece == run[-1].piece):
                yield _boxed(words, run)
                run, words = [], ""
            run.append(letter)
            words, spaces = words + " " * bool(spaces) + character, ""
        if run:
            yield _boxed(words, run)

    def _letter(self, text: Any, index: int, last: _Letter | None) -> _Letter:
        raw = self._pdfium.raw
        piece = bytes(raw.FPDFText_GetTextObject(text, index))
        if last and last.piece == piece:
            angle = last.angle
        else:
            raw.FPDFText_GetMatrix(text, index, matrix := raw.FS_MATRIX())
            angle = round(math.degrees(math.atan2(matrix.b, matrix.a)) / 5) * 5 % 360
        raw.FPDFText_GetLooseCharBox(text, index, box := raw.FS_RECTF())
        x0, y0, x1, y1 = box.left, box.bottom, box.right, box.top
        if angle:
            (x0, y0), (x1, y1) = turned(x0, y0, math.radians(angle)), turned(x1, y1, math.radians(angle))
        return _Letter(piece, angle, min(x0, x1), max(x0, x1), -(y0 + y1) / 2, abs(y1 - y0))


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


def _boxed(words: str, run: list[_Letter]) -> tuple[int, Box]:
    return run[0].angle, Box(Content.of(words), run[0].left, run[-1].right, run[0].middle, run[0].height)


# What was filled in, chosen and ticked in a form, or typed over the pages: a label, a value and its page.
_Answer = tuple[str, str, int | None]


def _notes(reader: Any) -> Iterator[tuple[Any, int]]:
    return ((note, number) for number, page in enumerate(reader.pages, 1) for note in _listed(page, "/Annots"))


def _comments(reader: Any) -> Iterator[_Answer]:
    """People fill in a form that has no fields with text boxes, and amend an order with a note."""
    for note, page in _notes(reader):
        is_seen = note.get("/Subtype") not in ("/Widget", "/Link", "/Popup") and not (_entry(note, "/F") or 0) & _HIDDEN
        if is_seen and (words := _entry(note, "/Contents")) and (text := _words(words).strip()):
            yield "Comment", "\n".join(text.splitlines()), page


def _xfa_answers(reader: Any) -> list[_Answer]:
    """Of a form that Adobe's reader draws from XML, and whose pages only say "Please wait"."""
    packets = _entry(_entry(reader.root_object, "/AcroForm") or {}, "/XFA")
    streams = packets[1::2] if isinstance(packets, list) else [packets] * bool(packets)
    xml = b"".join(stream.get_object().get_data() for stream in streams).strip()
    root = etree.fromstring(xml, etree.XMLParser(resolve_entities=False, recover=True)) if xml else None
    nodes = () if root is None else root.iterfind(".//{http://www.xfa.org/schema/xfa-data/1.0/}data//*")
    # A picture or a file is kept as Base64, under its media type.
    typed = (node for node in nodes if not any("contentType" in key for key in node.attrib))
    return [(etree.QName(node).localname, value, None) for node in typed if (value := (node.text or "").strip())]


def _field_answers(reader: Any) -> list[_Answer]:
    """In the form's own order. Fields that share a name each give their value."""
    widgets = [(_lineage(note), page) for note, page in _notes(reader) if note.get("/Subtype") == "/Widget"]
    pages = {id(field): page for lineage, page in reversed(widgets) for field in lineage}
    # Pages that were joined from several files have fields that the form itself doesn't list.
    tops = [*_listed(_entry(reader.root_object, "/AcroForm") or {}, "/Fields"), *(one[-1] for one, _ in widgets)]
    seen: set[int] = set()
    fields = [(field, str(_inherited(field, "/T") or "")) for top in tops for field in _fields(top, seen)]
    uses = Counter(name for _, name in fields)
    answers = [
        (_full_name(field) if uses[name] > 1 else name, value, pages.get(id(field)))
        for field, name in fields
        if (value := _value(field))
    ]
    # Where pypdf's own list is whole, its labels and order stay: a changed text would be paid for again.
    with suppress(Exception):  # it refuses buttons that have no drawing, among other things
        listed = [(label, str(value)) for label, value in reader.get_form_text_fields().items() if value]
        if sorted(value for _, value in listed) == sorted(value for _, value, _ in answers):
            places: dict[str, list[int | None]] = {}
            for _, value, page in reversed(answers):
                places.setdefault(value, []).append(page)
            return [(label, value, places[value].pop()) for label, value in listed]
    return answers


def _fields(node: Any, seen: set[int]) -> Iterator[Any]:
    if id(node) in seen:
        return
    seen.add(id(node))
    kids = _listed(node, "/Kids")
    # A kid with no name is one more place where its parent shows, unless it holds a value of its own.
    own = [kid for kid in kids if "/T" in kid or ("/V" in kid and _inherited(kid, "/FT") != "/Btn")]
    own = [kid for kid in own if "/T" in kid or kid["/V"] != _entry(node, "/V")]
    if not own or ("/V" in node and not any("/T" in kid for kid in own)):
        yield node
    for kid in own:
        yield from _fields(kid, seen)


def _value(field: Any) -> str:
    kind, value, flags = (_inherited(field, key) for key in ("/FT", "/V", "/Ff"))
    options = [option.get_object() for option in _inherited(field, "/Opt") or ()]
    if kind == "/Btn":
        return "" if (flags or 0) & _PUSH_BUTTON else _state(field, value, options, bool((flags or 0) & _RADIO))
    if kind not in ("/Tx", "/Ch") or not value:
        return ""
    shown = {_words(option[0]): _words(option[-1]) for option in options if isinstance(option, list) and option}
    chosen = map(_words, value if isinstance(value, list) else [value])
    return ", ".join(shown.get(one, one) for one in chosen)


def _state(field: Any, value: Any, options: list[Any], is_radio: bool) -> str:
    states = (value, *(_entry(widget, "/AS") for widget in (field, *_listed(field, "/Kids"))))
    state = str(next((one for one in states if one and (one is value or one != "/Off")), "Off")).removeprefix("/")
    if state == "Off":
        return "" if is_radio else "No"
    if state.isdecimal() and int(state) < len(options):
        return _words(options[int(state)])
    return "Yes" if state in ("On", "1") and not is_radio else state


def _words(value: Any) -> str:
    from pypdf.generic import StreamObject, create_string_object

    value = value.get_object()
    return str(create_string_object(value.get_data()) if isinstance(value, StreamObject) else value)


def _entry(node: Any, key: str) -> Any:
    from pypdf.generic import NullObject

    # Only indexing follows a reference.
    return None if key not in node or isinstance(node[key], NullObject) else node[key]


def _listed(node: Any, key: str) -> list[Any]:
    return [item for link in _entry(node, key) or () if isinstance(item := link.get_object(), dict)]


def _lineage(field: Any) -> list[Any]:
    """The field, then its parents."""
    line = [field]
    while len(line) < _DEEPEST_FIELD and isinstance(parent := _entry(line[-1], "/Parent"), dict):
        line.append(parent)
    return line


def _inherited(field: Any, key: str) -> Any:
    return next((_entry(node, key) for node in _lineage(field) if key in node), None)


def _full_name(field: Any) -> str:
    return ".".join(str(node["/T"]) for node in reversed(_lineage(field)) if "/T" in node)
