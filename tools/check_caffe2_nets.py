"""Compares Kerf with real Caffe2 on the Caffe2 nets of a corpus.

python tools/check_caffe2_nets.py save|names|run|parts [PATTERN] [--shared DIR] [--oracle FILE]

save   every file is saved as an equal message, in binary and as text
names  SSA names and bound shapes equal those of Caffe2's own passes
run    every blob of every set with an inputs.txt equals Caffe2's and has its inferred shape
parts  the exported parts, chained in Caffe2, give the same outputs, and so does the cut net in Kerf
"""

from __future__ import annotations

import argparse
import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import caffe2_peer as peer
import numpy as np

NET_SUFFIXES = (".pb", ".pbtxt", ".prototxt", ".model")
TYPE_NAMES = {1: "float32", 2: "int32", 5: "bool", 10: "int64"}
TOLERANCE = 1e-3


def nets_in(folder: Path) -> tuple[Path, Path | None]:
    files = [path for path in folder.iterdir() if path.suffix in NET_SUFFIXES]
    return next(p for p in files if "init" not in p.name), next((p for p in files if "init" in p.name), None)


def check_save(path: Path, scratch: Path) -> Iterator[str]:
    original = peer.read_net(path)
    # Python takes minutes to parse a large text net.
    for name in ("saved.pb", "saved.pbtxt")[: 1 if path.stat().st_size > 200_000 else 2]:
        peer.kerf("convert", path, "-o", scratch / name)
        if peer.read_net(scratch / name) != original:
            yield f"{name} differs"


def check_names(folder: Path, oracle: Path, hints: str) -> Iterator[str]:
    net, init = nets_in(folder)
    command = [str(oracle), str(net), str(init or "-"), "128", "20", "-", *([hints] if hints else [])]
    theirs = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["shapes"]
    options = ["--shapes", hints] if hints else ["--max-batch", "128", "--max-seq", "20"]
    report = peer.inspect(folder, {}, *options)
    flattened = {node["inputs"][0] for node in report["nodes"] if node["type"] == "FC"}
    for name, shape in theirs.items():
        ours = report["tensors"].get(name)
        if ours is None:
            yield f"{name} is missing"
            continue
        # Caffe2 reports the input of an FC op as flattened.
        fits = ours["bound"] == shape["dims"] or name in flattened and np.prod(ours["bound"]) == np.prod(shape["dims"])
        if not fits or ours["type"] != TYPE_NAMES[shape["type"]]:
            yield f"{name} is {ours['type']}{ours['bound']}, not {shape}"


def run_reference(folder: Path, hints: str, scratch: Path, script: Path) -> tuple[Path, peer.Tensors, peer.Tensors]:
    """The model with fixed weights, its inputs, and every blob that Caffe2 computes."""
    command = [sys.executable, str(script), str(folder), str(scratch), "--shapes", hints, "--threads", "1", "--all"]
    subprocess.run(command, capture_output=True, check=True)
    model = scratch / "model" if (scratch / "model").exists() else folder
    return model, peer.load_tensors(scratch / "inputs"), peer.load_tensors(scratch / "outputs")


def check_run(folder: Path, hints: str, scratch: Path, script: Path) -> Iterator[str]:
    model, inputs, expected = run_reference(folder, hints, scratch, script)
    peer.kerf("run", model, "--threads", 1, "--inputs", scratch / "inputs", "--all", "--outputs", scratch / "kerf")
    actual, report = peer.load_tensors(scratch / "kerf"), peer.inspect(model, inputs)
    last = {}
    for name in (name for node in report["nodes"] for name in node["outputs"] if name in actual):
        last[report["tensors"][name]["source"]] = actual[name]
        if fault := peer.shape_difference(report["tensors"][name], actual[name]):
            yield f"{name} {fault}"
    for blob, value in expected.items():
        if fault := peer.difference(last[blob], value, TOLERANCE) if blob in last else "is missing":
            yield f"{blob} {fault}"


def check_parts(folder: Path, hints: str, scratch: Path, script: Path) -> Iterator[str]:
    model, inputs, expected = run_reference(folder, hints, scratch, script)
    blocked = "Relu,Int8Relu,Sigmoid,Tanh,If,GivenTensorInt64Fill,CopyOnDeviceLike"
    peer.kerf("partition", model, "--target", "any", "--shapes", hints, "--block", blocked, "-o", scratch / "cut")
    blobs = dict(inputs)
    manifest = json.loads((scratch / "cut/manifest.json").read_text())
    for part in manifest["parts"]:
        nets = [peer.read_net(scratch / "cut" / part["path"] / name) for name in ("init_net.pb", "predict_net.pb")]
        peer.run_in_caffe2(nets, {name: blobs[name] for name in part["inputs"]})
        blobs.update({name: peer.fetch(name, keep_scale=True) for name in part["outputs"]})
    peer.kerf(
        "run",
        scratch / "cut" / manifest["cut_net"],
        "--threads",
        1,
        "--inputs",
        scratch / "inputs",
        "--outputs",
        scratch / "kerf",
    )
    for source, results in (("the parts", blobs), ("the cut net", peer.load_tensors(scratch / "kerf"))):
        for blob in peer.read_net(nets_in(model)[0]).external_output:
            if fault := peer.difference(results[blob], expected[blob], TOLERANCE):
                yield f"{blob} of {source} {fault}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("check", choices=["save", "names", "run", "parts"])
    parser.add_argument("pattern", nargs="?", default="", help="only the paths that match this")
    parser.add_argument("--shared", type=Path, default=peer.ROOT.parent / "shared")
    parser.add_argument("--oracle", type=Path, default=Path.home() / ".cache/kerf-peers/cut_oracle")
    options = parser.parse_args()
    files = [*options.shared.glob("corpus/caffe2/**/*"), *options.shared.glob("traps/caffe2-*/*")]
    files = sorted(path for path in files if re.search(options.pattern, str(path)))
    if options.check == "save":
        cases = [(path, "") for path in files if path.suffix in NET_SUFFIXES and path.stat().st_size > 0]
    else:
        cases = [
            (path.parent, line) for path in files if path.name == "inputs.txt" for line in path.read_text().split()
        ]
        if options.check != "names":
            cases = [case for case in cases if "_train_" not in case[0].name]
        else:
            cases = [case for case in cases if case[0].name in ("resnet50", "densenet121", "inception_v2", "dlrm")]
            cases += [(path, "") for path, _ in cases if path.name == "dlrm"]

    failures = 0
    for path, hints in cases:
        with tempfile.TemporaryDirectory() as scratch:
            checks = {
                "save": check_save(path, Path(scratch)),
                "names": check_names(path, options.oracle, hints),
                "run": check_run(path, hints, Path(scratch), options.shared / "peers/reference.py"),
                "parts": check_parts(path, hints, Path(scratch), options.shared / "peers/reference.py"),
            }
            faults = []
            try:
                for fault in checks[options.check]:
                    faults.append(fault)
            except (peer.Refused, RuntimeError, subprocess.CalledProcessError) as error:
                faults.append(str(error)[:300])
        failures += bool(faults)
        if faults:
            print(f"{path.relative_to(options.shared)}: {len(faults)} faults: " + "; ".join(faults[:4]), flush=True)
    print(f"{len(cases) - failures} of {len(cases)} passed")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
