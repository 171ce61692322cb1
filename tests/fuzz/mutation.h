#pragma once

#include <google/protobuf/message.h>

#include "tests/fuzz/fuzzer.h"

/// Changed bytes rarely parse, and so never reach a shape rule or a kernel. These change values instead.
namespace kerf::fuzz {

/// Sets, repeats, moves or drops one field, at any depth. A string becomes another from the same message, which rewires
/// a net. The field called `typeField` may also become one of `types`.
void mutateMessage(google::protobuf::Message& message, Dice& dice, std::string_view typeField = {},
                   const std::vector<std::string>& types = {});

/// Replaces one number in the text; empty if it has none.
std::string mutateNumber(const std::string& text, Dice& dice);

}  // namespace kerf::fuzz
