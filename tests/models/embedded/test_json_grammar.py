import json
import random

import pytest

from cotejar.jsoncut.scanner import scan
from cotejar.model import Stop
from cotejar.models.embedded.grammar import grammar_after
from cotejar.models.registry import open_model
from tests.jsoncut.documents import damaged, documents
from tests.support.asking import ask_all, request
from tests.support.embedded import SMALL


def test_a_text_can_be_continued_exactly_when_it_is_the_start_of_json():
    rng = random.Random(2)
    verdicts = set()
    for document in documents(150, seed=2):
        for text in (document[: rng.randrange(len(document))].rstrip(), damaged(document, rng).rstrip()):
            reading = scan(text)
            # The grammar, like the standard, allows half of a surrogate pair.
            if "\\ud" not in text:
                verdicts.add(reading.status)
                assert (grammar_after(text, None) is None) == (reading.status == "malformed"), text
    assert len(verdicts) == 3


@pytest.mark.embedded
def test_from_any_cut_the_model_can_only_finish_in_the_schemas_shape():
    properties = {"qué": {"enum": ["lápiz 日", 'a "b"']}, "ok": {"type": "boolean"}}
    schema = {"type": "object", "properties": properties, "required": [*properties]}
    whole = '{"qué": "lápiz 日", "ok": false}'
    cuts = [whole[:end] for end in range(1, len(whole), 2)]
    replies = ask_all(open_model(SMALL), *(request(schema=schema, prefill=cut) for cut in cuts))
    for cut, reply in zip(cuts, replies, strict=True):
        value = json.loads(cut + reply.text)
        assert reply.stop is Stop.END
        assert value["qué"] in properties["qué"]["enum"]
        assert isinstance(value["ok"], bool)
