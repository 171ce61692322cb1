"""The right answers: ONNX Runtime's, each element with a tolerance that follows from the ops before it.

An op runs on its inputs, and again on copies that are moved by their tolerances. How far its result moves, plus its
own rounding, is the result's tolerance. So cancellation widens it, and an op that only moves data stays exact.
"""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from functools import lru_cache
from typing import Any

import numpy as np

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime  # noqa: E402

onnxruntime.set_default_logger_severity(4)

RELATIVE_ROUNDING = {"float16": 1e-3, "float32": 2e-6, "float64": 1e-13}
SAFETY_FACTOR = 3
MAX_ELEMENTS, MAX_RANK, MAX_INTEGER = 40_000, 6, 2**24
MAX_FLOAT = {"float16": 3e4, "float32": 1e15, "float64": 1e15}
NOISE = np.random.default_rng(0).uniform(0.5, 1, (6, 2 * MAX_ELEMENTS))
NOISE *= np.random.default_rng(1).choice([-1, 1], NOISE.shape)
# Some directions come with their opposites, so that a step at the point is crossed from one side or the other.
DIRECTIONS = np.concatenate([np.ones_like(NOISE[:1]), -np.ones_like(NOISE[:1]), NOISE, -NOISE[:2]])


class Rejected(Exception):
    """What was drawn is invalid, or has no single right answer. The generator draws something else."""


class RuntimeFailure(Exception):
    """ONNX Runtime did not load or run a net."""


def require(condition: object, reason: str = "it does not fit") -> None:
    if not condition:
        raise Rejected(reason)


class Accuracy(Enum):
    EXACT = "moves or selects elements"
    ROUNDED = "is off by a share of its operands and its result"
    APPROXIMATE = "is also off by a share of 1, as polynomial approximations are"


@dataclass(frozen=True)
class Expected:
    array: np.ndarray
    tolerance: np.ndarray | None = None

    def difference(self, actual: np.ndarray | None) -> str:
        """Empty if the types agree, NaN and inf are in the same places, and each element is within its tolerance."""
        right = self.array
        if actual is None:
            return "is missing"
        if (actual.dtype, actual.shape) != (right.dtype, right.shape):
            return f"is {actual.dtype}{list(actual.shape)}, not {right.dtype}{list(right.shape)}"
        wrong = (actual != right) & ~((actual != actual) & (right != right))
        if self.tolerance is not None:
            allowed = SAFETY_FACTOR * self.tolerance + np.finfo(right.dtype).smallest_subnormal
            wrong &= ~(np.abs(actual.astype(float) - right) <= allowed)
        if not wrong.any():
            return ""
        at = tuple(map(int, np.argwhere(wrong)[0]))
        within = "" if self.tolerance is None else f" within {SAFETY_FACTOR * self.tolerance[at]:.2g}"
        return f"has {wrong.sum()} of {wrong.size} wrong: {actual[at]!s} at {list(at)}, not {right[at]!s}{within}"


class Session:
    """A net in ONNX Runtime, as it is written."""

    def __init__(self, model: bytes | str) -> None:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        # Its memory planner takes dims of one name to be equal.
        options.enable_mem_reuse = options.enable_mem_pattern = options.enable_cpu_mem_arena = False
        try:
            self.session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"], enable_fallback=False)
        except Exception as error:  # Its exceptions share no base.
            raise RuntimeFailure(f"does not load: {error}") from None
        self.inputs = [value.name for value in self.session.get_inputs()]
        self.outputs = [value.name for value in self.session.get_outputs()]

    def run(self, tensors: dict[str, Any]) -> dict[str, Any]:
        try:
            results = self.session.run(self.outputs, {name: tensors[name] for name in self.inputs})
        except Exception as error:
            raise RuntimeFailure(f"does not run: {error}") from None
        return dict(zip(self.outputs, results))

    def run_on_any(self, values: dict[str, Any]) -> dict[str, Any]:
        """Slower than run(), but what NumPy cannot hold, such as bfloat16 or a sequence, passes as an OrtValue."""
        wrap = onnxruntime.OrtValue.ortvalue_from_numpy
        given = {name: wrap(x) if isinstance(x, np.ndarray) else x for name, x in values.items() if name in self.inputs}
        try:
            results = self.session.run_with_ort_values(self.outputs, given)
        except Exception as error:
            raise RuntimeFailure(f"does not run: {error}") from None
        arrays = [x.numpy().copy() if re.match(r"tensor\((?!bfloat16)", x.data_type()) else x for x in results]
        return dict(zip(self.outputs, arrays))


