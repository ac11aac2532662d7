"""Each export is read by its real consumer, whose numbers must equal ours."""
import gzip
import json
import os
import pty
import re
import subprocess
from collections import Counter

import pytest
from consumers import firefox_profiler, install_consumers, speedscope
from store_support import read_otlp
from support import (BUILD, JITSIGHT, WORKLOADS, folded, jitsight, need, perf_record, record,
                     report, run)

TOY = BUILD / "toy_jit"


@pytest.fixture(scope="module")
def node_modules():
    return install_consumers()


@pytest.fixture(scope="module")
def node_run(tmp_path_factory):
    return record(tmp_path_factory.mktemp("node"), need("node"), WORKLOADS / "hot.js", "0.3")


@pytest.fixture(scope="module")
def toy_run(tmp_path_factory):
    """Reused addresses, a fork, awkward names, lines, an inlined call and markers."""
    return record(
        tmp_path_factory.mktemp("toy"), TOY, "load", 0, "first", "spin", 0, 30,
        "load", 0, "second", "spin", 0, 50, "fork", "spin", 0, 20, "exit", "hostile", 10,
        "tier", 6, "Fast", "lines", "/src/a.toy", 30, "inline", "inner", "load", 1, "outer",
        "span", "Parse", 1, 30, "spin-tail", 1, 30, "sleep", 20, "instant", "Done")


@pytest.fixture(scope="module")
def text_run(tmp_path_factory):
    """No times and no binaries, and one line for many samples."""
    path = tmp_path_factory.mktemp("text") / "in.folded"
    path.write_text("main;parse 7\nmain;parse;parse;next 20\nmain 1\n")
    return path


@pytest.fixture(params=["node_run", "toy_run", "text_run"])
def recording(request):
    return request.getfixturevalue(request.param)


def export(recording, path, *flags):
    jitsight("export", recording, "-o", path, *flags)
    return path


def is_plain(name):
    """Whether every consumer shows it as it is. profiler-cli splits a name at "!"."""
    return name.isascii() and name.isprintable() and "!" not in name


def counts(rows):
    """Each function's (self, total), in order. It leaves out names, which the formats decorate."""
    return sorted((own, total) for own, total in rows)


def assert_equal_counts(recording, rows):
    """`rows` has a consumer's (name, self, total) for each function."""
    ours = report(recording)["rows"]
    assert counts(row[1:] for row in rows) == counts((row["self"], row["total"]) for row in ours)
    uses = Counter(row["function"] for row in ours)
    for row in ours:
        if uses[row["function"]] == 1 and is_plain(row["function"]):
            assert (row["function"], row["self"], row["total"]) in rows


def assert_equal_shares(recording, rows):
    """The same for a consumer that shows weights."""
    whole = sum(own for _, own, _ in rows)
    theirs = [(name, 100 * own / whole, 100 * total / whole) for name, own, total in rows]
    ours = report(recording)["rows"]
    for column, key in ((1, "self_percent"), (2, "total_percent")):
        assert sorted(row[column] for row in theirs) == pytest.approx(
            sorted(row[key] for row in ours), abs=1e-3)
    uses = Counter(row["function"] for row in ours)
    for row in ours:
        if uses[row["function"]] == 1 and is_plain(row["function"]):
            assert (row["function"], pytest.approx(row["self_percent"], abs=1e-3),
                    pytest.approx(row["total_percent"], abs=1e-3)) in theirs


def add_up(rows):
    """Joins the threads' (key, name, self, total) into one (name, self, total) for each key."""
    sums = {}
    for key, name, own, total in rows:
        _, own_before, total_before = sums.get(key, (name, 0, 0))
        sums[key] = (name, own + own_before, total + total_before)
    return list(sums.values())


def test_firefox_shares(recording, node_modules, tmp_path):
    path = export(recording, tmp_path / "out.json.gz")
    threads = len(json.loads(gzip.decompress(path.read_bytes()))["threads"])
    with firefox_profiler(node_modules, path) as query:
        every = ",".join(f"t-{i}" for i in range(threads))
        functions = query("thread", "functions", "--thread", every, "--limit", "0")["functions"]
    assert_equal_shares(recording, [(row["name"], row["selfSamples"], row["totalSamples"])
                                    for row in functions])


def test_firefox_has_tiers_lines_and_markers(toy_run, node_modules, tmp_path):
    path = export(toy_run, tmp_path / "out.json")
    with firefox_profiler(node_modules, path) as query:
        samples = query("thread", "samples", "--thread", "t-0")
        markers = query("thread", "markers", "--thread", "t-0")["byType"]
    tiers = {row["tier"]: row["self"] for row in report(toy_run, "--by", "tier")["rows"]}
    categories = {row["name"]: row["samples"] for row in samples["categoryBreakdown"]["categories"]}
    assert categories["wasm-optimized"] == tiers["wasm-optimized"]
    is_span = {row["markerName"]: row["isInterval"] for row in markers}
    assert is_span == {"Parse": True, "Done": False}
    assert any("ms: 30" in row["topMarkers"][0]["label"] for row in markers)
    thread = json.loads(path.read_text())["threads"][0]
    frames = thread["frameTable"]
    names = [thread["stringArray"][thread["funcTable"]["name"][i]] for i in frames["func"]]
    rows = set(zip(names, frames["line"], frames["inlineDepth"]))
    assert {("outer", 31, 0), ("inner", 7, 1)} <= rows


