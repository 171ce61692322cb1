#include <map>

#include "engine/base/running_job.h"
#include "engine/dialects/onnx/runtime_profile/kernel_types.h"
#include "engine/dialects/onnx/runtime_profile/matching.h"

namespace kerf::ort {
namespace {

using Ops = std::vector<OpId>;

/// An op ran after the kernels that feed it and before those that it feeds. Both are positions among the kernels.
struct Interval {
    int after;
    int before;
};

std::vector<Interval> intervalsOf(const Matching& matching) {
    const std::vector<InlinedNet::Op>& ops = matching.net().ops;
    std::vector<Interval> intervals(ops.size(), {-1, matching.kernelCount()});
    // Where several kernels share an op, none of them surely ran it.
    const auto isPinned = [&](OpId op) {
        return matching.isTaken(op) && matching.opsOf(matching.kernelOf(op)).size() == 1;
    };
    for (OpId op = 0; op < std::ssize(ops); ++op) {
        const int after = isPinned(op) ? matching.kernelOf(op) : intervals[op].after;
        for (const OpId reader : ops[op].readers) intervals[reader].after = std::max(intervals[reader].after, after);
    }
    for (OpId op = OpId(ops.size()) - 1; op >= 0; --op) {
        for (const OpId reader : ops[op].readers) {
            intervals[op].before =
                std::min(intervals[op].before, isPinned(reader) ? matching.kernelOf(reader) : intervals[reader].before);
        }
    }
    return intervals;
}

/// A provider such as TensorRT compiles a part of the net into one node, which is named after the provider.
bool isCompiledPart(const Kernel& kernel) { return kernel.name.starts_with(kernel.provider + '_'); }

/// The runtime replaces an If whose condition is constant by the ops of its branch.
bool isFromFoldedIf(const Kernel& kernel) { return kernel.name.find("_if_") <= std::string_view("fused ").size(); }

/// -1 where it is unknown.
double elementsOf(const TensorType* type) {
    return type && isConstant(type->shape) ? Estimator(AssumedSizes()).elements(*type).value : -1;
}

class Elimination {
public:
    Elimination(Matching& matching, const Shapes& shapes, size_t run)
        : m_matching(matching), m_ops(matching.net().ops), m_shapes(shapes), m_run(run) {}

    void run() {
        // Each placed kernel narrows the intervals of its neighbours.
        constexpr int maxRounds = 8;
        for (int round = 0; round < maxRounds && placeByType();) ++round;
        placeExpansions();
        for (int position = 0; position < m_matching.kernelCount(); ++position) addAttentionProducts(position);
        placeCompiledParts();
    }

private:
    /// What tells the kernels apart that ran between the same placed ones.
    struct Signature {
        std::string type;
        bool isUnnamed;
        double inputElements, outputElements;
        auto operator<=>(const Signature&) const = default;
    };

    Cost costOf(OpId op) const { return m_shapes.cost(*m_ops[op].graph, m_ops[op].id); }
    const std::string& typeOf(OpId op) const { return m_ops[op].node().type; }

    /// The runtime folds constants, so they need no kernel.
    bool needsKernel(OpId op) const {
        const Estimate bytes = costOf(op).bytes;
        return !m_matching.isTaken(op) && typeOf(op) != "Constant" && (bytes.value > 0 || bytes.isUnlimited);
    }

    /// Calls `visit` with each run of unplaced kernels, and the ops that are `wanted` and can have run then.
    template <class Wanted, class Visit>
    void forEachGap(const Wanted& wanted, const Visit& visit) const {
        const std::vector<Interval> intervals = intervalsOf(m_matching);
        std::vector<Ops> startingAt(m_matching.kernelCount() + 1);
        for (OpId op = 0; op < std::ssize(m_ops); ++op) {
            if (needsKernel(op) && wanted(op)) startingAt[intervals[op].after + 1].push_back(op);
        }
        std::vector<std::vector<int>> gapAt(m_matching.kernelCount());
        for (int position = 0, start = 0; position < m_matching.kernelCount(); ++position) {
            m_matching.isPlaced(position) ? (void)(start = position + 1) : gapAt[start].push_back(position);
        }
        Ops possible;
        for (int position = 0; position < m_matching.kernelCount(); ++position) {
            std::ranges::copy(startingAt[position], std::back_inserter(possible));
            if (gapAt[position].empty()) continue;
            RunningJob::checkCancelled();
            std::erase_if(possible, [&](OpId op) { return intervals[op].before <= position; });
            std::ranges::sort(possible);
            visit(gapAt[position], possible);
        }
    }

