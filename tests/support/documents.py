"""PDFs and scans, made on the spot."""

import io

import pypdf
import pypdfium2
from pypdf.generic import ArrayObject, DecodedStreamObject, DictionaryObject, NameObject, NumberObject, TextStringObject


def pdf_object(value):
    """From plain Python; a string that starts with a slash is a name."""
    if isinstance(value, pypdf.generic.PdfObject):
        return value
    if isinstance(value, dict):
        return DictionaryObject({NameObject(f"/{key}"): pdf_object(item) for key, item in value.items()})
    if isinstance(value, list):
        return ArrayObject(map(pdf_object, value))
    if isinstance(value, int):
        return NumberObject(value)
    return NameObject(value) if value.startswith("/") else TextStringObject(value)


def drawn(*pages, size=(420, 160), turn=0):
    """A writer whose pages have each (x, y, words) drawn in the order given, with y down from the top."""
    writer = pypdf.PdfWriter()
    font = {"Type": "/Font", "Subtype": "/Type1", "BaseFont": "/Helvetica", "Encoding": "/WinAnsiEncoding"}
    for pieces in pages:
        page = writer.add_blank_page(*(size[::-1] if turn else size))
        content = DecodedStreamObject()
        places = [f"0 1 -1 0 {y} {x}" if turn else f"1 0 0 1 {x} {size[1] - y}" for x, y, _ in pieces]
        steps = (f"BT /F1 11 Tf {at} Tm ({words}) Tj ET" for at, (*_, words) in zip(places, pieces, strict=True))
        content.set_data("\n".join(steps).encode("cp1252"))
        page.replace_contents(content)
        page.update(pdf_object({"Resources": {"Font": {"F1": font}}, "Rotate": turn}))
    return writer


def lines(*texts):
    return [(20, 25 + 18 * row, text) for row, text in enumerate(texts)]


def pdf_bytes(writer):
    writer.write(file := io.BytesIO())
    return file.getvalue()


def scanned(pieces, size=(220, 70), scale=2):
    return pypdfium2.PdfDocument(pdf_bytes(drawn(pieces, size=size)))[0].render(scale).to_pil().convert("RGB")


def picture_bytes(picture, kind="PNG", **options):
    picture.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()
