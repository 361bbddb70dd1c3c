"""On a real cluster of this machine: a head that does no work, and two nodes that do."""

import json
import os
import sqlite3
import threading
import time
from contextlib import closing

import psutil
import pytest
import ray
from ray.cluster_utils import Cluster

import cotejar
from cotejar.cluster import private_cluster
from tests.support.cli import cotejar as command
from tests.support.cli import start_cotejar
from tests.support.embedded import SMALL
from tests.support.lessons import taught, unseen
from tests.support.orders import FIELDS, orders_in, pile, reader
from tests.support.sandboxes import eventually
from tests.support.scripted import Fault

MODEL = "from pydantic import BaseModel\nclass Order(BaseModel):\n    item: str\n    quantity: int\n    urgent: bool\n"


@pytest.fixture(scope="module")
def cluster():
    with pytest.MonkeyPatch.context() as patch, private_cluster():
        patch.setenv("RAY_AUTH_MODE", "disabled")
        nodes = Cluster(initialize_head=True, head_node_args={"num_cpus": 0, "object_store_memory": 10**8})
        for _ in range(2):
            nodes.add_node(num_cpus=1, object_store_memory=10**8)
        yield nodes
        nodes.shutdown()


def on(cluster):
    return "--engine", "ray", "--ray-address", cluster.address


def actors_of(node):
    children = psutil.Process(node.all_processes["raylet"][0].process.pid).children(recursive=True)
    return [child for child in children if "ray::Worker" in " ".join(child.cmdline())]


def test_the_same_rows_within_one_budget_and_one_pace(cluster, server, tmp_path):
    times = []

    def answer(request):
        times.append(time.monotonic())
        return Fault(429, retry_after=0) if len(times) == 3 else reader(request)

    server.script(answer)
    texts = [*pile(30), "Hola", *pile(5), "Mandad 50 folios a ana@example.com"]
    (tmp_path / "in.txt").write_text("\n".join(texts))
    (tmp_path / "order.py").write_text(MODEL)
    args = ("extract", "in.txt", "--schema", "order.py:Order", "--evidence", "--json", *server.args)
    key = {"OPENAI_API_KEY": "the-drivers"}
    first = command(*args, *on(cluster), "--max-calls", 20, "--rpm", 300, cwd=tmp_path, env=key)
    assert (first.returncode, first.json["calls"], len(server.requests)) == (1, 19, 20), first.stderr
    # At five a second they take 3.9 s, and half that if each worker kept a pace of its own.
    assert times[-1] - times[0] > 2.2
    assert {request.headers["authorization"] for request in server.requests} == {"Bearer the-drivers"}
    assert command(*args, *on(cluster), "--pack", 3, "-o", "ray.json", cwd=tmp_path).returncode == 0
    assert command(*args, "--fresh", "-o", "local.json", cwd=tmp_path).json["calls"] == 32
    for name in ("{}.json", "{}.rejected.json"):
        assert (tmp_path / name.format("ray")).read_text() == (tmp_path / name.format("local")).read_text()


@pytest.mark.embedded
def test_the_embedded_model_gives_the_same_rows_there(cluster, tmp_path):
    (tmp_path / "in.txt").write_text("\n".join(pile(9)))
    args = ("extract", "in.txt", "--fields", FIELDS, "--model", SMALL, "--min-confidence", 0, "--json")
    done = command(*args, *on(cluster), "--workers", 1, cwd=tmp_path)
    assert (done.returncode, done.json["calls"] >= 9) == (0, True), done.stderr
    local = cotejar.extract(pile(9), FIELDS, model=SMALL, min_confidence=0, max_calls=0)
    assert (local.summary.pending, local.summary.saved) == (0, done.json["saved"])


