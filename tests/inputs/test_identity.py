from email.message import EmailMessage

import pytest

import cotejar
from tests.support import cli
from tests.support.orders import FIELDS, reader
from tests.support.tables import column

SAVED_BY_THE_FIRST_RELEASE = """\
_id,item,quantity,urgent,_key
same.html:1,gomas,4,false,t887ffd3d871516a7e473-b09809-763673bcf2
raised.html:1,tizas,5,false,t0cb2717663aa25079189-a8c346-74e1068629
quoted.eml:1,reglas,6,false,tcb201193bb1ae5102cab-100ef2-4f97183cff
polish.csv:2,folios,7,false,t9b6b6f30427bf565231c-a518a9-8b8e742d08
"""


def test_a_row_is_known_in_any_file_place_and_order_of_columns(save, read):
    monday = read(save("a.csv", "de,día,text\nAna,2,tizas\nLuis,2,tizas\nAna,3,tizas\nAna,2,tizas\n"))
    tuesday = read(save("b.jsonl", '{"Text": "gomas"}\n{"Text": "tizas ", "DIA": 2, "de": "Luis", "nota": ""}\n'))
    assert len({text.identity for text in monday + tuesday}) == 5
    assert tuesday[1].identity == monday[1].identity


def test_an_id_or_a_message_id_outlasts_a_change_of_words(save, read):
    rows = save("a.csv", "id,text\n7,tizas\n7,reglas\n"), save("b.csv", "id,text\n7,gomas\n")
    first, repeated, edited = read(*rows, id_column="id")
    assert first.identity == edited.identity != repeated.identity
    one, copy = read(
        save("a.eml", "Message-ID: <7@x>\n\ntizas"), save("b.eml", "Message-Id:\n 7@x\n\ntizas\n--\nLista")
    )
    assert one.identity == copy.identity


def test_identities_do_not_change_since_outputs_keep_them(save, read):
    texts = read(save("a.csv", "id,text\n7,la\u0301pices\n"), save("a.eml", "Message-ID: <7@x>\n\ntizas"))
    assert [text.identity for text in texts] == ["tc5d198ff1364afaca52a", "tc447cbdd1d5a7266549a"]


def test_repeats_are_counted_past_what_is_kept_in_memory(save, read):
    lines = ["a", *map(str, range(10_000)), *"bbabc"]
    assert len({text.identity for text in read(save("a.txt", "\n".join(lines)), read_as="lines")}) == len(lines)


def mail(hour, body, attached=None):
    message = EmailMessage()
    message["Message-ID"], message["From"] = "<scan@office>", "scanner@office"
    if hour:
        message["Date"] = f"Mon, 16 Mar 2026 {hour}:00 +0100"
    message.set_content(body)
    if attached:
        message.add_attachment(attached, filename="pedido.txt")
    return message.as_bytes()


@pytest.fixture
def append(server, tmp_path):
    """Gives the items that are saved and the number of texts that are held."""
    server.script(reader)

    def append(*args):
        done = cli.cotejar(
            "extract", *args, "--fields", FIELDS, "-o", "out.csv", "--append", *server.args, cwd=tmp_path
        )
        assert done.returncode == 0, done.stderr
        return column(tmp_path / "out.csv", "item"), column(tmp_path / "out.rejected.csv", "reason").count("duplicate")

    return append


@pytest.mark.parametrize("runs", [["a.eml b.eml", "b.eml a.eml"], ["a.eml", "b.eml", "b.eml"]])
def test_two_mails_that_share_a_message_id_are_both_saved_once(save, append, runs):
    save("a.eml", mail("09:00", "Adjunto", "Mandad 4 gomas"))
    save("b.eml", mail("10:00", "Adjunto", "Mandad 5 tizas"))
    *_, (items, held) = [append(*files.split(), "--attachments") for files in runs]
    assert (sorted(items), held) == (["gomas", "tizas"], 0)


def test_they_are_both_saved_from_python_and_known_again_in_a_mailbox(save, server, append, tmp_path):
    mails = mail("09:00", "Mandad 4 gomas", "Gracias"), mail("09:07", "Mandad 5 tizas", "Gracias")
    for name, content in zip(("a.eml", "b.eml"), mails, strict=True):
        done = cotejar.extract(cotejar.read_texts(save(name, content)), FIELDS, **server.options)
        done.save(tmp_path / "out.csv", append=True)
    save("all.mbox", b"".join(b"From scanner@office\n" + one for one in reversed(mails)))
    assert append("all.mbox") == (["gomas", "tizas"], 0)


@pytest.mark.parametrize("options", [[], ["--attachments"]])
def test_with_no_date_to_tell_them_apart_the_second_is_held(save, append, options):
    save("a.eml", mail(None, "Mandad 4 gomas", "Gracias"))
    save("b.eml", mail(None, "Mandad 5 tizas", "Gracias"))
    assert append("a.eml", "b.eml", *options) == (["gomas"], 1)


def test_a_document_that_the_first_release_read_otherwise_is_held(append, save):
    files = {
        "same.html": "<p>Mandad 4 gomas</p>",
        "raised.html": "<p>Mandad 5 tizas a 24<sup>50</sup></p>",
        "quoted.eml": "Content-Type: text/html\n\n<blockquote>Algo?</blockquote>Mandad 6 reglas",
        "polish.csv": "text\nMandad 7 folios i 12 ołówki\n",
        "new.html": "<p>Mandad 9 gomas</p>",
    }
    paths = [save(name, content, "cp1250") for name, content in files.items()]
    save("out.csv", SAVED_BY_THE_FIRST_RELEASE, "utf-8-sig")
    for _ in range(2):
        assert append(*paths) == (["gomas", "tizas", "reglas", "folios", "gomas"], 3)
