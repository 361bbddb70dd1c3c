"""A real Dovecot on loopback, with a folder and a certificate of its own."""

import grp
import os
import pwd
import shutil
import socket
import ssl
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import trustme
from imapclient import IMAPClient

from tests.support.programs import lacking

USER, PASSWORD = "ana@example.com", 'contra"seña 1'
_SETTINGS = """
base_dir = {folder}/run
state_dir = {folder}/run
log_path = {folder}/log
protocols = imap
listen = 127.0.0.1
ssl_cert = <{folder}/server.pem
ssl_key = <{folder}/server.pem
auth_mechanisms = plain xoauth2
auth_failure_delay = 0
default_internal_user = {user}
default_internal_group = {group}
default_login_user = {user}
first_valid_uid = 1
mail_location = maildir:{folder}/mail
mail_fsync = never
imap_logout_format = bodies=%{{fetch_body_count}}
passdb {{
  driver = passwd-file
  args = {folder}/users
}}
userdb {{
  driver = static
  args = uid={user} gid={group} home={folder}/mail
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {plain_port}
  }}
  inet_listener imaps {{
    port = {port}
  }}
}}
"""


class Dovecot:
    def __init__(self, folder):
        self.folder, self.authority = folder, folder / "authority.pem"
        with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
            self.port, self.plain_port = one.getsockname()[1], other.getsockname()[1]

    def url(self, folder):
        return f"imaps://{USER}@127.0.0.1:{self.port}/{folder}"

    def client(self):
        client = IMAPClient("127.0.0.1", self.port, ssl_context=ssl.create_default_context(cafile=self.authority))
        client.plain_login(USER, PASSWORD)
        return client

    def drop_connections(self):
        subprocess.run(["doveadm", "-c", self.folder / "settings", "kick", USER], check=True, capture_output=True)
        _wait_for(lambda: len(self._log("bodies=")) == len(self._log("Login:")))

    def bodies_sent(self):
        """By the server's own count, once every session has ended."""
        _wait_for(lambda: len(self._log("bodies=")) == len(self._log("Login:")))
        return sum(int(line.rpartition("=")[2]) for line in self._log("bodies="))

    def _log(self, mark):
        return [line for line in (self.folder / "log").read_text().splitlines() if mark in line]

    def is_listening(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.plain_port)) as connection:
            return bool(connection.recv(100))


@contextmanager
def running_dovecot():
    program = shutil.which("dovecot") or shutil.which("dovecot", path="/usr/sbin")
    if not program or not subprocess.check_output([program, "--version"]).startswith(b"2.3"):
        lacking("Dovecot 2.3 is not installed")
    # Not pytest's folder: Dovecot won't touch mail as root, and a socket's path must be short.
    with tempfile.TemporaryDirectory() as name:
        folder, owner = Path(name), pwd.getpwuid(os.geteuid()) if os.geteuid() else pwd.getpwnam("nobody")
        server, authority = Dovecot(folder), trustme.CA()
        authority.cert_pem.write_to_path(server.authority)
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
        (folder / "users").write_text(f"{USER}:{{PLAIN}}{PASSWORD}\nluis:{{PLAIN}}secret\n", encoding="utf-8")
        (folder / "mail").mkdir()
        folder.chmod(0o755)
        os.chown(folder / "mail", owner.pw_uid, owner.pw_gid)
        names = {"user": owner.pw_name, "group": grp.getgrgid(owner.pw_gid).gr_name}
        (folder / "settings").write_text(_SETTINGS.format(**vars(server), **names))
        with subprocess.Popen([program, "-F", "-c", folder / "settings"]) as process:
            try:
                _wait_for(server.is_listening)
                yield server
            finally:
                process.terminate()


def _wait_for(holds):
    deadline = time.monotonic() + 30
    while not holds():
        assert time.monotonic() < deadline, "Dovecot did not get there"
        time.sleep(0.02)
