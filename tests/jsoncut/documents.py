"""Seeded JSON documents, and what a cut one may be closed to."""

import json
import random

from cotejar import MalformedJson, close_json

_CHARACTERS = [
    "a",
    "b",
    " ",
    "é",
    "ñ",
    "日",
    "😀",
    '"',
    "\\",
    "/",
    "\n",
    "\t",
    "\x01",
    "[",
    "]",
    "{",
    "}",
    ",",
    ":",
    "1",
]
_PIECES = [*_CHARACTERS, "```", "```json\n", "</think>", "true", "\\u", "\\\\"]
_NUMBERS = ["0", "-0", "7", "125", "-40", "1.5", "0.001", "1e5", "2E-3", "-1.25e+10", "12345678901234567890123"]
_SPACES = ["", "", "", " ", "\n", "\r\n  ", "\t"]


def documents(count, seed=0):
    rng = random.Random(seed)
    return [rng.choice(_SPACES) + _value(rng, 0) + rng.choice(_SPACES) for _ in range(count)]


def _value(rng, depth):
    def spaced(text):
        return rng.choice(_SPACES) + text + rng.choice(_SPACES)

    roll = rng.random() + depth * 0.2
    if roll < 0.45:
        keys = {json.loads(key): key for key in (_string(rng) for _ in range(rng.randrange(5)))}
        members = [f"{spaced(key)}:{spaced(_value(rng, depth + 1))}" for key in keys.values()]
        return "{" + (",".join(members) or spaced("")) + "}"
    if roll < 0.85:
        return "[" + ",".join(spaced(_value(rng, depth + 1)) for _ in range(rng.randrange(5))) + "]"
    return rng.choice([_string(rng), _string(rng), rng.choice(_NUMBERS), rng.choice(["true", "false", "null"])])


def _string(rng):
    return json.dumps("".join(rng.choices(_PIECES, k=rng.randrange(5))), ensure_ascii=rng.random() < 0.5)


def is_start_of(part, whole):
    """Only the last member of a container may be unfinished, and then only as a container with something in it."""
    if not isinstance(part, dict | list) or type(part) is not type(whole):
        return repr(part) == repr(whole)
    if isinstance(part, dict):
        if list(part) != list(whole)[: len(part)]:
            return False
        part, whole = list(part.values()), list(whole.values())
    if not part or len(part) > len(whole):
        return not part
    last, original = part[-1], whole[len(part) - 1]
    emptied = last in ([], {}) and last != original
    return repr(part[:-1]) == repr(whole[: len(part) - 1]) and is_start_of(last, original) and not emptied


def damaged(document, rng):
    """The document, whole or cut, with a character put in, taken out or changed."""
    at = rng.randrange(len(document))
    text = document[:at] + rng.choice(["", *'[]{},:"\\ \n0-.eutx']) + document[at + rng.randrange(2) :]
    return text if rng.random() < 0.5 else text[: at + rng.randrange(1, 8)]


def json_in(reply):
    """The JSON text in a reply, whole or cut; None where there is none, it is malformed, or there are several."""
    try:
        closed = close_json(reply)
    except MalformedJson:
        return None
    kept = closed.text[: len(closed.text) - len(closed.open)]
    return kept + (closed.dropped.text if closed.dropped else "") or None
