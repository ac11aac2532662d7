"""The quality line counts the stacks that lack frames of the program, in every runtime."""
import json

import pytest

from record_support import cpu_seconds, for_cpu_seconds, running, wait_until
from support import WORKLOADS, compile_c, jitsight, need, record, report

JIT = "(/tmp/perf-1.map)"
MAIN = "1 main (/app)"


def text_profile(folder, *stacks):
    path = folder / "text"
    path.write_text("".join("\n\t".join(["app 1 1.000000: cpu-clock:", *stack]) + "\n\n"
                            for stack in stacks))
    return path


@pytest.mark.parametrize("runtime, frame", [
    ("JVM", f"20 Interpreter {JIT}"),
    ("CPython", "20 _PyEval_EvalFrameDefault (/usr/bin/python3.11)"),
    ("Node", "20 Builtins_InterpreterEntryTrampoline (/usr/bin/node)"),
    ("Ruby", "20 rb_vm_exec (/usr/lib/libruby-3.1.so.3.1)"),
    ("PHP", "20 execute_ex (/usr/bin/php8.2)"),
    ("LuaJIT", "20 lua_pcall (/usr/bin/luajit)"),
])
def test_an_interpreter_anywhere_in_a_stack_hides_frames(tmp_path, runtime, frame):
    leaf = "30 memcpy (/lib/libc.so.6)"
    path = text_profile(tmp_path, [frame, MAIN], [leaf, frame, MAIN], [leaf, frame, frame, MAIN],
                        [leaf, MAIN])
    quality = report(path)["quality"]
    assert (quality["hidden_frames"], quality["hidden_percent"], quality["named"]) == (3, 75, 4)
    [fault] = quality["hidden_faults"]
    assert (fault["code"], fault["library"], fault["samples"]) == ("interpreter", runtime, 3)
    said = jitsight("report", path).stdout
    assert "75.0% hide frames of the program" in said and fault["remedy"] in said
    assert not json.loads(jitsight("check", path, "--json", status=1).stdout)["ok"]


def test_a_loop_under_its_named_entry_or_in_another_program_hides_nothing(tmp_path):
    path = text_profile(
        tmp_path, ["20 _PyEval_EvalFrameDefault (/usr/bin/python3.12)", f"40 py::f:/a.py {JIT}"],
        ["20 execute_ex (/app)", MAIN])
    assert report(path)["quality"]["hidden_frames"] == 0
    assert "hide frames" not in jitsight("check", path).stdout


def test_an_attach_that_names_no_function_is_no_success(tmp_path):
    with running(need("node"), WORKLOADS / "hot.js", 600) as node:
        wait_until(lambda: cpu_seconds(node.pid) > 0.3)
        said = jitsight("record", "--no-runtime-setup", "-p", node.pid, "--",
                        *for_cpu_seconds(node.pid, 0.2), cwd=tmp_path).stderr
    assert "hide frames of Node" in said and "--perf-prof" in said
    assert report(tmp_path / "jitsight.data")["quality"]["hidden_percent"] > 80


def test_a_native_program_hides_nothing(tmp_path):
    deep = compile_c(WORKLOADS / "deep.c", tmp_path / "deep")
    result = report(record(tmp_path, deep, 0.1))
    assert result["samples"] > 20 and result["quality"]["hidden_frames"] == 0
