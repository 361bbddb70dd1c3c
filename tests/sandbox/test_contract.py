"""What every sandbox must do. Isolation is tried only on files and listeners that the test makes."""

import asyncio
import secrets
import signal
import socket
from textwrap import dedent

import pytest

from cotejar import SandboxLimits
from cotejar.sandbox.base import Program
from cotejar.sandbox.registry import open_sandbox
from tests.support.cli import start_cotejar
from tests.support.sandboxes import eventually, leftovers

_READY = {}


@pytest.fixture
def ready(sandbox):
    if sandbox not in _READY:
        _READY[sandbox] = asyncio.run(open_sandbox(sandbox))
    return _READY[sandbox]


@pytest.fixture
def run(ready):
    def run(code, language="python", *, inputs=None, stdin=b"", given=None, **limits):
        program = Program(dedent(code), language, inputs or {}, stdin, given)
        return asyncio.run(ready.run(program, SandboxLimits(**limits)))

    return run


def with_a_child(sign):
    return (
        f"import subprocess, time\nsubprocess.Popen(['sh', '-c', 'sleep 600; :', {sign!r}], start_new_session=True)\n"
    )


def test_it_has_both_languages_and_the_libraries(ready):
    assert set(ready.versions) == {"python", "node", "pandas", "matplotlib", "openpyxl"}


def test_streams_and_status_come_back_apart(run):
    done = run("import sys; print(sys.stdin.read() + 'ñ'); print('ay', file=sys.stderr); sys.exit(3)", stdin=b"a")
    assert (done.stdout, done.stderr, done.exit_code, done.limit) == ("añ\n", "ay\n", 3, None)


@pytest.mark.parametrize("opening", ["const fs = require('fs')", "import fs from 'node:fs'"])
def test_node_runs_either_kind_of_module(run, opening):
    done = run(f"{opening}\nfs.writeFileSync('/output/a.txt', 'b'); console.log(2)", "node")
    assert (done.stdout, done.files) == ("2\n", {"a.txt": b"b"})


def test_inputs_are_in_the_working_folder_and_read_only(run, tmp_path):
    path = tmp_path / "input"
    path.write_text("uno")
    name = '-año, "1".csv'
    code = f"""
        import os
        print(open({name!r}).read())
        for change in (lambda name: open(name, "a"), os.remove, lambda name: os.chmod(name, 0o777)):
            try:
                change({name!r})
            except OSError:
                print("refused")
    """
    assert run(code, inputs={name: path}).stdout.split() == ["uno", "refused", "refused", "refused"]
    assert path.read_text() == "uno"


def test_each_box_is_fresh_and_only_scratch_folders_can_be_written(run):
    code = """
        import os
        for folder in ("/output", "/tmp", "/dev/shm", "/", "/dev", "/usr/bin", ".", os.path.dirname(os.__file__)):
            try:
                open(folder + "/left", "x")
                print(folder)
            except OSError:
                pass
    """
    assert [run(code).stdout.split() for _ in range(2)] == [["/output", "/tmp", "/dev/shm"]] * 2


def test_it_sees_no_file_or_variable_of_the_host_and_is_not_root(run, tmp_path, monkeypatch):
    canary = tmp_path / "canary"
    canary.write_text("x")
    monkeypatch.setenv("CANARY_VARIABLE", "x")
    code = f"""
        import glob, os
        print(os.path.exists({str(canary)!r}), os.path.exists({__file__!r}), os.getuid(), os.getgid())
        print(any("CANARY" in open(path).read() for path in glob.glob("/proc/[0-9]*/environ")))
        print(*[line.split()[1] for line in open("/proc/self/status") if line.startswith(("CapEff", "NoNewPrivs"))])
    """
    assert run(code).stdout.split() == ["False", "False", "65534", "65534", "False", "0" * 16, "1"]


def test_it_reaches_no_listener_of_the_host(run):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        code = f"import socket; print(socket.if_nameindex()); socket.create_connection({listener.getsockname()}, 5)"
        done = run(code)
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert "ConnectionRefusedError" in done.stderr
    assert "eth" not in done.stdout


