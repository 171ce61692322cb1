#include <cmath>

#include "engine/base/text.h"
#include "engine/base/text_message.h"
#include "engine/dialects/caffe2/dialect.h"
#include "engine/runtime/profile_importer.h"
#include "proto/prof_dag.pb.h"

namespace kerf::caffe2 {
namespace {

/// ProfDAGProtos, binary or text, with one entry for each op.
std::optional<Profile> importProfDag(std::string_view bytes, const Graph& graph) {
    pb::caffe2::ProfDAGProtos message;
    if (looksLikeText(bytes)) {
        parseTextMessage(bytes, message);
    } else if (!message.ParseFromArray(bytes.begin(), int(bytes.size()))) {
        return std::nullopt;
    }
    Profile profile{.conditions = {{"runtime", "Caffe2"}, {"total", "the sum of the ops' means"}}};
    const auto add = [&](const std::string& label, std::string_view position, std::string_view type,
                         Milliseconds time) {
        require(std::isfinite(time.count()) && time.count() >= 0, "it is damaged: {} takes {} ms", label, time.count());
        TimedStep step{.label = label, .device = "Caffe2", .time = time};
        // An op with an engine is "Conv(CUDNN)".
        const size_t engine = type.find('(');
        if (engine != std::string_view::npos) step.device += fmt::format(" {}", type.substr(engine));
        const auto node = uint64_t(parseInteger(position).value_or(-1));
        if (node < graph.nodes.size() && graph.nodes[node].type == type.substr(0, engine))
            step.nodes = {{NodeId(node), 1}};
        profile.total.median += time;
        profile.steps.push_back(std::move(step));
    };
    constexpr std::string_view separator = "___";
    for (const auto& entry : message.stats()) {
        const std::string_view name = entry.name();
        const size_t second = name.rfind(separator);
        if (second == std::string_view::npos || second < separator.size()) continue;
        const size_t position = name.rfind(separator, second - separator.size()) + separator.size();
        add(entry.name(), name.substr(position, second - position), name.substr(second + separator.size()),
            Milliseconds(entry.mean()));
    }
    if (profile.steps.empty()) {
        for (const auto& op : message.ops_stats())
            add(op.type() + " " + op.idx(), op.idx(), op.type(), Milliseconds(op.exec_time_secs() * 1000));
    }
    require(!profile.steps.empty() || message.stats().empty(),
            "it has totals by op type only; save GetPerOperatorCost() instead");
    if (profile.steps.empty()) return std::nullopt;
    profile.total.p95 = profile.total.median;
    return profile;
}

class ProfDagImporter final : public ProfileImporter {
public:
    std::string_view runtime() const override { return "Caffe2"; }
    std::optional<Profile> read(const File& file, const GraphPtr& graph,
                                const ShapeHints& /*givenShapes*/) const override {
        return file.json ? std::nullopt : importProfDag(file.bytes, *graph);
    }
};

}  // namespace

const ProfileImporter& profileImporter() {
    static const ProfDagImporter importer;
    return importer;
}

}  // namespace kerf::caffe2
