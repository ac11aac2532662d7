"""`record` where descriptors, locked memory, CPUs or the disk give out, or it is killed."""
import os
import signal
import subprocess
from pathlib import Path

import pytest

from cgroup_support import own_cgroup
from record_support import (
    TOY_JIT,
    build,
    cpu_seconds,
    ordinary_user,
    own_mounts,
    running,
    wait_until,
)
from support import (
    JITSIGHT,
    count,
    jitsight,
    named_share,
    need,
    need_root,
    report,
    run,
    share,
)

FEW_DESCRIPTORS = ["prlimit", "--nofile=256"]


@pytest.mark.unsanitized
def test_a_thousand_threads(tmp_path):
    run(*FEW_DESCRIPTORS, JITSIGHT, "record", build(tmp_path, "crowd"), 1000, 1, 0, cwd=tmp_path)
    result = report(tmp_path / "jitsight.data", "--by", "thread")
    assert result["quality"]["lost"] == 0
    assert len(result["rows"]) > 200


def test_two_thousand_processes(tmp_path):
    """At a rate that reaches each, however fast the machine starts and ends one."""
    loop = ["sh", "-c", "for i in $(seq 2000); do /bin/true; done"]
    said = run(*FEW_DESCRIPTORS, JITSIGHT, "record", "-F", 9999, *loop, cwd=tmp_path, timeout=300)
    result = report(tmp_path / "jitsight.data", "--by", "pid")
    assert result["quality"]["lost"] == 0
    assert len(result["rows"]) > 20
    assert "warning" not in said.stderr


def test_system_calls_of_an_ordinary_user():
    with ordinary_user(61007) as (folder, as_user):
        run(*as_user, "./jitsight", "record", "dd", "if=/dev/zero", "of=/dev/null", "bs=1",
            "count=500000", cwd=folder)
        text = jitsight("report", cwd=folder).stdout
        result = report(folder / "jitsight.data", "--by", "tier")
    assert result["samples"] > 0 and f"samples of {result['event']}" in text
    assert result["event"].split(":")[0] in ("cycles", "cpu-clock")
    has_kernel = any(row["tier"] == "kernel" for row in result["rows"])
    assert has_kernel != any("kernel" in note for note in result["quality"]["notes"])


def test_two_recordings_without_locked_memory():
    with ordinary_user(61006) as (folder, as_user):
        build(folder, "sleeper")
        # Each command waits for the other, so both recorders hold their rings at once.
        script = "touch $0; until [ -e $1 ]; do sleep 0.02; done; exec ./sleeper 0.3 10"
        start = ["prlimit", "--memlock=0", *as_user, "./jitsight", "record", "-q", "-o"]
        with running(*start, "a.data", "sh", "-c", script, "a", "b", cwd=folder) as first:
            run(*start, "b.data", "sh", "-c", script, "b", "a", cwd=folder)
            assert first.wait(60) == 0
        for name in ("a.data", "b.data"):
            assert report(folder / name)["rows"][0]["function"] == "compute"


def test_a_killed_recorder_leaves_all_but_the_last_second(tmp_path):
    steps = ["pid", "load", 0, "early", "spin", 0, 300, "load", 1, "late", "spin", 1, 300]
    command = ["record", "stdbuf", "-oL", TOY_JIT, *steps, "pid", "sleep", 600000]
    with running(JITSIGHT, *command, cwd=tmp_path, stdout=subprocess.PIPE,
                 env={**os.environ, "TMPDIR": str(tmp_path)}) as recorder:
        pid = int(recorder.stdout.readline())
        try:
            recorder.stdout.readline()
            with pytest.raises(subprocess.TimeoutExpired):
                recorder.wait(1 + os.getloadavg()[0] / 10)
            recorder.kill()
            assert cpu_seconds(pid) > 0.5  # it runs on
        finally:
            os.kill(pid, signal.SIGKILL)
    recording = tmp_path / "jitsight.data"
    wait_until(recording.exists)
    assert "unfinished" in jitsight("report", recording).stderr
    result = report(recording)
    assert count(result, "early") > 200 and count(result, "late") > 0.8 * count(result, "early")
    jitsight("pack", recording, "-o", tmp_path / "whole.data")
    lines = run(need("perf"), "script", "-G", "-F", "tid", "-i", tmp_path / "whole.data").stdout
    assert len(lines.split()) == result["samples"]


