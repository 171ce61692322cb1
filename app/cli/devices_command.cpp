#include "app/cli/commands.h"
#include "app/cli/output.h"
#include "engine/runtime/backend.h"

namespace kerf {
namespace {

int printDevices(const Arguments& arguments) {
    Json devices = Json::array();
    std::vector<std::vector<std::string>> rows{{"Device", "Available", "Details"}};
    for (const DeviceInfo& device : listDevices()) {
        devices.push_back({{"name", device.name},
                           {"available", device.available},
                           {"reason", device.reason},
                           {"description", device.description}});
        rows.push_back(
            {device.name, device.available ? "yes" : "no", device.available ? device.description : device.reason});
    }
    arguments.has("json") ? printJson({{"devices", devices}}) : printTable("lll", rows);
    return 0;
}

}  // namespace

Command devicesCommand() { return {"devices", "List the devices here, and why the others are not", {}, printDevices}; }

}  // namespace kerf
