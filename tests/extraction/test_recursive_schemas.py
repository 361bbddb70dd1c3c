import cotejar

NODE = {"$ref": "#/$defs/node"}
LEAF = {"type": "object", "properties": {"due": {"type": "string", "format": "date"}}, "additionalProperties": False}


def test_a_wide_recursive_union_is_asked_for_and_its_wrong_reply_is_invalid(server):
    members = [
        {"type": "object", "properties": {"op": {"const": op}, "left": NODE, "right": NODE}} for op in "abcdefgh"
    ]
    members = [member | {"required": ["op"]} for member in members]
    schema = {"type": "object", "properties": {"tree": NODE}, "$defs": {"node": {"anyOf": [*members, LEAF]}}}
    value = 50
    for _ in range(30):
        value = {"op": "h", "left": value}
    server.script(lambda _: {"tree": value})
    [outcome] = cotejar.extract(["h of 50"], schema, **server.options).outcomes
    assert outcome.reason == "invalid"
    assert "tree.due as YYYY-MM-DD" in server.requests[0].prompt
