"""`record --rotate`, whose files each stand alone, and `merge`, which adds files up."""
import os
from collections import Counter

from record_support import TOY_JIT, build, own_mounts, running, wait_until
from support import JITSIGHT, count, folded, jitsight, need, perf_record, record, report, run


def totals(*recordings):
    """Samples by stack, added up, without the libraries that tell namesakes apart."""
    sums = Counter()
    for recording in recordings:
        for stack, number in folded(recording, "--event", "all"):
            sums[tuple(name.split(" (")[0] for name in stack)] += number
    return sums


def test_each_file_stands_alone_and_they_merge_back(tmp_path):
    # The child runs code that its parent loaded long before, and the parent later replaces it.
    steps = ["load", 0, "old", "spin", 0, 400, "fork", "spin", 0, 400, "exit",
             "load", 0, "new", "spin", 0, 400]
    jitsight("record", "--rotate", "250ms", TOY_JIT, *steps, cwd=tmp_path)
    files = sorted(tmp_path.iterdir())
    assert len(files) >= 4 and files[0].name == "jitsight.data.000001"
    for path in files[::len(files) // 4]:
        assert jitsight("report", path).stderr == ""
        rows = report(path, "--by", "pid,function,library")["rows"]
        assert not [row for row in rows if row["function"] == "[unknown]" and
                    row["library"] in ("[jit]", "[unknown]") and row["self"] > 2]
        assert {row["process"] for row in rows} <= {"toy_jit"}
    merged = tmp_path / "all.data"
    jitsight("merge", *files, "-o", merged)
    assert totals(merged) == totals(*files)
    result = report(merged)
    assert 1.5 < count(result, "old") / count(result, "new") < 2.7
    assert len(report(merged, "--by", "pid")["rows"]) == 2
    lines = run(need("perf"), "script", "-G", "-F", "tid", "-i", merged).stdout
    assert len(lines.split()) == result["samples"]


def test_the_user_is_led_to_the_rotated_files(tmp_path):
    said = jitsight("record", "--rotate", "100ms", "-e", "alignment-faults", "sleep", 1,
                    cwd=tmp_path).stderr
    assert "look at the earlier ones" in said
    said = jitsight("report", cwd=tmp_path, status=1).stderr
    assert "`jitsight merge jitsight.data.0* -o jitsight.data`" in said


def test_only_this_runs_own_files_are_deleted(tmp_path):
    (tmp_path / "out.000007").write_text("an earlier run's")
    script = """await() { until [ $(ls | tail -1 | cut -d. -f2) -ge $1 ]; do sleep 0.02; done; }
        await 9; rm -f out.000008; echo mine >out.000008; await 14"""
    record(tmp_path, "sh", "-c", script, flags=["--rotate", "100ms", "--keep", 3], name="out")
    first, second, *kept = sorted(tmp_path.iterdir())
    assert (first.read_text(), second.read_text()) == ("an earlier run's", "mine\n")
    assert len(kept) == 3 and kept[0].name >= "out.000012"


def test_dead_code_leaves_the_disk_and_living_code_stays(tmp_path):
    churn = [word for i in range(3000) for word in ("load", 1, f"dead_{i}_" + "x" * 200)]
    steps = ["load", 0, "survivor", *churn, "load", 1, "last", "spin", 0, 600000]
    with running(JITSIGHT, "record", "-q", "--rotate", "200ms", TOY_JIT, *steps, cwd=tmp_path,
                 env={**os.environ, "JITSIGHT_JIT_DIR": ""}) as recorder:
        children = f"/proc/{recorder.pid}/task/{recorder.pid}/children"

        def dump_is_cut():
            with open(children) as listing:
                pids = listing.read().split()
            sizes = [os.stat(f"/proc/{pid}/fd/{fd}") for pid in pids[1:]
                     for fd in os.listdir(f"/proc/{pid}/fd")]
            return any(size.st_size > 1e6 and size.st_blocks * 512 < 1e5 for size in sizes)

        try:
            wait_until((tmp_path / "jitsight.data.000002").exists)
            wait_until(dump_is_cut)
            later = len(list(tmp_path.glob("*.data.*"))) + 1
            wait_until((tmp_path / f"jitsight.data.{later + 2:06}").exists)
        finally:
            recorder.terminate()
            recorder.wait(60)
    assert count(report(tmp_path / f"jitsight.data.{later:06}"), "survivor") > 0


def test_runs_with_the_same_pids_and_addresses_stay_apart(tmp_path):
    for name in ("one", "two"):
        script = f"exec unshare -pf --mount-proc setarch -R {JITSIGHT} record -o {name}.data " \
                 f"{TOY_JIT} load 0 {name} span work 0 150"
        run(*own_mounts(), script, cwd=tmp_path)
    inputs = [tmp_path / "two.data", tmp_path / "one.data"]
    assert len({report(path, "--by", "pid")["rows"][0]["pid"] for path in inputs}) == 1
    merged = tmp_path / "all.data"
    jitsight("merge", *inputs, "-o", merged)
    assert totals(merged) == totals(*inputs)
    assert len(report(merged, "--by", "pid")["rows"]) == 2
    inside = report(merged, "--focus", "^(one|two)$")["samples"]
    assert inside > 200 and "work" in jitsight("markers", merged).stdout


def test_other_tools_files_and_other_events(tmp_path):
    program = build(tmp_path, "sleeper")
    (tmp_path / "a.folded").write_text("main;left 30\nmain;right 12\n")
    (tmp_path / "b.folded").write_text("start;other 5\nmain;left 1\n")
    inputs = [perf_record(tmp_path, program, 0.2, 10, flags=["-g", "-e", "cpu-clock"]),
              tmp_path / "a.folded", record(tmp_path, program, 0.2, 10), tmp_path / "b.folded"]
    expected = totals(*inputs)
    said = jitsight("merge", *inputs, "-o", tmp_path / "all.data").stderr
    program.unlink()
    assert "events are kept apart" in said
    assert f"wrote {tmp_path}/all.data, " in said and said.endswith("from 4 files\n")
    assert totals(tmp_path / "all.data") == expected


def test_a_bad_input_leaves_no_output(tmp_path):
    (tmp_path / "good").write_text("main 1\n")
    (tmp_path / "bad").write_bytes(b"\0\1\2")
    assert "bad: " in jitsight("merge", "good", "bad", "-o", "out", cwd=tmp_path, status=1).stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bad", "good"]


def test_text_without_periods_is_not_added_to_weighted_samples(tmp_path):
    sample = "spin 7 1.000000: {}cpu-clock: \n\t  401000 work+0x1 (/bin/spin)\n\n"
    (tmp_path / "weighed.txt").write_text(sample.format("1000000 "))
    (tmp_path / "bare.txt").write_text(sample.format(""))
    said = jitsight("merge", "weighed.txt", "bare.txt", "-o", "all", cwd=tmp_path, status=1).stderr
    assert "bare.txt: only some inputs have periods for cpu-clock" in said
