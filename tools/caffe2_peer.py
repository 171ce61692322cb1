"""What the comparisons with real Caffe2 share. They run in a Python that has the caffe2 package."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from caffe2.proto import caffe2_pb2
from caffe2.python import core, workspace
from common import kerf
from google.protobuf import text_format
from tensors import Tensors, hints_for


def inspect(model: Path, inputs: Tensors, *options: object) -> dict[str, Any]:
    return kerf("inspect", model, *(["--shapes", hints_for(inputs)] if inputs else []), *options)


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


def run_in_caffe2(nets: list[caffe2_pb2.NetDef], inputs: Tensors, keeps_blobs: bool = False) -> None:
    """Runs the nets in a fresh workspace, and feeds the inputs before the last."""
    if not keeps_blobs:
        workspace.ResetWorkspace()
    for net in nets:
        for placed in (net, *net.op):
            placed.ClearField("device_option")
        if net is nets[-1]:
            for name, value in inputs.items():
                feed(name, value)
        workspace.RunNetOnce(net)
