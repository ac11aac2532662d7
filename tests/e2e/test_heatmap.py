"""`heatmap` and `export -f bolt`: on made-up samples, on real recordings and against BOLT."""
import csv
import io
import json
import os
import random
import re
import struct
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support import PROGRAMS, WORKLOADS, compile_c, jitsight, need, record, run

BASE = 0x555500000000


def heatmap(path, *flags):
    return json.loads(jitsight("heatmap", path, "--json", *flags).stdout)


def buckets(result):
    return {int(bucket["address"], 16): bucket["count"] for bucket in result["buckets"]}


def sections(result):
    return {section["name"]: section for section in result["sections"]}


def mapping(path, start, size, offset):
    return (f"name       0 [000]     0.000000: PERF_RECORD_MMAP2 1234/1234: "
            f"[{start:#x}({size:#x}) @ {offset:#x} 103:01 0 0]: r-xp {path}\n")


def sample(address, rest="", time=1.0):
    return f"name    1234 [000] {time:12.6f}:          1 cycles:u:  {address:16x}{rest}\n"


def write(path, *lines):
    path.write_text("".join(lines))
    return path


def build(folder, name, *flags):
    flags += ("-fno-ipa-cp", "-fno-ipa-sra")
    second = compile_c(PROGRAMS / "layout.c", folder / "second.o", "-c", "-DSECOND", *flags)
    return compile_c(PROGRAMS / "layout.c", folder / name, second, "-Wl,--emit-relocs", *flags)


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build(tmp_path_factory.mktemp("layout"), "layout", "-fPIE", "-pie")


def symbols(program, name):
    rows = [line.split() for line in run("nm", "-n", program).stdout.splitlines()]
    return [int(row[0], 16) for row in rows if row[-1] == name]


def loaded(program):
    return mapping(program, BASE + 0x1000, 0x1000, 0x1000)


def jit_text(path, samples):
    return write(path, *(sample(address, f" {name} (/tmp/perf-1234.map)", time)
                         for address, name, time in samples))


