#include "engine/backends/gpu/kernel.h"

#include <algorithm>
#include <bit>

namespace kerf::gpu {

const std::string_view commonPrelude = R"(
FUNCTION f32 fromBFloat(u16 bits) { return floatOfBits((i32)((u32)bits << 16)); }
FUNCTION u16 toBFloat(f32 value) {
    const u32 bits = (u32)bitsOfFloat(value);
    return value != value ? (u16)0x7fc0 : (u16)((bits + 0x7fffu + ((bits >> 16) & 1u)) >> 16);
}
)";

namespace {

/// Below this many elements, more threads gain more than wider loads do.
constexpr int64_t worthPacks = 1 << 16;
/// About what keeps a large GPU busy.
constexpr int64_t enoughThreads = 1 << 15;
constexpr int warpSize = 32;

/// One loop of a kernel, with the stride along it of each of the kernel's indices.
struct Axis {
    int64_t size;
    Ints strides;
};
using Axes = std::vector<Axis>;

int64_t volumeOf(const Axes& axes) {
    int64_t volume = 1;
    for (const Axis& axis : axes) volume *= axis.size;
    return volume;
}

/// Adds an inner axis, as part of the last one where every index runs on evenly.
void addAxis(Axes& axes, const Axis& axis) {
    const auto runsOn = [&](int64_t outer, int64_t inner) { return outer == inner * axis.size; };
    if (!axes.empty() && std::ranges::equal(axes.back().strides, axis.strides, runsOn)) {
        axes.back() = {axes.back().size * axis.size, axis.strides};
    } else {
        axes.push_back(axis);
    }
}

template <class T>
int placeIn(std::vector<T>& list, const T& value) {
    const auto place = std::ranges::find(list, value) - list.begin();
    if (place == std::ssize(list)) list.push_back(value);
    return int(place);
}

/// The elements are divided into rows, which the folds run over; without folds a row is one pack. `m_lanes` threads
/// share a row, and each takes a pack of `m_pack.size` neighbouring elements at a time.
class KernelWriter {
public:
    KernelWriter(const Expression& expression, const View& target, int groupSize)
        : m_expression(expression),
          m_terms(expression.terms),
          m_target(target),
          m_groupSize(groupSize),
          m_indices{target.at.broadcast(target.dims, expression.dims)} {
        for (const Term& term : m_terms) {
            for (const Argument& argument : term.arguments) {
                if (const auto* index = std::get_if<Index>(&argument)) placeIn(m_indices, *index);
            }
        }
        chooseAxes();
        choosePack();
        chooseLanes();
    }

    Kernel write() {
        writeRowStart();
        for (int term = 0; term < std::ssize(m_terms); ++term) {
            if (m_terms[term].kind == Term::Kind::Fold) writeFold(term);
        }
        writeStore();
        m_kernel.groups = (volumeOf(m_outer) * m_lanes + m_groupSize - 1) / m_groupSize;
        return std::move(m_kernel);
    }

private:
    bool reduces() const { return m_target.dims != m_expression.dims; }

    void chooseAxes() {
        const Ints& dims = m_expression.dims;
        for (const int64_t axis : reduces() ? m_expression.order() : m_target.order()) {
            if (dims[axis] == 1) continue;
            Ints strides;
            for (const Index& index : m_indices) strides.push_back(index.strides[axis]);
            m_rowsAreContiguous = std::ranges::count(m_expression.rowAxes, axis) > 0;
            addAxis(m_rowsAreContiguous ? m_inner : m_outer, {dims[axis], strides});
        }
    }

    void choosePack() {
        m_pack = {1, Ints(m_indices.size(), 0)};
        if (product(m_expression.dims) < worthPacks || m_expression.has(Term::Kind::Loop)) return;
        if (m_expression.has(Term::Kind::Fold) && !m_rowsAreContiguous) return;
        Axis& last = (m_rowsAreContiguous ? m_inner : m_outer).back();
        const int width = elementSize(m_target.storage) == 2 && last.size % 8 == 0 ? 8 : 4;
        if (last.size % width != 0) return;
        m_pack = {width, last.strides};
        last.size /= width;
        for (int64_t& stride : last.strides) stride *= width;
    }

    void chooseLanes() {
        const int64_t rows = volumeOf(m_outer), packs = std::max<int64_t>(volumeOf(m_inner), 1);
        if (!m_rowsAreContiguous && rows >= enoughThreads) return;
        const bool manyRows = rows * warpSize >= enoughThreads && packs <= 16 * warpSize;
        m_lanes = std::min<int64_t>(std::bit_floor(uint64_t(packs)), manyRows ? warpSize : m_groupSize);
    }

