"""A folder on a mail server, as a table.

Nothing is remembered between runs. The mails are listed by their Message-ID and only those that the caller doesn't
know are downloaded, so no mark can run ahead of what was saved."""

import imaplib
import math
import os
import re
import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, timedelta
from email import message_from_bytes
from operator import methodcaller
from typing import Any, TypeVar
from urllib.parse import unquote

from cotejar.errors import InputError
from cotejar.inputs.dates import first_day
from cotejar.inputs.mail.mailbox import MailRows
from cotejar.inputs.mail.message import Mail, mail_of, parse_among_many
from cotejar.inputs.table import MAX_WHOLE_BYTES, MEGABYTE, InputRow, ReadOptions, Stopped, Table, Warn
from cotejar.inputs.texts import listing, matching
from cotejar.messages import tr

T = TypeVar("T")

PASSWORD, TOKEN = "COTEJAR_IMAP_PASSWORD", "COTEJAR_IMAP_TOKEN"
_ADDRESS = re.compile(r"imap(s?)://([^/\s]+)@(\[[\da-f:]+\]|[\w.-]+)(?::(\d{1,5}))?(?:/(.*))?", re.IGNORECASE)
_TIMEOUT = 60
_PAUSES = (0, 1, 3)  # in seconds, before each new try
_PASSING = re.compile(r"\[(UNAVAILABLE|INUSE|LIMIT|SERVERBUG)\]")
_THROTTLED = re.compile(r"throttled|\[(?:LIMIT|OVERQUOTA)\]|bandwidth limits", re.IGNORECASE)
_WAIT = re.compile(r"Backoff Time: (\d{1,9}) milliseconds", re.IGNORECASE)  # Microsoft 365's
_EXPIRED = re.compile(r"token ?(?:has |is )?expired|\[EXPIRED\]", re.IGNORECASE)
_LONGEST_LINE = 128 << 20  # a search gives all its numbers in one line: over ten million fit
_LISTED_AT_ONCE = 500
_MOST_RENUMBERINGS = 3
_LISTING = ["BODY.PEEK[HEADER.FIELDS (MESSAGE-ID DATE)]", "RFC822.SIZE"]


def read_imap(name: str, session: "Session", options: ReadOptions, warn: Warn) -> Table:
    folder = _Folder(name, session, options, warn)
    return folder.maker.table(tr("IMAP folder"), folder.rows())


@dataclass(frozen=True, slots=True)
class ImapAddress:
    user: str
    host: str
    port: int
    folder: str
    starts_encrypted: bool

    @classmethod
    def of(cls, given: str) -> "ImapAddress":
        """Errors don't quote it, since it may hold a password."""
        if re.match(r"\w+://[^/:]*:.*@", given, re.DOTALL) and not re.match(r"\w+://[^/:]*@[^/@]*/", given):
            raise InputError(
                tr("Leave the password out of the mailbox's address, and put it in {password}.", password=PASSWORD)
            )
        found = _ADDRESS.fullmatch(given)
        if not found or int(found[4] or 0) > 0xFFFF or not unquote(given).isprintable():
            raise InputError(tr("Write a mailbox as imaps://USER@HOST/FOLDER, or imaps://USER@HOST:PORT/FOLDER."))
        secure, user, host, port, folder = found.groups("")
        port = port or ("993" if secure else "143")
        return cls(unquote(user), host.strip("[]"), int(port), unquote(folder).strip("/") or "INBOX", bool(secure))

    def __str__(self) -> str:
        return f"{self.user}@{self.host}/{self.folder}"


class _Renumbered(Exception):
    """The server has given the folder's mails new numbers (UIDVALIDITY), so the old ones mean nothing."""


class _Refused(Stopped):
    """The server takes a new connection, but fails this command again. It may be the fault of one mail."""


