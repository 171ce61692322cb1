#pragma once

#include "engine/dialects/onnx/runtime_profile/events.h"
#include "engine/dialects/onnx/runtime_profile/inlined_net.h"
#include "engine/ir/shapes/shape_inference.h"

namespace kerf::ort {

/// The ops that the kernels of one graph stand for.
class Matching {
public:
    /// All three must outlive this.
    Matching(const Trace& trace, const InlinedNet& net, const KernelList& kernels)
        : m_trace(trace),
          m_net(net),
          m_kernels(kernels),
          m_opsOf(kernels.size()),
          m_kernelOf(net.ops.size(), noKernel) {}

    static constexpr int noKernel = -1;

    const InlinedNet& net() const { return m_net; }
    /// In the order in which they ran.
    int kernelCount() const { return int(m_kernels.size()); }
    const Kernel& kernel(int position) const { return m_trace.kernels[m_kernels[position]]; }
    /// Empty for a kernel that is not placed.
    const std::vector<OpId>& opsOf(int position) const { return m_opsOf[position]; }
    int kernelOf(OpId op) const { return m_kernelOf[op]; }
    bool isPlaced(int position) const { return !m_opsOf[position].empty(); }
    bool isTaken(OpId op) const { return m_kernelOf[op] != noKernel; }

    void place(int position, OpId op) {
        m_opsOf[position].push_back(op);
        if (!isTaken(op)) m_kernelOf[op] = position;
    }

private:
    const Trace& m_trace;
    const InlinedNet& m_net;
    const KernelList& m_kernels;
    std::vector<std::vector<OpId>> m_opsOf;
    std::vector<int> m_kernelOf;
};

/// Places the kernels whose names or indices say what they are.
Matching matchByName(const Trace& trace, const InlinedNet& net, const KernelList& kernels);

/// Places further kernels where their type, their sizes in `run`, and when they ran leave no other choice.
void matchByElimination(Matching& matching, const Shapes& shapes, size_t run);

}  // namespace kerf::ort
