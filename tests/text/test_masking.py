import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cotejar.text.masking import Masker

PERSONAL = {
    "EMAIL": "ana@example.com|Ana.Gil+aula@mail.example.co.uk|josé_ñ@colegio.es|o'brien@example.ie|ana@gmail|"
    "ana@gmail,com|ana @ example.com|ana(at)example.com|ana arroba example punto com",
    "PHONE": "612345678|612 345 678|612 34 56 78|91 123 45 67|612-345-678|612.34.56.78|612\u00a0345\u00a0678|"
    "+34612345678|+34 612 34 56 78|(+34) 612 345 678|0034 612345678|34612345678|+44 (0)20 7946 0958|"
    "+1 (415) 555-0132|(415) 555-0132|415-555-0132|07911 123456|020 7946 0958|06 12 34 56 78|+52 55 1234 5678|"
    "(91) 123 45 67|6123 45678",
    "IBAN": "ES9121000418450200051332|es91 2100 0418 4502 0005 1332|ES91-2100-0418-45-0200051332|"
    "ES 91 2100 0418 4502 0005 1332|ES00 2100 0418 4502 0005 1332|"
    "GB82 WEST 1234 5698 7654 32|DE89370400440532013000|FR14 2004 1010 0505 0001 3M02 606|2100 0418 45 0200051332",
    "CARD": "4111111111111111|4111 1111 1111 1111|4111-1111-1111-1112|3782 822463 10005|2223003122003222",
    "DNI": "12345678Z|12345678z|12.345.678-Z|12345678 Z|12 345 678 z|12345678A|X1234567L|x-1234567-l|Y 1234567 A|"
    "1234567L",
}


@pytest.mark.parametrize(
    ("kind", "data"), [(kind, data) for kind, all_ in PERSONAL.items() for data in all_.split("|")]
)
@pytest.mark.parametrize("frame", ["{}", "Größe 👩‍🏫 es {}.", "aula 7, {} 3 cajas", "({}), gracias"])
def test_personal_data_is_replaced_whole_and_restored(kind, data, frame):
    masker = Masker()
    masked = masker.mask(frame.format(data))
    assert masked == frame.format(f"[{kind}_X1]")
    assert masker.restore(masked) == frame.format(data)


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("tel. 5550123", "tel. [PHONE_X1]"),
        ("+34 612 345 67 y ES91 2100 0418 4502 0005 133", "[PHONE_X1] y [IBAN_X1]"),
        ("3,612345678,12,Ana", "3,[PHONE_X1],12,Ana"),
        ("Ann 4155550132, order 4155550133", "Ann [PHONE_X1], order 4155550133"),
        ("a ana@x.com.Gracias", "a [EMAIL_X1].Gracias"),
        ("tlf612345678", "tlf[PHONE_X1]"),
        ("call me on 4155550132", "call me on [PHONE_X1]"),
        ("mi DNI es 12345678 y vivo aquí", "mi DNI es [DNI_X1] y vivo aquí"),
        ("DNI12345678Z", "DNI[DNI_X1]"),
        ("12345678Z y 87654321X", "[DNI_X1] y [DNI_X2]"),
        ("612345678/698765432,611111111", "[PHONE_X1]/[PHONE_X2],[PHONE_X3]"),
        ("612 345 678 698 765 432", "[PHONE_X1] [PHONE_X2]"),
        ("+34 612 345 678 +34 698 765 432", "[PHONE_X1] [PHONE_X2]"),
        ("ana@x.com;eva@x.com,luz@x.com", "[EMAIL_X1];[EMAIL_X2],[EMAIL_X3]"),
        ("tarjeta 4222222222222", "tarjeta [CARD_X1]"),
        ("Pedido: 3 tizas. 612345678", "Pedido: 3 tizas. [PHONE_X1]"),
        ("Son 20 € 612345678", "Son 20 € [PHONE_X1]"),
    ],
)
def test_labels_and_lists(text, masked):
    assert Masker().mask(text) == masked


@pytest.mark.parametrize(
    "text",
    [
        "12 lápices, 1.500 folios y 1 250 000 grapas a 12,50 €",
        "612.345.678 € o $612345678",
        "600.000.000 de personas",
        "el 12/03/2026, 2026-03-12 10:30, 12.03.2026 o 20260312",
        "llamad el 12-03-2026",
        "pedido 712345678, order no. 912345678, factura nº 20240115A, INV-712345678",
        "ISBN 978-84-376-0494-7, EAN 8412345678905",
        "tallas 60 70 80 90 100, cursos 2021 2022 2023 2024",
        "es 12 de 30 no 15, de 10 20 30 40 50 60 70 80 90 100",
        "3@5 euros, @ana, +5 grados, 3.141592653",
        "phone_1 and email 2",
    ],
)
def test_other_numbers_stay(text):
    assert Masker().mask(text) == text


def test_stand_ins_are_the_same_over_calls_and_over_maskers():
    texts = ["tel. 5550123 ana@x.com", "eva@x.com ana@x.com", "'5550123' is too short"]
    for masker in (Masker(), Masker()):
        assert [masker.mask(text) for text in texts] == [
            "tel. [PHONE_X1] [EMAIL_X1]",
            "[EMAIL_X2] [EMAIL_X1]",
            "'[PHONE_X1]' is too short",
        ]


@pytest.mark.parametrize("reply", ["[EMAIL_X1]", "email_x1", "[Email_X1", "<EMAIL_X1>", "[EMAIL X1]", r"[EMAIL\_X1]"])
def test_a_stand_in_is_restored_however_the_model_writes_it(reply):
    masker = Masker()
    masker.mask("Ana@x.com")
    assert masker.restore({"to": [{"email_1": reply}, 3, None]}) == {"to": [{"email_1": "Ana@x.com"}, 3, None]}


def test_a_stand_in_is_not_taken_for_a_longer_one():
    masker = Masker()
    masker.mask("ana@x.com")
    assert masker.restore("[EMAIL_X12]") == "[EMAIL_X12]"


PIECES = ["[EMAIL_X1]", "email_x1", "[TEXT_X1]", "PHONE_X", "1", "[", "]", "<", " ", "ana@x.com", "612345678", "ß"]


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.lists(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=8).map("".join), max_size=3))
def test_text_that_looks_like_a_stand_in_comes_back_unchanged(texts):
    masker = Masker()
    assert masker.restore([masker.mask(text) for text in texts]) == texts
