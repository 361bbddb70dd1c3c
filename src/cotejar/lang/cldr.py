"""The entries that Unicode's CLDR gives for any language: its calendar, its notation and its numbers in words."""

import re
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

from cotejar.lang.letters import fold_character

_SCALES = (10**3, 10**6, 10**9, 10**12)
# Their folders and text2num give all of it. So they load quickly, and a new CLDR changes no stored reader.
_WRITTEN_OUT = ("es", "en")


def entry(code: str, name: str) -> Any:
    """None for a name or a language that CLDR has nothing for."""
    return ENTRIES[name](code).get(name) if name in ENTRIES and code not in _WRITTEN_OUT else None


def _folded(written: str) -> str:
    return "".join(map(fold_character, written))


@cache
def _formats(code: str) -> dict[str, Any]:
    from babel import Locale, localedata

    if not localedata.exists(code):
        return {}
    locale = Locale(code)
    notation = {"decimal_mark": "comma" if locale.number_symbols["latn"]["decimal"] == "," else "point"}
    # Where the month or the year comes first, many write the day first all the same.
    if locale.date_formats["short"].pattern.startswith("d"):
        notation["date_order"] = "dmy"
    return {
        "language.notation": notation,
        "dates.months": _names(locale.months, ("wide", "abbreviated")),
        "dates.weekdays": _names(locale.days, ("wide",)),
        "dates.day_dot": [r"\."] if "d. " in locale.date_formats["long"].pattern else [],
    }


def _names(contexts: Any, widths: Iterable[str]) -> dict[str, int]:
    """Without the preposition that some have within a date, as in "d'abril"."""
    named = (
        one for context in ("format", "stand-alone") for width in widths for one in contexts[context][width].items()
    )
    bare = ((re.split("[ ']", _folded(name).rstrip("."))[-1], number) for number, name in named)
    return {name: number for name, number in bare if len(name) > 1 and not re.search(r"[\d.]", name)}


@cache
def _numbers(code: str) -> dict[str, Any]:
    from unicode_rbnf.engine import RbnfEngine, RbnfError

    if code not in RbnfEngine.get_supported_languages():
        return {}
    engine = RbnfEngine.for_language(code)

    def spelled(number: float, kind: str = "cardinal") -> set[str]:
        """In every gender and case."""
        rules = [
            name for name in engine.rulesets if re.match(rf"spellout-{kind}(?!.*(?:cent|cont|with|ones|tens))", name)
        ]
        try:
            return {_folded(one) for one in engine.format_number(number, None, rules).text_by_ruleset.values()}
        except (RbnfError, ValueError):
            return set()

    small = (*range(100), *range(100, 1000, 100))
    cardinals = {re.sub("[ -]", "", form): n for n in small for form in spelled(n) | spelled(n, "numbering$")}
    # The word that is left of "tweehonderd" or "two million" without its count.
    counts = re.compile(f"^(?:{'|'.join(sorted(spelled(1) | spelled(2) | spelled(5), key=len, reverse=True))}) ?")
    one, many = (
        {counts.sub("", form): size for size in (100, *_SCALES) for n in some for form in spelled(n * size)}
        for some in ((1,), (2, 5))
    )
    scales = {word: size for word, size in (many | one).items() if word.isalpha() and cardinals.get(word, size) == size}
    known = {*cardinals, *scales}
    return {
        "numbers.cardinals": scales | cardinals,
        "numbers.ordinals": {form: n for n in range(1, 32) for form in spelled(n, "ordinal(?!.*(?:feminine|plural))")},
        "numbers.multiples": {word: size for word, size in scales.items() if size > 100},
        "numbers.never_first": [word for word, size in scales.items() if size > 1000 and word not in one],
        "numbers.joiners": sorted({word for form in spelled(21) for word in re.split("[ -]", form)} - known),
        "numbers.point": sorted({word for form in spelled(2.5) for word in form.split()[1:-1] if word.isalpha()}),
    }


ENTRIES: dict[str, Callable[[str], dict[str, Any]]] = {
    **dict.fromkeys(("language.notation", "dates.months", "dates.weekdays", "dates.day_dot"), _formats),
    **{f"numbers.{key}": _numbers for key in ("cardinals", "ordinals", "multiples", "never_first", "joiners", "point")},
}
