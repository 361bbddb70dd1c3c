"""The readings that checks accept beyond those offered to the embedded model."""

from datetime import date, timedelta

import pytest

from cotejar.text.source import Source

WEDNESDAY = date(2026, 3, 4)
DAYS = [date(2026, 1, 1) + timedelta(offset) for offset in range(400)]


def written(text, matches):
    return [text[match.start : match.end] for match in matches]


def test_every_place_of_a_value_is_listed_once_with_the_best_first():
    text = "2 tizas, una tiza y dos tizas"
    assert written(text, Source(text).every_text("tiza")) == ["tiza", "tizas", "tizas"]
    assert written(text, Source(text).every_number(2)) == ["2", "dos"]


@pytest.mark.parametrize(
    ("text", "value", "expected"),
    [
        ("Bombilla 4 125,00 500,00", 125, "125,00"),
        ("Bombilla 4 125,00", 4, "4"),
        ("Item Qty Price\nMesa 3 200", 200, "200"),
        ("Balance (50.00)", -50, "(50.00)"),
        ("Ajuste 12,00-", -12, "12,00-"),
        ("Total -EUR 48", -48, "-EUR 48"),
        ("2 cajas de 12", 24, "2 cajas de 12"),
        ("₹1,24,800.50", 124800.5, "1,24,800.50"),
        ("TOTAL RM8.20", 8.2, "8.20"),
        ("请送12箱打印纸", 12, "12"),
    ],
)
def test_a_further_number_is_found_by_checks_alone(text, value, expected):
    source = Source(text)
    assert written(text, source.every_number(value)) == [expected]
    assert source.find_number(value) is None


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("necesito 1 500 folios", 500),
        ("Total: 4 125,00 €", 125),
        ("Cable 4\u00a0125,00 500,00", 125),
        ("2 cajas de 12 euros", 24),
        ("3 niños de 8 años", 24),
        ("2 cajas de 40 cm", 80),
        ("al menos 5", -5),
        ("aula (12)", -12),
        ("₹1,24,800.50", 24),
        ("2026年3月15日", 15),
    ],
)
def test_what_only_looks_like_one_is_not(text, value):
    assert not Source(text).every_number(value)


@pytest.mark.parametrize(
    ("text", "value", "expected"),
    [
        ("20 bolígrafos rojos y 15 azules", "bolígrafos azules", "azules"),
        ("10 large and 30 small envelopes", "large envelopes", "large"),
        ("Bombilla de bajo 4 125,00 500,00\nconsumo", "Bombilla de bajo consumo", "Bombilla de bajo"),
        ("CIF: B 12 345 674", "B12345674", "B 12 345 674"),
        ("https://shop.example/orders/A-88213?src=mail", "A-88213", "A-88213"),
        ("two o ffi ce chairs", "office chairs", "o ffi ce chairs"),
        ("una bom-\nbi-\nlla", "bombilla", "bom-\nbi-\nlla"),
        ("请送12箱打印纸", "打印纸", "打印纸"),
    ],
)
def test_a_string_in_pieces_is_found_by_checks_alone(text, value, expected):
    source = Source(text)
    assert written(text, source.every_text(value)) == [expected]
    assert source.find_text(value) is None


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("20 bolígrafos rojos y 15 gomas azules", "bolígrafos azules"),
        ("20 bolígrafos rojos y 15 gomas", "gomas rojas"),
        ("send 10 red pens and 5 pencils", "red pencils"),
        ("Cable 2 3,00 6,00\nEnchufe 1 2,00 2,00", "Cable Enchufe"),
        ("CIF: B 12 345 674", "B12345"),
        ("https://shop.example/orders/A-88213", "A-882"),
        ("请送12箱打印纸", "2箱"),
    ],
)
def test_pieces_of_different_things_make_no_string(text, value):
    assert not Source(text).every_text(value)


@pytest.mark.parametrize(
    ("text", "name", "is_none"),
    [("2 adultos, sin niños", "children", True), ("pets: none", "mascotas", True), ("sin prisa", "children", False)],
)
def test_an_absence_is_one_of_what_the_field_counts(text, name, is_none):
    assert bool(Source(text).every_absence(name)) == is_none


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("20260315", "03-15"),
        ("20261345", ""),
        ("2026年3月15日", "03-15"),
        ("2026년 3월 15일", "03-15"),
        ("para finales de mes", "03-31"),
        ("a mediados de abril", "04-15"),
        ("by the end of the quarter", "03-31"),
        ("by EOD", "03-04"),
        ("by EOD Friday", "03-06"),
        ("within 48 hours", "03-06"),
        ("it took 48 hours", ""),
        ("in 3 working days", "03-09"),
        ("in a fortnight", "03-18"),
        ("a week on Friday", "03-13"),
        ("Net 30", "04-03"),
        ("Dated 2 March 2026, Net 30", "03-02 04-01"),
        ("Net 30.00", ""),
        ("el 17 vale", "03-17"),
        ("el 17 % del total", ""),
        ("el 14 de abril no, el 15 sí", "04-14 04-15"),
    ],
)
def test_a_text_has_these_office_dates_and_no_others(text, expected):
    source = Source(text, WEDNESDAY)
    assert " ".join(f"{day:%m-%d}" for day in DAYS if source.every_date(day)) == expected


def test_an_office_date_leaves_the_numbers_as_they_were():
    assert [number.value for number in Source("Net 30, el 17 vale, 20260315", WEDNESDAY).numbers] == [30, 17, 20260315]
