"""`record -p`, `-a` and `-d`: of processes that run already, and must not notice."""
import os
import platform
import re
import shutil
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from cgroup_support import own_cgroup
from record_support import (
    TOY_JIT,
    build,
    cpu_seconds,
    for_cpu_seconds,
    memory_closed,
    ordinary_user,
    own_mounts,
    paranoia,
    running,
    wait_until,
)
from support import (
    JITSIGHT,
    WORKLOADS,
    conda_prefix,
    count,
    folded,
    jitsight,
    named_share,
    need,
    need_root,
    report,
    run,
    share,
)


def attach(folder, pid, seconds=0.4, flags=()):
    said = jitsight("record", *flags, "-p", pid, "--", *for_cpu_seconds(pid, seconds),
                    cwd=folder).stderr
    return report(folder / "jitsight.data"), said


def attach_agent(folder, pid, *flags, program=JITSIGHT):
    """A JVM gets the agent only if it cannot be read."""
    with memory_closed(pid) as closed:
        said = run(*closed, program, "record", "-p", pid,
                   *(flags or ["--", *for_cpu_seconds(pid, 0.3)]), cwd=folder).stderr
    assert "cannot read the memory" in said
    return report(folder / "jitsight.data"), re.sub(".*cannot read the memory.*", "", said)


def assert_hot_functions_named(result):
    assert count(result, "hot_alpha") > count(result, "hot_beta") > 0, result["rows"][:8]
    assert named_share(result) > 0.9, result["quality"]


@pytest.fixture(scope="module")
def java(tmp_path_factory):
    folder = tmp_path_factory.mktemp("java")
    run(need("javac"), "-d", folder, WORKLOADS / "Hot.java")
    return [need("java"), "-cp", folder, "-XX:CompileCommand=quiet", "-XX:-UsePerfData",
            "-XX:CompileCommand=dontinline,Hot::hot_*"]


def assert_ends_in_silence(jvm):
    assert jvm.poll() is None
    jvm.terminate()
    assert jvm.communicate()[0] == ""


CAPTURED = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}


@pytest.mark.parametrize("flags", [[], ["-Xrs"]], ids=["plain", "Xrs"])
def test_a_jvm_is_named_each_time_and_left_as_it_was(tmp_path, java, flags):
    with running(*java, *flags, "Hot", 600, cwd=tmp_path, **CAPTURED) as jvm:
        wait_until(lambda: cpu_seconds(jvm.pid) > 0.5)
        for _ in range(2):
            result, said = attach_agent(tmp_path, jvm.pid)
            assert_hot_functions_named(result)
            assert "warning" not in said
        held = [os.readlink(fd) for fd in Path(f"/proc/{jvm.pid}/fd").iterdir()]
        assert "jitsight-scratch" not in Path(f"/proc/{jvm.pid}/maps").read_text() + str(held)
        assert not list(Path("/var/tmp").glob(f"jitsight-scratch.*/*/jit-{jvm.pid}.*"))
        assert not Path(f"/tmp/.attach_pid{jvm.pid}").exists()
        assert_ends_in_silence(jvm)
    Path(f"/tmp/.java_pid{jvm.pid}").unlink(missing_ok=True)  # with -Xrs, the JVM never does


@pytest.mark.skipif(platform.machine() != "x86_64", reason="other processors keep frame records")
def test_a_jvm_without_frame_pointers_keeps_its_interpreted_caller(tmp_path, java):
    only_leaves = "-XX:CompileCommand=compileonly,Hot::hot_*"
    with running(*java, only_leaves, "Hot", 600, **CAPTURED) as jvm:
        wait_until(lambda: cpu_seconds(jvm.pid) > 0.5)
        result, _ = attach_agent(tmp_path, jvm.pid)
    assert result["quality"]["hidden_frames"] >= count(result, "hot_alpha") > 0
    path = tmp_path / "jitsight.data"
    callers = Counter()
    for stack, samples in folded(path):
        if stack[-1] == "hot_alpha":
            callers[tuple(stack[-4:-1])] += samples
    assert callers["call_stub", "Interpreter", "Interpreter"] > 0.8 * callers.total(), callers
    assert "and no class" in jitsight("report", path, "--focus", "Java|Hot").stderr


def test_a_jvm_is_named_again_after_the_agents_file_is_gone(tmp_path, java):
    alone = shutil.copy(JITSIGHT, tmp_path)  # with no libraries beside it, it unpacks its own
    with running(*java, "Hot", 600, **CAPTURED) as jvm:
        wait_until(lambda: cpu_seconds(jvm.pid) > 0.5)
        for _ in range(2):
            assert_hot_functions_named(attach_agent(tmp_path, jvm.pid, program=alone)[0])
        assert re.search(r"agent\.so \(deleted\)", Path(f"/proc/{jvm.pid}/maps").read_text())
        assert_ends_in_silence(jvm)


