#include "engine/api/profile_report.h"

#include "engine/api/profile_io.h"
#include "engine/base/json.h"

namespace kerf {
namespace {

Json toJson(const ProfileRow& row) {
    return {{"name", row.name},
            {"detail", row.detail},
            {"device", row.device},
            {"ops", row.ops},
            {"ms", row.time.count()},
            {"flops", row.flops.isExact() ? Json(row.flops.value) : Json()},
            {"flops_per_byte", row.intensity ? Json(*row.intensity) : Json()},
            {"before_ms", row.before ? Json(row.before->count()) : Json()}};
}

Json toJson(const LiveMemory& memory, const Graph& graph) {
    Json json{{"order", memory.order},
              {"bytes", memory.bytes},
              {"peak_bytes", wholeNumber(memory.peakBytes.value)},
              {"exact", memory.peakBytes.isExact()},
              {"peak_op", memory.order.empty() ? Json() : Json(memory.order[memory.peak])},
              {"alive_at_peak", Json::object()}};
    for (const auto& [value, bytes] : memory.aliveAtPeak)
        json["alive_at_peak"][graph.values[value].name] = wholeNumber(bytes.value);
    return json;
}

Json toJson(const SweepPoint& point, const char* key) {
    return {{key, point.at}, {"ms", point.latency.count()}, {"examples_per_second", point.examplesPerSecond()}};
}

}  // namespace

std::vector<ProfileRow> ProfileReport::rows() const {
    std::vector<ProfileRow> rows = rowsOf(run, breakdown);
    if (baseline) compareRows(rows, rowsOf(*baseline, breakdown));
    return rows;
}

Json toJson(const ProfileReport& report) {
    Json json = toJson(report.run.profile);
    if (report.baseline || report.breakdown != Breakdown::Op) {
        json["rows"] = Json::array();
        for (const ProfileRow& row : report.rows()) json["rows"].push_back(toJson(row));
    }
    if (report.baseline) json["before_total_ms"] = report.baseline->profile.total.median.count();
    if (report.memory) json["memory"] = toJson(*report.memory, report.run.snapshot->graph());
    if (!report.criticalPath.empty()) json["critical_path"] = report.criticalPath;
    for (const auto& [device, flops, bytes] : report.peaks)
        json["peaks"].push_back({{"device", device}, {"flops_per_second", flops}, {"bytes_per_second", bytes}});
    for (const SweepPoint& point : report.batchSweep) json["sweep"].push_back(toJson(point, "batch"));
    for (const SweepPoint& point : report.threadSweep) json["sweep"].push_back(toJson(point, "threads"));
    return json;
}

}  // namespace kerf
