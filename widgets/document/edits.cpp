#include "widgets/document/edits.h"

#include "engine/api/net_edits.h"
#include "widgets/common/strings.h"

namespace kerf {

void applyEdit(Document& document, const std::function<Edit(const Snapshot&)>& make) {
    document.attempt([&] {
        // The edit holds a whole plan, which would wipe out the one that is being made.
        document.requireSettled();
        try {
            const Edit edit = make(document.now());
            document.editPlan(shown(edit.title), [plan = edit.plan](Plan& old) { old = plan; }, edit.note);
        } catch (const EditRefused& refusal) {
            if (!refusal.path.empty()) document.selectOps(refusal.path);
            throw;
        }
    });
}

void applyPasses(Document& document, const QString& title, const OptimizeOptions& options) {
    document.editInBackground(
        title, [options, settings = document.runSettings()](const Snapshot& base, const Progress& progress) {
            return withPasses(base, options, settings, progress);
        });
}

void applySurgery(Document& document, const QString& title, const std::function<Model(const Snapshot&)>& edit) {
    document.requireSettled();
    document.editInBackground(title, [model = edit(document.now())](const Snapshot& base, const Progress& progress) {
        return withEditedNet(base, model, progress);
    });
}

std::vector<Target> placesFor(const Document& document) {
    const Plan& plan = document.now().plan;
    std::vector<Target> places;
    const auto add = [&](const Target& target) {
        if (std::ranges::find(places, target.name, &Target::name) == places.end()) places.push_back(target);
    };
    add(plan.targetNamed(hostDevice));
    add(plan.target);
    std::ranges::for_each(plan.otherTargets, add);
    for (const std::string& device : document.devices()) add(plan.targetNamed(device));
    return places;
}

}  // namespace kerf
