#include "engine/ir/graph/estimate.h"

#include <algorithm>
#include <cmath>

#include "engine/base/text.h"

namespace kerf {
namespace {

std::string atLeast(Charset charset) { return charset == Charset::Ascii ? ">= " : "≥ "; }
std::string atMost(Charset charset) { return charset == Charset::Ascii ? "<= " : "≤ "; }

/// Of a dim in which each symbol is bounded, or else is one that only a run can tell.
Estimate rangeOf(const Dim& dim) {
    const auto least = double(std::max<int64_t>(dim.lowest().value_or(0), 0));
    if (!dim.bound()) return {least, least, true};
    // The net does not work at the sizes that were assumed.
    if (*dim.bound() < 0) return Estimate::unknown();
    const auto most = double(*dim.bound());
    return {most, std::ranges::any_of(dim.symbols(), Symbols::isFresh) ? least : most};
}

}  // namespace

Estimate eitherOf(const Estimate& a, const Estimate& b) {
    return {std::max(a.value, b.value), std::min(a.least, b.least), a.isUnlimited || b.isUnlimited,
            a.isAssumed || b.isAssumed};
}

Share shareOf(const Estimate& part, const Estimate& rest) {
    const auto isNothing = [](const Estimate& amount) { return amount.value == 0 && !amount.isUnlimited; };
    if (isNothing(part)) return {0};
    if (isNothing(rest)) return {1};
    const auto ratio = [](double some, double other) { return some > 0 ? some / (some + other) : 0; };
    return {ratio(part.value, rest.value), rest.isUnlimited ? 0 : ratio(part.least, rest.value),
            part.isUnlimited ? 1 : ratio(part.value, rest.least), part.isAssumed || rest.isAssumed};
}

Estimate estimate(const Dim& dim, const AssumedSizes& sizes) {
    if (dim.bound()) return rangeOf(dim);
    bool isAssumed = false;
    try {
        Estimate amount = rangeOf(dim.substituted([&](const std::string& name) -> std::optional<Dim> {
            const auto found = sizes.find(name);
            if (found == sizes.end()) return std::nullopt;
            isAssumed = true;
            return found->second;
        }));
        // Sizes that leave a tensor empty are too small for the net, and tell nothing.
        if (isAssumed && amount.value == 0) return Estimate::unknown();
        amount.isAssumed = isAssumed;
        return amount;
    } catch (const Error&) {
        return Estimate::unknown();  // At those sizes it divides by zero, or overflows.
    }
}

Estimate Estimator::of(const Dim& dim) {
    if (dim.isConstant()) return {double(dim.value())};
    const auto [entry, isNew] = m_known.try_emplace(toString(dim));
    if (isNew) entry->second = estimate(dim, m_sizes);
    return entry->second;
}

Estimate Estimator::elements(const TensorType& type) {
    Estimate count{1};
    for (const Dim& dim : type.shape) count = count * of(dim);
    return count;
}

Estimate Estimator::bytes(Estimate elements, DType dtype) {
    for (double* amount : {&elements.value, &elements.least}) *amount = std::ceil(*amount * elementBits(dtype) / 8);
    return elements;
}

std::string formatEstimate(const Estimate& amount, std::string (*format)(double), Charset charset) {
    const auto number = [&](double value) { return (amount.isAssumed ? "~" : "") + format(value); };
    if (amount.isUnlimited) return amount.least > 0 ? atLeast(charset) + number(amount.least) : "unknown";
    return (amount.least < amount.value ? atMost(charset) : "") + number(amount.value);
}

std::string formatPercent(double share) {
    const double percent = share * 100;
    if (percent > 0 && percent < 0.05) return "<0.1%";
    if (percent < 100 && percent >= 99.95) return ">99.9%";
    const bool nearAnEnd = (percent > 0 && percent < 9.95) || (percent >= 99 && percent < 100);
    return fmt::format("{:.{}f}%", percent, nearAnEnd ? 1 : 0);
}

std::string formatShare(const Share& share, Charset charset) {
    constexpr double negligible = 0.0005;
    const auto number = [&](double value) {
        const std::string text = formatPercent(value);
        return share.isAssumed && std::isdigit(text[0]) ? "~" + text : text;
    };
    const bool reachesNone = share.low < negligible;
    const bool reachesAll = share.high > 1 - negligible;
    if (number(share.low) == number(share.high) || share.high < negligible) return number(share.high);
    if (share.low > 1 - negligible) return number(share.low);
    if (reachesNone) return reachesAll ? "unknown" : atMost(charset) + number(share.high);
    return reachesAll ? atLeast(charset) + number(share.low) : number(share.low) + " to " + number(share.high);
}

std::string describeAssumedSizes(const AssumedSizes& sizes) {
    constexpr size_t maxNamesOfASize = 3;
    std::map<int64_t, std::vector<std::string>> namesBySize;
    for (const auto& [name, size] : sizes) namesBySize[size].push_back(printable(name));
    std::vector<std::string> parts;
    for (auto& [size, names] : namesBySize) {
        if (const size_t count = names.size(); count > maxNamesOfASize) {
            names.resize(maxNamesOfASize);
            names.back() = fmt::format("{} more", count - maxNamesOfASize + 1);
        }
        parts.push_back(fmt::format("{} = {}", fmt::join(names, ", "), size));
    }
    return parts.empty() ? "" : fmt::format("~ assumes {}", fmt::join(parts, "; "));
}

}  // namespace kerf
