"""TraceLogging events as markers, and the clocks of dumps and marker files."""
import json
import struct

import pytest

from etl import (FIREFOX, PID, RATE, TICK_NS, TID, Trace, corpus_trace, markers_of, metadata,
                 narrow, wide)
from support import jitsight, report

OTHER = "11111111-2222-3333-4444-555555555555"
CODE = 0x900000
FIREFOX_FIELDS = [("StartTime", 10), ("EndTime", 10), ("Phase", 4), ("InnerWindowId", 10),
                  ("CategoryPair", 8)]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "trace.etl"


def listed(path, *flags):
    result = json.loads(jitsight("markers", path, "--json", *flags).stdout)
    return {row["name"]: row for row in result["markers"]}


@pytest.mark.parametrize("name, marker, category, instants", [
    ("perfview-primitive-types", "PrimitiveTypesTest", "solar_system", 5),
    ("perfview-self-describing-single-event", "TestEvent", "MySource", 1),
    ("etlparser-lxcore", "BreakPoint", "Microsoft.Windows.Subsystem.LxCore", 2)])
def test_markers_lists_the_corpus_events(name, marker, category, instants):
    row, = listed(corpus_trace(name)).values()
    assert (row["name"], row["category"], row["instants"]) == (marker, category, instants)


def test_fields_of_the_corpus_keep_their_types():
    fields = markers_of(corpus_trace("perfview-primitive-types"))[0]["fields"]
    assert fields == {
        "string_type": "Mercury", "boolean_type": False, "char_type": "M", "int16_type": -51,
        "int32_type": -102, "uint16_type": 51, "uint32_type": 102, "int64_type": 2**64 - 204,
        "uint64_type": 204, "guid_type": "0ad614c4-0ef4-4225-8013-f44f37cb0397",
        "file_time_type": "2021-09-09T14:59:35.7990000Z",
        "system_time_type": "2021-09-09T14:59:35.799"}
    assert fields["boolean_type"] is False
    marker, = markers_of(corpus_trace("perfview-self-describing-single-event"))
    assert marker["fields"] == {"a.b": "Hello", "a.c": "World!"}


def test_arrays_and_fields_that_cannot_be_decoded(path):
    trace = Trace()
    meta = metadata("E", ("fixed", 0x25, 2, 0), ("counted", 0x42), ("real", 11), ("lone", 1),
                    ("custom", 0x6e, 0, 0), ("after", 4))
    trace.logged(OTHER, 5, meta, struct.pack("<hhH", -1, 2, 2) + b"a\0b\0" + struct.pack("<f", 1.5)
                 + wide("\ud800") + bytes(3))
    trace.logged(OTHER, 6, meta, b"\1")
    marker, = markers_of(trace.write(path))
    assert marker["fields"] == {"fixed": "[-1, 2]", "counted": "[a, b]", "real": 1.5, "lone": "�"}
    warnings = jitsight("markers", path).stderr
    assert "cannot decode" in warnings and "shorter than its fields" in warnings


