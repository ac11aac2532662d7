"""CPython's frames, read from outside."""
import os
import re
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from record_support import cpu_seconds, for_cpu_seconds, ordinary_user, running, wait_until
from runtime_support import Recorded
from support import (JITSIGHT, PROGRAMS, WORKLOADS, assert_three_to_one, compile_c, conda_prefix,
                     count, folded, jitsight, need_root, record, report, run, stack_share)

SOURCES = PROGRAMS / "python"
HOT = WORKLOADS / "hot.py"
DEBIAN = Path("/usr/bin/python3")  # stripped, and linked statically
USER = 54317
OTHERS = (*(f"python=3.{minor}" for minor in range(9, 16)),
          "python-freethreading=3.13", "python-freethreading=3.14")
extra = pytest.mark.runtimes
unsanitized = pytest.mark.unsanitized
every_build = pytest.mark.parametrize("build", [
    "debian", *(pytest.param(build, marks=extra) for build in OTHERS)])


def python(build="python=3.14"):
    return DEBIAN if build == "debian" else conda_prefix(build) / "bin" / "python3"


def has_qualified_names(build):
    return not build.endswith(("3.9", "3.10"))


def python_stacks(recording):
    """Only Python's frames, by their names alone."""
    rows = report(recording, "--limit", 0)["rows"]
    names = {row["function"] for row in rows if row.get("runtime_tier") == "CPython"}
    names.add("[truncated]")
    plain = ((tuple(frame.split(" (")[0] for frame in stack), n) for stack, n in folded(recording))
    return [(tuple(name for name in stack if name in names), n) for stack, n in plain]


def hidden_share(result):
    return result["quality"]["hidden_frames"] / result["samples"]


def assert_hot(recording):
    result = report(recording)
    assert_three_to_one(result, "total")
    assert hidden_share(result) < 0.2
    row = next(row for row in result["rows"] if row["function"] == "hot_alpha")
    assert (row["source"], row["tier"]) == (f"{HOT}:9", "interpreter")
    hot = [(stack, n) for stack, n in folded(recording) if "hot_alpha" in stack]
    assert stack_share(hot, lambda stack: "Py_BytesMain" in stack) > 0.99, hot[:4]
    hot = [(stack, n) for stack, n in python_stacks(recording) if "hot_alpha" in stack]
    assert stack_share(hot, lambda s: s[-3:] == ("<module>", "outer_driver", "hot_alpha")) == 1
    lines = report(recording, "--no-native", "--by", "line")["rows"]
    assert lines[0]["line"] == f"{HOT}:11"


@every_build
@unsanitized
def test_launched(build, tmp_path):
    recorded = Recorded(tmp_path, python(build), "-I", HOT, 0.5)
    recorded.assert_no_trace()
    assert_hot(recorded.path)


@every_build
@unsanitized
def test_attached(build, tmp_path):
    with running(python(build), HOT, 300) as program:
        wait_until(lambda: cpu_seconds(program.pid) > 0.1)
        assert_hot(record(tmp_path, *for_cpu_seconds(program.pid, 0.3),
                          flags=["-F", 2999, "-p", program.pid]))
        assert program.poll() is None


@every_build
def test_every_kind_of_frame(build, tmp_path):
    recording = record(tmp_path, python(build), SOURCES / "shapes.py", 0.07)
    owner = "Größe." if has_qualified_names(build) else ""
    stacks = Counter()
    for stack, n in python_stacks(recording):
        stacks[";".join(stack)] += n
    for calls in (f"<module>;main;{owner}__init__;{owner}測る", "main;delegator;generator",
                  "_run;outer_coroutine;inner_coroutine", "main;through_c;sort_key",
                  "main;deep" + ";recurse" * 991, "run;in_thread", "main;in_forked",
                  "run;in_spawned"):
        assert any(stack.endswith(calls + ";spin") for stack in stacks), calls[:60]
    assert not any("too_deep;recurse" in stack and "spin" in stack for stack in stacks)
    assert any(re.fullmatch(r"\[truncated\](;recurse){1023};spin", stack) for stack in stacks)

    rows = report(recording, "--limit", 0)["rows"]
    lambdas = [row for row in rows if row["function"].endswith("<lambda>")
               and "shapes.py" in row["source"]]
    assert len(lambdas) == (3 if has_qualified_names(build) else 2)
    sorting = [(stack, n) for stack, n in folded(recording) if "sort_key" in stack]
    assert stack_share(sorting, lambda s: s.index("sort_key") - s.index("through_c") > 2) == 1
    said = jitsight("report", recording).stdout
    assert "innermost 1,024 frames" in said and "perf_event_max_stack" not in said
    threads = str(report(recording, "--by", "thread")["rows"])
    assert "renamed while it was running" in threads


def assert_right_callers(recording):
    stacks = folded(recording)
    for leaf, caller, other in (("crc32", "in_zlib", "in_openssl"),
                                ("MD5_Update", "in_openssl", "in_zlib")):
        inside = [(stack, n) for stack, n in stacks if any(leaf in name for name in stack)]
        assert sum(n for _, n in inside) > 10
        assert stack_share(inside, lambda stack: other in stack) < 0.005
        assert stack_share(inside, lambda stack: caller in stack) > 0.8


