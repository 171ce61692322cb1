#pragma once

#include "engine/partition/target.h"
#include "proto/plan.pb.h"

/// What target files and plan files share.
namespace kerf {

Target fromMessage(const pb::Target& message);
pb::Target toMessage(const Target& target);
/// Protobuf's text format, with text left as UTF-8 and lists of numbers on one line.
std::string messageText(const google::protobuf::Message& message, bool oneLine = false);

}  // namespace kerf
