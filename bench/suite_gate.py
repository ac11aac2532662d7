"""Whether `diff --fail-above` fails a planted slowdown, and passes its cure and equal runs."""
import json
import re
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

from harness import JITSIGHT, WORKLOADS, Bench, Command, run

LIMIT, SLOWDOWN, PAIRS, LABELS = 5, 0.2, 20, 20
# The command, and as many requests as take about three seconds.
SERVICES: dict[str, tuple[Command, int]] = {
    "Node": (["node", WORKLOADS / "labels.js"], 1500),
    "Java": (["java", "-cp", ".", "Labels"], 2000),
    "Python": ([sys.executable, WORKLOADS / "labels.py"], 2500),
}


def prepare(folder: Path) -> None:
    run(["javac", "-d", ".", WORKLOADS / "Labels.java"], folder)


def record(folder: Path, name: str, command: Command) -> str:
    run([JITSIGHT, "record", "-q", "-o", name, "--", *command], folder)
    return name


def gate(folder: Path, before: str, after: str) -> str:
    """What it fails on, or nothing."""
    result = subprocess.run([JITSIGHT, "diff", before, after, "--fail-above", str(LIMIT)],
                            cwd=folder, capture_output=True, text=True)
    return result.stderr.strip().partition(", which")[0] if result.returncode else ""


def slowdown(folder: Path, *recordings: str) -> float:
    """On a noisy machine, equal work is not always equally fast."""
    before, after = (json.loads(run([JITSIGHT, "report", name, "--json"], folder))["samples"]
                     for name in recordings)
    return float(after / before - 1)


def labels_for_slowdown(folder: Path, recording: str) -> int:
    text = run([JITSIGHT, "report", recording], folder)
    found = re.search(r"([\d.]+)%(?: +[\d,]+){2} +(Labels\.)?label ", text)
    assert found, text
    return round(LABELS * (1 + SLOWDOWN / (float(found[1]) / 100)))


def run_suite(bench: Bench) -> None:
    folder = bench.input("gate", prepare)
    for runtime, (program, requests) in SERVICES.items():
        for old in folder.glob("run*"):
            old.unlink()
        command = [*program, str(round(requests * bench.scale))]
        equal = [record(folder, f"run{n}", [*command, str(LABELS)]) for n in range(PAIRS + 1)]
        labels = labels_for_slowdown(folder, equal[-1])
        slow = record(folder, "run-slow", [*command, str(labels)])
        said, cure = gate(folder, equal[-1], slow), gate(folder, slow, equal[-1])
        bench.result(f"{runtime}: {SLOWDOWN:.0%} slower", said or "passed", "", "",
                     "fails, and names label", "label grew" in said)
        bench.result(f"{runtime}: its cure", cure or "passed", "", "", "passes", not cure)
        failures = [f"{said}, in a run that took {slowdown(folder, *pair):+.0%}"
                    for pair in pairwise(equal) if (said := gate(folder, *pair))]
        bench.result(f"{runtime}: {PAIRS} pairs of equal runs", f"{len(failures)} failed", "",
                     "; ".join(failures), "all pass", not failures)
