#include "app/cli/commands.h"
#include "app/cli/output.h"
#include "engine/api/catalog.h"

namespace kerf {
namespace {

int listTargets(const Arguments& arguments) {
    std::vector<Target> targets;
    Rows rows{{"Target", "Device type", "Description"}};
    for (const std::string& name : arguments.has("name") ? std::vector{arguments.text("name")} : targetNames()) {
        const Target& target = targets.emplace_back(findTarget(name));
        rows.push_back({target.name, std::string(toString(target.deviceType)), target.description});
    }
    return printResult(
        arguments, [&] { return toJson(targets); },
        [&] { arguments.has("name") ? fmt::print("{}", targetText(targets[0])) : printTable("lll", rows); });
}

}  // namespace

Command targetsCommand() {
    return {"targets",
            "List the built-in targets, or print one as a rule file",
            {{"name", "NAME|FILE", "The target to print"}},
            listTargets};
}

}  // namespace kerf
