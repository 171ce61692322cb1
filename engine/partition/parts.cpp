#include <algorithm>
#include <regex>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "engine/base/running_job.h"
#include "engine/formats/json.h"
#include "engine/formats/readers.h"
#include "engine/partition/broadcast.h"
#include "engine/partition/cut_transformer.h"
#include "engine/partition/element_types.h"
#include "engine/partition/new_nodes.h"

namespace kerf {
namespace {

constexpr std::string_view manifestName = "manifest.json";

/// Makes the parts of one partition. A tensor that passes between parts goes by its SSA name, since in Caffe2 its
/// blob may hold something else by the time that a later part reads it. The net's inputs and outputs keep their names.
class PartMaker {
public:
    explicit PartMaker(const Partition& partition)
        : m_partition(partition),
          m_graph(*partition.model.graph),
          m_outputs(m_graph.outputs.begin(), m_graph.outputs.end()),
          m_elementTypes(elementTypesOf(*partition.shapes)) {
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
                    // The ops keep their value, and a copy stands at the door.
                    const ValueId inner = std::exchange(value, addFreshValue(part, m_names, name + "_outer"));
                    std::swap(part.values[inner].name, part.values[value].name);
                    const std::string copy = m_partition.model.format == Format::Onnx ? "Identity" : "Copy";
                    if (isInput) part.addNode(newNode(m_partition.model, copy, {value}, inner));
                    if (!isInput) exits.push_back(newNode(m_partition.model, copy, {inner}, value));
                }
                part.values[value].source = name;
                part.values[value].declaredDType = m_elementTypes[original];
                if (const TensorType* type = m_partition.shapes->type(original)) part.values[value].declared = *type;
            }
        }
        for (Node& node : nodes) part.addNode(std::move(node));
        for (Node& node : exits) part.addNode(std::move(node));
        return {.format = m_partition.model.format,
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
    const Graph& m_graph;
    std::unordered_set<ValueId> m_outputs;
    std::vector<DType> m_elementTypes;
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

/// The models that the manifest of an earlier export lists, as far as they have the names that Kerf gives.
std::set<std::string> modelsIn(const Json& manifest) {
    const std::regex ownName(R"((part_\d{1,9}|cut_net)(\.onnx)?)");
    std::set<std::string> names{manifest.value("cut_net", "")};
    for (const Json& part : manifest.at("parts")) names.insert(part.at("path").get<std::string>());
    std::erase_if(names, [&](const std::string& name) { return !std::regex_match(name, ownName); });
    return names;
}

std::set<std::string> earlierExport(const Path& folder) {
    const Path manifest = folder / manifestName;
    if (std::error_code missing; !is_regular_file(manifest, missing)) return {};
    try {
        return withJsonErrors([&] { return modelsIn(parseJson(readFile(manifest))); });
    } catch (const Error&) {
        fail("the export would replace {}, which is not that of an earlier export; choose another folder",
             manifest.string());
    }
}

/// A folder that holds anything else stays.
void removeModel(const Path& path) {
    std::error_code ignored;
    for (const char* file : {"/predict_net.pb", "/init_net.pb", "/value_info.json", ".data", ""}) {
        std::filesystem::remove(path.string() + file, ignored);
    }
}

void requireOtherThanSource(const Model& model, const Path& path) {
    std::error_code missing;
    for (const Path& file : model.files) {
        require(!std::filesystem::equivalent(file, path, missing) &&
                    !std::filesystem::equivalent(file.parent_path(), path, missing),
                "the export would replace {}, which the net is read from; choose another folder", path.string());
    }
}

}  // namespace

Model partOf(const Partition& partition, int group) {
    const Partition exported = withBroadcastsInGroups(partition);
    return PartMaker(exported).make(exported.cut.groups.at(group));
}

void exportParts(const Partition& partition, const Path& folder, const Progress& progress) {
    const RunningJob job(progress);
    const Partition exported = withBroadcastsInGroups(partition);
    const Graph& graph = *exported.model.graph;
    const std::string extension = exported.model.format == Format::Onnx ? ".onnx" : "";
    std::set<std::string> stale = earlierExport(folder);
    for (const std::string& name : stale) requireOtherThanSource(exported.model, folder / name);

    FileTransaction files;
    const auto write = [&](const Model& model, const std::string& name) {
        requireOtherThanSource(exported.model, folder / name);
        writeModel(model, folder / name, files, {progress.stop});
        stale.erase(name);
        return name;
    };
    Json manifest = {{"version", 1},
                     {"format", toString(exported.model.format)},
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
        manifest["parts"].push_back(
            entryFor(group, *part.graph, write(part, fmt::format("part_{}{}", group.group_id, extension))));
        manifest["parts"].back()["ops"] = partition.cut.groups[group.group_id].nodes;
    }
    if (exported.plan.pipeline.stages == 0)
        manifest["cut_net"] = write(CutTransformer(partition).transform(progress), "cut_net" + extension);
    files.append(folder / manifestName, jsonText(manifest));
    files.commit();
    for (const std::string& name : stale) removeModel(folder / name);
}

}  // namespace kerf
