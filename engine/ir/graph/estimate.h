#pragma once

#include <map>
#include <string>
#include <unordered_map>

#include "engine/ir/graph/tensor_type.h"

namespace kerf {

/// An amount, such as FLOPs or bytes, with how well it is known. A dim that the user has bounded counts at its bound.
struct Estimate {
    /// The most that it can be. Where it is unlimited, the part that is known.
    double value = 0;
    /// Less than `value` where the data decides, as it does between branches.
    double least = value;
    /// Some of it is unknown: an op, a shape, or a count that the data decides and nothing bounds.
    bool isUnlimited = false;
    /// It holds only at the AssumedSizes.
    bool isAssumed = false;

    static Estimate unknown() { return {.isUnlimited = true}; }

    bool isBounded() const { return !isUnlimited && !isAssumed; }
    bool isExact() const { return isBounded() && least == value; }
    /// Another amount, which is known just as well.
    Estimate scaledTo(double other) const {
        return {other, value > 0 ? other * (least / value) : 0, isUnlimited, isAssumed};
    }

    Estimate& operator+=(const Estimate& other) {
        return *this = {value + other.value, least + other.least, isUnlimited || other.isUnlimited,
                        isAssumed || other.isAssumed};
    }
    friend Estimate operator+(Estimate a, const Estimate& b) { return a += b; }
    friend Estimate operator*(const Estimate& a, const Estimate& b) {
        return {a.value * b.value, a.least * b.least, a.isUnlimited || b.isUnlimited, a.isAssumed || b.isAssumed};
    }
};

/// An amount that is one of the two.
Estimate eitherOf(const Estimate& a, const Estimate& b);

/// What an op, or several, take in one run.
struct Cost {
    Estimate flops{};
    Estimate bytes{};  ///< Read and written.

    static Cost unknown() { return {Estimate::unknown(), Estimate::unknown()}; }

    Cost& operator+=(const Cost& other) { return *this = {flops + other.flops, bytes + other.bytes}; }
    friend Cost operator*(const Cost& cost, const Estimate& times) { return {cost.flops * times, cost.bytes * times}; }
};

/// A part of a whole, from 0 to 1.
struct Share {
    double value = 0;  ///< Of the amounts' values.
    double low = value;
    double high = value;
    bool isAssumed = false;
};
Share shareOf(const Estimate& part, const Estimate& rest);

/// The sizes that figures take for the dims of inputs that have no bound, by symbol.
using AssumedSizes = std::map<std::string, int64_t>;

/// Any symbol that is neither bounded nor in `sizes` makes it unlimited.
Estimate estimate(const Dim& dim, const AssumedSizes& sizes = {});

/// The same for many dims, most of which repeat.
class Estimator {
public:
    /// `sizes` must outlive this.
    explicit Estimator(const AssumedSizes& sizes) : m_sizes(sizes) {}

    Estimate of(const Dim& dim);
    Estimate elements(const TensorType& type);
    Estimate bytes(const TensorType& type) { return bytes(elements(type), type.dtype); }
    static Estimate bytes(Estimate elements, DType dtype);

private:
    const AssumedSizes& m_sizes;
    std::unordered_map<std::string, Estimate> m_known;
};

/// Whether text has ">=" or "≥".
enum class Charset { Ascii, Unicode };

/// "8.2 G", "<= 8.2 G", ">= 8.2 G" or "unknown". At assumed sizes, the number starts with "~".
std::string formatEstimate(const Estimate& amount, std::string (*format)(double), Charset charset = Charset::Ascii);
/// "97%". Only none and all are shown as 0% and 100%.
std::string formatPercent(double share);
/// "97%", "<= 97%", "12% to 97%" or "unknown", with "~" as above.
std::string formatShare(const Share& share, Charset charset = Charset::Ascii);
/// "~ assumes batch = 1; height, width = 224". Empty where nothing is assumed.
std::string describeAssumedSizes(const AssumedSizes& sizes);

}  // namespace kerf
