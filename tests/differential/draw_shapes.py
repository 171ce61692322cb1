"""Ops that move data, arithmetic on shapes, and sequences."""

from __future__ import annotations

from typing import Any

import numpy as np
from builder import RECIPES, Graph, Value, element_type, fixed
from draw_math import ANY, NUMBERS, cast
from onnx import numpy_helper
from oracle import Expected, require

INT_MAX = 2**63 - 1


def transpose(g: Graph, x: Value) -> Value:
    return g.op("Transpose", x, perm=g.random.sample(range(x.rank), x.rank) if x.rank and g.chance(0.9) else None)


def reshape(g: Graph, x: Value, shape: Value, allowzero: int | None = None) -> Value:
    def is_determined(given: list[Expected]) -> None:
        old, new = given[0].array.shape, given[1].array.tolist()
        sizes = [old[i] if size == 0 and not allowzero and i < len(old) else size for i, size in enumerate(new)]
        require(-1 not in sizes or 0 not in sizes, "any size fits the -1")
        g.net.copies_a_dim_by_accident |= sizes != new and shape in g.computed()

    return g.op("Reshape", x, shape, allowzero=allowzero, defined=is_determined)


def regroup(g: Graph, x: Value) -> Value:
    ones = [g.spelled(axis, x.rank) for axis in range(x.rank) if x.size(axis) == 1]
    kind = g.one_of("Flatten", "Unsqueeze", "Reshape", "Reshape", *["Squeeze"] * 2 * bool(ones))
    if kind == "Flatten":
        return g.op(kind, x, axis=g.random.randint(0, x.rank))
    if kind == "Squeeze":
        return g.op(kind, x, axes=g.random.sample(ones, g.random.randint(1, len(ones))) if g.chance(0.9) else None)
    if kind == "Unsqueeze":
        rank = x.rank + g.one_of(1, 1, 2)
        return g.op(kind, x, axes=[g.spelled(axis, rank) for axis in g.random.sample(range(rank), rank - x.rank)])
    kept = g.random.randint(0, x.rank)
    head = [g.one_of(0, x.size(axis)) for axis in range(kept)]
    tail = g.one_of([-1], [-1], [-1, 1], [2, -1], [-1, 2], [-1, x.size(-1) or 1] if x.rank else [1])
    return reshape(g, x, g.constant(head + tail, "int64"))


def sliced(g: Graph, x: Value) -> Value:
    axes = g.axes(x.rank)[:2]
    steps = [g.one_of(1, 1, 1, 2, 3, -1, -2) if g.opset >= 10 else 1 for _ in axes]
    starts = [g.one_of(0, 0, 1, 2, -1, -2, -100) if step > 0 else g.one_of(-1, -1, 2, INT_MAX) for step in steps]
    ends = [
        g.one_of(INT_MAX, INT_MAX, 2**31 - 1, 1, 3, -1) if s > 0 else g.one_of(-INT_MAX, -100, 0, INT_MAX)
        for s in steps
    ]
    g.net.misleads_the_checker |= any(step < 0 and end == INT_MAX for step, end in zip(steps, ends))
    return g.op("Slice", x, starts=starts, ends=ends, axes=axes, steps=None if set(steps) == {1} else steps)


def joinable(g: Graph, x: Value, axis: int) -> Value:
    """A value that Concat can join to `x`."""
    axis %= x.rank
    others = x.dims[:axis] + x.dims[axis + 1 :]
    found = [y for y in g.pool if (y.dtype, y.rank, y.dims[:axis] + y.dims[axis + 1 :]) == (x.dtype, x.rank, others)]
    if g.in_function or g.chance(0.6):
        return g.one_of(x, *found)
    return g.input([*x.dims[:axis], fixed(0) if g.chance(0.1) else g.dim(), *x.dims[axis + 1 :]], x.dtype)


def pad(g: Graph, x: Value, pads: list[int], fill: float | None, **arguments: Any) -> Value:
    value = None if fill is None else np.array(fill, x.dtype)
    return g.op("Pad", x, pads=pads, **{"value" if g.opset < 11 else "constant_value": value}, **arguments)


