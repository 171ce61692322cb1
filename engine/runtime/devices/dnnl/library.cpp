#include "engine/runtime/devices/dnnl/library.h"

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

Desc descOf(const Layout& layout, DType dtype) {
    if (!layout.blocked) return {layout.dims, dataTypeOf(dtype), layout.strides};
    using Tag = dnnl::memory::format_tag;
    const size_t rank = layout.dims.size();
    return {layout.dims, dataTypeOf(dtype), rank == 3 ? Tag::nCw16c : rank == 4 ? Tag::nChw16c : Tag::nCdhw16c};
}

Desc anyDesc(const Ints& dims, DType dtype) { return {dims, dataTypeOf(dtype), dnnl::memory::format_tag::any}; }

bool isFast(const dnnl::primitive_desc& primitive) {
    return primitive && std::string_view(primitive.impl_info_str()).find("ref") == std::string_view::npos;
}

bool hasExactInt8() { return hasIsa(dnnl::cpu_isa::avx512_core_vnni) || hasIsa(dnnl::cpu_isa::avx2_vnni); }

bool hasBFloat16() { return hasIsa(dnnl::cpu_isa::avx512_core_bf16); }

HostPlan::Place Library::pack(const Tensor& constant, const Ints& strides, const Desc& wanted) {
    const Tensor packed(DType::UInt8, {int64_t(wanted.get_size())});
    dnnl::memory from(descOf({constant.dims(), strides}, constant.dtype()), m_engine, constant.raw());
    dnnl::memory to(wanted, m_engine, packed.raw());
    dnnl::reorder(from, to).execute(m_stream, from, to);
    m_stream.wait();
    return m_plan.hold(packed);
}

void Library::addStep(Step step, NodeId origin, const dnnl::primitive_desc_base& primitive,
                      std::vector<Argument> arguments) {
    if (const Desc scratch = primitive.scratchpad_desc(); scratch.get_size() > 0) {
        arguments.push_back({DNNL_ARG_SCRATCHPAD, scratch, m_plan.allocate(int64_t(scratch.get_size()))});
    }
    std::vector<HostPlan::Place> touched;
    for (const Argument& argument : arguments) touched.push_back(argument.place);
    m_plan.addStep(
        std::move(step), origin, touched,
        [this, arguments, kernel = dnnl::primitive(primitive.get()), threads = threadCount()]() -> HostPlan::Kernel {
            std::vector<dnnl::memory> memories;
            std::vector<dnnl_exec_arg_t> bound;
            for (const auto& [id, desc, place] : arguments) {
                bound.push_back({id, memories.emplace_back(desc, m_engine, m_plan.address(place)).get()});
            }
            return [kernel, threads, bound, memories, stream = m_stream, engine = m_engine] {
                const ThreadLimit limit(threads);
                const dnnl_status_t status =
                    dnnl_primitive_execute(kernel.get(), stream.get(), int(bound.size()), bound.data());
                require(status == dnnl_success, "oneDNN failed with status {}", int(status));
            };
        });
}

}  // namespace kerf::onednn
