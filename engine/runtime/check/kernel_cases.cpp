#include "engine/runtime/check/kernel_cases.h"

#include "engine/ir/lowering/compose.h"
#include "engine/ir/ops/conv.h"
#include "engine/ir/ops/movement.h"
#include "engine/ir/ops/normalize.h"
#include "engine/ir/ops/pool.h"
#include "engine/ir/ops/resize.h"
#include "engine/runtime/simplify.h"

namespace kerf {

Tensor SampleProgram::draw(const Ints& dims, DType type, double low, double high) {
    std::vector<double> values(product(dims));
    for (double& value : values) {
        value = std::uniform_real_distribution(low, high)(m_random);
        if (!isFloat(type)) value = std::floor(value);
    }
    return Tensor::of(dims, values).cast(type);
}

Wire SampleProgram::input(const Ints& dims, DType type, double low, double high) {
    return input(draw(dims, type, low, high));
}

Wire SampleProgram::input(const Tensor& value) {
    const Wire wire = m_builder.input(value.type());
    m_program.setValue(m_inputs.emplace_back(wire.slot()), value);
    return wire;
}

Wire SampleProgram::weight(const Ints& dims, DType type, double low, double high) {
    return m_builder.constant(draw(dims, type, low, high));
}

Segment SampleProgram::segmentFor(const Wires& outputs) const {
    Segment segment{.inputs = m_inputs};
    for (const Wire& output : outputs) segment.outputs.push_back(output.slot());
    segment.instructions = liveInstructions(m_program, segment.outputs);
    return segment;
}

namespace {

using enum DType;
using Kind = Reduce::Kind;

Wire add(const Op& op, const Wires& inputs) { return inputs[0].builder().add(op, inputs); }
Wire relu(const Wire& x) { return apply(Fn::Relu, x); }
Window windowOver(const Wire& x, const WindowSpec& spec) {
    return Window::resolve(std::span(x.shape()).subspan(2), spec);
}
Wire pool(Pool::Kind kind, const Wire& x, const WindowSpec& spec) { return add(Pool{kind, windowOver(x, spec)}, {x}); }

Wire conv(SampleProgram& sample, const Wire& x, int64_t filters, const WindowSpec& spec, int64_t groups = 1) {
    Ints dims{filters, x.dim(1).value() / groups};
    dims.insert(dims.end(), spec.kernel.begin(), spec.kernel.end());
    const double reach = isFloat(x.dtype()) ? 2 / std::sqrt(double(product(dims)) / double(filters)) : 5;
    const Wire weight = sample.weight(dims, x.dtype(), -reach, reach);
    return add(Conv{windowOver(x, spec), groups}, {x, weight, sample.weight({filters}, x.dtype())});
}

/// The sum of the functions' results, so that one kernel tries them all.
Wire sumOf(std::initializer_list<Fn> functions, const Wire& a, const Wire& b = {}) {
    Wire sum = a;
    for (const Fn fn : functions) sum = sum + cast(b ? apply(fn, a, b) : apply(fn, a), a.dtype());
    return sum;
}

Wires functions(SampleProgram& sample) {
    using enum Fn;
    const Wire x = sample.input({50}, Float32, -0.9, 0.9), y = sample.input({50}, Float32, 1.1, 3);
    return {
        sumOf({Neg, Abs, Sign, Floor, Ceil, Round, Exp, Log1p, Erf, Relu, Sigmoid, Tanh, Softplus, Gelu, GeluTanh}, x),
        sumOf({Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Asinh, Atanh}, x) + sumOf({Sqrt, Log, Acosh}, y),
        sumOf({Sub, Mul, Div, Mod, Fmod, Min, Max, PRelu, Elu, Less, LessOrEqual, Equal}, x, y) + apply(Pow, y, x)};
}

Wires integersAndBools(SampleProgram& sample) {
    using enum Fn;
    const Wire a = sample.input({60}, Int32, -100, 100), b = sample.input({60}, Int32, -3, 3) * 2 + 1;
    const Wire bytes = sample.input({60}, UInt8, 0, 256), shifts = sample.input({60}, UInt8, 0, 8);
    const Wire p = sample.input({60}, Bool, 0, 2), q = apply(Less, a, b);
    return {sumOf({Div, Mod, Fmod, Min, Max, BitAnd, BitOr, BitXor}, a, b) + sumOf({Neg, Abs, Sign, BitNot, Relu}, a),
            where(apply(Xor, apply(And, p, q), apply(Or, apply(Not, p), q)), bytes * bytes,
                  sumOf({ShiftLeft, ShiftRight}, bytes, shifts))};
}

Wires conversions(SampleProgram& sample) {
    const Wire x = sample.input({70}, Float32, -200, 200), half = sample.input({70}, Float16);
    const Wire wrapped = cast(cast(x, Int8), Int64) + cast(cast(x, UInt16), Int64) + cast(cast(x, Bool), Int64);
    const Wire quantized = quantize(x, scalarLike(x, 1.7), sample.builder().scalar(128, UInt8), UInt8);
    return {wrapped + cast(quantized, Int64),
            x - cast(cast(x, BFloat16), Float32) - cast(cast(x, Float16), Float32) + x, half * half};
}

Wires specialValues(SampleProgram& sample) {
    const Wire x =
        sample.input(Tensor::of<float>({1, 1, 2, 4}, {NAN, 1, -INFINITY, -INFINITY, 0, 2, -INFINITY, -INFINITY}));
    const Wire image = expand(narrow(x, 3, 0, 2), {1, 8, 2, 2});
    return {apply(Fn::Min, relu(x), 5) + cast(apply(Fn::IsNaN, x), Float32), reduce(Kind::Max, x, {3}, true),
            pool(Pool::Kind::Max, x, {{2, 2}, {2, 2}}), conv(sample, image, 8, {.kernel = {2, 1}})};
}

/// Sets a few elements, which lie far apart, to NaN and to both infinities.
Wire withSpecialValues(SampleProgram& sample, const Ints& dims) {
    std::vector<float> values(product(dims));
    for (size_t i = 0; i < values.size(); ++i) values[i] = std::sin(float(i));
    values[values.size() / 7] = NAN;
    values[values.size() / 3] = INFINITY;
    values[values.size() - 2] = -INFINITY;
    return sample.input(Tensor::of(dims, values));
}

/// A fused Relu must keep NaN, and an infinity may reach only the outputs whose window holds it.
Wires specialValuesInLayers(SampleProgram& sample) {
    const WindowSpec same{{3, 3}, {}, {}, {1, 1, 1, 1}};
    const Wire x = withSpecialValues(sample, {2, 32, 14, 14});
    const Window doubling =
        Window::resolveTransposed(std::span(x.shape()).subspan(2), {{3, 3}, {2, 2}, {}, {1, 1, 1, 1}}, {1, 1});
    const Wire rows = withSpecialValues(sample, {40, 64});
    return {relu(conv(sample, x, 32, same)), relu(conv(sample, x, 32, {{1, 1}}) + x),
            relu(conv(sample, withSpecialValues(sample, {2, 8, 256, 256}), 16, same)),
            add(ConvTranspose{doubling}, {x, sample.weight({32, 8, 3, 3}, Float32, 0.1, 0.2)}),
            relu(matMul(rows, sample.weight({64, 32})) + sample.weight({32}))};
}

/// Each half of the sum is past the largest float16, and the two cancel. The batch axes do not merge into one.
Wires longHalfSums(SampleProgram& sample) {
    constexpr int64_t depth = 8192;
    std::vector<float> column(depth * 8);
    for (size_t i = 0; i < column.size(); ++i) column[i] = i < column.size() / 2 ? 256 : -256;
    column[0] = 257;
    const Wire a = sample.input(Tensor::of({5, 1, 8, depth}, std::vector<float>(depth * 40, 2)).cast(Float16));
    const Wire b = sample.input(Tensor::of({1, depth, 8}, column).cast(Float16));
    return {matMul(a, concat(Wires(4, b), 0))};
}

Wires broadcasting(SampleProgram& sample) {
    const Wire x = sample.input({2, 33, 32, 32});
    const Wire scaled = x * sample.weight({33, 1, 1}) + sample.input({32});
    return {scaled * apply(Fn::Sigmoid, scaled) - sample.input({2, 1, 32, 1})};
}

Wires movement(SampleProgram& sample) {
    const Wire x = sample.input({4, 6, 10});
    const Wire reversed = narrow(transpose(x, {2, 0, 1}), 0, 8, 4, -2);
    return {concat({reshape(reversed, {6, 16}), expand(sample.input({6, 1}), {6, 3}) + 1, sample.input({6, 0})}, 1),
            narrow(x, 0, 1, 2)};
}

Wires padding(SampleProgram& sample) {
    Wire x = sample.input({3, 4});
    for (const Pad::Mode mode : {Pad::Mode::Reflect, Pad::Mode::Wrap, Pad::Mode::Edge, Pad::Mode::Constant}) {
        x = add(Pad{{2, -1}, {1, 3}, mode}, {x, scalarLike(x, 7)});
    }
    return {x};
}

Wires lookups(SampleProgram& sample) {
    const Wire table = sample.weight({50, 12});
    const Wire rows = gather(table, sample.input({3, 5}, Int64, -50, 50), 0);
    std::vector<int32_t> lengths(600);
    for (size_t i = 0; i < lengths.size(); ++i) lengths[i] = int32_t(i % 3);
    return {gather(rows, sample.builder().scalar(-2, Int64), 1) * 2, gather(rows, sample.input({4}, Int32, 0, 12), 2),
            add(SegmentSum{},
                {table, sample.input({600}, Int64, 0, 50), sample.input(Tensor::of(lengths)), sample.input({600})})};
}

Wires reductions(SampleProgram& sample) {
    const Wire x = sample.input({5, 300, 7}), counts = sample.input({9, 4}, Int32, 1, 4);
    return {reduce(Kind::Mean, x * x, {0, 2}, false),
            reduce(Kind::Min, x, {1}, true),
            reduce(Kind::Product, counts, {0}, false),
            add(ArgReduce{1, true, true}, {counts}),
            reduce(Kind::Sum, sample.input({2, 3, 33000}), {0, 1}, false),
            reduce(Kind::Max, sample.input({3, 0}), {1}, false)};
}

Wires rows(SampleProgram& sample) {
    const Wire wide = sample.input({1100, 72}, Float32, -4, 4), x = sample.input({3, 10, 5});
    const Wire normalized = add(Normalize{1, 1e-5F}, {wide + sample.input({1100, 72})});
    return {normalized * sample.weight({72}) + sample.weight({72}), softmax(wide * 0.5, 1),
            softmax(x, 1, true) + add(Normalize{1, 1e-3F, false}, {x})};
}

Wires pooling(SampleProgram& sample) {
    using enum Pool::Kind;
    const Wire x = sample.input({2, 6, 9, 8});
    const WindowSpec even{{3, 3}, {2, 2}, {}, {1, 1, 1, 1}},
        uneven{{3, 2}, {2, 3}, {1, 2}, {1, 0, 0, 1}, WindowSpec::Fit::Ceil};
    Wires outputs{pool(ArgMax, x, uneven), add(Lrn{5, 0.1F, 0.75F, 1}, {x}), add(Lrn{4, 0.5F, 0.6F, 0}, {x})};
    for (const Pool::Kind kind : {Max, Average, AverageWithPadding}) {
        outputs.insert(outputs.end(), {pool(kind, x, even), pool(kind, x, uneven)});
    }
    return outputs;
}

Wires resizing(SampleProgram& sample) {
    const Wire x = sample.input({2, 3, 5, 8});
    return {add(Resize{{2, 3, 10, 16}}, {x}) + 1,
            add(Resize{{2, 3, 9, 5}, {}, Resize::Mode::Cubic, Resize::Coordinates::HalfPixel}, {x})};
}

Wires matrixProducts(SampleProgram& sample) {
    const Wire x = sample.input({3, 20, 24}), square = sample.input({24, 24});
    const Wire hidden = relu(matMul(x, sample.weight({40, 24}), false, true) + sample.weight({40}));
    return {matMul(hidden, sample.weight({40, 24})) + sample.weight({24}) + x,
            matMul(square, narrow(x, 1, 1, 7), true, true), matMul(sample.input({2, 1, 5, 3}), sample.input({4, 3, 1})),
            matMul(sample.input({5, 9}, Int32, -99, 99), sample.weight({9, 4}, Int32, -99, 99)),
            matMul(sample.input({3, 0}), sample.input({0, 2}))};
}

Wires attention(SampleProgram& sample) {
    const Wire x = sample.input({3, 16, 32});
    const auto heads = [&](const Ints& perm) {
        return transpose(reshape(matMul(x, sample.weight({32, 32}, Float32, -0.3, 0.3)), {3, 16, 4, 8}), perm);
    };
    const Wire queries = heads({0, 2, 1, 3}) * 0.35;
    const Wire scores = softmax(matMul(queries, heads({0, 2, 3, 1})), 3);
    return {reshape(transpose(matMul(scores, heads({0, 2, 1, 3})), {0, 2, 1, 3}), {3, 16, 32})};
}

Wires residualBlock(SampleProgram& sample) {
    const Wire stem = relu(conv(sample, sample.input({2, 3, 20, 20}), 16, {{5, 5}, {2, 2}, {}, {2, 2, 2, 2}}));
    const Wire narrowed = relu(conv(sample, stem, 8, {{1, 1}}));
    const Wire block = relu(conv(sample, narrowed, 16, {{3, 3}, {}, {}, {1, 1, 1, 1}}) + stem);
    return {relu(conv(sample, block, 16, {{1, 1}}) + block)};
}

/// Large enough for cuDNN in every precision.
Wires largeConvolution(SampleProgram& sample) {
    const Wire x = sample.input({2, 4, 256, 257});
    return {relu(conv(sample, x, 16, {{3, 3}, {}, {}, {1, 0, 1, 1}}) + sample.input({2, 16, 256, 256})) / 3};
}

Wires unusualConvolutions(SampleProgram& sample) {
    const Wire x = sample.input({2, 8, 9, 10});
    const WindowSpec uneven{{3, 2}, {2, 1}, {1, 2}, {0, 1, 2, 0}};
    return {conv(sample, x, 6, uneven, 2), conv(sample, sample.input({1, 4, 30}), 5, {{4}, {3}}),
            conv(sample, sample.input({1, 2, 4, 5, 6}), 3, {{2, 3, 2}})};
}

Wires directConvolutions(SampleProgram& sample) {
    const Wire x = sample.input({2, 4, 7, 6});
    const WindowSpec spec{{3, 2}, {2, 1}, {1, 2}, {1, 0, 1, 1}};
    const Window upwards = Window::resolveTransposed(std::span(x.shape()).subspan(2), spec, {1, 0});
    const Window doubling =
        Window::resolveTransposed(std::span(x.shape()).subspan(2), {{3, 3}, {2, 2}, {}, {1, 1, 1, 1}}, {1, 1});
    return {add(ConvTranspose{doubling, 2}, {x, sample.weight({4, 3, 3, 3}), sample.weight({6})}),
            relu(conv(sample, x, 8, spec, 4)), conv(sample, sample.input({1, 4, 7, 6}, Int32, -9, 9), 6, spec, 2),
            add(ConvTranspose{upwards, 2}, {x, sample.weight({4, 3, 3, 2}), sample.weight({6})})};
}

Wires otherFloats(SampleProgram& sample) {
    const Wire half = sample.input({2, 8, 6, 6}, Float16), wide = sample.input({4, 9}, Float64);
    return {relu(conv(sample, half, 8, {{3, 3}})), softmax(apply(Fn::Gelu, wide), 1)};
}

constexpr KernelCase cases[] = {
    {"functions", functions},
    {"integers and bools", integersAndBools},
    {"conversions", conversions},
    {"NaN and infinity", specialValues},
    {"NaN and infinity through layers", specialValuesInLayers},
    {"long sums in float16", longHalfSums},
    {"broadcasting", broadcasting},
    {"transpose, slice and concat", movement},
    {"padding", padding},
    {"gather and segment sum", lookups},
    {"reductions", reductions},
    {"softmax and layer norm", rows},
    {"pooling and LRN", pooling},
    {"resizing", resizing},
    {"matrix products", matrixProducts},
    {"attention", attention},
    {"residual block", residualBlock},
    {"large convolution", largeConvolution},
    {"grouped, 1-D and 3-D convolution", unusualConvolutions},
    {"depthwise, integer and transposed convolution", directConvolutions},
    {"float16 and float64", otherFloats},
};

}  // namespace

std::span<const KernelCase> kernelCases() { return cases; }

}  // namespace kerf
