"""Which text is which, between one run and the next."""

import pickle
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import openpyxl
import pytest

import cotejar
from tests.support import cli
from tests.support.orders import FIELDS, reader
from tests.support.tables import column, load, rejects_path, set_cell

# The first release with `--append` made `pedidos*.csv` of `notas.txt`, in Spanish, and `out.csv` of the other files.
RELEASED = Path(__file__).with_name("released")
HEADER = "n,de,fecha,texto,nota\n"
ROWS = HEADER + "1,Ana,16/03/2026,Mandad 4 gomas,\n2,Luis,16/03/2026,Mandad 12 lápices,\n"
CHAT = "16/3/26, 9:05 - +34 600 111 222: Mandad 6 folios\n16/3/26, 23:30 - Eva: Mandad 7 folios\n"
LINES = "Mandad 4 gomas\nMandad 3 reglas\n"


@pytest.fixture
def office(server, tmp_path):
    server.script(reader)
    return Office(server, tmp_path)


class Office:
    def __init__(self, server, folder):
        self.server, self.folder, self.out = server, folder, folder / "out.csv"

    def write(self, name, content):
        (path := self.folder / name).parent.mkdir(exist_ok=True)
        path.write_text(content, "utf-8")
        return path

    def append(self, name, content, **reading):
        """From Python. Returns the texts that were there already."""
        texts, there = cotejar.read_texts(self.write(name, content), **reading), []
        done = cotejar.extract(texts, FIELDS, **self.server.options)
        done.save(self.out, append=True, on_already_there=lambda *ids: there.append(ids))
        return there

    def command(self, *args):
        args = ("extract", *args, "--fields", FIELDS, "-o", self.out, "--json", *self.server.args)
        done = cli.cotejar(*args, cwd=self.folder)
        assert done.returncode == 0, done.stderr
        return done.json

    @property
    def counts(self):
        """Of the records, and of the texts that are held."""
        return len(load(self.out)), column(rejects_path(self.out), "reason").count("duplicate")


def day(number):
    return {"reference_date": f"2026-03-{number}"}


CASES = {
    "another reference date": (("mon/a.txt", LINES, day(16)), ("tue/b.txt", LINES, day(17)), 4, 0),
    "and the same name": (("mon/a.txt", LINES, day(16)), ("tue/a.txt", LINES, day(17)), 4, 0),
    "and the very same file": (("a.txt", LINES, day(16)), ("a.txt", LINES, day(17)), 2, 2),
    "but dates of its own": (("a.csv", ROWS, day(16)), ("b.csv", ROWS, day(17)), 2, 0),
    "renamed": (("a.txt", "4 gomas", {}), ("b.txt", "4 gomas", {}), 1, 0),
    "renamed and longer": (("a.txt", LINES, {}), ("b.txt", f"5 tizas\n{LINES}4 folios", {}), 4, 0),
    "grown": (("a.txt", "4 gomas", {}), ("a.txt", "4 gomas\n5 tizas\n4 gomas", {}), 3, 0),
    "bare words among new ones": (("a.txt", LINES, {}), ("b.txt", "5 tizas\nMandad 4 gomas", {}), 3, 1),
    "written over": (("a.txt", LINES, {}), ("a.txt", "Mandad 4 gomas\n5 tizas", {}), 3, 1),
    "a note": (("a.csv", ROWS, {}), ("a.csv", ROWS.replace("gomas,", "gomas,servido"), {}), 2, 0),
    "a date as a note": (("a.csv", ROWS, {}), ("a.csv", ROWS.replace("gomas,", "gomas,18/03/2026"), {}), 2, 0),
    "a cell changed": (("a.csv", ROWS, {}), ("a.csv", ROWS.replace("1,Ana", "8,Ana"), {}), 2, 1),
    "ISO dates": (("a.csv", ROWS, {}), ("b.csv", ROWS.replace("16/03/2026", "2026-03-16"), {}), 2, 0),
    "dates in words": (("a.csv", ROWS, {}), ("a.csv", ROWS.replace("16/03/2026", "16 de marzo de 2026"), {}), 2, 0),
    "accents apart": (("a.csv", ROWS, {}), ("a.csv", ROWS.replace("á", "a\u0301"), {}), 2, 0),
    "headers renamed": (("a.csv", ROWS, {}), ("a.csv", ROWS.replace("n,de,fecha", "no,from,date"), {}), 2, 0),
    "an id column": (("a.csv", ROWS, {}), ("a.csv", ROWS, {"id_column": "n"}), 2, 0),
    "no id column": (("a.csv", ROWS, {"id_column": "n"}), ("a.csv", ROWS, {}), 2, 0),
    "another day": (("a.csv", ROWS, {}), ("a.csv", ROWS.replace("16/03", "17/03"), {}), 4, 0),
    "another sender": (("a.csv", ROWS, {}), ("a.csv", ROWS.replace("Ana", "Eva"), {}), 3, 0),
    "twice in a day": (("a.csv", ROWS, {}), ("a.csv", ROWS + "3,Ana,16/03/2026,Mandad 4 gomas,", {}), 3, 0),
    "a contact": (("c.txt", CHAT, {}), ("c.txt", CHAT.replace("+34 600 111 222", "Ana"), {}), 2, 0),
    "a contact renamed": (("c.txt", CHAT, {}), ("c.txt", CHAT.replace("Eva", "Eva Gil"), {}), 2, 1),
    "an hour later": (
        ("c.txt", CHAT, {}),
        ("c.txt", CHAT.replace("9:05", "10:05").replace("16/3/26, 23:30", "17/3/26, 0:30"), {}),
        2,
        0,
    ),
    "a message goes on": (("c.txt", CHAT, {}), ("c.txt", CHAT + "16/3/26, 23:31 - Eva: gracias", {}), 2, 1),
    "next week's chat": (("c.txt", CHAT, {}), ("c.txt", CHAT.replace("16/3", "23/3"), {}), 4, 0),
}


