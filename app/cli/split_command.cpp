#include "app/cli/commands.h"
#include "app/cli/cut_report.h"
#include "engine/api/partition.h"
#include "engine/base/real_number.h"
#include "engine/base/text.h"

namespace kerf {
namespace {

/// "8000000", "8e6", "512 MB" or "2GiB".
int64_t parseBytes(const std::string& text) {
    const std::map<std::string, double> units = {{"", 1},         {"b", 1},        {"k", 1e3},     {"kb", 1e3},
                                                 {"m", 1e6},      {"mb", 1e6},     {"g", 1e9},     {"gb", 1e9},
                                                 {"kib", 0x1p10}, {"mib", 0x1p20}, {"gib", 0x1p30}};
    const size_t end = text.find_last_of("0123456789") + 1;
    const double number = parseReal(trimmed(text.substr(0, end))).value_or(0);
    const auto unit = units.find(lowercase(trimmed(text.substr(end))));
    const double bytes = unit == units.end() ? 0 : number * unit->second;
    if (!(bytes >= 1 && bytes < 0x1p62))
        throw UsageError(fmt::format("--memory takes a size such as 500000000, 512MB or 2GiB, not \"{}\"", text));
    return int64_t(bytes);
}

int splitNet(const Arguments& arguments) {
    const int64_t memory = arguments.has("memory") ? parseBytes(arguments.text("memory")) : 0;
    if (arguments.number("parts") < 1) throw UsageError("--parts must be at least 1");
    if (!arguments.has("save-plan")) arguments.refuse({"block", "block-pos", "min-ops"}, "on where the stages end");
    OpenOptions options = openOptionsFrom(arguments);
    options.pipeline = Pipeline{arguments.count("parts"), memory};
    if (!options.target && planFrom(arguments).target == Plan().target) options.target = findTarget(hostDevice);
    const SnapshotPtr snapshot = openFrom(arguments, options);
    const std::vector<Path> saved = writeCutExports(arguments, *snapshot);
    const auto json = [&] {
        Json report = cutJson(*snapshot);
        report["saved"] = saved;
        return report;
    };
    return printResult(arguments, json, [&] {
        printCut(*snapshot);
        printSaved(saved);
    });
}

}  // namespace

Command splitCommand() {
    const Options own = {{"--parts", "N", "The number of stages", true},
                         {"--memory", "BYTES", "The most that a stage may hold, as in 512MB"},
                         {"-o,--output", "DIR", "Write each part and manifest.json there"}};
    return {"split", "Divide a net into pipeline stages of equal time",
            plannedModelOption() + own + netOptions() + cutOptions() + cutExportOptions(), splitNet};
}

}  // namespace kerf
