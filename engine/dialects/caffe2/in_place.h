#pragma once

#include <array>
#include <string_view>

namespace kerf::caffe2 {

/// Which outputs of an op Caffe2 only lets be the same blob as an input.
struct InPlaceRule {
    /// For each of the first outputs, that input or -1.
    std::array<int, 4> inputs{-1, -1, -1, -1};
    /// The pattern of the last entry goes on through all later outputs.
    bool continues = false;

    int inputFor(int output) const {
        const int last = int(inputs.size()) - 1;
        return output <= last ? inputs[output] : continues ? inputs[last] + output - last : -1;
    }
};

InPlaceRule inPlaceRule(std::string_view opType);

}  // namespace kerf::caffe2
