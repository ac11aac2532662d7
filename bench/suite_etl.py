"""`report` on Windows traces: its time must grow in step with their size."""
import subprocess
from pathlib import Path

from harness import BUILD, JITSIGHT, Bench, Cost, measure

GROWTH = 4
MAX_TIME_PER_BYTE = 1.5  # of the large trace, against the small one


def report_on(bench: Bench, kind: str, event_megabytes: int) -> tuple[Cost, float]:
    """The cost, and the file's size in megabytes."""
    def make(folder: Path) -> None:
        with open(folder / "trace.etl", "wb") as trace:
            subprocess.run([BUILD / "make_trace", kind, str(event_megabytes)], stdout=trace,
                           check=True)

    folder = bench.input(f"etl-{kind}-{event_megabytes}", make)
    cost = measure([JITSIGHT, "report", "trace.etl"], folder, runs=3)
    return cost, (folder / "trace.etl").stat().st_size / 1e6


def run_suite(bench: Bench) -> None:
    for kind in ("plain", "compressed"):
        small, small_size = report_on(bench, kind, round(250 * bench.scale))
        large, large_size = report_on(bench, kind, round(250 * bench.scale) * GROWTH)
        ratio = (large.seconds / large_size) / (small.seconds / small_size)
        bench.result(f"`report` on a {kind} trace of {large_size:.0f} MB",
                     f"{large}, {large_size / large.seconds:.0f} MB/s",
                     f"one of {small_size:.0f} MB: {small}", f"{ratio:.2f}x its time per byte",
                     f"within {MAX_TIME_PER_BYTE:g}x", ratio <= MAX_TIME_PER_BYTE)
