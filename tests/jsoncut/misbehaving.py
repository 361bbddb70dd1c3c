"""The ways in which a model answers a request for the rest of a document."""

import json

from tests.support.scripted import Say


def _reformatted(document):
    return json.dumps(json.loads(document), indent=3, ensure_ascii=False)


def reworded(document):
    """Another answer of the same shape, as a model gives when it starts again."""
    return json.dumps(_changed(json.loads(document)), ensure_ascii=False)


def _changed(value):
    if isinstance(value, dict):
        return {key: _changed(inner) for key, inner in value.items()}
    return [_changed(inner) for inner in value] if isinstance(value, list) else "other"


def _overlap(length):
    return lambda document, cut, anchor: document[max(0, cut - length) :]


def _around(before, after="", inner=lambda document, cut, anchor: document[cut:]):
    return lambda *asked: before + inner(*asked) + after


def _obedient(document, cut, anchor):
    return document[cut - len(anchor) :] if document[:cut].endswith(anchor) else document[cut:]


def _cut_again(length, inner):
    def reply(*asked):
        text = inner(*asked)
        return Say(text[:length], stop="length") if len(text) > length else text

    return reply


def _from_word_start(document, cut, anchor):
    while cut and document[cut - 1].isalnum():
        cut -= 1
    return document[cut:]


def _loose_anchor(document, cut, anchor):
    return anchor.replace(" ", "").upper() + _obedient(document, cut, anchor)[len(anchor) :]


# Each takes the document, how much of it the model was shown and the anchor that it was asked for.
MUST_JOIN = {
    "obedient": _obedient,
    "bare suffix": _overlap(0),
    "overlap of 20": _overlap(20),
    "overlap of 45": _overlap(45),
    "restart": lambda document, *_: document,
    "fenced": _around("```json\n", "\n```"),
    "fenced anchor": _around("```\n", "\n```\nDone.", _obedient),
    "fenced restart": _around("Sure! Here it is in full:\n\n```json\n", "\n```", lambda document, *_: document),
    "prose lines": _around("Here is the rest of the JSON:\n\n", "\n\nAnything else?"),
    "prose before the anchor": _around("Claro, sigo: ", "", _obedient),
    "ellipsis before the anchor": _around("...", "", _obedient),
    "tags": _around("<begin>", "</begin>", _obedient),
    "reasoning": _around("<think>It stops at {here}.</think>\n", "", _obedient),
    "obedient, cut again": _cut_again(110, _obedient),
    "bare, cut again": _cut_again(70, _overlap(0)),
}
MAY_FAIL = {
    **{f"overlap of {length}": _overlap(length) for length in (1, 2, 3, 5, 8, 13, 19)},
    "from the word's start": _from_word_start,
    "reformatted restart": lambda document, *_: _reformatted(document),
    "different restart": lambda document, *_: reworded(document),
    "different restart, cut again": _cut_again(40, lambda document, *_: reworded(document)),
    "restart, cut again": _cut_again(30, lambda document, *_: document),
    "overlap, cut within it": _cut_again(25, _overlap(45)),
    "short overlap, cut again": _cut_again(60, _overlap(4)),
    "prose on the same line": _around("Here is the rest: "),
    "prose in Spanish": _around("Aquí tienes lo que falta: "),
    "prose with no tell-tale word": _around("It goes on like this: "),
    "ellipsis": _around("..."),
    "inline code": _around("`", "`"),
    "one-line fence": _around("```json ", "```"),
    "anchor with changes": _loose_anchor,
    "apology": lambda *_: "I'm sorry, but I can't see the rest of that document.",
    "question": lambda *_: "Which document do you mean?",
    "empty": lambda *_: "",
}


def playing(behaviour, document):
    """A step for the scripted server, which reads the cut and the anchor from the request."""

    def reply(request):
        shown = "".join(content for role, content in request.messages if role == "assistant")
        anchor = request.last.partition("<begin>")[2].removesuffix("</begin>")
        return behaviour(document, len(shown), anchor)

    return reply
