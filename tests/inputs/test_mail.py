import json
import re
from base64 import b64encode
from datetime import date
from email.message import EmailMessage

import pytest

from cotejar import InputError
from tests.support.cli import cotejar
from tests.support.orders import FIELDS, order

OPENING = "From ana@example.com Mon Jan  1 12:00:00 2024\n"


def mail(body="12 lápices", subject="Plástica", **content):
    message = EmailMessage()
    message["From"] = "Íñigo <i@example.com>"
    message["Subject"] = subject
    message["Date"] = "Mon, 01 Jan 2024 23:30:00 -0800"
    message.set_content(body, **content)
    return message


@pytest.mark.parametrize("charset", ["utf-8", "iso-8859-1", "utf-16"])
@pytest.mark.parametrize("ending", [b"\n", b"\r\n", b"\r"])
def test_a_mail_is_its_subject_and_text_on_the_senders_day(save, read, charset, ending):
    data = mail(charset=charset, cte="base64").as_bytes().replace(b"\n", ending)
    [text] = read(save("a.eml", data), keep_columns=("From", "date"))
    assert (text.id, text.reference_date) == ("a.eml:1", date(2024, 1, 1))
    assert text.text.startswith("Plástica\n\n12 lápices")
    assert text.kept == {"From": "Íñigo <i@example.com>", "date": "2024-01-01T23:30:00-08:00"}


def test_options_overrule_the_subject_and_the_date(save, read, messages):
    path = save("a.eml", mail().as_bytes())
    assert messages(path, text_column="text") == messages(path, keep_columns=("subject",)) == ["12 lápices"]
    assert messages(path, text_column="Asunto") == ["Plástica"]
    assert read(path, reference_date="2025-05-05")[0].reference_date == date(2025, 5, 5)


def test_html_is_read_only_where_there_is_no_plain_text(save, messages):
    both, blank = mail(), mail(" ")
    for message in (both, blank):
        message.add_alternative("<style>p{}</style><p>3&nbsp;tizas<br>hoy", subtype="html")
    assert messages(save("a.eml", both.as_bytes())) == ["Plástica\n\n12 lápices"]
    assert messages(save("b.eml", blank.as_bytes())) == ["Plástica\n\n3 tizas\nhoy"]


def test_attachments_are_announced_and_a_forwarded_mail_is_read(save, messages, warnings):
    message = mail("Te lo reenvío")
    message.add_attachment("4 gomas", filename="lista.txt")
    message.add_attachment(mail())
    assert messages(save("a.eml", message.as_bytes())) == ["Plástica\n\nTe lo reenvío\n\n12 lápices"]
    assert warnings == ["1 attachment was left unread: lista.txt (a.eml:1). Pass --attachments to read them."]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("header", ["", "Content-Type: text/plain; charset=nonsense\n", "Date: someday\n"])
def test_careless_mail(save, read, encoding, header):
    [text] = read(save("a.eml", f'From: "<@\nSubject: Año\n{header}\n12 lápices', encoding))
    assert (text.text, text.reference_date) == ("Año\n\n12 lápices", None)


def test_a_mailbox_splits_only_between_mails(save, read):
    first = "Subject: a\n\nFrom Monday at 10:30 on\nwe need chalk\n>From here\n\n"
    texts = read(save("a.mbox", OPENING + first + OPENING + "Subject: b\n\n" + OPENING + "Subject: c\n\nend"))
    assert [(text.id, text.text) for text in texts] == [
        ("a.mbox:1", "a\n\nFrom Monday at 10:30 on\nwe need chalk\nFrom here"),
        ("a.mbox:2", "b"),
        ("a.mbox:3", "c\n\nend"),
    ]


def test_what_is_not_mail(save, read):
    with pytest.raises(InputError, match="headers"):
        read(save("a.mbox", "3 tizas\n4 gomas\n"))
    with pytest.raises(InputError, match="nested"):
        read(save("a.eml", "Content-Type: message/rfc822\n\n" * 2000))


@pytest.mark.parametrize(
    ("plain", "html", "best"),
    [
        ("Este mensaje necesita un lector con HTML.", "<p>12 lápices", "12 lápices"),
        ("Pedido: 12 lápices y", "<p>Pedido: 12 lápices y<br>3 tizas", "Pedido: 12 lápices y\n3 tizas"),
        ("Quiero 12 lápices rojos", "<p>Quiero 15 lápices rojos", "Quiero 15 lápices rojos"),
        ("Son *12* lápices <https://example.com/7>", "<p>Son <b>12</b> lápices", None),
        ("- tizas\n- gomas", "<ol><li>tizas<li>gomas</ol>", None),
        ("Quiero 12 lápices", "<p>Ver en el navegador", None),
    ],
)
def test_the_best_alternative_is_read(save, messages, plain, html, best):
    message = mail(plain)
    message.add_alternative(html, subtype="html")
    assert messages(save("a.eml", message.as_bytes()), text_column="text") == [best or plain]


