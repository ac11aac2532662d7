"""jitsight trace: exact call trees, and a program that is left unharmed."""
import json
import os
import platform
import signal
import subprocess
import time
from pathlib import Path

import pytest
from support import (BUILD, JITSIGHT, PROGRAMS, compile_c, count, folded, jitsight, need, report,
                     run)

SOURCES = PROGRAMS / "trace"
TOY = BUILD / "toy_jit"
BREAKPOINTS = pytest.mark.parametrize("kind", [(), ("--software-breakpoints",)],
                                      ids=["hardware", "software"])
TWICE = ["twice", " leaf", " leaf"]


@pytest.fixture(scope="module")
def calls(tmp_path_factory):
    return compile_c(SOURCES / "calls.c", tmp_path_factory.mktemp("trace") / "calls", "-Wl,-z,now")


def trace(function, *command, flags=(), says="done\n", **options):
    output = jitsight("trace", "--json", "-s", function, *flags, "--", *command, **options).stdout
    assert output.startswith(says + "{"), output[:200]
    result = json.loads(output[len(says):])
    assert result["instructions"] == sum(entry.get("self", 0) for entry in result["entries"])
    return result


def own_trace(calls, function, case=None):
    """Without the calls into libraries."""
    return trace(function, calls, case or function, flags=("--library", str(calls)))


def shape(result):
    """A line for each call but those of stubs, indented by its depth among them."""
    marks = {"call": "", "jump": "-> ", "signal": "! "}
    lines, depths = [], []
    for entry in result["entries"]:
        depths = [depth for depth in depths if depth < entry["depth"]]
        if entry["kind"] in marks and not entry["function"].endswith("@plt"):
            lines.append(" " * len(depths) + marks[entry["kind"]] + entry["function"] +
                         " (unwound)" * entry["unwound"])
            depths.append(entry["depth"])
    return lines


def inside(lines):
    return [" " + line for line in lines]


def of_kind(result, kind):
    return [entry for entry in result["entries"] if entry["kind"] == kind]


@BREAKPOINTS
def test_known_calls_give_exactly_their_tree_twice(calls, kind):
    first, second = (trace("known", calls, flags=kind) for _ in range(2))
    assert shape(first) == ["known", *inside(TWICE), " tail", "  -> twice", "   leaf", "   leaf",
                            " recurse", "  recurse", "   recurse"]
    assert first["end"] == "returned"
    assert first["entries"] == second["entries"]


def test_counts_are_those_of_the_disassembly(calls):
    listing = run(need("objdump"), "--disassemble=twice", "--no-show-raw-insn", calls).stdout
    assert trace("twice", calls)["entries"][0]["self"] == listing.count(":\t")


@BREAKPOINTS
@pytest.mark.skipif(platform.machine() != "x86_64", reason="x86-64 instructions")
def test_rep_counts_once_and_popf_leaves_no_trap_flag(calls, kind):
    assert trace("awkward", calls, "awkward", flags=kind)["instructions"] == 9


def test_the_tree_does_not_join_the_commands_last_line():
    assert jitsight("trace", "-s", "write", "printf", "open").stdout.startswith("open\n")


def test_text_joins_equal_calls(calls):
    lines = jitsight("trace", "-s", "twice", calls).stdout.splitlines()
    assert lines[2].startswith("Call 1 of twice: ")
    assert len(lines) == 6 and "2 x leaf" in lines[5]


@pytest.mark.parametrize("compiler, flags", [("gcc", ()), ("gcc", ("-static",)), ("musl-gcc", ())])
def test_errno_is_followed(tmp_path, compiler, flags):
    program = compile_c(SOURCES / "calls.c", tmp_path / "calls", *flags, compiler=need(compiler))
    result = trace("fail_to_open", program, "fail_to_open", flags=("--no-runtime-setup",))
    changes = of_kind(result, "errno")
    assert [change["error"] for change in changes] == ["ENOENT", "0"]
    assert changes[1]["function"] == "fail_to_open" and "calls.c:" in changes[1]["line"]
    [failure] = of_kind(result, "failed-system-call")
    assert failure["system_call"].startswith("open") and failure["error"] == "ENOENT"


def test_failing_dlopen_shows_where_errno_was_set(calls):
    result = trace("load", calls, "load", "/nonexistent/library.so")
    names = [entry["function"] for entry in result["entries"]]
    [failure] = of_kind(result, "failed-system-call")
    assert failure["error"] == "ENOENT" and "ld-linux" in failure["library"]
    assert names.index("dlopen") < result["entries"].index(failure) < names.index("dlerror")
    change = of_kind(result, "errno")[-1]
    assert change["error"] == "ENOENT" and "libc.so" in change["library"]