def test_speedscope_shares(recording, node_modules, tmp_path):
    path = export(recording, tmp_path / "out.speedscope.json")
    threads = speedscope(node_modules, path)
    assert_equal_shares(recording, add_up(
        (frame["key"], frame["name"], frame["self"], frame["total"])
        for thread in threads for frame in thread["frames"]))


def pprof(path, *flags):
    return run(need("go"), "tool", "pprof", "-symbolize=none", "-sample_index=samples",
               "-nodefraction=0", *flags, path).stdout


def test_pprof_counts(recording, tmp_path):
    top = pprof(export(recording, tmp_path / "out.pb.gz"), "-top", "-nodecount=100000")
    rows = re.findall(r"^ *(\d+) +\S+% +\S+% +(\d+) +\S+%  (.*?)(?: \((?:partial-)?inline\))?$",
                      top, re.M)
    assert_equal_counts(recording, [(name, int(own), int(total)) for own, total, name in rows])


def test_pprof_has_mappings_lines_and_labels(toy_run, tmp_path):
    path = export(toy_run, tmp_path / "out.pprof")
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", TOY).stdout)[1]
    lines = pprof(path, "-top", "-lines")
    assert f"File: toy_jit\nBuild ID: {build_id}" in lines
    assert "outer /src/a.toy:31" in lines and "inner inlined.toy:7 (inline)" in lines
    optimized = pprof(path, "-top", "-tagfocus=tier=wasm-optimized")
    assert "outer" in optimized and "second" not in optimized
    assert "second" in pprof(path, "-top", "-tagfocus=thread=toy_jit")


def test_otlp_weights(recording, tmp_path):
    [profiles] = read_otlp(tmp_path, export(recording, tmp_path / "out.otlp").read_bytes())
    own, total, ours = Counter(), Counter(), Counter()
    samples = [sample for profile in profiles for sample in profile["samples"]]
    for sample in samples:
        own[sample["stack"][0]["name"]] += sample["value"]
        total.update({frame["name"]: sample["value"] for frame in sample["stack"]})
    rows = report(recording, "--limit", 0)["rows"]
    ours.update(row["function"] for row in rows)
    rows = [row for row in rows if ours[row["function"]] == 1 and is_plain(row["function"])]
    assert len(rows) >= 3
    for row in rows:
        shares = [100 * column[row["function"]] / own.total() for column in (own, total)]
        assert shares == pytest.approx([row["self_percent"], row["total_percent"]], abs=1e-3), row


def test_otlp_has_binaries_lines_and_threads(toy_run, tmp_path):
    empty = export(toy_run, tmp_path / "out.otlp", "--focus", "^nothing$").read_bytes()
    [], [profile] = read_otlp(tmp_path, empty, export(toy_run, tmp_path / "out.otlp").read_bytes())
    assert profile["resource"]["process.executable.name"] == "toy_jit"
    assert profile["scope"] == "jitsight" and profile["resource"]["host.name"] == os.uname()[1]
    frames = [frame for sample in profile["samples"] for frame in sample["stack"]]
    assert {("outer", "/src/a.toy", 31), ("inner", "inlined.toy", 7)} <= {
        (frame["name"], frame["file"], frame["line"]) for frame in frames}
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", TOY).stdout)[1]
    assert {frame["process.executable.build_id.gnu"] for frame in frames
            if frame["library"] == str(TOY)} == {build_id}
    assert not any(frame["address"] for frame in frames if frame["library"] == "[kernel.kallsyms]")
    assert len({(sample["process.pid"], sample["thread.id"], sample["thread.name"])
                for sample in profile["samples"]}) == 2


def perf_jit_counts(path):
    text = run(need("perf"), "report", "-i", path, "--stdio", "--no-children", "-g", "none",
               "-F", "sample,dso,sym", "-t", "\t").stdout
    found = Counter()
    for number, name in re.findall(r"^ *(\d+) *\tjitted-\S+ *\t\[\.\] (.*?) *$", text, re.M):
        found[re.sub(r"^JS:[~^+*]?(\S*) .*", r"\1", name) or "(anonymous)"] += int(number)
    return found


def assert_perf_agrees(recording, path, *flags):
    ours = Counter()
    for row in report(recording, "--no-inline", *flags)["rows"]:
        is_generated = row["library"] == "[jit]" and row["function"] != "[unknown]"
        if is_generated or row["function"] == "[unsampled]":
            ours[row["function"] + " [ambiguous]" * row.get("ambiguous", 0)] += row["self"]
    theirs = perf_jit_counts(export(recording, path, *flags))
    theirs = Counter({name: n for name, n in theirs.items() if not name.startswith("Builtins_")})
    assert sum(theirs.values()) == sum(ours.values()) > 0
    for name in ours:
        assert theirs[name] == ours[name] or not (is_plain(name) and name.split()[0].isidentifier())


