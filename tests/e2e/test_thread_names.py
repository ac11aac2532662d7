"""A sample belongs to the name that its thread had at that time."""
import json
import random
import re
from collections import Counter

import pytest
from browser_support import open_browser
from consumers import firefox_profiler, install_consumers, speedscope
from support import PROGRAMS, compile_c, count, jitsight, need, record, report, run
from synthetic import CODE, MS, PID, Jitdump, with_dump

JOBS = ["job-import", "job-export", "idle"]
WORKER = PID + 1


def by_name(recording, *flags):
    counts = Counter()
    for row in report(recording, "--by", "thread", *flags)["rows"]:
        counts[row["thread"]] += row["self"]
    return counts


def export(recording, name):
    jitsight("export", recording, "-o", recording.with_name(name))
    return recording.with_name(name)


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    """Two threads take jobs at random. Gives the recording and the samples of each name."""
    folder, chance, counts = tmp_path_factory.mktemp("pool"), random.Random(1), Counter()
    data = with_dump(folder, Jitdump().load(0.5, "work")).thread(1, WORKER)
    names = {PID: "toy", WORKER: "toy"}
    for ms in range(100, 400):
        tid = chance.choice(list(names))
        if chance.random() < 0.2:
            names[tid] = chance.choice(JOBS)
            data.rename(ms - 0.5, tid, names[tid])
        data.sample(ms, CODE, tid=tid)
        counts[names[tid]] += 1
    return data.write(folder / "perf.data"), counts


def test_report_and_filter(pool):
    path, counts = pool
    assert by_name(path) == counts
    for name in JOBS:
        assert by_name(path, "--thread", name) == {name: counts[name]}
    assert by_name(path, "--thread", PID) + by_name(path, "--thread", WORKER) == counts
    assert len(report(path, "--by", "pid")["rows"]) == 1
    assert f"{WORKER} (job-import)" in jitsight("report", path, "--thread", "job").stderr


def test_pack_merge_and_the_export_to_perf(pool, tmp_path):
    path, counts = pool
    jitsight("pack", path, "-o", tmp_path / "packed.data")
    assert by_name(tmp_path / "packed.data") == counts
    jitsight("merge", path, tmp_path / "packed.data", "-o", tmp_path / "merged.data")
    assert by_name(tmp_path / "merged.data") == counts + counts
    names = run(need("perf"), "script", "-G", "-F", "comm", "-i", export(path, "out.data")).stdout
    assert Counter(names.split()) == counts


@pytest.mark.parametrize("flags", [[], ["--show-task-events"], ["-F", "comm,tid,ip,sym,dso"]])
def test_text(pool, tmp_path, flags):
    path, counts = pool
    (tmp_path / "text").write_text(run(need("perf"), "script", "-i", path, *flags).stdout)
    assert by_name(tmp_path / "text") == counts
    jitsight("pack", tmp_path / "text", "-o", tmp_path / "packed.data")
    assert by_name(tmp_path / "packed.data") == counts


@pytest.mark.unsanitized
def test_exports(pool):
    path, counts = pool
    tags = run(need("go"), "tool", "pprof", "-symbolize=none", "-sample_index=samples", "-tags",
               export(path, "out.pb.gz")).stdout
    rows = re.findall(r"([\d.]+) +\( *\S+%\): (\S+)", re.search(r"thread:.*?\n\n", tags, re.S)[0])
    assert {name: float(number) for number, name in rows} == counts
    node_modules, found = install_consumers(), Counter()
    for thread in speedscope(node_modules, export(path, "out.speedscope.json")):
        found[thread["name"].split()[0]] += thread["frames"][0]["self"]
    assert found == counts
    firefox = export(path, "out.json")
    threads = json.loads(firefox.read_text())["threads"]
    assert len({thread["tid"] for thread in threads}) == len(threads)
    assert sum(thread["isMainThread"] for thread in threads) == 1
    chosen = ",".join(f"t-{i}" for i, each in enumerate(threads) if each["name"] == "job-import")
    with firefox_profiler(node_modules, firefox) as query:
        (row,) = query("thread", "functions", "--thread", chosen)["functions"]
    assert row["selfSamples"] == counts["job-import"]


