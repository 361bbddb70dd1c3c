import json
import os
import sys
import threading
from dataclasses import replace

import pytest

from cotejar import InputError, Outcome, StorageError
from tests.support.orders import FIELDS, order
from tests.support.tables import column, load, outcome, rejects_path, save, set_cell

TIZAS, GOMAS, HOLA = outcome("a", "3 tizas"), outcome("b", "2 gomas"), outcome("c", "hola")
REGLAS = outcome("d", "5 reglas")


def test_a_day_is_added_to_what_people_made_of_the_last(out):
    assert save(out, TIZAS, GOMAS, HOLA).added == 2
    set_cell(out, 0, "item", "tizas blancas")
    set_cell(out, 1, "estado", "servido; sí")
    renamed = outcome("a", "3 tizas", id="other.csv:9")
    same_words = outcome("e", "3 tizas", id="a")
    saved = save(out, REGLAS, renamed, same_words, REGLAS, HOLA)
    assert (saved.added, saved.already_there, saved.added_rejects) == (2, 2, 0)
    assert column(out, "item") == ["tizas blancas", "gomas", "reglas", "tizas"]
    assert column(out, "estado") == [None, "servido; sí", None, None]
    assert column(rejects_path(out), "text") == ["hola"]
    assert sorted(out.parent.glob("*out*")) == sorted([out, rejects_path(out)])


def test_nothing_new_leaves_the_files_untouched(out):
    save(out, TIZAS, HOLA)
    before = [path.stat().st_mtime_ns for path in (out, rejects_path(out))]
    assert save(out, TIZAS, HOLA).already_there == 1
    assert [path.stat().st_mtime_ns for path in (out, rejects_path(out))] == before


def test_a_reject_that_is_later_saved_leaves_the_rejects(out):
    save(out, HOLA, outcome("x", "adiós"), outcome("y", "gracias"))
    set_cell(rejects_path(out), 1, "nota", "llamar")
    save(out, outcome("c", "hola", order("tizas", 1)), outcome("x", "adiós"), outcome("z", "vale"))
    assert column(out, "_id") == ["c"]
    assert column(rejects_path(out), "_id") == ["x", "y", "z"]
    assert column(rejects_path(out), "nota") == ["llamar", None, None]


def test_a_text_saved_in_part_gains_only_the_rest(out):
    words = "4 gomas, 4 gomas y 50 folios"
    in_part = outcome("a", words, rejected=[order("folios", 50)])
    assert [save(out, in_part, many=True).added for _ in range(2)] == [2, 0]
    read_otherwise = outcome("a", words, order("gomas", 8), order("folios", 50))
    assert (save(out, read_otherwise, many=True).added, len(load(rejects_path(out)))) == (0, 1)
    assert save(out, outcome("a", words), many=True).added == 1
    assert [(row["item"], int(row["_record"])) for row in load(out)] == [("gomas", 1), ("gomas", 2), ("folios", 3)]
    assert (len(set(column(out, "_key"))), load(rejects_path(out))) == (3, [])


def test_a_pending_text_is_asked_for_again(tmp_path):
    out = tmp_path / "out.csv"
    save(out, TIZAS, Outcome(GOMAS.text, pending="no budget"))
    assert (save(out, TIZAS, GOMAS).added, column(out, "_id")) == (1, ["a", "b"])


def test_an_output_written_without_append_is_known_exactly(out):
    save(out, outcome("a", "3 tizas", id="in.csv:2"), outcome("b", "2 gomas", id="in.csv:3"), HOLA, append=False)
    assert "_key" not in load(out)[0]
    set_cell(out, 0, "item", "tizas blancas")
    saved = save(out, outcome("a", "3 tizas", id="new.csv:7"), outcome("e", "2 gomas", id="in.csv:3"), HOLA)
    assert (saved.added, saved.already_there, saved.added_rejects) == (1, 1, 0)
    assert column(out, "item") == ["tizas blancas", "gomas", "gomas"]
    assert save(out, outcome("b", "2 gomas", id="new.csv:8")).already_there == 1


