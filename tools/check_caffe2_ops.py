"""Runs single ops in Kerf and in real Caffe2: Caffe2's own operator vectors, and the cases in caffe2_op_cases.txt.

python tools/check_caffe2_ops.py [PATTERN]
"""

from __future__ import annotations

import io
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import caffe2
import caffe2_peer as peer
import numpy as np
from caffe2.proto import caffe2_pb2
from caffe2.python import core
from common import Crash, Failure, kerf, parser_for
from tensors import Tensors, difference, load_tensors, save_tensors, shape_difference

TOLERANCE = 1e-4


@dataclass
class Case:
    name: str
    ops: list[caffe2_pb2.OperatorDef]
    inputs: Tensors
    stored: list[np.ndarray] = field(default_factory=list)  # The outputs that a vector holds.


def vector_cases() -> Iterator[Case]:
    for path in sorted((Path(caffe2.__file__).parent / "python/serialized_test/data/operator_test").glob("*.zip")):
        with ZipFile(path) as archive:
            op = caffe2_pb2.OperatorDef.FromString(archive.read("op.pb"))
            saved = np.load(io.BytesIO(archive.read("inout.npz")), allow_pickle=True, encoding="bytes")
            inputs = {name: np.asarray(value) for name, value in zip(op.input, saved["inputs"])}
            yield Case(f"{op.type} ({path.stem})", [op], inputs, [np.asarray(value) for value in saved["outputs"]])


def parse_value(text: str) -> Any:
    if text.startswith("["):
        return [parse_value(item) for item in text[1:-1].split(",")]
    return int(text) if re.fullmatch(r"-?\d+", text) else float(text) if re.match(r"-?\d", text) else text


def add_input(case: Case, name: str, text: str, random: np.random.Generator) -> None:
    match = re.fullmatch(r"(\w+)\[([\d,]*)\](?:=(.*))?", text)
    assert match, text
    kind, dims = match[1], [int(dim) for dim in match[2].split(",") if dim]
    given = parse_value(f"[{match[3]}]") if match[3] else None
    if kind in ("q", "qbias"):
        scale, zero_point = given or (1.0, 0)
        fill = "Int8GivenTensorFill" if kind == "q" else "Int8GivenIntTensorFill"
        values = random.bytes(int(np.prod(dims))) if kind == "q" else random.integers(-999, 999, dims).tolist()
        case.ops.append(
            core.CreateOperator(fill, [], name, shape=dims, values=values, Y_scale=scale, Y_zero_point=zero_point)
        )
    elif kind.startswith("fused"):
        case.inputs[name + "_rows"] = random.standard_normal(dims).astype("float32")
        case.ops.append(core.CreateOperator(f"FloatToFused{kind[5:]}BitRowwiseQuantized", name + "_rows", name))
    elif kind == "box":
        corners = random.uniform(0, 40, (dims[0], dims[1] // 4, 2))
        boxes = np.concatenate([corners, corners + random.uniform(2, given[0] if given else 30, corners.shape)], 2)
        images = np.zeros((dims[0], dims[1] % 4))
        case.inputs[name] = np.concatenate([images, boxes.reshape(dims[0], dims[1] // 4 * 4)], 1).astype("float32")
    elif kind in ("f", "p") and not given:
        case.inputs[name] = (random.uniform(0.05, 0.95, dims) if kind == "p" else random.standard_normal(dims)).astype(
            "float32"
        )
    else:
        dtype = {"f": "float32", "h": "float16", "i": "int32", "l": "int64", "u": "uint8", "b": "bool"}[kind]
        drawn = random.integers(0, 2 if kind == "b" else 100, dims)
        case.inputs[name] = np.asarray(given or drawn).astype(dtype).reshape(dims)


def listed_cases() -> Iterator[Case]:
    for line in Path(__file__).with_name("caffe2_op_cases.txt").read_text().splitlines():
        if not line or line.startswith("#"):
            continue
        head, inputs, outputs = (part.split() for part in (line + " | y").split("|")[:3])
        arguments = {key: parse_value(value) for key, value in (word.split("=") for word in head[1:])}
        for op_type in head[0].split(","):
            case, random = Case(" ".join([op_type, *head[1:], *inputs]), [], {}), np.random.default_rng(0)
            names = [f"x{index}" for index in range(len(inputs))]
            for name, text in zip(names, inputs):
                add_input(case, name, text, random)
            case.ops.append(core.CreateOperator(op_type, names, outputs, **arguments))
            yield case


def check(case: Case, folder: Path) -> tuple[str, str]:
    """The outcome, and what there is to say about it."""
    op = case.ops[-1]
    net = caffe2_pb2.NetDef(name="case", op=case.ops, external_input=case.inputs, external_output=op.output)
    model = folder / "net.pb"
    model.write_bytes(net.SerializeToString())
    if peer.inspect(model, {})["unknown_ops"]:
        return "unknown op", ""
    if any(value.dtype.kind not in "biuf" for value in case.inputs.values()):
        return "refused", "it has a tensor of strings"
    peer.run_in_caffe2([net], case.inputs)
    expected = {name: value for name in op.output if (value := peer.fetch(name)) is not None}
    report = peer.inspect(model, case.inputs)
    inferred = dict(zip(op.output, (report["tensors"][name] for name in report["nodes"][-1]["outputs"])))
    faults = [
        f"{name} {fault}"
        for name, value in expected.items()
        if inferred[name]["dims"] is not None and (fault := shape_difference(inferred[name], value))
    ]
    try:
        kerf(
            "run",
            model,
            "--threads",
            1,
            "--inputs",
            save_tensors(case.inputs, folder / "in"),
            "--outputs",
            folder / "out",
        )
    except Crash:
        raise
    except Failure as refusal:
        if faults:
            return "wrong", "; ".join(faults)
        return ("shapes only", "") if "cannot run it" in str(refusal) else ("refused", str(refusal))
    actual = load_tensors(folder / "out")
    if op.type.startswith("Int8") and not faults and np.abs(actual["y"] - expected["y"].astype(float)).max() == 1:
        return "within one step", ""
    faults += [
        f"{name} {fault}" for name, value in expected.items() if (fault := difference(actual[name], value, TOLERANCE))
    ]
    for name, stored in zip(op.output, case.stored):
        # Vectors come from NumPy references, whose types and shapes may be looser than the op's.
        if name in expected and not np.allclose(actual[name].ravel(), stored.ravel().astype(float), 1e-3, 1e-3, True):
            faults.append(f"{name} differs from the stored output")
    return ("wrong", "; ".join(faults)) if faults else ("passed", "")


def main() -> int:
    parser = parser_for(__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="only the cases whose names match this")
    pattern = parser.parse_args().pattern
    failed = False
    for title, cases in (("Caffe2's vectors", vector_cases()), ("Listed cases", listed_cases())):
        counts: Counter[str] = Counter()
        for case in (case for case in cases if re.search(pattern, case.name)):
            with tempfile.TemporaryDirectory() as folder:
                try:
                    outcome, detail = check(case, Path(folder))
                except Failure as failure:
                    outcome, detail = "wrong", str(failure)
                except RuntimeError as error:
                    outcome, detail = "fails in Caffe2", str(error).splitlines()[0][:200]
            counts[outcome] += 1
            if outcome != "passed":
                print(f"{outcome}: {case.name} {detail}")
        print(f"{title}: " + ", ".join(f"{count} {outcome}" for outcome, count in counts.most_common()))
        failed |= counts["wrong"] + counts["refused"] > 0
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
