"""The program first: activities, the first screen, and the keys and filters that go with them."""
import json
import random
import re
import subprocess
import sys

import pytest
from support import WORKLOADS, folded, jitsight, need, record, report, run
from synthetic import CODE, PID, Jitdump, with_dump

NODE, JVM, LIBC = "/usr/bin/node", "/jdk/lib/server/libjvm.so", "/usr/lib/libc.so.6"
KERNEL, JIT = "[kernel.kallsyms]", "/tmp/perf-7.map"
ORDER = ["program", "runtime", "gc", "compiler", "loading", "native", "kernel", "blocked"]

MAIN = ("JS:~main /app/main.js:1:1", JIT)
RULE = ("JS:*check /app/node_modules/lint/rules/semi.js:9:1", JIT)
SCOPED = ("JS:*walk /app/node_modules/lint/node_modules/@tree/walk/index.js:3:1", JIT)
REQUIRE = ("JS:~Module._load node:internal/modules/cjs/loader:900:1", JIT)
LOAD_IC, HANDLER = ("Builtins_LoadIC", NODE), ("Builtins_AddHandler", NODE)
COLLECT = ("v8::internal::Heap::CollectGarbage", NODE)
OPTIMIZE = ("v8::internal::compiler::PipelineImpl::OptimizeGraph", NODE)
MEMCPY, START, FAULT = ("memcpy", LIBC), ("start_thread", LIBC), ("do_page_fault", KERNEL)

# The activity, the samples, and their stack from the leaf.
STACKS = [
    ("program", 20, [RULE, MAIN]),
    ("program", 4, [HANDLER, MAIN]),
    ("program", 3, [SCOPED, RULE, MAIN]),
    ("program", 1, [MAIN, COLLECT, MAIN]),
    ("runtime", 10, [LOAD_IC, RULE, MAIN]),
    ("gc", 5, [FAULT, MEMCPY, COLLECT, RULE, MAIN]),
    ("gc", 7, [MEMCPY, COLLECT, START]),
    ("compiler", 30, [OPTIMIZE, START]),
    ("compiler", 2, [MEMCPY, OPTIMIZE, START]),
    ("loading", 6, [LOAD_IC, REQUIRE, MAIN]),
    ("native", 3, [MEMCPY, MAIN]),
    ("native", 1, [("deflate", NODE), START]),
    ("kernel", 8, [FAULT, MEMCPY, RULE, MAIN]),
]


def script(stacks, thread="node", pid=7, tid=7):
    """As `perf script` prints them, a millisecond each."""
    return "".join(
        f"{thread} {pid}/{tid} 1.000000: 1000000 cpu-clock:\n"
        + "".join(f"\t{'ffffffff81000010' if library == KERNEL else '4010'} {name} ({library})\n"
                  for name, library in stack) + "\n"
        for _, count, stack in stacks for _ in range(count))


def saved(folder, text, name="script.txt"):
    (folder / name).write_text(text)
    return folder / name


def activities(path, *flags):
    return {row["activity"]: row["samples"] for row in report(path, *flags)["activities"]}


def expected(stacks):
    counts = {name: sum(count for activity, count, _ in stacks if activity == name)
              for name in ORDER}
    return {name: count for name, count in counts.items() if count}


def by(path, key, *flags):
    return {row[key]: (row["self"], row["total"])
            for row in report(path, "--by", key, *flags)["rows"]}


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    return saved(tmp_path_factory.mktemp("known"), script(STACKS))


def test_each_sample_has_one_activity(known):
    result = report(known)
    assert result["activities"] == [{"activity": name, "samples": count, "percent": count}
                                    for name, count in expected(STACKS).items()]
    assert result["rows"][0]["function"] == OPTIMIZE[0] and result["rows"][0]["self"] == 30
    assert by(known, "activity") == {name: (n, n) for name, n in expected(STACKS).items()}
    tree = report(known, "--by", "activity", "--tree")["tree"]
    assert {node["activity"]: node["total"] for node in tree} == expected(STACKS)


