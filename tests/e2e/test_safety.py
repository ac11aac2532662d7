"""What holds for every command that reads a profile, whatever the profile says."""
import gzip
import os
import re
import signal
import subprocess

import pytest

from support import JITSIGHT, compile_c, jitsight, run
from synthetic import CODE, PID, Jitdump, PerfData

# Escape, bell, delete, the one-character CSI, and a reversal of the text's direction.
HOSTILE = "\x1b[2J\x07\x7f\u009b\u202e"
FORMATS = ["folded", "firefox", "speedscope", "pprof", "cpuprofile", "svg", "bolt"]
TO_A_FILE = [*(f"export -f {name}" for name in FORMATS), "view --no-open",
             *(f"heatmap --library jit -f {name}" for name in ("text", "svg", "csv", "json"))]
VIEWS = ["report --by line,thread,library", "report --tree", "annotate -s f", "tiers", "markers",
         "bytecodes --handlers .", "diff FILE", "check"]
PRINTING = [*VIEWS, *(f"{view} --json" for view in VIEWS), *(f"{each} -o -" for each in TO_A_FILE)]


def words(command, path):
    name, *flags = (path if word == "FILE" else word for word in command.split())
    return [JITSIGHT, name, path, *flags]


@pytest.fixture(scope="module")
def profile(tmp_path_factory):
    """Every name is hostile, and every file that may be missing is a FIFO or a device."""
    folder = tmp_path_factory.mktemp("hostile")
    (folder / "a.c").write_text("int main(void) { return 0; }")
    binary = compile_c(folder / "a.c", folder / f"a{HOSTILE}")
    main, = (int(line[:16], 16) for line in run("nm", binary).stdout.splitlines()
             if line.endswith(" main"))
    run("objcopy", f"--redefine-sym=main=m{HOSTILE}", binary)
    script, mapped = folder / f"{HOSTILE}.js", folder / "mapped.js"
    mapped.write_text(f"\nlet {HOSTILE}\n//# sourceMappingURL=pipe.map\n")
    fifos = [script, folder / "a.c", folder / "pipe.map", folder / "lib.so",
             folder / f"perf-{PID}.map", folder / f"jit-{PID}.side", folder / f"marker-{PID}.bin"]
    (folder / "a.c").unlink()
    for path in fifos:
        os.mkfifo(path)
    (folder / f"marker-{PID}.txt").write_text(f"1 9000000 {HOSTILE}\n")
    dump = Jitdump().lines(1, CODE, [(0, 2, bytes(mapped)), (8, 2, b"/dev/zero")])
    dump.load(1, f"JS:*f{HOSTILE} {script}:2:1").load(1, f"JS:~g {mapped}:2:1", CODE + 64)
    recording = PerfData().exec(0.1, HOSTILE).mapping(0.2, "//anon")
    for path in dump.write(folder), folder / f"marker-{PID}.txt", *fifos[-2:]:
        recording.announce(0.3, path)
    for number, path in enumerate([binary, folder / "lib.so", "/dev/full"], 1):
        recording.mapping(1, path, number << 32).sample(2, (number << 32) + main)
    recording.sample(2, (1 << 32) + main)
    for offset in 0, 8, 64:
        recording.sample(3, CODE + offset, (1 << 32) + main + 1)
    return recording.write(folder / "perf.data")


@pytest.mark.parametrize("command", PRINTING)
def test_what_is_printed(profile, command):
    command = words(command, profile)
    result = run(*command, status=int("check" in command), text=False, timeout=30)
    printed = gzip.decompress(result.stdout) if "pprof" in command else result.stdout
    assert printed and b"\x1b[2J" not in printed
    if "pprof" not in command:
        assert not re.search(f"[{HOSTILE[0]}{HOSTILE[4:]}]", (printed + result.stderr).decode())

    with open("/dev/full", "w") as full:
        failed = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, timeout=30)
    assert failed.returncode == 1 and b"No space left" in failed.stderr

    # A caller may have set SIGPIPE to be ignored, and the write then fails instead.
    read_end, write_end = os.pipe()
    os.close(read_end)
    closed = subprocess.run(command, stdout=write_end, stderr=subprocess.PIPE, timeout=30,
                            restore_signals=False)
    os.close(write_end)
    assert (closed.returncode, closed.stderr) == (result.returncode, result.stderr)


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("command", [*TO_A_FILE, "export -f perf", "pack", "merge"])
def test_a_failed_write_leaves_the_earlier_file(profile, tmp_path, command):
    run(*words(command, profile), "-o", tmp_path / "out")
    earlier = files_in(tmp_path)
    result = run("prlimit", "--fsize=10", *words(command, profile), "-o", tmp_path / "out",
                 status=1, preexec_fn=lambda: signal.signal(signal.SIGXFSZ, signal.SIG_IGN))
    assert "cannot write" in result.stderr.splitlines()[-1]
    assert files_in(tmp_path) == earlier


@pytest.mark.parametrize("command", ["--help", "--version", "report --help"])
def test_help_reports_a_full_disk(command):
    with open("/dev/full", "w") as full:
        failed = subprocess.run([JITSIGHT, *command.split()], stdout=full, stderr=subprocess.PIPE)
    assert failed.returncode == 1 and b"No space left" in failed.stderr


def test_a_hint_of_what_exists_is_escaped(profile):
    said = jitsight("report", profile, "--thread", "none").stderr
    assert f"choose from: {PID} (\\x1b[2J" in said and "\x1b" not in said
