"""Which is right where jitsight and `node --cpu-prof` disagree.

Both profile one run. A sample that falls into V8's signal handler holds the very stack that the
handler reads, so the two can be compared tick by tick.
"""
import bisect
import itertools
import json
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple, Optional

from harness import JITSIGHT, Bench, run
from suite_truth import run_program
from truth import Program

SAME_TICK_MS = 0.15


class Frame(NamedTuple):
    name: str
    line: Optional[int]  # where a JavaScript function starts
    is_inlined: bool


def our_ticks(profile: dict[str, Any], first_ms: float) -> Iterator[tuple[float, list[Frame]]]:
    """From a Firefox profile: the interrupted stacks, leaf first."""
    def times_of(thread: dict[str, Any]) -> list[float]:
        samples = thread["samples"]
        return samples.get("time") or list(itertools.accumulate(samples["timeDeltas"]))

    offset_ms = first_ms - min(times_of(thread)[0] for thread in profile["threads"])
    main = max(profile["threads"], key=lambda thread: int(thread["samples"]["length"]))
    stacks, frames, functions, strings = (main[name] for name in (
        "stackTable", "frameTable", "funcTable", "stringArray"))
    for time, index in zip(times_of(main), main["samples"]["stack"]):
        stack = []
        while index is not None:
            frame = stacks["frame"][index]
            function = frames["func"][frame]
            stack.append(Frame(strings[functions["name"][function]],
                               functions["lineNumber"][function] if functions["isJS"][function]
                               else None, frames["inlineDepth"][frame] > 0))
            index = stacks["prefix"][index]
        for depth, (name, _, _) in enumerate(stack):
            if "HandleProfilerSignal" in name:  # whose caller is the signal's trampoline
                yield time + offset_ms, stack[depth + 2:]


def peer_ticks(profile: dict[str, Any]) -> list[tuple[float, int]]:
    """The time of each, and the line where its innermost function starts, or 0."""
    lines: dict[int, int] = {}
    for node in profile["nodes"]:
        if node["callFrame"]["lineNumber"] >= 0:
            lines[node["id"]] = node["callFrame"]["lineNumber"] + 1
        lines.update(dict.fromkeys(node.get("children", []), lines.get(node["id"], 0)))
    times = itertools.accumulate(profile["timeDeltas"])
    return sorted(((profile["startTime"] + time) / 1e3, lines.get(node, 0))
                  for time, node in zip(times, profile["samples"]))


def verdict(stack: list[Frame], peer_line: int) -> str:
    own = [frame for frame in stack if frame.line]
    if own[0].line == peer_line:
        return "agree"
    if peer_line in (frame.line for frame in own):
        if stack[0].name.startswith("Builtins_"):
            return "it skips the caller of a builtin"
        if own[0].is_inlined:
            return "it skips an inlined function"
    return "unexplained"


def compare_ticks(bench: Bench, program: Program) -> None:
    node, *arguments = program.command
    folder = program.folder
    run_program(program, [
        JITSIGHT, "record", "-F", "6000", "-e", "cpu-clock:u", "-o", "launched-ticks", "--", node,
        "--cpu-prof", "--cpu-prof-interval=300", "--cpu-prof-name=ticks.cpuprofile", *arguments])
    ours = json.loads(run([JITSIGHT, "export", "-f", "firefox", "--no-source", "launched-ticks"],
                          folder))
    times = run(["perf", "script", "-i", "launched-ticks", "-G", "-F", "time", "--ns"], folder)
    theirs = peer_ticks(json.loads((folder / "ticks.cpuprofile").read_text()))
    found: Counter[str] = Counter()
    for time, stack in our_ticks(ours, 1e3 * min(map(float, times.replace(":", "").split()))):
        index = bisect.bisect(theirs, (time, 0))
        peer_time, line = min(theirs[max(index - 1, 0):index + 1], key=lambda t: abs(t[0] - time))
        if abs(peer_time - time) < SAME_TICK_MS and line and any(frame.line for frame in stack):
            found[verdict(stack, line)] += 1
    shares = ", ".join(f"{name}: {n / found.total():.1%}" for name, n in found.most_common())
    bench.result(f"{program.name}: ticks that both saw", found.total(), shares, "",
                 "under 5% unexplained", found["unexplained"] < 0.05 * found.total())