@pytest.mark.parametrize(("first", "second", "rows", "held"), CASES.values(), ids=CASES)
def test_a_second_input(office, first, second, rows, held):
    for name, content, reading in (first, second, second):
        office.append(name, content, **reading)
    assert office.counts == (rows, held)


def test_a_held_text_names_the_other_row_and_is_let_in_by_a_person(office):
    office.write("a.txt", LINES), office.write("b.txt", "5 tizas\nMandad 4 gomas")
    told = office.command("a.txt", "b.txt")
    assert (told["added"], told["duplicates"], told["reasons"], told["texts"]) == (3, 1, {"duplicate": 1}, 4)
    [held] = load(rejects_path(office.out))
    assert (held["_id"], "maybe_same_text" in held["objections"], '"a.txt:1"' in held["detail"]) == ("b.txt:2", 1, 1)
    set_cell(rejects_path(office.out), 0, "_let_in", "sí")
    assert (office.command("a.txt", "b.txt", "--append")["added"], office.counts) == (1, (4, 0))
    told = office.command("a.txt", "b.txt", "--append", "--list-already-there")
    assert told["already_there_texts"] == [{"id": id, "row": id} for id in column(office.out, "_id")]
    assert office.counts == (4, 0)


def test_a_text_that_a_run_without_append_held_stays_held(office):
    office.write("a.csv", ROWS), office.write("b.csv", ROWS.replace("1,Ana", "8,Ana"))
    assert office.command("a.csv", "b.csv")["duplicates"] == 1
    office.append("c.csv", ROWS.replace("1,Ana", "8,Ana"))
    assert column(office.out, "item") == ["gomas", "lápices"]


def test_an_id_that_comes_again_in_a_database_overwrites_nothing(office):
    office.out = f"sqlite:///{office.folder / 'orders.db'}"
    office.append("a.csv", "id,text\n1,4 gomas\n", id_column="id")
    with closing(sqlite3.connect(office.folder / "orders.db", isolation_level=None)) as database:
        database.execute("ALTER TABLE records ADD state")
        database.execute("UPDATE records SET state = 'served'")
        for _ in range(2):
            office.append("b.csv", "id,text\n1,3 reglas\n", id_column="id")
        assert database.execute("SELECT text, reason FROM records_rejected").fetchall() == [("3 reglas", "duplicate")]
        database.execute("UPDATE records_rejected SET _let_in = 'yes'")
        for _ in range(2):
            office.append("b.csv", "id,text\n1,3 reglas\n", id_column="id")
        assert database.execute("SELECT item, state FROM records").fetchall() == [("gomas", "served"), ("reglas", None)]
        assert database.execute("SELECT * FROM records_rejected").fetchall() == []


def moved(book):
    book.create_sheet("servidos").append([cell.value for cell in book.active[2][:4]])
    book.active.delete_rows(2)


