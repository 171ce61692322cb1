"""Ops left, file size and time beside onnxsim and onnxslim.

A time runs from opening the file to having saved the result, inside the process and with checking off.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path

import onnx
import onnxsim
import onnxslim
from common import Net, kerf, runnable_nets
from measure import chosen, number, print_header, print_row


def count_ops(graph: onnx.GraphProto) -> int:
    nested = (attribute.g for node in graph.node for attribute in node.attribute if attribute.HasField("g"))
    return len(graph.node) + sum(map(count_ops, nested))


def ops_and_megabytes(path: Path) -> tuple[int, float]:
    size = sum(file.stat().st_size for file in path.parent.glob(f"{path.name}*"))
    return count_ops(onnx.load(path, load_external_data=False).graph), size / 1e6


def time_kerf(model: Path, out: Path) -> float:
    return sum(kerf("optimize", model, "-o", out, "--no-verify")["timings_ms"].values())


def time_peer(simplify: Callable[[onnx.ModelProto], onnx.ModelProto], model: Path, out: Path) -> float:
    start = time.perf_counter()
    onnx.save(simplify(onnx.load(model)), out)
    return (time.perf_counter() - start) * 1000


TOOLS: dict[str, Callable[[Path, Path], float]] = {
    "Kerf": time_kerf,
    "onnxsim": partial(time_peer, lambda net: onnxsim.simplify(net, check_n=0)[0]),
    "onnxslim": partial(time_peer, onnxslim.slim),
}


def compare_with_simplifiers(options: argparse.Namespace) -> None:
    columns = ("Net", "Ops", *TOOLS, "MB (file, Kerf, sim, slim)", "ms (Kerf, sim, slim)", "Ratio")
    print_header(f"Beside onnxsim {version('onnxsim')} and onnxslim {version('onnxslim')}", *columns)
    nets = [net for net in runnable_nets() if net.path.parent.parent.name == "onnx"]
    for net in chosen(nets + ([Net("MiniLM", options.minilm)] if options.minilm else []), options):
        results, times = [ops_and_megabytes(net.path)], []
        for name, tool in TOOLS.items():
            out = options.scratch / f"{name}.onnx"
            runs = [tool(net.path, out)]
            while len(runs) < options.repeats and sum(runs) < 500:
                runs.append(tool(net.path, out))
            times.append(min(runs))
            results.append(ops_and_megabytes(out))
            for file in options.scratch.iterdir():
                file.unlink()
        ops, sizes = zip(*results)
        lists = (", ".join(map(number, values)) for values in (sizes, times))
        print_row(net.name, *ops, *lists, f"{times[0] / min(times[1:]):.2f}")
