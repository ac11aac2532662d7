"""Running the built program, and reading what it says."""
import contextlib
import json
import os
import pty
import shutil
import subprocess
import termios
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("JITSIGHT_BUILD", ROOT / "build")).resolve()
JITSIGHT = BUILD / "jitsight"
WORKLOADS = ROOT / "tests" / "workloads"
PROGRAMS = ROOT / "tests" / "programs"
AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


def run(*command, status=0, timeout=120, **options):
    """Runs a command and asserts its exit status, unless `status` is None."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    if options.setdefault("text", True):
        options.setdefault("errors", "surrogateescape")
    result = subprocess.run([str(word) for word in command], capture_output=True, timeout=timeout,
                            **options)
    assert status in (None, result.returncode), f"{command}: {result.returncode}\n{result.stderr}"
    for sign in ("Sanitizer:", "runtime error:"):
        assert sign not in str(result.stderr), result.stderr
    return result


def jitsight(*arguments, **options):
    return run(JITSIGHT, *arguments, **options)


def capped(*arguments, **options):
    """jitsight under a cap on memory and CPU time. The sanitizers need far more of both."""
    caps = ["--cpu=50"] if BUILD.name == "sanitize" else ["--cpu=5", "--as=1500000000"]
    return run("prlimit", *caps, JITSIGHT, *arguments, **options)


def record(folder, *command, flags=(), name="jitsight.data", **options):
    """Records a command in `folder`, and returns the recording's path."""
    jitsight("record", "-o", name, *flags, "--", *command, cwd=folder, **options)
    return folder / name


def perf_record(folder, *command, flags=("-k", "1", "-g"), name="perf.data", **options):
    run("perf", "record", "-q", "-N", "-o", name, *flags, "--", *command, cwd=folder, **options)
    return folder / name


def report(recording, *flags, **options):
    return json.loads(jitsight("report", recording, "--json", *flags, **options).stdout)


def in_terminal(*arguments, width=100, no_colour="1"):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (50, width))
    environment = {**os.environ, "NO_COLOR": no_colour, "TERM": "xterm"}
    said = b""
    with subprocess.Popen([JITSIGHT, *arguments], stdout=theirs, stdin=subprocess.DEVNULL,
                          env=environment) as command:
        os.close(theirs)
        with contextlib.suppress(OSError):  # a terminal ends with EIO
            while piece := os.read(ours, 4096):
                said += piece
    os.close(ours)
    assert command.returncode == 0
    return said.decode()


def count(result, function, column="self"):
    return sum(row[column] for row in result["rows"] if row["function"] == function)


def share(result, function, column="self"):
    return count(result, function, column) / result["samples"]


def named_share(result):
    return result["quality"]["named"] / result["samples"]


def assert_three_to_one(result, column="self"):
    """The shape of every hot.* workload."""
    alpha, beta = count(result, "hot_alpha", column), count(result, "hot_beta", column)
    assert beta > 0 and 2 < alpha / beta < 4.5, result["rows"][:8]


def folded(recording, *flags):
    """The stacks, each a tuple of names from the root, with their counts."""
    lines = jitsight("export", recording, "-f", "folded", *flags).stdout.splitlines()
    pairs = (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
    return [(tuple(stack.split(";")), int(number)) for stack, number in pairs]


def stack_share(stacks, predicate):
    return sum(n for stack, n in stacks if predicate(stack)) / sum(n for _, n in stacks)


def compile_c(source, output, *flags, compiler="gcc"):
    run(compiler, "-O2", "-g", "-D_GNU_SOURCE", "-pthread", source, "-o", output, *flags)
    return output


def need(program):
    path = shutil.which(program)
    if not path:
        pytest.skip(f"{program} is not installed")
    return path


def need_root():
    if os.geteuid() != 0:
        pytest.skip("needs root")


def conda_prefix(*packages):
    """Where these conda-forge packages are, installing them first if need be."""
    result = run(ROOT / "scripts" / "conda-tool", *packages, status=None, timeout=1200)
    if result.returncode != 0:
        pytest.skip(f"{packages[0]} is not available: {result.stderr.strip()[-200:]}")
    return Path(result.stdout.strip())


def corpus_files(folder):
    """The manifest's rows for one folder of the corpus, as test parameters."""
    root = os.environ.get("JITSIGHT_CORPUS")
    if not root:
        return [pytest.param(None, None, marks=pytest.mark.skip("JITSIGHT_CORPUS is not set"))]
    rows = [line.split("\t") for line in Path(root, "MANIFEST.tsv").read_text().splitlines()[1:]]
    return [pytest.param(Path(root, row[0]).resolve(), int(row[-1]), id=Path(row[0]).name)
            for row in rows if row[0].startswith(folder + "/")]
