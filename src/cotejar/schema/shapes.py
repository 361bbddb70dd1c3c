"""Places in a JSON value, and what a schema allows at each, with `$ref`, `allOf`, `anyOf` and `oneOf` worked out.

Whether a value is valid doesn't depend on it.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any
from urllib.parse import unquote, urldefrag, urljoin

from cotejar.errors import SchemaError
from cotejar.messages import tr
from cotejar.model import JsonSchema

# A place within a JSON value.
Path = tuple[str | int, ...]
Node = JsonSchema | bool
Conjunction = tuple[JsonSchema, ...]
# What may stand at one place. Equal places share their variants, which is how recursion shows.
Variants = tuple["Variant", ...]

MAX_VARIANTS = 10_000
MAX_REFERENCE_CHAIN = 100
# What an ordinary schema, with a wide union here and there, may spend on each value.
_TRIES_A_VALUE = 30
_OWN_KEYWORDS = (
    *("type", "enum", "const", "format", "pattern", "minLength", "maxLength"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("required", "dependentRequired", "minProperties", "maxProperties", "minItems", "maxItems", "uniqueItems"),
)

KINDS = ("string", "integer", "number", "boolean", "object", "array", "null")
_PYTHON_KINDS = {str: "string", int: "integer", float: "number", bool: "boolean", dict: "object", list: "array"}
_IMPLIED_KINDS = {"properties": "object", "items": "array", "prefixItems": "array"}
_BY_NAME = {"properties", "patternProperties", "dependentSchemas", "$defs", "definitions"}
_IN_PLACE = {
    *("allOf", "anyOf", "oneOf", "not", "if", "then", "else"),
    *("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"),
    *("additionalProperties", "unevaluatedProperties", "propertyNames"),
}
# Relative `$id`s need some base to be joined to.
_BASE = "https://schema.invalid/"


def show_path(path: Path) -> str:
    """`("lines", 0, "item")` as `lines[0].item`."""
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")


def field_name(path: Path) -> str:
    """`("lines", 0, "item")` as `lines.item`, under which all the rows of a list are counted together."""
    return ".".join(step for step in path if isinstance(step, str))


def members(value: object) -> list[tuple[Any, Any]]:
    """Those of an object with their keys, or of a list with their positions."""
    return [*value.items()] if isinstance(value, dict) else [*enumerate(value)] if isinstance(value, list) else []


def walk(value: object) -> Iterator[tuple[Path, object]]:
    """Every value within `value`, itself first. It needs no stack frames, so it can measure a value's depth."""
    waiting: list[tuple[Path, object]] = [((), value)]
    while waiting:
        path, current = waiting.pop()
        yield path, current
        if isinstance(current, dict | list):
            waiting += [((*path, step), inner) for step, inner in reversed(members(current))]


def is_nullable(variants: Variants) -> bool:
    return any("null" in variant.kinds for variant in variants)


def _kind_of(value: object) -> str:
    return next((_PYTHON_KINDS[cls] for cls in type(value).__mro__ if cls in _PYTHON_KINDS), "null")


def is_among(value: object, choices: Sequence[object]) -> bool:
    """Equality as JSON has it, where true is not 1."""
    is_flag = isinstance(value, bool)
    return value in choices and any(value == one and isinstance(one, bool) == is_flag for one in choices)


