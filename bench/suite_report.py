"""`report` on perf's files, against perf, samply and a program that only walks the records."""
from functools import cache
from pathlib import Path
from typing import Optional

from harness import BUILD, JITSIGHT, Bench, Command, Cost, conda_program, measure, measure_in_turn

REPORT: Command = [JITSIGHT, "report", "perf.data"]
TREE: Command = [*REPORT, "--tree"]


def samply_import(samply: Path) -> Command:
    return [samply, "import", "--save-only", "-o", "samply.json", "perf.data"]


def against_samply(bench: Bench, what: str, command: Command, folder: Path, samply: Optional[Path],
                   target: float, runs: int = 5) -> None:
    if samply:
        ours, peer = measure_in_turn([command, samply_import(samply)], folder, runs)
        bench.faster(what, ours, "samply import", peer, target)


@cache
def slow_samply_cost(samply: Path, folder: Path) -> Cost:
    return measure(samply_import(samply), folder, runs=0)


def against_slow_samply(bench: Bench, what: str, command: Command, folder: Path,
                        samply: Optional[Path], target: float) -> None:
    """One run of samply serves every row on this input. Ours come first, and warm the caches."""
    if samply:
        ours = measure(command, folder)
        bench.faster(what, ours, "samply import", slow_samply_cost(samply, folder), target)


def against_walk(bench: Bench, what: str, command: Command, folder: Path, target: float) -> None:
    ours, peer = measure_in_turn(
        [command, [BUILD / "walk_records", "perf.data", *folder.glob("jit-*.dump")]], folder)
    bench.within(what, ours, "walking the records", peer, target)


def churn(bench: Bench, samply: Optional[Path]) -> None:
    what, folder = "`report` on churn", bench.churn()
    against_walk(bench, what, REPORT, folder, 3)
    against_samply(bench, what, REPORT, folder, samply, 8)
    ours = measure(REPORT, folder)
    _, inject = bench.inject_churn()
    report = measure(["perf", "report", "--stdio", "-i", "injected.data"], folder, runs=0)
    both = Cost(inject.seconds + report.seconds, max(inject.megabytes, report.megabytes))
    bench.faster(what, ours, "perf inject and report", both, 200)
    bench.memory(what, ours, 100)


def against_perf(bench: Bench, what: str, folder: Path, target: float, megabytes: float) -> None:
    ours = measure(TREE, folder)
    perf = measure(["perf", "report", "--stdio", "--no-inline", "-i", "perf.data"], folder, runs=0)
    bench.faster(what, ours, "perf report", perf, target)
    bench.memory(what, ours, megabytes)


def stacks(bench: Bench, samply: Optional[Path]) -> None:
    what, folder = "`report --tree` on stacks", bench.stacks()
    against_walk(bench, what, TREE, folder, 2)
    against_slow_samply(bench, what, TREE, folder, samply, 20)
    against_samply(bench, "`report --tree` on a fifth of stacks", TREE, bench.stacks(0.2), samply,
                   30, runs=3)
    against_perf(bench, what, folder, 50, 150)


def dwarf(bench: Bench, samply: Optional[Path]) -> None:
    what, folder = "`report --tree` on dwarf", bench.dwarf()
    against_samply(bench, what, TREE, folder, samply, 4)
    against_perf(bench, what, folder, 15, 100)


def run_suite(bench: Bench) -> None:
    samply = conda_program("samply")
    for compare in (churn, stacks, dwarf):
        compare(bench, samply)
