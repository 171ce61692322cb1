#include "app/cli/output.h"

#include <algorithm>
#include <cmath>

#include "engine/base/text.h"

namespace kerf {

void printJson(const Json& json) { fmt::print("{}", jsonText(json)); }

void printSaved(const std::vector<Path>& paths) {
    if (!paths.empty()) fmt::print("\n");
    for (const Path& path : paths) fmt::print("Saved as {}\n", printable(path.string()));
}

Json wholeNumber(double amount) { return std::abs(amount) < 0x1p63 ? Json(int64_t(amount)) : Json(amount); }

Json namesOf(const Graph& graph, std::span<const ValueId> values) {
    Json names = Json::array();
    for (const ValueId value : values) names.push_back(value == noValue ? "" : graph.values[value].name);
    return names;
}

void printTable(std::string_view alignment, const std::vector<std::vector<std::string>>& rows) {
    constexpr size_t widestColumn = 60;  // One long name must not push every row off the screen.
    std::vector<size_t> widths(alignment.size());
    for (const auto& row : rows) {
        for (size_t i = 0; i < row.size(); ++i)
            widths[i] = std::clamp(printable(row[i]).size(), widths[i], widestColumn);
    }
    for (const auto& row : rows) {
        std::string line;
        for (size_t i = 0; i < row.size(); ++i) {
            line += alignment[i] == 'r' ? fmt::format("{:>{}}  ", printable(row[i]), widths[i])
                                        : fmt::format("{:<{}}  ", printable(row[i]), widths[i]);
        }
        line.erase(line.find_last_not_of(' ') + 1);
        fmt::print("{}\n", line);
    }
}

void printAssumedSizes(const AssumedSizes& sizes) {
    if (!sizes.empty()) fmt::print("{}. Give your own sizes with --shapes.\n", describeAssumedSizes(sizes));
}

}  // namespace kerf
