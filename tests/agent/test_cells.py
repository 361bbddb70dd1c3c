from pathlib import Path

import pytest

import cotejar
from cotejar.agent.checks import misspelt, named_by
from cotejar.agent.profile import Profile
from tests.support.written import python

ROWS = """sede,sala,km
Málaga,Sala 12,3
Cádiz*,Sala 13,4
 Jaén ,,5
Las Palmas de Gran Canaria,Sala 12,6
Málaga,Sala 13,7
"""
READ = 'import pandas as pd\ndf = pd.read_csv("viajes.csv")\n'


@pytest.fixture
def profile(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("viajes.csv").write_text(ROWS, encoding="utf-8")
    return Profile({"viajes.csv": Path("viajes.csv")}, str, has_pandas=True)


@pytest.mark.parametrize(
    ("task", "lines"),
    [
        ("km de cadiz y MALAGA", ['- "sede": "Málaga"', '- "sede": "Cádiz*"']),
        ("¿Cuántos viajes a las palmas?", ['- "sede": "Las Palmas de Gran Canaria"']),
        ("km de la sala 13", ['- "sala": "Sala 13"']),
        ("km de cada sala y de las sedes de viajes.csv", []),
    ],
)
def test_the_cells_that_a_task_names_are_found_as_they_are_spelt(profile, task, lines):
    assert named_by(task, profile).splitlines()[1:] == lines


@pytest.mark.parametrize(
    ("line", "told", "is_sure"),
    [
        ('df[df["sede"] == "malaga"]', '"Málaga"', True),
        ('df[df["sede"] != "Cádiz"]', '"Cádiz*"', True),
        ('df["sede"].isin(["Jaén", "MÁLAGA"])', '"Málaga"', True),
        ('[row for row in df.to_dict("records") if row["sala"] == ""]', "NaN", True),
        ('df[df["sede"] == "Las Palmas"]', '"Las Palmas de Gran Canaria"', False),
    ],
)
def test_a_text_that_is_nearly_a_cell_is_told(profile, line, told, is_sure):
    assert told in misspelt(READ + line, profile, loosely=True)
    assert bool(misspelt(READ + line, profile, loosely=False)) == is_sure


@pytest.mark.parametrize(
    "lines",
    [
        'df["sede"] == "Málaga"',
        'df["sede"] == "Bilbao"',
        'df["sala"] == "Sala 14"',
        'df["sede"].str.lower() == "málaga"',
        '(df["sede"] == "Malaga") | (df["sede"] == "Málaga")',
        'df["sede"] = df["sede"].str.upper()\ndf["sede"] == "MÁLAGA"',
        'df.loc[:, "sede"] = df["sede"].str.upper()\ndf["sede"] == "MÁLAGA"',
        'df.sede = df.sede.str.upper()\ndf["sede"] == "MÁLAGA"',
        'df.fillna("")["sala"] == ""',
        'rows = [{"sede": one.lower()} for one in df["sede"]]\nrows[0]["sede"] == "málaga"',
        "df[",
    ],
)
def test_a_comparison_that_may_be_meant_stands(profile, lines):
    assert misspelt(READ + lines, profile, loosely=True) is None


def test_rows_that_were_not_looked_at_may_hold_the_text(profile):
    Path("viajes.csv").write_text(ROWS + "Málaga,Sala 12,3\n" * 70_000, encoding="utf-8")
    partly = Profile({"viajes.csv": Path("viajes.csv")}, str, has_pandas=True)
    assert misspelt(READ + 'df["sede"] == "malaga"', partly, loosely=True) is None


def test_a_count_of_nothing_from_a_slip_is_mended(profile, bubblewrap, server):
    server.script(*(python(f'{READ}print((df["sede"] == "{city}").sum())') for city in ("malaga", "Málaga")))
    result = cotejar.code("Count the trips to malaga.", files=["viajes.csv"], **server.options)
    assert (result.response, len(result.iteration_history)) == ("2", 2)
    assert 'No cell of "sede" equals "malaga". It has "Málaga".' in server.requests[1].last
    assert "spelt exactly" not in server.requests[0].prompt


def test_the_embedded_model_is_shown_the_cells(profile, bubblewrap, embedded):
    requests = embedded("print(4)")
    cotejar.code("km to cadiz", files=["viajes.csv"], agree=1)
    assert '- "sede": "Cádiz*"' in requests[0].messages[-1].content
