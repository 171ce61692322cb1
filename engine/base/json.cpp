#include "engine/base/json.h"

#include "engine/base/escapes.h"
#include "engine/base/running_job.h"
#include "engine/base/text.h"

namespace kerf {
namespace {

/// The library parses any depth, but copies and prints by recursion.
constexpr int maxDepth = 64;

/// Gives nothing for a string that stays as it is.
using Respelling = std::optional<std::string> (*)(const std::string&);

std::optional<std::string> escaped(const std::string& name) {
    return isUtf8(name) ? std::nullopt : std::optional(printable(name));
}

std::optional<std::string> unescaped(const std::string& text) {
    if (text.find('\\') == std::string::npos) return std::nullopt;
    std::string name = hexDecoded(text, "\\x");
    return escaped(name) == text ? std::optional(std::move(name)) : std::nullopt;
}

void respell(Json& json, Respelling change, int depth = 0) {
    require(depth < maxDepth, "it is nested too deeply");
    if (json.is_string()) {
        if (auto text = change(json.get_ref<const std::string&>())) json = std::move(*text);
    }
    if (!json.is_structured()) return;
    RunningJob::checkCancelled();
    std::vector<std::pair<std::string, std::string>> keys;
    for (auto item = json.begin(); item != json.end(); ++item) {
        respell(*item, change, depth + 1);
        if (auto key = json.is_object() ? change(item.key()) : std::nullopt) keys.emplace_back(item.key(), *key);
    }
    for (const auto& [old, key] : keys) {
        json[key] = std::move(json[old]);
        json.erase(old);
    }
}

}  // namespace

std::string jsonText(const Json& json, int indent) {
    try {
        return json.dump(indent) + '\n';
    } catch (const Json::type_error&) {
        Json valid = json;
        respell(valid, escaped);
        return valid.dump(indent) + '\n';
    }
}

Json parseJson(std::string_view text) {
    Json json = withJsonErrors([&] { return Json::parse(text, nullptr, true, /*ignore_comments=*/true); });
    respell(json, unescaped);
    return json;
}

double amountAt(const Json& object, const char* key, double most) {
    const double amount = object.at(key);
    require(amount >= 0 && amount <= most, "it is damaged: \"{}\" is {}", key, amount);
    return amount;
}

}  // namespace kerf
