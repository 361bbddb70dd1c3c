"""A folder on a mail server, as a table.

Nothing is remembered between runs. The mails are listed by their Message-ID and only those that the caller doesn't
know are downloaded, so no mark can run ahead of what was saved.
"""

from collections.abc import Iterator
from datetime import date, timedelta
from email import message_from_bytes
from operator import methodcaller

from cotejar.core.errors import InputError
from cotejar.files.dates import first_day
from cotejar.files.limits import MAX_WHOLE_BYTES, MEGABYTE
from cotejar.files.mail.imap_session import Renumbered, Session
from cotejar.files.mail.message import Mail
from cotejar.files.mail.mime import mail_of, parse_mime
from cotejar.files.mail.rows import MailRows, mail_identity
from cotejar.files.table import ReadOptions, Row, Table, Warn

_LISTED_AT_ONCE = 500
_MOST_RENUMBERINGS = 3
_LISTING = ["BODY.PEEK[HEADER.FIELDS (MESSAGE-ID DATE)]", "RFC822.SIZE"]


def read_imap(name: str, session: Session, options: ReadOptions, warn: Warn) -> Table:
    folder = _Folder(name, session, options, warn)
    return folder.maker.table("IMAP folder", folder.rows())


class _Folder:
    def __init__(self, name: str, session: Session, options: ReadOptions, warn: Warn) -> None:
        self._name, self._session, self._options, self._warn = name, session, options, warn
        self._since = first_day(options)
        self._given: set[str | None] = set()
        self.maker = MailRows(name, options, warn, are_many=True)

    def rows(self) -> Iterator[Row]:
        for _ in range(_MOST_RENUMBERINGS):
            try:
                yield from self._rows_but(set(self._given))
                return
            except Renumbered:
                self.maker.start_again()
        raise InputError(f"The server keeps renumbering {self._name}. Try again later.")

    def _rows_but(self, given: set[str | None]) -> Iterator[Row]:
        for uid, listed, size in self._listing():
            identity = mail_identity(listed)
            if identity and identity in given:
                continue
            is_wanted = not (identity and identity in self._options.known) and not self._is_early(listed)
            mail = self._download(uid, listed, size) if is_wanted else listed
            if mail and (row := self.maker.bare(uid, mail)).identity not in given:
                self._given.add(row.identity)
                yield self.maker.completed(row, mail)

    def _is_early(self, mail: Mail) -> bool:
        return bool(self._since and mail.date[:4].isdecimal() and mail.date < self._since.isoformat())

    def _listing(self) -> Iterator[tuple[int, Mail, int]]:
        # The server counts days in its own time zone.
        since = ["SINCE", self._since - timedelta(1)] if self._since and self._since > date.min else []
        uids = sorted(self._session.ask(methodcaller("search", ["UNDELETED", *since])))
        for start in range(0, len(uids), _LISTED_AT_ONCE):
            found = self._session.ask(methodcaller("fetch", uids[start : start + _LISTED_AT_ONCE], _LISTING))
            for uid, items in sorted(found.items()):
                # Servers spell the item's name back in their own ways.
                headers = next((value for key, value in items.items() if key.upper().startswith(b"BODY[")), None)
                mail = mail_of(message_from_bytes(headers or b""), [], f"{self._name}:{uid}")
                yield uid, mail, items.get(b"RFC822.SIZE", 0)

    def _download(self, uid: int, listed: Mail, size: int) -> Mail | None:
        """None for a mail that was deleted meanwhile. One that can't be read is blank, or it would stop every run."""
        where = f"{self._name}:{uid}"
        if size > MAX_WHOLE_BYTES:
            self._warn(f"{where} is over {MAX_WHOLE_BYTES // MEGABYTE} MB and is not read.")
            return listed
        data = self._session.ask(methodcaller("fetch", [uid], ["BODY.PEEK[]"])).get(uid, {}).get(b"BODY[]")
        try:
            return parse_mime(data, where, self._warn) if data else None
        except InputError as error:
            self._warn(str(error))
            return listed
