#pragma once

#include "app/options/command_line.h"

/// Made from the same lists as --help, so that they cannot fall behind.
namespace kerf {

std::string manPage(const Command& program, const std::vector<Command>& subcommands);
/// A script for bash, which zsh also takes through bashcompinit.
std::string shellCompletion(const Command& program, const std::vector<Command>& subcommands);

}  // namespace kerf