@pytest.mark.parametrize("seed", range(4))
def test_filters_keep_each_samples_activity_and_all_the_time(tmp_path, seed):
    chance = random.Random(seed)
    stacks = [(name, chance.randint(1, 9), stack) for name, _, stack in chance.sample(STACKS, 9)]
    path = saved(tmp_path, script(stacks))
    assert activities(path) == activities(path, "--no-native") == expected(stacks)
    chosen = chance.sample(sorted(expected(stacks)), 2)
    assert activities(path, "--activity", ",".join(chosen), "--no-native") == {
        name: expected(stacks)[name] for name in chosen}
    assert sum(n for _, n in folded(path, "--no-native")) == sum(expected(stacks).values())
    assert report(path, "--no-native")["quality"] == report(path)["quality"]


def test_the_first_screen_has_the_programs_functions_with_what_they_call(known):
    lines = jitsight("report", known).stdout.splitlines()
    assert lines[1] == ("program 28.0%, runtime 10.0%, gc 12.0%, compiler 32.0%, loading 6.0%, "
                        "native 4.0%, kernel 8.0%")
    assert [line.split()[:5] for line in lines[3:8]] == [
        ["Self", "Total", "Self", "ms", "Total"],
        ["43.0%", "46.0%", "43", "46", "check"],
        ["8.0%", "60.0%", "8", "60", "main"],
        ["6.0%", "6.0%", "6", "6", "Module._load"],
        ["3.0%", "3.0%", "3", "3", "walk"]]
    assert lines[10].split() == ["30.0%", "30", OPTIMIZE[0], "compiler", "node"]
    native = jitsight("report", known, "--native").stdout.splitlines()
    assert native[2].split()[:4] == ["Self", "Total", "Samples", "Function"]
    assert native[3].split()[:4] == ["30.0%", "32.0%", "30", OPTIMIZE[0]]
    assert "choose one" in jitsight("report", known, "--native", "--no-native", status=2).stderr


def test_the_first_screen_fits_a_pipe(tmp_path):
    long = (f"JS:*{'f' * 200} /{'d' * 150}.js:1:1", JIT)
    path = saved(tmp_path, script([("", 1, [long]), ("", 1, [("v8::" + "x" * 300, NODE), long]),
                                   ("", 1, [("Builtins_InterpreterEntryTrampoline", NODE)])]))
    said = jitsight("report", path).stdout
    assert "hide frames of Node" in said and max(map(len, said.splitlines())) == 120


def test_a_program_without_a_runtime_has_the_plain_table(tmp_path):
    stacks = [("", 3, [MEMCPY, ("main", "/bin/tool")]), ("", 1, [FAULT, ("main", "/bin/tool")])]
    path = saved(tmp_path, script(stacks, "tool"))
    assert jitsight("report", path).stdout == jitsight("report", path, "--native").stdout
    assert activities(path) == {"program": 3, "kernel": 1}
    assert report(path, "--no-native")["rows"] == report(path)["rows"]


def test_beside_a_runtime_another_process_is_still_a_program(tmp_path):
    tool = [("", 50, [MEMCPY, ("link", "/bin/tool")])]
    path = saved(tmp_path, script(STACKS) + script(tool, "tool", 8, 8))
    assert activities(path)["program"] == 78
    assert re.search(r"33.3% +33.3% +50 +50 +link +native +tool", jitsight("report", path).stdout)


def test_no_native_makes_one_row_of_the_collector_and_of_the_compiler(known):
    assert dict(folded(known, "--no-native")) == {
        ("main", "check"): 43, ("main",): 7, ("main", "main"): 1, ("main", "check", "walk"): 3,
        ("main", "Module._load"): 6, ("[gc]",): 7, ("[compiler]",): 32,
        ("start_thread", "deflate"): 1}


def test_no_native_holds_in_an_export_for_perf(tmp_path):
    dump = Jitdump().load(1, "JS:~main /a.js:1:1").load(1, "JS:*work /a.js:5:1", CODE + 64)
    recording = with_dump(tmp_path, dump).mapping(2, "/gone/node", start=0x20000, size=4096)
    recording.sample(10, 0x20008, CODE + 72, 0x20010, CODE + 8).sample(11, CODE + 8, 0x20010)
    jitsight("export", recording.write(tmp_path / "a"), "--no-native", "-o", tmp_path / "b.data")
    said = run(need("perf"), "script", "-i", tmp_path / "b.data", "-F", "ip,sym").stdout
    assert [re.findall(r"main|work|unknown", stack) for stack in said.strip().split("\n\n")] == [
        ["work", "main"], ["main"]]


