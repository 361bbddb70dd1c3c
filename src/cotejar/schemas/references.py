"""What each `$ref` of a schema points at. Only the schema itself is searched: nothing is ever fetched."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote, urldefrag, urljoin

from cotejar.core.errors import SchemaError
from cotejar.core.model import JsonSchema
from cotejar.schemas.paths import Path, show_path

Node = JsonSchema | bool

_BY_NAME = {"properties", "patternProperties", "dependentSchemas", "$defs", "definitions"}
_IN_PLACE = {
    *("allOf", "anyOf", "oneOf", "not", "if", "then", "else"),
    *("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"),
    *("additionalProperties", "unevaluatedProperties", "propertyNames"),
}
# Relative `$id`s need some base to be joined to.
_BASE = "https://schema.invalid/"


def subschemas(node: object, path: Path = (), base: str = _BASE) -> Iterator[tuple[JsonSchema, Path, str]]:
    """`node` and every schema within it, each with its place and base URI."""
    if not isinstance(node, dict):
        return
    if isinstance(node.get("$id"), str):
        base = urldefrag(urljoin(base, node["$id"])).url
    yield node, path, base
    for keyword, inner in node.items():
        if keyword in _BY_NAME and isinstance(inner, dict):
            for name, child in inner.items():
                yield from subschemas(child, (*path, keyword, name), base)
        elif keyword in _IN_PLACE and isinstance(inner, list):
            for index, child in enumerate(inner):
                yield from subschemas(child, (*path, keyword, index), base)
        elif keyword in _IN_PLACE:
            yield from subschemas(inner, (*path, keyword), base)


def resolve_references(root: JsonSchema) -> dict[int, Node]:
    """The target of each node that has a `$ref`, by the node's `id()`."""
    waiting = list(subschemas(root))
    named: dict[tuple[str, str], JsonSchema] = {}
    for node, _, base in waiting:
        named.setdefault((base, ""), node)
        for keyword in ("$anchor", "$dynamicAnchor"):
            if isinstance(node.get(keyword), str):
                named.setdefault((base, node[keyword]), node)

    seen = {id(node) for node, _, _ in waiting}
    targets: dict[int, Node] = {}
    while waiting:
        node, path, base = waiting.pop()
        reference = node.get("$ref", node.get("$dynamicRef"))
        if isinstance(reference, str):
            target = targets[id(node)] = _find(reference, base, named, path)
            # A pointer may lead outside the usual keywords, as to OpenAPI's "components".
            if id(target) not in seen:
                found = list(subschemas(target, (reference,), base))
                seen.update(id(inner) for inner, _, _ in found)
                waiting.extend(found)
    return targets


def _find(reference: str, base: str, named: dict[tuple[str, str], JsonSchema], path: Path) -> Node:
    address, fragment = urldefrag(reference)
    document, fragment = urljoin(base, address), unquote(fragment)
    place = show_path((*path, "$ref"))
    if (document, "") not in named:
        raise SchemaError(
            f"The schema's {place} points at another document, and those are never fetched. "
            'Copy that definition under "$defs" and refer to it as "#/$defs/NAME".'
        )
    target = _follow(named[document, ""], fragment) if fragment.startswith("/") else named.get((document, fragment))
    if not isinstance(target, dict | bool):
        raise SchemaError(f"The schema's {place} points at {reference!r}, which it doesn't define.")
    return target


def _follow(node: Any, pointer: str) -> Any:
    for step in pointer.split("/")[1:]:
        if isinstance(node, list):
            node = {str(index): item for index, item in enumerate(node)}
        node = node.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(node, dict) else None
    return node
