#include "app/cli/commands.h"
#include "app/cli/output.h"
#include "engine/api/catalog.h"

namespace kerf {
namespace {

int printDevices(const Arguments& arguments) {
    const std::vector<DeviceInfo> devices = listDevices();
    Rows rows{{"Device", "Available", "Details"}};
    for (const DeviceInfo& device : devices) {
        rows.push_back(
            {device.name, device.available ? "yes" : "no", device.available ? device.description : device.reason});
    }
    return printResult(arguments, [&] { return toJson(devices); }, [&] { printTable("lll", rows); });
}

}  // namespace

Command devicesCommand() { return {"devices", "List the devices here, and why the others are not", {}, printDevices}; }

}  // namespace kerf
