"""What the code and marker library costs the program that uses it."""
import json
import tempfile
from pathlib import Path

from harness import BUILD, Bench, run


def run_suite(bench: Bench) -> None:
    with tempfile.TemporaryDirectory(dir=bench.folder) as folder:
        costs = json.loads(run([BUILD / "library_cost", folder], Path(folder)))
    clock = costs["clock_gettime_ns"]
    for what, key, limit in [("a marker", "marker_ns", 10), ("a span", "span_ns", 10),
                             ("a marker that no one records", "idle_marker_ns", 1),
                             ("a code load", "code_load_ns", 0)]:
        bench.result(what, f"{costs[key]:.1f} ns", f"clock_gettime: {clock:.1f} ns",
                     f"{costs[key] / clock:.2f}x its time", f"within {limit}x" if limit else "",
                     not limit or costs[key] < limit * clock)
