"""Compares what `kerf inspect --json` infers, and what a written file declares, with real tensors."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx
from tensors import shape_difference

SYMBOL = re.compile(r'"[^"]*"|[?A-Za-z_]\w*(?![\w(])')
FUNCTIONS = {"min": min, "max": max, "broadcast": lambda a, b: b if a == 1 else a}


def evaluated(expression: str, sizes: dict[str, int]) -> int | None:
    """None if a symbol has no known size."""
    if not set(SYMBOL.findall(expression)) <= set(sizes):
        return None
    arithmetic = SYMBOL.sub(lambda symbol: str(sizes[symbol[0]]), expression).replace("/", "//")
    try:
        return int(eval(arithmetic, {"__builtins__": FUNCTIONS}))
    except ZeroDivisionError:
        return None


def broadcasts_a_symbol(tensors: dict[str, Any], inputs: dict[str, np.ndarray]) -> bool:
    """Whether a symbol of the inputs is 1 in one place and another size elsewhere."""
    sizes = defaultdict(set)
    for name, array in inputs.items():
        for dim, size in zip(tensors[name]["dims"], array.shape):
            sizes[dim].add(size)
    return any(isinstance(dim, str) and len(found) > 1 and 1 in found for dim, found in sizes.items())


def wrong_inferences(
    tensors: dict[str, Any], real: dict[str, np.ndarray], inputs: list[str], names_hold: bool
) -> Iterator[str]:
    """Each symbol takes the size of the first dim that it stands for. `real` lists the inputs first."""
    sizes: dict[str, int] = {}
    for name, array in real.items():
        inferred = tensors[name]
        if inferred["dims"] is None:
            continue
        if difference := shape_difference(inferred, array):
            yield f"{name} {difference}"
            continue
        for dim, size in zip(inferred["dims"], array.shape):
            if isinstance(dim, int) or not names_hold:
                continue
            if name in inputs or dim in sizes or SYMBOL.fullmatch(dim):
                claimed: int | None = sizes.setdefault(dim, size)
            else:
                claimed = evaluated(dim, sizes)
            if claimed not in (size, None):
                yield f"{name} was inferred as {inferred['dims']}, where {dim} is {claimed}, but is {array.shape}"


def wrong_declarations(graph: onnx.GraphProto, real: dict[str, Any], names_are_true: bool) -> Iterator[str]:
    sizes: dict[str, int] = {}
    for value in [*graph.input, *graph.output, *graph.value_info]:
        array, declared = real.get(value.name), value.type.tensor_type
        if not isinstance(array, np.ndarray) or not declared.HasField("shape"):
            continue
        fits = len(declared.shape.dim) == array.ndim
        for dim, size in zip(declared.shape.dim, array.shape):
            if dim.HasField("dim_value"):
                fits = fits and dim.dim_value == size
            elif dim.dim_param and names_are_true:
                fits = fits and sizes.setdefault(dim.dim_param, size) == size
        if not fits:
            yield f"declares {onnx.helper.printable_value_info(value)}, which is {array.shape}"