@pytest.mark.parametrize(
    ("parameters", "body", "text"),
    [
        ("", "Son 12 \nlápices\n From Ana\n-- \nAna", "Son 12 lápices\nFrom Ana\n-- \nAna"),
        ("; DelSp=Yes", "Son 1 \n2 lá \npices  \nrojos", "Son 12 lápices rojos"),
        ("", "Sí \n> son \n> 12 \n>> tizas", "Sí \n> son 12 \n>> tizas"),
    ],
)
def test_flowed_lines_are_joined(save, messages, parameters, body, text):
    data = f"Content-Type: text/plain; charset=utf-8; format=Flowed{parameters}\n\n{body}".replace("\n", "\r\n")
    assert messages(save("a.eml", data)) == [text]


@pytest.mark.parametrize(
    ("label", "codec", "words"),
    [
        ("gb2312", "gbk", "朱镕基"),
        ("iso-8859-8-i", "iso8859-8", "שלום"),
        ("ks_c_5601-1987", "cp949", "똠방"),
        ("latin1", "cp1252", "12 €"),
        ("x-sjis", "cp932", "①個"),
        ("iso-2022-kr", "iso2022_kr", "연필"),
    ],
)
def test_a_charset_means_what_browsers_take_it_to(save, messages, warnings, label, codec, words):
    data = b64encode(words.encode(codec)).decode()
    headers = f"Date: 2 Mar 2026 9:00 +0100\nSubject: =?{label}?B?{data}?=\nContent-Type: text/plain; charset={label}"
    assert messages(save("a.eml", f"{headers}\nContent-Transfer-Encoding: base64\n\n{data}")) == [f"{words}\n\n{words}"]
    assert not warnings


@pytest.mark.parametrize(
    ("header", "subject"),
    [
        ("Re: =?utf-8?Q?12_l=C3?=\n =?UTF-8?B?oXBpY2Vz?= ya", "Re: 12 lápices ya"),
        ("=?gb2312?B?1uzp?= =?gb2312?B?Rrv5?=", "朱镕基"),
        ("año =?utf-8*es?q?n=C3=BAm?= =?iso-8859-1?q?_ca=F1a?=", "año núm caña"),
        ("=?nonsense?q?a=F1o?= y =?utf-8?b?A?=", "año y =?utf-8?b?A?="),
    ],
)
def test_encoded_words(save, messages, header, subject):
    assert messages(save("a.eml", f"Subject: {header}\n\n")) == [subject]


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("24<sup>50</sup> €", "24.50 €"),
        ("<b>24</b><sup><b>,50</b></sup>", "24.50"),
        ('$1,299<span style="vertical-align: super">99</span>', "$1,299.99"),
        ("1.299€<sup>00</sup>", "1.299,00€"),
        ("24,<sup>50</sup> y 24,5<sup>1</sup>", "24,50 y 24,5^1"),
        ("10<sup>3</sup> m<sup>2</sup>, 1<sup>st</sup>, H<sub>2</sub>O", "10^3 m2, 1st, H2O"),
        ("2<sup>1</sup>/<sub>2</sub> y <sup>1</sup>24", "2 1/2 y 1 24"),
        ("Sí<blockquote>3 tizas<br>hoy<blockquote><p>no</blockquote></blockquote>5", "Sí\n> 3 tizas\n> hoy\n>> no\n5"),
        ('Quiero:<blockquote style="margin:0 0 0 40px;border:none">3 tizas</blockquote>', "Quiero:\n3 tizas"),
    ],
)
def test_html_keeps_what_its_layout_says(save, messages, html, text):
    assert messages(save("a.eml", mail(html, subtype="html").as_bytes()), text_column="text") == [text]


@pytest.mark.parametrize(("record", "is_saved"), [(order("tizas", 3), True), (order("lápices", 12), False)])
def test_an_order_under_a_quotation_is_the_senders_own(save, server, record, is_saved):
    html = "<div>El 2 mar 2026, Luis escribió:</div><blockquote>Mandad 12 lápices</blockquote><p>Mandad 3 tizas"
    path = save("a.eml", mail(html, subject="Re: pedido", subtype="html").as_bytes())
    server.script(lambda _: record)
    done = cotejar("extract", path, "--fields", FIELDS, *server.args, "-o", "o.json", cwd=path.parent)
    assert (done.returncode, bool(json.loads((path.parent / "o.json").read_bytes()))) == (0, is_saved)


@pytest.mark.parametrize("padded", [rb"(?<=[^\n])\n", rb"\n"], ids=["lines with words", "all lines"])
@pytest.mark.parametrize("encoding", ["base64", "quoted-printable"])
def test_spaces_at_the_ends_of_lines_change_nothing(save, messages, encoding, padded):
    body, message = "Pedido: " + "12345 lápices, " * 12 + "gracias", EmailMessage()
    message.set_content(body, cte=encoding)
    message.add_attachment("4 gomas añil", filename="más.txt", cte=encoding)
    path = save("a.eml", re.sub(padded, b" \n", message.as_bytes()))
    assert messages(path, attachments=True) == [f"{body}\n\n[más.txt]\n4 gomas añil"]


def test_a_forwarded_mail_in_base64_is_read(save, messages):
    top = b"Subject: Fwd\nContent-Type: message/rfc822\nContent-Transfer-Encoding: base64\n\n"
    assert messages(save("a.eml", top + b64encode(mail().as_bytes()))) == ["Fwd\n\n12 lápices"]
