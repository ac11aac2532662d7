"""What recording costs the program, the disk and the user's patience, against `perf record`."""
import json
import os
import statistics
import subprocess
import time
from pathlib import Path

from harness import JITSIGHT, ROOT, WORKLOADS, Bench, Command, Cost, measure, run

ROUNDS = 9
OURS: Command = [JITSIGHT, "record", "-o", "ours.data"]
PERF: Command = ["perf", "record", "-N", "-F", "999", "-o", "theirs.data"]


def lost_samples(folder: Path) -> int:
    report = json.loads(run([JITSIGHT, "report", "ours.data", "--json", "--limit", "1"], folder))
    return int(report["quality"]["lost"])


def overhead(bench: Bench, folder: Path, what: str, ours: Command, perf: Command) -> None:
    """The program times its own fixed work, so a recorder's start and finish do not count."""
    os.sync()
    our_times, perf_times, lost = [], [], 0
    for _ in range(ROUNDS):
        our_times.append(float(run([*OURS, *ours, "--", "./fixed_work"], folder)))
        lost += lost_samples(folder)
        perf_times.append(float(run([*PERF, *perf, "--", "./fixed_work"], folder)))
    mine, theirs = statistics.median(our_times), statistics.median(perf_times)
    bench.result(what, f"{mine:.3f} s, {lost} lost",
                 f"perf record {' '.join(map(str, perf))}: {theirs:.3f} s",
                 f"{(mine / theirs - 1) * 100:+.1f}%", "at most +3%, none lost",
                 mine <= theirs * 1.03 and not lost)


def finishing_seconds(recorder: Command, node_flags: Command, folder: Path) -> float:
    """From the end of the program's work to the recorder's exit."""
    with subprocess.Popen([*recorder, "--", "node", *node_flags, WORKLOADS / "hot.js", "1"],
                          cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
        assert child.stdout
        child.stdout.readline()
        start = time.perf_counter()
        child.wait()
    return time.perf_counter() - start


def finishing(bench: Bench, folder: Path) -> None:
    pairs = [(finishing_seconds(OURS, [], folder),
              finishing_seconds([*PERF, "-k", "1", "-g"], ["--perf-prof"], folder))
             for _ in range(ROUNDS)]
    for dump in [*folder.glob("jit-*.dump"), *folder.glob("isolate-*.log")]:
        dump.unlink()
    mine, theirs = (statistics.median(times) for times in zip(*pairs))
    bench.result("finishing after 1 s of Node", f"{mine * 1e3:.0f} ms",
                 f"perf record -g: {theirs * 1e3:.0f} ms", f"{theirs / mine:.1f}x faster", "1x",
                 mine < theirs)


def recorder_peak(folder: Path, command: Command) -> Cost:
    """Of the recorder alone: its children's memory would count in a resource usage."""
    start, peak_kilobytes = time.perf_counter(), 0
    with subprocess.Popen([*OURS, "--", *command], cwd=folder, stdout=subprocess.DEVNULL,
                          stderr=subprocess.DEVNULL) as child:
        while child.poll() is None:
            for line in Path(f"/proc/{child.pid}/status").read_text().splitlines():
                if line.startswith("VmHWM:"):
                    peak_kilobytes = int(line.split()[1])
            time.sleep(0.002)
    return Cost(time.perf_counter() - start, peak_kilobytes * 1024 / 1e6)


def size(bench: Bench, folder: Path) -> None:
    theirs = (bench.dwarf() / "perf.data").stat().st_size
    deep: Command = [bench.dwarf() / "deep", str(10 * bench.scale)]
    run([*OURS, "-F", "2500", "--", *deep], folder)
    mine = (folder / "ours.data").stat().st_size
    bench.result("size of the dwarf run", f"{mine / 1e6:.2f} MB", f"perf: {theirs / 1e6:.0f} MB",
                 f"{mine / theirs:.2%}", "at most 1%", mine <= theirs / 100)
    bench.memory("recording deep.c", recorder_peak(folder, deep), 64)


def short_report(bench: Bench, folder: Path) -> None:
    bench.memory("recording Node", recorder_peak(folder, ["node", WORKLOADS / "hot.js", "2"]), 64)
    ours = measure([JITSIGHT, "report", "ours.data"], folder, runs=21)
    start = measure([JITSIGHT, "--version"], folder, runs=21)
    extra_ms = (ours.seconds - start.seconds) * 1e3
    bench.result("`report` on 2 s of Node", ours, f"`--version`: {start}", f"{extra_ms:+.1f} ms",
                 "within 20 ms", extra_ms <= 20)


def run_suite(bench: Bench) -> None:
    folder = bench.input("record", lambda folder: run(
        ["gcc", "-O2", "-g", "-pthread", ROOT / "bench" / "fixed_work.c", "-o", "fixed_work"],
        folder))
    overhead(bench, folder, "fixed work under `record`", [], ["--call-graph", "dwarf"])
    overhead(bench, folder, "fixed work under `--stacks fp`", ["--stacks", "fp"], ["-g"])
    finishing(bench, folder)
    size(bench, folder)
    short_report(bench, folder)