class Session:
    """A read-only connection to one folder, which comes back when it is dropped."""

    def __init__(self, address: ImapAddress) -> None:
        self._address = address
        self._client: Any = None
        self._numbering: int | None = None
        self._token, self._password = os.environ.get(TOKEN, "").strip(), os.environ.get(PASSWORD, "")
        if not (self._token or self._password):
            message = tr("Reading {address} needs its password in {password}, or an OAuth token in {token}.")
            raise InputError(message.format(address=address, password=PASSWORD, token=TOKEN))

    def ask(self, command: Callable[[Any], T]) -> T:
        from imapclient.exceptions import IMAPClientAbortError, IMAPClientError

        pauses, was_answered = iter(_PAUSES), False
        while True:
            is_open = False
            try:
                if self._client is None:
                    self._open()
                is_open = True
                return command(self._client)
            except ssl.SSLCertVerificationError as error:
                message = tr(
                    "The certificate of {host} is not trusted: {cause}."
                    " For a company's own authority, name its file in SSL_CERT_FILE."
                )
                raise InputError(message.format(host=self._address.host, cause=error.verify_message)) from None
            except (OSError, IMAPClientError) as error:
                self.close()
                said = self._without_secret(error)
                self._stop_if_told_to(said)
                # A plain NO gets one more try, on a new connection; a dropped line gets them all.
                is_answer = is_open and not isinstance(error, OSError | IMAPClientAbortError)
                if (is_answer and was_answered) or (pause := next(pauses, None)) is None:
                    if is_open:
                        raise _Refused(said) from None
                    raise self.stop(said) from None
                was_answered = is_answer
                time.sleep(pause)

    def stop(self, cause: str) -> Stopped:
        place = str(self._address)
        return Stopped(tr("Can't read {address}: {cause}. No mail is lost.", address=place, cause=cause), place)

    def _stop_if_told_to(self, said: str) -> None:
        if wait := _WAIT.search(said):
            minutes = math.ceil(int(wait[1]) / 60_000)
            cause = tr("the server is throttling requests, and asks for a wait of {minutes} minute(s)", minutes=minutes)
        elif _THROTTLED.search(said):
            cause = tr("the server is throttling requests, so wait before the next run ({said})", said=said)
        elif self._token and _EXPIRED.search(said):
            cause = tr("the token in {variable} has expired. Put a new one there", variable=TOKEN)
        else:
            return
        raise self.stop(cause) from None

    def close(self) -> None:
        client, self._client = self._client, None
        if client is not None:
            with suppress(Exception):  # it may be broken already, in any way
                client.socket().settimeout(2)
                client.logout()
            with suppress(OSError):
                client.shutdown()

    def _open(self) -> None:
        from imapclient import IMAPClient

        imaplib._MAXLINE = max(imaplib._MAXLINE, _LONGEST_LINE)  # type: ignore[attr-defined]  # it has no option for this
        address, context = self._address, ssl.create_default_context()
        self._client = client = IMAPClient(
            address.host, address.port, ssl=address.starts_encrypted, ssl_context=context, timeout=_TIMEOUT
        )
        if not address.starts_encrypted:
            if not client.has_capability("STARTTLS"):
                raise InputError(
                    tr("{host} offers no encryption, so no password is sent. Try imaps://.", host=address.host)
                )
            client.starttls(context)
        self._log_in(client)
        # Opened like this, the server itself refuses any change to the folder.
        numbering = client.select_folder(self._folder(client), readonly=True).get(b"UIDVALIDITY")
        before, self._numbering = self._numbering, numbering
        if before not in (None, numbering):
            raise _Renumbered

    def _log_in(self, client: Any) -> None:
        from imapclient.exceptions import LoginError

        user = self._address.user
        try:
            if self._token:
                is_standard = client.has_capability("AUTH=OAUTHBEARER") and not client.has_capability("AUTH=XOAUTH2")
                (client.oauthbearer_login if is_standard else client.oauth2_login)(user, self._token)
            else:
                is_simple = (user + self._password).isascii() and self._password.isprintable()
                (client.login if is_simple else client.plain_login)(user, self._password)
        except LoginError as error:
            # The library calls a connection that drops at this point a refusal.
            if _PASSING.search(str(error)) or "socket error" in str(error):
                raise
            self._stop_if_told_to(self._without_secret(error))
            variable = TOKEN if self._token else PASSWORD
            if self._numbering is not None:  # it was accepted earlier in this run
                cause = (
                    tr("the token in {variable} has expired or was withdrawn. Put a new one there")
                    if self._token
                    else tr("the password in {variable} has expired or was withdrawn. Put a new one there")
                )
                raise self.stop(cause.format(variable=variable)) from None
            message = tr(
                "{host} refused {user} with the secret in {variable}."
                " Gmail needs an app password or a token, and Microsoft 365 a token."
            )
            raise InputError(message.format(host=self._address.host, user=user, variable=variable)) from None

    def _folder(self, client: Any) -> str:
        wanted = self._address.folder
        if wanted.upper() == "INBOX":
            return wanted
        names = [str(name) for flags, _, name in client.list_folders() if b"\\Noselect" not in flags]
        found = matching(wanted, names) or matching(f"INBOX/{wanted}", names)
        if len(found) != 1:
            message = tr("{host} has no folder {folder!r}. Its folders are {names}.")
            raise InputError(message.format(host=self._address.host, folder=wanted, names=listing(names)))
        return found[0]

    def _without_secret(self, error: Exception) -> str:
        said = getattr(error, "strerror", None) or str(error)
        return said.replace(self._token or self._password, "…")[:200].rstrip(".")


