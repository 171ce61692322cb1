"""Where Kerf, the real nets and the peers are, and how the scripts call them. It needs only the standard library."""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
BINARIES = Path(os.environ.get("KERF_BINARIES", ROOT / "build/bin"))
SHARED = Path(os.environ.get("KERF_SHARED", ROOT.parent / "shared"))
PEERS = Path(os.environ.get("PEERS", Path.home() / ".cache/kerf-peers"))
CAFFE2_SUFFIXES = (".pb", ".pbtxt", ".prototxt", ".model")
MAX_BATCH, MAX_SEQ = 128, 20

# Both runtimes report usage by default, so import them only after this module. OpenVINO does without that package.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]


class Failure(Exception):
    """A check failed, or a program exited with an error message."""


class Crash(Failure):
    """A signal ended a program."""


def parser_for(description: str | None) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)


def output_of(*command: object) -> str:
    result = subprocess.run([str(word) for word in command], capture_output=True, text=True, errors="replace")
    if result.returncode < 0:
        raise Crash(f"{command[0]} ended with signal {-result.returncode}")
    if result.returncode > 0:
        raise Failure(result.stdout[-2000:].strip() or result.stderr.strip().split("\n")[-1][:400])
    return result.stdout


def kerf(*arguments: object) -> Any:
    return json.loads(output_of(BINARIES / "kerf", *arguments, "--json"))


def peer_python(model: Path) -> Path:
    """The Python that has the model's own runtime. A Caffe2 model is a folder."""
    return PEERS / ("caffe2" if model.is_dir() else "onnx") / "bin/python"


def run_reference(model: Path, out: Path, *options: object, threads: int = 1) -> str:
    """Runs a model in its own runtime, which saves inputs/, outputs/ and, if it fixed the weights, model/ in `out`."""
    return output_of(peer_python(model), SHARED / "peers/reference.py", model, out, "--threads", threads, *options)


def model_in(folder: Path) -> Path:
    return next(folder.glob("*.onnx"), folder)


def model_as_run(model: Path, reference: Path) -> Path:
    """The copy with fixed weights that run_reference() saved, if it saved one."""
    return model_in(reference / "model") if (reference / "model").exists() else model


def caffe2_files(folder: Path) -> tuple[Path, Path | None]:
    """The net, and its init net."""
    files = [path for path in folder.iterdir() if path.suffix in CAFFE2_SUFFIXES]
    return next(p for p in files if "init" not in p.name), next((p for p in files if "init" in p.name), None)


@dataclass
class Net:
    name: str
    path: Path
    shapes: str = ""

    @staticmethod
    def in_folder(folder: Path) -> Net:
        return Net(folder.name, model_in(folder), (folder / "inputs.txt").read_text().split("\n")[0])

    @property
    def is_onnx(self) -> bool:
        return self.path.suffix == ".onnx"

    @property
    def arguments(self) -> list[object]:
        return [self.path, "--shapes", self.shapes] if self.shapes else [self.path]

    def cut_in_caffe2(self, blocked: str = "") -> Any:
        net, init = caffe2_files(self.path)
        words = [net, init or "-", MAX_BATCH, MAX_SEQ, blocked or "-", *filter(None, [self.shapes])]
        return json.loads(output_of(PEERS / "cut_oracle", *words))

    def cut_in_kerf(self, blocked: str = "") -> Any:
        """With the options of cut_in_caffe2()."""
        bounds = ("--max-batch", MAX_BATCH, "--max-seq", MAX_SEQ)
        return kerf("partition", *self.arguments, "--target", "any", "--block", blocked or ",", *bounds)


def runnable_nets() -> list[Net]:
    """Those of the corpus and the traps that come with input shapes."""
    return [Net.in_folder(path.parent) for path in sorted(SHARED.rglob("inputs.txt"))]
