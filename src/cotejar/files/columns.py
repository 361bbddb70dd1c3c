"""Finding columns: by a name as someone typed it, and the one that holds the messages."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from cotejar.files.table import Row, as_text, refusal

# These can only mean the message itself.
_TEXT_NAMES = re.compile(
    r"(text|texto|message|mensaje|msg|body|cuerpo|content|contenido)s?"
    r"|message (text|body)|(texto|cuerpo|contenido) del mensaje"
)
# These often do, but a "pedido" may as well be a number and a "note" an aside.
_LIKELY_NAMES = re.compile(
    r"(request|order|comment|note|description|question|review|pedido|comentario|nota|consulta|pregunta|incidencia)s?"
    r"|(solicitud|peticion|descripcion|observacion)(es)?"
)
_LETTER = re.compile(r"[^\W\d_]")
_PROSE_WORDS = 3
_LISTED_COLUMNS = 40
_LISTED_LENGTH = 60


@lru_cache(maxsize=4096)
def fold(name: str) -> str:
    """A name without its case, accents and punctuation."""
    bare = "".join(c for c in unicodedata.normalize("NFKD", name.casefold()) if not unicodedata.combining(c))
    return " ".join(re.findall(r"[^\W_]+", bare)) or name.strip()


def is_text_name(name: str) -> bool:
    return len(name) <= _LISTED_LENGTH and bool(
        _TEXT_NAMES.fullmatch(fold(name)) or _LIKELY_NAMES.fullmatch(fold(name))
    )


def matching(name: str, names: Iterable[str]) -> list[str]:
    """`name` itself where it is among `names`, else its other spellings."""
    names = list(names)
    return [name] if name in names else [other for other in names if fold(other) == fold(name)]


def find_column(name: str, columns: Sequence[str], file: str) -> str:
    found = matching(name, columns)
    if len(found) == 1:
        return found[0]
    if found:
        raise refusal(
            f"{file} has several columns like {name!r}: {listing(found)}. Name one exactly.",
            f"{file} tiene varias columnas como {name!r}: {listing(found)}. Elige una.",
        )
    raise refusal(
        f"{file} has no column {name!r}. Its columns are {listing(columns)}.",
        f"{file} no tiene la columna {name!r}. Sus columnas son {listing(columns)}.",
    )


def cell(cells: Mapping[str, object], column: str) -> object:
    """The rows of a JSON file may each spell a key in their own way."""
    if column in cells:
        return cells[column]
    return next((cells[key] for key in matching(column, cells)), None)


def distinct(names: Sequence[str]) -> list[str]:
    """The names, with a number after each that repeats an earlier one in any letter case."""
    counts: dict[str, int] = {}
    result = []
    for name in names:
        unique = name
        while unique.casefold() in counts:
            counts[name.casefold()] += 1
            unique = f"{name} ({counts[name.casefold()]})"
        counts[unique.casefold()] = 1
        result.append(unique)
    return result


def listing(names: Sequence[str]) -> str:
    shown = [repr(name if len(name) <= _LISTED_LENGTH else name[:_LISTED_LENGTH] + "…") for name in names]
    hidden = len(shown) - _LISTED_COLUMNS
    return ", ".join(shown[:_LISTED_COLUMNS]) + (f" and {hidden} more" if hidden > 0 else "")


def choose_text_column(
    columns: Sequence[str], sample: Sequence[Row], named: str | None, file: str
) -> tuple[str | None, tuple[str, ...]]:
    """The text column, or None where it is not plain, and the candidates for it."""
    if named and columns:
        candidates = [find_column(named, columns, file)]
    elif len(columns) == 1:
        candidates = list(columns)
    else:
        candidates, plain = _candidates(columns, sample)
        if not plain:
            return None, tuple(candidates)
    return candidates[0], tuple(candidates)


def _candidates(columns: Sequence[str], sample: Sequence[Row]) -> tuple[list[str], bool]:
    values: dict[str, list[str]] = {column: [] for column in columns}
    for row in sample:
        for column, value in row.cells.items():
            if column in values and isinstance(value, str | int | float) and value != "":
                values[column].append(as_text(value)[:1000])
    worded = [c for c in columns if any(_LETTER.search(value) for value in values[c])]
    prose = [c for c in worded if _is_prose(values[c])]
    named = [c for c in columns if _TEXT_NAMES.fullmatch(_own_name(c)) and (c in worded or not prose)]
    named = [c for c in named if "." not in c] or named  # a row's own text before one nested in it
    if named:
        return named, len(named) == 1
    likely = [c for c in worded if c in prose or _LIKELY_NAMES.fullmatch(_own_name(c))]
    if likely:
        return likely, len(likely) == 1
    return worded or list(columns), False


def _own_name(column: str) -> str:
    """Without the path to a nested key, or the number that tells a repeated header from the first."""
    return fold(re.sub(r" \(\d+\)$", "", column).rstrip(".").rpartition(".")[2])


def _is_prose(values: Sequence[str]) -> bool:
    return 2 * sum(map(_is_sentence, values)) >= len(values)


def _is_sentence(value: str) -> bool:
    """Several words, and not mostly the capitalised ones that names and addresses are made of."""
    words = value.split()
    return len(words) >= _PROSE_WORDS and 2 * sum(word.istitle() for word in words[1:]) < len(words) - 1
