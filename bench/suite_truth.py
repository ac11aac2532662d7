"""How much of real programs a recording shows, what it costs, and whether a peer agrees.

Each bench/truth_NAME.py has a `programs(bench)` for one runtime.
"""
import importlib
import json
import statistics
import subprocess
import threading
import time
from collections import Counter
from pathlib import Path
from typing import Any

from harness import JITSIGHT, Bench, Command, Cost, run
from truth import Program

ROUNDS = 5
ATTACH_AFTER_SECONDS = 0.5
RECORD: Command = [JITSIGHT, "record", "-o", "ours.data"]
QUIET: dict[str, Any] = {"stderr": subprocess.DEVNULL, "text": True}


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


def run_program(program: Program, command: Command, attaches: bool = False) -> Cost:
    """The memory is that of the recorder that attaches, or else of the command's first process."""
    start = time.perf_counter()
    with subprocess.Popen(command, cwd=program.folder, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, **QUIET) as child:
        watched = child
        if attaches:
            time.sleep(ATTACH_AFTER_SECONDS)
            watched = subprocess.Popen([*RECORD, "-p", str(child.pid)], cwd=program.folder, **QUIET)
        peak = PeakMemory(watched)
        if program.load:
            program.load(child)
        child.communicate()
    seconds = time.perf_counter() - start
    if child.returncode != 0 or watched.wait() != 0:
        raise SystemExit(f"{program.name} failed: {' '.join(map(str, command))}")
    return Cost(seconds, peak.megabytes)


def overlap(first: Counter[str], second: Counter[str]) -> float:
    return sum(min(count / first.total(), second[name] / second.total())
               for name, count in first.items())


def peer_profile(program: Program) -> Counter[str]:
    run_program(program, program.peer.wrap(program.command))
    return program.peer.read(program.folder)


def judge_recording(bench: Bench, what: str, program: Program, peers: list[Counter[str]]) -> None:
    command: Command = [JITSIGHT, "report", "ours.data", "--json", "--limit", "0", "--by",
                        "function,tier"]
    report = json.loads(run(command, program.folder))
    hidden = report["quality"]["hidden_frames"] / report["samples"]
    whole = report["quality"]["whole_stacks"] / report["samples"]
    bench.result(f"{what}: hidden frames", f"{hidden:.2%}", "", "", "under 1%", hidden < 0.01)
    bench.result(f"{what}: whole stacks", f"{whole:.2%}", "", "", "99%", whole >= 0.99)
    if program.peer.charges_callers:
        report = json.loads(run([*command, "--no-native"], program.folder))
    ours: Counter[str] = Counter()
    for row in report["rows"]:
        if name := program.peer.name_of(row):
            ours[name] += row["self"]
    bench.result(f"{what}: overlap with {program.peer.name}", f"{overlap(ours, peers[0]):.0%}",
                 f"with its second run: {overlap(*peers):.0%}", "")


def judge_program(bench: Bench, program: Program) -> None:
    peers = [peer_profile(program) for _ in range(2)]
    for way, command, attaches in (("launched", [*RECORD, "--", *program.command], False),
                                   ("attached", program.command, True)):
        what = f"{program.name}, {way}"
        pairs = [(run_program(program, program.command), run_program(program, command, attaches))
                 for _ in range(ROUNDS if bench.scale == 1 else 1)]
        judge_recording(bench, what, program, peers)
        alone = statistics.median(pair[0].seconds for pair in pairs)
        ours = Cost(statistics.median(pair[1].seconds for pair in pairs),
                    max(pair[1].megabytes for pair in pairs))
        bench.result(f"{what}: cost", ours, f"alone: {alone:.2f} s",
                     f"{ours.seconds / alone - 1:+.1%}",
                     f"at most {program.cost:+.0%}, under 100 MB",
                     ours.seconds <= (1 + program.cost) * alone and ours.megabytes < 100)


def run_suite(bench: Bench) -> None:
    for path in sorted(Path(__file__).parent.glob("truth_*.py")):
        for program in importlib.import_module(path.stem).programs(bench):
            judge_program(bench, program)
