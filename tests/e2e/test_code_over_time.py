"""Whose an address was: exactly with hand-made files, and by shares with the test JIT."""
import json
import re
from collections import Counter

import pytest

from support import (
    BUILD,
    PROGRAMS,
    WORKLOADS,
    assert_three_to_one,
    compile_c,
    count,
    jitsight,
    named_share,
    perf_record,
    record,
    report,
    run,
    share,
)
from synthetic import CODE, PID, Jitdump, PerfData, own_counts, with_dump

TOY = BUILD / "toy_jit"


def names(folder, recording, *flags):
    """Own counts by function, which packing must not change."""
    path = recording.write(folder / "perf.data")
    result = report(path, *flags)
    jitsight("pack", path, "-o", folder / "packed.data", *flags)
    packed = report(folder / "packed.data")
    assert packed["rows"] == result["rows"]
    assert packed["quality"]["ambiguous"] == result["quality"]["ambiguous"]
    return own_counts(result)


@pytest.mark.parametrize("order", "<>")
def test_loads_and_moves_in_either_byte_order(tmp_path, order):
    dump = (
        Jitdump(order)
        .load(1, "first", padding=5)
        .add(77, 2, b"unknown record")
        .load(300, "second")
        .move(600, CODE, CODE + 4096)
        .add(3, 900, b"")
    )
    recording = with_dump(tmp_path, dump, order=order)
    for ms, address in [(2, CODE), (299, CODE + 63), (300, CODE), (601, CODE + 4096), (601, CODE)]:
        recording.sample(ms, address)
    assert names(tmp_path, recording) == {"first": 2, "second": 2, "[unknown]": 1}


def test_a_load_ends_all_of_what_it_overlaps(tmp_path):
    dump = Jitdump().load(1, "wide", size=128).load(500, "narrow")
    recording = with_dump(tmp_path, dump).sample(2, CODE + 100).sample(501, CODE + 100)
    assert names(tmp_path, recording) == {"wide": 1, "[unknown]": 1}


def test_a_late_load_names_only_the_moments_before_it(tmp_path):
    recording = with_dump(tmp_path, Jitdump().load(500, "late")).sample(399, CODE).sample(401, CODE)
    assert names(tmp_path, recording) == {"late": 1, "[unknown]": 1}


def test_memory_does_not_end_code_but_a_binary_does(tmp_path):
    recording = (
        with_dump(tmp_path, Jitdump().load(1, "code"))
        .mapping(200, "//anon", size=1 << 21)
        .sample(201, CODE)
        .mapping(400, "/no/such/library.so")
        .sample(401, CODE)
        .mapping(600, "//anon")
        .sample(601, CODE)
    )
    assert names(tmp_path, recording) == {"code": 1, "[unknown]": 2}


def test_fork_inherits_and_exec_and_a_reused_pid_do_not(tmp_path):
    child = PID + 1
    recording = (
        with_dump(tmp_path, Jitdump().load(1, "before").load(400, "after"))
        .fork(200, child)
        .sample(500, CODE, pid=child)
        .sample(500, CODE)
        .exec(600, "other", pid=child)
        .sample(601, CODE, pid=child)
        .fork(700, PID, parent=1)
        .sample(701, CODE)
    )
    assert names(tmp_path, recording) == {"before": 1, "after": 1, "[unknown]": 2}


def test_a_return_address_is_looked_up_inside_its_call(tmp_path):
    dump = Jitdump().load(1, "caller").load(1, "neighbour", CODE + 64).load(1, "leaf", CODE + 128)
    path = with_dump(tmp_path, dump).sample(2, CODE + 128, CODE + 64).write(tmp_path / "perf.data")
    assert jitsight("export", path).stdout == "caller;leaf 1\n"


def test_a_map_without_times_is_ambiguous_only_where_names_differ(tmp_path):
    (tmp_path / f"perf-{PID}.map").write_text(
        f"{CODE:x} 80 old\n{CODE:x} 40 new\n{CODE + 256:x} 40 same\n{CODE + 256:x} 40 same\n"
    )
    recording = PerfData().mapping(1, "//anon").sample(2, CODE).sample(2, CODE + 100)
    assert names(tmp_path, recording.sample(2, CODE + 256)) == {"new": 1, "old": 1, "same": 1}
    result = report(tmp_path / "perf.data")
    assert (result["quality"]["named"], result["quality"]["ambiguous"]) == (2, 1)
    assert [row["function"] for row in result["rows"] if row.get("ambiguous")] == ["new"]
    assert "new [ambiguous]" in jitsight("report", tmp_path / "perf.data").stdout


