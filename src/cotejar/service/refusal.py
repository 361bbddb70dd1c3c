"""A request that the service won't serve, and what any error is as a reply."""

import logging
from collections.abc import Mapping

from cotejar.core.errors import (
    BudgetExceeded,
    CotejarError,
    InputError,
    ModelError,
    ModelUnavailable,
    StorageError,
    describe_unexpected,
)

log = logging.getLogger(__name__)


class Refusal(CotejarError):
    def __init__(self, status: int, message: str, headers: Mapping[str, str] | None = None, **details: object) -> None:
        super().__init__(message)
        self.status, self.headers, self.details = status, dict(headers or {}), details


def busy(message: str) -> Refusal:
    return Refusal(429, message, {"Retry-After": "5"})


def as_refusal(error: Exception) -> Refusal:
    match error:
        case Refusal():
            return error
        case StorageError():
            return Refusal(507, str(error))
        case InputError():
            return Refusal(400, str(error))
        case BudgetExceeded():
            return Refusal(402, str(error))
        case ModelUnavailable(rate_limited=True):
            return Refusal(429, str(error), {"Retry-After": f"{error.retry_after or 5:.0f}"})
        case CotejarError():
            return Refusal(502 if isinstance(error, ModelError) else 503, str(error))
    message = describe_unexpected(error)
    log.error("%s", message)
    return Refusal(500, message)
