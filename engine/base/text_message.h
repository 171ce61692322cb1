#pragma once

#include <string>
#include <string_view>

#include "engine/base/files.h"

namespace google::protobuf {
class Message;
}

/// Protobuf's text format.
namespace kerf {

/// Whether these first bytes of a file are text rather than wire format.
bool looksLikeText(std::string_view bytes);
/// Whether a message that is saved under this name is to be text.
bool isTextPath(const Path& path);

/// An Error gives the line and column.
void parseTextMessage(std::string_view text, google::protobuf::Message& message);
/// Always UTF-8, with lists of numbers on one line.
std::string messageText(const google::protobuf::Message& message, bool oneLine = false);

}  // namespace kerf
