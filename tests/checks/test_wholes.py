"""A value is the whole expression, in any language."""

from datetime import date

import pytest

from cotejar.checks.draft import make_draft
from cotejar.lang import FORMAT_1, lexicon
from cotejar.schema.loading import load_record_schema
from cotejar.text.source import Source

WEDNESDAY = date(2026, 3, 4)
# Language, text, the whole, and a part of it. None where there is no such value.
CASES = [
    ("es", "18 euros y 30 céntimos", 18.3, 18),
    ("es", "dieciocho euros con treinta por el taxi", 18.3, 18),
    ("es", "Son ,35 €", 0.35, 35),
    ("es", "un cuarto de millón", 250_000, 1_000_000),
    ("es", "un millón y medio de euros", 1_500_000, 1_000_000),
    ("es", "2 millones 300 mil", 2_300_000, 2_000_000),
    ("es", "1,5M€", 1_500_000, 1.5),
    ("es", "2 kilos y 300 gramos", 2300, 300),
    ("es", "dos kilos y cuarto", 2.25, 2),
    ("es", "1️⃣2️⃣ carpetas", 12, 2),
    ("es", "cuarenta y siete con quinientos doce", 47.512, 47),
    ("es", "alrededor de las once", "11:00", None),
    ("es", "veinte y pico", None, 20),
    ("es", "5 euros con 5", None, 5),
    ("es", "son 15 € 50", 15.5, 15),
    ("es", "Mide 1 m 80.", 1.8, 80),
    ("es", "tres cuartos", 0.75, 3),
    ("es", "Ponme tres cuartos, por favor", 0.75, 3),
    ("fr", "trois quarts", 0.75, 3),
    ("it", "tre quarti", 0.75, 3),
    ("ca", "tres quarts", 0.75, 3),
    ("es", "veinte y cinco", 25, 20),
    ("es", "el día 15 del mes de junio", "2026-06-15", "2026-03-15"),
    ("es", "el último domingo", "2026-03-01", "2026-03-08"),
    ("es", "antes de anoche", "2026-03-02", "2026-03-03"),
    ("es", "dos semanas atrás", "2026-02-18", None),
    ("es", "tres quintos", None, 3),
    ("es", "2 séptimos del total", None, 2),
    ("es", "tres cuartos de la clase", None, 3),
    ("es", "cinco doceavos", None, 5),
    ("es", "dos sextas partes", None, 2),
    ("en", "15 USD 50", 15.5, 15),
    ("en", "Total 15 USD 50", 15.5, 50),
    ("en", "It costs 15 EUR 5.", None, 15),
    ("en", "three sevenths", None, 3),
    ("ca", "tres cinquens", None, 3),
    ("pt", "três quintos", None, 3),
    ("fr", "deux dixièmes du prix", None, 2),
    ("de", "drei Fünftel", None, 3),
    ("it", "tre quinti", None, 3),
    ("es", "las 9 de la noche menos cuarto", "20:45", "21:00"),
    ("es", "al cuarto para las 5 de la tarde", "16:45", "17:00"),
    ("es", "a las 7 y pico", None, "07:00"),
    ("es", "el tercer martes de abril", "2026-04-21", "2026-03-10"),
    ("es", "el martes de Carnaval", None, "2026-03-10"),
    ("es", "dos días antes del 5 de mayo", "2026-05-03", "2026-05-05"),
    ("es", "el 25 del mes pasado", "2026-02-25", "2026-03-25"),
    ("es", "en 2 semanas y 3 días", "2026-03-21", "2026-03-18"),
    ("en", "$.60", 0.6, 60),
    ("en", "$5 and 30 cents", 5.3, 30),
    ("en", "$1.34 a share", 1.34, 1),
    ("en", "takes 1 hour and a quarter.", 1.25, 60.25),
    ("en", "-$5m", -5_000_000, -5),
    ("en", "two and three quarters", 2.75, 2),
    ("en", "half past midnight", "00:30", "00:00"),
    ("en", "seven oh five pm", "19:05", "17:00"),
    ("en", "the first Monday of June", "2026-06-01", "2026-03-09"),
    ("en", "Invoice date: 06/11/26. Due by 07/25/26", "2026-06-11", "2026-11-06"),
    ("en", "August 3 , 2014", "2014-08-03", "2026-08-03"),
    ("en", "2019/aug/01", "2019-08-01", "2026-08-01"),
    ("en", "25 DEC 18 12:30", "2018-12-25", "2026-12-25"),
    ("en", "next year on 3 May", "2027-05-03", "2026-05-03"),
    ("en", "Thursday in two weeks", "2026-03-19", "2026-03-05"),
    ("en", "the 25th this month", "2026-03-25", None),
    ("en", "3 days after Christmas", None, "2026-03-07"),
    ("ca", "dos-cents vint-i-tres", 223, 200),
    ("ca", "15 de març de 2026", "2026-03-15", None),
    ("ca", "a dos quarts de nou", "08:30", "09:00"),
    ("pt", "cento e vinte reais e cinquenta centavos", 120.5, 120),
    ("pt", "às quinze para as 8", "07:45", "08:00"),
    ("pt", "depois de amanhã", "2026-03-06", "2026-03-05"),
    ("fr", "quatre-vingt-dix-neuf", 99, 4),
    ("fr", "deux cent sept", 207, 200),
    ("fr", "15 sept. 2026", "2026-09-15", None),
    ("fr", "huit heures moins le quart", "07:45", "08:00"),
    ("fr", "sept heures et dix", "07:10", "07:00"),
    ("fr", "jeudi en huit", "2026-03-12", "2026-03-05"),
    ("de", "zweihundertdreiundvierzig", 243, 200),
    ("de", "05.04.2026", "2026-04-05", "2026-05-04"),
    ("de", "fünf vor halb acht", "07:25", "08:00"),
    ("de", "um 18 Uhr 12", "18:12", "18:00"),
    ("it", "duecentottanta", 280, 200),
    ("it", "un milione e mezzo", 1_500_000, 1_000_000),
    ("it", "il primo lunedì di giugno", "2026-06-01", "2026-03-09"),
    # These have no folder.
    ("nl", "29 maart 2014", "2014-03-29", None),
    ("nl", "8-9-2022", "2022-09-08", "2022-08-09"),
    ("nl", "1,5 miljoen", 1_500_000, 1.5),
    ("pl", "dwieście trzydzieści", 230, 30),
    ("hu", "2026. március 15.", "2026-03-15", None),
]