def size_of(g: Graph, x: Value, axis: int) -> Value:
    """One dim as a vector, in the ways that exporters write it."""
    axis %= x.rank
    if g.opset >= 15 and g.chance(0.3):
        return g.op("Shape", x, start=axis, end=axis + 1)
    shape = g.op("Shape", x)
    if g.chance(0.3):
        return g.op("Slice", shape, starts=[axis], ends=[axis + 1])
    if g.chance(0.5):
        return g.op("Gather", shape, g.constant([axis]))
    return g.op("Unsqueeze", g.op("Gather", shape, g.constant(g.spelled(axis, x.rank))), axes=[0])


def computed_size(g: Graph) -> Value:
    """Arithmetic on dims. It may be negative."""

    def some_size() -> Value:
        x = g.pick(ANY, range(1, 6))
        return size_of(g, x, g.axis(x.rank))

    size = some_size()
    for _ in range(g.one_of(0, 1, 1, 2, 3)):
        other = some_size() if g.chance(0.35) else g.constant([g.one_of(1, 2, 2, 3, -2)])
        op = g.one_of("Add", "Sub", "Sub", "Mul", "Div", "Div", "Mod", "Min", "Max", "Where")
        if op == "Where":
            size = g.op(op, g.op(g.one_of("Equal", "Less", "Greater"), size, other), g.constant([1]), size)
        else:
            size = g.op(op, size, other, fmod=g.one_of(0, 1) if op == "Mod" else None)
    return cast(g, cast(g, size, g.one_of("int32", "float32", "uint8", "bool")), "int64") if g.chance(0.15) else size


@RECIPES.add(5)
def layout(g: Graph) -> None:
    g.one_of(transpose, regroup, regroup)(g, g.pick(ANY))


@RECIPES.add(3)
def slices(g: Graph) -> None:
    x = g.pick(ANY, range(1, 6))
    for _ in range(g.one_of(1, 1, 2, 3)):
        x = sliced(g, x)


@RECIPES.add(3)
def concats(g: Graph) -> None:
    x = g.pick(ANY, range(1, 6))
    axis = g.axis(x.rank)
    for _ in range(g.one_of(1, 1, 2)):
        parts = [x, *(joinable(g, x, axis) for _ in range(g.one_of(0, 1, 1, 2)))]
        x = g.op("Concat", *g.random.sample(parts, len(parts)), axis=axis)
        axis = axis if g.chance(0.8) else g.axis(x.rank)


@RECIPES.add(2)
def split(g: Graph) -> None:
    x = g.pick(ANY, range(1, 6))
    axis, count = g.axis(x.rank), g.one_of(2, 2, 3)
    if x.size(axis) and g.chance(0.6):
        ends = sorted(g.random.randint(0, x.size(axis)) for _ in range(count - 1))
        parts = g.ops(count, "Split", x, axis=axis, split=np.diff([0, *ends, x.size(axis)]))
    else:
        parts = g.ops(count, "Split", x, axis=axis, num_outputs=count if g.opset >= 18 else None)
    if g.chance(0.4):
        g.op("Concat", *g.one_of(parts, parts, parts[::-1], parts[:-1]), axis=axis)


@RECIPES.add(2)
def padding(g: Graph) -> None:
    x = g.pick(NUMBERS, range(1, 5))
    mode = g.one_of(None, None, "reflect", "edge", "wrap" if g.opset >= 19 else "constant")
    axes = g.axes(x.rank) if g.opset >= 18 and g.chance(0.3) else None
    dims = [x.dims[axis] for axis in axes or range(x.rank)] * 2
    if mode is None:
        pads = [g.one_of(0, 0, 1, 2, -1 if min(dim) >= 2 else 0) for dim in dims]
    else:
        pads = [min(g.one_of(0, 1, 2), max(min(dim) - 1, 0)) for dim in dims]
    pad(g, x, pads, None if mode else g.one_of(None, 0, 2), mode=mode, axes=axes)


@RECIPES.add()
def repeat(g: Graph) -> None:
    x = g.pick(ANY, range(4))
    if x.rank and g.chance(0.5):
        g.op("Tile", x, repeats=[g.one_of(1, 1, 1, 2, 2, 3, 0) for _ in x.dims])
    else:
        shape = [g.one_of(1, 3) if x.size(axis) == 1 else g.one_of(1, x.size(axis) or 1) for axis in range(x.rank)]
        g.op("Expand", x, shape=np.array(g.one_of([], [1], [2]) + shape, "int64"))