@pytest.mark.unsanitized
def test_viewer(pool):
    path, _ = pool
    jitsight("view", path, "--no-open", "-o", path.with_name("page.html"))
    expected = [row["self"] for row in report(path, "--by", "thread")["rows"]]
    assert len(expected) > len(JOBS)
    shown = []
    with open_browser() as browser:
        for thread in range(len(expected)):
            browser.open(path.with_name("page.html"), f"#threads={thread}")
            shown.append(int(re.search(r"\d+", browser.text("#selection"))[0]))
    assert sorted(shown) == sorted(expected)


def test_start_reuse_and_exec(tmp_path):
    data = with_dump(tmp_path, Jitdump()).rename(1, PID, "job-import")
    data.thread(100, WORKER).sample(100.1, CODE, tid=WORKER).rename(100.2, WORKER, "quick")
    data.sample(101, CODE, tid=WORKER).rename(102, WORKER, "again").sample(103, CODE, tid=WORKER)
    # The id is used again, by a thread that works for long under the name that it inherits.
    data.thread(200, WORKER).sample(250, CODE, tid=WORKER).rename(300, WORKER, "slow")
    data.sample(301, CODE, tid=WORKER).sample(399, CODE)
    data.exec(400, "next").sample(401, CODE).rename(402, PID, "title").sample(403, CODE)
    assert by_name(data.write(tmp_path / "perf.data")) == {
        "quick": 2, "again": 1, "job-import": 2, "slow": 1, "next": 1, "title": 1}


def test_a_marker_goes_to_the_name_of_its_job(tmp_path):
    markers = tmp_path / f"marker-{PID}.txt"
    markers.write_text(f"{9 * MS} {19 * MS} a\n{19 * MS} {29 * MS} b\n")
    data = with_dump(tmp_path, Jitdump()).announce(0.4, markers)
    data.rename(10, PID, "job-a").sample(15, CODE).rename(20, PID, "job-b").sample(25, CODE)
    path = export(data.write(tmp_path / "perf.data"), "a.json")
    threads = json.loads(path.read_text())["threads"]
    assert {thread["name"]: [thread["stringArray"][i] for i in thread["markers"]["name"]]
            for thread in threads} == {"job-a": ["a"], "job-b": ["b"]}


def test_a_fall_from_a_tier_is_seen_across_a_renaming(tmp_path):
    dump = Jitdump().load(0.5, "JS:*f /a.js:1:1").load(0.6, "JS:~f /a.js:1:1", CODE + 64)
    data = with_dump(tmp_path, dump).sample(20, CODE).rename(30, PID, "next").sample(40, CODE + 64)
    result = json.loads(jitsight("tiers", data.write(tmp_path / "perf.data"), "--json").stdout)
    assert [row["falls"] for row in result["functions"]] == [1]


@pytest.mark.parametrize("flags", [["--sampler", "timer"], ["--rotate", "100ms"]],
                         ids=["timer", "rotated"])
def test_a_real_pool(tmp_path, flags):
    program = compile_c(PROGRAMS / "renamed_threads.c", tmp_path / "pool")
    path = record(tmp_path, program, flags=flags)
    if "--rotate" in flags:
        jitsight("merge", *sorted(tmp_path.glob("jitsight.data.0*")), "-o", path)
    whole = report(path)
    for job in ("import", "export"):
        samples = count(report(path, "--thread", f"job-{job}"), f"run_{job}", "total")
        assert samples == count(whole, f"run_{job}", "total") > 0


def test_a_name_with_a_comma_can_be_chosen_among_others(tmp_path):
    data = with_dump(tmp_path, Jitdump().load(0.5, "work")).thread(1, WORKER)
    data.rename(2, WORKER, "pool[1,5]").sample(30, CODE, tid=WORKER).sample(31, CODE)
    path = data.write(tmp_path / "perf.data")
    assert by_name(path, "--thread", "pool[1,5]") == {"pool[1,5]": 1}
    assert by_name(path, "--thread", "toy,pool[1,5],x") == {"pool[1,5]": 1, "toy": 1}
    assert not by_name(path, "--thread", "pool[1,5]x")
