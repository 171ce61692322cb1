#include "engine/dialects/caffe2/rows/rows.h"

namespace kerf::caffe2 {
namespace {

using Kind = Reduce::Kind;

/// Output i has the type of the i-th of these inputs.
template <int... inputs>
void like(NodeReader& op) {
    constexpr int sources[] = {inputs...};
    require(op.outputCount() <= int(sizeof...(inputs)), "Kerf does not know its output {}", sizeof...(inputs));
    Types types;
    for (int index = 0; index < op.outputCount(); ++index) types.push_back(op.input(sources[index]).type());
    op.setOutputTypesOnly(types);
}

void ignore(NodeReader& op) { require(op.outputCount() == 0, "Kerf does not know its outputs"); }

void makeHandle(NodeReader& op) { op.setOutput(op.builder().constant(Tensor::handle(std::make_shared<int>()))); }

/// Inputs: X, W and dY. Outputs: dW, the gradient of the bias unless `no_bias`, and dX.
void lowerConvGradient(NodeReader& op) {
    const Wire dY = op.input(2);
    Types types{op.input(1).type()};
    if (!op.flag("no_bias")) types.push_back(dY.type().withShape({dY.dim(channelAxis(op, dY.rank()))}));
    types.push_back(op.input(0).type());
    op.setOutputTypesOnly(types);
}

/// Inputs: Y, dY and the forward op's inputs.
void lowerExtremumGradient(NodeReader& op) {
    for (int index = 0; index < op.outputCount(); ++index) {
        op.setOutput(index,
                     op.input(1) * cast(apply(Fn::Equal, op.input(0), op.input(index + 2)), op.input(1).dtype()));
    }
}

/// Inputs: some gradients, then the forward op's inputs. Outputs: the gradients of the sequence, parameters and states.
void lowerRecurrentGradient(NodeReader& op) {
    const auto first = std::ssize(op.integers("outputs_with_grads"));
    Types types{op.input(int(first)).type()};
    for (const std::string_view list : {"param", "initial_recurrent_state_ids"}) {
        for (const int64_t input : op.integers(list)) {
            require(input >= 0 && input < op.inputCount(), "it has no input {}", input);
            types.push_back(op.input(int(first + input)).type());
        }
    }
    op.setOutputTypesOnly(types);
}

void lowerFullyConnectedGradient(NodeReader& op) {
    const Wire x = op.input(0);
    const Wire weight = op.input(1);
    const int axis = splitAxis(op, "axis", x.rank());
    const Wire dY = flatten(op.input(2), axis);
    op.setOutputs({reshape(matMul(dY, flatten(x, axis), true), weight.shape()), reduce(Kind::Sum, dY, {0}, false)});
    if (op.hasOutput(2))
        op.setOutput(2, reshape(matMul(dY, flatten(weight, splitAxis(op, "axis_w", weight.rank()))), x.shape()));
}

/// Sums a gradient over the axes along which `operand` was broadcast, and gives it the shape of `original`.
Wire summedTo(const Wire& gradient, const Wire& operand, const Wire& original) {
    Ints axes = axisRange(0, gradient.rank());
    const int missing = gradient.rank() - operand.rank();
    std::erase_if(axes, [&](int64_t axis) { return axis >= missing && operand.dim(axis - missing) != 1; });
    return reshape(axes.empty() ? gradient : reduce(Kind::Sum, gradient, axes, true), original.shape());
}

/// Inputs: dC, A and B.
template <Fn fn>
void lowerBinaryGradient(NodeReader& op) {
    require(fn != Fn::Div || op.inputCount() == 4, "Kerf supports only the form with the inputs dC, A, B and C");
    const Wire dC = op.input(0);
    const Wire a = op.input(1);
    const Wire b = broadcastOperand(op, a, op.input(2));
    const Wire dA = fn == Fn::Mul ? dC * b : fn == Fn::Div ? dC / b : dC;
    const Wire dB = fn == Fn::Mul ? dC * a : fn == Fn::Div ? -dA * op.input(3) : fn == Fn::Sub ? -dC : dC;
    op.setOutputs({summedTo(dA, a, a), summedTo(dB, b, op.input(2))});
}

void lowerSoftmaxGradient(NodeReader& op) {
    const Wire y = op.input(0);
    const Ints axes = axisRange(normalizeAxis(op.integer("axis", 1), y.rank()), y.rank());
    op.setOutput(y * (op.input(1) - reduce(Kind::Sum, y * op.input(1), axes, true)));
}

/// The element of each row that its label names.
Wire atLabels(const Wire& matrix, const Wire& labels) {
    return squeeze(matrix.builder().add(GatherElements{1}, {matrix, reshape(labels, {matrix.dim(0), 1})}), {1});
}

Wire safeLog(const Wire& x) {
    constexpr double smallest = 1e-20;
    return apply(Fn::Log, apply(Fn::Max, x, smallest));
}

Wire asMatrix(const Wire& x) { return flatten(x, x.rank() > 1 ? 1 : 0); }

void lowerSoftmaxWithLoss(NodeReader& op) {
    const Wire x = op.input(0);
    const Wire logs = softmax(flatten(x, splitAxis(op, "axis", x.rank())), 1, true);
    const Wire probabilities = apply(Fn::Exp, logs);
    const Wire losses =
        op.flag("label_prob")
            ? -reduce(Kind::Sum, safeLog(probabilities) * reshape(op.input(1), logs.shape()), {1}, false)
            : -atLabels(logs, op.input(1));
    const Wire weights =
        op.hasInput(2) ? reshape(op.input(2), losses.shape()) : filled(op.builder(), losses.shape(), 1, x.dtype());
    const Wire total = op.flag("average_by_batch_size") ? dimScalar(op.builder(), logs.dim(0), x.dtype())
                                                        : reduce(Kind::Sum, weights, {0}, false);
    const Wire loss = reduce(Kind::Sum, losses * weights, {0}, false) * op.real("scale", 1) / total;
    op.setOutputs({reshape(probabilities, x.shape()), where(apply(Fn::Equal, total, 0.0), scalarLike(x, 0), loss)});
}

void lowerSigmoidCrossEntropy(NodeReader& op) {
    require(!op.flag("log_D_trick") && !op.flag("unjoined_lr_loss"), "Kerf supports only the plain loss");
    const Wire x = op.input(0);
    op.setOutput(reduce(Kind::Mean, apply(Fn::Softplus, x) - x * op.input(1), {-1}, false));
}

void lowerAccuracy(NodeReader& op) {
    const Wire scores = op.input(0);
    const Wire labels = unsqueeze(cast(op.input(1), DType::Int64), {1});
    const Wire own = unsqueeze(atLabels(scores, labels), {1});
    // Of equal scores, the earlier class wins.
    const Wire isEarlier = apply(Fn::Less, iota(op.builder(), scores.dim(1)), labels);
    const Wire isBetter = where(isEarlier, apply(Fn::LessOrEqual, own, scores), apply(Fn::Less, own, scores));
    const Wire ranks = reduce(Kind::Sum, cast(isBetter, DType::Int32), {1}, false);
    op.setOutput(
        reduce(Kind::Mean, cast(apply(Fn::Less, ranks, double(op.integer("top_k", 1))), DType::Float32), {0}, false));
}

/// Inputs: gradient, momentum, rate, and for the Update form the parameter.
void lowerMomentumSgd(NodeReader& op) {
    const double decay = op.real("momentum", 0);
    const Wire momentum = op.input(1) * decay + op.input(0) * reshape(op.input(2), {});
    const Wire step = op.flag("nesterov") ? momentum * (1 + decay) - op.input(1) * decay : momentum;
    op.setOutputs({step, momentum});
    if (op.hasOutput(2)) op.setOutput(2, op.input(3) - step);
}

void lowerAdagrad(NodeReader& op) {
    const Wire gradient = op.input(2) + op.input(0) * op.real("weight_decay", 0);
    const Wire squares = op.input(1) * op.real("decay", 1) + gradient * gradient;
    const Wire rate = reshape(op.input(3), {}) / (apply(Fn::Sqrt, squares) + op.real("epsilon", 1e-5F));
    op.setOutputs({op.input(0) + rate * gradient, squares, rate, rate * gradient});
}

void lowerSummarize(NodeReader& op) {
    if (op.outputCount() == 0) return;
    const Wire x = reshape(op.input(0), {op.input(0).type().elements()});
    const Moments moments = momentsOf(x, {0});
    const Wire count = dimScalar(op.builder(), x.dim(0), x.dtype());
    const Wire deviation = apply(Fn::Sqrt, moments.variance * count / apply(Fn::Max, count - 1.0, 1.0));
    op.setOutput(
        concat({reduce(Kind::Min, x, {0}, true), reduce(Kind::Max, x, {0}, true), moments.mean, deviation}, 0));
}

void lowerIter(NodeReader& op) {
    require(op.inputCount() > 0, "it counts in a blob that it does not list as an input");
    op.setOutput(op.input(op.inputCount() - 1) + 1.0);
}

/// One row of the gradient for each index. Inputs: the segments' gradients, lengths and indices.
void lowerSparseLengthsGradient(NodeReader& op) {
    op.setOutput(gather(op.input(0), segmentsOf(op.input(1), op.input(2).dim(0)).ids, 0));
}

constexpr OpDefinition shapesOnly(std::string_view type, void (*lower)(NodeReader&)) {
    return {
        type, OpKind::Training, "inputs... -> outputs...",
        type.find("Grad") != std::string_view::npos ? "A gradient (shapes only)" : "A step of training (shapes only)",
        lower};
}

using OpKind::Training;

constexpr OpDefinition rows[] = {
    {"SoftmaxWithLoss", Training, "X, labels, weights -> probabilities, loss", "Softmax and its mean cross entropy",
     lowerSoftmaxWithLoss,
     [](Assumptions& op) {
         const TensorType* x = op.input(0);
         if (x && x->rank() == 2)
             op.assumeInput(1, op.flag("label_prob") ? *x : TensorType{DType::Int32, {x->shape[0]}});
     }},
    {"LabelCrossEntropy", Training, "X, labels -> Y", "Minus the logarithm of each label's probability",
     [](NodeReader& op) { op.setOutput(-safeLog(atLabels(asMatrix(op.input(0)), op.input(1)))); }},
    {"CrossEntropy", Training, "X, targets -> Y", "The cross entropy of each row",
     [](NodeReader& op) {
         op.setOutput(-reduce(Kind::Sum, safeLog(asMatrix(op.input(0))) * asMatrix(op.input(1)), {1}, false));
     }},
    {"SigmoidCrossEntropyWithLogits", Training, "X, targets -> Y", "The mean binary cross entropy of each row",
     lowerSigmoidCrossEntropy},
    {"MakeTwoClass", Training, "X -> Y", "Pairs each probability with its complement",
     [](NodeReader& op) {
         op.setOutput(concat({unsqueeze(1.0 - op.input(0), {-1}), unsqueeze(op.input(0), {-1})}, -1));
     }},
    {"AveragedLoss", Training, "X -> Y", "The mean of all elements",
     [](NodeReader& op) { op.setOutput(reduce(Kind::Mean, op.input(0), axisRange(0, op.input(0).rank()), false)); }},
    {"Accuracy", Training, "X, labels -> Y", "The share of labels that are among the top k", lowerAccuracy},

    {"AddGradient", Training, "dC, A, B -> dA, dB", "The gradient of Add", lowerBinaryGradient<Fn::Add>},
    {"SubGradient", Training, "dC, A, B -> dA, dB", "The gradient of Sub", lowerBinaryGradient<Fn::Sub>},
    {"MulGradient", Training, "dC, A, B -> dA, dB", "The gradient of Mul", lowerBinaryGradient<Fn::Mul>},
    {"DivGradient", Training, "dC, A, B, C -> dA, dB", "The gradient of Div", lowerBinaryGradient<Fn::Div>},
    {"MaxGradient", Training, "Y, dY, X... -> dX...", "The gradient of Max", lowerExtremumGradient},
    {"MinGradient", Training, "Y, dY, X... -> dX...", "The gradient of Min", lowerExtremumGradient},
    {"FCGradient", Training, "X, W, dY -> dW, dBias, dX", "The gradient of FC", lowerFullyConnectedGradient},
    {"SoftmaxGradient", Training, "Y, dY -> dX", "The gradient of Softmax", lowerSoftmaxGradient},
    {"TanhGradient", Training, "Y, dY -> dX", "The gradient of Tanh",
     [](NodeReader& op) { op.setOutput(op.input(1) * (1.0 - op.input(0) * op.input(0))); }},
    {"SigmoidGradient", Training, "Y, dY -> dX", "The gradient of Sigmoid",
     [](NodeReader& op) { op.setOutput(op.input(1) * op.input(0) * (1.0 - op.input(0))); }},
    {"ReluGradient", Training, "Y, dY -> dX", "The gradient of Relu",
     [](NodeReader& op) {
         const Wire zero = scalarLike(op.input(0), 0);
         op.setOutput(where(apply(Fn::Less, zero, op.input(0)), op.input(1), zero));
     }},
    {"SparseLengthsIndicesInGradientSumGradient", Training, "dY, lengths, indices -> dRows",
     "The gradient of SparseLengthsSum", lowerSparseLengthsGradient},
    {"ZeroGradient", Training, "X -> ", "Marks a blob whose gradient is zero", ignore},

    shapesOnly("ConvGradient", lowerConvGradient),
    shapesOnly("ConvTransposeGradient", lowerConvGradient),
    shapesOnly("MaxPoolGradient", like<0>),
    shapesOnly("AveragePoolGradient", like<0>),
    shapesOnly("LpPoolGradient", like<0>),
    shapesOnly("SpatialBNGradient", like<0, 1, 1>),
    shapesOnly("InstanceNormGradient", like<0, 1, 2>),
    shapesOnly("GroupNormGradient", like<1, 2, 3>),
    shapesOnly("LayerNormGradient", like<4, 5, 5>),
    shapesOnly("LRNGradient", like<0>),
    shapesOnly("NormalizeGradient", like<0>),
    shapesOnly("PReluGradient", like<2, 3>),
    shapesOnly("RecurrentNetworkGradient", lowerRecurrentGradient),
    shapesOnly("LSTMUnitGradient", like<0, 1, 2>),
    shapesOnly("GRUUnitGradient", like<0, 1>),
    shapesOnly("DotProductGradient", like<0, 1>),
    shapesOnly("CosineSimilarityGradient", like<0, 1>),
    shapesOnly("L1DistanceGradient", like<0, 1>),
    shapesOnly("SquaredL2DistanceGradient", like<0, 1>),
    shapesOnly("ElementwiseLinearGradient", like<1, 2, 2>),
    shapesOnly("BatchGatherGradient", like<0>),
    shapesOnly("SliceGradient", like<0>),
    shapesOnly("ResizeNearestGradient", like<1>),
    shapesOnly("UpsampleBilinearGradient", like<1>),
    shapesOnly("RoIAlignGradient", like<0>),
    shapesOnly("RoIPoolGradient", like<0>),
    shapesOnly("ChannelShuffleGradient", like<0>),
    shapesOnly("DropoutGrad", like<0>),
    shapesOnly("AbsGradient", like<0>),
    shapesOnly("ClipGradient", like<0>),
    shapesOnly("CosGradient", like<0>),
    shapesOnly("SinGradient", like<0>),
    shapesOnly("EluGradient", like<0>),
    shapesOnly("GeluGradient", like<0>),
    shapesOnly("HardSigmoidGradient", like<0>),
    shapesOnly("LeakyReluGradient", like<0>),
    shapesOnly("LogitGradient", like<0>),
    shapesOnly("ReluNGradient", like<0>),
    shapesOnly("SeluGradient", like<0>),
    shapesOnly("SoftplusGradient", like<0>),
    shapesOnly("SoftsignGradient", like<0>),
    shapesOnly("SwishGradient", like<0>),
    shapesOnly("ExpandGradient", like<1>),
    shapesOnly("ReduceSumGradient", like<1>),
    shapesOnly("ReduceMeanGradient", like<1>),
    shapesOnly("ReduceMaxGradient", like<1>),
    shapesOnly("ReduceMinGradient", like<1>),
    shapesOnly("ReduceFrontSumGradient", like<1>),
    shapesOnly("ReduceFrontMeanGradient", like<1>),
    shapesOnly("ReduceBackSumGradient", like<1>),
    shapesOnly("ReduceBackMeanGradient", like<1>),
    shapesOnly("SumElementsGradient", like<0>),
    shapesOnly("AveragedLossGradient", like<0>),
    shapesOnly("CrossEntropyGradient", like<0>),
    shapesOnly("LabelCrossEntropyGradient", like<0>),
    shapesOnly("SoftmaxWithLossGradient", like<0>),
    shapesOnly("SigmoidCrossEntropyWithLogitsGradient", like<1>),

    {"MomentumSGD", Training, "gradient, momentum, rate -> step, momentum", "A step of SGD with momentum",
     lowerMomentumSgd},
    {"MomentumSGDUpdate", Training, "gradient, momentum, rate, parameter -> step, momentum, parameter",
     "MomentumSGD, applied to the parameter", lowerMomentumSgd},
    {"Adagrad", Training, "parameter, squares, gradient, rate -> parameter, squares, rates, step", "A step of Adagrad",
     lowerAdagrad},
    {"Iter", Training, "count -> count", "Counts iterations", lowerIter},
    {"AtomicIter", Training, "mutex, count -> count", "Counts iterations across threads", lowerIter},
    shapesOnly("Adadelta", like<0, 1, 2>),
    shapesOnly("Adam", like<0, 1, 2, 3>),
    shapesOnly("Ftrl", like<0, 1>),
    shapesOnly("RmsProp", like<0, 1, 2>),
    shapesOnly("Wngrad", like<0, 1, 1, 0>),
    shapesOnly("RowWiseSparseAdagrad", like<0, 1>),
    shapesOnly("RowWiseSparseAdam", like<0, 1, 2, 4>),
    shapesOnly("SparseAdadelta", like<0, 1, 2>),
    shapesOnly("SparseAdagrad", like<0, 1>),
    shapesOnly("SparseAdam", like<0, 1, 2, 4>),
    shapesOnly("SparseFtrl", like<0, 1>),
    shapesOnly("SparseMomentumSGDUpdate", like<0, 1, 3>),
    shapesOnly("SparseWngrad", like<0, 1>),
    shapesOnly("LearningRate", [](NodeReader& op) { op.setOutputTypesOnly({{DType::Float32}}); }),

    {"CreateMutex", Training, " -> mutex", "A lock for AtomicIter", makeHandle},
    {"CreateDB", Training, " -> reader", "A reader of a database, which Kerf does not open", makeHandle},
    {"TensorProtosDBInput", Training, "reader -> batches...",
     "Reads a batch from a database, whose shapes Kerf cannot know",
     [](NodeReader& /*op*/) { fail("its shapes are in a database, which Kerf does not read"); }},
    {"Assert", Training, "X -> ", "Checks a condition, which Kerf skips", ignore},
    {"EnforceFinite", Training, "X -> ", "Checks for NaN and infinity, which Kerf skips", ignore},
    {"Print", Training, "X -> ", "Logs a tensor, which Kerf skips", ignore},
    {"Summarize", Training, "X -> statistics", "The minimum, maximum, mean and standard deviation", lowerSummarize},
};

}  // namespace

Rows trainingRows() { return rows; }

}  // namespace kerf::caffe2
