import os
import subprocess
import sys
from pathlib import Path

from tests.support.orders import order
from tests.support.planning import phase_of, planner
from tests.support.service import Served

EXAMPLES = Path(__file__).parents[1] / "examples"
ORDERS = {
    "8 cuadernos": order("cuadernos", 8),
    "10 glue": order("glue sticks", 10, True),
    "20 reglas": order("reglas", 20),
}
PROGRAM = """```python
import pandas, matplotlib.pyplot as plt
totals = pandas.read_csv("orders.csv").groupby("item")["quantity"].{}()
print(totals.to_string()); totals.plot.bar(); plt.savefig("/output/chart.png")
```"""


def run(name, *args, cwd, env=None):
    done = subprocess.run([sys.executable, EXAMPLES / name, *args], cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def reader(request):
    return next((record for words, record in ORDERS.items() if words in request.last), None)


def test_the_whole_chain(server, bubblewrap, tmp_path):
    def answer(request):
        if "total quantity per item" in request.prompt:
            return PROGRAM.format("sum" if "Print the total of" in request.last else "count")
        return reader(request) if phase_of(request) == "constraints" else planner()(request)

    server.script(answer)
    printed = run(
        "whole_chain.py", cwd=tmp_path, env=os.environ | {"COTEJAR_MODEL": "openai:x", "OPENAI_BASE_URL": server.url}
    )
    assert "3 orders" in printed
    assert sum("total quantity per item" in request.prompt for request in server.requests) == 2
    assert (tmp_path / "output" / "chart.png").read_bytes().startswith(b"\x89PNG")
    assert ("verdict: feasible" in printed, printed.count("(request ")) == (True, 3)


def test_the_client(server, tmp_path):
    server.script('ue"]}', reader)
    with Served(*server.args) as served:
        printed = run("client.py", served.url, cwd=tmp_path)
    assert "['red', 'green', 'blue']" in printed
    assert "12 of 12" in printed
    assert (tmp_path / "orders.xlsx").exists()