@pytest.mark.parametrize("size", [1, 64, 100, 4096])
def test_buckets_and_working_set_equal_a_plain_count(tmp_path, size):
    chance = random.Random(size)
    addresses = [0x7f0000000000 + int(chance.paretovariate(0.4)) * 24 % (9 << 20)
                 for _ in range(3000)]
    result = heatmap(jit_text(tmp_path / "in", [(a, "f", 1) for a in addresses]), "--bucket", size)
    assert buckets(result) == Counter(a // size * size for a in addresses)
    assert [row["unit_bytes"] for row in result["working_set"]] == [64, 4096, 2 << 20]
    for row in result["working_set"]:
        counts = sorted(Counter(a // row["unit_bytes"] for a in addresses).values(), reverse=True)
        assert row["touched"] == len(counts)
        for percent in 50, 90, 99:
            fewest = row[f"p{percent}"]
            assert sum(counts[:fewest - 1]) < 30 * percent <= sum(counts[:fewest])


def test_jit_code_over_time(tmp_path):
    text = jit_text(tmp_path / "in", [(0x1000, "JS:~f a.js:1:1", 1), (0x1000, "JS:~f a.js:1:1", 2),
                                      (0x9000, "JS:*f a.js:1:1", 3)])
    result = heatmap(text)
    assert [(c["bucket"], c["slot"]) for c in result["time"]["cells"]] == [(0, 0), (0, 119),
                                                                           (1, 239)]
    assert {n: s["count"] for n, s in sections(result).items()} == {"interpreter": 2,
                                                                    "optimized": 1}
    assert "Over time" in jitsight("heatmap", text).stdout


def test_real_jit_code(tmp_path):
    recording = record(tmp_path, need("node"), WORKLOADS / "hot.js", "0.5")
    result = heatmap(recording, "--library", "jit")
    assert max(result["buckets"], key=lambda b: b["count"])["function"].startswith("hot_")
    assert sum(cell["samples"] for cell in result["time"]["cells"]) == result["library_samples"]
    quality = result["quality"]
    assert quality["named"] + quality["unnamed"] + quality["ambiguous"] == result["library_samples"]
    optimized = sections(result)["optimized"]
    assert 0 < optimized["touched_buckets"] <= optimized["buckets"]


def test_names_stay_text(tmp_path):
    names = ["=1+1", "+A1", "-2", "@SUM(A1)", 'a;=b,"c"', "<b>&'\x1b[31m\uffff" + "long" * 40]
    text = jit_text(tmp_path / "in", [(0x10000 * (i + 1), n, 1) for i, n in enumerate(names)])
    rows = list(csv.DictReader(io.StringIO(jitsight("heatmap", text, "-f", "csv").stdout)))
    assert [row["function"] for row in rows[:5]] == ["'=1+1", "'+A1", "'-2", "'@SUM(A1)",
                                                     'a;\'=b,"c"']
    jitsight("heatmap", text, "-o", tmp_path / "map.svg")
    shown = list(ElementTree.parse(tmp_path / "map.svg").getroot().itertext())
    assert set(names[:5]) < set(shown)
    assert "<b>&'\\x1b[31m\ufffd" + "long" * 40 in shown
    assert "\x1b" not in jitsight("heatmap", text).stdout
    assert [bucket["function"] for bucket in heatmap(text)["buckets"]] == names


def test_choosing_a_library(tmp_path):
    text = write(tmp_path / "in", *(sample(0x100, f" f (/absent/{name})")
                                    for name in ["liba.so", "libb.so", "libb.so"]))
    assert heatmap(text)["library"] == "/absent/libb.so"
    assert heatmap(text, "--library", "liba")["library_samples"] == 1
    for wrong, words in ("lib", "several libraries"), ("jit", "no library"):
        error = jitsight("heatmap", text, "--library", wrong, "-o", tmp_path / "x.svg", status=1)
        assert words in error.stderr and "/absent/liba.so" in error.stderr
    assert not (tmp_path / "x.svg").exists()
    jitsight("heatmap", text, "--bucket", "0", status=2)
    assert "no addresses" in jitsight("heatmap", "-", input="a;b 3\n", status=1).stderr


def two_segments(folder, second_offset):
    """The example in BOLT's own tests, with a sample in each segment."""
    binary = folder / "binary"
    header = b"\x7fELF\2\1\1" + bytes(9) + struct.pack("<HHIQQQIHHHHHH", 3, 62, 1, 0, 64, 0, 0, 64,
                                                       56, 2, 64, 0, 0)
    segments = [(0x11ca000, 0x11da000, 0x10da000, 0x10da000, 0x10000),
                (second_offset, 0x31d0000, 0x3000000, 0x51ac82c, 0x200000)]
    binary.write_bytes(header + b"".join(
        struct.pack("<IIQQQQQQ", 1, 5, offset, address, address, file_size, size, align)
        for offset, address, file_size, size, align in segments))
    os.truncate(binary, second_offset + 0x3000000)
    inode = f" {binary.stat().st_ino} 0]"
    return write(folder / "in",
                 mapping(binary, 0xabc0000000, 0x1000000, 0x11c0000).replace(" 0 0]", inode),
                 mapping(binary, 0xabc2000000, 0x8000000, 0x31d0000).replace(" 0 0]", inode),
                 sample(0xabc000a040), sample(0xabc2000080))


def test_two_segments_share_one_base(tmp_path):
    text = two_segments(tmp_path, 0x31d0000)
    result = heatmap(text)
    assert result["loads"] == [{"pid": 1234, "base": "0xabbee30000", "size": 0xb1d0000,
                                "text_segments": 2}]
    assert buckets(result) == {0x11da040: 1, 0x31d0080: 1}
    write(text, *text.read_text().splitlines(keepends=True)[:2])
    shown = jitsight("heatmap", text, "--library", "binary").stdout
    assert "base 0xabbee30000, size 0xb1d0000" in shown


def test_segments_that_disagree_are_rejected(tmp_path):
    text = two_segments(tmp_path, 0x31d0fff)
    for command in ["heatmap"], ["export", "-f", "bolt"]:
        result = jitsight(*command, text, status=1)
        assert "0xabbee30000, but 0xabbee30fff" in result.stderr and not result.stdout


def test_a_binary_may_be_loaded_twice(tmp_path, program):
    text = write(tmp_path / "in", loaded(program), mapping(program, BASE + 0x9000, 0x1000, 0x1000),
                 sample(BASE + 0x1100), sample(BASE + 0x9100))
    result = heatmap(text)
    assert [int(load["base"], 16) for load in result["loads"]] == [BASE, BASE + 0x8000]
    assert buckets(result) == {0x1100: 2}


def bolt(*arguments, tool="llvm-bolt-22"):
    result = run(need(tool), *arguments)
    return result.stdout + result.stderr


def branch_text(folder, program):
    """Ten samples, in each of which `checksum` calls the second `mix`, which returns."""
    code = run("objdump", "-d", "--no-show-raw-insn", program).stdout
    checksum, mix = symbols(program, "checksum")[0], symbols(program, "mix")[1]
    call = int(re.search(rf"(\w+):\s+call\s+{mix:x} ", code)[1], 16)
    leave = min(at for at in (int(a, 16) for a in re.findall(r"(\w+):\s+ret", code)) if at > mix)
    branches = [(BASE + leave, BASE + call + 5, "M"), (BASE + call, BASE + mix, "P"),
                (0x1234, BASE + checksum, "P"), (0, 0, "P")]
    rest = "".join(f" {a:#x}/{b:#x}/{flag}/-/-/3/ " for a, b, flag in branches)
    text = write(folder / "in", loaded(program), *[sample(BASE + call + 5, rest)] * 10)
    return text, checksum, call, mix, leave


x86_only = pytest.mark.skipif(os.uname().machine != "x86_64", reason="reads x86-64 instructions")


@x86_only
def test_runs_between_branches(tmp_path, program):
    text, checksum, call, mix, leave = branch_text(tmp_path, program)
    expected = Counter()
    for first, last in (checksum, call), (mix, leave):
        expected.update({16 * bucket: 10 for bucket in range(first // 16, last // 16 + 1)})
    jitsight("pack", text, "-o", tmp_path / "packed")
    for path in text, tmp_path / "packed":
        result = heatmap(path, "--bucket", "16")
        assert (result["counts"], buckets(result)) == ("runs", expected)
    assert buckets(heatmap(text, "--no-branches", "--bucket", "1")) == {call + 5: 10}
    assert heatmap(text, "--time", "0%,100%", "--pid", "1234")["total"] == heatmap(text)["total"]


@x86_only
def test_bolt_takes_branches(tmp_path, program):
    text, checksum, call, mix, leave = branch_text(tmp_path, program)
    jitsight("export", text, "-f", "bolt", "--library", program, "-o", tmp_path / "p.fdata")
    assert set((tmp_path / "p.fdata").read_text().splitlines()) == {
        f"1 checksum {call - checksum:x} 1 mix/2 0 0 10",
        f"1 mix/2 {leave - mix:x} 1 checksum {call + 5 - checksum:x} 10 10",
        "0 [unknown] 0 1 checksum 0 0 10"}
    log = bolt(program, "-data", tmp_path / "p.fdata", "-o", tmp_path / "out", "-print-cfg",
               "-print-only=mix.*")
    assert re.search(r'Function "mix/2.*?Exec Count\s*: (\d+)', log, re.S)[1] == "10"


@pytest.mark.parametrize("name", ["quipper-branch-4.14", "quipper-branch_stack_hw_index",
                                  "quipper-callgraph_and_branch-3.4"])
def test_branch_stacks_read_alike_from_perf_data_and_its_text(tmp_path, name):
    if "JITSIGHT_CORPUS" not in os.environ:
        pytest.skip("JITSIGHT_CORPUS is not set")
    data = Path(os.environ["JITSIGHT_CORPUS"], "perf-data", name + ".data")
    printed = run(need("perf"), "script", "-f", "-i", data, "-F", "+pid,+brstack",
                  "--show-mmap-events", "--show-task-events")
    text = write(tmp_path / "in", printed.stdout)
    ours = heatmap(data)
    assert ours["counts"] == "runs" and ours["total"] > ours["library_samples"]
    assert buckets(heatmap(text, "--library", ours["library"])) == buckets(ours)


def record_layout(program, name):
    return record(program.parent, program, flags=["--stacks", "none", "-F", "4999"], name=name)


@pytest.mark.parametrize("flags", [["-fPIE", "-pie"], ["-fno-pie", "-no-pie"]],
                         ids=["pie", "fixed"])
def test_round_trip_through_bolt(tmp_path, flags):
    need("llvm-bolt-22")
    program, fdata, optimized = build(tmp_path, "layout", *flags), tmp_path / "p", tmp_path / "opt"
    first = record_layout(program, "first.data")
    jitsight("export", first, "-f", "bolt", "--library", program, "-o", fdata)
    counts = Counter()
    for line in fdata.read_text().splitlines()[1:]:
        counts[line.split()[1]] += int(line.split()[3])
    assert counts["mix/2"] > 2 * counts["mix/1"] > 0 and counts["sort/1"] > 0
    assert sum(counts.values()) > 0.98 * heatmap(first)["library_samples"]

    # `sort` stays behind, so that both text segments have samples.
    log = bolt(program, "-data", fdata, "-o", optimized, "-reorder-blocks=ext-tsp",
               "-reorder-functions=cdsort", "-split-functions", "-skip-funcs=sort.*")
    assert int(re.search(r"(\d+) out of \d+ functions in the binary", log)[1]) >= 2, log
    assert run(optimized, "3").stdout == run(program, "3").stdout

    second = record_layout(optimized, "second.data")
    result = heatmap(second, "--library", optimized)
    ours = sections(result)
    assert result["loads"][0]["text_segments"] == 2 and "[no section]" not in ours
    assert int(ours[".text"]["address"], 16) > int(ours[".fini"]["address"], 16)
    assert ours[".text"]["count"] > 0.3 * result["total"]
    assert ours[".bolt.org.text"]["count"] > 0.05 * result["total"]

    bolt(optimized, "-p", second, "-nl", "-o", tmp_path / "map", tool="llvm-bolt-heatmap-22")
    with open(tmp_path / "map-section-hotness.csv") as table:
        theirs = {row["Section Name"]: row for row in csv.DictReader(table, skipinitialspace=True)}
    for name in ".text", ".bolt.org.text":
        assert float(theirs[name]["Percentage Hotness"]) == pytest.approx(
            100 * ours[name]["count"] / result["total"], abs=0.5)


def test_bolt_export_says_what_is_missing(tmp_path, program):
    stripped = tmp_path / "stripped"
    run("strip", program, "-o", stripped)
    text = write(tmp_path / "in", loaded(stripped), sample(BASE + 0x1100),
                 sample(0x7000, " f (/tmp/perf-1234.map)"))
    for library, words in ("stripped", "with its symbols"), ("jit", "is no binary"):
        result = jitsight("export", text, "-f", "bolt", "--library", library, status=1)
        assert words in result.stderr and not result.stdout


def test_bolt_export_takes_the_hottest_binary_though_jit_code_is_hotter(tmp_path, program):
    text = write(tmp_path / "in", loaded(program), sample(BASE + symbols(program, "main")[0]),
                 *[sample(0x7000, " f (/tmp/perf-1234.map)")] * 3)
    assert "1 main 0 1" in jitsight("export", text, "-f", "bolt").stdout


def test_the_output_never_replaces_the_input(tmp_path):
    text = write(tmp_path / "in.txt", mapping("/a", BASE, 0x1000, 0), sample(BASE))
    before = text.read_text()
    for command in ("heatmap", "export", "view"):
        assert "is an input" in jitsight(command, text, "-o", text, status=2).stderr
        with text.open() as stream:
            jitsight(command, "-", "-o", text, status=2, stdin=stream)
    assert text.read_text() == before


def test_what_cannot_be_drawn_is_refused(tmp_path):
    text = write(tmp_path / "in.txt", mapping("/libjitter.so", BASE, 0x1000, 0), sample(BASE))
    assert "no library matches" in jitsight("heatmap", text, "--library", "jit", status=1).stderr
    assert "the filters" in jitsight("heatmap", text, "--focus", "absent", status=1).stderr
    assert ".svg" in jitsight("heatmap", text, "-o", tmp_path / "a.png", status=2).stderr
    assert not (tmp_path / "a.png").exists()
