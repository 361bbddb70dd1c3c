import pypdf
import pytest

from cotejar import InputError
from tests.support.documents import drawn, lines, pdf_bytes, pdf_object

ROWS = [["Artículo", "Pedido", "Devuelto"], ["Tizas blancas", "12", "1"], ["Gomas", "150", "2"]]
TABLE = "Artículo\tPedido\tDevuelto\nTizas blancas\t12\t1\nGomas\t150\t2"


def cells(rows):
    return [(20 + 130 * x, 50 + 16 * y, cell) for y, row in enumerate(rows) for x, cell in enumerate(row) if cell]


@pytest.mark.parametrize("turn", [0, 90])
def test_a_table_drawn_by_columns_keeps_its_rows(save, messages, turn):
    page = [*lines("Albarán 7"), *sorted(cells(ROWS))]
    assert messages(save("a.pdf", pdf_bytes(drawn(page, turn=turn)))) == [f"Albarán 7\n{TABLE}"]


def test_an_empty_cell_keeps_its_column(save, messages):
    path = save("a.pdf", pdf_bytes(drawn(cells([*ROWS, ["Reglas", "", "5"]]))))
    assert messages(path) == [f"{TABLE}\nReglas\t\t5"]


def test_two_cells_do_not_become_one_number(save, messages):
    assert messages(save("a.pdf", pdf_bytes(drawn(cells([["Mesas", "2", "150,00"]]))))) == ["Mesas\t2\t150,00"]


PROSE = [(20 + 210 * x, 30 + 14 * y, f"esta es la línea {y} de la columna {x}") for x in (0, 1) for y in range(8)]
ADDRESSES = sorted(cells([["Papelería Sol", "Colegio Luna"], ["Calle Mayor", "Avenida Norte"]]))


@pytest.mark.parametrize("page", [lines("Hola,", "12  lápices"), PROSE, ADDRESSES, cells([*ROWS, ["Total", "", "3"]])])
def test_a_page_that_reads_right_as_drawn_stays_the_same_text(save, messages, page):
    path = save("a.pdf", pdf_bytes(drawn(page)))
    assert messages(path) == [pypdf.PdfReader(path).pages[0].extract_text().strip()]


def test_columns_of_prose_beside_a_table_are_not_mixed(save, messages):
    table = [(x, y + 130, cell) for x, y, cell in sorted(cells(ROWS))]
    [text] = messages(save("a.pdf", pdf_bytes(drawn([*PROSE, (20, 160, "Detalle"), *table], size=(420, 260)))))
    assert text == "\n".join([*(words for *_, words in PROSE), "Detalle", TABLE])


def form(*fields, listed=True):
    writer = drawn(lines("Pedido"), lines("Sigue"))
    widgets = []

    def add(field, parent=None):
        entries = {key: value for key, value in field.items() if key != "Kids"}
        link = writer._add_object(pdf_object(entries | ({"Parent": parent} if parent else {})))
        if "Kids" in field:
            link.update(pdf_object({"Kids": [add(kid, link) for kid in field["Kids"]]}))
        else:
            link.update(pdf_object({"Subtype": "/Widget", "Rect": [0, 0, 9, 9]}))
            widgets.append(link)
        return link

    tops = [add(field) for field in fields]
    writer.pages[1].update(pdf_object({"Annots": widgets}))
    writer.root_object.update(pdf_object({"AcroForm": {"Fields": tops if listed else []}}))
    return pdf_bytes(writer)


def typed(name, value):
    return {"FT": "/Tx", "T": name, "V": value}


@pytest.mark.parametrize("listed", [True, False])
def test_every_value_of_a_form_is_read(save, read, listed):
    fields = [
        *(typed("artículo", "tizas"), typed("cantidad", "3"), typed("artículo", "gomas"), typed("cantidad", "4")),
        {"FT": "/Tx", "T": "nota", "Kids": [{"V": "una"}, {"V": "otra"}]},
        {"T": "envío", "Kids": [typed("ciudad", "Soria")]},
        {"T": "factura", "Kids": [typed("ciudad", "León")]},
        {"FT": "/Ch", "T": "color", "V": "2", "Opt": [["1", "rojo"], ["2", "azul"]]},
        {"FT": "/Ch", "T": "días", "V": ["lunes", "martes"], "Opt": ["lunes", "martes", "jueves"]},
        {"FT": "/Btn", "T": "urgente", "V": "/On"},
        {"FT": "/Btn", "T": "regalo", "V": "/Off"},
        {"FT": "/Btn", "T": "pago", "Ff": 1 << 15, "Kids": [{"AS": "/Off"}, {"AS": "/tarjeta"}]},
        {"FT": "/Btn", "T": "imprimir", "Ff": 1 << 16},
        typed("vacío", ""),
    ]
    [text] = read(save("a.pdf", form(*fields, listed=listed)))
    assert text.text.split("\n")[4:] == [
        *("artículo: tizas", "cantidad: 3", "artículo: gomas", "cantidad: 4", "nota: una", "nota: otra"),
        *("envío.ciudad: Soria", "factura.ciudad: León", "color: azul", "días: lunes, martes"),
        *("urgente: Yes", "regalo: No", "pago: tarjeta"),
    ]
    assert [text.part_at(text.text.index(word)).page for word in ("Pedido", "Sigue", "azul")] == [1, 2, 2]


def test_a_form_of_text_fields_stays_the_same_text(save, messages):
    fields = typed("quién", "Ana "), *({"T": row, "Kids": [typed("n", value)]} for row, value in ("a3", "b4"))
    assert messages(save("a.pdf", form(*fields))) == ["Pedido\n\nSigue\n\nquién: Ana \nn: 3\nn.2: 4"]


def test_too_many_pages_are_refused(save, read):
    drawn(*[[]] * 2001).write(path := save("a.pdf", ""))
    with pytest.raises(InputError, match="over 2,000 pages"):
        read(path)


def test_what_is_typed_over_a_page_is_read(save, messages):
    writer = drawn(lines("Pedido:"))
    notes = [("/FreeText", 4, "12 lápices\rrojos"), ("/Text", 0, "mejor 15"), ("/Text", 2, "hidden"), ("/Link", 0, "x")]
    writer.pages[0].update(pdf_object({"Annots": [{"Subtype": a, "F": b, "Contents": c} for a, b, c in notes]}))
    assert messages(save("a.pdf", pdf_bytes(writer))) == ["Pedido:\n\nComment: 12 lápices\nrojos\nComment: mejor 15"]


def test_a_form_that_keeps_its_values_as_xfa(save, messages):
    writer, stream = drawn(lines("Please wait")), pypdf.generic.DecodedStreamObject()
    data = "<x:data><form><item>lápices</item><note/><quantity>12</quantity></form></x:data>"
    stream.set_data(f'<x:datasets xmlns:x="http://www.xfa.org/schema/xfa-data/1.0/">{data}</x:datasets>'.encode())
    writer.root_object.update(pdf_object({"AcroForm": {"Fields": [], "XFA": ["datasets", writer._add_object(stream)]}}))
    assert messages(save("a.pdf", pdf_bytes(writer))) == ["Please wait\n\nitem: lápices\nquantity: 12"]
