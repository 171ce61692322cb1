#!/usr/bin/env python3
"""Holds `kerf optimize` and `kerf convert` against the real runtimes and the other simplifiers.

    answers   each optimized net gives the original's outputs in Caffe2, or in ONNX Runtime with optimizations off;
              it passes the ONNX checker if the original does; optimizing it again changes nothing
    convert   each Caffe2 net, once converted, gives Caffe2's outputs in ONNX Runtime
    table     ops left, file size and time beside onnxsim and onnxslim, as Markdown

Run it with the Python of the ONNX peers. It needs the folder of real nets and its peers/install.sh.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, Callable
from urllib.parse import unquote

import numpy as np
import onnx
import onnxruntime

ROOT = Path(__file__).resolve().parent.parent
SHARED = Path(os.environ.get("KERF_SHARED", ROOT.parent / "shared"))
PEERS = Path(os.environ.get("PEERS", Path.home() / ".cache/kerf-peers"))
TOLERANCE = 1e-3
Tensors = dict[str, np.ndarray]


class Failure(Exception):
    pass


def run(*command: object) -> str:
    result = subprocess.run([str(part) for part in command], capture_output=True, text=True)
    if result.returncode != 0:
        raise Failure(result.stderr.strip().splitlines()[-1][:400])
    return result.stdout


def kerf(*arguments: object) -> Any:
    return json.loads(run(ROOT / "build/bin/kerf", *arguments, "--json"))


def load(folder: Path) -> Tensors:
    return {unquote(path.stem): np.load(path) for path in folder.glob("*.npy")}


def model_in(folder: Path) -> Path:
    return next(folder.glob("*.onnx"), folder)


def run_reference(model: Path, out: Path, *options: object) -> None:
    python = PEERS / ("caffe2" if model.is_dir() else "onnx") / "bin/python"
    run(python, SHARED / "peers/reference.py", model, out, "--threads", 1, *options)


def outputs_of(model: Path, inputs: Path, scratch: Path) -> Tensors:
    if model.is_dir():
        run_reference(model, scratch / "again", "--inputs", inputs)
        return load(scratch / "again/outputs")
    settings = onnxruntime.SessionOptions()
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    settings.intra_op_num_threads, settings.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(str(model), settings, ["CPUExecutionProvider"])
    return dict(zip((output.name for output in session.get_outputs()), session.run(None, load(inputs))))


def largest_error(actual: Tensors, expected: Tensors) -> float:
    """As a share of each tensor's largest element."""
    errors = [0.0]
    for name, wanted in expected.items():
        got = actual.get(name)
        if got is None or got.shape != wanted.shape or got.dtype != wanted.dtype:
            raise Failure(f"{name} is missing or has another type")
        if wanted.size > 0:
            # Near 0, ONNX Runtime's Sigmoid moves in steps of 3e-8, and that may be all that an output holds.
            scale = max(np.abs(wanted.astype(float)).max(), 1e-4)
            errors.append(float(np.abs(got.astype(float) - wanted).max() / scale))
    if not np.max(errors) <= TOLERANCE:
        raise Failure(f"off by {np.max(errors):.3g}")
    return max(errors)


