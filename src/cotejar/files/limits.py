"""How much of an input is read. Each limit is well above real use, and is checked before the work that it bounds."""

from dataclasses import dataclass

from cotejar.files.content import unreadable

MEGABYTE = 1 << 20
MAX_WHOLE_BYTES = 256 * MEGABYTE  # of what can't stream: a JSON list, a document, a mail
MAX_UNPACKED_BYTES = 2048 * MEGABYTE
MAX_LINE = 16 * MEGABYTE
MAX_MEMBERS = 50_000
MAX_PIXELS = 80_000_000
MAX_PAGES = 2000
# For one text, with all that is attached to it.
MAX_SCANNED_PAGES = 100
MAX_ATTACHMENTS = 200
MAX_ATTACHED_BYTES = 256 * MEGABYTE
MAX_ATTACHED_DEPTH = 5


@dataclass(slots=True)
class Allowance:
    """What one text has used. Anyone can send a mail, so a small one must not be able to ask for hours of work."""

    pages: int = 0
    files: int = 0
    size: int = 0

    def scan(self, name: str, pages: int) -> None:
        if self.pages + pages > MAX_SCANNED_PAGES:
            raise unreadable(
                f"{name} is past the limit of {MAX_SCANNED_PAGES} scanned pages for one text. Split it.",
                f"{name} pasa del límite de {MAX_SCANNED_PAGES} páginas escaneadas por texto. Divídelo.",
            )
        self.pages += pages

    def attach(self, name: str, size: int, depth: int) -> None:
        self.files += 1
        if self.files > MAX_ATTACHMENTS or self.size + size > MAX_ATTACHED_BYTES or depth > MAX_ATTACHED_DEPTH:
            megabytes = MAX_ATTACHED_BYTES // MEGABYTE
            raise unreadable(
                f"{name} is past the limits for one message: {MAX_ATTACHMENTS} files, {megabytes} MB unpacked,"
                f" {MAX_ATTACHED_DEPTH} levels of one inside another.",
                f"{name} pasa de los límites de un mensaje: {MAX_ATTACHMENTS} archivos, {megabytes} MB descomprimidos,"
                f" {MAX_ATTACHED_DEPTH} niveles de uno dentro de otro.",
            )
        self.size += size
