"""Builds a net op by op, and runs each op as it is added, so that only what is valid for every sample stays."""

from __future__ import annotations

import random
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from string import Template
from typing import Any, TypeVar

import numpy as np
import onnx
from onnx import helper, numpy_helper
from op_rules import DATA_OPERANDS, accuracy_of, require_defined
from oracle import MAX_ELEMENTS, Accuracy, Expected, Rejected, evaluate, require, session_for

T = TypeVar("T")
Dim = tuple[int, ...]  # A size for each sample.
Compute = Callable[[list[Expected]], list[Expected]]

SAMPLES = 3  # The first is ordinary, the second may hold NaN and inf, and the third may be empty.
OPSETS = [*range(7, 29), 11, 13, 13, 14, 17, 17, 18, 18, 20, 21, 23]
INTEGERS = ["int64", "int64", "int32", "int32", "uint8", "int8", "int16", "uint16", "uint32", "uint64"]
MISLEADING_NAMES = ["n", "n", "n", "1", "n + 1", "2*n", "past_sequence_length + 1", "batch"]


def fixed(size: int) -> Dim:
    return (size,) * SAMPLES


def element_type(dtype: Any) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


@cache
def schema_of(op: str, opset: int) -> tuple[set[str], list[str]] | None:
    """The names of its attributes, and those of its inputs."""
    if not onnx.defs.has(op, opset) or (schema := onnx.defs.get_schema(op, opset)).deprecated:
        return None
    return set(schema.attributes), [parameter.name for parameter in schema.inputs]


@dataclass(eq=False)
class Value:
    name: str
    samples: list[Expected]

    @property
    def dtype(self) -> np.dtype:
        return self.samples[0].array.dtype

    @property
    def rank(self) -> int:
        return self.samples[0].array.ndim

    @cached_property
    def dims(self) -> list[Dim]:
        return list(zip(*(sample.array.shape for sample in self.samples)))

    def size(self, axis: int) -> int:
        """That of a dim that is the same in every sample and not empty, or else 0."""
        return self.dims[axis][0] if len(set(self.dims[axis])) == 1 else 0


@dataclass
class Step:
    """Nodes or a weight, and how to compute `results` from `reads`."""

    reads: list[Value]
    results: list[Value]
    compute: Compute
    nodes: list[onnx.NodeProto]
    weight: onnx.TensorProto | None = None


@dataclass
class Net:
    """What a net's graphs share."""

    random: random.Random
    inputs: list[Value] = field(default_factory=list)
    functions: list[onnx.FunctionProto] = field(default_factory=list)
    # In some sample a Reshape's computed size is 0, which tells it to keep the input's dim instead.
    copies_a_dim_by_accident: bool = False
    # It has an op whose shape ONNX is known to infer wrongly, and that Kerf must write in another form.
    misleads_the_checker: bool = False

    def __post_init__(self) -> None:
        draw = self.random
        self.numbers = np.random.default_rng(draw.getrandbits(64))
        self.opset = draw.choice(OPSETS)
        self.float_type = draw.choices(["float32", "float16", "float64"], [70, 23, 7])[0]
        self.has_nan_and_inf, self.has_misleading_names = draw.random() < 0.3, draw.random() < 0.3
        self.dynamic_share = draw.choice([0, 0.3, 0.5, 0.7])
        last_sizes = draw.choice([[0, 0, 1, 4], [1, 2, 6]])
        self.dynamic_dims = [(draw.randint(2, 5), draw.choice([1, 3, 7]), draw.choice(last_sizes)) for _ in range(3)]

    def opset_imports(self) -> list[onnx.OperatorSetIdProto]:
        return [helper.make_opsetid(*entry) for entry in [("", self.opset), ("com.microsoft", 1), ("local", 1)]]


