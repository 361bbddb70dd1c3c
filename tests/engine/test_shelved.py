"""What the first release's default model left in a ledger or a recording."""

import pytest

import cotejar
from cotejar.core.model import Reply, Stop, Traits, Usage
from cotejar.models.local.model import LocalModel

TEXT = "3 tizas para el 2026-03-06"
SCHEMAS = {
    "flat": ("item:str", {}, '[{"item": "tizas"}]'),
    "dated": ("item:str, due:date", {}, '{"item": "tizas", "due": "2026-03-06"}'),
    "many": ("item:str", {"many": True}, '{"records": [{"item": "tizas"}]}'),
}


def answering(patch, text, chance=-0.01):
    async def complete(self, request):
        return Reply(text, Stop.END, Usage(1, 1, 1), ((text, chance),))

    patch.setattr(LocalModel, "complete", complete)


def as_released(monkeypatch, reply, job):
    def released(self, target):
        self.name, self.endpoint, self._server = "local", "HuggingFaceTB/SmolLM2-1.7B-Instruct", None
        self.traits = Traits(embedded=True, prefill=True, context_tokens=8192)

    with monkeypatch.context() as patch:
        patch.setattr(LocalModel, "__init__", released)
        answering(patch, reply, -0.45)  # just over that model's threshold
        return job()


@pytest.fixture(autouse=True)
def no_weights(monkeypatch):
    monkeypatch.setattr(LocalModel, "_load", lambda _: pytest.fail("The model was loaded."))


@pytest.mark.parametrize(("fields", "options", "reply"), SCHEMAS.values(), ids=SCHEMAS)
def test_it_answers_with_no_call_and_under_its_own_name(monkeypatch, tmp_path, fields, options, reply):
    recording = tmp_path / "replies.jsonl"
    before = as_released(monkeypatch, reply, lambda: cotejar.extract([TEXT], fields, record=recording, **options))
    assert before.records
    for model in ("local", "local:small"):
        done = cotejar.extract([TEXT], fields, model=model, max_calls=0, **options)
        assert (done.records, done.outcomes[0].model) == (before.records, "local:small")
    assert cotejar.extract([TEXT], fields, model=f"replay:{recording}", **options).records == before.records


def test_fresh_asks_the_new_model_whose_answer_then_stands(monkeypatch):
    as_released(monkeypatch, '[{"item": "tizas"}]', lambda: cotejar.extract([TEXT], "item:str"))
    answering(monkeypatch, '[{"item": "3 tizas"}]')
    for options in ({"fresh": True}, {"max_calls": 0, "min_confidence": 0.1}):
        [outcome] = cotejar.extract([TEXT], "item:str", **options).outcomes
        assert (outcome.records[0].data, outcome.model) == ({"item": "3 tizas"}, "local")


def test_its_programs_answer_too_and_are_not_called_verified(monkeypatch, bubblewrap):
    as_released(monkeypatch, "print(42)\n```", lambda: cotejar.code("Add up."))
    result = cotejar.code("Add up.")
    assert (result.response, result.verified, result.model, result.usage.calls) == ("42", False, "local:small", 0)
