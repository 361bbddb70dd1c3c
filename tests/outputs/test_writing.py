import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import openpyxl
import pyarrow.parquet
import pytest
from python_calamine import CalamineWorkbook

from cotejar import InputError, StorageError, read_texts
from cotejar.outputs.tables.base import Edits
from cotejar.outputs.tables.cells import Column, Style
from cotejar.outputs.tables.formats import editor_for
from cotejar.outputs.tables.workbook import editor as xlsx
from tests.support import tables

ENDINGS = [".json", ".jsonl", ".csv", ".tsv", ".xlsx", ".sqlite", ".parquet"]
COLUMNS = [Column("_id", "string"), Column("n", "integer"), Column("ok", "boolean"), Column("más", "array")]
ROW = {"_id": "007", "n": 12, "ok": False, "más": [{"a": "ñ"}]}
NESTED = '[{"a": "ñ"}]'
TEXT = [Column("v", "string")]
FORMULAS = ["=1+1", "+34 600", "-2+3", "@SUM(A1)", " =1", "\t=1", "{=1}", "http://example.com", "<r><t>x</t></r>"]


def check_output(path, inputs):
    tables.save(path, append=False, inputs=inputs)


def write(path, columns, rows, warn=print):
    editor = editor_for(path)(path, columns, Style(), warn)
    editor.clear()
    editor.edit(Edits(columns, rows))
    return path


def load(path):
    """A workbook through calamine, which the other tests don't read it with."""
    if path.suffix != ".xlsx":
        return tables.load(path)
    header, *rows = CalamineWorkbook.from_path(path).get_sheet_by_index(0).to_python()
    return [dict(zip(header, row, strict=True)) for row in rows]


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_row_comes_back(tmp_path, ending):
    expected = ROW if "json" in ending else ROW | {"más": NESTED}
    if ending in (".csv", ".tsv"):
        expected |= {"n": "12", "ok": "false"}
    [row] = load(write(tmp_path / f"out{ending}", COLUMNS, [dict(reversed(ROW.items()))]))
    assert list(row.items()) == list(expected.items())
    assert len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize("ending", ENDINGS)
def test_zero_rows(tmp_path, ending):
    assert load(write(tmp_path / f"out{ending}", COLUMNS, [])) == []


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_failure_leaves_the_old_file_and_no_draft(tmp_path, ending):
    path = tmp_path / f"out{ending}"
    path.write_text("old")

    class Interrupted(list):
        def __iter__(self):
            yield ROW
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write(path, COLUMNS, Interrupted([ROW, ROW]))
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


@pytest.mark.parametrize("ending", ENDINGS)
def test_control_characters_and_half_an_emoji(tmp_path, ending):
    [row] = load(write(tmp_path / f"out{ending}", TEXT, [{"v": "a\x00\x1b\n😀 _x0041_ \ud83d"}]))
    assert row["v"] == "a\x00\x1b\n😀 _x0041_ " + (chr(0xD83D) if "json" in ending else "\ufffd")


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_changed_row_is_spelled_as_a_new_one(tmp_path, ending):
    columns = [*COLUMNS, *TEXT]
    change = {"_id": "=1+1", "n": None, "más": [{"b": True}], "v": "ab" * 20_000}
    path = write(tmp_path / f"out{ending}", columns, [ROW])
    editor = editor_for(path)(path, columns, Style(), print)
    [(place, _)] = editor.rows()
    editor.edit(Edits(columns, change={place: change}))
    assert load(editor.path) == load(write(tmp_path / f"new{ending}", columns, [ROW | change]))


def test_json_has_no_nan(tmp_path):
    assert load(write(tmp_path / "out.json", TEXT, [{"v": [float("nan")]}])) == [{"v": [None]}]


def test_csv_opens_in_excel_without_formulas(tmp_path, warnings):
    values = [*FORMULAS[:6], "a;=1", "-5", -5, "007"]
    path = write(tmp_path / "out.csv", [Column("=v")], [{"=v": value} for value in values], warnings.append)
    assert path.read_bytes().startswith(b"\xef\xbb\xbf'=v\r\n")
    assert [row["'=v"] for row in load(path)] == [*(f"'{v}" for v in FORMULAS[:6]), "a;'=1", "-5", "-5", "007"]
    assert "leading zeros" in warnings[0]


def test_xlsx_cells_are_text_exactly_as_given(tmp_path):
    values = [*FORMULAS, "007", 12345678901234567890]
    path = write(tmp_path / "out.xlsx", [Column("=v")], [{"=v": value} for value in values])
    cells = [cell for (cell,) in openpyxl.load_workbook(path).active.iter_rows()]
    assert [cell.value for cell in cells] == ["=v", *map(str, values)]
    assert {(cell.data_type, cell.hyperlink) for cell in cells} == {("s", None)}


def test_xlsx_keeps_what_does_not_fit_a_cell_or_a_sheet(tmp_path, warnings, monkeypatch):
    monkeypatch.setattr(xlsx, "MAX_ROWS", 4)
    long = "ab😀" * 10_000
    path = write(tmp_path / "out.xlsx", TEXT, [{"v": value} for value in [long, *"bcde"]], warnings.append)
    sheets = {sheet.title: list(sheet.values)[1:] for sheet in openpyxl.load_workbook(path)}
    assert sheets["records"][0][0].endswith("… [whole in sheet 'long values', record 1]")
    assert sheets["records"][1:] + sheets["records 2"] == [("b",), ("c",), ("d",), ("e",)]
    assert "".join(row[3] for row in sheets["long values"]) == long
    assert len(warnings) == 2


