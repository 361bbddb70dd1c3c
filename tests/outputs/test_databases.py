import sys
import threading
from datetime import UTC, date, datetime

import psycopg
import pytest
import sqlalchemy as sa

from cotejar import InputError, Outcome, StorageError
from tests.support.cli import cotejar
from tests.support.mariadb import mariadb
from tests.support.orders import FIELDS, order, reader
from tests.support.postgres import PASSWORD, postgres
from tests.support.tables import outcome, save

pytestmark = pytest.mark.xdist_group("postgres")

TIZAS, GOMAS, HOLA = outcome("a", "3 tizas"), outcome("b", "2 gomas"), outcome("c", "hola")
INVOICE = "number:str, total:float, day:date, lines:list[{item:str, amount:float}], tags:list[str], to:{city:str}?"


@pytest.fixture(scope="module")
def running():
    with postgres() as url:
        yield url


@pytest.fixture
def pg(running):
    with psycopg.connect(running) as connection:
        connection.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    return running


@pytest.fixture(scope="module")
def running_mariadb():
    with mariadb() as url:
        yield url


@pytest.fixture
def maria(running_mariadb):
    for statement in ("DROP DATABASE IF EXISTS office", "CREATE DATABASE office"):
        query(running_mariadb.replace("/office?", "/mysql?"), statement)
    return running_mariadb


@pytest.fixture(params=["pg", "maria", "sqlite"])
def url(request, tmp_path):
    return f"sqlite:///{tmp_path}/office.db" if request.param == "sqlite" else request.getfixturevalue(request.param)


def query(url, statement):
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        if url.startswith("mysql"):
            connection.execute(sa.text("SET sql_mode = 'ANSI_QUOTES'"))
        result = connection.execute(sa.text(statement))
        return [tuple(row) for row in result] if result.returns_rows else None


def tables(url):
    return sorted(sa.inspect(sa.create_engine(url, poolclass=sa.NullPool)).get_table_names())


def invoice(name, *amounts, words="factura"):
    lines = [{"item": "tizas", "amount": amount} for amount in amounts]
    record = {"number": "007", "total": sum(amounts), "day": "2024-01-25", "lines": lines, "tags": ["x"]}
    return outcome(name, words, record)


def test_columns_are_typed(pg):
    kinds = {"n": {"type": "integer"}, "x": {"type": "number"}, "ok": {"type": "boolean"}, "to": {"type": "object"}}
    kinds |= {"day": {"type": "string", "format": "date"}, "at": {"type": "string", "format": "date-time"}}
    record = {
        "n": 2**40,
        "x": 0.1,
        "ok": True,
        "to": {"é": [1]},
        "day": "2024-01-25",
        "at": "2024-01-25T10:30:00+01:00",
    }
    rows = (outcome("a", "x", record, note="a\0b"), outcome("b", "y", {"n": 1}))
    save(pg, *rows, fields={"type": "object", "properties": kinds}, kept=["note"])
    assert query(pg, 'SELECT n, x, ok, "to", day, at, note FROM records ORDER BY _id') == [
        (2**40, 0.1, True, {"é": [1]}, date(2024, 1, 25), datetime(2024, 1, 25, 9, 30, tzinfo=UTC), "a\ufffdb"),
        (1, *[None] * 6),
    ]
    assert query(pg, 'SELECT _id FROM records WHERE "to" IS NULL') == [("b",)]


def test_appending_keeps_peoples_work_and_holds_a_text_that_changed(url):
    save(url, invoice("a", 1.5, 2.5), invoice("b", 3.0), HOLA, fields=INVOICE)
    query(url, "ALTER TABLE records ADD paid TEXT")
    query(url, "UPDATE records SET paid = 'sí', number = 'F-007'")
    day = (invoice("a", 1.5, 2.5), invoice("b", 4.0, 5.0, words="corregida"), invoice("c", words="hola"))
    saved = save(url, *day, fields=INVOICE)
    assert (saved.added, saved.already_there, saved.changed) == (1, 1, 1)
    assert query(url, "SELECT _id, number, total, paid FROM records ORDER BY _id") == [
        ("a", "F-007", 4.0, "sí"),
        ("b", "F-007", 3.0, "sí"),
        ("c", "007", 0.0, None),
    ]
    lines = "SELECT _id, _item, amount FROM records_lines LEFT JOIN records USING (_key) ORDER BY amount"
    assert query(url, lines) == [("a", 1, 1.5), ("a", 2, 2.5), ("b", 1, 3.0)]
    assert (query(url, "SELECT tags FROM records_tags"), query(url, "SELECT text FROM records_rejected")) == (
        [("x",)] * 3,
        [("corregida",)],
    )


