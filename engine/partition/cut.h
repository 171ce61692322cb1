#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/ir/shapes/shape_inference.h"
#include "engine/partition/transform_subgraph.h"

namespace kerf {

/// Why an op is not on the target.
struct Fallback {
    enum class Cause {
        BlockedType,
        BlockedPosition,
        Pinned,
        Unsupported,
        UnboundedShape,
        SmallGroup,
        Memory,
        Tuned,
        WithReader
    };
    Cause cause;
    std::string reason;  ///< In the user's terms.
};

/// A net divided into groups that run one after another.
struct Cut {
    std::vector<TransformSubgraph> groups;           ///< In run order; group_id is the index. None is empty.
    std::vector<int> groupOf;                        ///< By NodeId.
    std::vector<std::optional<Fallback>> fallbacks;  ///< By NodeId.
    std::vector<ValueId> boundary;                   ///< Made in one group and read in another.
    Estimate boundaryBytes;
};

}  // namespace kerf
