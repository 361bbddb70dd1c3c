"""OpenTelemetry spans, by the GenAI conventions, for a program that has set OpenTelemetry up. They hold no text."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

from cotejar.model import Model, Reply, Request, Stop

_PROVIDERS = {"azure": "azure.ai.openai", "gemini": "gcp.gemini", "local": "llama.cpp"}
_FINISH_REASONS = {Stop.END: "stop", Stop.LENGTH: "length", Stop.REASONING: "length"}


@contextmanager
def run_span(job: str, run_id: str) -> Iterator[None]:
    with _span(f"cotejar {job}", "INTERNAL") as span:
        if span:
            span.set_attributes({"cotejar.job": job, "cotejar.run.id": run_id})
        yield


@contextmanager
def call_span(model: Model, request: Request) -> Iterator[Callable[[Reply], None]]:
    """One attempt. Give its reply to the function that this yields."""
    provider, _, name = model.name.partition(":")
    is_remote = not model.traits.embedded
    with _span(f"chat {name or provider}", "CLIENT" if is_remote else "INTERNAL") as span:
        if span is None:
            yield lambda _: None
            return
        span.set_attributes(
            {
                "gen_ai.operation.name": "chat",
                "gen_ai.provider.name": _PROVIDERS.get(provider, provider),
                "gen_ai.request.model": name or provider,
                "gen_ai.request.max_tokens": request.max_output_tokens,
                "gen_ai.output.type": "json" if request.schema or request.wants_json or request.form else "text",
            }
        )
        if is_remote and (url := urlsplit(model.endpoint)).hostname:
            port = url.port or (443 if url.scheme == "https" else 80)
            span.set_attributes({"server.address": url.hostname, "server.port": port})
        yield lambda reply: span.set_attributes(
            {
                "gen_ai.response.finish_reasons": [_FINISH_REASONS.get(reply.stop, "content_filter")],
                "gen_ai.usage.input_tokens": reply.usage.input_tokens,
                "gen_ai.usage.output_tokens": reply.usage.output_tokens,
            }
        )


@contextmanager
def _span(name: str, kind: str) -> Iterator[Any]:
    # Never imported from here: a program that wants spans has done so.
    trace = sys.modules.get("opentelemetry.trace")
    if trace is None:
        yield None
        return
    # An exception's message and traceback stay out, as nothing vouches for them.
    quiet = {"record_exception": False, "set_status_on_exception": False}
    with trace.get_tracer("cotejar").start_as_current_span(name, kind=trace.SpanKind[kind], **quiet) as span:
        try:
            yield span if span.is_recording() else None
        except Exception as error:
            span.set_attribute("error.type", type(error).__name__)
            span.set_status(trace.StatusCode.ERROR)
            raise
