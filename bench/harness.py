"""Runs jitsight and its peers in turn, and collects their ratios."""
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Optional, Union

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"
JITSIGHT = BUILD / "jitsight"
WORKLOADS = ROOT / "tests" / "workloads"

Command = Sequence[Union[str, Path]]
PERF_RECORD: Command = ["perf", "record", "-q", "-N", "-o", "perf.data"]


def run(command: Command, folder: Path) -> str:
    """Runs a command that must succeed, and returns its output."""
    result = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True,
                            text=True, errors="replace")
    if result.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{result.stderr}")
    return result.stdout


def conda_program(name: str, *packages: str) -> Optional[Path]:
    """A program from conda-forge, or None, which is said aloud."""
    result = subprocess.run([ROOT / "scripts" / "conda-tool", *(packages or [name])],
                            capture_output=True, text=True)
    if result.returncode != 0:
        print(f"skipped: {name} is not available: {result.stderr.strip()}", file=sys.stderr)
        return None
    return Path(result.stdout.strip(), "bin", name)


@dataclass
class Cost:
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        took = f"{self.seconds:.2f} s" if self.seconds >= 1 else f"{self.seconds * 1e3:.0f} ms"
        return f"{took}, {self.megabytes:.0f} MB"


def time_once(command: Command, folder: Path) -> float:
    start = time.perf_counter()
    subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
                   stderr=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def warm_up(command: Command, folder: Path) -> Cost:
    report = folder / "peak.txt"
    seconds = time_once(["/usr/bin/time", "-f", "%M", "-o", report, *command], folder)
    return Cost(seconds, int(report.read_text().split()[-1]) * 1024 / 1e6)


def measure_in_turn(commands: Sequence[Command], folder: Path, runs: int = 7) -> list[Cost]:
    """Median times and peak memory. The runs alternate, so that a slow spell falls on all alike."""
    os.sync()  # else the kernel writes out an earlier program's files on this one's time
    firsts = [warm_up(command, folder) for command in commands]
    rounds = [[time_once(command, folder) for command in commands] for _ in range(runs)]
    return [Cost(statistics.median(times), first.megabytes)
            for first, times in zip(firsts, zip(*rounds))] or firsts


def measure(command: Command, folder: Path, runs: int = 7) -> Cost:
    """With `runs` 0, the run that warms the caches counts."""
    return measure_in_turn([command], folder, runs)[0]


class Bench:
    """One run: its inputs, which are made once and kept, and its table of results."""

    def __init__(self, scale: float) -> None:
        self.scale = scale
        self.folder = BUILD / "bench" / ("full" if scale == 1 else f"times-{scale:g}")
        self.folder.mkdir(parents=True, exist_ok=True)
        self.misses = 0
        self.inject_cost: Optional[Cost] = None

    def input(self, name: str, make: Callable[[Path], object]) -> Path:
        """The folder of an input, which `make` fills the first time."""
        folder = self.folder / name
        if not (folder / ".made").exists():
            print(f"making {name} ...", file=sys.stderr)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            make(folder)
            (folder / ".made").touch()
        return folder

    def churn(self) -> Path:
        """A folder with perf.data and the dump of a Node that compiles many functions."""
        return self.input("churn", lambda folder: run(
            [*PERF_RECORD, "-k", "1", "-g", "-F", "4000", "--", "node", "--perf-prof",
             "--always-sparkplug", WORKLOADS / "churn.js",
             str(round(50000 * self.scale))], folder))

    def deep(self, name: str, frame_pointers: bool, flags: Command, seconds: float) -> Path:
        def make(folder: Path) -> None:
            option = "-fno-omit-frame-pointer" if frame_pointers else "-fomit-frame-pointer"
            run(["gcc", "-O2", "-g", option, "-pthread", WORKLOADS / "deep.c", "-o", "deep"],
                folder)
            run([*PERF_RECORD, *flags, "--", "./deep", str(seconds * self.scale)], folder)
        return self.input(name, make)

    def stacks(self, share: float = 1) -> Path:
        """A folder with `deep` and a perf.data of very many frame-pointer stacks."""
        name = "stacks" if share == 1 else f"stacks-{share:g}"
        return self.deep(name, True, ["-g", "-F", "20000"], 25 * share)

    def dwarf(self) -> Path:
        """A folder with `deep`, without frame pointers, and a perf.data of stack copies."""
        return self.deep("dwarf", False, ["--call-graph", "dwarf,8192", "-F", "2500"], 10)

    def inject_churn(self) -> tuple[Path, Cost]:
        """Runs `perf inject --jit`, whose files stay in churn's folder, once for each run."""
        folder = self.churn()
        if self.inject_cost is None:
            for old in folder.glob("jitted-*.so"):
                old.unlink()
            self.inject_cost = measure(
                ["perf", "--buildid-dir", "/dev/null", "inject", "--jit", "-f", "-i", "perf.data",
                 "-o", "injected.data"], folder, runs=0)
        return folder, self.inject_cost

    def result(self, what: str, ours: object, peer: object, outcome: str, target: str = "",
               is_met: bool = True) -> None:
        self.misses += not is_met
        verdict = target and (f"{target}: met" if is_met else f"{target}: MISSED")
        print(f"| {what} | {ours} | {peer} | {outcome} | {verdict} |", flush=True)

    def faster(self, what: str, ours: Cost, peer_name: str, peer: Cost, target: float) -> None:
        ratio = peer.seconds / ours.seconds
        self.result(what, ours, f"{peer_name}: {peer}", f"{ratio:.1f}x faster", f"{target:g}x",
                    ratio >= target)

    def within(self, what: str, ours: Cost, peer_name: str, peer: Cost, target: float) -> None:
        ratio = ours.seconds / peer.seconds
        self.result(what, ours, f"{peer_name}: {peer}", f"{ratio:.2f}x its time",
                    f"within {target:g}x", ratio <= target)

    def memory(self, what: str, ours: Cost, limit_megabytes: float) -> None:
        self.result(what, ours, "", f"{ours.megabytes:.0f} MB", f"under {limit_megabytes:g} MB",
                    ours.megabytes < limit_megabytes)
