"""Takes one net through Kerf's commands, and compares each result with the right answers."""

from __future__ import annotations

import json
import os
import random
import re
import subprocess
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import onnx
from builder import SAMPLES
from common import BINARIES, Failure
from generator import CHECKER_ERRORS, Answers, Case
from inferred_shapes import broadcasts_a_symbol, wrong_declarations, wrong_inferences
from oracle import RuntimeFailure, Session
from refusals import ACCIDENTAL_COPY, BROADCAST_NAMESAKES, MISINFERRED_SEQUENCE, UNKNOWN_RANK, reason_for
from tensors import Tensors, hints_for, load_tensors, save_tensors

# PoCL's optimizer would take two thirds of the time on opencl.
QUICK_POCL = {"POCL_EXTRA_BUILD_FLAGS": "-cl-opt-disable", "POCL_WORK_GROUP_METHOD": "loops"}
ENVIRONMENT = {"OMP_NUM_THREADS": "1", **QUICK_POCL, **os.environ}
TIMEOUT_SECONDS = 600
CPU_DEVICES = ("cpu", "dnnl")


class Refused(Exception):
    """Kerf said that it cannot do this."""


@dataclass
class Outcome:
    stage: str
    verdict: str  # "agreed", "refused" or "failed"
    detail: str = ""
    seconds: float = 0


def fail_on(problems: Iterable[str], context: str) -> None:
    for problem in problems:
        raise Failure(f"{context}: {problem}")


def lacks_ranks(graph: onnx.GraphProto) -> bool:
    types = [value.type for value in [*graph.input, *graph.output]]
    return any(each.HasField("tensor_type") and not each.tensor_type.HasField("shape") for each in types)


def wrong_answers(answers: Answers, results: Tensors) -> list[str]:
    return [f"{name} {text}" for name, right in answers.items() if (text := right.difference(results.get(name)))]


