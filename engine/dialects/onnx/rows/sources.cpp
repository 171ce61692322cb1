#include "engine/ir/ops/sources.h"

#include "engine/base/limits.h"
#include "engine/dialects/onnx/rows/rows.h"
#include "engine/ir/ops/cumulative.h"

namespace kerf::onnx {
namespace {

void lowerConstant(NodeReader& op) {
    Builder& builder = op.builder();
    for (const char* name : {"value", "sparse_value"}) {
        if (op.has(name)) return op.setOutput(builder.weight(op.tensor(name)));
    }
    if (op.has("value_float")) return op.setOutput(builder.scalar(op.real("value_float"), DType::Float32));
    if (op.has("value_int")) return op.setOutput(builder.constant(Tensor::of({}, Ints{op.integer("value_int")})));
    if (op.has("value_floats")) return op.setOutput(builder.constant(Tensor::of(op.reals("value_floats"))));
    if (op.has("value_ints")) return op.setOutput(builder.constant(Tensor::of(op.integers("value_ints"))));
    if (op.has("value_string")) return op.setOutputTypesOnly({{DType::String}});
    require(op.has("value_strings"), "it has no value");
    op.setOutputTypesOnly({{DType::String, {int64_t(op.texts("value_strings").size())}}});
}

void lowerConstantOfShape(NodeReader& op) {
    const WeightPtr value = op.tensor("value");
    const Wire element = value ? reshape(op.builder().weight(value), {}) : op.builder().scalar(0, DType::Float32);
    op.setOutput(expand(element, op.inputDims(0)));
}

void lowerShape(NodeReader& op) {
    const int rank = op.input(0).rank();
    const auto position = [&](int64_t index) {
        return int(std::clamp<int64_t>(index < 0 ? index + rank : index, 0, rank));
    };
    const int start = position(op.integer("start", 0));
    const int end = std::max(start, position(op.integer("end", rank)));
    op.setOutput(dimValues(op.builder(), dimsOf(op.input(0), start, end)));
}

Dim rangeLength(const NodeReader& op) {
    if (isFloat(op.input(0).dtype())) {
        const std::optional<Tensor> start = op.input(0).value(), limit = op.input(1).value(),
                                    delta = op.input(2).value();
        if (start && limit && delta) {
            const double count = std::ceil((limit->item() - start->item()) / delta->item());
            require(count < double(limits::tensorBytes), "a range in steps of {} does not end", delta->item());
            return int64_t(std::max(count, 0.0));
        }
    }
    const std::optional<Contents> start = op.input(0).contents(), limit = op.input(1).contents();
    const std::optional<Contents> delta = op.input(2).contents();
    if (!start || !limit || !delta) return op.builder().symbols().fresh();
    const Dim& step = delta->front();
    require(step != 0, "a range in steps of 0 does not end");
    const Dim span = limit->front() - start->front();
    return max(isLess(step, 0).value_or(false) ? ceilDiv(-span, -step) : ceilDiv(span, step), 0);
}

void lowerRange(NodeReader& op) {
    ignore(op, {"stash_type"});
    const auto number = [&](int index) { return widened(reshape(op.input(index), {})); };
    const Wire start = number(0);
    const Wire delta = number(2);
    require(mayEqual(op.input(1).type().elements(), 1), "the limit must be one number, not {}", op.input(1).type());
    op.setOutput(cast(cast(iota(op.builder(), rangeLength(op)), start.dtype()) * delta + start, op.input(0).dtype()));
}

/// For each element of a matrix, its column less its row.
Wire diagonalNumbers(const Wire& x) {
    return iota(x.builder(), x.dim(-1)) - unsqueeze(iota(x.builder(), x.dim(-2)), {1});
}

void lowerEyeLike(NodeReader& op) {
    requireRank(op.input(0), 2, "the input");
    const Wire isOnDiagonal = apply(Fn::Equal, diagonalNumbers(op.input(0)), double(op.integer("k", 0)));
    op.setOutput(cast(isOnDiagonal, dtypeAttribute(op, "dtype", op.input(0).dtype())));
}

void lowerTrilu(NodeReader& op) {
    const Wire x = op.input(0);
    const Wire k = scalarInput(op, 1, 0, DType::Int64);
    const Wire diagonals = diagonalNumbers(x);
    const Wire keep =
        op.flag("upper", true) ? apply(Fn::LessOrEqual, k, diagonals) : apply(Fn::LessOrEqual, diagonals, k);
    op.setOutput(where(keep, x, scalarLike(x, 0)));
}

Wire draw(const NodeReader& op, const Shape& shape, bool normal) {
    const uint64_t seed = op.has("seed") ? std::hash<float>()(op.real("seed")) : op.seed();
    return op.add(Random{shape, normal, seed});
}

template <bool normal, bool likeInput>
void lowerRandom(NodeReader& op) {
    const Wire unit = draw(op, likeInput ? op.input(0).shape() : toShape(op.integers("shape")), normal);
    const float offset = op.real(normal ? "mean" : "low", 0);
    const float scale = normal ? op.real("scale", 1) : op.real("high", 1) - offset;
    const DType dtype = dtypeAttribute(op, "dtype", likeInput ? op.input(0).dtype() : DType::Float32);
    op.setOutput(cast(unit * scale + offset, dtype));
}

void lowerBernoulli(NodeReader& op) {
    const Wire chance = op.input(0);
    const Wire isHit = apply(Fn::Less, draw(op, chance.shape(), false), cast(chance, DType::Float32));
    op.setOutput(cast(isHit, dtypeAttribute(op, "dtype", chance.dtype())));
}

void lowerMultinomial(NodeReader& op) {
    const Wire logs = cast(op.input(0), DType::Float32);
    requireRank(logs, 2, "the input");
    // A sample is the last class whose share starts at or before the number drawn.
    const Wire starts = unsqueeze(op.add(Cumulative{1, true}, {softmax(logs, 1)}), {1});
    const Wire drawn = draw(op, {logs.dim(0), op.integer("sample_size", 1), 1}, false);
    const Wire passed =
        reduce(Reduce::Kind::Sum, cast(apply(Fn::LessOrEqual, starts, drawn), DType::Int64), {2}, false);
    op.setOutput(cast(passed - 1, dtypeAttribute(op, "dtype", DType::Int32)));
}

constexpr OpKind constant = OpKind::Constant;

constexpr OpDefinition rows[] = {
    {"Bernoulli", OpKind::Math, "input -> output", "Draws 1 with the given chances, and else 0.", lowerBernoulli},
    {"Constant", constant, "-> output", "A tensor stored in the op.", lowerConstant},
    {"ConstantOfShape", constant, "shape -> output", "A tensor of one value.", lowerConstantOfShape},
    {"EyeLike", constant, "input -> output", "A matrix with ones on one diagonal.", lowerEyeLike},
    {"Multinomial", OpKind::Math, "input -> output", "Draws classes by their log-probabilities.", lowerMultinomial},
    {"RandomNormal", constant, "-> output", "Normally distributed numbers.", lowerRandom<true, false>},
    {"RandomNormalLike", constant, "input -> output", "Normally distributed numbers in the shape of the input.",
     lowerRandom<true, true>},
    {"RandomUniform", constant, "-> output", "Uniformly distributed numbers.", lowerRandom<false, false>},
    {"RandomUniformLike", constant, "input -> output", "Uniformly distributed numbers in the shape of the input.",
     lowerRandom<false, true>},
    {"Range", constant, "start, limit, delta -> output", "Evenly spaced numbers.", lowerRange},
    {"Shape", OpKind::Shape, "data -> shape", "The dims of a tensor.", lowerShape},
    {"Size", OpKind::Shape, "data -> size", "The number of elements.",
     [](NodeReader& op) { op.setOutput(dimScalar(op.builder(), op.input(0).type().elements())); }},
    {"Trilu", OpKind::Math, "input, k -> output", "Keeps the upper or lower triangle of each matrix.", lowerTrilu},
};

}  // namespace

Rows sourceRows() { return rows; }

}  // namespace kerf::onnx
