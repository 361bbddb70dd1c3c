"""Numbered texts, each of which takes one call."""

import json
import re

import cotejar
from tests.support.orders import FIELDS, pile, reader
from tests.support.scripted import Say


def extract(numbers, server=None, **options):
    """`numbers` names the texts, or is their count."""
    texts = pile(numbers) if isinstance(numbers, int) else [pile(1, number)[0] for number in numbers]
    return cotejar.extract(texts, FIELDS, **(server.options if server else {}) | options)


def unfinished(numbers, server=None, **options):
    """The result, also where it comes on an error."""
    try:
        return extract(numbers, server, **options)
    except cotejar.ModelError as error:
        return error.result


def number_in(request):
    return int(re.search(r"aula (\d+)", request.last)[1]) - 100


def reading(**how):
    """A step of a script that reads the text correctly, with the delay or the token counts that `Say` takes."""
    return lambda request: Say(json.dumps(reader(request)), **how)


def ends(done, *causes):
    """Each text's status or, if it is pending, the first of `causes` that its message holds."""
    return [
        next((cause for cause in causes if cause in one.pending), one.pending) if one.pending else one.status
        for one in done.outcomes
    ]
