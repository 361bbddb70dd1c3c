"""What `fill` does with rows that differ from all the filled ones in some way."""

import random

import pandas
import pytest

import cotejar

NAMES = ["Marta Gil", "Pere Vidal", "Carmen Ortiz", "Iñaki Soto", "Rosa Peña", "David Chen", "Tomás Rey", "Óscar Mena"]
WORK = {"Limpieza": ["una limpieza", "quitarme el sarro"], "Revisión": ["una revisión", "un chequeo"]}
WORK |= {"Empaste": ["un empaste", "tratar una caries"]}
COLUMNS = ["Mensaje", "Paciente", "Tratamiento", "Día", "Seguro", "Moneda"]
USUAL = "Soy Pere Vidal, quiero cita para una limpieza el 14/04/2026. Pago 40 €."
NEW = {
    "usual": USUAL,
    "name": USUAL.replace("Pere Vidal", "Nuria Blasco"),
    "two dates": f"{USUAL} Enviado el 2 de marzo de 2026.",
    "category": USUAL.replace("una limpieza", "una ortodoncia"),
    "denied": f"{USUAL} Ya no tengo Sanitas.",
}


def filled_row(chance):
    name, work = chance.choice(NAMES), chance.choice([*WORK])
    day, insurer = f"{chance.randint(13, 28)}/0{chance.randint(1, 9)}/2026", chance.choice(["Sanitas", "Asisa", None])
    written, currency = chance.choice([("€", "EUR"), ("USD", "USD"), ("£", "GBP"), ("GBP", "GBP"), ("EUR", "EUR")])
    wanted, fee = chance.choice(WORK[work]), chance.randint(20, 90)
    text = f"Soy {name}, quiero cita para {wanted} el {day}. Pago {fee} {written}."
    return [f"{text} Tengo {insurer}." if insurer else text, name.upper(), work, day, insurer, currency]


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    chance = random.Random(2)
    sheet = [*(filled_row(chance) for _ in range(90)), *([text, *[None] * 5] for text in NEW.values())]
    done = cotejar.fill(pandas.DataFrame(sheet, columns=COLUMNS), ledger=tmp_path_factory.mktemp("fill") / "ledger")
    return dict(zip(NEW, done.fillna("").tail(len(NEW)).to_dict("records"), strict=True))


def test_a_sign_is_written_as_the_code_that_the_column_has_for_it(rows):
    expected = [USUAL, "PERE VIDAL", "Limpieza", "14/04/2026", "", "EUR", "filled", ""]
    assert [*rows["usual"].values()] == expected


def test_a_new_name_gets_the_capitals_of_its_column(rows):
    assert rows["name"]["Paciente"] == "NURIA BLASCO"


@pytest.mark.parametrize(("case", "column"), [("two dates", "Día"), ("category", "Tratamiento"), ("denied", "Seguro")])
def test_a_case_that_no_filled_row_showed_is_left_for_review(rows, case, column):
    row = rows[case]
    assert (row[column], row["_status"], row["Paciente"]) == ("", "review", "PERE VIDAL")
    assert f"{column}: " in row["_review"]


def finished(rows, blank, tmp_path):
    """The last 30 rows, once their cells in one column have been emptied and filled again."""
    sheet = pandas.DataFrame(rows)
    sheet.loc[len(rows) - 30 :, blank] = None
    return cotejar.fill(sheet, ledger=tmp_path / "ledger").fillna("").tail(30)


def test_a_subject_is_read_above_its_text(tmp_path):
    chance = random.Random(1)
    works = [chance.choice([*WORK]) for _ in range(90)]
    rows = [
        {
            "Asunto": f"Cita para {chance.choice(WORK[work])}",
            "Mensaje": f"Buenos días, soy {chance.choice(NAMES)}. ¿Tienen hueco esta semana? Mi ficha es la {at}.",
            "Tratamiento": work,
        }
        for at, work in enumerate(works)
    ]
    assert [*finished(rows, "Tratamiento", tmp_path)["Tratamiento"]] == works[-30:]


def test_a_choice_that_the_texts_do_not_tell_is_never_written(tmp_path):
    chance = random.Random(3)
    rows = [
        {
            "Mensaje": f"Quiero cita para {chance.choice(WORK[chance.choice([*WORK])])}. Mi ficha es la {at}.",
            "Clínica": chance.choice(["Norte", "Norte", "Sur"]),
        }
        for at in range(100)
    ]
    done = finished(rows, "Clínica", tmp_path)
    assert ({*done["Clínica"]}, {*done["_status"]}) == ({""}, {"review"})
