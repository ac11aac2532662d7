"""`record -e alloc` and `-e lock`, on programs that print the truth."""
import gzip
import json
import os
import re
import shutil
import subprocess

import pytest

from record_support import ordinary_user, own_mounts, running, wait_until
from support import (JITSIGHT, PROGRAMS, compile_c, conda_prefix, folded, jitsight, need, record,
                     report, run, stack_share)

SOURCES = PROGRAMS / "hooks"
extra = pytest.mark.runtimes
PYTHONS = [*(f"python=3.{minor}" for minor in range(9, 16)), "python-freethreading=3.14"]
JAVAS = ["openjdk=11", "openjdk=21", "openjdk=25"]
NODES = ["nodejs=22", "nodejs=24", "nodejs=26"]
# Of `large`, `small` and `leak`. V8's optimised code makes an array with its items.
TYPES = {"c": ("malloc", "malloc", "malloc"), "python": ("bytes", "str", "Leaked"),
         "openjdk": ("byte[]", "int[]", "long[]"), "nodejs": (None, None, "Leaked")}


def builds(*usual, others):
    return pytest.mark.parametrize("build", [
        *usual, *(pytest.param(build, marks=extra) for build in others)])


def language(build):
    return re.split("[=-]", build)[0]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    compile_c(SOURCES / "planted.c", folder / "planted", "-fno-optimize-sibling-calls")
    if shutil.which("javac"):
        run("javac", "-source", 8, "-target", 8, "-d", folder, SOURCES / "Planted.java")
    return folder


def command(build, built):
    if build == "c":
        return [built / "planted"]
    name, *arguments = {"python": ["python3", SOURCES / "planted.py"],
                        "openjdk": ["java", "-Xmn32m", "-cp", built, "Planted"],
                        "nodejs": ["node", SOURCES / "planted.js"]}[language(build)]
    return [conda_prefix(build) / "bin" / name if "=" in build
            else "/usr/bin/python3" if name == "python3" else need(name), *arguments]


def sample(folder, events, *words, flags=(), **options):
    """The recording and the truth. The program's standard error must stay empty."""
    result = jitsight("record", "-q", "-e", events, *flags, "--", *words, cwd=folder, **options)
    assert result.stderr == ""
    return folder / "jitsight.data", int(result.stdout)


def weight(result, name, key="function", column="self_weight"):
    return sum(row[column] for row in result["rows"] if row[key] == name)


def assert_allocations(recording, truth):
    result = report(recording, "--event", "alloc", "--limit", 0, "--no-native")
    large, small, leak = (weight(result, name) for name in ("large", "small", "leak"))
    assert result["unit"] == "bytes" and result["quality"]["lost"] == 0
    assert 2 < large / small < 4.5, result["rows"][:4]
    assert 0.85 < (large + small + leak) / truth < 1.15, result["rows"][:4]
    assert result["quality"]["whole_percent"] > 95


@builds("c", "python", "openjdk", "nodejs", others=PYTHONS + JAVAS + NODES)
def test_allocations(tmp_path, built, build):
    recording, truth = sample(tmp_path, "alloc", *command(build, built), "alloc")
    assert_allocations(recording, truth)
    rows = report(recording, "--by", "function,type", "--limit", 0)["rows"]
    for function, name in zip(("large", "small", "leak"), TYPES[language(build)]):
        own = {"rows": [row for row in rows if row["function"] == function]}
        assert not name or weight(own, name, "type") > 0.2 * weight(own, function), own
    assert jitsight("annotate", recording, "-s", "large").stderr == ""
    live = report(recording, "--live", "--no-native")
    assert live["rows"][0]["function"] == "leak"
    # It allocates ten to thirty times as much, and some of that dies in an old generation.
    assert weight(live, "large") < 0.6 * weight(live, "leak")
    markers = json.loads(jitsight("markers", recording, "--json").stdout)["markers"]
    young = {"python": "GC generation 0", "openjdk": "GC young", "nodejs": "GC scavenge"}
    assert build == "c" or young[language(build)] in [marker["name"] for marker in markers]


