"""The real command, in a process of its own."""

import json
import os
import signal
import subprocess
import sys

COMMAND = (sys.executable, "-m", "cotejar")


class Finished(subprocess.CompletedProcess):
    @property
    def json(self):
        return json.loads(self.stdout)


def cotejar(*args, stdin=None, env=None, cwd=None, timeout=300):
    """Run to the end. `stdin` is text or bytes; `env` adds to the test's environment."""
    done = subprocess.run(
        [*COMMAND, *map(str, args)],
        input=stdin.encode() if isinstance(stdin, str) else stdin or b"",
        capture_output=True,
        env=_environment(env),
        cwd=cwd,
        timeout=timeout,
    )
    return Finished(done.args, done.returncode, done.stdout.decode(), done.stderr.decode())


def start_cotejar(*args, env=None, cwd=None):
    """Start and return the process, for a test that interrupts it."""
    return subprocess.Popen(
        [*COMMAND, *map(str, args)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        env=_environment(env),
        cwd=cwd,
        # A shell's background job ignores Ctrl-C, and so would its children.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def _environment(extra):
    return {**os.environ, "COLUMNS": "200", **{name: str(value) for name, value in (extra or {}).items()}}
