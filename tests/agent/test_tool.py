import asyncio
import json
from pathlib import Path

import cotejar
from tests.support.written import python


def test_another_agent_can_call_it(bubblewrap, server):
    Path("a.txt").write_text("uno")
    tool = cotejar.CodeAgent(files=["a.txt"], **server.options)
    server.script(python("print(open('a.txt').read(), input())"))
    arguments = {"instructions": "Join them.", "data": "dos"}
    answers = [tool(**arguments), tool(arguments), asyncio.run(tool.acall(**arguments))]
    assert [json.loads(json.dumps(answer))["response"] for answer in answers] == ["uno dos"] * 3
    assert "a.txt" in tool.description
    assert set(tool.input_schema["properties"]) == set(arguments)


def test_a_caller_cant_name_a_file_or_lift_a_limit(server):
    tool = cotejar.CodeAgent(**server.options)
    for arguments in ({"instructions": "Read.", "files": [__file__]}, {"instructions": "A", "max_calls": 9}, {}):
        assert "arguments are wrong" in tool(**arguments)["response"]
    assert not server.requests
