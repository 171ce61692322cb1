#include "engine/ir/graph/dim.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace kerf {
namespace {

struct Range {
    double low, high;

    Range operator+(Range other) const { return {low + other.low, high + other.high}; }
    Range operator*(Range other) const {
        const auto times = [](double a, double b) { return a == 0 || b == 0 ? 0 : a * b; };
        const auto [least, most] = std::minmax(
            {times(low, other.low), times(low, other.high), times(high, other.low), times(high, other.high)});
        return {least, most};
    }
};

/// `stated` follows from the symbols' bounds. `practical` also takes a symbol without one to fit in 31 bits, so that
/// min(n, INT_MAX), which exporters write for "to the end", is n.
struct Ranges {
    Range stated, practical;
};

/// What cannot be multiplied out: a symbol, or a quotient, minimum, maximum or broadcast of `a` and `b`.
struct Atom {
    enum class Kind { Symbol, Quotient, Min, Max, Broadcast };
    Kind kind;
    std::string text;
    Ranges ranges;
    Dim a{}, b{};
    std::string name{};  ///< Of a symbol.
};
using AtomPtr = std::shared_ptr<const Atom>;

struct Term {
    int64_t coefficient;
    std::vector<AtomPtr> atoms{};  ///< Sorted by text.
};
using Terms = std::vector<Term>;

int64_t checkedSum(int64_t a, int64_t b) {
    if (__builtin_add_overflow(a, b, &a)) fail("a size does not fit in 64 bits");
    return a;
}

int64_t checkedProduct(int64_t a, int64_t b) {
    if (__builtin_mul_overflow(a, b, &a)) fail("a size does not fit in 64 bits");
    return a;
}

int64_t floorQuotient(int64_t a, int64_t b) {
    require(b != 0, "a size is divided by zero");
    if (b == -1) return checkedProduct(a, -1);
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

bool byText(const AtomPtr& a, const AtomPtr& b) { return a->text < b->text; }

/// Higher degrees first, as long division needs; the constant comes last.
bool byDegree(const Term& a, const Term& b) {
    if (a.atoms.size() != b.atoms.size()) return a.atoms.size() > b.atoms.size();
    return std::ranges::lexicographical_compare(a.atoms, b.atoms, byText);
}

std::string textOf(const Terms& terms) {
    std::string text;
    for (const Term& term : terms) {
        std::string factors = term.atoms.empty() || (term.coefficient != 1 && term.coefficient != -1)
                                  ? std::to_string(term.coefficient)
                              : term.coefficient < 0 ? "-"
                                                     : "";
        const bool alone = factors.empty() && term.atoms.size() == 1;
        for (const AtomPtr& atom : term.atoms) {
            if (!factors.empty() && factors != "-") factors += '*';
            factors += atom->kind == Atom::Kind::Quotient && !alone ? "(" + atom->text + ")" : atom->text;
        }
        text += text.empty() || term.coefficient < 0 ? factors : "+" + factors;
    }
    return text;
}

}  // namespace

/// A sum of products of atoms. Its text is its identity.
struct Polynomial {
    Terms terms;
    std::string text;
    Ranges ranges;

    static const Polynomial* of(const Dim& dim) { return dim.m_polynomial.get(); }

    static Dim make(Terms unsorted) {
        std::ranges::sort(unsorted, byDegree);
        Polynomial sum{};
        for (Term& term : unsorted) {
            if (sum.terms.empty() || byDegree(sum.terms.back(), term)) {
                sum.terms.push_back(std::move(term));
            } else {
                sum.terms.back().coefficient = checkedSum(sum.terms.back().coefficient, term.coefficient);
            }
        }
        std::erase_if(sum.terms, [](const Term& term) { return term.coefficient == 0; });
        if (sum.terms.empty()) return 0;
        if (sum.terms[0].atoms.empty()) return sum.terms[0].coefficient;
        for (const Term& term : sum.terms) {
            const Range coefficient{double(term.coefficient), double(term.coefficient)};
            Ranges ranges{coefficient, coefficient};
            for (const AtomPtr& atom : term.atoms) {
                ranges = {ranges.stated * atom->ranges.stated, ranges.practical * atom->ranges.practical};
            }
            sum.ranges = {sum.ranges.stated + ranges.stated, sum.ranges.practical + ranges.practical};
        }
        sum.text = textOf(sum.terms);
        // A net could double an expression at every op. Past this length it becomes a symbol with the same range.
        constexpr size_t longestText = 400;
        if (sum.text.size() > longestText) {
            const std::string name = fmt::format("?{:x}", std::hash<std::string>()(sum.text));
            return make(Atom{.kind = Atom::Kind::Symbol, .text = name, .ranges = sum.ranges, .name = name});
        }
        Dim dim;
        dim.m_polynomial = std::make_shared<const Polynomial>(std::move(sum));
        return dim;
    }

