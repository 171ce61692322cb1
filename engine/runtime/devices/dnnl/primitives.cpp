#include <utility>

#include "engine/base/parallel.h"
#include "engine/ops/conv.h"
#include "engine/ops/matmul.h"
#include "engine/ops/normalize.h"
#include "engine/ops/pool.h"
#include "engine/runtime/devices/dnnl/compiler.h"

namespace kerf::onednn {
namespace {

using dnnl::algorithm;
constexpr dnnl::prop_kind inference = dnnl::prop_kind::forward_inference;

/// A window in the library's terms: dilations count from 0, and the pads at the end reach the last position exactly.
struct Geometry {
    Dims strides, dilations, before, after;
    bool overhangs = false;

    Geometry(const Window& window, const Ints& plane, const Ints& positions)
        : strides(window.strides), dilations(window.dilations), before(toInts(window.padsBefore)) {
        for (int axis = 0; axis < window.rank(); ++axis) {
            --dilations[axis];
            const int64_t reach =
                (positions[axis + 2] - 1) * strides[axis] + window.extent(axis) - plane[axis + 2] - before[axis];
            overhangs = overhangs || reach > window.padsAfter[axis].value();
            after.push_back(std::max<int64_t>(reach, 0));
        }
    }
};

/// Builds the step for a convolution or product with the elementwise ops after it.
class PrimitiveBuilder {
public:
    PrimitiveBuilder(Compiler& compiler, const Unit& unit)
        : m_compiler(compiler),
          m_program(compiler.program),
          m_unit(unit),
          m_id(unit.instructions[unit.head]),
          m_head(compiler.at(m_id)),
          m_result(compiler.at(unit.instructions.back()).outputs[0]),
          m_isInteger(unit.quantizedInput != noSlot),
          m_source(m_isInteger ? unit.quantizedInput : m_head.inputs[0]),
          m_sourceType(m_isInteger ? compiler.dtypeOf(m_source) : compiler.storageType),
          m_weightType(m_isInteger ? DType::Int8 : compiler.storageType),
          m_resultType(compiler.dtypeOf(m_result) == DType::Float32 && !m_isInteger ? compiler.storageType
                                                                                    : compiler.dtypeOf(m_result)) {}

    bool build() {
        // The library passes integer sums through floats, which will do only where the net itself does so next.
        const bool typesFit = m_isInteger ? hasExactInt8() && m_resultType != DType::Int32
                                          : m_compiler.dtypeOf(m_source) == DType::Float32;
        const auto isEmpty = [&](SlotId slot) { return m_program.type(slot).elements() == 0; };
        if (!typesFit || isEmpty(m_source) || isEmpty(m_result)) return false;
        const ThreadLimit threads(
            threadsFor(double(m_program.flops(m_head).value()) + 8.0 * double(product(m_program.dims(m_result)))));
        if (m_head.op.is<MatMul>() && (!isConstant(m_head.inputs[1]) || m_program.type(m_head.inputs[1]).rank() > 2))
            return buildBatchedProduct();
        if (!std::ranges::all_of(std::span(m_head.inputs).subspan(1), [&](SlotId slot) { return isConstant(slot); }))
            return false;

        m_weight = m_program.evaluate(m_head.inputs[1]);
        if (m_isInteger && m_weight.cast(DType::Int8).cast(DType::Int32) != m_weight) return false;
        if (m_isInteger) m_weight = m_weight.cast(DType::Int8);
        if (m_head.inputs.size() > 2) m_bias = m_program.evaluate(m_head.inputs[2]).cast(DType::Float32);
        return m_head.op.is<MatMul>() ? buildProduct() : buildConvolution();
    }

private:
    /// An operand of a following op, which is fetched once the kernel is chosen.
    struct Extra {
        int id;
        SlotId slot;
        Desc desc;
        Form form;
        DType dtype;
    };

    bool isConstant(SlotId slot) const { return m_program.slots[slot].constant; }