@pytest.mark.unsanitized
@pytest.mark.parametrize("sampler", ["perf", "timer"])
@pytest.mark.parametrize("threads", [3, pytest.param(200, marks=extra)])
def test_native_code_has_the_right_caller_for_an_ordinary_user(sampler, threads):
    with ordinary_user(USER) as (folder, as_user):
        # The reader competes with the program as equals, but not with the other tests.
        run("nice", "-n", -15, *as_user, folder / "jitsight", "record", "--sampler", sampler, "--",
            DEBIAN, "-", 0.7, threads, input=(SOURCES / "turns.py").read_text(), cwd=folder)
        assert_right_callers(folder / "jitsight.data")


@unsanitized
def test_samples_in_the_kernel_have_their_python_caller(tmp_path):
    need_root()
    script = """if True:
        import os, time
        def look(): os.stat("/usr/bin/../lib/../bin")
        def draw(): os.urandom(1000)
        while time.process_time() < 0.4: look(); draw()"""
    stacks = folded(record(tmp_path, DEBIAN, "-c", script))
    for call, caller in (("stat", "look"), ("getrandom", "draw")):
        inside = [(stack, n) for stack, n in stacks if re.search(f"sys_\\w*{call}", str(stack))]
        assert stack_share(inside, lambda stack: caller in stack) > 0.8


def test_children_that_live_for_milliseconds(tmp_path):
    script = """if True:
        import os, time
        def in_child():
            while time.process_time() < 0.005: sum(range(1000))
        time.sleep(0.3)
        for _ in range(30):
            if os.fork(): os.wait()
            else: in_child(); os._exit(0)"""
    assert count(report(record(tmp_path, DEBIAN, "-c", script)), "in_child", "total") > 60


def test_each_rotated_file_has_the_names(tmp_path):
    jitsight("record", "--rotate", "300ms", "--", DEBIAN, HOT, 1.5, cwd=tmp_path)
    results = [report(path) for path in sorted(tmp_path.iterdir())[1:-1]]
    assert results and all(count(result, "outer_driver", "total") > result["samples"] / 2
                           for result in results if result["samples"] > 20)


@pytest.mark.parametrize("stacks", ["none", "fp"])
@extra
def test_without_a_copy_of_the_stack(stacks, tmp_path):
    result = report(record(tmp_path, python(), HOT, 0.4, flags=["-F", 2999, "--stacks", stacks]))
    assert count(result, "hot_alpha") > count(result, "hot_beta") > 0


@unsanitized
def test_in_another_pid_namespace(tmp_path):
    words = ["unshare", "--pid", "--fork"]
    if run(*words, "true", status=None).returncode != 0:
        pytest.skip("cannot make a pid namespace")
    assert_right_callers(record(tmp_path, *words, DEBIAN, SOURCES / "turns.py", 0.4, 2))


@every_build
@unsanitized
def test_code_at_a_reused_address_has_its_own_name(build, tmp_path):
    recording = record(tmp_path, python(build), SOURCES / "short_lived.py", 0.3)
    calls = [stack[-2:] for stack, _ in python_stacks(recording)
             if stack[-1:] in (("even",), ("odd",))]
    assert len(set(calls)) > 50
    assert all(caller.startswith(callee + "_") for caller, callee in calls)


@pytest.mark.parametrize("is_root", [False, True])
def test_waiting_for_the_gil_is_told_from_other_waiting(is_root):
    with ordinary_user(USER) as (folder, as_user):
        run(*([] if is_root else as_user), folder / "jitsight", "record", "--off-cpu", "--", DEBIAN,
            input=(SOURCES / "gil.py").read_text(), cwd=folder)
        stacks = folded(folder / "jitsight.data")

    def in_gil(function):
        return stack_share([(stack, n) for stack, n in stacks if function in stack],
                           lambda stack: stack[-1] == "[waiting for the GIL]")

    assert in_gil("compute") > 0.2
    assert in_gil("sleep") < 0.2 and in_gil("wait") < 0.2


def test_threads_that_slept_before_the_attach_have_their_frames(tmp_path):
    script = "def idle(): print(flush=True); input()\nidle()"
    with running(DEBIAN, "-c", script, stdout=subprocess.PIPE) as program:
        program.stdout.readline()
        recording = record(tmp_path, "sleep", 0.5, flags=["--off-cpu", "-p", program.pid])
    assert stack_share(python_stacks(recording), lambda stack: stack == ("<module>", "idle")) > 0.5


@unsanitized
def test_subinterpreters(tmp_path):
    script = """if True:
        from concurrent import interpreters
        def outside(): interpreters.create().exec("def inside(): sum(range(10**7))\\ninside()")
        outside()"""
    inside = [(stack, n) for stack, n in python_stacks(record(tmp_path, python(), "-c", script))
              if "inside" in stack]
    assert stack_share(inside, lambda stack: stack == (
        "<module>", "outside", "Interpreter.exec", "<module>", "inside")) == 1


