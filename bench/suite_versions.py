"""Prints the table of docs/runtimes.md: what launching and attaching give, version by version.

Each bench/truth_NAME.py has a `versions(bench)`. TRUTH=NAME runs only that one.
"""
import importlib
import json
import os
from pathlib import Path

from harness import JITSIGHT, Bench, run
from suite_truth import RECORD, run_program
from truth import Program

SHARES = ("named", "whole", "hidden")


def shares(program: Program, recording: str) -> list[str]:
    quality = json.loads(run([JITSIGHT, "report", recording, "--json"], program.folder))["quality"]
    (program.folder / recording).unlink()
    return [f"{quality[f'{share}_percent']:.1f}%" for share in SHARES]


def run_suite(bench: Bench) -> None:
    print("\n| runtime | program | launched: named | whole | hidden "
          "| attached: named | whole | hidden |\n" + "|---" * 8 + "|")
    for path in sorted(Path(__file__).parent.glob(f"truth_{os.environ.get('TRUTH', '*')}.py")):
        for runtime, program in importlib.import_module(path.stem).versions(bench):
            run_program(program, [*RECORD, "launched", "--", *program.command])
            run_program(program, program.command, attaches=True)
            cells = [runtime, program.name, *shares(program, "launched"),
                     *shares(program, "attached")]
            print(f"| {' | '.join(cells)} |", flush=True)
