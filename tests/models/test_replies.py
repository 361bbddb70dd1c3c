"""Reading what servers send back."""

import genai_prices
import pytest

from cotejar import PromptTooLong
from cotejar.model import Stop
from cotejar.models.registry import open_model
from tests.support.asking import ask, request
from tests.support.scripted import Fault, Raw, Say


@pytest.fixture
def reply_to(server):
    def answer(step, spec="openai:x", **fields):
        server.script(step)
        return ask(open_model(spec, base_url=server.url), request(**fields))

    return answer


def chat(choice, **rest):
    return Raw({"choices": [choice], **rest})


@pytest.mark.parametrize("spec", ["openai:x", "anthropic:x", "ollama:x"])
@pytest.mark.parametrize(
    ("step", "text", "stop"),
    [
        (Say(" a\n"), " a\n", Stop.END),
        (Say(None), "", Stop.END),
        (Say("a", stop=None), "a", Stop.END),
        (Say("a", reasoning="hm"), "a", Stop.END),
        (Say(None, reasoning='{"a": 1}'), "", Stop.END),
        (Say('{"a', stop="length"), '{"a', Stop.LENGTH),
        (Say("  ", stop="length"), "  ", Stop.LENGTH),
        (Say('{"a', output_tokens=100), '{"a', Stop.LENGTH),
        (Say(None, stop="length", reasoning="hm"), "", Stop.REASONING),
        (Say("<think>{}</think>\n\na"), "a", Stop.END),
        (Say("Let me see {}.\n</think>\na"), "a", Stop.END),
        (Say('<think>maybe {"a": 1}', stop="length"), "", Stop.REASONING),
        (Say('{"a": "<think>b</think>"}'), '{"a": "<think>b</think>"}', Stop.END),
        (Say('b</think> c"}'), 'b</think> c"}', Stop.END),
        (Say("a\ud83d", stop="length"), "a\ufffd", Stop.LENGTH),
    ],
)
def test_text_and_stop(reply_to, spec, step, text, stop):
    reply = reply_to(step, spec)
    assert (reply.text, reply.stop) == (text, stop)


@pytest.mark.parametrize(
    ("spec", "step", "stop"),
    [
        ("openai:x", Say("No.", stop="refusal"), Stop.REFUSAL),
        ("openai:x", Say('{"a', stop="filter", output_tokens=100), Stop.FILTER),
        ("openai:x", Say("aaaa", stop="repetition"), Stop.FILTER),
        ("openai:x", Fault(400, "The response was filtered", code="content_filter"), Stop.FILTER),
        ("gemini:x", chat({"finish_reason": "content_filter: RECITATION"}), Stop.FILTER),
        ("openrouter:x", Fault(403, "x requires moderation. Your input was flagged for violence"), Stop.FILTER),
        ("anthropic:x", Say(None, stop="refusal"), Stop.REFUSAL),
        ("anthropic:x", Say('{"a', stop="model_context_window_exceeded"), Stop.LENGTH),
    ],
)
def test_each_providers_own_stops(reply_to, spec, step, stop):
    assert reply_to(step, spec).stop is stop


def test_a_cap_spent_on_white_space_leaves_nothing_to_continue(reply_to):
    assert reply_to(Say("\n" * 50, stop="length"), wants_json=True).stop is Stop.REASONING


def test_a_reply_that_anthropic_disowns_is_counted_but_not_used(reply_to):
    reply = reply_to(Say('{"a": 1}', stop="schema_enforcement_failed", output_tokens=7), "anthropic:x")
    assert (reply.text, reply.stop, reply.usage.output_tokens) == ("", Stop.END, 7)


def test_content_in_parts(reply_to):
    parts = [{"type": "thinking", "thinking": []}, {"type": "text", "text": "a"}, {"type": "text", "text": "b"}]
    assert reply_to(chat({"message": {"content": parts}})).text == "ab"


@pytest.mark.parametrize("spec", ["openai:x", "ollama:x"])
def test_logprobs_cover_the_answer_alone(reply_to, spec):
    tokens = [("<think>", -9), ("sí", -9), ("</think>\ns", -1), ("í", -2), ("<|end|>", -9)]
    reply = reply_to(Say("<think>sí</think>\nsí", logprobs=tokens), spec, logprobs=True)
    assert reply.logprobs == (("s", -1), ("í", -2))


