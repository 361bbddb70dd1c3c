import json

import pytest

from cotejar import Text, extract
from tests.support.orders import FIELDS, order, orders_in, pile, reader
from tests.support.scripted import Fault, Say

TOO_LONG = Fault(400, "maximum context length exceeded", code="context_length_exceeded")
OUTAGE = Fault(503, retry_after=600)
FILLER = "Seguimos con el orden del día, sin novedad que anotar. "


def test_outcomes_keep_input_order_and_reading_stays_close_behind(server):
    texts, read_by_first_reply = pile(150), []
    read = 0

    def stream():
        nonlocal read
        for read, text in enumerate(texts, 1):  # noqa: B007
            yield text

    def answer(request):
        if request.last == texts[0]:
            server.wait_for(40)
            read_by_first_reply.append(read)
        return reader(request)

    server.script(answer)
    result = extract(stream(), FIELDS, concurrency=2, **server.options)
    assert result.records == [orders_in(text)[0] for text in texts]
    assert read_by_first_reply[0] < 100
    assert server.most_in_flight == 2


@pytest.mark.parametrize("fresh", [False, True])
def test_identical_texts_are_asked_once(server, fresh):
    server.script(reader)
    result = extract(pile(2) * 100, FIELDS, fresh=fresh, concurrency=2, **server.options)
    assert (result.summary.saved, len(server.requests)) == (200, 2)


@pytest.mark.parametrize("fault", [OUTAGE, Fault(429, code="insufficient_quota")])
def test_a_failing_server_leaves_texts_pending_and_the_ledger_still_answers(server, fault):
    texts = pile(6)
    server.script(reader)
    extract(texts[4:], FIELDS, **server.options)
    server.script(lambda _: fault)
    result = extract([*texts, ""], FIELDS, concurrency=1, **server.options)
    assert [outcome.status for outcome in result.outcomes] == ["pending"] * 4 + ["saved"] * 2 + ["rejected"]
    server.script(reader)
    assert extract(texts, FIELDS, **server.options).summary.usage.calls == 4


def test_a_budget_that_ends_before_a_repair_leaves_the_text_pending(server):
    server.script(order("gomas", "uno"), order("gomas", 1))
    assert extract(pile(1), FIELDS, max_calls=1, **server.options).summary.pending == 1
    assert extract(pile(1), FIELDS, max_calls=1, **server.options).summary.saved == 1


class TestLongTexts:
    TEXT = "".join(f"{FILLER * 12}Pido {n} {item}. " for item in ("gomas", "tizas", "reglas") for n in range(1, 21))

    def test_records_are_merged_once_each_with_spans_in_the_original(self, server):
        server.script(reader)
        (outcome,) = extract(self.TEXT, FIELDS, many=True, **server.options).outcomes
        assert len(server.requests) > 3
        assert [record.data for record in outcome.records] == orders_in(self.TEXT)
        assert not outcome.rejections
        spans = [record.evidence["spans"]["quantity"] for record in outcome.records]
        assert [int(self.TEXT[span["start"] : span["end"]]) for span in spans] == [*range(1, 21)] * 3

    def test_a_prompt_that_is_too_long_is_split_further(self, server):
        server.script(lambda request: TOO_LONG if len(request.last) > 2000 else reader(request))
        text = self.TEXT[:9000]
        assert extract(text, FIELDS, many=True, **server.options).records == orders_in(text)

    def test_a_repair_that_no_longer_fits_is_read_in_chunks(self, server):
        text = f"{FILLER * 10}Mandad 4 gomas. {FILLER * 10}"

        def answer(request):
            if len(request.messages) > 2:
                return TOO_LONG
            return order("gomas", "cuatro") if request.last == text else reader(request)

        server.script(answer)
        assert extract(text, FIELDS, **server.options).records == [order("gomas", 4)]

    def test_a_second_reading_that_does_not_fit_leaves_the_first(self, server):
        server.script(order("gomas", 4), TOO_LONG)
        done = extract(f"{FILLER * 20}Mandad 4 gomas.", FIELDS, rule="quantity > 5", **server.options)
        assert (done.outcomes[0].reason, len(server.requests)) == ("broken_rule", 2)

    def test_what_never_fits_is_too_long(self, server):
        server.script(lambda _: TOO_LONG)
        assert extract(self.TEXT, FIELDS, **server.options).outcomes[0].reason == "too_long"
        assert len(server.requests) < 10

    def test_one_record_is_put_together_from_its_chunks(self, server):
        def answer(request):
            said = request.last
            return order("tizas" if "tizas" in said else None, 7 if "siete" in said else None, "urgente" in said)

        server.script(answer)
        result = extract(f"Faltan tizas. {FILLER * 1000} Que sean siete, es urgente.", FIELDS, **server.options)
        assert (result.records, len(server.requests)) == ([order("tizas", 7, True)], 2)

    def test_different_records_in_different_chunks_are_not_cut_down_to_one(self, server):
        server.script(reader)
        (outcome,) = extract(f"3 tizas. {FILLER * 1000} 2 gomas.", FIELDS, **server.options).outcomes
        assert outcome.status == "rejected"
        assert "--many" in outcome.detail

    def test_a_refused_chunk_is_reported_and_a_pending_one_holds_the_text_back(self, server):
        def spoiled(by):
            return lambda request: by if "20 reglas" in request.last else reader(request)

        server.script(spoiled(OUTAGE))
        assert extract(self.TEXT, FIELDS, many=True, **server.options).summary.pending == 1
        server.script(spoiled(Say("No.", stop="refusal")))
        (outcome,) = extract(self.TEXT, FIELDS, many=True, **server.options).outcomes
        assert (outcome.status, outcome.reason) == ("saved", "refused")


