"""What recording costs the programs of the truth benchmark.

Each round runs every way once, in a new order. A way's cost is the mean of its ratios to the
program alone in the same round. Rounds go on until each 95% interval is narrower than its target,
or until COST_SECONDS (default 600) are spent on the program.
"""
import contextlib
import ctypes
import math
import os
import random
import resource
import select
import statistics
import subprocess
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Optional

from harness import JITSIGHT, PERF_RECORD, Bench, Command
from suite_truth import QUIET, all_programs
from truth import Program

FEWEST_ROUNDS = 4
PR_SET_CHILD_SUBREAPER = 36
# Student's t at 97.5%, for 1, 2, ... degrees of freedom
T_VALUES = (12.71, 4.30, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31, 2.26, 2.23, 2.20, 2.18, 2.16, 2.14)
T_OF_MANY = 2.1
TARGETS = {"999 Hz": 0.05, "99 Hz": 0.01}
HOOKED_EVENTS = ("alloc", "lock")
RUNTIMES_WITH_HOOKS = ("java", "node", "python")


@dataclass
class Run:
    seconds: float  # until the program's exit
    finish_seconds: float
    cpu_share: float  # the first process's CPU time over that of all below it
    megabytes: float


class PeakMemory(threading.Thread):
    """Of one process alone: its children's memory would count in a resource usage."""

    def __init__(self, process: "subprocess.Popen[str]") -> None:
        super().__init__()
        self.process, self.megabytes = process, 0.0
        self.start()

    def run(self) -> None:
        while self.process.returncode is None:
            try:
                lines = Path(f"/proc/{self.process.pid}/status").read_text().splitlines()
            except OSError:
                return
            for line in lines:
                if line.startswith("VmHWM:"):
                    self.megabytes = int(line.split()[1]) * 1024 / 1e6
            time.sleep(0.05)


class ChildEnd(threading.Thread):
    """When the first child of a process ended."""

    def __init__(self, parent: int) -> None:
        super().__init__()
        self.parent = parent
        self.time: Optional[float] = None
        self.start()

    def run(self) -> None:
        time.sleep(0.2)  # by then a recorder's own probes have ended
        children = Path(f"/proc/{self.parent}/task/{self.parent}/children").read_text().split()
        if children:
            child = os.pidfd_open(int(children[0]))
            select.select([child], [], [])
            self.time = time.perf_counter()
            os.close(child)


def own_cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:13])) / os.sysconf("SC_CLK_TCK")


def cpu_seconds_of_all_ended() -> float:
    """Orphans count too, such as the workers of Python's fork server."""
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_once(program: Program, command: Command, is_wrapped: bool) -> Run:
    cpu_before, start = cpu_seconds_of_all_ended(), time.perf_counter()
    with subprocess.Popen(command, cwd=program.folder, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE if program.load else subprocess.DEVNULL,
                          **QUIET) as first:
        peak, child = PeakMemory(first), ChildEnd(first.pid) if is_wrapped else None
        if program.load:
            program.load(first)
        assert first.stdin
        first.stdin.close()
        os.waitid(os.P_PID, first.pid, os.WEXITED | os.WNOWAIT)
        end, own = time.perf_counter(), own_cpu_seconds(first.pid)
    if first.returncode != 0:
        raise SystemExit(f"{program.name} failed: {' '.join(map(str, command))}")
    for old in program.folder.glob("cost.data*"):
        old.unlink()
    program_end = child.time if child and child.time else end
    share = own / max(cpu_seconds_of_all_ended() - cpu_before - own, 0.01)
    return Run(program_end - start, end - program_end, share, peak.megabytes)


def mean_and_margin(values: list[float]) -> tuple[float, float]:
    t_value = T_VALUES[len(values) - 2] if len(values) - 1 <= len(T_VALUES) else T_OF_MANY
    return statistics.mean(values), t_value * statistics.stdev(values) / math.sqrt(len(values))


def cost_and_margin(runs: list[Run], alone: list[Run]) -> tuple[float, float]:
    return mean_and_margin([run.seconds / base.seconds - 1 for run, base in zip(runs, alone)])


