#include "engine/dialects/onnx/runtime_profile/events.h"

#include <map>
#include <set>
#include <unordered_map>

#include "engine/base/running_job.h"
#include "engine/base/text.h"

namespace kerf::ort {
namespace {

constexpr std::string_view nodeSuffix = "_kernel_time";
constexpr size_t none = SIZE_MAX;

/// One call of a kernel. Times are in microseconds.
struct Call {
    Kernel kernel;
    const Json* details;
    std::string thread;
    double start;
    double hostTime;
    double gpuTime = 0;
    double innerTime = 0;
    size_t parent = none;
    /// Tells the branches of an If apart, by the kernels that ran in it.
    size_t branch = 0;

    /// For a node on a GPU, the host only measures the launch.
    double time() const { return std::max(gpuTime > 0 && innerTime == 0 ? gpuTime : hostTime, innerTime + gpuTime); }
    std::string key() const { return fmt::format("{} {} {}", kernel.index, kernel.type, kernel.name); }
};

std::string textAt(const Json& object, const char* key) {
    const auto found = object.find(key);
    return found == object.end() ? "" : found->is_string() ? found->get<std::string>() : found->dump();
}

Milliseconds fromMicroseconds(double time) { return Milliseconds(time / 1000); }

bool runsNestedNets(const std::string& type) {
    return type == "If" || type == "Loop" || type == "Scan" || type == "SequenceMap" || type == "Sampling" ||
           type.ends_with("Search");
}

/// Gives the time of each GPU kernel to the call that launched it. The runtime lists GPU kernels after their node, and
/// in its first versions before it.
class GpuTimes {
public:
    explicit GpuTimes(std::vector<Call>& calls) : m_calls(calls) {}

    void addKernel(const Json& details, double time) {
        const std::string type = textAt(details, "op_name");
        if (!m_comeFirst && !type.empty()) m_comeFirst = !m_typesSeen.contains(type);
        if (const auto parent = m_lastCallNamed.find(textAt(details, "parent_name")); parent != m_lastCallNamed.end()) {
            m_calls[parent->second].gpuTime += time;
        } else if (m_comeFirst == true) {
            m_waiting.emplace_back(type, time);
        } else if (!m_calls.empty()) {  // Any earlier ones load the weights.
            addToLastCall(type, time);
        }
    }

    void noteLastCall() {
        const Kernel& kernel = m_calls.back().kernel;
        m_lastCallNamed[kernel.name + std::string(nodeSuffix)] = m_calls.size() - 1;
        m_typesSeen.insert(kernel.type);
        for (const auto& [type, time] : std::exchange(m_waiting, {})) addToLastCall(type, time);
    }

    double stray() const { return m_stray; }

private:
    void addToLastCall(const std::string& type, double time) {
        (type == m_calls.back().kernel.type ? m_calls.back().gpuTime : m_stray) += time;
    }

