#pragma once

#include "tests/support/suite.h"

namespace kerf::test {

/// Where the built programs are.
Path binaryFolder();
/// Runs a program to its end. The exit code is -1 if it crashed or did not start.
ToolResult runProgram(const Path& program, const std::vector<std::string>& arguments, std::string_view input = {});

}  // namespace kerf::test
