"""The grammar of JSON, which can be advanced past text already written and printed as llama.cpp's GBNF.

It is free, or in the shape of a schema. Ranges, lengths and patterns are left to validation.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias
from urllib.parse import unquote

from cotejar.model import JsonSchema

# A string is a literal, and a tuple a sequence.
Expression: TypeAlias = "str | tuple[Expression, ...] | Chars | Either | Repeat | Rule"


@dataclass(frozen=True, slots=True)
class Chars:
    """One character: within any of `ranges`, or outside all of them."""

    ranges: tuple[str, ...]  # each a character, or a first and a last one
    outside: bool = False


@dataclass(frozen=True, slots=True)
class Either:
    options: tuple["Expression", ...]


@dataclass(frozen=True, slots=True)
class Repeat:
    """Any number of times, or none."""

    body: "Expression"


@dataclass(frozen=True, slots=True)
class Rule:
    name: str


def either(*options: Expression) -> Expression:
    distinct = tuple(dict.fromkeys(options))
    return distinct[0] if len(distinct) == 1 else Either(distinct)


def optional(*parts: Expression) -> Expression:
    return Either((parts, ""))


def sequence(*parts: Expression) -> Expression:
    flat = [item for part in parts for item in (part if isinstance(part, tuple) else (part,)) if item != ""]
    return tuple(flat) if len(flat) > 1 else flat[0] if flat else ""


@dataclass(frozen=True)
class Grammar:
    root: Expression
    rules: Mapping[str, Expression]

    def after(self, text: str) -> "Grammar | None":
        """What may follow `text`, or None if nothing that this grammar allows starts with it."""
        rest = self.root
        for character in text:
            if (advanced := self._advance(rest, character)) is None:
                return None
            rest = advanced
        return Grammar(rest, self.rules)

    def preceded_by(self, text: str) -> "Grammar":
        return Grammar(sequence(text, self.root), self.rules)

    def gbnf(self) -> str:
        return "\n".join(f"{name} ::= {_printed(body)}" for name, body in {"root": self.root, **self.rules}.items())

    def _advance(self, expression: Expression, character: str) -> "Expression | None":
        """Brzozowski's derivative."""
        match expression:
            case str():
                return expression[1:] if expression.startswith(character) else None
            case Chars(ranges, outside):
                return "" if any(ends[0] <= character <= ends[-1] for ends in ranges) != outside else None
            case Rule(name):
                return self._advance(self.rules[name], character)
            case Repeat(body):
                rest = self._advance(body, character)
                return None if rest is None else sequence(rest, expression)
            case Either(options):
                ways = [rest for option in options if (rest := self._advance(option, character)) is not None]
            case _:
                ways = self._advance_sequence(expression, character)
        return either(*ways) if ways else None

    def _advance_sequence(self, parts: tuple[Expression, ...], character: str) -> list[Expression]:
        ways = []
        for index, part in enumerate(parts):
            if (rest := self._advance(part, character)) is not None:
                ways.append(sequence(rest, *parts[index + 1 :]))
            if not self._may_be_empty(part):
                break
        return ways

    def _may_be_empty(self, expression: Expression) -> bool:
        match expression:
            case Rule(name):
                return self._may_be_empty(self.rules[name])
            case Either(options):
                return any(map(self._may_be_empty, options))
            case tuple():
                return all(map(self._may_be_empty, expression))
            case _:
                return expression == "" or isinstance(expression, Repeat)


def _printed(expression: Expression) -> str:
    match expression:
        case str():
            return f'"{_escaped(expression)}"'
        case Chars(ranges, outside):
            return f"[{'^' * outside}{''.join('-'.join(map(_escaped, ends)) for ends in ranges)}]"
        case Rule(name):
            return name
        case Repeat(body):
            return f"({_printed(body)})*"
        case Either(options):
            return f"({' | '.join(map(_printed, options))})"
        case _:
            return f"({' '.join(map(_printed, expression))})" if expression else '""'


def _escaped(text: str) -> str:
    return "".join(c if c.isascii() and c.isalnum() else f"\\U{ord(c):08x}" for c in text)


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
