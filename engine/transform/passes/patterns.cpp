#include "engine/transform/passes/patterns.h"

#include <cmath>

#include "engine/ir/patterns/matching.h"

namespace kerf::passes {
namespace {

void multiplyOut(const GraphAnalysis& net, SlotId slot, SlotId atom, int depth, Product& product) {
    if (const std::optional<double> number =
            net.program().slots[slot].isSmallConstant ? net.number(slot) : std::nullopt) {
        product.coefficient *= *number;
        return;
    }
    const auto inside = [&](Fn fn) {
        return slot == atom || depth == 0 ? std::span<const SlotId>() : operandsOf(net, slot, fn);
    };
    const auto numberOf = [&](std::span<const SlotId> operands) {
        return operands.empty() ? 0 : net.number(operands[1]).value_or(0);
    };
    const double divisor = numberOf(inside(Fn::Div));
    const double power = numberOf(inside(Fn::Pow));
    std::vector<SlotId> parts(inside(Fn::Mul).begin(), inside(Fn::Mul).end());
    if (divisor != 0) {
        product.coefficient /= divisor;
        parts = {inside(Fn::Div)[0]};
    }
    if (power == 2 || power == 3) parts.assign(size_t(power), inside(Fn::Pow)[0]);
    if (parts.empty()) product.factors.push_back(slot);
    for (const SlotId part : parts) multiplyOut(net, part, atom, depth - 1, product);
}

}  // namespace

std::span<const SlotId> operandsOf(const GraphAnalysis& net, SlotId slot, Fn fn) {
    const Instruction* step = slot == noSlot ? nullptr : net.program().producer(slot);
    return isFn(step, fn) ? std::span(step->inputs) : std::span<const SlotId>();
}

bool isNear(double value, double expected) { return std::abs(value - expected) <= 1e-5 * std::abs(expected); }

SlotId operandBeside(const GraphAnalysis& net, SlotId slot, Fn fn, double value) {
    const std::span<const SlotId> operands = operandsOf(net, slot, fn);
    const auto holds = [&](SlotId operand) { return isNear(net.number(operand).value_or(std::nan("")), value); };
    if (operands.empty()) return noSlot;
    if (holds(operands[1])) return operands[0];
    const bool commutes = fn == Fn::Add || fn == Fn::Mul || fn == Fn::Min || fn == Fn::Max;
    return commutes && holds(operands[0]) ? operands[1] : noSlot;
}

bool Product::is(double expected, std::vector<SlotId> slots) const {
    std::ranges::sort(slots);
    return factors == slots && isNear(coefficient, expected);
}

Product productOf(const GraphAnalysis& net, SlotId slot, SlotId atom) {
    constexpr int deepest = 3;
    Product product;
    multiplyOut(net, slot, atom, deepest, product);
    std::ranges::sort(product.factors);
    return product;
}

std::optional<Region> regionOf(const Rewriter& rewriter, SlotId input, NodeId last) {
    constexpr size_t maxOps = 24;
    const GraphAnalysis& net = rewriter.net();
    Region region{.nodes = {last}};
    const auto isInside = [&](NodeId node) { return std::ranges::count(region.nodes, node) > 0; };
    for (size_t next = 0; next < region.nodes.size(); ++next) {
        for (const ValueId value : net.graph().nodes[region.nodes[next]].reads()) {
            if (net.slot(value) == input) region.input = value;
            if (net.slot(value) == input || net.program().slots[net.slot(value)].constant) continue;
            const NodeId node = net.producer(value);
            if (!net.isRewritable(node) || !rewriter.isFree(node) || region.nodes.size() > maxOps) return std::nullopt;
            if (!isInside(node)) region.nodes.push_back(node);
        }
    }
    for (const NodeId node : region.nodes | std::views::drop(1)) {
        const ValueId value = net.output(node);
        if (net.readers().isOutput(value) || !std::ranges::all_of(net.readers().of(value), isInside))
            return std::nullopt;
    }
    const bool fits =
        region.input != noValue && region.nodes.size() > 1 && *net.type(region.input) == *net.type(net.output(last));
    return fits ? std::optional(region) : std::nullopt;
}

}  // namespace kerf::passes
