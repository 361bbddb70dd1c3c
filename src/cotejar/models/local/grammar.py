"""Grammars as expressions, which can be advanced past text already written and printed as llama.cpp's GBNF."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias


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


# A string is a literal, and a tuple a sequence.
Expression: TypeAlias = "str | tuple[Expression, ...] | Chars | Either | Repeat | Rule"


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
