"""Times Kerf's dnnl device beside Caffe2, ONNX Runtime and OpenVINO, and prints a Markdown table.

    $PEERS/onnx/bin/python tests/bench/run_speed.py [PATTERN] --minilm model.onnx [--threads N] [--net MODEL SHAPES]

Every runtime gets the same inputs. The runtimes take turns for several rounds, and each keeps its best median.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import onnxruntime
import openvino

ROOT = Path(__file__).resolve().parents[2]
PEERS = Path(os.environ.get("PEERS", Path.home() / ".cache/kerf-peers"))
ZOO = ("bvlc_alexnet", "densenet121", "inception_v1", "inception_v2", "resnet50", "vgg19", "zfnet512")
ONNX_ONLY = ("vittrack", "ppocrv3_det", "ultraface", "shufflenet_v2_int8", "gtcrn", "silero_vad")
SECONDS_A_TURN = 0.3

Timer = Callable[[], float]


@dataclass
class Net:
    path: Path
    shapes: str

    @staticmethod
    def in_folder(folder: Path) -> Net:
        return Net(next(folder.glob("*.onnx"), folder), (folder / "inputs.txt").read_text().split("\n")[0])


def cases(options: argparse.Namespace) -> Iterator[tuple[str, Net | None, Net | None]]:
    """Each case's name, and its net for Caffe2 and for ONNX."""
    if options.net:
        yield from (("/".join(Path(path).parts[-2:]), None, Net(Path(path), shapes)) for path, shapes in options.net)
        return
    corpus = options.shared / "corpus"
    for name in ZOO:
        yield name, Net.in_folder(corpus / "caffe2/zoo" / name), Net.in_folder(corpus / f"onnx/light_{name}")
    yield "dlrm", Net.in_folder(corpus / "caffe2/built/dlrm"), None
    for tokens in (16, 256) if options.minilm else ():
        shapes = "#".join(f"{name},1,{tokens},int64" for name in ("input_ids", "attention_mask", "token_type_ids"))
        yield f"MiniLM, {tokens} tokens", None, Net(options.minilm, shapes)
    for name in ONNX_ONLY:
        yield name, None, Net.in_folder(corpus / "onnx" / name)


def output_of(*command: object) -> str:
    return subprocess.run([str(word) for word in command], capture_output=True, text=True, check=True).stdout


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
    output_of(options.kerf, "run", net.path, "--shapes", net.shapes, "--device", "dnnl", "--save-inputs", inputs)
    profile = [options.kerf, "profile", net.path, "--inputs", inputs, "--device", "dnnl", "--threads", threads]
    profile += ["--precision", options.precision, "--json"]
    first = json.loads(output_of(*profile, "--runs", 3))["total_ms"]
    runs = max(5, int(SECONDS_A_TURN * 1000 / first))
    timers: dict[str, Timer] = {"Kerf": lambda: json.loads(output_of(*profile, "--runs", runs))["total_ms"]}
    if net.path.is_dir():
        command = [PEERS / "caffe2/bin/python", options.shared / "peers/reference.py", net.path, inputs / "out"]
        command += ["--inputs", inputs, "--threads", threads, "--runs", max(5, runs // 4)]
        return timers | {"Caffe2": lambda: json.loads(output_of(*command))["total_ms"]}

    feed = {unquote(path.stem): np.load(path) for path in inputs.glob("*.npy")}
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


def best_times(net: Net | None, options: argparse.Namespace) -> dict[str, float]:
    if net is None:
        return {}
    with tempfile.TemporaryDirectory() as folder:
        timers = timers_for(net, Path(folder), options)
        rounds = [{name: timer() for name, timer in timers.items()} for _ in range(options.rounds)]
    return {name: min(times[name] for times in rounds) for name in timers}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pattern", nargs="?", default="")
    parser.add_argument("--net", nargs=2, action="append", metavar=("MODEL", "SHAPES"), help="time these instead")
    parser.add_argument("--minilm", type=Path, help="onnx/model.onnx of Xenova/all-MiniLM-L6-v2")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--precision", default="fp32", help="Kerf's; the peers always use fp32")
    parser.add_argument("--onnx-only", action="store_true")
    parser.add_argument("--kerf", type=Path, default=ROOT / "build/bin/kerf")
    parser.add_argument("--shared", type=Path, default=ROOT.parent / "shared")
    options = parser.parse_args()

    print("| Net | Kerf, Caffe2 net | Caffe2 | Ratio | Kerf, ONNX net | ONNX Runtime | Ratio | OpenVINO |")
    print("| --- |" + " ---: |" * 7)
    ratios: dict[str, list[float]] = {"Caffe2": [], "ONNX Runtime": []}
    for name, caffe2_net, onnx_net in cases(options):
        if not re.search(options.pattern, name) or (options.onnx_only and not onnx_net):
            continue
        cells = [name]
        for peer, net in (("Caffe2", None if options.onnx_only else caffe2_net), ("ONNX Runtime", onnx_net)):
            times = best_times(net, options)
            if times:
                ratios[peer].append(times[peer] / times["Kerf"])
            cells += [f"{times['Kerf']:.3g}", f"{times[peer]:.3g}", f"{ratios[peer][-1]:.2f}"] if times else ["-"] * 3
        cells.append(f"{times['OpenVINO']:.3g}" if "OpenVINO" in times else "-")
        print("| " + " | ".join(cells) + " |", flush=True)
    means = [f"{statistics.geometric_mean(values):.2f}" if values else "-" for values in ratios.values()]
    print(f"| Geometric mean | | | {means[0]} | | | {means[1]} | |")


if __name__ == "__main__":
    main()
