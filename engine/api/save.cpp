#include "engine/api/save.h"

#include "engine/api/model_io.h"
#include "engine/api/net_edits.h"
#include "engine/ir/files/nearby_models.h"
#include "engine/transform/verify.h"

namespace kerf {

std::optional<std::string> strictFailure(const Verdict& verdict) {
    if (verdict.outcome == Verdict::Outcome::Passed || verdict.outcome == Verdict::Outcome::Failed) return std::nullopt;
    return fmt::format("the check is strict, and {} is not verified: {}",
                       verdict.outcome == Verdict::Outcome::Partial ? "a part of the result" : "the result",
                       verdict.reason);
}

Path saveVerified(const Model& source, const Model& result, const Verdict& verdict, const Path& path, bool isStrict,
                  const Progress& progress) {
    require(verdict.outcome != Verdict::Outcome::Failed, "nothing is written, since in the new net {}", verdict.reason);
    if (const std::optional<std::string> failure = strictFailure(verdict)) {
        require(!isStrict, "{}. Nothing is saved", *failure);
        requireSourceKept(source, netPathFor(result, path), verdict.reason);
    }
    return saveModel(result, path, progress);
}

void requireVerifiedToReplaceSource(const Snapshot& snapshot, const Path& path) {
    if (const std::string reason = whyUnverified(snapshot); !reason.empty())
        requireSourceKept(snapshot.model, path, reason);
}

void requireApartFromNet(const Model& model, const Path& path) {
    std::error_code missing;
    if (std::ranges::any_of(model.files, [&](const Path& file) { return equivalent(file, path, missing); }))
        throw UsageError(fmt::format("saving would replace {}, which holds the net", path.string()));
}

Saved exportCut(const Snapshot& snapshot, const ExportRequest& request, const Progress& progress) {
    const Model& model = snapshot.model;
    for (const Path& path : {request.plan, request.config, request.dump}) requireApartFromNet(model, path);
    if (!request.placedNet.empty()) requireVerifiedToReplaceSource(snapshot, netPathFor(model, request.placedNet));

    Saved saved;
    if (!request.parts.empty())
        saved.warnings = exportParts(snapshot.partition(), saved.paths.emplace_back(request.parts), progress);
    if (!request.placedNet.empty())
        saved.paths.push_back(exportPlacedNet(snapshot.partition(), request.placedNet, progress));
    if (!request.plan.empty()) savePlan(snapshot.plan, saved.paths.emplace_back(request.plan));
    if (!request.config.empty()) {
        exportAOTConfig(snapshot.partition(), request.config);
        saved.paths.insert(saved.paths.end(), {request.config, blockedPositionsPath(request.config)});
    }
    if (!request.dump.empty()) {
        requireNoModelAt({request.dump}, true);  // An earlier dump is itself a net as text.
        writeFile(saved.paths.emplace_back(request.dump), CutTransformer::dumpNet(model, snapshot.shapes()));
    }
    return saved;
}

}  // namespace kerf
