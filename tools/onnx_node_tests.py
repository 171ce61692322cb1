"""Writes the node tests of the installed onnx package as files, for the suite onnx_node_test.

python tools/onnx_node_tests.py FOLDER
KERF_ONNX_NODE_TESTS=FOLDER build/bin/engine_tests onnx_node_test

tests/engine/onnx/refused_node_tests.txt lists the cases that Kerf refuses, for each version of the package.
"""

import warnings
from pathlib import Path

import numpy as np
import onnx
from common import parser_for
from onnx.backend.test.case import node


def write_tensors(folder: Path, kind: str, values: list[object], infos: list[onnx.ValueInfoProto]) -> None:
    for index, (value, info) in enumerate(zip(values, infos, strict=False)):
        if not info.type.HasField("tensor_type"):
            continue
        is_message = isinstance(value, onnx.TensorProto)
        tensor = value if is_message else onnx.numpy_helper.from_array(np.asarray(value), info.name)
        onnx.save_tensor(tensor, folder / f"{kind}_{index}.pb")


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("folder", type=Path)
    root = parser.parse_args().folder
    warnings.simplefilter("ignore")  # Some cases overflow on purpose.
    cases = node.collect_testcases(None)
    for case in cases:
        folder = root / case.name / "test_data_set_0"
        folder.mkdir(parents=True, exist_ok=True)
        onnx.save(case.model, folder.parent / "model.onnx")
        inputs, outputs = case.data_sets[0]
        write_tensors(folder, "input", inputs, case.model.graph.input)
        write_tensors(folder, "output", outputs, case.model.graph.output)
    (root / "version.txt").write_text("onnx " + ".".join(onnx.__version__.split(".")[:2]) + "\n")
    print(f"{len(cases)} cases of onnx {onnx.__version__}")


if __name__ == "__main__":
    main()
