"""`annotate`, against perf, objdump and real runtimes."""
import json
import os
import platform
import re
import shutil
import struct
from pathlib import Path

import pytest
from support import (BUILD, PROGRAMS, WORKLOADS, compile_c, jitsight, need, perf_record, record,
                     run)

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="expects x86-64 code")


def annotate(recording, *flags, **options):
    return json.loads(jitsight("annotate", recording, "--json", *flags, **options).stdout)


def instructions(result):
    return result["compilations"][0]["instructions"]


def hottest_line(result):
    return max(result["lines"], key=lambda line: line["self"])


def build_interpreter(folder):
    source = shutil.copy(PROGRAMS / "interpreter.c", folder)
    return compile_c(source, folder / "interpreter")


@pytest.fixture(scope="module")
def native(tmp_path_factory):
    folder = tmp_path_factory.mktemp("native")
    return perf_record(folder, build_interpreter(folder), flags=["-e", "cpu-clock:u"])


@pytest.fixture(scope="module")
def without_binary(tmp_path_factory):
    folder = tmp_path_factory.mktemp("deleted")
    program = build_interpreter(folder)
    recording = record(folder, program)
    program.unlink()
    return recording


@pytest.mark.parametrize("function", ["op_mix", "helper"])
def test_counts_equal_perf_annotate(native, function):
    need("objdump")
    text = run("perf", "annotate", "--stdio", "-n", "-i", native, "-s", function).stdout
    rows = re.findall(r"^\s+(\d+)\s+:\s+([0-9a-f]+):\s+[a-z]", text, re.MULTILINE)
    theirs = {int(address, 16): int(count) for count, address in rows}
    result = annotate(native, "-s", function)
    assert {int(row["address"], 16): row["self"] for row in instructions(result)} == theirs
    assert sum(theirs.values()) == result["self"] > 50
    assert sum(line["self"] for line in result["lines"]) == result["self"]


def test_native_code_outlives_its_binary(without_binary):
    result = annotate(without_binary, "-s", "helper")
    rows = instructions(result)
    jump, = (row for row in rows if row.get("kind") == "jump")
    in_loop = [row for row in rows if jump["jump_to"] <= row["offset"] <= jump["offset"]]
    assert sum(row["self"] for row in in_loop) > 0.9 * result["self"]
    assert rows[-1]["text"] == "ret" and all(row["line"] for row in rows)
    assert re.search(r"i < 20000|x \* 37", hottest_line(result)["text"])
    text = jitsight("annotate", without_binary, "-s", "helper", "--syntax", "att").stdout
    assert re.search(r"┌→ \w+ .*%r.*│  interpreter.c:\d+  x = .*└─ j", text, re.DOTALL)


def test_the_hottest_function_is_shown_where_it_was_inlined(without_binary):
    result = annotate(without_binary)
    assert result["function"] == "scramble"
    assert [each["inlined_into"] for each in result["compilations"]] == ["op_mix"]
    assert {row["inlined"] for row in instructions(result) if row["self"]} == {"scramble"}
    host = annotate(without_binary, "-s", "op_mix")
    assert hottest_line(host)["text"].startswith("return scramble(")


def test_callees_count_at_their_call(tmp_path):
    recording = record(tmp_path, build_interpreter(tmp_path))
    result = annotate(recording, "-s", "op_call")
    call = max(instructions(result), key=lambda row: row["called"])
    assert (call["kind"], call["target"]) == ("call", "helper") and call["percent"] > 90
    assert result["compilations"][0]["off_boundary"] == 0
    text = jitsight("annotate", recording, "-s", "main").stdout
    assert "; seen in op_" in text and "cold instructions" in text and "timer's sample" in text
    text = jitsight("annotate", recording, "-s", "main", "--all").stdout
    assert "; clock@plt" in text and "cold instructions" not in text

    (tmp_path / "interpreter").unlink()
    assert annotate(recording, "-s", "op_call")["called"] == result["called"]


def test_choosing_a_function(without_binary):
    assert annotate(without_binary, "-s", "SCRAM")["function"] == "scramble"
    choices = annotate(without_binary, "-s", "op_", status=2)["candidates"]
    assert {each["function"] for each in choices} == {"op_mix", "op_call", "op_eval"}
    assert annotate(without_binary, "-s", "op_", "--pick", 2)["function"] == choices[1]["function"]
    assert annotate(without_binary, "-s", "main")["function"] == "main"  # not __libc_start_main
    listed = jitsight("annotate", without_binary, "-s", "op_", status=2)
    assert "op_eval" in listed.stdout and "--pick" in listed.stderr
    jitsight("annotate", without_binary, "-s", "op_", "--pick", 4, status=2)
    assert "'absent'" in jitsight("annotate", without_binary, "-s", "absent", status=1).stderr


def test_source_that_has_moved_changed_or_become_a_pipe(tmp_path):
    recording = record(tmp_path, build_interpreter(tmp_path))
    (tmp_path / "moved").mkdir()
    moved = Path(shutil.move(tmp_path / "interpreter.c", tmp_path / "moved"))
    os.mkfifo(tmp_path / "interpreter.c")
    line = hottest_line(annotate(recording))
    assert line["line"] and line["text"] is None
    assert "--source DIR" in jitsight("annotate", recording).stdout
    assert hottest_line(annotate(recording, "--source", moved.parent))["text"]

    moved.write_text(("\x1b[2J" + "é" * 5000 + "\r\n") * 50)
    os.utime(moved, (moved.stat().st_mtime + 60,) * 2)
    result = jitsight("annotate", recording, "--source", moved.parent)
    assert "newer than the recording" in result.stderr
    assert "\x1b" not in result.stdout and "é…\n" in result.stdout
    assert "--source DIR" not in result.stdout


