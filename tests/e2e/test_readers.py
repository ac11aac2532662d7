"""perf.data, jitdump and perf map files: other people's, real perf's, and damaged ones."""
import json
import os
import re
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest

from support import WORKLOADS, compile_c, corpus_files, jitsight, perf_record, report, run, share
from synthetic import CODE, PID, Jitdump, PerfData, own_counts, with_dump


def comparable(library):
    """perf spells one library in several ways."""
    if "vmlinux" in library:
        return "[kernel.kallsyms]"
    if re.fullmatch(r"/tmp/perf-\d+\.map", library):
        return "[jit]"
    if library.endswith(".ko"):
        library = f"[{Path(library).stem}]"
    library = library.removesuffix(" (deleted)")
    return library.replace("-", "_") if library.startswith("[") else library


@pytest.mark.parametrize("path, samples", corpus_files("perf-data"))
def test_corpus_recordings(path, samples):
    if path.name == "hotspot-true.v1.data":
        assert "format version 1" in jitsight("report", path, status=1).stderr
        return
    result = report(path, "--event", "all", "--by", "pid,library", "--no-inline")
    assert result["samples"] == sum(row["self"] for row in result["rows"]) == samples
    expect = path.with_name(path.name + ".expect")
    if not expect.exists():
        return
    ours, theirs = Counter(), Counter()
    for row in result["rows"]:
        ours[row["pid"], comparable(row["library"])] += row["self"]
    for line in expect.read_text().splitlines():
        number, pid, library = line.split("\t")
        theirs[int(pid), comparable(library)] += int(number)
    # perf says [unknown] for a sample in kernel mode that no mapping covers, although the sample's
    # own mode says that it is the kernel's.
    for pid, library in list(theirs):
        if library == "[unknown]":
            in_kernel = ours[pid, "[kernel.kallsyms]"] - theirs[pid, "[kernel.kallsyms]"]
            assert 0 <= in_kernel <= theirs[pid, library]
            theirs[pid, "[unknown]"] -= in_kernel
            theirs[pid, "[kernel.kallsyms]"] += in_kernel
    assert {key: n for key, n in ours.items() if n} == {key: n for key, n in theirs.items() if n}


@pytest.mark.parametrize("path, loads", corpus_files("jitdump"))
def test_corpus_dumps(tmp_path, path, loads):
    recording = PerfData(monotonic=False).mapping(1, "//anon").write(tmp_path / "perf.data")
    if path.name == "ddprof-julia-partial.dump":
        error = jitsight("report", recording, "--jit", path, status=1).stderr
        assert "offset 0x20: unknown jitdump header flags" in error
        return
    # One sample at the start of each load must find code.
    data, offset, found = path.read_bytes(), 40, []
    while offset + 16 <= len(data):
        if data[offset : offset + 4] == bytes(4):
            found.append(int.from_bytes(data[offset + 32 : offset + 40], "little"))
        offset += int.from_bytes(data[offset + 4 : offset + 8], "little")
    samples = PerfData(monotonic=False)
    for address in found:
        samples.sample(1, address, pid=int.from_bytes(data[20:24], "little"))
    quality = report(samples.write(recording), "--jit", path)["quality"]
    assert quality["named"] + quality["ambiguous"] == loads


@pytest.fixture(scope="module")
def deep(tmp_path_factory):
    return compile_c(
        WORKLOADS / "deep.c", tmp_path_factory.mktemp("deep") / "deep", "-fno-omit-frame-pointer"
    )


def perfs_count(recording):
    return len(run("perf", "script", "-i", recording, "-G", "-F", "tid").stdout.splitlines())