class _Folder:
    def __init__(self, name: str, session: Session, options: ReadOptions, warn: Warn) -> None:
        self._name, self._session, self._options, self._warn = name, session, options, warn
        self._since = first_day(options)
        self._given: set[str | None] = set()
        self.maker = MailRows(name, options, warn, are_many=True)

    def rows(self) -> Iterator[InputRow]:
        for _ in range(_MOST_RENUMBERINGS):
            try:
                yield from self._rows_but(set(self._given))
                return
            except _Renumbered:
                self.maker.start_again()
            except _Refused as error:
                raise self._session.stop(str(error)) from None
        raise InputError(tr("The server keeps renumbering {name}. Try again later.", name=self._name))

    def _rows_but(self, given: set[str | None]) -> Iterator[InputRow]:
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
        except _Refused:
            if half := len(uids) // 2:
                return self._headers(uids[:half]) + self._headers(uids[half:])
            found = {}
        return [(uid, found.get(uid, {})) for uid in uids]

    def _download(self, uid: int, listed: Mail, size: int) -> Mail | None:
        """None for a mail that was deleted meanwhile. One that can't be read has a fault, or it would stop each run."""
        where, most = f"{self._name}:{uid}", MAX_WHOLE_BYTES // MEGABYTE
        if size > MAX_WHOLE_BYTES:
            return replace(listed, fault=tr("{where} is over {most} MB.", where=where, most=most))
        try:
            if data := _body(self._session.ask(methodcaller("fetch", [uid], ["BODY.PEEK[]"])).get(uid, {})):
                return parse_among_many(data, where, self._warn)
            said: str = tr("it sent no content")
        except _Refused as error:
            said = str(error)
        with suppress(_Refused):
            if uid not in self._session.ask(methodcaller("search", ["UID", uid, "UNDELETED"])):
                return None
        which = ", ".join(filter(None, (listed.date, listed.message_id)))
        where += f" ({which})" * bool(which)
        fault = tr("The server would not give {where}: {said}.", where=where, said=said)
        return replace(listed, fault=fault)


def _body(items: dict[bytes, Any]) -> bytes:
    """Servers spell the item's name back in their own ways."""
    return next((value for key, value in items.items() if key.upper().startswith(b"BODY[")), None) or b""
