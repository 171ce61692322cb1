"""Times opening and saving a 5 GB model with external data and a 1.9 GB single file, and checks the saved weights."""

import argparse
import os
from pathlib import Path

import numpy as np
import onnx
from measure import on_command_line, print_header, print_row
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


def check_last_weight(path: Path) -> None:
    weights = onnx.load(path, load_external_data=False).graph.initializer
    if onnx.numpy_helper.to_array(weights[-1], str(path.parent)).tobytes() != layer_bytes(len(weights) - 1):
        raise SystemExit(f"{path} holds other weights")


def time_huge_models(options: argparse.Namespace) -> None:
    print_header("Huge models", "Model", "`inspect`", "Peak MB", "`convert`", "Peak MB")
    for name, gigabytes, external in (("external", 5, True), ("single", 1.9, False)):
        path, saved = options.scratch / f"{name}.onnx", options.scratch / "saved" / f"{name}.onnx"
        write_model(path, gigabytes, external)
        for file in options.scratch.glob(path.name + "*"):
            with file.open("rb") as stream:  # Kerf must find the file on disk, not in the page cache.
                os.fsync(stream.fileno())
                os.posix_fadvise(stream.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        opening, saving = on_command_line("inspect", path), on_command_line("convert", path, "-o", saved)
        print_row(f"{gigabytes} GB, {name}", opening.ms, opening.peak_mb, saving.ms, saving.peak_mb)
        check_last_weight(saved)