    /// `result` is the output as the kernel sees it, with its channels along `channelAxis`.
    dnnl::primitive_attr attributesFor(const Layout& result, Form form, int channelAxis) {
        m_extras.clear();
        dnnl::post_ops ops;
        SlotId flowing = m_head.outputs[0];
        for (const InstructionId id : std::span(m_unit.instructions).subspan(m_unit.head + 1)) {
            const Instruction& next = m_compiler.at(id);
            const SlotId other = otherInput(next, std::exchange(flowing, next.outputs[0]));
            if (next.op.is<Cast>() || other == m_biasSlot) continue;
            const Fn fn = next.op.as<Elementwise>()->fn;
            const int64_t size = product(m_program.dims(other));
            if (arity(fn) == 1 || (isConstant(other) && size == 1)) {
                appendFunction(ops, fn, arity(fn) == 1 ? 0 : float(m_program.evaluate(other).item()));
                continue;
            }
            Ints vector(result.dims.size(), 1);
            vector[channelAxis] = size;
            const bool isResidual = size > result.dims[channelAxis];
            const DType dtype = isResidual ? m_compiler.store.find(other).dtype : m_compiler.dtypeOf(other);
            m_extras.push_back({DNNL_ARG_ATTR_MULTIPLE_POST_OP(ops.len()) | DNNL_ARG_SRC_1, other,
                                descOf(isResidual ? result : Layout::of(Form::Plain, vector), dtype),
                                isResidual ? form : Form::Plain, dtype});
            ops.append_binary(fn == Fn::Add ? algorithm::binary_add : algorithm::binary_mul, m_extras.back().desc);
        }
        dnnl::primitive_attr attributes;
        attributes.set_post_ops(ops);
        if (m_unit.zeroPoint != noSlot) takeSourceZeroPoint(attributes);
        return attributes;
    }

    static void appendFunction(dnnl::post_ops& ops, Fn fn, float operand) {
        constexpr float largest = std::numeric_limits<float>::infinity();
        switch (fn) {
        case Fn::Sigmoid: return appendEltwise(ops, algorithm::eltwise_logistic, 0, 0);
        case Fn::Tanh: return appendEltwise(ops, algorithm::eltwise_tanh, 0, 0);
        case Fn::Gelu: return appendEltwise(ops, algorithm::eltwise_gelu_erf, 0, 0);
        case Fn::GeluTanh: return appendEltwise(ops, algorithm::eltwise_gelu_tanh, 0, 0);
        case Fn::Round: return appendEltwise(ops, algorithm::eltwise_round, 0, 0);
        case Fn::Add: return appendEltwise(ops, algorithm::eltwise_linear, 1, operand);
        case Fn::Sub: return appendEltwise(ops, algorithm::eltwise_linear, 1, -operand);
        case Fn::Mul: return appendEltwise(ops, algorithm::eltwise_linear, operand, 0);
        case Fn::Max: return appendEltwise(ops, algorithm::eltwise_clip, operand, largest);
        case Fn::Min: return appendEltwise(ops, algorithm::eltwise_clip, -largest, operand);
        default: return appendEltwise(ops, algorithm::eltwise_relu, operand, 0);  // Relu, and PRelu with its slope.
        }
    }

    /// Takes a constant that is added first as the kernel's own bias.
    void findBias(int64_t channels) {
        if (m_bias || m_unit.head + 1 == m_unit.instructions.size()) return;
        const Instruction& next = m_compiler.at(m_unit.instructions[m_unit.head + 1]);
        const SlotId other = otherInput(next, m_head.outputs[0]);
        const auto readsIt = [&](InstructionId id) { return std::ranges::count(m_compiler.at(id).inputs, other) > 0; };
        if (!isFn(next, Fn::Add) || !isConstant(other) || m_program.type(other).elements() != channels ||
            std::ranges::count_if(m_unit.instructions, readsIt) > 1)
            return;
        m_biasSlot = other;
        m_bias = m_program.evaluate(other).cast(DType::Float32);
    }

