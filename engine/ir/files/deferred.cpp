#include "engine/ir/files/deferred.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/message.h>
#include <google/protobuf/wire_format_lite.h>

#include <climits>

#include "engine/base/error.h"
#include "engine/base/limits.h"
#include "proto/deferred.pb.h"

namespace kerf {
namespace {

namespace gp = google::protobuf;
using Wire = gp::internal::WireFormatLite;

constexpr int deferredFieldNumber = 536870000;
/// Smaller fields are read at once; a read of their own would cost more than they do.
constexpr uint64_t largeField = 4096;
constexpr int longRun = 256;

struct Field {
    int number;
    Wire::WireType type;
    uint64_t start, payload, end;
};

void appendVarint(std::string& out, uint64_t value) {
    std::array<uint8_t, 10> bytes{};
    out.append(bytes.begin(), gp::io::CodedOutputStream::WriteVarint64ToArray(value, bytes.data()));
}

void appendMessage(std::string& out, int number, const std::string& bytes) {
    appendVarint(out, Wire::MakeTag(number, Wire::WIRETYPE_LENGTH_DELIMITED));
    appendVarint(out, bytes.size());
    out += bytes;
}

/// Walks wire format in a file through a small window, so that it can step over payloads.
class FieldWalker {
public:
    explicit FieldWalker(const InputFile& file) : m_file(file) {}

    Field fieldAt(uint64_t start, uint64_t limit) {
        constexpr uint64_t longestHeader = 20;
        const std::string_view header = bytes(start, std::min(limit - start, longestHeader));
        gp::io::CodedInputStream in(reinterpret_cast<const uint8_t*>(header.data()), int(header.size()));
        const uint32_t tag = in.ReadTag();
        const Wire::WireType type = Wire::GetTagWireType(tag);
        uint64_t size = type == Wire::WIRETYPE_FIXED64 ? 8 : 4;
        const bool hasVarint = type == Wire::WIRETYPE_VARINT || type == Wire::WIRETYPE_LENGTH_DELIMITED;
        const bool valid = hasVarint || type == Wire::WIRETYPE_FIXED32 || type == Wire::WIRETYPE_FIXED64;
        require(Wire::GetTagFieldNumber(tag) > 0 && valid, "it is damaged, or of another kind: byte {} starts no field",
                start);
        const bool complete = !hasVarint || in.ReadVarint64(&size);
        if (type == Wire::WIRETYPE_VARINT) size = 0;
        const uint64_t payload = start + in.CurrentPosition();
        if (!complete || size > limit - payload) {
            require(limit < m_file.size(),
                    "it is cut short, or of another kind: the field at byte {} goes past its end at {}", start, limit);
            fail("it is damaged: the field at byte {} overruns the message around it", start);
        }
        return {Wire::GetTagFieldNumber(tag), type, start, payload, payload + size};
    }

    /// Valid until the next call.
    std::string_view bytes(uint64_t offset, uint64_t size) {
        if (offset < m_windowStart || offset + size > m_windowStart + m_window.size()) {
            m_windowStart = offset;
            m_window = m_file.read(offset, std::min(std::max(size, 2 * largeField), m_file.size() - offset));
        }
        return std::string_view(m_window).substr(offset - m_windowStart, size);
    }

private:
    const InputFile& m_file;
    std::string m_window;
    uint64_t m_windowStart = 0;
};

/// Copies a message with its bulk left out.
class Stripper {
public:
    Stripper(const InputFile& file, uint32_t fileIndex) : m_walker(file), m_fileIndex(fileIndex) {}

