"""A private temporary folder that goes away even if this process is killed, since it holds users' data."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_HELD = "cotejar-held-"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A shell waits for this process to end, and removes the folder. If it is killed too, the next call does."""
    if sys.platform == "win32":
        with tempfile.TemporaryDirectory(prefix="cotejar-") as name:
            yield Path(name)
        return
    for left in Path(tempfile.gettempdir()).glob(f"{_HELD}*"):
        with suppress(OSError), _locked(left):
            shutil.rmtree(left)
    with ExitStack() as cleanup:
        made = Path(tempfile.mkdtemp(prefix="cotejar-"))
        cleanup.enter_context(_locked(made))
        # Only now, so that no other process finds it unlocked.
        folder = made.rename(made.with_name(made.name.replace("cotejar-", _HELD, 1)))
        with suppress(OSError):
            watcher = ["/bin/sh", "-c", 'read -r _; rm -rf -- "$0"', str(folder)]
            shell = subprocess.Popen(watcher, stdin=subprocess.PIPE, start_new_session=True, env={"PATH": os.defpath})
            # Killed, since it would wait for as long as any fork of this process keeps the pipe open.
            cleanup.enter_context(shell)
            cleanup.callback(shell.kill)
        cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
        yield folder


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
