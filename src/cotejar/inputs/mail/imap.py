"""A folder on a mail server, as a table.

Nothing is remembered between runs. The mails are listed by their Message-ID and only those that the caller doesn't
know are downloaded, so no mark can run ahead of what was saved."""

import imaplib
import math
import os
import re
import ssl
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import date, timedelta
from email import message_from_bytes
from typing import Any
from urllib.parse import unquote

from imapclient import IMAPClient
from imapclient.exceptions import IMAPClientAbortError, IMAPClientError, LoginError

from cotejar.errors import InputError
from cotejar.inputs.dates import first_day
from cotejar.inputs.mail.mailbox import MailRows
from cotejar.inputs.mail.message import Mail, mail_of, parse_among_many
from cotejar.inputs.stream import KeyCounter
from cotejar.inputs.table import MAX_WHOLE_BYTES, InputRow, ReadOptions, Stopped, Table, Warn, too_large
from cotejar.inputs.texts import listing, matching
from cotejar.messages import tr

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


class _Renumbered(Exception):
    """The server has given the folder's mails new numbers (UIDVALIDITY), so the old ones mean nothing."""


class _Refused(Stopped):
    """The server takes a new connection, but fails this command again. It may be the fault of one mail."""


class Session:
    """A read-only connection to one folder, which comes back when it is dropped."""

    def __init__(self, address: str) -> None:
        """Errors don't quote the address, since it may hold a password."""
        if re.match(r"\w+://[^/:]*:.*@", address, re.DOTALL) and not re.match(r"\w+://[^/:]*@[^/@]*/", address):
            message = tr("Leave the password out of the mailbox's address, and put it in {password}.")
            raise InputError(message.format(password=PASSWORD))
        found = _ADDRESS.fullmatch(address)
        if not found or int(found[4] or 0) > 0xFFFF or not unquote(address).isprintable():
            raise InputError(tr("Write a mailbox as imaps://USER@HOST/FOLDER, or imaps://USER@HOST:PORT/FOLDER."))
        secure, user, host, port, folder = found.groups("")
        self._user, self._host, self._folder = unquote(user), host.strip("[]"), unquote(folder).strip("/") or "INBOX"
        self._port, self._starts_encrypted = int(port or (993 if secure else 143)), bool(secure)
        self.name = f"{self._user}@{self._host}/{self._folder}"
        token = os.environ.get(TOKEN, "").strip()
        self._variable, self._secret = (TOKEN, token) if token else (PASSWORD, os.environ.get(PASSWORD, ""))
        if not self._secret:
            message = tr("Reading {address} needs its password in {password}, or an OAuth token in {token}.")
            raise InputError(message.format(address=self.name, password=PASSWORD, token=TOKEN))
        self._client: Any = None
        self._numbering: int | None = None

    def table(self, options: ReadOptions, warn: Warn) -> Table:
        maker = MailRows(self.name, options, warn, are_many=True)
        return maker.table(tr("IMAP folder"), _Folder(self, options, warn).rows(maker))

    def ask(self, command: str, *arguments: object) -> Any:
        pauses, was_answered = iter(_PAUSES), False
        while True:
            is_open = False
            try:
                if self._client is None:
                    self._open()
                is_open = True
                return getattr(self._client, command)(*arguments)
            except ssl.SSLCertVerificationError as error:
                message = tr(
                    "The certificate of {host} is not trusted: {cause}."
                    " For a company's own authority, name its file in SSL_CERT_FILE."
                )
                raise InputError(message.format(host=self._host, cause=error.verify_message)) from None
            except (OSError, IMAPClientError) as error:
                self.close()
                said = self._heed(error)
                # A plain NO gets one more try, on a new connection; a dropped line gets them all.
                is_answer = is_open and not isinstance(error, OSError | IMAPClientAbortError)
                if (is_answer and was_answered) or (pause := next(pauses, None)) is None:
                    raise _Refused(said) if is_open else self.stop(said) from None
                was_answered = is_answer
                time.sleep(pause)

    def stop(self, cause: str) -> Stopped:
        message = tr("Can't read {address}: {cause}. No mail is lost.", address=self.name, cause=cause)
        return Stopped(message, self.name)

    def _heed(self, error: Exception) -> str:
        """What the server said, without the secret. The run stops if that is to wait, or to get a new token."""
        said = (getattr(error, "strerror", None) or str(error)).replace(self._secret, "…")[:200].rstrip(".")
        if wait := _WAIT.search(said):
            minutes = math.ceil(int(wait[1]) / 60_000)
            cause = tr("the server is throttling requests, and asks for a wait of {minutes} minute(s)", minutes=minutes)
        elif _THROTTLED.search(said):
            cause = tr("the server is throttling requests, so wait before the next run ({said})", said=said)
        elif self._variable == TOKEN and _EXPIRED.search(said):
            cause = tr("the token in {variable} has expired. Put a new one there", variable=TOKEN)
        else:
            return said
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
        imaplib._MAXLINE = max(imaplib._MAXLINE, _LONGEST_LINE)  # type: ignore[attr-defined]  # it has no option for this
        host, context = self._host, ssl.create_default_context()
        client = IMAPClient(host, self._port, ssl=self._starts_encrypted, ssl_context=context, timeout=_TIMEOUT)
        self._client = client
        if not self._starts_encrypted:
            if not client.has_capability("STARTTLS"):
                raise InputError(tr("{host} offers no encryption, so no password is sent. Try imaps://.", host=host))
            client.starttls(context)
        self._log_in(client)
        # Opened like this, the server itself refuses any change to the folder.
        numbering = client.select_folder(self._find_folder(client), readonly=True).get(b"UIDVALIDITY")
        before, self._numbering = self._numbering, numbering
        if before not in (None, numbering):
            raise _Renumbered

    def _log_in(self, client: Any) -> None:
        if self._variable == TOKEN:
            is_standard = client.has_capability("AUTH=OAUTHBEARER") and not client.has_capability("AUTH=XOAUTH2")
            log_in = client.oauthbearer_login if is_standard else client.oauth2_login
            expired = tr("the token in {variable} has expired or was withdrawn. Put a new one there")
        else:
            is_simple = (self._user + self._secret).isascii() and self._secret.isprintable()
            log_in = client.login if is_simple else client.plain_login
            expired = tr("the password in {variable} has expired or was withdrawn. Put a new one there")
        try:
            log_in(self._user, self._secret)
        except LoginError as error:
            # The library calls a connection that drops at this point a refusal.
            if _PASSING.search(str(error)) or "socket error" in str(error):
                raise
            self._heed(error)
            if self._numbering is not None:  # it was accepted earlier in this run
                raise self.stop(expired.format(variable=self._variable)) from None
            message = tr(
                "{host} refused {user} with the secret in {variable}."
                " Gmail needs an app password or a token, and Microsoft 365 a token."
            )
            raise InputError(message.format(host=self._host, user=self._user, variable=self._variable)) from None

    def _find_folder(self, client: Any) -> str:
        if (wanted := self._folder).upper() == "INBOX":
            return wanted
        names = [str(name) for flags, _, name in client.list_folders() if b"\\Noselect" not in flags]
        if len(found := matching(wanted, names) or matching(f"INBOX/{wanted}", names)) != 1:
            message = tr("{host} has no folder {folder!r}. Its folders are {names}.")
            raise InputError(message.format(host=self._host, folder=wanted, names=listing(names)))
        return found[0]


