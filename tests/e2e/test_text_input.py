"""`perf script` text and folded stacks as input."""
import gzip
import json
import random
import re
from collections import Counter

import pytest
from support import (JITSIGHT, PROGRAMS, compile_c, corpus_files, count, folded, jitsight, need,
                     perf_record, report, run)
from synthetic import CODE, PID, Jitdump, own_counts

EVENTS = ["--show-mmap-events", "--show-task-events"]
NAMES = ["[io 7]", "pool 12 34", "a: b", "#1", "1 2.000000: x", "dd", "x 12/34 [0001]"]

SAMPLE = """\
app  10/11 [001]   5.000000:     250000 cpu-clock:pp:
\tffffffff81000010 do_read@V_2+0x10 ([kernel.kallsyms])
\t            1055 inner+0x15 (inlined)
\t            1055 ns::outer(int, char (*)(int)) const+0x15 (/my dir (x86)/app (deleted))
\t    7f0000001234 JS:*hot /a b.js:6:10+0x34 (/tmp/perf-10.map)
\t            2000 _ZN1a4mainEv+0x20 (/my dir (x86)/app (deleted))

"""
STACK = ("a::main", "hot", "ns::outer", "inner", "do_read")


def write(folder, text, name="input.txt"):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder / name


def selves(result, key="function"):
    totals = Counter()
    for row in result["rows"]:
        totals[row[key]] += row["self"]
    return +totals


def read(path, *flags):
    """The report, which must come without a warning."""
    result = jitsight("report", path, "--json", *flags)
    assert not result.stderr
    return json.loads(result.stdout)


@pytest.mark.parametrize("path, samples", corpus_files("perf-script"))
def test_corpus(tmp_path, path, samples):
    result = read(path, "--event", "all")
    assert result["samples"] == samples
    jitsight("pack", path, "-o", tmp_path / "packed")
    assert read(tmp_path / "packed", "--event", "all")["rows"] == result["rows"]


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    need("perf")
    folder = tmp_path_factory.mktemp("perf")
    program = compile_c(PROGRAMS / "named_threads.c", folder / "my app", "-fno-omit-frame-pointer")
    ways = {"flat": [], "chains": ["-g"], "dwarf": ["--call-graph", "dwarf,1024"],
            "events": ["-g", "-e", "page-faults"]}
    return {way: perf_record(folder, program, *NAMES, name=way,
                             flags=["-e", "cpu-clock", "-F", "999", "--sample-cpu", *flags])
            for way, flags in ways.items()}


def script(folder, recording, *flags):
    return write(folder, run("perf", "script", "-i", recording, *flags).stdout)


@pytest.mark.parametrize("way", ["flat", "chains"])
@pytest.mark.parametrize("fields", [
    "+pid", "-cpu,-period", "+srcline", "+misc", "-time", "-event", "-dso", "-comm", "-tid,-cpu",
    "-time,-event", "comm,tid,ip,sym", "comm,ip,sym,dso", "pid,period,ip,sym,symoff", "ip,sym",
    "time,ip,sym", "event,ip,sym,dso"])
def test_layouts(tmp_path, recordings, way, fields):
    expected = report(recordings[way], "--no-inline")
    text = script(tmp_path, recordings[way], "-F", fields)
    result = read(text)
    assert result["samples"] == expected["samples"]
    assert count(result, "spin") == count(expected, "spin") > 0
    if "-comm" not in fields and (fields[0] in "+-" or "comm" in fields):
        shown = jitsight("report", text, "--by", "thread", "--json").stdout
        assert all(f'"{name}"' in shown for name in NAMES), shown


@pytest.mark.parametrize("fields", ["comm,tid", "time,event", "comm,tid,time", "ip"])
def test_layouts_without_names(tmp_path, recordings, fields):
    for way in "flat", "chains":
        text = script(tmp_path, recordings[way], "-F", fields)
        assert read(text)["samples"] == report(recordings[way])["samples"]


