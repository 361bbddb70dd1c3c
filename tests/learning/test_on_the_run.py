"""`learn=True`, with a scripted teacher."""

import pytest

from cotejar import InputError, Reader, extract
from tests.support.lessons import labelled
from tests.support.orders import FIELDS

ANSWERS = dict(labelled(110))
TEXTS = list(ANSWERS)


def teacher(answers):
    def answer(request):
        record = answers[max((text for text in answers if text in request.last), key=len)]
        return {"records": [record] if record else []}

    return answer


def rows(done):
    return [(outcome.read_by, [record.data for record in outcome.records]) for outcome in done.outcomes]


def test_the_reader_takes_over_and_a_stopped_run_resumes_to_the_same_rows(server, tmp_path):
    server.script(teacher(ANSWERS))
    whole = extract(TEXTS, FIELDS, learn=True, ledger=tmp_path / "other.sqlite", **server.options)
    calls, learning = len(server.requests), whole.summary.learning
    assert [records for _, records in rows(whole)] == [[one] * bool(one) for one in ANSWERS.values()]
    assert calls == whole.summary.read_by["model"] < 80
    assert learning.agreed == learning.checked >= 5
    assert "not truth" in learning.message

    stopped = extract(TEXTS, FIELDS, learn=True, max_calls=40, **server.options)
    assert stopped.summary.pending == 70
    resumed = extract(TEXTS, FIELDS, learn=True, save_reader=tmp_path / "r", **server.options)
    assert rows(resumed) == rows(whole)
    assert len(server.requests) == 2 * calls
    assert Reader.load(tmp_path / "r").report.labels == calls


def test_a_fall_in_agreement_hands_the_pile_back(server):
    changed = {text: one and one | {"urgent": not one["urgent"]} for text, one in list(ANSWERS.items())[60:]}
    server.script(teacher(ANSWERS | changed))
    done = extract(TEXTS, FIELDS, learn=True, **server.options)
    for row, outcome, answer in zip(rows(done)[60:], done.outcomes[60:], changed.values(), strict=True):
        # Where the text speaks of urgency, the checks refuse the changed flag.
        assert row == ("model", [answer] * bool(answer and outcome.reason != "contradicted"))
    assert "Agreement fell" in done.summary.learning.message


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"save_reader": "r"}, "--learn is missing"),
        ({"learn": True, "model": "none"}, "needs a language model"),
        ({"learn": True, "max_error_rate": 0.1, "cases": labelled(2)}, "can't vouch"),
        ({"learn": True, "provider_batch": True}, "in rounds"),
        ({"learn": True, "save_reader": __file__}, "would be written over"),
    ],
)
def test_what_does_not_go_with_it_is_refused_before_any_call(options, said, server):
    with pytest.raises(InputError, match=said):
        extract(TEXTS, FIELDS, **server.options | options)
    assert not server.requests