@lru_cache(maxsize=1024)
def session_for(model: bytes) -> Session | None:
    try:
        return Session(model)
    except RuntimeFailure:
        return None


def rounding_of(array: np.ndarray, accuracy: Accuracy) -> np.ndarray:
    share = RELATIVE_ROUNDING[array.dtype.name]
    size = np.abs(array, dtype=float)
    if accuracy is Accuracy.APPROXIMATE:
        single = RELATIVE_ROUNDING["float32"]
        return max(share, single) * size + max(share / 4, single)
    return np.where(size == 0, 0, share * size + float(np.finfo(array.dtype).smallest_subnormal))


def moved_copies(operand: Expected, position: int, accuracy: Accuracy) -> np.ndarray | None:
    """The operand, moved in each of DIRECTIONS. None if it is exact and the op does not round."""
    array, distance = operand.array, operand.tolerance
    if array.dtype.kind == "f" and accuracy is not Accuracy.EXACT:
        distance = rounding_of(array, Accuracy.ROUNDED) + (0 if distance is None else distance)
    if distance is None:
        return None
    start = position * 997
    directions = DIRECTIONS[:, start : start + array.size].reshape(len(DIRECTIONS), *array.shape)
    return np.where(np.isfinite(array), array + directions * distance, array).astype(array.dtype)


def with_tolerance(result: np.ndarray, moved: list[np.ndarray], accuracy: Accuracy) -> Expected:
    require(result.size <= MAX_ELEMENTS and result.ndim <= MAX_RANK, "it is too large")
    require(all(other.shape == result.shape for other in moved), "rounding decides its shape")
    if result.dtype.kind != "f":
        require(all(np.array_equal(other, result) for other in moved), "rounding decides it")
        fits = accuracy is Accuracy.EXACT or np.abs(result, dtype=float).max(initial=0) <= MAX_INTEGER
        require(fits, "it may overflow")
        return Expected(result)
    finite = np.isfinite(result)
    largest = float(np.abs(result).max(initial=0, where=finite))
    require(largest <= MAX_FLOAT[result.dtype.name], "it may overflow")
    tolerance = np.zeros(result.shape) if accuracy is Accuracy.EXACT else rounding_of(result, accuracy)
    if moved:
        others = np.array(moved, float)
        require((finite | (others == result) | (np.isnan(others) & np.isnan(result))).all(), "rounding decides it")
        tolerance = tolerance + np.abs(others - result).max(axis=0)
    tolerance = np.where(finite, tolerance, 0)
    require(tolerance.max(initial=0) <= 0.03 * max(largest, 0.1), "it is ill-conditioned")
    return Expected(result, tolerance if tolerance.any() else None)


def evaluate(session: Session, operands: Sequence[Expected], accuracy: Accuracy, data_count: int) -> list[Expected]:
    """Operands after the first `data_count` are parameters such as scales, which the op takes as they are."""

    def run(arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        try:
            return list(session.run(dict(zip(session.inputs, arrays))).values())
        except RuntimeFailure as failure:
            raise Rejected(str(failure)) from None

    results = run([operand.array for operand in operands])
    if any(np.isinf(result).any() for result in results):
        finite = [np.where(np.isinf(x.array), np.ones_like(x.array), x.array) for x in operands]
        require(not any(np.isinf(result).any() for result in run(finite)), "it overflows, or meets a pole")
    copies = [moved_copies(x, i, accuracy if i < data_count else Accuracy.EXACT) for i, x in enumerate(operands)]
    runs = [
        run([x.array if moved is None else moved[direction, ...] for x, moved in zip(operands, copies)])
        for direction in range(len(DIRECTIONS) if any(moved is not None and moved.size for moved in copies) else 0)
    ]
    return [with_tolerance(result, [other[i] for other in runs], accuracy) for i, result in enumerate(results)]
