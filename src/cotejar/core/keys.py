"""The name under which a request's reply is stored. Ledgers and recordings depend on it never changing."""

import hashlib
import json
from dataclasses import asdict, fields

from cotejar.core.model import Request

_VERSION = 1


def request_key(request: Request) -> str:
    """A hash of the request. Fields at their default are left out, so adding one changes no stored key."""
    keyed = (field for field in fields(request) if field.compare)
    stated = {field.name: value for field in keyed if (value := getattr(request, field.name)) != field.default}
    stated["messages"] = [[message.role, message.content] for message in request.messages]
    if request.form:
        stated["form"] = asdict(request.form)
    canonical = json.dumps(_with_property_order(stated), sort_keys=True, separators=(",", ":"))
    return f"{_VERSION}:{hashlib.sha256(canonical.encode('ascii')).hexdigest()}"


def _with_property_order(value: object, under: str = "") -> object:
    """Shield a schema's properties from sorting: a model writes them in the order given."""
    if isinstance(value, dict):
        pairs = [(name, _with_property_order(child, name)) for name, child in value.items()]
        return pairs if under == "properties" else dict(pairs)
    if isinstance(value, list | tuple):
        return [_with_property_order(child) for child in value]
    return value