    std::string strip(const gp::Descriptor& type, uint64_t begin, uint64_t end, int depth) {
        require(depth <= 3 * limits::nesting, "it is nested past the limit of {} levels", limits::nesting);
        const bool defers = type.FindFieldByNumber(deferredFieldNumber) != nullptr;
        std::string out;
        Field bulk{}, run{};
        size_t sizeBeforeRun = 0;
        int runLength = 0;
        for (uint64_t at = begin; at < end;) {
            const Field field = m_walker.fieldAt(at, end);
            const gp::FieldDescriptor* known = type.FindFieldByNumber(field.number);
            const bool isLarge = field.end - field.payload >= largeField;
            at = field.end;
            require(field.number != deferredFieldNumber, "it is damaged: byte {} starts a reserved field", field.start);
            // One field in several pieces must keep their order, so it is all read now.
            if (field.number == bulk.number) return std::string(m_walker.bytes(begin, end - begin));
            if (field.number != run.number) std::tie(run, sizeBeforeRun, runLength) = std::tuple(field, out.size(), 0);

            if (known && known->message_type() && isLarge) {
                appendMessage(out, field.number, strip(*known->message_type(), field.payload, field.end, depth + 1));
            } else if (defers && known && bulk.number == 0 && isBulk(*known) && (isLarge || ++runLength == longRun)) {
                const bool isOnePayload = isLarge && run.start == field.start;
                if (!isOnePayload) at = end;
                bulk = {field.number, field.type, run.start, run.payload, at};
                out.resize(sizeBeforeRun);
            } else {
                out += m_walker.bytes(field.start, field.end - field.start);
            }
        }
        if (bulk.number != 0) {
            pb::Deferred deferred;
            deferred.set_file(m_fileIndex);
            deferred.set_offset(bulk.start);
            deferred.set_size(bulk.end - bulk.start);
            appendMessage(out, deferredFieldNumber, deferred.SerializeAsString());
        }
        return out;
    }

private:
    static bool isBulk(const gp::FieldDescriptor& field) {
        return field.is_packable() || (field.type() == gp::FieldDescriptor::TYPE_BYTES && !field.is_repeated());
    }

    FieldWalker m_walker;
    uint32_t m_fileIndex;
};

}  // namespace

void DeferredFiles::parse(const Path& path, gp::Message& message) {
    const auto file = std::make_shared<const InputFile>(path);
    require(file->size() <= INT_MAX, "it is larger than the 2 GB that a protobuf file can hold");
    const std::string outline = Stripper(*file, m_files.size()).strip(*message.GetDescriptor(), 0, file->size(), 0);
    require(message.ParsePartialFromString(outline), "it is damaged, or of another kind: it does not parse as a {}",
            message.GetDescriptor()->name());
    m_files.push_back(file);
}

std::string DeferredFiles::read(const pb::Deferred& deferred) const {
    require(deferred.file() < m_files.size(), "a tensor points into a file that is not open");
    return m_files[deferred.file()]->read(deferred.offset(), deferred.size());
}

bool DeferredFiles::readPayload(const pb::Deferred& deferred, int number, void* destination, uint64_t size) const {
    if (deferred.file() >= m_files.size()) return false;
    const InputFile& file = *m_files[deferred.file()];
    const uint64_t end = deferred.offset() + deferred.size();
    if (deferred.offset() >= end || end > file.size()) return false;
    const Field field = FieldWalker(file).fieldAt(deferred.offset(), end);
    if (field.number != number || field.end != end || field.end - field.payload != size) return false;
    file.read(field.payload, size, destination);
    return true;
}

void DeferredFiles::restore(gp::Message& message) const {
    const gp::Reflection& reflection = *message.GetReflection();
    std::vector<const gp::FieldDescriptor*> fields;
    reflection.ListFields(message, &fields);
    for (const gp::FieldDescriptor* field : fields) {
        if (!field->message_type()) continue;
        if (field->number() == deferredFieldNumber) {
            const std::string bytes = read(static_cast<const pb::Deferred&>(reflection.GetMessage(message, field)));
            reflection.ClearField(&message, field);
            gp::io::CodedInputStream in(reinterpret_cast<const uint8_t*>(bytes.data()), int(bytes.size()));
            require(message.MergePartialFromCodedStream(&in), "the values of a tensor are damaged");
        } else if (field->is_repeated()) {
            for (int i = 0; i < reflection.FieldSize(message, field); ++i)
                restore(*reflection.MutableRepeatedMessage(&message, field, i));
        } else {
            restore(*reflection.MutableMessage(&message, field));
        }
    }
}

}  // namespace kerf
