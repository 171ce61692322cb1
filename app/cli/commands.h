#pragma once

#include "app/options/command_line.h"

namespace kerf {

Command inspectCommand();

Command convertCommand();

Command runCommand();

Command profileCommand();

Command devicesCommand();

Command opsCommand();

}  // namespace kerf
