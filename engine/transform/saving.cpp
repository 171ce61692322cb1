#include "engine/transform/saving.h"

#include "engine/base/replacement.h"
#include "engine/base/running_job.h"
#include "engine/ir/files/model_transaction.h"
#include "engine/transform/save_gate.h"

namespace kerf {
namespace {

/// A net must not take the place of weights, even if the user names their file.
void requireNoWeightsAt(const Path& net, const Model& model, NearbyModels& nearby) {
    std::error_code missing;
    if (!exists(net, missing)) return;
    for (size_t i = 1; i < model.files.size(); ++i) {
        require(!equivalent(model.files[i], net, missing),
                "saving {} would replace a file that the net itself needs; choose another name", net.string());
    }
    // Only an init net has a name that a net could have too.
    if (!model.dialect->traits().hasInitNet) return;
    for (const Path& reader : nearby.readersOf(net, *model.dialect))
        fail("saving {} would replace a file that {} needs; choose another name", net.string(), reader.string());
}

}  // namespace

Path netPathFor(const Model& model, const Path& path) {
    if (std::error_code ignored; !is_directory(path, ignored)) {
        if (model.dialect->savesAs(path)) return path;
        for (const Dialect* other : Registry<Dialect>::all())
            require(!other->savesAs(path), "cannot write {}: the net is in {} format", path.string(),
                    model.dialect->name());
    }
    return path / model.dialect->traits().netInFolder;
}

Path writeModel(const Model& model, const Path& path, SaveGate& gate, ModelTransaction& files,
                const Progress& progress) {
    Path net = netPathFor(model, path);
    const Model checked = withContext("cannot write " + net.string(), [&] { return gate.pass(model, progress); });
    model.dialect->write(checked, net, net != path, files, progress);
    return net;
}

Path saveModel(const Model& model, const Path& path, const Progress& progress) {
    const RunningJob job(progress);
    Path net = netPathFor(model, path);
    ModelTransaction files(model, {net});
    if (model.files.empty() || locationOf(model.files[0]) != locationOf(net)) {
        requireNoWeightsAt(net, model, files.nearby());
        if (std::error_code missing; net != path && exists(net, missing)) {
            files.keepExistingFiles(
                fmt::format("the folder already holds another net, {}; name that file to replace it, or choose "
                            "another name",
                            net.string()));
        }
    }
    SaveGate gate(model);
    writeModel(model, path, gate, files, progress);
    files.commit();
    return net;
}

}  // namespace kerf
