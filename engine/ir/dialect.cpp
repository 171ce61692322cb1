#include "engine/ir/dialect.h"

#include <array>

#include "engine/base/text.h"
#include "engine/ir/graph/nested.h"

namespace kerf {
namespace {

struct Signature {
    size_t offset;
    std::string_view bytes;
    std::string_view meaning;
};

/// Files that people take for nets. The advice names the first dialect.
constexpr std::array<Signature, 11> foreignFiles = {{
    {0, "PK\3\4", "a zip archive, such as a PyTorch or Keras file; export the model to {}"},
    {0, "\x80\2\x8A\x0A", "a PyTorch pickle; export the model to {}"},
    {0, "\x89HDF", "an HDF5 file, such as a Keras model; export the model to {}"},
    {4, "TFL3", "a TensorFlow Lite model; convert it to {}"},
    {0, "GGUF", "a GGUF file"},
    {8, "{\"", "a safetensors file, which holds weights and no net"},
    {0, "version https://git-lfs", "a Git LFS pointer; run \"git lfs pull\" to get the file itself"},
    {0, "\x1F\x8B", "compressed with gzip; unpack it first"},
    {0, "\x93NUMPY", "a NumPy array"},
    {0, "\x89PNG", "a picture"},
    {0, "%PDF", "a PDF document"},
}};

}  // namespace

Dialect::Dialect(Traits traits, const std::vector<OpFamily>& families, std::vector<const DialectPart*> parts)
    : m_traits(std::move(traits)), m_parts(std::move(parts)) {
    for (const auto& [ops, domain] : families) {
        for (OpDefinition op : ops) {
            op.strictAttributes = m_traits.strictAttributes;
            require(m_ops.emplace(std::pair(domain, op.type), op).second, "{} defines {} twice", name(), op.type);
        }
    }
}

const OpDefinition* Dialect::findOp(std::string_view domain, std::string_view type) const {
    const auto found = m_ops.find({domain, type});
    return found == m_ops.end() ? nullptr : &found->second;
}

bool Dialect::savesAs(const Path& path) const {
    return std::ranges::count(m_traits.extensions, lowercase(path.extension().string())) > 0;
}

const Dialect& dialectOfFile(const Path& path) {
    const InputFile file(path);
    require(file.size() > 0, "{} is empty", path.string());
    const std::string start = file.read(0, std::min<uint64_t>(file.size(), 4096));
    for (const auto& [offset, bytes, meaning] : foreignFiles) {
        if (offset > start.size() || start.compare(offset, bytes.size(), bytes) != 0) continue;
        fail("{} is no {} net: it is {}", path.string(), dialectNames(),
             fmt::format(fmt::runtime(meaning), Registry<Dialect>::all().front()->name()));
    }
    const Dialect* best = std::ranges::max(Registry<Dialect>::all(), {},
                                           [&](const Dialect* dialect) { return dialect->recognize(start); });
    require(best->recognize(start) != Dialect::Match::No, "{} is no {} net", path.string(), dialectNames());
    return *best;
}

const Dialect* dialectOf(const Graph& graph) {
    for (const Node& node : graph.nodes) {
        for (const Dialect* dialect : Registry<Dialect>::all()) {
            const auto isOwn = [&](const Node& op) { return op.row && dialect->findOp(op.domain, op.type) == op.row; };
            if (findWithin(node, isOwn)) return dialect;
        }
    }
    return nullptr;
}

std::string dialectNames() {
    std::string names;
    for (const Dialect* dialect : Registry<Dialect>::all())
        names.append(names.empty() ? "" : " or ").append(dialect->name());
    return names;
}

}  // namespace kerf
