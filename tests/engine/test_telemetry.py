import json
import os
import re
import subprocess
import sys
from pathlib import Path

from opentelemetry.semconv._incubating.attributes import gen_ai_attributes

from tests.support.cli import COMMAND
from tests.support.orders import FIELDS, reader
from tests.support.scripted import Fault


def test_spans_follow_the_conventions_and_hold_no_text(server, tmp_path):
    server.script(Fault(500, "4 gomas"), reader)
    exporters = {"OTEL_TRACES_EXPORTER": "console", "OTEL_METRICS_EXPORTER": "none", "OTEL_LOGS_EXPORTER": "none"}
    command = [Path(sys.executable).with_name("opentelemetry-instrument"), *COMMAND, "extract", "-", "--fields", FIELDS]
    printed = subprocess.check_output(
        [*command, *server.args], input=b"4 gomas", cwd=tmp_path, env=os.environ | exporters
    )
    failed, call, run = [json.loads(span) for span in re.findall(rb"(?ms)^\{$.*?^\}$", printed)]
    assert (call["name"], call["kind"], call["parent_id"]) == (
        "chat test",
        "SpanKind.CLIENT",
        run["context"]["span_id"],
    )
    assert (failed["attributes"]["error.type"], call["attributes"]["gen_ai.usage.output_tokens"] > 0) == (
        "ModelUnavailable",
        True,
    )
    assert {name for name in call["attributes"] if not name.startswith("server.")} <= {
        *map(str, vars(gen_ai_attributes).values())
    }
    assert "gomas" not in json.dumps([failed, call, run])
