"""Whether `top` stays the same size, on a light Node service that prints and forks."""
import contextlib
import os
import pty
import re
import subprocess
import sys
import tempfile
import termios
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import JITSIGHT, Bench
from suite_rotate import READINGS, resident_megabytes

ALLOWED_GROWTH = 1.05
SERVICE = """
let count = 0;
const make = () => eval(`(function job_${count++}(n) { let s = 0; while (n--) s = s * 31 | n; })`);
const jobs = Array.from({ length: 50 }, make);
setInterval(() => {
  for (let i = 0; i < 5; i++)
    (process.argv[1] === 'new' ? make() : jobs[count++ % jobs.length])(2e5);
  console.log('done', count);
}, 100);
setInterval(() => require('node:child_process').exec('true'), 1000);
"""
# From the functions to one of them, to the threads, to native frames, and back.
KEYS = [b"\r", b"t", b"t", b"\x7f", b"n", b"n"]


def files_megabytes(pid: int) -> float:
    """The recordings in memory are no part of the resident size."""
    size = 0
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(OSError):
            size += link.stat().st_size if "memfd:" in os.readlink(link) else 0
    return size / 1e6


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def drain(terminal: int, shown: bytearray) -> None:
    with contextlib.suppress(OSError):  # a terminal ends with EIO
        while piece := os.read(terminal, 1 << 16):
            shown += piece


def watch(functions: str, seconds: float) -> tuple[list[float], float]:
    """Readings of its memory, and its share of a CPU."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (40, 120))
    shown, memory = bytearray(), []
    reader = threading.Thread(target=drain, args=(ours, shown))
    reader.start()
    with tempfile.TemporaryDirectory() as folder, subprocess.Popen(
            [JITSIGHT, "top", "--", "node", "-e", SERVICE, functions], cwd=folder, stdin=theirs,
            stdout=theirs, stderr=theirs, env={**os.environ, "TERM": "xterm"}) as top:
        os.close(theirs)
        try:
            for reading in range(READINGS):
                time.sleep(seconds / READINGS + 0.03)  # out of step with the refreshes
                os.write(ours, KEYS[reading % len(KEYS)])
                memory.append(resident_megabytes(top.pid) + files_megabytes(top.pid))
            share = cpu_seconds(top.pid) / seconds
        finally:
            top.terminate()
    reader.join()
    assert re.search(rb"job_\d+", shown[-2000:]), bytes(shown[-2000:])
    return memory, share


def run_suite(bench: Bench) -> None:
    # The first minute fills the history, so it must lie in the first third.
    seconds = 600 if bench.scale == 1 else 200
    kinds = {"same": "the same functions", "new": "50 new functions a second"}
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(watch, kinds, [seconds] * len(kinds)))
    third = READINGS // 3
    for kind, (memory, share) in zip(kinds.values(), results):
        print(f"{kind}, MB:", *(f"{reading:.0f}" for reading in memory), file=sys.stderr)
        middle, last = max(memory[third:-third]), max(memory[-third:])
        bench.result(f"top's memory: {kind}", f"last third: {last:.0f} MB, {share:.0%} of a CPU",
                     f"middle third: {middle:.0f} MB", f"{last / middle:.2f}x",
                     f"within {ALLOWED_GROWTH}x", last <= ALLOWED_GROWTH * middle)
