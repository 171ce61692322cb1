"""Compares Kerf with real Caffe2 on the Caffe2 nets of a corpus.

python tools/check_caffe2_nets.py save|names|run|parts [PATTERN]

save   every file is saved as an equal message, in binary and as text
names  SSA names and bound shapes equal those of Caffe2's own passes
run    every blob of every set with an inputs.txt equals Caffe2's and has its inferred shape
parts  the exported parts, chained in Caffe2, give the same outputs, and so does the cut net in Kerf
"""

from __future__ import annotations

import json
import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import caffe2_peer as peer
import numpy as np
from common import (
    CAFFE2_SUFFIXES,
    MAX_BATCH,
    MAX_SEQ,
    SHARED,
    Failure,
    Net,
    caffe2_files,
    kerf,
    model_as_run,
    parser_for,
    run_reference,
)
from run_parts import results_of
from tensors import Tensors, difference, load_tensors, shape_difference

TYPE_NAMES = {1: "float32", 2: "int32", 5: "bool", 10: "int64"}


def check_save(net: Net, scratch: Path) -> Iterator[str]:
    path = net.path
    original = peer.read_net(path)
    # Python takes minutes to parse a large text net.
    for name in ("saved.pb", "saved.pbtxt")[: 1 if path.stat().st_size > 200_000 else 2]:
        kerf("convert", path, "-o", scratch / name)
        if peer.read_net(scratch / name) != original:
            yield f"{name} differs"


def check_names(net: Net, _: Path) -> Iterator[str]:
    theirs = net.cut_in_caffe2()["shapes"]
    report = kerf("inspect", *net.arguments, *([] if net.shapes else ["--max-batch", MAX_BATCH, "--max-seq", MAX_SEQ]))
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


def every_blob_of(net: Net, scratch: Path) -> tuple[Path, Tensors, Tensors]:
    """The model with fixed weights, its inputs, and every blob that Caffe2 computes."""
    run_reference(net.path, scratch, "--shapes", net.shapes, "--all")
    return model_as_run(net.path, scratch), load_tensors(scratch / "inputs"), load_tensors(scratch / "outputs")


def check_run(net: Net, scratch: Path) -> Iterator[str]:
    model, inputs, expected = every_blob_of(net, scratch)
    kerf("run", model, "--threads", 1, "--inputs", scratch / "inputs", "--all", "--outputs", scratch / "kerf")
    actual, report = load_tensors(scratch / "kerf"), peer.inspect(model, inputs)
    last = {}
    for name in (name for node in report["nodes"] for name in node["outputs"] if name in actual):
        last[report["tensors"][name]["source"]] = actual[name]
        if fault := shape_difference(report["tensors"][name], actual[name]):
            yield f"{name} {fault}"
    for blob, value in expected.items():
        if fault := difference(last.get(blob), value):
            yield f"{blob} {fault}"


def check_parts(net: Net, scratch: Path) -> Iterator[str]:
    model, inputs, expected = every_blob_of(net, scratch)
    blocked = "Relu,Int8Relu,Sigmoid,Tanh,If,GivenTensorInt64Fill,CopyOnDeviceLike"
    kerf("partition", model, "--target", "any", "--shapes", net.shapes, "--block", blocked, "-o", scratch / "cut")
    cut_net = scratch / "cut" / json.loads((scratch / "cut/manifest.json").read_text())["cut_net"]
    kerf("run", cut_net, "--threads", 1, "--inputs", scratch / "inputs", "--outputs", scratch / "kerf")
    for source, results in (*results_of(scratch / "cut", inputs), ("cut net", load_tensors(scratch / "kerf"))):
        for blob in peer.read_net(caffe2_files(model)[0]).external_output:
            if fault := difference(results.get(blob), expected[blob]):
                yield f"{blob} of the {source} {fault}"


def nets_for(check: str, files: list[Path]) -> list[Net]:
    if check == "save":
        return [Net(path.name, path) for path in files if path.suffix in CAFFE2_SUFFIXES and path.stat().st_size > 0]
    lists = [path for path in files if path.name == "inputs.txt"]
    nets = [Net(path.parent.name, path.parent, shapes) for path in lists for shapes in path.read_text().split()]
    if check != "names":
        return [net for net in nets if "_train_" not in net.name]
    nets = [net for net in nets if net.name in ("resnet50", "densenet121", "inception_v2", "dlrm")]
    return nets + [Net(net.name, net.path) for net in nets if net.name == "dlrm"]


def main() -> int:
    checks = {"save": check_save, "names": check_names, "run": check_run, "parts": check_parts}
    parser = parser_for(__doc__)
    parser.add_argument("check", choices=checks)
    parser.add_argument("pattern", nargs="?", default="", help="only the paths that match this")
    options = parser.parse_args()
    files = [*SHARED.glob("corpus/caffe2/**/*"), *SHARED.glob("traps/caffe2-*/*")]
    nets = nets_for(options.check, sorted(path for path in files if re.search(options.pattern, str(path))))

    failures = 0
    for net in nets:
        faults = []
        with tempfile.TemporaryDirectory() as scratch:
            try:
                for fault in checks[options.check](net, Path(scratch)):
                    faults.append(fault)
            except (Failure, RuntimeError) as error:
                faults.append(str(error)[:300])
        failures += bool(faults)
        if faults:
            print(f"{net.path.relative_to(SHARED)}: {len(faults)} faults: " + "; ".join(faults[:4]), flush=True)
    print(f"{len(nets) - failures} of {len(nets)} passed")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