def test_a_jvm_that_is_starting_survives(tmp_path, java):
    with running(*java, "Hot", 600, **CAPTURED) as jvm:
        wait_until(lambda: "libjvm" in Path(f"/proc/{jvm.pid}/maps").read_text())
        attach_agent(tmp_path, jvm.pid, "-d", "50ms")
        assert_ends_in_silence(jvm)


@pytest.mark.unsanitized
@pytest.mark.parametrize("owner", [None, 65534], ids=["own", "another user's"])
def test_a_stale_request_to_attach_is_no_obstacle(tmp_path, java, owner):
    with running(*java, "Hot", 600, cwd=tmp_path, **CAPTURED) as jvm:
        stale = Path(f"/tmp/.attach_pid{jvm.pid}")
        stale.touch(exist_ok=False)
        try:
            if owner:
                need_root()
                os.chown(stale, owner, owner)
            wait_until(lambda: cpu_seconds(jvm.pid) > 0.5)
            assert_hot_functions_named(attach_agent(tmp_path, jvm.pid)[0])
            assert stale.exists() and not list(tmp_path.glob(".attach*"))
            assert_ends_in_silence(jvm)
        finally:
            stale.unlink()


def test_a_jvm_that_forbids_attaching_gets_no_signal(tmp_path, java):
    with running(*java, "-XX:+DisableAttachMechanism", "Hot", 600, **CAPTURED) as jvm:
        wait_until(lambda: cpu_seconds(jvm.pid) > 0.2)
        _, said = attach_agent(tmp_path, jvm.pid, "-d", "50ms")
        assert "did not take our agent" in said and "DisableAttachMechanism" in said
        assert_ends_in_silence(jvm)


@pytest.mark.parametrize("jdk, flag, reason", [
    (None, "-XX:ArchiveClassesAtExit=a.jsa", "class archive"),
    pytest.param("openjdk=21", "-Xmx64m", "virtual threads", marks=pytest.mark.runtimes)])
def test_a_jvm_that_the_agent_would_harm_is_left_alone(tmp_path, java, jdk, flag, reason):
    program = conda_prefix(jdk) / "bin/java" if jdk else java[0]
    with running(program, *java[1:], flag, "Hot", 600, cwd=tmp_path, **CAPTURED) as jvm:
        wait_until(lambda: cpu_seconds(jvm.pid) > 0.3)
        result, said = attach_agent(tmp_path, jvm.pid)
        assert reason in said and "agent.so" not in Path(f"/proc/{jvm.pid}/maps").read_text()
    assert result["quality"]["hidden_percent"] > 80


def test_children_that_exist_already_are_taken_in(tmp_path):
    worker = f"{TOY_JIT} dir . load 0 worker spin 0 600000"
    with running("sh", "-c", f"sh -c '{worker} & echo $!; wait' & wait", cwd=tmp_path,
                 stdout=subprocess.PIPE, start_new_session=True) as pool:
        try:
            grandchild = int(pool.stdout.readline())
            wait_until(lambda: cpu_seconds(grandchild) > 0.05)
            jitsight("record", "-p", pool.pid, "--", *for_cpu_seconds(grandchild, 0.2),
                     cwd=tmp_path)
        finally:
            os.killpg(pool.pid, signal.SIGKILL)
    assert share(report(tmp_path / "jitsight.data"), "worker") > 0.8


def test_the_recorder_is_not_taken_for_a_child(tmp_path):
    busy = "i=0; while [ $i -lt 100000 ]; do i=$((i + 1)); done"
    run("sh", "-c", f'"$0" record -p $$ -d 300ms & {busy}; wait', JITSIGHT, cwd=tmp_path)
    assert "jitsight" not in str(report(tmp_path / "jitsight.data", "--by", "pid")["rows"])


def test_a_jvm_with_its_own_mounts_and_another_user(tmp_path, java):
    with ordinary_user(61001) as (folder, as_user):
        shutil.copy(java[2] / "Hot.class", folder)
        hide = f"for place in /tmp /var/tmp {JITSIGHT.parent}; do mount -t tmpfs none $place; done"
        command = [*as_user, java[0], "-cp", "/dev/shm", *java[3:], "Hot", 600]
        script = f'mount -t tmpfs none /dev/shm; cp Hot.class /dev/shm; cd /; {hide}; exec "$@"'
        with running(*own_mounts(), script, "sh", *command, cwd=folder, **CAPTURED) as jvm:
            wait_until(lambda: cpu_seconds(jvm.pid) > 0.5)
            assert_hot_functions_named(attach(tmp_path, jvm.pid)[0])
            assert_hot_functions_named(attach_agent(tmp_path, jvm.pid)[0])
            assert not list(Path(f"/proc/{jvm.pid}/root/var/tmp").iterdir())
            assert_ends_in_silence(jvm)


@pytest.mark.parametrize("flag", ["--perf-prof", "--perf-basic-prof"])
def test_node_is_named_with_what_it_has_not_flushed(tmp_path, flag):
    with running(need("node"), flag, WORKLOADS / "hot.js", 600, cwd=tmp_path) as node:
        try:
            wait_until(lambda: cpu_seconds(node.pid) > 0.7)
            result, said = attach(tmp_path, node.pid, flags=["--no-runtime-setup"])
        finally:
            Path(f"/tmp/perf-{node.pid}.map").unlink(missing_ok=True)
        assert_hot_functions_named(result)
        assert "warning" not in said and node.poll() is None


