"""The samplers account for all CPU time: short threads, crowds, and counters that do not work."""
import os
import shutil
import signal
import subprocess

import pytest

from record_support import build, ordinary_user, running, wait_until
from support import (
    BUILD, JITSIGHT, PROGRAMS, ROOT, compile_c, count, folded, jitsight, record, report, run
)

ONE_CPU = ["taskset", "-c", min(os.sched_getaffinity(0))]


@pytest.fixture(scope="module")
def short_threads(tmp_path_factory):
    return build(tmp_path_factory.mktemp("short"), "short_threads")


@pytest.fixture(scope="module")
def mock_kernel(tmp_path_factory):
    library = compile_c(PROGRAMS / "mock_kernel.c", tmp_path_factory.mktemp("mock") / "mock.so",
                        "-shared", "-fPIC")
    sanitizer = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
    return lambda kernel: {**os.environ, "LD_PRELOAD": str(library), "MOCK_KERNEL": kernel,
                           "ASAN_OPTIONS": sanitizer}


def assert_brief_is_unsampled(recording):
    """Under perf events it never runs for a whole interval, and must take no other's samples."""
    assert_a_third_is_brief(recording)
    result = report(recording)
    assert count(result, "[unsampled]") > 2 * count(result, "brief", "total")


def assert_a_third_is_brief(recording):
    brief = steady = 0
    for stack, weight in folded(recording):
        if "steady" in stack:
            steady += weight
        elif "brief" in stack or "[unsampled]" in stack:
            brief += weight
    assert 0.25 < brief / (brief + steady) < 0.44, (brief, steady)


@pytest.mark.parametrize("kind", ["threads", "processes"])
@pytest.mark.parametrize("sampler", ["perf", "timer"])
def test_short_lives_get_their_share(tmp_path, short_threads, sampler, kind):
    recording = record(tmp_path, short_threads, kind, 500, flags=["--sampler", sampler])
    assert_a_third_is_brief(recording)
    names = report(recording, "--by", "thread")["rows"]
    assert len(names) > 30 and all("short_threads" in str(row) for row in names)


@pytest.mark.parametrize("kernel", ["live-counters", "dead-counters"])
def test_threads_that_take_turns_keep_their_own_samples(tmp_path, short_threads, mock_kernel,
                                                        kernel):
    run(*ONE_CPU, JITSIGHT, "record", short_threads, "threads", 300, cwd=tmp_path,
        env=mock_kernel(kernel))
    assert_brief_is_unsampled(tmp_path / "jitsight.data")


def test_perf_names_unsampled_time_in_an_export(tmp_path, short_threads):
    recording = record(tmp_path, short_threads, "processes", 50)
    jitsight("export", recording, "-f", "perf", "-o", tmp_path / "out.data")
    symbols = run("perf", "script", "-G", "-F", "ip,sym", "-i", tmp_path / "out.data").stdout
    assert symbols.count("[unsampled]") == count(report(recording), "[unsampled]") > 0
    assert count(report(tmp_path / "out.data"), "[unsampled]") == symbols.count("[unsampled]")


def test_short_threads_of_an_ordinary_user(short_threads):
    with ordinary_user(61021) as (folder, as_user):
        shutil.copy(short_threads, folder)
        run(*as_user, "./jitsight", "record", "./short_threads", "threads", 300, cwd=folder)
        assert_brief_is_unsampled(folder / "jitsight.data")


@pytest.mark.unsanitized
@pytest.mark.parametrize("method", ["PERF", "TIMER"])
def test_short_threads_of_a_program_that_profiles_itself(tmp_path, method):
    program = compile_c(PROGRAMS / "short_threads.c", tmp_path / "program", f"-I{ROOT}/include",
                        f"-DPROFILES_ITSELF=JITSIGHT_SAMPLER_{method}", f"-L{BUILD}/lib",
                        f"-Wl,-rpath,{BUILD}/lib", "-ljitsight-sampler")
    run(program, "threads", 400, cwd=tmp_path)
    assert_a_third_is_brief(tmp_path / "jitsight.data")


