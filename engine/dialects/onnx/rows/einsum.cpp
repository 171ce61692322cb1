#include "engine/dialects/onnx/rows/einsum.h"

#include <map>

#include "engine/base/text.h"
#include "engine/dialects/onnx/rows/rows.h"

namespace kerf::onnx {
namespace {

/// A tensor with a label for each axis. The axes under an ellipsis get characters below any letter.
struct Term {
    Wire wire;
    std::string labels;

    Shape dims(std::string_view wanted) const {
        Shape shape;
        for (const char label : wanted) shape.push_back(wire.dim(int64_t(labels.find(label))));
        return shape;
    }
    Wire arranged(std::string_view order) const {
        Ints perm;
        for (const char label : order) perm.push_back(int64_t(labels.find(label)));
        return transpose(wire, perm);
    }
};

bool holds(std::string_view labels, char label) { return labels.find(label) != std::string_view::npos; }

std::string those(std::string labels, std::string_view others, bool among) {
    std::erase_if(labels, [&](char label) { return holds(others, label) != among; });
    return labels;
}

int64_t ellipsisRank(std::string_view text, int rank) {
    return text.find("...") == std::string_view::npos ? 0 : rank - int64_t(text.size() - 3);
}

/// Ellipses line up from the right, as in broadcasting.
std::string expandEllipsis(std::string text, int64_t count) {
    const size_t at = text.find("...");
    if (at != std::string::npos) text.erase(at, 3);
    require(std::ranges::all_of(text, [](unsigned char c) { return std::isalpha(c); }), "\"{}\" is no list of axes",
            printable(text));
    for (int64_t axis = 1; at != std::string::npos && axis <= count; ++axis) text.insert(at, 1, char(axis));
    return text;
}

Term takeDiagonals(Term term) {
    for (size_t second = 0; second < term.labels.size(); ++second) {
        const char label = term.labels[second];
        const size_t first = term.labels.find(label);
        if (first == second) continue;
        const Wire square = moveAxis(moveAxis(term.wire, int64_t(second), -1), int64_t(first), -1);
        const Dim& size = square.dim(-1);
        term.wire = narrow(reshape(square, joined({dimsOf(square, 0, square.rank() - 2), {size * size}})), -1, 0, size,
                           (size + 1).value());
        term.labels.erase(second, 1).erase(first, 1).push_back(label);
        second = 0;
    }
    return term;
}

Term sumAllBut(const Term& term, std::string_view needed) {
    Ints axes;
    for (const char label : those(term.labels, needed, false)) axes.push_back(int64_t(term.labels.find(label)));
    return axes.empty() ? term
                        : Term{reduce(Reduce::Kind::Sum, term.wire, axes, false), those(term.labels, needed, true)};
}

Term multiply(const Term& a, const Term& b, std::string_view needed) {
    const std::string shared = those(a.labels, b.labels, true);
    const std::string batch = those(shared, needed, true);
    const std::string summed = those(shared, needed, false);
    const std::string rows = those(a.labels, shared, false);
    const std::string columns = those(b.labels, shared, false);
    const Shape depth = broadcastShapes(a.dims(summed), b.dims(summed));
    const Wire left = expand(a.arranged(batch + rows + summed), depth);
    const Wire right = expand(b.arranged(batch + summed + columns), joined({depth, b.dims(columns)}));
    const Wire result = matMul(reshape(left, joined({a.dims(batch), {product(a.dims(rows)), product(depth)}})),
                               reshape(right, joined({b.dims(batch), {product(depth), product(b.dims(columns))}})));
    const Shape shape = joined({dimsOf(result, 0, int(batch.size())), a.dims(rows), b.dims(columns)});
    return {reshape(result, shape), batch + rows + columns};
}

}  // namespace

Wire einsum(std::string_view equation, const Wires& operands) {
    std::string text(equation);
    std::erase(text, ' ');
    const size_t arrow = text.find("->");
    std::vector<std::string> lists(1);
    for (const char c : text.substr(0, arrow)) c == ',' ? void(lists.emplace_back()) : lists.back().push_back(c);
    require(lists.size() == operands.size(), "\"{}\" does not fit {}", printable(equation),
            counted(int64_t(operands.size()), "input"));

    std::vector<Term> terms;
    std::map<char, int> uses;
    int64_t widestEllipsis = 0;
    for (size_t i = 0; i < operands.size(); ++i) {
        const int64_t count = ellipsisRank(lists[i], operands[i].rank());
        const std::string labels = expandEllipsis(lists[i], count);
        require(labels.size() == operands[i].rank(), "\"{}\" does not fit {}", lists[i], operands[i].type());
        for (const char label : labels) ++uses[label];
        widestEllipsis = std::max(widestEllipsis, count);
        terms.push_back(takeDiagonals({operands[i], labels}));
    }
    std::string output = arrow == std::string::npos ? "..." : text.substr(arrow + 2);
    for (const auto& [label, count] : uses) {
        if (arrow == std::string::npos && count == 1 && std::isalpha(label)) output.push_back(label);
    }
    output = expandEllipsis(output, widestEllipsis);
    for (const char label : output) require(uses.contains(label), "no input has the axis \"{}\"", label);

    const auto isSummedAlone = [&](const Term& term, const Term& other) {
        return !those(term.labels, output + other.labels, false).empty();
    };
    const bool hasSeveralSteps =
        terms.size() > 2 ||
        (terms.size() == 2 && (isSummedAlone(terms[0], terms[1]) || isSummedAlone(terms[1], terms[0])));
    for (Term& term : terms) term.wire = widenedIf(hasSeveralSteps, term.wire);

    Term result = terms[0];
    for (size_t i = 1; i < terms.size(); ++i) {
        std::string needed = output;
        for (size_t later = i + 1; later < terms.size(); ++later) needed += terms[later].labels;
        result =
            multiply(sumAllBut(result, needed + terms[i].labels), sumAllBut(terms[i], needed + result.labels), needed);
    }
    return cast(sumAllBut(result, output).arranged(output), operands[0].dtype());
}

}  // namespace kerf::onnx