def test_a_threads_name_counts_only_where_the_program_does_not_run(tmp_path):
    method = ("void a.b.Shop.buy(int)", JIT)
    path = saved(tmp_path, script([("", 2, [MEMCPY, ("[unknown]", JVM)])], "GC Thread#0", tid=8)
                 + script([("", 3, [FAULT, ("[unknown]", JVM)])], "C2 CompilerThre", tid=9)
                 + script([("", 5, [method, ("[unknown]", JVM)])], "G1 of a user", tid=10))
    assert activities(path) == {"program": 5, "gc": 2, "compiler": 3}


def test_a_wrong_or_absent_activity_is_told(known):
    assert "are program, runtime" in jitsight("report", known, "--activity", "io", status=2).stderr
    assert "no sample is of" in jitsight("report", known, "--activity", "blocked").stderr


def test_by_file_and_package_count_native_code_in_its_caller(known):
    assert by(known, "file")["/app/node_modules/lint/rules/semi.js"] == (43, 46)
    packages = by(known, "package")
    assert {name: packages[name][0] for name in ("lint", "@tree/walk", "/app", "node", "[gc]")} == {
        "lint": 43, "@tree/walk": 3, "/app": 8, "node": 7, "[gc]": 7}
    assert by(known, "file", "--native")["/app/node_modules/lint/rules/semi.js"] == (20, 46)


def test_the_files_in_focus_are_ranked_with_what_they_call(tmp_path):
    caller = ("JS:*check /app/rules/calls.js:1:1", JIT)
    path = saved(tmp_path, script([("", 5, [SCOPED, caller, MAIN]), ("", 3, [RULE, MAIN])]))
    text = jitsight("report", path, "--by", "file", "--focus", "/rules/").stdout
    named, others = ([line.split("/")[-1] for line in part.splitlines() if line.endswith(".js")]
                     for part in text.split("The others"))
    assert (named, others) == (["calls.js", "semi.js"], ["index.js", "main.js"])
    assert "The others" not in jitsight("report", path, "--by", "file", "--focus", "check").stdout


def test_focus_goes_by_path(known):
    assert report(known, "--focus", "/rules/")["samples"] == 46
    assert report(known, "--focus", r"semi\.js")["samples"] == 46
    assert report(known, "--focus", "walk")["samples"] == 3


@pytest.mark.parametrize("binary, name, shown, package", [
    ("libjvm.so", "int a.b.Shop$Cart.total(a.b.Item)", "Shop$Cart.total", "a.b"),
    ("libjvm.so", "void a.Shop.<init>()", "Shop.<init>", "a"),
    ("libcoreclr.so", "instance !0 [Shop.Core] A.List`1[A.B].Get::At(int32)[OptimizedTier1]",
     "Get::At", "Shop.Core"),
    ("libcoreclr.so", "void [Core] A.List`1[System.Int32]::Add(!0)[OptimizedTier1]",
     "List`1::Add", "Core"),
    ("mono", "A.B.Shop:Buy (int)", "Shop:Buy", "A.B"),
    ("beam.smp", "$lists:sort/1", "lists:sort", "lists"),
    ("python3", "py::Model.save:/v/lib/python3.12/site-packages/django/db/m.py", "Model.save",
     "django"),
    ("python3", "py::loads:/usr/lib/python3.12/json/__init__.py", "loads", "json"),
    ("ruby", "[JIT] call@/g/gems/3.4.0/gems/rack-test-2.1.0/lib/t.rb:3", "call", "rack-test"),
    ("php", "JIT$/app/vendor/twig/twig/src/Env.php", "{main}", "twig/twig"),
])
def test_a_method_has_its_class_and_its_package(tmp_path, binary, name, shown, package):
    recording = with_dump(tmp_path, Jitdump().load(1, name))
    recording.mapping(0.5, f"/gone/{binary}", start=0x20000, size=4096).sample(2, CODE + 8)
    path = recording.write(tmp_path / "perf.data")
    assert jitsight("report", path).stdout.splitlines()[4].split()[4] == shown
    assert list(by(path, "package")) == [package]


