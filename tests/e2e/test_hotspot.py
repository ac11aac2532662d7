"""Reading real JVMs from outside."""
import os
import re
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from record_support import cpu_seconds, for_cpu_seconds, ordinary_user, running, wait_until
from runtime_support import Recorded
from support import (JITSIGHT, PROGRAMS, WORKLOADS, assert_three_to_one, conda_prefix, count,
                     folded, jitsight, need, record, report, run, stack_share)

DEBIAN = "debian"
VERSIONS = [DEBIAN, *(pytest.param(n, marks=pytest.mark.runtimes) for n in (8, 11, 17, 21, 25))]
KEEP_APART = ["-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,*::*_apart",
              "-XX:CompileCommand=dontinline,Hot::hot_*",
              "-XX:CompileCommand=exclude,*::*_interpreted"]
SOURCES = [WORKLOADS / "Hot.java", *(PROGRAMS / f"{name}.java"
                                     for name in ("CallGraph", "Workers"))]


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    run(need("javac"), "-source", 8, "-target", 8, "-d", folder, *SOURCES)
    return folder


def java(version, classes):
    program = need("java") if version == DEBIAN else conda_prefix(f"openjdk={version}") / "bin/java"
    return [program, *KEEP_APART, "-cp", classes]


def stacks_of(recording, *flags):
    """Namesakes have their signatures in folded stacks."""
    return [(tuple(name.split(" (")[0] for name in stack), n)
            for stack, n in folded(recording, *flags)]


def assert_hot_is_whole(recording):
    assert_three_to_one(report(recording), "total")
    hot = [(stack, n) for stack, n in stacks_of(recording) if "hot_alpha" in stack]
    assert stack_share(hot, lambda stack: "[truncated]" not in stack and
                       "call_stub;main;outer_driver;hot_alpha" in ";".join(stack)) > 0.95


@pytest.mark.parametrize("version", VERSIONS)
def test_interpreted_methods_have_callers_and_lines(version, classes, tmp_path):
    recorded = Recorded(tmp_path, *java(version, classes), "-Xint", "-XX:-UsePerfData", "Hot", 0.7)
    recorded.assert_no_trace()
    assert_hot_is_whole(recorded.path)
    result = recorded.report("--by", "function,line,tier")
    top = result["rows"][0]
    assert (top["function"], top["source"], top["line"], top["tier"]) == (
        "hot_alpha", "int Hot.hot_alpha(int)", "Hot.java:5", "interpreter")
    assert result["quality"]["hidden_frames"] < 0.02 * result["samples"]


def test_the_timer_sampler_serves_the_reader(classes, tmp_path):
    assert_hot_is_whole(record(tmp_path, *java(DEBIAN, classes), "-Xint", "Hot", 1,
                               flags=("--sampler", "timer")))


def impossible_calls(stacks):
    """In CallGraph.java only run_a calls run_a_b."""
    found = Counter()
    for stack, n in stacks:
        own = [name for name in stack if re.match(r"run$|run_(?!timer|rebal|ksoft|local|posix)|"
                                                  r"\[(unread|truncated)\]", name)]
        for caller, callee in zip(["main", *own], own):
            if "_" in callee and caller[0] != "[" and caller != callee.rpartition("_")[0]:
                found[caller, callee] += n
    return found


@pytest.mark.unsanitized
@pytest.mark.parametrize("version", VERSIONS)
def test_no_caller_is_impossible_while_classes_are_unloaded(version, classes, tmp_path):
    seconds = 1.5 if version == DEBIAN else 4.5  # which gives 100,000 samples
    result = jitsight("record", "-F", 25000, "--stack-size", "6K", "-e", "cpu-clock:u", "--",
                      *java(version, classes), "-Xmx64m",
                      "-Dsun.reflect.inflationThreshold=9999999", "CallGraph", seconds,
                      cwd=tmp_path)
    assert int(result.stdout) > 10 * seconds, "classes were unloaded"
    stacks = [(stack, n) for stack, n in stacks_of(tmp_path / "jitsight.data")
              if any(name.startswith("run_") for name in stack)]
    assert sum(n for _, n in stacks) > 7000 * seconds
    assert impossible_calls(stacks) == {}
    assert stack_share(stacks, lambda stack: "main" in stack and "[unread]" not in stack) > 0.6
    assert len({name for stack, _ in stacks for name in stack if name.endswith("_leaf")}) > 10


