"""What Kerf may refuse, and what it is known to get wrong. Each is counted, and any other refusal is a failure."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import onnx


def nodes_within(nodes: list[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    for node in nodes:
        yield node
        for attribute in node.attribute:
            yield from nodes_within(list(attribute.g.node))


@dataclass(frozen=True)
class Refusal:
    reason: str
    stages: str
    message: str
    cause: Callable[[onnx.NodeProto], bool]  # Some op of the net must meet this.


def is_one_of(*ops: str) -> Callable[[onnx.NodeProto], bool]:
    return lambda node: node.op_type in ops


def squeezes_all(node: onnx.NodeProto) -> bool:
    return node.op_type == "Squeeze" and len(node.input) == 1 and not node.attribute


BROADCAST_NAMESAKES = "dims of one name are shown as equal where an op broadcasts them, but one was 1"
ACCIDENTAL_COPY = "a Reshape's computed size is inferred as a size, but was the 0 that keeps the input's dim"
MISINFERRED_SEQUENCE = "op_type:SequenceAt.*Inferred shape and existing shape differ"
UNKNOWN_RANK = "ONNX Runtime takes that, and onnx.checker does not"
REFUSALS = [
    Refusal(
        "a boundary has no known rank, as Kerf warns; the parts give the answers, but the checker wants one",
        "partition|split|extract",
        UNKNOWN_RANK,
        lambda node: squeezes_all(node) or node.op_type == "SplitToSequence",
    ),
    Refusal(
        "onnx.checker takes what a Loop adds to a sequence to be shaped as the rest, and refuses the true shape",
        "optimize|partition|split|extract",
        MISINFERRED_SEQUENCE,
        is_one_of("Loop"),
    ),
    Refusal("it has fewer ops to run than stages, constants aside", "split", "cannot make . stages", lambda node: True),
    Refusal(ACCIDENTAL_COPY, "shapes$|partition|split|extract", ACCIDENTAL_COPY, is_one_of("Reshape")),
    Refusal(BROADCAST_NAMESAKES, "shapes$", BROADCAST_NAMESAKES, lambda node: len(node.input) > 1),
    Refusal(
        "a sequence's length depends on a dynamic dim, so its tensors have no known shapes",
        "shapes$",
        "its sequence has .* tensors, and Kerf needs that number",
        is_one_of("SplitToSequence"),
    ),
    Refusal(
        "the rank after a Squeeze without axes depends on a dynamic dim", "shapes$", "it names no axes", squeezes_all
    ),
]


def reason_for(stage: str, message: str, model: onnx.ModelProto) -> str | None:
    nodes = list(nodes_within([*model.graph.node, *(node for each in model.functions for node in each.node)]))
    for refusal in REFUSALS:
        if re.match(refusal.stages, stage) and re.search(refusal.message, message) and any(map(refusal.cause, nodes)):
            return refusal.reason
    return None