@pytest.mark.parametrize("way, fields", [("flat", "pid,ip"), ("flat", "tid,time,ip"),
                                         ("chains", "tid,time,ip,dso")])
def test_addresses_with_mappings_are_named(tmp_path, recordings, way, fields):
    text = script(tmp_path, recordings[way], "-F", fields, *EVENTS)
    for name in "spin", "step":
        assert count(read(text), name, "total") == count(report(recordings[way]), name, "total") > 0


def test_an_offset_that_fits_several_binaries_has_no_name(tmp_path, recordings):
    text = script(tmp_path, recordings["chains"], "-F", "tid,time,ip", *EVENTS)
    result = read(text, "--thread", "dd")
    assert result["quality"]["unnamed"] > 0.8 * result["samples"]


def test_inlines_and_lines(tmp_path, recordings):
    for flags in [], ["-F", "+srcline"]:
        text = script(tmp_path, recordings["dwarf"], *flags)
        result = read(text)
        assert count(result, "step") > 0
        both = count(result, "spin") + count(result, "step")
        assert count(read(text, "--no-inline"), "spin") == both
    hottest, _ = selves(read(text, "--by", "line"), "line").most_common()[0]
    assert re.search(r"named_threads\.c:\d+", hottest)


def test_events_are_kept_apart(tmp_path, recordings):
    text = script(tmp_path, recordings["events"], "--header", "--ns", *EVENTS)
    for event in "cpu-clock", "page-faults":
        ours, theirs = (read(path, "--event", event, "--by", "pid")
                        for path in (text, recordings["events"]))
        assert (ours["event"], ours["samples"]) == (event, theirs["samples"])
        assert selves(ours, "pid") == selves(theirs, "pid")


@pytest.mark.parametrize("flags", [[], EVENTS], ids=["plain", "mappings"])
def test_the_binary_serves_where_it_agrees(tmp_path, recordings, flags):
    def sections(path):
        return json.loads(jitsight("heatmap", path, "--json").stdout)["sections"]

    text = script(tmp_path, recordings["chains"], *flags)
    assert sections(text) == sections(recordings["chains"])
    assert "spin" in jitsight("annotate", text).stdout
    renamed = write(tmp_path, re.sub(r" \w+(\+0x\w+ \(.*my app)", r" other\1", text.read_text()),
                    "other")
    assert selves(read(renamed)).most_common()[0][0] == "other"
    assert [section["name"] for section in sections(renamed)] == ["[no section]"]


@pytest.mark.parametrize("text", [SAMPLE * 3, "a;JS:*f x.js:1:1 3\na;c 4\n"],
                         ids=["script", "folded"])
def test_every_command_takes_text(tmp_path, text):
    path = write(tmp_path, text)
    for command in (["report", "--tree"], ["tiers"], ["markers"], ["check"], ["diff", path],
                    *(["export", "-f", name, "-o", tmp_path / name]
                      for name in ["folded", "firefox", "pprof", "speedscope"])):
        jitsight(*command, path)
    assert "optimized" in jitsight("tiers", path, "--json").stdout
    for command in "annotate", "bytecodes", "heatmap":
        result = jitsight(command, path, status=None)
        assert result.returncode == 0 or result.stderr.startswith("jitsight: ")


def test_frames(tmp_path):
    path = write(tmp_path, SAMPLE)
    assert folded(path) == [(STACK, 1)]
    rows = {row["function"]: row for row in read(path, "--by", "function,library,tier")["rows"]}
    assert [(rows[name]["library"], rows[name]["tier"]) for name in STACK] == [
        ("/my dir (x86)/app", "native"), ("[jit]", "optimized"), ("/my dir (x86)/app", "native"),
        ("/my dir (x86)/app", "native"), ("[kernel.kallsyms]", "kernel")]
    assert rows["hot"]["source"] == "/a b.js:6"


