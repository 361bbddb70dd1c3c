"""Files that are replaced whole or not at all, private temporary folders, and bytes as text."""

import codecs
import os
import secrets
import shutil
import stat
import subprocess
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from cotejar.errors import InputError
from cotejar.messages import tr

_HELD = "cotejar-held-"
# No parameter of chardet's does this: it holds all encodings equally likely, and so reads "mañana" as "mańana".
_ODDS = {"cp1252": 1, "cp1250": 1 / 2, "cp1251": 1 / 5, "cp1253": 1 / 5, "cp850": 1 / 2, "mac-roman": 1 / 2}
_USUAL, _USUAL_LEAD = "cp1252", 0.005


@contextmanager
def replacing(path: Path, like: Path | None = None) -> Iterator[Path]:
    """An empty draft beside `path`, which takes its place if the block ends without an error.

    The file keeps its owner, group, permissions and links. A new one gets the first three from `like`, if that exists.
    """
    target = Path(os.path.realpath(path))  # a link keeps pointing at the result
    model = next((one for one in (target, like) if one and one.exists()), None)
    draft = new_draft(target, 0o600 if model else 0o666)
    try:
        started = draft.stat().st_mtime
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        if model:
            with suppress(FileNotFoundError):
                _copy_access(model, draft)
        _swap(draft, target)
        for left in target.parent.glob(_beside(target, "*.tmp").name):  # by a run that was killed
            with suppress(OSError):
                if left.stat().st_mtime < started:
                    left.unlink()
    finally:
        draft.unlink(missing_ok=True)


def new_draft(target: Path, mode: int = 0o600) -> Path:
    (draft := _draft_name(target)).touch(mode, exist_ok=False)
    return draft


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Waits for any user's run that has locked `path`. Where the file system has no locks, it goes ahead."""
    lock = _beside(Path(os.path.realpath(path)), "lock")
    with ExitStack() as stack:
        with suppress(OSError):
            stack.enter_context(_holding(lock))
        yield


if sys.platform == "win32":
    from filelock import FileLock as _holding
else:
    import fcntl

    @contextmanager
    def _holding(lock: Path) -> Iterator[None]:
        """Unlike filelock's, this file can be opened by every user, and is not left in their folder."""
        while True:
            with ExitStack() as stack:
                try:
                    descriptor = os.open(lock, os.O_RDWR | os.O_CREAT | os.O_EXCL)
                    with suppress(OSError):
                        os.fchmod(descriptor, 0o666)
                except FileExistsError:
                    try:
                        descriptor = os.open(lock, os.O_RDWR | os.O_NOFOLLOW)
                    except FileNotFoundError:
                        continue
                stack.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX)
                if not _is_at(lock, descriptor):  # the run that held it has removed it
                    continue
                try:
                    yield
                finally:
                    with suppress(OSError):
                        lock.unlink()
                return

    def _is_at(path: Path, descriptor: int) -> bool:
        try:
            return os.path.samestat(path.stat(), os.fstat(descriptor))
        except FileNotFoundError:
            return False


def _copy_access(model: Path, draft: Path) -> None:
    """As far as this user may. Access lists are among the extended attributes."""
    old = model.stat()
    if sys.platform == "linux":
        with suppress(OSError):
            for name in os.listxattr(model):
                with suppress(OSError):
                    os.setxattr(draft, name, os.getxattr(model, name))
    if sys.platform != "win32":
        for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
            with suppress(OSError):
                os.chown(draft, owner, group)
    draft.chmod(stat.S_IMODE(old.st_mode) & 0o777)


def _swap(draft: Path, target: Path) -> None:
    """Only the old file itself can keep its hard links, or an owner that this user can't give.

    It is filled while the draft stands in for it, and then put back, so that the name never shows half a file.
    """
    aside = _draft_name(target)
    try:
        with suppress(OSError):
            old, new = target.stat(), draft.stat()
            if old.st_nlink > 1 or (old.st_uid, old.st_gid) != (new.st_uid, new.st_gid):
                target.open("r+b").close()
                aside.hardlink_to(target)
        draft.replace(target)
        if aside.exists():
            _overwrite(aside, target)
            aside.replace(target)
    finally:
        with suppress(OSError):
            aside.unlink()


def _overwrite(path: Path, source: Path) -> None:
    with source.open("rb") as new, path.open("r+b") as old:
        if sys.platform == "linux" and (size := source.stat().st_size):
            os.posix_fallocate(old.fileno(), 0, size)  # a full disk shows before anything is written over
        shutil.copyfileobj(new, old)
        old.truncate()
        os.fsync(old.fileno())


def _beside(target: Path, ending: str) -> Path:
    """Hidden, so that it is never taken for an input."""
    return target.with_name(f".cotejar-{zlib.crc32(os.fsencode(target.name)):08x}-{ending}")


def _draft_name(target: Path) -> Path:
    return _beside(target, f"{secrets.token_hex(4)}.tmp")


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A private folder that goes away even if this process is killed, since it holds users' data.

    A shell waits for this process to end, and removes the folder. If it is killed too, the next call does.
    """
    if sys.platform == "win32":
        with tempfile.TemporaryDirectory(prefix="cotejar-") as name:
            yield Path(name)
        return
    for left in Path(tempfile.gettempdir()).glob(f"{_HELD}*"):
        with suppress(OSError), _folder_lock(left):
            shutil.rmtree(left)
    with ExitStack() as cleanup:
        made = Path(tempfile.mkdtemp(prefix="cotejar-"))
        cleanup.enter_context(_folder_lock(made))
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
def _folder_lock(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


def find_encoding(sample: bytes, name: str) -> str:
    """The encoding of the file called `name`, from a sample that ends on a whole character."""
    unicode = "utf-16" if sample.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8"
    with suppress(UnicodeError):
        sample.decode(unicode)
        return unicode
    import chardet

    telling = b"\n".join(line for line in sample.splitlines() if not line.isascii())
    guesses = chardet.detect_all(telling, ignore_threshold=True, include_encodings=_ODDS, compat_names=False)
    scores = {guess["encoding"]: guess["confidence"] for guess in guesses}
    best = max(_ODDS, key=lambda one: scores.get(one, 0) * _ODDS[one] + _USUAL_LEAD * (one == _USUAL))
    with suppress(UnicodeError):
        sample.decode(best)
        return best
    raise InputError(tr("{name} is not text in an encoding that can be recognised. Save it as UTF-8.", name=name))


def decode(data: bytes, name: str) -> str:
    """The text of `data`, with its line endings as they are and without a byte order mark."""
    return data.decode(find_encoding(data, name)).removeprefix("\ufeff")


def read_text_file(path: str | Path) -> str:
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        raise cant_read(path, error) from None
    return decode(data, str(path))


def cant_read(path: object, error: OSError) -> InputError:
    return InputError(tr("Can't read {path}: {cause}.", path=path, cause=error.strerror))
