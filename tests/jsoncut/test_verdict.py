import json
import random
import re

import orjson
import pytest

from cotejar import JsonLimitExceeded, check_json
from cotejar.jsoncut.scanner import MAX_CHARACTERS, scan
from tests.jsoncut.documents import damaged, documents


def strict_status(text):
    try:
        json.loads(text)
    except ValueError:
        return "truncated"
    return "complete"


def test_every_prefix_of_a_document_is_truncated_unless_it_parses():
    for document in documents(300):
        for cut in range(len(document) + 1):
            verdict = check_json(document[:cut])
            assert (verdict.status, verdict.position) == (strict_status(document[:cut]), cut), document[:cut]


def test_damaged_texts_are_judged_as_a_strict_parser_judges_them():
    rng = random.Random(1)
    seen = set()
    for document in documents(400, seed=1):
        for _ in range(15):
            text = damaged(document, rng)
            reading = scan(text)
            seen.add(reading.status)
            try:
                orjson.loads(text)
            except orjson.JSONDecodeError as error:
                if "infinity" in error.msg:  # valid JSON that this parser can't hold
                    continue
                assert reading.status != "complete", text
                # Half of a surrogate pair is refused only once its escape is whole.
                ran_out = re.search("end of data|empty", error.msg) or re.search(r"\\u[0-9a-fA-F]{0,3}\Z", text)
                assert reading.status != "truncated" or ran_out or not text
            else:
                assert reading.status == "complete", text
    assert len(seen) == 3


@pytest.mark.parametrize(
    ("text", "position"),
    [
        ('{"a": 1,}', 8),
        ("{'a': 1}", 1),
        ('{"a" 1}', 5),
        ('{"ñandú😀": oops}', 11),
        ('{"a": NaN}', 6),
        ("[-Infinity]", 2),
        ("[01", 2),
        ("[1.e", 3),
        ("[tru,", 4),
        ('["\\x', 3),
        ('["\\uZ', 4),
        ('["\\u12"]', 6),
        ('["\\u1é', 5),
        ('["a\nb"]', 3),
        ('["\ud800"]', 2),
        ('{"a": 1}}', 8),
        ('{"a": 1}, "b": 2}', 8),
        ('{"a": 1} {"b": 2}', 9),
        ("[1, 2}", 5),
        ("[1 2]", 3),
        ("[oops]", 1),
        ("12 13", 3),
        ('```json\n{"a": oops}\n```', 14),
    ],
)
def test_malformed_json_has_the_position_of_its_fault(text, position):
    verdict = check_json(text)
    assert (verdict.status, verdict.position) == ("malformed", position)
    assert verdict.reason


def test_line_and_column_count_characters_from_one():
    verdict = check_json('{\n  "año": 1,\n  "niño": x\n}')
    assert (verdict.line, verdict.column) == (3, 11)


def test_an_escaped_backslash_before_u_is_no_escape():
    assert check_json('["\\\\uZ').status == "truncated"


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("[" * 100_000, "200 levels"),
        ("Here it is: " + '{"a":' * 300, "200 levels"),
        ("[" + "1" * 5000, "4,300 digits"),
        (None, "64,000,000 characters"),
    ],
    ids=["depth", "depth in prose", "digits", "size"],
)
def test_limits_are_refused_by_name(text, limit):
    with pytest.raises(JsonLimitExceeded, match=limit):
        check_json(text or " " * (MAX_CHARACTERS + 1))


def test_the_stated_depth_is_read():
    assert check_json("[" * 200 + "1" + "]" * 200).status == "complete"
