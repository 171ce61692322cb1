"""Times Kerf's dnnl device beside Caffe2, ONNX Runtime and OpenVINO.

Every runtime gets the same inputs. The runtimes take turns for some rounds, and each keeps its best median.
"""

from __future__ import annotations

import argparse
import json
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import onnxruntime
import openvino
from common import SHARED, Net, kerf, run_reference
from measure import chosen, print_header, print_row
from tensors import load_tensors

ZOO = ("bvlc_alexnet", "densenet121", "inception_v1", "inception_v2", "resnet50", "vgg19", "zfnet512")
ONNX_ONLY = ("vittrack", "ppocrv3_det", "ultraface", "shufflenet_v2_int8", "gtcrn", "silero_vad")
SECONDS_A_TURN = 0.3

Timer = Callable[[], float]


def compared_nets(minilm: Path | None) -> list[Net]:
    folders = [*(f"caffe2/zoo/{name}" for name in ZOO), "caffe2/built/dlrm", *(f"onnx/light_{name}" for name in ZOO)]
    nets = [Net.in_folder(SHARED / "corpus" / name) for name in (*folders, *(f"onnx/{name}" for name in ONNX_ONLY))]
    for tokens in (16, 256):
        shapes = "#".join(f"{name},1,{tokens},int64" for name in ("input_ids", "attention_mask", "token_type_ids"))
        nets += [Net(f"MiniLM, {tokens} tokens", minilm, shapes)] if minilm else []
    return nets


def in_process(run: Callable[[], object]) -> Timer:
    def timer() -> float:
        run()
        times: list[float] = []
        while len(times) < 5 or sum(times) < SECONDS_A_TURN:
            start = time.perf_counter()
            run()
            times.append(time.perf_counter() - start)
        time.sleep(0.2)  # Its threads spin for a while, and would slow the next runtime.
        return statistics.median(times) * 1000

    return timer


def timers_for(net: Net, inputs: Path, options: argparse.Namespace) -> dict[str, Timer]:
    threads = options.threads
    kerf("run", *net.arguments, "--device", "dnnl", "--save-inputs", inputs)
    profile = ["profile", net.path, "--inputs", inputs, "--device", "dnnl", "--threads", threads]
    profile += ["--precision", options.precision]
    runs = max(5, int(SECONDS_A_TURN * 1000 / kerf(*profile, "--runs", 3)["total_ms"]))
    timers: dict[str, Timer] = {"Kerf": lambda: kerf(*profile, "--runs", runs)["total_ms"]}
    if not net.is_onnx:
        words = ("--inputs", inputs, "--runs", max(5, runs // 4))
        reference = partial(run_reference, net.path, inputs / "out", *words, threads=threads)
        return timers | {"Caffe2": lambda: json.loads(reference())["total_ms"]}

    feed = load_tensors(inputs)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads, settings.log_severity_level = threads, 3
    session = onnxruntime.InferenceSession(net.path, settings, ["CPUExecutionProvider"])
    timers["ONNX Runtime"] = in_process(lambda: session.run(None, feed))
    try:
        core = openvino.Core()
        model = core.read_model(net.path)
        model.reshape({name: list(values.shape) for name, values in feed.items()})
        hints = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32", "PERFORMANCE_HINT": "LATENCY"}
        request = core.compile_model(model, "CPU", hints).create_infer_request()
        request.infer(feed)
        timers["OpenVINO"] = in_process(lambda: request.infer(feed))
    except RuntimeError:
        pass  # It cannot run every net; the table shows a dash.
    return timers


def best_times(net: Net, options: argparse.Namespace) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        timers = timers_for(net, Path(folder), options)
        rounds = [{name: timer() for name, timer in timers.items()} for _ in range(options.repeats)]
    return {name: min(times[name] for times in rounds) for name in timers}


def compare_with_runtimes(options: argparse.Namespace) -> None:
    for peer, others in (("Caffe2", []), ("ONNX Runtime", ["OpenVINO"])):
        nets = [net for net in chosen(compared_nets(options.minilm), options) if net.is_onnx == bool(others)]
        if not nets:
            continue
        print_header(f"A run beside {peer}", "Net", "Kerf", peer, "Ratio", *others)
        ratios = []
        for net in nets:
            times = best_times(net, options)
            ratios.append(times[peer] / times["Kerf"])
            print_row(net.name, times["Kerf"], times[peer], ratios[-1], *map(times.get, others))
        print_row("Geometric mean", "", "", statistics.geometric_mean(ratios), *("" for _ in others))