@pytest.mark.unsanitized
@builds("c", "python", others=PYTHONS)
def test_a_planted_lock_beside_idle_threads(tmp_path, built, build):
    recording, truth = sample(tmp_path, "lock", *command(build, built), "lock")
    result = report(recording, "--by", "function,type")
    top = result["rows"][0]
    assert result["unit"] == "nanoseconds" and top["function"] == "contend"
    assert re.fullmatch("(mutex|Lock) 0x[0-9a-f]+", top["type"])
    assert top["self_weight"] > 0.8 * (result["weight"] - weight(result, "GIL", "type"))
    assert 0.5 < top["self_weight"] / truth < 1.1
    assert [row["activity"] for row in result["activities"]] == ["blocked"]


@pytest.mark.unsanitized
@builds("python", others=PYTHONS[:-1])
def test_the_gil(tmp_path, built, build):
    recording, _ = sample(tmp_path, "lock", *command(build, built), "gil")
    result = report(recording, "--by", "function,type")
    assert (result["rows"][0]["function"], result["rows"][0]["type"]) == ("compute", "GIL")
    assert weight(result, "GIL", "type") > 0.9 * result["weight"]


def assert_java_locks(recording, truth):
    types = report(recording, "--event", "lock", "--by", "type")
    functions = report(recording, "--event", "lock", "--limit", 0)
    monitor = weight(types, "Planted$Ledger", "type")
    lock = weight(types, "java.util.concurrent.locks.ReentrantLock", "type")
    assert min(monitor, lock) > 0.1 * truth and 0.6 < (monitor + lock) / truth < 1.1, types["rows"]
    assert monitor + lock > 0.8 * types["weight"], types["rows"]
    assert weight(functions, "onMonitor") > 0.9 * monitor
    assert weight(functions, "onLock") > 0.9 * lock
    assert weight(functions, "contend", column="total_weight") > 0.9 * (monitor + lock)
    waited = jitsight("annotate", recording, "--event", "lock", "-s", "onLock")
    count = weight(functions, "onLock", column="self")
    assert f"\n{count:,} samples in its code" in waited.stdout and waited.stderr == ""


@pytest.mark.unsanitized
@pytest.mark.parametrize("build, mode", [
    ("openjdk", "both"), *(pytest.param(build, "both", marks=extra) for build in JAVAS),
    *(pytest.param(build, "virtual", marks=extra) for build in JAVAS[1:])])
def test_java_locks(tmp_path, built, build, mode):
    assert_java_locks(*sample(tmp_path, "lock", *command(build, built), mode))


def test_the_users_own_java_options_are_announced_as_ever(tmp_path, built):
    words, env = [*command("openjdk", built), "none"], {**os.environ, "JAVA_TOOL_OPTIONS": "-Da=b"}
    result = jitsight("record", "-q", "-e", "lock", "--", *words, cwd=tmp_path, env=env)
    assert result.stderr == "Picked up JAVA_TOOL_OPTIONS: -Da=b\n"


