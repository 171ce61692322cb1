#include "engine/dialects/caffe2/rows/rows.h"

#include "engine/base/text.h"
#include "engine/ir/ops/compute_type.h"

namespace kerf::caffe2 {

Wire inComputeType(const Wire& x) { return cast(x, computeType(x.dtype())); }

bool isChannelsLast(const AttributeReader& op) {
    if (!op.has("order")) return false;
    const std::string order = lowercase(op.text("order"));
    require(order == "nchw" || order == "nhwc", "its order is \"{}\", which is neither NCHW nor NHWC",
            op.text("order"));
    return order == "nhwc";
}

int channelAxis(const AttributeReader& op, int rank) { return isChannelsLast(op) ? rank - 1 : 1; }

Wire toChannelsFirst(const AttributeReader& op, const Wire& x) { return isChannelsLast(op) ? moveAxis(x, -1, 1) : x; }

Wire fromChannelsFirst(const AttributeReader& op, const Wire& y) { return isChannelsLast(op) ? moveAxis(y, 1, -1) : y; }

int splitAxis(const AttributeReader& op, std::string_view name, int rank, int64_t fallback) {
    const int64_t axis = op.integer(name, fallback);
    return axis == rank ? rank : normalizeAxis(axis, rank);
}

int64_t joinAxis(const AttributeReader& op) {
    if (op.has("axis")) return op.integer("axis");
    return isChannelsLast(op) ? 3 : 1;
}

Dim sizeFrom(const Wire& scalar, std::optional<int64_t> bound) {
    const std::optional<Contents> contents = scalar.contents();
    if (!contents) return scalar.builder().symbols().fresh(bound);
    require(contents->size() == 1, "expected one number, but got {}", scalar.type());
    require(isLess(contents->front(), 0) != true, "a size of {} is negative", contents->front());
    return contents->front();
}

Dim countOf(const Wire& ids) {
    return ids.dim(0) == 0 ? Dim(0) : sizeFrom(reduce(Reduce::Kind::Max, ids, {0}, false) + 1.0);
}

Wire perRow(const Wire& vector, const Wire& x) {
    return alongAxis(reshape(vector, {vector.type().elements()}), 0, x.rank());
}

Wire rowsLike(const Wire& x, const Dim& count, const Wire& value) {
    return expand(value, joined({{count}, dimsOf(x, 1, x.rank())}));
}

Wire zeroRows(const Wire& x, const Dim& count) { return rowsLike(x, count, scalarLike(x, 0)); }

Wire mergedRows(const Wire& x) { return reshape(x, joined({{x.dim(0) * x.dim(1)}, dimsOf(x, 2, x.rank())})); }

Wire meanFrom(const Wire& sums, const Wire& counts) {
    return sums / perRow(apply(Fn::Max, cast(counts, sums.dtype()), 1.0), sums);
}

Wire scatterRows(const Wire& target, const Wire& indices, const Wire& rows, Scatter::Combine combine) {
    return target.builder().add(Scatter{0, combine}, {target, perRow(indices, rows), rows});
}

int64_t broadcastAxis(const AttributeReader& op, const Wire& a, const Wire& b) {
    int64_t axis = op.integer("axis", -1);
    if (const std::string letter = op.text("axis_str", ""); !letter.empty()) {
        axis = int64_t(op.text("order", "NCHW").find(letter));
        require(axis >= 0, "its axis_str \"{}\" is no letter of its order", letter);
    }
    return axis == -1 ? a.rank() - b.rank() : axis;
}

Wire broadcastOperand(const AttributeReader& op, const Wire& a, const Wire& b) {
    if (!op.flag("broadcast")) return b;
    if (b.type().elements() == 1) return b.rank() > a.rank() ? reshape(b, {}) : b;
    const int64_t axis = broadcastAxis(op, a, b);
    require(axis >= 0 && axis <= a.rank() - b.rank(), "{} does not fit into {} at axis {}", b.shape(), a.shape(), axis);
    Shape shape = b.shape();
    for (int i = 0; i < b.rank(); ++i) {
        require(shape[i] == 1 || mayEqual(shape[i], a.dim(axis + i)), "{} does not match {} at axis {}", b.shape(),
                a.shape(), axis);
    }
    shape.resize(a.rank() - axis, 1);
    return reshape(b, shape);
}

void assumePerChannel(Assumptions& op) {
    assumeSameType(op);
    const TensorType* x = op.input(0);
    if (!x || x->rank() < 2) return;
    const TensorType vector{x->dtype, {x->shape[channelAxis(op, x->rank())]}};
    for (size_t index = 1; index < op.node().inputs.size(); ++index) op.assumeInput(int(index), vector);
}

void assumeAllAlike(Assumptions& op) {
    const int count = int(op.node().inputs.size());
    const TensorType* known = op.output(0);
    for (int index = 0; index < count; ++index) known = op.input(index) ? op.input(index) : known;
    if (!known) return;
    const TensorType type = *known;
    for (int index = 0; index < count; ++index) op.assumeInput(index, type);
}

}  // namespace kerf::caffe2
