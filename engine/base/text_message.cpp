#include "engine/base/text_message.h"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/text_format.h>

#include <algorithm>

#include "engine/base/error.h"
#include "engine/base/escapes.h"
#include "engine/base/running_job.h"
#include "engine/base/text.h"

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

/// Ends early once the job is cancelled, since weights as text take many seconds to parse.
struct CancellableText : google::protobuf::io::CopyingInputStream {
    std::string_view rest;

    int Read(void* buffer, int size) override {
        try {
            RunningJob::checkCancelled();
        } catch (const Cancelled&) {
            return 0;  // Protobuf is not written to let exceptions through.
        }
        const size_t count = rest.copy(static_cast<char*>(buffer), size);
        rest.remove_prefix(count);
        return int(count);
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
    CancellableText source;
    source.rest = lines;
    google::protobuf::io::CopyingInputStreamAdaptor input(&source);
    const bool isParsed = parser.Parse(&input, &message);
    RunningJob::checkCancelled();
    if (!isParsed) throw Error(error.text);
}

std::string messageText(const google::protobuf::Message& message, bool oneLine) {
    google::protobuf::TextFormat::Printer printer;
    printer.SetSingleLineMode(oneLine);
    printer.SetUseShortRepeatedPrimitives(true);
    std::string text;
    // A name that is not UTF-8 would not survive an editor, so then all but ASCII is escaped.
    for (const bool keepsUtf8 : {true, false}) {
        printer.SetUseUtf8StringEscaping(keepsUtf8);
        printer.PrintToString(message, &text);
        if (isUtf8(text)) break;
    }
    return text;
}

bool isTextPath(const Path& path) {
    const std::string extension = lowercase(path.extension().string());
    return extension == ".pbtxt" || extension == ".prototxt" || extension == ".txt";
}

bool looksLikeText(std::string_view bytes) {
    if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) return true;
    // Every message of any size has tags or lengths among the control characters.
    return std::ranges::none_of(bytes.substr(0, 4096),
                                [](uint8_t byte) { return byte < 32 && byte != '\t' && byte != '\n' && byte != '\r'; });
}

}  // namespace kerf
