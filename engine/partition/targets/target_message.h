#pragma once

#include "engine/partition/targets/target.h"
#include "proto/plan.pb.h"

/// What target files and plan files share.
namespace kerf {

Target fromMessage(const pb::Target& message);
pb::Target toMessage(const Target& target);

}  // namespace kerf
