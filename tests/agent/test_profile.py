"""The lines that a profile offers are run, and must give the table that was meant."""

import json
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from cotejar.agent.profile import Profile
from cotejar.text.masking import Masker

CLEAN = "día,código,importe\n2023-02-01,007,1234.5\n2023-03-25,012,2.25\n2023-04-02,120,3\n"
SPANISH = "día;código;importe\r\n01/02/2023;007;1.234,50\r\n25/03/2023;012;2,25\r\n02/04/2023;120;3\r\n"
SAVED = {
    "clean": CLEAN.encode(),
    "semicolons": SPANISH.encode("cp1252"),
    "a byte order mark": SPANISH.encode("utf-8-sig"),
    "tabs": SPANISH.replace(";", "\t").encode("utf-16"),
    "dates with points": SPANISH.replace("/", ".").encode(),
    "a title": f"Ventas de 2023;;\r\n\r\n{SPANISH}".encode(),
    "a declared separator": f"sep=;\r\n{SPANISH}".encode(),
    "blank rows": SPANISH.replace("\r\n", "\r\n;;\r\n\r\n").encode(),
    "a total": f"{SPANISH}Total;;1.239,75\r\n".encode(),
    "a repeated header": SPANISH.replace("25/03", "día;código;importe\r\n25/03").encode(),
    "euros": SPANISH.replace("1.234,50", "1 234,50 €").replace("2,25", "2,25 €").encode(),
    "spaces": CLEAN.replace(",", ", ").replace("día", "día ").encode(),
    "American": 'día,código,importe\n2/1/2023,007,"$1,234.50"\n3/25/2023,012,$2.25\n4/2/2023,120,$3\n'.encode(),
}


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def profile_of(name, content=None, mask=str):
    if content is not None:
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return Profile({name: Path(name)}, mask, has_pandas=True)


def loaded(profile, name="df"):
    variables = {"pd": pd, "json": json}
    exec("\n".join(profile.loading), variables)
    return variables[name]


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_table_is_read_as_it_was_meant(content):
    profile = profile_of('v "1".csv', content)
    assert loaded(profile).to_dict("list") == {
        "día": list(pd.to_datetime(["2023-02-01", "2023-03-25", "2023-04-02"])),
        "código": ["007", "012", "120"],
        "importe": [1234.5, 2.25, 3],
    }
    assert "3 rows" in profile.texts[0]
    assert not profile.warnings


def test_what_a_table_leaves_open_is_said():
    profile = profile_of("a.csv", "día;importe\n01/02/2023;1.500\n03/04/2023;2\n")
    assert list(loaded(profile)["importe"]) == [1500, 2]
    assert ["decimal mark" in profile.warnings[0], "month" in profile.warnings[1]] == [True, True]


@pytest.mark.parametrize(
    ("content", "columns", "total"),
    [
        ("a,1\nb,2\nc,3\n", ["column 1", "column 2"], 6),
        ("país,2022,2023\na,5,1\nb,6,2\n", ["país", "2022", "2023"], 3),
        ("importe\n1,5\n2,25\n3,25\n", ["importe"], 7),
        ("a;b\n1,5;0.25\n2,5;0.75\n", ["a", "b"], 1),
    ],
)
def test_headers_and_marks_are_told_from_the_cells(content, columns, total):
    table = loaded(profile_of("a.csv", content))
    assert (list(table.columns), table[columns[-1]].sum()) == (columns, total)


def test_each_sheet_of_a_workbook_is_read():
    book = openpyxl.Workbook()
    for row in ([], [None, "Ventas"], [None, "zona", "n", "p"], [None, "a", 1.5, "2,5"], [None, "b", 2, "1.000,25"]):
        book.active.append(row)
    second = book.create_sheet("Más")
    for row in (["n"], [7]):
        second.append(row)
    book.save("v.xlsx")
    profile = profile_of("v.xlsx")
    assert list(loaded(profile)[["n", "p"]].sum()) == [3.5, 1002.75]
    assert list(loaded(profile, "df2")["n"]) == [7]


@pytest.mark.parametrize("name", ["a.csv", "a.json", "a.jsonl", "a.txt"])
def test_a_profile_is_short_and_masked(name):
    rows = [{"id": f"row{n}", "tel": 612_345_000 + n, "nota": f"{'x ' * 24}ana{n}@example.org"} for n in range(3000)]
    content = {
        "a.csv": pd.DataFrame(rows).to_csv(index=False),
        "a.json": json.dumps(rows),
        "a.jsonl": "\n".join(map(json.dumps, rows)),
        "a.txt": "\n".join(" ".join(map(str, row.values())) for row in rows),
    }[name]
    profile = profile_of(name, content, Masker().mask)
    assert "row0" in profile.texts[0]
    assert len(profile.texts[0]) < 1000
    assert [word for word in ("row9", "612345", "ana0") if word in profile.texts[0]] == []
    if "json" in name:
        assert loaded(profile, "data") == rows


@pytest.mark.parametrize(("name", "content"), [("a.png", b"\x89PNG" + bytes(99)), ("a.xlsx", b"PK\x03\x04x")])
def test_a_file_that_cant_be_read_is_still_named(name, content):
    assert profile_of(name, content).texts[0] == f"{name}: {len(content)} bytes."


def test_spaces_make_no_category_of_their_own():
    assert set(loaded(profile_of("a.csv", "zona;n\nSur;1\nSur ;2\n"))["zona"]) == {"Sur"}


@pytest.mark.parametrize(("row", "cause"), [("d,x,#DIV/0!", "text among"), ("Fuente: INE,,", "one cell")])
def test_a_row_that_could_spoil_a_sum_or_a_count_is_warned_of(row, cause):
    [warning] = profile_of("a.csv", f"k,m,n\na,x,1\nb,x,2\nc,x,3\n{row}\n").warnings
    assert cause in warning
