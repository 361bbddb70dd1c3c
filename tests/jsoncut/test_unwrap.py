import pytest

from cotejar import check_json
from tests.jsoncut.documents import documents, json_in

RECORD = '{"item": "a ```json\\n fence and </think>", "sizes": [1, 2]}'
WRAPPINGS = [
    "\ufeff{}",
    "```json\n{}\n```",
    "```\r\n{}\r\n```\r\n",
    "~~~JSON\n{}\n~~~",
    "```json {}```",
    "`{}`",
    "Sure, here it is: ```json\n{}\n``` Anything else?",
    "Aquí tienes:\n\n{}\n\nEspero que te sirva.",
    "The record is {}.",
    '{} I hope that helps, "friend".',
    '<think>Maybe {{"item": 1}}, or [2].</think>{}',
    'It could be {{"item": 1}}.\n</think>\n\n{}',
    "As [1] and [the notes] say, in the range [0, 5), with {{name}} filled in: {}",
    '[Note] The fields ["item", "sizes"] give {}',
    "[1] is my source.\n{}",
    'The shape is {{"item": ...}}. So:\n{}',
    'With {{"item": "x"}} as the example:\n```json\n{}\n```',
    "```python\nprint([1, 2])\n```\nIt prints:\n```json\n{}\n```",
    'The record for "pencils": {}',
]


@pytest.mark.parametrize("wrapping", WRAPPINGS)
def test_json_is_found_in_its_wrapping_whole_and_at_every_cut(wrapping):
    reply = wrapping.format(RECORD)
    assert json_in(reply) == RECORD
    before = reply[: reply.index(RECORD)]
    for cut in range(1, len(RECORD)):
        assert json_in(before + RECORD[:cut]) == RECORD[:cut]
        assert check_json(before + RECORD[:cut]).status == "truncated"


def test_generated_documents_come_out_of_a_fence_at_every_cut():
    for document in (document.strip() for document in documents(80, seed=2)):
        assert json_in(f"Here:\n```json\n{document}\n```\nDone [1].") == document
        for cut in range(1, len(document)):
            assert json_in(f"Here:\n```json\n{document[:cut]}").strip() == document[:cut].strip()


@pytest.mark.parametrize("cut", ['{"a": 12', '{"a": "hel', "[1, 2,"])
def test_the_line_break_of_a_closing_fence_is_not_part_of_cut_json(cut):
    assert json_in(f"```json\n{cut}\n```") == cut


@pytest.mark.parametrize(
    "reply",
    [
        "null",
        "```json\nnull\n```",
        "There is no order.\nnull",
        "No order here, so the answer is null.",
        "I say `null`.",
    ],
)
def test_null_is_an_answer(reply):
    assert json_in(reply) == "null"


@pytest.mark.parametrize(
    ("reply", "found"),
    [("The list: []", "[]"), ("It is [1, 2].", "[1, 2]"), ("[]\nThere are none.", "[]"), ("[] (none)", "[]")],
)
def test_plain_lists_are_answers(reply, found):
    assert json_in(reply) == found


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "I can't help with that [1].",
        "[1] says that there is none.",
        "item: pencils\nnote: null",
        '<think>It may be {"a": 1}',
        '{"a": [1, 2], oops}',
        "{'a': [1, 2]}",
        '{"a": oops, "b": {"c": 1}',
        'Here: {"a": "x"y", "b": {"c": 1}}',
        'Here: [1, oops, {"a": 1}',
        'Here: [1, 2 {"a": 1}]',
        '[oops, {"a": 1}]',
        '"a": 1, "b": {"c": 1}',
        '{"a": 1}, "b": {"c": 1',
        '{"a": 1}\n{"a": 2}',
        '{"a": oops}\n{"a": 2}',
        'Either {"a": 1} or {"a": 2}.',
        '```json\n{"a": 1}\n```\nor\n```json\n{"a": 2}\n```',
        'With {"a": 0} as the example:\n```json\n{"a": oops}\n```',
    ],
)
def test_no_piece_or_guess_passes_for_the_answer(reply):
    assert json_in(reply) is None


def test_the_same_document_twice_is_one_answer():
    assert json_in('It is {"a": 1}. Again: {"a":1}') == '{"a":1}'


def test_a_cut_answer_wins_over_an_earlier_draft():
    assert json_in('A draft is {"a": 1}. The answer is {"a": 2, "b') == '{"a": 2, "b'


def test_long_json_is_found_after_many_brackets():
    document = '{"a": [' + "1, " * 50_000 + "1]}"
    assert json_in("see [a] or (b] and [c " * 2000 + "\nResult:\n" + document + "\nDone.") == document


@pytest.mark.parametrize(
    "reasoning",
    [
        'maybe {"quantity": 14} no, that is the room</think>',
        '{"quantity": 14} no, that is the room</THINK> ',
        '[{"quantity": 14}]</reasoning>',
        'maybe {"item": "tiz... no</think>',
        'it says: "fourteen</thinking>',
        '<think>one</think>{"quantity": 14} or not</think>',
        'first {"quantity": 1}</think>then {"quantity": 2}</think>',
    ],
)
def test_a_lone_closing_tag_needs_no_line_break(reasoning):
    assert json_in(reasoning + RECORD) == RECORD


def test_a_stray_tag_after_bare_json_hides_nothing():
    assert json_in(RECORD + "</think>") == RECORD
    assert json_in('maybe {"quantity": 14} no</think>') is None
