import asyncio
import secrets
import shutil
import subprocess

import pytest

import cotejar
from cotejar import InputError, SandboxError, SandboxLimits
from cotejar.sandbox import registry
from cotejar.sandbox.base import Program
from cotejar.sandbox.registry import open_sandbox
from tests.support.sandboxes import require_sandbox


def test_with_no_sandbox_the_error_says_what_to_install(monkeypatch, tmp_path, server):
    (tmp_path / "dnf").touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SandboxError, match=r"(?s)dnf install bubblewrap.*Install Docker"):
        cotejar.code("Print 1.", **server.options)


def test_a_box_that_wont_start_is_no_sandbox(bubblewrap, monkeypatch, tmp_path, server):
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1")
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    with pytest.raises(SandboxError, match=r"uid map.*AppArmor"):
        cotejar.code("Print 1.", sandbox="bubblewrap", **server.options)


def test_the_image_is_built_on_first_use_and_can_be_named(monkeypatch, tmp_path, caplog):
    require_sandbox("docker", monkeypatch)
    sign = secrets.token_hex(4)
    (tmp_path / "Dockerfile").write_text(f"FROM {registry.default_image()}\nENV SIGN={sign}\n")
    monkeypatch.setattr(registry, "DOCKERFILE", tmp_path / "Dockerfile")
    for image in (None, None, registry.default_image()):
        ready = asyncio.run(open_sandbox("auto" if image else "docker", image))
        assert asyncio.run(ready.run(Program("echo $SIGN", "sh"), SandboxLimits())).stdout == f"{sign}\n"
    assert caplog.text.count("Building") == 1
    subprocess.run(["docker", "image", "rm", registry.default_image()], check=True, capture_output=True)
    with pytest.raises(SandboxError, match="has no image"):
        asyncio.run(open_sandbox("docker", "--privileged"))


@pytest.mark.parametrize("limits", [{"seconds": 0}, {"seconds": float("nan")}, {"memory_mb": 1.5}, {"disk_mb": True}])
def test_a_limit_must_be_in_its_range(limits):
    with pytest.raises(InputError, match="must be a"):
        SandboxLimits(**limits)


@pytest.mark.parametrize(("flag", "limit"), [("--memory", "memory"), ("--pids-limit", "processes")])
def test_an_engine_that_ignores_a_limit_is_no_sandbox(monkeypatch, tmp_path, server, flag, limit):
    require_sandbox("docker", monkeypatch)
    drop = f'for one; do shift; case $one in {flag}*) ;; *) set -- "$@" "$one";; esac; done'
    (tmp_path / "docker").write_text(f'#!/bin/sh\n{drop}\nexec {shutil.which("docker")} "$@"')
    (tmp_path / "docker").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    with pytest.raises(SandboxError, match=f"doesn't limit a container's {limit}\\."):
        cotejar.code("Print 1.", sandbox="docker", output_dir=tmp_path / "output", **server.options)
    assert not server.requests