class TestEscalation:
    def test_only_what_is_unsettled_goes_on(self, server):
        weak = {
            "3 tizas": order("tizas", 3),
            "2 gomas": order("gomas", 9),
            "hola": None,
            "50 folios": order("folios", 50),
        }
        server.script(lambda request: weak[request.last] if request.body["model"] == "test" else reader(request))
        result = extract(list(weak), FIELDS, escalate="openai:strong", **server.options)
        assert [request.last for request in server.requests if request.body["model"] == "strong"] == ["2 gomas"]
        assert result.records == [order("tizas", 3), order("gomas", 2)]
        shares = {name: (one["texts"], one["calls"]) for name, one in result.summary.as_json()["models"].items()}
        assert shares == {"openai:test": (3, 4), "openai:strong": (1, 1)}

    def test_an_outage_of_the_stronger_model_is_no_reject(self, server):
        server.script(order("gomas", 9), OUTAGE)
        assert extract("2 gomas", FIELDS, escalate="openai:strong", **server.options).summary.pending == 1


class TestPersonalData:
    SCHEMA = "email:str, quantity:int"
    SECRETS = ("ana@colegio.es", "luis@colegio.es", "eva@colegio.es", "jefa@colegio.es", "612 345 678", "kept-secret")
    TEXTS = (
        Text("kept-secret", "3 para ana@colegio.es, tel. 612 345 678", kept={"from": "kept-secret"}),
        Text("b", "3 para eva@colegio.es"),
    )

    def extract(self, server, **options):
        examples = [("2 para luis@colegio.es", {"email": "luis@colegio.es", "quantity": 2})]
        instructions = "Skip mail from jefa@colegio.es"
        return extract(
            self.TEXTS, self.SCHEMA, examples=examples, instructions=instructions, **server.options, **options
        )

    @pytest.mark.parametrize(
        "options", [{}, {"pack": 2}, {"escalate": "openai:other", "repairs": 0}, {"fallback": "openai:other"}], ids=str
    )
    def test_no_request_holds_it_and_the_record_does(self, server, options):
        right = {"email": "[EMAIL_X3]", "quantity": 3}

        def answer(request):
            if "fallback" in options and request.body["model"] == "test":
                return OUTAGE
            if "<message" in request.last:
                return [right, right]
            first = request.body["model"] == "test" and "para" in request.last.split("\n")[0]
            return {**right, "email": ["[EMAIL_X3]"]} if first else right

        server.script(answer)
        result = self.extract(server, **options)
        assert [record["email"] for record in result.records] == ["ana@colegio.es", "eva@colegio.es"]
        sent = json.dumps([request.body for request in server.requests])
        assert [secret for secret in self.SECRETS if secret in sent] == []

    def test_an_example_s_stand_in_is_not_saved(self, server):
        server.script(lambda _: {"email": "[EMAIL_X1]", "quantity": 3})
        assert self.extract(server).summary.reasons == {"not_in_source": 2}

    def test_masking_can_be_turned_off(self, server):
        server.script(lambda _: None)
        self.extract(server, mask=False)
        assert self.TEXTS[0].text in [request.last for request in server.requests]
