import zipfile
from datetime import date

import pytest

from cotejar import InputError
from tests.support.documents import drawn, lines, pdf_bytes

ANDROID_ES = """\
25/3/26, 9:00 - Los mensajes y las llamadas están cifrados de extremo a extremo. Más información
25/3/26, 9:01 - Ana cambió el nombre del grupo a "Pedidos: marzo"
25/3/26, 9:05 - Ana: Hola
25/3/26, 9:06 - Ana: <Multimedia omitido>
25/3/26, 9:07 - Ana: necesito:
12 lápices

Nota: rojos <Se editó este mensaje.>
25/3/26, 9:08 - Luis se unió usando el enlace de invitación
25/3/26, 9:08 - +34 600 11 22 33: 3 tizas
25/3/26, 9:09 - +34 600 11 22 33: Se eliminó este mensaje.
25/3/26, 12:30 - +34 600 11 22 33: 4 gomas
"""
ANDROID_EN = """\
3/25/26, 9:00\u202fAM - Messages and calls are end-to-end encrypted. Tap to learn more.
3/25/26, 9:05\u202fAM - Ana: Hola
3/25/26, 9:07\u202fAM - Ana: IMG-20260325-WA0001.jpg (file attached)
necesito:
12 lápices

Nota: rojos
3/25/26, 9:08\u202fAM - +34 600 11 22 33: 3 tizas <This message was edited>
3/25/26, 9:09\u202fAM - Luis: Missed voice call
3/25/26, 12:30\u202fPM - +34 600 11 22 33: 4 gomas
"""
IPHONE_ES = """\
[25/3/26, 9:00:01 a.\xa0m.] Pedidos: \u200eLos mensajes y las llamadas están cifrados de extremo a extremo.\r
[25/3/26, 9:01:00 a.\xa0m.] Luis: \u200eAna añadió a Luis\r
[25/3/26, 9:05:00 a.\xa0m.] ~\u202fAna: Hola\r
\u200e[25/3/26, 9:06:10 a.\xa0m.] ~\u202fAna: \u200eimagen omitida\r
[25/3/26, 9:07:00 a.\xa0m.] ~\u202fAna: necesito:
12 lápices

Nota: rojos \u200e<Se editó este mensaje.>\r
[25/3/26, 9:08:00 a.\xa0m.] \u202a+34\xa0600\xa011\xa022\xa033\u202c: 3 tizas\r
[25/3/26, 12:30:00 p.\xa0m.] \u202a+34\xa0600\xa011\xa022\xa033\u202c: 4 gomas\r
"""
IPHONE_EN = """\
[25/03/2026, 09:05:00] Ana: Hola \u200eimage omitted
[25/03/2026, 09:07:00] Ana: necesito:
12 lápices

Nota: rojos
[25/03/2026, 09:07:30] Ana: \u200eThis message was deleted.
[25/03/2026, 09:08:00] +34 600 11 22 33: 3 tizas
\u200e[25/03/2026, 09:09:00] Luis: a.pdf • \u200e2 pages \u200edocument omitted
[25/03/2026, 12:30:00] +34 600 11 22 33: 4 gomas
"""


