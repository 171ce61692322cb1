"""Elementwise ops, casts, reductions and sorting."""

from __future__ import annotations

from typing import Any

import numpy as np
from builder import INTEGERS, RECIPES, Graph, Value, element_type
from op_rules import require_castable
from oracle import Expected, require

ANY, NUMBERS = "fiub", "fiu"
UNARY = """Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Floor HardSwish Identity Log Mish Neg Reciprocal
    Relu Relu Round Sigmoid Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Tan Tanh Tanh"""
REDUCTIONS = "L1 L2 LogSum LogSumExp Max Max Mean Mean Min Prod Sum Sum SumSquare"


def cast(g: Graph, x: Value, dtype: Any) -> Value:
    return g.op("Cast", x, to=element_type(dtype), defined=lambda given: require_castable(given[0], np.dtype(dtype)))


def any_type(g: Graph) -> str:
    return g.one_of("float32", "float32", "float16", "float64", "bool", g.one_of(*INTEGERS), g.one_of(*INTEGERS))


def activation(g: Graph, x: Value) -> Value:
    alpha, low = g.one_of(None, 0.25, 1.5), np.array(g.one_of(0, -1), x.dtype)
    options: list[tuple[str, dict[str, Any]]] = [
        *[("Relu", {})] * 4,
        *[(op, {}) for op in ("Sigmoid", "Tanh", "HardSwish")],
        *[(op, {"alpha": alpha}) for op in ("LeakyRelu", "Elu", "Celu", "ThresholdedRelu", "Swish")],
        ("Selu", {"alpha": alpha, "gamma": g.one_of(None, 2.0)}),
        ("HardSigmoid", {"alpha": alpha, "beta": g.one_of(None, 0.25)}),
        ("Gelu", {"approximate": g.one_of(None, "tanh")}),
        ("Shrink", {"bias": alpha, "lambd": g.one_of(None, 1.0)}),
        ("Clip", {"min": g.one_of(low, low, None), "max": g.one_of(np.array(g.one_of(6, 0.5), x.dtype), None)}),
        (g.one_of("com.microsoft.Gelu", "com.microsoft.FastGelu", "com.microsoft.QuickGelu"), {}),
    ]
    op, arguments = g.one_of(*options)
    return g.op(op, x, **arguments)


@RECIPES.add(4)
def unary(g: Graph) -> None:
    g.op(g.one_of(*UNARY.split()), g.pick())


@RECIPES.add(3)
def activations(g: Graph) -> None:
    x = g.pick()
    g.op("PRelu", x, g.weight([x.size(-1) or 1] if x.rank else [], x.dtype)) if g.chance(0.1) else activation(g, x)


@RECIPES.add(6)
def arithmetic(g: Graph) -> None:
    x = g.pick(NUMBERS)
    operands = g.random.sample([x, x if g.chance(0.05) else g.partner(x)], 2)
    g.op(g.one_of("Add", "Add", "Sub", "Mul", "Mul", "Div"), *operands)


@RECIPES.add()
def variadic(g: Graph) -> None:
    x = g.pick(NUMBERS)
    g.op(g.one_of("Sum", "Mean", "Max", "Min"), x, *(g.partner(x) for _ in range(g.random.randint(0, 2))))


@RECIPES.add()
def power_or_remainder(g: Graph) -> None:
    x = g.pick(NUMBERS)
    is_float = x.dtype.kind == "f"
    if g.chance(0.4):
        divisor = g.constant(g.one_of(2, 3, 3 if x.dtype.kind == "u" else -3, 1.5), x.dtype)
        g.op("Mod", x, divisor, fmod=1 if is_float else g.one_of(0, 1))
    else:
        exponent = g.one_of(0, 1, 2, 2, 3, *([0.5, -1, -0.5, 1.5] if is_float else []))
        g.op("Pow", x, g.constant(exponent, g.one_of(x.dtype, x.dtype, "float32", "int64")))


@RECIPES.add(2)
def integer_math(g: Graph) -> None:
    x = g.pick("iu")
    op = g.one_of("Abs", "Neg", "Sign", "Relu", "BitwiseNot", "BitwiseAnd", "BitwiseOr", "BitwiseXor", "Clip", "Shift")
    if op == "Clip":
        g.op(op, x, min=g.constant(1, x.dtype), max=g.constant(5, x.dtype))
    elif op == "Shift":
        g.op("BitShift", x, g.constant(g.random.randrange(8), x.dtype), direction=g.one_of("LEFT", "RIGHT"))
    else:
        g.op(op, x, g.partner(x) if op in ("BitwiseAnd", "BitwiseOr", "BitwiseXor") else None)


