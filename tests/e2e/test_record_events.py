"""What `record` samples: chosen events, and the time spent blocked."""
import os
import platform
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from record_support import build, ordinary_user, paranoia, running, wait_until
from support import (PROGRAMS, compile_c, count, jitsight, need, need_root, record, report, run,
                     share)

TOUCH_PAGES = """
import mmap
memory = mmap.mmap(-1, 20000 * mmap.PAGESIZE)
memory.madvise(mmap.MADV_NOHUGEPAGE)
for page in range(20000):
    memory[page * mmap.PAGESIZE] = 1
"""


def test_several_events_with_modifiers_and_a_fixed_period(tmp_path):
    flags = ["-e", "faults:u,minor-faults:u", "-e", "major-faults:upp", "-c", 100, "--stacks", "fp"]
    recording = record(tmp_path, sys.executable, "-S", "-c", TOUCH_PAGES, flags=flags)
    for event in ("page-faults", "minor-faults"):
        result = report(recording, "--event", event)
        assert result["event"] == f"{event}:u" and 195 <= result["samples"] < 260
    listed = run(need("perf"), "evlist", "-i", recording).stdout.split()
    assert listed == ["page-faults:u", "minor-faults:u", "major-faults:upp"]


@pytest.mark.parametrize("flags, words", [
    (["-e", "cycels"], "unknown event 'cycels'"),
    (["-e", "cycles,"], "unknown event ''"),
    (["-e", "cycles:x"], "after the colon"),
    (["-e", "cycles:pppp"], "after the colon"),
    (["-F", "99", "-c", "5"], "do not go together"),
    (["--off-cpu", "-e", "faults"], "must be cpu-clock"),
    (["-e", "cpu-clock", "-c", "100"], "in nanoseconds"),
    (["--keep", "3"], "--rotate"),
    (["--rotate", "1ms"], "100ms or more"),
    (["-p", "12x"], "process ids"),
    (["--sampler", "timer", "--off-cpu"], "--sampler perf"),
])
def test_a_wrong_call_runs_nothing(tmp_path, flags, words):
    assert words in jitsight("record", *flags, "touch", "ran", cwd=tmp_path, status=2).stderr
    assert not list(tmp_path.iterdir())


def test_branch_stacks_or_the_reason_why_not(tmp_path):
    program = build(tmp_path, "sleeper")
    result = jitsight("record", "-b", program, 0.2, 10, cwd=tmp_path, status=None)
    if result.returncode == 0:
        assert "/" in run(need("perf"), "script", "-F", "brstack", "-i", "jitsight.data",
                          cwd=tmp_path).stdout
    else:
        assert result.returncode == 1 and "cannot take branch stacks" in result.stderr


def assert_sleeps_half(recording):
    """Waiting for a CPU after a sleep cannot be told from the sleep, so that side has more room."""
    result = report(recording)
    assert 0.35 < share(result, "doze", "total") < 0.75, result["rows"][:8]
    assert 0.25 < share(result, "compute", "total") < 0.6
    assert count(result, "main", "total") > 0.85 * result["samples"]
    return result


def test_the_sleeping_half_as_root(tmp_path):
    need_root()
    recording = record(tmp_path, build(tmp_path, "sleeper"), 0.8, 100, flags=["--off-cpu"])
    assert assert_sleeps_half(recording)["event"] == "wall-clock"


def test_the_sleeping_half_as_an_ordinary_user():
    with ordinary_user(61004) as (folder, as_user):
        run(*as_user, "./jitsight", "record", "--off-cpu", build(folder, "sleeper"), 1.2, 200,
            cwd=folder)
        assert_sleeps_half(folder / "jitsight.data")


def test_a_sleep_that_cannot_be_seen_never_takes_the_running_stack():
    with ordinary_user(61005) as (folder, as_user):
        run(*as_user, "./jitsight", "record", "--off-cpu", build(folder, "sleeper"), 0.4, 0.3,
            cwd=folder)
        result = report(folder / "jitsight.data")
    assert count(result, "[blocked]") > 0
    assert share(result, "[blocked]") + share(result, "doze", "total") > 0.3


def record_kernel_time(folder, as_user, *flags):
    if paranoia() < 2:
        pytest.skip("any user may sample the kernel here")
    program = compile_c(PROGRAMS / "kernel_time.c", folder / "kernel_time", *flags)
    run(*as_user, "./jitsight", "record", "--off-cpu", program, cwd=folder)
    return folder / "jitsight.data"


def test_an_ordinary_users_time_in_the_kernel_is_unsampled():
    with ordinary_user(61031) as (folder, as_user):
        recording = record_kernel_time(folder, as_user)
        result, text = report(recording), jitsight("report", recording).stdout
    assert 0.5 < share(result, "[unsampled]") < 0.85, result["rows"][:8]
    assert result["duration_ns"] > 0.5e9
    quality = result["quality"]
    assert quality["unsampled"] == count(result, "[unsampled]")
    stated = float(re.search(r"Quality: .*; ([0-9.]+)% unsampled", text)[1])
    assert 50 < stated == pytest.approx(quality["unsampled_percent"], abs=0.1)
    assert "Time in the kernel is [unsampled]" in text


@pytest.mark.parametrize("flags", [["-O0"], ["-fno-omit-frame-pointer"],
                                   ["-O0", "-fstack-protector-all"]])
def test_a_sleeper_with_frame_pointers_keeps_its_callers(flags):
    with ordinary_user(61032) as (folder, as_user):
        result = report(record_kernel_time(folder, as_user, *flags))
    assert count(result, "_start", "total") >= count(result, "doze", "total") > 100
    assert "no-frame-pointer" not in [fault["code"] for fault in result["quality"]["stack_faults"]]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="elsewhere callees save the register")
def test_a_sleeper_whose_frame_has_grown_is_cut_for_the_true_cause():
    with ordinary_user(61033) as (folder, as_user):
        result = report(record_kernel_time(folder, as_user, "-O0", "-DGROWS"))
    fault = result["quality"]["stack_faults"][0]
    assert fault["code"] == "no-frame-pointer"
    assert fault["samples"] == count(result, "doze", "total") > 100


def test_preemption_is_not_blocking(tmp_path):
    pinned = ["taskset", "-c", min(os.sched_getaffinity(0))]
    program = build(tmp_path, "crowd")
    recording = record(tmp_path, *pinned, program, 3, 100, 0, flags=["--off-cpu"])
    # Each thread waits for the CPU twice as long as it runs.
    result = report(recording)
    at_work = count(result, "crowd_work", "total") - count(result, "pthread_barrier_wait", "total")
    assert 200 < at_work < 500, result["rows"][:8]


def test_a_thread_that_blocked_before_we_came(tmp_path):
    with running(build(tmp_path, "sleeper"), 1200, 600000, stdin=subprocess.DEVNULL) as process:
        wait_until(lambda: "nanosleep" in Path(f"/proc/{process.pid}/wchan").read_text())
        jitsight("record", "--off-cpu", "-p", process.pid, "-d", "400ms", cwd=tmp_path)
    assert share(report(tmp_path / "jitsight.data"), "doze", "total") > 0.9


def test_a_death_by_signal_is_marked(tmp_path):
    recording = record(tmp_path, "sh", "-c", "kill -USR1 $$", status=-signal.SIGUSR1)
    assert "SIGUSR1" in jitsight("markers", recording).stdout