    Signature signatureOf(const Kernel& kernel) const {
        const auto firstOf = [&](const char* key) {
            const std::vector<TensorType> tensors = kernel.tensors(key, m_run);
            return elementsOf(tensors.empty() ? nullptr : tensors.data());
        };
        return {kernel.type, kernel.isUnnamed() || kernel.name.starts_with("_inlfunc_"),
                keepsInputSize(kernel.type) ? firstOf("input_type_shape") : -1,
                keepsOutputSize(kernel.type) ? firstOf("output_type_shape") : -1};
    }

    /// The runtime may fold a Pad into the op, whose kernel then reads less.
    bool readsPad(OpId op) const {
        const OpId producer = m_ops[op].reads.empty() ? noOp : m_ops[op].reads[0].producer;
        return producer != noOp && typeOf(producer) == "Pad";
    }

    Ops fitting(const Signature& kernel, const Ops& possible) const {
        const std::vector<std::string> types = mainOpTypesOf(kernel.type);
        Ops found;
        std::ranges::copy_if(possible, std::back_inserter(found), [&](OpId op) {
            const auto agrees = [&](double elements, const std::vector<ValueId>& values) {
                if (elements < 0 || values.empty() || values[0] == noValue) return true;
                const double own = elementsOf(m_shapes.type(*m_ops[op].graph, values[0]));
                return own < 0 || own == elements;
            };
            const bool isInFunction = m_ops[op].graph != &m_matching.net().graph;
            return std::ranges::count(types, typeOf(op)) > 0 &&
                   (!mayBeInserted(kernel.type) || (kernel.isUnnamed && isInFunction)) &&
                   (readsPad(op) || agrees(kernel.inputElements, m_ops[op].node().inputs)) &&
                   agrees(kernel.outputElements, m_ops[op].node().outputs);
        });
        return found;
    }

    /// Whether each op depends on the one before it, so that they can run in one order only.
    bool isChain(const Ops& ops) const {
        for (size_t i = 1; i < ops.size(); ++i) {
            std::vector<bool> depends(ops[i] - ops[i - 1] + 1);
            depends[0] = true;
            for (OpId op = ops[i - 1]; op < ops[i]; ++op) {
                for (const OpId reader : m_ops[op].readers) {
                    if (reader <= ops[i] && depends[op - ops[i - 1]]) depends[reader - ops[i - 1]] = true;
                }
            }
            if (!depends.back()) return false;
        }
        return true;
    }

    bool doEqualWork(const Ops& ops) const {
        const Cost first = costOf(ops[0]);
        return std::ranges::all_of(ops, [&](OpId op) {
            const Cost cost = costOf(op);
            return cost.flops.isExact() && cost.flops.value == first.flops.value &&
                   cost.bytes.value == first.bytes.value;
        });
    }

    /// Places each set of kernels that fit exactly as many ops as they are. False if there is none.
    bool placeByType() {
        constexpr size_t maxSharingOps = 16;
        std::map<Ops, std::vector<int>> kernelsFitting;
        forEachGap([](OpId) { return true; },
                   [&](const std::vector<int>& gap, const Ops& possible) {
                       std::map<Signature, std::vector<int>> alike;
                       for (const int position : gap) {
                           const Kernel& kernel = m_matching.kernel(position);
                           if (!isCompiledPart(kernel) && !isFromFoldedIf(kernel))
                               alike[signatureOf(kernel)].push_back(position);
                       }
                       for (const auto& [signature, positions] : alike)
                           std::ranges::copy(positions,
                                             std::back_inserter(kernelsFitting[fitting(signature, possible)]));
                   });
        bool placedAny = false;
        for (auto& [ops, positions] : kernelsFitting) {
            if (ops.size() != positions.size() || !std::ranges::all_of(ops, [&](OpId op) { return needsKernel(op); }))
                continue;
            const bool isOrdered = isChain(ops);
            if (!isOrdered && (ops.size() > maxSharingOps || !doEqualWork(ops))) continue;
            std::ranges::sort(positions);
            for (size_t i = 0; i < ops.size(); ++i) {
                for (const OpId op : isOrdered ? Ops{ops[i]} : ops) m_matching.place(positions[i], op);
            }
            placedAny = true;
        }
        return placedAny;
    }

