#include "engine/backends/cuda/dnn.h"

#include <cudnn.h>

namespace kerf::cuda {

using gpu::View;

struct Dnn::Api {
    SharedLibrary library{fmt::format("libcudnn.so.{}", CUDNN_MAJOR), "cuDNN"};
    KERF_IMPORT(cudnnGetVersion);
    KERF_IMPORT(cudnnGetErrorString);
    KERF_IMPORT(cudnnCreate);
    KERF_IMPORT(cudnnDestroy);
    KERF_IMPORT(cudnnSetStream);
    KERF_IMPORT(cudnnBackendCreateDescriptor);
    KERF_IMPORT(cudnnBackendDestroyDescriptor);
    KERF_IMPORT(cudnnBackendSetAttribute);
    KERF_IMPORT(cudnnBackendGetAttribute);
    KERF_IMPORT(cudnnBackendFinalize);
    KERF_IMPORT(cudnnBackendExecute);
    KERF_IMPORT(cudnnCreateTensorDescriptor);
    KERF_IMPORT(cudnnDestroyTensorDescriptor);
    KERF_IMPORT(cudnnSetTensor4dDescriptor);
    KERF_IMPORT(cudnnCreatePoolingDescriptor);
    KERF_IMPORT(cudnnDestroyPoolingDescriptor);
    KERF_IMPORT(cudnnSetPooling2dDescriptor);
    KERF_IMPORT(cudnnPoolingForward);
    KERF_IMPORT(cudnnCreateLRNDescriptor);
    KERF_IMPORT(cudnnDestroyLRNDescriptor);
    KERF_IMPORT(cudnnSetLRNDescriptor);
    KERF_IMPORT(cudnnLRNCrossChannelForward);

    Owned<cudnnHandle_t, cudnnStatus_t> handle{nullptr, cudnnDestroy};

    void check(cudnnStatus_t status) const {
        if (status != CUDNN_STATUS_SUCCESS) fail("cuDNN failed: {}", cudnnGetErrorString(status));
    }

    template <class T>
    std::shared_ptr<T> make(cudnnStatus_t (*create)(T**), cudnnStatus_t (*destroy)(T*)) const {
        T* object = nullptr;
        check(create(&object));
        return {object, destroy};
    }
};

namespace {

using Api = Dnn::Api;

constexpr int64_t maxWorkspace = int64_t{512} << 20;
constexpr size_t maxAlgorithms = 12;

/// A tensor's place among the Operands, and its id in cuDNN's graph.
enum Position : int64_t { X, Weight, Y, Bias, Residual, FirstVirtual };

cudnnDataType_t dataTypeOf(DType storage) {
    switch (storage) {
    case DType::Float16: return CUDNN_DATA_HALF;
    case DType::BFloat16: return CUDNN_DATA_BFLOAT16;
    default: return CUDNN_DATA_FLOAT;
    }
}

/// An object of cuDNN's graph API. It keeps alive those that it refers to.
class Descriptor {
public:
    Descriptor(const Api& api, cudnnBackendDescriptorType_t type) : m_api(&api) {
        cudnnBackendDescriptor_t handle = nullptr;
        api.check(api.cudnnBackendCreateDescriptor(type, &handle));
        m_handle.reset(handle, api.cudnnBackendDestroyDescriptor);
    }

    cudnnBackendDescriptor_t handle() const { return static_cast<cudnnBackendDescriptor_t>(m_handle.get()); }

    template <class T>
    Descriptor& setAll(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                       const std::vector<T>& values) {
        m_api->check(m_api->cudnnBackendSetAttribute(handle(), name, type, values.size(),
                                                     static_cast<const void*>(values.data())));
        return *this;
    }
    template <class T>
    Descriptor& set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, T value) {
        m_api->check(m_api->cudnnBackendSetAttribute(handle(), name, type, 1, static_cast<const void*>(&value)));
        return *this;
    }
    Descriptor& set(cudnnBackendAttributeName_t name, const Ints& values) {
        return setAll(name, CUDNN_TYPE_INT64, values);
    }
    Descriptor& link(cudnnBackendAttributeName_t name, const std::vector<Descriptor>& others) {
        for (const Descriptor& other : others) keep(other);
        return setAll(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, handlesOf(others));
    }
    void keep(const Descriptor& other) {
        m_linked.push_back(other.m_handle);
        m_linked.insert(m_linked.end(), other.m_linked.begin(), other.m_linked.end());
    }

