"""The code and marker library on Windows, under Wine, and on a stand-in for macOS."""
import os
import struct
import uuid

import pytest

from etl import JSCRIPT, Trace, markers_of
from support import BUILD, PROGRAMS, ROOT, jitsight, need, report, run

CODE = 0x900000
COMPILER = "x86_64-w64-mingw32-gcc"
EXPECTED = [
    ("Collect", "gc", {"delta": -5, "MarkerName": "grün", "bytes": 2**64 - 1, "ratio": 0.25,
                       "full": True}),
    ("parse", "", {"delta": -5}),
    ("deoptimize", "jit", {})]


@pytest.fixture(scope="module")
def wine(tmp_path_factory):
    """Runs `listened` with a stand-in for an ETW session, or `plain` with the DLL and Wine's."""
    need("wine"), need(COMPILER)
    folder = tmp_path_factory.mktemp("windows")
    run("make", "-C", ROOT, "windows-library", f"WINDOWS_BUILD={folder}")
    build = [COMPILER, "-Wall", "-Wextra", "-Wno-missing-field-initializers", "-Werror", "-I",
             ROOT / "include", PROGRAMS / "windows" / "listened.c"]
    run(*build, "-DLISTEN", folder / "libjitsight-jit.a", "-o", folder / "listened.exe")
    run(*build, folder / "libjitsight-jit.dll.a", "-o", folder / "plain.exe")
    environment = {**os.environ, "WINEPREFIX": str(BUILD / "wine"), "WINEDEBUG": "-all",
                   "WINEDLLOVERRIDES": "mscoree,mshtml=;winemenubuilder.exe=", "LC_ALL": "C.UTF-8"}

    def start(name, *arguments, cwd, **variables):
        output = run("wine", folder / f"{name}.exe", *arguments, cwd=cwd, timeout=600,
                     env={**environment, **variables}).stdout
        return {key: int(value) for key, value in map(str.split, output.splitlines())}
    yield start
    run("wineserver", "-w", env=environment)


def handed_events(path):
    data, at = path.read_bytes(), 0
    while at < len(data):
        guid, id_, channel, opcode, keyword, time, count = struct.unpack_from("<16sHxBxB2xQQI",
                                                                              data, at)
        at, pieces = at + 44, {0: b"", 1: b"", 2: b""}
        for _ in range(count):
            size, type_ = struct.unpack_from("<II", data, at)
            pieces[type_] += data[at + 8:at + 8 + size]
            at += 8 + size
        assert channel == 11
        assert all(struct.unpack_from("<H", pieces[i]) == (len(pieces[i]),) for i in (1, 2))
        yield str(uuid.UUID(bytes_le=guid)), id_, opcode, keyword, time, pieces


def trace_of(folder, told, with_events):
    """What Windows would have made of the events, with samples at both places at each step."""
    trace, ids = Trace(rate=told["rate"]), {"pid": told["pid"], "tid": told["tid"]}
    trace.process("listened.exe", **ids)
    for provider, id_, opcode, _, time, pieces in with_events and handed_events(folder / "e") or ():
        trace.modern(provider, id_, time, pieces[0], opcode=opcode,
                     extensions=[(12, pieces[2]), (11, pieces[1])], **ids)
    for step, address in [("loaded", CODE), ("moved", CODE), ("moved", CODE + 0x1000),
                          ("unloaded", CODE + 0x1000)]:
        trace.sample(told[step], address, tid=told["tid"])
    return trace.write(folder / ("events.etl" if with_events else "samples.etl"))


def assert_reported(told, trace, *jit_paths):
    markers = markers_of(trace, *jit_paths)
    assert [(m["name"], m["category"], m["fields"]) for m in markers] == EXPECTED
    assert {(m["pid"], m["tid"]) for m in markers} == {(told["pid"], told["tid"])}
    before, inside, after = (told[step] * 10**9 // told["rate"]
                             for step in ("unloaded", "inside", "ended"))
    assert before < markers[0]["start"] < inside < markers[0]["end"] <= markers[2]["start"] < after
    assert "end" not in markers[1]
    rows = report(trace, "--by", "function,tier", *(f"--jit={path}" for path in jit_paths))["rows"]
    assert {(row["function"], row["tier"]): row["self"] for row in rows} == {
        ("fïrst", "optimized"): 2, ("[unknown]", "native"): 2}
    return markers


@pytest.mark.cross
def test_events_decode_to_the_markers_in_the_files(wine, tmp_path):
    told = wine("listened", "e", "3", cwd=tmp_path, JITSIGHT_JIT_DIR=".")
    events, samples = trace_of(tmp_path, told, True), trace_of(tmp_path, told, False)
    from_events = assert_reported(told, events)
    assert from_events == assert_reported(told, samples, tmp_path)
    assert from_events == assert_reported(told, events, tmp_path)


@pytest.mark.cross
def test_a_listener_alone_records_what_its_keywords_select(wine, tmp_path):
    told = wine("listened", "e", "1", cwd=tmp_path)
    assert (told["started"], told["recording"], os.listdir(tmp_path)) == (0, 1, ["e"])
    keywords = [keyword for provider, _, _, keyword, _, _ in handed_events(tmp_path / "e")
                if provider != JSCRIPT]
    assert keywords == [1, 0]
    names = [marker["name"] for marker in markers_of(trace_of(tmp_path, told, True))]
    assert names == ["Collect", "deoptimize"]


@pytest.mark.cross
@pytest.mark.parametrize("program", ["listened", "plain"])
def test_nothing_happens_while_no_one_listens(wine, tmp_path, program):
    told = wine(program, cwd=tmp_path)
    assert (told["started"], told["recording"], os.listdir(tmp_path)) == (0, 0, [])


@pytest.mark.cross
def test_the_dlls_files_carry_raw_counter_ticks(wine, tmp_path):
    (tmp_path / "größe").mkdir()
    told = wine("plain", cwd=tmp_path, JITSIGHT_JIT_DIR="größe")
    dump, side, markers = sorted((tmp_path / "größe").glob("jitsight-*/*"))
    assert told["began"] < struct.unpack_from("<Q", dump.read_bytes(), 48)[0] < told["loaded"]
    for path in (side, markers):
        assert struct.unpack_from("<I", path.read_bytes(), 16) == (2,)
    jitsight("check", dump), jitsight("check", side), jitsight("check", markers)
    assert_reported(told, trace_of(tmp_path, told, False), dump, markers)


def test_on_macos_times_are_nanoseconds_since_the_mach_origin(tmp_path):
    sources = [path for path in (ROOT / "lib" / "jit").glob("*.c") if "windows" not in path.name]
    run("gcc", "-D__APPLE__", "-Wall", "-Werror", "-pthread", "-I", ROOT / "include", "-I",
        PROGRAMS / "darwin", PROGRAMS / "darwin" / "one_of_each.c", *sources, "-o", tmp_path / "a")
    run(tmp_path / "a", env={"JITSIGHT_JIT_DIR": tmp_path, "JITDUMP_USE_ARCH_TIMESTAMP": "1"})
    dump, _, markers = sorted(tmp_path.glob("jitsight-*/*"))
    now_ns = 300000000000000001 * 125 // 3
    assert struct.unpack_from("<Q", dump.read_bytes(), 48) == (now_ns,)
    assert struct.unpack_from("<16xI12x8x4xIQ", markers.read_bytes()) == (3, 7, now_ns)
    jitsight("check", markers)
