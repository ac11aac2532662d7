"""Windows traces as input: samples, stacks, processes, images and methods."""
import gzip
import json
import random
import re
import struct

import pytest

from etl import BUFFER_BYTES, CLR_RUNDOWN, PID, TID, Trace, corpus_trace, wide
from support import BUILD, JITSIGHT, corpus_files, count, folded, jitsight, report, run

APP, CODE = 0x400000, 0x900000
LOAD, UNLOAD = (3, 10), (20, 2)


def selves(result, key="function"):
    return {row[key]: row["self"] for row in result["rows"] if row["self"]}


def app_trace(**options):
    trace = Trace(**options)
    trace.process("app.exe")
    trace.image(r"\Device\HarddiskVolume2\app.exe", APP)
    trace.image(r"\SystemRoot\nt.exe", trace.kernel_base, pid=0)
    return trace


@pytest.fixture
def path(tmp_path):
    return tmp_path / "trace.etl"


@pytest.fixture
def dotnet():
    return corpus_trace("perfview-net.4.5.2.x64")


@pytest.mark.parametrize("trace, samples", corpus_files("etl"))
def test_every_trace_of_the_corpus_opens_with_the_manifests_count(trace, samples):
    result = jitsight("report", trace, "--json")
    assert (json.loads(result.stdout)["samples"], result.stderr) == (samples, "")


def test_dotnet_trace_has_managed_names_and_whole_stacks(dotnet):
    result = report(dotnet)
    top = result["rows"][0]
    assert (top["function"], top["self"]) == ("GetDatePart", 1856)
    assert top["source"] == "instance int32 [mscorlib] System.DateTime::GetDatePart(int32)"
    assert count(result, "Main", "total") > 4000
    assert result["quality"]["whole_stacks"] > 0.9 * result["samples"]
    assert count(result, "hal.dll+0x17313") == 310
    assert selves(report(dotnet, "--by", "library"), "library")["[unknown]"] == 134
    assert report(dotnet, "--event", "idle")["samples"] == 73208
    assert report(dotnet, "--event", "all")["samples"] == 79528


def test_dotnet_trace_reads_the_same_when_packed(dotnet, tmp_path):
    jitsight("pack", dotnet, "-o", tmp_path / "packed.data")
    assert sorted(folded(tmp_path / "packed.data")) == sorted(folded(dotnet))
    assert report(tmp_path / "packed.data")["quality"] == report(dotnet)["quality"]


def test_dotnet_trace_as_a_firefox_export(dotnet, tmp_path):
    jitsight("export", dotnet, "-f", "firefox", "-o", tmp_path / "out.json.gz")
    text = gzip.decompress((tmp_path / "out.json.gz").read_bytes()).decode()
    profile = json.loads(text)
    assert sum(thread["samples"]["length"] for thread in profile["threads"]) == 6320
    assert "GetDatePart" in text
    assert ("ntdll.pdb", "6048FDB62DCD41C18835594844CE71432") in {
        (lib["debugName"], lib["breakpadId"]) for lib in profile["libs"]}


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("pointer", [4, 8])
def test_stacks_join_their_samples_wherever_they_lie(path, pointer, compressed):
    trace = app_trace(pointer=pointer, compressed=compressed)
    kernel = trace.kernel_base
    trace.stack(100, APP + 1, APP + 0x20)  # before its sample
    trace.stack(150, APP + 2, APP + 0x99)  # of another event
    trace.new_buffer()
    trace.sample(100, APP + 1)
    for time in (200, 210):
        trace.sample(time, kernel + 3)
        trace.stack(time, kernel + 3, kernel + 0x40)
    trace.stack(200, APP + 5, APP + 0x20, walked=220)  # on leaving the kernel, for both
    trace.sample(300, kernel + 6)
    trace.stack(300, kernel + 6, APP + 7)  # both parts in one
    trace.sample(400, APP + 8)
    trace.stack(400, APP + 8, APP + 0x30)
    trace.stack(400, APP + 0x20)  # goes on
    trace.sample(500, APP + 9)
    assert dict(folded(trace.write(path))) == {
        ("app.exe+0x20", "app.exe+0x1"): 1,
        ("app.exe+0x20", "app.exe+0x5", "nt.exe+0x40", "nt.exe+0x3"): 2,
        ("app.exe+0x7", "nt.exe+0x6"): 1,
        ("app.exe+0x20", "app.exe+0x30", "app.exe+0x8"): 1,
        ("app.exe+0x9",): 1}
    result = report(path, "--by", "tier")
    assert selves(result, "tier") == {"kernel": 3, "native": 3}
    assert report(path)["quality"]["unnamed"] == 6


