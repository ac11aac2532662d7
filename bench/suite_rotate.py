"""Whether a rotating recording of a Node that never stops compiling stays the same size."""
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import JITSIGHT, WORKLOADS, Bench, run

READINGS = 60
ALLOWED_GROWTH = 1.2


def resident_megabytes(pid: int) -> float:
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def disk_megabytes(folder: Path) -> float:
    return sum(path.lstat().st_blocks for path in folder.rglob("*")) * 512 / 1e6


def watch(folder: Path, seconds: float, interval: float) -> tuple[list[float], list[float]]:
    """Readings of the recorder's memory and of the disk that the runtime's dump takes."""
    scratch = folder / "scratch"
    scratch.mkdir()
    folder.chmod(0o755)
    recorder = subprocess.Popen(
        [JITSIGHT, "record", "-q", "--rotate", str(interval), "--keep", "2", "--", "node",
         "--always-sparkplug", "--max-old-space-size=64", WORKLOADS / "churn.js", "Infinity"],
        cwd=folder, env={**os.environ, "TMPDIR": str(scratch)})
    memory, disk = [], []
    try:
        for _ in range(READINGS):
            time.sleep(seconds / READINGS * 0.97)  # out of step with the rotation
            memory.append(resident_megabytes(recorder.pid))
            disk.append(disk_megabytes(scratch))
    finally:
        recorder.send_signal(signal.SIGTERM)
        recorder.wait()
    return memory, disk


def judge(bench: Bench, what: str, readings: list[float]) -> None:
    print(f"{what}, MB:", *(f"{reading:.0f}" for reading in readings), file=sys.stderr)
    third = len(readings) // 3
    middle, last = max(readings[third:-third]), max(readings[-third:])
    bench.result(what, f"last third: {last:.0f} MB", f"middle third: {middle:.0f} MB",
                 f"{last / middle:.2f}x", f"within {ALLOWED_GROWTH}x",
                 last <= ALLOWED_GROWTH * middle)


def run_suite(bench: Bench) -> None:
    seconds, interval = (600, 10) if bench.scale == 1 else (30, 1)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        memory, disk = watch(folder, seconds, interval)
        oldest = min(folder.glob("jitsight.data.*"))
        report = json.loads(run([JITSIGHT, "report", "--json", oldest], folder))
    judge(bench, "record --rotate: memory", memory)
    judge(bench, "record --rotate: the dump on disk", disk)
    named = report["quality"]["named"] / report["samples"]
    bench.result("record --rotate: a late file", f"{report['samples']} samples", "",
                 f"{named:.1%} named", "over 95%", named > 0.95)
