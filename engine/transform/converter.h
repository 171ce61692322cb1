#pragma once

#include "engine/ir/dialect.h"
#include "engine/ir/shapes/shape_inference.h"

namespace kerf {

struct Conversion {
    Model model;
    std::vector<std::string> notes;  ///< What the new net takes for granted, for the user.
};

/// The part of a dialect that makes its nets from those of other formats.
class Converter : public DialectPart {
public:
    virtual bool takes(const Dialect& source) const = 0;
    /// The result has the same inputs and outputs. A dim that `shapes` gives as a number is fixed; of the file's
    /// example shapes, the batch stays dynamic where the net allows. An Error names each op that has no form in this
    /// format. It does not run the net: see verifyNets().
    virtual Conversion convert(const Model& model, const ShapeHints& shapes, const Progress& progress) const = 0;
};

/// The dialect that a net can be converted to, if any. With `path`, only one that saves under that name.
inline const Dialect* conversionTargetOf(const Model& model, const Path& path = {}) {
    for (const Dialect* dialect : Registry<Dialect>::all()) {
        const auto* converter = dialect->find<Converter>();
        if (converter && converter->takes(*model.dialect) && (path.empty() || dialect->savesAs(path))) return dialect;
    }
    return nullptr;
}

}  // namespace kerf
