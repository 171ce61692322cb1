#include "engine/dialects/caffe2/in_place.h"

#include <unordered_map>

namespace kerf::caffe2 {

InPlaceRule inPlaceRule(std::string_view opType) {
    constexpr InPlaceRule first{{0, -1, -1, -1}};
    constexpr InPlaceRule second{{1, -1, -1, -1}};
    constexpr InPlaceRule firstTwo{{0, 1, -1, -1}};
    constexpr InPlaceRule firstThree{{0, 1, 2, -1}};
    constexpr InPlaceRule all{{0, 1, 2, 3}, true};
    constexpr InPlaceRule allButFirst{{1, 2, 3, 4}, true};
    // clang-format off
    static const std::unordered_map<std::string_view, InPlaceRule> rules{
        {"Append", first}, {"CopyRowsToTensor", first}, {"DestroyCommonWorld", first},
        {"Float16SparseNormalize", first}, {"IndexFreeze", first}, {"IndexLoad", first}, {"Iter", first},
        {"ScatterAssign", first}, {"ScatterWeightedSum", first}, {"SparseLpRegularizer", first},
        {"SparseNormalize", first},
        {"AtomicIter", second}, {"ReceiveTensor", second},
        {"RowWiseCounter", firstTwo}, {"RowWiseSparseAdagrad", firstTwo}, {"SparseAdagrad", firstTwo},
        {"SparseFtrl", firstTwo}, {"SparseWngrad", firstTwo},
        {"RowWiseSparseAdam", firstThree}, {"SparseAdadelta", firstThree}, {"SparseAdam", firstThree},
        {"SparseStorm", firstThree},
        {"CollectTensor", all}, {"DataCouple", all}, {"Free", all}, {"SmartDecaySparseAdam", all}, {"TrimDataset", all},
        {"Allreduce", allButFirst}, {"Broadcast", allButFirst}, {"EnqueueBlobs", allButFirst},
        {"ReduceScatter", allButFirst}, {"SafeEnqueueBlobs", allButFirst},
        {"LastNWindowCollector", {{0, 1, 4, -1}}}, {"ReservoirSampling", {{0, 1, 5, 6}}},
        {"SparseMomentumSGDUpdate", {{-1, 1, 3, -1}}}, {"SpatialBN", {{-1, 3, 4, -1}}},
    };
    // clang-format on
    const auto found = rules.find(opType);
    if (found != rules.end()) return found->second;
    return opType.find("AdagradFusedWith") != std::string_view::npos ? firstTwo : InPlaceRule{};
}

}  // namespace kerf::caffe2
