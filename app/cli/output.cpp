#include "app/cli/output.h"

#include <algorithm>

#include "engine/base/text.h"

namespace kerf {

int printResult(const Arguments& arguments, const std::function<Json()>& json, const std::function<void()>& printText,
                const std::optional<std::string>& failure) {
    if (arguments.has("json")) {
        Json result = json();
        if (failure) result["error"] = *failure;
        fmt::print("{}", jsonText(result));
    } else {
        printText();
    }
    if (failure) throw FailedCheck(*failure);
    return 0;
}

void printTable(std::string_view alignment, const Rows& rows) {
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

void printSaved(const std::vector<Path>& paths) {
    if (!paths.empty()) fmt::print("\n");
    for (const Path& path : paths) fmt::print("Saved as {}\n", printable(path.string()));
}

void printAssumedSizes(const AssumedSizes& sizes) {
    if (!sizes.empty()) fmt::print("{}. Give your own sizes with --shapes.\n", describeAssumedSizes(sizes));
}

void printSummaries(std::span<const TensorSummary> summaries) {
    Rows rows{{"Tensor", "Shape", "Lowest", "Highest", "Mean", "Deviation", "Zeros", "NaN", "Infinite"}};
    for (const TensorSummary& summary : summaries) {
        const TensorStatistics& statistics = summary.statistics;
        auto& row = rows.emplace_back(std::vector{summary.name, toString(summary.type)});
        for (const double figure : {statistics.lowest, statistics.highest, statistics.mean, statistics.deviation})
            row.push_back(statistics.finite > 0 ? fmt::format("{:.4g}", figure) : "");
        for (const int64_t count : {statistics.zeros, statistics.nans, statistics.infinities})
            row.push_back(std::to_string(count));
    }
    printTable("llrrrrrrr", rows);
    const TensorSummary* first = firstNotFinite(summaries);
    if (!first) return fmt::print("\nEvery value is finite\n");
    fmt::print("\nThe first NaN or infinity is element {} of \"{}\"\n", first->statistics.firstNotFinite,
               printable(first->name));
}

}  // namespace kerf
