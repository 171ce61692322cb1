#include "engine/backends/dnnl/epilogue.h"
#include "engine/base/parallel.h"
#include "engine/ir/ops/matmul.h"

namespace kerf::onednn {
namespace {

/// Against one constant matrix, all the rows of a batch are one product.
bool addWithPackedWeight(Compiler& compiler, Epilogue& epilogue, const Tensor& weight, bool transposed) {
    const int64_t depth = weight.dim(transposed ? 1 : 0);
    const int64_t columns = weight.dim(transposed ? 0 : 1);
    const int64_t rows = compiler.program.type(epilogue.source()).elements().value() / depth;
    const Desc from = descOf(Layout::of(Form::Plain, {rows, depth}), epilogue.sourceType());
    const Desc to = descOf(Layout::of(Form::Plain, {rows, columns}), epilogue.resultType());
    const Desc bias = epilogue.bias() ? descOf(Layout::of(Form::Plain, {1, columns}), DType::Float32) : Desc();
    const auto describeWith = [=, engine = compiler.library.engine()](const Desc& weights,
                                                                      const dnnl::primitive_attr& attributes) {
        return describe<dnnl::matmul>(engine, attributes, from, weights, bias, to);
    };
    const dnnl::primitive_desc primitive =
        describeWith(anyDesc({depth, columns}, epilogue.weightType()), epilogue.attributes(2, 1));
    if (!isFast(primitive)) return false;

    const Desc packed = primitive.weights_desc(0);
    std::vector<Library::Argument> arguments{
        {DNNL_ARG_SRC, from,
         compiler.store.fetch(epilogue.source(), Form::Plain, epilogue.sourceType(), epilogue.headId()).place},
        {DNNL_ARG_WEIGHTS, packed,
         compiler.library.pack(weight.reshaped({depth, columns}), transposed ? Ints{1, depth} : Ints{columns, 1},
                               packed)},
        {DNNL_ARG_DST, to, epilogue.makeResult(Form::Plain).place}};
    if (epilogue.bias()) arguments.push_back({DNNL_ARG_BIAS, bias, compiler.plan.hold(epilogue.bias())});
    epilogue.addStep(primitive, std::move(arguments), std::bind_front(describeWith, packed));
    return true;
}

bool addBatched(Compiler& compiler, Epilogue& epilogue, const MatMul& op) {
    const Ints output = compiler.program.dims(epilogue.result());
    if (epilogue.isInteger() || epilogue.bias() || output.size() > 6) return false;
    const auto operand = [&](int index, bool transposed) {
        const SlotId slot = epilogue.head().inputs[index];
        TensorBuffer buffer = compiler.store.find(slot);
        // The library reads a transposed right side as fast as a plain one.
        const bool isSwapped =
            index == 1 && buffer.dtype == epilogue.sourceType() && buffer.layout.withLastAxesSwapped().is(Form::Plain);
        if (!isSwapped) buffer = compiler.store.fetch(slot, Form::Plain, epilogue.sourceType(), epilogue.headId());
        Ints dims = isSwapped ? buffer.layout.withLastAxesSwapped().dims : buffer.layout.dims;
        dims.insert(dims.begin(), output.size() - dims.size(), 1);
        const Layout stored = Layout::of(Form::Plain, dims);
        return Library::Argument{index == 0 ? DNNL_ARG_SRC : DNNL_ARG_WEIGHTS,
                                 descOf(isSwapped != transposed ? stored.withLastAxesSwapped() : stored, buffer.dtype),
                                 buffer.place};
    };
    const Library::Argument a = operand(0, op.transposeA);
    const Library::Argument b = operand(1, op.transposeB);
    const Desc to = descOf(Layout::of(Form::Plain, output), epilogue.resultType());
    const int rank = int(output.size());
    const auto describeWith = [=, engine = compiler.library.engine()](const dnnl::primitive_attr& attributes) {
        return describe<dnnl::matmul>(engine, attributes, a.desc, b.desc, to);
    };
    const dnnl::primitive_desc primitive = describeWith(epilogue.attributes(rank, rank - 1));
    if (!isFast(primitive)) return false;
    epilogue.addStep(primitive, {a, b, {DNNL_ARG_DST, to, epilogue.makeResult(Form::Plain).place}}, describeWith);
    return true;
}

}  // namespace

bool addProduct(Compiler& compiler, const FusedPrimitive& fused) {
    Epilogue epilogue(compiler, fused);
    if (!epilogue.isSupported()) return false;
    const ThreadLimit threads(epilogue.threads());
    const MatMul& op = *epilogue.head().op.as<MatMul>();
    const Tensor weight = epilogue.weight();
    return weight.rank() == 2 && !op.transposeA ? addWithPackedWeight(compiler, epilogue, weight, op.transposeB)
                                                : addBatched(compiler, epilogue, op);
}

}  // namespace kerf::onednn
