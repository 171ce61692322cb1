"""If, Loop, Scan and local functions. Their results come from running their bodies step by step."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from builder import RECIPES, SAMPLES, Graph, Value
from draw_math import NUMBERS, reduce
from draw_shapes import computed_size
from onnx import helper
from oracle import Expected, require

MAX_DEPTH = 2


def nested(g: Graph) -> Graph:
    require(g.depth < MAX_DEPTH)
    return Graph(g.net, g.pool, g.depth + 1, g.in_function)


def parameter(body: Graph, samples: Sequence[Expected], may_shadow: Sequence[Value] = ()) -> Value:
    """An input of a body, which may take the name of an outer value."""
    hidden = [value for value in may_shadow if value in body.pool]
    name = body.one_of(*hidden).name if hidden and body.chance(0.3) else body.new_name()
    body.pool[:] = [value for value in body.pool if value.name != name] + [Value(name, list(samples))]
    return body.pool[-1]


def result_like(body: Graph, x: Value, same_dims: bool, taken: Sequence[Value] = ()) -> Value:
    """A value of the body's own with the type and rank of `x`."""
    found = [y for y in body.computed() if (y.dtype, y.rank) == (x.dtype, x.rank) and y not in taken]
    found = [y for y in found if y.dims == x.dims or not same_dims]
    return found[-1] if found else body.op(body.one_of("Identity", "Abs"), x)


def stacked(slices: Sequence[Expected], axis: int = 0) -> Expected:
    require(len({each.array.shape for each in slices}) == 1, "its slices have no one shape")
    array = np.stack([each.array for each in slices], axis)
    if all(each.tolerance is None for each in slices):
        return Expected(array)
    tolerances = [np.zeros(each.array.shape) if each.tolerance is None else each.tolerance for each in slices]
    return Expected(array, np.stack(tolerances, axis))


def slice_at(x: Expected, index: int, axis: int) -> Expected:
    tolerance = None if x.tolerance is None else np.asarray(x.tolerance.take(index, axis))
    return Expected(np.asarray(x.array.take(index, axis)), tolerance)


def condition(g: Graph) -> Value:
    kind = g.one_of("input", "input", "constant", "shape", "data")
    if kind == "input":
        return g.input_of([np.array(flag) for flag in g.random.sample([True, False, g.chance(0.5)], SAMPLES)])
    if kind == "constant":
        return g.constant(g.chance(0.5))
    if kind == "shape":
        test = g.op(g.one_of("Equal", "Greater"), computed_size(g), g.constant([g.one_of(0, 1, 2)]))
        return g.op("Squeeze", test, axes=[0])
    x = g.pick()
    return g.op("Greater", reduce(g, "Sum", x, None, 0), g.constant(0.25, x.dtype))


@RECIPES.add(4)
def branches(g: Graph) -> None:
    test, likes = condition(g), [g.pick(NUMBERS) for _ in range(g.one_of(1, 1, 2))]
    bodies, outputs, same_dims = [nested(g), nested(g)], [], g.opset < 11 or g.chance(0.6)
    for body in bodies:
        body.pool.append(likes[0])
        RECIPES.grow(body, g.random.randint(0, 2))
        results: list[Value] = []
        for x in likes:
            results.append(result_like(body, x, same_dims, results))
        outputs.append(results)
    reads = [test, *bodies[0].captures(), *bodies[1].captures()]

    def compute(given: list[Expected]) -> list[Expected]:
        taken = 0 if given[0].array else 1
        known = bodies[taken].run(dict(zip(reads, given)))
        return [known[value] for value in outputs[taken]]

    with_sizes = g.depth == 0 and g.chance(0.5)
    protos = [body.proto([], [body.declaration(y, with_sizes) for y in ys]) for body, ys in zip(bodies, outputs)]
    names = [g.new_name() for _ in likes]
    node = helper.make_node("If", [test.name], names, then_branch=protos[0], else_branch=protos[1])
    g.add_step(reads, names, compute, [node])


