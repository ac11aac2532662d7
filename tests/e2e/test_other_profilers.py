"""The files of other profilers: .cpuprofile, pprof and JFR."""
import gzip
import json
import random
import re
import struct
from collections import Counter

import pytest

from foreign import (Jfr, Pprof, builtin, cpuprofile, field, jfr_values, node, small_cpuprofile,
                     small_jfr, small_pprof)
from support import (PROGRAMS, WORKLOADS, capped, compile_c, conda_prefix, corpus_files, count,
                     folded, jitsight, need, record, report, run)

SMALL = {"cpuprofile": json.dumps(small_cpuprofile()).encode(), "pprof": small_pprof().data(),
         "jfr": small_jfr().data()}


@pytest.fixture
def write(tmp_path):
    def write(content, name="input"):
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        (tmp_path / name).write_bytes(data)
        return tmp_path / name
    return write


def rows(path, *flags):
    return report(path, "--limit", "0", *flags)["rows"]


def assert_shares(result, own, total=None):
    """Of weights by name. Namesakes' totals overlap, so those are not compared."""
    namesakes = Counter(row["function"] for row in result["rows"])
    for column, weights in ("self_percent", own), ("total_percent", total):
        ours = Counter()
        for row in result["rows"]:
            ours[row["function"]] += row[column]
        for name in {*ours, *weights} if weights else ():
            if weights is own or namesakes[name] <= 1:
                expected = 100 * weights.get(name, 0) / sum(own.values())
                assert ours[name] == pytest.approx(expected, abs=0.001), name


def activities(path, *flags):
    return {row["activity"]: row["self"] for row in rows(path, "--by", "activity", *flags)}


def matched(before, after):
    """The functions that `diff` finds on both sides."""
    result = json.loads(jitsight("diff", before, after, "--total", "--json").stdout)
    assert not any(row["tier_changed"] for row in result["rows"]
                   if (row["b"] or {}).get("tier") == "jit")
    return {row["function"] for row in result["rows"] if row["a"] and row["b"]}


@pytest.mark.parametrize("kind", SMALL)
def test_every_command_reads_it_packed_or_not(write, kind):
    plain, packed = write(SMALL[kind]), write(gzip.compress(SMALL[kind]), "packed")
    assert report(plain) == report(packed) and report(plain)["samples"] == 4
    piped = jitsight("report", "-", "--json", input=packed.read_bytes(), text=False)
    assert json.loads(piped.stdout) == report(plain)
    for command in "annotate", "tiers", "markers", "bytecodes", "check":
        assert "4 samples" in jitsight(command, packed).stdout
    jitsight("view", packed, "-o", plain.with_name("page.html"))
    for name in "folded", "firefox", "speedscope", "pprof", "cpuprofile", "svg":
        jitsight("export", packed, "-f", name, "-o", plain.with_name(name))
    refused = jitsight("export", packed, "-o", plain.with_name("a.data"), status=1)
    assert "addresses" in refused.stderr
    if kind != "pprof":
        assert "have no addresses" in jitsight("heatmap", packed, status=1).stderr


def test_merge_keeps_all_that_each_says(write, tmp_path):
    heap = Pprof("alloc_space/bytes")
    heap.sample([heap.location("make")], 4096)
    paths = [write(data, kind) for kind, data in {**SMALL, "heap": heap.data()}.items()]
    for path in paths:
        merged = tmp_path / "twice.data"
        jitsight("merge", path, write(path.read_bytes(), "copy"), "-o", merged)
        for keys in "function,tier", "line", "activity":
            once = rows(path, "--by", keys)
            assert rows(merged, "--by", keys) == [
                {key: 2 * value if re.fullmatch("(self|total)(_weight)?", key) else value
                 for key, value in row.items()} for row in once]
        assert report(merged)["unit"] == report(path)["unit"]
        assert bool(report(merged)["duration_ns"]) == bool(report(path)["duration_ns"])
        assert ("stacks whole" in jitsight("report", merged).stdout) == (path.name == "jfr")
        assert all(row["thread"] for row in rows(merged, "--by", "thread"))
    jitsight("merge", *paths, "-o", tmp_path / "all.data")
    assert report(tmp_path / "all.data", "--event", "alloc_space")["unit"] == "bytes"
    assert report(tmp_path / "all.data", "--event", "cpu")["samples"] == 8


