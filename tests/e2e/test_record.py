"""`record`: the main job, and that the command never notices."""
import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from support import (
    AS_NOBODY,
    BUILD,
    JITSIGHT,
    PROGRAMS,
    ROOT,
    WORKLOADS,
    assert_three_to_one,
    compile_c,
    count,
    folded,
    jitsight,
    named_share,
    need_root,
    perf_record,
    record,
    report,
    run,
    share,
    stack_share,
)

HOT_JS = WORKLOADS / "hot.js"
READY_THEN_HOT = (
    f"setTimeout(() => {{ console.log('ready'); process.argv[2] = 60; require('{HOT_JS}'); }})"
)


def assert_hot_js(recording):
    result = report(recording)
    assert_three_to_one(result)
    assert named_share(result) >= 0.99, result["quality"]
    hot = [(stack, n) for stack, n in folded(recording) if stack[-1] in ("hot_alpha", "hot_beta")]
    assert stack_share(hot, lambda stack: "outer_driver" in stack) > 0.98
    return result


@pytest.fixture(scope="module")
def deep(tmp_path_factory):
    return compile_c(
        WORKLOADS / "deep.c", tmp_path_factory.mktemp("deep") / "deep", "-fno-omit-frame-pointer"
    )


def test_node_and_perf_counts_the_same(tmp_path):
    summary = jitsight("record", "--", "node", HOT_JS, "1.5", cwd=tmp_path).stderr
    assert "hot_alpha" in summary and "Next: jitsight report" in summary
    recording = tmp_path / "jitsight.data"
    assert list(tmp_path.iterdir()) == [recording] and recording.stat().st_mode & 0o777 == 0o600
    result = assert_hot_js(recording)
    assert result["quality"]["lost"] == 0
    assert f" {result['quality']['lost']:,} lost" in summary
    samples = result["samples"]
    text = run(
        "perf",
        "report",
        "--stdio",
        "-n",
        "-g",
        "none",
        "--no-children",
        "--sort",
        "comm",
        "-i",
        recording,
    ).stdout
    assert sum(map(int, re.findall(r"^ +[\d.]+% +(\d+) ", text, re.M))) == samples


def test_as_an_ordinary_user():
    need_root()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o777)
        files = [shutil.copy(path, folder) for path in (JITSIGHT, HOT_JS)]
        run(*AS_NOBODY, files[0], "record", "--", "node", "hot.js", "1.5", cwd=folder)
        assert len(list(folder.iterdir())) == 3
        result = assert_hot_js(folder / "jitsight.data")
        if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) >= 2:
            assert result["event"].endswith(":u") and "kernel" in result["quality"]["notes"][0]


def cpu_seconds_of_children(pid):
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    ticks = [
        Path(f"/proc/{child}/stat").read_text().rsplit(")")[-1].split()[11] for child in children
    ]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def start_recording(folder, *command, flags=(), cpu_seconds=0):
    """Returns once the command has printed a line and used that much CPU time."""
    recorder = subprocess.Popen(
        [JITSIGHT, "record", *flags, "--", *command],
        cwd=folder,
        text=True,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
    )
    recorder.stdout.readline()
    while cpu_seconds_of_children(recorder.pid) < cpu_seconds:
        time.sleep(0.05)
    return recorder


@pytest.mark.parametrize("send, number", [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)])
def test_a_signal_ends_the_command_and_keeps_the_names(tmp_path, send, number):
    recorder = start_recording(tmp_path, "node", "-e", READY_THEN_HOT, cpu_seconds=1.3)
    while recorder.poll() is None:  # again and again, also while the file is being finished
        send(recorder.pid, number)
        time.sleep(0.01)
    assert "warning" not in recorder.communicate()[1] and recorder.returncode == -number
    assert_hot_js(tmp_path / "jitsight.data")
    assert len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize("send", [os.killpg, os.kill])
def test_the_command_gets_a_signal_once(tmp_path, send):
    script = (
        "let n = 0; process.on('SIGINT', () => n++ || setTimeout(() => process.exit(n), 500));"
        "console.log('ready'); setTimeout(() => {}, 60000)"
    )
    recorder = start_recording(tmp_path, "node", "-e", script)
    send(recorder.pid, signal.SIGINT)
    recorder.communicate()
    assert recorder.returncode == 1


def test_streams_limits_and_statuses_pass_through(tmp_path):
    script = "cat; echo fault >&2; ulimit -n; grep '^Sig[BI]' /proc/self/status; "
    script += "ls /proc/self/fd; exit 3"
    limited = ["prlimit", "--nofile=200:"]
    plain = run(*limited, "sh", "-c", script, input="text\n", status=3)
    ours = run(
        *limited,
        JITSIGHT,
        "record",
        "-q",
        "sh",
        "-c",
        script,
        input="text\n",
        status=3,
        cwd=tmp_path,
    )
    assert (ours.stdout, ours.stderr) == (plain.stdout, plain.stderr)
    quality = report(tmp_path / "jitsight.data")["quality"]
    assert quality["lost"] == 0 and not quality["damaged"]
    jitsight("record", "sh", "-c", "kill -SEGV $$", cwd=tmp_path, status=-signal.SIGSEGV)


