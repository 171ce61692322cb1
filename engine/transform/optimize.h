#pragma once

#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "engine/ir/graph/model.h"
#include "engine/transform/net_totals.h"

namespace kerf {

class Rewriter;

struct Pass {
    enum class Stage {
        Requested,  ///< Changes the net's interface or precision, so it is off unless asked for.
        Main,
        Late,  ///< Waits until the others find nothing more.
    };
    std::string_view name;     ///< "fold-constants"
    std::string_view summary;  ///< What it does, in a line.
    /// Proposes patches for one net, which may be a nested one.
    void (*propose)(Rewriter&);
    Stage stage = Stage::Main;
};

/// In the order in which they get to propose.
std::span<const Pass> allPasses();
/// All but those of Stage::Requested.
std::vector<Pass> defaultPasses();
/// An Error for a name that no pass has.
const Pass& passNamed(std::string_view name);

struct OptimizeOptions {
    std::vector<Pass> passes = defaultPasses();
    /// The Rewrite::key of each rewrite that must not be made.
    std::set<std::string> leftOut{};
    /// The input shapes that the pass "fix-shapes" writes into the net. Verification draws inputs of these shapes.
    ShapeHints shapes{};
    /// The bytes by which folding one constant may grow the file. The default is 64 KiB, or 1% of the weights if more.
    std::optional<int64_t> maxGrowth{};
};

/// The options, less their shapes, as lines of text for Plan::passes; and back.
std::vector<std::string> recipeOf(const OptimizeOptions& options);
OptimizeOptions optionsFromRecipe(std::span<const std::string> recipe, const ShapeHints& shapes = {});

/// One step of an optimization.
struct Rewrite {
    std::string pass;
    std::string summary;  ///< Folded BatchNormalization "bn1" into Conv "conv1"
    std::string key;      ///< The same in each optimization of a net that makes this rewrite.
    /// The top-level ops of the source net that it touches. In a nested net, that is the op that owns it.
    std::vector<NodeId> sources;
    /// The Graph::record of the nested net that it was made in; null at the top level.
    RecordPtr nestedNet{};
};

/// For each top-level op of a net, the ops of the source net that it came from, in order.
using Origins = std::vector<std::vector<NodeId>>;

/// A net, and how it came from another. Copies are cheap enough for an undo stack.
struct Optimization {
    struct History;

    Model source;
    Model model;  ///< It has the graph of `source` itself where nothing was rewritten.
    Origins origins{};
    std::vector<Rewrite> rewrites{};
    std::vector<std::string> notes{};  ///< Why something was left alone, for the user.
    std::shared_ptr<const History> history{};

    /// As it stood after its first `count` rewrites. This infers nothing, so it suits a slider.
    Optimization upTo(size_t count) const;
};

/// Applies the passes until none finds anything more. It does not run the net: see optimizeVerified().
/// With no passes, it gives the net itself, each op its own origin.
Optimization optimize(const Model& model, const OptimizeOptions& options = {}, const Progress& progress = {});

}  // namespace kerf
