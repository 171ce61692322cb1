#include "engine/dialects/onnx/runtime_profile/kernel_types.h"
#include "engine/dialects/onnx/runtime_profile/matching.h"

namespace kerf::ort {
namespace {

/// The runtime makes a name unique by adding "_token_" and a number.
std::string withoutTokens(std::string name) {
    constexpr std::string_view token = "_token_";
    for (size_t at = name.find(token); at != std::string::npos; at = name.find(token, at)) {
        const size_t end = std::min(name.find_first_not_of("0123456789", at + token.size()), name.size());
        end > at + token.size() ? (void)name.erase(at, end - at) : (void)++at;
    }
    return name;
}

OpId lookUp(const std::unordered_map<std::string, OpId>& names, const std::string& name) {
    const auto found = names.find(name);
    return found == names.end() ? noOp : found->second;
}

/// Indices hold up to the first that leads to another op than its kernel names.
void matchByIndex(Matching& matching) {
    const InlinedNet& net = matching.net();
    std::vector<std::pair<int64_t, int>> indexed;
    for (int position = 0; position < matching.kernelCount(); ++position) {
        const int64_t index = matching.kernel(position).index;
        if (index >= 0 && index < std::ssize(net.byIndex)) indexed.emplace_back(index, position);
    }
    std::ranges::sort(indexed);
    for (const auto& [index, position] : indexed) {
        const Kernel& kernel = matching.kernel(position);
        const OpId op = net.byIndex[index];
        if (op == noOp || net.ops[op].node().type != kernel.type) return;
        const std::string& name = net.ops[op].name;
        if (name.empty() ? !kernel.isUnnamed() : withoutTokens(name) != withoutTokens(kernel.name)) return;
        matching.place(position, op);
    }
}

/// A fusion is often named after its last op, but its time belongs to the one that does the work, a few ops earlier.
OpId mainOpAbove(const Matching& matching, OpId named, const std::string& kernelType) {
    constexpr size_t maxVisited = 16;
    const std::vector<std::string> types = mainOpTypesOf(kernelType);
    std::vector<OpId> visited{named};
    for (size_t next = 0; next < std::min(visited.size(), maxVisited); ++next) {
        const InlinedNet::Op& op = matching.net().ops[visited[next]];
        if (std::ranges::count(types, op.node().type) > 0) return visited[next];
        for (const InlinedNet::Source& read : op.reads) {
            if (read.producer != noOp && !matching.isTaken(read.producer)) visited.push_back(read.producer);
        }
    }
    return noOp;
}

/// The optimizer names what it makes after a node or a tensor, with something added: "r2_nchwc", "fused conv1",
/// "conv1_token_4", "Mul_80/LayerNormFusion/". Gives that op, and what follows its name.
std::pair<OpId, std::string> namesakeOf(const InlinedNet& net, const Kernel& kernel) {
    std::string name = lookUp(net.byName, kernel.name) == noOp ? withoutTokens(kernel.name) : kernel.name;
    if (name.starts_with("fused ")) name.erase(0, std::string_view("fused ").size());
    const bool namesTensor = name.ends_with("_nchwc");
    for (size_t end = name.size(); end != std::string::npos && end > 0; end = name.find_last_of("_/", end - 1)) {
        const std::string base = name.substr(0, end);
        for (const auto* names : {namesTensor ? &net.byOutputName : &net.byName, &net.byOutputName}) {
            if (!names->contains(base)) continue;
            const OpId op = names->at(base);
            // The runtime's own names start with an op type, as some exporters' do.
            const bool isGeneric = op == noOp || base == kernel.type || base == net.ops[op].node().type;
            return {isGeneric && !namesTensor && !name.substr(end).starts_with('/') ? noOp : op, name.substr(end)};
        }
    }
    return {noOp, ""};
}

OpId derivedFrom(const Matching& matching, const Kernel& kernel) {
    const auto [named, suffix] = namesakeOf(matching.net(), kernel);
    if (named == noOp) return noOp;
    const bool isSameType = matching.net().ops[named].node().type == kernel.type;
    if (isSameType && suffix.starts_with("/duplicated")) return named;
    if (matching.isTaken(named)) return noOp;
    if (mayBeInserted(kernel.type)) return isSameType ? named : noOp;
    // A batch normalization or a product with a constant may become a convolution of its own.
    if (suffix == "_bn_nchwc" || suffix == "_mul_nchwc") return named;
    const OpId mainOp = mainOpAbove(matching, named, kernel.type);
    return mainOp == noOp && suffix.starts_with('/') ? named : mainOp;
}

}  // namespace

Matching matchByName(const Trace& trace, const InlinedNet& net, const KernelList& kernels) {
    Matching matching(trace, net, kernels);
    matchByIndex(matching);
    for (int position = 0; position < matching.kernelCount(); ++position) {
        const Kernel& kernel = matching.kernel(position);
        const OpId op = lookUp(net.byName, kernel.name);
        if (matching.isPlaced(position) || op == noOp || matching.isTaken(op)) continue;
        if (net.ops[op].node().type == kernel.type && !(kernel.name == kernel.type && mayBeInserted(kernel.type)))
            matching.place(position, op);
    }
    for (int position = 0; position < matching.kernelCount(); ++position) {
        const Kernel& kernel = matching.kernel(position);
        if (matching.isPlaced(position) || kernel.isUnnamed()) continue;
        if (const OpId op = derivedFrom(matching, kernel); op != noOp) matching.place(position, op);
    }
    return matching;
}

}  // namespace kerf::ort
