"""What a schema works out for itself: its rules, its computed fields and the columns of its catalogues."""

import ast
import keyword
import re
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime, time
from decimal import Decimal
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple, Protocol

from cotejar.errors import SchemaError
from cotejar.messages import tr, trc
from cotejar.schema.expressions import ATTRIBUTES, CONSTANTS, Unknown, Unworkable, evaluate, parse, refusal
from cotejar.schema.shapes import Path, Variant, Variants, children, fitting
from cotejar.util.values import json_number

MAX_EXPRESSIONS = 200
_MOMENTS: dict[str, type[date] | type[time]] = {"date": date, "date-time": datetime, "time": time}


class Lookup(Protocol):
    """A table in which a field's value names a row."""

    @property
    def columns(self) -> Sequence[str]: ...

    @property
    def fingerprint(self) -> str: ...

    def row_for(self, value: str) -> Mapping[str, Any] | None: ...


@dataclass(frozen=True, slots=True)
class Additions:
    """What is given beside a schema. A nested field is named as in `lines.amount`."""

    rules: Sequence[str] = ()
    computed: Mapping[str, str] = field(default_factory=dict)
    lookups: Mapping[str, Lookup] = field(default_factory=dict)
    unique: Sequence[str] = ()


class RuleVerdict(NamedTuple):
    """On one rule, in one object of a record."""

    rule: str
    # None where it rests on a null.
    holds: bool | None
    # Of the fields that it names.
    values: dict[Path, Any]
    # Of a comparison that doesn't hold.
    sides: list[Any]


@dataclass(slots=True)
class _Workings:
    """What one form of object works out. Each rule comes with the names that it uses."""

    rules: list[tuple[ast.expr, list[str]]] = field(default_factory=list)
    computed: dict[str, ast.expr] = field(default_factory=dict)
    lookups: dict[str, Lookup] = field(default_factory=dict)

    @property
    def added(self) -> list[str]:
        return [
            *(f"{name}_{column}" for name, table in self.lookups.items() for column in table.columns),
            *self.computed,
        ]


