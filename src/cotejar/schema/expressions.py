"""Expressions over a record's values, such as `total == sum(line.amount for line in lines)`, in decimal arithmetic."""

import ast
import decimal
import operator
import re
from collections.abc import Callable, Iterable, Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import pairwise
from typing import Any

import simpleeval

from cotejar.errors import SchemaError
from cotejar.messages import Phrase, tr
from cotejar.schema.loading import THOUSANDS

MAX_CHARACTERS = 1000
_MAX_DEPTH = 50
_CONTEXT = decimal.Context(28, decimal.ROUND_HALF_UP, -100, 100)
CONSTANTS = {"true": True, "false": False, "null": None}
_METHODS = {"lower", "upper", "strip", "startswith", "endswith", "weekday"}
ATTRIBUTES = _METHODS | {"year", "month", "day", "hour", "minute", "days"}
_SYNTAX = (
    *(ast.Name, ast.Constant, ast.Attribute, ast.Subscript, ast.Call, ast.List, ast.Tuple, ast.IfExp),
    *(ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.GeneratorExp, ast.ListComp, ast.comprehension),
    *(ast.boolop, ast.expr_context),
)
_QUOTED = re.compile("'[^']*'|\"[^\"]*\"")
# The commas of `in [1,2,3]` are plainly no decimal marks.
_TIGHT_LIST = re.compile(r"\bin\s*[\[(][^\s\])]*[\])]")
_DECIMAL_COMMA = re.compile(r"(?<![\w.])(\d+),(\d+)")
_PERCENT = re.compile(r"\d ?%\s*(?:[-+*/)<>=,]|$)")


class Remark(str):
    """Words in a column of numbers, such as "n/a". They are not joined as two texts are."""


class Unknown(Exception):
    """The answer rests on a value that is null."""


class Unworkable(Exception):
    """A division by zero, values that don't go together, or a result past the limits."""


def parse(source: str) -> ast.expr:
    if len(source) > MAX_CHARACTERS:
        raise refusal(tr("The expression {source!r} is longer than {most:,} characters."), source, most=MAX_CHARACTERS)
    _check_numerals(source)
    try:
        tree = ast.parse(source.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        message = tr(
            'The expression {source!r} can\'t be read. Write it as in "amount == quantity * price", with == for '
            '"equals" and a point for decimals.'
        )
        raise refusal(message, source) from None
    _check(tree, source, _MAX_DEPTH)
    _check_always_true(tree, source)
    return tree


def evaluate(tree: ast.expr, names: Mapping[str, Any]) -> Any:
    """Numbers are given and returned as decimals or integers, and dates and times as Python's."""
    try:
        with decimal.localcontext(_CONTEXT):
            return _Evaluator(names).eval("", tree)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError, simpleeval.InvalidExpression):
        raise Unworkable from None


def refusal(message: Phrase, source: str, **params: Any) -> SchemaError:
    return SchemaError(message.format(source=source[:100], **params))


class _Evaluator(simpleeval.EvalWithCompoundTypes):  # type: ignore[misc]
    def __init__(self, names: Mapping[str, Any]) -> None:
        super().__init__(_OPERATORS, dict(_FUNCTIONS), lambda node: names.get(node.id, CONSTANTS.get(node.id)))
        self.nodes[ast.Constant] = lambda node: Decimal(str(node.value)) if type(node.value) is float else node.value
        self.nodes[ast.Attribute] = lambda node: _attribute(self._eval(node.value), node.attr)
        # Parts of a whole that fails if any part does, whatever the nulls in the others.
        self._parts: set[ast.expr] = set()

    def _eval(self, node: ast.expr) -> Any:
        try:
            return super()._eval(node)
        except Unknown as unknown:
            if node not in self._parts:
                raise
            return unknown

    def _eval_call(self, node: ast.Call) -> Any:
        if getattr(node.func, "id", None) == "all":
            self._parts.update(one.elt for one in node.args if isinstance(one, ast.GeneratorExp | ast.ListComp))
        return super()._eval_call(node)

    def _eval_boolop(self, node: ast.BoolOp) -> Any:
        if isinstance(node.op, ast.Or):
            return super()._eval_boolop(node)
        self._parts.update(node.values)
        return _conjunction(map(self._eval, node.values))

    def _eval_compare(self, node: ast.Compare) -> Any:
        sides = pairwise((side, self._eval(side)) for side in (node.left, *node.comparators))
        return _conjunction(_compared(sign, *pair) for sign, pair in zip(node.ops, sides, strict=True))


