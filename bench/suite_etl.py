"""`report` on Windows traces: its time must grow in step with their size."""
import subprocess
from pathlib import Path

from harness import BUILD, JITSIGHT, Bench, Cost, measure

KINDS = ("plain", "compressed")
GROWTH = 4
MAX_TIME_PER_BYTE = 1.5  # of the large trace, against the small one


def trace(bench: Bench, kind: str, growth: int) -> Path:
    event_megabytes = round(250 * bench.scale) * growth

    def make(folder: Path) -> None:
        with open(folder / "trace.etl", "wb") as out:
            subprocess.run([BUILD / "make_trace", kind, str(event_megabytes)], stdout=out,
                           check=True)

    return bench.input(f"etl-{kind}-{event_megabytes}", make)


def report_on(bench: Bench, kind: str, growth: int) -> tuple[Cost, float]:
    """The cost, and the file's size in megabytes."""
    folder = trace(bench, kind, growth)
    cost = measure([JITSIGHT, "report", "trace.etl"], folder, runs=3)
    return cost, (folder / "trace.etl").stat().st_size / 1e6


def run_suite(bench: Bench) -> None:
    for kind in KINDS:
        small, small_size = report_on(bench, kind, 1)
        large, large_size = report_on(bench, kind, GROWTH)
        ratio = (large.seconds / large_size) / (small.seconds / small_size)
        bench.result(f"`report` on a {kind} trace of {large_size:.0f} MB",
                     f"{large}, {large_size / large.seconds:.0f} MB/s",
                     f"one of {small_size:.0f} MB: {small}", f"{ratio:.2f}x its time per byte",
                     f"within {MAX_TIME_PER_BYTE:g}x", ratio <= MAX_TIME_PER_BYTE)
