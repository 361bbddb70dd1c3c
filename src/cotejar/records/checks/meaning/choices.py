"""A choice that the text doesn't name, where it names another."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from cotejar.records.checks.drafts import Draft
from cotejar.records.checks.grounding import occurrences
from cotejar.records.checks.meaning.entries import MOST_PLACES, Group, Scene
from cotejar.records.objections import Kind, Objection, Reason
from cotejar.schemas.schema import Leaf
from cotejar.text.spans import Claims, Span
from cotejar.text.structure.naming import name_words
from cotejar.text.structure.words import is_light
from cotejar.text.withdrawal.denial import is_negated

OTHER_CHOICE = Kind(
    "other_choice",
    Reason.CONTRADICTED,
    "the text names {other!r} and not {value!r}: {words!r}",
    "el mensaje nombra {other!r} y no {value!r}: {words!r}",
)

# Choices that stand for whatever the rest don't cover, so that the word itself names nothing.
_CATCH_ALLS = {
    "es": ("otro", "otra", "otros", "otras", "ninguno", "ninguna", "general", "varios", "desconocido"),
    "en": ("other", "others", "none", "general", "misc", "unknown"),
}
_SHARES_THE_DOLLAR_SIGN = re.compile(r"ars|aud|brl|cad|clp|cop|cup|dop|hkd|mxn|nzd|sgd|twd|uyu|peso|d[oó]ll?ar", re.I)
_NAMELESS = frozenset(word for words in _CATCH_ALLS.values() for word in words)


def other_choices(scene: Scene, groups: Sequence[Group]) -> Iterator[tuple[Draft, Objection]]:
    """Words that another value has taken name nothing else: "Red Lion" as a customer is no colour."""
    entries = [entry for group in groups for entry in group.entries]
    unnamed = [(entry.draft, leaf) for entry in entries for leaf in entry.leaves if _is_unnamed(leaf, entry.draft)]
    if not unnamed:
        return
    every = {value.places for entry in entries for value in entry.values}
    taken = Claims(len(scene.outline.plain), (span for places in every for span in places))
    named: dict[object, tuple[str, Span] | None] = {}
    for draft, leaf in unnamed:
        # "Exchange rate" doesn't speak against `wrong_exchange_rate`.
        own = set(name_words(str(leaf.value)))
        choices = tuple(
            one for one in leaf.field.choices or () if isinstance(one, str) and not own >= {*name_words(one)}
        )
        if (leaf.value, choices) not in named:
            named[leaf.value, choices] = next(_named(scene, leaf, choices, taken), None)
        if rival := named[leaf.value, choices]:
            other, place = rival
            text = scene.outline.text
            said = {"value": leaf.value, "other": other, "words": text.as_written(*place)}
            yield draft, OTHER_CHOICE.at(leaf.path, [text.locate(*place)], **said)


def _is_unnamed(leaf: Leaf, draft: Draft) -> bool:
    is_chosen = isinstance(leaf.value, str) and bool(leaf.field.choices) and not leaf.field.derived
    return is_chosen and not occurrences(leaf, draft.source)


def _named(scene: Scene, leaf: Leaf, choices: Sequence[str], taken: Claims) -> Iterator[tuple[str, Span]]:
    outline = scene.outline
    for choice in choices:
        if choice.lower() in _NAMELESS or is_light(choice.lower()):
            continue
        for match in islice(occurrences(replace(leaf, value=choice), scene.source), MOST_PLACES):
            start, end = place = outline.span(match)
            # Many currencies share the dollar's sign, and a code such as "ALL" or "TRY" is a word in small letters.
            written = outline.text.as_written(start, end)
            is_a_word = choice.isupper() and len(choice) <= 3 and written.islower()
            is_its_own_sign = written == "$" and _SHARES_THE_DOLLAR_SIGN.search(str(leaf.value))
            is_it = not is_its_own_sign and (not is_a_word or bool(outline.mentions_in(max(0, start - 2), end + 2)))
            is_own = outline.parts.kind_at(start) not in ("quoted", "signature")
            is_free = is_it and is_own and taken.is_free(start, end)
            if is_free and not any(scene.withdrawals.over(start, end)) and is_negated(outline, start) is False:
                yield choice, place
