import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from tests.support.cli import cotejar

LABELS = Path(__file__).parents[2] / "examples" / "labelled.csv"


@pytest.mark.parametrize("has_revision", [True, False], ids=["hub", "mirror"])
def test_the_encoder_is_fetched_at_its_revision_where_the_hub_has_it(tmp_path, has_revision):
    fetched = []

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(200 if has_revision or "/main/" in self.path else 404)
            self.send_header("X-Repo-Commit", re.findall(r"[0-9a-f]{40}", self.path + "0" * 40)[0])
            self.send_header("ETag", f'"{Path(self.path).stem}"')
            self.send_header("Content-Length", "2")
            self.end_headers()

        def do_GET(self):
            fetched.extend(re.findall(r"/resolve/(\w+)/", self.path))
            self.do_HEAD()
            self.wfile.write(b"{}")

    with HTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        env = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HUB_OFFLINE": 0, "NO_PROXY": "127.0.0.1"}
        env |= {"HF_HOME": tmp_path, "HF_HUB_CACHE": tmp_path / "hub", "COTEJAR_CACHE": tmp_path / "cache"}
        done = cotejar("learn", LABELS, "--fields", "item:str, quantity:int", "-o", tmp_path / "a.reader", env=env)
        hub.shutdown()
    assert "must be a BERT" in done.stderr
    assert [len(revision) for revision in fetched] == [40 if has_revision else len("main")] * 3
