"""A job on CPython's standard library, with py-spy and CPython's own sampler as the peers."""
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Optional

from harness import ROOT, Bench, Command, conda_program
from truth import Peer, Program, Row, builds

FILES, FEWEST_FILES = 240, 120  # with fewer it would end before the attach


def plain_name(file: str, function: str) -> str:
    """py-spy does not qualify names."""
    return f"{Path(file).name}:{function.rsplit('.', 1)[-1]}"


def with_py_spy(py_spy: Path, rate: str, command: Command) -> Command:
    # It fails now and then as its child ends, after it has written its profile.
    return ["sh", "-c", 'rm -f peer*; "$@"; test -s peer.txt', "sh", py_spy, "record", "--rate",
            rate, "--gil", "--subprocesses", "--format", "raw", "-o", "peer.txt", "--", *command]


def with_own_sampler(command: Command) -> Command:
    return ["sh", "-c", 'rm -f peer*; exec "$@"', "sh", command[0], "-m", "profiling.sampling",
            "run", "--mode", "gil", "--all-threads", "--subprocesses", "--no-gc", "--collapsed",
            "-o", "peer.txt", *command[1:]]


def read_leaves(pattern: str, folder: Path) -> Counter[str]:
    leaves: Counter[str] = Counter()
    for path in folder.glob("peer*"):
        for line in path.read_text().splitlines():
            stack, count = line.rsplit(" ", 1)
            if match := re.fullmatch(pattern, stack.rsplit(";", 1)[-1]):
                leaves[plain_name(match["file"], match["function"])] += int(count)
    return leaves


def name_of_row(row: Row) -> Optional[str]:
    if row.get("runtime_tier") != "CPython":
        return None
    return plain_name(re.sub(r"(:\d+)+$", "", row["source"] or ""), row["function"])


def programs(bench: Bench) -> Iterator[Program]:
    folder = bench.input("python", lambda _: None)
    files = max(round(FILES * bench.scale), FEWEST_FILES)
    job: Command = [ROOT / "bench" / "python_job.py", str(files)]
    if py_spy := conda_program("py-spy"):
        peer = Peer("py-spy", partial(with_py_spy, py_spy, "200"),
                    partial(read_leaves, r"(?P<function>.*) \((?P<file>.*):\d+\)"), name_of_row,
                    charges_callers=True, wrap_at_999_hz=partial(with_py_spy, py_spy, "999"))
        yield Program("Debian's Python", folder, ["/usr/bin/python3", *job, "0"], peer)
    if python := conda_program("python", "python=3.15"):
        peer = Peer("profiling.sampling", with_own_sampler,
                    partial(read_leaves, r"(?P<file>.*):(?P<function>.*):-?\d+"), name_of_row,
                    charges_callers=True)
        yield Program("Python 3.15", folder, [python, *job, "0"], peer)
        yield Program("Python 3.15, 200 threads", folder, [python, *job, "200"], peer)


def versions(bench: Bench) -> Iterator[tuple[str, Program]]:
    folder = bench.input("python", lambda _: None)
    for version, python in builds("python3", "python=3.9", None, "python=3.15"):
        command: Command = [python, ROOT / "bench" / "python_job.py", str(FEWEST_FILES), "0"]
        yield f"Python {version}", Program("ast in a process pool", folder, command, None)
