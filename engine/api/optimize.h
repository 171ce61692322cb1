#pragma once

#include "engine/api/run_setup.h"
#include "engine/transform/verify.h"

namespace kerf {

struct OptimizeResult : VerifiedOptimization {
    NetTotals before{};
    NetTotals after{};
    Milliseconds time{};
};

/// Runs the passes and verifies the result, which saveVerified() then saves. The shapes of `checks` and of its first
/// sample are those of the totals, and of the pass "fix-shapes".
OptimizeResult optimizeNet(const Model& model, OptimizeOptions options, const VerifyOptions& checks,
                           const Progress& progress = {});
Json toJson(const OptimizeResult& result);

/// How a snapshot's net came from the one that was opened.
struct OptimizedNet {
    Optimization optimization;
    std::optional<Verification> verification;  ///< None where the passes were replayed from a plan.
    NetTotals before;
};

std::shared_ptr<const OptimizedNet> describeOptimization(Optimization optimization,
                                                         std::optional<Verification> verification, const Plan& plan,
                                                         const Progress& progress = {});

/// Verification at the plan's shapes, or on the given inputs with the others drawn.
VerifyOptions checksFor(const Snapshot& snapshot, const RunSettings& settings, const Progress& progress = {});

/// Optimizes the snapshot's net as it was before any pass, and verifies the result. With no passes, that net comes
/// back. Pins and blocked positions follow their ops.
Snapshot withPasses(const Snapshot& base, OptimizeOptions options, const RunSettings& settings,
                    const Progress& progress = {});

struct LatencyChange {
    std::string device;
    Milliseconds before;
    Milliseconds after;
};

/// Times a net before and after its passes, on the settings' device or else the default one.
LatencyChange timeOptimization(const Optimization& optimization, const ShapeHints& shapes, const BoundShapeSpec& bounds,
                               const RunSettings& settings, const Progress& progress = {});
Json toJson(const LatencyChange& change);

/// The ops of an optimized net that came from any of these ops of its source. Where they left nothing behind,
/// the op that now stands in their place.
std::vector<NodeId> opsFrom(const Origins& origins, const std::vector<NodeId>& sources);

}  // namespace kerf
