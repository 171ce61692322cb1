#include "engine/ir/ops/op.h"

namespace kerf {

void Op::run(Inputs inputs, Outputs outputs) const {
    const bool allEmpty = std::ranges::all_of(outputs, [](const Tensor& output) { return output.size() == 0; });
    if (outputs.empty() || !allEmpty) m_self->run(inputs, outputs);
}

Tensors Op::evaluate(Inputs inputs) const {
    Types types;
    for (const Tensor& input : inputs) types.push_back(input.type());
    Symbols symbols;
    types = infer(types, symbols);
    if (isDynamic()) return m_self->evaluate(inputs);
    Tensors outputs;
    for (const TensorType& type : types) outputs.emplace_back(type.dtype, toInts(type.shape));
    run(inputs, outputs);
    return outputs;
}

Types Op::listOf(TensorType type) {
    Types types;
    types.push_back(std::move(type));
    return types;
}

}  // namespace kerf
