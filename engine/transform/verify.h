#pragma once

#include <string>
#include <vector>

#include "engine/runtime/check/reference.h"
#include "engine/transform/optimize.h"

namespace kerf {

struct VerifyOptions {
    /// The user's sets of inputs. Without any, random ones are drawn, at several sizes where dims are dynamic.
    std::vector<NamedTensors> samples{};
    /// Shapes for drawn inputs, where the net does not tell them.
    ShapeHints shapes{};
    /// How far an element may be off: see compareTensors(). 0 chooses by the element type.
    double tolerance = 0;
    RunOptions run{};
    BoundShapeSpec bounds{};  ///< For drawn inputs.
    /// Off, nothing is run. The samples and shapes must still fit the net.
    bool isOn = true;
};

struct Verification : Verdict {
    /// A rewrite that changed the answers, and so was left out.
    struct Rejection {
        Rewrite rewrite;
        std::string mismatch;
    };

    std::vector<Rejection> rejected{};
    /// Positions in Optimization::rewrites of those in which no run would have shown an error.
    std::vector<size_t> unverified{};
};

/// Runs both nets on `cpu` and compares their outputs by name. Samples or shapes that do not run are an Error.
Verification verifyNets(const Model& before, const Model& after, const VerifyOptions& options = {},
                        const Progress& progress = {});

struct VerifiedOptimization {
    Optimization optimization;
    Verification verification;  ///< Never Outcome::Failed.
    OptimizeOptions options;    ///< With the rejected rewrites left out, so that optimize() gives the same net again.
};

/// Optimizes and verifies. On a mismatch it finds the rewrite that causes it, leaves it out and tries again. Samples or
/// shapes that do not run are an Error.
VerifiedOptimization optimizeVerified(const Model& model, const OptimizeOptions& options = {},
                                      const VerifyOptions& verifyOptions = {}, const Progress& progress = {});

/// An Error if `net` is one of the source's files. Call it before saving a result there that is not wholly verified;
/// `reason` says why it is not.
void requireSourceKept(const Model& source, const Path& net, std::string_view reason);

}  // namespace kerf
