#pragma once

#include <string>
#include <vector>

#include "engine/runtime/device.h"
#include "engine/runtime/workspace.h"
#include "engine/transform/optimize.h"

namespace kerf {

struct VerifyOptions {
    /// The user's sets of inputs. Without any, signed random ones are drawn, at two sizes where dims are dynamic.
    std::vector<NamedTensors> samples{};
    /// Shapes for drawn inputs, where the net does not tell them.
    ShapeHints shapes{};
    /// How far an element may be off, as a share of the tensor's largest. 0 chooses by the element type.
    double tolerance = 0;
    RunOptions run{};
};

struct Verification {
    enum class Outcome {
        Passed,
        Partial,  ///< What could be run agrees, but some of the net could not.
        NotRun,
        Failed,
    };
    /// A rewrite that changed the answers, and so was left out.
    struct Rejection {
        Rewrite rewrite;
        std::string mismatch;
    };

    Outcome outcome = Outcome::NotRun;
    int runs = 0;             ///< Sets of inputs that were compared.
    double largestError = 0;  ///< As a share of a tensor's largest element.
    std::string reason{};     ///< The mismatch, or why the net or a part of it did not run.
    std::vector<Rejection> rejected{};
    /// Positions in Optimization::rewrites of those that no run went through.
    std::vector<size_t> unverified{};
};

std::string_view toString(Verification::Outcome outcome);
/// One line for people.
std::string toString(const Verification& verification);

/// Runs both nets on `cpu` and compares their outputs by name.
Verification verifyNets(const Model& before, const Model& after, const VerifyOptions& options = {},
                        const Progress& progress = {});

struct VerifiedOptimization {
    Optimization optimization;
    Verification verification;  ///< Never Outcome::Failed.
    OptimizeOptions options;    ///< With the rejected rewrites left out, so that optimize() gives the same net again.
};

/// Optimizes and verifies. On a mismatch it finds the guilty rewrite, leaves it out and tries again.
VerifiedOptimization optimizeVerified(const Model& model, const OptimizeOptions& options = {},
                                      const VerifyOptions& verifyOptions = {}, const Progress& progress = {});

}  // namespace kerf
