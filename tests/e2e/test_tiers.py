"""`tiers` on Node and on the toy JIT."""
import json

import pytest
from support import BUILD, PROGRAMS, jitsight, need, perf_record, record

TOY = BUILD / "toy_jit"
DEOPT_LOOP = ("--allow-natives-syntax", PROGRAMS / "deopt_loop.js")


def tiers(recording, *flags):
    return json.loads(jitsight("tiers", recording, "--json", *flags).stdout)


def names(functions):
    return [function["function"] for function in functions]


def stays(result, name):
    (function,) = (item for item in result["functions"] if item["function"] == name)
    return {stay["tier"]: stay for stay in function["tiers"]}


@pytest.fixture(scope="module")
def deopt_loop(tmp_path_factory):
    return record(tmp_path_factory.mktemp("node"), need("node"), *DEOPT_LOOP)


def test_a_deoptimisation_loop_is_found(deopt_loop):
    result = tiers(deopt_loop)
    worst = result["fell_back"][0]
    assert worst["function"] == "flapping" and worst["falls"] >= 6
    assert stays(result, "flapping")["optimized"]["compilations"] >= 6
    assert stays(result, "steady")["optimized"]["percent"] > 80
    assert "stuck" in names(result["never_optimized"])
    assert not {"steady", "flapping"} & set(names(result["never_optimized"]))
    assert "flapping" in jitsight("tiers", deopt_loop).stdout.split("Fell back")[1]


def test_time_in_a_native_library_is_no_reason_to_optimise(tmp_path):
    result = tiers(record(tmp_path, need("node"), "-e",
                          "require('crypto').pbkdf2Sync('a', 'b', 500000, 32, 'sha256')"))
    assert names(result["functions"])[0] == "pbkdf2Sync"
    assert "pbkdf2Sync" not in names(result["never_optimized"])


def test_every_sample_is_in_one_slice_and_one_tier(deopt_loop):
    result = tiers(deopt_loop, "--slices", "7")
    assert len(result["timeline"]) == 7
    assert result["samples"] == sum(tier["samples"] for tier in result["tiers"])
    assert result["samples"] == sum(tier["samples"] for part in result["timeline"]
                                    for tier in part["tiers"])


def test_an_interpreted_function_is_charged_for_its_handlers(tmp_path):
    result = tiers(record(tmp_path, need("node"), "--no-sparkplug", *DEOPT_LOOP))
    assert stays(result, "stuck")["interpreter"]["samples"] > result["samples"] / 20
    assert not [name for name in names(result["functions"]) if name.startswith("Builtins_")]


def test_a_recording_counts_as_many_compilations_as_the_dump(tmp_path):
    need("perf")
    original = perf_record(tmp_path, need("node"), "--perf-prof", *DEOPT_LOOP)
    jitsight("pack", original, "-o", tmp_path / "packed")
    expected = tiers(original)
    for dump in tmp_path.glob("jit-*.dump"):
        dump.unlink()
    assert expected["functions"]
    assert tiers(tmp_path / "packed")["functions"] == expected["functions"]


def test_unsampled_compilations_count_and_moves_do_not(tmp_path):
    slow, fast = ("tier", 2, "Slow"), ("tier", 4, "Fast")
    result = tiers(record(
        tmp_path, TOY, *slow, "load", 0, "f", "spin", 0, 50, *fast, "load", 1, "f", "load", 2, "f",
        "load", 3, "never_run", "move", 2, 4, "spin", 4, 50, "spin", 0, 100))
    slow, fast = (stays(result, "f")[tier] for tier in ("baseline", "optimized"))
    assert (slow["compilations"], fast["compilations"], fast["word"]) == (1, 2, "Fast")
    assert slow["reached_ns"] < fast["reached_ns"]
    (fallen,) = result["fell_back"]
    assert fallen["falls"] == 1 and 0.35 < fallen["fallen_samples"] / fallen["samples"] < 0.65
    assert names(result["functions"]) == ["f"]


def test_each_process_warms_up_by_itself(tmp_path):
    script = '"$0" tier 4 Fast load 0 f spin 0 30; "$0" tier 2 Slow load 0 f spin 0 30'
    result = tiers(record(tmp_path, "sh", "-c", script, TOY))
    assert set(stays(result, "f")) == {"baseline", "optimized"} and not result["fell_back"]


def test_a_program_without_a_jit(tmp_path):
    recording = record(tmp_path, "sh", "-c", "i=0; while [ $i -lt 20000 ]; do i=$((i+1)); done")
    assert "No sample is in named JIT code" in jitsight("tiers", recording).stdout


def test_the_jvms_interpreter_is_no_function_that_was_never_optimised(tmp_path):
    (tmp_path / "text").write_text("".join(f"java 1 1.000000: cpu-clock: {frame}\n" for frame in [
        "10 JVM_Sleep (/jdk/libjvm.so)", "20 Interpreter (/tmp/perf-1.map)",
        "30 int Hot.alpha() (/tmp/perf-1.map)"]))
    result = tiers(tmp_path / "text")
    assert names(result["functions"]) == ["alpha"] and not result["never_optimized"]
    assert {"tier": "interpreter", "samples": 1}.items() <= result["tiers"][0].items()
