#pragma once

#include "engine/partition/plan/aot_config.h"

namespace kerf {

/// What saveAOTConfig() writes to `path`.
std::string aotConfigBytes(const AOTConfig& config, const Path& path);

}  // namespace kerf
