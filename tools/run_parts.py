"""Runs exported parts one after another in real Caffe2 or ONNX Runtime, and compares the outputs with a reference.

    PEER_PYTHON tools/run_parts.py REFERENCE EXPORT...

REFERENCE holds inputs/ and outputs/ as .npy files. Each EXPORT is a folder from `kerf partition -o` or `kerf split -o`.
Its ONNX cut net, and a net saved in it as placed.onnx or placed/, are run too. Prints a line for each failure.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

TOLERANCE = 1e-3
Tensors = dict[str, Any]


def run_onnx(path: Path, tensors: Tensors) -> Tensors:
    import onnxruntime

    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads, settings.log_severity_level = 1, 3
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(str(path), settings, ["CPUExecutionProvider"])
    inputs = [value.name for value in session.get_inputs() + session.get_overridable_initializers()]
    results = session.run(None, {name: tensors[name] for name in inputs if name in tensors})
    return {value.name: results[index] for index, value in enumerate(session.get_outputs())}


def run_caffe2(net_path: Path, init_path: Path, tensors: Tensors, shared: bool = False) -> Tensors:
    """In a new workspace, unless it must be `shared` with the part before."""
    from caffe2.proto import caffe2_pb2
    from caffe2.python import core, workspace

    def read(path: Path) -> Any:
        net = caffe2_pb2.NetDef.FromString(path.read_bytes() if path.exists() else b"")
        for placed in (net, *net.op):  # This build of Caffe2 has the CPU only.
            placed.ClearField("device_option")
        return net

    def feed(name: str, value: Any) -> None:
        if isinstance(value, np.ndarray):
            workspace.FeedBlob(name, value)
            return
        quantization = {"Y_scale": value.scale, "Y_zero_point": value.zero_point, "shape": value.data.shape}
        fill = core.CreateOperator("Int8GivenTensorFill", [], [name], values=value.data.tobytes(), **quantization)
        workspace.RunOperatorOnce(fill)

    def fetch(name: str) -> Any:
        try:
            return workspace.FetchBlob(name)
        except TypeError:  # Caffe2's way of saying that the blob is quantized.
            return workspace.FetchInt8Blob(name)

    if not shared:
        workspace.ResetWorkspace()
    net = read(net_path)
    workspace.RunNetOnce(read(init_path))
    for name in net.external_input:
        if name in tensors and not isinstance(tensors[name], (bytes, str)):
            feed(name, tensors[name])
    workspace.RunNetOnce(net)
    return {name: fetch(name) for name in net.external_output}


def results_of(export: Path, inputs: Tensors) -> Iterator[tuple[str, Tensors]]:
    manifest = json.loads((export / "manifest.json").read_text())
    is_onnx = manifest["format"] == "ONNX"
    # A scope is no tensor, so parts that pass one on need one workspace.
    shared = any(str(kind).startswith("handle") for part in manifest["parts"] for kind in part["types"].values())
    tensors = dict(inputs)
    for part in manifest["parts"]:
        path = export / part["path"]
        given = {name: tensors[name] for name in part["inputs"] if name in tensors}
        if is_onnx:
            made = run_onnx(path, given)
        else:
            made = run_caffe2(path / "predict_net.pb", path / "init_net.pb", given, shared and part["group_id"] > 0)
        tensors.update({name: made[name] for name in part["outputs"]})
    yield "parts", tensors
    if is_onnx and "cut_net" in manifest:
        yield "cut net", run_onnx(export / manifest["cut_net"], inputs)
    if (export / "placed.onnx").exists():
        yield "placed net", run_onnx(export / "placed.onnx", inputs)
    if (export / "placed").exists():
        yield "placed net", run_caffe2(export / "placed/predict_net.pb", export / "placed/init_net.pb", inputs)


def difference(actual: Any, expected: np.ndarray) -> str:
    if actual is None:
        return "is missing"
    actual = actual if isinstance(actual, np.ndarray) else actual.data
    if actual.shape != expected.shape:
        return f"has shape {actual.shape}, not {expected.shape}"
    largest = np.abs(np.nan_to_num(expected.astype(float))).max(initial=0)
    return "" if np.allclose(actual, expected, rtol=0, atol=TOLERANCE * largest, equal_nan=True) else "differs"


def main() -> int:
    reference, *exports = map(Path, sys.argv[1:])
    inputs, expected = (
        {unquote(path.stem): np.load(path) for path in (reference / folder).glob("*.npy")}
        for folder in ("inputs", "outputs")
    )
    failures = []
    for export in exports:
        try:
            for what, tensors in results_of(export, inputs):
                problems = {name: difference(tensors.get(name), values) for name, values in expected.items()}
                failures += [f"{export.name}, {what}: {name} {text}" for name, text in problems.items() if text]
        except Exception as error:  # Each runtime has exceptions of its own.
            failures.append(f"{export.name}: {' '.join(str(error).split())[:400]}")
    print(*failures, sep="\n", end="")
    return 1 if failures or not expected else 0


if __name__ == "__main__":
    sys.exit(main())