    /// False where cuDNN does not support what has been set.
    bool tryToFinish() { return m_api->cudnnBackendFinalize(handle()) == CUDNN_STATUS_SUCCESS; }
    Descriptor& finish() {
        m_api->check(m_api->cudnnBackendFinalize(handle()));
        return *this;
    }

    /// Fills `values`, and drops those of them that are left over.
    template <class T>
    std::vector<T> get(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                       std::vector<T> values) const {
        int64_t count = 0;
        m_api->check(m_api->cudnnBackendGetAttribute(handle(), name, type, values.size(), &count,
                                                     static_cast<void*>(values.data())));
        values.resize(std::min<size_t>(count, values.size()));
        return values;
    }
    std::vector<Descriptor> getLinked(cudnnBackendAttributeName_t name, cudnnBackendDescriptorType_t type,
                                      int most) const {
        std::vector<Descriptor> found;
        for (int i = 0; i < most; ++i) found.emplace_back(*m_api, type).keep(*this);
        found.erase(found.begin() + std::ssize(get(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, handlesOf(found))),
                    found.end());
        return found;
    }

private:
    static std::vector<cudnnBackendDescriptor_t> handlesOf(const std::vector<Descriptor>& list) {
        std::vector<cudnnBackendDescriptor_t> handles;
        for (const Descriptor& descriptor : list) handles.push_back(descriptor.handle());
        return handles;
    }

    const Api* m_api;
    std::vector<std::shared_ptr<void>> m_linked;
    std::shared_ptr<void> m_handle;
};

struct ConvolutionNames {
    cudnnBackendDescriptorType_t operation;
    cudnnBackendAttributeName_t input, weight, output, how, alpha, beta;
};
constexpr ConvolutionNames forwardNames{CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
                                        CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
                                        CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
                                        CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
                                        CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
                                        CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
                                        CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA};
constexpr ConvolutionNames backwardNames{CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
                                         CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
                                         CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
                                         CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX,
                                         CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
                                         CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
                                         CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA};

/// A convolution and its epilogue as a graph of cuDNN's operations. cuDNN has none of one spatial axis, so that gets a
/// second of size 1.
class ConvolutionGraph {
public:
    ConvolutionGraph(const Api& api, const gpu::Convolution& call, bool channelsLast)
        : m_api(api), m_call(call), m_channelsLast(channelsLast) {
        const gpu::Epilogue& epilogue = call.epilogue;
        m_stepsLeft = 1 + epilogue.residual.has_value() + epilogue.bias.has_value();
        Descriptor result = convolve();
        // This order is the one that cuDNN's fused kernels match.
        if (epilogue.residual) result = add(result, tensor(Residual, *epilogue.residual));
        if (epilogue.bias) {
            View bias = *epilogue.bias;
            bias.dims.assign(call.y.dims.size(), 1);
            bias.dims[1] = call.y.dims[1];
            add(result, tensor(Bias, bias));
        }
    }

    const std::vector<Descriptor>& operations() const { return m_operations; }

private:
    Ints lifted(Ints values, int at, int64_t filler) const {
        if (m_call.op.window.rank() == 1) values.insert(values.begin() + at, filler);
        return values;
    }

