import csv
import io
import random

import pytest

from cotejar import InputError, read_texts

MESSAGES = ["Por favor, enviad 12 lápices; gracias", 'Tres "tizas"\npara mañana', "¿Dónde está la sala?"]
FORM = ["Marca temporal", "Docente", "¿Qué material necesitas para tu clase?"]


def table(header=("id", "nombre", "mensaje"), separator=",", ending="\n", **dialect):
    file = io.StringIO()
    rows = [[number, "Ana Pérez", message] for number, message in enumerate(MESSAGES, 1)]
    csv.writer(file, delimiter=separator, **dialect).writerows([header, *rows] if header else rows)
    return file.getvalue().replace("\r\n", ending)


@pytest.mark.parametrize("header", [("id", "nombre", "mensaje"), FORM, None])
@pytest.mark.parametrize("separator", [",", ";", "\t", "|"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_usual_separators_and_encodings(save, messages, header, separator, encoding):
    assert messages(save("a.csv", table(header, separator, "\r\n"), encoding)) == MESSAGES


@pytest.mark.parametrize("header", [("ID", "Nombre", " MENSAJE "), FORM])
@pytest.mark.parametrize(
    "above", ["sep=;\n", "\n;;\n", "Pedidos\n", "Pedidos de material;;\n;;\n", "# Exported: 2024-01-01\n# By: Ana\n"]
)
def test_what_stands_above_the_header_is_not_a_message(save, messages, header, above):
    assert messages(save("a.csv", above + table(header, ";") + ";;\n\n")) == MESSAGES


def test_ids_are_the_rows_of_a_spreadsheet(save, read, warnings):
    texts = read(save("a.csv", 'Pedidos,\n\nid,text\n1,"uno\ndos"\n\n2,\n3\nid,text\n4,tres\n'))
    assert [(t.id, t.text) for t in texts] == [
        ("a.csv:4", "uno\ndos"),
        ("a.csv:6", ""),
        ("a.csv:7", ""),
        ("a.csv:9", "tres"),
    ]
    assert "header is row 3" in warnings[0]


@pytest.mark.parametrize("header", ["", "mensaje\n", "Texto\n\n", "Encargos\n", "Curso 2024\nmensaje\n"])
@pytest.mark.parametrize(
    "lines",
    [
        ["Hola, necesito 3 tizas", "Buenas, 4 gomas", "Oye, un mapa"],
        ["Hola, necesito tizas", "Buenas, 4 gomas, 2 reglas y, si hay, pegamento", "Un mapa"],
        ["Tizas por 12,50 €", "Gomas por 3,20 €"],
        ["3 tizas; son urgentes", "4 gomas; sin prisa"],
        ['"Urgente" 3 tizas', 'Una regla de 12"', "4 gomas,2 reglas"],
        ["Por favor, enviad 12 lápices al aula de plástica, no es urgente."],
        ["necesito tizas", "4 gomas"],
    ],
)
def test_one_column_keeps_its_commas_and_its_first_message(save, messages, header, lines):
    assert messages(save("a.csv", header + "\n".join(lines))) == lines


def test_a_doubtful_header_is_announced_and_can_be_overruled(save, messages, warnings):
    path = save("a.csv", "tizas\n4 gomas\n")
    assert messages(path) == ["4 gomas"]
    assert "--no-header" in warnings[0]
    assert messages(path, header=False) == ["tizas", "4 gomas"]
    assert messages(save("b.csv", "Lo que quieres pedir\n4 gomas\n"), header=True) == ["4 gomas"]


def test_spaces_after_separators(save, messages):
    path = save("a.csv", 'id, mensaje, aula\n1, "Hola, 3 tizas", B\n2, 4 gomas, C\n')
    assert messages(path) == ["Hola, 3 tizas", "4 gomas"]


def test_unquoted_commas_in_a_last_text_column_are_kept(save, messages, warnings):
    path = save("a.csv", "id,mensaje\n1,Hola, pedido\n2,tizas a 1,50 €, gracias\n3,gomas,,\n")
    assert messages(path) == ["Hola, pedido", "tizas a 1,50 €, gracias", "gomas"]
    assert len(warnings) == 1


def test_unquoted_commas_elsewhere_are_ambiguous(save, read):
    with pytest.raises(InputError, match="row 3, has more cells"):
        read(save("a.csv", "id,mensaje,aula\n1,tizas,B\n2,Hola, 3 gomas,C\n"))


@pytest.mark.parametrize("rest", ["3,mapas\n", '3,"mapas, dos"\n', ""])
def test_an_unclosed_quote_never_swallows_rows(save, read, rest):
    with pytest.raises(InputError, match=r"row 3 \(line 3\): a quote") as error:
        read(save("a.csv", 'id,text\n1,tizas\n2,"secreto\n' + rest))
    assert "secreto" not in str(error.value)


def test_a_quote_closed_by_chance_rows_later_is_announced(save, read, warnings):
    read(save("a.csv", 'id,text\n1,"tizas\n2,gomas\n3,regla de 12"\n'))
    assert "look like rows" in warnings[0]


@pytest.mark.parametrize("cell", ['"tizas "blancas", 3 cajas"', r'"tizas \"blancas\", 3 cajas"'])
def test_quotes_that_were_not_doubled(save, messages, cell):
    assert messages(save("a.csv", f"id,text,aula\n1,{cell},B\n")) == ['tizas "blancas", 3 cajas']


def test_repeated_and_empty_headers_lose_no_cell(save, read):
    with pytest.raises(InputError, match=r"not plain.* are 'text', 'column 2', 'Text \(2\)'\.$"):
        read(path := save("a.csv", "text,,Text,\na,b,c,\n"))
    [text] = read(path, text_column="text", keep_columns=("column 2", "Text (2)"))
    assert (text.text, *text.kept.values()) == ("a", "b", "c")


def test_a_long_cell(save, messages):
    assert messages(save("a.csv", f'id,text\n1,"{"a, " * 100_000}b"\n')) == ["a, " * 100_000 + "b"]


def test_whatever_the_csv_module_writes_comes_back(save, messages):
    chance = random.Random(7)
    pieces = ["tizas", "3", ",", ", ", ";", '"', "\n", " ", "ñ", "|", "\t", "1,5", "'"]
    for _ in range(150):
        texts = [f"a {''.join(chance.choices(pieces, k=8))} z" for _ in range(chance.randint(1, 6))]
        columns = chance.choice([["text"], ["id", "text"], ["text", "id"]])
        file = io.StringIO()
        writer = csv.DictWriter(file, columns, extrasaction="ignore", delimiter=chance.choice(",;\t|"))
        writer.writeheader()
        writer.writerows({"id": number, "text": text} for number, text in enumerate(texts))
        assert messages(save("a.csv", file.getvalue())) == texts, file.getvalue()


def test_rows_come_before_the_file_has_been_read(save):
    path = save("a.csv", "id,text\n" + "1,tizas\n" * 5000 + '2,"unclosed\n')
    assert next(iter(read_texts(path))).text == "tizas"


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1250", "12 ołówki"),
        ("cp1250", "Prosím 12 tužek a 3 sešity, děkuji"),
        ("cp1251", "12 карандашей"),
        ("cp1252", "Mañana 3 m³ de arena"),
        ("cp1252", "Muñoz, Ordóñez y Yáñez"),
    ],
)
@pytest.mark.parametrize("plain_rows", [0, 2000])
def test_windows_encodings_are_told_apart(save, messages, encoding, words, plain_rows):
    content = "id;text\n" + "1;Send the usual order\n" * plain_rows + f"2;{words}\n"
    assert messages(save("a.csv", content, encoding))[-1] == words


def test_other_encodings_are_named(save, messages):
    assert messages(save("a.csv", "text\nдва мела\n", "cp1251"), encoding="windows-1251") == ["два мела"]
    with pytest.raises(InputError, match="utf-16-le"):
        messages(save("b.csv", "text\ntizas\n", "utf-16-le"))
    with pytest.raises(InputError, match="Unknown encoding"):
        messages(save("c.csv", "text\n"), encoding="base64")


def test_a_first_row_that_is_plainly_a_message(save, messages, warnings):
    path = save("a.csv", "Ana;Necesito 12 lápices para hoy\nLuis;Unas tizas de colores\n")
    assert messages(path) == ["Necesito 12 lápices para hoy", "Unas tizas de colores"]
    assert "--header" in warnings[0]


def test_under_a_lone_header_commas_need_no_space(save, messages):
    lines = ["Hola,necesito tizas", "Buenas,3 gomas"]
    assert messages(save("a.csv", "\n".join(["mensaje", *lines]))) == lines