def test_replacing_keeps_a_copy_only_of_what_would_be_lost(url):
    for rows in ([invoice("a", 1.0)], [invoice("a", 1.0), invoice("b", 2.0), invoice("b", 2.0), HOLA]):
        assert save(url, *rows, fields=INVOICE, append=False).old_copy is None
    query(url, "CREATE VIEW totals AS SELECT total FROM records")
    copy = save(url, invoice("c", 3.0), fields=INVOICE, append=False).old_copy.split()[-1]
    assert (query(url, "SELECT * FROM totals"), query(url, "SELECT amount FROM records_lines")) == ([(3.0,)], [(3.0,)])
    assert query(url, f"SELECT _id FROM {copy} ORDER BY 1") == [("a",), ("b",)]
    assert len(query(url, f"SELECT * FROM {copy.replace('records', 'records_lines')}")) == 2
    assert save(url, Outcome(TIZAS.text, pending="outage"), fields=INVOICE, append=False).output is None
    assert query(url, "SELECT _id FROM records") == [("c",)]


def test_a_deleted_record_comes_back_with_its_items(url):
    for _ in range(2):
        assert save(url, invoice("a", 1.0), fields=INVOICE).added == 1
        assert query(url, "SELECT amount FROM records_lines") == [(1.0,)]
        query(url, "DELETE FROM records")


def test_a_time_is_the_same_in_any_zone(url):
    fields = {"type": "object", "properties": {"at": {"type": "string", "format": "date-time"}}}
    timed = outcome("a", "x", {"at": "2024-01-25T10:30:00+01:00"})
    assert [save(url, timed, fields=fields, append=False).old_copy for _ in range(2)] == [None, None]


def test_a_file_that_was_written_by_its_name_is_not_doubled_by_its_url(tmp_path):
    save(path := tmp_path / "out.db", outcome("x", "3 tizas", id="in.csv:2"), HOLA, append=False)
    assert save(f"sqlite:///{path}", outcome("x", "3 tizas", id="in.csv:2"), GOMAS).added == 1


def test_any_name_is_a_name(url):
    names = ["order", 'a"); DROP TABLE x; --', "Item", "item", "100% (IVA) :x", "é" * 40 + "1", "é" * 40 + "2", "place"]
    table = 'Pedidos "2024"; 5% :y'
    for count in (3, len(names), len(names)):
        fields = {"type": "object", "properties": {name: {"type": "string"} for name in names[:count]}}
        save(url, outcome(str(count), "x", {name: name for name in names}), fields=fields, table=table)
    assert save(url, outcome("z", "x", {"order": "1"}), fields=fields, table=table, append=False).old_copy
    [copy] = [name for name in tables(url) if name.startswith(f"{table}_before")]
    rows = query(url, 'SELECT * FROM "{}" ORDER BY 1'.format(copy.replace('"', '""').replace(":", "\\:")))
    assert [[cell for cell in row if cell in names] for row in rows] == [names[:3], names]


def test_a_failure_changes_nothing(url):
    save(url, TIZAS, HOLA)
    query(url, "CREATE UNIQUE INDEX one_each ON records (quantity)")
    with pytest.raises(StorageError, match=r"(Nothing|No row) in it was changed") as raised:
        save(url, GOMAS, outcome("x", "adiós"), outcome("c", "3 folios"))
    assert "folios" not in str(raised.value)
    assert "'3'" not in str(raised.value)
    assert [query(url, f"SELECT _id FROM {name}") for name in tables(url)] == [[("a",)], [("c",)]]


def test_another_programs_table_is_added_to_but_never_replaced(pg):
    query(
        pg, "CREATE TABLE orders (id serial PRIMARY KEY, item varchar(20), quantity numeric, seen date DEFAULT now())"
    )
    query(pg, "INSERT INTO orders (item, quantity) VALUES ('folios', 1)")
    with pytest.raises(InputError, match="didn't write"):
        save(pg, TIZAS, table="orders", append=False)
    with pytest.raises(InputError, match="'id' of the table 'orders' is INTEGER"):
        save(pg, TIZAS, table="orders", fields="id:str")
    assert tables(pg) == ["orders"]
    assert [save(pg, TIZAS, table="orders").added for _ in range(2)] == [1, 0]
    assert query(pg, "SELECT id, item, quantity, seen IS NULL FROM orders") == [
        (1, "folios", 1, False),
        (2, "tizas", 3, False),
    ]


def test_runs_at_the_same_time_lose_and_double_nothing(url):
    runs = [threading.Thread(target=save, args=(url, TIZAS, outcome(str(n), f"{n} gomas"))) for n in range(1, 4)]
    for run in runs:
        run.start()
    for run in runs:
        run.join()
    assert query(url, "SELECT _id FROM records ORDER BY 1") == [("1",), ("2",), ("3",), ("a",)]


