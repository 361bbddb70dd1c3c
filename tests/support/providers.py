"""Wrappers for a script's last step that refuse what real servers refuse, in words like theirs."""

import json
import threading
import time

from tests.support.scripted import Fault, Raw


def reasoning_gpt(answer):
    """One that can't stop reasoning, and so takes no temperature and gives no probabilities."""

    def step(received):
        body = received.body
        if (effort := body.get("reasoning_effort")) in ("none", "minimal"):
            words = f"Unsupported value: 'reasoning_effort' does not support '{effort}' with this model."
            return Fault(400, words, "unsupported_value", "reasoning_effort")
        if "temperature" in body:
            words = "Unsupported value: 'temperature' does not support 0 with this model."
            return Fault(400, words, "unsupported_value", "temperature")
        if body.get("logprobs"):
            return Fault(400, "logprobs are not supported while reasoning is enabled.", param="logprobs")
        return answer(received)

    return step


def always_thinking_claude(answer):
    def step(received):
        if (kind := received.body.get("thinking", {}).get("type", "adaptive")) != "adaptive":
            advice = 'Use "thinking.type.adaptive" and "output_config.effort".'
            return Fault(400, f'"thinking.type.{kind}" is not supported for this model. {advice}')
        return answer(received)

    return step


def tokens_in(received):
    return len(received.prompt) // 4 + 1


def vllm(answer, context, wording):
    def step(received):
        read, cap = tokens_in(received), received.cap or 0
        if read + cap > context:
            numbers = {"context": context, "read": read, "cap": cap, "sum": read + cap, "least": context - cap + 1}
            return Raw({"error": {"message": wording.format(**numbers), "type": "BadRequestError", "code": 400}}, 400)
        return answer(received)

    return step


def ollama(answer, seconds=0.0, memory_for=10**6, characters_a_token=4):
    """It answers one call at a time, with a context of 4,096 unless it is told otherwise."""
    busy = threading.Lock()

    def step(received):
        context = received.body["options"].get("num_ctx", 4096)
        if context > memory_for:
            return Raw({"error": "model requires more system memory (21.3 GiB) than is available (7.9 GiB)"}, 500)
        if len(json.dumps(received.body["messages"])) // characters_a_token > context:
            return Raw({"error": "the input length exceeds the context length"}, 400)
        with busy:
            time.sleep(seconds)
        return answer(received)

    return step
