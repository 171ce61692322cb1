// Every Caffe2 row says its op in canonical ops, so writing those as ONNX converts them all.

#include <array>
#include <cmath>
#include <limits>
#include <numbers>
#include <ranges>
#include <unordered_set>

#include "engine/dialects/conversion/onnx_block.h"
#include "engine/ir/lowering/compose.h"
#include "engine/ir/ops/conv.h"
#include "engine/ir/ops/cumulative.h"
#include "engine/ir/ops/indexing.h"
#include "engine/ir/ops/pool.h"
#include "engine/ir/ops/resize.h"
#include "engine/ir/ops/sampling.h"
#include "engine/ir/ops/segment_ids.h"
#include "engine/ir/ops/sorting.h"
#include "engine/ir/ops/sources.h"

namespace kerf {
namespace {

using Attributes = NodeEmitter::Attributes;

int64_t flag(bool value) { return value ? 1 : 0; }

class InstructionWriter {
public:
    InstructionWriter(OnnxBlock& block, const Instruction& instruction)
        : m_block(block),
          m_emitter(block.emitter()),
          m_builder(block.context().builder),
          m_step(instruction),
          m_first(m_builder.program().instructions.size()) {}

    template <class... Ops>
    void writeOneOf() {
        const auto tryOp = [&]<class T>(const T* op) {
            if (op) m_block.bind(m_step.outputs[0], write(*op));
            return op != nullptr;
        };
        require(!m_step.op.traits().random, "it draws random numbers, as only training does");
        if (const auto* opaque = m_step.op.as<Opaque>()) fail("{}", opaque->reason);
        require((tryOp(m_step.op.as<Ops>()) || ...), "ONNX has nothing like it");
    }

private:
    Wire wire(size_t index) const { return {m_builder, m_step.inputs[index]}; }
    ValueId in(size_t index) const { return m_block.valueOf(m_step.inputs[index]); }
    const TensorType& result() const { return m_builder.program().type(m_step.outputs[0]); }

    NodeEmitter::Values inputs() const {
        NodeEmitter::Values values;
        for (size_t i = 0; i < m_step.inputs.size(); ++i) values.push_back(in(i));
        return values;
    }

    ValueId plain(std::string type, Attributes attributes = {}) {
        return m_emitter.add(std::move(type), inputs(), std::move(attributes));
    }

    /// For an op that has just been said in simpler canonical ones.
    ValueId composed(const Wire& y) {
        writeInstructions(m_block, m_first, {y.slot()});
        return m_block.valueOf(y.slot());
    }

    ValueId scalarSize(const Dim& dim) { return m_emitter.reshape(m_block.sizes({dim}), {1}, {}); }

    ValueId write(const Elementwise& op) {
        const Wire x = wire(0);
        const std::optional<Tensor> last = wire(m_step.inputs.size() - 1).value();
        const bool hasAlpha = last && last->rank() == 0 && isFloat(last->dtype());
        switch (op.fn) {
        case Fn::Log1p: return composed(apply(Fn::Log, x + 1.0));
        case Fn::Gelu: return composed(x * (apply(Fn::Erf, x / std::numbers::sqrt2) + 1.0) * 0.5);
        case Fn::GeluTanh:
            return composed(x * (apply(Fn::Tanh, (x + x * x * x * 0.044715) * std::sqrt(2 / std::numbers::pi)) + 1.0) *
                            0.5);
        case Fn::Fmod: return plain("Mod", {{"fmod", int64_t{1}}});
        case Fn::PRelu:
            return hasAlpha ? m_emitter.add("LeakyRelu", {in(0)}, {{"alpha", float(last->item())}}) : plain("PRelu");
        case Fn::Elu: return hasAlpha ? m_emitter.add("Elu", {in(0)}, {{"alpha", float(last->item())}}) : noValue;
        case Fn::BitNot:
        case Fn::BitAnd:
        case Fn::BitOr:
        case Fn::BitXor:
        case Fn::ShiftLeft:
        case Fn::ShiftRight: fail("opset {} has no {}", OnnxBlock::opset, op.fn);
        default: return plain(std::string(toString(op.fn)));
        }
    }

