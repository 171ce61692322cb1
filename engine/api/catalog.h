#pragma once

#include "engine/api/report.h"
#include "engine/partition/targets/target.h"
#include "engine/runtime/backend.h"

/// Reports of what Kerf knows: devices, targets and ops.
namespace kerf {

/// The ops of one format and domain, sorted by type.
struct OpSection {
    std::string_view format;
    std::string_view domain;
    std::vector<const OpDefinition*> ops{};
};

std::vector<OpSection> listOps();

Json toJson(std::span<const OpSection> sections);
Json toJson(std::span<const DeviceInfo> devices);
Json toJson(std::span<const Target> targets);

}  // namespace kerf
