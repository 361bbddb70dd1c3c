import io
import zipfile
from base64 import b64encode
from email.message import EmailMessage

import compressed_rtf
import docx
import openpyxl
import pytest
from asn1crypto.cms import ContentInfo

from cotejar import InputError
from tests.support.documents import drawn, lines, pdf_bytes, picture_bytes, scanned
from tests.support.outlook import compound_file, message

INVOICE = pdf_bytes(drawn(lines("Factura 7"), lines("Total 18,50")))


def mail(*files, body="Va adjunto", subject="Pedido"):
    made = EmailMessage()
    made["Subject"], made["Date"] = subject, "2 Mar 2026 09:00:00 +0100"
    made.set_content(body)
    for name, data in files:
        kind = {"maintype": "application", "subtype": "octet-stream"} if isinstance(data, bytes) else {}
        made.add_attachment(data, filename=name, **kind)
    return made


def saved(document):
    document.save(file := io.BytesIO())
    return file.getvalue()


def zipped(files):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return file.getvalue()


def places(text, *words):
    parts = (text.part_at(text.text.index(word)) for word in words)
    return [part and (part.file, part.page) for part in parts]


def test_each_kind_of_attachment_is_read_with_its_mail_under_its_name(save, read, warnings):
    letter, book = docx.Document(), openpyxl.Workbook()
    letter.add_paragraph("3 reglas")
    book.active.append(["tizas", None, 5])
    book.create_sheet("Precios").append(["secreto"])
    book["Precios"].sheet_state = "hidden"
    files = [
        ("factura nº 7.pdf", INVOICE),
        ("carta.docx", saved(letter)),
        ("lista.xlsx", saved(book)),
        ("foto", picture_bytes(scanned(lines("Faltan 9 carpetas")))),
        ("notas.csv", "año;4 cuadernos".encode("cp1252")),
        ("otro.eml", mail(("más.txt", "6 pinceles"), body="2 gomas", subject="De Luis")),
        ("todo.zip", zipped({"a/b.html": "<p>8 folios", "__MACOSX/._b.html": "x"})),
    ]
    [text] = read(save("a.eml", mail(*files).as_bytes()), attachments=True)
    assert text.text.startswith(
        "Pedido\n\nVa adjunto\n\n[factura nº 7.pdf]\nFactura 7\n\nTotal 18,50\n\n[carta.docx]\n"
    )
    words = "Va adjunto", "18,50", "3 reglas", "tizas\t\t5", "9 carpetas", "año;4", "De Luis", "6 pinceles", "8 folios"
    assert places(text, *words) == [
        *(None, ("factura nº 7.pdf", 2), ("carta.docx", None), ("lista.xlsx", None), ("foto", 1)),
        *(("notas.csv", None), ("otro.eml", None), ("más.txt", None), ("todo.zip/a/b.html", None)),
    ]
    assert ("secreto" in text.text, warnings) == (False, [])


def test_unread_attachments_are_counted_over_the_whole_run(save, read, read_new, warnings):
    signed = mail(("c.pdf", INVOICE))
    signed.add_attachment(b"x", maintype="application", subtype="pkcs7-signature", filename="smime.p7s")
    folder = save("in/a.eml", mail(("a.pdf", INVOICE), ("b.pdf", INVOICE)).as_bytes()).parent
    save("in/b.eml", signed.as_bytes())
    identities = [text.identity for text in read(folder)]
    [warning] = warnings
    assert warning.startswith("3 attachments were left unread: a.pdf (a.eml:1), b.pdf (a.eml:1), c.pdf (b.eml:1).")
    assert [text.identity for text in read(folder, attachments=True)] == identities
    assert [text.text for text in read_new(folder, attachments=True, known=identities)] == ["", ""]


def test_an_attachment_that_cannot_be_read_is_named_and_stops_nothing(save, messages, warnings):
    nested = b"tizas"
    for _ in range(8):
        nested = zipped({"z.zip": nested})
    files = ("roto.pdf", INVOICE[:200]), ("audio.opus", b"OggS\0\0"), ("z.zip", nested), ("a.txt", "4 gomas")
    path = save("a.eml", mail(*files).as_bytes())
    assert messages(path, attachments=True) == ["Pedido\n\nVa adjunto\n\n[a.txt]\n4 gomas"]
    for warning, cause in zip(warnings, ["roto.pdf is damaged", "audio.opus is of a kind", "5 levels"], strict=True):
        assert warning.startswith("a.eml:1: an attachment is not read.")
        assert cause in warning


def test_an_archive_is_refused_by_what_it_declares(save, read, messages, warnings):
    data = bytearray(zipped({"chat.txt": "x"}))
    size = data.index(b"PK\x01\x02") + 24
    huge = bytes(data[:size] + (300 << 20).to_bytes(4, "little") + data[size + 4 :])
    with pytest.raises(InputError, match="unpacks to over 256 MB"):
        read(save("a.zip", huge))
    assert messages(save("a.eml", mail(("a.zip", huge)).as_bytes()), attachments=True) == ["Pedido\n\nVa adjunto"]
    assert "256 MB unpacked" in warnings[0]
    data[-12:-10] = b"\xff\xff"
    with pytest.raises(InputError, match="over 50,000 files"):
        read(save("b.zip", bytes(data)))


