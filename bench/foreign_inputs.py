"""Large files of other profilers: a block of samples of many deep stacks, over and over."""
import json
import random
import sys
from pathlib import Path
from typing import BinaryIO

from harness import Bench

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "e2e"))
import foreign  # noqa: E402

FULL_BYTES = 100_000_000
FUNCTIONS, STACKS, DEPTH, BLOCK = 3000, 5000, 25, 50_000


def stacks() -> list[list[int]]:
    chance = random.Random(1)
    return [chance.choices(range(FUNCTIONS), k=DEPTH) for _ in range(STACKS)]


def write_cpuprofile(out: BinaryIO, size: int) -> None:
    chance = random.Random(1)
    nodes, leaves = [foreign.builtin(1, "(root)")], []
    for stack in stacks():
        parent = nodes[0]
        for function in stack:
            parent["children"].append(len(nodes) + 1)
            parent = foreign.node(len(nodes) + 1, f"f{function}", line=function)
            nodes.append(parent)
        leaves.append(len(nodes))
    head = b'{"nodes":%s,"startTime":0' % json.dumps(nodes, separators=(",", ":")).encode()
    blocks = {b"samples": b"".join(b"%d," % leaf for leaf in chance.choices(leaves, k=BLOCK)),
              b"timeDeltas": b"".join(b"%d," % chance.randint(1000, 1200) for _ in range(BLOCK))}
    out.write(head)
    for key, block in blocks.items():
        out.write(b',"%s":[' % key)
        for _ in range(max(size - len(head), 0) // sum(map(len, blocks.values()))):
            out.write(block)
        out.write(b"1]")
    out.write(b"}")


def write_pprof(out: BinaryIO, size: int) -> None:
    profile = foreign.Pprof("samples/count", "cpu/nanoseconds")
    places = [profile.location(f"f{n}", file="app.go", address=n + 1) for n in range(FUNCTIONS)]
    first = len(profile.fields)
    for number, stack in enumerate(stacks()):
        profile.sample([places[n] for n in stack], 1, 10_000_000, thread=f"t{number % 16}")
    block = b"".join(profile.fields[first:])
    out.write(profile.data())
    for _ in range(size // len(block)):
        out.write(block)


def write_jfr(out: BinaryIO, size: int) -> None:
    chunk = foreign.Jfr()
    chunk.setting("jdk.ExecutionSample", "period", "10 ms")
    frames = [chunk.frame(f"app/C{n // 10}", f"f{n}") for n in range(FUNCTIONS)]
    for stack in stacks():
        chunk.sample(*(frames[n] for n in stack), state=b"\0")
    chunk.events += chunk.events[1:] * 100
    data = chunk.data()
    for _ in range(max(round(size / len(data)), 1)):
        out.write(data)


WRITERS = {".cpuprofile": write_cpuprofile, "pprof": write_pprof, "JFR": write_jfr}


def folder_of(bench: Bench, kind: str) -> Path:
    """A folder with input.profile."""
    def make(folder: Path) -> None:
        with open(folder / "input.profile", "wb") as out:
            WRITERS[kind](out, round(FULL_BYTES * bench.scale))
    return bench.input(f"foreign-{kind}", make)