class Trial:
    """A case, and the folder in which Kerf works on it."""

    def __init__(self, case: Case, seed: int, folder: Path) -> None:
        self.case, self.seed, self.folder = case, seed, folder
        self.command = self.warnings = ""
        for sample in range(SAMPLES):
            save_tensors(case.inputs(sample), folder / f"inputs/{sample}")
        onnx.save(case.model, folder / "model.onnx")

    def kerf(self, command: str, *options: object) -> Any:
        words = [command, "model.onnx", *map(str, options)]
        self.command = " ".join(["kerf", *words])
        run = partial(subprocess.run, cwd=self.folder, env=ENVIRONMENT, capture_output=True, text=True)
        result = run([BINARIES.resolve() / "kerf", *words, "--json"], timeout=TIMEOUT_SECONDS)
        if result.returncode == 1:
            raise Refused(result.stderr.strip())
        if result.returncode:
            raise Failure(f"it ended with {result.returncode}: {result.stderr[-2000:]}")
        self.warnings = result.stderr
        return json.loads(result.stdout)

    def check_shapes(self, samples: Iterable[int], *options: object) -> None:
        report = self.kerf("inspect", *options)
        # Past an op that stops inference, Kerf shows the names that the file stores.
        names_hold = not (report["problems"] and self.case.graph.net.has_misleading_names)
        skipped = [sample for sample in samples if broadcasts_a_symbol(report["tensors"], self.case.inputs(sample))]
        for sample in sorted(set(samples) - set(skipped)):
            real = self.case.arrays(sample)
            fail_on(wrong_inferences(report["tensors"], real, report["inputs"], names_hold), f"sample {sample}")
        for problem in report["problems"]:
            raise Refused(problem["message"])
        if skipped:
            raise Refused(BROADCAST_NAMESAKES)

    def check_device(self, device: str, samples: Iterable[int], *cut: str) -> None:
        for sample in samples:
            options = (*cut, "--device", device, "--inputs", f"inputs/{sample}", "--outputs", f"{device}_{sample}")
            self.kerf("run", *options)
            problems = wrong_answers(self.case.answers(sample), load_tensors(self.folder / options[-1]))
            if problems:
                self.kerf("run", *options, "--all")
                inner = {**self.case.inputs(sample), **load_tensors(self.folder / options[-1])}
                first = wrong_answers(self.case.values(sample), inner)[:1]
                raise Failure(f"{problems[0]}; with --all, {first[0] if first else 'all is right'}")

    def check_chain(self, paths: list[str], answers: dict[int, Answers]) -> None:
        """The files pass the checker, and one after another they give the answers."""
        tensors = {sample: self.case.inputs(sample) for sample in answers}
        for path in paths:
            try:
                model = onnx.load(self.folder / path)
                if not lacks_ranks(model.graph) or UNKNOWN_RANK not in self.warnings:
                    onnx.checker.check_model(model, full_check=True)
                session = Session(str(self.folder / path))
                for sample, known in tensors.items():
                    fail_on(sorted(set(session.inputs) - set(known)), f"{path} reads what nothing gives")
                    known.update(session.run_on_any(known))
                    names_are_true = not self.case.graph.net.has_misleading_names
                    fail_on(wrong_declarations(model.graph, known, names_are_true), f"{path}, sample {sample}")
            except (*CHECKER_ERRORS, RuntimeFailure) as error:
                if isinstance(error, CHECKER_ERRORS) and re.search(MISINFERRED_SEQUENCE, str(error)):
                    raise Refused(str(error)) from None
                raise Failure(f"{path}: {error}") from None
        for sample, known in tensors.items():
            fail_on(wrong_answers(answers[sample], known), f"{paths[-1]}, sample {sample}")

    def all_answers(self) -> dict[int, Answers]:
        return {sample: self.case.answers(sample) for sample in range(SAMPLES)}

    def check_optimized(self, name: str, answers: dict[int, Answers], *options: object) -> None:
        report = self.kerf("optimize", "-o", f"{name}.onnx", *options)
        self.check_chain([f"{name}.onnx"], answers)
        for rewrite in report["verification"]["rejected"]:
            raise Refused(f"verification left out {rewrite['pass']}: {rewrite['summary']}: {rewrite['mismatch']}")

    def check_export(self, command: str, *options: object) -> None:
        self.kerf(command, "-o", command, *options)
        manifest = json.loads((self.folder / command / "manifest.json").read_text())
        self.check_chain([f"{command}/{part['path']}" for part in manifest["parts"]], self.all_answers())
        if "cut_net" in manifest:
            self.check_chain([f"{command}/{manifest['cut_net']}"], self.all_answers())

    def check_extracted(self, name: str) -> None:
        self.kerf("extract", "--to", name, "-o", "extracted.onnx")
        self.check_chain(["extracted.onnx"], {i: {name: self.case.values(i)[name]} for i in range(SAMPLES)})

    def stages(self, devices: list[str]) -> dict[str, Callable[[], None]]:
        draw, answers, ops = random.Random(self.seed), self.all_answers(), len(self.case.model.graph.node)
        sample, every = draw.randrange(SAMPLES), range(SAMPLES)
        blocked = ",".join(map(str, draw.sample(range(ops), draw.randint(1, min(ops, 4)))))
        stages: dict[str, Callable[[], None]] = {
            "shapes": partial(self.check_shapes, every),
            "optimize": partial(self.check_optimized, "optimized", answers, "--no-verify"),
            "partition": partial(self.check_export, "partition", "--target", "any", "--block-pos", blocked),
            "split": partial(self.check_export, "split", "--parts", min(ops, draw.randint(2, 4))),
        }
        if draw.random() < 0.25:
            stages["shapes --inputs"] = partial(self.check_shapes, [sample], "--inputs", f"inputs/{sample}")
        if draw.random() < 0.25:
            options = ("--no-verify", "--fix-shapes", "--shapes", hints_for(self.case.inputs(sample)))
            stages["optimize --fix-shapes"] = partial(
                self.check_optimized, "fixed", {sample: answers[sample]}, *options
            )
        if draw.random() < 0.25:
            given = ("--inputs", "inputs") if draw.random() < 0.7 else ()
            stages["optimize, verified"] = partial(self.check_optimized, "verified", answers, *given)
        if draw.random() < 0.15:
            stages["extract"] = partial(self.check_extracted, draw.choice(self.case.graph.computed()).name)
        if loose := self.case.answers_with_half_weights():
            half = ("half", dict(enumerate(loose)), "--no-verify", "--fp16-weights")
            stages["optimize --fp16-weights"] = partial(self.check_optimized, *half)
        cut = ("--block-pos", blocked) if draw.random() < 0.2 else ()
        for device in devices:
            # Each sample costs a start of Kerf, and on a GPU the compiling of kernels.
            samples = random.Random(f"{self.seed} {device}").sample(every, 2) if device in CPU_DEVICES else [sample]
            stages[f"run on {device}"] = partial(self.check_device, device, samples, *(() if device == "cpu" else cut))
        return stages

    def outcomes(self, devices: list[str], pattern: str) -> list[Outcome]:
        outcomes = []
        for stage, check in self.stages(devices).items():
            if not re.search(pattern, stage):
                continue
            start = time.perf_counter()
            try:
                if self.case.graph.net.copies_a_dim_by_accident and reason_for(stage, ACCIDENTAL_COPY, self.case.model):
                    raise Refused(ACCIDENTAL_COPY)
                check()
                if UNKNOWN_RANK in self.warnings:
                    raise Refused(self.warnings)
                outcome = Outcome(stage, "agreed")
            except Refused as refusal:
                reason = reason_for(stage, str(refusal), self.case.model)
                unexplained = Outcome(stage, "failed", f"{self.command}: refused: {refusal}")
                outcome = Outcome(stage, "refused", reason) if reason else unexplained
            except (Failure, subprocess.TimeoutExpired) as failure:
                outcome = Outcome(stage, "failed", f"{self.command}: {failure}")
            outcome.seconds = time.perf_counter() - start
            outcomes.append(outcome)
        return outcomes
