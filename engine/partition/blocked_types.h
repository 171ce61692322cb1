#pragma once

#include <set>

#include "engine/base/text.h"
#include "engine/graph/nested.h"
#include "engine/partition/aot_config.h"

namespace kerf {

/// The op types that an AOTConfig keeps on the CPU, in any letter case.
class BlockedTypes {
public:
    explicit BlockedTypes(const AOTConfig& config) {
        for (const std::string& type : splitList(config.blockedOps, ',')) m_types.insert(lowercase(type));
    }

    bool contains(const std::string& type) const { return m_types.contains(lowercase(type)); }
    /// A blocked op in the node's nested nets, which keeps the node on the CPU too. Null if there is none.
    const Node* nestedIn(const Node& node) const {
        return m_types.empty() ? nullptr
                               : findWithin(node, [&](const Node& op) { return &op != &node && contains(op.type); });
    }

private:
    std::set<std::string> m_types;
};

}  // namespace kerf
