"""A real MariaDB on a socket of its own."""

import getpass
import os
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from tests.support.programs import lacking, require_program


@contextmanager
def mariadb():
    """The URL of its database `office`, which has yet to be made. Its settings are the careless ones of old servers."""
    program = shutil.which("mariadbd", path=f"{os.environ['PATH']}:/usr/sbin") or lacking("MariaDB is not installed")
    with tempfile.TemporaryDirectory() as folder:
        own = ["--no-defaults", f"--datadir={folder}/data", f"--user={getpass.getuser()}", "--innodb-log-file-size=4M"]
        install = [require_program("mariadb-install-db"), *own, "--auth-root-authentication-method=normal"]
        subprocess.run([*install, "--skip-test-db"], check=True, capture_output=True)
        socket = Path(folder, "socket")
        careless = ["--sql-mode=", "--character-set-server=latin1", "--default-storage-engine=MyISAM"]
        command = [program, *own, f"--socket={socket}", "--skip-networking", *careless]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
            try:
                while not socket.exists():
                    assert server.poll() is None, "MariaDB didn't start"
                    time.sleep(0.05)
                yield f"mysql+pymysql://root@localhost/office?unix_socket={socket}"
            finally:
                server.kill()