def test_tokens_that_split_a_character_are_joined(reply_to):
    halves = [{"token": "?", "logprob": -1, "bytes": [byte]} for byte in "ñ".encode()]
    step = chat({"message": {"content": "ñ"}, "logprobs": {"content": halves}})
    assert reply_to(step, logprobs=True).logprobs == (("ñ", -2),)


def test_logprobs_of_other_text_are_dropped(reply_to):
    assert reply_to(Say("abc", logprobs=[("a", -1)]), logprobs=True).logprobs == ()


def test_cached_tokens_are_counted_and_cost_less(reply_to):
    usage = {"prompt_tokens": 1000, "completion_tokens": 10, "prompt_tokens_details": {"cached_tokens": 800}}
    usage = reply_to(chat({"message": {"content": "a"}}, usage=usage), "openai:gpt-4o-mini").usage
    assert (usage.calls, usage.input_tokens, usage.output_tokens) == (1, 1000, 10)
    assert usage.cost == pytest.approx((200 * 0.15 + 800 * 0.075 + 10 * 0.6) / 1e6)


def test_anthropics_three_input_counts_are_added_and_the_price_covers_the_dearest(reply_to):
    counts = {"input_tokens": 10, "cache_read_input_tokens": 20, "cache_creation_input_tokens": 970, "output_tokens": 5}
    usage = reply_to(Raw({"content": [], "usage": counts}), "anthropic:claude-haiku-4-5").usage
    assert usage.input_tokens == 1000
    assert usage.cost == pytest.approx((10 * 1 + 20 * 0.1 + 970 * 1.25 + 5 * 5) / 1e6)
    assert usage.cost <= open_model("anthropic:claude-haiku-4-5").price(1000, 5) < usage.cost * 1.1


def test_thinking_counted_only_in_the_total_is_output(reply_to):
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 60}
    assert reply_to(chat({"message": {"content": "a"}}, usage=usage), "gemini:x").usage.output_tokens == 50


def test_missing_usage_is_estimated_and_is_no_sign_of_a_cut(reply_to):
    reply = reply_to(chat({"message": {"content": "word " * 200}}), "openai:gpt-4o-mini")
    assert (reply.stop, reply.usage.output_tokens) == (Stop.END, 100)
    assert reply.usage.input_tokens > 10
    assert reply.usage.cost > 0


def test_which_models_have_a_price():
    for spec in ("openai:gpt-4o", "gemini:models/gemini-2.5-flash", "openrouter:openai/gpt-4o-mini"):
        assert open_model(spec).price(1000, 1000) > 0
    assert open_model("ollama:qwen3").price(1000, 1000) == 0
    assert open_model("ollama:gpt-oss:120b-cloud").price(1000, 1000) is None
    assert open_model("openai:my-own", base_url="http://box.test/v1").price(1000, 1000) is None


def test_a_server_that_read_only_part_of_the_prompt_is_found_out(reply_to):
    text = "Necesitamos muchas tizas blancas. " * 1500
    with pytest.raises(PromptTooLong, match="4096"):
        reply_to(Say("a", input_tokens=4096), text=text)
    assert reply_to(Say("a"), text=text).text == "a"
    assert reply_to(Say("a", input_tokens=10), text=text).text == "a"


@pytest.mark.parametrize("spec", ["openai:gpt-4o", "anthropic:claude-sonnet-4-5", "gemini:gemini-2.5-pro"])
@pytest.mark.parametrize("read", [2000, 300_000])
def test_a_cost_is_what_the_price_tables_own_sum_gives_also_where_a_long_prompt_is_dearer(reply_to, spec, read):
    counts = {"input_tokens": read, "output_tokens": 70, "cache_read_tokens": 1100, "cache_write_tokens": 130}
    as_openai = {"prompt_tokens": read, "prompt_tokens_details": {"cached_tokens": 1100, "cache_write_tokens": 130}}
    as_anthropic = {"input_tokens": read - 1230, "cache_read_input_tokens": 1100, "cache_creation_input_tokens": 130}
    usage = as_openai | as_anthropic | {"completion_tokens": 70, "output_tokens": 70}
    reply = reply_to(chat({"message": {"content": "a"}}, content=[], usage=usage), spec)
    expected = genai_prices.calc_price(genai_prices.Usage(**counts), spec.partition(":")[2]).total_price
    assert reply.usage.cost == pytest.approx(float(expected))
