"""Small Caffe2 nets with inputs of our own: those that caffe2_op_cases.txt lists, and some of several ops."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from caffe2.proto import caffe2_pb2
from caffe2.python import core
from tensors import Tensors

DTYPES = {"f": "float32", "d": "float64", "h": "float16", "i": "int32", "l": "int64", "u": "uint8", "b": "bool"}


@dataclass
class Case:
    name: str
    ops: list[caffe2_pb2.OperatorDef]
    inputs: Tensors
    stored: list[np.ndarray] = field(default_factory=list)  # The outputs that a vector holds.

    @property
    def net(self) -> caffe2_pb2.NetDef:
        return caffe2_pb2.NetDef(op=self.ops, external_input=self.inputs, external_output=self.ops[-1].output)


def parse_value(text: str) -> Any:
    if text.startswith("["):
        return [parse_value(item) for item in text[1:-1].split(",")]
    if re.fullmatch(r"-?\d+", text):
        return int(text)
    return float(text) if re.match(r"-?(\d|inf$|nan$)", text) else text


def draw(kind: str, dims: list[int], random: np.random.Generator) -> np.ndarray:
    """Floats have few digits, which keeps the recorded file small."""
    if kind == "p":
        return np.asarray(random.uniform(0.05, 0.95, dims).round(3), "float32")
    if kind in "fdh":
        return np.asarray(random.standard_normal(dims).round(2), DTYPES[kind])
    return np.asarray(random.integers(0, 2 if kind == "b" else 100, dims), DTYPES[kind])


def add_input(case: Case, name: str, text: str, random: np.random.Generator) -> None:
    match = re.fullmatch(r"(\w+)\[([\d,]*)\](?:=(.*))?", text)
    assert match, text
    kind, dims = match[1], [int(dim) for dim in match[2].split(",") if dim]
    given = parse_value(f"[{match[3]}]") if match[3] else None
    if kind in ("q", "qbias"):
        scale, zero_point, *listed = given or (1.0, 0)
        count = int(np.prod(dims))
        drawn = random.integers(0, 256, count) if kind == "q" else random.integers(-999, 999, count)
        numbers = (np.resize(listed, count) if listed else drawn).tolist()
        fill = "Int8GivenTensorFill" if kind == "q" else "Int8GivenIntTensorFill"
        values = bytes(numbers) if kind == "q" else numbers
        case.ops.append(
            core.CreateOperator(fill, [], name, shape=dims, values=values, Y_scale=scale, Y_zero_point=zero_point)
        )
    elif kind.startswith("fused"):
        case.inputs[name + "_rows"] = draw("f", dims, random)
        pack = f"FloatToFused{kind[5]}BitRowwiseQuantized" + ("HalfScaleBias" if kind.endswith("h") else "")
        case.ops.append(core.CreateOperator(pack, name + "_rows", name))
    elif kind == "box":
        corners = random.uniform(0, 40, (dims[0], dims[1] // 4, 2))
        boxes = np.concatenate([corners, corners + random.uniform(2, given[0] if given else 30, corners.shape)], 2)
        images = np.zeros((dims[0], dims[1] % 4))
        rows = np.concatenate([images, boxes.reshape(dims[0], dims[1] // 4 * 4)], 1)
        case.inputs[name] = rows.round(1).astype("float32")
    else:
        case.inputs[name] = np.array(given, DTYPES[kind]).reshape(dims) if given else draw(kind, dims, random)


def case_with(name: str, inputs: list[str]) -> Case:
    """A case whose inputs are x0, x1 and so on."""
    case, random = Case(name, [], {}), np.random.default_rng(0)
    for index, text in enumerate(inputs):
        add_input(case, f"x{index}", text, random)
    return case


def listed_cases() -> Iterator[Case]:
    for line in Path(__file__).with_name("caffe2_op_cases.txt").read_text().splitlines():
        if not line or line.startswith("#"):
            continue
        head, inputs, outputs = (part.split() for part in (line + " | y").split("|")[:3])
        arguments = {key: parse_value(value) for key, value in (word.split("=") for word in head[1:])}
        for op_type in head[0].split(","):
            case = case_with(" ".join([op_type, *head[1:], *inputs]), inputs)
            names = [f"x{index}" for index in range(len(inputs))]
            case.ops.append(core.CreateOperator(op_type, names, outputs, **arguments))
            if not outputs:  # It must leave its input as it is.
                case.ops.append(core.CreateOperator("Copy", "x0", "y"))
            yield case


def op(op_type: str, inputs: str, outputs: str, **arguments: Any) -> caffe2_pb2.OperatorDef:
    return core.CreateOperator(op_type, inputs.split(), outputs.split(), **arguments)


def net(*ops: caffe2_pb2.OperatorDef, inputs: str = "") -> caffe2_pb2.NetDef:
    return caffe2_pb2.NetDef(name=ops[0].type, op=ops, external_input=inputs.split())


def composite(name: str, inputs: str, *ops: caffe2_pb2.OperatorDef) -> Case:
    case = case_with(name, inputs.split())
    case.ops += ops
    return case


def composite_cases() -> Iterator[Case]:
    """For ops that hold a net, or that read a blob which only another op can make."""
    branches = {"then_net": net(op("Exp", "x1", "y")), "else_net": net(op("Negative", "x1", "y"))}
    for truth in (0, 1):
        yield composite(f"If on {truth}", f"b[]={truth} f[3]", op("If", "x0 x1", "y", **branches))
    yield composite(
        "While",
        "f[]=1.5 f[]=20.0",
        op("Copy", "x0", "y"),
        op("LT", "y x1", "go"),
        op("While", "go y x0 x1", "y go", loop_net=net(op("Mul", "y x0", "y")), cond_net=net(op("LT", "y x1", "go"))),
    )
    scoped = {"net": net(op("Sqr", "a", "t"), op("Add", "t a", "b")), "inner_blobs": ["a", "b"]}
    do = [op("CreateScope", "", "scope"), op("Do", "x0 scope", "y scope", outer_blobs_idx=[0, 1], **scoped)]
    yield composite("Do", "f[3]", *do, op("Copy", "y", "z"))
    yield composite("HasScope after Do", "f[3]", *do, op("HasScope", "scope", "z"))
    yield composite("HasScope before Do", "", do[0], op("HasScope", "scope", "z"))
    recurrent = op(
        "RecurrentNetwork",
        "x0 x1",
        "all last workspaces",
        step_net=net(op("Add", "x h", "s"), op("Tanh", "s", "next"), inputs="x h timestep"),
        recurrent_states=["states"],
        initial_recurrent_state_ids=[1],
        link_internal=["x", "h", "next"],
        link_external=["x0", "states", "states"],
        link_offset=[0, 0, 1],
        alias_src=["states", "states"],
        alias_dst=["all", "last"],
        alias_offset=[1, -1],
    )
    yield composite("RecurrentNetwork", "f[4,2,3] f[1,2,3]", recurrent, op("Concat", "all last", "y sizes", axis=0))
    alias = op("AliasWithName", "x0", "y")
    alias.arg.add(name="name", s=b"other")
    yield composite("AliasWithName", "f[3]", alias)
    yield composite("AtomicIter", "l[1]=9007199254740993", op("CreateMutex", "", "m"), op("AtomicIter", "m x0", "x0"))
    yield composite("FbFCPacked", "f[3,8] f[5,8] f[5]", op("FbGemmPack", "x1", "w"), op("FbFCPacked", "x0 w x2", "y"))
    yield composite(
        "Int8FCPackWeight",
        "q[3,8]=0.125,100 q[5,8]=0.25,128,120,131,126,140,128,119,133 qbias[5]=0.03125,0",
        op("Int8FCPackWeight", "x1", "w", engine="DNNLOWP"),
        op("Int8FC", "x0 w x2", "y", engine="DNNLOWP", Y_scale=1.3, Y_zero_point=110),
    )
    yield composite(
        "Int8Quantize and back",
        "f[12]",
        op("Int8Quantize", "x0", "q", Y_scale=0.01, Y_zero_point=90),
        op("Int8Reshape", "q", "r old", shape=[3, 4], Y_scale=0.01, Y_zero_point=90),
        op("Int8Dequantize", "r", "y"),
    )
    # Sums pass 2^24, where float32 no longer counts in ones, before the bias brings them back.
    yield composite(
        "Int8FC with large sums",
        "",
        op("ConstantFill", "", "ones", shape=[1, 4001], value=255.0),
        op("Int8Quantize", "ones", "q", Y_scale=1.0, Y_zero_point=0),
        op("Int8GivenIntTensorFill", "", "b", shape=[1], values=[77 - 4001 * 255 * 255], Y_scale=1.0, Y_zero_point=0),
        op("Int8FC", "q q b", "y", Y_scale=1.001, Y_zero_point=0),
    )


def own_cases() -> Iterator[Case]:
    yield from listed_cases()
    yield from composite_cases()
