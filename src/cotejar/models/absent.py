"""`--model none`, for jobs that a learnt reader does alone."""

from cotejar.core.errors import InputError
from cotejar.core.model import Model, Reply, Request

NO_MODEL = "none"


class AbsentModel(Model):
    name = NO_MODEL

    async def complete(self, request: Request) -> Reply:
        raise InputError(
            "This needs a language model, and --model none loads none: it is for extracting with a learnt --reader. "
            "Name a model, or leave --model out for the embedded one."
        )
