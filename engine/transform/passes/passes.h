#pragma once

#include <ranges>

#include "engine/transform/rewrite/rewriter.h"

/// Each pass has a file of its own, which says what it does and when.
namespace kerf::passes {

void fixShapes(Rewriter& rewriter);
void freezeInitializers(Rewriter& rewriter);
void storeWeightsAsHalf(Rewriter& rewriter);

void foldBranches(Rewriter& rewriter);
void removeDeadCode(Rewriter& rewriter);
void removeNoOps(Rewriter& rewriter);
void fuseNormalizations(Rewriter& rewriter);
void fuseActivations(Rewriter& rewriter);
void foldScales(Rewriter& rewriter);
void foldPads(Rewriter& rewriter);
void fuseGemm(Rewriter& rewriter);
void mergeReshapes(Rewriter& rewriter);
void mergeTransposes(Rewriter& rewriter);
void mergeReductions(Rewriter& rewriter);
void mergeCasts(Rewriter& rewriter);
void mergeSlices(Rewriter& rewriter);
void mergeConcats(Rewriter& rewriter);
void removeExpands(Rewriter& rewriter);
void mergeDuplicates(Rewriter& rewriter);
void foldConstants(Rewriter& rewriter);
void shareWeights(Rewriter& rewriter);

/// A longer chain of ops takes several rounds, which keeps each of them linear.
constexpr size_t maxChainLength = 64;
/// Constants up to this size count as one value wherever they are equal, even before they are shared.
constexpr int64_t maxTinyElements = 64;

}  // namespace kerf::passes