    Descriptor tensor(int64_t id, const View& view) const {
        const Ints dims = lifted(view.dims, 2, 1);
        const int rank = int(dims.size());
        const View packed = View::dense(view.buffer, view.storage, dims,
                                        m_channelsLast ? gpu::channelsLast(rank) : gpu::rowMajor(rank));
        const bool isVirtual = id >= FirstVirtual;
        return Descriptor(m_api, CUDNN_BACKEND_TENSOR_DESCRIPTOR)
            .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE,
                 isVirtual ? CUDNN_DATA_FLOAT : dataTypeOf(view.storage))
            .set(CUDNN_ATTR_TENSOR_DIMENSIONS, dims)
            .set(CUDNN_ATTR_TENSOR_STRIDES, packed.at.strides)
            .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, {id})
            .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, {std::min(alignmentOf({view.at.offset}, view.storage), 32)})
            .set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, isVirtual)
            .finish();
    }

    /// What the next operation writes: y for the last, and otherwise a tensor that never reaches memory.
    Descriptor nextResult() {
        --m_stepsLeft;
        return tensor(m_stepsLeft == 0 ? Y : FirstVirtual + m_stepsLeft, m_call.y);
    }

    Descriptor convolve() {
        const Window& window = m_call.op.window;
        const Ints pads = lifted(toInts(window.padsBefore), 0, 0);
        // The number of groups follows from the channels of x and of the weight.
        const Descriptor how =
            Descriptor(m_api, CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
                .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
                .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, CUDNN_CROSS_CORRELATION)
                .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, {std::ssize(pads)})
                .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, pads)
                .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, pads)
                .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, lifted(window.dilations, 0, 1))
                .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, lifted(window.strides, 0, 1))
                .finish();
        Descriptor result = nextResult();
        const ConvolutionNames& names = m_call.transposed ? backwardNames : forwardNames;
        m_operations.emplace_back(m_api, names.operation)
            .link(names.input, {tensor(X, m_call.x)})
            .link(names.weight, {tensor(Weight, m_call.weight)})
            .link(names.output, {result})
            .link(names.how, {how})
            .set(names.alpha, CUDNN_TYPE_FLOAT, 1.F)
            .set(names.beta, CUDNN_TYPE_FLOAT, 0.F)
            .finish();
        return result;
    }

    Descriptor add(const Descriptor& input, const Descriptor& other) {
        Descriptor how(m_api, CUDNN_BACKEND_POINTWISE_DESCRIPTOR);
        how.set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, CUDNN_POINTWISE_ADD)
            .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT);
        Descriptor result = nextResult();
        Descriptor& operation = m_operations.emplace_back(m_api, CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
        operation.link(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, {how.finish()})
            .link(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, {input})
            .link(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, {result})
            .link(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, {other})
            .finish();
        return result;
    }

    const Api& m_api;
    const gpu::Convolution& m_call;
    bool m_channelsLast;
    int64_t m_stepsLeft;
    std::vector<Descriptor> m_operations;
};

/// Whether an engine is as precise as was asked for, gives the same result each time, and needs no slow compiling.
bool isAcceptable(const Descriptor& configuration, const gpu::Convolution& call) {
    const Descriptor engine =
        configuration.getLinked(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1).at(0);
    const auto notes = engine.get(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE,
                                  std::vector<cudnnBackendNumericalNote_t>(CUDNN_NUMERICAL_NOTE_TYPE_COUNT));
    const auto has = [&](cudnnBackendNumericalNote_t note) { return std::ranges::count(notes, note) > 0; };
    if (has(CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS) || has(CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC) ||
        has(CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION))
        return false;
    // These transform whole tiles, so an inf or an outlier would spoil outputs whose window does not hold it.
    if (has(CUDNN_NUMERICAL_NOTE_FFT) || has(CUDNN_NUMERICAL_NOTE_WINOGRAD)) return false;
    // On float32 tensors, tensor cores mean TF32.
    if (has(CUDNN_NUMERICAL_NOTE_TENSOR_CORE) && call.x.storage == DType::Float32 && call.precision != Precision::Tf32)
        return false;
    const auto behaviour = engine.get(CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE,
                                      std::vector<cudnnBackendBehaviorNote_t>(CUDNN_BEHAVIOR_NOTE_TYPE_COUNT));
    return std::ranges::count(behaviour, CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION) == 0;
}