def test_sqlite_takes_any_column_name(tmp_path):
    names = ["order", 'a"); DROP TABLE records; --', "Item", "item", "?", ""]
    path = write(tmp_path / "out.sqlite", list(map(Column, names)), [dict.fromkeys(names, "x")])
    assert list(load(path)[0]) == [*names[:3], "item (2)", "?", ""]


def test_parquet_types_come_from_the_columns_and_not_the_rows(tmp_path):
    columns = [Column("i", "integer"), Column("f", "number"), Column("b", "boolean"), Column("kept")]
    for rows in ([], [{}], [{"i": 3.0, "f": 2, "b": True, "kept": 7}, {"kept": "x"}]):
        table = pyarrow.parquet.read_table(write(tmp_path / "out.parquet", columns, rows))
        assert list(map(str, table.schema.types)) == ["int64", "double", "bool", "string"]
    assert table["kept"].to_pylist() == ["7", "x"]


@pytest.mark.parametrize("ending", [".sqlite", ".parquet"])
def test_a_number_that_would_change_is_refused(tmp_path, ending):
    with pytest.raises(StorageError, match="'n' does not fit"):
        write(tmp_path / f"out{ending}", COLUMNS, [{"n": 2**63}])


@pytest.mark.parametrize("ending", ENDINGS)
def test_one_cell_of_a_persons_table_is_set_and_no_other(tmp_path, ending):
    theirs = [Column("Nota", "string"), Column("Cantidad", "integer"), Column("Aula", "string")]
    rows = [{"Nota": "4 gomas", "Cantidad": 4, "Aula": "07"}, {"Nota": "9 tizas", "Cantidad": None, "Aula": "B"}]
    path = write(tmp_path / f"theirs{ending}", theirs, rows)
    columns = [Column("Cantidad", "integer"), Column("_status", "string")]
    editor = editor_for(path)(path, columns, Style(), print)
    before, (place, _) = load(path), list(editor.rows())[1]
    editor.edit(Edits(columns, change={place: {"Cantidad": 9, "_status": "filled"}}))
    first, second = load(path)
    assert not first.pop("_status", None)
    assert (first, second.pop("_status"), int(second["Cantidad"] or 0)) == (before[0], "filled", 9)
    assert second | {"Cantidad": None} == before[1] | {"Cantidad": None}


def test_replacing_keeps_a_link_and_a_private_mode(tmp_path):
    (target := tmp_path / "real.json").write_text("old")
    target.chmod(0o600)
    (link := tmp_path / "link.json").symlink_to(target)
    write(link, TEXT, [])
    assert (link.is_symlink(), load(target), target.stat().st_mode & 0o777) == (True, [], 0o600)


def test_never_over_an_input(tmp_path, monkeypatch):
    (tmp_path / "in").mkdir()
    (source := tmp_path / "in/a.csv").write_text("text\ntizas\n")
    (tmp_path / "soft.csv").symlink_to(source)
    (tmp_path / "hard.csv").hardlink_to(source)
    (tmp_path / "out.rejected.csv").symlink_to(source)
    with source.open() as redirected:
        monkeypatch.setattr(sys, "stdin", redirected)
        for output in ("in/../in/a.csv", "soft.csv", "hard.csv", "out.csv"):
            for given in (source, source.parent, "-"):
                with pytest.raises(InputError, match="one of the inputs"):
                    check_output(tmp_path / output, [given])


def test_an_earlier_output_in_an_input_folder_may_be_replaced(tmp_path):
    (folder := tmp_path / "in").mkdir()
    (folder / "a.txt").write_text("tizas")
    for _ in range(2):
        tables.save(folder / "out.csv", tables.outcome("a", "3 tizas"), append=False, inputs=[folder])
    assert sorted(path.name for path in folder.iterdir()) == ["a.txt", "out.csv", "out.rejected.csv"]
    assert [text.text for text in read_texts(folder)] == ["tizas"]


def test_outputs_that_are_refused_before_the_work(tmp_path, monkeypatch):
    (tmp_path / "folder.json").mkdir()
    check_output(write(tmp_path / "ours.db", COLUMNS, []), [])
    with closing(sqlite3.connect(tmp_path / "school.db")) as connection:
        connection.execute("CREATE TABLE pupils (name)")
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    for name, cause in [
        ("out.xls", r"End it in .*\.xlsx"),
        ("missing/out.json", "there is no folder"),
        ("folder.json", "is a folder"),
        ("school.db", "other tables"),
        ("out.parquet", r"cotejar\[parquet\]"),
    ]:
        with pytest.raises(InputError, match=cause):
            check_output(tmp_path / name, [])


def test_the_draft_of_a_killed_run_is_removed_by_the_next(tmp_path):
    script = "import os, sys, cotejar.util.files as a\nwith a.replacing(a.Path(sys.argv[1])): os._exit(9)"
    subprocess.run([sys.executable, "-c", script, tmp_path / "out.json"], check=False)
    [draft] = tmp_path.iterdir()
    assert draft.name.startswith(".")
    os.utime(draft, (0, 0))  # or both runs could start within one tick of the file system's clock
    assert [write(tmp_path / "out.json", TEXT, [])] == list(tmp_path.iterdir())