@pytest.mark.parametrize("text", [SAMPLE * 2, "a b;c 2\n"], ids=["script", "folded"])
def test_line_ends_marks_and_pipes(tmp_path, text):
    expected = read(write(tmp_path, text))
    ends = [text.replace("\n", end) for end in ("\r\n", "\r", "  \n")]
    for variant in *ends, "\ufeff" + text, "# a comment\n\n" + text:
        assert read(write(tmp_path, variant)) == expected
    assert report("-", input=text) == expected


def test_a_cut_last_line_is_never_misread(tmp_path):
    whole = {*STACK, "[unknown]"}
    for length in range(1, len(SAMPLE), 3):
        result = jitsight("report", write(tmp_path, SAMPLE + SAMPLE[:length]), "--json")
        profile, line = json.loads(result.stdout), SAMPLE[:length].split("\n")[-1]
        assert {row["function"] for row in profile["rows"]} <= whole, line
        assert profile["samples"] == 1 + ("\n" in SAMPLE[:length])
        if line.strip() and not line.endswith(("))", "])", "map)")):
            assert f"line {8 + SAMPLE[:length].count(chr(10))}:" in result.stderr, line


def test_unreadable_lines_are_warned_of(tmp_path):
    lines = (SAMPLE * 4).splitlines(keepends=True)
    lines[7] = "Warning: 3 lost chunks\n"
    lines[18] = "\tno address (/lib.so)\n"
    path = write(tmp_path, "".join(lines) + "app 1 6.000000: PERF_RECORD_MMAP2 1/1: [0xz\n")
    assert re.findall(r"line (\d+):", jitsight("report", path).stderr) == ["8", "19", "29"]
    assert dict(folded(path)) == {STACK: 2, ("a::main", "[unknown]", *STACK[2:]): 1}


def test_damage_does_no_harm(tmp_path):
    chance = random.Random(5)
    text = ("app 10 1.000000: PERF_RECORD_MMAP2 10/10: [0x1000(0x9000) @ 0 <abcd>]: r-xp /bin/sh\n"
            + SAMPLE * 2 + "app 10 7.000000: 1 e:  400 f (/a) 0x1/0x2/P/-/-/0/\n")
    harms = [b"", b"\0", b"\n", b"(", b")", b" ", b":", b"f" * 20, b"\xff"]
    for _ in range(40):
        data = bytearray(text.encode())
        for _ in range(8):
            at = chance.randrange(len(data))
            data[at:at + chance.randrange(4)] = chance.choice(harms)
        assert jitsight("heatmap", write(tmp_path, bytes(data)), status=None).returncode in (0, 1)


def test_prose_is_no_profile():
    for text in "Dear reader:\nthis is prose.\n", '{"a": 1}\n', "7f00 10 name\n":
        assert "not a profile" in jitsight("report", "-", input=text, status=1).stderr


def peak_bytes(path):
    return int(run(need("time"), "-f", "%M", JITSIGHT, "report", path).stderr) * 1024


def test_long_text_takes_bounded_memory(tmp_path):
    line = "app 1 1.000000: cycles:  400 f (/a)" + " 0x1/0x2/P/" * 400 + "\n"
    fixed_bytes = peak_bytes(write(tmp_path, line))  # an emulator's own memory counts here
    path = write(tmp_path, line * 20000)
    assert read(path)["samples"] == 20000
    missing = jitsight("report", path, env={"TMPDIR": str(tmp_path / "absent")}, status=1)
    assert "TMPDIR" in missing.stderr
    if b"__asan" not in JITSIGHT.read_bytes():
        assert peak_bytes(path) - fixed_bytes < path.stat().st_size / 2


def test_folded_stacks(tmp_path):
    path = write(tmp_path, "main;a b 1 2\nmain;JS:^f x.js:1:1;read_[k] 3\nmain;a b 1 4\nmain;z 0\n"
                           "Ljava/A;::run_[j];[unknown] 5000000000\n")
    rows = read(path, "--by", "function,tier")["rows"]
    assert {row["function"]: (row["self"], row["total"], row["tier"]) for row in rows} == {
        "main": (0, 9, "native"), "a b 1": (6, 6, "native"), "f": (0, 3, "baseline"),
        "read": (3, 3, "kernel"), "Ljava/A;::run": (0, 5000000000, "jit"),
        "[unknown]": (5000000000, 5000000000, "native")}
    jitsight("pack", path, "-o", tmp_path / "once")
    jitsight("pack", tmp_path / "once", "-o", tmp_path / "twice")
    assert read(tmp_path / "twice", "--by", "function,tier")["rows"] == rows


