"""`report`, folded stacks and the command line, on a profile whose every sample is known."""
import os
import subprocess
import unicodedata

import pytest

from support import JITSIGHT, folded, in_terminal, jitsight, report
from synthetic import CODE, PID, Jitdump, own_counts, with_dump

NAMES = [
    "JS:~main /app/main.js:1:1",
    "JS:~work /app/main.js:5:9",
    "JS:*work /app/main.js:5:9",
    "JS:^helper /app/a/util.js:2:3",
    "JS:^helper /app/b/util.js:2:3",
    "JS:* /app/min.js:1:7",
    "JS:* /app/min.js:1:90",
]
MAIN, SLOW_WORK, WORK, HELPER_A, HELPER_B, ANON_A, ANON_B = (CODE + 64 * n + 8 for n in range(7))
CHILD = PID + 1


@pytest.fixture(scope="module")
def profile(tmp_path_factory):
    folder = tmp_path_factory.mktemp("known")
    dump = Jitdump()
    for index, name in enumerate(NAMES):
        dump.load(1, name, CODE + 64 * index)
    recording = with_dump(folder, dump).fork(2, CHILD)
    recording.sample(1000, SLOW_WORK, MAIN).sample(2000, WORK, MAIN)
    recording.sample(3000, WORK, WORK, WORK, MAIN).sample(4000, HELPER_A, WORK, MAIN, period=4)
    recording.sample(5000, HELPER_B, MAIN).sample(6000, ANON_A, MAIN, pid=CHILD)
    return recording.sample(7000, ANON_B, MAIN, pid=CHILD).write(folder / "perf.data")


def test_tiers_merge_namesakes_do_not_and_recursion_counts_once(profile):
    result = report(profile)
    assert [
        (row["function"], row["source"], row["tier"], row["self"], row["total"])
        for row in result["rows"]
    ] == [
        ("helper", "/app/a/util.js:2", "baseline", 1, 1),
        ("work", "/app/main.js:5", "optimized", 3, 4),
        ("helper", "/app/b/util.js:2", "baseline", 1, 1),
        ("(anonymous)", "/app/min.js:1:7", "optimized", 1, 1),
        ("(anonymous)", "/app/min.js:1:90", "optimized", 1, 1),
        ("main", "/app/main.js:1", "interpreter", 0, 7),
    ]
    assert result["samples"] == result["quality"]["named"] == 7
    assert [row["self_percent"] for row in result["rows"][:2]] == [40, 30]
    assert {row["library"] for row in result["rows"]} == {"[jit]"}


def test_keys(profile):
    def rows(keys, *fields):
        return {
            tuple(row[field] for field in fields): row["self"]
            for row in report(profile, "--by", keys)["rows"]
        }

    assert rows("tier", "tier") == {("interpreter",): 1, ("baseline",): 2, ("optimized",): 4}
    assert rows("pid", "pid", "process") == {(PID, "toy"): 5, (CHILD, "toy"): 2}
    assert rows("thread,library", "tid", "library") == {(PID, "[jit]"): 5, (CHILD, "[jit]"): 2}
    assert rows("function,tier", "function", "runtime_tier")["work", "TurboFan"] == 2
    assert "function" not in report(profile, "--by", "library")["rows"][0]
    assert len(report(profile, "--limit", "2")["rows"]) == 2


def outline(nodes):
    return [
        (node["function"], node["self"], node["total"], outline(node["children"])) for node in nodes
    ]


def test_tree_and_callers(profile):
    assert outline(report(profile, "--tree", "--pid", PID)["tree"]) == [
        (
            "main",
            0,
            5,
            [
                ("work", 2, 4, [("helper", 1, 1, []), ("work", 0, 1, [("work", 1, 1, [])])]),
                ("helper", 1, 1, []),
            ],
        )
    ]
    assert outline(report(profile, "--callers", "--time", "0,2.5")["tree"]) == [
        ("work", 3, 3, [("main", 0, 2, []), ("work", 0, 1, [("work", 0, 1, [("main", 0, 1, [])])])])
    ]
    text = jitsight("report", profile, "--tree", "--min-percent", "20").stdout
    assert "/app/a/util.js" not in text and "util.js:2" in text and "min.js" not in text