class Arithmetic:
    def __init__(self, root: Variants, additions: Additions) -> None:
        """It takes the fields that `additions` compute out of those that a reader is asked for."""
        self._root = root
        self._workings: dict[Variant, _Workings] = {}
        self._count = 0
        for name, expression in additions.computed.items():
            for variant, last in self._owners(name, is_new=True):
                variant.compute(last, expression)
        for name, table in additions.lookups.items():
            for variant, last in self._owners(name, is_new=False):
                self._workings.setdefault(variant, _Workings()).lookups[last] = table
        # Each added key, with the fields that lead to its object.
        self.added: dict[tuple[str, ...], None] = {}
        self._prepare(root, (), {}, additions.rules, set())

    def completed(self, value: Any, *, only_declared: bool = False) -> tuple[Any, dict[Path, bool]]:
        """The value with all that is added to it; and for each added path, whether it could be worked out."""
        worked: dict[Path, bool] = {}
        typed = self._typed(value, self._root, (), ChainMap(), worked, [])
        return self._merged(value, typed, self._root, only_declared), worked

    def verdicts(self, value: Any) -> Iterator[RuleVerdict]:
        objects: list[tuple[Path, _Workings, ChainMap[str, Any], Sequence[str]]] = []
        self._typed(value, self._root, (), ChainMap(), {}, objects)
        for path, own, scope, keys in objects:
            spelled = {_identifier(key): key for key in keys}
            for tree, names in own.rules:
                holds, sides = None, []
                try:
                    if not (holds := bool(evaluate(tree, scope))) and isinstance(tree, ast.Compare):
                        sides = [_plain(evaluate(side, scope)) for side in (tree.left, *tree.comparators)]
                except Unworkable:
                    holds = False
                except Unknown:
                    pass
                values = {(*path, spelled[name]): _plain(scope[name]) for name in names if name in spelled}
                yield RuleVerdict(ast.unparse(tree), holds, values, sides)

    def _owners(self, name: str, *, is_new: bool) -> list[tuple[Variant, str]]:
        variants, steps = self._root, [name] if any(name in one.properties for one in self._root) else name.split(".")
        for step in steps[:-1]:
            variants = _objects(children([one for one in variants if step in one.properties], step))
        if owners := [(one, steps[-1]) for one in variants if is_new or steps[-1] in one.properties]:
            return owners
        raise SchemaError(tr("The schema has no field {name!r}.", name=name[:80]))

    def _prepare(
        self,
        variants: Variants,
        at: tuple[str, ...],
        outer: dict[str, Variants],
        rules: Sequence[str],
        seen: set[Variant],
    ) -> None:
        for variant in variants:
            if variant in seen:
                continue
            seen.add(variant)
            own = self._workings.setdefault(variant, _Workings())
            if taken := [name for name in own.added if name in variant.properties]:
                message = tr("{name!r} is both a field and a column of a catalogue; rename one of them.", name=taken[0])
                raise SchemaError(message)
            _check_apart([*variant.properties, *own.added, *variant.computed])
            names = outer | dict.fromkeys(map(_identifier, own.added), ())
            names |= {_identifier(name): shape.variants for name, shape in variant.properties.items()}
            for name, shape in variant.properties.items():
                self._prepare(_objects(shape.variants), (*at, name), names, (), seen)
            names |= dict.fromkeys(map(_identifier, variant.computed), ())
            own.computed = _in_order({name: self._parsed(source, names) for name, source in variant.computed.items()})
            for source in (*(rule for listed in variant.all("x-rules") for rule in _listed(listed)), *rules):
                tree, used = self._parsed(source, names)
                if not used:
                    raise refusal(tr("The expression {source!r} names no field, so it checks nothing."), source)
                # Each part of "a and b" is judged even where the other rests on a null.
                parts = tree.values if isinstance(tree, ast.BoolOp) and isinstance(tree.op, ast.And) else [tree]
                own.rules += [(part, [*dict.fromkeys(self._used(part, names, source))]) for part in parts]
            self.added |= dict.fromkeys((*at, name) for name in own.added)

    def _parsed(self, source: object, names: dict[str, Variants]) -> tuple[ast.expr, list[str]]:
        self._count += 1
        if not isinstance(source, str) or self._count > MAX_EXPRESSIONS:
            raise SchemaError(
                tr("Rules and computed fields are texts, and a schema has {most} at most.", most=MAX_EXPRESSIONS)
            )
        tree = parse(source)
        return tree, [*self._used(tree, names, source)]

    def _used(self, node: ast.AST, names: dict[str, Variants], source: str) -> Iterator[str]:
        """The fields that an expression names. A misspelt one would be null, and its rule would never be broken."""
        if isinstance(node, ast.GeneratorExp | ast.ListComp):
            loops = {ast.unparse(loop.target): self._forms(loop.iter, names) for loop in node.generators}
            inner = (name for part in ast.iter_child_nodes(node) for name in self._used(part, names | loops, source))
            yield from (name for name in inner if name not in loops)
            return
        name, known = None, names
        if isinstance(node, ast.Name) and (node.id in names or node.id not in CONSTANTS):
            yield (name := node.id)
        elif isinstance(node, ast.Attribute):
            known = self._keys(self._forms(node.value, names))
            name = node.attr if known or node.attr not in ATTRIBUTES else None
        if name is not None and name not in known:
            message = tr("The expression {source!r} names {name}, but the fields there are {fields}.")
            raise refusal(message, source, name=name, fields=", ".join(known) or trc("fields", "none"))
        for part in ast.iter_child_nodes(node):
            if not (isinstance(node, ast.Call) and part is node.func and isinstance(part, ast.Name)):
                yield from self._used(part, names, source)

    def _forms(self, node: ast.expr, names: dict[str, Variants]) -> Variants:
        """What the objects are that an expression stands for, or lists."""
        if isinstance(node, ast.Attribute):
            return self._keys(self._forms(node.value, names)).get(node.attr, ())
        if isinstance(node, ast.Subscript):
            return self._forms(node.value, names)
        return names.get(node.id, ()) if isinstance(node, ast.Name) else ()

    def _keys(self, variants: Variants) -> dict[str, Variants]:
        keys: dict[str, Variants] = {}
        for variant in _objects(variants):
            keys |= dict.fromkeys(
                map(_identifier, [*self._workings.get(variant, _Workings()).added, *variant.computed]), ()
            )
            keys |= {_identifier(name): shape.variants for name, shape in variant.properties.items()}
        return keys

    def _typed(
        self,
        value: Any,
        variants: Variants,
        path: Path,
        outer: ChainMap[str, Any],
        worked: dict[Path, bool],
        objects: list[Any],
    ) -> Any:
        """As expressions see it: decimals, dates, keys that are identifiers, and all that is added."""
        fit = fitting(variants, value)
        if isinstance(value, list):
            return [
                self._typed(one, children(fit, at), (*path, at), outer, worked, objects) for at, one in enumerate(value)
            ]
        if not isinstance(value, dict):
            return _scalar(value, fit)
        own, typed = self._workings_of(fit), dict[str, Any]()
        scope = outer.new_child(typed)
        for name, table in own.lookups.items():
            typed |= {_identifier(f"{name}_{column}"): cell for column, cell in _cells(table, value.get(name)).items()}
            worked |= {(*path, f"{name}_{column}"): True for column in table.columns}
        # Lists and objects come last, since their expressions may use the values beside them.
        for key in sorted(value, key=lambda key: isinstance(value[key], dict | list)):
            typed.setdefault(
                _identifier(key), self._typed(value[key], children(fit, key), (*path, key), scope, worked, objects)
            )
        for name, tree in own.computed.items():
            typed[_identifier(name)], worked[*path, name] = None, True
            try:
                with suppress(Unknown):
                    typed[_identifier(name)] = evaluate(tree, scope)
            except Unworkable:
                worked[*path, name] = False
        objects.append((path, own, scope, [*value, *own.added]))
        return typed

    def _merged(self, value: Any, typed: Any, variants: Variants, only_declared: bool) -> Any:
        fit = fitting(variants, value)
        if isinstance(value, list):
            return [self._merged(one, typed[at], children(fit, at), only_declared) for at, one in enumerate(value)]
        if not isinstance(value, dict):
            return value
        added = self._workings_of(fit).added
        merged = {
            key: self._merged(inner, typed[_identifier(key)], children(fit, key), only_declared)
            for key, inner in value.items()
            if key not in added
        }
        for name in added:
            result = _plain(typed[_identifier(name)])
            is_declared = any(name in one.declared and (result is not None or name in one.required) for one in fit)
            if is_declared or not only_declared:
                merged[name] = result
        return merged

    def _workings_of(self, variants: Variants) -> _Workings:
        return next((self._workings[one] for one in variants if one in self._workings), _Workings())


