"""Deoptimisations and megamorphic inline caches, in `tiers`."""
import json
import platform
import re
import shutil
from collections import Counter

import pytest

from record_support import cpu_seconds, for_cpu_seconds, ordinary_user, running, wait_until
from support import PROGRAMS, conda_prefix, jitsight, need, record, report, run
from test_v8 import INSTALLED, OTHERS, find_node

SOURCES = PROGRAMS / "slow"
DEOPTS = SOURCES / "deopts.js"
NODES = [INSTALLED, *(pytest.param(version, marks=pytest.mark.runtimes)
                      for version in OTHERS if not version.removeprefix("conda-").startswith("18"))]
BAILOUT = re.compile(r"bailout \(kind: deopt-(\w+), reason: (.*)\): begin\. deoptimizing \S+ "
                     r"<JSFunction (?:(.*?) )?\(sfi.*\n"
                     r"(?: *;;; deoptimize at <(.*?):(\d+):(\d+)>)?")
needs_breakpoints = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")


def tiers(recording, *flags):
    return json.loads(jitsight("tiers", recording, "--json", *flags).stdout)


def deopts_of(recording, *flags):
    return tiers(recording, *flags)["deoptimizations"]


def failures_of_score(recording, *flags):
    return [deopt for deopt in deopts_of(recording, *flags) if deopt["reason"] == "wrong map" and
            "score" in (deopt["function"], deopt["inlined"])]


@needs_breakpoints
@pytest.mark.parametrize("version", NODES)
def test_v8_agrees_with_its_own_trace(version, tmp_path):
    trace = jitsight("record", "--", find_node(version), "--trace-deopt-verbose", DEOPTS,
                     cwd=tmp_path).stdout
    told = BAILOUT.findall(trace)
    ours = deopts_of(tmp_path / "jitsight.data")
    assert len(ours) == len(told) == trace.count("[bailout (") >= 4
    read = [(deopt, truth) for deopt, truth in zip(ours, told) if deopt["function"] != "[unread]"]
    assert len(read) > 0.7 * len(told)
    for deopt, (kind, reason, function, file, line, column) in read:
        assert (deopt["kind"], deopt["reason"] or "(unknown)") == (kind, reason)
        assert deopt["function"].endswith(function)
        if line:
            assert (deopt["file"], deopt["line"], deopt["column"]) == (file, int(line), int(column))
    assert len({deopt["reason"] for deopt, _ in read}) > 1


@needs_breakpoints
@pytest.mark.parametrize("version", NODES)
@pytest.mark.parametrize("way", ["launched", "attached"])
def test_an_ordinary_user_gets_reasons_with_no_flag(version, way):
    node = find_node(version)
    with ordinary_user(65534) as (folder, as_user):
        shutil.copy(DEOPTS, folder)
        if run(*as_user, "env", node, "-v", status=None).returncode != 0:
            if version.startswith("conda-"):
                pytest.skip("another user cannot run this Node")
            node = shutil.copy(node, folder)
        if way == "launched":
            run(*as_user, "./jitsight", "record", "--", node, DEOPTS.name, cwd=folder)
        else:
            with running(*as_user, node, DEOPTS.name, "forever", cwd=folder) as program:
                wait_until(lambda: cpu_seconds(program.pid) > 0.2)
                run(*as_user, "./jitsight", "record", "-p", program.pid, "--",
                    *for_cpu_seconds(program.pid, 0.8), cwd=folder)
        failures = failures_of_score(folder / "jitsight.data")
        assert failures and {deopt["line"] for deopt in failures} <= {3, 4}, deopts_of(
            folder / "jitsight.data")
        if way == "launched":
            text = jitsight("tiers", cwd=folder).stdout
            assert re.search(r"\d m?s .*score +deopts.js:4 +wrong map\n", text), text


