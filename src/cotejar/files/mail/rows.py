"""Mails as the rows of a table."""

from collections.abc import Iterator
from dataclasses import replace

from cotejar.core.phrases import Phrase
from cotejar.files.columns import fold, matching
from cotejar.files.content import Content
from cotejar.files.identity import Occurrences, identity_of, row_identity
from cotejar.files.mail.attachments import Unpacker
from cotejar.files.mail.message import Mail
from cotejar.files.table import FirstOfEachKind, ReadOptions, Row, Table, Unread, Warn

ALIASES = {
    "from": "sender",
    "de": "sender",
    "remitente": "sender",
    "para": "to",
    "fecha": "date",
    "asunto": "subject",
    "body": "text",
    "texto": "text",
    "adjuntos": "attachments",
}
_COLUMNS = ("subject", "text", "sender", "to", "date", "message_id", "attachments")


class MailRows:
    def __init__(self, name: str, options: ReadOptions, warn: Warn, *, are_many: bool = False) -> None:
        self._name, self._options, self._warn = name, options, warn
        self._warn_once = FirstOfEachKind(warn) if are_many else lambda _, message: warn(message)
        self._unread = Unread()
        self._seen = Occurrences()
        self._first_dates: dict[int, int] = {}  # hashes, since a mailbox may be of any size

    def identity(self, mail: Mail) -> str | None:
        """Some scanners and web forms give all their mails one Message-ID. Their dates tell them apart."""
        if not (own := mail.message_id.strip("<> ")):
            return None
        is_first = self._first_dates.setdefault(hash(own), hash(mail.date)) == hash(mail.date)
        return identity_of("mail", own) if is_first else identity_of("mail", own, mail.date)

    def table(self, how: str, rows: Iterator[Row]) -> Table:
        asked = _column(self._options.text_column) if self._options.text_column else None
        kept = "subject" in map(_column, self._options.keep_columns)
        subject = None if asked or kept else "subject"
        how += Phrase(", subject and text", ", asunto y texto") if subject else ""
        columns = _COLUMNS, asked or "text", ("text", "subject")
        return Table(self._name, how, *columns, rows, subject, "date", ALIASES, unread=self._unread)

    def row(self, number: int, mail: Mail) -> Row:
        return self.completed(self.bare(number, mail), mail)

    def bare(self, number: int, mail: Mail) -> Row:
        """Without its attachments."""
        files = list(mail.attachments())
        names = ", ".join(file.name for file in files)
        values = mail.subject, mail.text, mail.sender, mail.to, mail.date, mail.message_id, names
        cells = dict(zip(_COLUMNS, values, strict=True))
        identity = self.identity(mail) or self._seen.numbered(
            row_identity(cells | {"sizes": [len(file.data) for file in files]})
        )
        return Row(number, cells, identity)

    def completed(self, row: Row, mail: Mail) -> Row:
        where = f"{self._name}:{row.number}"
        if mail.fault:
            self._warn_once("unreadable", mail.fault)
            return replace(row, content=Content(fault=mail.fault))
        if self._options.can_skip(row.identity):
            is_whole = not self._options.attachments or all(isinstance(piece, str) for piece in mail.pieces)
            return row if is_whole else replace(row, cells={**row.cells, "subject": "", "text": ""})
        if "\ufffd" in str(row.cells["text"]):
            self._warn_once(
                "charset",
                Phrase(
                    f"{where} has characters that are not in the encoding it declares.",
                    f"{where} tiene caracteres que no son de la codificación que declara.",
                ),
            )
        if self._options.attachments:
            content = Unpacker(where, self._warn).content(mail.pieces)
            return replace(row, cells={**row.cells, "text": content.text}, content=content)
        for file in mail.attachments():
            if not file.is_signature:
                self._unread.add(f"{file.name} ({where})")
        return row

    def start_again(self) -> None:
        self._seen = Occurrences()


def _column(name: str) -> str | None:
    return next(iter(matching(ALIASES.get(fold(name), name), _COLUMNS)), None)
