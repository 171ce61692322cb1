#pragma once

#include "engine/base/text.h"
#include "engine/runtime/backend.h"

namespace kerf::gpu {

/// A backend whose devices are NAME, NAME:1, NAME:2 and so on.
class NumberedBackend final : public Backend {
public:
    /// Gives a description of each device, or throws an Error that says why there is none.
    using Describe = std::vector<std::string> (*)();
    using Open = DevicePtr (*)(std::string name, int index);

    NumberedBackend(std::string name, DeviceTraits traits, Describe describe, Open open)
        : m_name(std::move(name)), m_traits(std::move(traits)), m_describe(describe), m_open(open) {}

    std::string name() const override { return m_name; }
    std::optional<DeviceTraits> traits(std::string_view suffix) const override {
        return indexOf(suffix) >= 0 ? std::optional(m_traits) : std::nullopt;
    }
    std::vector<DeviceInfo> devices() const override {
        std::vector<DeviceInfo> found;
        for (const std::string& description : m_describe())
            found.push_back({nameOf(std::ssize(found)), true, "", description});
        return found;
    }
    DevicePtr open(std::string_view suffix) const override {
        const int64_t count = std::ssize(m_describe());
        require(indexOf(suffix) < count, "the last one here is {}:{}", m_name, count - 1);
        return m_open(nameOf(indexOf(suffix)), int(indexOf(suffix)));
    }

private:
    static int64_t indexOf(std::string_view suffix) { return suffix.empty() ? 0 : parseInteger(suffix).value_or(-1); }
    std::string nameOf(int64_t index) const { return index == 0 ? m_name : fmt::format("{}:{}", m_name, index); }

    std::string m_name;
    DeviceTraits m_traits;
    Describe m_describe;
    Open m_open;
};

}  // namespace kerf::gpu
