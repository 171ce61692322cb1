#pragma once

#include <map>

#include "engine/base/progress.h"
#include "engine/base/registry.h"
#include "engine/ir/graph/model.h"
#include "engine/ir/lowering/op_definition.h"

namespace kerf {

class ModelTransaction;

struct LoadOptions {
    /// The weights of a format that keeps them in an init net. Where empty, they are looked for beside the net.
    Path init{};
    Progress progress{};
};

/// An optional part of a dialect, whose interface a later layer declares: RewriteRules, StoredTypes, CutFormat and so
/// on.
struct DialectPart {
    virtual ~DialectPart() = default;
};

/// A format of nets: its files, and the meaning of its ops. Other code asks a model's dialect, and never which it is.
class Dialect {
public:
    struct Traits {
        std::string_view name;  ///< "ONNX"
        /// In lower case, with the dot. A net is saved under the first, unless the user gives another.
        std::vector<std::string_view> extensions;
        std::vector<std::string_view> readOnlyExtensions{};
        std::string_view netInFolder;  ///< The file that a net gets when it is saved as a folder.
        std::string_view copyOp{};     ///< Passes its input on, whatever the type.
        /// A second net makes the weights. A caller may then feed any of them, and a nested net holds none.
        bool hasInitNet = false;
        /// An op may write a name again, and a nested net shares the names of the net around it.
        bool overwritesNames = false;
        /// A file declares the types of its inputs and outputs, and runtimes rely on them.
        bool declaresTypes = false;
        bool strictAttributes = false;  ///< See OpDefinition.
    };
    enum class Match { No, Possible, Certain };

    /// Ops of one domain. The standard domain is empty.
    struct OpFamily {
        std::span<const OpDefinition> ops;
        std::string_view domain{};
    };
    /// By domain and type.
    using OpTable = std::map<std::pair<std::string_view, std::string_view>, OpDefinition>;

    Dialect(Traits traits, const std::vector<OpFamily>& families, std::vector<const DialectPart*> parts = {});
    virtual ~Dialect() = default;

    const Traits& traits() const { return m_traits; }
    std::string_view name() const { return m_traits.name; }
    /// Whether the name has one of Traits::extensions.
    bool savesAs(const Path& path) const;

    /// Null if the dialect has no such part.
    template <class Part>
    const Part* find() const {
        for (const DialectPart* part : m_parts) {
            if (const auto* found = dynamic_cast<const Part*>(part)) return found;
        }
        return nullptr;
    }

    const OpTable& ops() const { return m_ops; }
    /// Null for an op that it does not know.
    const OpDefinition* findOp(std::string_view domain, std::string_view type) const;
    /// The version of the standard ops that the model uses; 0 in a format without versions.
    virtual int opsetOf(const Model& /*model*/) const { return 0; }
    /// How many parameters a weight holds, where `node` reads it as that input and takes several from each element.
    virtual std::optional<double> packedParameters(const Node& /*node*/, int /*input*/,
                                                   const TensorType& /*weight*/) const {
        return std::nullopt;
    }

    /// By the first bytes of a file. A format without a signature says Possible.
    virtual Match recognize(std::string_view start) const = 0;
    virtual Model read(const Path& path, const LoadOptions& options) const = 0;
    /// Adds the net and its other files to `files`. `hasOwnFolder` says that the user named only the net's folder.
    virtual void write(const Model& model, const Path& net, bool hasOwnFolder, ModelTransaction& files,
                       const Progress& progress) const = 0;
    /// The net as it was read, before any edit. Null for a model made in memory.
    virtual GraphPtr originalGraphOf(const Model& /*model*/, const Progress& /*progress*/) const { return nullptr; }
    virtual bool isAsRead(const Model& model) const { return originalGraphOf(model, {}) == model.graph; }

    /// Whether a file that it recognizes holds a net or weights. Either call may throw an Error for one that does not.
    virtual bool holdsModel(const Path& path) const { return read(path, {}).graph != nullptr; }
    /// The files that the net in `path` reads besides itself.
    virtual std::vector<Path> sideFilesOf(const Path& /*path*/) const { return {}; }
    /// Whether a net might read the file, although holdsModel() would not say so.
    virtual bool mayBeSideFile(const Path& /*path*/, bool /*isText*/) const { return false; }
    /// Whether write() would choose that name for a file that goes with `net`.
    virtual bool isSideFileName(const Path& /*net*/, const std::string& /*name*/) const { return false; }
    virtual bool isNamedAsWeights(const Path& /*path*/) const { return false; }

private:
    Traits m_traits;
    OpTable m_ops;
    std::vector<const DialectPart*> m_parts;
};

/// By content. Throws an Error for a file that is known to be something else.
const Dialect& dialectOfFile(const Path& path);
/// The dialect that defines the graph's ops. Null if Kerf knows none of them.
const Dialect* dialectOf(const Graph& graph);
/// "ONNX or Caffe2"
std::string dialectNames();

}  // namespace kerf