def sorted_and_moved(book):
    for first, second in zip(book.active[2][:4], book.active[3], strict=False):
        first.value, second.value = second.value, first.value
    moved(book)


def without_keys(book):
    book.active.delete_cols(5)


@pytest.mark.parametrize("is_remembered", [True, False])
@pytest.mark.parametrize("edit", [moved, sorted_and_moved, without_keys])
def test_rows_that_lose_their_keys_are_not_doubled(office, edit, is_remembered):
    office.out = office.folder / "out.xlsx"
    office.append("a.csv", ROWS)
    edit(book := openpyxl.load_workbook(office.out))
    office.out = office.out if is_remembered else office.folder / "elsewhere.xlsx"
    book.save(office.out)
    for _ in range(2):
        office.append("b.csv" if is_remembered else "a.csv", ROWS + "3,Eva,17/03/2026,Mandad 4 gomas,")
    items = [row[1] for sheet in openpyxl.load_workbook(office.out) for row in sheet.values if row[0] != "_id"]
    assert (sorted(items), office.counts[1]) == (["gomas", "gomas", "lápices"], 0)


def test_attachments_that_are_asked_for_later_are_added_once(office):
    shutil.copy(RELEASED / "mail.eml", office.folder)
    for options in ([], ["--attachments"], ["--attachments"]):
        office.command("mail.eml", "--append", *options)
    assert (column(office.out, "item"), office.counts[1]) == (["tizas", "reglas"], 0)


def test_save_adds_attachments_as_the_command_does(office):
    for attachments in (False, True, True):
        texts = cotejar.read_texts(RELEASED / "mail.eml", attachments=attachments)
        done = cotejar.extract(texts, FIELDS, **office.server.options)
        done.save(office.out, append=True)
    assert (column(office.out, "item"), load(rejects_path(office.out))) == (["tizas", "reglas"], [])
    assert len(office.server.requests) == 3
    assert office.command(RELEASED / "mail.eml", "--append", "--attachments")["already_there"] == 1
    assert pickle.loads(pickle.dumps(done)).records == done.records


def test_keys_of_the_first_release_are_recognised(office):
    shutil.copytree(RELEASED, office.folder, dirs_exist_ok=True)
    told = office.command("orders.csv", "notes.txt", "chat.txt", "mail.eml", "--append", "--attachments")
    assert (told["already_there"], column(office.out, "quantity")[7:], len(office.server.requests)) == (6, ["9"], 1)
    orders = (RELEASED / "orders.csv").read_text("utf-8")
    assert office.append("new.csv", orders, id_column="n") == [("1", "orders.csv:2"), ("2", "orders.csv:3")]
    office.append("orders.csv", orders.replace("16/03/2026", "2026-03-16"))
    assert office.counts == (8, 2)


def test_spanish_rejects_of_the_first_release_are_read_back(office):
    shutil.copytree(RELEASED, office.folder, dirs_exist_ok=True)
    out, rejects = office.folder / "pedidos.csv", office.folder / "pedidos.rejected.csv"
    set_cell(rejects, 0, "nota", "contestar")
    before, texts = load(rejects), cotejar.read_texts(office.folder / "notas.txt")
    cotejar.extract(texts, FIELDS, **office.server.options).save(new := office.folder / "new.csv", language="es")
    assert list(load(rejects_path(new))[0]) == list(before[0])[:-2]
    assert column(rejects_path(new), "Motivo") == column(rejects, "Motivo")
    for fields, items, left in [
        (FIELDS, ["gomas"], before),
        (FIELDS.replace("20", "99"), ["gomas", "tizas"], before[:1]),
    ]:
        cotejar.extract(texts, fields, **office.server.options).save(out, append=True, with_text=True, language="es")
        assert (column(out, "item"), load(rejects)) == (items, left)


def test_a_rejects_note_stays_when_its_reason_changes(office):
    office.append("a.txt", "Mandad 50 gomas")
    set_cell(rejects_path(office.out), 0, "nota", "llamar")
    done = cotejar.extract(
        cotejar.read_texts(office.folder / "a.txt"),
        "item:str, quantity:int, urgent:bool",
        rules=["quantity < 10"],
        **office.server.options,
    )
    done.save(office.out, append=True)
    assert [(row["reason"], row["nota"]) for row in load(rejects_path(office.out))] == [("broken_rule", "llamar")]
