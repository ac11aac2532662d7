"""Damaged and hostile files give a result or a clear error, quickly and in bounded memory."""

import json
import os
import random
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import (
    AS_NOBODY,
    BUILD,
    capped,
    corpus_files,
    count,
    folded,
    jitsight,
    need,
    need_root,
    record,
    report,
    run,
)
from synthetic import CODE, PID, Jitdump, PerfData, own_counts, with_dump

# How many cuts, and as many sets of flipped bytes, each file gets. `make test-damage` asks for 50.
DAMAGES = int(os.environ.get("JITSIGHT_DAMAGES", 2))
CORPUS = [
    parameter
    for folder in ("perf-data", "perf-script", "jitdump", "perf-map", "etl", "cpuprofile", "pprof",
                   "jfr")
    for parameter in corpus_files(folder)
]


def damaged_copies(data, seed, number):
    generator = random.Random(seed)
    for _ in range(number):
        yield data[: generator.randrange(len(data))]
        flipped = bytearray(data)
        # Half of the flips fall in the headers, where each byte steers the reader.
        reach = generator.choice([min(len(data), 600), len(data)])
        for _ in range(generator.choice([1, 5, 50])):
            flipped[generator.randrange(reach)] ^= 1 << generator.randrange(8)
        yield flipped


def assert_survives(path, *command):
    result = jitsight(*command, status=None, timeout=60)
    assert result.returncode in (0, 1), result.stderr
    if result.returncode == 0:
        json.loads(result.stdout)
    else:
        assert result.stdout or f"jitsight: {path}" in result.stderr


@pytest.mark.parametrize("original, samples", CORPUS)
def test_corpus_files_cut_and_flipped(tmp_path, original, samples):
    path = tmp_path / original.name
    is_profile = original.suffix not in (".dump", ".map")
    recording = PerfData(monotonic=False).mapping(1, "//anon").write(tmp_path / "perf.data")
    for data in damaged_copies(original.read_bytes(), original.name, DAMAGES):
        path.write_bytes(data)
        if is_profile:
            assert_survives(path, "report", path, "--json", "--limit", "3", "--event", "all")
        else:
            assert_survives(path, "report", recording, "--json", "--jit", path)
            assert_survives(path, "check", path, "--json")
    path.unlink()


def test_our_recording_cut_and_flipped(tmp_path):
    original = record(tmp_path, BUILD / "toy_jit", *"load 0 code span phase 0 700".split())
    whole = report(original)["samples"]

    def check(numbered):
        path = tmp_path / f"damaged-{numbered[0]}"
        path.write_bytes(numbered[1])
        assert_survives(path, "report", path, "--json")
        result = jitsight("report", path, "--json", status=None)
        if len(numbered[1]) < original.stat().st_size:
            assert result.stderr, "a cut file passed as whole"
        return result.returncode == 0 and json.loads(result.stdout)["samples"]

    with ThreadPoolExecutor(2) as pool:
        counts = list(pool.map(check, enumerate(damaged_copies(original.read_bytes(), 1, 25))))
    assert any(0 < samples < whole for samples in counts)


def test_lengths_at_their_maximum(tmp_path):
    dump = Jitdump().lines(1, CODE, [(0, 1, b"a.toy")]).load(1, "code")
    path = with_dump(tmp_path, dump).sample(2, CODE).write(tmp_path / "perf.data")
    for victim in (path, tmp_path / f"jit-{PID}.dump"):
        sound = victim.read_bytes()
        for offset in range(8, min(len(sound), 450), 8):
            victim.write_bytes(sound[:offset] + b"\xff" * 8 + sound[offset + 8 :])
            result = capped("report", path, "--by", "line", status=None)
            assert result.returncode in (0, 1) and "out of memory" not in result.stderr
        victim.write_bytes(sound)


def test_a_compression_bomb_is_refused(tmp_path):
    recording = PerfData().exec(1, "a")
    frame = run(need("zstd"), "-c", input=recording.records[0] * 500_000, text=False).stdout
    for _ in range(2000):
        recording.add(81, frame)
    error = capped("report", recording.write(tmp_path / "perf.data")).stderr
    assert "unpacks to more than the limit" in error


def test_the_deepest_stack_and_the_longest_name(tmp_path):
    name = "n" * 1_000_000
    recording = with_dump(tmp_path, Jitdump().load(1, name).load(1, "again", CODE + 64))
    path = recording.sample(2, CODE, *[CODE + 70] * 8000).write(tmp_path / "perf.data")
    ((stack, _),) = folded(path)
    assert stack[-1] == name and stack.count("again") == 8000
    assert capped("report", path, "--tree").stdout.count("again") == 8000


def test_a_later_format_is_refused(tmp_path):
    part = b"JITS" + struct.pack("<HBBI", 1, 1, 0, 1) + b"\x7f\0\0\0"
    path = PerfData().add(65, part).write(tmp_path / "later.data")
    assert "use a newer one" in jitsight("report", path, status=1).stderr


def test_parts_of_unknown_kinds_are_skipped(tmp_path):
    part = b"JITS" + struct.pack("<HBBI", 999, 1, 0, 4) + b"new!"
    recording = with_dump(tmp_path, Jitdump().load(1, "code")).add(65, part).sample(2, CODE)
    assert own_counts(report(recording.write(tmp_path / "perf.data"))) == {"code": 1}


def test_root_does_not_trust_what_another_user_planted(tmp_path):
    need_root()
    shared = tmp_path / "shared"
    shared.mkdir(mode=0o1777)
    shared.chmod(0o1777)
    path = with_dump(shared, Jitdump().load(1, "planted")).sample(2, CODE).write(tmp_path / "p")
    dump = shared / f"jit-{PID}.dump"
    os.chown(dump, 65534, 65534)
    assert "belongs to another user" in jitsight("report", path).stderr
    assert own_counts(report(path, "--jit", dump)) == {"planted": 1}
    os.chown(dump.rename(shared / "target"), 0, 0)
    dump.symlink_to("target")
    os.lchown(dump, 65534, 65534)
    assert own_counts(report(path)) == {"[unknown]": 1}


@pytest.mark.parametrize("plant", ["echo 0 7fffffff planted >$map", "ln -s /etc/passwd $map"])
def test_the_recorder_does_not_trust_a_planted_map(tmp_path, plant):
    need_root()
    script = f"""map=/tmp/perf-$$.map; echo $map; {" ".join(AS_NOBODY)} sh -c "{plant}"
        exec {BUILD}/toy_jit place 0 spin 0 100"""
    result = jitsight("record", "sh", "-c", script, cwd=tmp_path)
    os.unlink(result.stdout.strip())
    assert f"{result.stdout.strip()}: " in result.stderr and "so it is not used" in result.stderr
    assert count(report(tmp_path / "jitsight.data"), "planted") == 0