    /// Winograd's algorithm trades multiplications for passes over memory and larger weights, so it needs enough
    /// channels and positions.
    bool suitsWinograd(const Conv& conv, const Ints& input, const Ints& output) const {
        const Window& window = conv.window;
        return m_sourceType == DType::Float32 && conv.groups == 1 && window.kernel == Ints{3, 3} &&
               window.strides == Ints{1, 1} && window.dilations == Ints{1, 1} && canBlock(input) && canBlock(output) &&
               input[1] * output[1] >= getenvInt("WC", 1024) &&
               output[0] * output[2] * output[3] >= getenvInt("WP", 100);
    }
    static int getenvInt(const char* n, int d) { return getenv(n) ? atoi(getenv(n)) : d; }

    bool buildConvolution() {
        const auto* conv = m_head.op.as<Conv>();
        const auto* transposed = m_head.op.as<ConvTranspose>();
        const Window& window = conv ? conv->window : transposed->window;
        const int64_t groups = conv ? conv->groups : transposed->groups;
        const Ints input = m_program.dims(m_source);
        const Ints output = m_program.dims(m_result);
        if (window.rank() > 3) return false;
        findBias(output[1]);

        // The library wants [groups, outputs, inputs, taps...], also where the net stores inputs first.
        Ints dims = m_weight.dims();
        dims[0] /= groups;
        if (groups > 1) dims.insert(dims.begin(), groups);
        Ints strides = rowMajorStrides(dims);
        const int first = groups > 1 ? 1 : 0;
        if (transposed) {
            std::swap(dims[first], dims[first + 1]);
            std::swap(strides[first], strides[first + 1]);
        }
        m_weight = m_weight.reshaped(dims);

        const Geometry geometry = conv ? Geometry(window, input, output) : Geometry(window, output, input);
        if (transposed &&
            !std::ranges::equal(window.padsAfter, geometry.after, [](const Dim& a, int64_t b) { return a == b; }))
            return false;
        const auto attempt = [&](algorithm method, Form form) {
            const Layout from = Layout::of(form, input);
            const Layout to = Layout::of(form, output);
            const Desc bias = m_bias ? descOf(Layout::of(Form::Plain, {output[1]}), DType::Float32) : Desc();
            const auto describeAs = [&]<class Primitive>(Primitive*) {
                return describe<Primitive>(m_compiler.library.engine(), attributesFor(to, form, 1), inference, method,
                                           descOf(from, m_sourceType), anyDesc(dims, m_weightType), bias,
                                           descOf(to, m_resultType), geometry.strides, geometry.dilations,
                                           geometry.before, geometry.after);
            };
            const dnnl::primitive_desc primitive = conv
                                                       ? describeAs(static_cast<dnnl::convolution_forward*>(nullptr))
                                                       : describeAs(static_cast<dnnl::deconvolution_forward*>(nullptr));
            return isFast(primitive) && finish(primitive, form, strides);
        };
        if (conv && suitsWinograd(*conv, input, output) && attempt(algorithm::convolution_winograd, Form::Blocked))
            return true;
        const algorithm direct = conv ? algorithm::convolution_direct : algorithm::deconvolution_direct;
        const int policy = getenvInt("BL", 0);
        const bool staysBlocked = (policy == 2 || (policy == 1 && m_compiler.store.find(m_source).layout.blocked)) &&
                                  canBlock(input) && canBlock(output) && groups == 1 && !m_isInteger;
        return (staysBlocked && attempt(direct, Form::Blocked)) || attempt(direct, Form::ChannelsLast);
    }