class _Folder:
    def __init__(self, session: Session, options: ReadOptions, warn: Warn) -> None:
        self._session, self._options, self._warn, self._since = session, options, warn, first_day(options)

    def rows(self, maker: MailRows) -> Iterator[InputRow]:
        """If the folder is renumbered, it is listed again, and the mails that were given are passed over."""
        given: set[str | None] = set()
        for _ in range(_MOST_RENUMBERINGS):
            earlier, maker.seen = set(given), KeyCounter()
            try:
                for uid, listed, size in self._listing():
                    if (identity := maker.identity(listed)) in earlier:
                        continue
                    is_early = self._since and listed.date[:4].isdecimal() and listed.date < self._since.isoformat()
                    mail = listed if is_early or self._options.can_skip(identity) else self._download(uid, listed, size)
                    if mail and (row := maker.row(uid, mail)).identity not in earlier:
                        given.add(row.identity)
                        yield row
                return
            except _Renumbered:
                continue
            except _Refused as error:
                raise self._session.stop(str(error)) from None
        raise InputError(tr("The server keeps renumbering {name}. Try again later.", name=self._session.name))

    def _listing(self) -> Iterator[tuple[int, Mail, int]]:
        # The server counts days in its own time zone.
        since = ["SINCE", self._since - timedelta(1)] if self._since and self._since > date.min else []
        uids = sorted(self._session.ask("search", ["UNDELETED", *since]))
        for start in range(0, len(uids), _LISTED_AT_ONCE):
            for uid, items in self._headers(uids[start : start + _LISTED_AT_ONCE]):
                mail = mail_of(message_from_bytes(_body(items)), [], f"{self._session.name}:{uid}")
                yield uid, mail, items.get(b"RFC822.SIZE") or 0

    def _headers(self, uids: list[int]) -> list[tuple[int, dict[bytes, Any]]]:
        """One mail can fail the command for all, and is found by halves. It is listed with no headers."""
        try:
            found = self._session.ask("fetch", uids, _LISTING)
        except _Refused:
            if half := len(uids) // 2:
                return self._headers(uids[:half]) + self._headers(uids[half:])
            found = {}
        return [(uid, found.get(uid, {})) for uid in uids]

    def _download(self, uid: int, listed: Mail, size: int) -> Mail | None:
        """None for a mail that was deleted meanwhile. One that can't be read has a fault, or it would stop each run."""
        where = f"{self._session.name}:{uid}"
        if size > MAX_WHOLE_BYTES:
            return replace(listed, fault=str(too_large(where)))
        try:
            if data := _body(self._session.ask("fetch", [uid], ["BODY.PEEK[]"]).get(uid, {})):
                return parse_among_many(data, where, self._warn)
            said: str = tr("it sent no content")
        except _Refused as error:
            said = str(error)
        with suppress(_Refused):
            if uid not in self._session.ask("search", ["UID", uid, "UNDELETED"]):
                return None
        if which := ", ".join(filter(None, (listed.date, listed.message_id))):
            where += f" ({which})"
        return replace(listed, fault=tr("The server would not give {where}: {said}.", where=where, said=said))


def _body(items: dict[bytes, Any]) -> bytes:
    """Servers spell the item's name back in their own ways."""
    return next((value for key, value in items.items() if key.upper().startswith(b"BODY[")), None) or b""