    ValueId write(const Cast& op) { return m_emitter.cast(in(0), wire(0).dtype(), op.to); }
    ValueId write(const Transpose& op) { return m_emitter.transpose(in(0), op.perm); }
    ValueId write(const Concat& op) { return m_emitter.concat(inputs(), op.axis); }
    ValueId write(const Expand& op) { return m_emitter.add("Expand", {in(0), m_block.sizes(op.shape)}); }
    ValueId write(const Gather& op) { return plain("Gather", {{"axis", int64_t{op.axis}}}); }
    ValueId write(const GatherElements& op) { return plain("GatherElements", {{"axis", int64_t{op.axis}}}); }
    ValueId write(const NonZero& /*op*/) { return plain("NonZero"); }
    ValueId write(const DimValues& op) { return m_block.sizes(op.values); }
    ValueId write(const Iota& op) {
        return m_emitter.add("Range", {scalarSize(0), scalarSize(op.count), scalarSize(1)});
    }
    ValueId write(const Softmax& op) { return plain(op.log ? "LogSoftmax" : "Softmax", {{"axis", int64_t{op.axis}}}); }

    ValueId write(const Lrn& op) {
        return plain("LRN", {{"size", op.size}, {"alpha", op.alpha}, {"beta", op.beta}, {"bias", op.bias}});
    }

    ValueId write(const Reshape& op) {
        const ValueId fixed = m_emitter.reshape(in(0), wire(0).shape(), op.shape);
        return fixed != noValue
                   ? fixed
                   : m_emitter.add("Reshape", {in(0), m_block.sizes(op.shape)}, {{"allowzero", int64_t{1}}});
    }

    ValueId write(const Slice& op) {
        if (const ValueId fixed = m_emitter.slice(in(0), wire(0).shape(), op); fixed != noValue) return fixed;
        Shape ends;
        for (size_t axis = 0; axis < op.steps.size(); ++axis) {
            ends.push_back(op.starts[axis] + op.sizes[axis] * op.steps[axis]);
            // Going backwards, -1 would be the last element rather than the place before the first.
            if (op.steps[axis] < 0 && isLess(ends.back(), 0) == true) ends.back() = std::numeric_limits<int32_t>::min();
        }
        return m_emitter.add("Slice",
                             {in(0), m_block.sizes(op.starts), m_block.sizes(ends),
                              m_block.sizes(toShape(axisRange(0, result().rank()))), m_block.sizes(toShape(op.steps))});
    }

    ValueId write(const Pad& op) {
        constexpr std::array modes{"constant", "reflect", "edge"};
        require(op.mode != Pad::Mode::Wrap, "opset {} has no wrapping Pad", OnnxBlock::opset);
        return m_emitter.add("Pad", {in(0), m_block.sizes(joined({op.before, op.after})), in(1)},
                             {{"mode", std::string(modes.at(size_t(op.mode)))}});
    }

    ValueId write(const MatMul& op) {
        if (result().rank() == 2 && result().dtype == DType::Float32 && (op.transposeA || op.transposeB))
            return m_emitter.linear(op, in(0), in(1), noValue, false);
        if (!op.transposeA && !op.transposeB) return plain("MatMul");
        return composed(matMul(op.transposeA ? moveAxis(wire(0), -1, -2) : wire(0),
                               op.transposeB ? moveAxis(wire(1), -1, -2) : wire(1)));
    }

    static Attributes windowAttributes(const Window& window) {
        Attributes attributes{{"kernel_shape", window.kernel}, {"strides", window.strides}};
        if (product(window.dilations) > 1) attributes.push_back({"dilations", window.dilations});
        // Only SAME padding depends on the size.
        const Shape pads = joined({window.padsBefore, window.padsAfter});
        attributes.push_back(isConstant(pads) ? Attribute{"pads", toInts(pads)}
                                              : Attribute{"auto_pad", std::string("SAME_UPPER")});
        return attributes;
    }

    ValueId write(const Conv& op) {
        Attributes attributes = windowAttributes(op.window);
        attributes.push_back({"group", op.groups});
        return plain("Conv", attributes);
    }

    ValueId write(const ConvTranspose& op) {
        const Window& window = op.window;
        Shape extra;
        for (int axis = 0; axis < window.rank(); ++axis) {
            const Dim full = (wire(0).dim(2 + axis) - 1) * window.strides[axis] + window.extent(axis);
            extra.push_back(window.outputSize[axis] + window.padsBefore[axis] + window.padsAfter[axis] - full);
        }
        Attributes attributes = windowAttributes(window);
        attributes.insert(attributes.end(), {{"group", op.groups}, {"output_padding", toInts(extra)}});
        return plain("ConvTranspose", attributes);
    }