def _conjunction(parts: Iterable[Any]) -> Any:
    """Python's `and`, in which a part that is false outweighs one that is unknown."""
    unknown, part = None, True
    for part in parts:
        if isinstance(part, Unknown):
            unknown = part
        elif not part:
            return part
    if unknown:
        raise unknown
    return part


def _compared(sign: ast.cmpop, left: tuple[ast.expr, Any], right: tuple[ast.expr, Any]) -> "bool | Unknown":
    """Each side comes as it is written, and with its value."""
    (left_side, one), (right_side, other) = left, right
    try:
        if _differ_by_rounding(sign, (left_side, right_side), one, other):
            return not isinstance(sign, ast.NotEq)
        return bool(_OPERATORS[type(sign)](one, other))
    except Unknown as unknown:
        return unknown


def _differ_by_rounding(sign: ast.cmpop, sides: tuple[ast.expr, ast.expr], left: Any, right: Any) -> bool:
    """An amount may be a result that someone rounded to cents, or to more decimals where both have more."""
    if not isinstance(sign, ast.Eq | ast.NotEq | ast.LtE | ast.GtE):
        return False
    left, right = _alike(left, right)
    if not (isinstance(left, Decimal | int) and isinstance(right, Decimal | int)):
        return False
    decimals = max(2, min(-int(Decimal(side).as_tuple().exponent) for side in (left, right)))
    if not 0 < (gap := abs(Decimal(left) - right)) <= Decimal(5).scaleb(-decimals - 1):
        return False
    is_worked_out = any(isinstance(node, ast.BinOp | ast.Call) for side in sides for node in ast.walk(side))
    are_fields = all(any(isinstance(node, ast.Name) for node in ast.walk(side)) for side in sides)
    if isinstance(sign, ast.Eq | ast.NotEq):
        return is_worked_out or are_fields
    # A limit that is stated, in the rule or in a field, is exact. So is one that a cent would change by much.
    return is_worked_out and are_fields and 100 * gap <= abs(Decimal(right))


def _check_numerals(source: str) -> None:
    """Python would read `99,5` as two numbers and `1.000` as one unit, with no complaint."""
    code = _QUOTED.sub(" ", source)
    if found := THOUSANDS.search(code):
        message = tr(
            "The expression {source!r} has {number}, whose point may mark thousands. Write {whole}, or for decimals "
            "add a 0: {number}0."
        )
        raise refusal(message, source, number=found[0], whole=found[0].replace(".", ""))
    if found := _DECIMAL_COMMA.search(_TIGHT_LIST.sub(" ", code)):
        message = tr(
            "The expression {source!r} has {left},{right}. Write decimals with a point ({left}.{right}), thousands "
            "with no mark, and two numbers with a space ({left}, {right})."
        )
        raise refusal(message, source, left=found[1], right=found[2])
    if _PERCENT.search(code):
        raise refusal(tr("The expression {source!r} has a percentage. Write 21% as 0.21."), source)


def _check_always_true(tree: ast.expr, source: str) -> None:
    """Python takes `a > 0, b > 0` and `size == 1 or 2` for true."""
    joined = [node for node in ast.walk(tree) if isinstance(node, ast.BoolOp)]
    options = [node.values for node in joined if isinstance(node.op, ast.Or)]
    if any(isinstance(one, ast.Compare) and isinstance(last, ast.Constant) for one, *_, last in options):
        message = tr("The expression {source!r} has a value where a comparison belongs. Write it as in size in [1, 2].")
        raise refusal(message, source)
    if any(isinstance(test, ast.Tuple) for test in (tree, *(one for node in joined for one in node.values))):
        message = tr(
            "The expression {source!r} has a comma between its parts. Join conditions with and, and write decimals "
            "with a point."
        )
        raise refusal(message, source)


def _check(node: ast.AST, source: str, depth: int) -> None:
    if not depth:
        raise refusal(tr("The expression {source!r} nests more than {most} deep."), source, most=_MAX_DEPTH)
    is_allowed = isinstance(node, _SYNTAX) or type(node) in _OPERATORS
    if isinstance(node, ast.Call):
        is_allowed = getattr(node.func, "id", None) in _FUNCTIONS or getattr(node.func, "attr", None) in _METHODS
    if not is_allowed:
        message = tr("The expression {source!r} uses more than arithmetic, comparisons and {functions}.")
        raise refusal(message, source, functions=", ".join(_FUNCTIONS))
    if isinstance(node, ast.Compare) and any(ast.unparse(side) in ("None", "null") for side in node.comparators):
        node.ops = [{ast.Eq: ast.Is(), ast.NotEq: ast.IsNot()}.get(type(one), one) for one in node.ops]
    for inner in ast.iter_child_nodes(node):
        _check(inner, source, depth - 1)


