"""Times each feature through the command line and through the window."""

from __future__ import annotations

import argparse
import re
import shutil
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path

from common import ROOT, Failure, Net, kerf
from generated_nets import write_caffe2, write_onnx
from measure import Cost, best_of, in_window, number, on_command_line, print_header, print_row

USUAL_OPS, USUAL_BYTES = 1000, 25_000_000
SIZES = {"usual": (1, 1), "ops": (10, 1), "weights": (1, 10)}
# Every block of a generated net has one of these, so the number of groups grows with the net.
CUT = ("--target", "dnnl", "--block", "Softmax,Sigmoid")


class Subject:
    """A net, and the files that some features need beside it. They are made when first asked for."""

    def __init__(self, make: Callable[[], Net], folder: Path) -> None:
        self.make, self.folder = make, folder

    @cached_property
    def net(self) -> Net:
        return self.make()

    @property
    def out(self) -> Path:
        return self.folder / "out"

    @property
    def out_net(self) -> Path:
        return self.out / ("net.onnx" if self.net.is_onnx else "predict_net.pb")

    @cached_property
    def middle_tensor(self) -> str:
        nodes = kerf("inspect", *self.net.arguments)["nodes"]
        return nodes[len(nodes) // 2]["outputs"][0]

    @cached_property
    def optimized(self) -> Path:
        path = self.folder / "optimized" / self.out_net.name
        kerf("optimize", *self.net.arguments, "--no-verify", "-o", path)
        return path

    @cached_property
    def profile(self) -> Path:
        kerf("profile", *self.net.arguments, "--runs", 1, "-o", self.folder / "net.kprofile")
        return self.folder / "net.kprofile"


Words = Callable[[Subject], list[object]]
# For each feature, what follows `kerf` and what follows `view_bench`. The net goes after the first word.
FEATURES: dict[str, tuple[Words | None, Words]] = {
    "open": (lambda s: ["inspect"], lambda s: ["open"]),
    "render": (lambda s: ["render", "-o", s.out / "net.svg"], lambda s: ["render", "--file", s.out / "net.svg"]),
    "search": (None, lambda s: ["search"]),
    "partition": (lambda s: ["partition", *CUT], lambda s: ["partition", *CUT]),
    "pin": (lambda s: ["partition", *CUT, "--pin", "1=cpu"], lambda s: ["pin", *CUT]),
    "export": (lambda s: ["partition", *CUT, "-o", s.out], lambda s: ["export", *CUT, "--file", s.out]),
    "tune": (lambda s: ["tune", "--devices", "cpu,dnnl"], lambda s: ["tune"]),
    "split": (lambda s: ["split", "--parts", 4], lambda s: ["split"]),
    "optimize": (lambda s: ["optimize", "-o", s.out_net], lambda s: ["optimize"]),
    "convert": (lambda s: ["convert", "-o", s.out / "n.onnx"], lambda s: ["convert", "--file", s.out / "n.onnx"]),
    "save": (lambda s: ["convert", "-o", s.out_net], lambda s: ["save", "--file", s.out_net]),
    "extract": (
        lambda s: ["extract", "--to", s.middle_tensor, "-o", s.out_net],
        lambda s: ["extract", "--file", s.out_net],
    ),
    "diff": (lambda s: ["diff", s.optimized], lambda s: ["diff", "--file", s.optimized]),
    "run": (lambda s: ["run", "--outputs", s.out], lambda s: ["run", "--target", "dnnl"]),
    "profile": (lambda s: ["profile"], lambda s: ["profile", "--target", "dnnl"]),
    "import": (lambda s: ["profile", "--from", s.profile], lambda s: ["import", "--file", s.profile]),
}


def cost_of(feature: str, subject: Subject, interface: int, options: argparse.Namespace) -> Cost | None:
    """None where there is no such job. Interface 0 is the command line, and 1 the window."""
    words = FEATURES[feature][interface]
    is_wanted = options.interface in (None, ("cli", "window")[interface])
    if not words or not is_wanted or (feature == "convert" and subject.net.is_onnx):
        return None

    def once() -> Cost:
        shutil.rmtree(subject.out, ignore_errors=True)
        subject.out.mkdir(parents=True)
        command, *rest = words(subject)
        net = [subject.net.path] if (feature, interface) == ("save", 0) else subject.net.arguments
        return (on_command_line, in_window)[interface](command, *net, *rest)

    try:
        return best_of(options.repeats, once)
    except Failure as failure:
        options.failures.append(f"{feature} of {subject.net.name}: {failure}")
        return None


def print_table(title: str, subjects: dict[str, Subject], options: argparse.Namespace) -> None:
    """A subject whose name starts with "10" also gets its growth over the one named "Usual"."""
    if not subjects:
        return
    print_header(title, "Feature", *subjects, "Peak MB", "Stall")
    for feature in (name for name in FEATURES if re.fullmatch(options.features, name)):
        costs = {name: [cost_of(feature, each, i, options) for i in (0, 1)] for name, each in subjects.items()}
        times = {
            name: [(cost.cpu_ms if options.cpu_time else cost.ms) if cost else None for cost in pair]
            for name, pair in costs.items()
        }
        cells = []
        for name, pair in times.items():
            bases = times.get("Usual", [None] * 2) if name.startswith("10") else [None] * 2
            growths = [f" ({time / base:.1f}x)" if time and base else "" for time, base in zip(pair, bases)]
            cells.append(" / ".join(number(time) + growth for time, growth in zip(pair, growths)))
        measured = [list(filter(None, side)) for side in zip(*costs.values())]
        peaks = " / ".join(number(max((cost.peak_mb for cost in side), default=None)) for side in measured)
        if any(measured):
            print_row(feature, *cells, peaks, max((cost.stall_ms for cost in measured[1]), default=None))


def time_features(options: argparse.Namespace) -> None:
    if options.net:
        given = [Subject(partial(lambda net: net, net), options.scratch / str(i)) for i, net in enumerate(options.net)]
        return print_table("Given nets", {subject.net.name: subject for subject in given}, options)
    sample = ROOT / "resources/samples/keyword_spotter"
    for title, write in (("Caffe2", write_caffe2), ("ONNX", write_onnx)):
        makers: dict[str, tuple[str, Callable[[], Net]]] = {}
        if title == "Caffe2":
            makers["Small"] = "small", partial(Net, "small", sample)
        for size, (ops, weights) in SIZES.items():
            name = f"{title.lower()}-{size}"
            make = partial(write, options.scratch / name, ops * USUAL_OPS, weights * USUAL_BYTES)
            makers["Usual" if size == "usual" else f"10x {size}"] = name, make
        chosen = {column: maker for column, maker in makers.items() if re.search(options.nets, maker[0])}
        subjects = {column: Subject(make, options.scratch / f"{name}-files") for column, (name, make) in chosen.items()}
        print_table(title, subjects, options)