def zipped(path, files):
    path.parent.mkdir(exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return path


@pytest.mark.parametrize("chat", [ANDROID_ES, ANDROID_EN, IPHONE_ES, IPHONE_EN], ids=range(4))
def test_every_export_gives_the_same_texts(save, read, tmp_path, warnings, chat):
    text, archive = save("a/chat.txt", chat), zipped(tmp_path / "b/x.zip", {"notas.txt": "x", "_chat.txt": chat})
    for given in (text, text.parent, archive, archive.parent, save("chat", chat, "utf-16")):
        assert [(*one.kept.values(), one.text) for one in read(given, keep_columns=("remitente", "date"))] == [
            ("Ana", "2026-03-25T09:05:00", "Hola\nnecesito:\n12 lápices\n\nNota: rojos"),
            ("+34 600 11 22 33", "2026-03-25T09:08:00", "3 tizas"),
            ("+34 600 11 22 33", "2026-03-25T12:30:00", "4 gomas"),
        ]
    assert "is not in this export" in warnings[0]
    assert read(text)[2].identity == read(save("other.txt", ANDROID_ES))[2].identity


@pytest.mark.parametrize(
    ("stamps", "words", "day", "is_told"),
    [
        (["2/3/26, 9:05"], "quiero una caja de tizas", date(2026, 3, 2), True),
        (["02/03/2026, 09:05"], "chalk", date(2026, 3, 2), True),
        (["2/3/26, 9:05 AM"], "chalk", date(2026, 2, 3), True),
        (["2/3/26, 9:05 AM", "1/4/26, 9:05 AM"], "chalk", date(2026, 3, 2), False),
        (["2026-03-02, 9:05 a.m."], "chalk", date(2026, 3, 2), False),
    ],
)
def test_the_order_of_dates_where_no_day_shows_it(save, read, warnings, stamps, words, day, is_told):
    path = save("a.txt", "".join(f"{stamp} - Ana: {words}\n" for stamp in stamps))
    assert (read(path)[0].reference_date, any("--date-order" in warning for warning in warnings)) == (day, is_told)


@pytest.mark.parametrize("stamp", ["2/3/26, 9:05", "02/03/2026, 9:05 AM"])
def test_dates_that_nothing_settles_need_the_option(save, read, stamp):
    path = save("a.txt", f"{stamp} - Ana: the chalk, please")
    with pytest.raises(InputError, match=r"could be 2026-03-02 or 2026-02-03.*--date-order"):
        read(path)
    assert read(path, date_order="mdy")[0].reference_date == date(2026, 2, 3)


def test_a_burst_that_goes_on_in_the_next_export_adds_only_its_rest(save, read, read_new):
    monday = "25/3/26, 9:05 - Ana: 12 lápices\n"
    tuesday = save("b.txt", monday + "25/3/26, 9:06 - Ana: y 3 tizas\n26/3/26, 9:05 - Ana: 12 lápices\n")
    known = {text.identity for text in read(save("a.txt", monday))}
    new = read_new(tuesday, known=known)
    assert [(text.text, text.identity in known) for text in new] == [("y 3 tizas", False), ("12 lápices", False)]
    assert [text.identity for text in read(tuesday)] == [text.identity for text in new]
    assert [text.text for text in read(tuesday, since="26/3/2026")] == ["12 lápices"]


def test_the_files_of_an_export_are_attachments(tmp_path, messages, warnings):
    chat = "25/3/26, 9:05 - Ana: pedido.pdf (archivo adjunto)\npedido.pdf\n25/3/26, 9:06 - Luis: vale\n"
    path = zipped(tmp_path / "a.zip", {"Chat.txt": chat, "pedido.pdf": pdf_bytes(drawn(lines("3 tizas")))})
    assert messages(path, attachments=True) == ["[pedido.pdf]\n3 tizas", "vale"]
    assert messages(path) == ["vale"]
    assert warnings[0].startswith("1 attachment was left unread: pedido.pdf")


def test_what_is_no_chat(save, read, messages, tmp_path):
    log = save("a.txt", "[2026-03-25 09:05:00] INFO: 3 tizas\n25/3/26 9:05 - Ana: gomas\n")
    assert len(messages(log, read_as="lines")) == len(messages(log)) == 2
    with pytest.raises(InputError, match="not a chat"):
        read(log, read_as="chat")
    with pytest.raises(InputError, match="Unpack it"):
        read(zipped(tmp_path / "a.zip", {"a.txt": "3 tizas"}))


def said(texts):
    return [(text.kept["sender"], text.reference_date.day, text.text) for text in texts]


@pytest.mark.parametrize("name", ['Bar "La Plaza"', "Bar «La Plaza»", "“El Rubio”", 'Tubos 3"'])
@pytest.mark.parametrize("stamp", ["25/3/26, 9:05 - ", "[25/3/26, 9:05:00] "])
def test_a_name_may_hold_quote_marks(save, read, name, stamp):
    assert said(read(save("a.txt", f'{stamp}{name}: 4 de 2"\n'), keep_columns=("sender",))) == [(name, 25, '4 de 2"')]


def test_an_iphones_locations_and_polls_are_read_and_its_notices_counted(save, messages, warnings):
    chat = """\
[25/3/26, 9:00:00] Ana: \u200eAna es un contacto.
[25/3/26, 9:05:00] Ana: 3 sillas aquí
\u200e[25/3/26, 9:05:10] Ana: \u200eUbicación: https://maps.google.com/?q=40.4,-3.7
[25/3/26, 9:06:00] Luis: \u200ePOLL:
Chairs?
\u200eOPTION: 12 (2 votes)
[25/3/26, 9:07:00] Luis: \u200eLuis changed the group name to “Pedidos: marzo”
[25/3/26, 9:08:00] Luis: \u200eVoice call, \u200e3 min
"""
    assert messages(save("a.txt", chat)) == [
        "3 sillas aquí\nUbicación: https://maps.google.com/?q=40.4,-3.7",
        "POLL:\nChairs?\nOPTION: 12 (2 votes)",
    ]
    assert warnings == ["a.txt: 3 notice(s) by WhatsApp itself left out, at line 1, 7, 8."]


@pytest.mark.parametrize(
    "own",
    [
        "20/3/26 10:00 - 12 sillas\n21/3/26 10:00 - 3 mesas",
        "20/3/26, 10:00 - 12 sillas",
        "25/3/26, 10:00 - 12 sillas",
        "25/3/26, 10:00 - Luis recoge 12 sillas",
        "31/2/26, 10:00 - 12 sillas",
        "28/3/26, 10:00 - call before, 12 sillas",
        "28/3/26 10:00 - Entrega: 12 sillas",
        "28/3/26, 10:00 - Entrega: 12 sillas\n29/3/26, 10:00 - Recogida: 12 sillas",
        "[20/3/26, 10:00] Luis: 12 sillas",
        "[3/20/26, 10:00:00 AM] Luis: 12 sillas",
        "20/3/26, 10:00 - Luis: 12 sillas\n20/3/26, 10:01 - Eva: y 2 mesas",
        "25/3/26, 9:00 - Luis: 2 gomas",
    ],
)
def test_a_line_that_only_looks_like_a_message_stays_in_its_own(save, read, warnings, own):
    chat = f"25/3/26, 9:00 - Luis: 2 gomas\n25/3/26, 9:05 - Ana: mirad\n{own}\ngracias\n26/3/26, 8:00 - Luis: vale\n"
    assert said(read(save("a.txt", chat), keep_columns=("sender",))) == [
        ("Luis", 25, "2 gomas"),
        ("Ana", 25, f"mirad\n{own}\ngracias"),
        ("Luis", 26, "vale"),
    ]
    assert "pasted into the message above, at line 3" in warnings[0]


@pytest.mark.parametrize("pasted", ["20/3/26, 10:00 - Luis: 12 sillas", "22/3/26, 10:00 - Luis: 2 mesas"])
def test_a_newcomer_may_paste_a_line_from_days_before(save, read, pasted):
    chat = f"20/3/26, 10:00 - Luis: 12 sillas\n25/3/26, 9:05 - Ana: mirad\n{pasted}\n25/3/26, 9:06 - Ana: eso\n"
    texts = read(save("a.txt", chat), keep_columns=("sender",))
    assert said(texts) == [("Luis", 20, "12 sillas"), ("Ana", 25, f"mirad\n{pasted}\neso")]


def test_a_message_that_came_late_and_a_second_export_keep_their_senders(save, read):
    chat = "25/3/26, 9:05 - Ana: 3 tizas\n25/3/26, 8:40 - Luis: 2 gomas\n" + IPHONE_ES.replace("25/3", "14/3")
    assert [one[:2] for one in said(read(save("a.txt", chat), keep_columns=("sender",)))[:3]] == [
        ("Ana", 25),
        ("Luis", 25),
        ("Ana", 14),
    ]


def test_an_output_of_the_first_version_gains_only_what_it_lacked(save, read, read_new):
    ana = "25/3/26, 9:05 - Ana: 3 tizas\n", "25/3/26, 9:07 - Ana: y 2 gomas\n"
    known = {"tf3ef4ff46758e8152d9e"}  # the two lines of Ana's, as one text
    texts = read_new(save("a.txt", '25/3/26, 9:06 - Bar "Sol": 4 sillas\n'.join(ana)), known=known)
    assert [text.text for text in texts if text.identity not in known] == ["4 sillas"]
    assert [text.identity for text in read(save("b.txt", "".join(ana)))] == [*known]


def test_a_damaged_export_in_a_folder_is_named(save, read):
    [text] = read(save("in/chat.zip", b"PK\x03\x04").parent)
    assert text.fault == "chat.zip is damaged or incomplete."


def test_a_notice_stays_out_of_a_chat_whose_days_read_the_same_either_way(save, messages):
    chat = "3/3/26, 10:00 - Ana: 12 sillas\n4/3/26, 9:00 - Ana añadió a Luis\n4/4/26, 10:00 - Luis: 3 mesas\n"
    assert messages(save("chat.txt", chat)) == ["12 sillas", "3 mesas"]
