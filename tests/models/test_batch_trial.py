"""One request goes at once, so that a refused parameter doesn't cost a batch."""

import pytest

import cotejar
from tests.support.batches import BatchServer
from tests.support.orders import FIELDS, pile, reader
from tests.support.providers import always_thinking_claude, reasoning_gpt
from tests.support.scripted import Fault


@pytest.fixture
def provider():
    with BatchServer() as server:
        yield server


def extract(provider, model, **options):
    return cotejar.extract(pile(6), FIELDS, provider_batch=True, model=model, base_url=provider.url, **options).summary


@pytest.mark.parametrize(
    ("model", "behaviour"),
    [
        ("openai:gpt-6.2-sol", reasoning_gpt),
        ("openai:unheard-of", reasoning_gpt),
        ("anthropic:claude-opus-5-6", always_thinking_claude),
    ],
)
def test_the_batch_goes_with_what_the_model_took_and_no_text_is_paid_twice(provider, model, behaviour):
    provider.script(behaviour(reader))
    provider.is_holding = True
    assert extract(provider, model, wait=False).usage.calls == 1
    provider.is_holding = False
    summary = extract(provider, model)
    assert (summary.saved, summary.usage.calls, provider.sizes) == (6, 5, [5])


@pytest.mark.parametrize("fault", [Fault(503, retry_after=9999), Fault(404, "Not Found")])
def test_a_batch_is_sent_though_single_calls_are_not_served(provider, fault):
    provider.script(fault, reader)
    assert (extract(provider, "openai:gpt-6-luna").saved, provider.sizes) == (6, [6])


def test_none_is_sent_to_a_model_that_does_not_exist_or_cant_meet_the_threshold(provider):
    provider.script(lambda _: Fault(404, "The model `gpt-7` does not exist", "model_not_found"))
    assert "no such model" in extract(provider, "openai:gpt-7").pending_cause
    provider.script(reasoning_gpt(reader))
    assert "probabilities" in extract(provider, "openai:gpt-6.2-sol", min_confidence=0.5).pending_cause
    assert "probabilities" in extract(provider, "anthropic:claude-haiku-4-5", min_confidence=0.5).pending_cause
    assert not provider.batches
