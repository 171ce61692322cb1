"""Runs exported parts one after another in real Caffe2 or ONNX Runtime, and compares the outputs with a reference.

    PEER_PYTHON tools/run_parts.py REFERENCE EXPORT...

REFERENCE holds inputs/ and outputs/ as .npy files. Each EXPORT is a folder from `kerf partition -o` or `kerf split -o`.
Its ONNX cut net, and a net saved in it as placed.onnx or placed/, are run too. Prints a line for each failure.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

from tensors import Tensors, difference, load_tensors, run_in_onnx_runtime


def run_caffe2(folder: Path, tensors: Tensors, keeps_blobs: bool = False) -> Tensors:
    import caffe2_peer as peer

    nets = [peer.read_net(path) for name in ("init_net.pb", "predict_net.pb") if (path := folder / name).exists()]
    inputs = {name: tensors[name] for name in nets[-1].external_input if tensors.get(name) is not None}
    peer.run_in_caffe2(nets, inputs, keeps_blobs)
    return {name: peer.fetch(name, keep_scale=True) for name in nets[-1].external_output}


def without_scales(tensors: Tensors) -> Tensors:
    """Caffe2's Int8 tensors are tuples that start with their bytes."""
    return {name: value[0] if isinstance(value, tuple) else value for name, value in tensors.items()}


def results_of(export: Path, inputs: Tensors) -> Iterator[tuple[str, Tensors]]:
    manifest = json.loads((export / "manifest.json").read_text())
    is_onnx = manifest["format"] == "ONNX"
    # A scope is no tensor, so parts that pass one on need one workspace.
    shared = any(str(kind).startswith("handle") for part in manifest["parts"] for kind in part["types"].values())
    tensors = dict(inputs)
    for part in manifest["parts"]:
        path = export / part["path"]
        given = {name: tensors[name] for name in part["inputs"] if name in tensors}
        made = run_in_onnx_runtime(path, given) if is_onnx else run_caffe2(path, given, shared and part["group_id"] > 0)
        tensors.update({name: made[name] for name in part["outputs"]})
    yield "parts", without_scales(tensors)
    if is_onnx and "cut_net" in manifest:
        yield "cut net", run_in_onnx_runtime(export / manifest["cut_net"], inputs)
    if (export / "placed.onnx").exists():
        yield "placed net", run_in_onnx_runtime(export / "placed.onnx", inputs)
    if (export / "placed").exists():
        yield "placed net", without_scales(run_caffe2(export / "placed", inputs))


def main() -> int:
    reference, *exports = map(Path, sys.argv[1:])
    inputs, expected = load_tensors(reference / "inputs"), load_tensors(reference / "outputs")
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