    /// One op may become several kernels.
    void placeExpansions() {
        const auto expands = [&](OpId op) { return typeOf(op) == "If" || mayBeExpanded(typeOf(op)); };
        std::vector<std::pair<int, OpId>> found;
        forEachGap(expands, [&](const std::vector<int>& gap, const Ops& possible) {
            Ops branches, others;
            for (const OpId op : possible) (typeOf(op) == "If" ? branches : others).push_back(op);
            for (const int position : gap) {
                const Kernel& kernel = m_matching.kernel(position);
                if (isFromFoldedIf(kernel)) {
                    if (branches.size() == 1) found.emplace_back(position, branches[0]);
                } else if (others.size() == 1 &&
                           (kernel.isUnnamed() ? mainOpTypesOf(kernel.type).size() == 1
                                               : kernel.name.starts_with("_inlfunc_" + typeOf(others[0])))) {
                    found.emplace_back(position, others[0]);
                }
            }
        });
        for (const auto& [position, op] : found) m_matching.place(position, op);
    }

    /// Most of the work of fused attention is in the products that lead up to the one after its Softmax.
    void addAttentionProducts(int position) {
        constexpr size_t maxVisited = 64;
        const Ops& placed = m_matching.opsOf(position);
        if (!isAttention(m_matching.kernel(position).type) || placed.size() != 1 || typeOf(placed[0]) != "Softmax")
            return;
        Ops visited = m_ops[placed[0]].readers;
        visited.push_back(placed[0]);
        for (size_t next = 0; next < std::min(visited.size(), maxVisited); ++next) {
            const OpId op = visited[next];
            if (needsKernel(op) && (typeOf(op) == "MatMul" || typeOf(op) == "Gemm")) m_matching.place(position, op);
            for (const InlinedNet::Source& read : m_ops[op].reads) {
                if (read.producer != noOp && needsKernel(read.producer) &&
                    std::ranges::count(visited, read.producer) == 0)
                    visited.push_back(read.producer);
            }
        }
    }

    /// A part holds the ops that can have run in no other. It stays unplaced if much more work may be in it.
    void placeCompiledParts() {
        constexpr double maxDoubtfulShare = 0.05;
        std::vector<int> parts;
        for (int position = 0; position < m_matching.kernelCount(); ++position) {
            if (!m_matching.isPlaced(position) && isCompiledPart(m_matching.kernel(position)))
                parts.push_back(position);
        }
        if (parts.empty()) return;
        const std::vector<Interval> intervals = intervalsOf(m_matching);
        std::vector<Ops> members(parts.size());
        std::vector<double> sureFlops(parts.size());
        std::vector<double> doubtChange(parts.size() + 1);
        for (OpId op = 0; op < std::ssize(m_ops); ++op) {
            const auto first = std::ranges::upper_bound(parts, intervals[op].after) - parts.begin();
            const auto end = std::ranges::lower_bound(parts, intervals[op].before) - parts.begin();
            if (!needsKernel(op) || end <= first) continue;
            const double flops = costOf(op).flops.value;
            if (end == first + 1) {
                members[first].push_back(op);
                sureFlops[first] += flops;
            } else {
                doubtChange[first] += flops;
                doubtChange[end] -= flops;
            }
        }
        double doubtfulFlops = 0;
        for (size_t part = 0; part < parts.size(); ++part) {
            doubtfulFlops += doubtChange[part];
            if (doubtfulFlops > maxDoubtfulShare * sureFlops[part]) continue;
            for (const OpId op : members[part]) m_matching.place(parts[part], op);
        }
    }

    Matching& m_matching;
    const std::vector<InlinedNet::Op>& m_ops;
    const Shapes& m_shapes;
    size_t m_run;
};

}  // namespace

void matchByElimination(Matching& matching, const Shapes& shapes, size_t run) {
    Elimination(matching, shapes, run).run();
}

}  // namespace kerf::ort
