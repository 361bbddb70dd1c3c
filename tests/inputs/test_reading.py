import io
import os
import subprocess
import sys
import threading
from datetime import date

import pytest

from cotejar import InputError, learn

MAIL = "From: a@example.com\nTo: b@example.com\n\n3 tizas\n"


def test_an_unclear_text_column_is_an_error_that_lists_the_columns(save, messages):
    path = save("a.csv", "id,Petición,Respuesta\n1,necesito tres tizas,van de camino\n")
    with pytest.raises(InputError, match=r"--text-column.*'id', 'Petición', 'Respuesta'"):
        messages(path)
    assert messages(path, text_column="PETICION") == ["necesito tres tizas"]
    with pytest.raises(InputError, match=r"no column 'otra'.*'Petición'"):
        messages(path, text_column="otra")


@pytest.mark.parametrize(
    "content",
    [
        "pedido,quién,qué\n41,María José de la Torre,dos tizas para hoy\n",
        "asunto,mensaje\nuna cosa que hace falta,dos tizas para hoy\n",
        "message,detail\n17,dos tizas para hoy\n",
    ],
)
def test_the_text_column_is_picked_where_it_is_plain(save, messages, content):
    assert messages(save("a.csv", content)) == ["dos tizas para hoy"]


def test_names_are_not_taken_for_messages(save, read):
    with pytest.raises(InputError, match="--text-column"):
        read(save("a.csv", "quién,qué\nMaría José García López,tizas\n"))


def test_ids_and_kept_columns(save, read, warnings):
    path = save("a.csv", "Nº,Año,text\n007,2024,a\n,2025,b\n007,,c\n")
    texts = read(path, id_column="nº", keep_columns=("ano",))
    assert [(t.id, t.kept) for t in texts] == [
        ("007", {"ano": "2024"}),
        ("a.csv:3", {"ano": "2025"}),
        ("007", {"ano": ""}),
    ]
    assert [warning.split(",")[0].split(";")[0] for warning in warnings] == [
        "a.csv:3 has no id",
        "a.csv:4 has the id of an earlier row",
    ]


def dated(save, *days):
    return save("a.csv", "fecha;text\n" + "".join(f"{day};tizas\n" for day in days))


@pytest.mark.parametrize(
    "spelling",
    [
        *("2024-01-25", "2024/1/25 23:59", "2024-01-25T23:30:00-08:00", "20240125", "25/01/2024", "1/25/24 9:00 PM"),
        *("25.01.2024", "25 de enero de 2024", "Jan 25, 2024", "25-ene-24", "Thu, 25 Jan 2024 23:00:00 -0800"),
    ],
)
def test_date_spellings(save, read, spelling):
    assert read(dated(save, spelling), date_column="Fecha")[0].reference_date == date(2024, 1, 25)


def test_an_ambiguous_date_is_settled_by_its_column_or_an_option(save, read):
    with pytest.raises(InputError, match=r"a.csv:2: 01/02/2024 could be 2024-02-01 or 2024-01-02.*--date-order"):
        read(dated(save, "01/02/2024"), date_column="fecha")
    assert read(dated(save, "01/02/2024"), date_column="fecha", date_order="mdy")[0].reference_date == date(2024, 1, 2)
    assert read(dated(save, "01/02/2024", "13/02/2024"), date_column="fecha")[0].reference_date == date(2024, 2, 1)
    with pytest.raises(InputError, match="could be"):
        read(dated(save, "01/02/2024", "13/02/2024", "02/13/2024"), date_column="fecha")
    with pytest.raises(InputError, match="--reference-date: 01/02/2024 could be"):
        read(dated(save, ""), reference_date="01/02/2024")


@pytest.mark.parametrize("value", ["mañana", "enero 2024", "25 de enero", "31/02/2024", "45316", "Marta 01/02/2024 x"])
def test_what_is_not_a_whole_date_is_refused(save, read, value):
    with pytest.raises(InputError, match=r"a\.csv:2"):
        read(dated(save, value), date_column="fecha")


def test_a_reference_date_and_a_missing_one(save, read, warnings):
    path = dated(save, "")
    assert read(path, reference_date=date(2024, 3, 1))[0].reference_date == date(2024, 3, 1)
    assert read(path, date_column="fecha")[0].reference_date is None
    assert "has no date" in warnings[0]
    with pytest.raises(InputError, match="not both"):
        read(path, date_column="fecha", reference_date="2024-03-01")


def test_a_text_file_is_lines_by_itself_and_one_message_in_a_folder(save, read, messages):
    path = save("in/a.txt", "Hola, 3 tizas\r\n\r\nGracias, Ana\r\n")
    assert [(t.id, t.text) for t in read(path)] == [("a.txt:1", "Hola, 3 tizas"), ("a.txt:3", "Gracias, Ana")]
    assert messages(path.parent) == messages(path, read_as="whole") == ["Hola, 3 tizas\n\nGracias, Ana"]
    assert messages(path.parent, read_as="lines") == messages(path)


@pytest.mark.parametrize("name", ["a.txt", "a.xls", "export"])
def test_a_table_under_another_name(save, messages, name):
    assert messages(save(name, "id\ttexto\n1\t3 tizas\n", "utf-16")) == ["3 tizas"]


