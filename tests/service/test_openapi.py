import subprocess
import sys
from pathlib import Path

from tests.support.orders import reader


def test_schemathesis_finds_no_fault(service, model, tmp_path):
    model.script(reader)
    checks = "not_a_server_error,response_schema_conformance"
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{service.url}/openapi.json", "--checks", checks]
    command += ["--seed", "1", "--max-examples", "5", "--phases", "examples,fuzzing"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert model.requests