@pytest.mark.parametrize(
    "flags, samples, weight",
    [
        (["--pid", CHILD], 2, 2),
        (["--thread", f"{PID},{CHILD}"], 7, 10),
        (["--thread", "toy"], 7, 10),
        (["--thread", "nobody"], 0, 0),
        (["--time", "1,3"], 2, 2),
        (["--time", ",500ms"], 1, 1),
        (["--time", "55%,100%"], 3, 3),
        (["--focus", "^w"], 4, 7),
        (["--focus", "help", "--time", "3.5,"], 1, 1),
    ],
)
def test_filters(profile, flags, samples, weight):
    assert report(profile, *flags)["samples"] == samples
    assert sum(number for _, number in folded(profile, *flags)) == weight


def test_text_shows_whole_paths_only_to_tell_files_apart(profile):
    text = jitsight("report", cwd=profile.parent).stdout
    assert "/app/a/util.js:2" in text and " main.js:5" in text and "\x1b" not in text
    assert "optimized (TurboFan) 67%" in text and "Quality: 100.0% named" in text


def test_folded_stacks_keep_namesakes_apart(profile):
    stacks = dict(folded(profile))
    assert stacks["main", "work"] == 2 and stacks["main", "helper (/app/b/util.js:2)"] == 1


def test_names_stay_text(tmp_path):
    names = ["fill<[u8; 32]>", "ends in 12", "two\nlines", '\x1b[31m"red"\\', "\u202eflipped"]
    dump = Jitdump()
    for index, name in enumerate(names):
        dump.load(1, name, CODE + 64 * index)
    recording = with_dump(tmp_path, dump)
    for index in range(len(names)):
        recording.sample(2, CODE + 64 * index)
    path = recording.write(tmp_path / "perf.data")
    assert own_counts(report(path)) == dict.fromkeys(names, 1)
    assert [(len(stack), number) for stack, number in folded(path)] == [(1, 1)] * len(names)
    for command in (["report"], ["report", "--tree"], ["report", "--json"], ["export"]):
        assert not {"\x1b", "\u202e"} & set(jitsight(*command, path).stdout)


@pytest.mark.parametrize("no_colour, has_colour", [("", True), ("1", False)])
def test_colour_on_a_terminal(profile, no_colour, has_colour):
    assert ("\x1b[" in in_terminal("report", profile, no_colour=no_colour)) == has_colour


def columns_of(text):
    return sum(
        0 if unicodedata.combining(letter) else 1 + (unicodedata.east_asian_width(letter) == "W")
        for letter in text
    )


@pytest.mark.parametrize("width", [70, 71, 300])
def test_wide_letters_keep_the_columns_straight(tmp_path, width):
    names = ["plain a.js", "计算总和 a.js", "e\u0301te\u0301 a.js", f"{'長' * 40} /{'径' * 30}.js"]
    dump = Jitdump()
    for number, name in enumerate(names):
        dump.load(1, f"JS:*{name}:1:1", CODE + 64 * number)
    recording = with_dump(tmp_path, dump)
    for number in range(len(names)):
        recording.sample(2, CODE + 64 * number)
    path = recording.write(tmp_path / "perf.data")
    said = in_terminal("report", path, "--native", width=width)
    rows = [line for line in said.splitlines() if "[jit]" in line]
    assert len(rows) == len(names)
    assert len({columns_of(row) for row in rows}) == 1
    said = in_terminal("report", path, width=width + 10)
    starts = [line.split("TurboFan")[0] for line in said.splitlines() if "TurboFan" in line]
    assert len(starts) == len(names) and len(set(map(columns_of, starts))) == 1


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["--by", "colour"], "no key 'colour'"),
        (["--limit", "-1"], "--limit takes"),
        (["--limit"], "needs a value"),
        (["--time", "3"], "FROM,TO"),
        (["--time", "3,1"], "FROM,TO"),
        (["--focus", "("], "no regular expression"),
        (["--pid", "x"], "--pid takes"),
        (["--bogus"], "unknown option --bogus"),
        (["extra"], "unexpected argument"),
    ],
)
def test_wrong_calls(profile, arguments, message):
    assert message in jitsight("report", profile, *arguments, status=2).stderr


def test_help_and_missing_input(tmp_path):
    commands = jitsight("--help").stdout.split("Commands:\n")[1].split("\n\n")[0].splitlines()
    assert len(commands) >= 4
    for name in (line.split()[0] for line in commands):
        assert f"jitsight {name}" in jitsight(name, "--help").stdout.split("Examples:")[1]
    assert "unknown command" in jitsight("reprot", status=2).stderr
    assert "jitsight record" in jitsight("report", cwd=tmp_path, status=1).stderr
    assert "is a directory" in jitsight("report", tmp_path, status=1).stderr


