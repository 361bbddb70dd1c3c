"""Scans and photos."""

import hashlib
import json
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import astuple
from importlib.util import find_spec
from typing import TYPE_CHECKING

from cotejar.inputs import table
from cotejar.inputs.formats import picture_format
from cotejar.inputs.stream import InputFile
from cotejar.inputs.table import Content, ReadOptions, Table, UnreadableInput, Warn, as_unreadable, document_table
from cotejar.inputs.texts import identity_of
from cotejar.messages import tr
from cotejar.text.message import Doubt
from cotejar.util.extras import check_extra, require
from cotejar.util.files import replacing
from cotejar.util.scans import scans_folder

if TYPE_CHECKING:
    from PIL.Image import Image

_MAX_PIXELS = 80_000_000
_SMALLEST_SIDE = 12
_DAMAGED = tr("{name} is damaged: it is not text, nor a picture that can be opened.")
# Any change to what the OCR makes of a picture makes a new version.
_OCR_VERSION = 1
OCR_LIBRARIES = ("rapidocr", "onnxruntime", "PIL")


def has_ocr() -> bool:
    return all(map(find_spec, OCR_LIBRARIES))


def check_ocr(name: str) -> None:
    check_extra("ocr", tr("Reading {name} by OCR", name=name), *OCR_LIBRARIES)


def read_scan(source: InputFile, options: ReadOptions, warn: Warn) -> Table:
    how = tr("picture, {pages} page(s) by OCR", pages=_opened(source)[1])
    if (identity := identity_of("file", source.digest())) in options.known or options.only_counts:
        return document_table(source.name, how, Content(), identity=identity)
    pages = ((number, page) for number, page in enumerate(pages_of(source), 1) if min(page.size) >= _SMALLEST_SIDE)
    if not (content := Content.join(text_of(page).within(source.name, number) for number, page in pages)).text:
        warn(tr("{name} has no text that OCR can find.", name=source.name))
    return document_table(source.name, how, content, identity=identity)


def pages_of(source: InputFile) -> Iterator["Image"]:
    picture, pages = _opened(source)
    from PIL import ImageOps

    source.allowance.scan(source.name, pages)
    with as_unreadable(_DAMAGED.format(name=source.name)):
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


def _opened(source: InputFile) -> tuple["Image", int]:
    """The picture and its number of pages, with the limits checked and nothing decoded yet."""
    check_ocr(source.name)
    from PIL import Image

    source.check_whole()
    if (kind := picture_format(source.start(16))) == "HEIF":
        require("pi_heif", "ocr", tr("Reading {name}", name=source.name)).register_heif_opener()
    with as_unreadable(_DAMAGED.format(name=source.name)), suppress(Image.DecompressionBombError):
        with warnings.catch_warnings(action="ignore"):
            picture = Image.open(source.file, formats=[kind] if kind else [])
        # Other formats' frames are an animation, or a camera's previews.
        table.Allowance().scan(source.name, pages := getattr(picture, "n_frames", 1) if kind == "TIFF" else 1)
        for number in range(pages):
            picture.seek(number)
            if picture.width * picture.height > _MAX_PIXELS:
                break
        else:
            return picture, pages
    message = tr("{name} has over {most} million pixels. Save a smaller copy.")
    raise UnreadableInput(message.format(name=source.name, most=_MAX_PIXELS // 10**6))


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
