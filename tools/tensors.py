"""Tensor folders, and comparing tensors. It runs in the Python of either peer."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import numpy as np

Tensors = dict[str, Any]


def load_tensors(folder: Path) -> Tensors:
    return {unquote(path.stem): np.load(path) for path in folder.glob("*.npy")}


def save_tensors(tensors: Tensors, folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for name, value in tensors.items():
        np.save(folder / (quote(name, safe="") + ".npy"), value)
    return folder


def hints_for(tensors: Tensors) -> str:
    """Their types, as --shapes takes them."""
    return "#".join(",".join([name, *map(str, value.shape), value.dtype.name]) for name, value in tensors.items())


def difference(actual: np.ndarray | None, expected: np.ndarray, tolerance: float = 1e-3, least: float = 0) -> str:
    """Empty if the types agree, integers are equal, and floats are within a share of the largest expected one, or of
    `least` if that is more."""
    if actual is None:
        return "is missing"
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return f"is {actual.dtype}{list(actual.shape)}, not {expected.dtype}{list(expected.shape)}"
    a, b = actual.astype(float), expected.astype(float)
    allowed = tolerance * np.abs(b[np.isfinite(b)]).max(initial=least) if expected.dtype.kind == "f" else 0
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


def run_in_onnx_runtime(model: Path | bytes, tensors: Tensors) -> Tensors:
    """The net as it is written, with no optimization. Tensors that are none of its inputs are left out."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads, settings.log_severity_level = 1, 3
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model, settings, ["CPUExecutionProvider"])
    inputs = [value.name for value in session.get_inputs() + session.get_overridable_initializers()]
    results = session.run(None, {name: tensors[name] for name in inputs if name in tensors})
    return dict(zip((value.name for value in session.get_outputs()), results))
