"""Compares Kerf with ONNX Runtime and the ONNX checker on random valid nets.

Each net goes through shape inference, the devices, optimize, partition and split, at three sizes. A net that fails is
kept with its inputs, and `--seed S 1` tries it again. KERF_BINARIES names the folder that holds `kerf`.
"""

from __future__ import annotations

import os
import shutil
import sys
import tempfile
import time
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from multiprocessing import get_context
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"
sys.path.append(str(Path(__file__).resolve().parents[2] / "tools"))

import numpy as np  # noqa: E402
from common import BINARIES, kerf, parser_for  # noqa: E402
from generator import case_for  # noqa: E402
from stages import CPU_DEVICES, Outcome, Trial  # noqa: E402

# Kerf syncs each file that it writes, which takes longer than all the rest on a disk.
SCRATCH = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None


def try_seed(seed: int, options: Namespace) -> list[Outcome]:
    np.seterr(all="ignore")
    devices = [name for name in options.devices if name in CPU_DEVICES or seed % options.gpu_every == 0]
    start, kept = time.perf_counter(), options.keep / str(seed)
    case = case_for(seed)
    with tempfile.TemporaryDirectory(prefix="kerf-differential-", dir=SCRATCH) as folder:
        trial = Trial(case, seed, Path(folder))
        outcomes = [
            Outcome("draw", "agreed", seconds=time.perf_counter() - start),
            *trial.outcomes(devices, options.stages),
        ]
        shutil.rmtree(kept, ignore_errors=True)
        if any(outcome.verdict == "failed" for outcome in outcomes):
            shutil.copytree(folder, kept)
    return outcomes + [Outcome("draw", "refused", "the checker or ONNX Runtime did not take it")] * case.redraws


def try_seeds(options: Namespace) -> Iterator[tuple[int, list[Outcome]]]:
    """Each job has a pool of its own, so that a crash of ONNX Runtime costs only the seed that caused it."""
    waiting = list(reversed(range(options.seed, options.seed + options.count)))
    running: dict[Future[list[Outcome]], tuple[int, ProcessPoolExecutor]] = {}
    idle = [ProcessPoolExecutor(1, get_context("spawn")) for _ in range(options.jobs)]
    while waiting or running:
        while waiting and idle:
            seed, pool = waiting.pop(), idle.pop()
            running[pool.submit(try_seed, seed, options)] = (seed, pool)
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            seed, pool = running.pop(future)
            try:
                yield seed, future.result()
            except BrokenProcessPool:
                yield seed, [Outcome("draw", "failed", "ONNX Runtime crashed")]
                pool = ProcessPoolExecutor(1, get_context("spawn"))
            idle.append(pool)


def print_summary(outcomes: list[Outcome]) -> None:
    counts = Counter((outcome.stage, outcome.verdict) for outcome in outcomes)
    print(f"\n{'Stage':<26}{'Agreed':>8}{'Refused':>9}{'Failed':>8}{'Seconds':>9}")
    for stage in sorted({outcome.stage for outcome in outcomes}):
        agreed, refused, failed = (counts[stage, verdict] for verdict in ("agreed", "refused", "failed"))
        seconds = sum(outcome.seconds for outcome in outcomes if outcome.stage == stage)
        print(f"{stage:<26}{agreed:>8}{refused:>9}{failed:>8}{seconds:>9.1f}")
    refusals = Counter((outcome.stage, outcome.detail) for outcome in outcomes if outcome.verdict == "refused")
    for (stage, reason), count in sorted(refusals.items()):
        print(f"Refused {count} in {stage}: {reason}")


def main() -> int:
    parser = parser_for(__doc__)
    parser.add_argument("count", nargs="?", type=int, default=5000, help="how many nets (default: 5000)")
    parser.add_argument("--seed", type=int, default=0, help="that of the first net")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--stages", default="", metavar="REGEX", help="only the stages whose names match")
    parser.add_argument("--gpu-every", type=int, default=50, metavar="N", help="GPUs get the seeds that N divides")
    parser.add_argument("--keep", type=Path, default=BINARIES.parent / "differential", help="where failed nets go")
    options = parser.parse_args()
    options.devices = [device["name"] for device in kerf("devices")["devices"] if device["available"]]
    outcomes, failed = [], set()
    for seed, results in try_seeds(options):
        outcomes += results
        for outcome in results:
            if outcome.verdict == "failed":
                failed.add(seed)
                print(f"Seed {seed}, {outcome.stage}: {' '.join(outcome.detail.split())[:1000]}", flush=True)
    print_summary(outcomes)
    print(f"{len(failed)} of {options.count} nets failed" + (f"; they are in {options.keep}" if failed else ""))
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