def test_merge_adds_up_only_like_units(write, tmp_path):
    counted, out = write(SMALL["pprof"]), tmp_path / "out.data"
    jitsight("merge", write(b"a;b 5\n", "folded"), counted, "-o", out)
    assert report(out, "--event", "samples")["samples"] == 9
    weighed = Pprof("samples/bytes")
    weighed.sample([weighed.location("make")], 4096)
    refused = jitsight("merge", counted, write(weighed.data(), "bytes"), "-o", out, status=1)
    assert "the unit of its samples is bytes" in refused.stderr


@pytest.mark.parametrize("kind", SMALL)
def test_a_cut_file_is_never_taken_for_whole(write, kind):
    for data in SMALL[kind], gzip.compress(SMALL[kind]):
        for size in random.Random(1).sample(range(1, len(data)), 12):
            result = jitsight("report", write(data[:size]), "--json", status=None)
            assert "input: " in result.stderr
            assert result.returncode == 1 or json.loads(result.stdout)["quality"]["damaged"]


def test_gzip_of_several_members_of_damage_and_of_no_profile(write):
    assert report(write(gzip.compress(b"a;b 1\n") + gzip.compress(b"a;c 2\n")))["samples"] == 3
    flipped = bytearray(gzip.compress(SMALL["pprof"]))
    flipped[-6] ^= 1
    assert "damaged gzip data" in jitsight("report", write(bytes(flipped)), status=1).stderr
    gigabyte_of_zeros = gzip.compress(bytes(50_000_000), 1) * 20
    assert "not a profile" in capped("report", write(gigabyte_of_zeros), status=1).stderr


# .cpuprofile


def assert_same_as_its_json(path):
    """Returns the report."""
    profile = json.loads(path.read_text())
    nodes = profile.get("nodes") or [profile["head"]]
    for one in nodes:
        nodes += [child for child in one.get("children", []) if isinstance(child, dict)]
    names = {one["id"]: one.get("callFrame", one)["functionName"] or "(anonymous)" for one in nodes}
    result, ours = report(path), Counter()
    for row in result["rows"]:
        ours[row["function"].replace("RegExp:", "RegExp: ")] += row["self"]
    assert +ours == Counter(map(names.get, profile["samples"]))
    return result


@pytest.mark.parametrize("path, samples", corpus_files("cpuprofile"))
def test_corpus_cpuprofiles(path, samples):
    assert assert_same_as_its_json(path)["samples"] == samples


def test_a_sample_lasts_until_the_next_and_ticks_give_lines(write):
    path = write({**small_cpuprofile(), "timeDeltas": [500, 1000, 1000, 7000]})
    assert_shares(report(path), {"work": 1 + 1 + 3, "(idle)": 7})
    lines = {row["line"]: row["self"] for row in rows(path, "--by", "line")
             if row["function"] == "work"}
    assert lines == {"/app.js:5": 2, "/app.js:6": 1}
    assert [row["source"] for row in rows(path) if row["function"] == "work"] == ["/app.js:4"]


def test_what_is_no_function_has_an_activity(write):
    names = ["(garbage collector)", "(idle)", "(program)"]
    nodes = [builtin(1, "(root)", 2, 3, 4, 5),
             *(builtin(n, name) for n, name in enumerate(names, 2)),
             node(5, "main", 6, 7), builtin(6, "readFileUtf8"),
             node(7, "compile", url="node:internal/modules/cjs/loader")]
    path = write(cpuprofile(nodes, [2, 3, 3, 4, 5, 5, 5, 6, 7]))
    assert activities(path) == {"gc": 1, "blocked": 2, "native": 2, "program": 3, "loading": 1}
    assert count(report(path, "--no-native"), "main") == 4


