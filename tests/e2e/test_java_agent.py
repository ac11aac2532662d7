"""The JVMTI agent, in a real JVM."""
import os
import struct
import subprocess
from pathlib import Path

import pytest

from support import BUILD, PROGRAMS, count, jitsight, need, perf_record, record, report, run

AGENT = BUILD / "lib" / "jitsight" / "libjitsight-agent.so"
MIDDLE = "int Inlining.middle(int, java.lang.String[][])"
SOURCE = PROGRAMS / "Inlining.java"
# Compiling early and in the foreground makes the outcome independent of the machine's load.
FLAGS = ["-Xbatch", "-XX:CompileThresholdScaling=0.01", "-XX:+PreserveFramePointer",
         "-XX:-UsePerfData", "-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints",
         "-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,Inlining::outer",
         "-XX:CompileCommand=inline,Inlining::middle", "-XX:CompileCommand=inline,Inlining::inner"]


@pytest.fixture(scope="module")
def java(tmp_path_factory):
    classes = tmp_path_factory.mktemp("classes")
    run(need("javac"), "-d", classes, SOURCE)
    return [need("java"), *FLAGS, "-cp", str(classes)]


@pytest.fixture(scope="module")
def recording(java, tmp_path_factory):
    need("perf")
    return perf_record(tmp_path_factory.mktemp("perf"), *java, f"-agentpath:{AGENT}=dir=.",
                       "Inlining", 1, flags=("-k", "1", "-g", "-F", "1000"))


def loads(dump):
    """The address and name of each load."""
    data, offset, found = dump.read_bytes(), 40, set()
    while offset < len(data):
        kind, size = struct.unpack_from("=II", data, offset)
        if kind == 0:
            name = data[offset + 56:data.index(0, offset + 56)].decode()
            found.add((struct.unpack_from("=Q", data, offset + 32)[0], name))
        offset += size
    return found


def assert_inlined_methods_are_frames(result):
    inner, = (row for row in result["rows"] if row["function"] == "inner")
    assert inner["source"] == "int Inlining.inner(int)"
    assert inner["self"] > 0.8 * count(result, "run", "total") > 0
    assert count(result, "middle", "total") > 0.8 * inner["self"]
    assert count(result, "outer", "total") > 0.8 * inner["self"] > count(result, "outer")


def test_inlined_methods_are_frames_under_perf(recording):
    assert_inlined_methods_are_frames(report(recording))


def test_inlined_methods_are_frames_in_our_recording(java, tmp_path):
    assert_inlined_methods_are_frames(report(record(tmp_path, *java, "Inlining", 0.7)))


def test_lines_and_tiers(recording):
    hot_line = 1 + ["hot line" in line for line in SOURCE.read_text().splitlines()].index(True)
    rows = report(recording, "--by", "function,line,tier")["rows"]
    hottest = max((row for row in rows if row["function"] == "inner"), key=lambda row: row["self"])
    assert hottest["line"] == f"Inlining.java:{hot_line}"
    assert hottest["tier"] == "optimized"
    assert "interpreter" in {row["tier"] for row in rows}


def test_the_files_are_valid(recording):
    paths = list(recording.parent.glob("jitsight-*/jit-*"))
    assert len(paths) == 2
    for path in paths:
        jitsight("check", path)


@pytest.mark.unsanitized
def test_perf_inject_accepts_the_dump(recording):
    options = {"cwd": recording.parent, "env": {**os.environ, "HOME": str(recording.parent)}}
    run("perf", "inject", "--jit", "-i", recording, "-o", "jitted.data", **options)
    symbols = run("perf", "script", "-i", "jitted.data", "-G", "-F", "ip,sym", **options).stdout
    assert "outer" in symbols


@pytest.mark.unsanitized
def test_names_are_those_of_the_jvms_own_map(java, tmp_path):
    run(*java, "-XX:+DumpPerfMapAtExit", f"-agentpath:{AGENT}=dir={tmp_path}", "Inlining", 0.2)
    dump, = tmp_path.glob("*/jit-*.dump")
    perf_map = Path(f"/tmp/perf-{dump.stem[4:]}.map")
    rows = [line.split(" ", 2) for line in perf_map.read_text().splitlines()]
    perf_map.unlink()
    theirs = {int(address, 16): name for address, _, name in rows if name.endswith(")")}
    pairs = [(name, theirs[address]) for address, name in loads(dump)
             if address in theirs and "." in name]
    assert len(pairs) > 20 and (MIDDLE, MIDDLE) in pairs
    assert all(ours == name for ours, name in pairs)


@pytest.mark.unsanitized
def test_a_second_copy_or_a_wrong_option_is_harmless(java, tmp_path):
    agent = f"-agentpath:{AGENT}"
    result = run(*java, f"{agent}=nonsense", f"{agent}=dir=/no/such/folder",
                 f"{agent}=dir={tmp_path}", f"{agent}=dir={tmp_path}", "Inlining", 0.01)
    assert "unknown option" in result.stderr and "/no/such/folder" in result.stderr
    assert len(list(tmp_path.glob("*/jit-*.dump"))) == 1


def test_each_attach_reports_the_existing_code(java, tmp_path):
    need("perf")
    command = [word for word in java if word != "-XX:-UsePerfData"] + ["Inlining", "0"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as jvm:
        try:
            assert jvm.stdout.readline() == "warm\n"
            for folder in (tmp_path / "first", tmp_path / "second"):
                folder.mkdir()
                run(need("jcmd"), jvm.pid, "JVMTI.agent_load", AGENT, f'"dir={folder}"')
            attached = perf_record(tmp_path, "sleep", 0.5, flags=("-k", "1", "-p", jvm.pid))
        finally:
            jvm.communicate("stop\n", timeout=60)
    assert jvm.returncode == 0
    hottest = report(attached)["rows"][0]
    assert (hottest["function"], hottest["tier"]) == ("inner", "optimized")
    dumps = list(tmp_path.glob("*/*/jit-*.dump"))
    assert len(dumps) == 2
    for dump in dumps:
        assert {name for _, name in loads(dump)} >= {"Interpreter", "int Inlining.outer(int)"}
        assert b"C2\0" in dump.with_suffix(".side").read_bytes()
