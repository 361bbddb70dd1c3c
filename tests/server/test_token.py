import os
import stat
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from playwright.sync_api import expect

import cotejar
from tests.support.browser import open_page
from tests.support.cli import cotejar as command
from tests.support.service import Served


def token_file():
    return Path(os.environ["XDG_STATE_HOME"], "cotejar", "token")


@contextmanager
def other_server(served):
    """Not the user's service, though it passes each request on to it. Gives its address and the headers that it saw."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append(str(self.headers))
            reply = served.get(self.path, headers=dict(self.headers))
            self.send_response(reply.status_code)
            for name, value in reply.headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(reply.content)

    with HTTPServer(("127.0.0.1", 0), Handler) as other:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{other.server_port}", seen
        finally:
            other.shutdown()


def test_only_its_owner_gets_in_by_default(server, monkeypatch, tmp_path):
    with Served(*server.args, keeps_token=True) as served:
        token = token_file().read_text()
        assert (served.link, stat.S_IMODE(token_file().stat().st_mode)) == (f"{served.url}/#token={token}", 0o600)
        assert [served.get("/api/runs").status_code, served.post("/v1/chat/completions").status_code] == [401, 401]
        for url in (served.url, served.url.replace("127.0.0.1", "localhost")):
            with cotejar.Client(url) as client:
                assert client.tasks() == []

        with other_server(served) as (url, seen), cotejar.Client(url) as client:
            with pytest.raises(cotejar.ServiceError, match="token"):
                client.tasks()
            assert seen
            assert token not in "".join(seen)

        monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "another user"))
        with cotejar.Client(served.url) as client:
            with pytest.raises(cotejar.ServiceError, match="token"):
                client.tasks()
            monkeypatch.setenv("COTEJAR_TOKEN", token)
            assert client.tasks() == []


@pytest.mark.parametrize(("mode", "stays"), [(0o600, True), (0o644, False)])
def test_the_token_is_kept_while_it_is_private(server, mode, stays):
    token_file().parent.mkdir()
    token_file().write_text("kept-from-the-last-start")
    token_file().chmod(mode)
    with Served(*server.args, keeps_token=True) as served:
        assert served.link.endswith("=kept-from-the-last-start") == stays


def test_the_link_signs_the_page_in(server):
    with Served(*server.args, "--token", "a+b&c=%41", keeps_token=True) as served:
        with open_page(served.url, at=served.link.removeprefix(served.url)) as page:
            expect(page.get_by_role("button", name="Run all")).to_be_visible()
            assert "token" not in page.url
        with open_page(served.url) as page:
            expect(page.get_by_label("Access token")).to_be_visible()
            page.goto(served.link)
            expect(page.get_by_role("button", name="Run all")).to_be_visible()


def test_no_token_does_not_override_a_token():
    done = command("serve", "--no-token", env={"COTEJAR_TOKEN": "sesamo"}, timeout=60)
    assert (done.returncode, "--no-token can't go with" in done.stderr) == (2, True)
