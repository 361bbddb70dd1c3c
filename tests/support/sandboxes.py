"""The real sandboxes. Docker is used only where COTEJAR_TEST_DOCKER_HOST names an engine that is meant for tests."""

import asyncio
import os
import subprocess
import time
from functools import cache

import psutil
import pytest

from cotejar import SandboxError
from cotejar.sandbox.registry import open_sandbox
from tests.support.programs import lacking, require_program

_ENGINE = os.environ.get("COTEJAR_TEST_DOCKER_HOST")


@cache
def _bubblewrap_problem():
    try:
        asyncio.run(open_sandbox("bubblewrap"))
    except SandboxError as error:
        return str(error)
    return None


def require_sandbox(name, monkeypatch):
    if name == "bubblewrap":
        require_program("node")
        if problem := _bubblewrap_problem():
            lacking(problem)
    elif _ENGINE:
        monkeypatch.setenv("DOCKER_HOST", _ENGINE)
    else:
        lacking("COTEJAR_TEST_DOCKER_HOST names no Docker engine")
    return name


def leftovers(sandbox, sign):
    """The processes with `sign` in their command, and the containers."""
    found = [process.pid for process in psutil.process_iter(["cmdline"]) if sign in (process.info["cmdline"] or ())]
    if sandbox == "docker":
        found += subprocess.check_output(["docker", "ps", "--all", "--quiet", "--filter", "label=cotejar"]).split()
    return found


def eventually(condition):
    for _ in range(1800):
        if condition():
            return
        time.sleep(0.1)
    pytest.fail("It never happened.")