@BREAKPOINTS
def test_library_that_a_grandchild_loads_later(calls, tmp_path, kind):
    library = compile_c(SOURCES / "late.c", tmp_path / "late.so", "-shared", "-fPIC")
    result = trace("late", "sh", "-c", f"{calls} load {library}; exit 7", flags=kind, status=7)
    assert shape(result) == ["late", " late_helper"]


def test_longjmp(calls):
    assert shape(own_trace(calls, "jumps")) == ["jumps", " jump_out (unwound)", " leaf"]
    assert own_trace(calls, "jump_out", "jumps")["end"] == "unwound"


@pytest.fixture(scope="module")
def throws(tmp_path_factory):
    return compile_c(SOURCES / "throws.cc", tmp_path_factory.mktemp("trace") / "throws",
                     "-Wl,-z,now", compiler=need("g++"))


@pytest.mark.parametrize("name", ["pay", "pay()", "store::pay", "shop::pay(int)"])
def test_namesakes_are_offered(throws, name):
    assert jitsight("trace", "-s", name, throws, status=1).stderr.endswith("it has 'shop::pay'\n")


def test_generated_namesake_is_offered():
    result = jitsight("trace", "-s", "Shop.outer", TOY, "load", 0, "outer", status=1)
    assert "it has 'outer'" in result.stderr


def test_crash_inside_the_call(tmp_path):
    faults = compile_c(SOURCES / "faults.c", tmp_path / "faults")
    result = trace("caller", faults, "plain", says="", status=-signal.SIGSEGV)
    assert (result["end"], result["killed_by"]) == ("exit", "SIGSEGV")


