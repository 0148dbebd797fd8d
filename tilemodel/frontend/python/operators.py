"""Python's operators, on constants and on the symbolic values of a kernel."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable
from typing import Any

from tilemodel.core.errors import InputError, quoted
from tilemodel.frontend.failures import Unknown, guarded, invoke
from tilemodel.frontend.operands import check_operand, check_operator
from tilemodel.frontend.python.classes import Class
from tilemodel.frontend.python.text import percent
from tilemodel.frontend.python.values import (
    Folded,
    GivenText,
    Opaque,
    Proved,
    TypedInt,
    first_opaque,
    items,
    kind_of,
    known,
    plain,
)
from tilemodel.frontend.run import check_bits, checked, reserve, weigh
from tilemodel.ir.arithmetic import ON_CONSTANTS, TypedFloat, binary, cast, common_dtype, is_index
from tilemodel.ir.buffers import VARIABLE, Buffer, Load
from tilemodel.ir.errors import Rejected
from tilemodel.ir.expressions import Expr, Op

Operator = Callable[[Any, Any], Any]
_SEQUENCES = (str, tuple, list)


def scalar(value: Any) -> Any:
    """Return `value` as a number or an expression, which is all that a kernel computes with."""
    if isinstance(value, (Expr, int, float)):
        return plain(value)
    if type(value) is Buffer and value.scope == VARIABLE:
        return Load(value, (0,))
    if type(value) is Buffer:
        raise Rejected(f"the whole of {value.name} is used as a number", "Index it, in a T.Parallel loop.")
    if type(value) is GivenText:
        raise InputError(f"{value.name} is used as a number, so it cannot be {quoted(str(value))}")
    raise Unknown(f"{kind_of(known(value))} is used as a number")


def _keeping_type(result: Any, *operands: Any) -> Any:
    """What is computed from `T.float16(1)` is a float16 too."""
    is_typed = type(result) is float and TypedFloat in map(type, operands)
    return cast(result, common_dtype(operands[0], operands[-1])) if is_typed else result


def symbolic(name: str, left: Any, right: Any) -> Any:
    left, right = scalar(left), scalar(right)
    if not isinstance(left, Expr) and not isinstance(right, Expr):
        return checked(_keeping_type(invoke(ON_CONSTANTS[name], (left, right)), left, right))
    if any(isinstance(side, int) and side.bit_length() > 64 for side in (left, right)):
        raise Rejected("a constant has more than 64 bits", "Write it as a float.")
    check_operator(name, left, right)
    result = checked(binary(name, left, right))
    if type(result) is int and 0 not in (left, right) and right != 1:  # TVM folds `x * 0` and `x % 1` itself
        return Folded(result)
    return Proved(result) if type(result) is bool else result


def condition(value: Any) -> Any:
    """Return `value` as a condition. Unlike Python and C, TVM takes no number for one."""
    value = scalar(value)
    if isinstance(value, Expr) and value.dtype != "bool":
        raise Rejected(f"a condition must be a bool, not {value.dtype}", "Compare it with something, as in `x != 0`.")
    return value


def _is_symbolic(value: Any) -> bool:
    return isinstance(value, Expr) or (type(value) is Buffer and value.scope == VARIABLE)


def _arithmetic(name: str, in_python: Operator) -> Operator:
    on_constants = guarded(in_python)

    def apply(left: Any, right: Any) -> Any:
        if isinstance(left, Opaque) or isinstance(right, Opaque):
            return first_opaque((left, right))
        if _is_symbolic(left) or _is_symbolic(right):
            return symbolic(name, left, right)
        if isinstance(left, TypedInt) or isinstance(right, TypedInt):
            return on_typed(left, right)
        return checked(_keeping_type(on_constants(weigh(left), weigh(right)), left, right))

    def on_typed(left: Any, right: Any) -> Any:
        if name.startswith("bitwise") and Proved in (type(left), type(right)):
            return Op(name, (scalar(left), scalar(right)), "bool")
        if name == "div":
            check_operator(name, scalar(left), scalar(right))
        result = apply(plain(left), plain(right))
        kind = Folded if isinstance(left, Folded) or isinstance(right, Folded) else TypedInt
        return kind(result) if type(result) is int else result

    return apply


def _add(left: Any, right: Any) -> Any:
    if isinstance(left, _SEQUENCES) and isinstance(right, _SEQUENCES):
        reserve(len(left) + len(right))
    return left + right


def _multiply(left: Any, right: Any) -> Any:
    for sequence, times in ((left, right), (right, left)):
        if isinstance(sequence, _SEQUENCES) and isinstance(times, int):
            reserve(len(sequence) * times)
    return left * right


def _power(base: Any, exponent: Any) -> Any:
    if isinstance(base, int) and isinstance(exponent, int) and abs(base) > 1:
        check_bits((base.bit_length() - 1) * exponent)
    return base**exponent


def _shift_left(value: int, places: int) -> int:
    check_bits(places)
    return value << places


def _or(left: Any, right: Any) -> Any:
    return (left, right) if isinstance(left, Class) or isinstance(right, Class) else left | right  # `int | None`


def _comparison(name: str) -> Operator:
    on_constants = getattr(operator, name)
    general = _arithmetic(name, on_constants)
    if name not in ("eq", "ne"):
        return general

    def apply(left: Any, right: Any) -> Any:
        if left is None or right is None or isinstance(left, str) or isinstance(right, str):
            opaque = first_opaque((left, right))
            return on_constants(weigh(left), weigh(right)) if opaque is None else opaque
        return general(left, right)

    return apply


@guarded
def _contains(item: Any, collection: Any) -> bool:
    if not isinstance(collection, (str, dict, set, frozenset)):
        collection = [known(member) for member in items(collection)]
    return weigh(known(item)) in (collection if isinstance(collection, dict) else weigh(collection))


def _is(left: Any, right: Any) -> bool:
    known(left), known(right)
    return left is right or (type(left) is type(right) and isinstance(left, (int, str)) and left == right)


BINARY: dict[type[ast.AST], Operator] = {
    ast.Add: _arithmetic("add", _add),
    ast.Sub: _arithmetic("sub", operator.sub),
    ast.Mult: _arithmetic("mul", _multiply),
    ast.Div: _arithmetic("div", operator.truediv),
    ast.FloorDiv: _arithmetic("floordiv", operator.floordiv),
    ast.Mod: _arithmetic("floormod", lambda a, b: percent(a, b) if isinstance(a, str) else a % b),
    ast.Pow: _arithmetic("pow", _power),
    ast.MatMult: _arithmetic("matmul", operator.matmul),
    ast.LShift: _arithmetic("shift_left", _shift_left),
    ast.RShift: _arithmetic("shift_right", operator.rshift),
    ast.BitAnd: _arithmetic("bitwise_and", operator.and_),
    ast.BitOr: _arithmetic("bitwise_or", _or),
    ast.BitXor: _arithmetic("bitwise_xor", operator.xor),
    ast.Lt: _comparison("lt"),
    ast.LtE: _comparison("le"),
    ast.Gt: _comparison("gt"),
    ast.GtE: _comparison("ge"),
    ast.Eq: _comparison("eq"),
    ast.NotEq: _comparison("ne"),
    ast.In: _contains,
    ast.NotIn: lambda item, collection: not _contains(item, collection),
    ast.Is: _is,
    ast.IsNot: lambda left, right: not _is(left, right),
}


def _unary(name: str, on_constant: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def apply(value: Any) -> Any:
        if not _is_symbolic(value):
            return value if isinstance(value, Opaque) else _keeping_type(invoke(on_constant, [value]), value)
        value = scalar(value)
        if name == "neg":
            check_operator("mul", value, -1)
        check_operand(name, value)
        return checked(value * -1 if name == "neg" and is_index(value) else Op(name, (value,), value.dtype))

    return apply


UNARY: dict[type[ast.AST], Callable[[Any], Any]] = {
    ast.USub: _unary("neg", operator.neg),
    ast.Invert: _unary("bitwise_not", operator.invert),
    ast.UAdd: lambda value: value,
}


def truth(value: Any) -> bool:
    """Return `bool(value)` outside a kernel's body, where TVM answers `==` by identity and refuses the rest."""
    if not isinstance(value, Expr):
        return bool(value)
    if type(value) is Op and value.name in ("eq", "ne"):
        return value.name == "ne"
    message = "a run-time value is used as a condition outside a kernel or macro"
    raise Rejected(message, "Make this function a @T.macro, or use T.if_then_else.")
