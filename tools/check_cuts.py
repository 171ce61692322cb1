#!/usr/bin/env python3
"""Checks Kerf's cuts against real Caffe2 and ONNX Runtime, on the nets in ../shared.

    tools/check_cuts.py groups [NAME...]   backend groups against those of Caffe2's own cut
    tools/check_cuts.py parts [NAME...]    exported parts, chained in their own runtime, against the whole net
    tools/check_cuts.py tune [NAME...]     tuned plans against the greedy cut and each single device

Needs the peers that ../shared/peers/install.sh sets up.
"""

import argparse
import collections
import sys
import tempfile
from pathlib import Path

from common import (
    ROOT,
    Failure,
    Net,
    kerf,
    model_as_run,
    output_of,
    parser_for,
    peer_python,
    run_reference,
    runnable_nets,
)

MOST_PARTS = 40


def type_counts(model: Path) -> list[tuple[str, int]]:
    return collections.Counter(node["type"] for node in kerf("inspect", model)["nodes"]).most_common()


def check_groups(net: Net, _: argparse.Namespace) -> str:
    types = [name for name, _ in type_counts(net.path)]
    blocked_sets = dict.fromkeys(
        ",".join(chosen) for chosen in ([], types[:1], types[1:2], types[-1:], types[::2], types[1::3])
    )
    whole = net.cut_in_caffe2()
    if sum(map(len, whole["groups"])) < whole["ops"]:
        return "not compared, as Caffe2's cut loses ops of this net"
    compared = 0
    for blocked in blocked_sets:
        cut = net.cut_in_kerf(blocked)
        if any("which a nested net holds" in fallback["reason"] for fallback in cut["fallbacks"]):
            continue  # Caffe2 does not look inside nested nets.
        compared += 1
        ours = [group["ops"] for group in cut["groups"] if group["offloaded"]]
        theirs = net.cut_in_caffe2(blocked)["groups"]
        if sorted(ours) != sorted(theirs):
            raise Failure(f"blocking {blocked}: {len(ours)} groups, unlike Caffe2's {len(theirs)}")
    return f"equal for {compared} blocked sets"


def check_parts(net: Net, options: argparse.Namespace) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        reference = (options.references or Path(scratch)) / net.name
        if not reference.exists():
            run_reference(net.path, reference)
        model = model_as_run(net.path, reference)
        counts = type_counts(model)
        total = sum(count for _, count in counts)
        if total <= MOST_PARTS:
            blocks = ["--block-pos", ",".join(map(str, range(1, total, 2))) or ","]
        else:
            blocked = next((name for name, count in counts if 2 * count < MOST_PARTS), ",")
            blocks = ["--block", blocked, "--block-pos", str(total // 2)]
        exports = [Path(scratch) / "cut"]
        placed = exports[0] / ("placed.onnx" if net.is_onnx else "placed")
        try:
            cut = kerf("partition", model, "--shapes", net.shapes, *blocks, "-o", exports[0], "--save-placed", placed)
        except Failure as failure:
            if "is not known, so it cannot be an" in str(failure) and kerf("inspect", model)["unknown_ops"]:
                return "refused, since the cut follows an unknown op"
            raise
        report = f"{len(cut['groups'])} groups"
        # Without shapes, so that the parts get symbolic or unknown ones.
        working = sum(node["bytes"] != 0 for node in kerf("inspect", model)["nodes"])
        if working > 1:
            exports.append(Path(scratch) / "split")
            report += f" and {len(kerf('split', model, '--parts', min(working, 3), '-o', exports[1])['groups'])} stages"
        output_of(peer_python(net.path), ROOT / "tools/run_parts.py", reference, *exports)
    return report + " give the net's outputs"


def check_tune(net: Net, options: argparse.Namespace) -> str:
    tuned, *others = kerf("tune", *net.arguments, "--devices", options.devices)["trials"]
    error = tuned["predicted_ms"] / tuned["measured_ms"] - 1
    rivals = ", ".join(f"{trial['name']} {trial['measured_ms']:.3f}" for trial in others)
    return f"{tuned['groups']} groups, {tuned['measured_ms']:.3f} ms, predicted {error:+.1%}; {rivals}"


def main() -> int:
    checks = {"groups": check_groups, "parts": check_parts, "tune": check_tune}
    parser = parser_for(__doc__)
    parser.add_argument("check", choices=checks)
    parser.add_argument("names", nargs="*", help="folder names of nets (default: all that can run)")
    parser.add_argument("--references", type=Path, help="keep and reuse the answers of reference.py here")
    parser.add_argument("--devices", default="cpu,dnnl")
    options = parser.parse_intermixed_args()

    failures = 0
    for net in runnable_nets():
        if (options.names and net.name not in options.names) or (net.is_onnx and options.check == "groups"):
            continue
        try:
            print(f"{net.name}: {checks[options.check](net, options)}", flush=True)
        except Failure as error:
            print(f"{net.name}: FAILED: {error}", flush=True)
            failures += 1
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
