import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cotejar.text.source import Source

DIFFERENT = (
    "Mario/María mario/maria mesa/masa pen/pencil June/July june/july monday/sunday tuesday/thursday Marco/Marcos "
    "Juan/Juana daniel/daniela libro/libra bolso/bolsa puerto/puerta casa/caza carro/caro printer/painter "
    "grapadora/grabadora carpetas/caretas sesenta/setenta thirteen/thirty possible/impossible book/booking "
    "cells/sells retire/retries selling/spelling "
    "Cristina/Cristian A4/A3 AB-1234/AB-1243 modelos2/modelo2 612345678/612345679 ana@x.com/ana@x.es "
    "ana@x.com/juan.ana@x.com ana.gil@x.com/anagil@x.com £20/$20 007/7 C/C++"
)


def found(text, value):
    match = Source(text).find_text(value)
    return match and (text[match.start : match.end], match.quality)


@pytest.mark.parametrize(
    ("text", "value", "written"),
    [
        ("Enviad 12 LÁPICES ya", "lapices", "LÁPICES"),
        ("3 cajas  de\n tizas hoy", "Cajas de tizas", "cajas  de\n tizas"),
        (unicodedata.normalize("NFD", "Más café, José"), "café", unicodedata.normalize("NFD", "café")),
        ("Große Straße 5", "STRASSE", "Straße"),
        ("ﬁve oﬃce chairs", "office chairs", "oﬃce chairs"),
        ("👩‍🏫🙏 tizas 🙏", "tizas", "tizas"),
        ("rotu\u00adladores\u200b rojos", "rotuladores rojos", "rotu\u00adladores\u200b rojos"),
        ("Mr O’Brien called", "O'Brien", "O’Brien"),
        ("some Post-it™ notes", "post it", "Post-it"),
        ("two t-shirts", "tshirts", "t-shirts"),
        ("un saca puntas", "sacapuntas", "saca puntas"),
        ("un sacapuntas", "saca puntas", "sacapuntas"),
        ("at 4pm", "4 PM", "4pm"),
        ("5kg de arroz", "kg", "kg"),
        ("12lápices", "lápices", "lápices"),
        ("folios A-4", "A4", "A-4"),
        ("on May 17, 2019", "May 17 2019", "May 17, 2019"),
        ("cuesta 12 €", "€", "€"),
        ("a -5 °C", "-5 °C", "-5 °C"),
        ("-5 lápices\n-3 gomas", "3 gomas", "3 gomas"),
        ("I teach C++ now", "C++", "C++"),
        ("请给我铅笔吧", "铅笔", "铅笔"),
        ("tel 612 34 56 78", "612345678", "612 34 56 78"),
        ("tel +34 612 345 678", "612345678", "+34 612 345 678"),
        ("ES91 2100 0418 4502 0005 1332", "es9121000418450200051332", "ES91 2100 0418 4502 0005 1332"),
        ("a Ana.Gil@Example.com.", "ana.gil@example.com", "Ana.Gil@Example.com"),
        ("somos dos", "2", "dos"),
        ("12,50 €", "12.50", "12,50"),
        ("CP 08001", "08001", "08001"),
        ("el 12/03/2026", "12/03/2026", "12/03/2026"),
    ],
)
def test_the_same_words_match_exactly(text, value, written):
    assert found(text, value) == (written, "exact")


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("lapizes", "lápiz"),
        ("lapizes", "lápices"),
        ("lápices", "lápiz"),
        ("cajas de tizas", "caja de tiza"),
        ("rotuladores", "rotulador"),
        ("pens", "pen"),
        ("boxes", "box"),
        ("batteries", "battery"),
        ("shelves", "shelf"),
        ("rojas", "rojo"),
        ("voligrafos", "bolígrafos"),
        ("tisas", "tizas"),
        ("cuadrenos", "cuadernos"),
        ("pencls", "pencils"),
        ("pencills", "pencils"),
        ("sissors", "scissors"),
        ("rotulafor", "rotulador"),
        ("compre leche", "comprar leche"),
        ("tres cajas", "3 cajas"),
        ("fish and chips", "fish & chips"),
    ],
)
def test_an_inflection_or_a_mended_typo_is_near(written, value):
    assert found(f"hola: {written}, gracias", value) == (written, "near")


@pytest.mark.parametrize(
    "pair",
    DIFFERENT.split(),
)
def test_another_word_never_matches(pair):
    first, second = pair.split("/")
    assert found(f"hola {first} adiós", second) is None
    assert found(f"hola {second} adiós", first) is None


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *(("Hola... ¿qué tal? - 🙏 & #", value) for value in ("", "  ", "...", "-", "¿?", "🙏", "&", "#")),
        ("12 lápices", "2"),
        ("112 lápices", "12 lápices"),
        ("12,50 €", "50 €"),
        ("1 500 folios", "500 folios"),
        ("at 7:30 pm", "30 pm"),
        ("at 7:30 pm", "7"),
        ("folios A4", "4"),
        ("folios A4", "folios A"),
        ("folios a 4 euros", "A4"),
        ("ref INV-2024-17", "INV-2024"),
        ("tel 612 345 678", "612 345"),
        ("tel 612 345 678", "+34 612 345 678"),
        ("twenty-one pens", "one pens"),
        ("twenty-one pens", "twenty"),
        ("media docena de huevos", "docena de huevos"),
        ("half a dozen eggs", "a dozen eggs"),
        ("a -5 °C", "5 °C"),
        ("a 5 °C", "-5 °C"),
        ("aulas 1 2", "aulas 12"),
        ("a las cinco", "alas"),
        ("there is no table", "notable"),
        ("Faltan tizas. Rojas no.", "tizas rojas"),
        ("tizas y cajas", "cajas y tizas"),
        ("ana@example.com", "Ana"),
        ("ana x.com", "ana@x.com"),
        ("I can't come", "I can"),
    ],
)
def test_a_part_of_something_else_never_matches(text, value):
    assert found(text, value) is None


def test_an_exact_match_wins_over_an_earlier_near_one():
    assert found("tizas, o una tiza", "tiza") == ("tiza", "exact")


def test_words_point_into_the_original():
    text = Source("¡Maß ﬁno, 12!").folded
    placed = [(word, *text.locate(start, end)) for word, start, end in text.words]
    assert placed == [("mass", 1, 4), ("fino", 5, 8), ("12", 10, 12)]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text(max_size=30), st.text(max_size=30))
def test_a_span_survives_whatever_surrounds_it(before, after):
    text = f"{before} , Cuaderno Azul , {after}"
    assert found(text, "cuaderno azul") == ("Cuaderno Azul", "exact")