@pytest.mark.parametrize("aside", ["by the run", "by a person"])
def test_mondays_file_put_back_over_tuesdays_is_not_taken_for_it(tmp_path, aside):
    out, shared = tmp_path / "out.csv", [TIZAS] * (aside == "by the run")
    monday, tuesday = (outcome(name, f"{n} gomas", id="in.csv:2") for name, n in (("m", 1), ("t", 2)))
    save(out, *shared, monday, append=False)
    moved = out.rename(tmp_path / "monday.csv") if aside == "by a person" else None
    copy = save(out, *shared, tuesday, append=False).old_copy
    (moved or copy).replace(out)
    assert (save(out, *shared, tuesday).added, column(out, "quantity")[-2:]) == (1, ["1", "2"])


def test_rows_with_no_key_and_no_memory_are_known_by_id_and_values(out, monkeypatch):
    fields = f"{FIELDS}, price:float, day:date, note:str"
    record = order("tizas", 3, True) | {"price": 2.5, "day": "2024-01-25", "note": "=+34 600"}
    first, reject = outcome("x", "3 tizas", record, id="in.csv:2"), outcome("y", "hola", id="in.csv:3")
    save(out, first, reject, outcome("own id", "2 gomas"), fields=fields, append=False)
    monkeypatch.setenv("XDG_STATE_HOME", str(out.parent / "another machine"))
    set_cell(out, 1, "item", "gomas blancas")
    other = outcome("z", "4 tizas", record | {"quantity": 4}, id="in.csv:2")
    saved = save(out, other, first, reject, outcome("own id", "2 gomas"), fields=fields)
    assert (saved.added, saved.already_there, saved.duplicates) == (1, 1, 1)
    save(out, replace(first, text=replace(first.text, id="renamed.csv:2")), outcome("y", "1 tizas"), fields=fields)
    assert (column(out, "_id"), column(rejects_path(out), "_id")) == (
        ["in.csv:2", "own id", "in.csv:2", "y"],
        ["own id"],
    )


def test_a_new_field_is_a_new_column(out, warnings):
    save(out, TIZAS)
    save(
        out,
        outcome("b", "2 gomas", order("gomas", 2) | {"aula": "2B"}),
        fields=f"{FIELDS}, aula:str",
        warn=warnings.append,
    )
    assert column(out, "aula") == [None, "2B"]
    assert "json" in out.suffix or "no column 'aula'" in warnings[0]


def test_other_words_under_a_saved_id_are_held(tmp_path, warnings):
    save(out := tmp_path / "out.csv", TIZAS)
    saved = save(out, outcome("a", "9 tizas"), GOMAS, outcome("b", "8 gomas"), warn=warnings.append)
    assert (saved.changed, column(out, "quantity")) == (2, ["3", "2"])
    assert "held among the rejects: a (a), b (b)" in warnings[0]
    assert column(rejects_path(out), "text") == ["9 tizas", "8 gomas"]


@pytest.mark.parametrize(("item", "encoding"), [("lápices", "cp1252"), ("lápices ✏", "utf-8-sig")])
def test_a_csv_that_spanish_excel_saved_again(tmp_path, item, encoding):
    out, fields = tmp_path / "out.csv", "item:str, price:float, urgent:bool"
    save(out, outcome("a", "x", {"item": "tizas", "price": 1.5, "urgent": True}), fields=fields)
    old = f'Pedidos;;\n\n_id;Item ;_key;PRICE;urgent;año\na;"tizas";{column(out, "_key")[0]};1,50;VERDADERO;ñ\n;;;;;'
    out.write_bytes(old.encode("cp1252"))
    new = outcome("b", "y", {"item": item, "price": 0.25, "urgent": False})
    assert save(out, outcome("a", "x"), new, fields=fields).added == 1
    kept, _, added = out.read_bytes().decode(encoding).removesuffix("\n").rpartition("\n")
    assert kept == old
    assert [cell for at, cell in enumerate(added.split(";")) if at != 2] == ["b", item, "0,25", "FALSO", ""]


def test_a_key_is_found_under_another_header(tmp_path):
    save(out := tmp_path / "out.csv", outcome("a", "3 tizas", id="in.csv:2"))
    out.write_text(out.read_text().replace("_key", "Clave").replace(",", ", "))
    assert save(out, outcome("a", "3 tizas", id="other.csv:2")).already_there == 1


