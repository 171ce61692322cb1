#include <algorithm>
#include <utility>

#include "engine/base/text.h"
#include "engine/dialects/caffe2/annotations.h"
#include "engine/dialects/caffe2/cut_format.h"

namespace kerf::caffe2 {
namespace {

/// Caffe2's ops for moving a tensor to a device and back.
std::pair<std::string, std::string> copyOpsFor(DeviceTypeProto type) {
    if (type == DeviceTypeProto::CUDA || type == DeviceTypeProto::HIP) return {"CopyCPUToGPU", "CopyGPUToCPU"};
    if (type == DeviceTypeProto::IDEEP) return {"CopyCPUToIDEEP", "CopyIDEEPToCPU"};
    return {"CopyFromCPUInput", "EnsureCPUOutput"};
}

/// Writes the groups in run order, each as a partition of Glow's. The net's inputs, weights and outputs are on the CPU.
class PlacedNetBuilder {
public:
    explicit PlacedNetBuilder(const Partition& partition)
        : m_partition(partition),
          m_from(*partition.model.graph),
          m_readers(m_from),
          m_graph(m_from),
          m_names(partition.model.graph) {}

    Model place() {
        m_graph.nodes.clear();
        std::map<std::string, int> logicalDevices;
        std::vector<PartitionInfo> partitions;
        for (const TransformSubgraph& group : m_partition.cut.groups) {
            const int device = logicalDevices.try_emplace(group.device, logicalDevices.size()).first->second;
            partitions.push_back({fmt::format("group_{}", group.group_id),
                                  {m_partition.plan.pipeline.stages > 0 ? group.group_id : device}});
            m_option = {.type = group.device_type, .nodeName = partitions.back().name};
            if (const size_t colon = group.device.find(':'); colon != std::string::npos)
                m_option.id = parseInteger(group.device.substr(colon + 1));
            if (group.device_type != DeviceTypeProto::CPU) {
                addDeviceGroup(group);
                continue;
            }
            for (const NodeId op : group.nodes) add(m_from.nodes[op]);
        }
        Model model = m_partition.model;
        model.graph = std::make_shared<Graph>(std::move(m_graph));
        return withPartitionInfo(model, std::move(partitions));
    }

private:
    void add(Node node) {
        setDeviceOption(node, m_option);
        m_graph.addNode(std::move(node));
    }

    /// The value's twin in a device's memory. It keeps the source name, by which nested nets find it.
    ValueId addTwin(ValueId value, const std::string& device) {
        const ValueId twin = m_appender.addValue(fmt::format("{}_{}", m_from.values[value].name, device));
        m_graph.values[twin].source = m_from.values[value].source;
        return m_twins[device][value] = twin;
    }

    void addDeviceGroup(const TransformSubgraph& group) {
        const auto [toDevice, toHost] = copyOpsFor(group.device_type);
        const std::unordered_map<ValueId, ValueId>& twins = m_twins[group.device];
        for (const ValueId input : group.input_nodes) {
            if (!twins.contains(input)) add(m_appender.makeNode(toDevice, {input}, addTwin(input, group.device)));
        }
        for (const NodeId op : group.nodes) {
            Node node = m_from.nodes[op];
            for (auto* reads : {&node.inputs, &node.captures}) {
                for (ValueId& value : *reads) value = value == noValue ? value : twins.at(value);
            }
            for (ValueId& output : node.outputs) {
                if (output == noValue) continue;
                const ValueId earlier = std::exchange(m_graph.values[output].overwrites, noValue);
                m_graph.values[output].producer = noNode;
                output = addTwin(output, group.device);
                if (earlier == noValue || !twins.contains(earlier)) continue;
                require(!m_from.values[earlier].weight,
                        "{} updates the weight \"{}\", and on {} would update only a copy; block it",
                        m_from.describe(op), m_from.values[earlier].source, group.device);
                m_graph.values[output].overwrites = twins.at(earlier);
            }
            add(std::move(node));
        }
        const auto isElsewhere = [&](NodeId reader) {
            return m_partition.cut.groups[m_partition.cut.groupOf[reader]].device != group.device;
        };
        for (const auto& [name, output] : group.external_output_refs) {
            if (m_readers.isOutput(output) || std::ranges::any_of(m_readers.of(output), isElsewhere)) {
                add(m_appender.makeNode(toHost, {twins.at(output)}, output));
            }
        }
    }

    const Partition& m_partition;
    const Graph& m_from;
    const Readers m_readers;
    Graph m_graph;
    Names m_names;
    NodeAppender m_appender{m_partition.model, m_graph, m_names};
    DeviceOption m_option;
    std::map<std::string, std::unordered_map<ValueId, ValueId>> m_twins;  ///< By device.
};

}  // namespace

Model placedNet(const Partition& partition) { return PlacedNetBuilder(partition).place(); }

}  // namespace kerf::caffe2