    std::vector<Call>& m_calls;
    std::unordered_map<std::string, size_t> m_lastCallNamed;
    std::set<std::string> m_typesSeen;
    std::optional<bool> m_comeFirst;
    std::vector<std::pair<std::string, double>> m_waiting;
    double m_stray = 0;
};

/// The calls by their start, each before those inside it. Fills in the trace's totals.
std::vector<Call> readCalls(const Json& events, Trace& trace) {
    std::vector<Call> calls;
    GpuTimes gpu(calls);
    double clock = 0;  // For events that give no start.
    std::optional<double> lastRunEnd;
    for (const Json& event : events) {
        RunningJob::checkCancelled();
        const std::string name = event.at("name");
        const std::string category = textAt(event, "cat");
        const double time = event.contains("dur") ? amountAt(event, "dur") : 0;
        const double start = event.contains("ts") ? amountAt(event, "ts") : clock;
        if (category == "Kernel") {
            trace.hasGpuTimes = true;
            gpu.addKernel(event.value("args", Json::object()), time);
        } else if (category == "Node" && name.ends_with(nodeSuffix)) {
            const Json& details = event.at("args");
            const std::string index = textAt(details, details.contains("node_index") ? "node_index" : "graph_index");
            calls.push_back({{name.substr(0, name.size() - nodeSuffix.size()), details.at("op_name"),
                              details.value("provider", "ONNX Runtime"), parseInteger(index).value_or(-1)},
                             &details,
                             textAt(event, "tid"),
                             start,
                             time});
            gpu.noteLastCall();
            clock = start + time;
        } else if (name == "model_run") {
            trace.runTimes.push_back(fromMicroseconds(time));
            lastRunEnd = std::max(lastRunEnd.value_or(0), start + time);
        } else if (name == "session_initialization" || name.starts_with("model_loading")) {
            trace.setup += fromMicroseconds(time);
        }
    }
    trace.strayGpuTime = fromMicroseconds(gpu.stray());
    // The runtime stops recording at a limit, which may fall within a run.
    if (lastRunEnd) std::erase_if(calls, [&](const Call& call) { return call.start > *lastRunEnd; });
    std::ranges::stable_sort(calls, {}, [](const Call& call) {
        return std::pair(call.start, runsNestedNets(call.kernel.type) ? -call.hostTime : 0);
    });
    return calls;
}

/// Names and indices repeat between graphs, so only the times tell what ran inside a loop or a branch.
void nestByTime(std::vector<Call>& calls) {
    std::map<std::string, std::vector<size_t>> openByThread;
    for (size_t id = 0; id < calls.size(); ++id) {
        Call& call = calls[id];
        std::vector<size_t>& open = openByThread[call.thread];
        while (!open.empty() && call.start >= calls[open.back()].start + calls[open.back()].hostTime) open.pop_back();
        if (!open.empty()) call.parent = open.back();
        if (runsNestedNets(call.kernel.type)) open.push_back(id);
    }
    for (auto call = calls.rbegin(); call != calls.rend(); ++call) {
        if (call->parent == none) continue;
        Call& parent = calls[call->parent];
        parent.innerTime += call->time();
        if (parent.kernel.type == "If") parent.branch += std::hash<std::string>()(call->key());
    }
}

}  // namespace

std::vector<TensorType> Kernel::tensors(const char* key, size_t run) const {
    std::vector<TensorType> types;
    const Json* details = run < runs.size() ? runs[run].details : nullptr;
    if (!details || !details->contains(key)) return types;
    for (const Json& tensor : details->at(key)) {
        for (const auto& [dtype, dims] : tensor.items())
            types.push_back({parseDType(dtype).value_or(DType::Unknown), toShape(dims.get<Ints>())});
    }
    return types;
}

Trace readTrace(const Json& events) {
    Trace trace;
    std::vector<Call> calls = readCalls(events, trace);
    require(!calls.empty(), "it is JSON, but holds no node times of ONNX Runtime");
    nestByTime(calls);

    using Body = std::pair<size_t, size_t>;  // The kernel that owns it, and the branch.
    std::map<Body, size_t> bodyPositions;
    std::map<std::pair<Body, std::string>, size_t> kernelPositions;
    std::vector<size_t> kernelOf, runOf;  // By call.
    for (const Call& call : calls) {
        const bool isNested = call.parent != none;
        const Body body = isNested ? Body(kernelOf[call.parent], calls[call.parent].branch) : Body(none, 0);
        const auto [entry, isNew] = kernelPositions.try_emplace({body, call.key()}, trace.kernels.size());
        if (isNew) trace.kernels.emplace_back(call.kernel).isNested = isNested;
        if (isNew && !isNested) trace.topLevel.push_back(entry->second);
        if (isNew && isNested) {
            std::vector<KernelList>& bodies = trace.kernels[body.first].bodies;
            const auto [position, isNewBody] = bodyPositions.try_emplace(body, bodies.size());
            (isNewBody ? bodies.emplace_back() : bodies[position->second]).push_back(entry->second);
        }
        // A top-level node is called once in each run, also where runs overlap.
        std::vector<Kernel::Run>& runs = trace.kernels[entry->second].runs;
        const size_t run = isNested ? runOf[call.parent] : runs.size();
        runs.resize(std::max(runs.size(), run + 1));
        runs[run].time += fromMicroseconds(call.time());
        if (runs[run].calls++ == 0) runs[run].details = call.details;
        trace.runCount = std::max(trace.runCount, run + 1);
        kernelOf.push_back(entry->second);
        runOf.push_back(run);
    }
    return trace;
}

}  // namespace kerf::ort
