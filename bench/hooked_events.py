"""The truth benchmark's rows for `-e alloc` and `-e lock`: their shares beside a peer's."""
import json
import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness import JITSIGHT, ROOT, Bench, Command, run
from truth import Program, overlap
from truth_java import name_of_row, plain_name

Runner = Callable[[Program, Command], None]
FLIGHT_EVENTS = {"jdk.ObjectAllocationSample": "throttle=100000/s",
                 "jdk.JavaMonitorEnter": "threshold=0ms", "jdk.ThreadPark": "threshold=0ms"}
PRIMITIVES = dict(zip("BCDFIJSZ", "byte char double float int long short boolean".split()))
LOCK_CODE = re.compile(r"jdk.internal.misc.Unsafe|java.util.concurrent.(locks.|Semaphore)")
LEAST_AMOUNT = 100e6  # of bytes or nanoseconds
LEAST_SHARE = 0.02


def recording(events: str, command: Command) -> Command:
    return [JITSIGHT, "record", "-q", "-o", "launched-hooks", "-e", events, "--", *command]


def type_name(flight_class: dict[str, Any]) -> str:
    name = flight_class["name"].lstrip("[")
    dimensions = len(flight_class["name"]) - len(name)
    if dimensions:
        name = PRIMITIVES.get(name, name[1:-1])
    return re.sub(r"[/+.]0x.*", "", name).replace("/", ".") + "[]" * dimensions


def nanoseconds(duration: str) -> int:
    """Of "PT1M0.5S"."""
    units = {"H": 3600e9, "M": 60e9, "S": 1e9}
    return round(sum(float(n) * units[unit] for n, unit in re.findall(r"([\d.]+)(\w)", duration)))


def flight_shares(java: Path, folder: Path) -> dict[tuple[str, str], Counter[str]]:
    """Bytes and nanoseconds, by event and key."""
    text = run([java.with_name("jfr"), "print", "--json", "--stack-depth", "12", "--events",
                ",".join(FLIGHT_EVENTS), "peer.jfr"], folder)
    shares: dict[tuple[str, str], Counter[str]] = {
        (event, key): Counter() for event in ("alloc", "lock") for key in ("function", "type")}
    allocating = set()
    for values in sorted((sample["values"] for sample in json.loads(text)["recording"]["events"]),
                         key=lambda values: str(values["startTime"])):
        if "weight" in values and values["eventThread"]["javaThreadId"] not in allocating:
            allocating.add(values["eventThread"]["javaThreadId"])
            continue  # A thread's first sample weighs all that it allocated before the recording.
        kind = values.get("objectClass") or values.get("monitorClass") or values.get("parkedClass")
        if not kind or not values["stackTrace"] or not values["stackTrace"]["frames"]:
            continue
        name, method = type_name(kind), values["stackTrace"]["frames"][0]["method"]
        if "parkedClass" in values:
            if not re.search("Reentrant|StampedLock|Semaphore", name):
                continue
            name = name.partition("$")[0]
            method = next((frame["method"] for frame in values["stackTrace"]["frames"]
                           if not LOCK_CODE.match(frame["method"]["type"]["name"])), method)
        event = "alloc" if "weight" in values else "lock"
        amount = values["weight"] if event == "alloc" else nanoseconds(values["duration"])
        shares[event, "type"][name] += amount
        shares[event, "function"][plain_name(method["type"]["name"], method["name"])] += amount
    return shares


def our_shares(folder: Path, event: str, key: str) -> Counter[str]:
    text = run([JITSIGHT, "report", "launched-hooks", "--json", "--limit", "0", "--event", event,
                "--by", "function,type"], folder)
    shares: Counter[str] = Counter()
    for row in json.loads(text)["rows"]:
        name = row["type"] if key == "type" else name_of_row({**row, "tier": "optimized"})
        # The flight recorder sees no malloc, and leaves out its own threads.
        if row["type"] != "malloc" and not (name or "").startswith("jdk.jfr."):
            shares[name or ""] += row["self_weight"]
    return shares


def with_rest_as_one(first: Counter[str], second: Counter[str]) -> list[Counter[str]]:
    """Either has too few samples of the many small rows for those to be compared."""
    shown = {name for shares in (first, second) for name in shares
             if shares[name] >= LEAST_SHARE * shares.total()}
    results: list[Counter[str]] = [Counter(), Counter()]
    for shares, result in zip((first, second), results):
        for name, amount in shares.items():
            result[name if name in shown else "the rest"] += amount
    return results


def judge_against_flight_recorder(bench: Bench, program: Program, run_program: Runner) -> None:
    """Both watch the same run, since no two runs wait alike."""
    java, *arguments = program.command
    settings = "".join(f",+{name}#enabled=true,+{name}#stackTrace=true,+{name}#{setting}"
                       for name, setting in FLIGHT_EVENTS.items())
    run_program(program, recording("alloc,lock", [
        java, "-Xlog:jfr+startup=off", "-XX:TLABSize=64k", "-XX:-ResizeTLAB",
        f"-XX:StartFlightRecording:filename=peer.jfr,settings=none{settings}", *arguments]))
    for (event, key), theirs in flight_shares(Path(java), program.folder).items():
        if theirs.total() < LEAST_AMOUNT:
            continue
        ours = our_shares(program.folder, event, key)
        common = overlap(*with_rest_as_one(ours, theirs))
        bench.result(f"{program.name}: {event} by {key}, overlap with JFR", f"{common:.0%}",
                     f"totals: {ours.total() / theirs.total():.2f} to 1", "", "85%", common >= 0.85)


def judge_hooks(bench: Bench, program: Program, run_program: Runner) -> None:
    if not program.peer or program.peer.name != "JFR":
        return
    judge_against_flight_recorder(bench, program, run_program)
    if program.load:  # The real programs hardly wait for locks.
        java = Path(program.command[0])
        run([java.with_name("javac"), "-d", ".", ROOT / "tests/programs/hooks/Planted.java"],
            program.folder)
        planted = Program(f"planted locks {program.name.split()[-1]}", program.folder,
                          [java, "Planted", *["both"] * 3], None)
        judge_against_flight_recorder(bench, planted, run_program)
