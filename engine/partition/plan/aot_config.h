#pragma once

#include <string>

#include "engine/base/files.h"

namespace kerf {

/// Caffe2's settings for lowering ahead of time. A bound of 0 means none.
struct AOTConfig {
    int64_t maxBatchSize = 0;
    int64_t maxSeqSize = 0;
    bool inBatchBroadcast = false;
    std::string blockedOps{};  ///< onnxifi_blacklist_ops: types that stay on the CPU, separated by commas.
    int32_t minOps = 0;        ///< onnxifi_min_ops
    std::string loaded{};      ///< The message as it was read, so that fields which Kerf does not know survive.

    bool operator==(const AOTConfig&) const = default;
};

/// Binary or text, known by content.
AOTConfig loadAOTConfig(const Path& path);
/// Text for .pbtxt, .prototxt and .txt, and otherwise binary.
void saveAOTConfig(const AOTConfig& config, const Path& path);

}  // namespace kerf