@pytest.mark.parametrize(
    "flags",
    [
        "-g -z -F 10000",
        "-g -d --phys-data -W --sample-cpu -I --user-regs=ip,sp -R",
        "-c 250000 --no-timestamp --per-thread",
        "-g -e cpu-clock,page-faults",
        "-e {cpu-clock,page-faults}:S --no-inherit",
    ],
)
def test_sample_layouts(tmp_path, deep, flags):
    recording = perf_record(tmp_path, deep, "0.3", flags=flags.split())
    stats = run("perf", "report", "--stats", "-i", recording).stdout
    assert report(recording, "--event", "all")["samples"] == int(
        re.search(r"SAMPLE events: +(\d+)", stats)[1]
    )
    assert share(report(recording), "leaf") > 0.6


def test_events_are_kept_apart(tmp_path, deep):
    recording = perf_record(tmp_path, deep, "0.2", flags="-g -e cpu-clock,page-faults".split())
    clock, faults = report(recording), report(recording, "--event", "page-faults")
    assert (clock["event"], faults["event"]) == ("cpu-clock", "page-faults")
    assert "page-faults" in clock["quality"]["notes"][0] and share(faults, "leaf") < 0.2
    assert clock["samples"] + faults["samples"] == perfs_count(recording)
    assert (
        "its events are: cpu-clock, page-faults"
        in jitsight("report", recording, "--event", "cycles", status=1).stderr
    )


def test_a_pipe_on_standard_input(deep):
    stream = run(
        "perf", "record", "-g", "-z", "-o", "-", "--", "sh", "-c", f"{deep} 0.2 >&2", text=False
    ).stdout
    result = json.loads(jitsight("report", "-", "--json", input=stream, text=False).stdout)
    assert share(result, "leaf") > 0.6


def test_what_a_killed_perf_left(tmp_path, deep):
    recording = tmp_path / "perf.data"
    with subprocess.Popen(
        ["perf", "record", "-q", "-N", "-g", "-m", "4", "-o", recording, deep, "30"],
        start_new_session=True,
    ) as perf:
        while perf.poll() is None and (not recording.exists() or recording.stat().st_size < 200000):
            time.sleep(0.05)
        os.killpg(perf.pid, signal.SIGKILL)
    result = jitsight("report", recording, "--json")
    assert "perf did not finish" in result.stderr
    assert share(json.loads(result.stdout), "leaf") > 0.6


def test_results_do_not_depend_on_the_number_of_threads(tmp_path, deep):
    recording = perf_record(tmp_path, deep, "1", flags="-g -F 20000".split())
    assert recording.stat().st_size > 1 << 20
    outputs = {
        jitsight(
            "report",
            recording,
            "--json",
            "--tree",
            "--by",
            "function,thread",
            env={**os.environ, "JITSIGHT_THREADS": threads},
        ).stdout
        for threads in "127"
    }
    assert len(outputs) == 1


