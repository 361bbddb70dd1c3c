"""Under unions within unions, why a value is wrong can be too costly to ask.

To say yes or no, the validator looks at each value once. To say why not, it tries every branch at every level, and
Pydantic does so even for a valid value: three branches, twelve deep, are half a million tries.
"""

from cotejar.model import JsonSchema
from cotejar.schema.shapes import Variant, Variants, children, fitting, members

# What an ordinary schema, with a wide union here and there, may spend on each value.
_TRIES_A_VALUE = 30
_OWN_KEYWORDS = (
    *("type", "enum", "const", "format", "pattern", "minLength", "maxLength"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("required", "dependentRequired", "minProperties", "maxProperties", "minItems", "maxItems", "uniqueItems"),
)


def excess_tries(value: object, variants: Variants, *, discriminating: bool = False, times: int = 1) -> int:
    """Those that a value would cost beyond what its size accounts for, when it is reached that many `times`.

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
