#include "engine/partition/plan/aot_config.h"

#include "engine/base/error.h"
#include "engine/base/text.h"
#include "engine/base/text_message.h"
#include "engine/ir/files/nearby_models.h"
#include "engine/partition/plan/aot_config_file.h"
#include "proto/aot_config.pb.h"

namespace kerf {
namespace {

using Message = pb::AOTConfig;

/// The text format cannot be read back with fields that have no name, so those go into a comment.
constexpr std::string_view unknownFieldsComment = "# fields of a later version, in wire format: ";

Message parse(const std::string& bytes) {
    Message message;
    if (!looksLikeText(bytes)) {
        require(message.ParsePartialFromString(bytes), "it is not an AOTConfig, or it is cut short");
        return message;
    }
    parseTextMessage(bytes, message);
    for (const std::string& line : splitList(withoutByteOrderMark(bytes), '\n')) {
        if (!line.starts_with(unknownFieldsComment)) continue;
        Message unknown;
        require(unknown.ParsePartialFromString(percentDecoded(line.substr(unknownFieldsComment.size()))),
                "the comment that holds its unknown fields is damaged");
        message.MergeFrom(unknown);
    }
    return message;
}

AOTConfig configOf(Message message) {
    require(message.IsInitialized(), "an AOTConfig needs {}", message.InitializationErrorString());
    require(message.max_batch_size() >= 0 && message.max_seq_size() >= 0 && message.onnxifi_min_ops() >= 0,
            "max_batch_size, max_seq_size and onnxifi_min_ops must not be negative");
    AOTConfig config{message.max_batch_size(), message.max_seq_size(), message.in_batch_broadcast(),
                     message.onnxifi_blacklist_ops(), message.onnxifi_min_ops()};
    // What is left is what the struct cannot say: unknown fields, and optional ones that spell out their default.
    message.clear_max_batch_size();
    message.clear_max_seq_size();
    message.clear_in_batch_broadcast();
    if (!config.blockedOps.empty()) message.clear_onnxifi_blacklist_ops();
    if (config.minOps != 0) message.clear_onnxifi_min_ops();
    config.loaded = message.SerializePartialAsString();
    return config;
}

}  // namespace

AOTConfig loadAOTConfig(const Path& path) {
    const std::string bytes = readFile(path);
    return withContext(path.string(), [&] { return configOf(parse(bytes)); });
}

std::string aotConfigBytes(const AOTConfig& config, const Path& path) {
    Message message;
    require(message.ParsePartialFromString(config.loaded), "the AOTConfig's other fields are damaged");
    message.set_max_batch_size(config.maxBatchSize);
    message.set_max_seq_size(config.maxSeqSize);
    message.set_in_batch_broadcast(config.inBatchBroadcast);
    if (!config.blockedOps.empty()) message.set_onnxifi_blacklist_ops(config.blockedOps);
    if (config.minOps != 0) message.set_onnxifi_min_ops(config.minOps);

    if (!isTextPath(path)) return message.SerializeAsString();
    Message unknown;
    unknown.mutable_unknown_fields()->Swap(message.mutable_unknown_fields());
    if (unknown.unknown_fields().empty()) return messageText(message);
    return fmt::format("{}{}{}\n", messageText(message), unknownFieldsComment,
                       percentEncoded(unknown.SerializePartialAsString()));
}

void saveAOTConfig(const AOTConfig& config, const Path& path) { writeUnlessModel(path, aotConfigBytes(config, path)); }

}  // namespace kerf
