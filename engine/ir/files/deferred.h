#pragma once

#include <memory>
#include <string>
#include <vector>

#include "engine/base/files.h"

namespace google::protobuf {
class Message;
}

namespace kerf {

namespace pb {
class Deferred;
}

/// Parses messages without reading their bulk, and reads that later.
///
/// A message type takes part by having a field `optional kerf.pb.Deferred kerf_deferred = 536870000`. In a large
/// message of such a type, the repeated numeric fields and bytes fields that are large stay on disk, and kerf_deferred
/// says where they lie. Unpacked numbers cannot be skipped unread, so whatever follows a long run of them stays too.
class DeferredFiles {
public:
    /// Throws an Error that says where the file stops making sense, or that it is cut short.
    void parse(const Path& path, google::protobuf::Message& message);

    /// The fields that were left out, in wire format.
    std::string read(const pb::Deferred& deferred) const;
    /// The bytes of the one length-delimited field that was left out, if that is field `number` and `size` bytes long.
    /// This reads raw weights straight into place.
    bool readPayload(const pb::Deferred& deferred, int number, void* destination, uint64_t size) const;
    /// Puts back all that was left out of `message` and of the messages inside it.
    void restore(google::protobuf::Message& message) const;

private:
    std::vector<std::shared_ptr<const InputFile>> m_files;
};

}  // namespace kerf
