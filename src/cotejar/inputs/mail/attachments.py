"""The text of the files that come with a message."""

import io
import mimetypes
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import PurePosixPath

from cotejar.errors import InputError
from cotejar.inputs.documents.plain import html_text
from cotejar.inputs.formats import BY_ENDING, SYSTEM_FILES, binary_format, is_plain_archive, read_as
from cotejar.inputs.mail.message import Attachment, Mail, Piece, decoded, parse_mime
from cotejar.inputs.mail.outlook import parse_outlook
from cotejar.inputs.stream import InputFile
from cotejar.inputs.table import Allowance, Content, ReadOptions, Warn, as_text
from cotejar.inputs.tables.workbook import workbook_text
from cotejar.messages import tr
from cotejar.options import Format


class Unpacker:
    """Reads one message with all that it encloses. A file that can't be read is named, and stops nothing."""

    def __init__(self, where: str, warn: Warn) -> None:
        self._where = where
        self._warn = warn
        self._allowance = Allowance()
        self._fault: str | None = None

    def content(self, pieces: Iterable[Piece], depth: int = 0) -> Content:
        """The message's own words, then each file under its name. Its fault is the first file that was not read."""
        own, files = [], []
        for piece in pieces:
            if isinstance(piece, str):
                own.append(Content(piece))
            elif isinstance(piece, Mail) or not piece.is_signature:
                files.append(self._named(piece, depth + 1))
        return replace(Content.join([*own, *files]), fault=self._fault)

    def _named(self, piece: Attachment | Mail, depth: int) -> Content:
        name = piece.name or (piece.subject if isinstance(piece, Mail) else "") or "attachment"
        try:
            if isinstance(piece, Mail):
                self._allowance.attach(name, 0, depth)
            content = self._mail(piece, depth) if isinstance(piece, Mail) else self._file(piece, depth)
        except InputError as error:
            self._say(why := tr("an attachment is not read. {cause}", cause=error))
            if not (isinstance(piece, Attachment) and piece.is_inline and _kind(piece) == "scan"):  # a logo, a sticker
                self._fault = self._fault or f"{self._where}: " + why
            return Content()
        return Content.join([Content.of(f"[{name}]"), content], "\n").within(name) if content.text else content

    def _say(self, message: str) -> None:
        self._warn(f"{self._where}: " + message)

    def _mail(self, mail: Mail, depth: int) -> Content:
        return self.content([mail.subject, *mail.pieces], depth)

    def _file(self, file: Attachment, depth: int) -> Content:
        name = file.name
        source = InputFile(name, io.BytesIO(file.data), allowance=self._allowance)
        self._allowance.attach(name, source.unpacked_size() or len(file.data), depth)
        if not file.data:
            raise InputError(tr("{name} is empty.", name=name))
        named = _kind(file)
        if is_plain_archive(source):
            return self.content(self._members(source), depth)
        match binary_format(source, named) or named:
            case "workbook":
                return Content.of(workbook_text(source))
            case "msg":
                return self._mail(parse_outlook(source, self._say), depth)
            case "eml":
                return self._mail(parse_mime(file.data, name, self._say), depth)
            case "mbox" | "chat" | None if not file.media_type.startswith("text/"):
                raise InputError(tr("{name} is of a kind that is not read.", name=name))
            case "mbox" | "chat" | None | "csv" | "json" | "lines" | "html":
                text = decoded(file.data, file.charset, name).replace("\r\n", "\n") if file.charset else source.text()
                return Content.of(html_text(text, name) if named == "html" else text.removeprefix("\ufeff"))
            case kind:
                warn = (lambda _: None) if kind == "scan" and file.is_inline else self._say
                rows = read_as(kind, source, ReadOptions(), warn).rows
                return Content.join(
                    row.content or Content.of("\t".join(map(as_text, row.cells.values()))) for row in rows
                )

    def _members(self, archive: InputFile) -> Iterator[Attachment]:
        for member in archive.members():
            if not member.is_dir() and not any(map(SYSTEM_FILES.fullmatch, member.filename.split("/"))):
                yield Attachment(f"{archive.name}/{member.filename}", archive.unpack(member))


def _kind(file: Attachment) -> Format | None:
    endings = PurePosixPath(file.name).suffix.lower(), mimetypes.guess_extension(file.media_type) or ""
    return next((BY_ENDING[ending] for ending in endings if ending in BY_ENDING), None)
