#pragma once

#include <string>
#include <unordered_map>

#include "engine/dialects/caffe2/net_files.h"

namespace kerf::caffe2 {

/// A blob that is there before the net runs.
struct GivenBlob {
    WeightPtr weight{};  ///< Null where Kerf cannot tell what the init net makes.
    RecordPtr record{};
    bool isZeroFill = false;
    std::string problem{};  ///< Why there is no weight.
};

struct GivenBlobs {
    std::unordered_map<std::string, GivenBlob> blobs{};
    std::shared_ptr<const InitNet> init{};

    void addSaved(const NamedWeights& saved);
    /// Infers the types of what the net makes. No element is computed until a weight is loaded.
    void addInitNet(const SourcePtr& source, const NetDef& net, const Progress& progress);
};

}  // namespace kerf::caffe2
