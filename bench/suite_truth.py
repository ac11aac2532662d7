"""How much of real programs a recording shows, and whether a peer agrees.

Each bench/truth_NAME.py has a `programs(bench)` for one runtime. TRUTH=NAME runs only that one,
and PROGRAM=REGEX only the programs of those names.
"""
import importlib
import json
import os
import re
import subprocess
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gc_clocks import clock_of
from harness import JITSIGHT, Bench, Command, run
from hooked_events import judge_hooks
from truth import Peer, Program, overlap

ATTACH_AFTER_SECONDS = 0.5
RECORD: Command = [JITSIGHT, "record", "-o"]
QUIET: dict[str, Any] = {"stderr": subprocess.DEVNULL, "text": True}


def run_program(program: Program, command: Command, attaches: bool = False) -> None:
    with subprocess.Popen(command, cwd=program.folder, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, **QUIET) as child:
        last = child
        if attaches:
            time.sleep(ATTACH_AFTER_SECONDS)
            last = subprocess.Popen([*RECORD, "attached", "-p", str(child.pid)],
                                    cwd=program.folder, **QUIET)
        if program.load:
            program.load(child)
        child.communicate()
    if child.returncode != 0 or last.wait() != 0:
        raise SystemExit(f"{program.name} failed: {' '.join(map(str, command))}")


def peer_profile(program: Program, peer: Peer) -> Counter[str]:
    run_program(program, peer.wrap(program.command))
    return peer.read(program.folder)


def judge_recording(bench: Bench, way: str, program: Program, peers: list[Counter[str]]) -> None:
    what = f"{program.name}, {way}"
    command: Command = [JITSIGHT, "report", way, "--json", "--limit", "0", "--by", "function,tier"]
    report = json.loads(run(command, program.folder))
    hidden = report["quality"]["hidden_percent"] / 100
    whole = report["quality"]["whole_percent"] / 100
    bench.result(f"{what}: hidden frames", f"{hidden:.2%}", "", "", "under 1%", hidden < 0.01)
    bench.result(f"{what}: whole stacks", f"{whole:.2%}", "", "", "99%", whole >= 0.99)
    if not program.peer:
        return
    if program.peer.charges_callers:
        report = json.loads(run([*command, "--no-native"], program.folder))
    ours: Counter[str] = Counter()
    for row in report["rows"]:
        if name := program.peer.name_of(row):
            ours[name] += row["self"]
    bench.result(f"{what}: overlap with {program.peer.name}", f"{overlap(ours, peers[0]):.0%}",
                 f"with its second run: {overlap(*peers):.0%}", "")


def judge_first_screen(bench: Bench, program: Program, recording: str) -> None:
    command: Command = [JITSIGHT, "report", recording]
    rows = json.loads(run([*command, "--json"], program.folder))["rows"]
    names = {row["function"].rpartition("\\")[2] for row in rows
             if row["source"] and row["tier"] not in ("stub", "native", "kernel")}
    lines = run(command, program.folder).splitlines()[:30]
    cells = [found[1] for line in lines
             if (found := re.match(r" *[\d.]+% +[\d.]+%(?: +[\d,.]+){2}  (.*?)  ", line))]
    count = sum(cell in names or re.split("[.:]", cell)[-1] in names for cell in cells)
    bench.result(f"{program.name}: its functions in the first 30 lines", count, "", "",
                 "at least 12", count >= 12)


def judge_gc_share(bench: Bench, program: Program) -> None:
    """From a run of its own, since asking the runtime costs time."""
    if not (clock := clock_of(program.command)):
        return
    command = clock.wrap(program.command, program.folder)
    run_program(program, [*RECORD, "launched-gc", "--", *command])
    table = run([JITSIGHT, "report", "launched-gc", "--by", "activity"], program.folder)
    times = {name: float(ms.replace(",", ""))
             for ms, name in re.findall(r"(?m)([\d,.]+)  (\w+)$", table)}
    ours, what = times.get("gc", 0) / sum(times.values()), f"{program.name}: share of gc"
    if (seconds := clock.read(program.folder)) is None:
        bench.result(what, f"{ours:.1%}", f"{clock.name}: no figure in this version", "")
        return
    own = 1e3 * seconds / sum(times.values())
    bench.result(what, f"{ours:.1%}", f"{clock.name}: {own:.1%}",
                 f"{100 * (ours - own):+.1f} points", "within 2 points, or a fifth",
                 abs(ours - own) <= max(0.02, own / 5))


def judge_program(bench: Bench, program: Program) -> None:
    for old in (*program.folder.glob("launched*"), *program.folder.glob("attached*")):
        old.unlink()
    peers = [peer_profile(program, program.peer) for _ in range(2) if program.peer]
    run_program(program, [*RECORD, "launched", "--", *program.command])
    run_program(program, program.command, attaches=True)
    judge_first_screen(bench, program, "launched")
    judge_gc_share(bench, program)
    if program.explain:
        program.explain(bench, program)
    for way in ("launched", "attached"):
        judge_recording(bench, way, program, peers)


def all_programs(bench: Bench) -> Iterator[Program]:
    for path in sorted(Path(__file__).parent.glob(f"truth_{os.environ.get('TRUTH', '*')}.py")):
        for program in importlib.import_module(path.stem).programs(bench):
            if re.search(os.environ.get("PROGRAM", ""), program.name):
                yield program


def run_suite(bench: Bench) -> None:
    for program in all_programs(bench):
        judge_program(bench, program)
        judge_hooks(bench, program, run_program)
