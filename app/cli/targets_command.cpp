#include "app/cli/commands.h"
#include "app/cli/output.h"
#include "engine/partition/targets/target.h"

namespace kerf {
namespace {

int listTargets(const Arguments& arguments) {
    if (arguments.has("name") && !arguments.has("json")) {
        fmt::print("{}", targetText(findTarget(arguments.text("name"))));
        return 0;
    }
    Json json = Json::array();
    std::vector<std::vector<std::string>> rows{{"Target", "Device type", "Description"}};
    for (const std::string& name : arguments.has("name") ? std::vector{arguments.text("name")} : targetNames()) {
        const Target target = findTarget(name);
        json.push_back({{"name", target.name},
                        {"device_type", toString(target.deviceType)},
                        {"description", target.description},
                        {"sources", target.sources}});
        rows.push_back({target.name, std::string(toString(target.deviceType)), target.description});
    }
    arguments.has("json") ? printJson({{"targets", json}}) : printTable("lll", rows);
    return 0;
}

}  // namespace

Command targetsCommand() {
    return {"targets",
            "List the built-in targets, or print one as a rule file",
            {{"name", "NAME|FILE", "The target to print"}},
            listTargets};
}

}  // namespace kerf
