"""Each stated limit holds, and below the limits no command grows faster than its input."""
import json
import lzma
import os
import re
import struct

import pytest

import shapes
from etl import BUFFER_BYTES, Trace, metadata
from support import JITSIGHT, capped, compile_c, folded, run
from synthetic import CODE, PID, Jitdump, PerfData, own_counts, with_dump

MEGABYTE = 1 << 20


# At these sizes, work by the square would pass the cap.
@pytest.mark.parametrize("shape, size, command", [
    (shapes.files_of_one_name, 20_000, "diff FILE"),
    (shapes.minified_line, 60_000, "diff FILE"),
    (shapes.compilations, 50_000, "view -o -"),
    (shapes.processes, 30_000, "view -o -"),
    (shapes.long_name, 30_000, "heatmap -f svg"),
    (shapes.long_name, 30_000, "view -o - --source /"),
    (shapes.long_lines, 6_000, "report"),
    (shapes.endless_symbols, 10, "report"),
    (shapes.markers, 20_000, "markers --json"),
    (shapes.threads, 10_000, "export -f firefox"),
    (shapes.execs, 60_000, "report"),
    (shapes.deep_inlining, 20_000, "report --tree"),
], ids=lambda value: getattr(value, "__name__", str(value)))
def test_extreme_shapes_fit_the_caps(tmp_path, shape, size, command):
    path = shape(tmp_path, size)
    name, *flags = (path if word == "FILE" else word for word in command.split())
    assert capped(name, path, *flags).stdout


def test_a_long_name_in_every_frame_is_not_kept_for_each(tmp_path):
    recording = with_dump(tmp_path, Jitdump().load(1, "n" * MEGABYTE))
    path = recording.sample(2, *[CODE + 1] * 2000).write(tmp_path / "perf.data")
    assert capped("report", path, "--tree").stdout.count("nnn…") == 2000
    capped("export", path, "-f", "folded", "-o", "/dev/null")


def name_in_a_map(folder, name):
    (folder / f"perf-{PID}.map").write_text(f"{CODE:x} 10 {name}\n")
    return PerfData().mapping(1, "//anon").sample(2, CODE).write(folder / "perf.data")


@pytest.mark.parametrize("make", [
    lambda folder, name: shapes.of_names(folder, [name]),
    name_in_a_map,
    lambda folder, name: shapes.of_text(folder, f"main;{name} 1\n"),
    lambda folder, name: shapes.of_text(folder, f"{shapes.HEADER}\n\t1000 {name} (/a)\n"),
], ids=["jitdump", "map", "folded", "script"])
def test_a_name_ends_at_a_megabyte(tmp_path, make):
    name, = own_counts(json.loads(capped("report", make(tmp_path, "n" * 3 * MEGABYTE),
                                         "--json").stdout))
    assert set(name) == {"n"} and MEGABYTE <= len(name) < 1.1 * MEGABYTE


def test_a_marker_line_past_a_megabyte_is_refused(tmp_path):
    path = tmp_path / "marker-1.txt"
    path.write_text(f"1 2 {'n' * 2 * MEGABYTE}\n1 2 short\n")
    said = capped("check", path, status=1).stdout
    assert "line 1: it is too long" in said and "spans: 1" in said


def deep_trace(folder, depth):
    trace = Trace()
    trace.process("app.exe")
    trace.image("\\app.exe", 0x1000)
    trace.sample(10, 0x1000)
    for first in range(0, depth, 400):
        trace.stack(10, *range(0x1000 + first, 0x1000 + first + 400))
    return trace.write(folder / "deep.etl")


@pytest.mark.parametrize("make, kept", [
    (shapes.deep_stack, 7800),
    (lambda folder, depth: shapes.of_text(folder, shapes.HEADER + "\n\t1000 f (/a)" * depth + "\n"),
     7800),
    (deep_trace, 3900),
], ids=["folded", "script", "etl"])
def test_a_stack_past_the_limit_is_marked_as_cut_and_can_be_packed(tmp_path, make, kept):
    path = make(tmp_path, 20_000)
    capped("pack", path, "-o", tmp_path / "packed")
    for each in path, tmp_path / "packed":
        (stack, _), = folded(each)
        assert stack[0] == "[truncated]" and kept < len(stack) < 8000


def test_a_trace_that_unpacks_without_end_is_refused(tmp_path):
    path = Trace().write(tmp_path / "bomb.etl")
    event = struct.pack("<H2sHBBQ", 2, b"\x11\xc0", 16, 0, 99, 1)
    size = 64 * 1024
    # 16 literals, then one match that repeats them.
    packed = struct.pack("<I16sHBBH", 1 << 15, event, 15 << 3 | 7, 15, 255, size - 16 - 3)
    buffer = struct.pack("<I44xIH18x", 72 + len(packed), 72 + size, 0x40) + packed
    path.write_bytes(path.read_bytes()[:BUFFER_BYTES] + buffer * 5000)
    said = capped("report", path).stderr
    assert "unpacks to more than the limit" in said and "damaged" not in said


