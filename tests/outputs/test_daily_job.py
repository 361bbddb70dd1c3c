"""The commands of docs/daily-job.md, with a scripted model."""

import re
import shlex
from email.message import EmailMessage
from pathlib import Path

from tests.support.cli import cotejar
from tests.support.dovecot import PASSWORD, running_dovecot
from tests.support.tables import column, load, rejects_path, set_cell

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/daily-job.md").read_text("utf-8")


def reader(request):
    text = re.sub(r"cuadernos\t(\d+)", r"\1 cuadernos", request.last)
    found = re.findall(r"(\d+) (lápices|gomas|cuadernos|carpetas|rotuladores|grapadoras|reglas)", text)
    return {"records": [{"item": item, "quantity": int(quantity)} for quantity, item in found]}


def test_monday_and_tuesday(server, tmp_path):
    server.script(reader)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monday, tuesday = (shlex.split(block.replace("\\\n", ""))[1:] for block in re.findall(r"```sh\n([^`]*)", PAGE))
    assert cotejar(*monday, *server.args, cwd=tmp_path).returncode == 0
    out = tmp_path / "pedidos.xlsx"
    assert (column(out, "item"), len(server.requests)) == (
        ["rotuladores", "cuadernos", "carpetas", "gomas", "lápices"],
        5,
    )
    set_cell(out, 3, "estado", "servido")
    set_cell(out, 4, "item", "lápices HB")
    before = load(out)

    done = cotejar(*tuesday, *server.args, "--ledger", "empty", cwd=tmp_path)
    assert done.stdout.splitlines()[-1] == "Added 2 records to pedidos.xlsx. 3 texts were there already."
    assert "2 records are added and 3 texts were there already" in PAGE
    assert load(out)[:5] == before
    assert [(row["item"], row["quantity"], row["estado"]) for row in load(out)[5:]] == [
        ("reglas", 8, None),
        ("grapadoras", 3, None),
    ]
    assert (len(server.requests), load(rejects_path(out))) == (7, [])


def test_a_mailbox_is_downloaded_once(server, tmp_path):
    server.script(reader)
    with running_dovecot() as mailbox:

        def day(words, *args):
            with mailbox.client() as client:
                for number, text in words.items():
                    mail = EmailMessage()
                    mail["From"], mail["Message-ID"] = "luis@example.com", f"<{number}@example.com>"
                    mail.set_content(text)
                    client.append("INBOX", mail.as_bytes())
            args = ("--fields", "item:str, quantity:int", "-o", "out.csv", "--append", "--json", *server.args, *args)
            env = {"SSL_CERT_FILE": mailbox.authority, "COTEJAR_IMAP_PASSWORD": PASSWORD}
            told = cotejar("extract", mailbox.url("INBOX"), *args, cwd=tmp_path, env=env).json
            return told["added"], told["already_there"], mailbox.bodies_sent()

        assert day({1: "4 gomas", 2: "Feliz Navidad"}) == (1, 0, 2)
        assert day({3: "8 reglas"}) == (1, 2, 3)
        assert day({}, "--instructions", "Greetings are no orders.") == (0, 2, 4)
    assert column(tmp_path / "out.rejected.csv", "text") == ["Feliz Navidad"]