def stands_in(text, language, value):
    source = Source(text, WEDNESDAY, lexicon(language))
    return bool(source.every_date(value) if isinstance(value, str) else source.every_number(value))


@pytest.mark.parametrize(("language", "text", "whole", "part"), CASES)
def test_the_whole_passes_and_its_part_does_not(language, text, whole, part):
    assert whole is None or stands_in(text, language, whole)
    assert part is None or not stands_in(text, language, part)


@pytest.mark.parametrize(
    ("language", "text", "values"),
    [
        ("es", "entre 10 euros y 20", [10, 20]),
        ("es", "15 euros y 20 de envío", [15, 20]),
        ("es", "2 kilos de arroz y 300 g de sal", [2, 300]),
        ("es", "Gomas 12 € 10\n", [12, 10]),
        ("es", "Cable 10 m € 2,50", [10, 2.5]),
        ("es", "9" * 40 + " euros y 5 céntimos", [5]),
        ("es", "Queremos 44 tercios", [44]),
        ("es", "tres quintos de cerveza, 2 décimos y cuatro clavos", [3, 2, 4]),
        ("es", "piso con tres cuartos de baño", [3]),
        ("es", "Busco un piso con tres cuartos.", [3]),
        ("es", "sillas para veinte y cinco mesas", [20, 5]),
        ("en", "Widget 2 EUR 30, room 12 EUR 80.", [2, 30, 12, 80]),
        ("en", "Send 2 USD 50 gift cards", [2, 50]),
        ("en", "We need 2 $50.", [2, 50]),
        ("de", "drei Beutel", [3]),
        ("es", "1️⃣3 gomas", [3]),
        ("es", "mesa de 10 para las 5", [10, "17:00"]),
        ("es", "a las 7 con 10 amigos", [10, "07:00"]),
        ("es", "el 15 de marzo de 10 a 12", ["2026-03-15", "10:00"]),
        ("es", "3 días a partir del lunes", [3, "2026-03-09"]),
        ("en", "between 5pm and 10", ["17:00"]),
        ("en", "due 30 days from 15 March 2026", [30, "2026-03-15", "2026-04-14"]),
        ("de", "um 18 Uhr 12 Personen", [12, "18:00"]),
    ],
)
def test_neighbours_stay_apart(language, text, values):
    assert [value for value in values if not stands_in(text, language, value)] == []


def test_the_currency_of_a_whole_is_still_a_word_of_the_text():
    assert Source("18 euros y 30 céntimos").find_text("euros")


def test_a_reader_of_format_1_sees_the_parts_that_it_was_taught():
    source = Source("18 euros y 30 céntimos, a las 9 de la noche menos cuarto", WEDNESDAY, FORMAT_1)
    assert [number.value for number in source.numbers] == [18, 30]
    assert [str(clock) for written in source.times for clock in written.readings] == ["21:00:00"]


def test_a_span_of_hours_in_a_text_field_is_not_cut_as_if_it_had_a_zone():
    draft = make_draft({"hours": "12:00-14:00"}, load_record_schema("hours:str"), Source("de 12:00 a 14:00"))
    assert draft.data == {"hours": "12:00-14:00"}
