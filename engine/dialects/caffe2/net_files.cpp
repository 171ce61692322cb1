#include "engine/dialects/caffe2/net_files.h"

#include <cctype>

#include "engine/base/text.h"
#include "engine/dialects/caffe2/dialect.h"
#include "engine/dialects/caffe2/messages.h"

namespace kerf::caffe2 {
namespace {

using pb::caffe2::PlanDef;

/// "init" as a word, as in init_net, model_init and squeezeInit, but not in "finite" or "definition".
bool hasInitWord(const std::string& name) {
    const std::string lower = lowercase(name);
    const auto isLetter = [](char c) { return std::isalpha(static_cast<unsigned char>(c)) != 0; };
    for (size_t at = lower.find("init"); at != std::string::npos; at = lower.find("init", at + 1)) {
        const std::string_view rest = std::string_view(lower).substr(at + 4);
        const bool startsWord = at == 0 || !isLetter(name[at - 1]) || name[at] == 'I';
        if (startsWord || rest.empty() || !isLetter(rest[0]) || rest.starts_with("net")) return true;
    }
    return false;
}

/// What is left of a file's name without the words that tell a net from its init net.
std::string modelKey(const Path& path) {
    std::string key = lowercase(path.stem().string());
    for (const std::string_view word : {"predict", "pred", "deploy", "init", "net"}) {
        for (size_t at = key.find(word); at != std::string::npos; at = key.find(word, at)) key.erase(at, word.size());
    }
    std::erase_if(key, [](char c) { return c == '_' || c == '-' || c == '.' || c == ' '; });
    return key;
}

bool mayHoldWeights(const Path& path) {
    constexpr std::string_view extensions[] = {".pb",  ".pbtxt",  ".prototxt", ".txt", ".model",
                                               ".bin", ".minidb", ".db",       ""};
    const std::string extension = lowercase(path.extension().string());
    if (std::ranges::count(extensions, extension) == 0 || path.filename().string().starts_with('.')) return false;
    return isNamedAsInit(path) || extension == ".minidb";
}

bool hasTypedOps(const NetDef& net) {
    return std::ranges::none_of(net.op(), [](const OperatorDef& op) { return op.type().empty(); });
}

/// The plan's largest net is the model, and the nets named as init nets make its weights.
void takeNetsOfPlan(PlanDef& plan, NetFile& file) {
    NetDef& init = file.source->make<NetDef>();
    std::vector<const NetDef*> others;
    for (NetDef& net : *plan.mutable_network()) {
        settle(net, *file.source);
        if (!hasInitWord(net.name())) {
            others.push_back(&net);
        } else {
            if (!init.has_name()) init.set_name(net.name());
            init.mutable_op()->MergeFrom(net.op());
        }
    }
    file.plan = &plan;
    file.net = others.empty() ? &init : *std::ranges::max_element(others, {}, &NetDef::op_size);
    if (!others.empty() && init.op_size() > 0) file.init = &init;
    if (others.size() > 1) {
        file.warnings.push_back(fmt::format("The plan holds {} nets beside its init nets; this is the largest, \"{}\"",
                                            others.size(), file.net->name()));
    }
}

bool tryPlan(const Path& path, NetFile& file) {
    PlanDef& plan = file.source->make<PlanDef>();
    try {
        parseFile(path, *file.source, plan);
    } catch (const Error&) {
        return false;
    }
    const bool hasOps = std::ranges::any_of(plan.network(), [](const NetDef& net) { return net.op_size() > 0; });
    if (!hasOps || !std::ranges::all_of(plan.network(), hasTypedOps)) return false;
    takeNetsOfPlan(plan, file);
    return true;
}

}  // namespace

NetFile readNetFile(const Path& path) {
    if (isMinidb(path)) return readMinidb(path);
    NetFile file{std::make_shared<NetSource>()};
    NetDef& net = file.source->make<NetDef>();
    try {
        parseFile(path, *file.source, net);
        require(hasTypedOps(net), "it is not a Caffe2 net: some of its ops have no type");
    } catch (const Error&) {
        if (tryPlan(path, file)) return file;
        throw;
    }
    settle(net, *file.source);
    file.net = &net;
    return file;
}

bool isNamedAsInit(const Path& path) { return hasInitWord(path.stem().string()); }

bool holdsOpsOrWeights(const Path& path) {
    const NetFile file = readNetFile(path);
    return !file.blobs.empty() || (file.net && file.net->op_size() > 0);
}

InitChoice findInitFile(const Path& net, const Path& addedNet) {
    if (isNamedAsInit(net)) return {};
    std::vector<Path> candidates;
    std::error_code unreadable;
    for (const auto& entry : std::filesystem::directory_iterator(net.parent_path() / ".", unreadable)) {
        const Path name = entry.path().filename();
        if (name != net.filename() && mayHoldWeights(name) && entry.is_regular_file(unreadable)) {
            candidates.push_back(net.parent_path() / name);
        }
    }
    const Path addedInit = addedNet.empty() ? Path() : initPathFor(net.parent_path() / addedNet.filename());
    if (!addedNet.empty() && std::ranges::count(candidates, addedInit) == 0) candidates.push_back(addedInit);
    const Path usual = initPathFor(net);
    const auto rank = [&](const Path& path) {
        return std::tuple(path != usual, path.extension() != net.extension(), path);
    };
    std::ranges::sort(candidates, {}, rank);
    const std::string key = modelKey(net);
    for (const Path& candidate : candidates) {
        if (candidate == usual || modelKey(candidate) == key) return {candidate};
    }
    // Saving F.pb beside a net adds F_init.pb, which must not put an end to that net's guess.
    const auto isOfAnotherNet = [&](const Path& init) {
        constexpr std::string_view suffix = "_init";
        const std::string stem = init.stem().string();
        if (!stem.ends_with(suffix)) return false;
        const Path owner = stem.substr(0, stem.size() - suffix.size()) + init.extension().string();
        return init == addedInit || exists(net.parent_path() / owner, unreadable);
    };
    if (candidates.size() > 1) std::erase_if(candidates, isOfAnotherNet);
    return candidates.size() == 1 ? InitChoice{candidates[0], true} : InitChoice{};
}

Path initPathFor(const Path& net) {
    constexpr std::string_view word = "predict";
    std::string stem = net.stem().string();
    const size_t at = stem.rfind(word);
    if (at != std::string::npos) stem.replace(at, word.size(), "init");
    if (at == std::string::npos || !hasInitWord(stem)) stem = net.stem().string() + "_init";
    return net.parent_path() / (stem + net.extension().string());
}

Path valueInfoPathFor(const Path& net) {
    return net.parent_path() /
           (net.stem() == "predict_net" ? "value_info.json" : net.stem().string() + ".value_info.json");
}

}  // namespace kerf::caffe2
