"""A folder on a mail server, as a table.

Nothing is remembered between runs. The mails are listed by their Message-ID and only those that the caller doesn't
know are downloaded, so no mark can run ahead of what was saved.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import date, timedelta
from email import message_from_bytes
from operator import methodcaller
from typing import Any

from cotejar.core.errors import InputError
from cotejar.core.phrases import Phrase
from cotejar.files.dates import first_day
from cotejar.files.limits import MAX_WHOLE_BYTES, MEGABYTE
from cotejar.files.mail.imap_session import Refused, Renumbered, Session
from cotejar.files.mail.message import Mail
from cotejar.files.mail.mime import mail_of, parse_among_many
from cotejar.files.mail.rows import MailRows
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
            except Refused as error:
                raise self._session.stop(str(error)) from None
        raise InputError(f"The server keeps renumbering {self._name}. Try again later.")

    def _rows_but(self, given: set[str | None]) -> Iterator[Row]:
        for uid, listed, size in self._listing():
            identity = self.maker.identity(listed)
            if identity and identity in given:
                continue
            is_wanted = not self._options.can_skip(identity) and not self._is_early(listed)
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
            for uid, items in self._headers(uids[start : start + _LISTED_AT_ONCE]):
                mail = mail_of(message_from_bytes(_body(items)), [], f"{self._name}:{uid}")
                yield uid, mail, items.get(b"RFC822.SIZE") or 0

    def _headers(self, uids: list[int]) -> list[tuple[int, dict[bytes, Any]]]:
        """One mail can fail the command for all, and is found by halves. It is listed with no headers."""
        try:
            found = self._session.ask(methodcaller("fetch", uids, _LISTING))
        except Refused:
            if half := len(uids) // 2:
                return self._headers(uids[:half]) + self._headers(uids[half:])
            found = {}
        return [(uid, found.get(uid, {})) for uid in uids]

    def _download(self, uid: int, listed: Mail, size: int) -> Mail | None:
        """None for a mail that was deleted meanwhile. One that can't be read has a fault, or it would stop each run."""
        where, most = f"{self._name}:{uid}", MAX_WHOLE_BYTES // MEGABYTE
        if size > MAX_WHOLE_BYTES:
            return replace(listed, fault=Phrase(f"{where} is over {most} MB.", f"{where} pasa de {most} MB."))
        try:
            if data := _body(self._session.ask(methodcaller("fetch", [uid], ["BODY.PEEK[]"])).get(uid, {})):
                return parse_among_many(data, where, self._warn)
            said = "it sent no content"
        except Refused as error:
            said = str(error)
        with suppress(Refused):
            if uid not in self._session.ask(methodcaller("search", ["UID", uid, "UNDELETED"])):
                return None
        which = ", ".join(filter(None, (listed.date, listed.message_id)))
        where += f" ({which})" * bool(which)
        fault = Phrase(f"The server would not give {where}: {said}.", f"El servidor no ha entregado {where}: {said}.")
        return replace(listed, fault=fault)


def _body(items: dict[bytes, Any]) -> bytes:
    """Servers spell the item's name back in their own ways."""
    return next((value for key, value in items.items() if key.upper().startswith(b"BODY[")), None) or b""
