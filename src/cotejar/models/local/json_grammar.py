"""The grammar of JSON, free or in the shape of a schema. Ranges, lengths and patterns are left to validation."""

import json
from typing import Any
from urllib.parse import unquote

from cotejar.core.model import JsonSchema
from cotejar.models.local.grammar import Chars, Expression, Grammar, Repeat, Rule, either, optional

_DIGIT = Chars(("09",))
_DIGITS = (_DIGIT, Repeat(_DIGIT))
_HEX = Chars(("09", "af", "AF"))
_ESCAPE = ("\\", either(Chars(tuple('"\\/bfnrt')), ("u", _HEX, _HEX, _HEX, _HEX)))
_SPACE = Repeat(Chars(tuple(" \t\r\n")))


def _listed(opening: str, item: Expression, closing: str) -> Expression:
    return (opening, _SPACE, optional(item, _SPACE, Repeat((",", _SPACE, item, _SPACE))), closing)


_JSON: dict[str, Expression] = {
    "null": "null",
    "boolean": either("true", "false"),
    "integer": (optional("-"), either("0", (Chars(("19",)), Repeat(_DIGIT)))),
    "number": (
        Rule("integer"),
        optional(".", _DIGITS),
        optional(Chars(("e", "E")), optional(either("+", "-")), _DIGITS),
    ),
    "string": ('"', Repeat(either(Chars(('"', "\\", "\x00\x1f"), outside=True), _ESCAPE)), '"'),
    "array": _listed("[", Rule("value"), "]"),
    "object": _listed("{", (Rule("string"), _SPACE, ":", _SPACE, Rule("value")), "}"),
    "value": either(*map(Rule, ("object", "array", "string", "number", "boolean", "null"))),
}


def grammar_after(prefill: str, schema: JsonSchema | None) -> Grammar | None:
    """The rest of a reply that starts with `prefill`: in the schema's shape if that fits, else any JSON, else None."""
    shaped = _Shapes(schema).grammar().after(prefill) if schema else None
    return shaped or Grammar(Rule("value"), _JSON).after(prefill.lstrip())


class _Shapes:
    """Keys come in the schema's order, and with a space after each colon and comma, which models read best."""

    def __init__(self, schema: JsonSchema) -> None:
        self._schema = schema
        self._rules = dict(_JSON)
        self._references: dict[str, Rule] = {}

    def grammar(self) -> Grammar:
        return Grammar(self._shape(self._schema), self._rules)

    def _shape(self, node: Any) -> Expression:
        if not isinstance(node, dict):
            return Rule("value")
        if "$ref" in node:
            return self._referenced(node["$ref"])
        if choices := [node["const"]] if "const" in node else node.get("enum"):
            return either(*(json.dumps(choice, ensure_ascii=False) for choice in choices))
        if "type" not in node and (branches := node.get("anyOf") or node.get("oneOf")):
            return either(*map(self._shape, branches))
        kinds = node.get("type", "object" if "properties" in node else "value")
        return either(*(self._of_kind(kind, node) for kind in ([kinds] if isinstance(kinds, str) else kinds)))

    def _of_kind(self, kind: str, node: JsonSchema) -> Expression:
        if kind == "object" and node.get("properties"):
            return ("{", self._members(node), "}")
        if kind == "array" and "items" in node and "prefixItems" not in node:
            item = self._named(self._shape(node["items"]))
            return ("[", optional(item, Repeat((", ", item))), "]")
        return Rule(kind)

    def _members(self, node: JsonSchema) -> Expression:
        """Built from the end: `first` is what may open the object, and `later` what may follow a member."""
        first: Expression = ""
        later: Expression = ""
        for name, value in reversed(node["properties"].items()):
            member = self._named((f"{json.dumps(name, ensure_ascii=False)}: ", self._shape(value), later))
            if name in node.get("required", ()):
                first, later = member, (", ", member)
            else:
                first, later = self._named(either(member, first)), self._named(either((", ", member), later))
        return first

    def _named(self, body: Expression) -> Rule:
        name = f"rule{len(self._rules)}"
        self._rules[name] = body
        return Rule(name)

    def _referenced(self, reference: str) -> Expression:
        if reference not in self._references:
            rule = self._references[reference] = self._named(Rule("value"))
            node: Any = self._schema if reference.partition("/")[0] == "#" else None
            for step in reference.split("/")[1:]:
                node = node.get(unquote(step).replace("~1", "/").replace("~0", "~")) if isinstance(node, dict) else None
            self._rules[rule.name] = self._shape(node)
        return self._references[reference]
