"""A hosted model's requests as entries of a batch, and a batch's results as its replies."""

import json
import re
from dataclasses import replace
from typing import Any

from cotejar.core.errors import ModelUnavailable
from cotejar.core.model import Model, Reply, Request, Stop, Usage
from cotejar.models.batches.anthropic import AnthropicBatches
from cotejar.models.batches.contract import BatchApi
from cotejar.models.batches.openai import OpenAiBatches
from cotejar.models.failures import failure_in
from cotejar.models.hosted import HostedModel
from cotejar.models.transport import Response
from cotejar.models.wire.protocol import Option

_APIS: dict[str, type[BatchApi]] = {"openai": OpenAiBatches, "anthropic": AnthropicBatches}
# These take every parameter that is sent unasked.
_WITHOUT_REASONING = re.compile(r"openai:(ft:)?gpt-[34]|anthropic:claude-[a-z]+-4-[5-9]")


class BatchedModel:
    SHARE_OF_PRICE = 0.5

    def __init__(self, model: HostedModel, api: BatchApi) -> None:
        self.name, self.model, self.api = model.name, model, api

    @classmethod
    def of(cls, model: Model) -> "BatchedModel | None":
        """None for a model whose provider has no batch API that is known here."""
        if isinstance(model, HostedModel) and (api := _APIS.get(model.address.provider.name)):
            return cls(model, api(model.name, model.address))
        return None

    def needs_trial(self, request: Request) -> bool:
        """Whether it would carry a parameter that the model may refuse, which in a batch takes a day to learn."""
        tuning, negotiation = self.model.tuning, self.model.negotiation
        if _WITHOUT_REASONING.match(self.name) and not (tuning.reasoning_effort or tuning.extra_body):
            return False
        return not negotiation.is_proven(negotiation.plan_for(request))

    def entry(self, key: str, request: Request) -> tuple[bytes, str]:
        """Its line, and the outline by which its result is read later. That is stored, so it holds no text."""
        plan = self.model.negotiation.plan_for(request)
        outline = {
            "max_output_tokens": request.max_output_tokens,
            "wants_json": bool(request.schema or request.wants_json),
            "prefill": "…" * bool(request.prefill),
            "logprobs": request.logprobs,
            "options": [option.name for option in plan.options],
        }
        entry = self.api.entry(key, self.model.negotiation.body(request, plan))
        return json.dumps(entry).encode() + b"\n", json.dumps(outline)

    def reply_in(self, response: Response, outline: dict[str, Any]) -> Reply:
        options = [Option[name] for name in outline.pop("options")]
        request = Request((), **outline)
        if (failure := failure_in(response, request)) is None:
            reply = self.model.reply_in(response.body, request)
            return replace(
                reply, usage=replace(reply.usage, cost=reply.usage.cost and reply.usage.cost * self.SHARE_OF_PRICE)
            )
        if failure.filtered:
            return Reply("", Stop.FILTER, Usage(calls=1))
        if blamed := failure.blames(options):
            self.model.negotiation.refuse(blamed)
            raise ModelUnavailable(f"{self.name} refused a parameter of the request.")
        raise failure.error(self.name, self.model.address, request)
