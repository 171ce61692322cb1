#include "engine/api/tune.h"

#include "engine/api/partition.h"
#include "engine/api/profile.h"
#include "engine/api/profile_io.h"
#include "engine/base/json.h"
#include "engine/base/text.h"

namespace kerf {
namespace {

/// The device that ran the most ops, and the CPU only if it ran all.
std::string deviceNamedIn(const Profile& profile) {
    std::map<std::string, int> counts;
    for (const OpTime& op : profile.ops) {
        const std::string name = lowercase(shortDeviceName(op.device));
        if (!name.empty() && name != hostDevice) ++counts[name];
    }
    const auto most = std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; });
    return most == counts.end() ? hostDevice : most->first;
}

}  // namespace

Notes addProfile(TuneOptions& options, const GraphPtr& graph, const Path& file, const std::string& device) {
    const Profile profile = loadProfile(file, graph);
    std::string name = device.empty() ? deviceNamedIn(profile) : lowercase(device);
    if (std::ranges::count(options.devices, name, &Target::name) == 0)
        name = options.devices.emplace_back(withContext(file.string(), [&] { return findTarget(name); })).name;
    require(options.profiles.emplace(name, profile).second,
            "two profiles are of {}; name their devices, as in dnnl=FILE", name);
    if (profile.unmatched.empty()) return {};
    return {fmt::format("{} has {} for no op of the net", file.string(), counted(profile.unmatched.size(), "step"))};
}

Snapshot tuneNet(const Snapshot& base, const TuneOptions& options, const Progress& progress) {
    Plan plan = base.plan;
    plan.pipeline = {};
    auto result = std::make_shared<const TuneResult>(tunePlacement(base.partitioner, plan, options, progress));
    Snapshot next = replanned(base, result->plan, progress);
    next.tuning = std::move(result);
    return next;
}

Json tuningJson(const Snapshot& tuned) {
    Json json = cutJson(tuned);
    for (const TuneTrial& trial : tuned.tuning->trials) {
        json["trials"].push_back({{"name", trial.name},
                                  {"groups", trial.groups},
                                  {"predicted_ms", trial.predicted.count()},
                                  {"measured_ms", trial.measured ? Json(trial.measured->count()) : Json()}});
    }
    for (const char* key : {"predicted_ms", "measured_ms"}) json[key] = json["trials"][0][key];
    return json;
}

}  // namespace kerf