class Graph:
    """The net's own graph, a nested one, or the body of a function."""

    def __init__(self, net: Net, visible: Sequence[Value] = (), depth: int = 0, in_function: bool = False) -> None:
        self.net, self.depth, self.in_function = net, depth, in_function
        self.random, self.opset = net.random, net.opset
        self.pool = list(visible)
        self.steps: list[Step] = []
        self.name_count = 0

    def chance(self, share: float) -> bool:
        return self.random.random() < share

    def one_of(self, *options: T) -> T:
        return self.random.choice(options)

    def axis(self, rank: int) -> int:
        require(rank > 0)
        return self.spelled(self.random.randrange(rank), rank)

    def axes(self, rank: int) -> list[int]:
        require(rank > 0)
        return [self.spelled(axis, rank) for axis in self.random.sample(range(rank), self.random.randint(1, rank))]

    def spelled(self, axis: int, rank: int) -> int:
        return axis - rank if self.opset >= 11 and self.chance(0.3) else axis

    def new_name(self) -> str:
        """Graphs of one depth use the same names, as exporters' branches do."""
        self.name_count += 1
        return f"{'tuvwxyz'[self.depth]}{self.name_count}"

    def dim(self) -> Dim:
        if self.chance(self.net.dynamic_share):
            return self.one_of(*self.net.dynamic_dims)
        return fixed(self.one_of(1, 1, 2, 2, 3, 4, 4, 5, 6, 8, 17))

    def numbers(self, shape: Sequence[int], dtype: Any) -> np.ndarray:
        draw, kind = self.net.numbers, np.dtype(dtype).kind
        if kind == "f":
            return np.asarray(draw.normal(size=shape)).astype(dtype)
        return np.asarray(draw.integers(-9 if kind == "i" else 0, 2 if kind == "b" else 10, shape)).astype(dtype)

    def input_of(self, arrays: Sequence[np.ndarray]) -> Value:
        require(not self.in_function and all(array.size <= MAX_ELEMENTS for array in arrays))
        self.net.inputs.append(Value(f"in{len(self.net.inputs)}", [Expected(array) for array in arrays]))
        return self.net.inputs[-1]

    def input(self, dims: Sequence[Dim], dtype: Any = None) -> Value:
        require(np.prod([max(dim) for dim in dims]) <= MAX_ELEMENTS)
        arrays = [self.numbers([dim[i] for dim in dims], dtype or self.net.float_type) for i in range(SAMPLES)]
        if arrays[0].dtype.kind == "f":
            if self.chance(0.2):  # Ties, zeros and halves.
                arrays = [np.asarray(np.round(array * 2) / 2) for array in arrays]
            elif self.chance(0.15):  # Squares and sums of these leave the range of float16.
                scale = self.one_of(1e-4, 20, 300, 5000)
                arrays = [np.asarray(array * scale) for array in arrays]
            elif self.chance(0.1):
                arrays = [np.asarray(np.abs(array) + 0.25) for array in arrays]
            for _ in range(self.random.randint(0, 2) if self.net.has_nan_and_inf and arrays[1].size else 0):
                arrays[1].flat[self.random.randrange(arrays[1].size)] = self.one_of(np.nan, np.inf, -np.inf, 2e4)
        elif arrays[0].dtype.kind != "b" and self.chance(0.15):
            limits = np.iinfo(arrays[0].dtype)
            arrays[0] = np.asarray(self.net.numbers.integers(limits.min, limits.max, arrays[0].shape, limits.dtype))
        self.pool.append(self.input_of(arrays))
        return self.pool[-1]

    def constant(self, values: Any, dtype: Any = None) -> Value:
        array = np.array(values, dtype)
        require(array.size <= MAX_ELEMENTS)
        value, tensor = Value(self.new_name(), [Expected(array)] * SAMPLES), numpy_helper.from_array(array)
        step = Step([], [value], lambda _: value.samples[:1], [])
        if self.in_function or (self.opset >= 9 and self.chance(0.2)):
            step.nodes = [helper.make_node("Constant", [], [value.name], value=tensor)]
        else:
            tensor.name, step.weight = value.name, tensor
        self.steps.append(step)
        return value

    def weight(self, shape: Sequence[int], dtype: Any, scale: float = 1) -> Value:
        values = self.numbers(shape, dtype)
        return self.constant(values * scale if values.dtype.kind == "f" else values, dtype)

    def pick(self, kinds: str = "f", ranks: Sequence[int] = range(5), fits: Callable[[Value], Any] = bool) -> Value:
        """A value whose NumPy kind is one of `kinds`: most often a recent one, and a new input if none fits."""
        found = [x for x in self.pool if x.dtype.kind in kinds and x.rank in ranks and fits(x)]
        if found and self.chance(0.93):
            return found[-1] if self.chance(0.55) else self.one_of(*found)
        kind = "f" if "f" in kinds and self.chance(0.7) else self.one_of(*kinds)
        dtype = {"f": self.net.float_type, "b": "bool"}.get(kind)
        dtype = dtype or self.one_of(*(name for name in INTEGERS if name[0] == kind))
        rank = max(self.one_of(*ranks), self.one_of(*ranks[:3]))
        value = self.input([self.dim() for _ in range(rank)], dtype)
        require(fits(value))
        return value

    def partner(self, x: Value, dtype: Any = None) -> Value:
        """A value that broadcasts with `x`."""
        dtype = dtype or x.dtype

        def broadcasts(other: Value) -> bool:
            pairs = zip(reversed(x.dims), reversed(other.dims))
            return all(a == b or 1 in (a, b) for dims in pairs for a, b in zip(*dims))

        found = [other for other in self.pool if other.dtype == dtype and other is not x and broadcasts(other)]
        if found and self.chance(0.5):
            return self.one_of(*found)
        axes = range(self.random.randint(0, x.rank), x.rank)
        if self.in_function or self.chance(0.6):
            return self.weight([self.one_of(x.size(axis) or 1, x.size(axis) or 1, 1) for axis in axes], dtype)
        # A dynamic dim may also be 1 in some runs only.
        dims = [x.dims[axis] for axis in axes]
        return self.input([self.one_of(dim, dim, dim, fixed(1), (dim[0], 1, dim[2])) for dim in dims], dtype)

    def add_step(self, reads: list[Value], names: list[str], compute: Compute, nodes: list[Any]) -> list[Value]:
        samples = [compute([value.samples[i] for value in reads]) for i in range(SAMPLES)]
        results = [Value(name, list(each)) for name, each in zip(names, zip(*samples))]
        require(all(sample.array.ndim == x.rank for x in results for sample in x.samples), "its rank varies")
        self.steps.append(Step(reads, results, compute, nodes))
        self.pool += results
        return results

    def session(self, nodes: Sequence[Any], inputs: dict[str, Value], outputs: list[str]) -> Any:
        typed = [helper.make_tensor_value_info(name, element_type(x.dtype), None) for name, x in inputs.items()]
        graph = helper.make_graph(nodes, "step", typed, [onnx.ValueInfoProto(name=name) for name in outputs])
        model = onnx.ModelProto(ir_version=10, graph=graph, opset_import=self.net.opset_imports())
        session = session_for(model.SerializeToString())
        require(session, "ONNX Runtime has no kernel for it")
        return session

    def ops(
        self,
        count: int,
        op: str,
        *inputs: Value | None,
        defined: Callable[[list[Expected]], None] | None = None,
        **arguments: Any,
    ) -> list[Value]:
        """Adds an op with `count` outputs. Each argument becomes an attribute or an input, as the opset has it.

        `defined` rejects operands on which the op has no single right answer with these arguments.
        """
        domain, _, op = op.rpartition(".")
        arguments = {name: value for name, value in arguments.items() if value is not None}
        operands = list(inputs)
        if not domain:
            schema = schema_of(op, self.opset)
            if schema is None:
                raise Rejected("the opset lacks it")
            for name in [name for name in arguments if name not in schema[0]]:
                require(name in schema[1], "the opset lacks it")
                position, given = schema[1].index(name), arguments.pop(name)
                operands += [None] * (position + 1 - len(operands))
                operands[position] = given if isinstance(given, Value) else self.constant(given)
        require(not any(isinstance(value, Value) for value in arguments.values()), "the opset has an attribute there")
        while operands and operands[-1] is None:
            operands.pop()
        attributes = {name: np.asarray(v).tolist() if hasattr(v, "dtype") else v for name, v in arguments.items()}
        require([] not in attributes.values())

        # Names by position let equal ops share a session.
        named = {f"i{i}": x for i, x in enumerate(operands) if x}
        reads, outputs = [f"i{i}" if x else "" for i, x in enumerate(operands)], [f"o{i}" for i in range(count)]
        node = helper.make_node(op, reads, outputs, domain=domain or None, **attributes)
        session = self.session([node], named, outputs)

        def compute(given: list[Expected]) -> list[Expected]:
            require_defined(op, given)
            if defined:
                defined(given)
            return evaluate(session, given, accuracy_of(op), DATA_OPERANDS.get(op, len(given)))

        node.input[:] = [x.name if x else "" for x in operands]
        node.output[:] = [self.new_name() for _ in outputs]
        return self.add_step(list(named.values()), list(node.output), compute, [node])

    def op(self, op: str, *inputs: Value | None, **arguments: Any) -> Value:
        return self.ops(1, op, *inputs, **arguments)[0]

    def block(self, text: str, **inputs: Value) -> Value:
        """Adds nodes in ONNX's text syntax as one exact step that gives `$y`. Nothing else reads their other values."""
        names = {key: value.name for key, value in inputs.items()}
        for key in re.findall(r"\$(\w+)", text):
            names[key] = names.get(key) or self.new_name()
        nodes = onnx.parser.parse_graph(f"g () => () {{ {Template(text).substitute(names)} }}").node
        reads = {value.name: value for key, value in inputs.items() if re.search(rf"\${key}\b", text)}
        session = self.session(nodes, reads, [names["y"]])

        def compute(given: list[Expected]) -> list[Expected]:
            return evaluate(session, given, Accuracy.EXACT, len(given))

        return self.add_step(list(reads.values()), [names["y"]], compute, list(nodes))[0]

    def attempt(self, recipe: Callable[[Graph], object]) -> bool:
        """Adds all that the recipe draws, or nothing."""
        lists: list[list[Any]] = [self.steps, self.pool, self.net.inputs, self.net.functions]
        lengths = [len(each) for each in lists]
        try:
            recipe(self)
        except Rejected:
            for each, length in zip(lists, lengths):
                del each[length:]
            return False
        return True

    def computed(self) -> list[Value]:
        return [value for step in self.steps if step.reads for value in step.results]

    def captures(self, own_inputs: Sequence[Value] = ()) -> list[Value]:
        own = {*own_inputs, *(value for step in self.steps for value in step.results)}
        return list(dict.fromkeys(value for step in self.steps for value in step.reads if value not in own))

    def run(self, given: dict[Value, Expected]) -> dict[Value, Expected]:
        """Computes each value that is not given."""
        known = dict(given)
        for step in self.steps:
            if step.results[0] not in known:
                known.update(zip(step.results, step.compute([known[value] for value in step.reads])))
        return known

    def nodes(self) -> list[onnx.NodeProto]:
        return [node for step in self.steps for node in step.nodes]

    def proto(self, inputs: Sequence[onnx.ValueInfoProto], outputs: Sequence[onnx.ValueInfoProto]) -> onnx.GraphProto:
        weights = [step.weight for step in self.steps if step.weight]
        return helper.make_graph(self.nodes(), f"depth_{self.depth}", inputs, outputs, weights)

    def declaration(self, value: Value, with_sizes: bool = True) -> onnx.ValueInfoProto:
        """Its sizes are true for every sample, but the names of its dims may mislead."""

        def label(dim: Dim) -> int | str | None:
            if not with_sizes:
                return None
            if len(set(dim)) == 1:
                return dim[0]
            if self.net.has_misleading_names:
                return self.one_of(*MISLEADING_NAMES)
            return None if self.chance(0.15) else "size_" + "_".join(map(str, dim))

        return helper.make_tensor_value_info(value.name, element_type(value.dtype), list(map(label, value.dims)))


Recipe = Callable[[Graph], object]


class Recipes:
    """Functions that each add a few ops to a graph, and how often to draw each."""

    def __init__(self) -> None:
        self.weighted: list[Recipe] = []

    def add(self, weight: int = 1) -> Callable[[Callable[[Graph], T]], Callable[[Graph], T]]:
        def register(recipe: Callable[[Graph], T]) -> Callable[[Graph], T]:
            self.weighted += [recipe] * weight
            return recipe

        return register

    def grow(self, graph: Graph, count: int) -> None:
        for _ in range(count):
            for _ in range(4):
                recipe = graph.one_of(*self.weighted)
                if graph.attempt(recipe) or graph.attempt(recipe):
                    break


RECIPES = Recipes()
