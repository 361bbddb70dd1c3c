"""The PDFs and scans that a job was given, to show a record on its page."""

from base64 import b64encode
from collections.abc import Iterable
from contextlib import closing
from io import BytesIO
from itertools import islice

from cotejar.inputs.documents.pdf import Pages
from cotejar.inputs.documents.pictures import has_ocr, pages_of, picture_format
from cotejar.inputs.stream import InputFile
from cotejar.messages import tr
from cotejar.server import replies
from cotejar.server.errors import Refusal
from cotejar.server.jobs.store import JobStore
from cotejar.server.requests import Upload
from cotejar.text.message import Text

_PDF = b"%PDF"
_LONGEST_SIDE = 1800


def keep_documents(store: JobStore, job: str, files: Iterable[Upload]) -> None:
    for file in files:
        if (data := file.data).startswith(_PDF) or picture_format(data[:16]):
            store.add_file(job, f"documents/{file.base_name}", data)


def page_of(store: JobStore, job: str, text: Text, number: int) -> replies.Page:
    """`number` is a place among the text's parts. A mail's attachments are not kept."""
    part = text.parts[number] if number < len(text.parts) else None
    is_own = part and text.origin and text.origin.file == part.file
    if not (part and part.page and is_own and (data := store.file(job, f"documents/{part.file}"))):
        raise Refusal(404, tr("The job has no such page."))
    source, index, words = InputFile(part.file, BytesIO(data)), part.page - 1, []
    if data.startswith(_PDF):
        with closing(Pages(source)) as pages:
            picture, words = pages.picture(index), pages.letters(index)
    else:
        picture = next(islice(pages_of(source), index, None))
    # A scan may have a few typed words, such as the scanner's name.
    if 2 * len(words) < len("".join(text.text[part.start : part.end].split())) and has_ocr():
        from cotejar.inputs.documents.ocr import read_lines

        picture, lines = read_lines(picture)
        placed = ((line.text, quad / picture.size) for quad, line in lines)
        words = [(line, at[:, 0].min(), at[:, 1].min(), at[:, 0].max(), at[:, 1].max()) for line, at in placed]
    picture.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    picture.save(content := BytesIO(), "JPEG", quality=85)
    return replies.Page(picture=b64encode(content.getvalue()).decode(), words=words)