    bool buildProduct() {
        const MatMul& product = *m_head.op.as<MatMul>();
        if (product.transposeA) return false;
        const int64_t depth = m_weight.dim(product.transposeB ? 1 : 0);
        const int64_t columns = m_weight.dim(product.transposeB ? 0 : 1);
        const int64_t rows = m_program.type(m_source).elements().value() / depth;
        findBias(columns);
        m_weight = m_weight.reshaped({depth, columns});
        const Layout to = Layout::of(Form::Plain, {rows, columns});
        const dnnl::primitive_desc primitive = describe<dnnl::matmul>(
            m_compiler.library.engine(), attributesFor(to, Form::Plain, 1),
            descOf(Layout::of(Form::Plain, {rows, depth}), m_sourceType), anyDesc({depth, columns}, m_weightType),
            m_bias ? descOf(Layout::of(Form::Plain, {1, columns}), DType::Float32) : Desc(), descOf(to, m_resultType));
        return isFast(primitive) &&
               finish(primitive, Form::Plain, product.transposeB ? Ints{1, depth} : Ints{columns, 1});
    }

    /// Both sides are read where they lie, if their rows or their columns are contiguous.
    bool buildBatchedProduct() {
        const Layout to = Layout::of(Form::Plain, m_program.dims(m_result));
        if (m_isInteger || to.dims.size() > 6) return false;
        const auto operand = [&](int index, bool transposed) {
            Held held = m_compiler.store.find(m_head.inputs[index]);
            Layout swapped = held.layout;
            std::swap(swapped.dims.back(), swapped.dims.end()[-2]);
            std::swap(swapped.strides.back(), swapped.strides.end()[-2]);
            const bool usable =
                held.dtype == DType::Float32 && !held.layout.blocked && index == 1 && swapped.is(Form::Plain);
            if (!usable) held = m_compiler.store.fetch(m_head.inputs[index], Form::Plain, m_id);
            Layout layout = usable ? Layout::of(Form::Plain, swapped.dims) : held.layout;
            if (usable != transposed) {
                std::swap(layout.dims.back(), layout.dims.end()[-2]);
                std::swap(layout.strides.back(), layout.strides.end()[-2]);
            }
            layout.strides.insert(layout.strides.begin(), to.dims.size() - layout.dims.size(), product(layout.dims));
            layout.dims.insert(layout.dims.begin(), to.dims.size() - layout.dims.size(), 1);
            return Library::Argument{index == 0 ? DNNL_ARG_SRC : DNNL_ARG_WEIGHTS, descOf(layout, DType::Float32),
                                     held.place};
        };
        const Library::Argument a = operand(0, m_head.op.as<MatMul>()->transposeA);
        const Library::Argument b = operand(1, m_head.op.as<MatMul>()->transposeB);
        m_resultType = m_compiler.dtypeOf(m_result);
        const dnnl::primitive_desc primitive =
            describe<dnnl::matmul>(m_compiler.library.engine(), attributesFor(to, Form::Plain, int(to.dims.size()) - 1),
                                   a.desc, b.desc, descOf(to, m_resultType));
        return isFast(primitive) && addStep(primitive, Form::Plain, {a, b});
    }

    bool finish(const dnnl::primitive_desc& primitive, Form form, const Ints& weightStrides) {
        std::vector<Library::Argument> arguments{
            {DNNL_ARG_SRC, primitive.src_desc(0), m_compiler.store.fetch(m_source, form, m_sourceType, m_id).place},
            {DNNL_ARG_WEIGHTS, primitive.weights_desc(0),
             m_compiler.library.pack(m_weight, weightStrides, primitive.weights_desc(0))}};
        if (m_bias) arguments.push_back({DNNL_ARG_BIAS, primitive.weights_desc(1), m_compiler.plan.hold(m_bias)});
        if (m_unit.zeroPoint != noSlot) {
            arguments.push_back({DNNL_ARG_ATTR_ZERO_POINTS | DNNL_ARG_SRC,
                                 descOf(Layout::of(Form::Plain, {1}), DType::Int32),
                                 m_compiler.store.fetch(m_unit.zeroPoint, Form::Plain, m_id).place});
        }
        return addStep(primitive, form, std::move(arguments));
    }