def assert_optimized_with_lines(result, word, source):
    compilation = max((each for each in result["compilations"] if each["tier_word"] == word),
                      key=lambda each: each["self"])
    assert compilation["tier"] == "optimized" and compilation["missing_code"] is None
    assert compilation["off_boundary"] == 0
    loop = next(number for number, text in enumerate(source.read_text().splitlines(), 1)
                if "i < 300000" in text)
    on_loop = [row for row in compilation["instructions"] if row.get("line") == loop]
    assert sum(row["self"] for row in on_loop) > 0.8 * compilation["self"] > 0
    assert any(row["text"].startswith("sar") for row in on_loop)
    assert "i < 300000" in hottest_line(result)["text"]
    assert result["self"] == sum(each["self"] for each in result["compilations"])


def test_turbofan_code_outlives_its_dump(tmp_path):
    recording = record(tmp_path, need("node"), WORKLOADS / "hot.js", 1.5)
    assert list(tmp_path.iterdir()) == [recording]
    result = annotate(recording, "-s", "hot_alpha")
    assert_optimized_with_lines(result, "TurboFan", WORKLOADS / "hot.js")
    assert any(row.get("target", "").startswith("Builtins_")
               for each in result["compilations"] for row in each["instructions"])


def test_c2_code_outlives_its_dump(tmp_path):
    run(need("javac"), "-d", tmp_path, WORKLOADS / "Hot.java")
    recording = record(tmp_path, "java", "-Xbatch", "-XX:CompileCommand=dontinline,Hot::hot_*",
                       "Hot", 1.5)
    assert not list(tmp_path.rglob("*.dump"))
    result = annotate(recording, "-s", "hot_alpha", "--source", WORKLOADS)
    assert_optimized_with_lines(result, "C2", WORKLOADS / "Hot.java")


def test_each_compilation_is_apart(tmp_path):
    steps = "tier 2 quick load 0 f spin 0 60 tier 4 best load 0 f spin-tail 0 180"
    result = annotate(record(tmp_path, BUILD / "toy_jit", *steps.split()), "-s", "f", "--pick", 1)
    best, quick = result["compilations"]
    assert (best["tier_word"], quick["tier_word"]) == ("best", "quick")
    assert all(row["offset"] >= 64 for row in best["instructions"] if row["self"])
    assert all(row["offset"] < 64 for row in quick["instructions"] if row["self"])


def test_code_without_bytes_has_counts_by_offset(tmp_path):
    recording = record(tmp_path, BUILD / "toy_jit", *"map load 0 mapped spin 0 150".split())
    result = annotate(recording, "-s", "mapped")
    assert "perf map" in result["compilations"][0]["missing_code"]
    assert all(row["text"] is None and row["offset"] < 64 for row in instructions(result))
    assert sum(row["self"] for row in instructions(result)) == result["self"] > 0
    assert "No disassembly: a perf map" in jitsight("annotate", recording, "-s", "mapped").stdout


@pytest.fixture(scope="module")
def annotate_other_bytes(tmp_path_factory):
    """Annotates the toy JIT's samples with a dump that holds other code than ran."""
    folder = tmp_path_factory.mktemp("toy")
    recording = perf_record(folder, BUILD / "toy_jit", *"dir . load 0 swapped spin 0 150".split(),
                            flags=["-k", "1", "-e", "cpu-clock:u"])
    dump, = folder.rglob("jit-*.dump")
    original = dump.read_bytes()

    def annotate_with(machine, code, *flags):
        changed = bytearray(original)
        struct.pack_into("<I", changed, 12, machine)
        start = changed.index(b"swapped\0") + len(b"swapped\0")
        changed[start:start + 128] = (code * 128)[:128]
        dump.write_bytes(changed)
        return jitsight("annotate", recording, "-s", "swapped", *flags)
    return annotate_with


@pytest.mark.parametrize("machine, code, texts", [
    (3, "55 48 c3", ["push ebp", "dec eax", "ret"]),
    (183, "2000028b c0035fd6", ["add x0, x1, x2", "ret"]),
    (40, "020081e0 1eff2fe1", ["add r0, r1, r2", "bx lr"]),
    (40, "8818 7047", ["adds r0, r1, r2", "bx lr"]),
], ids=["x86", "aarch64", "arm", "thumb"])
def test_other_architectures(annotate_other_bytes, machine, code, texts):
    result = json.loads(annotate_other_bytes(machine, bytes.fromhex(code), "--json").stdout)
    assert [row["text"] for row in instructions(result)[:len(texts)]] == texts
    assert sum(row["self"] for row in instructions(result)) == result["self"] > 0


def test_samples_off_boundary_are_counted_and_warned_of(annotate_other_bytes):
    fitting = annotate_other_bytes(62, b"\x90", "--json")
    assert "boundary" not in fitting.stderr
    wide = b"\x66" * 5 + b"\x48\xb8" + bytes(8)
    expected = sum(row["self"] for row in instructions(json.loads(fitting.stdout))
                   if row["offset"] % len(wide))
    result = annotate_other_bytes(62, wide, "--json")
    assert json.loads(result.stdout)["compilations"][0]["off_boundary"] == expected > 0
    assert re.search(f"{expected:,} of .* no instruction boundary", result.stderr)
    assert "off boundary" in annotate_other_bytes(62, wide).stdout