def test_overloads_show_their_parameters(tmp_path):
    names = ["void a.Shop.buy(b.Item)", "void a.Shop.buy(c.Item)", "void a.Shop.sell(int)",
             "void a.Shop.buy(java.lang.String[], int)"]
    path = saved(tmp_path, script([("", 4 - n, [(name, JIT), ("x", JVM)])
                                   for n, name in enumerate(names)]))
    rows = jitsight("report", path).stdout.splitlines()[4:8]
    assert [row.split("  ")[-1].strip() for row in rows] == [*names[:2], "a", "a (String[], int)"]


def test_a_class_without_a_package_shows_its_file(tmp_path):
    dump = Jitdump().lines(1, CODE, [(0, 5, b"App.java")]).load(1, "long App.walk(int)")
    recording = with_dump(tmp_path, dump)
    recording.mapping(0.5, "/gone/libjvm.so", start=0x20000, size=4096).sample(2, CODE + 8)
    row = jitsight("report", recording.write(tmp_path / "perf.data")).stdout.splitlines()[4].split()
    assert (row[4], row[-1]) == ("App.walk", "App.java")


def test_main_is_the_first_thread_unless_another_has_that_name(tmp_path):
    recording = with_dump(tmp_path, Jitdump().load(1, "work")).thread(2, PID + 1)
    recording.sample(100, CODE).sample(101, CODE, tid=PID + 1).sample(102, CODE, tid=PID + 1)
    assert report(recording.write(tmp_path / "a"), "--thread", "main")["samples"] == 1
    recording.rename(3, PID + 1, "main")
    assert report(recording.write(tmp_path / "b"), "--thread", "main")["samples"] == 2


def gate(folder, before, after, *flags, status):
    paths = [saved(folder, script(stacks), name) for name, stacks in (("a", before), ("b", after))]
    result = jitsight("diff", *paths, "--fail-above", "5", "--json", *flags, status=status)
    failures = json.loads(result.stdout)["gate"]["failures"]
    return [failure.get("function") or failure["activity"] for failure in failures], result


def spread(each):
    """No native function has enough of check's time to be above the limit."""
    natives = [("", each, [(f"icu::f{n}", NODE), RULE, MAIN]) for n in range(20)]
    return [("", 1000, [MAIN]), *natives]


def test_the_gate_counts_native_code_in_its_caller_and_passes_the_cure(tmp_path):
    failures, result = gate(tmp_path, spread(25), spread(50), status=1)
    assert failures == ["check", "native"]
    assert "check grew by 16.67 points (semi.js:9), the activity native by 16.67" in result.stderr
    rows = {row["function"]: row for row in json.loads(result.stdout)["rows"]}
    assert rows["icu::f0"]["b"]["self"] == 50 and rows["check"]["b"]["self"] == 0
    assert gate(tmp_path, spread(25), spread(50), "--native", status=1)[0] == ["native"]
    gate(tmp_path, spread(50), spread(25), status=0)


def test_the_gate_fails_on_a_collector_that_no_function_calls(tmp_path):
    before, after = ([("", 1000, [MAIN]), ("", n, [COLLECT, START])] for n in (100, 300))
    assert gate(tmp_path, before, after, status=1)[0] == ["gc"]
    gate(tmp_path, after, before, status=0)


def test_blocked_time_is_its_own_activity(tmp_path):
    program = "import time\ndef rest(): time.sleep(0.3)\nrest()\nsum(range(3 * 10**6))"
    path = record(tmp_path, sys.executable, "-c", program, flags=["--off-cpu"])
    rows = report(path, "--activity", "blocked", "--no-native")["rows"]
    assert rows[0]["function"] == "rest" and rows[0]["self"] > 250
    others = report(path, "--activity", ",".join(ORDER[:-1]), "--no-native")["rows"]
    assert sum(row["self"] for row in others if row["function"] == "rest") < 20


