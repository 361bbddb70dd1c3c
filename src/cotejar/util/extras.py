"""Libraries that only some jobs need."""

from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

from cotejar.errors import InputError
from cotejar.messages import tr


def how_to_install(extra: str) -> str:
    return tr('in Cotejar\'s source folder, run pip install ".[{extra}]"', extra=extra)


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
    names = {"purpose": purpose, "extra": extra}
    on_page = tr("{purpose} needs the extra cotejar[{extra}]. Ask whoever installed Cotejar to add it.", **names)
    message = tr("{purpose} needs the extra cotejar[{extra}]: {how}.", how=how_to_install(extra), **names)
    return InputError(message.on_page(on_page))
