"""The options of every command that calls a model."""

from pathlib import Path
from typing import Annotated, cast

from cotejar.cli.options import LedgerOption, option, with_options
from cotejar.core.model import DEFAULT_CONCURRENCY, DEFAULT_MAX_OUTPUT_TOKENS
from cotejar.engine.options import DEFAULT_TIMEOUT, RunOptions

_MODELS = (
    "local, local:small, local:ORG/REPO[:FILE.gguf], local:PATH, openai:NAME, azure:DEPLOYMENT, anthropic:NAME, "
    "ollama:NAME, gemini:NAME, openrouter:NAME, replay:FILE, or none beside a --reader. "
    "Default: COTEJAR_MODEL, else local, the embedded model."
)
_EFFORTS = (
    "How much a hosted model thinks: none, minimal, low, medium, high, xhigh, max, or default for the provider's own. "
    "Without it, the least that the model takes."
)


def run_options(
    model: Annotated[str | None, option("--model", "MODEL", _MODELS)] = None,
    base_url: Annotated[
        str | None, option("--base-url", "URL", "The address of an OpenAI-compatible server, with openai:NAME.")
    ] = None,
    fallback: Annotated[
        str | None, option("--fallback", "MODEL", "Use this model when the first can't be reached.")
    ] = None,
    reasoning_effort: Annotated[str | None, option("--reasoning-effort", "LEVEL", _EFFORTS)] = None,
    extra_body: Annotated[
        str | None, option("--extra-body", "JSON", "Fields to add to each request to the hosted model.")
    ] = None,
    http_header: Annotated[
        list[str] | None, option("--http-header", "NAME:VALUE", "A header for the hosted model's server. Repeatable.")
    ] = None,
    concurrency: Annotated[int, option("--concurrency", "N", "Calls in flight at most.")] = DEFAULT_CONCURRENCY,
    rpm: Annotated[int | None, option("--rpm", "N", "Requests a minute at most.")] = None,
    tpm: Annotated[int | None, option("--tpm", "N", "Input and output tokens a minute at most.")] = None,
    timeout: Annotated[float, option("--timeout", "SECONDS", "Time for one call to a hosted model.")] = DEFAULT_TIMEOUT,
    max_output_tokens: Annotated[
        int, option("--max-output-tokens", "N", "The cap on one reply, reasoning included.")
    ] = DEFAULT_MAX_OUTPUT_TOKENS,
    max_calls: Annotated[
        int | None, option("--max-calls", "N", "Budget: calls in the whole run, failed ones included.")
    ] = None,
    max_tokens: Annotated[
        int | None, option("--max-tokens", "N", "Budget: input and output tokens in the whole run.")
    ] = None,
    max_cost: Annotated[
        float | None, option("--max-cost", "DOLLARS", "Budget: the cost of the whole run, in US dollars.")
    ] = None,
    price: Annotated[
        str | None, option("--price", "IN,OUT", "US dollars for a million tokens, in place of the listed price.")
    ] = None,
    deadline: Annotated[float | None, option("--deadline", "SECONDS", "Budget: time for the whole run.")] = None,
    ledger: LedgerOption = None,
    fresh: Annotated[bool, option("--fresh", None, "Ask again although the ledger holds a reply.")] = False,
    record: Annotated[
        Path | None, option("--record", "FILE", "Write the replies to this file, for --model replay:FILE.")
    ] = None,
) -> RunOptions:
    return cast(RunOptions, locals())


with_run_options = with_options(options=run_options)