@extra
def test_embedded(tmp_path):
    library = next((python().parents[1] / "lib").glob("libpython3.*.so.1.0"))
    embedder = compile_c(SOURCES / "embedder.c", tmp_path / "embedder")
    assert_hot(record(tmp_path, embedder, library, HOT, 0.5, flags=["-F", 2999],
                      env={**os.environ, "PYTHONHOME": str(python().parents[1])}))


@extra
def test_a_program_of_any_name(tmp_path):
    (tmp_path / "server").write_bytes(DEBIAN.read_bytes())
    (tmp_path / "server").chmod(0o755)
    assert_hot(record(tmp_path, "./server", HOT, 0.5, flags=["-F", 2999]))


@pytest.mark.parametrize("option", ["perf", "perf_jit"])
@extra
def test_a_users_own_trampolines_give_no_frame_twice(option, tmp_path):
    recorded = Recorded(tmp_path, python(), "-X", option, HOT, 0.3)
    for path in recorded.leftovers():
        path.unlink()
    hot = [(stack, n) for stack, n in python_stacks(recorded.path) if "hot_alpha" in stack]
    assert stack_share(hot, lambda s: s == ("<module>", "outer_driver", "hot_alpha")) > 0.99


@extra
def test_with_its_jit_on(tmp_path):
    result = Recorded(tmp_path, python(), HOT, 0.5, env={"PYTHON_JIT": "1"}).report()
    assert_three_to_one(result, "total")


@unsanitized
def test_the_switch_is_never_set(tmp_path):
    script = """if True:
        import sys, threading
        assert not sys.is_stack_trampoline_active()
        sys.setrecursionlimit(10**6)
        threading.stack_size(256 * 1024)
        def f(n): return n and 1 + f(n - 1)
        threading.Thread(target=lambda: print(f(100000))).start()"""
    Recorded(tmp_path, python(), "-c", script).assert_no_trace(stdout="100000\n")


def test_source_has_the_samples_of_each_line(tmp_path):
    recording = record(tmp_path, python(), HOT, 0.3)
    shown = jitsight("annotate", recording, "-s", "hot_alpha").stdout
    assert re.search(r" 9  def hot_alpha.*\n.* 10      for .*\n *[5-9]\d\.\d+%.* 11          x = ",
                     shown), shown
    assert shown.count(" 11          x = ") == 1


def test_an_export_for_perf_is_read_back_with_its_names(tmp_path):
    recording = record(tmp_path, DEBIAN, HOT, 0.3)
    jitsight("export", recording, "-f", "perf", "-o", tmp_path / "perf.data")
    before, after = (count(report(path), "hot_alpha", "total")
                     for path in (recording, tmp_path / "perf.data"))
    assert after == before > 0


def test_an_unknown_version_is_refused_by_name(tmp_path):
    (tmp_path / "future.c").write_text("""
        #include <time.h>
        const unsigned long Py_Version = 0x036300f0;
        char _PyRuntime[4096];
        __attribute__((noinline)) void _PyEval_EvalFrameDefault(void)
        {
            while (clock() < CLOCKS_PER_SEC / 4) {}
        }
        int main(void) { _PyEval_EvalFrameDefault(); }""")
    program = compile_c(tmp_path / "future.c", tmp_path / "python3", "-rdynamic")
    said = jitsight("record", "--", program, cwd=tmp_path).stderr
    assert "does not know CPython 3.99; use a release from 3.9 to" in said
    result = report(tmp_path / "jitsight.data")
    assert hidden_share(result) > 0.8 and count(result, "clock", "total") > 0


@extra
def test_memory_is_read_where_the_system_call_for_it_is_denied(tmp_path):
    deny = compile_c(PROGRAMS / "deny_calls.c", tmp_path / "deny")
    run(deny, "perf_event_open,process_vm_readv", JITSIGHT, "record", "--", DEBIAN,
        SOURCES / "turns.py", 1, cwd=tmp_path)
    assert_right_callers(tmp_path / "jitsight.data")


@unsanitized
def test_a_stopped_recorder_does_not_hold_up_the_program(tmp_path):
    script = """if True:
        import resource, sys
        sum(range(10**7)); print(flush=True); sys.stdin.readline()
        before = resource.getrusage(0).ru_nvcsw
        sum(range(3 * 10**7)); print(resource.getrusage(0).ru_nvcsw - before, flush=True)"""
    with running(JITSIGHT, "record", "--sampler", "timer", "--", DEBIAN, "-c", script, cwd=tmp_path,
                 stdout=subprocess.PIPE) as recorder:
        recorder.stdout.readline()
        recorder.send_signal(signal.SIGSTOP)
        print(file=recorder.stdin, flush=True)
        waits = int(recorder.stdout.readline())
        recorder.send_signal(signal.SIGCONT)
        assert recorder.wait() == 0
    assert waits < 10
