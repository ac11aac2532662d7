"""`jitsight stacks`, on programs that hang."""
import contextlib
import json
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from record_support import memory_closed, ordinary_user, running, wait_until
from support import BUILD, JITSIGHT, PROGRAMS, compile_c, jitsight, need, run

HANG = PROGRAMS / "hang"
LONG_NAME = "a thread with a long name"


@contextlib.contextmanager
def hanging(*command, **options):
    with running(*command, stdout=subprocess.PIPE, **options) as program:
        assert program.stdout.readline() == "ready\n"
        yield program
        assert program.poll() is None


def threads_of(pid, command=(JITSIGHT,)):
    return json.loads(run(*command, "stacks", "-p", pid, "--json").stdout)["threads"]


def frames_in(thread, source):
    return [(frame["function"].rsplit(".")[-1], frame.get("line")) for frame in thread["frames"]
            if frame["program"] and (frame["file"] or "").endswith(source)]


def line_of(source, mark):
    lines = (HANG / source).read_text().splitlines()
    return next(n for n, line in enumerate(lines, 1) if re.search(f"(#|//) {mark}", line))


def settled(pid, command, source, wanted):
    """The threads by their innermost frames, once the program has come that far."""
    found = {}

    def has_come():
        found.clear()
        for thread in threads_of(pid, command):
            for innermost in frames_in(thread, source)[:1]:
                found.setdefault(innermost, []).append(thread)
        return {place: len(threads) for place, threads in found.items()} == wanted
    wait_until(has_come, seconds=20)
    return found


@pytest.mark.parametrize("runtime, source, long_name", [
    ("/usr/bin/python3", "hang.py", LONG_NAME), ("java", "Hang.java", LONG_NAME),
    pytest.param("ruby", "hang.rb", LONG_NAME[:15], marks=pytest.mark.runtimes)])
def test_an_ordinary_user_sees_a_deadlock_a_sleep_and_a_spin(runtime, source, long_name):
    deadlock = "take_both", line_of(source, "deadlock")
    spin, nap = ("spin", line_of(source, "spin")), ("nap", line_of(source, "sleep"))
    with ordinary_user(61301) as (folder, as_user):
        shutil.copy(HANG / source, folder)
        command = [*as_user, folder / "jitsight"]
        with hanging(*as_user, need(runtime), source, cwd=folder) as program:
            found = settled(program.pid, command, source, {deadlock: 2, spin: 1, nap: 1})
            # Between its safepoints, a JVM's compiled code may have no line.
            wait_until(lambda: re.match(
                rf'Thread {program.pid} (.*\n)*?.*"spinner": running\n(    .*\n)*?'
                rf'    \S*spin +\S*{source}:{spin[1]}\n',
                run(*command, "stacks", "-p", program.pid, cwd=folder).stdout), seconds=20)
        assert {path.name for path in folder.iterdir()} == {"jitsight", source}
    assert {(thread["thread"], thread["state"]) for thread in found[deadlock]} == {
        (long_name, "blocked"), ("its rival", "blocked")}
    assert [(thread["thread"], thread["state"]) for thread in found[spin]] == [
        ("spinner", "running")]
    assert len(frames_in(found[nap][0], source)) == 2


@pytest.mark.parametrize("function, mark, state", [("spin", "spin", "running"),
                                                   ("nap", "sleep", "blocked")])
@pytest.mark.parametrize("runtime, source", [
    ("node", "hang.js"), pytest.param("php", "hang.php", marks=pytest.mark.runtimes)])
def test_a_runtime_with_one_thread(runtime, source, function, mark, state):
    place = function, line_of(source, mark)
    with hanging(need(runtime), HANG / source, function) as program:
        [thread] = settled(program.pid, [JITSIGHT], source, {place: 1})[place]
    assert (thread["tid"], thread["state"]) == (program.pid, state)
    assert len(frames_in(thread, source)) == 2


@pytest.fixture(scope="module")
def native(tmp_path_factory):
    return compile_c(HANG / "hang.c", tmp_path_factory.mktemp("hang") / "hang")


def states(pid):
    return [path.read_text().rsplit(") ", 1)[1][0]
            for path in Path(f"/proc/{pid}/task").glob("*/stat")]


@contextlib.contextmanager
def waiting(native, more_threads):
    with hanging(native, more_threads) as program:
        wait_until(lambda: states(program.pid).count("S") >= 3 + more_threads)
        yield program


def functions(thread):
    return [frame["function"] for frame in thread["frames"]]


def test_no_wait_is_broken(native):
    with waiting(native, 0) as program:
        for _ in range(5):
            threads = threads_of(program.pid)
            assert [functions(thread)[-3] for thread in threads] == [
                "in_epoll", "in_sigtimedwait", "in_half_a_write", "in_short_waits"]
            assert [thread["state"] for thread in threads[:3]] == ["blocked"] * 3


def test_a_stop_would_break_them(native):
    with running(native) as program:
        wait_until(lambda: states(program.pid).count("S") >= 3)
        program.send_signal(signal.SIGSTOP)
        wait_until(lambda: states(program.pid).count("T") == 4)
        threads = threads_of(program.pid)
        assert [thread["state"] for thread in threads] == ["stopped"] * 4
        assert "in_short_waits" in functions(threads[3])
        assert states(program.pid).count("T") == 4
        program.send_signal(signal.SIGCONT)
        assert program.wait(60) in (9, 19, 31, 40)


def test_a_deep_stack_is_whole(native):
    with waiting(native, 1) as program:
        text = jitsight("stacks", "-p", program.pid).stdout
    assert re.search(r"recurse .*\[1001 times\]\n +start_thread", text), text


def test_many_threads_share_one_stack(native):
    with waiting(native, 500) as program:
        text = jitsight("stacks", "-p", program.pid).stdout
    assert text.count("Thread ") == 504 and text.count("recurse") == 1


def test_blocked_threads_need_no_perf_events(native):
    with waiting(native, 0) as program:
        text = run(BUILD / "deny_calls", "perf_event_open", JITSIGHT, "stacks", "-p", program.pid)
    assert "in_epoll" in text.stdout and "in_half_a_write" in text.stdout
    assert ("[no stack]" in text.stdout) == ("running threads need perf events" in text.stderr)


def test_refusals():
    assert "give a process" in jitsight("stacks", status=2).stderr
    assert "there is no process" in jitsight("stacks", "-p", 2**31 - 1, status=1).stderr
    with running("sleep", 1000) as program, memory_closed(program.pid) as closed:
        said = run(*closed, JITSIGHT, "stacks", "-p", program.pid, status=1).stderr
    assert f"cannot read the memory of process {program.pid}" in said
