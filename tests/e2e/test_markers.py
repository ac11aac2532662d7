"""`jitsight markers`, on the library's markers and on text marker files."""
import json
import signal
import sys
import re

import pytest

from support import BUILD, jitsight, need, perf_record, record, report, share

TOY = BUILD / "toy_jit"
STEPS = ("load 0 parse load 1 paint spin 1 50 instant tick instant tick "
         "span Parse 0 50 span Parse 0 50 text-span Paint 1 50 "
         "fork span Child 1 50 exit").split()


def markers(recording, *flags):
    result = json.loads(jitsight("markers", recording, "--json", *flags).stdout)
    return {row["name"]: row for row in result["markers"]}


@pytest.fixture(scope="module")
def perf_recording(tmp_path_factory):
    need("perf")
    return perf_record(tmp_path_factory.mktemp("perf"), TOY, "dir", ".", *STEPS)


def assert_marked_steps(recording):
    rows = markers(recording)
    assert {name: (row["spans"], row["instants"]) for name, row in rows.items()} == {
        "Parse": (2, 0), "Paint": (1, 0), "Child": (1, 0), "tick": (0, 2)}
    assert rows["Parse"]["category"] == "toy"
    for name, function in (("Parse", "parse"), ("Paint", "paint"), ("Child", "paint")):
        hottest = rows[name]["functions"][0]
        assert hottest["function"] == function and hottest["self_percent"] > 80
        inside = report(recording, "--marker", name)
        assert inside["samples"] == rows[name]["samples"] and share(inside, function) > 0.8


def test_markers_of_a_perf_recording(perf_recording):
    assert_marked_steps(perf_recording)
    assert re.search(r"Parse +toy +2 .*% parse", jitsight("markers", perf_recording).stdout)


def test_our_recording_keeps_its_markers(tmp_path):
    recording = record(tmp_path, TOY, *STEPS)
    for path in tmp_path.glob("marker-*"):
        path.unlink()
    assert_marked_steps(recording)


def test_markers_survive_a_killed_program(tmp_path):
    recording = record(tmp_path, TOY, *"load 0 f span Last 0 20 kill".split(),
                       status=-signal.SIGKILL)
    assert markers(recording)["Last"]["spans"] == 1


def with_text_markers(recording, folder, text):
    """The flags that replace the recording's text marker file."""
    original, = recording.parent.glob("marker-*.txt")
    (folder / original.name).write_bytes(text)
    return "--jit", folder / original.name


def test_percentiles_are_by_nearest_rank(perf_recording, tmp_path):
    lines = "".join(f"1000 {1000 + length} Step\n" for length in range(200, 0, -1))
    row = markers(perf_recording, *with_text_markers(perf_recording, tmp_path, lines.encode()))
    assert [row["Step"][key] for key in ("spans", "total_ns", "median_ns", "p99_ns", "max_ns")] == [
        200, 20100, 100, 198, 200]


def test_overlapping_spans_count_a_sample_once(perf_recording, tmp_path):
    lines = f"1 {2 ** 62} Once\n1 {2 ** 62} Twice\n2 {2 ** 61} Twice\n"
    rows = markers(perf_recording, *with_text_markers(perf_recording, tmp_path, lines.encode()))
    assert 0 < rows["Once"]["samples"] == rows["Twice"]["samples"]
    assert rows["Once"]["samples"] < report(perf_recording)["samples"], "the child is not marked"


def test_a_bad_line_costs_only_itself(perf_recording, tmp_path):
    text = b"\xef\xbb\xbf1\t5\ta b\r\n\r\nnonsense\r\n2 9 \x1b[2J\xff\r\n3 9 cu"
    flags = with_text_markers(perf_recording, tmp_path, text)
    assert {"a b", "\x1b[2J\ufffd"} < markers(perf_recording, *flags).keys()
    result = jitsight("markers", perf_recording, *flags)
    assert "line 3" in result.stderr and "line 5" in result.stderr
    assert "\x1b" not in result.stdout


def test_a_recording_without_markers_says_how_to_get_some(tmp_path):
    need("perf")
    recording = perf_record(tmp_path, TOY, "dir", ".", "load", 0, "f", "spin", 0, 20)
    assert "No markers" in jitsight("markers", recording).stdout
    assert markers(recording) == {}


def test_a_recording_remembers_that_its_marker_file_had_bad_lines(tmp_path):
    program = ("import mmap, os; file = open(f'marker-{os.getpid()}.txt', 'w+');"
               "file.write('1 2 good\\nnonsense\\n'); file.flush();"
               "mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ | mmap.PROT_EXEC)")
    recording = record(tmp_path, sys.executable, "-c", program)
    for path in tmp_path.glob("marker-*"):
        path.unlink()
    jitsight("pack", recording, "-o", tmp_path / "packed")
    for path in recording, tmp_path / "packed":
        # No sample passes, so none can be the fault.
        said = jitsight("check", path, "--focus", "^nothing$", status=1).stdout
        assert said.count("Some markers are missing") == 1 and "line 2" in said
