"""Revenue by category, as a table and a chart."""

import csv
import re
from collections import Counter
from decimal import Decimal
from pathlib import Path

import pytest

import cotejar
from tests.support.written import javascript, python

SALES = Path(__file__).parents[2] / "examples" / "ventas_2023.csv"
TASK = "Total revenue by category from ventas_2023.csv, as a table and a bar chart."
IN_PYTHON = """
    import pandas as pd, matplotlib.pyplot as plt
    df = pd.read_csv("ventas_2023.csv", sep=";", decimal=",", thousands=".")
    totals = (df["unidades"] * df["precio"]).groupby(df["categoría"]).sum()
    print(totals.round(2).to_string())
    totals.plot.bar()
    plt.savefig("/output/chart.png")
"""
IN_NODE = r"""
    const fs = require("fs"), zlib = require("zlib"), totals = {};
    for (const line of fs.readFileSync("ventas_2023.csv", "utf8").trim().split("\n").slice(1)) {
      const [, category, , units, price] = line.split(";");
      totals[category] = (totals[category] ?? 0) + units * price.replace(".", "").replace(",", ".");
    }
    for (const name in totals) console.log(name, totals[name].toFixed(2));
    const sums = Object.values(totals), size = 100, pixels = Buffer.alloc(size * (size + 1), 255);
    for (let y = 0; y < size; y++) {
      const length = size * sums[Math.floor(y * sums.length / size)] / Math.max(...sums);
      pixels.fill(0, y * (size + 1), y * (size + 1) + 1 + Math.round(length));
    }
    const word = n => Buffer.from([n >>> 24, n >>> 16, n >>> 8, n]);
    const chunk = (kind, data) => {
      const body = Buffer.concat([Buffer.from(kind), data]);
      return Buffer.concat([word(data.length), body, zlib.gzipSync(body).subarray(-8, -4).reverse()]);
    };
    fs.writeFileSync("/output/chart.png", Buffer.concat([
      Buffer.from("89504e470d0a1a0a", "hex"),
      chunk("IHDR", Buffer.concat([word(size), word(size), Buffer.from([8, 0, 0, 0, 0])])),
      chunk("IDAT", zlib.deflateSync(pixels)), chunk("IEND", Buffer.alloc(0)),
    ]));
"""


def assert_right(result):
    from matplotlib.image import imread

    assert result.status == "success", result.response
    totals = Counter()
    for row in csv.DictReader(SALES.read_text("utf-8").splitlines(), delimiter=";"):
        totals[row["categoría"]] += int(row["unidades"]) * Decimal(row["precio"].replace(".", "").replace(",", "."))
    printed = re.findall(r"(\w+) +([\d.]+)$", result.execution_output, re.MULTILINE)
    assert {name: Decimal(total) for name, total in printed} == totals
    assert imread(result.files[0]).std() > 0


@pytest.mark.parametrize(
    ("language", "first", "mended", "error"),
    [
        ("python", python(IN_PYTHON.replace('"categoría"', '"category"')), python(IN_PYTHON), "KeyError: 'category'"),
        ("node", javascript(IN_NODE.replace('split(";")', 'split(",")')), javascript(IN_NODE), "TypeError"),
    ],
    ids=["python", "node"],
)
def test_a_first_attempt_fails_and_is_mended(sandbox, server, tmp_path, language, first, mended, error):
    server.script(first, mended)
    result = cotejar.code(TASK, files=[SALES], sandbox=sandbox, output_dir=tmp_path / "out", **server.options)
    assert_right(result)
    assert (result.language, result.sandbox, result.usage.calls) == (language, sandbox, 2)
    assert result.files == (tmp_path / "out" / "chart.png",)
    assert error in result.iteration_history[0].error
    assert error in server.requests[1].last
    assert 'sep=";", decimal=","' in server.requests[0].last


@pytest.mark.embedded
@pytest.mark.default_model
def test_the_embedded_model_does_it(bubblewrap):
    result = cotejar.code(TASK, files=[SALES])
    assert_right(result)
    assert "add a check" in result.warnings[0]
