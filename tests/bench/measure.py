"""Timing a program, and printing Markdown tables."""

from __future__ import annotations

import argparse
import json
import re
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass

from common import BINARIES, Net, output_of


@dataclass
class Cost:
    ms: float
    cpu_ms: float
    peak_mb: float
    stall_ms: float = 0  # The longest that the window did not answer.


def measure(*command: object) -> tuple[Cost, str]:
    """Also gives the output. GNU time gives the peak memory: a child of this process would count what it inherits."""
    with tempfile.NamedTemporaryFile("r") as report:
        start = time.perf_counter()
        output = output_of("/usr/bin/time", "-o", report.name, "-f", "%U %S %M", *command)
        elapsed = time.perf_counter() - start
        user, system, kibibytes = map(float, report.read().split())
    return Cost(elapsed * 1000, (user + system) * 1000, kibibytes * 1024 / 1e6), output


def on_command_line(*arguments: object) -> Cost:
    """The whole process."""
    return measure(BINARIES / "kerf", *arguments)[0]


def in_window(*arguments: object) -> Cost:
    """The times are those of the feature alone, and the memory is that of the whole process."""
    process, output = measure(BINARIES / "view_bench", *arguments)
    return Cost(**json.loads(output), peak_mb=process.peak_mb)


def best_of(repeats: int, run: Callable[[], Cost]) -> Cost:
    """Slow work is not repeated."""
    costs = [run()]
    while len(costs) < repeats and sum(cost.ms for cost in costs) < 1000:
        costs.append(run())
    return min(costs, key=lambda cost: cost.ms)


def chosen(nets: list[Net], options: argparse.Namespace) -> list[Net]:
    """Those that --net gives, or else those of these that --nets matches."""
    return options.net or [net for net in nets if re.search(options.nets, net.name)]


def number(value: float | None) -> str:
    return "-" if value is None else f"{value:,.0f}" if value >= 99.5 else f"{value:.3g}"


def print_row(*cells: str | float | None) -> None:
    print("| " + " | ".join(cell if isinstance(cell, str) else number(cell) for cell in cells) + " |", flush=True)


def print_header(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    print_row(*columns)
    print_row("---", *["--:"] * (len(columns) - 1))
