"""The default embedded model, at default settings, on what a school office gets."""

import pytest

import cotejar
from tests.support.orders import FIELDS, order

TEXTS = [
    "Por favor, enviad 12 lápices al aula de plástica, no es urgente.",
    "Necesitamos 3 cajas de tizas hoy, cuanto antes.",
    "¿Alguien me puede decir dónde está la sala de profesores?",
    "50 pencils",
    "3 tizas, aula 12",
    "12 lápices y 3 gomas",
]


@pytest.mark.embedded
@pytest.mark.default_model
def test_orders_are_saved_and_the_rest_rejected_for_the_right_reason():
    done = cotejar.extract(TEXTS, FIELDS)
    assert [outcome.reason for outcome in done.outcomes] == [None, None, "no_record", "invalid", None, "invalid"]
    pencils, chalk, with_room = done.records
    assert pencils == order("lápices", 12)
    assert chalk in (order("tizas", 3, True), order("cajas de tizas", 3, True))
    assert with_room == order("tizas", 3)
    assert done.outcomes[3].field == "quantity"
    assert "--many" in done.outcomes[5].detail
    assert done.summary.usage.calls == len(TEXTS)
