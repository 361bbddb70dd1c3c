import subprocess

from tests.support.programs import require_program
from tests.support.scripted import Raw


def test_schemathesis_finds_no_fault(service, model, tmp_path):
    def answer(request):
        # A model that suggests no fields is rightly a 502.
        content = "item:str" if "rows of a table" in str(request.body) else "null"
        return Raw({"choices": [{"message": {"content": content}, "finish_reason": "stop"}]})

    model.script(answer)
    checks = "not_a_server_error,response_schema_conformance"
    command = [require_program("schemathesis"), "run", f"{service.url}/openapi.json", "--checks", checks]
    command += ["--seed", "1", "--max-examples", "3", "--phases", "examples,fuzzing"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert model.requests
