"""Forms for dates, lists, nested records and several records, filled in by a model whose beliefs are written out."""

import math
import re
from datetime import date, datetime

import pydantic
import pytest

import cotejar
from cotejar.label import Label
from cotejar.models.embedded import library
from cotejar.models.embedded.engine import Engine, Token
from tests.support.embedded import SMALL
from tests.support.lessons import labelled

SIDED = {"item": {"type": "string"}, "side": {"enum": ["left", "right"]}}
TODAY = date(2026, 3, 4)
LINES = "customer:str?, lines:list[{item:str, quantity:int}]"


class Believer(Engine):
    """Stands in for llama.cpp. It reads a token for each character, and goes on with any of its forms that fits."""

    def __init__(self, forms):
        self.forms, self.words = forms, []

    async def tokens(self, text, **_):
        return [*map(ord, text)]

    async def read(self, prompts, count):
        written = "".join(chr(one) if one > 0 else self.words[-one] for one in prompts[0])
        likely = self._going_on(written, r"\n| ?[^\s]+") if "Has a record:" in written else []
        self.words += [piece for piece, _ in likely]
        return [[Token(-self.words.index(piece), piece.encode(), chance) for piece, chance in likely]]

    def _going_on(self, written, token):
        begun = written.rpartition("Has a record:")[2]
        fitting = {form: chance for form, chance in self.forms.items() if form.startswith(begun)}
        total = math.fsum(fitting.values())
        return [(re.match(token, f"{form}\n"[len(begun) :])[0], chance / total) for form, chance in fitting.items()]

    def cut(self, *_):
        pass

    async def save(self):
        raise OSError

    async def close(self):
        pass

    last_piece = restore = None


@pytest.fixture
def read(monkeypatch, tmp_path):
    (weights := tmp_path / "SmolLM3-3B.gguf").touch()

    def read(text, schema, forms, **options):
        """A form's lines are parted by bars."""
        chances = {forms: 1.0} if isinstance(forms, str) else forms
        believer = Believer({" yes\n" + form.replace("|", "\n"): chance for form, chance in chances.items()})
        monkeypatch.setattr(library, "load", lambda *_: believer)
        return cotejar.extract([text], schema, model=f"local:{weights}", **options).outcomes[0]

    return read


def records(outcome):
    return [record.data for record in outcome.records]


def test_a_date_is_copied_and_then_worked_out(read):
    outcome = read("Tizas para el viernes", "item:str, due:date", "due: el viernes|item: Tizas", reference_date=TODAY)
    assert records(outcome) == [{"item": "Tizas", "due": "2026-03-06"}]


@pytest.mark.parametrize(("words", "today"), [("el viernes", None), ("cuando puedas", TODAY)])
def test_a_date_that_cant_be_worked_out_is_not_saved_as_null(read, words, today):
    outcome = read(f"Tizas {words}", "item:str, due:date?", f"item: Tizas|due: {words}", reference_date=today)
    assert (records(outcome), outcome.field) == ([], "due")


class Visit(pydantic.BaseModel):
    at: datetime


@pytest.mark.parametrize(
    ("schema", "saved"),
    [
        (Visit, "2026-03-05T17:00:00"),
        ({"type": "object", "properties": {"at": {"type": "string", "format": "date-time"}}}, "2026-03-05T17:00:00"),
    ],
)
def test_the_model_says_which_hour_is_meant(read, schema, saved):
    form = "at: mañana a las 5|at as HH:MM on the 24-hour clock: 17:00"
    assert records(read("Paso mañana a las 5", schema, form, reference_date=TODAY)) == [{"at": saved}]


def test_a_list_of_records(read):
    form = (
        "Has lines: yes|lines.quantity: 2|lines.item: tizas|Has more lines: yes|lines.quantity: 2|lines.item: gomas|"
        "Has more lines: no|customer: Ana"
    )
    lines = [{"item": "tizas", "quantity": 2}, {"item": "gomas", "quantity": 2}]
    assert records(read("Ana: 2 tizas y 2 gomas", LINES, form)) == [{"customer": "Ana", "lines": lines}]


def test_a_list_that_repeats_itself_ends_and_is_not_trusted(read):
    form = "name: Ana|Has tags: yes|tags: rojo|Has more tags: yes|tags: rojo|Has more tags: yes"
    outcome = read("Ana, de rojo", "name:str, tags:list[str]", form)
    assert (outcome.reason, outcome.field) == ("uncertain", "tags")


