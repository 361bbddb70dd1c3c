"""Libraries that only some jobs need."""

import json
from dataclasses import asdict
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from cotejar.errors import InputError
from cotejar.messages import bilingual, revived, stored

# JOINED: Libraries that only some jobs need.


def how_to_install(extra: str) -> str:
    return f'in Cotejar\'s source folder, run pip install ".[{extra}]"'


def check_extra(extra: str, purpose: str, *modules: str) -> None:
    """Refuse a job whose libraries are missing, without the time that importing them takes."""
    if not all(map(find_spec, modules)):
        raise _missing(extra, purpose)


def require(module: str, extra: str, purpose: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError:
        raise _missing(extra, purpose) from None


def _missing(extra: str, purpose: str) -> InputError:
    english, ask = f"{purpose} needs the extra cotejar[{extra}]", "Ask whoever installed Cotejar to add it."
    spanish = f"Para esto hace falta el complemento cotejar[{extra}]. Pide a quien instaló Cotejar que lo añada."
    return InputError(bilingual(f"{english}: {how_to_install(extra)}.", spanish, f"{english}. {ask}"))


# JOINED: A job's result as `--json` prints it.


def result_as_json(result: Any) -> dict[str, Any]:
    """A dataclass as plain JSON values, with the fields of its `usage` beside its own."""
    values = asdict(result)
    usage = values.pop("usage")
    return dict(json.loads(json.dumps(stored(values | usage), default=str), object_hook=revived))