SUBJECT, BODY = 0x0037001F, 0x1000001F
HEADERS = "From: Ana <ana@example.com>\r\nDate: Mon, 2 Mar 2026 23:30:00 -0800\r\nMessage-ID: <7@example.com>\r\n\r\n"


@pytest.mark.parametrize("name", ["a.msg", "export"])
def test_an_outlook_mail_reads_like_the_same_eml(save, read, name):
    data = compound_file(message({SUBJECT: "Año", BODY: "12 lápices\r\nGracias\r\n", 0x007D001F: HEADERS}))
    eml = save("a.eml", f"Subject: Año\r\n{HEADERS}12 lápices\r\nGracias")
    ours, theirs = (
        (t.text, t.reference_date, t.kept, t.identity) for t in read(save(name, data), eml, keep_columns=("from",))
    )
    assert ours == theirs


def test_an_outlook_mail_from_a_colleague_with_a_file_and_a_mail_attached(save, read):
    noon = (1772452800 + 11644473600) * 10**7
    inner = message({SUBJECT: "De Luis", BODY: "2 gomas"}, header=24)
    own = {0x0037001E: "Заказ".encode("cp1251"), 0x3FFD0003: 1251, 0x00390040: noon, BODY: "Va adjunto"}
    own |= {0x0C1A001F: "Ana", 0x0C1F001F: "/O=EXCHANGE/CN=ANA", 0x5D01001F: "ana@example.com"}
    data = message(
        own, {0x3707001F: "f.pdf", 0x37010102: INVOICE + bytes(5000)}, {0x3001001F: "Otro", 0x3701000D: inner}
    )
    [text] = read(save("a.msg", compound_file(data)), attachments=True, keep_columns=("from",))
    assert text.text == "Заказ\n\nVa adjunto\n\n[f.pdf]\nFactura 7\n\nTotal 18,50\n\n[Otro]\nDe Luis\n\n2 gomas"
    assert (text.kept["from"], f"{text.reference_date:%Y-%m}") == ("Ana <ana@example.com>", "2026-03")


@pytest.mark.parametrize(
    "body",
    [
        {0x10130102: "<p>12 lápices</p>".encode(), 0x3FDE0003: 65001},
        {0x10090102: compressed_rtf.compress(rb"{\rtf1\ansi\ansicpg1252 12 l\'e1pices\par}")},
        {0x1000001E: "12 lápices\0".encode("cp1252")},
    ],
)
def test_an_outlook_body_in_any_of_its_forms(save, messages, body):
    assert messages(save("a.msg", compound_file(message(body)))) == ["12 lápices"]


@pytest.mark.parametrize(
    ("page", "charset", "words", "text"),
    [
        (65001, 0, rb"l\'c3\'a1pices", "lápices"),
        (65001, 0, "lápices".encode(), "lápices"),
        (65001, 0, rb"l\'e1pices", "lápices"),
        (1250, 238, rb"o\'b3\'f3wki", "ołówki"),
        (1250, 238, "ołówki".encode("cp1250"), "ołówki"),
        (1252, 204, rb"\'ec\'e5\'eb", "мел"),
    ],
)
def test_an_rtf_body_is_read_in_its_code_page(save, messages, page, charset, words, text):
    rtf = rb"{\rtf1\ansi\ansicpg%d{\fonttbl{\f0\fswiss\fcharset%d Arial;}}\f0 %b\par}" % (page, charset, words)
    assert messages(save("a.msg", compound_file(message({0x10090102: compressed_rtf.compress(rtf)})))) == [text]


@pytest.mark.parametrize("is_opaque", [False, True])
def test_a_signed_mail_gives_its_body_and_its_files(save, messages, warnings, is_opaque):
    content = mail(("f.pdf", INVOICE)).as_bytes()
    if is_opaque:
        signed = {"version": "v1", "digest_algorithms": [], "signer_infos": []}
        signed["encap_content_info"] = {"content_type": "data", "content": content}
        kind, data = "application/pkcs7-mime", ContentInfo({"content_type": "signed_data", "content": signed}).dump()
        eml = f"Content-Type: {kind}\nContent-Transfer-Encoding: base64\n\n".encode() + b64encode(data)
    else:
        kind = "multipart/signed"
        parts = b"--b\n%b\n--b\nContent-Type: application/pkcs7-signature\n\nx\n--b--\n" % content
        eml = data = b"Content-Type: multipart/signed; boundary=b\n\n" + parts
    wrapped = {0x3707001F: "smime.p7m", 0x370E001F: kind, 0x37010102: data}
    bodies = {"a.msg": {}, "b.msg": {BODY: "Va adjunto\r\n"}}
    paths = [save("a.eml", eml), *(save(name, compound_file(message(one, wrapped))) for name, one in bodies.items())]
    assert messages(*paths, attachments=True) == ["Va adjunto\n\n[f.pdf]\nFactura 7\n\nTotal 18,50"] * 3
    assert messages(paths[1]) == ["Va adjunto"]
    assert warnings[-1].startswith("1 attachment was left unread: f.pdf")


def test_raised_cents_in_word(save, messages):
    letter = docx.Document()
    letter.add_paragraph("Total 24").add_run("50").font.superscript = True
    assert messages(save("a.docx", saved(letter))) == ["Total 24.50"]
