"""`heatmap` against llvm-bolt-heatmap, on the same perf.data."""
import shutil
import sys
from pathlib import Path

from harness import JITSIGHT, PERF_RECORD, WORKLOADS, Bench, measure, run

PEER = "llvm-bolt-heatmap-22"


def small_program(bench: Bench) -> Path:
    return bench.deep("flat", True, ["-F", "20000"], 10)


def node_program(bench: Bench) -> Path:
    return bench.input("node-flat", lambda folder: run(
        [*PERF_RECORD, "-F", "10000", "--", "node", WORKLOADS / "churn.js",
         str(round(5000 * bench.scale))], folder))


def compare(bench: Bench, name: str, folder: Path, binary: Path) -> None:
    ours = measure([JITSIGHT, "heatmap", "perf.data", "--library", binary], folder)
    peer = measure([PEER, binary, "-p", "perf.data", "-nl", "-o", "bolt.txt"], folder, runs=1)
    bench.faster(f"`heatmap` of {name}", ours, "llvm-bolt-heatmap", peer, 10)


def run_suite(bench: Bench) -> None:
    node = shutil.which("node")
    if not shutil.which(PEER) or not node:
        print(f"skipped: {PEER} or node is not installed", file=sys.stderr)
        return
    folder = small_program(bench)
    compare(bench, "a small program", folder, folder / "deep")
    compare(bench, "node", node_program(bench), Path(node).resolve())
