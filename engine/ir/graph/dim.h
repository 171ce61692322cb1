#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/base/error.h"

namespace kerf {

struct Polynomial;

/// An integer that may depend on symbols: `224`, `batch`, `2*seq+1`, `(height+1)/2`.
/// Expressions are kept in a normal form, so == means "provably equal".
class Dim {
public:
    Dim(int64_t value = 0) : m_value(value) {}
    /// Symbols of one name are one symbol. A name is never read as a number or an expression; one that looks so is
    /// printed in quotes. Any size may be 0, and values that may be negative pass std::nullopt as `lowest`.
    static Dim symbol(std::string name, std::optional<int64_t> bound = {}, std::optional<int64_t> lowest = 0);

    bool isConstant() const { return !m_polynomial; }
    /// Throws an Error unless constant.
    int64_t value() const;
    /// The largest and smallest values that it can take, where those are finite.
    std::optional<int64_t> bound() const;
    std::optional<int64_t> lowest() const;
    /// Its name, if it is one symbol and nothing else.
    std::optional<std::string> name() const;
    /// Names of the symbols that it uses, sorted.
    std::vector<std::string> symbols() const;
    /// Puts `lookup(name)` in place of each symbol for which that gives a value.
    Dim substituted(const std::function<std::optional<Dim>(const std::string&)>& lookup) const;

    friend bool operator==(const Dim& a, const Dim& b);
    friend Dim operator+(const Dim& a, const Dim& b);
    friend Dim operator-(const Dim& a, const Dim& b);
    friend Dim operator*(const Dim& a, const Dim& b);
    /// Rounds down, also for negative numbers.
    friend Dim operator/(const Dim& a, const Dim& b);
    friend std::string toString(const Dim& dim);

private:
    friend struct Polynomial;
    int64_t m_value;
    std::shared_ptr<const Polynomial> m_polynomial;
};

Dim operator-(const Dim& a);
/// The remainder of operator/, which has the sign of `b`.
Dim operator%(const Dim& a, const Dim& b);
Dim ceilDiv(const Dim& a, const Dim& b);
Dim min(const Dim& a, const Dim& b);
Dim max(const Dim& a, const Dim& b);
/// The one that is not 1, given that the two broadcast. That is not their maximum, since 1 broadcasts to 0.
Dim broadcast(const Dim& a, const Dim& b);
/// The answer, where it is the same for all values of the symbols.
std::optional<bool> isLess(const Dim& a, const Dim& b);
std::optional<bool> isEqual(const Dim& a, const Dim& b);
/// False only where the two provably differ. Checks of a user's shapes use this.
bool mayEqual(const Dim& a, const Dim& b);

using Shape = std::vector<Dim>;

/// "[batch,3,224,224]"
std::string toString(const Shape& shape);
Shape toShape(const Ints& dims);
/// Throws an Error unless every dim is constant.
Ints toInts(const Shape& shape);
bool isConstant(const Shape& shape);
std::optional<Ints> boundsOf(const Shape& shape);
Dim product(std::span<const Dim> dims);
int64_t product(std::span<const int64_t> dims);
/// NumPy's rule. Throws an Error that gives both shapes.
Shape broadcastShapes(const Shape& a, const Shape& b);
/// Counts a negative axis from the end, and throws an Error if it is out of range.
int normalizeAxis(int64_t axis, int64_t rank);

/// Hands out the symbols `?1`, `?2`, ... for sizes that only data decides.
class Symbols {
public:
    Dim fresh(std::optional<int64_t> bound = {});
    static bool isFresh(const std::string& name) { return name.starts_with('?'); }

private:
    int m_count = 0;
};

}  // namespace kerf