def indices(g: Graph, x: Value, axis: int, dims: list[tuple[int, ...]]) -> Value:
    dtype, signed = g.one_of("int64", "int64", "int32"), g.opset >= 11 and g.chance(0.5)

    def drawn(limit: int, sample: int) -> np.ndarray:
        shape = [dim[sample] for dim in dims]
        require(limit > 0 or 0 in shape)
        return np.asarray(g.net.numbers.integers(-limit * signed, max(limit, 1), shape), dtype)

    if all(len(set(dim)) == 1 for dim in dims) and g.chance(0.7):
        return g.constant(drawn(min(x.dims[axis]), 0))
    return g.input_of([drawn(limit, sample) for sample, limit in enumerate(x.dims[axis])])


@RECIPES.add(3)
def gather(g: Graph) -> None:
    x = g.weight([g.one_of(5, 300), 4], g.net.float_type) if g.chance(0.15) else g.pick(ANY, range(1, 5))
    axis, op = g.axis(x.rank), g.one_of("Gather", "Gather", "Gather", "GatherElements", "GatherND")
    if op == "Gather":
        g.op(op, x, indices(g, x, axis, [g.dim() for _ in range(g.one_of(0, 1, 1, 2))]), axis=axis)
    elif op == "GatherElements":
        dims = list(x.dims)
        dims[axis] = g.dim()
        g.op(op, x, indices(g, x, axis, dims), axis=axis)
    else:
        batch = int(x.rank > 1 and g.chance(0.4))
        g.op(op, x, indices(g, x, batch, [*x.dims[:batch], g.dim(), fixed(1)]), batch_dims=batch or None)


@RECIPES.add()
def scatter(g: Graph) -> None:
    x = g.pick(NUMBERS, range(1, 4))
    reduction = g.one_of(None, None, "add", "mul")
    count = g.dim() if reduction else fixed(1)  # Without a reduction, the order of equal indices is free.
    if g.chance(0.5):
        axis, dims = g.axis(x.rank), list(x.dims)
        dims[axis] = count
        g.op("ScatterElements", x, indices(g, x, axis, dims), g.input(dims, x.dtype), axis=axis, reduction=reduction)
    else:
        updates = g.input([count, *x.dims[1:]], x.dtype)
        g.op("ScatterND", x, indices(g, x, 0, [count, fixed(1)]), updates, reduction=reduction)


@RECIPES.add(2)
def matrices(g: Graph) -> None:
    x = g.pick(NUMBERS, range(2, 5))
    op = g.one_of("Trilu", "Trilu", "EyeLike", "ReverseSequence", "OneHot", "Dropout", "CenterCropPad", "Size")
    if op == "Trilu":
        g.op(op, x, k=g.one_of(None, 1, -1), upper=g.one_of(None, 0))
    elif op == "EyeLike":
        g.op(op, x, k=g.one_of(None, 1, -1), dtype=g.one_of(None, element_type("int32")))
    elif op == "ReverseSequence":
        require(min(x.dims[0]) > 0)
        g.op(op, x, g.input_of([g.net.numbers.integers(1, steps + 1, rows) for steps, rows in zip(*x.dims[:2])]))
    elif op == "OneHot":
        require(g.opset >= 11)
        g.op(op, cast(g, x, "int64"), g.constant(4), g.constant([-1, 2], "float32"), axis=g.axis(x.rank + 1))
    elif op == "CenterCropPad":
        g.op(op, x, shape=[g.random.randint(1, 6)], axes=[g.axis(x.rank)])
    else:
        g.op(op, x)


@RECIPES.add(3)
def computed_reshape(g: Graph) -> None:
    x = g.pick(ANY, range(1, 5))
    like = x if g.chance(0.7) else g.pick(ANY, [x.rank], lambda other: other.dims == x.dims)
    sizes = [g.constant([x.size(i)]) if x.size(i) and g.chance(0.6) else size_of(g, like, i) for i in range(x.rank)]
    if len(sizes) > 1 and g.chance(0.5):
        at = g.random.randrange(len(sizes) - 1)
        sizes[at : at + 2] = [g.op("Mul", *sizes[at : at + 2])]
    if g.chance(0.4):
        g.random.shuffle(sizes)
    if g.chance(0.4):
        sizes[g.random.randrange(len(sizes))] = g.constant([-1])
    if g.chance(0.3):
        sizes.insert(g.random.randint(0, len(sizes)), g.constant([1]))
    reshape(g, x, g.op("Concat", *sizes, axis=0), g.one_of(None, 1) if g.opset >= 14 else None)


