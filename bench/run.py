"""Runs the benchmarks: each bench/suite_NAME.py has a `run_suite(bench)`."""
import argparse
import importlib
from pathlib import Path

from harness import Bench

# These take most of the time, so they come last.
SLOW = ["truth", "cost", "scale"]
# These watch one long run, or make a page of the manual.
ONLY_BY_NAME = ["gate", "push", "rotate", "top", "versions"]


def main() -> None:
    names = sorted(path.stem.removeprefix("suite_")
                   for path in Path(__file__).parent.glob("suite_*.py"))
    parser = argparse.ArgumentParser(description="Compares jitsight with its peers.")
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(names)}")
    parser.add_argument("--quick", action="store_true",
                        help="inputs of a fifth of the size that the targets are set for")
    arguments = parser.parse_args()
    for name in set(arguments.suites) - set(names):
        parser.error(f"no suite named {name}")
    bench = Bench(0.2 if arguments.quick else 1)
    print("| what | jitsight | peer | result | target |\n|---|---|---|---|---|", flush=True)
    quick = [name for name in names if name not in SLOW + ONLY_BY_NAME]
    for name in arguments.suites or quick + SLOW:
        importlib.import_module(f"suite_{name}").run_suite(bench)
    print(f"\n{bench.misses} targets missed")


if __name__ == "__main__":
    main()