def passes_checker(path: Path) -> bool:
    try:
        onnx.checker.check_model(str(path), full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
        return False
    return True


def check_optimized(model: Path, reference: Path, scratch: Path, flags: list[str]) -> str:
    suffix = "" if model.is_dir() else ".onnx"
    first, second = scratch / f"first{suffix}", scratch / f"second{suffix}"
    report = kerf("optimize", model, "-o", first, *flags)
    error = largest_error(outputs_of(first, reference / "inputs", scratch), load(reference / "outputs"))
    if suffix and passes_checker(model) and not passes_checker(first):
        raise Failure("the checker refuses it")
    if report["verification"]["rejected"]:
        raise Failure(f"verification left out: {report['verification']['rejected'][0]}")
    if again := kerf("optimize", first, "-o", second, "--no-verify")["rewrites"]:
        raise Failure(f"optimizing again: {again[0]['summary']}")
    ops = f"{report['before']['ops']} -> {report['after']['ops']} ops"
    return f"{ops}, error {error:.1g}, verification: {report['verification']['outcome']}"


def check_converted(model: Path, reference: Path, scratch: Path, flags: list[str]) -> str:
    converted = scratch / "converted.onnx"
    report = kerf("convert", model, "-o", converted, *flags)
    error = largest_error(outputs_of(converted, reference / "inputs", scratch), load(reference / "outputs"))
    if not passes_checker(converted):
        raise Failure("the checker refuses it")
    return f"error {error:.1g}, verification: {report['verification']['outcome']}"


def check_all(folders: list[Path], check: Callable[[Path, Path, Path, list[str]], str], options: Any) -> int:
    failures = 0
    for folder in folders:
        for index, shapes in enumerate((folder / "inputs.txt").read_text().split()):
            name = folder.name if index == 0 else f"{folder.name}.{index}"
            with tempfile.TemporaryDirectory() as temporary:
                scratch = Path(temporary)
                reference = (options.references or scratch) / name
                try:
                    if not (reference / "outputs").exists():
                        run_reference(model_in(folder), reference, "--shapes", shapes)
                    # Nets with filler weights come back with fixed ones.
                    model = model_in(reference / "model" if (reference / "model").exists() else folder)
                    flags = ["--no-verify"] if options.no_verify else ["--inputs", str(reference / "inputs")]
                    print(f"ok    {name}: {check(model, reference, scratch, flags)}", flush=True)
                except Exception as failure:  # ONNX Runtime's errors have no common base.
                    failures += 1
                    print(f"FAIL  {name}: {failure}", flush=True)
    return failures


def count_ops(graph: onnx.GraphProto) -> int:
    nested = (attribute.g for node in graph.node for attribute in node.attribute if attribute.HasField("g"))
    return len(graph.node) + sum(map(count_ops, nested))


def size_of(path: Path) -> int:
    """With its external data."""
    return sum(file.stat().st_size for file in path.parent.glob(f"{path.name}*"))


def time_peer(simplify: Callable[[onnx.ModelProto], onnx.ModelProto], model: Path, out: Path) -> float:
    start = time.perf_counter()
    onnx.save(simplify(onnx.load(model)), out)
    return (time.perf_counter() - start) * 1000


def print_table(models: list[Path], repeats: int) -> None:
    """Each time is the best of some runs, from opening the file to having saved the result, inside the process."""
    import onnxsim
    import onnxslim

    tools: dict[str, Callable[[Path, Path], float]] = {
        "Kerf": lambda model, out: sum(kerf("optimize", model, "-o", out, "--no-verify")["timings_ms"].values()),
        "onnxsim": lambda model, out: time_peer(lambda net: onnxsim.simplify(net, check_n=0)[0], model, out),
        "onnxslim": lambda model, out: time_peer(onnxslim.slim, model, out),
    }
    print("| Net | Ops | " + " | ".join(tools) + " | MB (file, Kerf, sim, slim) | ms (Kerf, sim, slim) | Ratio |")
    print("| --- |" + " ---: |" * 7)
    for model in models:
        ops, sizes, times = [count_ops(onnx.load(model).graph)], [size_of(model)], []
        for tool in tools.values():
            with tempfile.TemporaryDirectory() as temporary:
                out = Path(temporary) / "out.onnx"
                runs = [tool(model, out)]
                while len(runs) < repeats and sum(runs) < 500:
                    runs.append(tool(model, out))
                times.append(min(runs))
                ops.append(count_ops(onnx.load(out, load_external_data=False).graph))
                sizes.append(size_of(out))
        cells = [model.parent.name, *map(str, ops), ", ".join(f"{size / 1e6:.3g}" for size in sizes)]
        cells += [", ".join(f"{ms:.1f}" if ms < 100 else f"{ms:.0f}" for ms in times)]
        print("| " + " | ".join(cells) + f" | {times[0] / min(times[1:]):.2f} |", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("task", choices=["answers", "convert", "table"])
    parser.add_argument("names", nargs="*", help="only the nets whose path holds one of these")
    parser.add_argument("--no-verify", action="store_true", help="turn Kerf's own verification off")
    parser.add_argument("--references", type=Path, help="keep the runtimes' answers here between runs")
    parser.add_argument("--also", type=Path, nargs="*", default=[], help="more ONNX files for the table")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()

    folders = sorted(path.parent for path in SHARED.rglob("inputs.txt"))
    folders = [folder for folder in folders if not options.names or any(name in str(folder) for name in options.names)]
    if options.task == "table":
        print_table([model_in(f) for f in folders if f.parent.name == "onnx"] + options.also, options.repeats)
        return 0
    # Training nets need a database, and do not run in the reference.
    folders = [folder for folder in folders if "_train" not in folder.name]
    if options.task == "answers":
        return min(check_all(folders, check_optimized, options), 1)
    folders = [f for f in folders if model_in(f).is_dir() and "int8" not in f.name and "gradient" not in f.name]
    return min(check_all(folders, check_converted, options), 1)


if __name__ == "__main__":
    sys.exit(main())
