"""What the comparisons with real Caffe2 share. They run in a Python that has the caffe2 package."""

from __future__ import annotations

import json
import subprocess
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import numpy as np
from caffe2.proto import caffe2_pb2
from caffe2.python import core, workspace
from google.protobuf import text_format

ROOT = Path(__file__).resolve().parent.parent
KERF = ROOT / "build/bin/kerf"
Tensors = dict[str, np.ndarray]


class Refused(Exception):
    """Kerf exited with an error message."""


def kerf(*arguments: object) -> str:
    result = subprocess.run([str(KERF), *map(str, arguments)], capture_output=True, text=True, errors="replace")
    if result.returncode == 1:
        raise Refused(result.stderr.strip().splitlines()[-1])
    result.check_returncode()
    return result.stdout


def inspect(model: Path, inputs: Tensors, *options: object) -> dict[str, Any]:
    hints = "#".join(",".join([name, *map(str, value.shape), value.dtype.name]) for name, value in inputs.items())
    return json.loads(kerf("inspect", model, "--json", *(["--shapes", hints] if hints else []), *options))


def save_tensors(tensors: Tensors, folder: Path) -> Path:
    folder.mkdir(parents=True)
    for name, value in tensors.items():
        np.save(folder / (quote(name, safe="") + ".npy"), value)
    return folder


def load_tensors(folder: Path) -> Tensors:
    return {unquote(path.stem): np.load(path) for path in folder.glob("*.npy")}


def read_net(path: Path) -> caffe2_pb2.NetDef:
    if path.suffix in (".pbtxt", ".prototxt"):
        return text_format.Merge(path.read_text().replace("cuda_gpu_id", "device_id"), caffe2_pb2.NetDef())
    return caffe2_pb2.NetDef.FromString(path.read_bytes())


def fetch(name: str, keep_scale: bool = False) -> Any:
    """None for a blob that holds no tensor of numbers. An Int8 tensor gives its bytes, unless its scale is kept."""
    try:
        value = workspace.FetchBlob(name)
    except TypeError:
        value = workspace.FetchInt8Blob(name)
        return value if keep_scale else value.data
    return value if isinstance(value, np.ndarray) and value.dtype != object else None


def feed(name: str, value: Any) -> None:
    if isinstance(value, np.ndarray):
        workspace.FeedBlob(name, value)
    else:
        fill = {
            "shape": value.data.shape,
            "values": value.data.tobytes(),
            "Y_scale": value.scale,
            "Y_zero_point": value.zero_point,
        }
        workspace.RunOperatorOnce(core.CreateOperator("Int8GivenTensorFill", [], name, **fill))


def run_in_caffe2(nets: list[caffe2_pb2.NetDef], inputs: Tensors) -> None:
    """Runs the nets in a fresh workspace, and feeds the inputs before the last."""
    workspace.ResetWorkspace()
    for net in nets:
        for placed in (net, *net.op):
            placed.ClearField("device_option")
        if net is nets[-1]:
            for name, value in inputs.items():
                feed(name, value)
        workspace.RunNetOnce(net)


def difference(actual: np.ndarray, expected: np.ndarray, tolerance: float) -> str:
    """Empty if the types agree, integers are equal, and floats are within a share of the largest expected one."""
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return f"is {actual.dtype}{list(actual.shape)}, not {expected.dtype}{list(expected.shape)}"
    a, b = actual.astype(float), expected.astype(float)
    allowed = tolerance * np.abs(b[np.isfinite(b)]).max(initial=0) if expected.dtype.kind == "f" else 0
    wrong = ~np.isclose(a, b, rtol=0, atol=allowed, equal_nan=True)
    return f"{wrong.sum()} of {wrong.size} differ, by up to {np.abs(a - b)[wrong].max():.3g}" if wrong.any() else ""


def shape_difference(inferred: dict[str, Any], executed: np.ndarray) -> str:
    """Empty if the inferred type allows the executed one. A dim that depends on data need only be within its bound."""
    dims, bounds = inferred["dims"], inferred.get("bound")
    fits = (
        dims is not None
        and inferred["type"] == executed.dtype.name
        and len(dims) == executed.ndim
        and all(dim == size for dim, size in zip(dims, executed.shape) if isinstance(dim, int))
        and all(bound is None or size <= bound for bound, size in zip(bounds or [], executed.shape))
    )
    return "" if fits else f"was inferred as {inferred['type']}{dims}, but is {executed.dtype}{list(executed.shape)}"
