"""What the optimizer's passes and the devices' fusions match, and near misses of it."""

from __future__ import annotations

import math

import numpy as np
from builder import RECIPES, SAMPLES, Graph, Value
from draw_layers import batch_norm, conv, dense, features, image, normalization, pool
from draw_math import ANY, NUMBERS, activation, cast, reduce
from draw_shapes import INT_MAX, joinable, pad, regroup, size_of, transpose


def with_number(g: Graph, op: str, x: Value, number: float) -> Value:
    """Now and then the number is a little off, has axes, or is on the other side."""
    shape = [1] * g.one_of(1, x.rank + 1) if g.chance(0.1) else []
    near = g.one_of(number * 1.01, number + 0.5) if g.chance(0.06) else number
    operands = [x, g.constant(np.full(shape, near), x.dtype)]
    return g.op(op, *(operands[::-1] if g.chance(0.5 if op in ("Add", "Mul") else 0.04) else operands))


def scaled(g: Graph, x: Value, axis: int) -> Value:
    """One op that scales or shifts `x`, most often along `axis`."""
    op = g.one_of("Mul", "Mul", "Div", "Add", "Add", "Sub", "Neg", "BatchNormalization")
    if op == "Neg":
        return g.op(op, x)
    if op == "BatchNormalization" and x.rank > 1 and x.size(1):
        return batch_norm(g, x)
    shape = []
    if x.rank and g.chance(0.7):
        axis = axis % x.rank if g.chance(0.85) else g.random.randrange(x.rank)
        shape = [1] * g.one_of(0, axis) + [x.size(axis) or 1] + [1] * (x.rank - axis - 1)
    operands = [x, g.weight(shape, x.dtype, g.one_of(1, 1, 1, 1, 1e-3, 100, 0))]
    return g.op("Mul" if op == "BatchNormalization" else op, *(operands[::-1] if g.chance(0.25) else operands))


@RECIPES.add(6)
def scales(g: Graph) -> None:
    layer = g.one_of(conv, conv, dense, dense, normalization, batch_norm, None)
    source = image(g) if layer in (conv, batch_norm) else features(g) if layer else g.pick()
    x = layer(g, source) if layer else source
    for _ in range(g.random.randint(1, 3)):
        x = scaled(g, x, 1 if layer in (conv, batch_norm) else -1)
    if g.chance(0.3):
        x = g.op("Add", x, source if source.dims == x.dims else g.partner(x))
    if g.chance(0.5):
        activation(g, x)