void execute(const Api& api, const Descriptor& plan, const Operands& operands) {
    Ints ids;
    std::vector<void*> pointers;
    for (int64_t id = 0; id < std::ssize(operands.tensors); ++id) {
        if (!operands.tensors[id]) continue;
        ids.push_back(id);
        pointers.push_back(operands.tensors[id]);
    }
    Descriptor pack(api, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    pack.set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, ids)
        .setAll(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, pointers)
        .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, operands.workspace)
        .finish();
    api.check(api.cudnnBackendExecute(api.handle.get(), plan.handle(), pack.handle()));
}

std::vector<Algorithm> algorithmsFor(const Api& api, const gpu::Convolution& call, bool channelsLast) {
    constexpr int maxSuggestions = 64;
    Descriptor graph(api, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
    graph.set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, api.handle.get())
        .link(CUDNN_ATTR_OPERATIONGRAPH_OPS, ConvolutionGraph(api, call, channelsLast).operations());
    if (!graph.tryToFinish()) return {};

    std::vector<Algorithm> algorithms;
    for (const cudnnBackendHeurMode_t mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
        Descriptor heuristic(api, CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
        heuristic.link(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, {graph})
            .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode);
        if (!algorithms.empty() || !heuristic.tryToFinish()) continue;
        for (const Descriptor& configuration :
             heuristic.getLinked(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, maxSuggestions)) {
            if (algorithms.size() == maxAlgorithms) break;
            if (!isAcceptable(configuration, call)) continue;
            Descriptor plan(api, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
            plan.set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, api.handle.get())
                .link(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, {configuration});
            if (!plan.tryToFinish()) continue;
            const int64_t workspace =
                plan.get(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, Ints(1)).at(0);
            if (workspace > maxWorkspace) continue;
            algorithms.push_back({workspace, [&api, plan](const Operands& operands) { execute(api, plan, operands); }});
        }
    }
    return algorithms;
}

/// cuDNN's layout for a batch of images that it can pool or normalize, if the view is one.
std::optional<cudnnTensorFormat_t> formatOf(const View& view) {
    if (view.rank() != 4 || gpu::registerType(view.storage) != DType::Float32) return std::nullopt;
    if (product(view.dims) > std::numeric_limits<int>::max() || alignmentOf({view.at.offset}, view.storage) < 16) {
        return std::nullopt;
    }
    if (view.isDense(gpu::rowMajor(4))) return CUDNN_TENSOR_NCHW;
    return view.isDense(gpu::channelsLast(4)) ? std::optional(CUDNN_TENSOR_NHWC) : std::nullopt;
}

/// Calls `forward(alpha, xDescriptor, x, beta, yDescriptor, y)`, as pooling and normalization both take them.
template <class Forward>
std::vector<Algorithm> imageToImage(const Api& api, const View& x, const View& y, const Forward& forward) {
    const auto describe = [&](const View& view) {
        auto tensor = api.make(api.cudnnCreateTensorDescriptor, api.cudnnDestroyTensorDescriptor);
        const Ints& dims = view.dims;
        api.check(api.cudnnSetTensor4dDescriptor(tensor.get(), *formatOf(x), dataTypeOf(view.storage), int(dims[0]),
                                                 int(dims[1]), int(dims[2]), int(dims[3])));
        return tensor;
    };
    return {{0, [&api, forward, input = describe(x), output = describe(y)](const Operands& operands) {
                 const float alpha = 1, beta = 0;
                 api.check(forward(&alpha, input.get(), operands.tensors[0], &beta, output.get(), operands.tensors[1]));
             }}};
}

std::string describe(const Window& window) {
    return fmt::format("kernel {} strides {} dilations {} pads {}", window.kernel, window.strides, window.dilations,
                       window.padsBefore);
}

/// Only averages: cuDNN gives the lowest finite number as the maximum of infinities.
std::optional<cudnnPoolingMode_t> poolingModeOf(const Pool& op, const Ints& inputDims) {
    const Window& window = op.window;
    if (window.rank() != 2 || product(window.dilations) != 1 || !gpu::padsEvenly(window, inputDims))
        return std::nullopt;
    for (int axis = 0; axis < 2; ++axis) {
        if (window.padsBefore[axis].value() >= window.kernel[axis]) return std::nullopt;
    }
    if (op.kind == Pool::Kind::Average) return CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING;
    if (op.kind != Pool::Kind::AverageWithPadding || window.padsBefore != window.padsAfter) return std::nullopt;
    return CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING;
}

}  // namespace

