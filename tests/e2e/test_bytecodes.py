"""`bytecodes`, on Node's interpreter and on one in C."""
import json
import re
from collections import Counter

import pytest
from support import PROGRAMS, compile_c, jitsight, need, perf_record, record, run

INTERPRET_ONLY = ["--max-lazy", "--no-opt", "--no-sparkplug"]
SCRIPT = PROGRAMS / "bytecodes.js"


def bytecodes(recording, *flags):
    return json.loads(jitsight("bytecodes", recording, "--json", *flags).stdout)


def by_name(result):
    return {row["handler"]: row for row in result["handlers"]}


def samples_of(row):
    return row["own"] + row["called"] + row["compiled"] + row["interpreted"]


@pytest.fixture(scope="module")
def interpreted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("loop")
    return record(folder, need("node"), *INTERPRET_ONLY, SCRIPT, "loop", 0.8)


def test_the_handlers_of_the_loop_come_first(interpreted):
    listing = run("node", "--print-bytecode", "--print-bytecode-filter=loop", SCRIPT, "loop", 0.01)
    used = set(re.findall(r" : (?:[0-9a-f]{2} )+ *([A-Z][\w.]+)", listing.stdout))
    result = bytecodes(interpreted)
    first = [row["handler"] for row in result["handlers"][:5]]
    assert "Add" in first and set(first) <= used | {"Star0", "Wide"}
    assert sum(map(samples_of, result["handlers"])) == result["in_handlers"]
    assert result["in_handlers"] > 0.5 * result["samples"]
    add = by_name(result)["Add"]
    assert add["own"] and add["called"] and not add["compiled"]
    assert "StringAdd" in add["callees"][0]["function"]
    assert re.search(r"Add +Builtins_StringAdd", jitsight("bytecodes", interpreted).stdout)


def test_a_handler_is_named_exactly(interpreted):
    handlers = by_name(bytecodes(interpreted))
    wide = next(name for name in handlers if name.endswith(".Wide"))
    for name in ("Add", "AddSmi", wide):
        result = bytecodes(interpreted, "-s", name)
        assert result["function"] == f"Builtins_{name.replace('.', '')}Handler"
        assert len(result["compilations"]) == 1
        assert result["self"] + result["called"] == samples_of(handlers[name])
    assert "exactly 'AddS'" in jitsight("bytecodes", interpreted, "-s", "AddS", status=1).stderr


def test_offsets_equal_perf_script(tmp_path):
    recording = perf_record(tmp_path, need("node"), *INTERPRET_ONLY, SCRIPT, "loop", 0.5,
                            flags=["-g", "-e", "cpu-clock:u", "-F", "2000"])
    script = run("perf", "script", "-i", recording, "-F", "ip,sym,symoff", "--no-inline").stdout
    sampled, returned_to = Counter(), Counter()
    for chain in script.strip().split("\n\n"):
        for depth, frame in enumerate(chain.strip().splitlines()):
            if match := re.search(r"Builtins_(\w+)Handler\+0x([0-9a-f]+)", frame):
                if match[1] == "Add":
                    (returned_to if depth else sampled)[int(match[2], 16)] += 1
                break
    compilation, = bytecodes(recording, "-s", "Add")["compilations"]
    rows = compilation["instructions"]
    assert sampled and returned_to and compilation["off_boundary"] == 0
    assert {row["offset"]: row["self"] for row in rows if row["self"]} == sampled
    calls = [row for row in rows if row["called"]]
    assert {row["offset"] + row["size"]: row["called"] for row in calls} == returned_to
    assert {row["kind"] for row in calls} == {"call"}


def test_compiled_javascript_is_apart(tmp_path):
    recording = record(tmp_path, need("node"), "--no-sparkplug", SCRIPT, "getter", 0.6)
    result = bytecodes(recording)
    load = by_name(result)["GetNamedProperty"]
    assert load["compiled"] > 0.3 * result["samples"] > 3 * (load["own"] + load["called"])


def test_any_interpreter_by_pattern(tmp_path):
    recording = record(tmp_path, compile_c(PROGRAMS / "interpreter.c", tmp_path / "interpreter"))
    result = bytecodes(recording, "--handlers", "^op_")
    mix, call, *rest = result["handlers"]
    assert (mix["handler"], call["handler"]) == ("op_mix", "op_call")
    assert mix["own"] > 0.5 * result["samples"] and call["called"] > 0.1 * result["samples"]
    assert call["callees"][0]["function"] == "helper"
    assert sum(map(samples_of, rest)) < 0.05 * result["samples"]  # op_eval only calls op_mix
    assert bytecodes(recording, "--handlers", "^op_", "-s", "op_call")["called"] == call["called"]

    inlined, = bytecodes(recording, "--handlers", "^scramble$")["handlers"]
    assert inlined["own"] > 0.9 * mix["own"]
    assert "--handlers REGEX" in jitsight("bytecodes", recording).stderr
    assert "no regular" in jitsight("bytecodes", recording, "--handlers", "(", status=2).stderr
