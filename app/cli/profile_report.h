#pragma once

#include "engine/api/profile_report.h"

namespace kerf {

void printProfile(const ProfileReport& report);

}  // namespace kerf