def test_a_full_disk_is_an_error_and_a_closed_pipe_is_quiet(profile):
    assert (
        "No space left"
        in jitsight("export", profile, "-f", "folded", "-o", "/dev/full", status=1).stderr
    )
    with open("/dev/full", "w") as full:
        result = subprocess.run([JITSIGHT, "report", profile], stdout=full, stderr=subprocess.PIPE)
    assert result.returncode == 1 and b"No space left" in result.stderr
    read_end, write_end = os.pipe()
    os.close(read_end)
    assert not subprocess.run(
        [JITSIGHT, "report", profile], stdout=write_end, stderr=subprocess.PIPE
    ).stderr
    os.close(write_end)


def test_a_tree_without_functions_does_not_repeat_a_row(profile):
    def shape(nodes):
        return [(node["tier"], node["self"], shape(node["children"])) for node in nodes]

    tree = report(profile, "--tree", "--by", "tier")["tree"]
    assert shape(tree) == [
        ("interpreter", 1, [("optimized", 4, [("baseline", 1, [])]), ("baseline", 1, [])])
    ]


def test_what_is_left_out_is_told_with_the_way_to_see_it(profile):
    assert "1 more row; --limit 0" in jitsight("report", profile, "--limit", "5").stdout
    pruned = jitsight("report", profile, "--tree", "--limit", "1").stdout
    assert "--min-percent 0 --limit 0 shows all" in pruned
    assert "needs --tree" in jitsight("report", profile, "--min-percent", "5", status=2).stderr


def test_no_native_counts_the_runtime_in_its_caller_but_not_unnamed_code(tmp_path):
    dump = Jitdump()
    for index, name in enumerate(["py::main:/a.py", "py::A.run:/a.py", "py::A.run:/b.py"]):
        dump.load(1, name, CODE + 64 * index)
    main, run_a, run_b, unnamed = (CODE + 64 * n + 8 for n in range(4))
    native = 0x20008
    recording = with_dump(tmp_path, dump).mapping(2, "/gone/python", start=0x20000, size=4096)
    recording.sample(10, native, native, run_a, native, main, native)
    recording.sample(11, native, run_a, main).sample(12, native, run_b, main)
    recording.sample(13, native, unnamed, main).sample(14, native, native)
    path = recording.write(tmp_path / "perf.data")
    assert any("--no-native" in note for note in report(path)["quality"]["notes"])
    rows = report(path, "--no-native")["rows"]
    assert {(r["function"], r["source"], r["library"]): (r["self"], r["total"]) for r in rows} == {
        ("A.run", "/a.py", "[jit]"): (2, 2),
        ("A.run", "/b.py", "[jit]"): (1, 1),
        ("[unknown]", None, "[jit]"): (1, 1),
        ("[unknown]", None, "/gone/python"): (1, 1),
        ("main", "/a.py", "[jit]"): (0, 4),
    }


@pytest.mark.parametrize("function, place", [("crunch", "2:16"), ("GET /users/:id", "2")])
@pytest.mark.parametrize("file", ["/app/a.js", "/srv/app/src/t.js", "/srv/js/app/abc.js",
                                  "/home/me/my app/at 12:30/main.js"])
def test_lines_survive_a_file_name_that_v8_had_freed(tmp_path, function, place, file):
    def freed(name):
        return (b"\x90\x15\x04\0\0\0\0\0" + b"9\0E\xb7p!o\x95" + name.encode()[16:])[:len(name)]

    entries = [(0, 4, freed(file)), (32, 9, freed("/somewhere/else/entirely/inlined.js")),
               (40, 10, b"\xff")]
    dump = Jitdump().lines(1, CODE, entries, padding=7)
    dump.load(1, f"JS:*{function} {file}:{place}", size=256)
    recording = with_dump(tmp_path, dump).sample(10, CODE + 8).sample(11, CODE + 8)
    rows = report(recording.sample(12, CODE + 200).write(tmp_path / "perf.data"), "--by", "line")
    assert [(row["line"], row["self"]) for row in rows["rows"]] == [(f"{file}:4", 2), (None, 1)]


