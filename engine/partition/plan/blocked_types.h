#pragma once

#include <set>

#include "engine/base/text.h"
#include "engine/ir/graph/graph.h"
#include "engine/partition/plan/aot_config.h"

namespace kerf {

/// Op types, in any letter case.
class TypeSet {
public:
    template <class Names>
    explicit TypeSet(const Names& types) {
        for (const std::string& type : types) m_types.insert(lowercase(type));
    }

    bool contains(const std::string& type) const { return m_types.contains(lowercase(type)); }
    /// An op of one of the types in the node's nested nets. Null if there is none.
    const Node* nestedIn(const Node& node) const;

private:
    std::set<std::string> m_types;
};

/// Sorted, with those of nested nets.
std::vector<std::string> opTypesIn(const Graph& graph);

/// These stay on the CPU, and so does an op whose nested nets hold one.
TypeSet blockedTypesOf(const AOTConfig& config);

/// A line for each blocked type that no op of the net has, with the nearest that one has, if any is close.
std::vector<std::string> absentBlockedTypes(const AOTConfig& config, const Graph& graph);

}  // namespace kerf
