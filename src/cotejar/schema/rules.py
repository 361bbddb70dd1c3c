"""What a schema works out for itself: its rules, its computed fields and the columns of its catalogues."""

import ast
import keyword
import re
from collections import ChainMap, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime, time
from decimal import Decimal
from graphlib import CycleError, TopologicalSorter
from itertools import chain
from typing import Any, NamedTuple, Protocol

from cotejar.errors import SchemaError
from cotejar.messages import tr, trc
from cotejar.schema.expressions import ATTRIBUTES, CONSTANTS, Unknown, Unworkable, evaluate, parse, refusal
from cotejar.schema.shapes import Path, Variant, Variants, children, fitting
from cotejar.util.values import json_number

# What an expression may name, each with the forms of the objects that it stands for.
Names = dict[str, Variants]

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
    """What one form of object works out. Each rule comes as it is shown, and with the names that it uses."""

    rules: list[tuple[str, ast.expr, list[str]]] = field(default_factory=list)
    computed: dict[str, ast.expr] = field(default_factory=dict)
    lookups: dict[str, Lookup] = field(default_factory=dict)
    # The keys that it adds: its catalogues' columns, and then its computed fields.
    added: list[str] = field(default_factory=list)


@dataclass(slots=True)
class Worked:
    """A record with what is added to it."""

    only_declared: bool
    value: Any = None
    # For each added path, whether it could be worked out.
    added: dict[Path, bool] = field(default_factory=dict)
    # Each object that has rules: its place, its keys, and the names that it sees.
    objects: list[tuple[Path, _Workings, list[str], Mapping[str, Any]]] = field(default_factory=list)

    def verdicts(self) -> Iterator[RuleVerdict]:
        for path, own, keys, scope in self.objects:
            spelled = {_identifier(key): key for key in keys}
            for shown, tree, names in own.rules:
                holds, sides = None, []
                try:
                    if not (holds := bool(evaluate(tree, scope))) and isinstance(tree, ast.Compare):
                        sides = [_plain(evaluate(side, scope)) for side in (tree.left, *tree.comparators)]
                except Unworkable:
                    holds = False
                except Unknown:
                    pass
                values = {(*path, spelled[name]): _plain(scope[name]) for name in names if name in spelled}
                yield RuleVerdict(shown, holds, values, sides)


