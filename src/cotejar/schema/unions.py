"""Values under unions within unions.

To say yes or no, the validator looks at each value once. To say why not, it tries every branch at every level, and
Pydantic does so even for a valid value: three branches, twelve deep, are half a million tries.
"""

from collections import Counter
from collections.abc import Iterator

from cotejar.model import JsonSchema
from cotejar.schema.shapes import MAX_REFERENCE_CHAIN, Variant, Variants, children, fitting, members, resolve_references

# What an ordinary schema, with a wide union here and there, may spend on each value.
_TRIES_A_VALUE = 30
_OWN_KEYWORDS = (
    *("type", "enum", "const", "format", "pattern", "minLength", "maxLength"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("required", "dependentRequired", "minProperties", "maxProperties", "minItems", "maxItems", "uniqueItems"),
)


class Branching:
    """Counts the tries that a value would cost, without making them."""

    def __init__(self, root: JsonSchema, *, discriminating: bool = False) -> None:
        """`discriminating` is for a validator that goes straight to the branch that a `discriminator` names."""
        self._root = root
        self._targets = resolve_references(root)
        self._discriminating = discriminating
        self._nodes: dict[int, JsonSchema] = {}

    def excess(self, value: object, under: JsonSchema | None = None) -> int:
        """The tries beyond those that the value's size accounts for, under the root or a schema within it."""
        start = under or self._root
        self._nodes[id(start)] = start
        excess = 0
        waiting = [(value, Counter({id(start): 1}))]
        while waiting:
            current, arriving = waiting.pop()
            tried: Counter[int] = Counter()
            for _ in range(MAX_REFERENCE_CHAIN):
                if not arriving:
                    break
                tried += arriving
                arriving = self._follow(arriving, current, None)
            excess += tried.total() - _TRIES_A_VALUE
            waiting += [(inner, self._follow(tried, current, step)) for step, inner in members(current)]
        return excess

    def _follow(self, tries: Counter[int], value: object, step: str | int | None) -> Counter[int]:
        following: Counter[int] = Counter()
        for key, times in tries.items():
            node = self._nodes[key]
            for inner in self._beside(node, value) if step is None else _below(node, step):
                if isinstance(inner, dict):
                    self._nodes[id(inner)] = inner
                    following[id(inner)] += times
        return following

    def _beside(self, node: JsonSchema, value: object) -> Iterator[object]:
        """The schemas that `node` applies to the same value."""
        yield from (self._targets.get(id(node)), node.get("then"), node.get("else"))
        yield from (*node.get("allOf", ()), *node.get("anyOf", ()), *node.get("dependentSchemas", {}).values())
        branches = node.get("oneOf", [])
        if self._discriminating and "discriminator" in node and isinstance(value, dict):
            tag = node["discriminator"]
            named = tag["mapping"].get(str(value.get(tag["propertyName"])))
            branches = [branch for branch in branches if branch.get("$ref") == named] or branches
        yield from branches


def _below(node: JsonSchema, step: str | int) -> Iterator[object]:
    """The schemas that `node` may apply to one of the value's members."""
    if isinstance(step, str):
        yield node.get("properties", {}).get(step, node.get("additionalProperties"))
        yield from node.get("patternProperties", {}).values()
        return
    items = node.get("items")
    first, rest = (items, node.get("additionalItems")) if isinstance(items, list) else (node.get("prefixItems"), items)
    yield first[step] if first and step < len(first) else rest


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