def _known(value: Any) -> Any:
    if value is None:
        raise Unknown
    return value


def _number(value: Any) -> Decimal:
    """A text counts only if it can be read in one way."""
    if isinstance(value, str) and (THOUSANDS.search(value) or not Decimal(value).is_finite()):
        raise ValueError
    return Decimal(_known(value))


def _attribute(owner: Any, name: str) -> Any:
    if isinstance(_known(owner), dict):
        return owner.get(name)
    # The difference of two dates is a number of days already.
    return owner if name == "days" else getattr(owner, name if name in ATTRIBUTES else "")


def _arithmetic(do: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda left, right: do(_number(left), _number(right))


def _add(left: Any, right: Any) -> Any:
    if type(left) is str and type(right) is str:
        return simpleeval.safe_add(left, right)
    if isinstance(left, date):
        return left + timedelta(float(_number(right)))
    return _number(left) + _number(right)


def _subtract(left: Any, right: Any) -> Any:
    if isinstance(left, time):
        left, right = (datetime.combine(date.min, _known(one)) for one in (left, right))
        return Decimal(int((left - right).total_seconds())) / 3600
    if isinstance(left, date) and isinstance(right, date):
        return Decimal(int((left - right).total_seconds())) / 86400
    return _add(left, -_number(right)) if not isinstance(_known(left), str) else _number(left) - _number(right)


def _alike(left: Any, right: Any) -> tuple[Any, Any]:
    """A string that is held against a date or a number is one too."""
    if callable(left) or callable(right):  # `day.weekday`, with no brackets
        raise TypeError
    for text, other in ((_known(left), _known(right)), (right, left)):
        if isinstance(text, str) and isinstance(other, date | time | Decimal | int):
            read = type(other).fromisoformat(text) if isinstance(other, date | time) else _number(text)
            return (read, right) if text is left else (left, read)
        # A date with no quotes, as in `day != 25/12/2026`, is a division.
        if isinstance(text, date | time) and isinstance(other, Decimal | int):
            raise TypeError
    return left, right


def _comparison(do: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda left, right: do(*_alike(left, right))


def _is_in(value: Any, among: Any) -> bool:
    if isinstance(value, date | time) and isinstance(among, list | tuple):
        return any(one is not None and operator.eq(*_alike(value, one)) for one in among)
    return _known(value) in _known(among)


def _floor_quotient(left: Decimal, right: Decimal) -> Decimal:
    """Decimal's own rounds towards zero, and `(end - start) % 24` would be negative for a night shift."""
    return (left / right).to_integral_value(decimal.ROUND_FLOOR)


def _rounded(value: Any, decimals: Any = 0) -> Decimal:
    return _number(value).quantize(Decimal(1).scaleb(-int(decimals)))


def _of_values(choose: Callable[[Iterable[Any]], Any]) -> Callable[..., Any]:
    return lambda first, *others: choose([_known(one) for one in ((first, *others) if others else _known(first))])


_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: _add,
    ast.Sub: _subtract,
    ast.Mult: _arithmetic(operator.mul),
    ast.Div: _arithmetic(operator.truediv),
    ast.FloorDiv: _arithmetic(_floor_quotient),
    ast.Mod: _arithmetic(lambda left, right: left - right * _floor_quotient(left, right)),
    ast.Pow: _arithmetic(operator.pow),
    ast.USub: lambda value: -_number(value),
    ast.UAdd: _number,
    ast.Not: operator.not_,
    ast.Eq: _comparison(operator.eq),
    ast.NotEq: _comparison(operator.ne),
    ast.Lt: _comparison(operator.lt),
    ast.Gt: _comparison(operator.gt),
    ast.LtE: _comparison(operator.le),
    ast.GtE: _comparison(operator.ge),
    ast.In: _is_in,
    ast.NotIn: lambda left, right: not _is_in(left, right),
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "sum": _of_values(lambda values: sum(map(_number, values), Decimal(0))),
    "min": _of_values(min),
    "max": _of_values(max),
    "abs": lambda value: abs(_number(value)),
    "round": _rounded,
    "len": lambda value: len(_known(value)),
    "all": lambda values: bool(_conjunction(_known(values))),
    "any": lambda values: any(_known(values)),
}
