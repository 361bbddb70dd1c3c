from dataclasses import dataclass, replace

from cotejar.model import Message, Request, request_key

PLAIN = Request((Message("user", "12 lápices"),), 64)
FULL = Request(PLAIN.messages, 64, {"properties": {"b": {}, "a": {}}, "type": "object"}, True, "{", True, 1)


def test_keys_stay_what_ledgers_and_recordings_hold():
    assert request_key(PLAIN) == "1:41e01231a26d677f892242e1713159a04d8d11ee06b20574bea32f5bb4ff658f"
    assert request_key(FULL) == "1:9ca6a676256fd23a3602a2cc411af4d94d0b0b4056e872c4573f0e807b63f33a"


def test_every_field_counts():
    changes = [
        {"messages": (Message("system", "12 lápices"),)},
        {"messages": (Message("user", "12 lápices \ud83d"),)},
        {"max_output_tokens": 65},
        {"schema": {}},
        {"wants_json": True},
        {"prefill": "{"},
        {"logprobs": True},
        {"sample": 1},
        {},
    ]
    assert len({request_key(replace(PLAIN, **change)) for change in changes}) == len(changes)


def test_a_later_field_at_its_default_changes_no_key():
    @dataclass(frozen=True)
    class Later(Request):
        effort: str = "low"

    assert request_key(Later(PLAIN.messages, 64)) == request_key(PLAIN)
    assert request_key(Later(PLAIN.messages, 64, effort="high")) != request_key(PLAIN)


def test_the_order_of_properties_counts_and_that_of_keywords_does_not():
    assert request_key(replace(FULL, schema={"type": "object", "properties": {"b": {}, "a": {}}})) == request_key(FULL)
    assert request_key(replace(FULL, schema={"type": "object", "properties": {"a": {}, "b": {}}})) != request_key(FULL)
