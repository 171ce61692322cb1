#include <mutex>
#include <numeric>

#include "engine/backends/gpu/planner.h"
#include "engine/ir/lowering/op_error.h"
#include "engine/runtime/memory_plan.h"
#include "engine/runtime/scratch_pool.h"

namespace kerf::gpu {
namespace {

/// What a device and its compiled segments share. They take turns with it.
struct Accelerator {
    std::unique_ptr<Runtime> runtime;
    WeightCache weights{};
    std::mutex mutex{};

    std::unique_lock<std::mutex> take() {
        std::unique_lock lock(mutex);
        runtime->attachThread();
        return lock;
    }
};

/// Where each buffer of a plan lies, and then the workspace of each step.
struct Placement {
    std::vector<std::shared_ptr<Memory>> arenas;
    std::vector<Address> addresses;
};

Placement place(const Plan& plan, const Program& program, Runtime& runtime, ScratchPool* scratch) {
    const int end = int(plan.work.size()) + 1;
    std::vector<Lifetime> lifetimes(plan.buffers.size(), {0, end, 0});
    std::vector<InstructionId> users;
    for (const Plan::Buffer& buffer : plan.buffers) users.push_back(buffer.madeFor);
    const auto use = [&](BufferId buffer, int step) {
        Lifetime& life = lifetimes[buffer];
        if (!plan.buffers[buffer].constant) life.bytes = plan.buffers[buffer].bytes;
        life = {life.bytes, std::min(life.first, step), std::max(life.last, step)};
    };
    for (const View& input : plan.inputs) use(input.buffer, 0);
    for (const View& output : plan.outputs) use(output.buffer, end);
    for (int step = 1; step < end; ++step) {
        const Plan::Work& work = plan.work[step - 1];
        for (const BufferId buffer : work.buffers) use(buffer, step);
        lifetimes.push_back({work.call ? work.call->workspaceBytes() : 0, step, step});
        users.push_back(work.step.instructions[0]);
    }
    for (Lifetime& life : lifetimes) life.first = std::min(life.first, life.last);

    const SplitMemoryPlan memory = planSplitMemory(lifetimes, bufferAlignment, runtime.traits().maxArenaBytes);
    const int64_t total = std::accumulate(memory.arenaBytes.begin(), memory.arenaBytes.end(), int64_t{0});
    Placement placement;
    const auto allocate = [&](int64_t bytes) { return std::shared_ptr<Memory>(runtime.allocate(bytes)); };
    // The pool may double a size, and has one block of each.
    const bool shares = scratch && memory.arenaBytes.size() == 1 && total <= runtime.traits().maxArenaBytes / 2;
    const auto arenaOf = [&](int64_t bytes) {
        return shares ? std::static_pointer_cast<Memory>(scratch->take(&runtime, bytes, allocate)) : allocate(bytes);
    };
    for (const int64_t bytes : memory.arenaBytes) {
        if (placement.arenas.emplace_back(total > runtime.traits().memoryBytes ? nullptr : arenaOf(bytes))) continue;
        const auto largest = std::ranges::max_element(lifetimes, {}, &Lifetime::bytes) - lifetimes.begin();
        failOutOfMemory(runtime, program.instructions[users[largest]], total);
    }
    for (size_t i = 0; i < lifetimes.size(); ++i) {
        const Memory* constant = i < plan.buffers.size() ? plan.buffers[i].constant.get() : nullptr;
        placement.addresses.push_back(constant ? Address{constant}
                                               : Address{placement.arenas[memory.arenas[i]].get(), memory.offsets[i]});
    }
    return placement;
}

/// A plan with its memory. It is made and destroyed while the accelerator is taken.
class LoadedPlan {
public:
    LoadedPlan(Plan plan, const Program& program, Runtime& runtime, ScratchPool* scratch, const Progress& progress)
        : m_plan(std::move(plan)) {
        if (!m_plan.checks.empty()) {
            // They start each run cleared, and are read back with the outputs.
            m_cleared = Tensor::zeros(DType::Int64, {2 * std::ssize(m_plan.checks)});
            m_faults = m_cleared.clone();
            m_plan.inputs.push_back(View::dense(m_plan.faults, DType::Int64, m_faults.dims(), {0}));
            m_plan.outputs.push_back(m_plan.inputs.back());
        }
        m_placement = place(m_plan, program, runtime, scratch);
        Script script;
        script.uploads = transfers(m_plan.inputs, "to device");
        script.commands = commands(program, runtime, progress);
        script.downloads = transfers(m_plan.outputs, "to host");
        m_player = runtime.player(std::move(script));
    }

    const std::vector<Step>& steps() const { return m_steps; }

