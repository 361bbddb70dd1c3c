"""The token that the service keeps for its owner, and how a service shows that it has a token without telling it."""

import hmac
import os
import secrets
import sys
from pathlib import Path

import platformdirs
from filelock import FileLock

from cotejar.errors import InputError
from cotejar.messages import tr

CHALLENGE_HEADER, PROOF_HEADER = "X-Cotejar-Challenge", "X-Cotejar-Proof"


def kept_token() -> str | None:
    """None if there is none, or if other users could have read it."""
    try:
        if sys.platform != "win32" and _path().stat().st_mode & 0o077:
            return None
        return _path().read_text("ascii").strip() or None
    except (OSError, UnicodeError):
        return None


def keep_token() -> str:
    """The kept token, made if need be."""
    path = _path()
    try:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock"), mode=0o600):
            if not (token := kept_token()):
                path.unlink(missing_ok=True)
                with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
                    file.write(token := secrets.token_hex(24))
    except OSError as error:
        raise InputError(
            tr("A token can't be kept in {path} ({cause}). Set COTEJAR_TOKEN.", path=path, cause=error.strerror)
        ) from None
    return token


def proof(token: str, challenge: str, address: tuple[str, int]) -> str:
    """It holds for the service's own address only, so a server on another can't pass the challenge on."""
    return hmac.new(token.encode(), f"{address[0]} {address[1]} {challenge}".encode(), "sha256").hexdigest()


def _path() -> Path:
    return platformdirs.user_state_path("cotejar", appauthor=False) / "token"
