"""Times SSA, shapes and the cut beside Caffe2's own passes, inside each process and with Relu blocked."""

import argparse

from common import SHARED, Net
from measure import chosen, print_header, print_row

COMPARED = ["zoo/densenet121", "built/lstm_unrolled", "built/resnet50_train_8dev"]


def compare_with_caffe2(options: argparse.Namespace) -> None:
    print_header("The cut beside Caffe2", "Net", "Kerf", "Caffe2", "Ratio")
    for net in chosen([Net.in_folder(SHARED / "corpus/caffe2" / name) for name in COMPARED], options):
        ours = min(sum(net.cut_in_kerf("Relu")["timings_ms"].values()) for _ in range(options.repeats))
        theirs = min(sum(net.cut_in_caffe2("Relu")["ms"].values()) for _ in range(options.repeats))
        print_row(net.name, ours, theirs, theirs / ours)
