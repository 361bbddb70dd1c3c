"""A hosted model's requests as entries of a batch, and a batch's results as its replies."""

import json
from dataclasses import replace
from typing import Any

from cotejar.core.errors import ModelUnavailable
from cotejar.core.model import Model, Reply, Request, Stop, Usage
from cotejar.models.batches.contract import BatchApi
from cotejar.models.failures import failure_in
from cotejar.models.hosted import HostedModel
from cotejar.models.transport import Response
from cotejar.models.wire.protocol import Option


class BatchedModel:
    SHARE_OF_PRICE = 0.5

    def __init__(self, model: HostedModel, api: BatchApi) -> None:
        self.name, self.model, self.api = model.name, model, api

    @classmethod
    def of(cls, model: Model) -> "BatchedModel | None":
        """None for a model whose provider has no batch API that is known here."""
        if not isinstance(model, HostedModel):
            return None
        if model.address.provider.name == "openai":
            from cotejar.models.batches.openai import OpenAiBatches

            return cls(model, OpenAiBatches(model.name, model.address))
        if model.address.provider.name == "anthropic":
            from cotejar.models.batches.anthropic import AnthropicBatches

            return cls(model, AnthropicBatches(model.name, model.address))
        return None

    def entry(self, key: str, request: Request) -> tuple[bytes, str]:
        """Its line, and the outline by which its result is read later. That is stored, so it holds no text."""
        options = self.model.options_for(request)
        outline = {
            "max_output_tokens": request.max_output_tokens,
            "wants_json": bool(request.schema or request.wants_json),
            "prefill": "…" * bool(request.prefill),
            "logprobs": request.logprobs,
            "options": [option.name for option in options],
        }
        return json.dumps(self.api.entry(key, self.model.body(request, options))).encode() + b"\n", json.dumps(outline)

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
            self.model.refused |= blamed
            raise ModelUnavailable(f"{self.name} refused a parameter of the request.")
        raise failure.error(self.name, self.model.address, request)