def test_an_earlier_recording_is_kept(tmp_path):
    earlier = tmp_path / "jitsight.data"
    earlier.write_text("PERFILE2")
    assert (
        "command not found" in jitsight("record", "no-such-thing", cwd=tmp_path, status=127).stderr
    )
    jitsight("record", "./jitsight.data", cwd=tmp_path, status=126)
    assert list(tmp_path.iterdir()) == [earlier] and earlier.read_text() == "PERFILE2"
    record(tmp_path, "true")
    assert (tmp_path / "jitsight.data.old").read_text() == "PERFILE2"


def test_the_command_does_not_run_if_it_cannot_be_recorded(tmp_path):
    result = jitsight("record", "-o", tmp_path / "no" / "folder", "echo", "ran", status=1)
    assert not result.stdout and "no/folder: cannot write" in result.stderr


def test_without_runtime_setup_the_environment_is_untouched(tmp_path):
    assert (
        jitsight("record", "--no-runtime-setup", "env", cwd=tmp_path).stdout
        == run("env", cwd=tmp_path).stdout
    )


def test_namesakes_in_two_files_stay_apart(tmp_path):
    for name, steps in [("a", 3e8), ("b", 1e8)]:
        (tmp_path / f"{name}.js").write_text(
            "function work() { let x = 1;"
            f" for (let i = 0; i < {steps}; i++) x = (x * 3 + i) | 0; return x; }}\n"
            "console.log(work());\n"
        )
    rows = report(record(tmp_path, "node", "-e", "require('./a'); require('./b')"))["rows"]
    a, b = [row for row in rows if row["function"] == "work"]
    assert (a["source"], b["source"]) == (f"{tmp_path}/a.js:1", f"{tmp_path}/b.js:1")


def spinner(folder, name, body):
    source = folder / f"{name}.c"
    source.write_text(
        f"""#include <time.h>
#include <unistd.h>
#include <sys/prctl.h>
#include <sys/wait.h>
__attribute__((noinline)) void {name}(int ms) {{
    for (clock_t end = clock() + ms * 1000; clock() < end;)
        for (volatile int i = 0; i < 200000; i++) {{}}
}}
int main(void) {{ {body}; return 0; }}
"""
    )
    return compile_c(source, folder / name, "-no-pie")


def test_fork_exec_and_thread_names(tmp_path):
    spinner(tmp_path, "second", "second(200)")
    first = spinner(
        tmp_path,
        "first",
        'if (!fork()) { prctl(PR_SET_NAME, "[io 7] x"); first(200); _exit(0); }'
        'wait(0); first(200); execl("./second", "second", (char *)0)',
    )
    recording = record(tmp_path, first)
    rows = report(recording, "--by", "function,thread")["rows"][:3]
    assert {(row["function"], row["thread"]) for row in rows} == {
        ("first", "first"),
        ("first", "[io 7] x"),
        ("second", "second"),
    }
    assert len({row["pid"] for row in rows}) == 2
    assert share(report(recording, "--thread", "[io 7] x"), "main", "total") > 0.9
    rows = report(recording, "--by", "function,pid")["rows"][:3]
    assert {("first", "first"), ("second", "second")} <= {
        (row["function"], row["process"]) for row in rows
    }


def test_thread_names_that_look_like_other_fields(tmp_path):
    names = ["[io 7]", "pool 12 34"]
    program = compile_c(PROGRAMS / "named_threads.c", tmp_path / "threads")
    result = report(record(tmp_path, program, *names), "--by", "thread")
    assert {row["thread"] for row in result["rows"][:2]} == set(names)
    assert sum(row["self"] for row in result["rows"]) == result["samples"]


def test_names_of_several_languages_in_one_program(tmp_path):
    names = {
        "_ZN12_GLOBAL__N_14workEl": "(anonymous namespace)::work",
        "_ZN3app12$LT$T$GT$old17h0123456789abcdefE": "app::<T>old",
        "_ZN" + "5outer" * 300 + "4workEl": "outer::" * 300 + "work",
        "_R" + "Nv" * 100 + "Cs1_3app" + "3new" * 100: "app" + "::new" * 100,
        "_Z99undecodable": "_Z99undecodable",
    }
    source = "#include <time.h>\n"
    for n, symbol in enumerate(names):
        source += f"""__attribute__((noipa)) void f{n}(void) __asm__("{symbol}");
            void f{n}(void) {{
                while (clock() < {n + 1} * 40000) for (volatile int i = 0; i < 200000; i++); }}"""
    source += "int main(void) { f0(); f1(); f2(); f3(); f4(); }"
    (tmp_path / "mixed.c").write_text(source)
    result = report(record(tmp_path, compile_c(tmp_path / "mixed.c", tmp_path / "mixed")))
    assert {row["function"] for row in result["rows"][:5]} == set(names.values())