    void run(Inputs inputs, Outputs outputs, std::span<Milliseconds> times) {
        if (!m_faults) return m_player->run(inputs, outputs, times);
        const auto with = [](Inputs tensors, const Tensor& last) {
            Tensors all(tensors.begin(), tensors.end());
            all.push_back(last);
            return all;
        };
        m_player->run(with(inputs, m_cleared), with(outputs, m_faults), times);
        const int64_t* record = m_faults.data<int64_t>();
        for (const Plan::Check& check : m_plan.checks) {
            if (record[0]) throw OpError(fmt::format(fmt::runtime(check.message), record[1]).c_str(), check.origin);
            record += 2;
        }
    }

private:
    std::vector<Transfer> transfers(const std::vector<View>& views, const std::string& label) {
        std::vector<Transfer> result;
        for (const View& view : views) {
            Address address = m_placement.addresses[view.buffer];
            address.offset += view.at.offset * elementSize(view.storage);
            result.push_back({address, view.bytes()});
            m_steps.push_back({Step::Kind::Copy,
                               view.buffer == m_plan.faults ? "checks " + label : label,
                               {m_plan.buffers[view.buffer].madeFor},
                               view.bytes()});
        }
        return result;
    }

    std::vector<CommandPtr> commands(const Program& program, Runtime& runtime, const Progress& progress) {
        progress.report("Compiling kernels");
        std::vector<Kernel> kernels;
        for (Plan::Work& work : m_plan.work) {
            if (work.kernel) kernels.push_back(std::move(*work.kernel));
        }
        std::vector<CommandPtr> launches = runtime.launches(kernels), result;
        auto launch = launches.begin();
        const std::span<const Address> addresses = m_placement.addresses;
        for (Plan::Work& work : m_plan.work) {
            progress.report("Choosing kernels", double(result.size()) / double(m_plan.work.size()));
            const Address workspace = addresses[m_plan.buffers.size() + result.size()];
            const CommandPtr& command = result.emplace_back(std::move(work.kernel ? *launch++ : work.call));
            const NodeId origin = program.instructions[work.step.instructions[0]].origin;
            if (command) blaming(origin, [&] { command->bind(addresses, workspace); });
            m_steps.push_back(std::move(work.step));
        }
        m_plan.work.clear();
        return result;
    }

    Plan m_plan;
    Placement m_placement;
    std::vector<Step> m_steps;
    Tensor m_cleared, m_faults;
    std::unique_ptr<Player> m_player;
};

class GpuSegment final : public CompiledSegment {
public:
    GpuSegment(std::shared_ptr<Accelerator> accelerator, const Program& program, const Segment& segment,
               Precision precision, const Progress& progress)
        : m_accelerator(std::move(accelerator)) {
        const auto lock = m_accelerator->take();
        PlanBuilder builder(program, segment, precision, *m_accelerator->runtime, m_accelerator->weights);
        for (size_t i = 0; i < segment.instructions.size(); ++i) {
            progress.report("Uploading weights", double(i) / double(segment.instructions.size()));
            const InstructionId id = segment.instructions[i];
            if (builder.begin(id)) blaming(builder.current().origin, [&] { planInstruction(builder); });
        }
        m_plan =
            std::make_unique<LoadedPlan>(builder.finish(), program, *m_accelerator->runtime, segment.scratch, progress);
    }

    ~GpuSegment() override {
        const auto lock = m_accelerator->take();
        m_plan.reset();
    }

    const std::vector<Step>& steps() const override { return m_plan->steps(); }

    void run(Inputs inputs, Outputs outputs, std::span<Milliseconds> times) override {
        const auto lock = m_accelerator->take();
        m_plan->run(inputs, outputs, times);
    }

private:
    std::shared_ptr<Accelerator> m_accelerator;
    std::unique_ptr<LoadedPlan> m_plan;
};

class GpuDevice final : public InstructionDevice {
public:
    explicit GpuDevice(std::unique_ptr<Runtime> runtime) { m_accelerator->runtime = std::move(runtime); }

    std::string name() const override { return m_accelerator->runtime->traits().name; }

    Refusal refusal(const Program& program, const Instruction& instruction) const override {
        return refusalOn(m_accelerator->runtime->traits(), program, instruction);
    }

    std::unique_ptr<CompiledSegment> compile(const Program& program, const Segment& segment, const RunOptions& options,
                                             const Progress& progress) const override {
        return std::make_unique<GpuSegment>(m_accelerator, program, segment, options.precision, progress);
    }

private:
    std::shared_ptr<Accelerator> m_accelerator = std::make_shared<Accelerator>();
};

}  // namespace

std::shared_ptr<const InstructionDevice> deviceOn(std::unique_ptr<Runtime> runtime) {
    return std::make_shared<GpuDevice>(std::move(runtime));
}

}  // namespace kerf::gpu
