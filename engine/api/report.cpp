#include "engine/api/report.h"

#include <cmath>

#include "engine/base/json.h"
#include "engine/runtime/check/reference.h"

namespace kerf {

Json wholeNumber(double amount) { return std::abs(amount) < 0x1p63 ? Json(int64_t(amount)) : Json(amount); }

Json toJson(const Verdict& verdict) {
    return {{"outcome", toString(verdict.outcome)},
            {"runs", verdict.runs},
            {"largest_error", verdict.largestError},
            {"reason", verdict.reason}};
}

}  // namespace kerf