@RECIPES.add(4)
def loop(g: Graph) -> None:
    first, scans = g.pick(NUMBERS), g.chance(0.5)
    counts = [g.random.randint(1 if scans else 0, 3) for _ in range(SAMPLES)]
    count = g.constant(counts[0]) if g.chance(0.5) else g.input_of(list(map(np.array, counts)))
    start = g.constant(True) if scans or g.chance(0.7) else condition(g)
    body = nested(g)
    index = parameter(body, [Expected(np.array(0))] * SAMPLES)
    going = parameter(body, [Expected(np.array(True))] * SAMPLES)
    carried = parameter(body, first.samples, [first, *g.pool[-3:]])
    RECIPES.grow(body, g.random.randint(1, 2))
    if first.rank and g.chance(0.25):
        following = body.op("Concat", carried, carried, axis=g.axis(first.rank))
    else:
        following = result_like(body, carried, same_dims=True)
    slices = [body.op("Identity", g.one_of(*body.computed()))] if scans else []
    breaks = g.chance(0.25)
    goes_on = body.op("Less", index, body.constant(1)) if breaks else body.op("Identity", going)
    inputs, outputs = [index, going, carried], [goes_on, following, *slices]
    reads = [count, start, first, *body.captures(inputs)]

    def compute(given: list[Expected]) -> list[Expected]:
        runs: list[dict[Value, Expected]] = []
        flag, state = given[1:3]
        while len(runs) < given[0].array and flag.array:
            arguments = dict(zip(inputs, [Expected(np.array(len(runs))), flag, state]))
            runs.append(body.run(dict(zip(reads, given)) | arguments))
            flag, state = runs[-1][goes_on], runs[-1][following]
        return [state, *(stacked([run[value] for run in runs]) for value in slices)]

    names = [g.new_name() for _ in outputs[1:]]
    proto = body.proto(*([body.declaration(value, False) for value in values] for values in (inputs, outputs)))
    omits_start = not breaks and all(sample.array for sample in start.samples) and g.chance(0.3)
    operands = [count.name, "" if omits_start else start.name, first.name]
    g.add_step(reads, names, compute, [helper.make_node("Loop", operands, names, body=proto)])


@RECIPES.add(2)
def scan(g: Graph) -> None:
    first, whole = g.pick(), g.pick(ranks=range(1, 4))
    axis, backwards = g.random.randrange(whole.rank), g.one_of(0, 0, 1)
    require(g.opset >= 9 and 0 < min(whole.dims[axis]) <= max(whole.dims[axis]) < 8)
    require(all(sample.array.size for sample in whole.samples), "ONNX Runtime crashes when it transposes nothing")
    body = nested(g)
    state = parameter(body, first.samples, [first])
    row = parameter(body, [slice_at(sample, 0, axis) for sample in whole.samples], [whole])
    body.attempt(lambda body: body.op("Add", state, row))
    RECIPES.grow(body, 1)
    following = result_like(body, state, same_dims=True)
    each = body.op("Identity", g.one_of(*body.computed()))
    output_axis, prepends = g.random.randint(0, each.rank), g.one_of(0, 0, 1)
    reads = [first, whole, *body.captures([state, row])]

    def compute(given: list[Expected]) -> list[Expected]:
        current, slices = given[0], []
        for step in range(given[1].array.shape[axis])[:: -1 if backwards else 1]:
            known = body.run(dict(zip(reads, given)) | {state: current, row: slice_at(given[1], step, axis)})
            require(known[following].array.shape == current.array.shape)
            require(known[each].array.size > 0, "ONNX Runtime crashes when it transposes nothing")
            current = known[following]
            slices.append(known[each])
        return [current, stacked(slices[::-1] if prepends else slices, output_axis)]

    names = [g.new_name(), g.new_name()]
    node = helper.make_node(
        "Scan",
        [first.name, whole.name],
        names,
        body=body.proto(*([body.declaration(x, False) for x in pair] for pair in ([state, row], [following, each]))),
        num_scan_inputs=1,
        scan_input_axes=[axis],
        scan_input_directions=[backwards],
        scan_output_axes=[output_axis],
        scan_output_directions=[prepends],
    )
    g.add_step(reads, names, compute, [node])


@RECIPES.add(3)
def function(g: Graph) -> None:
    require(g.opset >= 9 and not g.in_function)
    arguments = [g.pick(NUMBERS) for _ in range(g.one_of(1, 2))]
    body = Graph(g.net, in_function=True)
    inputs = [parameter(body, x.samples) for x in arguments]
    RECIPES.grow(body, g.random.randint(1, 2))
    outputs = body.computed()[-g.one_of(1, 2) :]
    require(outputs)
    name, overload = f"Function{len(g.net.functions)}", ""
    if g.opset >= 21 and g.depth == 0 and g.chance(0.5):
        name, overload = "Overloaded", name
    signature = ([x.name for x in inputs], [y.name for y in outputs])
    proto = helper.make_function("local", name, *signature, body.nodes(), g.net.opset_imports(), overload=overload)

    # One float attribute of the body becomes an attribute of the call.
    floats = [each for node in proto.node for each in node.attribute if each.type == each.FLOAT][:1]
    attributes = {"amount": floats[0].f} if floats else {}
    for each in floats:
        each.ClearField("f")
        each.ref_attr_name = "amount"
        proto.attribute.append("amount")
    g.net.functions.append(proto)

    def compute(given: list[Expected]) -> list[Expected]:
        known = body.run(dict(zip(inputs, given)))
        return [known[value] for value in outputs]

    def call(operands: list[Value]) -> None:
        names = [g.new_name() for _ in outputs]
        node = helper.make_node(
            name, [x.name for x in operands], names, domain="local", overload=overload or None, **attributes
        )
        g.add_step(operands, names, compute, [node])

    call(arguments)
    if g.chance(0.4):
        g.attempt(lambda g: call([g.input(x.dims, x.dtype) for x in arguments]))