def test_a_note_beyond_the_header_stays_out_of_new_columns(tmp_path):
    (out := tmp_path / "out.csv").write_text("_id,item,quantity\nold,tizas,1,pagado\n")
    save(out, GOMAS)
    assert [(row[""], row["urgent"]) for row in load(out)] == [("pagado", ""), ("", "false")]


def test_a_long_json_list_is_copied_as_it_is_written(tmp_path):
    old = ",\n  ".join(f'{{"_id": "{n}", "price": 1.10, "note": "{"],{" * 30}"}}' for n in range(2000))
    (out := tmp_path / "out.json").write_text(f" [ {old} ]  ")
    save(out, GOMAS)
    assert (old in out.read_text(), len(load(out))) == (True, 2001)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("out.json", '{"a": 1}'),
        ("out.json", '[{"_id": "a"}, {"_id": '),
        ("out.json", '[{"_id": "a"}] [{"_id": "b"}]'),
        ("out.jsonl", '{"_id": "a"}\n7\n'),
        ("out.csv", "name,phone\nAna,600\n"),
        ("out.csv", '_id,item\na,"tizas\nb,gomas\n'),
        ("out.xlsx", "PK\x03\x04 cut short"),
        ("out.parquet", "not Parquet"),
        ("out.sqlite", "not a database, " * 20),
    ],
)
def test_a_file_that_cant_be_added_to_is_left_alone(tmp_path, name, content):
    (out := tmp_path / name).write_text(content)
    with pytest.raises((InputError, StorageError), match=name):
        save(out, TIZAS)
    assert (out.read_text(), list(tmp_path.iterdir())) == (content, [out])


def test_parquet_that_is_damaged_among_its_rows_is_left_alone(tmp_path):
    save(out := tmp_path / "out.parquet", TIZAS)
    out.write_bytes(damaged := out.read_bytes().replace(b"tizas", b"tiza\xff"))
    with pytest.raises(InputError, match="is damaged"):
        save(out, GOMAS)
    assert out.read_bytes() == damaged


@pytest.mark.parametrize("mark", ["~$out.xlsx", ".~lock.out.xlsx#"])
def test_a_workbook_that_is_open_is_left_alone(tmp_path, mark):
    save(out := tmp_path / "out.xlsx", TIZAS)
    (tmp_path / mark).touch()
    with pytest.raises(InputError, match="is open in Excel"):
        save(out, GOMAS)
    assert column(out, "_id") == ["a"]


def test_what_a_person_saves_during_the_write_stays(tmp_path):
    save(out := tmp_path / "out.csv", TIZAS)
    # The warning of a leading zero comes once the draft is written.
    with pytest.raises(StorageError, match="Someone saved"):
        save(out, outcome("007", "2 gomas"), warn=lambda _: set_cell(out, 0, "estado", "servido"))
    assert column(out, "estado") == ["servido"]


@pytest.mark.parametrize("renames", range(3))
def test_a_kill_between_the_files_is_mended_by_the_next_run(tmp_path, monkeypatch, renames):
    out, words = tmp_path / "out.csv", "4 gomas y 50 folios"
    save(out, outcome("a", words, rejected=[order("folios", 50)]), many=True)
    day = (outcome("a", words), outcome("b", words, rejected=[order("folios", 50)]))
    allowed = [os.replace] * renames
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(os, "replace", lambda *names: allowed.pop()(*names) if allowed else sys.exit())
        save(out, *day, many=True)
    save(out, *day, many=True)
    assert [(row["_id"], row["item"]) for row in load(out)] == [("a", "gomas"), ("a", "folios"), ("b", "gomas")]
    assert [json.loads(row["draft"])["item"] for row in load(rejects_path(out))] == ["folios"]


def test_runs_at_the_same_time_lose_and_double_nothing(out):
    runs = [threading.Thread(target=save, args=(out, TIZAS, outcome(str(n), f"{n} gomas"))) for n in range(1, 5)]
    for run in runs:
        run.start()
    for run in runs:
        run.join()
    assert sorted(column(out, "_id")) == ["1", "2", "3", "4", "a"]
