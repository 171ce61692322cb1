#include "widgets/document/hand_edits.h"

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

void retarget(Plan& plan, const Target& target) {
    const Target old = plan.target;
    plan.setTarget(target);
    if (old.name == target.name) return;
    if (builtInTarget(old.name) != old) plan.addTarget(old);
    plan.allowedTypes.clear();
}

std::vector<Target> placesFor(const Document& document) {
    const Plan& plan = document.now().plan;
    std::vector<Target> places;
    const auto add = [&](const Target& target) {
        if (std::ranges::find(places, target.name, &Target::name) == places.end()) places.push_back(target);
    };
    add(plan.targetNamed("cpu"));
    add(plan.target);
    std::ranges::for_each(plan.otherTargets, add);
    for (const std::string& device : document.devices()) add(plan.targetNamed(device));
    return places;
}

}  // namespace kerf
