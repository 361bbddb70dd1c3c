"""What the OCR read, kept beside the ledger for the next run. Losing it loses no data."""

import hashlib
import json
from contextlib import suppress
from dataclasses import astuple
from typing import TYPE_CHECKING

from cotejar.inputs.table import Content
from cotejar.text.message import Doubt
from cotejar.util.files import replacing
from cotejar.util.scans import scans_folder

if TYPE_CHECKING:
    from PIL.Image import Image

# Any change to what the OCR makes of a picture makes a new version.
_VERSION = 1


def text_of(picture: "Image") -> Content:
    folder = scans_folder.get()
    path = folder and folder / hashlib.sha256(f"{_VERSION} {picture.size}".encode() + picture.tobytes()).hexdigest()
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
