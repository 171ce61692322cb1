"""How accurate each op must be, and the inputs on which it has no single right answer.

The generator never gives an op such inputs. oracle.py also rejects results that overflow, that are ill-conditioned,
or that rounding decides, as at a tie or just beside a step.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from oracle import Accuracy, Expected, require

Operands = Sequence[Expected]

EXACT = """Abs And ArgMax ArgMin BitShift BitwiseAnd BitwiseNot BitwiseOr BitwiseXor Ceil CenterCropPad Clip Compress
    Concat ConstantOfShape DepthToSpace Dropout Equal Expand EyeLike Flatten Floor Gather GatherElements GatherND
    GlobalMaxPool Greater GreaterOrEqual Hardmax Identity IsInf IsNaN Less LessOrEqual Max MaxPool Min Neg
    MaxUnpool NonMaxSuppression NonZero Not OneHot Or Pad QuantizeLinear ReduceMax ReduceMin Relu Reshape
    ReverseSequence Round Shape Sign Size Slice SpaceToDepth Split Squeeze ThresholdedRelu Tile TopK Transpose Trilu
    Unique Unsqueeze Where Xor""".split()  # noqa: SIM905
ROUNDED = """Add AveragePool Cast CastLike CumSum DequantizeLinear Div Einsum GlobalAveragePool MatMul Mean Mod Mul
    PRelu Range Reciprocal ReduceL1 ReduceL2 ReduceMean ReduceProd ReduceSum ReduceSumSquare ScatterElements ScatterND
    Sqrt Sub Sum""".split()  # noqa: SIM905
ACCURACY = dict.fromkeys(EXACT, Accuracy.EXACT) | dict.fromkeys(ROUNDED, Accuracy.ROUNDED)
# Float operands after these many set shapes or exponents, where the least change gives another result.
DATA_OPERANDS = {"Pow": 1, "Resize": 1, "Upsample": 1, "Range": 0, "Mod": 0, "GridSample": 1, "RoiAlign": 1}


def accuracy_of(op: str) -> Accuracy:
    return ACCURACY.get(op, Accuracy.APPROXIMATE)


def has_nan(operands: Operands) -> bool:
    return any(x.array.dtype.kind == "f" and np.isnan(x.array).any() for x in operands)


def has_nan_in_float64(operands: Operands) -> bool:
    return operands[0].array.dtype == "float64" and has_nan_or_inf(operands)


def has_nan_or_inf(operands: Operands) -> bool:
    return any(x.array.dtype.kind == "f" and not np.isfinite(x.array).all() for x in operands)


def is_rounded(operands: Operands) -> bool:
    return any(x.tolerance is not None for x in operands)


def is_large(operands: Operands) -> bool:
    return bool(np.abs(operands[0].array).max(initial=0) > 10)


def is_last_large(operands: Operands) -> bool:
    return is_large(operands[-1:])


def is_empty(operands: Operands) -> bool:
    return any(x.array.size == 0 for x in operands)


def has_empty_image(operands: Operands) -> bool:
    return 0 in operands[0].array.shape[1:]


def divides_by_zero(operands: Operands) -> bool:
    return not operands[-1].array.all()


def has_zero_base(operands: Operands) -> bool:
    return not operands[0].array.all() and bool((operands[1].array < 0).any())


UNDEFINED: list[tuple[str, Callable[[Operands], bool], str]] = [
    (
        "NaN has no place in an order",
        has_nan,
        "ArgMax ArgMin GlobalMaxPool Hardmax MaxPool NonMaxSuppression ReduceMax ReduceMin Sign TopK Unique",
    ),
    (
        "NaN and inf have no integer",
        has_nan_or_inf,
        "QuantizeLinear",
    ),
    (
        "the formula is free, and with it where inf becomes NaN",
        has_nan_or_inf,
        "Attention DFT Det GRU GroupQueryAttention STFT GridSample GroupNormalization InstanceNormalization "
        "LRN LSTM LayerNormalization MeanVarianceNormalization MultiHeadAttention RNN Resize RoiAlign "
        "SkipLayerNormalization Upsample",
    ),
    ("equality depends on the last bit", is_rounded, "Equal Mod NonZero Unique"),
    ("a zero's sign is free, and integers cannot be divided by it", divides_by_zero, "Div Mod Reciprocal"),
    ("ONNX Runtime turns NaN into a number in float64, against the spec", has_nan_in_float64, "LogSoftmax"),
    ("a transform is accurate only beside its largest element", is_large, "DFT STFT"),
    ("ONNX Runtime passes over NaN beside inf, against the formula", has_nan, "ReduceLogSumExp"),
    ("ONNX Runtime keeps a running sum, which an outlier spoils", is_large, "LRN"),
    ("ONNX Runtime rounds a position far outside the image", is_last_large, "GridSample"),
    ("ONNX Runtime crashes", is_empty, "Einsum"),
    ("a zero's sign is free", has_zero_base, "Pow"),
    (
        "only the batch of an image may be empty",
        has_empty_image,
        "AveragePool Conv ConvTranspose GlobalAveragePool GlobalLpPool GlobalMaxPool GridSample GroupNormalization "
        "InstanceNormalization LpPool MaxPool Resize Upsample",
    ),
]
RULES: dict[str, list[tuple[str, Callable[[Operands], bool]]]] = {}
for reason, applies, ops in UNDEFINED:
    for name in ops.split():
        RULES.setdefault(name, []).append((reason, applies))


def require_defined(op: str, operands: Operands) -> None:
    for reason, applies in RULES.get(op, []):
        require(not applies(operands), reason)


def require_castable(operand: Expected, to: np.dtype) -> None:
    """A float must lie in the range of the integers that it becomes."""
    if operand.array.dtype.kind != "f" or to.kind == "f":
        return
    if to.kind == "b":
        return require(operand.tolerance is None, "equality depends on the last bit")
    values = operand.array.astype(float)
    require(((values >= np.iinfo(to).min) & (values < np.iinfo(to).max)).all(), "it is out of range")
