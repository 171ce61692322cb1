#include "engine/api/catalog.h"

#include "engine/base/json.h"
#include "engine/ir/dialect.h"

namespace kerf {

std::vector<OpSection> listOps() {
    std::vector<OpSection> sections;
    for (const Dialect* dialect : Registry<Dialect>::all()) {
        for (const auto& [key, op] : dialect->ops()) {
            const std::string_view domain = key.first;
            if (sections.empty() || sections.back().format != dialect->name() || sections.back().domain != domain)
                sections.push_back({dialect->name(), domain});
            sections.back().ops.push_back(&op);
        }
    }
    return sections;
}

Json toJson(std::span<const OpSection> sections) {
    Json ops = Json::array();
    for (const OpSection& section : sections) {
        for (const OpDefinition* op : section.ops) {
            ops.push_back({{"format", section.format},
                           {"domain", section.domain},
                           {"type", op->type},
                           {"kind", toString(op->kind)},
                           {"signature", op->signature},
                           {"summary", op->summary}});
        }
    }
    return {{"ops", ops}};
}

Json toJson(std::span<const DeviceInfo> devices) {
    Json list = Json::array();
    for (const DeviceInfo& device : devices) {
        list.push_back({{"name", device.name},
                        {"available", device.available},
                        {"reason", device.reason},
                        {"description", device.description}});
    }
    return {{"devices", list}};
}

Json toJson(std::span<const Target> targets) {
    Json list = Json::array();
    for (const Target& target : targets) {
        list.push_back({{"name", target.name},
                        {"device_type", toString(target.deviceType)},
                        {"description", target.description},
                        {"sources", target.sources}});
    }
    return {{"targets", list}};
}

}  // namespace kerf
