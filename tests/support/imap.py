"""A mail server on loopback that misbehaves as told, in the ways that Dovecot won't."""

import re
import socketserver
import ssl
import threading
from contextlib import contextmanager, suppress

import trustme


class _Conversation(socketserver.StreamRequestHandler):
    def handle(self):
        with suppress(OSError):
            self.wfile.write(b"* OK ready\r\n")
            for line in self.rfile:
                tag, _, command = line.decode().strip().partition(" ")
                if command.startswith("AUTHENTICATE"):
                    self.wfile.write(b"+ \r\n")
                    self.rfile.readline()
                data, status = self.server.fault(command) or (self.server.answer(command), "OK done")
                self.wfile.write(data + (f"{tag} {status}\r\n".encode() if status else b""))
                if not status or command == "LOGOUT":
                    return


class ScriptedImap(socketserver.ThreadingTCPServer):
    """`mails` are by UID. `fault(command)` gives None, or bytes and a status; with no status the line is dropped."""

    daemon_threads = True

    def __init__(self, context):
        super().__init__(("127.0.0.1", 0), _Conversation)
        self.socket = context.wrap_socket(self.socket, server_side=True)
        self.mails, self.fault = {}, lambda command: None
        self.url = f"imaps://ana@127.0.0.1:{self.server_address[1]}/INBOX"

    def answer(self, command):
        if command == "CAPABILITY":
            return b"* CAPABILITY IMAP4rev1 AUTH=XOAUTH2\r\n"
        if command.startswith("EXAMINE"):
            return b"* %d EXISTS\r\n* OK [UIDVALIDITY 1] ok\r\n" % len(self.mails)
        if command.startswith("UID SEARCH"):
            return b"* SEARCH" + b"".join(b" %d" % uid for uid in self.mails) + b"\r\n"
        if asked := re.match(r"UID FETCH (\S+)", command):
            return b"".join(self._fetched(int(uid), "HEADER" in command) for uid in asked[1].split(","))
        return b""

    def _fetched(self, uid, only_headers):
        mail = self.mails[uid]
        item, data = (b"HEADER", mail.partition(b"\n\n")[0]) if only_headers else (b"", mail)
        return b"* 1 FETCH (UID %d RFC822.SIZE %d BODY[%b] {%d}\r\n%b)\r\n" % (uid, len(mail), item, len(data), data)


@contextmanager
def scripted_imap(authority_file):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.cert_pem.write_to_path(authority_file)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    with ScriptedImap(context) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
