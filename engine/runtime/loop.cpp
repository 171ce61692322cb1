#include "engine/runtime/loop.h"

#include "engine/base/limits.h"

namespace kerf {
namespace {

Tensor sliceOf(const Tensor& whole, int64_t index) {
    const int64_t bytes = whole.bytes() / whole.dim(0);
    return Tensor::fromBytes(whole.dtype(), {whole.dims().begin() + 1, whole.dims().end()}, whole.raw() + index * bytes,
                             bytes);
}

/// Collects one tensor from each iteration.
class Stack {
public:
    void push(const Tensor& tensor) {
        const Tensor& first = m_slices.empty() ? tensor : m_slices[0];
        if (tensor.dtype() != first.dtype() || tensor.dims() != first.dims())
            fail("its body gives {} at first, and then {}", first.type(), tensor.type());
        m_slices.push_back(tensor);
    }

    Tensor finish(const TensorType& expected) const {
        Ints dims;
        if (m_slices.empty()) {
            require(expected.dtype != DType::Unknown, "it runs no iteration, and does not say what its body gives");
            for (const Dim& dim : expected.shape) dims.push_back(dim.isConstant() ? dim.value() : 0);
            return {expected.dtype, dims};
        }
        dims = m_slices[0].dims();
        dims.insert(dims.begin(), std::ssize(m_slices));
        const Tensor whole(m_slices[0].dtype(), dims);
        std::byte* end = whole.raw();
        for (const Tensor& slice : m_slices) end = std::copy_n(slice.raw(), slice.bytes(), end);
        return whole;
    }

private:
    Tensors m_slices;
};

}  // namespace

Tensors Loop::evaluate(Inputs inputs) const {
    require(inputs[0].size() == 1, "its count of iterations is {}", inputs[0].type());
    const int64_t most = inputs[0].toInts()[0];
    bool goesOn = inputs[1].item() != 0;
    const int first = counts ? 2 : 0;
    const Inputs wholes = inputs.subspan(2 + carried, scanned);
    for (const Tensor& whole : wholes) require(whole.dim(0) == most, "it scans {} steps of {}", most, whole.type());
    Tensors arguments(inputs.begin() + 2 - first, inputs.end());
    std::vector<Stack> stacks(types.size() - carried);
    for (int64_t i = 0; i < most && goesOn; ++i) {
        require(i < limits::loopIterations || scanned > 0, "it runs past the limit of {} iterations",
                limits::loopIterations);
        if (counts) arguments[0] = Tensor::of(inputs[0].dims(), Ints{i});
        for (int k = 0; k < scanned; ++k) arguments[first + carried + k] = sliceOf(wholes[k], i);
        const Tensors results = body->run(arguments);
        if (counts) goesOn = results[0].item() != 0;
        const Inputs given = Inputs(results).subspan(counts ? 1 : 0);
        std::copy_n(given.begin(), carried, arguments.begin() + first);
        for (size_t k = 0; k < stacks.size(); ++k) stacks[k].push(given[carried + k]);
    }
    Tensors outputs(arguments.begin() + first, arguments.begin() + first + carried);
    for (const Stack& stack : stacks) outputs.push_back(stack.finish(types[outputs.size()]));
    return outputs;
}

}  // namespace kerf