def test_layouts_and_spellings_agree(write):
    new = small_cpuprofile()
    by_id = {one["id"]: one for one in new["nodes"]}

    def nested(one):
        frame = one["callFrame"]
        return {**one, **frame, "callFrame": None, "lineNumber": frame["lineNumber"] + 1,
                "columnNumber": frame["columnNumber"] + 1,
                "children": [nested(by_id[child]) for child in one["children"]]}

    old = {"head": nested(by_id[1]), "startTime": 0.005, "endTime": 0.01, "samples": new["samples"],
           "timestamps": [6000, 7000, 8000, 9000]}
    parents = {child: one["id"] for one in new["nodes"] for child in one["children"]}
    linked = [{**one, "children": None, "parent": parents.get(one["id"])} for one in new["nodes"]]
    saved = b"\xef\xbb\xbf" + json.dumps(new, indent=2, sort_keys=True).encode()
    expected = report(write(new), "--by", "function,line")
    saved = saved.replace(b"\n", b"\r\n")
    for other in old, {**new, "nodes": linked[::-1]}, {"profile": new}, saved:
        assert report(write(other), "--by", "function,line") == expected
    assert folded(write({"nodes": new["nodes"]})) == [(("main", "work"), 3)]


@pytest.mark.parametrize("seed", range(5))
def test_any_tree_gives_its_stacks(write, seed):
    chance = random.Random(seed)
    nodes, stacks = [builtin(1, "(root)")], {1: ()}
    for number in chance.sample(range(2, 10**9), 200):
        parent, name = chance.choice(nodes), chance.choice("abcdef")
        parent["children"].append(number)
        nodes.append(node(number, name))
        stacks[number] = (*stacks[parent["id"]], name)
    samples = [one["id"] for one in chance.choices(nodes[1:], k=500)]
    chance.shuffle(nodes)
    assert dict(folded(write(cpuprofile(nodes, samples)))) == Counter(map(stacks.get, samples))


