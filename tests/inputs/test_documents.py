import sys

import docx
import pypdf
import pytest
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

from cotejar import InputError


def names(**entries):
    return DictionaryObject(
        {
            NameObject(f"/{key}"): NameObject(value) if isinstance(value, str) else value
            for key, value in entries.items()
        }
    )


def pdf(path, *pages, password=None):
    writer = pypdf.PdfWriter()
    font = names(Type="/Font", Subtype="/Type1", BaseFont="/Helvetica", Encoding="/WinAnsiEncoding")
    for text in pages:
        page = writer.add_blank_page(300, 300)
        content = DecodedStreamObject()
        content.set_data(f"BT /F1 12 Tf 20 200 Td ({text}) Tj ET".encode("cp1252"))
        page.replace_contents(content)
        page.update(names(Resources=names(Font=names(F1=font))))
    if password:
        writer.encrypt(password)
    writer.write(path)
    return path


def test_a_pdf_is_one_text(tmp_path, read, warnings):
    [text] = read(pdf(tmp_path / "a.pdf", "12 lápices", "", "3 tizas"))
    assert (text.id, text.text) == ("a.pdf:1", "12 lápices\n\n3 tizas")
    assert "no text on page 2" in warnings[0]


def test_a_scan_is_an_empty_text_and_is_announced(tmp_path, messages, warnings):
    assert messages(pdf(tmp_path / "a.pdf", "")) == [""]
    assert "OCR" in warnings[0]


def test_documents_that_cannot_be_opened(tmp_path, save, read):
    with pytest.raises(InputError, match="password"):
        read(pdf(tmp_path / "a.pdf", "tizas", password="x"))
    for name in ("b.pdf", "b.docx"):
        with pytest.raises(InputError, match="damaged"):
            read(save(name, "tizas"))


def test_a_missing_extra_is_named(tmp_path, read, monkeypatch):
    path = pdf(tmp_path / "a.pdf", "tizas")
    monkeypatch.setitem(sys.modules, "pypdf", None)
    with pytest.raises(InputError, match=r"cotejar\[documents\]"):
        read(path)


def test_a_word_document_in_reading_order_with_its_changes_accepted(tmp_path, messages):
    document = docx.Document()
    document.sections[0].header.paragraphs[0].text = "Colegio"
    paragraph = document.add_paragraph("Pedimos ")
    for change, tag, text in [("del", "delText", "20"), ("ins", "t", "12")]:
        markup = f"<w:{change} {docx.oxml.ns.nsdecls('w')}><w:r><w:{tag}>{text}</w:{tag}></w:r></w:{change}>"
        paragraph._p.append(docx.oxml.parse_xml(markup))
    for cell, text in zip(document.add_table(1, 2).rows[0].cells, ["lápices", "rojos"], strict=True):
        cell.text = text
    document.add_paragraph("Gracias")
    document.save(tmp_path / "a.docx")
    assert messages(tmp_path / "a.docx") == ["Colegio\n\nPedimos 12\nlápices\trojos\nGracias"]


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<script>x</script><p>12 <b>l&aacute;pices</b><p>mañana", "12 lápices\nmañana"),
        ("<table><tr><td>lápices<br>rojos<td>12<tr><td>gomas<td>3</table>", "lápices\nrojos | 12\ngomas | 3"),
        ("<html><body><p>a</p></body></html><p>b", "a\nb"),
        pytest.param("<div>" * 300 + "deep", "deep", id="deep"),
        ("<!-- nothing -->", ""),
    ],
)
def test_html(save, messages, html, text):
    assert messages(save("a.html", html, "cp1252")) == [text]


def test_html_too_deep_to_read_is_refused_and_not_cut(save, read):
    with pytest.raises(InputError, match="nested too deeply"):
        read(save("a.html", "<div>" * 5000 + "tizas"))
