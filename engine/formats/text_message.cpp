#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/text_format.h>

#include <algorithm>

#include "engine/base/error.h"
#include "engine/formats/deferred.h"

namespace kerf {
namespace {

struct FirstError : google::protobuf::io::ErrorCollector {
    std::string text;

    void AddError(int line, int column, const std::string& message) override {
        if (text.empty()) text = fmt::format("line {}, column {}: {}", line + 1, column + 1, message);
        // Users know these messages by their own names, not by our package's.
        constexpr std::string_view package = "kerf.pb.";
        if (const size_t at = text.find(package); at != std::string::npos) text.erase(at, package.size());
    }
};

}  // namespace

void parseTextMessage(std::string_view text, google::protobuf::Message& message) {
    require(!text.starts_with("\xFF\xFE") && !text.starts_with("\xFE\xFF"), "it is UTF-16 text; save it as UTF-8");
    FirstError error;
    google::protobuf::TextFormat::Parser parser;
    parser.RecordErrorsTo(&error);
    parser.AllowPartialMessage(true);
    parser.AllowCaseInsensitiveField(true);
    parser.SetRecursionLimit(100);
    std::string lines(withoutByteOrderMark(text));
    // Only a line feed ends a comment, so with bare carriage returns one would swallow the rest.
    if (lines.find('\n') == std::string::npos) std::ranges::replace(lines, '\r', '\n');
    if (!parser.ParseFromString(lines, &message)) throw Error(error.text);
}

bool looksLikeText(std::string_view bytes) {
    if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) return true;
    // Every message of any size has tags or lengths among the control characters.
    return std::ranges::none_of(bytes.substr(0, 4096),
                                [](uint8_t byte) { return byte < 32 && byte != '\t' && byte != '\n' && byte != '\r'; });
}

}  // namespace kerf
