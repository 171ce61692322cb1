#include <algorithm>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "engine/base/json.h"
#include "engine/base/running_job.h"
#include "engine/partition/exports/broadcast.h"
#include "engine/partition/exports/cut_format.h"
#include "engine/partition/exports/cut_transformer.h"
#include "engine/partition/exports/earlier_export.h"
#include "engine/transform/save_gate.h"
#include "engine/transform/saving.h"
#include "engine/transform/stored_types.h"

namespace kerf {
namespace {

/// Makes the parts of one partition. A tensor that passes between parts goes by its SSA name, since its
/// blob may hold something else by the time that a later part reads it. The net's inputs and outputs keep their names.
class PartMaker {
public:
    explicit PartMaker(const Partition& partition)
        : m_partition(partition),
          m_types(StoredTypes::of(partition.model.dialect).boundaryTypes(*partition.shapes)),
          m_whole(m_types->graph()),
          m_graph(*m_whole),
          m_outputs(m_graph.outputs.begin(), m_graph.outputs.end()) {
        for (int id = 0; id < m_graph.values.size(); ++id) m_ids[m_graph.values[id].name] = ValueId(id);
    }

    Model make(const TransformSubgraph& group) {
        Graph part = extractGraph(m_graph, group.nodes, outputsOf(group));
        part.name = fmt::format("{}_part_{}", m_graph.name.empty() ? "net" : m_graph.name, group.group_id);
        std::vector<Node> nodes = std::exchange(part.nodes, {});
        const std::set<ValueId> tied = tiedToSource(nodes, group);
        std::vector<Node> exits;
        for (const bool isInput : {true, false}) {
            for (ValueId& value : isInput ? part.inputs : part.outputs) {
                const ValueId original = m_ids.at(part.values[value].name);
                const std::string& name = outerName(original);
                if (tied.contains(value) && name != part.values[value].source) {
                    // The ops keep their value, and a copy gives it the outer name.
                    NodeAppender appender(m_partition.model, part, m_names);
                    const ValueId inner = std::exchange(value, appender.addValue(name + "_outer"));
                    std::swap(part.values[inner].name, part.values[value].name);
                    const std::string copy(m_partition.model.dialect->traits().copyOp);
                    if (isInput) part.addNode(appender.makeNode(copy, {value}, inner));
                    if (!isInput) exits.push_back(appender.makeNode(copy, {inner}, value));
                }
                part.values[value].source = name;
                m_types->declare(part.values[value], original, m_partition.shapes->type(original));
            }
        }
        for (Node& node : nodes) part.addNode(std::move(node));
        for (Node& node : exits) part.addNode(std::move(node));
        return {.dialect = m_partition.model.dialect,
                .graph = std::make_shared<Graph>(std::move(part)),
                .record = m_partition.model.record};
    }

private:
    std::vector<ValueId> outputsOf(const TransformSubgraph& group) const {
        std::set<ValueId> outputs;
        for (const auto& [name, value] : group.external_output_refs) outputs.insert(value);
        if (group.group_id + 1 == m_partition.cut.groups.size()) {
            // Outputs that no op makes still have to come from some part.
            for (const ValueId value : m_graph.outputs) {
                if (m_graph.values[value].producer == noNode && m_graph.values[value].weight) outputs.insert(value);
            }
        }
        // Runtimes refuse a model without outputs, which a group of unused ops would be.
        const std::vector<ValueId>& last = m_graph.nodes[group.nodes.back()].outputs;
        if (outputs.empty() && !last.empty() && last[0] != noValue) outputs.insert(last[0]);
        return {outputs.begin(), outputs.end()};
    }

    const std::string& outerName(ValueId id) const {
        const Value& value = m_graph.values[id];
        const TensorType* type = m_partition.shapes->type(id);
        // A scope cannot be copied, so it stays in its blob.
        const bool keepsName =
            value.producer == noNode || m_outputs.contains(id) || (type && type->dtype == DType::Handle);
        return keepsName ? value.source : value.name;
    }