class Variant:
    """One of the forms that a value may take: plain schemas that must all hold."""

    def __init__(self, nodes: Conjunction, forms: "Forms") -> None:
        self._nodes, self._forms = nodes, forms
        self.required = frozenset(name for names in self.all("required") for name in names)
        self.choices: tuple[Any, ...] | None = None
        if lists := [*self.all("enum"), *([constant] for constant in self.all("const"))]:
            self.choices = tuple(choice for choice in lists[0] if all(is_among(choice, other) for other in lists[1:]))
        allowed = set(KINDS)
        for declared in self.all("type"):
            names = {declared} if isinstance(declared, str) else set(declared)
            allowed &= names | ({"integer"} if "number" in names else set())
        if self.choices is not None:
            allowed &= {_kind_of(choice) for choice in self.choices}
        elif not self.all("type"):
            allowed = {kind for keyword, kind in _IMPLIED_KINDS.items() if self.all(keyword)} or allowed
        self.kinds = frozenset(allowed - {"integer"} if "number" in allowed else allowed)

    def all(self, keyword: str) -> list[Any]:
        return [node[keyword] for node in self._nodes if keyword in node]

    def first(self, keyword: str) -> Any:
        return next(iter(self.all(keyword)), None)

    @cached_property
    def declared(self) -> dict[str, list[Node]]:
        declared: dict[str, list[Node]] = {}
        # Inherited properties come first, as a reader of the schema expects.
        for properties in sorted(self.all("properties"), key=lambda found: found is self._nodes[0].get("properties")):
            for name, node in properties.items():
                declared.setdefault(name, []).append(node)
        # A condition's rules are for validation alone, but a field that only a condition names is still a field.
        dependent = (node for by_name in self.all("dependentSchemas") for _, node in members(by_name))
        for branch in (*self.all("then"), *self.all("else"), *dependent):
            for name, node in branch.get("properties", {}).items() if isinstance(branch, dict) else ():
                declared.setdefault(name, [node])
        return declared

    @cached_property
    def computed(self) -> dict[str, str]:
        """The expression of each field that is worked out, and not read."""
        nodes = ((name, node) for name, listed in self.declared.items() for node in listed if isinstance(node, dict))
        return {name: node["x-compute"] for name, node in nodes if "x-compute" in node}

    @cached_property
    def properties(self) -> dict[str, Variants]:
        """The fields that are read."""
        return {name: self._forms.of(nodes) for name, nodes in self.declared.items() if name not in self.computed}

    @cached_property
    def other_properties(self) -> Variants:
        return self._forms.of([] if self.all("patternProperties") else self.all("additionalProperties"))

    @cached_property
    def first_items(self) -> list[Variants]:
        # Drafts before 2020-12 spell a tuple as a list under "items".
        lists = [items for items in (self.first("prefixItems"), *self.all("items")) if isinstance(items, list)]
        return [self._forms.of([node]) for node in next(filter(None, lists), ())]

    @cached_property
    def other_items(self) -> Variants:
        return self._forms.of([items for items in self.all("items") if not isinstance(items, list)])

    def child(self, step: str | int) -> Variants:
        if isinstance(step, int):
            return self.first_items[step] if step < len(self.first_items) else self.other_items
        if step in self.properties:
            return self.properties[step]
        import jsonschema_rs

        by_pattern = (pair for patterns in self.all("patternProperties") for pair in patterns.items())
        matching = [node for pattern, node in by_pattern if jsonschema_rs.is_valid({"pattern": pattern}, step)]
        return self._forms.of(matching) if matching else self.other_properties

    def takes(self, value: object) -> bool:
        """Whether the value is of this form, judged by its kind and choices alone."""
        if self.choices is not None:
            return is_among(value, self.choices)
        kind = _PYTHON_KINDS.get(type(value)) or _kind_of(value)
        return kind in self.kinds or (kind == "integer" and "number" in self.kinds)

    def misfit(self, value: dict[str, Any]) -> int:
        """How many of an object's keys speak against this form."""
        given = ((self.properties.get(key, ()), inner) for key, inner in value.items() if inner is not None)
        unfit = sum(not any(variant.takes(inner) for variant in variants) for variants, inner in given)
        return unfit + len(self.required - value.keys() - self.computed.keys())


class Forms:
    """The variants of one schema, each worked out when it is first asked for."""

    def __init__(self, root: JsonSchema) -> None:
        try:
            self._targets = resolve_references(root)
        except SchemaError:
            raise
        except ValueError as error:  # from an address that can't be split
            raise SchemaError(tr("The schema is not valid: {error}.", error=error)) from None
        self._known: dict[tuple[int, ...], Variants] = {}
        self._expanded: dict[int, list[Conjunction]] = {}
        self._expanding: set[int] = set()

    def of(self, nodes: Sequence[Node]) -> Variants:
        key = tuple(dict.fromkeys(map(id, nodes)))
        if key not in self._known:
            variants = (Variant(conjunction, self) for conjunction in _combine(map(self._expand, nodes)))
            self._known[key] = tuple(variant for variant in variants if variant.kinds)
        return self._known[key]

    def _expand(self, node: Node) -> list[Conjunction]:
        if isinstance(node, bool):
            return [()] if node else []
        if id(node) in self._expanding or len(self._expanding) > MAX_REFERENCE_CHAIN:
            message = tr(
                'The schema has a "$ref" that leads back to itself, or through more than {most} others, '
                "without reaching a field."
            )
            raise SchemaError(message.format(most=MAX_REFERENCE_CHAIN))
        if id(node) not in self._expanded:
            self._expanding.add(id(node))
            referred = [self._targets[id(node)]] if id(node) in self._targets else []
            parts: list[list[Conjunction]] = [[(node,)], *map(self._expand, (*referred, *node.get("allOf", ())))]
            for branches in filter(None, (node.get("anyOf"), node.get("oneOf"))):
                parts.append([conjunction for branch in branches for conjunction in self._expand(branch)])
            self._expanded[id(node)] = _combine(parts)
            self._expanding.remove(id(node))
        return self._expanded[id(node)]


def fitting(variants: Variants, value: object) -> Variants:
    """The variants that a value belongs to; all of them for a value that belongs to none."""
    if len(variants) == 1:
        return variants
    fit = tuple(variant for variant in variants if variant.takes(value)) or variants
    if len(fit) > 1 and isinstance(value, dict):
        misfits = {variant: variant.misfit(value) for variant in fit}
        least = min(misfits.values())
        return tuple(variant for variant in fit if misfits[variant] == least)
    return fit


