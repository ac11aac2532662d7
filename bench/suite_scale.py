"""Each benchmark again on ten times its input: time and memory must grow no faster than that."""
import shutil
from collections.abc import Callable
from pathlib import Path

import foreign_inputs
import suite_annotate
import suite_etl
import suite_heatmap
import suite_text
from harness import JITSIGHT, Bench, Command, Cost, measure

GROWTH = 10
NOISE = 1.25
HUGE_MEGABYTES = 3000  # one run of such an input is long enough
INPUT_FILES = ("perf.data", "jit-*.dump", "input.txt", "trace.etl", "input.profile")

Maker = Callable[[Bench], Path]


def megabytes_in(folder: Path) -> float:
    return sum(path.stat().st_size for name in INPUT_FILES for path in folder.glob(name)) / 1e6


def judge(bench: Bench, what: str, growth: float, small: Cost, large: Cost) -> None:
    time, memory = large.seconds / small.seconds, large.megabytes / small.megabytes
    bench.result(what, large, f"at its usual size: {small}",
                 f"input {growth:.1f}x, time {time:.1f}x, memory {memory:.1f}x",
                 f"at most {NOISE:g}x the input's growth", max(time, memory) <= growth * NOISE)


def compare(bench: Bench, large: Bench, name: str, make: Maker, *commands: str) -> Path:
    folders = make(bench), make(large)
    sizes = [megabytes_in(folder) for folder in folders]
    for command in commands:
        words: Command = [JITSIGHT, *command.split()]
        costs = [measure(words, folder, runs=0 if size > HUGE_MEGABYTES else 2)
                 for folder, size in zip(folders, sizes)]
        shown = " ".join(word for word in command.split() if "." not in word and word != "-o")
        judge(bench, f"`{shown}` on {sizes[1]:,.0f} MB of {name}", sizes[1] / sizes[0], *costs)
    return folders[1]


def compare_recording(bench: Bench, folder: Path) -> None:
    costs = [measure([JITSIGHT, "record", "-F", "2500", "-o", "scale.data", "--", "./deep",
                      str(10 * bench.scale * growth)], folder, runs=0) for growth in (1, GROWTH)]
    judge(bench, "recording deep.c", GROWTH, *costs)


def compare_other_profilers(bench: Bench, large: Bench) -> None:
    for kind in foreign_inputs.WRITERS:
        shutil.rmtree(compare(bench, large, kind, lambda b: foreign_inputs.folder_of(b, kind),
                              "report input.profile"))


def run_suite(bench: Bench) -> None:
    large = Bench(bench.scale * GROWTH)
    compare_other_profilers(bench, large)
    compare(bench, large, "churn", Bench.churn, "report perf.data",
            "export perf.data -f firefox -o out.json", "export perf.data -f perf -o out.data")
    compare(bench, large, "stacks", Bench.stacks, "report perf.data --tree",
            "export perf.data -f firefox -o out.json", "view perf.data -o out.html")
    compare_recording(bench, compare(bench, large, "dwarf", Bench.dwarf, "report perf.data --tree"))
    compare(bench, large, "Node's interpreter", suite_annotate.bytecodes,
            f"annotate perf.data -s {suite_annotate.FUNCTION}")
    compare(bench, large, "a small program", suite_heatmap.small_program, "heatmap perf.data")
    compare(bench, large, "Node", suite_heatmap.node_program, "heatmap perf.data --library node")
    # These are quick to make and up to 10 GB each, so they are not kept.
    for name, what in suite_text.INPUTS.items():
        shutil.rmtree(compare(bench, large, what, lambda b: suite_text.repeated(b, name),
                              "report input.txt"))
    for kind in suite_etl.KINDS:
        shutil.rmtree(compare(bench, large, f"a {kind} trace",
                              lambda b: suite_etl.trace(b, kind, suite_etl.GROWTH),
                              "report trace.etl"))
