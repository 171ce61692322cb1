#include "engine/dialects/onnx/rows/rows.h"

namespace kerf::onnx {
namespace {

/// The list under the first of PREFIX_int64s, PREFIX_floats and PREFIX_tensor that the node has.
Wire tableOf(const NodeReader& op, const std::string& prefix) {
    if (op.has(prefix + "_int64s")) return op.builder().constant(Tensor::of(op.integers(prefix + "_int64s")));
    if (op.has(prefix + "_floats")) return floatList(op, prefix + "_floats");
    const WeightPtr tensor = op.tensor(prefix + "_tensor");
    require(tensor && tensor->type().dtype != DType::String, "Kerf does not compute on strings");
    return op.builder().weight(tensor);
}

/// Equal, where NaN also equals NaN.
Wire matches(const Wire& a, const Wire& b) {
    const Wire isEqual = apply(Fn::Equal, a, b);
    if (!isFloat(a.dtype())) return isEqual;
    const Wire isMissing = apply(Fn::IsNaN, a);
    return apply(Fn::Or, isEqual, apply(Fn::And, isMissing, apply(Fn::IsNaN, b)));
}

/// The input of an op that gives Float32. Float64 is rounded only after the arithmetic.
Wire realFeatures(const NodeReader& op) {
    return op.input(0).dtype() == DType::Float64 ? op.input(0) : cast(op.input(0), DType::Float32);
}

void lowerArrayFeatureExtractor(NodeReader& op) {
    const Wire picked = gather(op.input(0), reshape(op.input(1), {-1}), -1);
    op.setOutput(picked.rank() == 1 ? unsqueeze(picked, {0}) : picked);
}

void lowerBinarizer(NodeReader& op) {
    const Wire x = op.input(0);
    const Wire real = isFloat(x.dtype()) ? x : cast(x, DType::Float64);
    op.setOutput(cast(isAbove(real, op.real("threshold", 0)), x.dtype()));
}

void lowerFeatureVectorizer(NodeReader& op) {
    const Ints widths = op.integers("inputdimensions");
    require(widths.size() == op.inputCount(), "it has {} inputs and {} widths", op.inputCount(), widths.size());
    Wires parts;
    for (int i = 0; i < op.inputCount(); ++i) {
        const Wire x = flatten(cast(op.input(i), DType::Float32), op.input(i).rank() > 1 ? 1 : 0);
        parts.push_back(padAxis(x, 1, 0, widths[i] - x.dim(1)));
    }
    op.setOutput(concat(parts, 1));
}

void lowerImputer(NodeReader& op) {
    ignore(op, {"replaced_value_float", "replaced_value_int64"});
    const Wire x = op.input(0);
    const Wire missing = isFloat(x.dtype()) ? scalarLike(x, op.real("replaced_value_float", 0))
                                            : integerLike(x, op.integer("replaced_value_int64", 0));
    const Wire isMissing = matches(x, missing);
    op.setOutput(where(isMissing, cast(tableOf(op, "imputed_value"), x.dtype()), x));
}

void lowerLabelEncoder(NodeReader& op) {
    ignore(op, {"default_string", "default_int64", "default_float"});
    const Wire keys = tableOf(op, "keys");
    const Wire values = tableOf(op, "values");
    require(mayEqual(keys.dim(0), values.dim(0)), "it has the keys {} and the values {}", keys.type(), values.type());
    const Wire fallback = op.has("default_tensor")  ? op.builder().weight(op.tensor("default_tensor"))
                          : isFloat(values.dtype()) ? scalarLike(values, op.real("default_float", -0.0F))
                                                    : integerLike(values, op.integer("default_int64", -1));
    // Counted from 1, so that 0 means no key. The last of equal keys wins.
    const Wire hits = cast(matches(unsqueeze(op.input(0), {-1}), keys), DType::Int64);
    const Wire numbers = reduce(Reduce::Kind::Max, hits * (iota(op.builder(), keys.dim(0)) + 1), {-1}, false);
    op.setOutput(gather(concat({reshape(fallback, {1}), values}, 0), numbers, 0));
}

void lowerNormalizer(NodeReader& op) {
    const Wire x = realFeatures(op);
    const int kind = choice(op, "norm", {"MAX", "L1", "L2"});
    const Wire norm = kind == 0   ? reduce(Reduce::Kind::Max, x, {-1}, true)
                      : kind == 1 ? reduce(Reduce::Kind::Sum, apply(Fn::Abs, x), {-1}, true)
                                  : apply(Fn::Sqrt, reduce(Reduce::Kind::Sum, x * x, {-1}, true));
    op.setOutput(cast(x / where(apply(Fn::Equal, norm, 0), scalarLike(x, 1), norm), DType::Float32));
}

void lowerOneHotEncoder(NodeReader& op) {
    const Wire categories = tableOf(op, "cats");
    const Wire hits = apply(Fn::Equal, unsqueeze(cast(op.input(0), DType::Int64), {-1}), categories);
    const Wire y = cast(hits, DType::Float32);
    if (op.flag("zeros", true)) return op.setOutput(y);
    // A value of no category must be an error, so it looks up a factor that is not there.
    const Wire misses = 1 - reduce(Reduce::Kind::Max, cast(hits, DType::Int64), {-1}, true);
    op.setOutput(y * gather(filled(op.builder(), {1}, 1, DType::Float32), misses, 0));
}

void lowerScaler(NodeReader& op) {
    const Wire x = realFeatures(op);
    const Wire shifted = x - cast(floatList(op, "offset"), x.dtype());
    op.setOutput(cast(scaleAndShift(shifted, floatList(op, "scale"), {}), DType::Float32));
}

/// A copy, and an op of its own so that nothing takes ZipMap for one that may be dropped.
struct LabelColumns {
    static constexpr std::string_view name = "LabelColumns";

    TensorType infer(TypeSpan inputs) const { return inputs[0]; }
    void run(Inputs inputs, Outputs outputs) const { outputs[0].assign(inputs[0]); }
};

void lowerZipMap(NodeReader& op) {
    ignore(op, {"classlabels_int64s", "classlabels_strings"});
    op.setOutput(op.add(LabelColumns{}, {op.input(0)}));
}

constexpr OpKind math = OpKind::Math;
constexpr std::string_view unary = "X -> Y";

constexpr OpDefinition rows[] = {
    {"ArrayFeatureExtractor", OpKind::Lookup, "X, Y -> Z", "Takes features by index.", lowerArrayFeatureExtractor},
    {"Binarizer", math, unary, "1 above a threshold, and else 0.", lowerBinarizer},
    {"FeatureVectorizer", OpKind::Shape, "X... -> Y", "Joins features into one matrix.", lowerFeatureVectorizer},
    {"Imputer", math, unary, "Replaces missing values.", lowerImputer},
    {"LabelEncoder", OpKind::Lookup, unary, "Maps numbers to numbers by a table.", lowerLabelEncoder},
    {"Normalizer", OpKind::Normalization, unary, "Divides each row by its norm.", lowerNormalizer},
    {"OneHotEncoder", OpKind::Lookup, unary, "Turns integer categories into one-hot vectors.", lowerOneHotEncoder},
    {"Scaler", OpKind::Normalization, unary, "(x - offset) * scale.", lowerScaler},
    {"ZipMap", OpKind::Shape, "X -> Z", "Pairs scores with labels; Kerf gives the matrix, a column for each label.",
     lowerZipMap},
};

}  // namespace

Rows featureRows() { return rows; }

}  // namespace kerf::onnx
