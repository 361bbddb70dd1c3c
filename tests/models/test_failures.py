import logging
import socket
import time
import traceback
from email.utils import formatdate

import pytest

from cotejar import AuthenticationFailed, ModelError, ModelUnavailable, PromptTooLong, QuotaExhausted
from cotejar.models.registry import open_model
from tests.support.asking import ask_all, request
from tests.support.scripted import Fault, Hangup, Raw, Say

SPECS = ["openai:x", "anthropic:x"]


@pytest.fixture
def error_from(server):
    def fail(step, spec="openai:x", one=None, timeout=5):
        server.script(step)
        return ask_all(open_model(spec, base_url=server.url, timeout=timeout), one or request())[0]

    return fail


def gemini_quota(quota):
    details = [{"violations": [{"quotaId": f"GenerateRequests{quota}PerProjectPerModel"}]}, {"retryDelay": "17s"}]
    message = "You exceeded your current quota, please check your plan and billing details."
    return Raw([{"error": {"code": 429, "message": message, "status": "RESOURCE_EXHAUSTED", "details": details}}], 429)


@pytest.mark.parametrize(
    ("step", "kind"),
    [
        (Fault(401), AuthenticationFailed),
        (Fault(403), AuthenticationFailed),
        (Fault(400, "API key not valid. Please pass a valid API key."), AuthenticationFailed),
        (Fault(402), QuotaExhausted),
        (Fault(429, code="insufficient_quota"), QuotaExhausted),
        (Fault(429, "You exceeded your current quota, please check your plan."), QuotaExhausted),
        (Fault(429, "You have reached your monthly spend limit.", "rate_limit_error", retry_after=9e5), QuotaExhausted),
        (Fault(400, "Your credit balance is too low to access the API."), QuotaExhausted),
        (gemini_quota("PerDay"), QuotaExhausted),
        (gemini_quota("PerMinute"), ModelUnavailable),
        (Fault(429, "Rate limit reached. Add a payment method in billing to raise it."), ModelUnavailable),
        (Fault(408), ModelUnavailable),
        (Fault(500), ModelUnavailable),
        (Fault(529), ModelUnavailable),
        (Fault(500, "Context size has been exceeded."), ModelUnavailable),
        (Raw("<html>Bad gateway</html>", 502), ModelUnavailable),
        (Fault(400, code="context_length_exceeded"), PromptTooLong),
        (Fault(400, "prompt is too long: 210000 tokens > 200000 maximum"), PromptTooLong),
        (Fault(400, "'max_completion_tokens' is too large. The maximum context length is 4096"), PromptTooLong),
        (Fault(429, "Request too large for gpt-4o on tokens per min"), PromptTooLong),
        (Raw({"error": "the input length exceeds the context length"}, 400), PromptTooLong),
        (Raw(b"", 413), PromptTooLong),
        (Fault(400), ModelError),
        (Raw({"error": {"code": 402, "message": "no"}}), QuotaExhausted),
        (Raw({"error": {"code": 429, "message": "no"}}), ModelUnavailable),
        (Raw({"error": "no"}), ModelUnavailable),
        (Raw({"choices": [{"message": {"content": "{}"}, "error": {"code": 502}}]}), ModelUnavailable),
        (Raw("<html>Sign in</html>", headers={"Content-Type": "text/html"}), ModelUnavailable),
        (Raw(b"\xff\xfe\x00"), ModelUnavailable),
        (Raw("[" * 100_000), ModelUnavailable),
        (Raw({"choices": []}), ModelUnavailable),
        (Raw('{"choices": [', headers={"Content-Length": "999", "Connection": "close"}), ModelUnavailable),
        (Raw("not gzip", headers={"Content-Encoding": "gzip"}), ModelUnavailable),
        (Hangup(), ModelUnavailable),
    ],
)
@pytest.mark.parametrize("spec", SPECS)
def test_each_failure_has_its_class_and_takes_one_attempt(error_from, server, spec, step, kind):
    assert type(error_from(step, spec)) is kind
    assert len(server.requests) == 1


@pytest.mark.parametrize("stop", ["error", "abort"])
def test_a_reply_that_the_server_gave_up_on_is_no_answer(error_from, stop):
    assert type(error_from(Say('{"a": 1}', stop=stop))) is ModelUnavailable


@pytest.mark.parametrize(
    ("step", "advice"),
    [
        (Fault(404, "The model `x` does not exist"), "no such model. Check the name"),
        (Raw("Not Found", 404), "--base-url"),
        (Fault(400, "max_tokens: 100 > 64, the most allowed"), "--max-output-tokens"),
        (Raw("", 307, {"Location": "/v1/other/chat/completions"}), "redirect"),
        (Fault(401), "OPENAI_API_KEY"),
    ],
)
def test_the_message_says_what_to_change(error_from, server, step, advice):
    assert advice in str(error_from(step))
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("step", "seconds"),
    [
        (Fault(429, retry_after=7), 7),
        (Raw("", 429, {"retry-after-ms": "250", "Retry-After": "1"}), 0.25),
        (gemini_quota("PerMinute"), 17),
        (Fault(429, retry_after=-3), 0),
        (Fault(429, retry_after="nan"), None),
        (Fault(429, retry_after="soon"), None),
        (Fault(429), None),
    ],
)
def test_retry_after(error_from, step, seconds):
    error = error_from(step)
    assert (error.retry_after, error.rate_limited) == (seconds, True)


def test_retry_after_as_a_date(error_from):
    error = error_from(Fault(503, retry_after=formatdate(time.time() + 600, usegmt=True)))
    assert 500 < error.retry_after <= 600
    assert not error.rate_limited


@pytest.mark.parametrize("spec", SPECS)
def test_a_time_out(error_from, spec):
    error = error_from(Say("late", delay=30), spec, timeout=0.1)
    assert type(error) is ModelUnavailable
    assert "--timeout" in str(error)


@pytest.mark.parametrize("spec", SPECS)
def test_a_closed_port(spec):
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        [error] = ask_all(open_model(spec, base_url=f"http://127.0.0.1:{held.getsockname()[1]}"), request())
    assert type(error) is ModelUnavailable
    assert "could not be reached" in str(error)


def test_an_echo_of_the_text_is_not_read_as_the_servers_reason(error_from):
    one = request("Our credit balance is low,\nand the context length too.")
    assert type(error_from(lambda received: Fault(400, f"Bad input: {received.last}"), one=one)) is ModelError


@pytest.mark.parametrize("spec", SPECS)
@pytest.mark.parametrize(
    "echo",
    [
        lambda words: Fault(400, words, code=words, param=words),
        lambda words: Fault(401, words),
        lambda words: Fault(500, words),
        lambda words: Raw(words),
        lambda words: Raw({"error": words}),
        lambda words: Raw({"choices": words, "content": words}),
        lambda words: Hangup(),
    ],
)
def test_neither_text_nor_key_reaches_an_error_or_a_log(error_from, monkeypatch, caplog, spec, echo):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-hunter2")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-hunter2")
    caplog.set_level(logging.DEBUG)
    error = error_from(lambda received: echo(f"{received.last[15:]} {received.headers['authorization']}"), spec)
    assert isinstance(error, ModelError)
    assert (error.__cause__, error.__context__) == (None, None)
    shown = "".join(traceback.format_exception(error)) + caplog.text
    assert "remedios" not in shown.lower()
    assert "hunter2" not in shown