def test_a_learnt_reader_reads_there_in_batches_with_one_encoder_a_worker(cluster, server, tmp_path):
    log = tmp_path / "encoder.log"

    def watch_the_encoder():
        from onnxruntime import InferenceSession

        opened, run = InferenceSession.__init__, InferenceSession.run

        def note(*what):
            with log.open("a") as file:
                file.write(json.dumps([os.getpid(), *what]) + "\n")

        InferenceSession.__init__ = lambda self, path, *a, **k: note("open", str(path)) or opened(self, path, *a, **k)
        InferenceSession.run = lambda self, to, fed: note("run", min(map(len, fed.values()))) or run(self, to, fed)

    server.script(reader)
    texts = [*(text for text, _ in unseen(120)), *(f"Le transfert n° {n} comporte 7 gomas" for n in range(4))]
    ray.init(cluster.address, runtime_env={"worker_process_setup_hook": watch_the_encoder})
    try:
        for options, by_model in (({"model": "none"}, False), (server.options, True)):
            log.write_text("")
            there = cotejar.extract(texts, FIELDS, reader=taught(), engine="ray", workers=2, **options)
            here = cotejar.extract(texts, FIELDS, reader=taught(), max_calls=0, **options)
            assert there.outcomes == here.outcomes
            assert (there.summary.read_by["reader"] > 60, there.summary.read_by["model"] > 0) == (True, by_model)
            noted = [tuple(json.loads(line)) for line in log.read_text().splitlines()]
            opened = [line for line in noted if line[1] == "open"]
            assert 0 < len(opened) == len(set(opened))
            assert max(count for _, event, count in noted if event == "run") > 4
    finally:
        ray.shutdown()


def test_a_fallback_that_only_the_driver_has_takes_over_and_is_told(cluster, server, caplog):
    server.script(lambda _: Fault(503, retry_after=9999))
    lock = threading.Lock()  # which can't be sent to a worker

    def spare(messages):
        with lock:
            return json.dumps(orders_in(messages[-1]["content"]))

    on_ray = {"engine": "ray", "ray_address": cluster.address, "workers": 1}
    summary = cotejar.extract(pile(3), FIELDS, fallback=spare, **on_ray, **server.options).summary
    assert (summary.saved, summary.fallback, caplog.text.count("Falling back on")) == (3, 3, 1)


def test_a_text_that_ends_its_workers_is_left_pending_and_takes_no_other_along(cluster, server, tmp_path):
    server.script(reader)
    (tmp_path / "in.txt").write_text("\n".join([*pile(3), "2 reglas", *pile(3, 3)]))
    fatal = "    def model_post_init(self, _):\n        if self.item == 'reglas':\n            os._exit(1)\n"
    (tmp_path / "order.py").write_text(f"import os\n{MODEL}{fatal}")
    args = ("extract", "in.txt", "--schema", "order.py:Order", "--json", "--workers", 1, *server.args, *on(cluster))
    done = command(*args, cwd=tmp_path)
    assert (done.json["saved"], done.json["pending"]) == (6, 1), done.stderr
    assert "3 workers were lost" in done.json["error"]


def test_every_text_is_settled_once_after_losing_a_node_and_then_the_driver(cluster, server, tmp_path):
    texts, gates, stored_when_asked = pile(200), {20: threading.Event(), 150: threading.Event()}, []

    def stored():
        with closing(sqlite3.connect(tmp_path / "ledger.sqlite")) as ledger:
            return [json.loads(text)["text"] for (text,) in ledger.execute("SELECT text FROM replies")]

    def answer(request):
        stored_when_asked.append(request.last in stored())
        for first, gate in gates.items():
            gate.wait(120 * (texts.index(request.last) >= first))
        return reader(request) | {"text": request.last}

    server.script(answer)
    (tmp_path / "in.txt").write_text("\n".join(texts))
    args = ("extract", "in.txt", "--fields", FIELDS, "--json", *server.args, *on(cluster), "--concurrency", 64)
    driver = start_cotejar(*args, cwd=tmp_path)
    try:
        server.wait_for(40, timeout=180)
        assert not actors_of(cluster.head_node)
        lost = next(node for node in cluster.worker_nodes if actors_of(node))
        doomed = actors_of(lost)
        cluster.remove_node(lost, allow_graceful=False)
        eventually(lambda: not any(one.is_running() and one.status() != "zombie" for one in doomed))
        gates[20].set()
        eventually(lambda: set(texts[:100]) <= set(stored()))
    finally:
        driver.kill()
        _, told = driver.communicate()
    assert "A worker was lost" in told
    assert len(stored()) < 200
    gates[150].set()
    done = command(*args, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    rows = json.loads((tmp_path / "records.json").read_text())
    assert rows == [{"_id": f"in.txt:{n}", **orders_in(text)[0]} for n, text in enumerate(texts, 1)]
    assert (sorted(stored()), any(stored_when_asked)) == (sorted(texts), False)
