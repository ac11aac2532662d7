"""Whether `top` stays the same size, on a light Node service that keeps compiling and forking."""
import contextlib
import os
import pty
import re
import subprocess
import tempfile
import termios
import threading
import time
from pathlib import Path

from harness import JITSIGHT, Bench
from suite_rotate import READINGS, judge, resident_megabytes

SERVICE = """
let count = 0;
setInterval(() => {
  for (let i = 0; i < 5; i++)
    eval(`(function job_${count++}(n) { let s = 0; while (n--) s = (s * 31 + n) | 0; })`)(2e5);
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


def run_suite(bench: Bench) -> None:
    # The first minute fills the history, so it must lie in the first third.
    seconds = 600 if bench.scale == 1 else 200
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (40, 120))
    shown, memory, cpu = bytearray(), [], []
    reader = threading.Thread(target=drain, args=(ours, shown))
    reader.start()
    with tempfile.TemporaryDirectory() as folder, subprocess.Popen(
            [JITSIGHT, "top", "--", "node", "-e", SERVICE], cwd=folder, stdin=theirs, stdout=theirs,
            stderr=theirs, env={**os.environ, "TERM": "xterm"}) as top:
        os.close(theirs)
        try:
            for reading in range(READINGS):
                time.sleep(seconds / READINGS + 0.03)  # out of step with the refreshes
                os.write(ours, KEYS[reading % len(KEYS)])
                memory.append(resident_megabytes(top.pid) + files_megabytes(top.pid))
                cpu.append(cpu_seconds(top.pid))
        finally:
            top.terminate()
    reader.join()
    assert re.search(rb"job_\d+", shown[-2000:]), bytes(shown[-2000:])
    judge(bench, "top: memory", memory)
    third = READINGS // 3
    middle, last = ((cpu[end] - cpu[end - third]) * 3 / seconds for end in (-third - 1, -1))
    bench.result("top: its share of a CPU", f"last third: {last:.1%}",
                 f"middle third: {middle:.1%}", f"{last / middle:.2f}x")
