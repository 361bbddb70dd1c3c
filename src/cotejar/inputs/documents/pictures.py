"""Scans and photos."""

import hashlib
import json
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import astuple
from importlib.util import find_spec
from typing import TYPE_CHECKING

from cotejar.errors import CotejarError, InputError
from cotejar.inputs.documents.plain import document_table
from cotejar.inputs.stream import InputFile
from cotejar.inputs.table import MAX_PIXELS, MAX_SCANNED_PAGES, Content, ReadOptions, Table, UnreadableInput, Warn
from cotejar.inputs.texts import identity_of
from cotejar.messages import tr
from cotejar.text.message import Doubt
from cotejar.util.extras import check_extra, require
from cotejar.util.files import replacing
from cotejar.util.scans import scans_folder

if TYPE_CHECKING:
    from PIL.Image import Image

# How each format starts, by Pillow's name for it. No other of its decoders is ever tried.
_STARTS = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG",
    "TIFF": rb"II[*+]\x00|MM\x00[*+]",
    "WEBP": rb"RIFF....WEBP",
    "GIF": rb"GIF8[79]a",
    "BMP": rb"BM....\x00\x00\x00\x00",
    "HEIF": rb"....ftyp(?:hei[cxms]|hev[cx]|m[is]f1)",
}
_SMALLEST_SIDE = 12
# Any change to what the OCR makes of a picture makes a new version.
_OCR_VERSION = 1
OCR_LIBRARIES = ("rapidocr", "onnxruntime", "PIL")


def picture_format(start: bytes) -> str | None:
    return next((name for name, mark in _STARTS.items() if re.match(mark, start, re.DOTALL)), None)


def has_ocr() -> bool:
    return all(map(find_spec, OCR_LIBRARIES))


def check_ocr(name: str) -> None:
    check_extra("ocr", tr("Reading {name} by OCR", name=name), *OCR_LIBRARIES)


def read_scan(source: InputFile, options: ReadOptions, warn: Warn) -> Table:
    with _opened(source) as (_, pages):
        identity = identity_of("file", source.digest())
        how = tr("picture, {pages} page(s) by OCR", pages=pages)
    if identity in options.known:
        return document_table(source, how, Content(), identity)
    found = [
        text_of(page).within(source.name, number)
        for number, page in enumerate(pages_of(source), 1)
        if min(page.size) >= _SMALLEST_SIDE
    ]
    if not (content := Content.join(found)).text:
        warn(tr("{name} has no text that OCR can find.", name=source.name))
    return document_table(source, how, content, identity)


def pages_of(source: InputFile) -> Iterator["Image"]:
    with _opened(source) as (picture, pages):
        from PIL import ImageOps

        source.allowance.scan(source.name, pages)
        for number in range(pages):
            picture.seek(number)
            page = ImageOps.exif_transpose(picture)
            if page.mode.startswith("I"):  # 16 bits, which a conversion would clip to white
                page = page.point(lambda shade: shade / 256)
            yield (_on_a_backdrop(page.convert("RGBA")) if page.has_transparency_data else page).convert("RGB")


def _on_a_backdrop(page: "Image") -> "Image":
    """White, black or grey: the first that hides nothing of what borders on the transparent part."""
    from PIL import Image, ImageFilter

    outline = page.convert("L").histogram(page.getchannel("A").filter(ImageFilter.FIND_EDGES))
    shade = min((255, 0, 128), key=lambda shade: max(sum(outline[max(shade - 64, 0) : shade + 64]), sum(outline) / 100))
    return Image.alpha_composite(Image.new("RGBA", page.size, (shade, shade, shade)), page)


@contextmanager
def _opened(source: InputFile) -> Iterator[tuple["Image", int]]:
    """The picture and its number of pages, with the limits checked and nothing decoded yet."""
    check_ocr(source.name)
    from PIL import Image

    source.check_whole()
    kind = picture_format(source.start(16))
    if kind == "HEIF":
        require("pi_heif", "ocr", tr("Reading {name}", name=source.name)).register_heif_opener()
    try:
        with warnings.catch_warnings(action="ignore"):
            picture = Image.open(source.file, formats=[kind] if kind else [])
        # Other formats' frames are an animation, or a camera's previews.
        pages = getattr(picture, "n_frames", 1) if kind == "TIFF" else 1
        if pages > MAX_SCANNED_PAGES:
            source.allowance.scan(source.name, pages)
        for number in range(pages):
            picture.seek(number)
            if picture.width * picture.height > MAX_PIXELS:
                raise _too_large(source.name)
        yield picture, pages
    except Image.DecompressionBombError:
        raise _too_large(source.name) from None
    except CotejarError:
        raise
    except Exception:  # a damaged file can fail anywhere in a decoder, with any error
        message = tr("{name} is damaged: it is not text, nor a picture that can be opened.")
        raise UnreadableInput(message.format(name=source.name)) from None


def _too_large(name: str) -> InputError:
    message = tr("{name} has over {most} million pixels. Save a smaller copy.")
    return UnreadableInput(message.format(name=name, most=MAX_PIXELS // 10**6))


def text_of(picture: "Image") -> Content:
    """What the OCR reads. It is kept beside the ledger for the next run, and losing it loses no data."""
    folder = scans_folder.get()
    path = folder and folder / hashlib.sha256(f"{_OCR_VERSION} {picture.size}".encode() + picture.tobytes()).hexdigest()
    with suppress(OSError, ValueError, TypeError):
        if path:
            text, doubts = json.loads(path.read_bytes())
            return Content(text, doubts=tuple(Doubt(*one) for one in doubts))
    from cotejar.inputs.documents.ocr import read_picture

    content = read_picture(picture)
    with suppress(OSError):
        if path:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with replacing(path) as draft:
                draft.write_text(json.dumps([content.text, [*map(astuple, content.doubts)]]))
    return content
