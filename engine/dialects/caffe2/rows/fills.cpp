#include "engine/dialects/caffe2/data_types.h"
#include "engine/dialects/caffe2/records.h"
#include "engine/dialects/caffe2/rows/rows.h"
#include "engine/ir/ops/sources.h"

namespace kerf::caffe2 {
namespace {

/// From `shape`, or from the first input's shape or elements with `extra_shape` after them.
Shape fillShape(const NodeReader& op) {
    Shape shape = !op.hasInput(0)             ? toShape(op.integers("shape"))
                  : op.flag("input_as_shape") ? op.inputDims(0)
                                              : op.input(0).shape();
    for (const int64_t dim : op.integers("extra_shape")) shape.emplace_back(dim);
    require(std::ranges::none_of(shape, [](const Dim& dim) { return isLess(dim, 0) == true; }),
            "its shape {} is negative", shape);
    return shape;
}

bool holdsIntegers(const Attribute* attribute) {
    return attribute && (attribute->as<int64_t>() || (attribute->as<Ints>() && !attribute->as<Ints>()->empty()));
}

Tensor listedValues(const NodeReader& op) {
    const Attribute* values = op.attribute("values");
    const std::string* bytes = values ? values->as<std::string>() : nullptr;
    if (const auto* texts = values ? values->as<std::vector<std::string>>() : nullptr) bytes = &texts->front();
    if (bytes) return Tensor::fromBytes(DType::UInt8, {int64_t(bytes->size())}, bytes->data(), bytes->size());
    return holdsIntegers(values) ? Tensor::of(op.integers("values")) : Tensor::of(op.reals("values"));
}

void lowerGivenFill(NodeReader& op) {
    const Attribute* attribute = op.attribute("values");
    const WeightPtr* weight = attribute ? attribute->as<WeightPtr>() : nullptr;
    TensorType type{givenFillType(op.node().type), fillShape(op)};
    if (type.dtype == DType::String) return op.setOutputTypesOnly({type});
    if (op.node().type == "GivenTensorFill") {
        type.dtype = dtypeFromCode(op.integer("dtype", codeOf(holdsIntegers(attribute) ? DType::Int32 : type.dtype)));
        require(elementSize(type.dtype) > 0, "Kerf cannot fill a tensor of {}", type.dtype);
    }
    if (op.node().type.starts_with("Int8"))
        type.quantization = quantizationFrom(op.real("Y_scale", 1), double(op.integer("Y_zero_point", 0)));

    const Wire values = weight ? op.builder().weight(*weight) : op.builder().constant(listedValues(op));
    require(mayEqual(values.type().elements(), type.elements()), "it holds {} values, but its shape is {}",
            values.type().elements(), type.shape);
    const Wire shaped = reshape(values, type.shape);
    op.setOutput(shaped.type() == type ? shaped : op.add(Cast{type.dtype, type.quantization}, {shaped}));
}

/// `value`, of the type that `dtype` names. Without that, an integer is an int64.
Wire fillValue(const NodeReader& op) {
    const bool isWhole = holdsIntegers(op.attribute("value"));
    const DType type = dtypeFromCode(op.integer("dtype", codeOf(isWhole ? DType::Int64 : DType::Float32)));
    require(elementSize(type) > 0, "Kerf cannot fill a tensor of {}", type);
    if (op.hasInput(1)) return reshape(op.input(1), {});
    const Tensor value = isWhole ? Tensor::of<int64_t>({}, {op.integer("value")}) : Tensor::scalar(op.real("value", 0));
    return op.builder().constant(value.cast(type));
}

void lowerDiagonalFill(NodeReader& op) {
    const Shape shape = fillShape(op);
    require(shape.size() >= 2, "its shape {} has no diagonal", shape);
    // Caffe2 steps through the elements, so the diagonal of a tall matrix starts again below.
    Dim step = 1;
    for (size_t axis = 1; axis < shape.size(); ++axis) step = step * shape[axis] + 1;
    const Wire offsets = apply(Fn::Mod, iota(op.builder(), product(shape)), dimScalar(op.builder(), step));
    const Wire value = fillValue(op);
    op.setOutput(reshape(where(apply(Fn::Equal, offsets, 0.0), value, scalarLike(value, 0)), shape));
}

Wire draw(const NodeReader& op, const Shape& shape, bool normal) {
    return op.add(Random{shape, normal, randomSeedOf(op.owner(), op.node())});
}

/// In [min, max). The ends are inputs, or else attributes.
Wire uniform(const NodeReader& op) {
    const Wire draws = draw(op, fillShape(op), false);
    if (op.inputCount() < 3) return draws * (double(op.real("max", 1)) - op.real("min", 0)) + op.real("min", 0);
    const Wire low = reshape(cast(op.input(1), DType::Float32), {});
    return draws * (reshape(cast(op.input(2), DType::Float32), {}) - low) + low;
}

/// In float64, since float32 would round large ends, and draws past them.
void lowerUniformIntFill(NodeReader& op) {
    const auto end = [&](int input, std::string_view name, int64_t fallback) {
        return op.inputCount() < 3 ? op.builder().scalar(double(op.integer(name, fallback)), DType::Float64)
                                   : reshape(cast(op.input(input), DType::Float64), {});
    };
    const Wire low = end(1, "min", 0);
    const Wire draws = cast(draw(op, fillShape(op), false), DType::Float64);
    op.setOutput(cast(apply(Fn::Floor, draws * (end(2, "max", 1) + 1.0 - low)) + low, DType::Int32));
}

/// sqrt(gain / fan), where the fan counts the elements without those of one axis.
Wire scaleByFan(const NodeReader& op, Shape shape, size_t axis, double gain) {
    require(axis < shape.size(), "its shape {} has too few dims", shape);
    shape[axis] = 1;
    return apply(Fn::Sqrt, gain / dimScalar(op.builder(), product(shape), DType::Float32));
}

void lowerXavierFill(NodeReader& op) {
    const Shape shape = fillShape(op);
    op.setOutput((draw(op, shape, false) - 0.5) * scaleByFan(op, shape, 0, 12));
}

void lowerMsraFill(NodeReader& op) {
    const Shape shape = fillShape(op);
    op.setOutput(draw(op, shape, true) * scaleByFan(op, shape, 1, 2));
}

void lowerRange(NodeReader& op) {
    const bool hasStart = op.inputCount() > 1;
    const Wire stop = reshape(op.input(hasStart ? 1 : 0), {});
    const Wire start = hasStart ? reshape(op.input(0), {}) : scalarLike(stop, 0);
    const Wire step = op.hasInput(2) ? reshape(op.input(2), {}) : scalarLike(stop, 1);
    const Wire distance = stop - start;
    Wire count = distance;
    if (isFloat(stop.dtype())) {
        count = cast(apply(Fn::Ceil, distance / step), DType::Int64);
    } else if (op.hasInput(2)) {
        // Caffe2 rounds up only when it counts upwards: 5 to -2 by -3 ends at 2.
        const Wire whole = distance / step;
        count = whole + cast(apply(Fn::Less, whole * step, distance), whole.dtype());
    }
    op.setOutput(cast(iota(op.builder(), sizeFrom(apply(Fn::Max, count, 0.0))), stop.dtype()) * step + start);
}

using OpKind::Constant;
constexpr std::string_view given = " -> Y";
constexpr std::string_view shaped = "like -> Y";

constexpr OpDefinition rows[] = {
    {"GivenTensorFill", Constant, given, "A stored float32 tensor", lowerGivenFill},
    {"GivenTensorDoubleFill", Constant, given, "A stored float64 tensor", lowerGivenFill},
    {"GivenTensorFp16Fill", Constant, given, "A stored float16 tensor", lowerGivenFill},
    {"GivenTensorBoolFill", Constant, given, "A stored bool tensor", lowerGivenFill},
    {"GivenTensorInt16Fill", Constant, given, "A stored int16 tensor", lowerGivenFill},
    {"GivenTensorIntFill", Constant, given, "A stored int32 tensor", lowerGivenFill},
    {"GivenTensorInt64Fill", Constant, given, "A stored int64 tensor", lowerGivenFill},
    {"GivenTensorStringFill", Constant, given, "A stored tensor of strings (shapes only)", lowerGivenFill},
    {"GivenTensorByteStringToUInt8Fill", Constant, given, "A stored uint8 tensor", lowerGivenFill},
    {"Int8GivenTensorFill", Constant, given, "A stored quantized uint8 tensor", lowerGivenFill},
    {"Int8GivenIntTensorFill", Constant, given, "A stored quantized int32 tensor", lowerGivenFill},
    {"ConstantFill", Constant, "like, value -> Y", "A tensor of one value",
     [](NodeReader& op) { op.setOutput(expand(fillValue(op), fillShape(op))); }},
    {"Float16ConstantFill", Constant, given, "A float16 tensor of one value",
     [](NodeReader& op) { op.setOutput(filled(op.builder(), fillShape(op), op.real("value", 0), DType::Float16)); }},
    {"DiagonalFill", Constant, shaped, "A tensor with one value on its diagonal", lowerDiagonalFill},
    {"UniformFill", Constant, "like, min, max -> Y", "Uniform random numbers",
     [](NodeReader& op) { op.setOutput(uniform(op)); }},
    {"Float16UniformFill", Constant, given, "Uniform random float16 numbers",
     [](NodeReader& op) { op.setOutput(cast(uniform(op), DType::Float16)); }},
    {"UniformIntFill", Constant, "like, min, max -> Y", "Uniform random integers, both ends included",
     lowerUniformIntFill},
    {"GaussianFill", Constant, shaped, "Normal random numbers",
     [](NodeReader& op) { op.setOutput(draw(op, fillShape(op), true) * op.real("std", 1) + op.real("mean", 0)); }},
    {"XavierFill", Constant, shaped, "Uniform random weights, scaled by the fan-in", lowerXavierFill},
    {"MSRAFill", Constant, shaped, "Normal random weights, scaled by the fan-out", lowerMsraFill},
    {"Range", Constant, "start, stop, step -> Y", "Evenly spaced numbers", lowerRange},
    {"RangeFill", Constant, shaped, "0, 1, 2 and so on, as float32",
     [](NodeReader& op) {
         const Shape shape = fillShape(op);
         op.setOutput(reshape(cast(iota(op.builder(), product(shape)), DType::Float32), shape));
     }},
};

}  // namespace

Rows fillRows() { return rows; }

}  // namespace kerf::caffe2
