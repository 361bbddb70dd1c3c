"""Files that are replaced whole or not at all, and stay the same file to those who share it."""

import os
import secrets
import shutil
import stat
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path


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
        _remove_drafts(target, started)
    finally:
        draft.unlink(missing_ok=True)


def new_draft(target: Path, mode: int = 0o600) -> Path:
    draft = _draft_name(target)
    draft.touch(mode, exist_ok=False)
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


def _remove_drafts(target: Path, before: float) -> None:
    """Those that a killed run left behind."""
    for draft in target.parent.glob(_beside(target, "*.tmp").name):
        with suppress(OSError):
            if draft.stat().st_mtime < before:
                draft.unlink()
