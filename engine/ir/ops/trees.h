#pragma once

#include "engine/ir/ops/op.h"

namespace kerf {

struct Forest {
    /// When a feature takes the true branch.
    enum class Test { LessOrEqual, Less, GreaterOrEqual, Greater, Equal, NotEqual, Member, Leaf };
    struct Vote {
        int64_t target;
        double weight;
    };
    struct Node {
        Test test = Test::Leaf;
        int64_t feature = 0;
        double threshold = 0;
        int64_t ifTrue = 0;  ///< Positions in `nodes`.
        int64_t ifFalse = 0;
        bool missingIsTrue = false;
        std::vector<double> members{};
        std::vector<Vote> votes{};
    };
    std::vector<Node> nodes;
    Ints roots;
    int64_t targets = 1;
};

/// Takes features [n, features] down every decision tree, and combines the leaves' votes into Float64 [n, targets].
struct Trees {
    static constexpr std::string_view name = "Trees";
    enum class Combine { Sum, Average, Min, Max };
    std::shared_ptr<const Forest> forest;
    Combine combine = Combine::Sum;

    TensorType infer(TypeSpan inputs) const;
    Dim flops(TypeSpan inputs, TypeSpan outputs) const;
    void run(Inputs inputs, Outputs outputs) const;
};

}  // namespace kerf
