#!/usr/bin/env python3
"""Checks Kerf's cuts against real Caffe2 and ONNX Runtime, on the nets in ../shared.

    tools/check_cuts.py groups [NAME...]   backend groups against those of Caffe2's own cut
    tools/check_cuts.py parts [NAME...]    exported parts, chained in their own runtime, against the whole net
    tools/check_cuts.py speed [NAME...]    SSA, shapes and cut against Caffe2's time for them
    tools/check_cuts.py tune [NAME...]     tuned plans against the greedy cut and each single device

Needs the peers that ../shared/peers/install.sh sets up.
"""

import argparse
import collections
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
SHARED = Path(os.environ.get("KERF_SHARED", ROOT.parent / "shared"))
PEERS = Path(os.environ.get("PEERS", Path.home() / ".cache/kerf-peers"))
MAX_BATCH, MAX_SEQ = "128", "20"
MOST_PARTS = 40


def output_of(*command: Any) -> str:
    result = subprocess.run([str(word) for word in command], capture_output=True, text=True)
    if result.returncode != 0:
        raise RuntimeError(result.stdout[-2000:].strip() or result.stderr[-400:].strip())
    return result.stdout


def kerf(*arguments: Any) -> Any:
    return json.loads(output_of(ROOT / "build/bin/kerf", *arguments, "--json"))


def type_counts(model: Path) -> list[tuple[str, int]]:
    return collections.Counter(node["type"] for node in kerf("inspect", model)["nodes"]).most_common()


class Net:
    def __init__(self, folder: Path) -> None:
        self.name = folder.name
        self.onnx = next(folder.glob("*.onnx"), None)
        self.path = self.onnx or folder
        self.shapes = (folder / "inputs.txt").read_text().split("\n")[0]

    def oracle(self, blocked: str) -> Any:
        files = [path for path in self.path.iterdir() if path.suffix in (".pb", ".pbtxt", ".model")]
        net = next(path for path in files if "init" not in path.name)
        init = next((path for path in files if "init" in path.name), "-")
        return json.loads(output_of(PEERS / "cut_oracle", net, init, MAX_BATCH, MAX_SEQ, blocked or "-", self.shapes))

    def cut(self, blocked: str, *more: str) -> Any:
        bounds = ("--max-batch", MAX_BATCH, "--max-seq", MAX_SEQ, "--shapes", self.shapes)
        return kerf("partition", self.path, "--target", "any", "--block", blocked or ",", *bounds, *more)


def check_groups(net: Net, _: argparse.Namespace) -> str:
    types = [name for name, _ in type_counts(net.path)]
    blocked_sets = dict.fromkeys(
        ",".join(chosen) for chosen in ([], types[:1], types[1:2], types[-1:], types[::2], types[1::3])
    )
    whole = net.oracle("")
    if sum(map(len, whole["groups"])) < whole["ops"]:
        return "not compared, as Caffe2's cut loses ops of this net"
    compared = 0
    for blocked in blocked_sets:
        cut = net.cut(blocked)
        if any("which a nested net holds" in fallback["reason"] for fallback in cut["fallbacks"]):
            continue  # Caffe2 does not look inside nested nets.
        compared += 1
        ours = [group["ops"] for group in cut["groups"] if group["offloaded"]]
        theirs = net.oracle(blocked)["groups"]
        if sorted(ours) != sorted(theirs):
            raise RuntimeError(f"blocking {blocked}: {len(ours)} groups, unlike Caffe2's {len(theirs)}")
    return f"equal for {compared} blocked sets"


def check_parts(net: Net, options: argparse.Namespace) -> str:
    python = PEERS / ("onnx" if net.onnx else "caffe2") / "bin/python"
    with tempfile.TemporaryDirectory() as scratch:
        reference = (options.references or Path(scratch)) / net.name
        if not reference.exists():
            output_of(python, SHARED / "peers/reference.py", net.path, reference)
        model = reference / "model" if (reference / "model").exists() else net.path
        counts = type_counts(model)
        total = sum(count for _, count in counts)
        if total <= MOST_PARTS:
            blocks = ["--block-pos", ",".join(map(str, range(1, total, 2))) or ","]
        else:
            blocked = next((name for name, count in counts if 2 * count < MOST_PARTS), ",")
            blocks = ["--block", blocked, "--block-pos", str(total // 2)]
        exports = [Path(scratch) / "cut"]
        placed = exports[0] / ("placed.onnx" if net.onnx else "placed")
        cut = kerf("partition", model, "--shapes", net.shapes, *blocks, "-o", exports[0], "--save-placed", placed)
        report = f"{len(cut['groups'])} groups"
        # Without shapes, so that the parts get symbolic or unknown ones.
        working = sum(node["bytes"] != 0 for node in kerf("inspect", model)["nodes"])
        if working > 1:
            exports.append(Path(scratch) / "split")
            report += f" and {len(kerf('split', model, '--parts', min(working, 3), '-o', exports[1])['groups'])} stages"
        output_of(python, ROOT / "tools/run_parts.py", reference, *exports)
    return report + " give the net's outputs"


def check_speed(net: Net, _: argparse.Namespace) -> str:
    ours = statistics.median(sum(net.cut("Relu")["timings_ms"].values()) for _ in range(5))
    theirs = statistics.median(sum(net.oracle("Relu")["ms"].values()) for _ in range(3))
    recut = statistics.median(net.cut("Relu", "--pin", "1=cpu")["timings_ms"]["recut"] for _ in range(5))
    return f"Kerf {ours:.1f} ms, Caffe2 {theirs:.1f} ms: {theirs / ours:.1f}x; a pin recuts in {recut:.1f} ms"


def check_tune(net: Net, options: argparse.Namespace) -> str:
    tuned, *others = kerf("tune", net.path, "--shapes", net.shapes, "--devices", options.devices)["trials"]
    error = tuned["predicted_ms"] / tuned["measured_ms"] - 1
    rivals = ", ".join(f"{trial['name']} {trial['measured_ms']:.3f}" for trial in others)
    return f"{tuned['groups']} groups, {tuned['measured_ms']:.3f} ms, predicted {error:+.1%}; {rivals}"


def main() -> int:
    checks = {"groups": check_groups, "parts": check_parts, "speed": check_speed, "tune": check_tune}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("check", choices=checks)
    parser.add_argument("names", nargs="*", help="folder names of nets (default: all that can run)")
    parser.add_argument("--references", type=Path, help="keep and reuse the answers of reference.py here")
    parser.add_argument("--devices", default="cpu,dnnl")
    options = parser.parse_intermixed_args()

    nets = [Net(path.parent) for path in sorted(SHARED.rglob("inputs.txt"))]
    failures = 0
    for net in nets:
        if (options.names and net.name not in options.names) or (net.onnx and options.check in ("groups", "speed")):
            continue
        try:
            print(f"{net.name}: {checks[options.check](net, options)}", flush=True)
        except RuntimeError as error:
            print(f"{net.name}: FAILED: {error}", flush=True)
            failures += 1
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