def test_start_and_stop_events_nest(path):
    trace = Trace()
    for time, opcode, tid in [(40, 2, TID), (10, 1, TID), (20, 1, TID), (30, 2, TID), (25, 2, 8)]:
        trace.logged(OTHER, time, metadata("Work"), b"", opcode=opcode, tid=tid)
    assert [(m["start"] // TICK_NS, m.get("end", 0) // TICK_NS)
            for m in markers_of(trace.write(path))] == [(10, 40), (20, 30), (25, 0)]


def firefox_marker(trace, time, schema, start, end, phase, more=(), payload=b""):
    trace.logged(FIREFOX, time, metadata(schema, *FIREFOX_FIELDS, *more),
                 struct.pack("<QQBQI", start, end, phase, 9, 3) + payload,
                 name="Mozilla.FirefoxTraceLogger")


def test_firefox_markers_are_spans_under_their_stored_names(path):
    trace, named = Trace(), [("MarkerName", 2)]
    trace.process("firefox.exe")
    trace.js_method(1, CODE, "inside")
    trace.sample(150, CODE)
    trace.sample(250, CODE)
    firefox_marker(trace, 900, "SimpleMarker", 100, 200, 1, named, narrow("Reflow"))
    firefox_marker(trace, 901, "Text", 300, 0, 2, named, narrow("Load"))
    firefox_marker(trace, 902, "Text", 0, 350, 3, named, narrow("Load"))
    firefox_marker(trace, 903, "GC", 400, 0, 0, [("duration", 10)], struct.pack("<d", 2.5))
    trace.logged(FIREFOX, 904, metadata("Early", *FIREFOX_FIELDS[:2]), struct.pack("<QQ", 500, 510))
    rows = listed(trace.write(path))
    assert {name: (row["total_ns"] // TICK_NS, row["samples"]) for name, row in rows.items()} == {
        "Reflow": (100, 1), "Load": (50, 0), "GC": (0, 0), "Early": (10, 0)}
    assert markers_of(path)[2]["fields"] == {"InnerWindowId": 9, "CategoryPair": 3, "duration": 2.5}
    jitsight("pack", path, "-o", path.with_suffix(".data"))
    assert markers_of(path.with_suffix(".data")) == markers_of(path)


def test_on_another_clock_a_span_ends_at_its_event(path):
    trace = Trace(clock=3)  # 3000 MHz
    firefox_marker(trace, 3_000_000, "Paint", 100, 200, 1)
    marker, = markers_of(trace.write(path))
    assert (marker["start"], marker["end"]) == (1_000_000 - 100 * TICK_NS, 1_000_000)


def write_files(folder, unit):
    """A dump and a marker file whose times are a trace's ticks times `unit`."""
    dump = struct.pack("<6IQQ", 0x4A695444, 1, 40, 62, 0, PID, 0, 0)
    for index, (name, time) in enumerate([(b"first\0", RATE), (b"second\0", 3 * RATE)]):
        dump += struct.pack("<IIQII4Q", 0, 56 + len(name) + 16, time * unit, PID, TID, CODE, CODE,
                            16, index) + name + bytes(16)
    (folder / f"jit-{PID}.dump").write_bytes(dump)
    (folder / f"marker-{PID}-{TID}.txt").write_text(f"{RATE * unit} {3 * RATE * unit} span\n")


@pytest.fixture
def two_samples(path):
    trace = Trace()
    trace.process("app.exe")
    trace.js_method(RATE, CODE, "told twice")
    trace.sample(2 * RATE, CODE)
    trace.sample(4 * RATE, CODE)
    return trace.write(path)


def assert_files_fit(recording, *flags):
    result = report(recording, *flags)
    assert {row["function"]: row["self"] for row in result["rows"]} == {"first": 1, "second": 1}
    span = listed(recording, *flags)["span"]
    assert (span["spans"], span["total_ns"], span["samples"]) == (1, 2 * 10**9, 1)


@pytest.mark.parametrize("unit, flags", [
    (1, []), (1, ["--jit-clock", "qpc"]), (2, ["--jit-clock", f"qpc:{2 * RATE}"]),
    (TICK_NS, ["--jit-clock", "ns"])])
def test_files_beside_a_trace_count_ticks_unless_told(two_samples, unit, flags):
    write_files(two_samples.parent, unit)
    assert_files_fit(two_samples, "--jit", two_samples.parent, "--jit", two_samples.parent, *flags)


@pytest.mark.parametrize("clock", ["monotonic", "mach", "tsc"])
def test_a_clock_that_cannot_be_converted_is_reported(two_samples, clock):
    write_files(two_samples.parent, 1)
    result = jitsight("markers", two_samples, "--jit", two_samples.parent, "--jit-clock", clock)
    assert "its markers are not used" in result.stderr and "had one owner" in result.stderr
    assert "No markers" in result.stdout


def test_mach_time_is_taken_for_samples_that_state_no_clock(tmp_path):
    write_files(tmp_path, TICK_NS)
    text = tmp_path / "samples.txt"
    text.write_text(f"app {PID}/{PID} 2.000000: 1 cycles: {CODE:x} f (/a)\n")
    flags = ["--jit", tmp_path / f"marker-{PID}-{TID}.txt"]
    assert listed(text, *flags) == {}
    assert listed(text, *flags, "--jit-clock", "mach")["span"]["total_ns"] == 2 * 10**9


@pytest.mark.parametrize("clock", ["", "utc", "qpc:", "qpc:0", "qpc:1e7", "qpc:" + "9" * 15])
def test_an_unknown_clock_is_a_wrong_call(two_samples, clock):
    assert "qpc:HZ" in jitsight("report", two_samples, "--jit-clock", clock, status=2).stderr


def test_a_trace_without_markers_says_how_windows_gets_some(path):
    said = jitsight("markers", Trace().write(path)).stdout
    assert "No markers" in said and "*Jitsight.Markers" in said and "marker-PID" not in said
