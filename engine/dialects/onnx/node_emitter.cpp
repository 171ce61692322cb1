#include "engine/dialects/onnx/node_emitter.h"

#include <limits>

#include "engine/dialects/onnx/dialect.h"

namespace kerf::onnx {
namespace {

class OnnxEmitter final : public NodeEmitter {
public:
    OnnxEmitter(Graph& graph, int opset) : NodeEmitter(graph), m_opset(opset) {}

    ValueId copy(ValueId x) override { return add("Identity", {x}); }

    ValueId cast(ValueId x, DType /*from*/, DType to) override { return since(6, "Cast", {x}, {{"to", int64_t(to)}}); }

    ValueId transpose(ValueId x, const Ints& perm) override { return add("Transpose", {x}, {{"perm", perm}}); }

    Values split(ValueId x, int axis, const Ints& sizes) override {
        Node node{.type = "Split", .inputs = {x}, .attributes = {{"axis", int64_t{axis}}}};
        addList(node, "split", sizes, 13);
        return addAll(std::move(node), int(sizes.size()));
    }

    ValueId linear(const MatMul& op, ValueId a, ValueId b, ValueId bias, bool /*isRow*/) override {
        Attributes attributes;
        if (op.transposeA) attributes.push_back({"transA", int64_t{1}});
        if (op.transposeB) attributes.push_back({"transB", int64_t{1}});
        return since(7, "Gemm", {a, b, bias}, attributes);
    }

    ValueId normalize(const Normalize& op, ValueId x, ValueId scale, ValueId bias) override {
        const Attributes attributes{{"axis", int64_t{op.axis}}, {"epsilon", op.epsilon}};
        if (op.centered) return since(17, "LayerNormalization", {x, scale, bias}, attributes);
        const ValueId y = since(23, "RMSNormalization", {x, scale}, attributes);
        return bias == noValue ? y : arithmetic(Fn::Add, y, bias);
    }

    ValueId activation(Activation kind, ValueId x) override {
        switch (kind) {
        case Activation::Gelu: return since(20, "Gelu", {x});
        case Activation::GeluTanh: return since(20, "Gelu", {x}, {{"approximate", std::string("tanh")}});
        case Activation::HardSwish:
            return m_opset >= 14 ? add("HardSwish", {x})
                                 : add("Mul", {x, add("HardSigmoid", {x}, {{"alpha", 1.F / 6}, {"beta", 0.5F}})});
        // ONNX Runtime has no kernel for it, and finds its definition as a function only in the opset that added it.
        case Activation::Swish: return m_opset == 24 ? add("Swish", {x}) : noValue;
        }
        return noValue;
    }

    bool flipOperand(Node& node, int index, int rank) override {
        if (node.type != "Gemm" || !node.domain.empty() || index > 1 || rank != 2) return false;
        flip(node, index == 0 ? "transA" : "transB");
        return true;
    }

    void setPads(Node& node, const Ints& pads) override {
        eraseAttributes(node, {"auto_pad", "ceil_mode"});
        putAttribute(node, "pads", pads);
    }

private:
    void bind(Node& node) const override {
        node.opset = m_opset;
        node.row = dialect().findOp("", node.type);
    }

    bool broadcasts() const override { return m_opset >= 7; }

    ValueId since(int opset, const char* type, Values inputs, Attributes attributes = {}) {
        return m_opset >= opset ? add(type, std::move(inputs), std::move(attributes)) : noValue;
    }

    /// Such lists were attributes at first, and are inputs from some opset on.
    void addList(Node& node, const char* name, const Ints& list, int inputSince) {
        if (m_opset < inputSince) return node.attributes.push_back({name, list});
        node.inputs.push_back(constant(Tensor::of(list)));
    }

    ValueId withList(const char* type, ValueId x, const char* name, const Ints& list, int inputSince) {
        Node node{.type = type, .inputs = {x}};
        addList(node, name, list, inputSince);
        return repeat(node, node.inputs);
    }

    ValueId reshapeTo(ValueId x, const Ints& dims) override { return withList("Reshape", x, "shape", dims, 5); }

    ValueId squeeze(ValueId x, const Ints& axes, bool inserts) override {
        return withList(inserts ? "Unsqueeze" : "Squeeze", x, "axes", axes, 13);
    }

    ValueId sliceRanges(ValueId x, int /*rank*/, const std::vector<Range>& ranges) override {
        Ints starts, ends, axes, steps;
        for (const Range& range : ranges) {
            starts.push_back(range.start);
            ends.push_back(range.end.value_or(std::numeric_limits<int64_t>::max()));
            axes.push_back(range.axis);
            steps.push_back(range.step);
        }
        const bool hasSteps = std::ranges::max(steps) > 1;
        if (hasSteps && m_opset < 10) return noValue;
        Node node{.type = "Slice", .inputs = {x}};
        addList(node, "starts", starts, 10);
        addList(node, "ends", ends, 10);
        addList(node, "axes", axes, 10);
        if (hasSteps) addList(node, "steps", steps, 10);
        return repeat(node, node.inputs);
    }

    int m_opset;
};

}  // namespace

std::unique_ptr<NodeEmitter> makeEmitter(Graph& graph, int opset) {
    return std::make_unique<OnnxEmitter>(graph, opset);
}

}  // namespace kerf::onnx
