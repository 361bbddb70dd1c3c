"""One seeded storm of faults on `cotejar extract`, with the promises checked after every process."""

import csv
import json
import random
import signal
import sqlite3
import subprocess
import threading
import time
from collections import Counter
from contextlib import closing, contextmanager, suppress

import openpyxl

from tests.support.cli import start_cotejar
from tests.support.orders import FIELDS, orders_in, pile
from tests.support.scripted import Fault, Hangup, Raw, Say, ScriptedServer

# Those that leave no work for another come last.
TROUBLES = ("budget", "kill", "interrupt", "full disk", "two runs", "kill while saving")
_FAULTS = {
    "429": Fault(429, retry_after=0),
    "5xx": Fault(503),
    "hang": Say("late", delay=5),
    "dropped": Hangup(),
    "not a reply": Raw(b"\x00<html>"),
}
_TEXTS, _DISK_KB = 24, 4096


class Storm:
    def __init__(self, seed, disk):
        """`disk` is a small file system of its own, since it gets filled."""
        self.random, self.disk, self.seen = random.Random(seed), disk, Counter()
        self.seed = seed
        self.texts = [*pile(_TEXTS - 4), *pile(2), "Hola, ¿qué tal?", "Mandad 50 folios"]
        self.random.shuffle(self.texts)
        self.ending = self.random.choice(["json", "jsonl", "csv", "xlsx"])
        self.attempts, self.repeated, self.is_calm = Counter(), [], False
        self.fill_at, self.lock = None, threading.Lock()

    def blow(self, troubles=None):
        (self.disk / "in.txt").write_text("\n".join(self.texts), "utf-8")
        with ScriptedServer() as self.server:
            self.server.script(self.answer)
            for trouble in troubles or sorted(self.random.sample(TROUBLES, 2), key=TROUBLES.index):
                self.seen[trouble] += 1
                self.suffer(trouble)
                self.check_outputs()
            self.is_calm = True
            last = self.finish(self.start())
        assert (last["pending"], last["saved"] + last["rejected"]) == (0, _TEXTS), last
        assert sorted(self.check_outputs()) == sorted(f"in.txt:{n}" for n in range(1, _TEXTS + 1))
        assert not self.repeated, "a recorded call was repeated"
        assert max(Counter(self.recorded()).values()) == 1
        # Only a text whose reply and repair were both garbage may be lost to the rejects.
        assert last["saved"] == sum(bool(self.wanted(text)) and not self.is_garbled(text, 2) for text in self.texts)
        return self.seen

    def suffer(self, trouble):
        asked = len(self.server.requests) + self.random.randint(1, max(_TEXTS - 4 - len(self.recorded()), 1))
        self.fill_at = asked if trouble == "full disk" else None
        extra = ("--max-calls", self.random.randrange(_TEXTS)) if trouble == "budget" else ()
        processes = [self.start(*extra) for _ in range(1 + (trouble == "two runs"))]
        if trouble in ("kill", "interrupt"):
            wait_until(lambda: len(self.server.requests) >= asked, processes[0])
            time.sleep(self.random.random() / 100)
            processes[0].send_signal(signal.SIGKILL if trouble == "kill" else signal.SIGINT)
        elif trouble == "kill while saving":
            # The drafts that are tried before the run are gone at once, and empty.
            wait_until(lambda: len(list(self.disk.glob(".cotejar-*"))) > 1, processes[0], pause=0.0002)
            processes[0].kill()
        for process in processes:
            self.finish(process)
            self.seen["processes killed"] += process.returncode == -signal.SIGKILL
        with self.lock:
            self.fill_at = None
            (self.disk / "filler").unlink(missing_ok=True)

    def start(self, *extra):
        self.seen["processes"] += 1
        args = ("extract", "in.txt", "--fields", FIELDS, "-o", f"out.{self.ending}", "--ledger", "ledger", "--json")
        return start_cotejar(
            *args, "--timeout", 0.5, *self.server.args, *extra, cwd=self.disk, env={"TMPDIR": self.disk}
        )

    def finish(self, process):
        out, errors = process.communicate(timeout=120)
        assert "Traceback" not in errors and "Unexpected" not in errors, errors
        if process.returncode < 0:
            assert -process.returncode in (signal.SIGKILL, signal.SIGINT)
            return None
        told = json.loads(out)
        assert (process.returncode == 0) == ("error" not in told), told
        if process.returncode == 0 or "are pending" in told["error"] or "is pending" in told["error"]:
            assert told["saved"] + told["rejected"] + told["pending"] == _TEXTS, told
        elif "texts" in told:
            assert told["saved"] + told["rejected"] + told["pending"] == told["texts"] == _TEXTS, told
        self.seen["stopped by the full disk"] += "full" in told.get("error", "") or "space" in told.get("error", "")
        return told

    def answer(self, request):
        text, turn = request.messages[1][1], len(request.messages) // 2
        mark = f"{text} #{turn}"
        with self.lock:
            if mark in self.recorded():
                self.repeated.append(mark)
            if self.fill_at and len(self.server.requests) >= self.fill_at:
                with suppress(OSError), (self.disk / "filler").open("ab", buffering=0) as filler:
                    while filler.write(bytes(1 << 16)):
                        pass
            self.attempts[mark] += 1
            dice = random.Random(f"{self.seed} {mark} {self.attempts[mark]}")
            if not self.is_calm and dice.random() < 0.12:
                self.seen[name := dice.choice(list(_FAULTS))] += 1
                return _FAULTS[name]
            if self.is_garbled(text, turn):
                self.seen["garbage"] += 1
                return f"Lo siento, no sé. <{_letters(mark)}>"
        return f"{json.dumps({'records': orders_in(text)})}\n<{_letters(mark)}>"

    def is_garbled(self, text, turn):
        return all(random.Random(f"{self.seed} {text} {one}").random() < 0.2 for one in range(1, turn + 1))

    def recorded(self):
        """The requests whose replies the ledger holds."""
        with suppress(sqlite3.Error), closing(sqlite3.connect(f"file:{self.disk}/ledger?mode=rw", uri=True)) as ledger:
            marks = {_letters(mark): mark for mark in self.attempts}
            return [marks[text.rpartition("<")[2][:-1]] for (text,) in ledger.execute("SELECT text FROM replies")]
        return []

    def wanted(self, text):
        return [one for one in orders_in(text) if one["quantity"] <= 20]

    def check_outputs(self):
        """Each file that there is must be whole, true and free of doubles. Returns the ids of both."""
        records, rejects = (read_rows(self.disk / f"out{mark}.{self.ending}") for mark in ("", ".rejected"))
        for row in records:
            [wanted] = self.wanted(self.texts[int(row["_id"].partition(":")[2]) - 1])
            assert (row["item"], int(row["quantity"]), row["urgent"] is not None) == (
                wanted["item"],
                wanted["quantity"],
                True,
            )
        assert all(row["detail"] for row in rejects)
        ids = [row["_id"] for row in (*records, *rejects)]
        assert len(ids) == len(set(ids))
        return ids


def _letters(mark):
    """With no digits, which a repair would be held to."""
    return "".join(chr(ord("g") + int(digit, 16)) for digit in mark.encode().hex())


def read_rows(path):
    if not path.exists():
        return []
    if path.suffix == ".xlsx":
        names, *rows = openpyxl.load_workbook(path).active.values
        return [dict(zip(names, row, strict=True)) for row in rows]
    text = path.read_text("utf-8-sig")
    assert not text or text.endswith("\n")
    if path.suffix == ".csv":
        return list(csv.DictReader(text.splitlines(), strict=True))
    return json.loads(text) if path.suffix == ".json" else [json.loads(line) for line in text.splitlines()]


def wait_until(condition, process, pause=0.002):
    while process.poll() is None and not condition():
        time.sleep(pause)


@contextmanager
def small_disk(folder):
    """Needs root."""
    subprocess.run(
        ["mount", "-t", "tmpfs", "-o", f"size={_DISK_KB}k", "tmpfs", folder], check=True, capture_output=True
    )
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)
