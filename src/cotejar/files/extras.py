"""Libraries that only some formats need."""

from importlib import import_module
from types import ModuleType

from cotejar.core.errors import InputError


def require(module: str, extra: str, purpose: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError:
        raise InputError(f"{purpose} needs the {extra} extra: pip install 'cotejar[{extra}]'") from None