    static Dim make(Atom atom) { return make(Terms{{1, {std::make_shared<const Atom>(std::move(atom))}}}); }
};

namespace {

Terms termsOf(const Dim& dim) { return dim.isConstant() ? Terms{{dim.value()}} : Polynomial::of(dim)->terms; }

Ranges rangesOf(const Dim& dim) {
    if (!dim.isConstant()) return Polynomial::of(dim)->ranges;
    const Range point{double(dim.value()), double(dim.value())};
    return {point, point};
}

std::optional<int64_t> finite(double value) {
    return std::abs(value) < 0x1p63 ? std::optional(int64_t(value)) : std::nullopt;
}

/// Goes past ranges by opening up one quotient, minimum or maximum at a time.
bool isNeverNegative(const Dim& dim, int depth = 3) {
    if (dim.isConstant()) return dim.value() >= 0;
    const Range range = rangesOf(dim).practical;
    if (range.low >= 0 || range.high < 0 || depth == 0) return range.low >= 0;
    for (const Term& term : Polynomial::of(dim)->terms) {
        if (term.atoms.size() != 1 || term.atoms[0]->kind == Atom::Kind::Symbol) continue;
        const Atom& atom = *term.atoms[0];
        const Dim rest = dim - Polynomial::make(Terms{term});
        if (atom.kind == Atom::Kind::Quotient) {
            if (!atom.b.isConstant()) continue;
            const Dim numerator = term.coefficient > 0 ? atom.a - atom.b + 1 : atom.a;
            // An integer above -1 is not negative.
            if (isNeverNegative(rest * atom.b + numerator * term.coefficient + atom.b - 1, depth - 1)) return true;
            continue;
        }
        const auto holdsWith = [&](const Dim& side) {
            return isNeverNegative(rest + side * term.coefficient, depth - 1);
        };
        const bool eitherSuffices = atom.kind == (term.coefficient > 0 ? Atom::Kind::Max : Atom::Kind::Min);
        if (eitherSuffices ? holdsWith(atom.a) || holdsWith(atom.b) : holdsWith(atom.a) && holdsWith(atom.b))
            return true;
    }
    return false;
}

bool isAtMost(const Dim& a, const Dim& b) {
    if (a.isConstant() && b.isConstant()) return a.value() <= b.value();
    const Range left = rangesOf(a).practical;
    const Range right = rangesOf(b).practical;
    // Settled here, the extreme constants of Slice cannot overflow below.
    if (left.high <= right.low || left.low > right.high) return left.high <= right.low;
    return isNeverNegative(b - a);
}

Dim quotientAtom(const Dim& a, const Dim& b) {
    const auto divide = [](Range top, Range bottom) {
        if (bottom.low < 0) return Range{-INFINITY, INFINITY};
        const double least = std::max(bottom.low, 1.0);
        const double most = std::max(bottom.high, 1.0);
        return Range{std::floor(top.low / (top.low < 0 ? least : most)),
                     std::floor(top.high / (top.high < 0 ? most : least))};
    };
    const auto operand = [](const Dim& dim) {
        const std::string text = toString(dim);
        return text.find_first_of("+-*/") == std::string::npos ? text : "(" + text + ")";
    };
    const Ranges top = rangesOf(a);
    const Ranges bottom = rangesOf(b);
    return Polynomial::make({Atom::Kind::Quotient,
                             operand(a) + "/" + operand(b),
                             {divide(top.stated, bottom.stated), divide(top.practical, bottom.practical)},
                             a,
                             b});
}

Dim divideByConstant(const Dim& dividend, int64_t divisor) {
    Terms whole, rest;
    int64_t constant = 0;
    int64_t common = divisor;
    for (Term& term : termsOf(dividend)) {
        if (term.atoms.empty()) {
            constant = term.coefficient;
        } else if (term.coefficient % divisor == 0) {
            whole.push_back({term.coefficient / divisor, std::move(term.atoms)});
        } else {
            common = std::gcd(common, term.coefficient % divisor);
            rest.push_back(std::move(term));
        }
    }
    whole.push_back({floorQuotient(constant, divisor)});
    if (rest.empty()) return Polynomial::make(whole);

    constant = (constant % divisor + (constant % divisor < 0 ? divisor : 0)) / common;
    divisor /= common;
    for (Term& term : rest) term.coefficient /= common;
    if (rest.size() == 1 && rest[0].coefficient == 1 && rest[0].atoms.size() == 1) {
        // (x/c + k)/d is (x + k*c)/(c*d), which keeps a stack of strided layers short.
        const Atom& inner = *rest[0].atoms[0];
        if (inner.kind == Atom::Kind::Quotient && inner.b.isConstant()) {
            return Polynomial::make(whole) + (inner.a + inner.b * constant) / (inner.b * divisor);
        }
    }
    return Polynomial::make(whole) + quotientAtom(Polynomial::make(rest) + constant, divisor);
}

std::optional<Dim> exactQuotient(Dim dividend, const Dim& divisor) {
    const Term lead = termsOf(divisor)[0];
    Dim quotient;
    for (int step = 0; step < 32 && dividend != 0; ++step) {
        const Term top = termsOf(dividend)[0];
        Term part{floorQuotient(top.coefficient, lead.coefficient)};
        if (checkedProduct(part.coefficient, lead.coefficient) != top.coefficient) break;
        if (!std::ranges::includes(top.atoms, lead.atoms, byText)) break;
        std::ranges::set_difference(top.atoms, lead.atoms, std::back_inserter(part.atoms), byText);
        const Dim factor = Polynomial::make(Terms{part});
        quotient = quotient + factor;
        dividend = dividend - factor * divisor;
    }
    return dividend == 0 ? std::optional(quotient) : std::nullopt;
}

/// An atom that is one of `a` and `b`.
Dim choiceAtom(Atom::Kind kind, Dim a, Dim b) {
    if (a.isConstant() || (!b.isConstant() && toString(b) < toString(a))) std::swap(a, b);
    const bool isMin = kind == Atom::Kind::Min;
    const bool isMax = kind == Atom::Kind::Max;
    const auto combine = [&](Range x, Range y) {
        if (kind == Atom::Kind::Broadcast)
            return Range{std::max(std::min(x.low, y.low), 0.0), std::max(x.high, y.high)};
        return isMin ? Range{std::min(x.low, y.low), std::min(x.high, y.high)}
                     : Range{std::max(x.low, y.low), std::max(x.high, y.high)};
    };
    const Ranges left = rangesOf(a);
    const Ranges right = rangesOf(b);
    return Polynomial::make({kind,
                             fmt::format("{}({},{})",
                                         isMin   ? "min"
                                         : isMax ? "max"
                                                 : "broadcast",
                                         a, b),
                             {combine(left.stated, right.stated), combine(left.practical, right.practical)},
                             a,
                             b});
}

const Atom* soleAtomOf(const Dim& dim) {
    const Polynomial* sum = Polynomial::of(dim);
    const bool isSole =
        sum && sum->terms.size() == 1 && sum->terms[0].coefficient == 1 && sum->terms[0].atoms.size() == 1;
    return isSole ? sum->terms[0].atoms[0].get() : nullptr;
}

/// Adds the sizes that `dim` is the broadcast of, each once.
void addBroadcastParts(const Dim& dim, Shape& parts) {
    if (const Atom* atom = soleAtomOf(dim); atom && atom->kind == Atom::Kind::Broadcast) {
        addBroadcastParts(atom->a, parts);
        addBroadcastParts(atom->b, parts);
    } else if (std::ranges::count(parts, dim) == 0) {
        parts.push_back(dim);
    }
}

bool holdsBroadcast(const Dim& dim) { return toString(dim).find("broadcast(") != std::string::npos; }

/// Whether `other` is never 1 where `size` is 0.
bool neverEmpties(const Dim& size, const Dim& other) {
    if (isAtMost(1, size) || isAtMost(2, other) || isAtMost(other, size)) return true;
    // Two sizes that follow from one, such as min(n,512) and n, are usually empty only together. Substituting into a
    // broadcast would come back here, twice for each level.
    const std::vector<std::string> names = size.symbols();
    if (names.size() != 1 || names != other.symbols() || holdsBroadcast(size) || holdsBroadcast(other)) return false;
    const auto at = [](const Dim& dim, const Dim& value) {
        return dim.substituted([&](const std::string&) { return value; });
    };
    try {
        return isAtMost(1, at(size, Dim::symbol(names[0], {}, 1))) && (at(size, 0) != 0 || at(other, 0) != 1);
    } catch (const Error&) {
        return false;  // It divides by the symbol.
    }
}

}  // namespace

Dim Dim::symbol(std::string name, std::optional<int64_t> bound, std::optional<int64_t> lowest) {
    const Range stated{lowest ? double(*lowest) : -INFINITY, bound ? double(*bound) : INFINITY};
    const Range practical{lowest ? stated.low : INT32_MIN, bound ? stated.high : INT32_MAX};
    // An expression's text is its identity, so no name may read as another expression.
    const bool isPlain =
        !name.empty() && !std::isdigit(uint8_t(name[0])) && name.find_first_of("+-*/(),[]\" ") == std::string::npos;
    std::string text = isPlain ? name : fmt::format("{:?}", name);
    return Polynomial::make(Atom{
        .kind = Atom::Kind::Symbol, .text = std::move(text), .ranges = {stated, practical}, .name = std::move(name)});
}

int64_t Dim::value() const {
    if (m_polynomial) fail("needs a fixed size, but has {}", m_polynomial->text);
    return m_value;
}

std::optional<int64_t> Dim::bound() const { return m_polynomial ? finite(m_polynomial->ranges.stated.high) : m_value; }

std::optional<int64_t> Dim::lowest() const { return m_polynomial ? finite(m_polynomial->ranges.stated.low) : m_value; }

std::optional<std::string> Dim::name() const {
    const Atom* atom = soleAtomOf(*this);
    return atom && atom->kind == Atom::Kind::Symbol ? std::optional(atom->name) : std::nullopt;
}

std::vector<std::string> Dim::symbols() const {
    std::vector<std::string> names;
    if (!m_polynomial) return names;
    for (const Term& term : m_polynomial->terms) {
        for (const AtomPtr& atom : term.atoms) {
            if (atom->kind == Atom::Kind::Symbol) names.push_back(atom->name);
            for (const Dim* operand : {&atom->a, &atom->b})
                std::ranges::move(operand->symbols(), std::back_inserter(names));
        }
    }
    std::ranges::sort(names);
    names.erase(std::unique(names.begin(), names.end()), names.end());
    return names;
}

Dim Dim::substituted(const std::function<std::optional<Dim>(const std::string&)>& lookup) const {
    if (!m_polynomial) return *this;
    const auto replace = [&](const AtomPtr& atom) {
        if (atom->kind == Atom::Kind::Symbol) {
            const std::optional<Dim> found = lookup(atom->name);
            return found ? *found : Polynomial::make(Terms{{1, {atom}}});
        }
        const Dim a = atom->a.substituted(lookup);
        const Dim b = atom->b.substituted(lookup);
        if (atom->kind == Atom::Kind::Broadcast) return broadcast(a, b);
        return atom->kind == Atom::Kind::Quotient ? a / b : atom->kind == Atom::Kind::Min ? min(a, b) : max(a, b);
    };
    Dim sum;
    for (const Term& term : m_polynomial->terms) {
        Dim part = term.coefficient;
        for (const AtomPtr& atom : term.atoms) part = part * replace(atom);
        sum = sum + part;
    }
    return sum;
}

bool operator==(const Dim& a, const Dim& b) {
    if (a.m_polynomial == b.m_polynomial) return a.m_value == b.m_value;
    return a.m_polynomial && b.m_polynomial && a.m_polynomial->text == b.m_polynomial->text;
}

Dim operator+(const Dim& a, const Dim& b) {
    if (a.isConstant() && b.isConstant()) return checkedSum(a.m_value, b.m_value);
    if (a == 0 || b == 0) return a == 0 ? b : a;
    Terms terms = termsOf(a);
    std::ranges::move(termsOf(b), std::back_inserter(terms));
    return Polynomial::make(std::move(terms));
}

Dim operator-(const Dim& a, const Dim& b) { return a + -b; }

Dim operator-(const Dim& a) { return a * -1; }

Dim operator*(const Dim& a, const Dim& b) {
    if (a.isConstant() && b.isConstant()) return checkedProduct(a.m_value, b.m_value);
    if (a == 1 || b == 1) return a == 1 ? b : a;
    Terms terms;
    const Terms rights = termsOf(b);
    for (const Term& left : termsOf(a)) {
        for (const Term& right : rights) {
            terms.push_back({checkedProduct(left.coefficient, right.coefficient)});
            std::ranges::merge(left.atoms, right.atoms, std::back_inserter(terms.back().atoms), byText);
        }
    }
    return Polynomial::make(std::move(terms));
}

Dim operator/(const Dim& a, const Dim& b) {
    if (b.isConstant()) {
        if (a.isConstant() || b.m_value == 0) return floorQuotient(a.m_value, b.m_value);
        if (b.m_value == 1) return a;
        return b.m_value < 0 ? -a / -b : divideByConstant(a, b.m_value);
    }
    if (const std::optional<Dim> exact = exactQuotient(a, b)) return *exact;
    // The symbols may cancel though the numbers do not: (6*n*m)/(4*n) is (3*m)/2.
    if (const Terms terms = termsOf(b); terms.size() == 1) {
        const std::optional<Dim> cancelled = exactQuotient(a, Polynomial::make(Terms{{1, terms[0].atoms}}));
        if (cancelled) return *cancelled / terms[0].coefficient;
    }
    return quotientAtom(a, b);
}

Dim operator%(const Dim& a, const Dim& b) { return a - a / b * b; }

Dim ceilDiv(const Dim& a, const Dim& b) { return isLess(0, b) == true ? (a + b - 1) / b : -(-a / b); }

Dim min(const Dim& a, const Dim& b) {
    return isAtMost(a, b) ? a : isAtMost(b, a) ? b : choiceAtom(Atom::Kind::Min, a, b);
}

Dim max(const Dim& a, const Dim& b) {
    return isAtMost(b, a) ? a : isAtMost(a, b) ? b : choiceAtom(Atom::Kind::Max, a, b);
}

Dim broadcast(const Dim& a, const Dim& b) {
    if (a == b || b == 1) return a;
    if (a == 1 || b.isConstant()) return b;
    if (a.isConstant()) return a;
    if (neverEmpties(a, b) && neverEmpties(b, a)) return max(a, b);
    Shape parts;
    addBroadcastParts(a, parts);
    addBroadcastParts(b, parts);
    std::ranges::sort(parts, {}, [](const Dim& part) { return toString(part); });
    return std::accumulate(parts.begin() + 1, parts.end(), parts[0],
                           [](const Dim& x, const Dim& y) { return choiceAtom(Atom::Kind::Broadcast, x, y); });
}

std::optional<bool> isLess(const Dim& a, const Dim& b) {
    if (isAtMost(b, a)) return false;
    return isAtMost(a + 1, b) ? std::optional(true) : std::nullopt;
}

std::optional<bool> isEqual(const Dim& a, const Dim& b) {
    if (a == b || (a.isConstant() && b.isConstant())) return a == b;
    return isLess(a, b) == true || isLess(b, a) == true ? std::optional(false) : std::nullopt;
}

bool mayEqual(const Dim& a, const Dim& b) { return isEqual(a, b).value_or(true); }

std::string toString(const Dim& dim) { return dim.m_polynomial ? dim.m_polynomial->text : std::to_string(dim.m_value); }

Dim Symbols::fresh(std::optional<int64_t> bound) { return Dim::symbol(fmt::format("?{}", ++m_count), bound); }

}  // namespace kerf
