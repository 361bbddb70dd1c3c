"""OpenTelemetry spans, by the GenAI conventions, for a program that has set OpenTelemetry up. They hold no text."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any
from urllib.parse import urlsplit

from cotejar.model import Model, Reply, Request, Stop

# Never imported from here: a program that wants spans has done so.
_TRACE = "opentelemetry.trace"
_PROVIDERS = {"azure": "azure.ai.openai", "gemini": "gcp.gemini", "local": "llama.cpp"}
_FINISH_REASONS = {Stop.END: "stop", Stop.LENGTH: "length", Stop.REASONING: "length"}


def run_span(job: str, run_id: str) -> AbstractContextManager[object]:
    attributes = {"cotejar.job": job, "cotejar.run.id": run_id}
    return _span(f"cotejar {job}", "INTERNAL", attributes) if _is_tracing() else nullcontext()


def call_span(model: Model, request: Request) -> AbstractContextManager[Callable[[Reply], None]]:
    """One attempt. Give its reply to the function that this yields."""
    if not _is_tracing():
        return nullcontext(lambda _: None)
    provider, _, name = model.name.partition(":")
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": _PROVIDERS.get(provider, provider),
        "gen_ai.request.model": name or provider,
        "gen_ai.request.max_tokens": request.max_output_tokens,
        "gen_ai.output.type": "json" if request.schema or request.wants_json or request.form else "text",
    }
    if not model.traits.embedded and (url := urlsplit(model.endpoint)).hostname:
        port = url.port or (443 if url.scheme == "https" else 80)
        attributes |= {"server.address": url.hostname, "server.port": port}
    return _span(f"chat {name or provider}", "INTERNAL" if model.traits.embedded else "CLIENT", attributes)


def _is_tracing() -> bool:
    """A library may import OpenTelemetry although nobody sets it up, as FastAPI does."""
    trace = sys.modules.get(_TRACE)
    return trace is not None and not isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider)


@contextmanager
def _span(name: str, kind: str, attributes: dict[str, Any]) -> Iterator[Callable[[Reply], None]]:
    def tell(reply: Reply) -> None:
        span.set_attribute("gen_ai.response.finish_reasons", [_FINISH_REASONS.get(reply.stop, "content_filter")])
        span.set_attribute("gen_ai.usage.input_tokens", reply.usage.input_tokens)
        span.set_attribute("gen_ai.usage.output_tokens", reply.usage.output_tokens)

    trace = sys.modules[_TRACE]
    options = {"kind": trace.SpanKind[kind], "attributes": attributes}
    # An exception's message and traceback stay out, as nothing vouches for them.
    quiet = {"record_exception": False, "set_status_on_exception": False}
    with trace.get_tracer("cotejar").start_as_current_span(name, **options, **quiet) as span:
        try:
            yield tell
        except Exception as error:
            span.set_attribute("error.type", type(error).__name__)
            span.set_status(trace.StatusCode.ERROR)
            raise
