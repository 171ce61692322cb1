"""Checks Kerf against ONNX Runtime on one model. Needs the packages onnx and onnxruntime.

It compares the net's outputs, each op alone on the inputs that ONNX Runtime gave it, each inferred shape, and the
saved file, and fails if any differs. The second check tells a wrong op from rounding that a net amplifies,
as quantized nets do.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from common import Failure, kerf, parser_for
from tensors import Tensors, hints_for, load_tensors, run_in_onnx_runtime, save_tensors, shape_difference

RANDOM_OPS = ("Random", "Bernoulli", "Multinomial")
MOVING_OPS = ("Flatten", "Identity", "Reshape", "Slice", "Squeeze", "Transpose", "Unsqueeze")


def run_in_kerf(model: Path, inputs: Tensors) -> Tensors:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        kerf(
            "run", model, "--inputs", save_tensors(inputs, scratch / "in"), "--outputs", scratch / "out", "--threads", 1
        )
        return load_tensors(scratch / "out")


def run_every_tensor(path: Path, inputs: Tensors) -> Tensors:
    model = onnx.load(path.resolve())
    listed = {output.name for output in model.graph.output} | {""}
    for name in (name for node in model.graph.node for name in node.output if name not in listed):
        model.graph.output.add(name=name)
    results = run_in_onnx_runtime(model.SerializeToString(), inputs)
    return {name: value for name, value in results.items() if isinstance(value, np.ndarray) and value.dtype != object}


def error_of(actual: np.ndarray, expected: np.ndarray, op_type: str) -> float:
    """The largest difference over the largest value; for 8-bit integers, in quantization steps."""
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return np.inf
    if not np.array_equal(np.isnan(actual), np.isnan(expected)):
        return np.inf
    differs = (actual != expected) & ~np.isnan(expected)
    gap = np.abs(actual[differs].astype(float) - expected[differs]).max(initial=0)
    # ONNX Runtime's Sigmoid is off by up to 1e-7, which is all of a result near 0.
    least = 1e-3 if op_type == "Sigmoid" else 1e-30
    largest = np.abs(expected[np.isfinite(expected)].astype(float)).max(initial=least)
    return float(gap if is_quantized(expected) else gap / largest)


def is_quantized(values: np.ndarray) -> bool:
    return values.dtype in (np.int8, np.uint8)


def tolerance_for(values: np.ndarray) -> float:
    """In the units of error_of(). Other integers must be equal."""
    if is_quantized(values):
        return 1
    return 0 if values.dtype.kind != "f" else 1e-2 if values.dtype == np.float16 else 1e-3


def check_outputs(path: Path, inputs: Tensors, expected: Tensors, tolerance: float | None) -> bool:
    graph = onnx.load(path, load_external_data=False).graph
    actual = run_in_kerf(path, inputs)
    random: set[str] = set()
    for node in graph.node:
        if node.op_type.startswith(RANDOM_OPS) or not random.isdisjoint(node.input):
            random.update(filter(None, node.output))
    names = [output.name for output in graph.output if output.name in expected and output.name not in random]
    makers: dict[str, str] = {}
    for node in graph.node:
        maker = makers.get(node.input[0], "") if node.op_type in MOVING_OPS else node.op_type
        makers.update(dict.fromkeys(node.output, maker))
    errors = {
        name: error_of(actual[name], expected[name], makers[name]) if name in actual else np.inf for name in names
    }
    wrong = [
        name for name in names if errors[name] > (tolerance_for(expected[name]) if tolerance is None else tolerance)
    ]
    for name in wrong:
        print(f"  output {name!r} is off by {errors[name]:.1e}")
    print(f"whole net: {len(names)} of {len(graph.output)} outputs; error {max(errors.values(), default=0):.1e}")
    return not wrong


def with_ops_apart(path: Path, expected: Tensors) -> tuple[onnx.ModelProto, dict[str, tuple[str, str]]]:
    """Tensor N becomes the input `in_N` and the output `out_N`. Also gives each output's op type and old name."""
    model = onnx.load(path.resolve())
    graph, feeds = model.graph, []
    origins: dict[str, tuple[str, str]] = {}
    del graph.output[:], graph.value_info[:]
    for node in graph.node:
        for position, name in enumerate(node.output):
            if name not in expected:
                continue
            number = str(len(origins))
            node.output[position] = graph.output.add(name="out_" + number).name
            graph.input.add(name="in_" + number)
            feeds.append(onnx.helper.make_node("Identity", ["in_" + number], [name]))
            origins[number] = (node.op_type, name)
    graph.node.extend(feeds)
    return model, origins


def check_ops(path: Path, inputs: Tensors, expected: Tensors, scratch: Path) -> bool:
    model, origins = with_ops_apart(path, expected)
    onnx.save(model, scratch / "apart.onnx")
    given = {"in_" + number: expected[name] for number, (_, name) in origins.items()}
    actual = run_in_kerf(scratch / "apart.onnx", inputs | given)
    worst, passed = {False: (0.0, "-"), True: (0.0, "-")}, True
    for number, (op_type, name) in origins.items():
        if op_type.startswith(RANDOM_OPS):
            continue
        error, quantized = error_of(actual["out_" + number], expected[name], op_type), is_quantized(expected[name])
        worst[quantized] = max(worst[quantized], (error, op_type))
        if error > tolerance_for(expected[name]):
            print(f"  {op_type} {name!r} is off by {error:.1e}")
            passed = False
    (error, op_type), (steps, _) = worst[False], worst[True]
    print(f"ops alone: {len(origins)} tensors; error {error:.1e} ({op_type}), {steps:.0f} steps")
    return passed


def check_shapes(path: Path, inputs: Tensors, expected: Tensors) -> bool:
    report = kerf("inspect", path, "--shapes", hints_for(inputs))
    unknown = open_dims = wrong = 0
    for name, values in expected.items():
        dims = report["tensors"][name]["dims"]
        if dims is None:
            unknown += 1
        elif fault := shape_difference(report["tensors"][name], values):
            print(f"  {name!r} {fault}")
            wrong += 1
        else:
            open_dims += not all(isinstance(dim, int) for dim in dims)
    print(f"shapes: {wrong} wrong, {unknown} unknown, {open_dims} depend on data")
    for problem in report["problems"][:3]:
        print(" ", problem["message"])
    return wrong == 0


def check_saving(path: Path, scratch: Path) -> bool:
    kerf("convert", path, "-o", scratch / "saved.onnx")
    equal = onnx.load(scratch / "saved.onnx", load_external_data=False) == onnx.load(path, load_external_data=False)
    print("saved:", "equal" if equal else "DIFFERENT")
    return equal


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--inputs", type=Path, help="a folder of .npy files (default: Kerf draws them)")
    parser.add_argument("--tolerance", type=float, help="the error allowed in the outputs (default: as for one op)")
    options = parser.parse_args()
    path = options.model
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        if not options.inputs:
            kerf("run", path, "--save-inputs", scratch / "inputs")
        inputs = load_tensors(options.inputs or scratch / "inputs")
        expected = run_every_tensor(path, inputs)
        checks = [
            check_outputs(path, inputs, expected, options.tolerance),
            check_ops(path, inputs, expected, scratch),
            check_shapes(path, inputs, expected),
            check_saving(path, scratch),
        ]
    sys.exit(0 if all(checks) else 1)


if __name__ == "__main__":
    try:
        main()
    except Failure as failure:
        sys.exit(str(failure))
