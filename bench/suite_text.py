"""Reading `perf script` and folded text, against `wc -w`."""
import subprocess
from pathlib import Path

from harness import JITSIGHT, Bench, Command, measure

FULL_BYTES = 1 << 30
INPUTS = {"script-stacks": "`perf script` with call chains",
          "script-flat": "`perf script` without", "folded": "folded stacks"}
PRINTERS: dict[str, Command] = {"script-stacks": ["perf", "script"],
                                "script-flat": ["perf", "script", "-G"],
                                "folded": [JITSIGHT, "export", "perf.data", "-f", "folded"]}


def repeated(bench: Bench, name: str) -> Path:
    """A folder with input.txt: what is printed of the deep stacks, over and over."""
    source = bench.stacks()

    def make(folder: Path) -> None:
        size = round(FULL_BYTES * bench.scale)
        with subprocess.Popen(PRINTERS[name], cwd=source, stdout=subprocess.PIPE) as printer:
            assert printer.stdout
            text = printer.stdout.read(size // 8)
            printer.kill()
        end = "\n\n" if b"\n\n" in text else "\n"
        text = text[:text.rindex(end.encode()) + len(end)]
        with open(folder / "input.txt", "wb") as out:
            for _ in range(size // len(text)):
                out.write(text)
    return bench.input(name, make)


def run_suite(bench: Bench) -> None:
    for name, what in INPUTS.items():
        folder = repeated(bench, name)
        ours = measure([JITSIGHT, "report", "input.txt"], folder, runs=3)
        words = measure(["env", "LC_ALL=C", "wc", "-w", "input.txt"], folder, runs=3)
        bench.within(f"`report` on {what}", ours, "wc -w", words, 2)
        bench.memory(f"`report` on {what}", ours, 150)
