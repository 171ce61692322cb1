#pragma once

#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "engine/dialects/caffe2/records.h"

/// The files that a Caffe2 model is made of.
namespace kerf::caffe2 {

using NamedWeights = std::unordered_map<std::string, WeightPtr>;

/// What one file holds: a NetDef, a PlanDef, a checkpoint or a predictor file.
struct NetFile {
    SourcePtr source{};
    const NetDef* net = nullptr;   ///< Null for a checkpoint.
    const NetDef* init = nullptr;  ///< Only a plan or a predictor file holds one beside its net.
    const pb::caffe2::PlanDef* plan = nullptr;
    NamedWeights blobs{};
    std::set<std::string> inputs{};  ///< Where the file says which blobs the caller feeds.
    std::vector<std::string> warnings{};
};

NetFile readNetFile(const Path& path);

/// Whether the file starts with a record of a minidb checkpoint.
bool isMinidb(const Path& path);
NetFile readMinidb(const Path& path);

struct InitChoice {
    Path path{};
    /// Its name is not derived from the net's; it is merely the only init net in the folder.
    bool isGuess = false;
};
/// The init net beside a net, if any. With `addedNet`, as it would be once that is saved there with its weights.
InitChoice findInitFile(const Path& net, const Path& addedNet = {});
/// Where the weights of a net saved as `net` go, so that findInitFile() finds them.
Path initPathFor(const Path& net);

using InputTypes = std::map<std::string, TensorType>;

/// Beside F.pb it is F.value_info.json; a folder's net has value_info.json.
Path valueInfoPathFor(const Path& net);
InputTypes parseValueInfo(std::string_view text);
std::string valueInfoText(const InputTypes& types);

}  // namespace kerf::caffe2
