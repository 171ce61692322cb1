#pragma once

#include <functional>
#include <unordered_map>

#include "engine/transform/optimize.h"
#include "engine/transform/rewrite/rewrite_rules.h"

namespace kerf {

/// Says that some values of a net can be had another way. That stays true whatever other patches do, so any selection
/// of one round's patches gives a valid net.
struct Patch {
    struct Replacement {
        ValueId old;    ///< In the net.
        ValueId fresh;  ///< In `body`.
    };

    Graph body{};
    /// For each value of `body`: the net's value that it reads, or that it makes anew. Else noValue.
    std::vector<ValueId> homes{};
    std::vector<Replacement> replacements{};
    /// The ops that it stands for. The producers of replaced values go, and the others if nothing reads them any more.
    std::vector<NodeId> matched{};
    /// The op that does the work of the matched ones, where the patch adds none.
    NodeId survivor = noNode;
    /// Ops that go although they make no replaced value.
    std::vector<NodeId> removed{};
    /// The body's ops may have effects, so they stay even if nothing reads them.
    bool keepsBody = false;
    /// A change to the net's interface. It must not move any node or value.
    std::function<void(Graph&)> edit{};
    size_t sequence = 0;  ///< Its position in Optimization::rewrites.
};

/// The patches of one round for a net and the nets nested in it.
struct PatchTree {
    struct Nested;

    std::vector<Patch> patches{};
    std::vector<Nested> nested;
    /// By NodeId: it has effects, or nothing read it to begin with, so only a patch that names it removes it.
    std::vector<bool> stays{};
    /// By ValueId: it may take over the name of an output.
    std::vector<bool> isRenamable{};
};

struct PatchTree::Nested {
    NodeId owner;
    int attribute;
    PatchTree tree;
};

struct PatchedNet {
    GraphPtr graph;
    Origins origins;
};

/// Applies the patches whose sequence is below `limit`, and drops what they leave unused.
PatchedNet applyPatches(const PatchedNet& net, const PatchTree& tree, const TargetOpset& targetOpset,
                        size_t limit = SIZE_MAX);

/// The origins of all the nodes, in order.
std::vector<NodeId> joinedOrigins(const Origins& origins, std::span<const NodeId> nodes);

using CaptureNames = std::unordered_map<std::string, std::string>;
/// Makes the node's nested nets, and theirs, read captured values under new names. Two may get the same name.
void renameCaptures(Node& node, const CaptureNames& names);

}  // namespace kerf