@pytest.mark.parametrize("flags, name", [("", "out"), ("--rotate 1h", "out.000001")])
def test_a_full_disk(tmp_path, flags, name):
    build(tmp_path, "sleeper")
    (tmp_path / "disk").mkdir()
    growing = name if flags else ".jitsight-*.tmp"
    (tmp_path / "command").write_text(f"""
        ./sleeper 0.2 10
        until {JITSIGHT} report disk/{growing} 2>&1 | grep -q compute; do sleep 0.1; done
        cat /dev/zero >disk/filler 2>/dev/null
        until grep -q 'No space' said; do ./sleeper 0.2 10; done
        echo finished""")
    script = f"""mount -t tmpfs -o size=2m none disk
        {JITSIGHT} record {flags} -F 9000 -o disk/out sh command 2>said || echo "status $?"
        cp disk/{name} kept.data"""
    assert run(*own_mounts(), script, cwd=tmp_path).stdout == "finished\nstatus 1\n"
    said = (tmp_path / "said").read_text()
    assert f"disk/{name}: cannot write" in said and "what it holds can be read" in said
    assert count(report(tmp_path / "kept.data"), "compute") > 0


def with_cpu_lists(folder, online, present, command):
    """Runs a script that sees these lists in place of the kernel's; no CPU is really touched."""
    (folder / "online").write_text(online + "\n")
    (folder / "present").write_text(present + "\n")
    script = "for list in online present; do mount --bind $list /sys/devices/system/cpu/$list; done"
    return run(*own_mounts(), f"{script}; {command}", cwd=folder)


def two_cpus():
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        pytest.skip("needs two CPUs")
    return cpus[:2]


def test_a_cpu_that_fails_does_not_fail_the_run(tmp_path):
    build(tmp_path, "sleeper")
    cpus = Path("/sys/devices/system/cpu/online").read_text().strip() + ",9000"
    said = with_cpu_lists(tmp_path, cpus, cpus, f"{JITSIGHT} record ./sleeper 0.2 10").stderr
    assert "CPU 9000 cannot be sampled" in said
    assert share(report(tmp_path / "jitsight.data"), "compute", "total") > 0.5


def test_a_cpu_that_was_offline_at_the_start(tmp_path):
    first, second = two_cpus()
    build(tmp_path, "sleeper")
    with_cpu_lists(tmp_path, f"{first}", f"{first},{second}",
                   f"{JITSIGHT} record taskset -c {second} ./sleeper 0.2 10")
    assert count(report(tmp_path / "jitsight.data"), "compute") > 50


@pytest.mark.parametrize("flags", ["-e faults,cpu-clock", "-a --cgroup {} -e cpu-clock"])
def test_a_cpu_that_is_plugged_in(tmp_path, flags):
    need_root()
    first, second = two_cpus()
    build(tmp_path, "sleeper")
    command = f"echo {first},{second} >online; sleep 1; exec taskset -c {second} ./sleeper 0.2 10"
    with own_cgroup() as group:
        with_cpu_lists(tmp_path, f"{first}", f"{first}",
                       f"{JITSIGHT} record {flags.format(group)} --stacks fp "
                       f"sh -c 'echo 0 >{group}/cgroup.procs; {command}'")
    result = report(tmp_path / "jitsight.data", "--event", "cpu-clock", "--thread", "sleeper")
    assert count(result, "compute") > 30 and named_share(result) > 0.9


def test_a_file_that_is_no_recording_is_never_destroyed(tmp_path):
    jitsight("record", "-o", "app.c", "true", cwd=tmp_path)
    (tmp_path / "app.c.old").write_text("int main;")
    said = jitsight("record", "-o", "app.c", "true", cwd=tmp_path, status=2).stderr
    assert "not a recording" in said and (tmp_path / "app.c.old").read_text() == "int main;"