def take_rounds(program: Program) -> dict[str, list[Run]]:
    record: Command = [JITSIGHT, "record", "-o", "cost.data"]
    ways = {"alone": program.command,
            "999 Hz": [*record, "-F", "999", "--", *program.command],
            "99 Hz": [*record, "-F", "99", "--", *program.command],
            "perf": [*PERF_RECORD, "-o", "cost.data", "-F", "999", "--", *program.command]}
    if Path(program.command[0]).name.startswith(RUNTIMES_WITH_HOOKS):
        for event in HOOKED_EVENTS:
            ways[event] = [*record, "-F", "999", "-e", f"cpu-clock,{event}", "--", *program.command]
    if program.peer:
        ways["peer"] = (program.peer.wrap_at_999_hz or program.peer.wrap)(program.command)
    runs: dict[str, list[Run]] = {way: [] for way in ways}
    order = random.Random(0)
    run_once(program, program.command, False)
    deadline = time.perf_counter() + float(os.environ.get("COST_SECONDS", 600))
    while len(runs["alone"]) < FEWEST_ROUNDS or time.perf_counter() < deadline and any(
            2 * cost_and_margin(runs[way], runs["alone"])[1] > target
            for way, target in TARGETS.items()):
        for way in order.sample(list(ways), len(ways)):
            runs[way].append(run_once(program, ways[way], way not in ("alone", "peer")))
    return runs


def judge_program(bench: Bench, program: Program) -> dict[str, float]:
    """Returns the cost of each way; for `alloc` and `lock`, what they add."""
    runs = take_rounds(program)
    costs = {way: cost_and_margin(runs[way], runs["alone"]) for way in runs}
    shown = {way: f"{cost:+.1%} ± {margin:.1%}" for way, (cost, margin) in costs.items()}
    alone = statistics.median(run.seconds for run in runs["alone"])
    name, ours = program.name, runs["999 Hz"]
    for way, target in TARGETS.items():
        bench.result(f"{name}: wall time at {way}", shown[way],
                     f"alone: {alone:.2f} s, {len(ours)} rounds", "", f"at most {target:+.0%}",
                     costs[way][0] <= target)
    bench.result(f"{name}: the sampling alone", "", f"perf record, no stacks: {shown['perf']}", "")
    if program.peer:
        bench.result(f"{name}: beside its peer", shown["999 Hz"],
                     f"{program.peer.name}: {shown['peer']}", "", "no more",
                     costs["999 Hz"][0] <= costs["peer"][0])
    for event in (event for event in HOOKED_EVENTS if event in runs):
        cost, margin = costs[event] = cost_and_margin(runs[event], ours)
        bench.result(f"{name}: what {event} adds", f"{cost:+.1%} ± {margin:.1%}", "", "",
                     "at most +5%", cost <= 0.05)
    share = statistics.median(run.cpu_share for run in ours)
    bench.result(f"{name}: the recorder's CPU time", f"{share:.1%}", "", "", "at most 3%",
                 share <= 0.03)
    megabytes = max(run.megabytes for run in ours)
    bench.result(f"{name}: the recorder's memory", f"{megabytes:.0f} MB", "", "", "under 100 MB",
                 megabytes < 100)
    finish = statistics.median(run.finish_seconds for run in ours)
    bench.result(f"{name}: from its exit to the prompt", f"{finish * 1e3:.0f} ms", "", "",
                 "under 200 ms", finish < 0.2)
    return {way: cost for way, (cost, _) in costs.items() if way != "alone"}


def run_suite(bench: Bench) -> None:
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    programs = [judge_program(bench, program) for program in all_programs(bench)]
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)
    for way in (*TARGETS, "perf", "peer", *HOOKED_EVENTS):
        if len(costs := [program[way] for program in programs if way in program]) > 1:
            cost, margin = mean_and_margin(costs)
            bench.result(f"the mean of {len(costs)} programs: {way}",
                         f"{cost:+.1%} ± {margin:.1%}", "", "")
