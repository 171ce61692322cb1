#include "engine/dialects/caffe2/node_emitter.h"

#include "engine/dialects/caffe2/data_types.h"
#include "engine/dialects/caffe2/dialect.h"

namespace kerf::caffe2 {
namespace {

class Caffe2Emitter final : public NodeEmitter {
public:
    using NodeEmitter::NodeEmitter;

    ValueId copy(ValueId x) override { return add("Copy", {x}); }

    ValueId cast(ValueId x, DType from, DType to) override {
        // Caffe2's Cast has no float16 on the CPU.
        if (from == DType::Float16) return to == DType::Float32 ? add("HalfToFloat", {x}) : noValue;
        if (to == DType::Float16) return from == DType::Float32 ? add("FloatToHalf", {x}) : noValue;
        return codeOf(to) == 0 ? noValue : add("Cast", {x}, {{"to", int64_t{codeOf(to)}}});
    }

    ValueId transpose(ValueId x, const Ints& perm) override { return add("Transpose", {x}, {{"axes", perm}}); }

    Values split(ValueId x, int axis, const Ints& sizes) override {
        return addAll({.type = "Split", .inputs = {x}, .attributes = {{"axis", int64_t{axis}}, {"split", sizes}}},
                      int(sizes.size()));
    }

    ValueId linear(const MatMul& op, ValueId a, ValueId b, ValueId bias, bool isRow) override {
        return op.transposeA || !isRow ? noValue : add(op.transposeB ? "FC" : "FCTransposed", {a, b, bias});
    }

    ValueId normalize(const Normalize& op, ValueId x, ValueId scale, ValueId bias) override {
        if (!op.centered || bias == noValue) return noValue;
        const Attributes attributes{
            {"axis", int64_t{op.axis}}, {"epsilon", op.epsilon}, {"elementwise_affine", int64_t{1}}};
        return addAll({.type = "LayerNorm", .inputs = {x, scale, bias}, .attributes = attributes}, 3)[0];
    }

    ValueId activation(Activation kind, ValueId x) override {
        switch (kind) {
        case Activation::Gelu: return add("Gelu", {x});
        case Activation::GeluTanh: return add("Gelu", {x}, {{"fast_gelu", int64_t{1}}});
        case Activation::Swish: return add("Swish", {x});
        case Activation::HardSwish: break;
        }
        return noValue;
    }

    bool flipOperand(Node& node, int index, int rank) override {
        const bool takesMatrices =
            node.type == "MatMul" && rank == 2 && !node.attribute("axis_a") && !node.attribute("axis_b");
        if (!takesMatrices && node.type != "BatchMatMul") return false;
        flip(node, index == 0 ? "trans_a" : "trans_b");
        return true;
    }

    void setPads(Node& node, const Ints& pads) override {
        eraseAttributes(node, {"legacy_pad", "pad", "pad_t", "pad_l", "pad_b", "pad_r"});
        putAttribute(node, "pads", pads);
    }

private:
    void bind(Node& node) const override { node.row = dialect().findOp("", node.type); }

    bool broadcasts() const override { return true; }

    ValueId reshapeTo(ValueId x, const Ints& dims) override {
        return addAll({.type = "Reshape", .inputs = {x}, .attributes = {{"shape", dims}}}, 2)[0];
    }

    ValueId squeeze(ValueId x, const Ints& axes, bool inserts) override {
        return add(inserts ? "ExpandDims" : "Squeeze", {x}, {{"dims", axes}});
    }

    /// Caffe2 slices one axis at a time, and its -1 is the end itself.
    ValueId sliceRanges(ValueId x, int rank, const std::vector<Range>& ranges) override {
        if (ranges.size() > 1 || ranges[0].step != 1) return noValue;
        const auto position = [](int64_t index) { return index < 0 ? index - 1 : index; };
        Ints starts(rank, 0);
        Ints ends(rank, -1);
        starts[ranges[0].axis] = position(ranges[0].start);
        if (ranges[0].end) ends[ranges[0].axis] = position(*ranges[0].end);
        return add("Slice", {x}, {{"starts", starts}, {"ends", ends}});
    }
};

}  // namespace

std::unique_ptr<NodeEmitter> makeEmitter(Graph& graph) { return std::make_unique<Caffe2Emitter>(graph); }

}  // namespace kerf::caffe2
