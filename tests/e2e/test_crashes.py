"""record --crashes: what a crash looks like, and what is none."""
import os
import re
import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest
from support import BUILD, JITSIGHT, PROGRAMS, WORKLOADS, compile_c, jitsight, need, run

TOY = BUILD / "toy_jit"


@pytest.fixture(scope="module")
def faults(tmp_path_factory):
    return compile_c(PROGRAMS / "trace" / "faults.c", tmp_path_factory.mktemp("crash") / "faults")


def watch(folder, *command, **options):
    """The summary."""
    return jitsight("record", "--crashes", "--", *command, cwd=folder, **options).stderr


def frames(summary):
    return re.findall(r"^ +\d+  (\S+?)(?:\+0x.*)?$", summary[summary.index("Crash in"):], re.M)


def markers(folder):
    return jitsight("markers", cwd=folder).stdout


def test_generated_code_in_a_grandchild(tmp_path):
    summary = watch(tmp_path, "sh", "-c", f"{TOY} fork crash 0 doomed exit; exit 5", status=5)
    assert summary.count("Crash in toy_jit") == 1
    assert "SIGSEGV, nothing is mapped at 0x0" in summary
    assert re.search(r"0x[0-9a-f]+: (mov .*\[rsi\], rdi|str x0, \[x1\])", summary)
    names = frames(summary)
    assert names[0] == "doomed" and "main" in names and names[-1] == "_start"
    assert frames(markers(tmp_path)) == names


def test_caller_that_was_generated_before_the_fork(tmp_path):
    steps = "load-crash 5 doomed caller 0 inherited 5 fork spin 0 1 exit"
    assert frames(watch(tmp_path, TOY, *steps.split(), status=None))[:2] == ["doomed", "inherited"]


@pytest.mark.parametrize("how, number", [
    ("plain", signal.SIGSEGV), ("thread", signal.SIGSEGV), ("raise", signal.SIGSEGV),
    ("abort", signal.SIGABRT), ("abort,own-stack", signal.SIGABRT),
    ("raise,own-stack", signal.SIGSEGV),
])
def test_the_original_fault_is_shown(faults, tmp_path, how, number):
    summary = watch(tmp_path, faults, how, status=-number)
    assert summary.count("Crash in") == 1
    assert "SIGSEGV, nothing is mapped at 0x10" in summary
    assert ("ended it with SIGABRT" in summary) == (number == signal.SIGABRT)
    assert frames(summary)[:2] == ["culprit", "caller"]


def test_stack_overflow(faults, tmp_path):
    summary = watch(tmp_path, faults, "overflow", status=-signal.SIGSEGV)
    assert "the stack has overflowed" in summary and frames(summary)[:20] == ["overflow"] * 20


def test_call_into_nowhere(faults, tmp_path):
    summary = watch(tmp_path, faults, "wild", status=-signal.SIGSEGV)
    assert "0x10: no code is there" in summary
    assert frames(summary)[:2] == ["0x10", "caller"]


def test_handled_fault_is_no_crash(faults, tmp_path):
    assert "Crash" not in watch(tmp_path, faults, "recover")
    summary = watch(tmp_path, faults, "recover,then-quit", status=-signal.SIGABRT)
    assert "SIGABRT, raised by the process itself" in summary and "SIGSEGV" not in summary
    assert "abort" in frames(summary) and "culprit" not in frames(summary)


def test_java_has_none(tmp_path):
    run(need("javac"), "-d", tmp_path, WORKLOADS / "Hot.java")
    summary = watch(tmp_path, need("java"), "-cp", tmp_path, "Hot", "0.3")
    assert "Crash" not in summary and "hot_alpha" in summary


def test_other_deaths_are_only_marked(tmp_path):
    assert "Crash" not in watch(tmp_path, "sh", "-c", f"{TOY} kill; exit 0")
    assert "killed by SIGKILL" in markers(tmp_path)


def test_unwatched_crash_is_told(faults, tmp_path):
    summary = jitsight("record", faults, "plain", cwd=tmp_path, status=-signal.SIGSEGV).stderr
    assert "killed by signal 11 (Segmentation fault); `record --crashes` shows where" in summary


def test_core_is_still_dumped(faults, tmp_path):
    def allow_cores():
        limit = resource.getrlimit(resource.RLIMIT_CORE)[1]
        resource.setrlimit(resource.RLIMIT_CORE, (limit, limit))

    pattern = Path("/proc/sys/kernel/core_pattern").read_text()
    if pattern != "core\n" or not resource.getrlimit(resource.RLIMIT_CORE)[1]:
        pytest.skip("cores do not go to the working folder")
    watch(tmp_path, faults, "plain", status=-signal.SIGSEGV, preexec_fn=allow_cores,
          env={**os.environ, "ASAN_OPTIONS": "disable_coredump=0"})
    assert list(tmp_path.glob("core*"))


def test_denied_ptrace_is_explained(tmp_path):
    wrapper = compile_c(PROGRAMS / "trace" / "without_ptrace.c", tmp_path / "without_ptrace")
    result = run(wrapper, JITSIGHT, "record", "--crashes", "echo", "ran", status=1, cwd=tmp_path,
                 env={**os.environ, "ASAN_OPTIONS": "detect_leaks=0"})  # which needs ptrace
    assert "seccomp" in result.stderr and result.stdout == ""
    assert list(tmp_path.iterdir()) == [wrapper]


def status_of(pid):
    return Path(f"/proc/{pid}/status").read_text()


def test_descendant_that_outlives_the_command_is_let_go(tmp_path):
    script = "sleep 60 >/dev/null 2>&1 & echo $!"
    pid = int(jitsight("record", "--crashes", "sh", "-c", script, cwd=tmp_path).stdout)
    status = status_of(pid)
    os.kill(pid, signal.SIGKILL)
    assert "TracerPid:\t0\n" in status and re.search(r"State:\t[RSD]", status)


def await_state(pid, letters):
    deadline = time.monotonic() + 60
    while not re.search(f"State:\t[{letters}]", status_of(pid)):
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_job_control_and_forwarding(tmp_path):
    command = [JITSIGHT, "record", "-q", "--crashes", "sh", "-c", "echo $$; exec sleep 60"]
    with subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          process_group=0) as process:
        pid = int(process.stdout.readline())
        os.killpg(process.pid, signal.SIGTSTP)
        await_state(process.pid, "T")
        await_state(pid, "tT")
        os.killpg(process.pid, signal.SIGCONT)
        await_state(pid, "S")
        process.terminate()
        assert process.wait(timeout=60) == -signal.SIGTERM