def test_structs_nested_past_the_limit_end_a_markers_fields(tmp_path):
    trace = Trace()
    fields = [("first", 4), *[("s", 0x80 | 24, 1)] * 500, ("last", 4)]
    trace.logged("11111111-2222-3333-4444-555555555555", 10, metadata("Deep", *fields), b"\1\2")
    result = capped("markers", trace.write(tmp_path / "a.etl"))
    assert "Deep" in result.stdout and "cannot decode" in result.stderr


def with_source_map(folder, count=1, line="f()"):
    (folder / "a.js").write_text(f"\n{line}\n//# sourceMappingURL=a.js.map\n")
    return shapes.of_names(folder, [f"JS:*f{i} {folder}/a.js:2:{len(line) - i}"
                                    for i in range(count)])


@pytest.mark.parametrize("text, words", [
    ('{"sections":[' * 100_000, "nesting past the limit"),
    (json.dumps({"sourceRoot": "r" * MEGABYTE, "sources": list(map(str, range(10_000))),
                 "mappings": ""}), "longer than any path"),
    (None, "larger than the limit"),
], ids=["nesting", "root", "size"])
def test_a_source_map_past_a_limit_is_not_used(tmp_path, text, words):
    with open(tmp_path / "a.js.map", "w") as file:
        file.write(text) if text else file.truncate(1 << 32)
    result = capped("report", with_source_map(tmp_path))
    assert words in result.stderr and "a.js:2" in result.stdout


def test_many_functions_in_one_segment_of_a_source_map(tmp_path):
    (tmp_path / "a.js.map").write_text('{"sources": ["a.ts"], "mappings": ";AAAA"}')
    assert "a.ts:1" in capped("report", with_source_map(tmp_path, 5000, "x" * MEGABYTE)).stdout


def test_a_binary_whose_sections_unpack_without_end_keeps_its_symbols(tmp_path):
    (tmp_path / "a.c").write_text("int main(void) { return 0; }")
    binary = compile_c(tmp_path / "a.c", tmp_path / "a", "-gz=zlib")
    data = bytearray(binary.read_bytes())
    sections = run("readelf", "-SW", binary).stdout.splitlines()
    rows = (line.split("]")[-1].split() for line in sections)
    offset, = (int(row[3], 16) for row in rows if row[:1] == [".debug_info"])
    struct.pack_into("<Q", data, offset + 8, 1 << 40)
    binary.write_bytes(data)
    main, = (int(line[:16], 16) for line in run("nm", binary).stdout.splitlines()
             if line.endswith(" main"))
    path = PerfData().mapping(1, binary).sample(2, CODE + main).write(tmp_path / "perf.data")
    result = capped("report", path, "--json")
    assert own_counts(json.loads(result.stdout)) == {"main": 1}
    assert f"{binary}: section .debug_info: is damaged or unpacks to more" in result.stderr


def test_mini_debug_info_that_unpacks_without_end_is_refused(tmp_path):
    (tmp_path / "a.c").write_text("int main(void) { return 0; }")
    binary = compile_c(tmp_path / "a.c", tmp_path / "a")
    (tmp_path / "mini").write_bytes(lzma.compress(bytes(260 * MEGABYTE), preset=0))
    run("objcopy", "--strip-all", "--add-section=.gnu_debugdata=mini", binary, cwd=tmp_path)
    path = PerfData().mapping(1, binary).sample(2, CODE + 0x1100).write(tmp_path / "perf.data")
    assert "section .gnu_debugdata: is damaged or unpacks to more" in capped("report", path).stderr


SHRINKER = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <unistd.h>
void *mmap64(void *at, size_t size, int access, int flags, int fd, off64_t offset) {
    __typeof__(mmap64) *next = dlsym(RTLD_NEXT, "mmap64");
    void *mapping = next(at, size, access, flags, fd, offset);
    return fd < 0 || !truncate("perf.data", 4096) ? mapping : NULL;
}
"""


@pytest.mark.unsanitized
def test_an_input_that_shrinks_while_it_is_read_is_an_error(tmp_path):
    recording = PerfData().mapping(1, "//anon")
    for ms in range(2, 1000):
        recording.sample(ms, CODE)
    path = recording.write(tmp_path / "perf.data")
    run("gcc", "-xc", "-", "-shared", "-fPIC", "-o", "shrink.so", input=SHRINKER, cwd=tmp_path)
    result = run(JITSIGHT, "report", status=1, cwd=tmp_path,
                 env={**os.environ, "LD_PRELOAD": "./shrink.so"})
    assert re.search(f"{path}: offset 0x10..: the file was cut short", result.stderr)


def test_a_map_with_carriage_returns_alone_says_so(tmp_path):
    (tmp_path / f"perf-{PID}.map").write_bytes(b"1000 10 a\r2000 10 b\r")
    path = PerfData().mapping(1, "//anon").sample(2, CODE).write(tmp_path / "perf.data")
    assert "line 1: lines end in a carriage return alone" in capped("report", path).stderr
