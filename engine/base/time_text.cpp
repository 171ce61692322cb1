#include "engine/base/time_text.h"

#include <fmt/format.h>

namespace kerf {

std::string formatTime(Milliseconds time) {
    const auto inUnit = [](double value, const char* unit) {
        return fmt::format("{:.{}f} {}", value, value < 9.995 ? 2 : value < 99.95 ? 1 : 0, unit);
    };
    const double milliseconds = time.count();
    if (milliseconds == 0) return "0";
    if (milliseconds < 1e-5) return "<0.01 µs";
    if (milliseconds < 0.9995) return inUnit(milliseconds * 1000, "µs");
    return milliseconds < 999.5 ? inUnit(milliseconds, "ms") : inUnit(milliseconds / 1000, "s");
}

}  // namespace kerf
