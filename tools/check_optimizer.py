#!/usr/bin/env python3
"""Holds `kerf optimize` and `kerf convert` against the real runtimes.

    answers   each optimized net gives the original's outputs in Caffe2, or in ONNX Runtime with optimizations off;
              it passes the ONNX checker if the original does; optimizing it again changes nothing
    convert   each Caffe2 net, once converted, gives Caffe2's outputs in ONNX Runtime

Run it with the Python of the ONNX peers. It needs the folder of real nets and its peers/install.sh.
"""

from __future__ import annotations

import argparse
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import onnx
from common import Failure, Net, kerf, model_as_run, parser_for, run_reference, runnable_nets
from tensors import difference, load_tensors, run_in_onnx_runtime

# Near 0, ONNX Runtime's Sigmoid moves in steps of 3e-8, and that may be all that an output holds.
LEAST_SCALE = 1e-4


def check_outputs(model: Path, reference: Path, scratch: Path) -> None:
    if model.is_dir():
        run_reference(model, scratch / "again", "--inputs", reference / "inputs")
        outputs = load_tensors(scratch / "again/outputs")
    else:
        outputs = run_in_onnx_runtime(model, load_tensors(reference / "inputs"))
    for name, expected in load_tensors(reference / "outputs").items():
        if fault := difference(outputs.get(name), expected, least=LEAST_SCALE):
            raise Failure(f"{name} {fault}")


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
    check_outputs(first, reference, scratch)
    if suffix and passes_checker(model) and not passes_checker(first):
        raise Failure("the checker refuses it")
    if report["verification"]["rejected"]:
        raise Failure(f"verification left out: {report['verification']['rejected'][0]}")
    if again := kerf("optimize", first, "-o", second, "--no-verify")["rewrites"]:
        raise Failure(f"optimizing again: {again[0]['summary']}")
    ops = f"{report['before']['ops']} -> {report['after']['ops']} ops"
    return f"{ops}, verification: {report['verification']['outcome']}"


def check_converted(model: Path, reference: Path, scratch: Path, flags: list[str]) -> str:
    converted = scratch / "converted.onnx"
    report = kerf("convert", model, "-o", converted, *flags)
    check_outputs(converted, reference, scratch)
    if not passes_checker(converted):
        raise Failure("the checker refuses it")
    return f"verification: {report['verification']['outcome']}"


def check_all(nets: list[Net], check: Callable[[Path, Path, Path, list[str]], str], options: argparse.Namespace) -> int:
    failures = 0
    for net in nets:
        folder = net.path.parent if net.is_onnx else net.path
        for index, shapes in enumerate((folder / "inputs.txt").read_text().split()):
            name = net.name if index == 0 else f"{net.name}.{index}"
            with tempfile.TemporaryDirectory() as temporary:
                scratch = Path(temporary)
                reference = (options.references or scratch) / name
                try:
                    if not (reference / "outputs").exists():
                        run_reference(net.path, reference, "--shapes", shapes)
                    flags = ["--no-verify"] if options.no_verify else ["--inputs", str(reference / "inputs")]
                    report = check(model_as_run(net.path, reference), reference, scratch, flags)
                    print(f"ok    {name}: {report}", flush=True)
                except Exception as failure:  # ONNX Runtime's errors have no common base.
                    failures += 1
                    print(f"FAIL  {name}: {failure}", flush=True)
    return min(failures, 1)


def main() -> int:
    parser = parser_for(__doc__)
    parser.add_argument("task", choices=["answers", "convert"])
    parser.add_argument("names", nargs="*", help="only the nets whose path holds one of these")
    parser.add_argument("--no-verify", action="store_true", help="turn Kerf's own verification off")
    parser.add_argument("--references", type=Path, help="keep the runtimes' answers here between runs")
    options = parser.parse_args()

    # Training nets need a database, and do not run in the reference.
    nets = [net for net in runnable_nets() if "_train" not in net.name]
    nets = [net for net in nets if not options.names or any(name in str(net.path) for name in options.names)]
    if options.task == "answers":
        return check_all(nets, check_optimized, options)
    nets = [net for net in nets if not net.is_onnx and "int8" not in net.name and "gradient" not in net.name]
    return check_all(nets, check_converted, options)


if __name__ == "__main__":
    sys.exit(main())