def test_a_process_goes_by_its_script(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.py").write_text("import time\nsum(range(10**7))\ntime.sleep(1)")
    path = record(tmp_path, "sh", "-c", '"$0" -B a.py secret & "$0" ./b.py; wait', sys.executable)
    jitsight("merge", path, "-o", tmp_path / "merged")
    jitsight("pack", path, "-o", tmp_path / "packed")
    for each in (path, tmp_path / "merged", tmp_path / "packed"):
        rows = report(each, "--by", "pid")["rows"]
        assert sorted(row["script"] for row in rows[:2]) == ["./b.py", "a.py"]
    said = jitsight("report", path, "--by", "pid").stdout
    assert re.search(r"python3\S* a.py\n", said) and re.search(r"python3\S* b.py\n", said)


def test_a_process_that_was_attached_to_has_its_script(tmp_path):
    (tmp_path / "spin.py").write_text("print(flush=True)\nwhile True: pass")
    with subprocess.Popen([sys.executable, "spin.py"], cwd=tmp_path,
                          stdout=subprocess.PIPE) as child:
        try:
            child.stdout.readline()
            jitsight("record", "-p", child.pid, "-d", "0.3", cwd=tmp_path)
        finally:
            child.kill()
    assert report(tmp_path / "jitsight.data", "--by", "pid")["rows"][0]["script"] == "spin.py"


# Each keeps its collector busy, and prints the share of its CPU time that this took.
COLLECTING = {
    "python": [sys.executable, "-c", """
import gc, time
kept, spent = [[] for _ in range(200000)], 0
for _ in range(20):
    spent -= time.process_time(); gc.collect(); spent += time.process_time()
    sum(range(500000))
print(spent / time.process_time())"""],
    "ruby": ["ruby", "-e", """
kept = Array.new(100000) { [] }
800000.times { |n| kept[n % 100000] = "#{n}" * 20 }
puts GC.total_time / 1e9 / Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID)"""],
    "php": ["php", "-r", """
function cpu() { $u = getrusage(); return $u["ru_utime.tv_sec"] + $u["ru_utime.tv_usec"] / 1e6
    + $u["ru_stime.tv_sec"] + $u["ru_stime.tv_usec"] / 1e6; }
gc_disable();
for ($spent = $round = 0; $round < 30; $round++) {
    for ($i = 0; $i < 100000; $i++) { $a = new stdClass; $a->a = $a; }
    $spent -= cpu(); gc_collect_cycles(); $spent += cpu();
}
echo $spent / cpu();"""],
    # With so much room, it collects only when it is told to.
    "node": ["node", "--expose-gc", "--min-semi-space-size=64", "--max-semi-space-size=64",
             "-e", """
const cpu = () => { const u = process.cpuUsage(); return u.user + u.system; };
const kept = Array.from({length: 300000}, () => []);
let spent = 0, x = 1;
for (let round = 0; round < 5; round++) {
  spent -= cpu(); gc(); spent += cpu();
  for (let i = 0; i < 8e6; i++) x = (x * 31 + i) | 0;
}
console.log(spent / cpu(), kept.length + x);"""],
}


@pytest.mark.unsanitized
@pytest.mark.parametrize("runtime", COLLECTING)
def test_the_collectors_share_is_the_runtimes_own(tmp_path, runtime):
    need(COLLECTING[runtime][0])
    said = jitsight("record", "-q", "--", *COLLECTING[runtime], cwd=tmp_path).stdout
    own, ours = float(said.split()[0]), activities(tmp_path / "jitsight.data")
    assert own > 0.1 and ours["gc"] / sum(ours.values()) == pytest.approx(own, rel=0.3, abs=0.05)


# The command, and as many requests as take about a second.
SERVICES = {
    "node": (["node", WORKLOADS / "labels.js"], 600),
    "python": ([sys.executable, WORKLOADS / "labels.py"], 400),
    "java": (["java", "-cp", ".", "Labels"], 1000),
}


def serve(folder, runtime, name, labels):
    command, requests = SERVICES[runtime]
    need(command[0])
    if runtime == "java" and not (folder / "Labels.class").exists():
        run(need("javac"), "-d", folder, WORKLOADS / "Labels.java")
    return record(folder, *command, requests, labels, name=name, flags=["-F", "4000"])


@pytest.mark.unsanitized
@pytest.mark.parametrize("runtime", ["python", *(pytest.param(name, marks=pytest.mark.runtimes)
                                                 for name in ("node", "java"))])
def test_the_gate_names_a_planted_slowdown(tmp_path, runtime):
    fast, slow = serve(tmp_path, runtime, "fast", 10), serve(tmp_path, runtime, "slow", 30)
    said = jitsight("diff", fast, slow, "--fail-above", "5", status=1).stderr
    assert re.match(r"jitsight: (Labels\.)?label grew by", said)
