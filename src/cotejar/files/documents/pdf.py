"""PDF documents: their text, their tables, their forms, and their scanned pages."""

import logging
import re
from collections.abc import Container
from contextlib import closing

from cotejar.core.errors import InputError
from cotejar.core.extras import require
from cotejar.core.phrases import Phrase
from cotejar.files.content import Content, Unreadable, joined, tidy, unreadable
from cotejar.files.documents.pdf_form import form_answers
from cotejar.files.documents.pdf_pages import Pages
from cotejar.files.documents.pictures import check_ocr, has_ocr
from cotejar.files.documents.plain import document_table
from cotejar.files.identity import identity_of, row_identity
from cotejar.files.limits import MAX_PAGES, MAX_SCANNED_PAGES
from cotejar.files.source import Source
from cotejar.files.table import ReadOptions, Table, Warn

_SCANNER_STAMP = re.compile(
    r"(?:scanned (?:with|by)|(?:escaneado|digitalizado) (?:con|por)) [\w ]{1,30}", re.IGNORECASE
)
_CAPTION_WORDS = 12


def read_pdf(source: Source, options: ReadOptions, warn: Warn) -> Table:
    content, pages, identity = pdf_content(source, warn, options.known, all_scanned=options.read_as == "scan")
    return document_table(source, Phrase(f"PDF, {pages} page(s)", f"PDF, {pages} página(s)"), content, identity)


def pdf_content(
    source: Source, warn: Warn, known: Container[str] = (), *, all_scanned: bool = False
) -> tuple[Content, int, str | None]:
    """Also its number of pages and, where it has scans, an identity that doesn't depend on the OCR."""
    name = source.name
    texts, form = _drawn_text(source)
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
        is_typed = not scans and row_identity({"text": joined([*found, form]).text}) in known
        has_room = source.allowance.pages + len(scans) + len(captioned) <= MAX_SCANNED_PAGES
        if captioned and (is_typed or (has_room and has_ocr())):
            scans, captioned = sorted(scans + captioned * (not is_typed)), []
        identity = identity_of("file", source.digest()) if scans else None
        if scans and _can_scan(name, scans, warn, is_asked=all_scanned):
            from cotejar.files.documents.ocr import read_picture

            source.allowance.scan(name, len(scans))
            if identity and identity in known:
                return Content(), len(texts), identity
            for index in scans:
                # Typed words are exact, so they stay unless the picture adds to them.
                seen = read_picture(pages.picture(index))
                if _lacks_text(found[index]) or len(seen.text.split()) > len(found[index].text.split()):
                    found[index] = seen
            scans = []
    if blank := [index for index, one in enumerate(found) if not one.text and index not in scans]:
        where, donde = ("any page", "ninguna página") if len(blank) == len(found) else _named(blank)
        warn(Phrase(f"{name} has no text on {where} that OCR could read.", f"{name} no tiene texto en {donde}."))
    if captioned:
        where, donde = _named(captioned)
        warn(
            Phrase(
                f"{name} is mostly a picture on {where}, and only the few words beside it are read."
                " To read the picture, pass --read-as scan.",
                f"{name} es casi todo imagen en {donde}, y solo se leen las pocas palabras que la acompañan.",
            )
        )
    numbered = (one.within(name, number) for number, one in enumerate(found, 1))
    return joined([*numbered, form]), len(texts), identity


def _drawn_text(source: Source) -> tuple[list[str], Content]:
    """Each page's text in the order in which it was drawn, and the form's answers."""
    name, pypdf = source.name, require("pypdf", "documents", f"Reading {source.name}")
    source.check_whole()
    # Its complaints about a damaged file quote the file.
    logging.getLogger("pypdf").setLevel(logging.CRITICAL)
    try:
        reader = pypdf.PdfReader(source.file)
        if len(reader.pages) > MAX_PAGES:
            raise unreadable(
                f"{name} has over {MAX_PAGES:,} pages. Split it.", f"{name} pasa de {MAX_PAGES} páginas. Divídelo."
            )
        texts = [page.extract_text().strip() for page in reader.pages]
        answers = form_answers(reader)
    except InputError:
        raise
    except pypdf.errors.FileNotDecryptedError:
        raise unreadable(
            f"{name} has a password. Save a copy without it.", f"{name} tiene contraseña. Guarda una copia sin ella."
        ) from None
    except pypdf.errors.DependencyError:
        raise Unreadable(f"{name} is encrypted. Reading it needs: pip install cryptography") from None
    except Exception:  # a damaged file can fail anywhere in the parser, with any error
        raise unreadable(f"{name} is damaged or is not a PDF.", f"{name} está dañado o no es un PDF.") from None
    # A value keeps the spaces at its end, unless it ends the text.
    lines = [Content(tidy(f"{label}: {value}|")[:-1]).within(name, page) for label, value, page in answers[:-1]]
    lines += [Content.of(f"{label}: {value}").within(name, page) for label, value, page in answers[-1:]]
    return texts, joined(lines, "\n")


def _lacks_text(page: Content) -> bool:
    return not page.text or bool(_SCANNER_STAMP.fullmatch(page.text))


def _can_scan(name: str, scans: list[int], warn: Warn, *, is_asked: bool) -> bool:
    try:
        check_ocr(name)
    except InputError as missing:
        if is_asked:
            raise
        where, donde = _named(scans)
        warn(Phrase(f"{name} has no text on {where}. ", f"{name} no tiene texto en {donde}. ") + str(missing))
        return False
    return True


def _named(indexes: list[int]) -> tuple[str, str]:
    numbers = ", ".join(str(index + 1) for index in indexes)
    return f"page {numbers}", f"la página {numbers}"
