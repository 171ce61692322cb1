"""Ops that few nets have: detection, signals, losses, quantized layers, and the fused ops of com.microsoft."""

from __future__ import annotations

from typing import Any

import numpy as np
from builder import RECIPES, Graph, Value, fixed
from draw_layers import features, image, window
from oracle import require


@RECIPES.add()
def detection(g: Graph) -> None:
    count, draw = g.dim(), g.net.numbers
    corners = [np.sort(draw.uniform(0, 5, (size, 2, 2)), 1).reshape(size, 4).astype("float32") for size in count]
    if g.chance(0.5):
        boxes, scores = g.input_of([each[None] for each in corners]), g.input([fixed(1), fixed(2), count], "float32")
        limits = [g.constant([g.one_of(1, 3, 100)]), *(g.constant([share], "float32") for share in (0.3, 0.1))]
        g.op("NonMaxSuppression", boxes, scores, *limits, center_point_box=g.one_of(None, 1))
    else:
        x = image(g, (4,), "float32")
        require(g.opset >= 16 and min(x.dims[0]) > 0)
        rows = g.input_of([draw.integers(0, images, size) for images, size in zip(x.dims[0], count)])
        g.op("RoiAlign", x, g.input_of(corners), rows, output_height=2, sampling_ratio=g.one_of(0, 2))


@RECIPES.add()
def signals(g: Graph) -> None:
    x = g.input([g.dim(), fixed(g.one_of(4, 6, 8)), fixed(g.one_of(1, 2))], "float32")
    if g.chance(0.6):
        g.op("DFT", x, axis=1, **g.one_of({}, {"inverse": 1}, {"onesided": 1} if x.size(2) == 1 else {}))
    else:
        taper = g.op(g.one_of("HannWindow", "HammingWindow", "BlackmanWindow"), g.constant(4), periodic=g.one_of(0, 1))
        g.op("STFT", x, g.constant(g.one_of(1, 2)), taper, onesided=int(x.size(2) == 1))


@RECIPES.add()
def losses(g: Graph) -> None:
    x = g.pick(ranks=range(2, 5), fits=lambda x: x.size(1) and min(map(min, x.dims)))
    labels = g.input_of([g.net.numbers.integers(0, x.size(1), each.array[:, 0].shape) for each in x.samples])
    weight = g.constant(g.net.numbers.uniform(0.5, 2, x.size(1)), x.dtype) if g.chance(0.5) else None
    op = g.one_of("NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss")
    g.op(op, x, labels, weight, reduction=g.one_of("none", "sum", "mean"))


@RECIPES.add()
def rare_layers(g: Graph) -> None:
    op = g.one_of("Det", "MeanVarianceNormalization", "Col2Im", "MaxUnpool", "LayerNormalization", "Dropout")
    if op == "Det":
        g.op(op, g.input([g.dim(), *[fixed(g.one_of(1, 2, 3))] * 2]))
    elif op == "MeanVarianceNormalization":
        g.op(op, image(g, (4,)), axes=g.one_of([0, 2, 3], [2, 3]))
    elif op == "Col2Im":
        g.op(op, g.input([g.dim(), fixed(8), fixed(6)]), image_shape=[3, 4], block_shape=[2, 2])
    elif op == "MaxUnpool":
        sides: dict[str, Any] = {"kernel_shape": [2, 2], "strides": [2, 2]}
        x = g.input([g.dim(), fixed(2), fixed(4), fixed(6)])
        g.op(op, *g.ops(2, "MaxPool", x, **sides), **sides)
    elif op == "LayerNormalization":
        x = features(g)
        g.ops(3, op, x, g.weight([x.size(-1)], x.dtype))
    else:
        require(g.opset >= 12)
        g.ops(2, op, g.pick(), ratio=np.float32(0.3))


@RECIPES.add()
def quantized_layers(g: Graph) -> None:
    """Scales are powers of two, so that requantizing is exact in any order."""
    dtype, weight_type = g.one_of(("uint8", "uint8"), ("uint8", "int8"), ("int8", "int8"))

    def scale_and_zero(of: str, scale: float) -> list[Value]:
        return [g.constant(scale, "float32"), g.weight([], of)]

    if g.chance(0.5):
        op, x, arguments = "QLinearMatMul", g.input([g.dim(), fixed(8)], dtype), {}
        weight, bias = g.weight([8, 5], weight_type), None
    else:
        op, x = "QLinearConv", image(g, (4,), dtype)
        arguments = window(g, x)
        weight, bias = g.weight([4, x.size(1), *arguments["kernel_shape"]], weight_type), g.weight([4], "int32")
    scales = [scale_and_zero(*each) for each in ((dtype, 0.5), (weight_type, 0.25), (dtype, g.one_of(0.125, 1)))]
    g.op(op, x, *scales[0], weight, *scales[1], *scales[2], bias, **arguments)


@RECIPES.add(2)
def fused(g: Graph) -> None:
    x = features(g, (3,))
    op = g.one_of("BiasGelu", "FastGelu", "SkipSimplifiedLayerNormalization", "MatMulNBits", "RotaryEmbedding", "Group")
    row = g.weight([x.size(2)], x.dtype)
    if op == "MatMulNBits":
        blocks = -(-x.size(2) // 16)
        packed = g.constant(g.net.numbers.integers(0, 256, (3, blocks, 8)), "uint8")
        scales = g.weight([3 * blocks], x.dtype, 0.1)
        g.op(f"com.microsoft.{op}", x, packed, scales, K=x.size(2), N=3, bits=4, block_size=16)
    elif op == "RotaryEmbedding":
        require(x.size(2) % 4 == 0)
        positions = g.input_of([g.net.numbers.integers(0, 20, each.array.shape[:2]) for each in x.samples])
        tables = [g.weight([20, x.size(2) // 4], x.dtype) for _ in range(2)]
        g.op(op, x, *tables, positions, num_heads=2, interleaved=g.one_of(0, 1))
    elif op == "Group":
        batch, length, past = fixed(1), g.one_of(fixed(1), (3, 1, 2)), g.one_of((2, 4, 0), fixed(0))
        q, k, v = (g.input([batch, length, fixed(size)]) for size in (32, 16, 16))
        caches = [g.input([batch, fixed(2), past, fixed(8)]) for _ in range(2)]
        totals = [np.array(sum(sizes), "int32") for sizes in zip(length, past)]
        lengths = [g.input_of([total[None] - 1 for total in totals]), g.input_of(totals)]
        g.ops(3, "com.microsoft.GroupQueryAttention", q, k, v, *caches, *lengths, num_heads=4, kv_num_heads=2)
    else:
        g.op(f"com.microsoft.{op}", x, *([g.input(x.dims, x.dtype)] if op.startswith("Skip") else []), row)
