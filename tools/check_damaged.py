"""Gives Kerf truncated and damaged copies of real nets. Each must get a result or an error, and no crash or hang.

python3 tools/check_damaged.py [--count N] [--seed N] [--keep DIR]
"""

from __future__ import annotations

import random
import re
import resource
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from common import BINARIES, SHARED, parser_for

NET_SUFFIXES = (".onnx", ".pb", ".pbtxt", ".prototxt", ".model")
MEMORY_CAP, SECONDS_CAP = 4 << 30, 20
EDGE_NUMBERS = (0, 1, -1, 2, 7, 255, 65536, 2**31 - 1, -(2**31), 2**63 - 1)


def damaged(data: bytes, is_text: bool, draw: random.Random) -> bytes:
    """Mostly damage that still parses, since that reaches the shape rules and the kernels."""
    if draw.random() < 0.1:
        return data[: draw.randrange(len(data))]
    if is_text:
        for _ in range(draw.randint(1, 3)):
            lines = data.split(b"\n")
            numbers = list(re.finditer(rb"(?<=: )-?\d+\b", data))
            if numbers and draw.random() < 0.6:
                number = draw.choice(numbers)
                data = data[: number.start()] + str(draw.choice(EDGE_NUMBERS)).encode() + data[number.end() :]
            elif fields := [index for index, line in enumerate(lines) if b": " in line]:
                lines[draw.choice(fields)] = draw.choice([b"", lines[draw.choice(fields)]])
                data = b"\n".join(lines)
        return data
    # Small varints after the tags of dims, element types and integer attributes.
    integers = [match.start() + 1 for match in re.finditer(rb"[\x08\x10\x18\x30\x40][\x00-\x7f]", data[:200_000])]
    changed = bytearray(data)
    for _ in range(draw.randint(1, 3)):
        if integers and draw.random() < 0.7:
            changed[draw.choice(integers)] = draw.choice((0, 1, 2, 3, 9, 127))
        else:
            changed[draw.randrange(min(len(data), 200_000))] = draw.randrange(256)
    return bytes(changed)


def outcome(command: list[str]) -> str:
    def cap_memory() -> None:
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))

    try:
        result = subprocess.run(command, capture_output=True, timeout=SECONDS_CAP, preexec_fn=cap_memory)
    except subprocess.TimeoutExpired:
        return "hang"
    if result.returncode == 0:
        return "result"
    # Messages of the standard library name no op or file.
    is_clear = result.stderr.strip() and not re.search(
        rb"kerf: (std::|vector::|basic_string|map::|bad |cannot create std)", result.stderr
    )
    return "error" if result.returncode == 1 and is_clear else f"crash {result.returncode} {result.stderr[-200:]!r}"


def main() -> int:
    parser = parser_for(__doc__)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="where to put the copies that fail")
    options = parser.parse_args()

    nets = [path for path in sorted(SHARED.glob("*/**/*")) if path.suffix in NET_SUFFIXES and path.stat().st_size]
    counts: Counter[str] = Counter()
    for index in range(options.seed, options.seed + options.count):
        draw = random.Random(index)
        # By folder first, so that one folder of many tiny nets does not crowd out the rest.
        folder = draw.choice(sorted({net.parent for net in nets}))
        source = draw.choice([net for net in nets if net.parent == folder])
        with tempfile.TemporaryDirectory() as scratch:
            for file in filter(Path.is_file, folder.iterdir()):
                shutil.copyfile(file, Path(scratch, file.name))
            copy = Path(scratch, source.name)
            copy.write_bytes(damaged(source.read_bytes(), source.suffix in (".pbtxt", ".prototxt"), draw))
            hints = folder / "inputs.txt"
            net = [scratch, "--shapes", hints.read_text().split("\n")[0]] if hints.exists() else [str(copy)]
            for words in (["partition"], ["run", "--threads", "1", "--device", draw.choice(("cpu", "dnnl"))]):
                result = outcome([str(BINARIES / "kerf"), *words, *net])
                counts[result.split()[0]] += 1
                if result not in ("result", "error"):
                    print(f"{index}: {' '.join(words)} on {source.relative_to(SHARED)}: {result}", flush=True)
                    if options.keep:
                        shutil.copytree(scratch, options.keep / str(index), dirs_exist_ok=True)
    print(", ".join(f"{name}: {count}" for name, count in sorted(counts.items())))
    return 1 if counts["hang"] or counts["crash"] else 0


if __name__ == "__main__":
    sys.exit(main())
