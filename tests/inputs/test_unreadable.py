"""What can't be read is rejected by name, and what was read is kept."""

import json
from email.message import EmailMessage

import pytest

from cotejar import read_texts
from tests.support.cli import cotejar
from tests.support.documents import drawn, lines, pdf_bytes
from tests.support.imap import scripted_imap
from tests.support.orders import FIELDS, reader


def mail(number):
    return f"Message-ID: <{number}@example.com>\nDate: 2 Mar 2026 09:00 +0100\n\nMandad {number} gomas".encode()


@pytest.fixture
def imap(tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
    monkeypatch.setenv("COTEJAR_IMAP_TOKEN", "hunter2")
    with scripted_imap(tmp_path / "authority.pem") as imap:
        imap.mails = {number: mail(number) for number in (2, 3, 4, 5)}
        yield imap


@pytest.fixture
def append(server, tmp_path):
    """Gives the command's result, the quantities in the output and the rejects."""
    server.script(reader)

    def append(*inputs):
        done = cotejar("extract", *inputs, "--fields", FIELDS, *server.args, "-o", "o.json", "--append", cwd=tmp_path)
        assert (tmp_path / "o.json").exists(), done.stderr
        records, rejects = (json.loads((tmp_path / name).read_bytes()) for name in ("o.json", "o.rejected.json"))
        return done, sorted(record["quantity"] for record in records), rejects

    return append


def test_damaged_files_in_a_folder_are_rejects_and_stop_nothing(save, append):
    whole = pdf_bytes(drawn(lines("Mandad 2 gomas")))
    damaged = {"a.pdf": whole[:200], "b.docx": b"PK\x03\x04", "c.msg": b"x", "d.xlsx": b"x", "e.png": b"\x89PNG\r\n"}
    for name, data in {**damaged, "f.pdf": whole}.items():
        save(f"in/{name}", data)
    for _ in range(2):
        done, saved, rejects = append("in")
        assert (done.returncode, saved) == (0, [2])
        assert [(one["reason"], one["detail"].split()[0]) for one in rejects] == [
            ("unreadable", name) for name in damaged
        ]


def test_a_damaged_mail_in_a_mailbox_stops_nothing(save):
    mails = mail(2), b"Content-Type: message/rfc822\n\n" * 2000, mail(3)
    path = save("a.mbox", b"".join(b"From a@example.com Mon Jan  1 12:00:00 2024\n%b\n" % one for one in mails))
    first, damaged, last = read_texts(path)
    assert (first.text, last.text) == ("Mandad 2 gomas", "Mandad 3 gomas")
    assert "a.mbox:2 is a damaged mail" in damaged.fault


@pytest.mark.parametrize(
    ("is_listed", "answer"),
    [
        (True, (b"", "NO The requested item could not be converted")),
        (False, (b"", "NO Some messages could not be FETCHed")),
        (True, (b"* 1 FETCH (UID 3 BODY[] NIL)\r\n", "OK done")),
        (False, (b"", "OK done")),
    ],
)
def test_a_mail_that_the_server_keeps_back_is_rejected_until_it_comes(imap, append, is_listed, answer):
    def fault(command):
        uids = command.split()[2].split(",") if command.startswith("UID FETCH") else []
        is_hit = uids == ["3"] if answer[1] == "OK done" else "3" in uids
        return answer if is_hit and not (is_listed and "HEADER" in command) else None

    imap.fault = fault
    done, saved, [reject] = append(imap.url)
    assert (done.returncode, saved, reject["reason"]) == (0, [2, 4, 5], "unreadable")
    assert "would not give ana@127.0.0.1/INBOX:3" in reject["detail"]
    imap.fault = lambda command: None
    assert append(imap.url)[1] == [2, 3, 4, 5]


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        ((b"* BYE Session invalidated - AccessTokenExpired\r\n", None), "token in COTEJAR_IMAP_TOKEN has expired"),
        ((b"", None), "token in COTEJAR_IMAP_TOKEN has expired or was withdrawn"),
        ((b"", "BAD Request is throttled. Suggested Backoff Time: 299961 milliseconds"), "a wait of 5 minute"),
    ],
)
def test_what_was_fetched_is_kept_when_the_server_stops_the_run(imap, append, answer, said):
    stopped = []

    def fault(command):
        if command.startswith("UID FETCH 4 "):
            stopped.append(command)
            return answer
        return (b"", "NO AUTHENTICATE failed.") if stopped and command.startswith("AUTHENTICATE") else None

    imap.fault = fault
    done, saved, rejects = append(imap.url)
    assert (done.returncode, saved, rejects) == (1, [2, 3], [])
    assert said in " ".join(done.stderr.split()) and "hunter2" not in done.stderr
    imap.fault = lambda command: None
    done, saved, _ = append(imap.url)
    assert (done.returncode, saved) == (0, [2, 3, 4, 5])


def test_a_folder_whose_numbers_fill_over_a_megabyte(imap):
    imap.mails = dict.fromkeys(range(1_000_000, 1_160_000), mail(2))
    assert next(iter(read_texts(imap.url))).text == "Mandad 2 gomas"


def test_mails_that_share_a_message_id_are_told_apart_by_their_dates(imap, append):
    imap.mails = {2: mail(2)}
    append(imap.url)
    imap.mails |= {3: mail(2), 4: mail(2).replace(b"2 Mar", b"3 Mar").replace(b"2 gomas", b"4 gomas")}
    assert append(imap.url)[1] == [2, 4]


@pytest.mark.parametrize(("body", "saved"), [("Mandad 2 gomas", [2]), ("Va adjunto", [])])
def test_an_attachment_that_is_not_read_is_a_reject(save, append, body, saved):
    message = EmailMessage()
    message.set_content(body)
    message.add_attachment(b"%PDF-", "application", "pdf", filename="pedido.pdf")
    _, quantities, [reject] = append(save("a.eml", message.as_bytes()), "--attachments")
    assert (quantities, reject["reason"]) == (saved, "unreadable")
    assert "pedido.pdf is damaged" in reject["detail"]