@pytest.mark.parametrize("recording", ["node_run", "toy_run"], indirect=True)
def test_perf_counts(recording, tmp_path):
    assert_perf_agrees(recording, tmp_path / "out.data")
    # Interpreted functions have no machine code, and so a file of their own.
    names = [path.name for path in (tmp_path / "out.data.jit").iterdir()]
    assert len([name for name in names if not name.endswith("-names.so")]) == 1 >= len(names) - 1


def test_perf_refuses_text(text_run, tmp_path):
    refused = jitsight("export", text_run, "-o", tmp_path / "a.data", status=1)
    assert "not with the addresses" in refused.stderr
    assert not list(tmp_path.iterdir())


def test_perf_takes_the_filters(toy_run, tmp_path):
    assert_perf_agrees(toy_run, tmp_path / "out.data", "--marker", "Parse")


def test_perf_annotates_with_lines(toy_run, tmp_path):
    path = export(toy_run, tmp_path / "out.data")
    text = run(need("perf"), "annotate", "-i", path, "--stdio", "-l", "-s", "outer").stdout
    assert "push   %rbp" in text or "x29" in text
    assert "a.toy:31" in text and "inlined.toy:7" in text
    (image,) = (tmp_path / "out.data.jit").iterdir()
    assert not run("readelf", "--all", "--debug-dump", image).stderr


def test_perf_names_code_that_a_map_has_no_bytes_for(tmp_path):
    recording = record(tmp_path, TOY, "map", "load", 0, "first", "load", 1, "second",
                       "spin", 0, 30, "spin", 1, 30)
    assert_perf_agrees(recording, tmp_path / "out.data")


def test_perf_from_perfs_own_recording_of_churn(tmp_path):
    need("perf")
    recording = perf_record(tmp_path, need("node"), "--perf-prof", "--always-sparkplug",
                            WORKLOADS / "churn.js", "2000")
    assert_perf_agrees(recording, tmp_path / "out.data")


def test_folded_keeps_each_frame_whole(toy_run):
    stacks = folded(toy_run)
    assert sum(number for _, number in stacks) == report(toy_run)["samples"]
    assert {"fill<[u8: 32]>", "ends in a number 42_"} <= {stack[-1] for stack, _ in stacks}


@pytest.mark.parametrize("name", ["firefox", "speedscope", "pprof", "folded"])
def test_no_samples_is_no_failure(toy_run, name, tmp_path):
    path = export(toy_run, tmp_path / "out.gz", "-f", name, "--focus", "^nothing$")
    content = gzip.decompress(path.read_bytes())
    assert content == b"" if name == "folded" else name == "pprof" or json.loads(content)


@pytest.mark.parametrize("flags, message", [
    (("-o", "out.xyz"), "tells no format"),
    (("-f", "perf"), "-o NAME.data"),
    (("-f", "perf", "-o", "/dev/null"), "regular file"),
    (("-o", "jitsight.data"), "is an input"),
    (("-f", "folded", "--library", "x"), "only with -f bolt"),
])
def test_wrong_calls_write_nothing(toy_run, flags, message):
    before = {path: path.stat().st_mtime_ns for path in toy_run.parent.iterdir()}
    assert message in jitsight("export", *flags, cwd=toy_run.parent, status=2).stderr
    assert before == {path: path.stat().st_mtime_ns for path in toy_run.parent.iterdir()}


def test_binary_output_is_refused_on_a_terminal(toy_run):
    ends = pty.openpty()
    result = subprocess.run([JITSIGHT, "export", toy_run, "-f", "pprof"], stdout=ends[1],
                            stderr=subprocess.PIPE, text=True, timeout=60)
    for end in ends:
        os.close(end)
    assert result.returncode == 2 and "terminal" in result.stderr


def test_code_of_which_nothing_is_known_has_a_plain_label(tmp_path):
    (tmp_path / "text").write_text("a 1 1.000000: cpu-clock:\n\t10 [unknown] (/lib/a.so)\n"
                                   "\t20 [unknown] ([unknown])\n\t30 main (/a)\n")
    assert jitsight("export", tmp_path / "text").stdout == "main;[unknown];[unknown] (a.so) 1\n"


def test_folded_lines_are_in_the_order_of_their_text(tmp_path):
    stacks = ["a;b", "a", "a.c;b", "ab", "a;b;c", "a;b", "a b"]
    (tmp_path / "text").write_text("".join(f"{stack} 1\n" for stack in stacks))
    assert jitsight("export", tmp_path / "text").stdout == "".join(
        f"{stack} {stacks.count(stack)}\n" for stack in sorted(set(stacks)))
