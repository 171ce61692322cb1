#include "engine/base/escapes.h"

#include <google/protobuf/stubs/common.h>

#include <charconv>

namespace kerf {

bool isUtf8(std::string_view text) {
    return google::protobuf::internal::IsStructurallyValidUTF8(text.begin(), int(text.size()));
}

std::string hexDecoded(std::string_view text, std::string_view prefix) {
    std::string decoded;
    while (!text.empty()) {
        const std::string_view digits = text.starts_with(prefix) ? text.substr(prefix.size(), 2) : "";
        unsigned char byte = 0;
        const bool isEscape =
            digits.size() == 2 && std::from_chars(digits.begin(), digits.end(), byte, 16).ptr == digits.end();
        decoded += isEscape ? char(byte) : text[0];
        text.remove_prefix(isEscape ? prefix.size() + 2 : 1);
    }
    return decoded;
}

}  // namespace kerf
