"""Turns a seed into a valid model, samples of its inputs, and the right answers."""

from __future__ import annotations

import contextlib
import itertools
import random
from dataclasses import dataclass

import draw_nested  # noqa: F401 (Importing a module adds its recipes.)
import draw_patterns  # noqa: F401
import draw_rare  # noqa: F401
import numpy as np
import onnx
from builder import RECIPES, SAMPLES, Graph, Net, Value
from inferred_shapes import wrong_declarations
from onnx import helper
from oracle import Expected, Rejected, RuntimeFailure, Session, require

Answers = dict[str, Expected]
CHECKER_ERRORS = (onnx.checker.ValidationError, onnx.shape_inference.InferenceError)


@dataclass
class Case:
    model: onnx.ModelProto
    graph: Graph
    outputs: list[Value]
    redraws: int = 0

    def inputs(self, sample: int) -> dict[str, np.ndarray]:
        return {value.name: value.samples[sample].array for value in self.graph.net.inputs}

    def values(self, sample: int) -> Answers:
        """The inputs, and then all that the outer graph computes."""
        return {x.name: x.samples[sample] for x in [*self.graph.net.inputs, *self.graph.computed()]}

    def arrays(self, sample: int) -> dict[str, np.ndarray]:
        return {name: value.array for name, value in self.values(sample).items()}

    def answers(self, sample: int) -> Answers:
        return {value.name: value.samples[sample] for value in self.outputs}

    def answers_with_half_weights(self) -> list[Answers] | None:
        """With tolerances that allow for large weights in float16. None if their rounding decides something."""
        rounded = {}
        for step in self.graph.steps:
            array = step.results[0].samples[0].array
            if not step.reads and array.dtype == "float32" and array.size > 1024:
                rounded[step.results[0]] = Expected(array, np.abs(array, dtype=float) * 2e-3 + 1e-7)
        if not rounded or any(attribute.g.node for node in self.model.graph.node for attribute in node.attribute):
            return None
        try:
            runs = [self.graph.run({x: x.samples[i] for x in self.graph.net.inputs} | rounded) for i in range(SAMPLES)]
        except Rejected:
            return None
        return [{value.name: run[value] for value in self.outputs} for run in runs]


def inferred_by_onnx(model: onnx.ModelProto, graph: Graph) -> onnx.GraphProto:
    """ONNX stops reporting errors after an op of com.microsoft, so the results of those become inputs here."""
    known = onnx.ModelProto()
    known.CopyFrom(model)
    del known.graph.node[:]
    for step in graph.steps:
        if any(node.domain == "com.microsoft" for node in step.nodes):
            known.graph.input.extend(graph.declaration(value, False) for value in step.results)
        else:
            known.graph.node.extend(step.nodes)
    return onnx.shape_inference.infer_shapes(known, check_type=True, strict_mode=True).graph


def draw_case(draw: random.Random) -> Case:
    net = Net(draw)
    graph = Graph(net)
    RECIPES.grow(graph, draw.randint(3, 9))
    read = {value for step in graph.steps for value in step.reads}
    outputs = [value for value in graph.computed() if graph.chance(0.05 if value in read else 0.95)]
    require(outputs and net.inputs)
    if graph.chance(0.1):  # An input or a weight that is an output too.
        outputs.append(graph.one_of(*net.inputs, *(step.results[0] for step in graph.steps if not step.reads)))
    proto = graph.proto(
        list(map(graph.declaration, net.inputs)), [graph.declaration(y, graph.chance(0.5)) for y in outputs]
    )
    for weight in proto.initializer:
        if weight.data_type == weight.FLOAT and graph.chance(0.03):  # An input with a default.
            proto.input.append(helper.make_tensor_value_info(weight.name, weight.data_type, weight.dims))
    if graph.chance(0.5):
        for position, node in enumerate(proto.node):
            node.name = f"{node.op_type}_{position}"
    model = onnx.ModelProto(graph=proto, opset_import=net.opset_imports(), functions=net.functions)
    model.ir_version = max(helper.find_min_ir_version_for(model.opset_import[:1]), 8 if net.functions else 4)
    try:
        onnx.checker.check_model(model, full_check=True)
        case = Case(onnx.shape_inference.infer_shapes(model) if graph.chance(0.3) else model, graph, outputs)
        session = Session(case.model.SerializeToString())
        inferred = inferred_by_onnx(model, graph)
        for sample in range(SAMPLES):
            require(net.misleads_the_checker or not any(wrong_declarations(inferred, case.arrays(sample), False)))
            for problem in wrong_declarations(case.model.graph, case.arrays(sample), not net.has_misleading_names):
                raise Rejected(f"ONNX's own shape inference {problem}")
            results = session.run(case.inputs(sample))
            for name, expected in case.answers(sample).items():
                difference = expected.difference(results[name])
                require(not difference, f"ONNX Runtime gives the whole net other answers than its ops: {difference}")
    except (*CHECKER_ERRORS, RuntimeFailure) as error:
        raise Rejected(str(error)) from None
    return case


def case_for(seed: int) -> Case:
    """Kerf has no say in which nets are kept."""
    draw = random.Random(seed)
    for redraws in itertools.count():
        with contextlib.suppress(Rejected):
            case = draw_case(draw)
            case.redraws = redraws
            break
    return case