def test_a_map_serves_only_the_tail_that_a_dump_lacks(tmp_path):
    (tmp_path / f"perf-{PID}.map").write_text(
        f"{CODE:x} 40 logged\n{CODE + 64:x} 40 last\n{CODE:x} 40 unflushed\n"
    )
    recording = with_dump(tmp_path, Jitdump().load(1, "logged").load(300, "last", CODE + 64))
    recording.sample(200, CODE).sample(400, CODE).sample(400, CODE + 64)
    assert names(tmp_path, recording) == {"logged": 1, "unflushed": 1, "last": 1}
    assert report(tmp_path / "perf.data")["quality"]["ambiguous"] == 1


@pytest.mark.parametrize("monotonic, flags, remedy", [(False, 0, "-k 1"), (True, 1, "TIME_CONV")])
def test_without_a_common_clock_only_sole_owners_are_sure(tmp_path, monotonic, flags, remedy):
    dump = Jitdump(flags=flags).load(1, "one").load(5, "two").load(9, "alone", CODE + 64)
    recording = with_dump(tmp_path, dump, monotonic=monotonic).sample(2, CODE).sample(2, CODE + 64)
    result = jitsight("report", recording.write(tmp_path / "perf.data"), "--json")
    assert remedy in result.stderr
    quality = json.loads(result.stdout)["quality"]
    assert (quality["named"], quality["ambiguous"]) == (1, 1)


def test_tsc_stamps_are_converted_by_the_recordings_record(tmp_path):
    dump = Jitdump(flags=1).load(4, "one").load(1200, "two").move(2400, CODE, CODE + 64)
    recording = with_dump(tmp_path, dump, monotonic=False)
    recording.add(79, recording.pack("3Q", 4, 4, 0))  # a quarter of a nanosecond for each tick
    recording.sample(299, CODE).sample(301, CODE).sample(601, CODE + 64)
    assert names(tmp_path, recording) == {"one": 1, "two": 2}


def spins(result, *functions):
    counts = [count(result, function) for function in functions]
    assert named_share(result) > 0.97, result["quality"]
    return [number / counts[0] for number in counts[1:]]


def test_two_functions_at_one_address_and_a_third_that_moves(tmp_path):
    result = report(
        record(
            tmp_path,
            TOY,
            *"load 0 first spin 0 200 load 0 second spin 0 400 "
            "load 1 third spin 1 200 move 1 2 load 1 heir spin 2 400".split(),
        )
    )
    assert spins(result, "first", "second", "third") == pytest.approx([2, 3], rel=0.3)
    assert count(result, "heir") == 0


@pytest.mark.parametrize(
    "steps",
    [
        "load 0 first spin 0 200 load-half 0 second spin 0 400",
        "memfd load 0 first spin 0 200 load 0 second spin 0 400",
        "load 0 first load 1 second spin 0 200 fork spin 1 400 exit",
        "load 0 first spin 0 200 place 1 spin 1 5 announce 1 second spin 1 395",
    ],
)
def test_replaced_shared_inherited_and_late_code(tmp_path, steps):
    result = report(record(tmp_path, TOY, *steps.split()))
    assert spins(result, "first", "second") == pytest.approx([2], rel=0.3)


def test_a_growing_map_tells_its_functions_apart_and_stays_the_users(tmp_path):
    steps = "pid map load 0 first sleep 300 spin 0 200 sleep 300 load 0 second sleep 300 spin 0 400"
    pid = jitsight("record", "--", TOY, *steps.split(), cwd=tmp_path).stdout.strip()
    run("rm", f"/tmp/perf-{pid}.map")
    assert spins(report(tmp_path / "jitsight.data"), "first", "second") == pytest.approx(
        [2], rel=0.3
    )


def test_hundreds_of_thousands_of_functions_leave_a_small_file(tmp_path):
    recording = record(tmp_path, TOY, "many", "200000")
    result = report(recording)
    assert min(count(result, f"many_{n}") for n in (0, 100000, 199999)) > 20
    assert recording.stat().st_size < 1e6
    assert [path.name for path in tmp_path.iterdir()] == ["jitsight.data"]


@pytest.mark.unsanitized
def test_churn_agrees_with_perf_inject(tmp_path):
    recording = perf_record(
        tmp_path,
        "node",
        "--perf-prof",
        "--always-sparkplug",
        "--max-old-space-size=12",
        "--max-semi-space-size=1",
        WORKLOADS / "churn.js",
        "1000",
        "60000",  # long enough for most to be sampled
        flags=("-k", "1", "-F", "4000"),
    )
    ours = {name: n for name, n in own_counts(report(recording)).items() if "churn_" in name}
    run(
        "perf",
        "--buildid-dir",
        "/dev/null",
        "inject",
        "--jit",
        "-i",
        recording,
        "-o",
        "injected",
        cwd=tmp_path,
    )
    text = run(
        "perf", "report", "--stdio", "-i", "injected", "-n", "--sort", "sym", cwd=tmp_path
    ).stdout
    theirs = Counter()
    for number, name in re.findall(r"(\d+) +\[\.\] JS:\W*(churn_\d+) ", text):
        theirs[name] += int(number)
    assert len(theirs) > 200 and ours == theirs
    run("find", tmp_path, "-name", "jitted-*", "-delete")


