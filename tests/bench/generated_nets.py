"""Writes nets of any number of ops and weights, as the exporters of each format would. They run, and can be optimized.

It writes protobuf's wire format itself, so that the benchmark needs no package.
"""

from __future__ import annotations

import json
import random
import struct
from array import array
from pathlib import Path

from common import Net

CAFFE2_BLOCK_OPS, ONNX_LAYER_OPS = 12, 50
TOKENS, HEADS, IMAGE_SIDE = 8, 4, 6


def varint(value: int) -> bytes:
    value &= 2**64 - 1
    return bytes([value & 127 | 128]) + varint(value >> 7) if value > 127 else bytes([value])


def field(number: int, *values: int | float | str | bytes) -> bytes:
    parts = []
    for value in values:
        if isinstance(value, int):
            parts += [varint(number << 3), varint(value)]
        elif isinstance(value, float):
            parts += [varint(number << 3 | 5), struct.pack("<f", value)]
        else:
            data = value.encode() if isinstance(value, str) else value
            parts += [varint(number << 3 | 2), varint(len(data)), data]
    return b"".join(parts)


class Draw:
    """Runs of float32 from one seeded pool, since drawing each of them would take minutes."""

    def __init__(self, low: float, high: float) -> None:
        self.random = random.Random(0)
        self.pool = array("f", (self.random.uniform(low, high) for _ in range(100_003))).tobytes()

    def __call__(self, count: int) -> bytes:
        start = 4 * self.random.randrange(len(self.pool) // 4)
        return (self.pool * ((start + 4 * count) // len(self.pool) + 1))[start : start + 4 * count]


def write_caffe2(folder: Path, ops: int, weight_bytes: int) -> Net:
    """A residual net with gates, whose activations work in place."""
    blocks = ops // CAFFE2_BLOCK_OPS
    width = round((weight_bytes / 4 / blocks / 11) ** 0.5)
    signed, positive = Draw(-0.5 / width**0.5, 0.5 / width**0.5), Draw(0.5, 1)
    net, init, inputs = [], [], ["data"]

    def op(kind: str, reads: list[str], output: str, **arguments: int) -> str:
        attributes = [field(1, name) + field(3, value) for name, value in arguments.items()]
        net.append(field(1, *reads) + field(2, output) + field(4, kind) + field(5, *attributes))
        return output

    def weight(name: str, draw: Draw, *dims: int) -> str:
        count = dims[0] * (dims[1] * dims[2] * dims[3] if dims[1:] else 1)
        data, tagged = draw(count), bytearray(field(5, 0.0) * count)
        for byte in range(4):
            tagged[byte + 1 :: 5] = data[byte::4]
        arguments = field(5, field(1, "shape") + field(6, *dims), field(1, "values") + tagged)
        init.append(field(2, field(2, name) + field(4, "GivenTensorFill") + arguments))
        inputs.append(name)
        return name

    def conv(x: str, name: str, kernel: int) -> str:
        weights = [weight(name + "_w", signed, width, width, kernel, kernel), weight(name + "_b", signed, width)]
        return op("Conv", [x, *weights], name, kernel=kernel, pad=kernel // 2)

    def normalize(x: str) -> str:
        draws = {"s": positive, "b": signed, "rm": signed, "riv": positive}
        weights = [weight(f"{x}_bn_{name}", draw, width) for name, draw in draws.items()]
        return op("SpatialBN", [x, *weights], x + "_bn", is_test=1)

    x = "data"
    for block in range(blocks):
        scope = f"stage{block // 10}/block{block}/"
        y = normalize(conv(x, scope + "conv1", 3))
        y = normalize(conv(op("Relu", [y], y), scope + "conv2", 1))
        gate = conv(op("AveragePool", [y], scope + "pool", global_pooling=1), scope + "gate", 1)
        y = op("Mul", [y, op("Sigmoid", [gate], gate)], scope + "gated")
        y = op("Sum", [x, op("Dropout", [y], y, is_test=1)], scope + "sum")
        x = op("Relu", [y], y)

    folder.mkdir(parents=True)
    (folder / "predict_net.pb").write_bytes(field(1, "generated") + field(2, *net) + field(7, *inputs) + field(8, x))
    with (folder / "init_net.pb").open("wb") as file:
        file.writelines(init)
    (folder / "value_info.json").write_text(json.dumps({"data": [1, [1, width, IMAGE_SIDE, IMAGE_SIDE]]}))
    return Net(folder.name, folder)


def write_onnx(folder: Path, ops: int, weight_bytes: int) -> Net:
    """An encoder with a dynamic batch and length, with its shape arithmetic, layer norms and Gelus spelled out."""
    layers = ops // ONNX_LAYER_OPS
    width = round((weight_bytes / 4 / layers / 12) ** 0.5 / HEADS) * HEADS
    signed = Draw(-1 / width**0.5, 1 / width**0.5)
    float32, int64 = 1, 7
    graph: list[bytes] = []
    scope = ""

    def op(kind: str, *reads: str, **attributes: int | list[int]) -> str:
        name = f"{scope}{kind}_{len(graph)}"
        written = [
            field(1, key)
            + (field(3, value) + field(20, 2) if isinstance(value, int) else field(8, *value) + field(20, 7))
            for key, value in attributes.items()
        ]
        node = field(1, *reads) + field(2, name + "_output") + field(3, name) + field(4, kind) + field(5, *written)
        graph.append(field(1, node))
        return name + "_output"

    def tensor(kind: int, dims: list[int], data: bytes) -> str:
        name = f"{scope}weight_{len(graph)}"
        graph.append(field(5, field(1, *dims) + field(2, kind) + field(8, name) + field(9, data)))
        return name

    def scalar(value: float) -> str:
        return tensor(float32, [], struct.pack("<f", value))

    def integers(*values: int) -> str:
        return tensor(int64, [len(values)], array("q", values).tobytes())

    def vector(size: int) -> str:
        return tensor(float32, [size], signed(size))

    def linear(x: str, rows: int = width, columns: int = width) -> str:
        return op("Add", vector(columns), op("MatMul", x, tensor(float32, [rows, columns], signed(rows * columns))))

    def normalize(x: str) -> str:
        centered = op("Sub", x, op("ReduceMean", x, axes=[-1]))
        variance = op("ReduceMean", op("Pow", centered, scalar(2)), axes=[-1])
        unit = op("Div", centered, op("Sqrt", op("Add", variance, scalar(1e-5))))
        return op("Add", op("Mul", unit, vector(width)), vector(width))

    def declared(name: str) -> bytes:
        shape = field(1, field(2, "batch"), field(2, "tokens"), field(1, width))
        return field(1, name) + field(2, field(1, field(1, float32) + field(2, shape)))

    x = "x"
    for layer in range(layers):
        scope = f"/encoder/layer.{layer}/attention/"
        y = normalize(x)
        whole = op("Shape", y)
        split = op("Concat", op("Gather", whole, integers(0, 1)), integers(HEADS, width // HEADS), axis=0)
        orders = ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3])
        query, key, value = (op("Transpose", op("Reshape", linear(y), split), perm=order) for order in orders)
        mixed = op("MatMul", op("Softmax", op("MatMul", query, key)), value)
        x = op("Add", x, linear(op("Reshape", op("Transpose", mixed, perm=orders[0]), whole)))
        scope = f"/encoder/layer.{layer}/mlp/"
        y = linear(normalize(x) if layer % 2 else x, columns=4 * width)
        gate = op("Add", op("Erf", op("Div", y, scalar(2**0.5))), scalar(1))
        x = op("Add", x, linear(op("Mul", op("Mul", y, gate), scalar(0.5)), rows=4 * width))

    graph.append(field(2, "generated") + field(11, declared("x")) + field(12, declared(x)))
    folder.mkdir(parents=True)
    with (folder / "model.onnx").open("wb") as file:
        file.writelines([field(1, 8), varint(7 << 3 | 2), varint(sum(map(len, graph))), *graph, field(8, field(2, 17))])
    return Net(folder.name, folder / "model.onnx", f"x,1,{TOKENS},{width}")