@RECIPES.add(4)
def shape_arithmetic(g: Graph) -> None:
    size = computed_size(g)
    require(all(abs(sample.array[0]) < 100 for sample in size.samples))
    use = g.one_of("ConstantOfShape", "Range", "Slice", "Slice", "Expand", "Tile", "Pad", "Div")
    if use == "ConstantOfShape":
        value = numpy_helper.from_array(np.array([g.one_of(0, 1, 3)], g.one_of(g.net.float_type, "int64", "bool")))
        g.op(use, g.op("Concat", size, g.constant([2]), axis=0), value=g.one_of(value, None))
    elif use == "Range":
        ends = g.random.sample([g.constant(g.one_of(0, 0, 1, 5)), g.op("Squeeze", size, axes=[0])], 2)
        g.op(use, *ends, g.constant(g.one_of(1, 1, 2, -1, -3)))
    elif use == "Slice":
        x = g.pick(ANY, range(1, 5))
        start, end = g.one_of(([0], size), (size, [INT_MAX]), ([1], size))
        g.op(use, x, starts=start, ends=end, axes=[g.axis(x.rank)], steps=g.one_of(None, None, [2]))
    elif use == "Expand":
        x = g.pick(ANY, range(4))
        g.op(use, x, g.op("Concat", size, g.op("Shape", x), axis=0))
    elif use == "Tile":
        g.op(use, g.pick(ANY, [1]), size)
    elif use == "Pad":
        require(all(sample.array[0] >= 0 for sample in size.samples))
        g.op(use, g.pick(NUMBERS, [1]), pads=g.op("Concat", g.constant([1]), size, axis=0))
    else:
        x = g.pick()
        g.op(g.one_of("Div", "Mul"), x, cast(g, size, x.dtype))


@RECIPES.add(3)
def sequences(g: Graph) -> None:
    x = g.pick(NUMBERS, range(1, 4))
    axis, tensor = g.axis(x.rank), f"{'float' if x.dtype == 'f4' else 'double' if x.dtype == 'f8' else x.dtype}[]"
    made = g.one_of(
        "$s = SequenceConstruct($x, $other, $x)",
        f"$s = SplitToSequence<axis={axis}, keepdims={g.one_of(0, 1)}>($x)",
        f"$s = SplitToSequence<axis={axis}>($x, $two)",
        f"$e = SequenceEmpty<dtype={element_type(x.dtype)}>() $s = SequenceInsert($e, $x)",
    )
    changed = g.one_of(
        "$t = Identity($s)" if g.opset >= 14 else "$t = SequenceInsert($s, $x)",
        "$t = SequenceInsert($s, $other, $at)",
        "$t = SequenceErase($s, $at)",
        f"$t = SequenceMap($s) <body = each ({tensor} $a) => ({tensor} $b) {{ $b = Abs($a) }}>",
        f"""$t = Loop($two, "", $s) <body = grow (int64 $i, bool $c, seq({tensor}) $a) => (bool $d, seq({tensor}) $b) {{
                $d = Identity($c) $b = SequenceInsert($a, $x) }}>""",
    )
    read = g.one_of(
        "$y = SequenceAt($t, $at)",
        "$y = SequenceLength($t)",
        f"$y = ConcatFromSequence<axis={axis}, new_axis={g.one_of(0, 0, 1)}>($t)",
    )
    other, at = joinable(g, x, axis), g.constant(g.one_of(0, -1, 1))
    if "new_axis=1" in read or "keepdims=0" in made:
        require(min(map(min, x.dims + other.dims)) > 0, "ONNX Runtime joins empty tensors of any shape")
    g.block(f"{made} {changed} {read}", x=x, other=other, at=at, two=g.constant(2))


@RECIPES.add()
def optionals(g: Graph) -> None:
    g.block(f"$o = Optional($x) $y = Optional{g.one_of('Get', 'Get', 'Has')}Element($o)", x=g.pick(NUMBERS))
