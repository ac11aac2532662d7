"""`annotate` on a function of the node binary, against `perf annotate` on the same file."""
from pathlib import Path

from harness import JITSIGHT, PERF_RECORD, ROOT, Bench, measure, run

FUNCTION = "Builtins_AddHandler"
WORKLOAD = ["node", "--max-lazy", "--no-opt", "--no-sparkplug",
            str(ROOT / "tests" / "programs" / "bytecodes.js"), "loop"]


def bytecodes(bench: Bench) -> Path:
    def make(folder: Path) -> None:
        workload = [*WORKLOAD, str(5 * bench.scale)]
        run([JITSIGHT, "record", "-F", "4000", "--", *workload], folder)
        run([*PERF_RECORD, "-g", "-F", "4000", "--", *workload], folder)

    return bench.input("bytecodes", make)


def run_suite(bench: Bench) -> None:
    folder = bytecodes(bench)
    for file in ("jitsight.data", "perf.data"):
        ours = measure([JITSIGHT, "annotate", file, "-s", FUNCTION], folder)
        perf = measure(["perf", "annotate", "--stdio", "-i", file, "-s", FUNCTION], folder, runs=3)
        bench.faster(f"`annotate` on node, from {file}", ours, "perf annotate", perf, 10)