@needs_breakpoints
def test_they_outlive_rotation_merge_and_pack(tmp_path):
    trace = jitsight("record", "--rotate", 0.3, "--", need("node"), "--trace-deopt", DEOPTS,
                     cwd=tmp_path).stdout
    files = sorted(tmp_path.glob("jitsight.data.0*"))
    jitsight("merge", *files, "-o", "merged.data", cwd=tmp_path)
    jitsight("pack", "merged.data", "-o", "packed.data", cwd=tmp_path)
    apart = [deopts_of(file) for file in files]
    assert sum(map(bool, apart)) > 1 and sum(map(len, apart)) == trace.count("[bailout (")
    for name in ("merged.data", "packed.data"):
        assert (Counter((deopt["reason"], deopt["line"]) for deopt in deopts_of(tmp_path / name)) ==
                Counter((deopt["reason"], deopt["line"]) for part in apart for deopt in part))
    whole = deopts_of(tmp_path / "packed.data")
    after = (whole[0]["time_ns"] + 1000) / 1e9
    assert 0 < len(deopts_of(tmp_path / "packed.data", "--time", f"{after:.6f},100%")) < len(whole)


@needs_breakpoints
def test_workers_have_them_too(tmp_path):
    script = f"new (require('worker_threads').Worker)({json.dumps(str(DEOPTS))})"
    failures = failures_of_score(record(tmp_path, need("node"), "-e", script))
    assert failures and all(deopt["tid"] != deopt["pid"] for deopt in failures)


@pytest.mark.parametrize("version", ["debian", *(pytest.param(n, marks=pytest.mark.runtimes)
                                                 for n in (8, 11, 21, 25))])
def test_hotspot_tells_its_traps(version, tmp_path):
    run(need("javac"), "-source", 8, "-target", 8, "-d", tmp_path, SOURCES / "Traps.java")
    java = need("java") if version == "debian" else conda_prefix(f"openjdk={version}") / "bin/java"
    recording = record(tmp_path, java, "-Xbatch", "-XX:-TieredCompilation",
                       "-XX:CompileCommand=exclude,Traps::main", "Traps")
    ours = [deopt for deopt in deopts_of(recording) if "Traps" in (deopt["signature"] or "")]
    assert [(deopt["function"], deopt["line"], deopt["reason"]) for deopt in ours] == [
        ("measure", 7, "class_check"), ("choose", 11, "unstable_if")]
    assert ours[0]["file"] == "Traps.java" and ours[0]["tier_word"] == "C2"
    assert ours[1]["time_ns"] - ours[0]["time_ns"] >= 0.3e9


@pytest.mark.parametrize("version", NODES)
def test_megamorphic_lines(version, tmp_path):
    recording = record(tmp_path, find_node(version), SOURCES / "megamorphic.js")
    lines = tiers(recording)["megamorphic"]
    assert (lines[0]["function"], lines[0]["line"]) == ("total", 4) and lines[0]["percent"] > 20
    assert sum(line["percent"] for line in lines if line["line"] == 5) < 2
    assert re.search(r"% +\d+ +total +megamorphic.js:4 ", jitsight("tiers", recording).stdout)
    assert any(finding["text"].endswith("mostly at megamorphic.js:4")
               for finding in report(recording)["findings"])


@pytest.mark.parametrize("version", ["debian", *(pytest.param(n, marks=pytest.mark.runtimes)
                                                 for n in (8, 25))])
def test_hotspots_megamorphic_calls(version, tmp_path):
    run(need("javac"), "-source", 8, "-target", 8, "-d", tmp_path, SOURCES / "Rules.java")
    java = need("java") if version == "debian" else conda_prefix(f"openjdk={version}") / "bin/java"
    recording = record(tmp_path, java, "Rules")
    lines = tiers(recording)["megamorphic"]
    assert (lines[0]["function"], lines[0]["file"], lines[0]["line"]) == (
        "applyAll", "Rules.java", 6)
    assert lines[0]["percent"] > 10 and "table" in lines[0]["cache"]
    assert sum(line["percent"] for line in lines[1:]) < 2
    assert re.search(r"% +[\d,]+ +Rules\.applyAll +Rules.java:6 ",
                     jitsight("tiers", recording).stdout)
