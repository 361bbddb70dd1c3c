"""One mail, whatever it was kept in."""

from collections.abc import Iterator
from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Attachment:
    name: str
    data: bytes = field(repr=False)
    media_type: str = ""
    charset: str | None = None
    is_inline: bool = False  # shown in the body, as a logo is

    @property
    def is_signature(self) -> bool:
        return self.media_type.endswith("-signature")


@dataclass(frozen=True, slots=True, repr=False)
class Mail:
    subject: str
    sender: str
    to: str
    date: str  # ISO 8601 in the sender's time zone, else as it was written
    message_id: str
    pieces: tuple["Piece", ...]
    name: str = ""  # of the file, where it is attached to another
    fault: str | None = None  # why only its headers could be read, if even those

    @property
    def text(self) -> str:
        """What a reader sees, with the bodies of the mails that it forwards."""
        texts = (piece.text if isinstance(piece, Mail) else piece for piece in self.pieces)
        return "\n\n".join(text for text in texts if isinstance(text, str) and text)

    def attachments(self) -> Iterator[Attachment]:
        for piece in self.pieces:
            if isinstance(piece, Mail):
                yield from piece.attachments()
            elif isinstance(piece, Attachment):
                yield piece


Piece = str | Attachment | Mail
