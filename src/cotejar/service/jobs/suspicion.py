"""Sets aside a job that keeps ending the service, which would otherwise take it up again at every start."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cotejar.core.phrases import Phrase
from cotejar.engine.deaths import DEATHS_TO_SET_ASIDE, Deaths, subject_of

SET_ASIDE = Phrase(
    "The service died more than once while it worked on this job, so the job was set aside. Resume it to try again.",
    "El servicio se cayó más de una vez con este trabajo, así que se ha apartado. Reanúdalo para intentarlo de nuevo.",
)


class Suspicion:
    def __init__(self, ledger: Path, job: str) -> None:
        self._deaths = Deaths(ledger, job)
        self._subject = subject_of(job)
        self._is_named = False
        self._waits = 0

    @property
    def is_suspect(self) -> bool:
        return self._deaths.blamed_on(self._subject) > 0

    @property
    def is_proved(self) -> bool:
        """An extraction's texts are set aside one by one, until a second shows that the job is at fault."""
        blamed = self._deaths.blamed_on(self._subject)
        return blamed >= DEATHS_TO_SET_ASIDE or self._deaths.in_this_run >= 2 * DEATHS_TO_SET_ASIDE

    def take_the_blame(self) -> None:
        """For a job with no texts to blame: from now on, unless it is waiting."""
        self._is_named = True
        self._name()

    @contextmanager
    def waiting(self) -> Iterator[None]:
        """For a model or a sandbox. To get an answer is progress, which clears the job."""
        self._waits += 1
        self._name()
        try:
            yield
            self._deaths.clear(self._subject)
        finally:
            self._waits -= 1
            self._name()

    def forget(self) -> None:
        self._deaths.clear(self._subject)
        self._deaths.forget_run()

    def close(self) -> None:
        self._deaths.close()

    def _name(self) -> None:
        self._deaths.name(self._subject if self._is_named and not self._waits else None)