@RECIPES.add(2)
def scales_before_a_step(g: Graph) -> None:
    """Each op is correctly rounded, so the answer is exact, although it lies right at a step."""
    up, down = g.one_of((16000, 44100), (3, 7), (10, 49), (1, 41), (7, 10), (11, 3))
    x = g.input_of([down * g.net.numbers.integers(1, 50, 8).astype("float32") for _ in range(SAMPLES)])
    chain = g.one_of("$a = Mul($x, $up) $b = Div($a, $down)", "$a = Div($x, $down) $b = Mul($a, $up)")
    between = g.one_of("Identity($b)", "Neg($b)", "Relu($b)", "Transpose($b)", "Concat<axis=0>($b, $x)")
    step = g.one_of("Floor($c)", "Ceil($c)", "Cast<to=7>($c)", "Less($c, $edge)", "Greater($c, $edge)")
    numbers = {"up": up, "down": down, "edge": x.samples[0].array[0] // down * up}
    constants = {name: g.constant(number, "float32") for name, number in numbers.items()}
    g.block(f"{chain} $c = {between} $y = {step}", x=x, **constants)


@RECIPES.add(2)
def padded_layer(g: Graph) -> None:
    x = image(g)
    x = g.op("Relu", x) if g.chance(0.3) else x
    pads = [g.one_of(0, 1, 1, 2) if axis > 1 else int(g.chance(0.03)) for axis in [*range(x.rank)] * 2]
    mode = "edge" if g.chance(0.1) else None
    g.one_of(conv, pool)(g, pad(g, x, pads, g.one_of(None, None, 0, 0, 1, -np.inf), mode=mode))


@RECIPES.add(3)
def spelled_out_activation(g: Graph) -> None:
    x = g.pick()
    kind = g.one_of("Gelu", "GeluTanh", "HardSwish", "HardSigmoid", "Swish")
    factor = None
    if kind == "Gelu":
        inner = with_number(g, "Div", x, math.sqrt(2)) if g.chance(0.5) else with_number(g, "Mul", x, math.sqrt(0.5))
        gate, factor = with_number(g, "Add", g.op("Erf", inner), 1), 0.5
    elif kind == "GeluTanh":
        cube = g.op("Pow", x, g.constant(3, x.dtype)) if g.chance(0.5) else g.op("Mul", g.op("Mul", x, x), x)
        inner = with_number(g, "Mul", g.op("Add", x, with_number(g, "Mul", cube, 0.044715)), math.sqrt(2 / math.pi))
        gate, factor = with_number(g, "Add", g.op("Tanh", inner), 1), 0.5
    elif kind == "HardSwish":
        low, high = np.array(0, x.dtype), np.array(g.one_of(6, 6, 6, 5), x.dtype)
        gate, factor = g.op("Clip", with_number(g, "Add", x, 3), min=low, max=high), 1 / 6
    else:
        gate = g.op("Sigmoid", x) if kind == "Swish" else g.op(kind, x, alpha=g.one_of(1 / 6, 1 / 6, 0.2))
    factors = g.random.sample([x if g.chance(0.93) else g.partner(x), gate], 2)
    if factor and g.chance(0.5):
        factors[0], factor = with_number(g, "Mul", factors[0], factor), None
    y = g.op("Mul", *factors)
    if factor:
        with_number(g, "Mul", y, factor) if g.chance(0.5) else with_number(g, "Div", y, 1 / factor)


@RECIPES.add(2)
def spelled_out_normalization(g: Graph) -> None:
    x = features(g)
    axes = g.axes(x.rank) if g.chance(0.2) else [g.spelled(x.rank - 1, x.rank)]
    deviation = g.op("Sub", x, reduce(g, "Mean", x, axes, 1)) if g.chance(0.6) else x
    square = g.op("Mul", deviation, deviation) if g.chance(0.5) else g.op("Pow", deviation, g.constant(2, x.dtype))
    variance = reduce(g, "Mean", square, axes if g.chance(0.9) else g.axes(x.rank), 1)
    root = g.op("Sqrt", with_number(g, "Add", variance, g.one_of(1e-5, 0.1)))
    y = g.op("Div", deviation, root) if g.chance(0.6) else g.op("Mul", deviation, g.op("Reciprocal", root))
    for op in ("Mul", "Add"):
        if g.chance(0.7):
            y = g.op(op, y, g.weight([x.size(-1)], x.dtype) if g.chance(0.8) else g.partner(y))


@RECIPES.add(2)
def product_and_sum(g: Graph) -> None:
    a = g.pick(ranks=[2, 2, 3])
    a = transpose(g, a) if g.chance(0.4) else a
    if a.size(-1) and g.chance(0.6):
        y = dense(g, a)
    else:
        y = g.op("MatMul", a, g.op("Transpose", g.input([g.dim(), a.dims[-1]], a.dtype)))
    g.op("Add", *g.random.sample([y, g.partner(y)], 2))


@RECIPES.add(4)
def layout_chain(g: Graph) -> None:
    x, move = g.pick(ranks=range(1, 5)), g.one_of(transpose, regroup, None)
    for _ in range(g.random.randint(2, 3)):
        x = (move or g.one_of(transpose, regroup))(g, x)
        if g.chance(0.4):
            x = g.one_of(activation, lambda g, x: scaled(g, x, -1), lambda g, x: cast(g, x, "float32"))(g, x)


@RECIPES.add()
def reduction_and_regrouping(g: Graph) -> None:
    x = g.pick(NUMBERS, range(1, 5))
    axes, keepdims = g.axes(x.rank), g.one_of(0, 1)
    y = reduce(g, g.one_of("Sum", "Max", "Mean", "L2"), x, axes, keepdims)
    g.op("Squeeze" if keepdims else "Unsqueeze", y, axes=axes if g.chance(0.7) else g.axes(x.rank))


@RECIPES.add(2)
def pieces(g: Graph) -> None:
    x = g.pick(ANY, range(1, 5))
    axis = g.axis(x.rank)
    border: Value | list[int] = [g.one_of(1, 2, -1, x.size(axis) // 2)]
    if g.chance(0.5):
        border = size_of(g, x, axis) if g.opset >= 10 and g.chance(0.5) else [x.dims[axis][0]]
        x = g.op("Concat", x, joinable(g, x, axis), axis=axis)
    spans = [([0], border), (border if g.chance(0.85) else [1], [g.one_of(INT_MAX, x.dims[axis][0])])]
    parts = [g.op("Slice", x, starts=start, ends=end, axes=[axis]) for start, end in spans]
    if g.chance(0.4):
        g.op("Concat", *parts, axis=axis)


@RECIPES.add()
def expanded_operand(g: Graph) -> None:
    x = g.pick(NUMBERS)
    expanded = g.op("Expand", g.partner(x), g.op("Shape", x))
    g.op(g.one_of("Add", "Mul", "Max", "Less", "Sub"), g.one_of(x, g.partner(x)), expanded)


@RECIPES.add(2)
def no_op(g: Graph) -> None:
    x = g.pick(NUMBERS)
    op, neutral = g.one_of(("Add", 0), ("Sub", 0), ("Mul", 1), ("Div", 1), ("Mul", 0), ("Identity", 0), ("Where", 0))
    if op == "Identity":
        g.op(op, x)
    elif op == "Where":
        g.op(op, g.constant(g.one_of(True, False, [True])), x, g.partner(x))
    else:
        with_number(g, op, x, neutral)


@RECIPES.add(2)
def duplicates(g: Graph) -> None:
    """The same recipe twice, from the same state of the generator, so that weights and attributes are equal too."""
    recipe, pool_before = g.one_of(*RECIPES.weighted), list(g.pool)
    state, numbers = g.random.getstate(), g.net.numbers.bit_generator.state
    recipe(g)
    made = g.pool[len(pool_before) :]
    g.pool[:] = pool_before
    g.random.setstate(state)
    if made and len(made) % 3:
        g.net.numbers.bit_generator.state = numbers
    try:
        recipe(g)
    finally:
        g.pool += made


@RECIPES.add(2)
def constants(g: Graph) -> None:
    """Later recipes take this for data, so that any op may come to be folded."""
    shape = [g.one_of(1, 2, 3, 4) for _ in range(g.random.randint(0, 4))]
    g.pool.append(g.weight(shape, g.one_of(g.net.float_type, g.net.float_type, "int64", "int32")))
    RECIPES.grow(g, 1)
