"""`--model none`, for jobs that a learnt reader does alone."""

from cotejar.core.errors import InputError
from cotejar.core.model import Reply, Request, Traits

NO_MODEL = "none"


class AbsentModel:
    name = NO_MODEL
    endpoint = ""
    traits = Traits()

    async def complete(self, request: Request) -> Reply:
        raise InputError(
            "This needs a language model, and --model none loads none: it is for extracting with a learnt --reader. "
            "Name a model, or leave --model out for the embedded one."
        )

    def price(self, input_tokens: int, output_tokens: int) -> float:
        return 0.0

    async def aclose(self) -> None:
        pass
