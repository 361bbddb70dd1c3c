import random
import re

import pytest

from cotejar.readers.chunks import Chunk, Conflict, Finding, combine_record, merge_records, split_text
from cotejar.text.folding import Match

# They share the characters from 70 to 100.
FIRST, SECOND = Chunk(0, "x" * 100), Chunk(70, "x" * 100)


def finding(chunk, **fields):
    """A field is a value, or a value and where it starts."""
    placed = {name: given for name, given in fields.items() if isinstance(given, tuple)}
    spans = {(name,): Match(start, start + len(str(value))) for name, (value, start) in placed.items()}
    return Finding(chunk, fields | {name: value for name, (value, _) in placed.items()}, spans)


def merge(*findings):
    kept, disputed = merge_records(findings)
    return [*map(findings.index, kept)], [*map(findings.index, disputed)]


def test_the_same_spans_are_one_record():
    assert merge(*(finding(chunk, n=(3, 80), item=("tizas", 82)) for chunk in (FIRST, SECOND))) == ([0], [])


def test_a_repeat_is_one_record_although_each_chunk_found_its_number_elsewhere():
    assert merge(finding(FIRST, n=(3, 5), item=("tizas", 82)), finding(SECOND, n=(3, 80), item=("tizas", 82))) == (
        [0],
        [],
    )


def test_equal_values_at_different_places_are_two_records_even_under_one_sender():
    first = finding(FIRST, n=(3, 10), item=("tizas", 12), by=("Ana", 80))
    second = finding(SECOND, n=(3, 120), item=("tizas", 122), by=("Ana", 80))
    assert merge(first, second) == ([0, 1], [])


def test_a_record_cut_by_either_edge_yields_to_the_whole_one():
    cut_end = finding(FIRST, n=(3, 90), item=("cajas", 92), urgent=False)
    assert merge(cut_end, finding(SECOND, n=(3, 90), item=("cajas de tizas", 92), urgent=True)) == ([1], [])
    cut_start = finding(SECOND, n=None, item=("tizas", 70))
    assert merge(finding(FIRST, n=(3, 68), item=("tizas", 70)), cut_start) == ([0], [])


def test_a_cut_record_that_took_its_neighbours_number_is_not_kept():
    mistaken = finding(SECOND, n=(7, 85), item=("tizas", 70))
    assert merge(finding(FIRST, n=(3, 68), item=("tizas", 70)), mistaken) == ([0], [1])


def test_two_readings_of_the_same_words_are_both_disputed():
    readings = finding(FIRST, item=("tizas", 80), urgent=False), finding(SECOND, item=("tizas", 80), urgent=True)
    assert merge(*readings) == ([], [0, 1])


def test_records_that_share_their_words_pair_off_by_their_choices():
    findings = [finding(chunk, item=("batas", 80), size=size) for chunk in (FIRST, SECOND) for size in "SM"]
    assert merge(*findings) == ([0, 1], [])


def test_a_split_list_of_orders_comes_back_as_it_was():
    for seed in range(60):
        rng = random.Random(seed)
        orders = [{"n": rng.randint(1, 3), "item": rng.choice(["tizas", "cajas de tizas"])} for _ in range(60)]
        text = " y ".join(f"{order['n']} {order['item']}" for order in orders)
        findings = []
        for chunk in split_text(text, rng.randint(130, 300)):
            for found in re.finditer(r"(?P<n>\d)(?: (?P<item>tizas|cajas(?: de)?(?: tizas)?))?", chunk.text):
                places = {name: chunk.start + found.start(name) for name in ("n", "item")}
                item = found["item"] and (found["item"], places["item"])
                findings.append(finding(chunk, n=(int(found["n"]), places["n"]), item=item))
        kept, disputed = merge_records(findings)
        assert ([one.data for one in kept], disputed) == (orders, [])


def test_one_record_is_put_together_from_its_parts():
    first = finding(FIRST, by=("Ana", 0), item=("cajas", 92), n=None)
    second = finding(SECOND, by=("ANA", 150), item=("cajas de tizas", 92), n=(3, 120))
    combined = combine_record([first, second])
    assert combined.data == {"by": "Ana", "item": "cajas de tizas", "n": 3}
    assert combined.found == {("by",): Match(0, 3), ("item",): Match(92, 106), ("n",): Match(120, 121)}


def test_different_values_for_one_record_are_a_conflict():
    for one, other in (((3, 5), (7, 120)), (("tizas", 5), ("tizas rojas", 120)), (True, False)):
        with pytest.raises(Conflict) as conflict:
            combine_record([finding(FIRST, a=one), finding(SECOND, a=other)])
        assert conflict.value.args[0] == ("a",)


def test_lists_within_one_record_are_joined_without_repeats():
    first = Finding(FIRST, {"tags": ["a", "b"]}, {("tags", 0): Match(5, 6), ("tags", 1): Match(80, 81)})
    second = Finding(SECOND, {"tags": ["b", "a"]}, {("tags", 0): Match(80, 81), ("tags", 1): Match(150, 151)})
    combined = combine_record([first, second])
    assert combined.data == {"tags": ["a", "b", "a"]}
    assert combined.found["tags", 2] == Match(150, 151)