    template <class... Args>
    void line(fmt::format_string<const Args&...> format, const Args&... args) {
        m_kernel.body += fmt::vformat(format, fmt::make_format_args(args...)) + "\n";
    }

    std::string number(int64_t value) {
        m_kernel.numbers.push_back(value);
        return fmt::format("n{}", m_kernel.numbers.size() - 1);
    }

    std::string pointer(const Pointer& pointer) { return fmt::format("b{}", placeIn(m_kernel.pointers, pointer)); }

    /// " + name * stride"
    std::string step(const std::string& name, int64_t stride) {
        if (stride == 0) return {};
        return stride == 1 ? " + " + name : fmt::format(" + {} * {}", name, number(stride));
    }

    /// Text that splits `position` into coordinates along `axes`, and sets `name`0, `name`1, ... to the indices there.
    std::string locate(const Axes& axes, const std::string& position, char name, std::vector<std::string> sums) {
        std::string text = fmt::format("Index {}Rest = {};\n", name, position);
        for (int axis = int(axes.size()) - 1; axis >= 0; --axis) {
            const std::string coordinate = fmt::format("{}Axis{}", name, axis);
            text += axis == 0 ? fmt::format("const Index {} = {}Rest;\n", coordinate, name)
                              : fmt::format("const Index {0} = {1}Rest % {2}; {1}Rest /= {2};\n", coordinate, name,
                                            number(std::max<int64_t>(axes[axis].size, 1)));
            for (size_t i = 0; i < sums.size(); ++i) sums[i] += step(coordinate, axes[axis].strides[i]);
        }
        for (size_t i = 0; i < sums.size(); ++i) text += fmt::format("const Index {}{} = {};\n", name, i, sums[i]);
        return text;
    }

    void writeRowStart() {
        line("const Index thread = (Index)GROUP * GROUP_SIZE + (Index)THREAD, rows = {};", number(volumeOf(m_outer)));
        if (m_lanes == 1) {
            line("if (thread >= rows) return;\nconst Index row = thread, lanes = 1, lane = 0;");
        } else {
            // Threads past the last row repeat it, since all must take part in an exchange.
            line("const Index lanes = {}, lane = thread % lanes;", number(m_lanes));
            line("const bool live = thread / lanes < rows;\nconst Index row = live ? thread / lanes : rows - 1;");
        }
        std::vector<std::string> offsets, rowStarts;
        for (const Index& index : m_indices) {
            rowStarts.push_back(fmt::format("o{}", offsets.size()));
            offsets.push_back(index.offset == 0 ? "0" : number(index.offset));
        }
        m_kernel.body += locate(m_outer, "row", 'o', offsets);
        if (m_expression.has(Term::Kind::Fold)) line("const Index packs = {};", number(volumeOf(m_inner)));
        m_locatePack = locate(m_inner, m_inner.empty() ? "0" : "pack", 'i', rowStarts);
        for (size_t i = 0; i < m_indices.size(); ++i) {
            const std::string within = step("k", m_pack.strides[i]);
            m_elementIndices.push_back(fmt::format("(i{}{})", i, within));
        }
    }

    /// The terms to work out for `result`, given the folds before it.
    std::vector<int> neededFor(int result) const {
        std::vector<bool> needed(result + 1);
        needed[result] = true;
        std::vector<int> terms;
        for (int term = result; term >= 0; --term) {
            if (!needed[term] || m_terms[term].kind == Term::Kind::Fold) continue;
            terms.insert(terms.begin(), term);
            for (const Argument& argument : m_terms[term].arguments) {
                if (const auto* operand = std::get_if<Operand>(&argument)) needed[operand->term] = true;
            }
        }
        return terms;
    }

    std::string textOf(const Argument& argument) {
        if (const auto* operand = std::get_if<Operand>(&argument)) return fmt::format("v{}", operand->term);
        if (const auto* index = std::get_if<Index>(&argument)) return m_elementIndices[placeIn(m_indices, *index)];
        if (const auto* buffer = std::get_if<Pointer>(&argument)) return pointer(*buffer);
        return number(std::get<int64_t>(argument));
    }

    std::string codeOf(int term, const std::vector<std::string>& arguments) const {
        const std::string& code = m_terms[term].code;
        std::string text;
        for (size_t at = 0; at < code.size(); ++at) {
            if (code[at] != '$') {
                text += code[at];
            } else if (code[++at] == 'r') {
                text += fmt::format("v{}", term);
            } else {
                size_t digits = 0;
                text += arguments[std::stoul(code.substr(at, 4), &digits)];
                at += digits - 1;
            }
        }
        return text;
    }