def attach_and_run(folder, jvm, pid, events, mode):
    """Records while the JVM does one job."""
    words = [JITSIGHT, "record", "-q", "-e", events, "-p", pid, "--", "sh", "-c", "echo; read _"]
    with running(*words, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as recorder:
        recorder.stdout.readline()
        print(mode, file=jvm.stdin, flush=True)
        truth = int(jvm.stdout.readline())
        assert recorder.communicate("\n")[1] == ""
    return folder / "jitsight.data", truth


@builds("openjdk", others=JAVAS)
def test_attaching_to_a_jvm_twice(tmp_path, built, build):
    with running(*command(build, built), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as jvm:
        assert jvm.stdout.readline() == "ready\n"
        assert_java_locks(*attach_and_run(tmp_path, jvm, jvm.pid, "lock", "both"))
        assert_allocations(*attach_and_run(tmp_path, jvm, jvm.pid, "cpu-clock,alloc", "alloc"))
        assert jvm.communicate("alloc\nboth\n")[0].count("\n") == 2 and jvm.returncode == 0


@pytest.mark.unsanitized
def test_attaching_to_a_jvm_in_a_container(tmp_path, built):
    own_mounts()
    inside = ["unshare", "--mount", "--net", "--pid", "--fork", "--kill-child", "--mount-proc",
              "sh", "-ec", 'mount -t tmpfs none /var/tmp; exec "$@"', "sh"]
    with running(*inside, *command("openjdk", built), stdout=subprocess.PIPE) as outer:
        assert outer.stdout.readline() == "ready\n"
        recording, truth = attach_and_run(tmp_path, outer, outer.pid, "lock", "both")
    assert_java_locks(recording, truth)
    assert report(recording, "--by", "thread")["rows"][0]["thread"].startswith("pool-")


@pytest.mark.parametrize("flags", [(), ("--sampler", "timer")])
def test_all_events_together_in_a_forked_child(tmp_path, built, flags):
    recording, truth = sample(tmp_path, "cpu-clock,alloc,lock", "env", "-i", built / "planted",
                              "fork", flags=flags)
    assert_allocations(recording, truth)
    assert report(recording)["event"].startswith("cpu-clock")
    stacks = folded(recording, "--event", "alloc")
    assert stack_share(stacks, lambda stack: stack[-3:-1] == ("main", "allocate")) > 0.95


@pytest.mark.unsanitized
def test_an_ordinary_user(built):
    with ordinary_user(54331) as (folder, as_user):
        shutil.copy(built / "planted", folder)
        result = run(*as_user, "./jitsight", "record", "-e", "alloc", "./planted", cwd=folder)
        assert_allocations(folder / "jitsight.data", int(result.stdout))


def test_a_preloaded_allocator_is_sampled_and_a_linked_one_is_told_of(tmp_path, built):
    allocator = compile_c(SOURCES / "allocator.c", tmp_path / "allocator.so", "-shared", "-fPIC")
    words = ["sh", "-c", f'LD_PRELOAD="$LD_PRELOAD:{allocator}" exec {built}/planted']
    assert_allocations(*sample(tmp_path, "alloc", *words))
    linked = compile_c(SOURCES / "planted.c", tmp_path / "linked", SOURCES / "allocator.c")
    said = jitsight("record", "-e", "alloc", linked, cwd=tmp_path).stderr
    assert "(linked): it has a malloc of its own" in said


@pytest.mark.unsanitized
def test_a_program_with_a_sanitizer(tmp_path):
    checked = compile_c(SOURCES / "planted.c", tmp_path / "checked", "-fsanitize=address")
    recording, _ = sample(tmp_path, "alloc,lock", checked, "lock")
    assert report(recording, "--event", "lock")["rows"][0]["function"] == "contend"


@pytest.mark.unsanitized
@builds("nodejs", others=NODES)
def test_node_keeps_its_quick_queues_and_its_own_heap_profiler(tmp_path, built, build):
    """Under V8's own sampler, the queues take a hundred times as long, and pass the limit."""
    node = ["prlimit", "--cpu=10", command(build, built)[0], "--expose-gc"]
    recording, its_samples = sample(tmp_path, "alloc", *node, SOURCES / "queues.js")
    assert its_samples > 10
    threads = report(recording, "--by", "function,thread", "--no-native")["rows"]
    assert sum(row["function"] == "queue" for row in threads) == 2
    # The Buffers, which Node frees before it exits.
    assert 40e6 < weight(report(recording, "--live", "--by", "type"), "malloc", "type") < 60e6


def test_every_view_and_export_has_the_bytes(tmp_path, built):
    recording, _ = sample(tmp_path, "alloc", built / "planted")
    result = report(recording)
    total, large = result["weight"], weight(result, "large")
    text = jitsight("report", recording).stdout
    assert re.search(r"about [\d.]+ [MG]B allocated\n.*Self bytes", text, re.S)
    assert sum(n for _, n in folded(recording)) == total
    assert sum(n for stack, n in folded(recording) if stack[-1] == "large") == large

    def exported(name):
        data = jitsight("export", recording, "-f", name, "-o", "-", text=False).stdout
        return json.loads(gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data)

    [speedscope] = exported("speedscope")["profiles"]
    assert speedscope["unit"] == "bytes" and sum(speedscope["weights"]) == total
    [samples] = [thread["samples"] for thread in exported("firefox")["threads"]]
    assert samples["weightType"] == "bytes" and sum(samples["weight"]) == total
    jitsight("export", recording, "-f", "pprof", "-o", tmp_path / "a.pb.gz")
    assert sum(n for _, n in folded(tmp_path / "a.pb.gz")) == total
    assert "A bytes" in jitsight("diff", recording, recording).stdout

    shutil.copy(recording, tmp_path / "copy")
    jitsight("pack", recording, "-o", tmp_path / "packed")
    jitsight("merge", tmp_path / "copy", tmp_path / "packed", "-o", tmp_path / "merged")
    merged = report(tmp_path / "merged", "--by", "type")["rows"]
    assert [(row["type"], row["self_weight"]) for row in merged] == [("malloc", 2 * total)]
    periods = run(need("perf"), "script", "-i", recording, "-G", "-F", "period,event").stdout
    assert sum(int(n) for n in re.findall(r"(\d+) +alloc:", periods)) == total


def test_each_rotated_file_has_its_types(tmp_path, built):
    record(tmp_path, "sh", "-c", f"{built}/planted; sleep 0.3; {built}/planted",
           flags=("-e", "alloc", "--rotate", "100ms"))
    rows = [report(path, "--by", "type")["rows"] for path in tmp_path.glob("jitsight.data.0*")]
    assert sum(map(bool, rows)) >= 2
    assert {row["type"] for some in rows for row in some} == {"malloc"}


def test_a_program_outlives_its_recorder(tmp_path, built):
    script = f"echo; read _; {built}/planted > {tmp_path}/done"
    with running(JITSIGHT, "record", "-e", "alloc", "-d", "100ms", "--", "sh", "-c", script,
                 cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as recorder:
        assert "the time is up" in recorder.stderr.readline()
        recorder.communicate("\n")
    wait_until(lambda: (tmp_path / "done").read_text() == "1100000000\n")


def test_a_program_that_never_waits(tmp_path):
    said = jitsight("record", "-e", "lock", "true", cwd=tmp_path).stderr
    assert "Nothing waited for a lock" in said


def test_nothing_is_loaded_unasked(tmp_path):
    maps = jitsight("record", "cat", "/proc/self/maps", cwd=tmp_path).stdout
    assert "libjitsight-preload" in maps and "libjitsight-hooks" not in maps


def test_what_is_lacking_is_said_before_the_start(tmp_path):
    result = run("sh", "-c", '"$@" 2>&1', "sh", JITSIGHT, "record", "-q", "-e", "alloc,lock", "--",
                 need("node"), "-p", "'started'", cwd=tmp_path)
    assert re.fullmatch(r"jitsight: warning: Node has no event 'lock'.*\nstarted\n", result.stdout)
    with running("cat") as cat:
        said = jitsight("record", "-e", "alloc", "-p", cat.pid, cwd=tmp_path, status=1).stderr
    assert "start it under `jitsight record`" in said
    static = compile_c(SOURCES / "planted.c", tmp_path / "static", "-static")
    assert "is linked statically" in jitsight("record", "-e", "lock", static, status=1).stderr


@pytest.mark.parametrize("flags, cause", [
    (["-e", "alloc,alloc"], "given twice"), (["-e", "lock", "-a"], "--all-cpus"),
    (["-e", "alloc", "-c", "5"], "their own rate"),
    (["-e", "alloc", "--no-runtime-setup"], "--no-runtime-setup"),
    (["-e", "alloc,page-faults", "--sampler", "timer"], "needs --sampler perf")])
def test_wrong_calls(tmp_path, flags, cause):
    assert cause in jitsight("record", *flags, "true", cwd=tmp_path, status=2).stderr