def test_a_cut_recording_gives_what_is_whole(tmp_path):
    recording = with_dump(tmp_path, Jitdump().load(1, "code"))
    for ms in range(2, 12):
        recording.sample(ms, CODE)
    path = recording.write(tmp_path / "perf.data")
    whole, sample_bytes = path.read_bytes(), len(recording.records[-1])
    for missing in (1, sample_bytes, sample_bytes + 1, 9 * sample_bytes):
        path.write_bytes(whole[:-missing])
        result = jitsight("report", path, "--json")
        assert f"offset {len(whole) - missing:#x}: the file is cut short" in result.stderr
        assert own_counts(json.loads(result.stdout)) == {"code": 10 + -missing // sample_bytes}
    for length, cause in [
        (0, "is empty"),
        (5, "not a profile"),
        (50, "inside its header"),
        (120, "past the end"),
    ]:
        path.write_bytes(whole[:length])
        assert cause in jitsight("report", path, status=1).stderr


def test_a_dump_cut_anywhere_in_its_last_record(tmp_path):
    dump = Jitdump().load(1, "first").load(2, "second", CODE + 64)
    sound = len(dump.data)
    recording = with_dump(tmp_path, dump.load(3, "third", CODE + 128, size=4))
    path = (
        recording.sample(9, CODE).sample(9, CODE + 64).sample(9, CODE + 128).write(tmp_path / "p")
    )
    for length in range(sound + 1, len(dump.data)):
        (tmp_path / f"jit-{PID}.dump").write_bytes(dump.data[:length])
        result = jitsight("report", path, "--json")
        assert own_counts(json.loads(result.stdout)) == {"first": 1, "second": 1, "[unknown]": 1}
        assert result.stderr.count("warning") == 1 and f"offset {sound:#x}" in result.stderr


def test_lines_by_address_and_a_bad_debug_record_costs_only_its_own(tmp_path):
    dump = (
        Jitdump()
        .lines(1, CODE, [(0, 10, b"a.toy"), (8, 11, b"\xff")], padding=3)
        .lines(1, CODE + 64, [(0, 20, b"\1\0garbage\0"), (8, 21, b"b.toy")])
        .lines(1, CODE + 128, [(0, 30, b"c.toy")])
        .load(1, "c", CODE + 128)
        .load(1, "a")
        .load(1, "b", CODE + 64)
    )
    recording = with_dump(tmp_path, dump)
    for offset in (7, 8, 72, 128):
        recording.sample(2, CODE + offset)
    rows = report(recording.write(tmp_path / "perf.data"), "--by", "line")["rows"]
    assert {(row["function"], row["line"]) for row in rows} == {
        ("a", "a.toy:10"),
        ("a", "a.toy:11"),
        ("b", None),
        ("c", "c.toy:30"),
    }


def test_a_dump_is_found_beside_the_recording_or_by_jit(tmp_path):
    dump = Jitdump().load(1, "code")
    path = (
        PerfData()
        .mapping(0.2, "//anon")
        .announce(0.3, f"/gone/jit-{PID}.dump")
        .sample(2, CODE)
        .write(tmp_path / "perf.data")
    )
    assert "use --jit PATH" in jitsight("report", path).stderr
    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()
    for flags in (
        ["--jit", dump.write(elsewhere, "renamed")],
        ["--jit", dump.write(elsewhere).parent],
    ):
        assert own_counts(report(path, *flags)) == {"code": 1}
    dump.write(tmp_path)
    assert own_counts(report(path)) == {"code": 1}


def test_another_runs_dump_is_not_used(tmp_path):
    path = (
        PerfData()
        .mapping(90000, "//anon")
        .announce(90000, Jitdump().load(1, "old").write(tmp_path))
        .sample(90001, CODE)
        .write(tmp_path / "perf.data")
    )
    result = jitsight("report", path, "--json")
    assert "from another run" in result.stderr
    assert own_counts(json.loads(result.stdout)) == {"[unknown]": 1}


def test_a_map_as_people_write_it(tmp_path):
    lines = [
        b"\xef\xbb\xbf0x%X 0X40 int Hot.f(int, long)\r" % CODE,
        b"",
        b"  ",
        b"zz 40 bad",
        b"%x\t40\tbad \xff text" % (CODE + 64),
        b"%x 40 cut na" % (CODE + 128),
    ]
    (tmp_path / f"perf-{PID}.map").write_bytes(b"\n".join(lines))
    recording = PerfData().mapping(1, "//anon").sample(2, CODE).sample(2, CODE + 64)
    result = jitsight("report", recording.sample(2, CODE + 128).write(tmp_path / "p"), "--json")
    assert own_counts(json.loads(result.stdout)) == {
        "int Hot.f(int, long)": 1,
        "bad \ufffd text": 1,
        "[unknown]": 1,
    }
    assert "line 4: the address" in result.stderr and "line 6: the last line" in result.stderr


def test_a_fifo_named_by_a_profile_is_not_opened(tmp_path):
    for name in (f"jit-{PID}.dump", "library.so"):
        os.mkfifo(tmp_path / name)
    path = (
        PerfData()
        .announce(1, tmp_path / f"jit-{PID}.dump")
        .mapping(1, tmp_path / "library.so")
        .sample(2, CODE)
        .write(tmp_path / "perf.data")
    )
    assert "not a regular file" in jitsight("report", path, timeout=20).stderr
