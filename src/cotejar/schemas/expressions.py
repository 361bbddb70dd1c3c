"""Expressions over a record's values, such as `total == sum(line.amount for line in lines)`, in decimal arithmetic."""

import ast
import decimal
import operator
from collections.abc import Callable, Iterable, Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import simpleeval

from cotejar.core.errors import SchemaError
from cotejar.core.phrases import Phrase

MAX_CHARACTERS = 1000
_MAX_DEPTH = 50
_CONTEXT = decimal.Context(28, decimal.ROUND_HALF_UP, -100, 100)
_CONSTANTS = {"true": True, "false": False, "null": None}
_PROPERTIES = {"year", "month", "day", "hour", "minute", "days"}
_METHODS = {"lower", "upper", "strip", "startswith", "endswith", "weekday"}
_SYNTAX = (
    *(ast.Name, ast.Constant, ast.Attribute, ast.Subscript, ast.Call, ast.List, ast.Tuple, ast.IfExp),
    *(ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.GeneratorExp, ast.ListComp, ast.comprehension),
    *(ast.boolop, ast.expr_context),
)


class Unknown(Exception):
    """The answer rests on a value that is null."""


class Unworkable(Exception):
    """A division by zero, values that don't go together, or a result past the limits."""


def parse(source: str) -> ast.expr:
    if len(source) > MAX_CHARACTERS:
        raise refusal(source, f"is longer than {MAX_CHARACTERS:,} characters", f"pasa de {MAX_CHARACTERS} caracteres")
    try:
        tree = ast.parse(source.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        hint = 'Write it as in "amount == quantity * price", with == for "equals" and a point for decimals'
        raise refusal(
            source, f"can't be read. {hint}", "no se entiende. Por ejemplo: importe == cantidad * precio"
        ) from None
    _check(tree, source, _MAX_DEPTH)
    return tree


def evaluate(tree: ast.expr, names: Mapping[str, Any]) -> Any:
    """Numbers are given and returned as decimals or integers, and dates and times as Python's."""
    evaluator = simpleeval.EvalWithCompoundTypes(
        _OPERATORS, dict(FUNCTIONS), lambda node: names.get(node.id, _CONSTANTS.get(node.id))
    )
    evaluator.nodes[ast.Constant] = lambda node: Decimal(str(node.value)) if type(node.value) is float else node.value
    evaluator.nodes[ast.Attribute] = lambda node: _attribute(evaluator._eval(node.value), node.attr)
    try:
        with decimal.localcontext(_CONTEXT):
            return evaluator.eval("", tree)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError, simpleeval.InvalidExpression):
        raise Unworkable from None


def is_builtin(name: str) -> bool:
    return name in _CONSTANTS


def is_property(name: str) -> bool:
    return name in _PROPERTIES or name in _METHODS


def refusal(source: str, en: str, es: str) -> SchemaError:
    return SchemaError(Phrase(f"The expression {source[:100]!r} {en}.", f"La expresión {source[:100]!r} {es}."))


def _check(node: ast.AST, source: str, depth: int) -> None:
    if not depth:
        raise refusal(source, f"nests more than {_MAX_DEPTH} deep", "tiene demasiados niveles")
    is_allowed = isinstance(node, _SYNTAX) or type(node) in _OPERATORS
    if isinstance(node, ast.Call):
        is_allowed = getattr(node.func, "id", None) in FUNCTIONS or getattr(node.func, "attr", None) in _METHODS
    if not is_allowed:
        known = ", ".join(FUNCTIONS)
        raise refusal(
            source,
            f"uses more than arithmetic, comparisons and {known}",
            f"usa algo que no son cuentas, comparaciones ni {known}",
        )
    if isinstance(node, ast.Compare) and any(ast.unparse(side) in ("None", "null") for side in node.comparators):
        node.ops = [{ast.Eq: ast.Is(), ast.NotEq: ast.IsNot()}.get(type(one), one) for one in node.ops]
    for inner in ast.iter_child_nodes(node):
        _check(inner, source, depth - 1)


def _known(value: Any) -> Any:
    if value is None:
        raise Unknown
    return value


def _number(value: Any) -> Decimal:
    """A string may be a catalogue's cell."""
    return Decimal(_known(value))


def _attribute(owner: Any, name: str) -> Any:
    if isinstance(_known(owner), dict):
        return owner.get(name)
    # The difference of two dates is a number of days already.
    return owner if name == "days" else getattr(owner, name if is_property(name) else "")


def _arithmetic(do: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda left, right: do(_number(left), _number(right))


def _add(left: Any, right: Any) -> Any:
    if isinstance(left, str) and isinstance(right, str):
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
    for text, other in ((_known(left), _known(right)), (right, left)):
        if isinstance(text, str) and isinstance(other, date | time | Decimal | int):
            read = type(other).fromisoformat(text) if isinstance(other, date | time) else Decimal(text)
            return (read, right) if text is left else (left, read)
    return left, right


def _equal(left: Any, right: Any) -> bool:
    """Numbers may differ by what rounding to two decimals does, or to more where both have more."""
    left, right = _alike(left, right)
    if not (isinstance(left, Decimal | int) and isinstance(right, Decimal | int)):
        return bool(left == right)
    decimals = max(2, min(-int(Decimal(side).as_tuple().exponent) for side in (left, right)))
    return abs(Decimal(left) - right) <= Decimal(5).scaleb(-decimals - 1)


def _less(left: Any, right: Any) -> bool:
    return bool(operator.lt(*_alike(left, right)))


def _rounded(value: Any, decimals: Any = 0) -> Decimal:
    return _number(value).quantize(Decimal(1).scaleb(-int(decimals)))


def _of_values(choose: Callable[[Iterable[Any]], Any]) -> Callable[..., Any]:
    return lambda first, *others: choose([_known(one) for one in ((first, *others) if others else _known(first))])


_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: _add,
    ast.Sub: _subtract,
    ast.Mult: _arithmetic(operator.mul),
    ast.Div: _arithmetic(operator.truediv),
    ast.FloorDiv: _arithmetic(operator.floordiv),
    ast.Mod: _arithmetic(operator.mod),
    ast.Pow: _arithmetic(operator.pow),
    ast.USub: lambda value: -_number(value),
    ast.UAdd: _number,
    ast.Not: operator.not_,
    ast.Eq: _equal,
    ast.NotEq: lambda left, right: not _equal(left, right),
    ast.Lt: _less,
    ast.Gt: lambda left, right: _less(right, left),
    ast.LtE: lambda left, right: _less(left, right) or _equal(left, right),
    ast.GtE: lambda left, right: _less(right, left) or _equal(left, right),
    ast.In: lambda left, right: _known(left) in _known(right),
    ast.NotIn: lambda left, right: _known(left) not in _known(right),
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "sum": _of_values(lambda values: sum(map(_number, values), Decimal(0))),
    "min": _of_values(min),
    "max": _of_values(max),
    "abs": lambda value: abs(_number(value)),
    "round": _rounded,
    "len": lambda value: len(_known(value)),
    "all": lambda values: all(_known(values)),
    "any": lambda values: any(_known(values)),
}
