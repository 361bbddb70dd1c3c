import pytest

from cotejar.jsoncut.joins import Fit, Seam, Unjoined, first_seam, join, second_seam
from cotejar.jsoncut.scanner import scan

STORY = '{"title": "The quick brown fox jumps over the la'


def joined(text, reply, seam=None, cut_again=False):
    try:
        return join(scan(text), reply, seam or first_seam(text, 4096), cut_again, lambda _: Fit.LIKELY)[0].text
    except Unjoined:
        return None


@pytest.mark.parametrize(
    ("text", "reply", "added"),
    [
        ('{"n": 12', "5}", "5}"),
        ('{"a": "hello', ' world"}', ' world"}'),
        ('{"a": "hello', '```json\n world"}\n```', ' world"}'),
        ('{"a": "hello', 'Here is the rest:\n\n world"}\n\nBye.', ' world"}'),
        ('{"a": "use ', '```py\\nx\\n```"}', '```py\\nx\\n```"}'),
        ('{"a": "caf\\u00', 'e9"}', 'e9"}'),
        ('{"a": 1,', ', "b": 2}', ' "b": 2}'),
        ('{"a": [1,\n  ', "  2]}", "2]}"),
        ('{"a": [1, 2', "Here is the rest: , 3]}", ", 3]}"),
        (STORY, 'jumps over the lazy dog"}', None),
        (STORY, ' fox jumps over the lazy dog"}', 'zy dog"}'),
        (STORY, '{\n  "title": "The quick brown fox jumps over the lazy dog"\n}', 'zy dog"}'),
        ("[0,0,0", "[0,0,0,0,0]", ",0,0]"),
        ("[0,0,0", ",0,0]", None),
        ("[" + "0," * 30 + "0", ",0" * 15 + "]", None),
        ('{"a": "hel', 'lo"}', None),
        ('{"a": "hello ', ' world"}', None),
        ('{"n": 1', "125}", None),
        ('{"a": "hel', 'Here is the rest: lo"}', None),
        ('{"a": "hel', "I'm sorry, I can't.", None),
        ('{"a": "one', ' two\nthree"}', None),
        ('{"a": "one ', 'two.\nthree"}', None),
        (STORY, 'The Quick Brown Fox Jumps Over The Lazy Dog"}', None),
        ('{"a": "Ana", "b": ', '{"a": "Eva", "b": 1}', None),
        ('{"a": [1', "]}}", None),
        ('{"a": [1', ']}, "b": 2}', None),
    ],
)
def test_a_reply_is_joined_only_where_it_has_one_reading(text, reply, added):
    assert joined(text, reply) == (None if added is None else text + added)


def test_a_reply_cut_before_it_reaches_the_cut_adds_nothing():
    assert joined(STORY, "quick brown fox jumps o", cut_again=True) is None


def test_moving_the_cut_back_settles_a_repetition():
    seam = second_seam("[7,0,0,0", 4, 4096)
    assert joined("[7,0,0,0", seam.anchor + ",0,0]", seam) == "[7,0,0,0,0,0]"
    assert joined("[7,0,0,0", ",0,0]", seam) is None


def test_after_a_prefill_a_short_coincidence_is_no_overlap():
    assert joined('{"a": "hel', 'lo"}', Seam(prefilled=True)) == '{"a": "hello"}'
    assert joined("[0,0,0", ",0,0]", Seam(prefilled=True)) == "[0,0,0,0,0]"


def test_a_server_that_sends_the_prefill_back_is_understood():
    assert joined('{"a": ', '{"a": 1}', Seam(prefilled=True)) == '{"a": 1}'


def test_the_anchor_leaves_room_under_a_small_cap():
    assert len(first_seam(STORY, 10).anchor) == 10
