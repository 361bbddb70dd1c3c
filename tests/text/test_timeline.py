from datetime import date, timedelta

import pytest

from cotejar.text.source import Source

WEDNESDAY = date(2026, 3, 4)
DAYS = [date(2019, 5, 17), *(date(2025, 1, 1) + timedelta(offset) for offset in range(900))]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("el 15 de marzo de 2026", "2026-03-15"),
        ("el quince de marzo del dos mil veintiséis", "2026-03-15"),
        ("el treinta y uno de MAYO", "2026-05-31"),
        ("el primero de mayo", "2026-05-01"),
        ("el 1º de mayo", "2026-05-01"),
        ("15-mar-26", "2026-03-15"),
        ("15MAR2026", "2026-03-15"),
        ("15 mar. 2025", "2025-03-15"),
        ("on May 17, 2019", "2019-05-17"),
        ("Friday, August 21st", "2026-08-21"),
        ("el viernes 15 de mayo", "2026-05-15"),
        ("the twenty-first of April", "2026-04-21"),
        ("the 1st of April", "2026-04-01"),
        ("April first", "2026-04-01"),
        ("el 3 de febrero", "2026-02-03 2027-02-03"),
        ("el 28 de diciembre", "2025-12-28 2026-12-28"),
        ("el 5 de mayo del año que viene", "2027-05-05"),
        ("del 3 al 5 de mayo de 2025", "2025-05-03 2025-05-05"),
        ("del 28 de diciembre al 5 de enero de 2027", "2026-12-28 2027-01-05"),
        ("May 3-5, 2025", "2025-05-03 2025-05-05"),
        ("2026-04-05", "2026-04-05"),
        ("para el 05/04/2026", "2026-04-05"),
        ("para el 5.4.26", "2026-04-05"),
        ("para el 15/4", "2026-04-15"),
        ("due on 04/15/2026", "2026-04-15"),
        ("due on 04/05/2026", "2026-04-05 2026-05-04"),
        ("el 30 de febrero", ""),
        ("en marzo de 2026, 15 cajas", ""),
        ("hoy", "2026-03-04"),
        ("esta mañana", "2026-03-04"),
        ("mañana", "2026-03-05"),
        ("mañana por la mañana", "2026-03-05"),
        ("por la mañana", ""),
        ("a las 9 de la mañana", ""),
        ("una mañana", ""),
        ("pasado mañana", "2026-03-06"),
        ("the day after tomorrow", "2026-03-06"),
        ("antes de ayer", "2026-03-02"),
        ("para el lunes", "2026-03-09"),
        ("el miércoles", "2026-03-04 2026-03-11"),
        ("llegó el lunes", "2026-03-02 2026-03-09"),
        ("lo pidió para el lunes", "2026-03-09"),
        ("el lunes pasado", "2026-02-23 2026-03-02"),
        ("next Friday", "2026-03-06 2026-03-13"),
        ("el viernes de la semana que viene", "2026-03-13"),
        ("el lunes 16", "2026-03-16"),
        ("para el día 20", "2026-03-20"),
        ("by the 2nd.", "2026-04-02"),
        ("the 2nd floor", ""),
        ("en 3 días", "2026-03-07"),
        ("dentro de dos semanas", "2026-03-18"),
        ("en un par de días", "2026-03-06"),
        ("in a month", "2026-04-04"),
        ("3 days ago", "2026-03-01"),
        ("durante 3 días", ""),
        ("a fin de mes", "2026-03-31"),
    ],
)
def test_a_text_has_these_dates_and_no_others(text, expected):
    source = Source(text, WEDNESDAY)
    assert " ".join(str(day) for day in DAYS if source.find_date(day)) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("17:30", "17:30"),
        ("a las 09:15", "09:15"),
        ("a las 9:15", "09:15 21:15"),
        ("5:30 p.m.", "17:30"),
        ("5pm", "17:00"),
        ("12 am", "00:00"),
        ("17h30", "17:30"),
        ("a las 17.30", "17:30"),
        ("a las 17h", "17:00"),
        ("a las cinco y media de la tarde", "17:30"),
        ("a la una menos cuarto", "00:45 12:45"),
        ("a las ocho y veinte de la mañana", "08:20"),
        ("a las once de la noche", "23:00"),
        ("por la tarde a las 5", "17:00"),
        ("half past five", "05:30 17:30"),
        ("at a quarter to six in the evening", "17:45"),
        ("at ten to six pm", "17:50"),
        ("seven thirty pm", "19:30"),
        ("at five o'clock", "05:00 17:00"),
        ("at noon", "12:00"),
        ("from 5 to 7 pm", "17:00 19:00"),
        ("from 9 to 5 pm", "09:00 17:00"),
        ("5-7pm", "17:00 19:00"),
        ("09:00-13:30", "09:00 13:30"),
        ("from 09:10 to 13:30", "09:10 13:30"),
        ("de 15 a 17", "15:00 17:00"),
        ("12 lápices a 12.50", ""),
        ("a las 5 aulas", ""),
    ],
)
def test_a_text_has_these_times_and_no_others(text, expected):
    source = Source(text)
    every = (f"{hour:02}:{minute:02}" for hour in range(24) for minute in range(0, 60, 5))
    assert " ".join(moment for moment in every if source.find_date(moment)) == expected


def test_a_time_goes_with_its_own_date():
    source = Source("el lunes a las 17:00 y el martes a las 19:00", WEDNESDAY)
    match = source.find_date("2026-03-09T17:00:00")
    assert source.text[match.start : match.end] == "lunes a las 17:00"
    assert source.find_date("2026-03-10T19:00:00")
    for wrong in ("2026-03-09T19:00:00", "2026-03-10T17:00:00", "2026-03-09T00:00:00"):
        assert source.find_date(wrong) is None


@pytest.mark.parametrize(
    ("text", "value", "quality"),
    [
        ("2026-03-12T10:30:00+02:00", "2026-03-12T10:30:00+02:00", "exact"),
        ("2026-03-12T10:30:00Z", "2026-03-12T10:30:00+00:00", "exact"),
        ("at 10:30 UTC", "10:30:00Z", "exact"),
        ("at 10:30 GMT+2", "10:30:00+02:00", "exact"),
        ("mañana", "2026-03-05T00:00:00", "near"),
        ("at 5 pm", "2026-03-04T17:00:00", "near"),
        ("due on 04/05/2026", "2026-04-05", "near"),
    ],
)
def test_what_the_text_leaves_open_is_near(text, value, quality):
    assert Source(text, WEDNESDAY).find_date(value).quality == quality


def test_a_zone_that_the_text_gives_must_be_kept():
    assert Source("2026-03-12T10:30:00+02:00").find_date("2026-03-12T10:30:00Z") is None


def test_without_a_reference_date_a_relative_date_is_not_found():
    source = Source("para mañana")
    assert source.find_date(date.today() + timedelta(1)) is None
    assert source.needs_reference_date
    assert not Source("due on 04/05/2026").needs_reference_date


def test_without_a_reference_date_an_unwritten_year_must_be_a_recent_one():
    source = Source("el 15 de marzo")
    assert source.find_date(date(date.today().year, 3, 15)).quality == "near"
    assert source.find_date("2019-03-15") is None
