"""`report` on perf's files, against perf, samply and a program that only walks the records."""
from pathlib import Path
from typing import Optional

from harness import BUILD, JITSIGHT, Bench, Cost, conda_program, measure


def against_samply(bench: Bench, what: str, ours: Cost, folder: Path, samply: Optional[Path],
                   target: float) -> None:
    if samply:
        peer = measure([samply, "import", "--save-only", "-o", "samply.json", "perf.data"], folder,
                       runs=1)
        bench.faster(what, ours, "samply import", peer, target)


def against_walk(bench: Bench, what: str, ours: Cost, folder: Path, target: float) -> None:
    peer = measure([BUILD / "walk_records", "perf.data", *folder.glob("jit-*.dump")], folder)
    bench.within(what, ours, "walking the records", peer, target)


def churn(bench: Bench, samply: Optional[Path]) -> None:
    what, folder = "`report` on churn", bench.churn()
    ours = measure([JITSIGHT, "report", "perf.data"], folder)
    against_walk(bench, what, ours, folder, 3)
    against_samply(bench, what, ours, folder, samply, 4)
    _, inject = bench.inject_churn()
    report = measure(["perf", "report", "--stdio", "-i", "injected.data"], folder, runs=0)
    both = Cost(inject.seconds + report.seconds, max(inject.megabytes, report.megabytes))
    bench.faster(what, ours, "perf inject and report", both, 200)
    bench.memory(what, ours, 100)


def tree(bench: Bench, name: str, folder: Path, samply: Optional[Path],
         targets: tuple[float, float, float]) -> Cost:
    what = f"`report --tree` on {name}"
    ours = measure([JITSIGHT, "report", "perf.data", "--tree"], folder)
    perf = measure(["perf", "report", "--stdio", "--no-inline", "-i", "perf.data"], folder, runs=0)
    bench.faster(what, ours, "perf report", perf, targets[0])
    against_samply(bench, what, ours, folder, samply, targets[1])
    bench.memory(what, ours, targets[2])
    return ours


def run_suite(bench: Bench) -> None:
    samply = conda_program("samply")
    churn(bench, samply)
    ours = tree(bench, "stacks", bench.stacks(), samply, (50, 20, 150))
    against_walk(bench, "`report --tree` on stacks", ours, bench.stacks(), 2)
    tree(bench, "dwarf", bench.dwarf(), samply, (15, 4, 100))