@pytest.mark.parametrize("version", VERSIONS)
def test_attaching_shows_threads_and_callers_and_leaves_nothing(version, classes, tmp_path):
    with running(*java(version, classes), "Workers", "named", stdout=subprocess.PIPE,
                 stderr=subprocess.STDOUT) as jvm:
        assert jvm.stdout.readline() == "started\n"
        wait_until(lambda: cpu_seconds(jvm.pid) > 0.7)
        summary = jitsight("record", "-p", jvm.pid, "--", *for_cpu_seconds(jvm.pid, 0.4),
                           cwd=tmp_path).stderr
        assert "jitsight" not in Path(f"/proc/{jvm.pid}/maps").read_text().replace("jitsight/", "")
        threads = [path.read_text() for path in Path(f"/proc/{jvm.pid}/task").glob("*/comm")]
        assert "Attach Listener\n" not in threads
        assert jvm.communicate("")[0] == "" and jvm.returncode == 0
    recording = tmp_path / "jitsight.data"
    assert {row["thread"] for row in report(recording, "--by", "thread")["rows"]} >= {
        f"order-service-worker-\u00e9\u20ac-{n}" for n in range(2)}
    busy = [(stack, n) for stack, n in stacks_of(recording) if "level" in stack]
    assert stack_share(busy, lambda stack: "handleRequests" in stack
                       and stack.count("level") == 151) > 0.9
    assert "only at safepoints" in summary + jitsight("report", recording).stdout


def test_an_ordinary_user_reads_a_jvm(classes):
    with ordinary_user(65534) as (folder, as_user):
        (folder / "Hot.class").write_bytes((classes / "Hot.class").read_bytes())
        run(*as_user, "./jitsight", "record", "--", *java(DEBIAN, folder), "-XX:-UsePerfData",
            "-Xint", "Hot", 0.7, cwd=folder)
        assert_hot_is_whole(folder / "jitsight.data")


@pytest.mark.runtimes
@pytest.mark.parametrize("version", [21, 25])
def test_a_virtual_threads_stack_has_its_outer_frames_or_is_cut(version, classes, tmp_path):
    recording = record(tmp_path, *java(version, classes), "Workers", "virtual", 1.5)
    busy = [(stack, n) for stack, n in stacks_of(recording) if "leaf" in stack]
    assert sum(n for _, n in busy) > 200
    assert all("handleRequests" in stack or stack[0] == "[truncated]" for stack, _ in busy)
    assert "virtual thread" in jitsight("report", recording).stdout


@pytest.mark.unsanitized
@pytest.mark.parametrize("version, flags", [
    (DEBIAN, ["-XX:ArchiveClassesAtExit=a.jsa", "Hot", "0"]),
    (DEBIAN, ["-XX:SharedArchiveFile=a.jsa", "-XX:SharedClassListFile=/dev/null", "-Xshare:dump"]),
    pytest.param(25, ["-XX:SharedArchiveFile=a.jsa", "-XX:+AutoCreateSharedArchive", "Hot", "0"],
                 marks=pytest.mark.runtimes)])
def test_class_archives_are_written_as_ever(version, flags, classes, tmp_path):
    run(need("jar"), "cf", tmp_path / "hot.jar", "-C", classes, "Hot.class")
    recorded = Recorded(tmp_path, *java(version, tmp_path / "hot.jar"), *flags)
    assert recorded.stderr == "" and (recorded.work / "a.jsa").stat().st_size > 0


def test_a_jvm_that_is_killed_keeps_its_names(classes, tmp_path):
    with running(*java(DEBIAN, classes), "Workers", "named", stdout=subprocess.PIPE) as jvm:
        assert jvm.stdout.readline() == "started\n"
        with running(JITSIGHT, "record", "-p", jvm.pid, cwd=tmp_path) as recorder:
            wait_until((tmp_path / "jitsight.data").exists)
            run(*for_cpu_seconds(jvm.pid, 0.8))
            os.kill(jvm.pid, signal.SIGKILL)
            jvm.wait()
            assert recorder.wait(60) == 0
    result = report(tmp_path / "jitsight.data", "--limit", "0")
    assert count(result, "handleRequests", "total") > 5 * count(result, "[unread]", "total")
    assert count(result, "handleRequests", "total") > 100