    bool addStep(const dnnl::primitive_desc& primitive, Form form, std::vector<Library::Argument> arguments) {
        for (const Extra& extra : m_extras) {
            arguments.push_back(
                {extra.id, extra.desc, m_compiler.store.fetch(extra.slot, extra.form, extra.dtype, m_id).place});
        }
        arguments.push_back(
            {DNNL_ARG_DST, primitive.dst_desc(0), m_compiler.store.make(m_result, form, m_resultType).place});
        Step step = m_compiler.stepFor(m_unit.instructions);
        if (getenv("IMPL")) step.label += std::string(" ") + primitive.impl_info_str();
        m_compiler.library.addStep(step, m_head.origin, primitive, std::move(arguments));
        return true;
    }

    Compiler& m_compiler;
    const Program& m_program;
    const Unit& m_unit;
    InstructionId m_id;
    const Instruction& m_head;
    SlotId m_result;
    bool m_isInteger;
    SlotId m_source;
    DType m_sourceType, m_weightType, m_resultType;
    Tensor m_weight, m_bias;
    SlotId m_biasSlot = noSlot;
    std::vector<Extra> m_extras;
};

}  // namespace

bool addConvolutionOrProduct(Compiler& compiler, const Unit& unit) { return PrimitiveBuilder(compiler, unit).build(); }

bool addPoolOrLrn(Compiler& compiler, InstructionId id) {
    const Instruction& instruction = compiler.at(id);
    const auto* pool = instruction.op.as<Pool>();
    const auto* lrn = instruction.op.as<Lrn>();
    if (!pool && !lrn) return false;
    const Held given = compiler.store.find(instruction.inputs[0]);
    const Ints& input = given.layout.dims;
    const Ints output = compiler.program.dims(instruction.outputs[0]);
    const bool isReal = compiler.dtypeOf(instruction.inputs[0]) == DType::Float32;
    const bool isMax = pool && pool->kind == Pool::Kind::Max;
    if (input.size() < 3 || input.size() > 5 || product(output) == 0 ||
        !(isReal || (isMax && elementSize(given.dtype) == 1)) ||
        dataTypeOf(given.dtype) == dnnl::memory::data_type::undef) {
        return false;
    }
    const ThreadLimit threads(threadsFor(4.0 * double(compiler.program.flops(instruction).value())));
    const Form form = given.layout.blocked ? Form::Blocked : Form::ChannelsLast;
    const Desc from = descOf(Layout::of(form, input), given.dtype);
    const Desc to = descOf(Layout::of(form, output), given.dtype);
    dnnl::primitive_desc primitive;
    if (lrn && lrn->size % 2 == 1) {
        primitive = describeLrn(compiler.library.engine(), from, lrn->size, lrn->alpha, lrn->beta, lrn->bias);
    } else if (pool) {
        const Geometry geometry(pool->window, input, output);
        // The library would count the overhang of a last, partial window as padding.
        const bool countsPadding = pool->kind == Pool::Kind::AverageWithPadding && !geometry.overhangs;
        if (!isMax && !countsPadding && pool->kind != Pool::Kind::Average) return false;
        const algorithm method = isMax           ? algorithm::pooling_max
                                 : countsPadding ? algorithm::pooling_avg_include_padding
                                                 : algorithm::pooling_avg_exclude_padding;
        primitive = describe<Pooling>(compiler.library.engine(), {}, inference, method, from, to, geometry.strides,
                                      pool->window.kernel, geometry.dilations, geometry.before, geometry.after);
    }
    if (!isFast(primitive)) return false;
    const HostPlan::Place source = compiler.store.fetch(instruction.inputs[0], form, given.dtype, id).place;
    compiler.library.addStep(
        compiler.stepFor({id}), instruction.origin, primitive,
        {{DNNL_ARG_SRC, from, source},
         {DNNL_ARG_DST, to, compiler.store.make(instruction.outputs[0], form, given.dtype).place}});
    return true;
}

}  // namespace kerf::onednn