    /// Nested nets find what they capture by its source name, and a random op's seed follows from that of its output.
    std::set<ValueId> tiedToSource(const std::vector<Node>& nodes, const TransformSubgraph& group) const {
        const auto isRandom = [](const Instruction& instruction) { return instruction.op.traits().random; };
        std::set<ValueId> tied;
        for (size_t index = 0; index < nodes.size(); ++index) {
            tied.insert(nodes[index].captures.begin(), nodes[index].captures.end());
            if (std::ranges::any_of(m_partition.shapes->instructionsOf(group.nodes[index]), isRandom)) {
                tied.insert(nodes[index].outputs.begin(), nodes[index].outputs.end());
            }
        }
        return tied;
    }

    const Partition& m_partition;
    std::unique_ptr<BoundaryTypes> m_types;
    GraphPtr m_whole;
    const Graph& m_graph;
    std::unordered_set<ValueId> m_outputs;
    Names m_names{m_partition.model.graph};
    std::unordered_map<std::string_view, ValueId> m_ids;
};

Json sourcesOf(const Graph& graph, const std::vector<ValueId>& values) {
    Json names = Json::array();
    for (const ValueId value : values) names.push_back(graph.values[value].source);
    return names;
}

Json entryFor(const TransformSubgraph& group, const Graph& part, const std::string& path) {
    std::vector<ValueId> optional = part.inputs;
    std::erase_if(optional, [&](ValueId input) { return !part.values[input].weight; });
    Json types = Json::object();
    for (const auto* values : {&part.inputs, &part.outputs}) {
        for (const ValueId id : *values) {
            const Value& value = part.values[id];
            types[value.source] = value.declared ? Json(toString(*value.declared)) : Json();
        }
    }
    return {{"group_id", group.group_id},
            {"path", path},
            {"device", group.device},
            {"device_type", toString(group.device_type)},
            {"offloaded", group.needed},
            {"inputs", sourcesOf(part, part.inputs)},
            {"optional_inputs", sourcesOf(part, optional)},
            {"outputs", sourcesOf(part, part.outputs)},
            {"types", std::move(types)}};
}

}  // namespace

Path exportPlacedNet(const Partition& partition, const Path& path, const Progress& progress) {
    return saveModel(CutFormat::of(partition.model).placedNet(withBroadcastsInGroups(partition)), path, progress);
}

std::vector<std::string> exportParts(const Partition& partition, const Path& folder, const Progress& progress) {
    const RunningJob job(progress);
    const Partition exported = withBroadcastsInGroups(partition);
    const Graph& graph = *exported.model.graph;
    const std::string extension = partExtension(*exported.model.dialect);
    const EarlierExport earlier(folder, exported.model);
    SaveGate gate(exported.model);
    ModelTransaction files(exported.model, earlier.nets());
    Json sizes = Json::object();
    const auto write = [&](const Model& model, const std::string& name) {
        earlier.requireFree(netPathFor(model, folder / name));
        sizes[name] = *files.sizeOf(writeModel(model, folder / name, gate, files, {progress.stop}));
        return name;
    };
    std::set<std::string> warnings;
    Json manifest = {{"version", 1},
                     {"format", exported.model.dialect->name()},
                     {"model_id", CutTransformer::getModelId(partition.model)},
                     {"target", exported.plan.target.name},
                     {"inputs", sourcesOf(graph, graph.inputs)},
                     {"outputs", sourcesOf(graph, graph.outputs)},
                     {"parts", Json::array()}};
    if (partition.plan.config.inBatchBroadcast) manifest["one_row_inputs"] = partition.plan.broadcastInputs;
    PartMaker maker(exported);
    for (const TransformSubgraph& group : exported.cut.groups) {
        progress.report("Writing the parts", double(group.group_id) / double(exported.cut.groups.size()));
        const Model part = maker.make(group);
        for (std::string& warning : unknownRankWarnings(part)) warnings.insert(std::move(warning));
        manifest["parts"].push_back(
            entryFor(group, *part.graph, write(part, fmt::format("part_{}{}", group.group_id, extension))));
        manifest["parts"].back()["ops"] = partition.cut.groups[group.group_id].nodes;
    }
    if (exported.plan.pipeline.stages == 0 && exported.model.dialect->find<CutFormat>())
        manifest["cut_net"] = write(CutTransformer(partition).transform(progress), "cut_net" + extension);
    manifest["file_bytes"] = std::move(sizes);
    files.append(folder / manifestName, jsonText(manifest));
    const std::vector<Path> stale = earlier.filesLeftBy(files);
    files.commit();
    earlier.remove(stale);
    return {warnings.begin(), warnings.end()};
}

}  // namespace kerf
