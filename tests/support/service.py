"""The real service, in a process of its own on a free port."""

import re
import time

import httpx2

from tests.support.cli import start_cotejar


class Served:
    def __init__(self, *args, env=None, keeps_token=False):
        """It wants no token unless it is given one, or `keeps_token` as it does by default."""
        is_open = not (keeps_token or "--token" in args or "COTEJAR_TOKEN" in (env or {}))
        args = (*args, "--no-token") if is_open else args
        self.process = start_cotejar("serve", "--port", 0, *args, env=env)
        greeting = self.process.stderr.readline()
        found = re.search(r"http://\S+", greeting)
        assert found, greeting + self.process.stderr.read()
        self.url = found[0]
        self.link = self.process.stderr.readline().split()[-1] if keeps_token else None
        self.http = httpx2.Client(base_url=self.url, timeout=120, trust_env=False)
        self.get, self.put, self.delete = self.http.get, self.http.put, self.http.delete

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def kill(self):
        """All that it printed since its greeting."""
        self.http.close()
        self.process.kill()
        return "".join(self.process.communicate()) if not self.process.stderr.closed else ""

    def post(self, route, **body):
        return self.http.post(route, json=body)

    def submit(self, kind="extract", **body):
        response = self.post(f"/api/{kind}", **body)
        assert response.status_code == 202, response.text
        return f"/api/jobs/{response.json()['id']}"

    def ended(self, job):
        return self.get(job, params={"wait": 60}).json()

    def until(self, job, condition):
        for _ in range(1200):
            if condition(now := self.get(job).json()):
                return now
            assert now["status"] in ("queued", "running"), now
            time.sleep(0.05)
        raise AssertionError(now)
