"""Recording where perf_event_open is denied."""
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from runtime_support import Recorded, can_run
from support import (AS_NOBODY, BUILD, JITSIGHT, PROGRAMS, WORKLOADS, compile_c, count, folded,
                     jitsight, named_share, need, need_root, record, report, run, share,
                     stack_share)
from test_runtimes import COMMANDS

LOCKED_DOWN = (BUILD / "deny_calls", "perf_event_open", JITSIGHT)
TIMER = ("--sampler", "timer")
FEW = 4  # samples, of the 30 that 300 ms give at the slowest tick
SOME = 3  # percent, of the 20 or more that each part of a case takes


@pytest.fixture(scope="module")
def cases():
    """In a folder that other users can reach."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield compile_c(PROGRAMS / "timer_cases.c", Path(folder, "cases"), "-Wl,-z,now", "-ldl")


def timed(folder, *command, flags=()):
    return report(record(folder, *command, flags=(*TIMER, *flags)))


def percent(result, function, column="self_percent"):
    """By weight: a busy machine gives a thread fewer ticks, and each stands for more time."""
    return count(result, function, column)


def top(result, how_many):
    return [row["function"] for row in result["rows"][:how_many]]


def deep(folder):
    return [compile_c(WORKLOADS / "deep.c", folder / "deep", "-fomit-frame-pointer")]


@pytest.mark.parametrize("command, hottest, caller, stdout, stderr", [
    (COMMANDS["node"], ["hot_alpha", "hot_beta"], "outer_driver", r"-?\d+\n", ""),
    (COMMANDS["java"], ["hot_alpha", "hot_beta"], "JavaMain", r"-?\d+\n", ""),
    (deep, ["leaf"], "worker", r"0x\w+\n", ""),
], ids=["node", "java", "deep"])
def test_same_top_functions_as_with_perf(tmp_path, command, hottest, caller, stdout, stderr):
    words = command(tmp_path)
    for recorder in ((JITSIGHT,), LOCKED_DOWN):
        recorded = Recorded(tmp_path, *words, 1.5, recorder=recorder)
        result = recorded.report()
        # A runtime's own functions may come between, as its compiler's do on a busy machine.
        leaders = [name.split(".")[-1] for name in top(result, 6)]
        assert leaders[0] == hottest[0] and set(hottest) <= set(leaders)
        recorded.assert_no_trace(stdout, stderr)
    assert "timer sampled instead" in recorded.summary
    assert result["quality"]["whole_stacks"] > 0.9 * result["samples"]
    assert named_share(result) > 0.9
    hot = [(stack, n) for stack, n in folded(recorded.path) if hottest[0] in stack[-1]]
    assert stack_share(hot, lambda stack: any(caller in frame for frame in stack)) > 0.95


def test_fallback_says_cause_remedy_and_rate_in_one_line(tmp_path, cases):
    said = run(*LOCKED_DOWN, "record", "--", cases, "spin", 400, cwd=tmp_path).stderr
    (line,) = [line for line in said.splitlines() if "perf_event_open" in line]
    assert "seccomp" in line and "docker run --cap-add PERFMON" in line
    rate = int(re.search(r"at (\d+) Hz", line)[1])
    assert report(tmp_path / "jitsight.data")["samples"] == pytest.approx(0.4 * rate, rel=0.2)


@pytest.mark.parametrize("rate", [50, 999, 10000])
def test_weights_add_up_to_the_cpu_time(tmp_path, cases, rate):
    path = record(tmp_path, cases, "spin", 400, flags=(*TIMER, "-F", rate))
    periods = run(need("perf"), "script", "-i", path, "-F", "period").stdout.split()
    assert sum(map(int, periods)) == pytest.approx(400e6, rel=0.3)


def test_threads_with_small_stacks_or_all_signals_blocked(tmp_path, cases):
    result = timed(tmp_path, cases, "threads")
    for function in ("in_small_stack", "in_c11_thread", "in_blocked_thread", "in_main"):
        assert percent(result, function) >= SOME, function
    assert result["quality"]["whole_stacks"] > 0.95 * result["samples"]
    path = tmp_path / "jitsight.data"
    assert top(report(path, "--thread", "small"), 1) == ["in_small_stack"]
    assert not any("run_posix_thread" in stack for stack, _ in folded(path))


@pytest.mark.parametrize("denied", ["perf_event_open", "perf_event_open,process_vm_readv"])
def test_stacks_are_copied_only_as_far_as_they_go(tmp_path, cases, denied):
    run(BUILD / "deny_calls", denied, JITSIGHT, "record", "--", cases, "coroutine", cwd=tmp_path)
    result = report(tmp_path / "jitsight.data")
    assert percent(result, "in_coroutine") >= SOME
    assert percent(result, "main", "total_percent") >= SOME


@pytest.mark.parametrize("case, flags", [
    ("children", ()), ("children", ("--no-runtime-setup",)), ("other_user", ())])
def test_fork_vfork_spawn_and_exec(tmp_path, cases, case, flags):
    if case == "other_user":
        need_root()
    path = record(tmp_path, cases, case, flags=(*TIMER, *flags))
    rows = report(path, "--by", "function,pid")["rows"]
    busy = sorted(row["function"] for row in rows
                  if row["function"].startswith("in_") and row["self_percent"] >= SOME)
    assert busy == ["in_child"] * 3 + ["in_fork", "in_main"]


def test_an_environment_of_the_programs_own_stays_so(tmp_path):
    ran = jitsight("record", *TIMER, "--", "env", "-i", "A=1", "env", cwd=tmp_path)
    assert ran.stdout == "A=1\n"


def test_pid_and_network_namespaces(tmp_path, cases):
    unshare = ("unshare", "-Urpfn")
    if not can_run(*unshare, "true"):
        pytest.skip("namespaces are not allowed")
    result = timed(tmp_path, *unshare, cases, "children")
    assert percent(result, "in_fork") >= SOME and percent(result, "in_child") >= 3 * SOME


def test_library_loaded_by_processes_that_live_10_ms(tmp_path, cases):
    library = compile_c(PROGRAMS / "timer_cases.c", tmp_path / "plugin.so", "-shared", "-fPIC",
                        "-DAS_LIBRARY")
    path = record(tmp_path, "sh", "-c", f"for i in $(seq 50); do {cases} plugin {library}; done",
                  flags=TIMER)
    result = report(path)
    assert top(result, 1) == ["in_library"] and result["rows"][0]["library"] == str(library)
    assert {row["function"] for row in result["rows"] if row["library"] == "[unknown]"} <= {
        "[unsampled]", "[truncated]"}
    assert result["quality"]["whole_percent"] > 95
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", library).stdout)[1]
    assert build_id in run(need("perf"), "script", "-i", path, "--show-mmap-events").stdout


def test_generated_code_in_processes_that_live_10_ms(tmp_path):
    toy = f"{BUILD / 'toy_jit'} load 0 brief spin 0 10"
    result = timed(tmp_path, "sh", "-c", f"for i in $(seq 40); do {toy}; done")
    assert share(result, "brief") > 0.4


def test_code_mapped_past_libc(tmp_path, cases):
    copy = shutil.copy(cases, tmp_path / "copy")
    row = timed(tmp_path, cases, "raw_mapping", copy)["rows"][0]
    assert (row["function"], row["library"]) == ("count_down", str(copy))


def test_program_keeps_its_own_sigprof_ticks(tmp_path, cases):
    """It prints the CPU time that 40 ticks of 10 ms took."""
    alone = int(run(cases, "own_sigprof").stdout)
    recorded = int(jitsight("record", *TIMER, "--", cases, "own_sigprof", cwd=tmp_path).stdout)
    assert 0.5 < recorded / alone < 2
    assert percent(report(tmp_path / "jitsight.data"), "in_main") >= 50


def test_program_that_uses_our_signal(tmp_path, cases):
    result = timed(tmp_path, cases, "own_sigurg")
    assert percent(result, "in_main") >= SOME and percent(result, "in_child") >= SOME


def test_sleeps_are_not_interrupted(tmp_path, cases):
    config = run("zcat", "/proc/config.gz", status=None).stdout
    if "CONFIG_POSIX_CPU_TIMERS_TASK_WORK=y" not in config:
        pytest.skip("this kernel may fire CPU timers inside system calls")
    assert timed(tmp_path, cases, "sleeps")["samples"] >= FEW


def test_no_signal_outlives_an_exec(tmp_path, cases):
    assert count(timed(tmp_path, cases, "exec_chain", 200), "count_down") >= FEW


def test_timers_end_with_their_threads(tmp_path, cases):
    said = jitsight("record", *TIMER, "--", "prlimit", "--sigpending=500", cases, "many_threads",
                    cwd=tmp_path).stderr
    assert "no timer" not in said and "in_main" in said


@pytest.mark.parametrize("limit, message", [("--sigpending=0", "ulimit -i"),
                                            ("--fsize=1000", "ulimit -f")])
def test_limits_are_named_and_kill_nobody(tmp_path, cases, limit, message):
    assert message in jitsight("record", *TIMER, "--", "prlimit", limit, cases, "spin", 10,
                               cwd=tmp_path).stderr


def test_goes_quiet_when_the_recorder_is_killed(tmp_path, cases):
    command = [JITSIGHT, "record", *TIMER, "--no-runtime-setup", "--", cases, "outlive"]
    with subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          text=True) as recorder:
        assert recorder.stdout.readline() == "running\n"
        recorder.kill()
        recorder.wait()
        recorder.stdin.close()
        assert recorder.stdout.read() == "quiet\n"


def test_goes_quiet_when_the_time_is_up(tmp_path, cases):
    assert jitsight("record", *TIMER, "-d", "0.1", "--", cases, "outlive",
                    cwd=tmp_path).stdout == "running\nquiet\n"


def test_sanitized_program(tmp_path):
    program = compile_c(WORKLOADS / "deep.c", tmp_path / "deep", "-fsanitize=address")
    assert top(timed(tmp_path, program, 0.5), 1) == ["leaf"]


def test_program_that_overwrites_the_shared_memory(tmp_path, cases):
    path = record(tmp_path, cases, "scribble", flags=TIMER)
    assert percent(report(path), "in_main") >= SOME
    assert len({row["pid"] for row in report(path, "--by", "pid")["rows"]}) == 1


def test_static_program(tmp_path):
    static = compile_c(WORKLOADS / "deep.c", tmp_path / "static", "-static")
    refused = run(*LOCKED_DOWN, "record", "--", static, 0, cwd=tmp_path, status=1)
    assert "linked statically" in refused.stderr and "PERFMON" in refused.stderr
    assert not refused.stdout and not (tmp_path / "jitsight.data").exists()
    inside = jitsight("record", *TIMER, "--", "sh", "-c", f"{static} 0", cwd=tmp_path)
    assert f"{static} is linked statically" in inside.stderr and inside.stdout


def test_neither_sampler_is_allowed(tmp_path):
    said = run(BUILD / "deny_calls", "perf_event_open,timer_create", JITSIGHT, "record", "--",
               "true", cwd=tmp_path, status=1).stderr
    assert "perf_event_open" in said and "timer_create" in said


def test_setuid_program(tmp_path, cases):
    need_root()
    if os.statvfs(tmp_path).f_flag & os.ST_NOSUID:
        pytest.skip("the temporary folder is mounted nosuid")
    program = shutil.copy(cases, tmp_path / "setuid")
    os.chown(program, 65534, 0)
    os.chmod(program, 0o4755)
    assert "is setuid" in jitsight("record", *TIMER, "--", program, cwd=tmp_path, status=1).stderr


def test_ordinary_user_with_the_program_alone(cases):
    need_root()
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        program = shutil.copy(JITSIGHT, folder)
        said = run(*LOCKED_DOWN[:2], *AS_NOBODY, program, "record", "--", cases, "spin", 100,
                   cwd=folder).stderr
    assert "in_child" in said


def test_an_option_beyond_the_timer_is_told_what_still_works(tmp_path):
    for flags, is_told in ((["--off-cpu"], True), (["--sampler", "perf"], False)):
        said = run(*LOCKED_DOWN, "record", *flags, "true", cwd=tmp_path, status=1).stderr
        assert "denies perf_event_open" in said and ("still works" in said) == is_told