def test_folded_export_reads_back(tmp_path, recordings):
    exported = jitsight("export", recordings["chains"], "-f", "folded").stdout
    assert jitsight("export", "-", "-f", "folded", input=exported).stdout == exported


def test_bad_folded_lines(tmp_path):
    path = write(tmp_path, "a 1\nb 1.5\na 2\nc -1\na 3\nd 99999999999999999\na 4")
    result = jitsight("report", path, "--json")
    assert re.findall(r"line (\d+):", result.stderr) == ["2", "4", "6"]
    assert selves(json.loads(result.stdout)) == {"a": 10}


def test_folded_stacks_claim_only_what_they_tell(tmp_path):
    path = tmp_path / "a.folded"
    path.write_text("main;work 3\n")
    text = jitsight("report", path, "--limit", "1").stdout
    assert text.startswith("3 samples\n") and "1 more row;" in text and "whole" not in text
    text = jitsight("annotate", path).stdout
    assert "+0x" not in text and ":pp" not in text
    path.write_bytes(gzip.compress(path.read_bytes()))
    assert report(path)["samples"] == 3


@pytest.mark.parametrize("header", ["# clockid: monotonic (1)",
                                    "# event : name = cpu-clock, use_clockid = 1, clockid = 1"])
def test_the_header_tells_that_a_jitdump_is_on_the_samples_clock(tmp_path, header):
    dump = Jitdump().load(1000, "old").load(3000, "new").write(tmp_path)
    start = f"a {PID}/{PID}"
    (tmp_path / "text").write_text(
        f"{header}\n"
        f"{start} 0.500000: PERF_RECORD_MMAP {PID}/{PID}: [0x1000(0x1000) @ 0]: x {dump}\n"
        f"{start} 0.500000: PERF_RECORD_MMAP {PID}/{PID}: [{CODE:#x}(0x1000) @ 0]: x //anon\n"
        f"{start} 2.000000: cpu-clock:     {CODE:x} [unknown] (//anon)\n")
    assert own_counts(report(tmp_path / "text")) == {"old": 1}


@pytest.mark.parametrize(
    "text, message",
    [
        ("# note\nmain;a 2\nmain;b 1.5\nmain;c 0.5\n", "line 3: looks like folded stacks"),
        ("main;a\nmain;b\n", "line 1: looks like folded stacks"),
        ("int a; int b;\nreturn a;\n", "not a profile"),
        ('{"name":"a;b"}', "not a profile"),
    ],
)
def test_stacks_without_whole_counts(tmp_path, text, message):
    path = tmp_path / "stacks.txt"
    path.write_text(text)
    assert message in jitsight("report", path, status=1).stderr


def test_folded_stacks_as_people_save_them(tmp_path):
    clean = "main;a 4\nmain;b 13\n"
    expected = read(write(tmp_path, clean))
    for text in clean.rstrip(), "#x;y 100\n" + clean:
        path = write(tmp_path, text)
        assert read(path) == expected
        assert not jitsight("diff", path, path, "--fail-above", 5).stderr
    for encoding in "utf-16-le", "utf-16-be":
        path.write_text("\ufeff" + clean, encoding)
        assert "is UTF-16" in jitsight("report", path, status=1).stderr


def test_an_exported_stack_is_no_comment(tmp_path):
    path = write(tmp_path, "app 1 1.000000: 1 cpu-clock:\n\t10 #private (/bin/app)\n\n")
    assert folded(write(tmp_path, jitsight("export", path).stdout)) == [(("_#private",), 1)]
