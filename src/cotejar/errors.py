"""Every error that Cotejar raises on purpose. Their messages hold ids and reasons, never a user's text."""

import traceback
from pathlib import Path

from cotejar.messages import Phrase, bilingual, for_people


class CotejarError(Exception):
    """The root of the tree."""

    # What the page says of an error of this kind whose message has no Spanish. The English follows it.
    _in_spanish = "No se ha podido hacer."

    def __str__(self) -> str:
        message = super().__str__()
        if isinstance(message, Phrase):
            return message
        return bilingual(message, f"{self._in_spanish}\n{for_people(message, 'en')}")


class InputError(CotejarError, ValueError):
    """An option, file or argument is wrong; the message says what to change."""

    _in_spanish = "Hay algo en los datos que no se puede usar."


class SchemaError(InputError):
    """A schema can't be read or used."""

    _in_spanish = "La descripción de los campos no se puede usar."


class StorageError(CotejarError):
    """The ledger, a recording or an output file can't be read or written."""

    _in_spanish = "El servicio no puede leer o escribir en su disco."


class SandboxError(CotejarError):
    """No sandbox can be used, so no code was run; the message says what to install."""

    _in_spanish = "El servicio no tiene dónde ejecutar programas con seguridad."


class BudgetExceeded(CotejarError):
    """The next call would pass a limit on calls, tokens, cost or time."""

    _in_spanish = "Se ha llegado al límite de gasto."


class DeadlinePassed(BudgetExceeded):
    """The limit that was reached is the one on time."""

    _in_spanish = "Se ha llegado al límite de tiempo."


class Deferred(BudgetExceeded):
    """The request waits for a provider's batch, and has no reply yet."""


class ModelError(CotejarError):
    """A call gave no answer. Unless a subclass says otherwise, asking again won't help."""

    _in_spanish = "El modelo ha dado un error en vez de una respuesta."


class ModelUnavailable(ModelError):
    """A rate limit, server fault, time-out or lost connection: worth asking again."""

    _in_spanish = "El modelo no responde o está saturado. Prueba más tarde."

    def __init__(self, message: str, *, retry_after: float | None = None, rate_limited: bool = False) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        self.rate_limited = rate_limited


class AuthenticationFailed(ModelError):
    """The key is missing, wrong or not allowed to use this model."""

    _in_spanish = "La clave del modelo falta, es incorrecta o no tiene permiso."


class QuotaExhausted(ModelError):
    """The account has no credit or has reached its spending cap."""

    _in_spanish = "La cuenta del modelo no tiene saldo o ha llegado a su tope."


class PromptTooLong(ModelError):
    """This one request doesn't fit the model's context; others still may."""

    _in_spanish = "El texto no cabe en lo que el modelo puede leer."


class PrefillRefused(ModelError):
    """The model won't continue a reply that was started for it."""


class NoProbabilities(ModelError):
    """The job holds replies to a threshold, and the model gives no token probabilities."""

    @classmethod
    def of(cls, model: str) -> "NoProbabilities":
        return cls(
            f"{model} gives no token probabilities (logprobs), so no record could meet --min-confidence. "
            "Leave that out, or use another model. Some give them only with --reasoning-effort none."
        )


class ReplayMiss(ModelError):
    """The recording holds no reply to this request."""

    _in_spanish = "La grabación no tiene respuesta para esto."


def describe_unexpected(error: BaseException) -> str:
    """Nothing vouches for its message, which may quote a user's text, so only the type and the place are told."""
    places = [f"{Path(frame.filename).name}:{frame.lineno}" for frame in traceback.extract_tb(error.__traceback__)]
    told = f"Unexpected {type(error).__name__} at {' < '.join(reversed(places[-4:]))}."
    return bilingual(told, f"Ha ocurrido un fallo inesperado.\n{told}")
