#include <algorithm>

#include "engine/base/text.h"
#include "engine/ir/files/nearby_models.h"
#include "engine/partition/exports/backend_transformer_base.h"
#include "engine/partition/exports/exports.h"
#include "engine/partition/plan/aot_config_file.h"

namespace kerf {

Path blockedPositionsPath(const Path& aotConfig) { return Path(aotConfig).replace_extension(".blocked_positions.txt"); }

void exportAOTConfig(const Partition& partition, const Path& path) {
    // The runtime goes by `net_pos`, which is the position unless the net came with its own.
    const Model annotated = BackendTransformerBase::annotateOpIndex(partition.model);
    std::set<int> positions;
    for (int op = 0; op < partition.cut.groupOf.size(); ++op) {
        if (partition.cut.groups[partition.cut.groupOf[op]].needed) continue;
        const Attribute* position = annotated.graph->nodes[op].attribute("net_pos");
        positions.insert(position && position->as<int64_t>() ? int(*position->as<int64_t>()) : op);
    }
    // A type that a pin has sent to the target would be blocked again.
    AOTConfig config = partition.plan.config;
    std::vector<std::string> blocked = splitList(config.blockedOps, ',');
    const size_t lifted = std::erase_if(blocked, [&](const std::string& type) {
        return std::ranges::any_of(partition.plan.pins, [&](const auto& pin) {
            return pin.second != hostDevice && lowercase(pin.first.type) == lowercase(type);
        });
    });
    if (lifted > 0) config.blockedOps = fmt::to_string(fmt::join(blocked, ","));
    const auto isUnderMinOps = [&](const TransformSubgraph& group) {
        return group.needed && group.nodes.size() < config.minOps;
    };
    if (std::ranges::any_of(partition.cut.groups, isUnderMinOps)) config.minOps = 1;

    requireNoModelAt({path, blockedPositionsPath(path)});
    FileTransaction files;
    files.append(path, aotConfigBytes(config, path));
    files.append(blockedPositionsPath(path), positionsText(positions) + "\n");
    files.commit();
}

}  // namespace kerf
