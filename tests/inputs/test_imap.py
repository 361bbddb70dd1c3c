from datetime import datetime
from email.message import EmailMessage

import pytest

from cotejar import CotejarError, InputError, read_texts
from cotejar.inputs.api import count_texts, input_files
from cotejar.inputs.mail import imap as imap_session
from cotejar.inputs.table import ReadOptions
from tests.support.dovecot import PASSWORD, USER, running_dovecot


@pytest.fixture(scope="module")
def server():
    with running_dovecot() as server:
        yield server


@pytest.fixture(autouse=True)
def trusted(server, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(server.authority))
    monkeypatch.setenv("COTEJAR_IMAP_PASSWORD", PASSWORD)
    monkeypatch.delenv("COTEJAR_IMAP_TOKEN", raising=False)
    monkeypatch.setattr(imap_session, "_PAUSES", (0, 0))


def mail(number, day=2, has_id=True):
    message = EmailMessage()
    message["From"], message["Date"] = "luis@example.com", f"{day} Mar 2026 00:30:00 +0100"
    if has_id:
        message["Message-ID"] = f"<{number}@example.com>"
    message.set_content(f"{number} lápices")
    return message.as_bytes()


def fill(server, folder, *mails, anew=False, arrived=None):
    with server.client() as client:
        if anew:
            client.delete_folder(folder)
        if not client.folder_exists(folder):
            client.create_folder(folder)
        for data in mails:
            client.append(folder, data, msg_time=arrived)
    return server.url(folder)


def test_a_folder_is_read_like_files_and_left_untouched(server, read, save):
    fill(server, "Pedidos.Año 26", mail(1), mail(2))
    texts = read(server.url("pedidos/a%C3%B1o 26"), keep_columns=("from",))
    assert [(text.text, text.kept["from"], text.reference_date.day) for text in texts] == [
        ("1 lápices", "luis@example.com", 2),
        ("2 lápices", "luis@example.com", 2),
    ]
    assert texts[1].identity == read(save("a.eml", mail(2)))[0].identity
    with server.client() as client:
        client.select_folder("Pedidos.Año 26", readonly=True)
        assert list(client.get_flags([1, 2]).values()) == [(b"\\Recent",)] * 2


def test_only_what_the_caller_lacks_is_downloaded_even_after_renumbering(server, read, read_new):
    url = fill(server, "daily", mail(1), mail(2), mail(3))
    first, _pending, third = read(url)
    fill(server, "daily", mail(4), mail(3), mail(2), mail(1), anew=True)
    before = server.bodies_sent()
    texts = read_new(url, known={first.identity, third.identity})
    assert [text.text for text in texts] == ["4 lápices", "", "2 lápices", ""]
    assert (texts[3].identity, server.bodies_sent() - before) == (first.identity, 2)


@pytest.mark.parametrize("renumbered", [False, True])
def test_a_dropped_connection_loses_and_repeats_nothing(server, renumbered):
    mails = [mail(1), mail(2, has_id=False), mail(3), mail(2, has_id=False), mail(4)]
    texts = iter(read_texts(fill(server, f"drop{renumbered}", *mails)))
    found = [next(texts), next(texts)]
    server.drop_connections()
    if renumbered:
        fill(server, "dropTrue", *reversed(mails), anew=True)
    found += texts
    assert sorted(text.text[0] for text in found) == ["1", "2", "2", "3", "4"]
    assert len({text.identity for text in found}) == 5


def test_a_mail_deleted_meanwhile_or_damaged_stops_nothing(server, warnings):
    damaged = b"Message-ID: <x@example.com>\r\n" + b"Content-Type: message/rfc822\r\n\r\n" * 2000
    texts = iter(read_texts(fill(server, "odd", mail(1), mail(2), damaged, mail(3))))
    next(texts)
    with server.client() as client:
        client.select_folder("odd")
        client.delete_messages([2])
        client.expunge()
    assert [text.text for text in texts] == ["", "3 lápices"]
    assert "odd:3 is a damaged mail" in warnings[0]


def test_since_goes_by_the_senders_day(server, messages):
    fill(server, "old", mail(1, day=1), arrived=datetime(2026, 2, 1))
    url = fill(server, "old", mail(2, day=2), mail(3, day=3), arrived=datetime(2026, 3, 2, 23, 30))
    before = server.bodies_sent()
    assert messages(url, since="2026-03-03") == ["3 lápices"]
    assert server.bodies_sent() - before == 1


def test_a_token_a_plain_password_and_starttls(server, messages, monkeypatch):
    fill(server, "INBOX", mail(7))
    monkeypatch.setenv("COTEJAR_IMAP_PASSWORD", "secret")
    assert messages(f"imap://luis@127.0.0.1:{server.plain_port}") == ["7 lápices"]
    monkeypatch.delenv("COTEJAR_IMAP_PASSWORD")
    monkeypatch.setenv("COTEJAR_IMAP_TOKEN", "secret")
    assert messages(f"imaps://luis@127.0.0.1:{server.port}/inbox") == ["7 lápices"]
    assert "method=XOAUTH2" in (server.folder / "log").read_text()


def test_counting_does_not_connect(server):
    before = (server.folder / "log").read_text().count("Login:")
    assert (count_texts([server.url("INBOX")], ReadOptions()), input_files([server.url("INBOX")])) == (None, [])
    assert (server.folder / "log").read_text().count("Login:") == before


def test_each_fault_is_named_without_the_secret(server, read, monkeypatch):
    def refused(url, cause, kind=InputError):
        with pytest.raises(kind, match=cause) as error:
            read(url)
        assert "hunter2" not in str(error.value)

    refused(server.url("Nada"), r"no folder 'Nada'.*'INBOX'")
    refused("imaps://127.0.0.1/INBOX", "USER@HOST")
    for user in (f"{USER}:hunter2", "ana:hunter2", "ana:hunter2/x", "ana:hunter2@x"):
        refused(f"imaps://{user}@127.0.0.1:{server.port}/INBOX", "Leave the password out")
    monkeypatch.setenv("COTEJAR_IMAP_PASSWORD", "hunter2")
    refused(server.url("INBOX"), f"refused {USER}.*COTEJAR_IMAP_PASSWORD")
    refused(f"imaps://ana@127.0.0.1:{server.plain_port}/INBOX", "No mail is lost", CotejarError)
    monkeypatch.delenv("SSL_CERT_FILE")
    refused(server.url("INBOX"), "not trusted")
    monkeypatch.delenv("COTEJAR_IMAP_PASSWORD")
    refused(server.url("INBOX"), "needs its password in COTEJAR_IMAP_PASSWORD")
