import json
import logging
from collections import Counter

import pytest

import cotejar
from cotejar.models.wrappers.batched import AnthropicBatches, OpenAiBatches
from tests.support.batches import EXPIRED, BatchServer
from tests.support.cli import cotejar as command
from tests.support.orders import FIELDS, order, orders_in, pile, reader
from tests.support.scripted import Fault, Say

OPENAI, ANTHROPIC = "openai:gpt-4o-mini", "anthropic:claude-haiku-4-5"


@pytest.fixture(params=[OPENAI, ANTHROPIC])
def provider(request):
    with BatchServer() as server:
        server.options["model"] = request.param
        server.script(reader)
        yield server


def extract(provider, texts, **options):
    return cotejar.extract(texts, FIELDS, provider_batch=True, **provider.options, **options)


def test_the_same_records_at_half_the_price_and_paid_once(provider, server, monkeypatch, caplog):
    monkeypatch.setenv("OPENAI_API_KEY", "the-key")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "the-key")
    caplog.set_level(logging.DEBUG)
    texts = [*pile(6), *pile(2), "", "Hola"]
    server.script(reader)
    live = cotejar.extract(texts, FIELDS, **provider.options | {"base_url": server.url})
    batched = extract(provider, texts)
    assert (batched.outcomes, provider.sizes) == (live.outcomes, [7])
    assert batched.summary.usage.cost == pytest.approx(live.summary.usage.cost / 2) != 0
    assert cotejar.extract(texts, FIELDS, max_calls=0, **provider.options).outcomes == live.outcomes
    assert provider.last_headers["authorization"] == "Bearer the-key"
    assert "gomas" not in caplog.text


@pytest.mark.parametrize(("limit", "value", "count"), [("MAX_REQUESTS", 4, 3), ("MAX_BYTES", 2000, 10)])
def test_batches_are_split_by_the_providers_limits(provider, monkeypatch, limit, value, count):
    for api in (OpenAiBatches, AnthropicBatches):
        monkeypatch.setattr(api, limit, value)
    assert extract(provider, pile(10)).summary.saved == 10
    assert (len(provider.sizes), sum(provider.sizes)) == (count, 10)


def test_the_process_may_exit_and_collect_later(provider, tmp_path):
    (tmp_path / "in.txt").write_text("\n".join(pile(5)))
    args = ("extract", "in.txt", "--fields", FIELDS, "--provider-batch", "--json", "--model", provider.options["model"])
    provider.is_holding = True
    sent = command(*args, "--base-url", provider.url, "--no-wait", cwd=tmp_path)
    assert (sent.returncode, sent.json["pending"], "still working" in sent.json["error"]) == (1, 5, True)
    assert extract(provider, pile(5), deadline=0.5).summary.pending == 5
    [at_full_price] = cotejar.extract(pile(1), FIELDS, **provider.options).outcomes
    assert "collect it with --provider-batch" in at_full_price.pending
    provider.is_holding = False
    assert (extract(provider, pile(6)).summary.saved, provider.sizes) == (6, [5, 1])


def test_failed_expired_cut_and_misshapen_replies_go_in_a_following_batch(provider):
    texts, seen = pile(6), Counter()
    whole = json.dumps({"records": orders_in(texts[3])})
    firsts = [Fault(500), EXPIRED, order("gomas", "3 gomas"), Say(whole[:20], "length"), Fault(400)]

    def answer(request):
        at = next(at for at, text in enumerate(texts) if text in request.prompt)
        seen[at] += 1
        if at == 5:
            return Fault(503)
        return firsts[at] if seen[at] == 1 else whole[20:].strip() if at == 3 else orders_in(texts[at])

    provider.script(answer)
    done = extract(provider, texts)
    assert [outcome.status for outcome in done.outcomes] == ["saved"] * 4 + ["pending"] * 2
    assert ["HTTP 400" in done.outcomes[4].pending, "fault in the server" in done.outcomes[5].pending] == [True, True]
    assert provider.sizes == [6, 5, 1]


def test_a_batch_whose_answer_was_lost_is_found_and_not_sent_again(provider):
    provider.lost_answers = 1
    assert (extract(provider, pile(3)).summary.saved, provider.sizes) == (3, [3])


def test_so_it_is_by_a_later_run(provider):
    provider.lost_answers, provider.lists = 1, False
    assert extract(provider, pile(3)).summary.pending == 3
    provider.lists = True
    assert (extract(provider, pile(3)).summary.saved, provider.sizes) == (3, [3])


def test_an_answer_of_another_shape_is_asked_for_again(provider):
    provider.odd_answers = [{"id": "batch_0"}, "<html>Sign in</html>"]
    assert (extract(provider, pile(3)).summary.saved, provider.sizes, provider.odd_answers) == (3, [3], [])


def test_a_batch_that_the_provider_does_not_know_is_not_paid_for_again(provider):
    provider.is_holding = True
    extract(provider, pile(2), wait=False)
    provider.batches.clear()
    assert "runs forget" in extract(provider, pile(2)).summary.pending_cause
    assert not provider.batches


def test_what_is_out_is_collected_though_no_more_can_be_sent(provider):
    provider.is_holding = True
    extract(provider, pile(2), wait=False)
    provider.is_holding, provider.start = False, lambda *_: {}["no more"]
    summary = extract(provider, pile(3)).summary
    assert (summary.saved, summary.pending) == (2, 1)


def test_budgets_hold(provider):
    assert (extract(provider, pile(5), max_calls=3).summary.pending, provider.sizes) == (2, [3])
    done = extract(provider, pile(6, 10), max_tokens=5000, max_output_tokens=100)
    assert (done.summary.saved, max(provider.sizes[1:]) < 6) == (6, True)


@pytest.mark.parametrize("provider", [OPENAI], indirect=True)
def test_a_refused_parameter_is_dropped_and_a_refused_batch_is_told(provider):
    provider.script(lambda request: Fault(400, "No temperature") if "temperature" in request.body else reader(request))
    assert (extract(provider, pile(2)).summary.saved, provider.sizes) == (2, [2, 2])
    provider.refusal = "token_limit_exceeded"
    assert "token_limit_exceeded" in extract(provider, pile(2, 5)).summary.pending_cause


def test_a_model_with_no_batch_api_is_refused():
    with pytest.raises(cotejar.InputError, match="openai: or anthropic:"):
        cotejar.extract(["4 gomas"], FIELDS, provider_batch=True, model="ollama:x")