    /// Whether each pack at this index is one aligned block of memory.
    bool isPacked(int index) const {
        const auto isAligned = [&](const Axis& axis) { return axis.strides[index] % m_pack.size == 0; };
        return m_pack.strides[index] == 1 && m_indices[index].offset % m_pack.size == 0 &&
               std::ranges::all_of(m_outer, isAligned) && std::ranges::all_of(m_inner, isAligned);
    }

    void declarePack(const std::string& name, DType storage) {
        line("typedef struct ALIGNED({}) {{ {} at[{}]; }} {}Type;", m_pack.size * elementSize(storage),
             typeName(storage), m_pack.size, name);
    }

    /// Text for a Load's element. A whole pack is read ahead where it can be.
    std::string prepareLoad(int term) {
        const auto& source = std::get<Pointer>(m_terms[term].arguments[0]);
        const int index = placeIn(m_indices, std::get<Index>(m_terms[term].arguments[1]));
        if (!isPacked(index)) {
            return fromStorage(source.storage, fmt::format("{}[{}]", pointer(source), m_elementIndices[index]));
        }
        const std::string name = fmt::format("loaded{}", term);
        declarePack(name, source.storage);
        line("const {0}Type {0} = *(GLOBAL const {0}Type*)({1} + i{2});", name, pointer(source), index);
        return fromStorage(source.storage, name + ".at[k]");
    }

    /// Works out `result` for each element of the current pack, and runs `use` on it.
    void writePack(int result, const std::string& use) {
        std::string statements;
        for (const int term : neededFor(result)) {
            statements += fmt::format("{} v{};", typeName(m_terms[term].type), term);
            if (m_terms[term].kind == Term::Kind::Load) {
                statements += fmt::format(" v{} = {};\n", term, prepareLoad(term));
                continue;
            }
            std::vector<std::string> arguments;
            for (const Argument& argument : m_terms[term].arguments) arguments.push_back(textOf(argument));
            statements += fmt::format(" {{ {} }}\n", codeOf(term, arguments));
        }
        if (m_pack.size > 1) line("UNROLL for (Index k = 0; k < {}; ++k)", m_pack.size);
        line("{{\n{}{}\n}}", statements, use);
    }

    void openLoopOverRow() {
        line("for (Index first = 0; first < packs; first += lanes) {{");
        line("const Index pack = first + lane;\nif (packs % lanes != 0 && pack >= packs) continue;");
    }

    void writeFold(int term) {
        const std::string_view type = typeName(m_terms[term].type);
        const Operand operand = std::get<Operand>(m_terms[term].arguments[0]);
        line("{} v{} = {};", type, term, m_terms[term].identity);
        openLoopOverRow();
        m_kernel.body += m_locatePack;
        writePack(operand.term, codeOf(term, {textOf(operand)}));
        line("}}");
        if (m_lanes == 1) return;
        line("SHARED {} scratch{}[GROUP_SIZE];", type, term);
        line("for (Index distance = lanes / 2; distance > 0; distance /= 2) {{");
        line("{} other;\nEXCHANGE(other, v{}, distance, scratch{});\n{}\n}}", type, term, term,
             codeOf(term, {"other"}));
    }

    void writeStore() {
        const int result = m_expression.result().term;
        const std::string target = pointer({m_target.buffer, m_target.storage, true});
        const std::string value = toStorage(m_target.storage, fmt::format("v{}", result));
        if (m_lanes > 1) line("if (live{})", reduces() ? " && lane == 0" : "");
        if (reduces()) {
            m_pack.size = 1;
            return writePack(result, fmt::format("{}[o0] = {};", target, value));
        }
        m_inner.empty() ? line("{{") : openLoopOverRow();
        m_kernel.body += m_locatePack;
        if (isPacked(0)) {
            declarePack("stored", m_target.storage);
            line("storedType stored;");
            writePack(result, fmt::format("stored.at[k] = {};", value));
            line("*(GLOBAL storedType*)({} + i0) = stored;", target);
        } else {
            writePack(result, fmt::format("{}[{}] = {};", target, m_elementIndices[0], value));
        }
        line("}}");
    }

    const Expression& m_expression;
    const std::vector<Term>& m_terms;
    const View& m_target;
    int m_groupSize;
    std::vector<Index> m_indices;  ///< The target's first.
    Axes m_outer, m_inner;
    Axis m_pack;
    bool m_rowsAreContiguous = false;
    int64_t m_lanes = 1;
    std::string m_locatePack;
    std::vector<std::string> m_elementIndices;
    Kernel m_kernel;
};

}  // namespace

Kernel writeKernel(const Expression& expression, const View& target, int groupSize) {
    return KernelWriter(expression, target, groupSize).write();
}

}  // namespace kerf::gpu
