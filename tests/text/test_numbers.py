import random
from datetime import date

import pytest

from cotejar.text.folding import Match
from cotejar.text.masking import Masker
from cotejar.text.source import Source

CASES = {
    "tres tizas": [3],
    "una caja y un lápiz": [1, 1],
    "I need a pen and an eraser": [1, 1],
    "voy a comprar tizas": [],
    "send it to room A please": [],
    "I need a few pens and a lot of paper": [],
    "unos lápices y un poco de cola, un saludo": [],
    "media docena de huevos": [6],
    "una docena de huevos": [12],
    "dos docenas de huevos": [24],
    "2 docenas": [24],
    "docena y media": [18],
    "una docena y media": [18],
    "docenas de veces": [],
    "half a dozen eggs": [6],
    "a half dozen eggs": [6],
    "a half-dozen eggs": [6],
    "I want a dozen eggs": [12],
    "two and a half dozen": [30],
    "un par de gomas": [2],
    "a couple of pens": [2],
    "3 pares de guantes": [3],
    "twenty-one pens": [21],
    "treinta y dos": [32],
    "veintiún libros, veintidos gomas y dieciséis tizas": [21, 22, 16],
    "dos y tres": [2, 3],
    "two, three": [2, 3],
    "dos o tres": [2, 3],
    "one hundred and five": [105],
    "I want a hundred pens": [100],
    "I want a hundred and twenty pens": [120],
    "dos mil quinientas hojas": [2500],
    "un millón": [10**6],
    "1,5 millones": [1_500_000],
    "medio millón": [500_000],
    "3 mil euros": [3000],
    "5k": [5000],
    "hundreds of pens": [],
    "diez por ciento": [10],
    "mil gracias": [],
    "the twenty-first floor": [],
    "tres coma cinco": [3.5],
    "three point five": [3.5],
    "dos kilos y medio": [2.5],
    "un kilo y medio": [1.5],
    "kilo y medio": [1.5],
    "medio kilo": [0.5],
    "bolsas de medio kilo": [0.5],
    "en media hora": [0.5],
    "2 panes y medio kilo de queso": [2, 0.5],
    "half a kilo": [0.5],
    "un cuarto de kilo": [0.25],
    "three quarters of a mile": [0.75],
    "3/4 de litro": [0.75],
    "1½ cups": [1.5],
    "1 1/2 cups": [1.5],
    "necesito once lápices": [11],
    "once": [11],
    "pay once": [],
    "once cuadernos": [11],
    "I need it at once": [],
    "ten en cuenta que faltan": [],
    "ten pens": [10],
    "necesito 1.500 folios": [1500],
    "I need 1,500 sheets": [1500],
    "pesa 1,500 kg en total": [1500, 1.5],
    "it is 1.500 kg": [1500, 1.5],
    "0.500": [0.5],
    "1 500 folios": [1500],
    "1\u202f500,25": [1500.25],
    "1.234,56 y 1,234.56": [1234.56, 1234.56],
    "12,50 €": [12.5],
    "12'50€": [12.5],
    "$12.50 or .5": [12.5, 0.5],
    "12,50€ y 12.": [12.5, 12],
    "3x lápiz, goma x2, 4x5": [3, 2, 4, 5],
    "5kg, 2,5L, 12uds, 20m², 30m2, 3 m^2": [5, 2.5, 12, 20, 30, 3],
    "a 3-bedroom flat": [3],
    "hace -5 grados": [-5],
    "hace −5 grados": [-5],
    "5 grados bajo cero": [-5],
    "minus five": [-5],
    "-5 lápices": [5, -5],
    "- 5 lápices": [5],
    "3-4 cajas": [3, 4],
    "500-1000 folios": [500, 1000],
    "aulas 3,4,5": [3, 4, 5],
    "3, 4 y 5": [3, 4, 5],
    "folios A4, lápiz 2B, tele 4K, COVID-19, INV-2024-17, v1.2.3, 1.2.3, 1e5, 10²": [],
    "aula 12 500 folios": [12, 500],
    "tizas-12, 3 gomas/2 reglas": [12, 3, 2],
    "1. tizas\n2. 5 gomas": [5],
    "un total de 12, un 10% menos": [12, 10],
    "doce con cincuenta, 3 euros con 20, 4€75": [12.5, 3.2, 4.75],
    "2 con 12 hojas": [2, 12],
    "2 mil quinientos, dos cientos": [2500, 200],
    "para las 2 y 3 clases": [2, 3],
    "ARROZ 500G, 10.30h": [500],
    "A4 500 folios": [500],
    "el 12/03/2026, el 2026-03-12 o el 12-03-26": [],
    "2026-03-12T10:30:00+02:00": [],
    "para el 15/3": [],
    "3 tizas para el 15 de marzo de 2026": [3],
    "el tres de marzo": [],
    "del 3 al 5 de mayo": [],
    "4 people on May 17, 2019": [4],
    "I think 3 may be enough": [3],
    "para marzo 3 cajas": [3],
    "for 4 at 7:30": [4],
    "for 4 at 7 pm": [4],
    "for two at seven thirty": [2],
    "dos a las cinco y media": [2],
    "a las 5 de la tarde": [],
    "traed 3 por la tarde": [3],
    "from 5 to 7 people": [5, 7],
    "5 to 7 pm": [],
    "en 3 días": [3],
    "3 tizas, aula 12": [3, 12],
    "llamad al 612 345 678, 3 tizas": [3],
    "+34 612 34 56 78 3 tizas": [3],
    "555-1234": [],
    "DNI 12345678-Z, ana2@x.com": [],
    "600 000 000 €": [600_000_000],
    "１２ lápices": [12],
}


@pytest.mark.parametrize(("text", "expected"), CASES.items())
def test_a_text_has_these_numbers_and_no_others(text, expected):
    source = Source(text)
    assert [float(number.value) for number in source.numbers] == expected
    assert all(source.find_number(value) for value in expected)


@pytest.mark.parametrize(
    ("text", "value", "written"),
    [
        ("Größe: media docena", 6, "media docena"),
        ("son 12,50 €", 12.5, "12,50"),
        ("0,1 litros", 0.1, "0,1"),
        ("tel 612 345 678", 612345678, "612 345 678"),
    ],
)
def test_a_number_keeps_its_span(text, value, written):
    match = Source(text).find_number(value)
    assert text[match.start : match.end] == written


@pytest.mark.parametrize("value", [1, 2, 50, 12, 1250, -12.5, float("nan"), float("inf"), 10**5000], ids=lambda _: "")
def test_other_numbers_are_not_found(value):
    assert Source("12,50 €").find_number(value) is None


def test_no_jumble_of_number_and_date_words_breaks_a_reader():
    pieces = [word for text in CASES for word in text.split()]
    pieces += ["9" * 5000, "\0", "\ud800", "0/0", "00:00", "31", "past", "menos", "quarter", "lunes", "º", "\n", "1st"]
    rng = random.Random(1)
    for _ in range(1500):
        text = "".join(rng.choice(pieces) + rng.choice([" ", " ", " ", "", "-", ","]) for _ in range(8))
        source = Source(text, rng.choice([None, date(2026, 3, 4), date.max]))
        assert all(0 <= number.start < number.end <= len(text) for number in source.numbers)
        assert source.find_date("1234-05-06T07:08:09") is None
        assert source.find_text("zanahoria") is None
        masker = Masker()
        assert masker.restore(masker.mask(text)) == text


def test_an_article_is_only_a_near_one():
    assert Source("I need a pen").find_number(1) == Match(7, 8, "near")
    assert Source("a table for one").find_number(1) == Match(12, 15, "exact")
