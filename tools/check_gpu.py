#!/usr/bin/env python3
"""Checks Kerf on a GPU machine: every kernel against the reference kernel, the given nets against `cpu`, and the
results and times of ResNet-50 and a BERT-sized encoder against PyTorch's. It needs torch, torchvision and onnx."""

from __future__ import annotations

import argparse
import copy
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy
import torch
import torchvision
from torch import Tensor, nn

TORCH_TYPES = {"fp32": torch.float32, "tf32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
VOCABULARY, WIDTH, HEADS, LAYERS, TOKENS = 30522, 768, 12, 12, 128


class EncoderLayer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.query, self.key, self.value, self.mix = (nn.Linear(WIDTH, WIDTH) for _ in range(4))
        self.widen, self.narrow = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)
        self.first_norm, self.second_norm = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        projections = (self.query, self.key, self.value)
        heads = [project(x).view(-1, TOKENS, HEADS, WIDTH // HEADS).transpose(1, 2) for project in projections]
        attended = nn.functional.scaled_dot_product_attention(*heads).transpose(1, 2).reshape(-1, TOKENS, WIDTH)
        x = self.first_norm(x + self.mix(attended))
        return self.second_norm(x + self.narrow(nn.functional.gelu(self.widen(x))))


class Encoder(nn.Module):
    """BERT-base's sizes, with as little Python around each op as eager PyTorch allows."""

    def __init__(self) -> None:
        super().__init__()
        self.words, self.positions = nn.Embedding(VOCABULARY, WIDTH), nn.Parameter(torch.randn(TOKENS, WIDTH))
        self.layers = nn.Sequential(nn.LayerNorm(WIDTH), *(EncoderLayer() for _ in range(LAYERS)))
        self.pool = nn.Linear(WIDTH, WIDTH)

    def forward(self, ids: Tensor) -> Tensor:
        return torch.tanh(self.pool(self.layers(self.words(ids) + self.positions)[:, 0]))


MODELS: dict[str, tuple[Callable[[], nn.Module], Callable[[int], Tensor]]] = {
    "resnet50": (torchvision.models.resnet50, lambda batch: torch.randn(batch, 3, 224, 224)),
    "encoder": (Encoder, lambda batch: torch.randint(VOCABULARY, (batch, TOKENS))),
}


@dataclass
class Measurement:
    total_ms: float  # From an input in ordinary host memory to the result there.
    device_ms: float  # Without the copies.
    error: float  # Against PyTorch in fp32, over the largest output.


class Kerf:
    def __init__(self, binary: str, device: str) -> None:
        self.binary, self.device = binary, device
        # The CUDA libraries may be nowhere but in PyTorch's wheels.
        wheels = sorted(str(folder) for folder in Path(torch.__file__).parent.parent.glob("nvidia/*/lib"))
        folders = filter(None, [os.environ.get("LD_LIBRARY_PATH"), *wheels])
        self.environment = {**os.environ, "LD_LIBRARY_PATH": ":".join(folders)}

    def run(self, *words: object, wrapper: tuple[str, ...] = ()) -> subprocess.CompletedProcess[str]:
        command = [*wrapper, self.binary, *map(str, words), "--device", self.device]
        return subprocess.run(command, env=self.environment, capture_output=True, text=True)

    def json(self, *words: object) -> Any:
        result = self.run(*words, "--json")
        if not result.stdout:
            raise RuntimeError(result.stderr.strip() or f"kerf ended with {result.returncode}")
        report = json.loads(result.stdout)
        if "error" in report:
            raise RuntimeError(report["error"])
        return report

    def check(self, *words: object) -> bool:
        title = " ".join(map(str, words))
        try:
            checks = self.json("check", *words)["checks"]
        except RuntimeError as error:
            print(f"FAILED  {title}: {error}")
            return False
        failures = [f"\n  {check['name']}: {check['reason']}" for check in checks if check["result"] != "passed"]
        worst = max((check["deviation"] or 0 for check in checks), default=0)
        print(f"{'FAILED' if failures else 'passed'}  {title}: {len(checks)} checks, within {worst:.1e}", *failures)
        return not failures

    def sanitize(self, tool: str, precision: str) -> bool:
        wrapper = ("compute-sanitizer", "--error-exitcode", "9", "--tool", tool)
        result = self.run("check", "--precision", precision, wrapper=wrapper)
        report = [line for line in result.stdout.splitlines() if line.startswith("=====")]
        shown = report[:30] if result.returncode else report[-1:]
        print(f"{'FAILED' if result.returncode else 'passed'}  {tool} in {precision}:", "\n".join(shown))
        return result.returncode == 0


def median_ms(work: Callable[[], object]) -> float:
    """Over a second of runs, after ten to warm up."""
    times: list[float] = []
    while len(times) < 30 or sum(times[10:]) < 1000:
        start = time.perf_counter()
        work()
        torch.cuda.synchronize()
        times.append((time.perf_counter() - start) * 1000)
    return statistics.median(times[10:])


def error_of(actual: Tensor, expected: Tensor) -> float:
    return float((actual - expected).abs().max() / expected.abs().max())


def in_precision(model: nn.Module, precision: str) -> nn.Module:
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = precision == "tf32"
    return copy.deepcopy(model).to(TORCH_TYPES[precision])


def measure_torch(model: nn.Module, x: Tensor, precision: str, expected: Tensor) -> Measurement:
    """Eager, with cuDNN's autotuner, and for images in the layout that is faster at this precision."""
    layout = torch.channels_last if x.dim() == 4 and precision != "fp32" else torch.contiguous_format
    model = in_precision(model, precision).to(memory_format=layout)

    def upload() -> Tensor:
        return x.cuda().to(TORCH_TYPES[precision] if x.is_floating_point() else x.dtype, memory_format=layout)

    def whole() -> Tensor:
        return model(upload()).float().cpu()

    resident = upload()
    return Measurement(median_ms(whole), median_ms(lambda: model(resident)), error_of(whole(), expected))


def measure_kerf(kerf: Kerf, net: Path, x: Tensor, precision: str, expected: Tensor) -> Measurement:
    inputs, outputs = net.parent / "inputs", net.parent / "outputs"
    inputs.mkdir(exist_ok=True)
    numpy.save(inputs / "x.npy", x.numpy())
    options = (net, "--inputs", inputs, "--precision", precision)
    profile = kerf.json("profile", *options)
    kerf.json("run", *options, "--outputs", outputs)
    copies = sum(step["ms"] for step in profile["steps"] if step["kind"] == "copy")
    error = error_of(torch.from_numpy(numpy.load(outputs / "y.npy")), expected)
    return Measurement(profile["total_ms"], profile["total_ms"] - copies, error)


def export(name: str, folder: Path) -> tuple[nn.Module, Path]:
    make_model, make_input = MODELS[name]
    torch.manual_seed(0)
    model, net = make_model().eval(), folder / f"{name}.onnx"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        names = {"input_names": ["x"], "output_names": ["y"], "dynamic_axes": {"x": {0: "batch"}}}
        torch.onnx.export(model, (make_input(2),), net, opset_version=17, dynamo=False, **names)
    return model.cuda(), net


def compare_with_torch(kerf: Kerf, options: argparse.Namespace, folder: Path) -> list[dict[str, Any]]:
    torch.backends.cudnn.benchmark = True
    rows = []
    print(
        "\nnet       batch precision | host to host: Kerf, PyTorch | on the GPU: Kerf, PyTorch | error: Kerf, PyTorch"
    )
    for name in options.models:
        model, net = export(name, folder)
        for batch in options.batches:
            x = MODELS[name][1](batch)
            for precision in options.precisions:
                with torch.inference_mode():
                    expected = in_precision(model, "fp32")(x.cuda()).cpu()
                    peer = measure_torch(model, x, precision, expected)
                ours = measure_kerf(kerf, net, x, precision, expected)
                passed = ours.error <= max(3 * peer.error, 1e-4)
                print(
                    f"{name:9} {batch:5} {precision:9} |"
                    f" {ours.total_ms:7.2f} {peer.total_ms:7.2f} ms {peer.total_ms / ours.total_ms:5.2f}x    |"
                    f" {ours.device_ms:7.2f} {peer.device_ms:7.2f} ms {peer.device_ms / ours.device_ms:5.2f}x |"
                    f" {ours.error:.1e} {peer.error:.1e}{'' if passed else ' FAILED'}"
                )
                case = {"net": name, "batch": batch, "precision": precision, "passed": passed}
                rows.append({**case, "kerf": asdict(ours), "torch": asdict(peer)})
    return rows


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nets", nargs="*", type=Path, help="nets to compare with cpu, on an inputs/ beside them if any")
    parser.add_argument("--kerf", default="kerf", help="the program (default: kerf on the PATH)")
    parser.add_argument("--gpu", type=int, default=0)
    parser.add_argument("--precisions", nargs="+", choices=TORCH_TYPES, default=list(TORCH_TYPES))
    parser.add_argument("--batches", nargs="+", type=int, default=[1, 64])
    parser.add_argument("--models", nargs="*", choices=MODELS, default=list(MODELS), help="the nets to time")
    parser.add_argument("--sanitize", action="store_true", help="also run the kernels under compute-sanitizer")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the generated nets and times.json")
    options = parser.parse_args()
    if options.gpu >= torch.cuda.device_count():
        parser.exit(1, f"PyTorch finds no GPU {options.gpu}\n")
    torch.cuda.set_device(options.gpu)
    kerf = Kerf(options.kerf, f"cuda:{options.gpu}")
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, cuDNN {torch.backends.cudnn.version()}")

    with ThreadPoolExecutor(4) as pool:
        checks = [pool.submit(kerf.check, "--precision", precision) for precision in options.precisions]
        for net in options.nets:
            inputs = (net if net.is_dir() else net.parent) / "inputs"
            checks.append(pool.submit(kerf.check, net, *(("--inputs", inputs) if inputs.is_dir() else ())))
        for tool in ("memcheck", "racecheck", "synccheck") if options.sanitize else ():
            checks += [pool.submit(kerf.sanitize, tool, precision) for precision in ("fp32", "fp16")]
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        rows = compare_with_torch(kerf, options, folder)
        (folder / "times.json").write_text(json.dumps(rows, indent=1))
    return 0 if all(check.result() for check in checks) and all(row["passed"] for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