def test_threads_that_outlive_the_recording(tmp_path, short_threads):
    with running(short_threads, "living", 300, stdout=subprocess.PIPE) as program:
        with running(JITSIGHT, "record", "-q", "-p", program.pid, "--", "sh", "-c",
                     "touch begun; read end", cwd=tmp_path) as recorder:
            wait_until((tmp_path / "begun").exists)
            print(file=program.stdin, flush=True)
            program.stdout.readline()
            recorder.communicate("\n")
    assert_a_third_is_brief(tmp_path / "jitsight.data")
    assert count(report(tmp_path / "jitsight.data"), "[unsampled]") > 0


def test_missed_ticks_are_not_lost_samples(tmp_path, short_threads):
    """No kernel keeps up with this period, while the samples are too few to fill a ring."""
    flags = ["-e", "cpu-clock", "-c", 10000, "--stacks", "none"]
    result = report(record(tmp_path, short_threads, "threads", 20, flags=flags))
    assert result["samples"] > 100 and result["quality"]["lost"] == 0


@pytest.mark.unsanitized
@pytest.mark.parametrize("sampler, samples_per_ms", [("perf", 1), ("timer", 0.1)])
def test_an_ordinary_user_loses_nothing_among_a_thousand_busy_threads(sampler, samples_per_ms):
    with ordinary_user(61022) as (folder, as_user):
        run(*as_user, "./jitsight", "record", "--sampler", sampler, build(folder, "crowd"),
            1000, 3, 0, cwd=folder)
        result = report(folder / "jitsight.data")
    assert result["quality"]["lost"] == 0 and result["samples"] > 0.8 * 3000 * samples_per_ms


def test_stacks_are_shed_before_samples():
    """The recorder stands still for longer than the ring of stack copies lasts."""
    with ordinary_user(61023) as (folder, as_user):
        script = "echo; read go; ./crowd 1 400 0; echo; read go"
        build(folder, "crowd")
        with running(*as_user, "./jitsight", "record", "-q", "sh", "-c", script, cwd=folder,
                     stdout=subprocess.PIPE) as recorder:
            recorder.stdout.readline()
            recorder.send_signal(signal.SIGSTOP)
            print(file=recorder.stdin, flush=True)
            recorder.stdout.readline()
            recorder.send_signal(signal.SIGCONT)
            recorder.communicate("\n")
        result = report(folder / "jitsight.data")
    assert result["quality"]["lost"] == 0 and result["quality"]["truncated_stacks"] > 100
    assert count(result, "crowd_work") > 0.7 * 400 and result["samples"] < 1.2 * 400


def test_frame_pointers_keep_the_caller_of_a_leaf(tmp_path):
    program = compile_c(PROGRAMS / "frameless_leaf.c", tmp_path / "program",
                        "-fno-omit-frame-pointer", "-momit-leaf-frame-pointer")
    stacks = folded(record(tmp_path, program, flags=["--stacks", "fp"]))
    assert {stack[-3:] for stack, _ in stacks if stack[-1] == "leaf"} == {
        ("main", "middle", "leaf")}


@pytest.mark.parametrize("kernel, flags, event", [
    ("live-counters", [], "cycles"),
    ("dead-counters", [], "cpu-clock"),
    ("dead-counters", ["-e", "cycles"], "cpu-clock"),
])
def test_counters_that_never_fire_give_way_to_the_clock(tmp_path, short_threads, mock_kernel,
                                                        kernel, flags, event):
    said = jitsight("record", *flags, short_threads, "threads", 50, cwd=tmp_path,
                    env=mock_kernel(kernel)).stderr
    result = report(tmp_path / "jitsight.data")
    assert result["event"].split(":")[0] == event and count(result, "steady", "total") > 20
    assert ("never fire" in said) == bool(flags)


def test_the_clock_does_not_stand_in_for_other_counters(tmp_path, mock_kernel):
    said = jitsight("record", "-e", "cache-misses", "true", cwd=tmp_path, status=1,
                    env=mock_kernel("dead-counters")).stderr
    assert "cannot sample cache-misses: this machine's counters never fire" in said
