#pragma once

#include "app/options/command_line.h"

namespace kerf {

Command inspectCommand();
Command renderCommand();
Command partitionCommand();
Command tuneCommand();
Command splitCommand();
Command targetsCommand();
Command optimizeCommand();
Command convertCommand();
Command extractCommand();
Command diffCommand();
Command runCommand();
Command profileCommand();
Command devicesCommand();
Command checkCommand();
Command opsCommand();

}  // namespace kerf