@pytest.mark.parametrize("way, name", [("remapped", "busy"), ("half-written", "patient")])
def test_text_moved_to_memory_and_a_record_finished_late(tmp_path, way, name):
    program = compile_c(PROGRAMS / "awkward_code.c", tmp_path / "awkward")
    assert share(report(record(tmp_path, program, way)), name) > 0.8


def test_a_later_mapping_that_takes_in_living_code(tmp_path):
    program = compile_c(PROGRAMS / "awkward_code.c", tmp_path / "awkward")
    recording = record(tmp_path, program, "merged")
    events = run("perf", "script", "--show-mmap-events", "-F", "tid", "-i", recording).stdout
    sizes = re.findall(r"\[(0x\w+)\((0x[12]0000)\).*anon", events)
    assert sizes == [(sizes[0][0], "0x10000"), (sizes[0][0], "0x20000")]
    result = report(recording)
    assert share(result, "patient") > 0.8 and named_share(result) > 0.97


def test_a_map_that_reuses_an_address_without_a_pause(tmp_path):
    steps = "pid map load 0 first spin 0 100 load 0 second spin 0 300"
    pid = jitsight("record", "--", TOY, *steps.split(), cwd=tmp_path).stdout.strip()
    run("rm", f"/tmp/perf-{pid}.map")
    result = report(tmp_path / "jitsight.data")
    sure, unsure = Counter(), result["quality"]["ambiguous"]
    for row in result["rows"]:
        sure[row["function"]] += 0 if row.get("ambiguous") else row["self"]
    assert count(result, "second") > 0.65 * result["samples"]
    assert sure["first"] + unsure > 0.18 * result["samples"]


@pytest.mark.parametrize("stamps", ["0", "1"], ids=["monotonic", "counter"])
def test_perf_on_its_own_clock_keeps_the_names_or_says_why_not(tmp_path, stamps):
    steps = "dir . load 0 first spin 0 100 load 0 second spin 0 100 load 1 alone spin 1 100"
    recording = perf_record(tmp_path, "env", f"JITDUMP_USE_ARCH_TIMESTAMP={stamps}", TOY,
                            *steps.split(), flags=("-F", "999"))
    said = jitsight("report", recording, "--json")
    result = json.loads(said.stdout)
    assert share(result, "alone") > 0.2
    if result["quality"]["ambiguous"]:
        assert "clock" in said.stderr or "counter" in said.stderr
    else:
        assert share(result, "first") > 0.2 and share(result, "second") > 0.2


def test_a_map_cut_anywhere_in_its_last_line(tmp_path):
    sound, last = f"{CODE:x} 40 first\n{CODE + 64:x} 40 second\n", f"{CODE + 128:x} 40 third\n"
    recording = PerfData().mapping(1, "//anon").sample(2, CODE).sample(2, CODE + 64)
    path = recording.sample(2, CODE + 128).write(tmp_path / "perf.data")
    for length in range(len(last)):
        (tmp_path / f"perf-{PID}.map").write_text(sound + last[:length])
        assert own_counts(report(path)) == {"first": 1, "second": 1, "[unknown]": 1}


def test_node_on_large_pages(tmp_path):
    result = report(record(tmp_path, "node", "--use-largepages=on", WORKLOADS / "hot.js", "0.1"))
    assert named_share(result) > 0.97 and any(
        row["library"].endswith("/node") for row in result["rows"]
    )


def test_the_map_that_the_jvm_writes_as_it_exits(tmp_path):
    run("javac", "-d", tmp_path, WORKLOADS / "Hot.java")
    script = (
        "echo $$; exec java -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit "
        "-XX:+PreserveFramePointer -XX:CompileCommand=quiet "
        "'-XX:CompileCommand=dontinline,Hot::hot_*' Hot 1.5"
    )
    output = jitsight("record", "--no-runtime-setup", "sh", "-c", script, cwd=tmp_path).stdout
    run("rm", f"/tmp/perf-{output.split()[0]}.map")
    result = report(tmp_path / "jitsight.data")
    assert_three_to_one(result)
    assert "Hot" in result["rows"][0]["source"] and "(int)" in result["rows"][0]["source"]