@pytest.mark.parametrize("folder, warnings", [("dist", 1), ("node_modules/package", 0)])
def test_only_the_programs_own_missing_source_maps_are_warned_of(tmp_path, folder, warnings):
    script = tmp_path / folder / "index.js"
    script.parent.mkdir(parents=True)
    script.write_text("function f() {}\n//# sourceMappingURL=index.js.map\n")
    recording = with_dump(tmp_path, Jitdump().load(1, f"JS:*f {script}:1:11")).sample(10, CODE + 8)
    result = jitsight("report", recording.write(tmp_path / "perf.data"))
    assert result.stderr.count("cannot use its source map") == warnings


def test_a_filter_that_matches_nothing_lists_what_there_is(tmp_path):
    path = tmp_path / "text"
    path.write_text("".join(f"{name} {ids} 1.000000: cpu-clock: 1000 f (/a)\n" for name, ids in [
        ("app", "7/7"), ("worker", "7/8"), ("worker", "7/8"), ("other", "9/9")]))

    def said(*flags):
        return jitsight("report", path, *flags).stderr

    assert "no sample is of --pid 5; choose from: 7 (app), 9 (other)\n" in said("--pid", "5")
    assert "choose from: 8 (worker), 7 (app)\n" in said("--pid", "7", "--thread", "other")
    assert not said("--thread", "worker,none")
    for command in ["heatmap"], ["export", "-f", "bolt"]:
        assert "choose from: /a" in jitsight(*command, path, "--library", "b", status=1).stderr


@pytest.mark.parametrize("flags", [[], ["--tree"]])
def test_long_names_stay_whole_in_a_pipe(tmp_path, flags):
    path = tmp_path / "folded"
    path.write_text(f"main;short 1\nmain;{'m' * 100} 1\nmain;{'é' * 300} 1\n")
    rows = [line for line in jitsight("report", path, *flags).stdout.splitlines()
            if "native" in line]
    assert len(rows) == 4 and len({row.index("native") for row in rows if "é" not in row}) == 1
    assert "m" * 100 in "".join(rows) and "é" * 300 in "".join(rows)


def test_focus_falls_back_on_signatures_and_warns_of_no_match(tmp_path):
    dump = Jitdump().load(1, "int com.ex.App.run(int)").load(1, "void org.Other.run()", CODE + 64)
    recording = with_dump(tmp_path, dump).mapping(0.5, "/libjvm.so", start=0x100000)
    path = recording.sample(2, CODE).sample(3, CODE + 64).write(tmp_path / "perf.data")
    assert report(path, "--focus", "^run$")["samples"] == 2
    assert report(path, "--focus", r"com\.ex")["samples"] == 1
    assert "no sampled function matches" in jitsight("report", path, "--focus", "zzz").stderr


def test_focus_takes_pasted_names_and_letters_beyond_ascii(tmp_path):
    dump = Jitdump().load(1, "int Main.lambda$main$0()").load(1, "void A.größe()", CODE + 64)
    recording = with_dump(tmp_path, dump).mapping(0.5, "/libjvm.so", start=0x100000)
    path = recording.sample(2, CODE).sample(3, CODE + 64).write(tmp_path / "perf.data")
    assert own_counts(report(path, "--focus", "lambda$main$0")) == {"lambda$main$0": 1}
    assert own_counts(report(path, "--focus", "gr[öo]ße")) == {"größe": 1}


def test_a_time_outside_the_samples_is_warned_of(profile):
    assert "lies outside the samples" in jitsight("report", profile, "--time", "100,200").stderr
    assert "lies outside" not in jitsight("report", profile, "--time", "0,200").stderr


def test_thread_names_that_may_be_cut_are_warned_of(tmp_path):
    recording = with_dump(tmp_path, Jitdump().load(1, "code"))
    for pid, name in enumerate(["pool-1-thread-1", "pool-1-thread-1", "pool-1-thread-2"], 9000):
        recording.exec(2, name, pid=pid).sample(3, CODE, pid=pid)
    path = recording.write(tmp_path / "perf.data")
    for name, is_doubtful in ("1", True), ("10", True), ("2", False), ("20", True):
        said = jitsight("report", path, "--thread", f"pool-1-thread-{name}").stderr
        assert ("keeps only 15 bytes" in said) == is_doubtful


def test_a_thread_name_that_is_whole_is_not_warned_of(tmp_path):
    recording = with_dump(tmp_path, Jitdump().load(1, "code"))
    for pid, name in enumerate(["pool-1-thread-1", "pool-1-thread-10"], 9000):
        recording.exec(2, name, pid=pid).sample(3, CODE, pid=pid)
    path = recording.write(tmp_path / "perf.data")
    assert jitsight("report", path, "--thread", "pool-1-thread-10").stderr == ""