FORKS = "import os, time\nfor _ in range(200):\n    {}\n"
CAUGHT = "try:\n    {}\nexcept OSError:\n    print('done')"
HOG = "data = b'x' * 90_000_000"
SHARED = "import mmap, time\nm = mmap.mmap(-1, 1 << 29)\nfor i in range(0, len(m), 4096): m[i] = 1\ntime.sleep(20)"
PASSES = {
    "time": ("time", "python", "while True: pass"),
    "time, deaf to signals": ("time", "sh", "trap '' TERM INT; sleep 600"),
    "memory at once": ("memory", "python", "data = b'x' * 900_000_000"),
    "memory in node": ("memory", "node", "const a = []; for (;;) a.push(Buffer.alloc(1e7, 1))"),
    "memory in node's heap": ("memory", "node", "const a = []; for (;;) a.push(new Array(1e6).fill(1.5))"),
    "memory of children": ("memory", "python", f"import os, time\nos.fork(); os.fork()\n{HOG}\ntime.sleep(3)"),
    "shared memory": ("memory", "python", SHARED),
    "processes": ("processes", "python", FORKS.format("os.fork() or time.sleep(60)")),
    "processes, caught": (
        "processes",
        "python",
        "import os, time\n" + CAUGHT.format("while True: os.fork() or time.sleep(60)"),
    ),
    "threads": (
        "processes",
        "python",
        "import threading\nthreading.stack_size(1 << 16)\n"
        + FORKS.format("threading.Thread(target=time.sleep, args=[60], daemon=True).start()"),
    ),
    "disk": ("disk", "python", "open('/tmp/a', 'wb').write(bytes(9_000_000))"),
    "disk, caught": ("disk", "python", CAUGHT.format("open('/output/a', 'wb').write(bytes(9_000_000))")),
    "a sparse file": ("disk", "python", "open('/output/a', 'wb').truncate(1 << 40)"),
    "many files": ("disk", "python", "for i in range(1500): open(f'/output/{i}', 'w')"),
    "output": ("output", "python", "while True: print('x' * 1000)"),
    "errors": ("output", "python", "import sys\nwhile True: print('x' * 1000, file=sys.stderr)"),
}


@pytest.mark.parametrize(("limit", "language", "code"), PASSES.values(), ids=PASSES)
def test_a_limit_is_reported_by_name(run, limit, language, code):
    seconds = 0.5 if limit == "time" else 60
    done = run(code, language, seconds=seconds, memory_mb=192, processes=24, disk_mb=4, output_kb=64)
    assert done.limit == limit, done.stderr
    assert not done.files
    assert max(len(done.stdout), len(done.stderr)) <= 64 * 1024


def test_ordinary_work_hits_no_limit(run):
    code = f"""
        import multiprocessing
        {HOG}
        with multiprocessing.get_context("fork").Pool(4) as pool:
            print(pool.map(__import__("time").sleep, [0.2] * 4))
    """
    done = run(code, memory_mb=256)
    assert (done.limit, done.exit_code) == (None, 0), done.stderr
    assert run("console.log(1)", "node", memory_mb=96).stdout == "1\n"


def test_only_regular_files_come_back(run, tmp_path):
    canary = tmp_path / "canary"
    canary.write_text("secret")
    code = f"""
        import os
        os.chdir("/output")
        os.makedirs("a/b")
        for name in ("a/b/año.bin", ".profile", "two\\nlines"):
            open(name, "wb").write(bytes(range(256)))
        os.symlink({str(canary)!r}, "link")
        os.symlink({str(tmp_path)!r}, "folder")
        os.mkfifo("pipe")
    """
    done = run(code)
    assert done.files == {"a/b/año.bin": bytes(range(256))}
    assert done.left_out == (".profile", "folder", "link", "pipe", "two\nlines")


def test_a_file_that_cant_be_read_is_no_success(run):
    done = run("echo a >/output/a; chmod 0 /output/a", "sh")
    assert (done.exit_code, done.files) == (None, {})


def test_a_check_cant_change_the_files_that_it_is_given(run):
    done = run("cat /output/d/a; echo b >/output/d/a", "sh", given={"d/a": b"a"})
    assert done.stdout == "a"
    assert "Read-only" in done.stderr


@pytest.mark.parametrize("ending", ["print('over')", "print('over'); time.sleep(600)"])
def test_no_process_outlives_an_execution(run, sandbox, ending):
    sign = secrets.token_hex(8)
    done = run(with_a_child(sign) + ending, seconds=3)
    assert (done.stdout, done.limit) == ("over\n", "time" if "sleep" in ending else None)
    eventually(lambda: not leftovers(sandbox, sign))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL], ids=lambda stop: stop.name)
def test_no_process_outlives_the_command(sandbox, server, stop, tmp_path):
    sign = secrets.token_hex(8)
    server.script(f"```python\n{with_a_child(sign)}time.sleep(600)\n```")
    options = ("--sandbox", sandbox, "--sandbox-timeout", 600, *server.args)
    with start_cotejar("code", "wait", *options, env={"TMPDIR": tmp_path}, cwd=tmp_path) as process:
        try:
            eventually(lambda: leftovers("bubblewrap", sign))
        finally:
            process.send_signal(stop)
        _, errors = process.communicate()
    assert process.returncode == (130 if stop == signal.SIGINT else -9)
    assert "Traceback" not in errors
    eventually(lambda: not leftovers(sandbox, sign))