@RECIPES.add(2)
def comparison(g: Graph) -> Value:
    x = g.pick(NUMBERS)
    if g.chance(0.15):
        return g.op("IsNaN", x) if g.chance(0.5) else g.op("IsInf", x, detect_negative=g.one_of(None, 0))
    return g.op(g.one_of("Equal", "Less", "Greater", "LessOrEqual", "GreaterOrEqual"), x, g.partner(x))


@RECIPES.add()
def logic(g: Graph) -> None:
    x = g.pick("b")
    g.op("Not", x) if g.chance(0.3) else g.op(g.one_of("And", "Or", "Xor"), x, g.partner(x))


@RECIPES.add(2)
def where(g: Graph) -> None:
    x = g.pick(NUMBERS)
    masked = x.dtype.kind == "f" and g.chance(0.2)
    other = g.constant(g.one_of(-np.inf, -1e4), x.dtype) if masked else g.partner(x)
    g.op("Where", g.partner(x, "bool"), *g.random.sample([x, other], 2))


@RECIPES.add(3)
def casts(g: Graph) -> None:
    x = g.pick(ANY)
    if g.chance(0.15):
        like = g.pick(ANY)
        x = g.op("CastLike", x, like, defined=lambda given: require_castable(given[0], like.dtype))
    original = x.dtype
    for _ in range(g.random.randint(1, 3)):
        x = cast(g, x, original if g.chance(0.3) else any_type(g))


@RECIPES.add()
def narrow_floats(g: Graph) -> None:
    moved = g.one_of("Identity", "Transpose", "Flatten<axis=0>")
    g.block(f"$a = Cast<to=16>($x) $b = {moved}($a) $y = Cast<to=1>($b)", x=g.pick(fits=lambda x: x.dtype != "f8"))


def reduce(g: Graph, op: str, x: Value, axes: list[int] | None, keepdims: int | None) -> Value:
    def has_identity(given: list[Expected]) -> None:
        shape = given[0].array.shape
        reduced = [shape[axis] for axis in axes] if axes else shape
        require(0 not in reduced or op in ("Sum", "L1", "L2", "SumSquare", "Prod"), "nothing is reduced")

    require(x.dtype.kind == "f" or op not in ("L2", "LogSum", "LogSumExp", "Mean"), "its rounding is free")
    return g.op("Reduce" + op, x, axes=axes, keepdims=keepdims, defined=has_identity)


@RECIPES.add(4)
def reductions(g: Graph) -> None:
    x = g.pick(NUMBERS, range(1, 6))
    if g.chance(0.05):
        g.op("Reduce" + g.one_of("Sum", "Max", "Mean"), x, noop_with_empty_axes=1)
    reduce(g, g.one_of(*REDUCTIONS.split()), x, g.axes(x.rank) if g.chance(0.85) else None, g.one_of(None, 0, 1))


@RECIPES.add(2)
def along_an_axis(g: Graph) -> None:
    x = g.pick(ranks=range(1, 5))
    op = g.one_of("Softmax", "Softmax", "LogSoftmax", "Hardmax", "LpNormalization")
    g.op(op, x, axis=g.axis(x.rank), p=g.one_of(1, 2) if op == "LpNormalization" else None)


@RECIPES.add()
def cumulative(g: Graph) -> None:
    x = g.pick(NUMBERS, range(1, 5))
    g.op("CumSum", x, axis=g.axis(x.rank), exclusive=g.one_of(None, 1), reverse=g.one_of(None, 1))


@RECIPES.add(2)
def order(g: Graph) -> None:
    x = g.pick(NUMBERS, range(1, 5))
    axis = g.axis(x.rank)
    require(min(x.dims[axis]) > 0)
    if g.chance(0.5):
        last = g.one_of(None, None, 1)
        g.op(g.one_of("ArgMax", "ArgMin"), x, axis=axis, keepdims=g.one_of(None, 0), select_last_index=last)
    else:
        count = g.random.randint(1, min(x.dims[axis]))
        size: dict[str, Any] = {"k": count} if g.opset < 10 else {"K": [count]}
        g.ops(2, "TopK", x, axis=axis, largest=g.one_of(None, 0), **size)


@RECIPES.add()
def sized_by_data(g: Graph) -> None:
    x = g.pick(ANY, range(1, 4))
    op = g.one_of("NonZero", "Compress", "Unique")
    if op == "Compress":
        axis = g.axis(x.rank)
        g.op(op, x, g.input([x.dims[axis]], "bool"), axis=axis)
    else:
        g.ops(g.random.randint(1, 4) if op == "Unique" else 1, op, x)
