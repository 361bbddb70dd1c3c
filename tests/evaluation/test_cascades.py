"""`escalate` under `max_error_rate`: the calibration must count what a run at its threshold really saves."""

import json
import math
import random

import pytest

import cotejar
from tests.support.orders import FIELDS, order
from tests.support.scripted import Say

CASES = [(f"Pedido {1000 + n}: 4 gomas, 5 tizas", order("gomas", 4)) for n in range(150)]


def by_strength(request):
    """The weak model is wrong when unsure, and sometimes invents; the strong one is wrong once."""
    chance = random.Random(request.last + request.body["model"])
    if request.body["model"] == "strong":
        record, confidence = order("tizas", 5) if "1007" in request.last else order("gomas", 4), chance.uniform(0.7, 1)
    else:
        confidence = chance.uniform(0.3, 1)
        record = order("tizas", 5) if confidence < 0.6 else order("sillas" if chance.random() < 0.1 else "gomas", 4)
    return Say(text := json.dumps(record), logprobs=[(text, math.log(confidence))])


def test_the_threshold_of_a_cascade_saves_what_it_was_measured_to(server):
    server.script(by_strength)
    options = {"escalate": "openai:strong", "instructions": "Only the first item.", **server.options}
    calibration = cotejar.evaluate(CASES, FIELDS, max_error_rate=0.08, **options).calibration
    assert calibration.met
    assert calibration.threshold == pytest.approx(0.6, abs=0.05)
    at_threshold = cotejar.evaluate(CASES, FIELDS, min_confidence=calibration.threshold, **options)
    assert (at_threshold.right, at_threshold.wrong) == (calibration.right, calibration.wrong)
    assert (at_threshold.summary.escalated > 50, at_threshold.summary.usage.calls) == (True, 0)

    done = cotejar.extract([text for text, _ in CASES], FIELDS, max_error_rate=0.08, cases=CASES, **options)
    assert (done.summary.calibration, len(done.records)) == (calibration, calibration.right + calibration.wrong)