Dnn::Dnn() : m_api(std::make_unique<Api>()) {}

Dnn::~Dnn() = default;

std::string Dnn::version() const {
    const size_t version = m_api->cudnnGetVersion();
    return fmt::format("cuDNN {}.{}.{}", version / 10000, version / 100 % 100, version % 100);
}

const Api& Dnn::start(const Context& context) {
    if (!m_api->handle) {
        cudnnHandle_t handle = nullptr;
        m_api->check(m_api->cudnnCreate(&handle));
        m_api->handle.reset(handle);
        m_api->check(m_api->cudnnSetStream(handle, context.stream()));
    }
    return *m_api;
}

gpu::CommandPtr Dnn::convolution(const gpu::Convolution& call, bool channelsLast, const Context& context,
                                 Tuner& tuner) {
    if (call.transposed && !call.epilogue.empty()) return nullptr;
    const std::string work =
        fmt::format("{} {}convolution in {}{}, {}", version(), call.transposed ? "transposed " : "", call.precision,
                    channelsLast ? ", channels last" : "", describe(call.op.window));
    return tuner.fastest(work, {call.x, call.weight, call.y, call.epilogue.bias, call.epilogue.residual},
                         [&] { return algorithmsFor(start(context), call, channelsLast); });
}

gpu::CommandPtr Dnn::pool(const Pool& op, const View& x, const View& y, const Context& context, Tuner& tuner) {
    const std::optional<cudnnPoolingMode_t> mode = poolingModeOf(op, x.dims);
    if (!mode || !formatOf(x)) return nullptr;
    if (!y.isDense(formatOf(x) == CUDNN_TENSOR_NCHW ? gpu::rowMajor(4) : gpu::channelsLast(4))) return nullptr;
    return tuner.fastest(fmt::format("pooling {}, {}", int(*mode), describe(op.window)), {x, y}, [&] {
        const Api& api = start(context);
        const auto how = api.make(api.cudnnCreatePoolingDescriptor, api.cudnnDestroyPoolingDescriptor);
        const Ints &kernel = op.window.kernel, &strides = op.window.strides, pads = toInts(op.window.padsBefore);
        api.check(api.cudnnSetPooling2dDescriptor(how.get(), *mode, CUDNN_PROPAGATE_NAN, int(kernel[0]), int(kernel[1]),
                                                  int(pads[0]), int(pads[1]), int(strides[0]), int(strides[1])));
        return imageToImage(api, x, y, [&api, how](auto... rest) {
            return api.cudnnPoolingForward(api.handle.get(), how.get(), rest...);
        });
    });
}

gpu::CommandPtr Dnn::lrn(const Lrn& op, const View& x, const View& y, const Context& context, Tuner& tuner) {
    if (formatOf(x) != CUDNN_TENSOR_NCHW || x.storage != DType::Float32) return nullptr;
    if (op.size > CUDNN_LRN_MAX_N || op.bias < CUDNN_LRN_MIN_K || op.beta < CUDNN_LRN_MIN_BETA) return nullptr;
    return tuner.fastest(fmt::format("LRN {} {} {} {}", op.size, op.alpha, op.beta, op.bias), {x, y}, [&] {
        const Api& api = start(context);
        const auto how = api.make(api.cudnnCreateLRNDescriptor, api.cudnnDestroyLRNDescriptor);
        api.check(api.cudnnSetLRNDescriptor(how.get(), unsigned(op.size), op.alpha, op.beta, op.bias));
        return imageToImage(api, x, y, [&api, how](auto... rest) {
            return api.cudnnLRNCrossChannelForward(api.handle.get(), how.get(), CUDNN_LRN_CROSS_CHANNEL_DIM1, rest...);
        });
    });
}

}  // namespace kerf::cuda
