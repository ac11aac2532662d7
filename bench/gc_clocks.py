"""How each runtime is made to tell the time that its own collector took."""
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Optional

from harness import Command

LOG = "gc.log"


@dataclass
class GcClock:
    name: str
    programs: str  # a regular expression for the command's base name
    before: Command = ()  # words that go before the command
    options: Command = ()  # and those that go after its first
    script: tuple[str, str] = ("", "")  # a file that these need, and its text
    seconds: Callable[[str], list[str] | list[float]] = str.split  # finds them in the log

    def wrap(self, command: Command, folder: Path) -> Command:
        (folder / LOG).write_text("")
        if self.script[0]:
            (folder / self.script[0]).write_text(self.script[1])
        return [*self.before, command[0], *self.options, *command[1:]]

    def read(self, folder: Path) -> Optional[float]:
        """None if this version tells nothing."""
        found = self.seconds((folder / LOG).read_text())
        return sum(map(float, found)) if found else None


def traced_seconds(log: str) -> list[float]:
    """The CPU time of each thread's outermost events of the collector."""
    spans = sorted((event["tid"], event["tts"], -event["tdur"])
                   for event in json.loads(log)["traceEvents"]
                   if event["ph"] == "X" and re.match(r"V8\.GC|M..orGC", event["name"]))
    seconds: list[float] = []
    last_end = (0, 0)
    for tid, start, minus_length in spans:
        if (tid, start) >= last_end:
            seconds.append(-minus_length / 1e6)
            last_end = (tid, start - minus_length)
    return seconds


CLOCKS = [
    GcClock("-Xlog:gc+cpu", "java", options=[f"-Xlog:gc+cpu:file={LOG}::filecount=0"],
            seconds=re.compile(r"(?:User|Sys)=([\d.]+)s").findall),
    GcClock("gc.callbacks", r"python[\d.]*", before=["env", "PYTHONPATH=."],
            script=("sitecustomize.py", f"""
import gc, os, time
def note(phase, _, log=os.open("{LOG}", os.O_WRONLY | os.O_APPEND), began=[0]):
    if phase == "stop":
        os.write(log, b"%f\\n" % (time.thread_time() - began[0]))
    began[0] = time.thread_time()
gc.callbacks.append(note)
""")),
    GcClock("GC.total_time", "ruby", options=["-r./gc_clock.rb"],
            script=("gc_clock.rb", f'at_exit {{ File.write("{LOG}", GC.total_time / 1e9) }}')),
    GcClock("gc_status()", "php", options=["-dauto_prepend_file=./gc_clock.php"],
            script=("gc_clock.php", f"""<?php register_shutdown_function(
                fn() => file_put_contents(__DIR__ . "/{LOG}", gc_status()["collector_time"] ?? ""));
            """)),
    GcClock("V8's trace events", "node", seconds=traced_seconds,
            options=["--trace-event-categories", "v8,disabled-by-default-v8.gc",
                     "--trace-event-file-pattern", LOG]),
]


def clock_of(command: Command) -> Optional[GcClock]:
    name = Path(command[0]).name
    return next((clock for clock in CLOCKS if re.fullmatch(clock.programs, name)), None)