def test_names_that_clash_with_folded_stacks_survive_a_round_trip(tmp_path):
    steps = ["load", 0, "ends in 12", "caller", 1, "fill<[u8; 32]>", 0, "spin", 1, 60]
    recording = record(tmp_path, BUILD / "toy_jit", *steps)
    stacks = folded(recording)
    hottest, number = max(stacks, key=lambda pair: pair[1])
    assert hottest[-3:] == ("run_generated", "fill<[u8: 32]>", "ends in 12_")
    jitsight("export", recording, "-f", "folded", "-o", tmp_path / "stacks")
    again = report(tmp_path / "stacks")
    assert again["samples"] == report(recording)["samples"]
    assert count(again, hottest[-2], "total") >= count(again, hottest[-1]) == number


def test_processes_that_live_for_milliseconds(tmp_path):
    brief = spinner(tmp_path, "brief", "brief(5)")
    result = report(record(tmp_path, "sh", "-c", f"for i in $(seq 150); do {brief}; done"))
    own = report(tmp_path / "jitsight.data", "--thread", "brief")
    assert count(result, "brief") > 400 and named_share(own) > 0.99


@pytest.mark.parametrize("method, reaches", [("fp", "main"), ("dwarf", "_start"), ("none", None)])
def test_stack_methods(tmp_path, deep, method, reaches):
    stacks = folded(record(tmp_path, deep, "0.3", flags=["--stacks", method]), "--no-inline")
    if reaches:
        assert stack_share(stacks, lambda stack: "worker" in stack) > 0.9
        assert any(name.startswith(reaches) for stack, _ in stacks for name in stack)
    else:
        assert {len(stack) for stack, _ in stacks} == {1}


def test_lost_samples_are_counted_and_kept(tmp_path, deep):
    recorder = start_recording(
        tmp_path, "sh", "-c", f"echo; read go; {deep} 0.5; read go", flags=["-F", "10000"]
    )
    recorder.send_signal(signal.SIGSTOP)
    recorder.stdin.write("\n")
    recorder.stdin.flush()
    recorder.stdout.readline()
    recorder.send_signal(signal.SIGCONT)
    summary = recorder.communicate("\n")[1]
    lost = report(tmp_path / "jitsight.data")["quality"]["lost"]
    assert lost > 100 and f"{lost:,} lost" in summary


def test_stack_memory_never_reaches_the_disk(tmp_path):
    program = spinner(
        tmp_path,
        "keeper",
        "volatile char secret[4096]; for (int i = 0; i < 4096; i++)"
        " secret[i] = 'A' + i % 23; keeper(200)",
    )
    recording = record(tmp_path, program)
    assert run("perf", "evlist", "-v", "-i", recording).stdout.count("STACK_USER") == 0
    assert count(report(recording), "keeper") > 100 and recording.stat().st_size < 100_000


def test_a_packed_recording_outlives_its_binaries_and_dumps(tmp_path):
    node = shutil.copy(shutil.which("node"), tmp_path / "node")
    original = perf_record(
        tmp_path,
        node,
        "--perf-prof",
        "--interpreted-frames-native-stack",
        HOT_JS,
        "0.5",
        flags=("-k", "1", "-F", "999", "--call-graph", "dwarf"),
    )
    before = report(original, "--by", "function,line,library,tier")
    jitsight("pack", original, "-o", tmp_path / "packed.data")
    assert (tmp_path / "packed.data").stat().st_size < original.stat().st_size / 5
    for path in [Path(node), *tmp_path.glob("jit-*.dump")]:
        path.unlink()
    assert count(before, "hot_alpha") > 0
    assert report(tmp_path / "packed.data", "--by", "function,line,library,tier") == before
    jitsight("pack", tmp_path / "packed.data", "-o", tmp_path / "again.data")
    assert report(tmp_path / "again.data", "--by", "function,line,library,tier") == before


@pytest.mark.parametrize(
    "recording",
    sorted((ROOT / "tests" / "recordings").glob("format-*.data")),
    ids=lambda path: path.name,
)
def test_recordings_of_each_released_format_open(recording):
    expected = json.loads(recording.with_suffix(".json").read_text())
    result = jitsight("report", recording, "--json", "--by", "function,library,line,tier")
    assert not result.stderr
    actual = json.loads(result.stdout)
    assert actual["samples"] == expected["samples"]
    # Later releases may add fields.
    assert [
        {key: row[key] for key in old} for row, old in zip(actual["rows"], expected["rows"])
    ] == expected["rows"]
    assert len(actual["rows"]) == len(expected["rows"])
    assert report(recording, "--marker", "phase")["rows"][0]["self"] > 0
    assert "ret" in jitsight("annotate", recording, "-s", "second", "--all").stdout


def test_a_script_with_a_short_path_has_lines(tmp_path):
    with tempfile.TemporaryDirectory(prefix="", dir="/tmp") as folder:
        script = shutil.copy(HOT_JS, Path(folder, "h"))
        assert len(str(script)) < 16
        rows = report(record(tmp_path, "node", script, "0.5"), "--by", "line")["rows"]
    assert rows[0]["line"] == f"{script}:7"
