"""Which version of a mail's body to read."""

import re
from collections.abc import Sequence

from cotejar.core.phrases import Phrase
from cotejar.files.table import Warn

# What one version has and another lacks for no reason of content: links, and the numbers of a list.
_DRESSING = re.compile(r"https?://\S+|^[> \t]*\d{1,3}[.)] ", re.MULTILINE)
_WORD = re.compile(r"[^\W\d_]+|\d+")
_QUANTITY = re.compile(r"(?<![\w/.-])\d{1,3} [^\W\d]")


def best_version(versions: Sequence[str], where: str, warn: Warn) -> int:
    """Mail programs show the last. An earlier one is plainer and so is kept, unless it leaves something out."""
    best = 0
    for index in range(1, len(versions)):
        plain, rich = (_DRESSING.sub(" ", versions[at]).casefold() for at in (best, index))
        has, shows = set(_WORD.findall(plain)), set(_WORD.findall(rich))
        lacking = shows - has
        if 10 * len(lacking) <= len(shows) and not any(map(str.isdecimal, lacking)):
            continue
        if _QUANTITY.search(plain) and 2 * len(has & shows) < len(has) and len(shows) < 2 * len(has):
            warn(
                Phrase(
                    f"{where} has a plain and an HTML version that say different things; the plain one is read.",
                    f"{where} tiene una versión de texto y otra HTML que no dicen lo mismo; se lee la de texto.",
                )
            )
        else:
            best = index
    return best
