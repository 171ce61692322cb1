#include "engine/backends/dnnl/library.h"

#include <utility>

#include "engine/base/parallel.h"

namespace kerf::onednn {
namespace {

bool hasIsa(dnnl::cpu_isa isa) { return (int(dnnl::get_effective_cpu_isa()) & int(isa)) == int(isa); }

}  // namespace

dnnl::memory::data_type dataTypeOf(DType dtype) {
    using Type = dnnl::memory::data_type;
    switch (dtype) {
    case DType::Float32: return Type::f32;
    case DType::BFloat16: return Type::bf16;
    case DType::Int32: return Type::s32;
    case DType::Int8: return Type::s8;
    case DType::UInt8: return Type::u8;
    default: return Type::undef;
    }
}

Desc descOf(const Layout& layout, DType dtype) { return {layout.dims, dataTypeOf(dtype), layout.strides}; }

Desc anyDesc(const Ints& dims, DType dtype) { return {dims, dataTypeOf(dtype), dnnl::memory::format_tag::any}; }

bool isFast(const dnnl::primitive_desc& primitive) {
    return primitive && std::string_view(primitive.impl_info_str()).find("ref") == std::string_view::npos;
}

bool hasExactInt8() { return hasIsa(dnnl::cpu_isa::avx512_core_vnni) || hasIsa(dnnl::cpu_isa::avx2_vnni); }

bool hasBFloat16() { return hasIsa(dnnl::cpu_isa::avx512_core_bf16); }

BoundPrimitive::BoundPrimitive(const dnnl::primitive& primitive, const dnnl::engine& engine, int threads)
    : m_primitive(primitive), m_engine(engine), m_stream(engine), m_threads(threads) {}

void BoundPrimitive::bind(int id, const Desc& desc, void* address) {
    m_arguments.push_back({id, m_memories.emplace_back(desc, m_engine, address).get()});
}

void BoundPrimitive::operator()() const {
    const ThreadLimit limit(m_threads);
    const dnnl_status_t status =
        dnnl_primitive_execute(m_primitive.get(), m_stream.get(), int(m_arguments.size()), m_arguments.data());
    require(status == dnnl_success, "oneDNN failed with status {}", int(status));
}

HostPlan::Place Library::pack(const Tensor& constant, const Ints& strides, const Desc& wanted,
                              const std::function<Tensor()>& transform) {
    std::vector<Packed>& known = m_packed[constant.raw()];
    std::erase_if(known, [](const Packed& packed) { return packed.source.expired(); });
    for (const Packed& packed : known) {
        if (packed.strides == strides && packed.desc == wanted) return packed.place;
    }
    const HostPlan::Place place = packAnew(transform ? transform() : constant, strides, wanted);
    known.push_back({constant.storage(), strides, wanted, place});
    return place;
}

HostPlan::Place Library::packAnew(const Tensor& constant, const Ints& strides, const Desc& wanted) {
    // Weights share large blocks, which get huge pages: streaming them from memory is then not held up by TLB misses.
    const auto bytes = int64_t(wanted.get_size() + 63) / 64 * 64;
    if (bytes > m_roomLeft) {
        m_roomLeft = std::max(bytes, std::min<int64_t>(2 * m_packedBytes, 32 << 20));
        const Tensor block(DType::UInt8, {m_roomLeft});
        m_next = m_plan.hold(block);
        m_block = block.raw();
    }
    const HostPlan::Place packed = std::exchange(m_next, m_next + bytes);
    m_roomLeft -= bytes;
    m_packedBytes += bytes;
    dnnl::memory from(descOf({constant.dims(), strides}, constant.dtype()), m_engine, constant.raw());
    dnnl::memory to(wanted, m_engine, m_block + packed.offset);
    dnnl::reorder(from, to).execute(m_stream, from, to);
    m_stream.wait();
    return packed;
}

void Library::addStep(Step step, NodeId origin, const dnnl::primitive_desc_base& primitive,
                      std::vector<Argument> arguments, NanSafeKernelFactory nanSafe) {
    if (const Desc scratch = primitive.scratchpad_desc(); scratch.get_size() > 0) {
        arguments.push_back({DNNL_ARG_SCRATCHPAD, scratch, m_plan.allocate(int64_t(scratch.get_size()))});
    }
    std::vector<HostPlan::Place> touched;
    for (const Argument& argument : arguments) touched.push_back(argument.place);
    m_plan.addStep(std::move(step), origin, touched,
                   [this, arguments, nanSafe = std::move(nanSafe), kernel = dnnl::primitive(primitive.get()),
                    threads = threadCount()]() -> HostPlan::Kernel {
                       BoundPrimitive bound(kernel, m_engine, threads);
                       for (const auto& [id, desc, place] : arguments) bound.bind(id, desc, m_plan.address(place));
                       if (!nanSafe) return bound;
                       return m_segment.withNanSafeFallback(std::move(bound), threads, nanSafe);
                   });
}

}  // namespace kerf::onednn
