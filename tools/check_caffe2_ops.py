"""Runs single ops in Kerf and in real Caffe2: Caffe2's own operator vectors, and our cases from caffe2_cases.py.

python tools/check_caffe2_ops.py [PATTERN]
python tools/check_caffe2_ops.py --record    saves what Caffe2 gives on our cases, for caffe2_values_test
"""

from __future__ import annotations

import io
import json
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from zipfile import ZipFile

import caffe2
import caffe2_peer as peer
import numpy as np
from caffe2.proto import caffe2_pb2
from caffe2_cases import Case, own_cases
from common import ROOT, Crash, Failure, kerf, parser_for
from google.protobuf import text_format
from tensors import Tensors, difference, load_tensors, save_tensors, shape_difference

RECORDED = ROOT / "tests/data/caffe2_op_values.jsonl"
TOLERANCE = 1e-4


def vector_cases() -> Iterator[Case]:
    for path in sorted((Path(caffe2.__file__).parent / "python/serialized_test/data/operator_test").glob("*.zip")):
        with ZipFile(path) as archive:
            op = caffe2_pb2.OperatorDef.FromString(archive.read("op.pb"))
            saved = np.load(io.BytesIO(archive.read("inout.npz")), allow_pickle=True, encoding="bytes")
            inputs = {name: np.asarray(value) for name, value in zip(op.input, saved["inputs"])}
            yield Case(f"{op.type} ({path.stem})", [op], inputs, [np.asarray(value) for value in saved["outputs"]])


def outputs_in_caffe2(case: Case) -> Tensors:
    peer.run_in_caffe2([case.net], case.inputs)
    return {name: value for name in case.ops[-1].output if (value := peer.fetch(name)) is not None}


def as_text(tensors: Tensors) -> dict[str, str]:
    """Each as "float32[2,2] 1 2 3 4", with the fewest digits that give the same bits."""
    texts = {}
    for name, value in tensors.items():
        numbers = (
            re.sub(r"\.0$", "", str(item)) for item in (value.view("uint8") if value.dtype == bool else value).flat
        )
        texts[name] = " ".join([f"{value.dtype}[{','.join(map(str, value.shape))}]", *numbers])
    return texts


def with_single_quotes(net: str) -> str:
    """JSON need not escape those. A quote that is escaped is a byte of a string, and stays."""
    return re.sub(r'(\\.)|"', lambda match: match[1] or "'", net)


def record() -> None:
    lines = []
    for case in own_cases():
        net = text_format.MessageToString(case.net, as_one_line=True, use_short_repeated_primitives=True)
        entry = {
            "name": case.name,
            "net": with_single_quotes(net.replace(' name: ""', "")),
            "inputs": as_text(case.inputs),
            "outputs": as_text(outputs_in_caffe2(case)),
        }
        lines.append(json.dumps(entry, separators=(",", ":")) + "\n")
    RECORDED.write_text("".join(lines))
    print(f"Recorded {len(lines)} cases in {RECORDED}")


def check(case: Case, folder: Path) -> tuple[str, str]:
    """The outcome, and what there is to say about it."""
    op = case.ops[-1]
    model = folder / "net.pb"
    model.write_bytes(case.net.SerializeToString())
    if peer.inspect(model, {})["unknown_ops"]:
        return "unknown op", ""
    if any(value.dtype.kind not in "biuf" for value in case.inputs.values()):
        return "refused", "it has a tensor of strings"
    expected = outputs_in_caffe2(case)
    report = peer.inspect(model, case.inputs)
    inferred = dict(zip(op.output, (report["tensors"][name] for name in report["nodes"][-1]["outputs"])))
    faults = [
        f"{name} {fault}"
        for name, value in expected.items()
        if inferred[name]["dims"] is not None and (fault := shape_difference(inferred[name], value))
    ]
    try:
        kerf(
            "run",
            model,
            "--threads",
            1,
            "--inputs",
            save_tensors(case.inputs, folder / "in"),
            "--outputs",
            folder / "out",
        )
    except Crash:
        raise
    except Failure as refusal:
        if faults:
            return "wrong", "; ".join(faults)
        return ("shapes only", "") if "cannot run it" in str(refusal) else ("refused", str(refusal))
    actual = load_tensors(folder / "out")
    faults += [
        f"{name} {fault}" for name, value in expected.items() if (fault := difference(actual[name], value, TOLERANCE))
    ]
    for name, stored in zip(op.output, case.stored):
        # Vectors come from NumPy references, whose types and shapes may be looser than the op's.
        if name in expected and not np.allclose(actual[name].ravel(), stored.ravel().astype(float), 1e-3, 1e-3, True):
            faults.append(f"{name} differs from the stored output")
    return ("wrong", "; ".join(faults)) if faults else ("passed", "")


def main() -> int:
    parser = parser_for(__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="only the cases whose names match this")
    parser.add_argument("--record", action="store_true", help=f"write {RECORDED.name} and compare nothing")
    arguments = parser.parse_args()
    if arguments.record:
        record()
        return 0
    failed = False
    for title, cases in (("Caffe2's vectors", vector_cases()), ("Our cases", own_cases())):
        counts: Counter[str] = Counter()
        for case in (case for case in cases if re.search(arguments.pattern, case.name)):
            with tempfile.TemporaryDirectory() as folder:
                try:
                    outcome, detail = check(case, Path(folder))
                except Failure as failure:
                    outcome, detail = "wrong", str(failure)
                except RuntimeError as error:
                    outcome, detail = "fails in Caffe2", str(error).splitlines()[0][:200]
            counts[outcome] += 1
            if outcome != "passed":
                print(f"{outcome}: {case.name} {detail}")
        print(f"{title}: " + ", ".join(f"{count} {outcome}" for outcome, count in counts.most_common()))
        failed |= counts["wrong"] + counts["refused"] > 0
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