    ValueId write(const Pool& op) {
        require(op.kind != Pool::Kind::ArgMax, "ONNX counts the positions of maxima otherwise");
        Window window = op.window;
        const bool isSum = op.kind == Pool::Kind::Sum;
        bool roundsUp = false;
        for (int axis = 0; axis < window.rank() && isConstant(window.padsAfter); ++axis) {
            const Dim slack =
                wire(0).dim(2 + axis) + window.padsBefore[axis] + window.padsAfter[axis] - window.extent(axis);
            if (window.outputSize[axis] == slack / window.strides[axis] + 1) continue;
            const Dim overhang = (window.outputSize[axis] - 1) * window.strides[axis] - slack;
            // Explicit padding means the same to every runtime, which ceil_mode does not.
            if (overhang.isConstant() && (isSum || (window.padsAfter[axis] + overhang).value() < window.kernel[axis])) {
                window.padsAfter[axis] = window.padsAfter[axis] + overhang;
            } else {
                roundsUp = true;
            }
        }
        require(!roundsUp || !isSum, "its padding depends on the input's size; give fixed input shapes");
        Attributes attributes = windowAttributes(roundsUp ? op.window : window);
        if (roundsUp) attributes.push_back({"ceil_mode", int64_t{1}});
        if (op.kind == Pool::Kind::Max) return plain("MaxPool", attributes);
        require(product(window.dilations) == 1, "opset {} has no dilated AveragePool", OnnxBlock::opset);
        attributes.push_back({"count_include_pad", flag(op.kind != Pool::Kind::Average)});
        const ValueId mean = plain("AveragePool", attributes);
        if (!isSum) return mean;
        return m_emitter.arithmetic(Fn::Mul, mean,
                                    m_emitter.constant(Tensor::scalar(double(window.volume()), result().dtype)));
    }

    ValueId write(const Reduce& op) {
        using Kind = Reduce::Kind;
        const bool isGlobalPool =
            result().rank() > 3 && op.axes == axisRange(2, result().rank()) && isFloat(result().dtype);
        if (isGlobalPool && op.kind == Kind::Mean) return plain("GlobalAveragePool");
        if (isGlobalPool && op.kind == Kind::Max) return plain("GlobalMaxPool");
        if (op.kind == Kind::Sum) return m_emitter.add("ReduceSum", {in(0), m_block.sizes(toShape(op.axes))});
        constexpr std::array types{"ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceProd"};
        return plain(types.at(size_t(op.kind)), {{"axes", op.axes}});
    }

    ValueId write(const ArgReduce& op) {
        return plain(op.largest ? "ArgMax" : "ArgMin",
                     {{"axis", int64_t{op.axis}}, {"select_last_index", flag(op.lastOfEquals)}});
    }

    ValueId write(const TopK& op) {
        const NodeEmitter::Values outputs =
            m_emitter.addAll({.type = "TopK",
                              .inputs = {in(0), m_block.sizes({op.k})},
                              .attributes = {{"axis", int64_t{op.axis}}, {"largest", flag(op.largest)}}},
                             2);
        m_block.bind(m_step.outputs[1], outputs[1]);
        return outputs[0];
    }

    ValueId write(const Cumulative& op) {
        require(op.kind == Cumulative::Kind::Sum, "ONNX has running sums only");
        return m_emitter.add("CumSum", {in(0), scalarSize(op.axis)},
                             {{"exclusive", flag(op.exclusive)}, {"reverse", flag(op.reverse)}});
    }

    /// Spelled out, for the pass that fuses it with its scale and bias.
    ValueId write(const Normalize& op) {
        const auto mean = [&](const Wire& x) {
            return reduce(Reduce::Kind::Mean, x, axisRange(op.axis, x.rank()), true);
        };
        const Wire deviation = op.centered ? wire(0) - mean(wire(0)) : wire(0);
        return composed(deviation / apply(Fn::Sqrt, mean(deviation * deviation) + op.epsilon));
    }

