#pragma once

#include <nlohmann/json.hpp>

#include <string>
#include <string_view>

#include "engine/base/error.h"

/// JSON holds only UTF-8, and names need not be. Such a name is written as printable() shows it, and read back as it
/// was.
namespace kerf {

/// Its keys are sorted. The kind that keeps their order takes quadratic time to fill.
using Json = nlohmann::json;

/// Ends in a line feed. A negative `indent` gives one line.
std::string jsonText(const Json& json, int indent = 1);

/// Takes a byte-order mark and comments. An Error gives the line and column.
Json parseJson(std::string_view text);

/// Runs `work`, and makes an Error of a key that it misses or a value of the wrong type.
template <class Work>
decltype(auto) withJsonErrors(const Work& work) {
    try {
        return work();
    } catch (const Json::exception& error) {
        const std::string_view message = error.what();  // It starts with the library's own code for it.
        fail("it is damaged: {}", message.substr(message.find(' ') + 1));
    }
}

/// An Error unless the value is a number from 0 to `most`.
double amountAt(const Json& object, const char* key, double most = 1e18);

}  // namespace kerf