def test_a_map_from_before_the_process_is_not_believed(tmp_path):
    with running(TOY_JIT, "map", "load", 0, "stale", "spin", 0, 600000) as toy:
        path = Path(f"/tmp/perf-{toy.pid}.map")
        try:
            wait_until(lambda: cpu_seconds(toy.pid) > 0.05)
            assert share(attach(tmp_path, toy.pid, 0.1)[0], "stale") > 0.8
            os.utime(path, (1e9, 1e9))
            assert count(attach(tmp_path, toy.pid, 0.1)[0], "stale") == 0
        finally:
            path.unlink()


def test_an_unlinked_binary_as_an_ordinary_user():
    with ordinary_user(61002) as (folder, as_user):
        program = build(folder, "sleeper")
        with running(*as_user, program, 600, 5) as process:
            wait_until(lambda: cpu_seconds(process.pid) > 0.02)
            program.unlink()
            run(*as_user, "./jitsight", "record", "-p", process.pid, "--",
                *for_cpu_seconds(process.pid, 0.2), cwd=folder)
        top = report(folder / "jitsight.data")["rows"][0]
        assert (top["function"], top["library"]) == ("compute", str(program))


def test_threads_that_begin_meanwhile_are_each_sampled_once(tmp_path):
    threads, ms_each = 300, 4
    with running(build(tmp_path, "crowd"), threads, ms_each, 500) as crowd:
        wait_until(lambda: len(os.listdir(f"/proc/{crowd.pid}/task")) > 50)
        with running(JITSIGHT, "record", "-q", "-F", 4000, "--stacks", "fp", "-p", crowd.pid,
                     cwd=tmp_path) as recorder:
            wait_until((tmp_path / "jitsight.data").exists)
            crowd.stdin.close()
            assert recorder.wait(120) == 0  # it ends with the process
    result = report(tmp_path / "jitsight.data", "--by", "thread", "--focus", "crowd_work")
    counts = sorted(row["self"] for row in result["rows"])
    assert len(counts) == threads or result["quality"]["lost"]
    assert 0.6 < counts[len(counts) // 2] / (4 * ms_each) < 1.5
    script = run(need("perf"), "script", "--show-task-events", "-F", "tid", "-i",
                 tmp_path / "jitsight.data").stdout
    exits = re.findall(r"PERF_RECORD_EXIT\(\d+:(\d+)\)", script)
    assert len(exits) == len(set(exits)) > threads / 2


def test_too_few_descriptors_for_the_threads(tmp_path):
    with running(build(tmp_path, "crowd"), 100, 1, 1) as crowd:
        wait_until(lambda: len(os.listdir(f"/proc/{crowd.pid}/task")) > 100)
        said = run("prlimit", "--nofile=64", JITSIGHT, "record", "-p", crowd.pid, cwd=tmp_path,
                   status=1).stderr
    assert "101 threads" in said and "ulimit -n" in said, said
    assert [path.name for path in tmp_path.iterdir()] == ["crowd"]


def test_ctrl_c_ends_the_recording_alone(tmp_path):
    with running(build(tmp_path, "sleeper"), 600, 5) as process:
        with running(JITSIGHT, "record", "-q", "-p", process.pid, cwd=tmp_path) as recorder:
            wait_until((tmp_path / "jitsight.data").exists)
            run(*for_cpu_seconds(process.pid, 0.1))
            recorder.send_signal(signal.SIGINT)
            assert recorder.wait(60) == 0
        assert process.poll() is None
    assert jitsight("report", cwd=tmp_path).stderr == ""
    assert share(report(tmp_path / "jitsight.data"), "compute", "total") > 0.5


def test_a_duration_ends_the_recording_and_not_the_command(tmp_path):
    script = "until grep -q 'runs on' said; do sleep 0.02; done; ./sleeper 0.2 10; exit 7"
    build(tmp_path, "sleeper")
    with open(tmp_path / "said", "w") as said:
        with running(JITSIGHT, "record", "-d", "100ms", "sh", "-c", script, cwd=tmp_path,
                     stderr=said) as recorder:
            assert recorder.wait(60) == 7
    assert count(report(tmp_path / "jitsight.data"), "compute") == 0


def test_what_an_ordinary_user_may_not_sample():
    with ordinary_user(61003) as (folder, as_user), running("sleep", 600) as roots:
        def refusal(*flags):
            return run(*as_user, "./jitsight", "record", *flags, cwd=folder, status=1).stderr

        assert "another user's" in refusal("-p", roots.pid)
        if paranoia() >= 2:
            with own_cgroup() as group:
                assert "perf_event_paranoid=0" in refusal("-a", "--cgroup", group, "-d", "10ms")
            assert "perf_event_paranoid=1" in refusal("-e", "cpu-clock:k", "true")
