"""`jitsight check`: each fault is found, at its offset."""
import json
import os
import random
import struct

import pytest

from support import BUILD, jitsight, need, perf_record, run

TOY = BUILD / "toy_jit"
HEADER = struct.pack("<6I2Q", 0x4A695444, 1, 40, 62, 0, 7, 1, 0)


def check(path, status, **options):
    return json.loads(jitsight("check", path, "--json", status=status, **options).stdout)


def check_bytes(path, data, status):
    path.write_bytes(data)
    return check(path, status)


def dump_record(kind, body, time=5):
    return struct.pack("<IIQ", kind, 16 + len(body), time) + body


def load(index, name=b"f\0", code=b"\xc3" * 4, size=4, pid=7, time=5):
    fields = struct.pack("<2I4Q", pid, pid, 0x1000, 0x1000, size, index)
    return dump_record(0, fields + name + code, time)


def debug(line_address, count=1):
    return dump_record(2, struct.pack("<3Q2I", 0x1000, count, line_address, 1, 0) + b"a.js\0")


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """The library's three files."""
    folder = tmp_path_factory.mktemp("written")
    run(TOY, "dir", folder, *"tier 4 Best lines a.toy 3 inline g load 0 f move 0 1 unload 1 "
        "load 0 h instant i span s 0 1".split())
    return {path.suffix: path for path in folder.glob("*/*")}


@pytest.mark.parametrize("suffix, counts", [
    (".dump", {"loads": 2, "moves": 1, "debug records": 2}),
    (".side", {"code records": 2, "unloads": 1}),
    (".bin", {"spans": 1, "instants": 1})])
def test_the_librarys_files_are_valid(written, suffix, counts):
    result = check(written[suffix], 0)
    assert result["ok"] and result["counts"].items() >= {**counts, "notes": 0}.items()
    assert check("-", 0, input=written[suffix].read_bytes(), text=False)["ok"]


@pytest.mark.parametrize("records, words", [
    (load(2)[:-1], "ends inside a record"),
    (struct.pack("<IIQ", 0, 8, 5), "less than its own header"),
    (dump_record(0, b"short"), "shorter than its fields"),
    (load(1), "index 1 is used again"),
    (load(2, name=b"endless"), "name does not end"),
    (load(2, size=2 ** 40), "code size"),
    (load(2, pid=8), "forked child"),
    (load(2, time=0), "time is 0"),
    (debug(0x1000), "no load follows"),
    (debug(0x1000, count=2 ** 60) + load(2), "shorter than its fields"),
    (debug(0x2000) + load(2), "past the end of its code"),
    (dump_record(4, struct.pack("<3Q", 0, 20, 0)), "eh_frame_hdr"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_jitdump_fault_is_found_at_its_offset(tmp_path, records, words):
    sound = HEADER + debug(0x1040) + load(1)
    fault, = check_bytes(tmp_path / "jit-7.dump", sound + records, 1)["faults"]
    assert fault["offset"] == len(sound) and words in fault["text"]


def test_a_header_fault_has_its_offset(tmp_path):
    path = tmp_path / "jit-7.dump"
    fault, = check_bytes(path, HEADER[:32] + struct.pack("<Q", 2), 1)["faults"]
    assert fault == {"offset": 32, "text": "unknown jitdump header flags 0x2"}
    assert f"{path}: offset 0x20: fault: unknown" in jitsight("check", path, status=1).stdout


def test_what_only_perf_minds_is_a_note(tmp_path):
    result = check_bytes(tmp_path / "renamed", HEADER + load(1, code=bytes(8)), 0)
    assert [note["offset"] for note in result["notes"]] == [20, 40]


@pytest.mark.parametrize("name", ["perf-1.map", "renamed"])
def test_a_perf_map(tmp_path, name):
    good = b"\xef\xbb\xbf0x7F00 20 a b\r\n\r\n"
    result = check_bytes(tmp_path / name, good + b"zz 1 c\n7f10\t8\td\n8000 1 cu", 1)
    assert result["format"] == "perf map" and result["counts"]["entries"] == 2
    assert [fault["offset"] for fault in result["faults"]] == [len(good), len(good) + 16]
    assert "line 4: overlaps line 1" in result["notes"][0]["text"]


@pytest.mark.parametrize("name", ["marker-1-2.txt", "renamed"])
def test_a_text_marker_file(tmp_path, name):
    result = check_bytes(tmp_path / name, b"1 2 a\n" + b"2 1 b\n" * 5, 1)
    assert result["format"] == "marker file" and result["counts"]["spans"] == 1
    assert [fault["offset"] for fault in result["faults"]] == [6, 12, 18, 24, 30]


@pytest.mark.parametrize("suffix", [".dump", ".side", ".bin"])
def test_damage_is_reported_and_never_crashes(written, tmp_path, suffix):
    generator, sound = random.Random(1), written[suffix].read_bytes()[:1024]
    verdicts = set()
    for _ in range(25):
        data = bytearray(sound)
        for _ in range(4):
            data[generator.randrange(32, min(len(data), 256))] = generator.choice([0, 1, 255])
        (tmp_path / "damaged").write_bytes(data)
        result = jitsight("check", tmp_path / "damaged", "--json", status=None)
        assert result.returncode == bool(json.loads(result.stdout)["faults"])
        verdicts.add(result.returncode)
    assert 1 in verdicts


def test_unnamed_samples_are_explained(tmp_path):
    need("perf")
    recording = perf_record(tmp_path, TOY, *"dir . load 0 f spin 0 50 place 1 spin 1 50".split())
    result = check(recording, 1)
    cause = result["quality"]["name_faults"][0]
    assert cause["code"] == "no-jit-record" and 0.3 < cause["samples"] / result["samples"] < 0.7
    assert cause["remedy"] in jitsight("check", recording, status=1).stdout
    assert not result["ok"]


def test_an_unknown_file_is_an_error(tmp_path):
    (tmp_path / "notes").write_text("hello\n")
    assert "notes" in jitsight("check", tmp_path / "notes", status=1).stderr
    os.mkfifo(tmp_path / "pipe")
    assert "pipe" in jitsight("check", tmp_path / "pipe", status=1).stderr
