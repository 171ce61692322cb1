// Cast(Cast(x)) becomes one Cast, or none, where the first loses nothing. A round trip through a narrower type stays.

#include "engine/transform/passes/passes.h"

namespace kerf::passes {
namespace {

bool isCommon(DType type) { return type == DType::Bool || elementBits(type) >= (isFloat(type) ? 16 : 8); }

/// Whether every value of `from` is also one of `to`.
bool holds(DType to, DType from) {
    if (from == DType::Bool) return true;
    if (isFloat(from)) return isFloat(to) && elementBits(to) > elementBits(from);
    if (isFloat(to)) return elementBits(to) >= 2 * elementBits(from);
    return isInteger(to) && elementBits(to) > elementBits(from) && (isSigned(to) || !isSigned(from));
}

}  // namespace

void mergeCasts(Rewriter& rewriter) {
    const GraphAnalysis& net = rewriter.net();
    for (const NodeId id : rewriter.rewritableNodes()) {
        const Unary<Cast> outer = net.unary<Cast>(id);
        const NodeId first = outer ? net.producer(outer.input) : noNode;
        const Unary<Cast> inner = net.unary<Cast>(first);
        if (!inner) continue;
        const DType from = net.type(inner.input)->dtype;
        const DType middle = inner.op->to;
        const DType to = outer.op->to;
        // Out of range, integers wrap and floats do not.
        const bool wrapsAlike = !isFloat(middle) || isFloat(from) || !isInteger(to) || to == from;
        if (!isCommon(from) || !isCommon(middle) || !isCommon(to) || !holds(middle, from) || !wrapsAlike) continue;

        PatchBuilder builder(rewriter);
        const ValueId x = builder.use(inner.input);
        if (to != from) {
            builder.replace(net.output(id), builder.emitter().cast(x, from, to));
        } else {
            builder.replace(net.output(id),
                            rewriter.canForward(net.output(id), inner.input) ? x : builder.emitter().copy(x));
        }
        builder.commit(net.soleReader(outer.input) == id ? std::vector{first, id} : std::vector{id},
                       "Merged " + describeNodes(net.graph(), {first, id}));
    }
}

}  // namespace kerf::passes