def test_a_folder(save, read, warnings, tmp_path):
    for name in ["10.txt", "2.TXT", "sub/2.txt", ".hidden.txt", ".git/a.txt", "~$lock.xlsx", "photo.png"]:
        save(f"in/{name}", "tizas")
    save("in/out.json", "[]")
    save("in/out.rejected.json", "[]")
    (tmp_path / "in/loop").symlink_to(tmp_path / "in")
    assert [text.id for text in read(tmp_path / "in")] == ["2.TXT:1", "10.txt:1", "sub/2.txt:1"]
    assert "loop, photo.png" in warnings[0]
    assert "earlier run: out.json, out.rejected.json" in warnings[1]


def test_the_same_name_twice_and_the_same_file_twice(save, read, tmp_path, monkeypatch):
    save("x/a.txt", "tizas")
    save("y/a.txt", "gomas")
    monkeypatch.chdir(tmp_path)
    assert [text.id for text in read("x/a.txt", "y", "./x/a.txt")] == ["x/a.txt:1", "y/a.txt:1"]


@pytest.mark.parametrize(
    "content",
    [
        "3 tizas\n",
        "id,mensaje\n1,3 tizas\n",
        "text\n3 tizas\n",
        '{"text": "3 tizas"}\n',
        '[\n"3 tizas"]',
        MAIL,
        "From a@example.com Mon Jan  1 12:00:00 2024\n" + MAIL,
        "<!DOCTYPE html><p>3 tizas",
    ],
)
def test_standard_input_is_known_by_its_content(read, monkeypatch, content):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content.encode())))
    [text] = read("-")
    assert (text.id.split(":")[0], text.text) == ("stdin", "3 tizas")


@pytest.mark.parametrize("first", ["[urgente] 3 tizas", "Nota: 3 tizas", "From Ana: 3 tizas", "Hola, necesito tizas"])
def test_lines_that_only_resemble_another_format(save, messages, first):
    assert messages(save("notes", f"{first}\nBuenas, 4 gomas\n")) == [first, "Buenas, 4 gomas"]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_named_pipe(messages, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=["id,text\n1,tizas\n"], daemon=True).start()
    assert messages(pipe) == ["tizas"]


@pytest.mark.parametrize("name", ["a.csv", "a.json", "a.txt", "a.mbox"])
def test_an_empty_file_is_announced(save, read, warnings, name):
    assert read(save(name, "")) == []
    assert warnings == [f"{name} holds no messages."]


def test_inputs_that_cannot_be_read(save, read, tmp_path):
    (tmp_path / "empty").mkdir()
    for path, cause in [
        (tmp_path / "missing.csv", "No such file"),
        (tmp_path / "empty", "holds no file"),
        (save("a.msg", b"\xd0\xcf\x11\xe0"), "Save it as .eml"),
        (save("a.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x10\0\0\0\x10"), "not text"),
        (save("a.xlsx", b"PK\x03\x04cut"), "damaged"),
        (save("a.xls", "<html><table>"), "web page"),
    ]:
        with pytest.raises(InputError, match=cause):
            read(path)


def test_a_text_column_does_not_stop_files_without_columns(save, messages, warnings):
    inputs = save("a.csv", "qué\ngomas\n"), save("b.eml", MAIL)
    assert messages(*inputs, text_column="que") == ["gomas", "3 tizas"]
    assert "b.eml has no column 'que'" in warnings[0]


def test_a_pattern_is_expanded_as_a_shell_would(save, read, tmp_path):
    for name in ["[x]/10.eml", "[x]/2.eml", "[x]/~$2.eml", "[x]/a.txt"]:
        save(name, MAIL)
    assert [text.id for text in read(str(tmp_path / "[x]" / "*.eml"))] == ["2.eml:1", "10.eml:1"]
    with pytest.raises(InputError, match="No file matches"):
        read(str(tmp_path / "*.msg"))


@pytest.mark.parametrize(
    ("content", "is_document"),
    [
        ("Estimados señores:\nnecesito 3 tizas.\nUn saludo\n", True),
        ("Necesito 3 tizas.\n\nLas recojo mañana.\n", True),
        ("FACTURA 12\n3 tizas 4,50\n", True),
        ("Les escribo porque en el aula de plástica nos hacen falta doce\nlápices para el martes.\n", True),
        ("Hola, necesito 3 tizas\nPor favor, 12 lápices para mañana.\n4 gomas, gracias\n", False),
    ],
)
def test_a_document_is_not_cut_into_lines_without_a_word(save, read, warnings, content, is_document):
    read(path := save("a.txt", content))
    read(path, read_as="lines")
    assert ["--read-as whole" in warning for warning in warnings] == [True] * is_document


def test_a_document_among_mails_leaves_their_columns_blank(save, read, warnings):
    save("in/a.eml", MAIL)
    texts = read(save("in/b.txt", "gomas").parent, keep_columns=("from",))
    assert [text.kept["from"] for text in texts] == ["a@example.com", None]
    assert "b.txt has no column 'from'" in warnings[-1]


def test_a_sheet_may_name_a_file_that_is_only_an_ending(save):
    save(".pdf", "")
    with pytest.raises(InputError, match="none can be read"):
        learn(save("a.csv", "file,total\n.pdf,3\n"))


def test_a_table_is_read_without_the_libraries_of_other_formats(save):
    script = "import sys, cotejar; [*cotejar.read_texts(sys.argv[1])]; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script, save("a.csv", "text\ntizas\n")], text=True).split()
    assert not {"lxml", "webencodings", "olefile", "chardet", "python_calamine"} & set(loaded)
