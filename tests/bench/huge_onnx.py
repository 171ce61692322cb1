"""Times Kerf on huge ONNX models that it writes into a folder, which needs 14 GB. Needs the package onnx.

It opens a 5 GB model with external data and a 1.9 GB single file, saves each, and checks the saved weights.
"""

import argparse
import os
import subprocess
import time
from pathlib import Path

import numpy as np
import onnx
from onnx import helper

WIDTH = 2048
LAYER_BYTES = 4 * WIDTH * WIDTH


def layer_bytes(layer: int) -> bytes:
    return np.full(WIDTH * WIDTH, layer, np.float32).tobytes()


def write_model(path: Path, gigabytes: float, external: bool) -> None:
    layers = int(np.ceil(gigabytes * 1e9 / LAYER_BYTES))
    ends = [helper.make_tensor_value_info(f"x{i}", onnx.TensorProto.FLOAT, ["batch", WIDTH]) for i in (0, layers)]
    nodes = [helper.make_node("MatMul", [f"x{i}", f"w{i}"], [f"x{i + 1}"]) for i in range(layers)]
    model = helper.make_model(helper.make_graph(nodes, "huge", ends[:1], ends[1:]))
    for layer in range(layers):
        weight = model.graph.initializer.add(name=f"w{layer}", dims=[WIDTH, WIDTH], data_type=onnx.TensorProto.FLOAT)
        weight.raw_data = layer_bytes(layer)
        if external:
            onnx.external_data_helper.set_external_data(weight, path.name + ".data")
            onnx.external_data_helper.save_external_data(weight, str(path.parent))
            weight.ClearField("raw_data")
    path.write_bytes(model.SerializeToString())


def measure(*command: object) -> str:
    """GNU time gives the peak memory: a child of this process would count what it inherits."""
    start = time.perf_counter()
    arguments = ["/usr/bin/time", "-f", "%M", *map(str, command)]
    result = subprocess.run(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, check=True)
    return f"{time.perf_counter() - start:.2f} s, {int(result.stderr.split()[-1]) / 1024:.0f} MiB"


def check_last_weight(path: Path) -> None:
    weights = onnx.load(path, load_external_data=False).graph.initializer
    if onnx.numpy_helper.to_array(weights[-1], str(path.parent)).tobytes() != layer_bytes(len(weights) - 1):
        raise SystemExit(f"{path} holds other weights")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--kerf", type=Path, default=Path(__file__).parents[2] / "build/bin/kerf")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    for name, gigabytes, external in (("external", 5, True), ("single", 1.9, False)):
        path, saved = options.folder / f"{name}.onnx", options.folder / "saved" / f"{name}.onnx"
        if not path.exists():
            write_model(path, gigabytes, external)
        for file in options.folder.glob(path.name + "*"):
            with file.open("rb") as stream:  # Kerf must find the file on disk, not in the page cache.
                os.fsync(stream.fileno())
                os.posix_fadvise(stream.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        print(f"{name}, {gigabytes} GB: inspect {measure(options.kerf, 'inspect', path)}", flush=True)
        print(f"{name}, {gigabytes} GB: convert {measure(options.kerf, 'convert', path, '-o', saved)}", flush=True)
        check_last_weight(saved)


if __name__ == "__main__":
    main()
