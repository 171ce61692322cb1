"""Checks Kerf against ONNX Runtime on one model. Needs the packages onnx and onnxruntime.

It compares the net's outputs, each op alone on the inputs that ONNX Runtime gave it, each inferred shape, and the
saved file. The second check tells a wrong op from rounding that a net amplifies, as quantized nets do.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from urllib.parse import quote, unquote

import numpy as np
import onnx
import onnxruntime

Tensors = dict[str, np.ndarray]
RANDOM_OPS = ("Random", "Bernoulli", "Multinomial")


def kerf(program: Path, *arguments: object) -> str:
    result = subprocess.run([program, *map(str, arguments)], capture_output=True, text=True, check=False)
    if result.returncode != 0:
        sys.exit(result.stderr.strip() or f"kerf exited with {result.returncode}")
    return result.stdout


def read_folder(folder: Path) -> Tensors:
    return {unquote(path.stem): np.load(path) for path in folder.glob("*.npy")}


def run_in_kerf(program: Path, model: Path, inputs: Tensors) -> Tensors:
    with tempfile.TemporaryDirectory() as scratch:
        for name, values in inputs.items():
            np.save(Path(scratch, quote(name, safe="") + ".npy"), values)
        kerf(program, "run", model, "--inputs", scratch, "--outputs", Path(scratch, "out"), "--threads", 1)
        return read_folder(Path(scratch, "out"))


def run_every_tensor(path: Path, inputs: Tensors) -> Tensors:
    model = onnx.load(path.resolve())
    listed = {output.name for output in model.graph.output} | {""}
    for name in (name for node in model.graph.node for name in node.output if name not in listed):
        model.graph.output.add(name=name)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    results = zip(session.get_outputs(), session.run(None, inputs), strict=True)
    return {output.name: value for output, value in results if isinstance(value, np.ndarray) and value.dtype != object}


def error_of(actual: np.ndarray, expected: np.ndarray) -> float:
    """The largest difference over the largest value; for 8-bit integers, in quantization steps."""
    if actual.shape != expected.shape or not np.array_equal(np.isnan(actual), np.isnan(expected)):
        return np.inf
    differs = (actual != expected) & ~np.isnan(expected)
    gap = np.abs(actual[differs].astype(float) - expected[differs]).max(initial=0)
    largest = np.abs(expected[np.isfinite(expected)].astype(float)).max(initial=1e-30)
    return float(gap if is_quantized(expected) else gap / largest)


def is_quantized(values: np.ndarray) -> bool:
    return values.dtype in (np.int8, np.uint8)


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


def check_ops(program: Path, path: Path, inputs: Tensors, expected: Tensors, scratch: Path) -> bool:
    model, origins = with_ops_apart(path, expected)
    onnx.save(model, scratch / "apart.onnx")
    given = {"in_" + number: expected[name] for number, (_, name) in origins.items()}
    actual = run_in_kerf(program, scratch / "apart.onnx", inputs | given)
    worst, passed = {False: (0.0, "-"), True: (0.0, "-")}, True
    for number, (op_type, name) in origins.items():
        if op_type.startswith(RANDOM_OPS):
            continue
        error, quantized = error_of(actual["out_" + number], expected[name]), is_quantized(expected[name])
        worst[quantized] = max(worst[quantized], (error, op_type))
        if error > (1 if quantized else 1e-2 if expected[name].dtype == np.float16 else 1e-3):
            print(f"  {op_type} {name!r} is off by {error:.1e}")
            passed = False
    (error, op_type), (steps, _) = worst[False], worst[True]
    print(f"ops alone: {len(origins)} tensors; error {error:.1e} ({op_type}), {steps:.0f} steps")
    return passed


def check_shapes(program: Path, path: Path, inputs: Tensors, expected: Tensors) -> bool:
    hints = "#".join(",".join([name, *map(str, values.shape), str(values.dtype)]) for name, values in inputs.items())
    report = json.loads(kerf(program, "inspect", path, "--json", "--shapes", hints))
    unknown = open_dims = wrong = 0
    for name, values in expected.items():
        dims = report["tensors"][name]["dims"]
        if dims is None:
            unknown += 1
        elif len(dims) != values.ndim or any(
            isinstance(dim, int) and dim != size for dim, size in zip(dims, values.shape, strict=True)
        ):
            print(f"  {name!r} is inferred as {dims}, and is {list(values.shape)}")
            wrong += 1
        else:
            open_dims += not all(isinstance(dim, int) for dim in dims)
    print(f"shapes: {wrong} wrong, {unknown} unknown, {open_dims} depend on data")
    for problem in report["problems"][:3]:
        print(" ", problem["message"])
    return wrong == 0


def check_saving(program: Path, path: Path, scratch: Path) -> bool:
    kerf(program, "convert", path, "-o", scratch / "saved.onnx")
    equal = onnx.load(scratch / "saved.onnx", load_external_data=False) == onnx.load(path, load_external_data=False)
    print("saved:", "equal" if equal else "DIFFERENT")
    return equal


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("--inputs", type=Path, help="a folder of .npy files (default: Kerf draws them)")
    parser.add_argument("--kerf", type=Path, default=Path(__file__).parents[1] / "build/bin/kerf")
    options = parser.parse_args()
    program, path = options.kerf, options.model
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        if not options.inputs:
            kerf(program, "run", path, "--save-inputs", scratch / "inputs")
        inputs = read_folder(options.inputs or scratch / "inputs")
        expected = run_every_tensor(path, inputs)
        outputs = run_in_kerf(program, path, inputs)
        errors = [error_of(values, expected[name]) for name, values in outputs.items() if name in expected]
        print(f"whole net: error {max(errors, default=0):.1e}")
        checks = [
            check_ops(program, path, inputs, expected, scratch),
            check_shapes(program, path, inputs, expected),
            check_saving(program, path, scratch),
        ]
    sys.exit(0 if all(checks) else 1)


if __name__ == "__main__":
    main()