def children(variants: Sequence[Variant], step: str | int) -> Variants:
    if len(variants) == 1:
        return variants[0].child(step)
    declaring = [variant for variant in variants if step in variant.properties] or variants
    return tuple(dict.fromkeys(inner for variant in declaring for inner in variant.child(step)))


def excess_tries(value: object, variants: Variants, *, discriminating: bool = False, times: int = 1) -> int:
    """The tries of branches that a value, reached so many `times`, would cost beyond what its size accounts for.

    To say yes or no, the validator looks at each value once. To say why not, it tries every branch at every level, and
    Pydantic does so even for a valid value: three branches, twelve deep, are half a million tries.
    `discriminating` is for a validator that goes straight to the branch that a `discriminator` names.
    """
    meant = fitting(variants, value)[:1]
    tried = [one for one in variants if one in meant or not (discriminating and one.first("discriminator"))]
    excess = times * len(tried) - _TRIES_A_VALUE
    for step, inner in members(value):
        ways = sum(len(one.declared.get(str(step), ())) if one.declared else one.takes(value) for one in tried)
        excess += excess_tries(inner, children(meant, step), discriminating=discriminating, times=times * max(ways, 1))
    return excess


def branches_meant(value: object, variants: Variants) -> JsonSchema | bool:
    """A schema for this value alone, with only the branch that it follows at each level.

    It finds where a value is wrong, never whether: conditions and negations are left out.
    """
    fit = fitting(variants, value)
    if not fit:
        return False
    if not (members(value) and fit[0].takes(value)):
        return {"anyOf": [_own_rules(variant) for variant in fit]} if len(fit) > 1 else _own_rules(fit[0])
    meant = {step: branches_meant(inner, children(fit[:1], step)) for step, inner in members(value)}
    if isinstance(value, list):
        return {**_own_rules(fit[0]), "prefixItems": list(meant.values())}
    known = {name: member for name, member in meant.items() if member is not False}
    return {**_own_rules(fit[0]), "properties": known, "additionalProperties": False}


def _own_rules(variant: Variant) -> JsonSchema:
    rules = [
        {keyword: rule}
        for keyword in _OWN_KEYWORDS
        for rule in variant.all(keyword)
        # Draft 4 has these as flags on "minimum" and "maximum".
        if not (keyword.startswith("exclusive") and isinstance(rule, bool))
    ]
    return {"allOf": rules} if rules else {}


def _combine(parts: Iterable[list[Conjunction]]) -> list[Conjunction]:
    combined: list[Conjunction] = [()]
    for part in parts:
        if len(combined) * len(part) > MAX_VARIANTS:
            raise SchemaError(tr("The schema's unions give one place more than {most:,} forms.", most=MAX_VARIANTS))
        combined = [tuple({id(node): node for node in left + right}.values()) for left in combined for right in part]
    return combined


def subschemas(node: object, path: Path = (), base: str = _BASE) -> Iterator[tuple[JsonSchema, Path, str]]:
    """`node` and every schema within it, each with its place and base URI."""
    if not isinstance(node, dict):
        return
    if isinstance(node.get("$id"), str):
        base = urldefrag(urljoin(base, node["$id"])).url
    yield node, path, base
    for keyword, inner in node.items():
        if keyword in _IN_PLACE and isinstance(inner, dict):
            yield from subschemas(inner, (*path, keyword), base)
        elif keyword in _IN_PLACE or keyword in _BY_NAME:
            for step, child in members(inner):
                yield from subschemas(child, (*path, keyword, step), base)


def resolve_references(root: JsonSchema) -> dict[int, Node]:
    """The target of each node that has a `$ref`, by the node's `id()`. Nothing is ever fetched."""
    waiting = list(subschemas(root))
    named: dict[tuple[str, str], JsonSchema] = {}
    for node, _, base in waiting:
        for anchor in ("", node.get("$anchor"), node.get("$dynamicAnchor")):
            if isinstance(anchor, str):
                named.setdefault((base, anchor), node)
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
        message = tr(
            "The schema's {place} points at another document, and those are never fetched. Copy that "
            'definition under "$defs" and refer to it as "#/$defs/NAME".'
        )
        raise SchemaError(message.format(place=place))
    anchor, *pointer = fragment.split("/")
    target: Any = named.get((document, anchor))
    for step in pointer:
        inner = target if isinstance(target, dict) else {str(at): item for at, item in members(target)}
        target = inner.get(step.replace("~1", "/").replace("~0", "~"))
    if not isinstance(target, dict | bool):
        message = tr("The schema's {place} points at {reference!r}, which it doesn't define.")
        raise SchemaError(message.format(place=place, reference=reference))
    return target
