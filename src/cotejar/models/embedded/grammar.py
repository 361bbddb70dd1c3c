"""The grammar of JSON over bytes, which is advanced past what has been written to tell what may follow.

It is free, or in the shape of a schema. Ranges, lengths and patterns are left to validation.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from string import digits, hexdigits
from typing import Any, TypeAlias
from urllib.parse import unquote

from cotejar.model import JsonSchema

# Bytes are a literal, a set is any one of its bytes, a string is the name of a rule, and a tuple is a sequence.
Expression: TypeAlias = "bytes | frozenset[int] | str | tuple[Expression, ...] | Either | Repeat"


@dataclass(frozen=True, slots=True)
class Either:
    options: tuple[Expression, ...]


@dataclass(frozen=True, slots=True)
class Repeat:
    """Any number of times, or none."""

    body: Expression


def either(*options: Expression) -> Expression:
    distinct = tuple(dict.fromkeys(options))
    return distinct[0] if len(distinct) == 1 else Either(distinct)


def optional(*parts: Expression) -> Expression:
    return Either((parts, b""))


def sequence(*parts: Expression) -> Expression:
    flat = [item for part in parts for item in (part if isinstance(part, tuple) else (part,)) if item != b""]
    return tuple(flat) if len(flat) > 1 else flat[0] if flat else b""


@dataclass(frozen=True)
class Grammar:
    root: Expression
    rules: Mapping[str, Expression]

    @property
    def may_end(self) -> bool:
        return self._may_be_empty(self.root)

    @property
    def is_spent(self) -> bool:
        return self.root == b""

    def after(self, written: bytes) -> "Grammar | None":
        """What may follow, or None if nothing that this grammar allows starts so."""
        rest = self.root
        for byte in written:
            if not (ways := self._advance(rest, byte)):
                return None
            rest = either(*ways)
        return Grammar(rest, self.rules)

    def preceded_by(self, written: bytes) -> "Grammar":
        return Grammar(sequence(written, self.root), self.rules)

    def _advance(self, expression: Expression, byte: int) -> list[Expression]:
        """Brzozowski's derivative: each way in which the expression goes on after a byte."""
        match expression:
            case bytes():
                return [expression[1:]] if expression and expression[0] == byte else []
            case frozenset():
                return [b""] if byte in expression else []
            case str():
                return self._advance(self.rules[expression], byte)
            case Repeat(body):
                return [sequence(rest, expression) for rest in self._advance(body, byte)]
            case Either(options):
                return [rest for option in options for rest in self._advance(option, byte)]
        ways = []
        for index, part in enumerate(expression):
            if rests := self._advance(part, byte):
                ways.append(sequence(either(*rests), *expression[index + 1 :]))
            if not self._may_be_empty(part):
                break
        return ways

    def _may_be_empty(self, expression: Expression) -> bool:
        match expression:
            case str():
                return self._may_be_empty(self.rules[expression])
            case Either(options):
                return any(map(self._may_be_empty, options))
            case tuple():
                return all(map(self._may_be_empty, expression))
        return expression == b"" or isinstance(expression, Repeat)


ANY_TEXT = Grammar(Repeat(frozenset(range(256))), {})

_DIGIT, _HEX = frozenset(digits.encode()), frozenset(hexdigits.encode())
_DIGITS = (_DIGIT, Repeat(_DIGIT))
_ESCAPE = (b"\\", either(frozenset(b'"\\/bfnrt'), (b"u", _HEX, _HEX, _HEX, _HEX)))
_SPACE = Repeat(frozenset(b" \t\r\n"))


def _listed(opening: bytes, item: Expression, closing: bytes) -> Expression:
    return (opening, _SPACE, optional(item, _SPACE, Repeat((b",", _SPACE, item, _SPACE))), closing)


_JSON: dict[str, Expression] = {
    "null": b"null",
    "boolean": either(b"true", b"false"),
    "integer": (optional(b"-"), either(b"0", (frozenset(b"123456789"), Repeat(_DIGIT)))),
    "number": ("integer", optional(b".", _DIGITS), optional(frozenset(b"eE"), optional(frozenset(b"+-")), _DIGITS)),
    "string": (b'"', Repeat(either(frozenset(range(0x20, 256)) - set(b'"\\'), _ESCAPE)), b'"'),
    "array": _listed(b"[", "value", b"]"),
    "object": _listed(b"{", ("string", _SPACE, b":", _SPACE, "value"), b"}"),
    "value": either("object", "array", "string", "number", "boolean", "null"),
}


def grammar_after(prefill: str, schema: JsonSchema | None) -> Grammar | None:
    """The rest of a reply that starts with `prefill`: in the schema's shape if that fits, else any JSON, else None."""
    written = prefill.encode("utf-8", "replace")
    shaped = _Shapes(schema).grammar.after(written) if schema else None
    return shaped or Grammar("value", _JSON).after(written.lstrip())


class _Shapes:
    """Keys come in the schema's order, and with a space after each colon and comma, which models read best."""

    def __init__(self, schema: JsonSchema) -> None:
        self._schema = schema
        self._rules = dict(_JSON)
        self.grammar = Grammar(self._shape(schema), self._rules)

    def _shape(self, node: Any) -> Expression:
        if not isinstance(node, dict):
            return "value"
        if "$ref" in node:
            return self._referenced(node["$ref"])
        if choices := [node["const"]] if "const" in node else node.get("enum"):
            return either(*map(_literal, choices))
        if "type" not in node and (branches := node.get("anyOf") or node.get("oneOf")):
            return either(*map(self._shape, branches))
        kinds = node.get("type", "object" if "properties" in node else "value")
        return either(*(self._of_kind(kind, node) for kind in ([kinds] if isinstance(kinds, str) else kinds)))

    def _of_kind(self, kind: str, node: JsonSchema) -> Expression:
        if kind == "object" and node.get("properties"):
            return (b"{", self._members(node), b"}")
        if kind == "array" and "items" in node and "prefixItems" not in node:
            item = self._named(self._shape(node["items"]))
            return (b"[", optional(item, Repeat((b", ", item))), b"]")
        return kind if kind in _JSON else "value"

    def _members(self, node: JsonSchema) -> Expression:
        """Built from the end: `first` is what may open the object, and `later` what may follow a member."""
        first: Expression = b""
        later: Expression = b""
        for name, value in reversed(node["properties"].items()):
            member = self._named((_literal(name) + b": ", self._shape(value), later))
            if name in node.get("required", ()):
                first, later = member, (b", ", member)
            else:
                first, later = self._named(either(member, first)), self._named(either((b", ", member), later))
        return first

    def _named(self, body: Expression) -> str:
        self._rules[name := f"rule {len(self._rules)}"] = body
        return name

    def _referenced(self, reference: str) -> str:
        if (name := f"at {reference}") not in self._rules:
            self._rules[name] = "value"
            node: Any = self._schema if reference.partition("/")[0] == "#" else None
            for step in reference.split("/")[1:]:
                node = node.get(unquote(step).replace("~1", "/").replace("~0", "~")) if isinstance(node, dict) else None
            self._rules[name] = self._shape(node)
        return name


def _literal(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False).encode("utf-8", "replace")
