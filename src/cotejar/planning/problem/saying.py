"""The planner's sentences, in English and Spanish."""

from collections.abc import Iterable

from cotejar.core.phrases import Phrase, worded


def say(english: str, spanish: str, *parts: object) -> Phrase:
    """Each `{}` takes a part, in that language if the part is a phrase too."""
    en, es = ([worded(part, one) if isinstance(part, str) else part for part in parts] for one in ("en", "es"))
    text = english.format(*parts)
    return Phrase(text, spanish.format(*es), None if "--" in text else english.format(*en))


def listed(names: Iterable[str], joiner: str = "and") -> str:
    *first, last = names
    if not first:
        return last
    places = ", ".join(["{}"] * len(first))
    return say(f"{places} {joiner} {{}}", f"{places} {'y' if joiner == 'and' else 'o'} {{}}", *first, last)