@pytest.mark.parametrize("pointer", [4, 8])
def test_a_key_takes_the_first_definition_after_its_use(path, pointer):
    trace = app_trace(pointer=pointer)
    trace.define(900, 77, APP + 2, APP + 0x20)
    trace.define(50, 77, APP + 3, APP + 0x30)
    trace.define(250, 77, APP + 1, APP + 0x10)
    for time, ip in [(100, 1), (200, 1), (300, 2), (1000, 4)]:
        trace.sample(time, APP + ip)
        trace.stack(time, 77, type_=38)
    assert dict(folded(trace.write(path))) == {
        ("app.exe+0x10", "app.exe+0x1"): 2, ("app.exe+0x20", "app.exe+0x2"): 1, ("app.exe+0x4",): 1}


def test_a_lost_definition_does_not_lend_the_next_ones_callers(path):
    trace = app_trace()
    trace.lost = 1
    trace.sample(100, APP + 1)
    trace.stack(100, 77, type_=38)
    trace.define(900, 77, APP + 2, APP + 0x20)
    assert folded(trace.write(path)) == [(("app.exe+0x1",), 1)]
    assert "Windows lost 1 events" in jitsight("report", path).stdout


def test_idle_samples_are_an_event_of_their_own(path):
    trace = app_trace()
    for time, flags in enumerate([0, 0, 0, 1, 2]):
        trace.sample(100 + time, trace.kernel_base + flags, tid=0, flags=flags)
    assert selves(report(trace.write(path))) == {"nt.exe+0x1": 1, "nt.exe+0x2": 1}
    assert selves(report(path, "--event", "idle")) == {"nt.exe+0x0": 3}


def test_reused_ids_and_addresses_follow_time(path):
    trace = app_trace()
    trace.image(r"\a.dll", CODE, time=200, event=UNLOAD)  # never seen to load
    trace.image(r"\b.dll", CODE, time=400, event=LOAD)
    trace.kernel(5, 72, 10, struct.pack("<II", PID, TID) + wide("wörker"))
    trace.process("next.exe", time=600, type_=1)
    trace.image(r"\c.dll", CODE, time=900, event=(20, 4))
    trace.process("other.exe", time=1000, pid=200, type_=1)
    for time in (100, 300, 500, 700, 1100):
        trace.sample(time, CODE)
    assert selves(report(trace.write(path), "--pid", PID), "library") == {
        r"\a.dll": 1, "[jit]": 1, r"\b.dll": 1, r"\c.dll": 1}
    assert report(path, "--pid", 200)["samples"] == 1
    assert report(path, "--thread", "wörker")["samples"] == 3


@pytest.mark.parametrize("pointer", [4, 8])
def test_clr_methods_live_from_load_to_unload(path, pointer):
    trace = app_trace(pointer=pointer)
    trace.clr_method(9000, CODE + 0x10, "Last", provider=CLR_RUNDOWN, id_=144, flags=8 | 4 << 7)
    trace.clr_method(9000, CODE + 0x1000, "Old", provider=CLR_RUNDOWN, id_=144, flags=0)
    trace.clr_method(1000, CODE, "First", flags=8 | 3 << 7)
    trace.clr_method(2000, CODE, "First", id_=144)
    trace.modern(CLR_RUNDOWN, 154, 9000, struct.pack("<Q16x", 7) + wide(r"C:\x\App.dll"))
    for time, address in [(1500, CODE + 0x20), (2500, CODE + 0x20), (10, CODE + 0x1000)]:
        trace.sample(time, address)
    rows = report(trace.write(path), "--by", "function,tier")["rows"]
    assert {row["source"]: row["tier"] for row in rows} == {
        "void [App] App.Program::First(int32)": "baseline",
        "void [App] App.Program::Last(int32)": "optimized",
        "void [App] App.Program::Old(int32)": "mid"}


@pytest.mark.parametrize("pointer", [4, 8])
def test_jscript_methods_of_v8(path, pointer):
    trace = app_trace(pointer=pointer)
    trace.script(10, 5, "file:///C:/a.js")
    trace.script(10, 5, "file:///C:/other_isolate.js", context=2)
    trace.js_method(100, CODE, "plain😀", source=5, line=7)
    trace.js_method(300, CODE, r"JS:*get hot C:\my app\b.js:3:9")
    trace.js_method(900, CODE + 0x1000, "Builtin:Add", id_=5, line=2**32 - 1)
    for time, address in [(200, CODE), (400, CODE), (50, CODE + 0x1000)]:
        trace.sample(time, address)
    rows = report(trace.write(path), "--by", "function,tier")["rows"]
    assert {row["function"]: (row.get("source"), row["tier"]) for row in rows} == {
        "plain😀": (r"C:\a.js:7", "jit"), "get hot": (r"C:\my app\b.js:3", "optimized"),
        "Builtins_Add": (None, "stub")}