    ValueId write(const Scatter& op) {
        constexpr std::array reductions{"none", "add", "mul"};
        require(size_t(op.combine) < reductions.size(), "opset {} cannot scatter by minimum or maximum",
                OnnxBlock::opset);
        const ValueId indices = composed(expand(wire(1), wire(2).shape()));
        return m_emitter.add(
            "ScatterElements", {in(0), indices, in(2)},
            {{"axis", int64_t{op.axis}}, {"reduction", std::string(reductions.at(size_t(op.combine)))}});
    }

    /// An element's segment is the number of segments that end at or before it.
    ValueId write(const SegmentIds& op) {
        const Wire ends = m_builder.add(Cumulative{0}, {cast(wire(0), DType::Int64)});
        const Wire none = filled(m_builder, {op.count + 1}, 0, DType::Int64);
        const Wire marks = m_builder.add(Scatter{0, Scatter::Combine::Add},
                                         {none, ends, filled(m_builder, ends.shape(), 1, DType::Int64)});
        return composed(narrow(m_builder.add(Cumulative{0}, {marks}), 0, 0, op.count));
    }

    ValueId write(const SegmentSum& /*op*/) {
        Wire rows = cast(gather(wire(0), wire(1), 0), result().dtype);
        if (m_step.inputs.size() > 3) rows = rows * alongAxis(cast(wire(3), rows.dtype()), 0, rows.rank());
        const Wire segments = alongAxis(m_builder.add(SegmentIds{rows.dim(0)}, {wire(2)}), 0, rows.rank());
        const Wire zeros = filled(m_builder, result().shape, 0, rows.dtype());
        return composed(m_builder.add(Scatter{0, Scatter::Combine::Add}, {zeros, segments, rows}));
    }

    /// Caffe2 has just these two kinds.
    ValueId write(const Resize& op) {
        const bool isNearest = op.mode == Resize::Mode::Nearest && op.coordinates == Resize::Coordinates::Asymmetric;
        if (isNearest && !op.scales.empty()) {
            return m_emitter.add("Resize", {in(0), noValue, m_emitter.constant(Tensor::of(op.scales))},
                                 {{"coordinate_transformation_mode", std::string("asymmetric")},
                                  {"nearest_mode", std::string("floor")}});
        }
        if (op.mode != Resize::Mode::Linear || op.coordinates != Resize::Coordinates::AlignCorners) return noValue;
        return m_emitter.add(
            "Resize", {in(0), noValue, noValue, m_block.sizes(op.shape)},
            {{"coordinate_transformation_mode", std::string("align_corners")}, {"mode", std::string("linear")}});
    }

    ValueId write(const RoiAlign& op) {
        const ValueId images = composed(cast(wire(2), DType::Int64));
        return m_emitter.add(
            "RoiAlign", {in(0), in(1), images},
            {{"output_height", op.height},
             {"output_width", op.width},
             {"spatial_scale", op.spatialScale},
             {"sampling_ratio", std::max<int64_t>(op.samplingRatio, 0)},
             {"coordinate_transformation_mode", std::string(op.halfPixel ? "half_pixel" : "output_half_pixel")}});
    }

    OnnxBlock& m_block;
    NodeEmitter& m_emitter;
    Builder& m_builder;
    const Instruction m_step;  ///< A copy, since composing adds to the program.
    size_t m_first;
};

}  // namespace

void writeInstructions(OnnxBlock& block, size_t first, const std::vector<SlotId>& results) {
    const Program& program = block.context().builder.program();
    std::unordered_set<SlotId> wanted(results.begin(), results.end());
    std::vector<size_t> needed;
    for (size_t id = program.instructions.size(); id-- > first;) {
        const Instruction& step = program.instructions[id];
        if (std::ranges::none_of(step.outputs, [&](SlotId slot) { return wanted.contains(slot); })) continue;
        wanted.insert(step.inputs.begin(), step.inputs.end());
        if (!program.slots[step.outputs[0]].constant || step.op.traits().random) needed.push_back(id);
    }
    for (const size_t id : std::views::reverse(needed)) {
        InstructionWriter(block, program.instructions[id])
            .writeOneOf<Elementwise, Cast, Transpose, Concat, Expand, Gather, GatherElements, NonZero, DimValues, Iota,
                        Softmax, Lrn, Reshape, Slice, Pad, MatMul, Conv, ConvTranspose, Pool, Reduce, ArgReduce, TopK,
                        Cumulative, Normalize, Scatter, SegmentIds, SegmentSum, Resize, RoiAlign>();
    }
}

}  // namespace kerf