def _objects(variants: Variants) -> Variants:
    """The forms of the object at a place, or of the objects that a list there holds."""
    listed = children([one for one in variants if one.kinds >= {"array"} and one.all("items")], 0)
    return [one for one in (*variants, *listed) if "object" in one.kinds and one.declared]


def _cells(table: Lookup, value: Any) -> dict[str, Any]:
    """Of the row that a value names. A list of values has a list in each column."""
    if isinstance(value, list):
        rows = [_cells(table, one) for one in value]
        return {column: [row[column] for row in rows] for column in table.columns}
    row = (value is not None and table.row_for(str(value))) or {}
    return {column: _scalar(row.get(column), ()) for column in table.columns}


def _listed(rules: object) -> Sequence[Any]:
    return rules if isinstance(rules, list) else [rules]


def _in_order(parsed: dict[str, tuple[ast.expr, list[str]]]) -> dict[str, ast.expr]:
    spelled = {_identifier(name): name for name in parsed}
    needs = {name: [spelled[one] for one in used if one in spelled] for name, (_, used) in parsed.items()}
    try:
        return {name: parsed[name][0] for name in TopologicalSorter(needs).static_order()}
    except CycleError as error:
        raise SchemaError(tr("{name} is computed from itself.", name=error.args[1][0])) from None


def _check_apart(names: Sequence[str]) -> None:
    """`price (€)` and `price ($)` would share one value."""
    first: dict[str, str] = {}
    for name in names:
        if (other := first.setdefault(_identifier(name), name)) != name:
            message = tr("{first!r} and {second!r} differ only in their signs; rename one of them.")
            raise SchemaError(message.format(first=other, second=name))


def _identifier(name: str) -> str:
    """`unit price` is `unit_price` in an expression, and `from` is `from_`."""
    return name + "_" if keyword.iskeyword(name) else name if name.isidentifier() else re.sub(r"\W", "_", name)


def _scalar(value: Any, variants: Variants) -> Any:
    if isinstance(value, str):
        for kind in filter(None, (_MOMENTS.get(variant.first("format")) for variant in variants)):
            with suppress(ValueError):
                return kind.fromisoformat(value)
    return Decimal(str(value)) if isinstance(value, float) else value


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_plain(inner) for inner in value]
    if isinstance(value, dict):
        return {key: _plain(inner) for key, inner in value.items()}
    if isinstance(value, Decimal):
        return json_number(value) if value.is_finite() else None
    if isinstance(value, str | date | time):
        return str(value) if isinstance(value, str) else value.isoformat()
    return value if isinstance(value, int) else None