def test_jscript_methods_of_spidermonkey(path):
    trace = app_trace()
    trace.image(r"\Firefox\xul.dll", 0x700000)
    trace.js_method(100, CODE, "Ion: hot (https://a/b.js:4:2)")
    trace.sample(200, CODE)
    row, = report(trace.write(path), "--by", "function,tier")["rows"]
    assert (row["function"], row["source"], row["tier"]) == ("hot", "https://a/b.js:4", "optimized")


def three_buffers(path, **options):
    """Their samples are 1, 2 and 4. Returns the file's bytes and where each buffer starts."""
    trace = app_trace(**options)
    for number in (1, 2, 4):
        trace.new_buffer()
        for time in range(number):
            trace.sample(100 * number + time, APP)
    data, offsets = bytearray(trace.write(path).read_bytes()), [0]
    while offsets[-1] < len(data):
        offsets.append(offsets[-1] + struct.unpack_from("<I", data, offsets[-1])[0])
    return data, offsets[2:5]


def samples_and_offsets(path, data):
    path.write_bytes(data)
    result = jitsight("report", path, "--json")
    offsets = re.findall(r"trace\.etl: offset (0x[0-9a-f]+)", result.stderr)
    return json.loads(result.stdout)["samples"], [int(offset, 16) for offset in offsets]


@pytest.mark.parametrize("compressed", [False, True])
def test_a_cut_trace_gives_what_was_whole(path, compressed):
    data, (_, _, last) = three_buffers(path, compressed=compressed)
    assert samples_and_offsets(path, data[:last]) == (3, [last])
    assert samples_and_offsets(path, data[:last + 30]) == (3, [last])
    assert samples_and_offsets(path, data[:last + 72 + 80]) == (5, [last])
    path.write_bytes(data[:200])
    assert "offset 0x48: the trace's header is cut" in jitsight("report", path, status=1).stderr


@pytest.mark.parametrize("compressed", [False, True])
def test_damage_costs_only_its_buffer(path, compressed):
    data, (_, middle, _) = three_buffers(path, compressed=compressed)

    def with_bytes(offset, new):
        return data[:offset] + new + data[offset + len(new):]
    assert samples_and_offsets(path, with_bytes(middle, bytes(4))) == (5, [middle])
    too_large = struct.pack("<I", BUFFER_BYTES + 1000)
    assert samples_and_offsets(path, with_bytes(middle, too_large)) == (7, [middle])
    if compressed:
        assert samples_and_offsets(path, with_bytes(middle + 72, b"\xff" * 4)) == (5, [middle])
    else:
        second = middle + 72 + 32
        assert samples_and_offsets(path, with_bytes(second, bytes(8))) == (6, [second])
    assert samples_and_offsets(path, data + bytes(10000)) == (7, [])


@pytest.mark.parametrize("trace, samples", corpus_files("etl"))
def test_seeded_cuts_and_flips_of_the_corpus(trace, samples, path):
    whole, chance = trace.read_bytes(), random.Random(trace.name)
    for _ in range(3):
        found, offsets = samples_and_offsets(path, whole[:chance.randrange(1024, len(whole))])
        assert found <= samples and offsets
        data = bytearray(whole[:1 << 20])
        used = [at for at in chance.choices(range(512, len(data)), k=20000) if 0 < data[at] < 255]
        for at in used[:1 + len(data) // 5000]:
            data[at] ^= 1 << chance.randrange(8)
        path.write_bytes(data)
        jitsight("markers", path)


@pytest.mark.unsanitized
def test_memory_does_not_follow_the_stacks_of_other_events(path):
    trace = app_trace()
    trace.sample(1, APP)
    trace.new_buffer()
    for time in range(2, 6):
        trace.stack(time, *range(APP + time, APP + time + 100))
    data = trace.write(path).read_bytes()
    path.write_bytes(data + data[-BUFFER_BYTES:] * 25000)
    result = run("python3", "-c", "import resource as r, subprocess as s, sys; s.run(sys.argv[1:]);"
                 "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)", JITSIGHT, "report", path)
    assert "1 sample" in result.stdout and int(result.stdout.split()[-1]) < 40 * 1024


def test_a_compressed_trace_reads_like_a_plain_one(tmp_path):
    for kind in ("plain", "compressed"):
        (tmp_path / kind).write_bytes(run(BUILD / "make_trace", kind, 1, text=False).stdout)
    plain = report(tmp_path / "plain")
    assert plain["samples"] > 1000 and plain["rows"] == report(tmp_path / "compressed")["rows"]
