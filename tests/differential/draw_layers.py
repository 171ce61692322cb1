"""Products, convolutions, pools, normalizations, resizing, recurrent layers, attention and quantization."""

from __future__ import annotations

from typing import Any

import numpy as np
from builder import RECIPES, Graph, Value, fixed
from oracle import Expected, require


def image(g: Graph, ranks: tuple[int, ...] = (3, 4, 4, 4, 4, 5), dtype: Any = None) -> Value:
    def fits(x: Value) -> bool:
        return x.rank in ranks and x.dtype == (dtype or x.dtype) and x.size(1) > 0 and min(map(min, x.dims[2:])) > 1

    found = [x for x in g.pool if (dtype or x.dtype.kind == "f") and fits(x)]
    if found and g.chance(0.85):
        return found[-1]
    rank = g.one_of(*ranks)
    if rank == 4 and g.chance(0.06):  # Large enough for the devices' blocked kernels.
        return g.input([fixed(1), fixed(g.one_of(32, 64)), fixed(g.one_of(12, 17)), fixed(16)], dtype)
    sides = [tuple(g.random.randint(3, 12 - rank) for _ in fixed(0)) for _ in range(rank - 2)]
    sides = [side if g.chance(g.net.dynamic_share) else fixed(side[0]) for side in sides]
    return g.input([min(g.dim(), g.dim()), fixed(g.one_of(1, 2, 3, 4, 4, 8, 16)), *sides], dtype)


def features(g: Graph, ranks: tuple[int, ...] = (1, 2, 2, 3, 4)) -> Value:
    """A float whose last dim is fixed."""
    found = [x for x in g.pool if x.dtype.kind == "f" and x.rank in ranks and x.size(-1) > 1]
    if found and g.chance(0.85):
        return found[-1]
    return g.input([*(g.dim() for _ in range(g.one_of(*ranks) - 1)), fixed(g.one_of(2, 4, 5, 8, 32, 48))])


def window(g: Graph, x: Value, dilates: bool = True, must_fit: bool = True) -> dict[str, Any]:
    rank, side = x.rank - 2, g.one_of(1, 2, 3, 3, None)
    kernel = [side or g.random.randint(1, 4) for _ in range(rank)]
    strides = [g.one_of(1, 2, 2, 3) for _ in kernel] if g.chance(0.4) else None
    auto_pad = g.one_of("SAME_UPPER", "SAME_LOWER", "VALID") if g.chance(0.2) else None
    dilations = [g.one_of(1, 2) for _ in kernel] if dilates and not auto_pad and g.chance(0.2) else None
    pads = [g.random.randrange(size) for size in kernel * 2] if not auto_pad and g.chance(0.6) else None
    extents = [(size - 1) * dilation + 1 for size, dilation in zip(kernel, dilations or [1] * rank)]

    def fits(given: list[Expected]) -> None:
        require(not must_fit or all(np.greater_equal(given[0].array.shape[2:], extents)), "the window is too large")

    # Padding to the same size would be negative.
    require(not (auto_pad and strides) or all(np.less_equal(strides or [], kernel)))
    return dict(kernel_shape=kernel, strides=strides, dilations=dilations, pads=pads, auto_pad=auto_pad, defined=fits)


