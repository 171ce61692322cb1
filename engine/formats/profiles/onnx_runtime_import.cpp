#include <deque>
#include <utility>

#include "engine/base/text.h"
#include "engine/formats/profiles/importers.h"

namespace kerf {
namespace {

/// One node of the graph that ONNX Runtime ran, which its optimizer may have made from several of ours.
struct Kernel {
    std::string name, type, provider;
    int64_t index = 0;                  ///< The runtime numbers the nodes that it makes in the order of the net.
    std::vector<Milliseconds> times{};  ///< One for each run that it took part in.
    size_t lastRun = SIZE_MAX;
    NodeId node = noNode;
};

bool isTransfer(const std::string& type) { return type.starts_with("Memcpy") || type.starts_with("Reorder"); }

/// The source op types, most telling first, of which a kernel of `type` stands for one.
std::vector<std::string> anchorsOf(const std::string& type) {
    const auto has = [&](std::string_view part) { return type.find(part) != std::string::npos; };
    if (has("Attention")) return {type, "Softmax"};
    if (has("LayerNorm")) return {type, "LayerNormalization", "Sqrt"};
    if (has("Gelu")) return {type, "Gelu", "Erf", "Tanh", "Sigmoid"};
    if (has("Conv")) return {type, has("ConvTranspose") ? "ConvTranspose" : "Conv", "QLinearConv", "ConvInteger"};
    if (has("MatMul") || has("Gemm")) return {type, "MatMulInteger", "MatMul", "Gemm"};
    for (const std::string_view prefix : {"QLinear", "Nhwc", "Fused", "Bias"}) {
        if (type.starts_with(prefix)) return {type, type.substr(prefix.size())};
    }
    return {type};
}

class Matcher {
public:
    explicit Matcher(const Graph& graph) : m_graph(graph), m_taken(graph.nodes.size()) {
        for (size_t node = 0; node < graph.nodes.size(); ++node) {
            m_byName.emplace(graph.nodes[node].name, NodeId(node));
            if (graph.nodes[node].type != "Constant") m_byIndex.push_back(NodeId(node));
        }
        for (const Value& value : graph.values) {
            if (value.producer != noNode) m_byName.emplace(value.source, value.producer);
        }
        m_byName.erase("");
    }

    void match(std::vector<Kernel>& kernels) {
        std::vector<Kernel*> rest;
        for (Kernel& kernel : kernels) {
            if (isTransfer(kernel.type)) continue;
            if (const NodeId named = byName(kernel); named != noNode) take(kernel, anchorAbove(named, kernel.type));
            if (kernel.node == noNode) rest.push_back(&kernel);
        }
        // Fusions with names of their own go to the ops that nothing else has claimed, in order.
        std::map<std::string, std::deque<NodeId>> unclaimed;
        for (size_t node = 0; node < m_graph.nodes.size(); ++node) {
            if (!m_taken[node]) unclaimed[m_graph.nodes[node].type].push_back(NodeId(node));
        }
        std::ranges::stable_sort(rest, {}, &Kernel::index);
        for (Kernel* kernel : rest) {
            // The runtime also adds transposes and casts of its own, which stand for no op of ours.
            if (anchorsOf(kernel->type).size() == 1) continue;
            for (const std::string& anchor : anchorsOf(kernel->type)) {
                if (kernel->node != noNode || unclaimed[anchor].empty()) continue;
                take(*kernel, unclaimed[anchor].front());
                unclaimed[anchor].pop_front();
            }
        }
    }

private:
    void take(Kernel& kernel, NodeId node) {
        kernel.node = node;
        m_taken[node] = true;
    }

    /// The optimizer names what it makes after a node or a tensor, with something added: "r2_nchwc", "fused conv1",
    /// "Mul_80/LayerNormFusion/". A node without a name is called by its type and position.
    NodeId byName(const Kernel& kernel) const {
        if (size_t(kernel.index) < m_byIndex.size() && kernel.name == fmt::format("{}_{}", kernel.type, kernel.index)) {
            const Node& node = m_graph.nodes[m_byIndex[kernel.index]];
            if (node.name.empty() && std::ranges::count(anchorsOf(kernel.type), node.type) > 0)
                return m_byIndex[kernel.index];
        }
        std::string_view name = kernel.name;
        if (name.starts_with("fused ")) name.remove_prefix(6);
        for (size_t end = name.size(); end != std::string_view::npos && end > 0;
             end = name.find_last_of("_/", end - 1)) {
            const auto found = m_byName.find(name.substr(0, end));
            if (found != m_byName.end() && !name.substr(end).starts_with("_token_")) return found->second;
        }
        return noNode;
    }