@pytest.mark.parametrize("content, cause", [
    (cpuprofile([node(1, "a", 2), node(2, "b", 1)], [1]), "offset 0x.*its own ancestor"),
    (cpuprofile([node(1, "a", 3), node(2, "b", 3), node(3, "c")], [3]), "node 3 has two parents"),
    (cpuprofile([node(1, "a"), node(1, "b")], [1]), "a second node has the id 1"),
    (cpuprofile([node(1, "a")], ["1"]), "offset 0x.*not of the type"),
    ({"samples": [1]}, "lacks a .cpuprofile's nodes"),
    ({"traceEvents": []}, "a trace of events"),
    ({"head": {"selfSize": 0}}, "a heap profile"),
    (b'{"nodes": [}', "offset 0xc: bad JSON"),
    (b'{"nodes": [], "x": ' + b"[" * 20000, "nested more than 16,384 deep"),
    (b'{"nodes": [], "x": "' + b"a" * (20 << 20), "limit of 16 MB"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_bad_cpuprofiles(write, content, cause):
    assert re.search(f"input: .*{cause}", capped("report", write(content), status=1).stderr)


def test_samples_of_missing_nodes_are_damage(write):
    result = report(write(cpuprofile([node(1, "a")], [1, 9, 1])))
    assert result["samples"] == 2 and result["quality"]["damaged"]


@pytest.mark.unsanitized
@pytest.mark.parametrize("script", ["hot.js", "hot_wasm.js"])
def test_nodes_own_profile_matches_a_recording(tmp_path, script):
    command = [WORKLOADS / script, "0.7"]
    run(need("node"), "--cpu-prof", "--cpu-prof-name=own", *command, cwd=tmp_path)
    result = assert_same_as_its_json(tmp_path / "own")
    assert count(result, "hot_alpha") > count(result, "hot_beta") > 0
    recording = record(tmp_path, "node", *command)
    assert matched(recording, tmp_path / "own") >= {"hot_alpha", "hot_beta"}


def test_source_maps_apply(write):
    script = write(b"function f(){}\n//# sourceMappingURL=app.js.map\n", "app.js")
    write({"version": 3, "sources": ["app.ts"], "names": [], "mappings": "AAIA"}, "app.js.map")
    function = node(1, "f", url=script.as_uri())
    function["callFrame"]["columnNumber"] = 10
    assert rows(write(cpuprofile([function], [1])))[0]["source"] == f"{script.parent}/app.ts:5"


@pytest.mark.runtimes
@pytest.mark.parametrize("runtime", ["deno", "bun"])
def test_other_javascript_runtimes(tmp_path, runtime):
    script = tmp_path / "hot.mjs"
    lines = (WORKLOADS / "hot.js").read_text().splitlines()
    script.write_text("\n".join(line for line in lines if "require(" not in line))
    run(conda_prefix(runtime) / "bin" / runtime, "run", "--cpu-prof", "--cpu-prof-name=own", script,
        cwd=tmp_path)
    result = report(tmp_path / "own")
    assert result["samples"] == len(json.loads((tmp_path / "own").read_text())["samples"])
    alphas = [row for row in result["rows"] if row["function"] == "hot_alpha"]
    assert len(alphas) == 1 and alphas[0]["source"].startswith(str(script))
    assert count(result, "outer_driver", "total") > 0.8 * result["samples"]


# pprof


def pprof(path, *flags):
    return run(need("go"), "tool", "pprof", "-symbolize=none", *flags, path).stdout


def assert_same_as_pprof(path):
    """Returns the sample types."""
    types = re.search(r"^Samples:\n(.*)", pprof(path, "-raw"), re.M)[1].replace("[dflt]", "")
    types = [word.split("/") for word in types.split()]
    for name, unit in types:
        result = report(path, "--event", name)
        assert result["unit"] == unit
        if any(f"negative {name} " in note for note in result["quality"]["notes"]):
            continue
        top = pprof(path, "-top", "-nodefraction=0", "-nodecount=0", f"-sample_index={name}",
                    f"-unit={unit}")
        found = re.findall(r"^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+% +(.*?)(?: \(\S*inline\))?$",
                           top, re.M)
        # It names what has no name after the binary.
        found = [(int(a), int(b), re.sub(r"^[\[<].*", "[unknown]", text)) for a, b, text in found]
        own = Counter()
        for flat, _, text in found:
            own[text] += flat
        assert_shares(result, own, {text: total for _, total, text in found})
    return types


@pytest.mark.unsanitized
@pytest.mark.parametrize("path, samples", corpus_files("pprof"))
def test_corpus_pprof_files(path, samples):
    types = assert_same_as_pprof(path)
    assert report(path, "--event", types[0][0])["samples"] == samples
    assert report(path)["event"] == types[-1][0]


@pytest.mark.runtimes
def test_gos_own_profiles(tmp_path):
    run(need("go"), "build", "-o", "profiled", PROGRAMS / "profiled" / "profiled.go", cwd=tmp_path)
    recording = record(tmp_path, "./profiled")
    for name in "cpu.pprof", "heap.pprof":
        assert_same_as_pprof(tmp_path / name)
    assert count(report(tmp_path / "cpu.pprof", "--thread", "worker"), "main.compute", "total")
    assert "main.compute" in matched(recording, tmp_path / "cpu.pprof")


def test_labels_are_threads_and_lines_are_inlined(write):
    path = write(SMALL["pprof"])
    assert {(row["pid"], row["tid"]): row["self"] for row in rows(path, "--by", "pid,thread")
            if row["self"]} == {(10, 12): 3, (10, 10): 1}
    assert folded(path, "--thread", "worker") == [(("main", "work", "inner"), 3)]
    assert count(report(path, "--no-inline"), "work") == 3
    assert "whole" not in jitsight("report", path).stdout


def test_units_the_default_type_and_negative_values(write):
    profile = Pprof("delay/milliseconds", "space/bytes")
    profile.fields.append(field(14, profile.text("delay")))
    profile.sample([profile.location("a")], 2, 30)
    profile.sample([profile.location("b")], 6, -10)
    path = write(profile.data())
    assert json.loads(jitsight("diff", path, path, "--json").stdout)["a"]["weight"] == 8_000_000
    space = report(path, "--event", "space")
    assert (space["unit"], [row["function"] for row in space["rows"]]) == ("bytes", ["a"])
    assert any("negative space" in note for note in space["quality"]["notes"])


@pytest.mark.parametrize("build_id, name", [("12" * 20, "main"), ("34" * 20, "[unknown]"),
                                            ("of/another/kind", "[unknown]")])
def test_addresses_are_named_only_by_the_very_binary(write, tmp_path, build_id, name):
    binary = compile_c(write(b"int main(void) { return 0; }", "a.c"), tmp_path / "a",
                       "-Wl,--build-id=0x" + "12" * 20)
    address = int(re.search(r"(\w+) T main", run("nm", binary).stdout)[1], 16)
    profile = Pprof("samples/count")
    mapping = profile.mapping(str(binary), 0x501000, 0x502000, 0x1000, build_id)
    profile.sample([profile.location(mapping=mapping, address=0x500000 + address)], 1, pid=5)
    assert rows(write(profile.data()))[0]["function"] == name


@pytest.mark.parametrize("spoil, cause", [
    (lambda profile: profile.sample([99], 1, 1), "a location that the file lacks"),
    (lambda profile: profile.sample([], 1), "one value for each sample type"),
    (lambda profile: profile.sample([], 1 << 60, 1), r"more than 2\^46"),
    (lambda profile: profile.location(*"f" * 1025), "more than 1,024 inlined"),
    (lambda profile: profile.add(5, 999), "a string that the file lacks"),
    (lambda profile: profile.fields.append(profile.fields[2]), "used twice"),
    (lambda profile: profile.fields.extend(profile.fields[:1] * 63), "more than 64 sample types"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_bad_pprof_files(write, spoil, cause):
    profile = small_pprof()
    spoil(profile)
    said = capped("report", write(profile.data()), status=1).stderr
    assert re.search(f"input: offset 0x.*{cause}", said)


# JFR

JFR_EVENTS = {
    "cpu": ["jdk.ExecutionSample"],
    "cpu-time": ["jdk.CPUTimeSample"],
    "wall-clock": ["profiler.WallClockSample"],
    "alloc": ["jdk.ObjectAllocationSample", "jdk.ObjectAllocationInNewTLAB",
              "jdk.ObjectAllocationOutsideTLAB"],
    "lock": ["jdk.JavaMonitorEnter"],
    "malloc": ["profiler.Malloc"],
}
SYMBOL_SUFFIX = r"(@@|\.(constprop|isra|part|cold)\b).*"
TIERS = {"Interpreted": {"interpreter"}, "C1 compiled": {"baseline"}, "Kernel": {"kernel"},
         "JIT compiled": {"jit", "optimized"}, "Native": {"native"}, "C++": {"native"}}


def jfr_weight(values):
    time = values.get("duration") or values.get("samplingPeriod")
    keys = "tlabSize", "weight", "allocationSize", "size", "samples"
    return float(time[2:-1]) if time else next((values[key] for key in keys if values.get(key)), 1)


def assert_same_as_jfr(path, tool):
    """Returns how many samples each event has."""
    names = ",".join(sum(JFR_EVENTS.values(), []))
    printed = run(tool, "print", "--json", "--stack-depth", "4096", "--events", names, path).stdout
    all_events, counts = json.loads(printed)["recording"]["events"], {}
    for event, classes in JFR_EVENTS.items():
        own, total, tiers = Counter(), Counter(), set()
        for values in (one["values"] for one in all_events if one["type"] in classes):
            trace = values["stackTrace"] or {"frames": [], "truncated": False}
            frames = trace["frames"]
            functions = [re.sub(SYMBOL_SUFFIX, "", frame["method"]["name"]) for frame in frames]
            functions = (functions or ["[unknown]"]) + ["[truncated]"] * trace["truncated"]
            own[functions[0]] += jfr_weight(values)
            total.update(dict.fromkeys(functions, jfr_weight(values)))
            counts[event] = counts.get(event, 0) + values.get("samples", 1)
            host = next((frame for frame in frames if frame["type"] != "Inlined"), None)
            tiers |= {(functions[0], tier) for tier in (TIERS[host["type"]] if host else ())}
        if not own:
            continue
        result = report(path, "--event", event)
        assert result["samples"] == counts[event]
        assert_shares(result, own, total)
        assert tiers >= {(row["function"], row["tier"])
                         for row in rows(path, "--event", event, "--by", "function,tier")
                         if row["self"] and row["tier"] != "native"}
    return counts


@pytest.mark.unsanitized
@pytest.mark.parametrize("path, samples", corpus_files("jfr"))
def test_corpus_jfr_files(path, samples):
    if "three-chunks" not in path.name:
        assert assert_same_as_jfr(path, need("jfr")).get("cpu", 0) == samples
        return
    # `jfr print` fails on it. Its eleven other events each count a sleeping thread's samples.
    assert report(path)["event"] == "wall-clock"
    assert report(path, "--event", "alloc")["samples"] == 6
    first = path.read_bytes()[:struct.unpack_from(">Q", path.read_bytes(), 8)[0]]
    assert jitsight("report", "-", "--json", input=first, text=False).stdout.startswith(
        b'{"samples":%d,' % report(path)["samples"])


def flight_record(folder, bin, *settings):
    run(need("javac"), "--release", "11", "-d", folder, PROGRAMS / "profiled" / "Mixed.java")
    options = ",".join(["filename=own.jfr", "settings=profile", *settings])
    recording = record(folder, bin / "java", f"-XX:StartFlightRecording={options}", "Mixed", "1.5")
    path = folder / "own.jfr"
    counts = assert_same_as_jfr(path, bin / "jfr")
    assert counts["cpu"] and counts["alloc"] and counts["lock"]
    assert count(report(path, "--thread", "wörker 😀"), "compute", "total")
    assert set(activities(path, "--event", "lock")) == {"blocked"}
    assert matched(recording, path) >= {"work", "compute"}
    return path, counts


@pytest.mark.unsanitized
def test_the_jdks_recorder(tmp_path, write):
    path, counts = flight_record(tmp_path, tmp_path.joinpath(need("jfr")).parent)
    assert report(write(path.read_bytes() * 3))["samples"] == 3 * counts["cpu"]


@pytest.mark.runtimes
def test_the_cpu_time_sampler_of_jdk_25(tmp_path):
    bin = conda_prefix("openjdk=25") / "bin"
    assert flight_record(tmp_path, bin, "jdk.CPUTimeSample#enabled=true")[1]["cpu-time"]


def test_methods_are_spelled_as_in_a_recording(write):
    chunk = small_jfr()
    chunk.sample(chunk.frame("a/App$$Lambda$14+0x0000000800c01000.123456", "run"))
    path = write(chunk.data())
    assert {(row["source"], row["tier"]) for row in rows(path)} == {
        ("void a.App.inner()", "jit"), ("a.B a.App.work(int[], long)", "jit"),
        ("void a.App.main()", "interpreter"), ("void a.App$$Lambda.run()", "interpreter")}
    assert "100.0% of stacks whole" in jitsight("report", path).stdout


def test_async_profilers_tiers_activities_and_two_clocks(write):
    chunk = Jfr()
    chunk.setting("jdk.ActiveRecording", "event", "cpu")
    chunk.setting("jdk.ExecutionSample", "wall", "0")
    first, second = chunk.frame("A", "f", "C1 compiled"), chunk.frame("A", "f", "JIT compiled")
    for frames in ([first], [second], [chunk.frame("", "read", "Kernel", "(Lk;)L;"), second],
                   [chunk.frame("libz.so", "inflate", "Native", "()L;"), second],
                   [chunk.frame("libjvm.so", "G1CMTask::do_marking_step", "C++", "()L;")]):
        chunk.sample(*frames, state="STATE_DEFAULT")
    chunk.sample(first, state="STATE_SLEEPING")
    path = write(chunk.data())
    assert activities(path) == {"program": 2, "kernel": 1, "native": 1, "gc": 1}
    assert activities(path, "--event", "wall-clock") == {"blocked": 1}
    assert count(report(path, "--no-native"), "f") == 4
    listing = jitsight("annotate", path, "-s", "f").stdout
    assert "baseline (C1)" in listing and "optimized (C2)" in listing


def test_chunks_before_a_cut_one_are_kept(write):
    result = report(write(SMALL["jfr"] * 2 + SMALL["jfr"][:-5]))
    assert result["samples"] == 8 and result["quality"]["damaged"]
    assert "cut short" in jitsight("report", write(SMALL["jfr"][:-5]), status=1).stderr


def endless_class():
    chunk = Jfr(Loop="next:Loop")
    chunk.constant("Loop", 0)
    return chunk.data()


def long_class_of_many_methods():
    chunk = Jfr()
    holder = chunk.constant("java.lang.Class", "A" * 100_000)
    chunk.sample(*(jfr_values(chunk.constant("jdk.types.Method", holder, f"f{n}", "()V"), 1, 0)
                   for n in range(5000)))
    return chunk.data()


@pytest.mark.parametrize("make, cause", [
    (endless_class, "does not have the fields"),
    (long_class_of_many_methods, "more than 256 times its size"),
    (lambda: b"FLR\0\0\0\0\x09" + SMALL["jfr"][8:], "this version of JFR is unknown"),
], ids=["nesting", "unfolding", "version"])
def test_bad_jfr_files(write, make, cause):
    assert re.search(f"input: offset 0x.*{cause}", capped("report", write(make()), status=1).stderr)


def heap_profile(**megabytes):
    """As Go writes it: a sample for each 512 KB, scaled up to the objects that it stands for."""
    heap = Pprof("alloc_objects/count", "alloc_space/bytes")
    heap.fields += [field(11, field(1, heap.text("space")) + field(2, heap.text("bytes"))),
                    field(12, 1 << 19)]
    for name, size in megabytes.items():
        heap.sample([heap.location(name)], size << (16 if name == "small" else 4), size << 20)
    return heap.data()


def test_a_heap_profile_shows_its_bytes(write):
    path = write(heap_profile(large=30, small=10))
    heading, _, columns, first = jitsight("report", path).stdout.splitlines()[:4]
    assert heading.endswith(": 41.9 MB in all") and "Self bytes" in columns and "31.5 MB" in first
    assert [row["self_weight"] for row in rows(path)] == [30 << 20, 10 << 20]


@pytest.mark.parametrize("is_merged", [False, True])
@pytest.mark.parametrize("before, after, status", [(100, 300, 1), (2, 6, 0)])
def test_the_gate_goes_by_the_samples_that_a_heap_profile_took(write, is_merged, before, after,
                                                               status):
    paths = [write(heap_profile(large=size, small=before), str(size)) for size in (before, after)]
    for path in paths if is_merged else ():
        jitsight("merge", path, "-o", path.with_suffix(".data"))
        path.with_suffix(".data").replace(path)
    result = jitsight("diff", *paths, "--fail-above", "5", status=status)
    assert ("large grew by 25" in result.stderr) == bool(status)
    # Tens of thousands of objects, but a few samples.
    few, more = (write(heap_profile(small=size, large=40), f"small{size}") for size in (1, 2))
    jitsight("diff", few, more, "--event", "alloc_objects", "--fail-above", "0.1")


def test_the_gate_does_not_compare_time_with_bytes(write):
    paths = write(SMALL["pprof"]), write(heap_profile(large=1), "heap")
    assert "cannot compare cpu with alloc_space" in jitsight("diff", *paths, "--fail-above", "1",
                                                             status=1).stderr


def test_go_symbols_tell_their_packages(write):
    profile = Pprof("samples/count")
    for name, file in [("a.com/shop/cart.(*Cart).Add", "cart.go"), ("runtime.memmove", "move.s"),
                       ("main.Map[a.com/b.T]", "main.go"), ("work.cold", "work.c")]:
        binary = profile.mapping("/no/app")
        profile.sample([profile.location(name, file=file, mapping=binary, address=9)], 1)
    assert {row["package"] for row in rows(write(profile.data()), "--by", "package")} == {
        "a.com/shop/cart", "runtime", "main", "app"}


def test_what_pprof_calls_unknown_is_not_named(write):
    profile = Pprof("samples/count")
    for name in "[unknown]", "[unknown] (app)", "work":
        profile.sample([profile.location(name, mapping=profile.mapping("/no/app"))], 1)
    assert report(write(profile.data()))["quality"]["unnamed"] == 2


def test_jfr_keeps_classes_apart_though_it_names_no_files(write):
    chunk = Jfr()
    for holder in "a/Shop", "a/Shop", "b/Shop":
        chunk.sample(chunk.frame(holder, "run"))
    path = write(chunk.data())
    assert [(row["line"], row["self"]) for row in rows(path, "--by", "line")] == [
        ("?:7", 2), ("?:7", 1)]
    assert [(row["file"], row["class"], row["self"]) for row in rows(path, "--by", "file")] == [
        (None, "a.Shop", 2), (None, "b.Shop", 1)]


def test_jfr_tells_what_was_allocated(write, tmp_path):
    kind = "jdk.ObjectAllocationSample"
    chunk = Jfr(**{kind: "startTime:long objectClass:@java.lang.Class weight:long"})
    for name, size in ("[B", 400), ("a/Shop$Cart", 300), ("[[La/Item;", 200):
        chunk.events.append(chunk.event(kind, 5, chunk.constant("java.lang.Class", name), size))
    path = write(chunk.data() * 2)
    jitsight("merge", path, "-o", tmp_path / "merged.data")
    for each in path, tmp_path / "merged.data":
        assert {row["type"]: row["self_weight"] for row in rows(each, "--by", "type")} == {
            "byte[]": 800, "a.Shop$Cart": 600, "a.Item[][]": 400}


@pytest.mark.parametrize("command", ["merge", "pack"])
def test_jfr_types_of_every_event_are_kept(write, tmp_path, command):
    start = "startTime:long objectClass:@java.lang.Class"
    kinds = {"jdk.ObjectAllocationSample": f"{start} weight:long",
             "jdk.ObjectAllocationInNewTLAB": f"{start} tlabSize:long",
             "jdk.ThreadPark": "startTime:long parkedClass:@java.lang.Class duration:long"}
    types = {"alloc": "Cart", "alloc-tlab": "Item", "park": "Gate"}
    chunk = Jfr(**kinds)
    for kind, name in zip(kinds, types.values()):
        chunk.events.append(chunk.event(kind, 5, chunk.constant("java.lang.Class", name), 400))
    path = write(chunk.data())
    jitsight(command, path, "-o", tmp_path / "kept.data")
    for each in path, tmp_path / "kept.data":
        for event, name in types.items():
            assert [row["type"] for row in rows(each, "--event", event, "--by", "type")] == [name]


@pytest.mark.parametrize("name, label", [
    ("pprof", "App.work"), ("speedscope", "App.work"), ("firefox", "App.work"),
    ("cpuprofile", "App.work"), ("svg", "App.work"), ("otlp", "a.App.work")])
def test_an_exported_method_has_its_class(write, name, label):
    data = jitsight("export", write(SMALL["jfr"]), "-f", name, "-o", "-", text=False).stdout
    data = gzip.decompress(data) if name == "pprof" else data
    assert re.search(rb"[^.\w]" + re.escape(label.encode()) + rb"(?!\(int)", data)


@pytest.mark.parametrize("data, told", [
    (b"goroutine profile: total 4\n3 @ 0x43a1 0x44b2\n#\t0x43a1\tmain.f+0x1\n", "text form"),
    (b"\1\2\3\n" * 50 + b"app 12 [000] 5.000001: 1 cpu-clock: \n", "not a profile")])
def test_another_format_is_not_taken_for_text(write, data, told):
    assert told in jitsight("report", write(data), status=1).stderr


def test_otlp_is_refused_by_name(write, tmp_path):
    jitsight("export", write(SMALL["jfr"]), "-o", tmp_path / "a.otlp")
    assert "is OTLP" in jitsight("report", tmp_path / "a.otlp", status=1).stderr