class Arithmetic:
    def __init__(self, root: Variants, additions: Additions) -> None:
        """It takes the fields that `additions` compute out of those that a reader is asked for."""
        self._root, self._count = root, 0
        self._workings: dict[Variant, _Workings] = defaultdict(_Workings)
        for name, expression in additions.computed.items():
            for variant, last in self._owners(name, is_new=True):
                variant.computed[last] = expression
                variant.properties.pop(last, None)
        for name, table in additions.lookups.items():
            for variant, last in self._owners(name, is_new=False):
                self._workings[variant].lookups[last] = table
                self._workings[variant].added += [f"{last}_{column}" for column in table.columns]
        # Each added key, with the fields that lead to its object.
        self.added: dict[tuple[str, ...], None] = {}
        self._prepare(root, (), {}, additions.rules, set())

    def work_out(self, value: Any, *, only_declared: bool = False) -> Worked:
        worked = Worked(only_declared)
        _, worked.value = self._walk(value, self._root, (), ChainMap(), worked)
        return worked

    def _owners(self, name: str, *, is_new: bool) -> list[tuple[Variant, str]]:
        variants, steps = self._root, [name] if any(name in one.properties for one in self._root) else name.split(".")
        for step in steps[:-1]:
            variants = _objects(children([one for one in variants if step in one.properties], step))
        if owners := [(one, steps[-1]) for one in variants if is_new or steps[-1] in one.properties]:
            return owners
        raise SchemaError(tr("The schema has no field {name!r}.", name=name[:80]))

    def _prepare(
        self, variants: Variants, at: tuple[str, ...], outer: Names, rules: Sequence[str], seen: set[Variant]
    ) -> None:
        for variant in (one for one in variants if one not in seen):
            seen.add(variant)
            own = self._workings[variant]
            _check_apart(variant, own.added)
            names = outer | self._keys((variant,))
            # An object's own fields are computed after those of the objects within it.
            read = {name: names[name] for name in names if name not in map(_identifier, variant.computed)}
            for name, inner in variant.properties.items():
                self._prepare(_objects(inner), (*at, name), outer | read, (), seen)
            own.computed = _in_order({name: self._parsed(source, names) for name, source in variant.computed.items()})
            own.added += own.computed
            listed = (one if isinstance(one, list) else [one] for one in variant.all("x-rules"))
            for source in chain(*listed, rules):
                tree, used = self._parsed(source, names)
                if not used:
                    raise refusal(tr("The expression {source!r} names no field, so it checks nothing."), source)
                # Each part of "a and b" is judged even where the other rests on a null.
                parts = tree.values if isinstance(tree, ast.BoolOp) and isinstance(tree.op, ast.And) else [tree]
                own.rules += [(ast.unparse(part), part, [*self._used(part, names, source)]) for part in parts]
            self.added |= dict.fromkeys((*at, name) for name in own.added)

    def _parsed(self, source: object, names: Names) -> tuple[ast.expr, list[str]]:
        self._count += 1
        if not isinstance(source, str) or self._count > MAX_EXPRESSIONS:
            message = tr("Rules and computed fields are texts, and a schema has {most} at most.")
            raise SchemaError(message.format(most=MAX_EXPRESSIONS))
        tree = parse(source)
        return tree, [*self._used(tree, names, source)]

    def _used(self, node: ast.AST, names: Names, source: str) -> Iterator[str]:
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
            known = self._keys(_objects(self._forms(node.value, names)))
            name = node.attr if known or node.attr not in ATTRIBUTES else None
        if name is not None and name not in known:
            message = tr("The expression {source!r} names {name}, but the fields there are {fields}.")
            raise refusal(message, source, name=name, fields=", ".join(known) or trc("fields", "none"))
        for part in ast.iter_child_nodes(node):
            if not (isinstance(node, ast.Call) and part is node.func and isinstance(part, ast.Name)):
                yield from self._used(part, names, source)

    def _forms(self, node: ast.expr, names: Names) -> Variants:
        """What the objects are that an expression stands for, or lists."""
        if isinstance(node, ast.Attribute):
            return self._keys(_objects(self._forms(node.value, names))).get(node.attr, ())
        if isinstance(node, ast.Subscript):
            return self._forms(node.value, names)
        return names.get(node.id, ()) if isinstance(node, ast.Name) else ()

    def _keys(self, objects: Variants) -> Names:
        keys: Names = {}
        for one in objects:
            keys |= dict.fromkeys(self._workings[one].added, ()) | one.properties | dict.fromkeys(one.computed, ())
        return {_identifier(name): forms for name, forms in keys.items()}

    def _walk(
        self, value: Any, variants: Variants, path: Path, outer: ChainMap[str, Any], worked: Worked
    ) -> tuple[Any, Any]:
        """The value as expressions see it, with decimals, dates and keys that are identifiers; and as JSON."""
        fit = fitting(variants, value)
        if isinstance(value, list):
            pairs = [self._walk(one, children(fit, at), (*path, at), outer, worked) for at, one in enumerate(value)]
            return [seen for seen, _ in pairs], [plain for _, plain in pairs]
        if not isinstance(value, dict):
            return _scalar(value, fit), value
        own = next((self._workings[one] for one in fit if one in self._workings), None) or _Workings()
        typed: dict[str, Any] = {}
        scope, whole = outer.new_child(typed), {key: inner for key, inner in value.items() if key not in own.added}
        for name, table in own.lookups.items():
            typed |= {_identifier(f"{name}_{column}"): cell for column, cell in _cells(table, value.get(name)).items()}
        # Lists and objects come last, since their expressions may use the values beside them.
        for key in sorted(whole, key=lambda key: isinstance(value[key], dict | list)):
            seen, whole[key] = self._walk(value[key], children(fit, key), (*path, key), scope, worked)
            typed[_identifier(key)] = seen
        for name in own.added:
            worked.added[*path, name] = True
            try:
                if name in own.computed:
                    typed[_identifier(name)] = evaluate(own.computed[name], scope)
            except (Unknown, Unworkable) as failure:
                typed[_identifier(name)], worked.added[*path, name] = None, isinstance(failure, Unknown)
            result = _plain(typed[_identifier(name)])
            is_declared = any(name in one.declared and (result is not None or name in one.required) for one in fit)
            if is_declared or not worked.only_declared:
                whole[name] = result
        if own.rules:
            worked.objects.append((path, own, [*value, *own.added], scope))
        return typed, whole


def _objects(variants: Variants) -> Variants:
    """The forms of the object at a place, or of the objects that a list there holds."""
    listed = children([one for one in variants if one.kinds >= {"array"} and one.all("items")], 0)
    return tuple(one for one in (*variants, *listed) if "object" in one.kinds and one.declared)


def _cells(table: Lookup, value: Any) -> dict[str, Any]:
    """Of the row that a value names. A list of values has a list in each column."""
    if isinstance(value, list):
        rows = [_cells(table, one) for one in value]
        return {column: [row[column] for row in rows] for column in table.columns}
    row = (value is not None and table.row_for(str(value))) or {}
    return {column: _scalar(row.get(column), ()) for column in table.columns}


def _in_order(parsed: dict[str, tuple[ast.expr, list[str]]]) -> dict[str, ast.expr]:
    spelled = {_identifier(name): name for name in parsed}
    needs = {name: [spelled[one] for one in used if one in spelled] for name, (_, used) in parsed.items()}
    try:
        return {name: parsed[name][0] for name in TopologicalSorter(needs).static_order()}
    except CycleError as error:
        raise SchemaError(tr("{name} is computed from itself.", name=error.args[1][0])) from None


def _check_apart(variant: Variant, columns: Sequence[str]) -> None:
    """`price (€)` and `price ($)` would share one value, as would a field and a catalogue's column."""
    if taken := [name for name in columns if name in variant.properties]:
        message = tr("{name!r} is both a field and a column of a catalogue; rename one of them.", name=taken[0])
        raise SchemaError(message)
    first: dict[str, str] = {}
    for name in (*variant.properties, *columns, *variant.computed):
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