def test_death_by_sigint_is_an_interruption():
    result = trace("kill", "sh", "-c", "kill -INT $$", says="", status=None,
                   preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    assert result["end"] == "interrupted"


def test_diff_of_traces_is_exact(calls, tmp_path):
    leaf = trace("leaf", calls, flags=("-o", tmp_path / "a"))["instructions"]
    trace("twice", calls, flags=("-o", tmp_path / "b"))
    result = json.loads(jitsight("diff", "--json", "a", "b", cwd=tmp_path).stdout)
    [row] = [row for row in result["rows"] if row["a"]]
    assert (row["a"]["self"], row["b"]["self"]) == (leaf, 2 * leaf)
    assert result["exact"] and row["beyond_noise"] and row["change"] == 100
    assert "noise" not in jitsight("diff", "a", "a", cwd=tmp_path).stdout


def test_exception(throws):
    result = trace("shop::checkout", throws, flags=("--skip", 1, "--library", throws), says="")
    assert shape(result) == ["shop::checkout", " shop::pay (unwound)", "  shop::charge (unwound)",
                             " shop::recover"]


@pytest.mark.parametrize("case", ["signals", "signals_on_own_stack"])
def test_signal_handlers(calls, case):
    result = own_trace(calls, "signals", case)
    assert shape(result) == ["signals", " ! handler", "  leaf", " ! handler (unwound)", "  leaf",
                             "  -> jump_out", *inside(TWICE)]
    assert [entry["signal"] for entry in of_kind(result, "signal")] == ["SIGUSR1", "SIGUSR2"]


def test_blocking_call_that_signals_restart(calls):
    lines = shape(own_trace(calls, "blocks"))
    assert lines == ["blocks", " ! handler", "  leaf", *inside(TWICE)]


def test_vfork_and_exec_inside_the_call(calls):
    assert shape(own_trace(calls, "spawns")) == ["spawns", *inside(TWICE)]
    assert own_trace(calls, "replaces")["end"] == "exec"


@pytest.mark.parametrize("flags", [("--skip", 1000), ("--skip", 2, "--software-breakpoints")])
def test_other_threads_are_unharmed(calls, flags):
    result = trace("twice", calls, "threads", flags=flags)
    assert shape(result) == TWICE
    assert result["call"] == flags[1] + 1


def test_max_steps(calls):
    result = trace("known", calls, flags=("--max-steps", 10))
    assert (result["end"], result["instructions"]) == ("max-steps", 10)


def test_optimised_javascript(tmp_path):
    result = trace("traced", need("node"), "--no-concurrent-recompilation", SOURCES / "calls.js",
                   cwd=tmp_path,
                   flags=("--tier", "optimized", "--skip", 100, "-o", "call.data"))
    root = result["entries"][0]
    assert (root["tier"], root["tier_word"]) == ("optimized", "TurboFan")
    assert root["source"].endswith("calls.js:13")
    callees = [entry["function"] for entry in result["entries"] if entry["library"] == "[jit]"]
    assert [name for name in callees if name != "traced"] == ["first", "second", "second"]
    assert count(report(tmp_path / "call.data"), "traced", "total") == result["instructions"]


def test_javascript_exception_in_the_interpreter():
    script = """function thrower() { throw 1; }
                function after() {}
                function traced() { try { thrower(); } catch {} after(); }
                traced(); traced();"""
    result = trace("traced", need("node"), "-e", script, flags=("--skip", 1, "--library", "[jit]"),
                   says="")
    depths = {entry["function"]: entry["depth"] for entry in result["entries"]}
    assert depths == {"traced": 0, "thrower": 1, "after": 1} and result["end"] == "returned"
    assert shape(result)[1] == " thrower (unwound)"


def test_java_instance_method(tmp_path):
    run(need("javac"), "-d", tmp_path, SOURCES / "Calls.java")
    result = trace("traced", need("java"), "-XX:CompileCommand=quiet", "-Xbatch",
                   "-XX:CompileCommand=dontinline,Calls::*", "-cp", tmp_path, "Calls",
                   flags=("--tier", "optimized", "--skip", 10))
    assert shape(result) == ["traced", " first"]


@BREAKPOINTS
@pytest.mark.parametrize("steps", [
    "load 1 inner caller 0 outer 1 spin 0 1",
    "load 1 inner caller 2 outer 1 move 2 0 spin 0 1",
    "load 0 outer load 0 other spin 0 1 load 1 inner caller 0 outer 1 spin 0 1",
    "load 1 inner caller 0 outer 1 fork spin 0 1 exit spin 0 1",
    "map sleep 20 load 1 inner caller 0 outer 1 sleep 20 spin 0 1",
], ids=["new", "moved", "replaced", "inherited", "map"])
def test_generated_code(steps, kind):
    result = trace("outer", TOY, *steps.split(), flags=("--max-steps", 50, *kind), says="")
    assert shape(result) == ["outer", " inner"]


def test_recording_agrees_with_the_tree(calls, tmp_path):
    path = tmp_path / "call.data"
    result = trace("known", calls, flags=("-o", path))
    rows = report(path)
    assert rows["samples"] == rows["quality"]["whole_stacks"] == result["instructions"]
    for name in ("known", "twice", "leaf", "tail", "recurse"):
        selves = [entry["self"] for entry in result["entries"] if entry["function"] == name]
        assert count(rows, name) == sum(selves)
    assert ("known", "tail", "twice", "leaf") in dict(folded(path))
    assert "ret" in jitsight("annotate", path, "-s", "leaf").stdout
    jitsight("diff", path, path)
    jitsight("view", path, "-o", tmp_path / "page.html")


@pytest.mark.parametrize("flags, message", [
    (("-s", "missing"), "no function named missing"),
    (("-s", "endless"), "endless was never called"),
    (("-s", "twice", "--skip", "9"), "ended after 2; lower --skip"),
    (("-s", "twice", "--tier", "optimized"), "only: native"),
])
def test_call_that_never_comes(calls, tmp_path, flags, message):
    result = jitsight("trace", "-o", "call.data", *flags, calls, status=1, cwd=tmp_path)
    assert result.stdout == "done\n" and message in result.stderr
    assert not list(tmp_path.iterdir())


def test_missing_command():
    assert "not found" in jitsight("trace", "-s", "main", "/nonexistent", status=127).stderr


def test_denied_ptrace_is_explained(calls, tmp_path):
    wrapper = compile_c(SOURCES / "without_ptrace.c", tmp_path / "without_ptrace")
    result = run(wrapper, JITSIGHT, "trace", "-s", "main", calls, status=1,
                 env={**os.environ, "ASAN_OPTIONS": "detect_leaks=0"})  # which needs ptrace
    assert "seccomp" in result.stderr and "--cap-add SYS_PTRACE" in result.stderr
    assert result.stdout == ""


def wait_until_untraced(pid):
    deadline = time.monotonic() + 60
    while "TracerPid:\t0\n" not in Path(f"/proc/{pid}/status").read_text():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.parametrize("flags", [
    ("-s", "endless", "--max-steps", "2000000000"),
    ("-s", "leaf", "--skip", "2000000000"),
    ("-s", "leaf", "--skip", "2000000000", "--software-breakpoints"),
], ids=["stepping", "hardware", "software"])
def test_interruption_leaves_nothing_behind(calls, tmp_path, flags, number):
    """The program survives SIGINT, and calls the function again before it says "done"."""
    script = f"echo $$; exec {calls} endless {tmp_path}/stop"
    with subprocess.Popen([JITSIGHT, "trace", *flags, "sh", "-c", script], text=True,
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE) as process:
        try:
            pid = int(process.stdout.readline())
            assert process.stdout.readline() == "ready\n"
            process.send_signal(number)
            wait_until_untraced(pid)
        finally:
            (tmp_path / "stop").touch()
        output, errors = process.communicate(timeout=60)
    assert output.startswith("done\n") and "Sanitizer" not in errors
    assert ("interrupted" in output + errors) == (number == signal.SIGINT)