    /// A fusion is named after its last op, but its time belongs to the one that does the work, a few ops earlier.
    NodeId anchorAbove(NodeId named, const std::string& type) const {
        constexpr size_t mostVisited = 12;
        const std::vector<std::string> anchors = anchorsOf(type);
        std::vector<NodeId> visited{named};
        for (size_t next = 0; next < std::min(visited.size(), mostVisited); ++next) {
            const Node& node = m_graph.nodes[visited[next]];
            if (std::ranges::count(anchors, node.type) > 0) return visited[next];
            for (const ValueId input : node.reads()) {
                const NodeId producer = m_graph.values[input].producer;
                if (producer != noNode && !m_taken[producer]) visited.push_back(producer);
            }
        }
        return named;
    }

    const Graph& m_graph;
    std::unordered_map<std::string_view, NodeId> m_byName;
    std::vector<NodeId> m_byIndex;  ///< The runtime makes initializers of Constant nodes, and does not count them.
    std::vector<bool> m_taken;
};

std::string textOf(const Json& value) { return value.is_string() ? value.get<std::string>() : value.dump(); }

}  // namespace

Profile importOnnxRuntimeProfile(const Json& events, const Graph& graph) {
    constexpr std::string_view suffix = "_kernel_time";
    std::vector<Kernel> kernels;
    std::map<std::string, size_t> positions;
    std::vector<Milliseconds> runs;
    Profile profile{.conditions = {{"runtime", "ONNX Runtime"}}};
    for (const Json& event : events) {
        const std::string name = event.at("name");
        const Milliseconds time(event.contains("dur") ? amountAt(event, "dur") / 1000 : 0);
        if (name == "model_run") runs.push_back(time);
        if (name == "session_initialization" || name.starts_with("model_loading")) profile.setup += time;
        if (event.value("cat", "") != "Node" || !name.ends_with(suffix)) continue;
        const Json& details = event.at("args");
        const std::string index = textOf(details.value("node_index", Json("-1")));
        const auto [entry, isNew] = positions.emplace(name + index, kernels.size());
        if (isNew) {
            kernels.push_back({name.substr(0, name.size() - suffix.size()), details.at("op_name"),
                               details.value("provider", "ONNX Runtime"), parseInteger(index).value_or(-1)});
        }
        // A node in a loop appears many times in one run.
        Kernel& kernel = kernels[entry->second];
        if (std::exchange(kernel.lastRun, runs.size()) != runs.size()) kernel.times.emplace_back();
        kernel.times.back() += time;
    }
    require(!kernels.empty(), "it is JSON, but holds no node times of ONNX Runtime");
    Matcher(graph).match(kernels);

    // The first run also allocates and warms up.
    const auto steady = [](std::vector<Milliseconds> times) {
        return statsOf({times.begin() + (times.size() > 1), times.end()});
    };
    for (const Kernel& kernel : kernels) {
        TimedStep step{.label = fmt::format("{} {}", kernel.type, kernel.name),
                       .device = kernel.provider,
                       .time = steady(kernel.times).median};
        if (kernel.node != noNode) step.nodes = {{kernel.node, 1}};
        if (isTransfer(kernel.type)) {
            // A copy or layout change serves the op that ran next to it.
            step.kind = kernel.type.starts_with("Memcpy") ? Step::Kind::Copy : Step::Kind::Layout;
            if (!profile.steps.empty()) step.nodes = profile.steps.back().nodes;
        }
        if (runs.empty()) profile.total.median += step.time;
        profile.steps.push_back(std::move(step));
    }
    if (!runs.empty()) profile.total = steady(runs);
    return profile;
}

}  // namespace kerf
