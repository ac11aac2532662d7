"""`record -a` and `--cgroup`: every runtime is named, and nothing outside is touched."""
import contextlib
import re
import shlex
import signal
import sys
import time
from pathlib import Path

import pytest

from cgroup_support import CONTAINED, inside, own_cgroup, remove
from record_support import build, cpu_seconds, for_cpu_seconds, running, wait_until
from support import (
    JITSIGHT,
    WORKLOADS,
    assert_three_to_one,
    count,
    jitsight,
    need,
    need_root,
    report,
    run,
    share,
)

HOT_PYTHON = [sys.executable, WORKLOADS / "hot.py", 600]


def members(group):
    return [int(pid) for pid in (group / "cgroup.procs").read_text().split()]


def read_stat(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text()
    return ""


def named(group, name):
    """Waits for the cgroup's process of that name."""
    def find():
        return [pid for pid in members(group) if f"({name})" in read_stat(pid)]

    wait_until(find)
    return find()[0]


def has_begun(folder):
    return lambda: any(path.stat().st_size for path in folder.glob("jitsight.data*"))


def test_the_whole_machine_as_a_pid_namespace_sees_it(tmp_path):
    need_root()
    outsider = build(tmp_path, "sleeper")
    script = (f"{shlex.join(map(str, HOT_PYTHON))} & {JITSIGHT} record -a -- "
              "sh -c \"until [ \\$(cut -d' ' -f14 /proc/$!/stat) -gt 50 ]; do sleep 0.1; done\"")
    with running(outsider, 600, 50):
        said = run(*CONTAINED, "sh", "-c", script, cwd=tmp_path).stderr
    assert "only the processes of this pid namespace" in said
    recording = tmp_path / "jitsight.data"
    assert_three_to_one(report(recording), "total")
    rows = report(recording, "--by", "pid,function", "--limit", 0)["rows"]
    assert not [row for row in rows if row["pid"] == 0 or row["process"] == "sleeper"]


@pytest.mark.unsanitized
def test_no_process_outside_the_cgroup_is_read(tmp_path):
    tracing = [need("strace"), "-f", "--seccomp-bpf", "-o", "calls", "-e",
               "trace=%file,process_vm_readv,ptrace"]
    with own_cgroup() as group, running(*inside(group), *HOT_PYTHON) as insider, \
            running(*HOT_PYTHON) as outsider:
        wait_until(lambda: cpu_seconds(insider.pid) > 0.1)
        run(*tracing, JITSIGHT, "record", "-q", "-a", "--cgroup", group, "-F", 199, "-d", "100ms",
            "--no-runtime-setup", "-o", "plain.data", cwd=tmp_path)
        assert not re.search(r"process_vm_readv|/mem\b", (tmp_path / "calls").read_text())
        run(*tracing, JITSIGHT, "record", "-q", "-a", "--cgroup", group, "-F", 199, "-d", "1s",
            cwd=tmp_path)
        assert cpu_seconds(outsider.pid) > 0.1
    calls = (tmp_path / "calls").read_text()
    assert f"/proc/{insider.pid}/mem" in calls and "ptrace(" not in calls
    touched = {int(pid) for pid in re.findall(r"(?:\"/proc/|process_vm_readv\()(\d+)", calls)}
    recorder, kernel = int(calls.split()[0]), 2 ** 32 - 1
    assert touched - {recorder, kernel} == {insider.pid}
    rows = report(tmp_path / "jitsight.data", "--by", "pid")["rows"]
    assert [row["pid"] for row in rows] == [insider.pid]


@pytest.mark.unsanitized
@pytest.mark.parametrize("runtime, starts", [
    ("python", "before"), ("python", "after"), ("java", "before"), ("node", "after")])
def test_a_runtime_in_a_container(tmp_path, runtime, starts):
    """It has pids of its own, and its files are where only it sees them."""
    (tmp_path / "app").mkdir()
    if runtime == "python":
        script = (f"cp {Path(sys.executable).resolve()} app/hot; cp {WORKLOADS}/hot.py app; "
                  f"PYTHONHOME={sys.base_prefix} exec app/hot app/hot.py 600")
    elif runtime == "node":
        script = f"cp {WORKLOADS}/hot.js app; exec {need('node')} app/hot.js 600"
    else:
        script = (f"cp {WORKLOADS}/Hot.java app; exec {need('java')} -XX:TieredStopAtLevel=1 "
                  "-XX:-UsePerfData app/Hot.java 600")
    script = f"mount -t tmpfs none app; read go; {script}"
    with own_cgroup() as group, own_cgroup(group) as below, \
            running(*inside(below), *CONTAINED, "sh", "-ec", script, cwd=tmp_path) as container:
        def start():
            print(file=container.stdin, flush=True)
            pid = named(below, "hot" if runtime == "python" else runtime)
            wait_until(lambda: cpu_seconds(pid) > (1.2 if runtime == "java" else 0.2))
            return pid

        pid = start() if starts == "before" else None
        with running(JITSIGHT, "record", "-q", "--cgroup", group, cwd=tmp_path) as recorder:
            wait_until(has_begun(tmp_path))
            run(*for_cpu_seconds(pid or start(), 0.4))
            recorder.terminate()
            assert recorder.wait(60) == 0
    assert_three_to_one(report(tmp_path / "jitsight.data"), "total")


@pytest.mark.unsanitized
def test_a_process_that_is_moved_in_and_out(tmp_path):
    def reads(recorder, pid):
        return run("find", f"/proc/{recorder.pid}/fd", "-lname", f"/proc/{pid}/mem",
                   status=None).stdout

    with own_cgroup() as group, own_cgroup() as elsewhere, running(*HOT_PYTHON) as program, \
            running(JITSIGHT, "record", "-q", "--cgroup", group, cwd=tmp_path) as recorder:
        wait_until(has_begun(tmp_path))
        wait_until(lambda: cpu_seconds(program.pid) > 0.1)
        (group / "cgroup.procs").write_text(str(program.pid))
        run(*for_cpu_seconds(program.pid, 0.4))
        assert reads(recorder, program.pid)
        (elsewhere / "cgroup.procs").write_text(str(program.pid))
        program.send_signal(signal.SIGSTOP)
        wait_until(lambda: time.sleep(0.5) or not reads(recorder, program.pid))
        assert recorder.poll() is None
        remove(group)
        assert recorder.wait(60) == 0
    result = report(tmp_path / "jitsight.data")
    assert_three_to_one(result, "total")
    assert share(result, "outer_driver", "total") > 0.6


def test_a_cgroup_by_the_name_that_proc_has(tmp_path):
    with own_cgroup() as group:
        jitsight("record", "--cgroup", f"/{group.name}", "--stacks", "fp", "--", *inside(group),
                 build(tmp_path, "sleeper"), 0.2, 10, cwd=tmp_path)
    result = report(tmp_path / "jitsight.data")
    assert count(result, "compute") > 30


@pytest.mark.unsanitized  # the leak checker needs /proc too
def test_the_proc_of_another_namespace_is_refused(tmp_path):
    with own_cgroup() as empty:
        said = run("unshare", "--pid", "--fork", JITSIGHT, "record", "--cgroup", empty, "-d", "1ms",
                   cwd=tmp_path, status=1).stderr
    assert "/proc is that of another pid namespace" in said


def test_what_is_no_cgroup(tmp_path):
    for path in (tmp_path, "no-such-cgroup.scope", ""):
        said = jitsight("record", "--cgroup", path, "-d", "1ms", cwd=tmp_path, status=1).stderr
        assert "there is no such cgroup" in said
    assert not list(tmp_path.iterdir())
