#include "engine/backends/dnnl/winograd.h"

#include "engine/base/parallel.h"
#include "engine/ir/ops/conv.h"
#include "engine/ir/ops/kernels/winograd_transforms.h"

namespace kerf::onednn {
namespace {

/// A rough time, in multiply-adds: the products, the transforms, and weights that come from memory and not the cache.
double costOf(int64_t multiplies, int64_t tiles, int64_t inputs, int64_t outputs, bool transforms) {
    constexpr double perTransformedValue = 24;
    constexpr double perWeight = 30;
    const auto weights = double(multiplies * inputs * outputs);
    const double arithmetic = weights * double(tiles);
    return std::max(arithmetic, weights * perWeight) + 0.3 * std::min(arithmetic, weights * perWeight) +
           (transforms ? perTransformedValue * double(multiplies * tiles * (inputs + outputs)) : 0);
}

/// How the tiles are shared out.
struct Sharing {
    int64_t blockTiles;  ///< Transformed and multiplied together.
    int workers;         ///< Threads that each take whole blocks. With one, the threads share each stage instead.
};

Sharing shareOut(const WinogradShape& shape) {
    // A block should stay in a core's cache between the stages, yet repay reading all the weights once.
    constexpr int64_t cachedFloats = 100'000;
    const int64_t weights = shape.points() * shape.inputs * shape.outputs;
    const int64_t least = weights > 4 * cachedFloats ? 96 : 24;
    const int64_t wanted = std::max(least, cachedFloats / (shape.points() * (shape.inputs + shape.outputs)));
    const int threads = threadCount();
    const int workers = shape.tiles() * 2 >= threads * least ? threads : 1;
    const int64_t blocks = workers * std::max<int64_t>(1, (shape.tiles() + workers * wanted / 2) / (workers * wanted));
    return {(shape.tiles() + blocks - 1) / blocks, workers};
}

/// The kernel adds a bias and a residual and then applies a Relu, each optional.
bool takesPostOps(std::span<const PostOp> postOps) {
    bool followsRelu = false;
    for (const PostOp& op : postOps) {
        if (op.kind == PostOp::Kind::Implicit || op.kind == PostOp::Kind::Bias) continue;
        if (followsRelu || (op.kind != PostOp::Kind::Residual && op.fn != Fn::Relu)) return false;
        followsRelu = op.fn == Fn::Relu;
    }
    return true;
}

}  // namespace

bool addWinograd(Compiler& compiler, Epilogue& epilogue, const Tensor& weight) {
    const Conv& conv = *epilogue.head().op.as<Conv>();
    const Window& window = conv.window;
    const std::span<const PostOp> postOps = epilogue.fused().postOps;
    if (!takesPostOps(postOps) || epilogue.fused().isWidened || epilogue.sourceType() != DType::Float32 ||
        epilogue.resultType() != DType::Float32 || !hasWinogradWindow(conv) || window.dilations != Ints{1, 1} ||
        weight.dim(0) < winogradLanes || weight.dim(1) < winogradLanes) {
        return false;
    }
    const Ints input = compiler.program.dims(epilogue.source());
    const Ints output = compiler.program.dims(epilogue.result());
    WinogradShape shape{0,
                        input[0],
                        input[1],
                        input[2],
                        input[3],
                        output[1],
                        output[2],
                        output[3],
                        window.padsBefore[0].value(),
                        window.padsBefore[1].value()};
    double best = costOf(9, output[0] * output[2] * output[3], shape.inputs, shape.outputs, false);
    for (const int side : {2, 4}) {
        WinogradShape tried = shape;
        tried.side = side;
        const double cost = costOf(tried.points(), tried.tiles(), shape.inputs, shape.outputs, true);
        if (cost < best) std::tie(best, shape) = std::pair(cost, tried);
    }
    const std::optional<WinogradFallback> fallback = shape.side == 0 ? std::nullopt : WinogradFallback::of(weight);
    if (!fallback) return false;

    const auto [blockTiles, workers] = shareOut(shape);
    const int threads = workers > 1 ? 1 : threadCount();
    const ThreadLimit limit(threads);
    const Desc from = descOf(Layout::of(Form::Plain, {shape.points(), blockTiles, shape.inputs}), DType::Float32);
    const Desc to = descOf(Layout::of(Form::Plain, {shape.points(), blockTiles, shape.outputs}), DType::Float32);
    const Ints weightDims{shape.points(), shape.inputs, shape.outputs};
    const dnnl::primitive_desc product =
        describe<dnnl::matmul>(compiler.library.engine(), {}, from, anyDesc(weightDims, DType::Float32), to);
    if (!isFast(product)) return false;

    HostPlan& plan = compiler.plan;
    const HostPlan::Place weights =
        compiler.library.pack(weight, {shape.inputs * shape.outputs, 1, shape.inputs}, product.weights_desc(0),
                              [&] { return transformWinogradWeight(weight, shape.side).reshaped(weightDims); });
    const Tensor bias = epilogue.bias() ? epilogue.bias() : Tensor::zeros(DType::Float32, {shape.outputs});
    std::vector<HostPlan::Place> places{
        compiler.store.fetch(epilogue.source(), Form::ChannelsLast, epilogue.headId()).place,
        epilogue.makeResult(Form::ChannelsLast).place};
    for (int worker = 0; worker < workers; ++worker) {
        for (const Desc& desc : {from, to, product.scratchpad_desc()})
            places.push_back(plan.allocate(int64_t(desc.get_size())));
    }
    const HostPlan::Place flags = places.emplace_back(plan.allocate(workers * blockTiles * int64_t(sizeof(bool))));
    const WinogradEpilogue after{bias.data<float>(), epilogue.residual() != noSlot,
                                 std::ranges::count(postOps, Fn::Relu, &PostOp::fn) > 0};
    plan.hold(bias);
    plan.addStep(
        compiler.stepFor(epilogue.fused().instructions()), epilogue.head().origin, places,
        [=, &plan, blockTiles = blockTiles, kernel = dnnl::primitive(product), engine = compiler.library.engine()] {
            std::vector<float*> buffers;
            for (const HostPlan::Place place : places) buffers.push_back(reinterpret_cast<float*>(plan.address(place)));
            std::vector<BoundPrimitive> products;
            for (size_t first = 2; first + 2 < buffers.size(); first += 3) {
                BoundPrimitive& bound = products.emplace_back(kernel, engine, threads);
                bound.bind(DNNL_ARG_SRC, from, buffers[first]);
                bound.bind(DNNL_ARG_DST, to, buffers[first + 1]);
                bound.bind(DNNL_ARG_SCRATCHPAD, product.scratchpad_desc(), buffers[first + 2]);
                bound.bind(DNNL_ARG_WEIGHTS, product.weights_desc(0), plan.address(weights));
            }
            return [=, outliers = reinterpret_cast<bool*>(plan.address(flags))] {
                const int64_t blocks = (shape.tiles() + blockTiles - 1) / blockTiles;
                const auto count = int64_t(products.size());
                parallelFor(count, INT32_MAX, [&](int64_t worker, int64_t endWorker) {
                    float* const transformed = buffers[2 + 3 * worker];
                    float* const multiplied = buffers[3 + 3 * worker];
                    bool* const hasOutlier = outliers + worker * blockTiles;
                    for (int64_t block = blocks * worker / count; block < blocks * endWorker / count; ++block) {
                        const WinogradBlock tiles{block * blockTiles, blockTiles};
                        transformWinogradInput(shape, tiles, *fallback, buffers[0], transformed, hasOutlier);
                        products[worker]();
                        transformWinogradOutput(shape, tiles, hasOutlier, multiplied, after, buffers[1]);
                        convolveOutlierTiles(shape, tiles, hasOutlier, *fallback, buffers[0], after, buffers[1]);
                    }
                });
            };
        });
    return true;
}

}  // namespace kerf::onednn
