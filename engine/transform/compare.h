#pragma once

#include <string>

#include "engine/runtime/device.h"

namespace kerf {

struct Comparison {
    double error = 0;      ///< The largest, as a share of the largest expected element.
    std::string mismatch;  ///< Empty if the two agree.
};

/// Integers must be equal. A `tolerance` of 0 chooses one by the element type and `precision`.
Comparison compareTensors(const Tensor& actual, const Tensor& expected, double tolerance = 0,
                          Precision precision = Precision::Fp32);

}  // namespace kerf
