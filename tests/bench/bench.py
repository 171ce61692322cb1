#!/usr/bin/env python3
"""Times Kerf, and prints Markdown tables. `packaging/setup.sh bench` builds what it needs and runs it.

    features    every feature, as "command line / window", on a small net and on generated ones of usual size, of ten
                times the ops and of ten times the weights
    layouts     the picture of 10,000 and 100,000 ops, in shapes that are hard to draw
    frames      panning and zooming
    huge        opening and saving 5 GB; it needs 14 GB of disk
    cut         SSA, shapes and the cut beside Caffe2
    optimizer   beside onnxsim and onnxslim
    runs        a run on dnnl beside Caffe2, ONNX Runtime and OpenVINO
    netron      file to picture beside Netron; it needs Chromium

With no part named, it runs `features` and, where the peers are installed, each comparison on a few nets.
Times are in milliseconds.
"""

from __future__ import annotations

import importlib
import os
import shutil
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[2] / "tools"))

from common import PEERS, SHARED, Net, model_in, parser_for

# The module of each part is imported only when it runs, since most need the peers' packages.
PARTS = {
    "features": ("features", "time_features"),
    "layouts": ("pictures", "time_layouts"),
    "frames": ("pictures", "time_frames"),
    "huge": ("huge_onnx", "time_huge_models"),
    "cut": ("cuts", "compare_with_caffe2"),
    "optimizer": ("optimizer", "compare_with_simplifiers"),
    "runs": ("runs", "compare_with_runtimes"),
    "netron": ("pictures", "compare_with_netron"),
}
BRIEF_COMPARISONS = {
    "cut": "densenet|lstm",
    "optimizer": "distilbert|ppocr",
    "runs": "resnet50",
    "netron": "^resnet50$",
}


def main() -> int:
    peer_python = PEERS / "onnx/bin/python"
    if peer_python.exists() and Path(sys.executable) != peer_python:
        os.execv(peer_python, [str(peer_python), *sys.argv])

    parser = parser_for(__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--features", default=".*", metavar="REGEX", help="only these, as in 'open|pin'")
    parser.add_argument("--nets", default="", metavar="REGEX", help="only the nets whose names hold this")
    parser.add_argument("--net", nargs="+", action="append", metavar="MODEL [SHAPES]", help="time this net instead")
    parser.add_argument("--interface", choices=["cli", "window"], help="only this one")
    parser.add_argument("--repeats", type=int, default=1, help="keep the best of so many runs")
    parser.add_argument("--cpu-time", action="store_true", help="features: show CPU time, for a busy machine")
    parser.add_argument("--threads", type=int, default=2, help="runs: for every runtime")
    parser.add_argument("--precision", default="fp32", help="runs: Kerf's; the peers always use fp32")
    parser.add_argument("--minilm", type=Path, help="runs, optimizer: onnx/model.onnx of Xenova/all-MiniLM-L6-v2")
    options = parser.parse_intermixed_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")
    options.net = [
        Net("/".join(Path(path).parts[-2:]), model_in(Path(path)), *shapes) for path, *shapes in options.net or []
    ]
    options.failures = []

    parts = dict.fromkeys(options.parts or ["features"], options.nets)
    is_filtered = options.parts or options.net or options.nets or options.features != ".*"
    if not is_filtered and peer_python.exists() and (PEERS / "cut_oracle").exists() and SHARED.exists():
        parts |= {
            part: nets for part, nets in BRIEF_COMPARISONS.items() if part != "netron" or shutil.which("chromium")
        }
    for part, nets in parts.items():
        module, function = PARTS[part]
        with tempfile.TemporaryDirectory() as scratch:
            options.nets, options.scratch = nets, Path(scratch)
            getattr(importlib.import_module(module), function)(options)
    for failure in options.failures:
        print("FAILED:", failure, file=sys.stderr)
    return int(bool(options.failures))


if __name__ == "__main__":
    sys.exit(main())