def test_mariadb_holds_flags_long_texts_and_any_character(maria):
    fields = f"{FIELDS}, price:float, to:{{city:str}}"
    record = order("ołówki 😀" * 10_000, 3, True) | {"price": 0.1234567890123, "to": {"city": "León"}}
    for _ in range(2):
        assert save(maria, outcome("a", "x", record), fields=fields, append=False).old_copy is None
    assert save(maria, GOMAS, fields=fields).added == 1
    assert query(maria, "SELECT item, urgent, price FROM records ORDER BY _id") == [
        (record["item"], 1, record["price"]),
        ("gomas", 0, None),
    ]


def test_mariadb_is_left_as_it_was_by_a_run_that_is_refused(maria):
    query(maria, "CREATE TABLE orders (id int, item varchar(3)) ENGINE InnoDB")
    query(maria, "CREATE TABLE old (item text) ENGINE MyISAM")
    query(maria, "INSERT INTO orders VALUES (1, 'sal')")
    for options, cause in [
        ({"table": "orders", "append": False}, "didn't write"),
        ({"table": "orders", "fields": "id:str"}, "is INTEGER"),
        ({"table": "old"}, "MyISAM"),
        ({"kept": ["😀"]}, "Nothing in it was changed"),
    ]:
        with pytest.raises((InputError, StorageError), match=cause):
            save(maria, TIZAS, **options)
    assert (tables(maria), query(maria, "SELECT * FROM orders")) == (["old", "orders"], [(1, "sal")])
    with pytest.raises(StorageError, match=r"too long.* No row in it was changed, but any table or column"):
        save(maria, HOLA, TIZAS, table="orders")
    assert (query(maria, "SELECT item FROM orders"), query(maria, "SELECT * FROM orders_rejected")) == ([("sal",)], [])


def test_a_table_of_ones_own_gains_a_table_of_items(url):
    query(url, "CREATE TABLE bills (number TEXT)" + " ENGINE InnoDB" * url.startswith("mysql"))
    assert [save(url, invoice("a", 1.0), fields=INVOICE, table="bills").added for _ in range(2)] == [1, 0]
    assert query(url, "SELECT amount FROM bills_lines") == [(1.0,)]


def test_a_user_who_may_only_read_is_refused_before_any_call(pg):
    save(pg, TIZAS)
    query(pg, "DROP ROLE IF EXISTS clerk; CREATE ROLE clerk LOGIN PASSWORD 'x9'")
    query(pg, "GRANT USAGE ON SCHEMA public TO clerk; GRANT SELECT ON ALL TABLES IN SCHEMA public TO clerk")
    with pytest.raises(StorageError, match="permission denied"):
        save(pg.replace(f"office:{PASSWORD}", "clerk:x9"))


def test_a_kind_of_database_that_is_not_supported_is_refused_before_any_call(server, tmp_path):
    args = ("extract", "-", "--fields", FIELDS, *server.args, "-o", "oracle+oracledb://office@/school")
    done = cotejar(*args, stdin="3 tizas\n", cwd=tmp_path)
    assert ("Use PostgreSQL, MySQL" in done.stderr, server.requests) == (True, [])


def test_no_error_has_the_password(pg):
    wrong = [pg.replace(PASSWORD, f"{PASSWORD}{more}") for more in ("x", "@x")]
    wrong += [pg.replace("://", ":/"), pg.replace("postgresql", "nonsense"), pg.replace("postgresql", "mssql+pyodbc")]
    wrong += [f"{pg}x", f"{pg.replace(f':{PASSWORD}', '')}?password={PASSWORD}x", pg.replace("@127.0.0.1", "")]
    for url in wrong:
        with pytest.raises((InputError, StorageError)) as raised:
            save(url, TIZAS)
        assert PASSWORD not in str(raised.value)


def test_the_command(pg, server, tmp_path):
    server.script(reader)
    args = ("extract", "-", "--fields", FIELDS, *server.args, "-o", pg.replace("postgresql", "postgres", 1))
    done = cotejar(*args, "--table", "pedidos", "--json", stdin="3 tizas\nhola\n", cwd=tmp_path)
    assert (done.returncode, done.json["rejects"].endswith("/postgres, table pedidos_rejected")) == (0, True)
    assert query(pg, "SELECT item, quantity, urgent FROM pedidos") == [tuple(order("tizas", 3).values())]
    files = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert PASSWORD not in done.stdout + done.stderr + files.decode("latin-1")


def test_without_the_extra_the_message_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "sqlalchemy", None)
    with pytest.raises(InputError, match=r"\[sql\]"):
        save("sqlite:///x.db", TIZAS)