def conv(g: Graph, x: Value) -> Value:
    channels, transposed = x.size(1), g.chance(0.25)
    group = g.one_of(1, 1, 1, channels, 2 if channels % 2 == 0 else 1)
    each = g.one_of(1, 2, 3, 8) if channels < 32 or group == channels else 32
    arguments = window(g, x, must_fit=not transposed)
    shape = [channels, each] if transposed else [each * group, channels // group]
    shape += arguments["kernel_shape"]
    if transposed and arguments["strides"] and not arguments["auto_pad"] and g.chance(0.4):
        arguments["output_padding"] = [g.random.randrange(stride) for stride in arguments["strides"]]
    weight = g.weight(shape, x.dtype, float(np.prod(shape[1:])) ** -0.5)
    bias = g.weight([each * group], x.dtype) if g.chance(0.6) else None
    return g.op("ConvTranspose" if transposed else "Conv", x, weight, bias, group=group, **arguments)


def pool(g: Graph, x: Value) -> Value:
    op = g.one_of("MaxPool", "MaxPool", "AveragePool", "AveragePool", "LpPool")
    arguments = window(g, x, dilates=g.opset >= (10 if op == "MaxPool" else 19))
    if not arguments["auto_pad"] and g.chance(0.3):
        arguments["ceil_mode"] = 1
        # Only where Kerf can write the pool in another form.
        is_plain = g.depth == 0 and not g.in_function and not arguments["dilations"] and op != "AveragePool"
        g.net.misleads_the_checker |= is_plain and all(x.size(axis) for axis in range(2, x.rank))
    if op == "AveragePool":
        arguments["count_include_pad"] = g.one_of(None, 1)
    return g.ops(2 if op == "MaxPool" and g.chance(0.15) else 1, op, x, **arguments)[0]


def batch_norm(g: Graph, x: Value) -> Value:
    require(x.rank > 1 and x.size(1))
    dtype = "float32" if g.opset >= 15 and x.dtype == "f2" and g.chance(0.5) else x.dtype
    spread = g.one_of(1, 1, 400) if dtype == "float32" else 1
    scale, bias, mean = (g.weight([x.size(1)], dtype, size) for size in (spread, 1, 1))
    variance = g.constant(g.net.numbers.uniform(0.5, 2, x.size(1)) * spread**2, dtype)
    return g.op("BatchNormalization", x, scale, bias, mean, variance, epsilon=g.one_of(None, 0.01))


def dense(g: Graph, x: Value) -> Value:
    inner, columns = x.size(-1), g.one_of(1, 3, 4, 8, 40)
    if x.rank != 2 or g.chance(0.5):
        return g.op("MatMul", x, g.weight([inner, columns], x.dtype, inner**-0.5))
    flipped = g.one_of(0, 1)
    weight = g.weight([columns, inner] if flipped else [inner, columns], x.dtype, inner**-0.5)
    shapes = [[columns], [columns], [1, columns], [], [x.size(0) or 1, 1]]
    bias = g.weight(g.one_of(*shapes), x.dtype) if g.opset < 11 or g.chance(0.7) else None
    return g.op(
        "Gemm", x, weight, bias, transB=flipped, alpha=g.one_of(None, None, 0.5), beta=g.one_of(None, None, 2.0)
    )


def normalization(g: Graph, x: Value) -> Value:
    axis = -2 if x.rank > 1 and x.size(-2) and g.chance(0.3) else -1
    scale, bias = (g.weight([x.size(i) for i in range(axis, 0)], x.dtype) for _ in range(2))
    if g.opset >= 23 and g.chance(0.5):
        return g.op("RMSNormalization", x, scale, axis=axis)
    if g.chance(0.15):
        return g.op("com.microsoft.SkipLayerNormalization", x, g.input(x.dims, x.dtype), scale, bias)
    return g.op("LayerNormalization", x, scale, g.one_of(bias, None), axis=axis, epsilon=g.one_of(None, 0.1))


@RECIPES.add(6)
def image_layer(g: Graph) -> None:
    g.one_of(conv, conv, pool, pool, batch_norm)(g, image(g))


@RECIPES.add(3)
def feature_layer(g: Graph) -> None:
    g.one_of(dense, normalization)(g, features(g))


@RECIPES.add(3)
def product(g: Graph) -> None:
    a = g.pick("fi", range(1, 5))
    batch = [g.one_of(dim, fixed(1)) for dim in a.dims[g.one_of(0, 0, 1) : -2]]
    op = g.one_of("MatMul", "MatMul", "Gemm", "com.microsoft.FusedMatMul", "Einsum")
    if op == "MatMul":
        g.op(op, a, g.input(g.one_of([a.dims[-1]], *[[*batch, a.dims[-1], g.dim()]] * 4), a.dtype))
    elif op == "Einsum":
        equation = g.one_of("...ij,...kj->...ik", "...ij,...ij->...i", "...i,...i", "...ij,...kj->...kji")
        g.op(op, a, g.input(a.dims, a.dtype), equation=equation)
    else:
        require(a.rank == 2 or (a.rank > 2 and op != "Gemm"))
        flip_a, flip_b = g.one_of(0, 1), g.one_of(0, 1)
        b = g.input(batch + [a.dims[-1 - flip_a], g.dim()][:: -1 if flip_b else 1], a.dtype)
        bias = g.weight([1], a.dtype) if op == "Gemm" else None
        g.op(op, a, b, bias, transA=flip_a, transB=flip_b, alpha=g.one_of(None, 0.125))


@RECIPES.add(2)
def whole_image(g: Graph) -> None:
    x = image(g)
    op = g.one_of("Global", "Global", "InstanceNormalization", "GroupNormalization", "LRN", "Depth", "Space")
    if op == "Global":
        g.op(g.one_of("GlobalAveragePool", "GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool"), x)
    elif op == "LRN":
        g.op(op, x, size=g.one_of(1, 3, 5), alpha=g.one_of(None, 0.5), beta=g.one_of(None, 0.5))
    elif op == "Depth":
        g.op("DepthToSpace", x, blocksize=2, mode=g.one_of(None, "CRD"))
    elif op == "Space":
        g.op("SpaceToDepth", x, blocksize=2)
    else:
        groups = g.one_of(1, 2, x.size(1)) if op == "GroupNormalization" else None
        g.op(op, x, g.weight([x.size(1)], x.dtype), g.weight([x.size(1)], x.dtype), num_groups=groups)


@RECIPES.add(2)
def resize(g: Graph) -> None:
    x = image(g, (3, 4, 4, 4))
    scales = np.array([1, 1, *(g.one_of(0.5, 0.75, 1, 1.5, 2, 2, 4) for _ in x.dims[2:])], "float32")
    mode = g.one_of("nearest", "nearest", "linear", "linear", "cubic")
    if g.opset < 11:
        require(mode != "cubic")
        g.op("Upsample" if g.opset < 10 else "Resize", x, scales=scales, mode=mode)
        return
    arguments: dict[str, Any] = {"scales": scales}
    if g.chance(0.4):
        batch = g.op("Slice", g.op("Shape", x), starts=[0], ends=[2])
        sides = g.constant([g.one_of(1, 2, 4, 8) for _ in x.dims[2:]])
        arguments = {"scales": scales[:0] if g.opset < 13 else None, "sizes": g.op("Concat", batch, sides, axis=0)}
    if mode == "nearest":
        arguments["nearest_mode"] = g.one_of(None, "floor", "ceil", "round_prefer_ceil")
    elif g.opset >= 18:
        arguments["antialias"] = g.one_of(None, None, 1)
    transform = g.one_of(None, "asymmetric", "align_corners", "pytorch_half_pixel")
    roi = scales[:0] if g.opset < 13 else None
    g.op("Resize", x, roi=roi, mode=mode, coordinate_transformation_mode=transform, **arguments)


@RECIPES.add()
def sampling(g: Graph) -> None:
    x = image(g, (4,))
    grid = g.input([x.dims[0], fixed(2), g.dim(), fixed(2)], x.dtype)
    padding = g.one_of(None, "border", "reflection")
    g.op("GridSample", x, grid, padding_mode=padding, align_corners=g.one_of(None, 1))


@RECIPES.add()
def recurrent(g: Graph) -> None:
    x = features(g, (3,))
    require(min(x.dims[0] + x.dims[1]) > 0)
    op, gates = g.one_of(("LSTM", 4), ("GRU", 3), ("RNN", 1))
    direction, hidden = g.one_of("forward", "reverse", "bidirectional"), g.one_of(2, 5)
    ways = 2 if direction == "bidirectional" else 1
    weights = [g.weight([ways, gates * hidden, size], x.dtype, 0.4) for size in (x.size(2), hidden)]
    bias = g.weight([ways, 2 * gates * hidden], x.dtype) if g.chance(0.7) else None
    lengths = None
    if g.chance(0.3):
        lengths = g.input_of([g.net.numbers.integers(1, steps + 1, rows, "int32") for steps, rows in zip(*x.dims[:2])])
    state = g.weight([ways, x.size(1), hidden], x.dtype, g.one_of(0, 1)) if x.size(1) and g.chance(0.7) else None
    arguments: dict[str, Any] = {"linear_before_reset": g.one_of(0, 1)} if op == "GRU" else {}
    count = g.random.randint(1, 3 if op == "LSTM" else 2)
    g.ops(count, op, x, *weights, bias, lengths, state, hidden_size=hidden, direction=direction, **arguments)


@RECIPES.add()
def attention(g: Graph) -> None:
    batch, queries, keys, size = g.dim(), g.dim(), g.dim(), fixed(g.one_of(4, 8))
    kind = g.one_of("spelled out", "spelled out", "Attention", "com.microsoft.MultiHeadAttention")
    require(kind == "spelled out" or min(batch + queries + keys) > 0)
    if kind == "com.microsoft.MultiHeadAttention":
        g.op(kind, *(g.input([batch, length, size]) for length in (queries, keys, keys)), num_heads=2)
        return
    q, k, v = (g.input([batch, fixed(2), length, size]) for length in (queries, keys, keys))
    mask = g.input([queries, keys]) if g.chance(0.5) else None
    if kind == "Attention":
        g.op(kind, q, k, v, mask, is_causal=g.one_of(None, 1), scale=g.one_of(None, 0.25))
        return
    scores = g.op("MatMul", q, g.op("Transpose", k, perm=[0, 1, 3, 2]))
    scores = g.op(g.one_of("Mul", "Div"), scores, g.constant(g.one_of(0.5, 2), q.dtype))
    g.op("MatMul", g.op("Softmax", g.op("Add", scores, mask) if mask else scores, axis=3), v)


@RECIPES.add(2)
def quantized(g: Graph) -> None:
    dtype = g.one_of("uint8", "int8")
    op = g.one_of("QuantizeLinear", "QuantizeLinear", "MatMulInteger", "ConvInteger")
    if op == "QuantizeLinear":
        x = g.pick(ranks=range(1, 5))
        axis = g.axis(x.rank) if g.opset >= 13 and g.chance(0.4) else None
        shape = [] if axis is None else [x.size(axis) or 1]
        scale, zero = g.constant(2.0 ** g.net.numbers.integers(-6, 0, shape), x.dtype), g.weight(shape, dtype)
        g.op("DequantizeLinear", g.op(op, x, scale, zero, axis=axis), scale, zero, axis=axis)
    elif op == "MatMulInteger":
        x = g.input([g.dim(), fixed(g.one_of(3, 16))], "uint8")
        g.op(op, x, g.weight([x.size(1), 5], dtype), g.weight([], "uint8"), g.weight([], dtype))
    else:
        x = image(g, (4,), "uint8")
        arguments = window(g, x)
        g.op(op, x, g.weight([3, x.size(1), *arguments["kernel_shape"]], "uint8"), g.weight([], "uint8"), **arguments)
