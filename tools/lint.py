#!/usr/bin/env python3
"""Checks the checkout with clang-format, clang-tidy, ruff and mypy. Build first: clang-tidy needs generated files."""

import argparse
import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "kerf"
CLANG_FORMAT, CLANG_TIDY = "clang-format-22", "clang-tidy-22"
GCC_ONLY_FLAGS = {"-fpch-preprocess", "-Winvalid-pch", "-Werror", "-fopenmp"}


def tracked(*patterns: str) -> list[str]:
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", *patterns]
    names = subprocess.check_output(command, cwd=ROOT, text=True).split("\0")
    return [name for name in names if (ROOT / name).is_file()]


@cache
def included_files(name: str) -> frozenset[str]:
    """The file, and the project's headers and schemas that it includes at any depth."""
    found = {name}
    for line in (ROOT / name).read_text().splitlines():
        if line.startswith(('#include "', 'import "')):
            header = line.split('"')[1].replace(".pb.h", ".proto")
            if (ROOT / header).is_file():
                found |= included_files(header)
    return frozenset(found)


def clang_flags(command: str) -> list[str]:
    """The compiler's flags, less its files and GCC's precompiled header."""
    flags, words = [], iter(shlex.split(command)[1:])
    for word in words:
        if word in ("-o", "-c", "-include"):
            next(words)
        elif word not in GCC_ONLY_FLAGS:
            flags.append(word)
    return [*flags, "-w"]


def tidy(name: str, flags: list[str]) -> bool:
    """Runs clang-tidy, unless it has already passed on the same text."""
    texts = [(ROOT / path).read_bytes() for path in (".clang-tidy", *sorted(included_files(name)))]
    passed = CACHE / "tidy" / hashlib.sha256(b"\0".join([CLANG_TIDY.encode(), *texts])).hexdigest()
    if passed.exists():
        return True
    result = subprocess.run([CLANG_TIDY, "--quiet", name, "--", *flags], cwd=ROOT, capture_output=True, text=True)
    if result.returncode:
        print(result.stdout or result.stderr, flush=True)
        return False
    passed.parent.mkdir(parents=True, exist_ok=True)
    passed.touch()
    return True


def check_cpp(names: list[str], build: Path) -> bool:
    if not names:
        return True
    formatted = subprocess.run([CLANG_FORMAT, "--dry-run", "--Werror", *names], cwd=ROOT).returncode == 0
    commands = {entry["file"]: entry["command"] for entry in json.loads((build / "compile_commands.json").read_text())}
    built = [name for name in names if str(ROOT / name) in commands]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(lambda name: tidy(name, clang_flags(commands[str(ROOT / name)])), built))
    print(f"clang-tidy: {results.count(False)} of {len(built)} files have findings")
    return formatted and all(results)


def check_python(names: list[str]) -> bool:
    tools = CACHE / "python-lint"
    if not (tools / "bin/mypy").exists():
        subprocess.run([sys.executable, "-m", "venv", tools], check=True)
        subprocess.run([tools / "bin/pip", "install", "--quiet", "ruff==0.14.*", "mypy==1.18.*"], check=True)
    commands = [["ruff", "check"], ["ruff", "format", "--check"], ["mypy"]]
    runs = [subprocess.run([tools / "bin" / tool, *words, *names], cwd=ROOT) for tool, *words in commands if names]
    return not any(run.returncode for run in runs)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", help="paths from the checkout's root (default: all)")
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    options = parser.parse_args()
    names = tracked(*options.files)
    cpp = check_cpp([name for name in names if name.endswith((".cpp", ".h"))], options.build)
    python = check_python([name for name in names if name.endswith(".py")])
    return 0 if cpp and python else 1


if __name__ == "__main__":
    sys.exit(main())