def test_a_nested_record_may_be_absent(read):
    outcome = read("3 tizas", "item:str, to:{room:str, upstairs:bool}?", "item: tizas|Has to: no")
    assert records(outcome) == [{"item": "tizas", "to": None}]


def test_each_of_many_records_has_its_own_confidence_and_they_may_share_words(read):
    start = "quantity: 3|item: tizas|who: Ana|Has more records: yes|quantity: 2|item: "
    forms = {f"{start}{item}|who: Ana|Has more records: no": 0.5 for item in ("gomas", "colas")}
    outcome = read("Ana: 3 tizas, 2 gomas o colas", "item:str, quantity:int, who:str?", forms, many=True)
    assert records(outcome) == [{"item": "tizas", "quantity": 3, "who": "Ana"}]
    assert [(one.reason, one.draft["who"]) for one in outcome.rejections] == [("uncertain", "Ana")]


def test_derived_values_are_written(read):
    derived = {"gist": {"type": "string", "x-derived": True}, "score": {"type": "integer", "x-derived": True}}
    outcome = read("Nothing works", {"type": "object", "properties": derived}, "gist: A complaint.|score: 1")
    assert records(outcome) == [{"gist": "A complaint.", "score": 1}]


def test_words_go_to_the_field_that_the_model_names_for_them(read):
    forms = {"city: Togo|country: null": 0.9, "city: null": 0.01, "Togo = the country": 0.5}
    assert records(read("A table in Togo", "city:str?, country:str?", forms)) == [{"city": None, "country": "Togo"}]


@pytest.fixture(scope="module")
def doubting():
    """A learnt reader that is sure of an order's item, and right but unsure of its side, which follows a loose rule."""
    labels = [
        (text, one and {"item": one["item"], "side": side(text, at)}) for at, (text, one) in enumerate(labelled(90))
    ]
    return cotejar.learn(labels, {"type": "object", "properties": SIDED, "required": [*SIDED]})


def side(text, number):
    return "left" if ("urgente" in text) == bool(number % 5) else "right"


@pytest.mark.parametrize(
    ("left", "saved"),
    [(0.6, "left"), (0.15, None), (0.002, "right")],
    ids=["two doubts that agree are saved", "two that differ are not", "the far surer has its way"],
)
def test_the_models_answer_is_weighed_against_the_learnt_readers_guess(read, doubting, left, saved):
    text, forms = "Mandad 7 gomas. Es urgente.", {"side: left": left, "side: right": 1 - left}
    [guess] = cotejar.extract([text], doubting.schema, reader=doubting, model="none").outcomes[0].rejections
    assert (guess.sure, guess.draft["side"]) == ({"item": "gomas"}, "left")
    outcome = read(text, doubting.schema, forms, reader=doubting)
    assert (outcome.read_by, records(outcome)) == ("model", [{"item": "gomas", "side": saved}] * bool(saved))


def test_a_second_record_is_noticed_though_the_reader_is_sure_of_a_value(read):
    orders = [(3 + n % 7, ("tizas", "gomas", "reglas")[n % 3], ("Ana", "Luis")[n % 2]) for n in range(42)]
    labels = [Label(f"Soy {who}, {n} {item}", ({"who": who},), ("who",)) for n, item, who in orders]
    reader = cotejar.learn(labels, "who:str, quantity:int?, item:str?")
    forms = {f"who: Ana|item: {item}|quantity: {n}": 0.5 for n, item in ((3, "tizas"), (4, "gomas"))}
    text, options = "Soy Ana, 3 tizas, 4 gomas", {"reader": reader, "min_confidence": 0.9}
    assert cotejar.extract([text], reader.schema, model="none", **options).outcomes[0].rejections[0].sure == {
        "who": "Ana"
    }
    outcome = read(text, reader.schema, forms, **options)
    assert "--many" in outcome.detail


@pytest.mark.embedded
def test_a_real_model_fills_in_any_shape_with_the_texts_own_values():
    text = "Ana quiere 2 tizas y 5 gomas para mañana."
    for fields, many in ((f"{LINES}, due:date?", False), ("item:str, quantity:int", True)):
        done = cotejar.extract([text], fields, model=SMALL, many=many, min_confidence=0, reference_date=TODAY)
        drafts = [*done.records, *(one.draft for one in done.outcomes[0].rejections if one.draft)]
        assert drafts
        assert done.summary.usage.calls == 1
        assert all(line["quantity"] in (2, 5, None) for draft in drafts for line in draft.get("lines", [draft]))
