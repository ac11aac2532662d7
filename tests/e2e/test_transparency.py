"""Whoever starts, signals or reads from a command cannot tell that jitsight stands in between."""
import contextlib
import ctypes
import fcntl
import os
import pty
import resource
import select
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from record_support import build, running, wait_until
from support import JITSIGHT, report, run

# Every program calls the first function early, so the rest of it runs untraced; none the second.
WAYS = {"record": "record -q -o out", "timer": "record -q -o out --sampler timer",
        "crashes": "record -q -o out --crashes", "traced": "trace -o out -s getpid --json",
        "seeking": "trace -s absent"}
CATCHABLE = sorted(signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP})
ENDING = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT}


@pytest.fixture(params=WAYS)
def way(request):
    return [JITSIGHT, *WAYS[request.param].split(), "--"]


@pytest.fixture(scope="module")
def signal_log(tmp_path_factory):
    return build(tmp_path_factory.mktemp("signals"), "signal_log")


@contextlib.contextmanager
def job(folder, *command, **options):
    """Gives the process that was started, and the pid that the command prints first."""
    with running(*command, cwd=folder, stdout=subprocess.PIPE, process_group=0,
                 **options) as process:
        try:
            yield process, int(read_line(process.stdout))
        except BaseException:
            os.killpg(process.pid, signal.SIGKILL)
            raise


def read_line(stream):
    line = b""
    while not line.endswith(b"\n"):
        assert select.select([stream], [], [], 30)[0], "waited in vain"
        if not (byte := os.read(stream.fileno(), 1)):
            break
        line += byte
    return line.decode()


def is_stopped(pid):
    return Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1][0] in "tT"


def has_pending_signals(pid):
    return "ShdPnd:\t0000000000000000" not in Path(f"/proc/{pid}/status").read_text()


def await_change(pid, kind):
    seen = []
    wait_until(lambda: seen.append(os.waitid(os.P_PID, pid, kind | os.WNOHANG)) or seen[-1], 30)
    return seen[-1].si_status


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_every_signal_arrives_once(tmp_path, way, signal_log, send):
    with job(tmp_path, *way, signal_log) as (process, _):
        # Those that end a trace come last.
        for number in sorted(CATCHABLE, key=ENDING.__contains__):
            # A SIGCHLD would merge with one that tells a tracer of the last signal.
            wait_until(lambda: not has_pending_signals(process.pid), 30)
            send(process.pid, number)
            assert read_line(process.stdout) == f"{number:d} 0\n", number
        os.kill(process.pid, signal.SIGRTMAX)
        assert read_line(process.stdout) == f"{signal.SIGRTMAX:d} 0\n"
        process.communicate()


def assert_no_more_signals(process):
    wait_until(lambda: not has_pending_signals(process.pid), 30)
    os.kill(process.pid, signal.SIGRTMAX)
    assert read_line(process.stdout) == f"{signal.SIGRTMAX:d} 0\n"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_that_the_group_gets_again_is_not_doubled(tmp_path, signal_log, number):
    with job(tmp_path, JITSIGHT, "record", "-q", signal_log) as (process, _):
        for _ in range(3):
            os.killpg(process.pid, number)
            assert read_line(process.stdout) == f"{number:d} 0\n"
            assert_no_more_signals(process)
        process.communicate()


def test_a_signal_to_us_and_then_to_the_group_arrives_once(tmp_path, signal_log):
    """As from `timeout`. The monitor is held back, so that the two come close whatever the load."""
    with job(tmp_path, JITSIGHT, "record", "-q", signal_log) as (process, command):
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        [monitor] = [pid for pid in map(int, children)
                     if pid != command and os.getpgid(pid) == process.pid]
        libc, seize, interrupt, detach = ctypes.CDLL(None), 0x4206, 0x4207, 17
        assert libc.ptrace(seize, monitor, 0, 0) == libc.ptrace(interrupt, monitor, 0, 0) == 0
        os.waitpid(monitor, 0)
        os.kill(process.pid, signal.SIGTERM)
        wait_until(lambda: not has_pending_signals(process.pid), 30)
        os.killpg(process.pid, signal.SIGTERM)
        assert read_line(process.stdout) == f"{signal.SIGTERM:d} 0\n"
        assert libc.ptrace(detach, monitor, 0, 0) == 0
        assert_no_more_signals(process)
        process.communicate()


def test_queued_signals_keep_their_values_and_order(tmp_path, way, signal_log):
    values = range(1, 200)
    with job(tmp_path, *way, signal_log) as (process, _):
        for value in values:
            assert ctypes.CDLL(None).sigqueue(process.pid, signal.SIGRTMIN, value) == 0
        assert [read_line(process.stdout) for _ in values] == [
            f"{signal.SIGRTMIN:d} {value}\n" for value in values]
        process.communicate()


def test_an_alarm_from_before_the_start_reaches_the_command(tmp_path, way):
    run(*way, "sleep", 60, cwd=tmp_path, preexec_fn=lambda: signal.alarm(1), status=-signal.SIGALRM)
    assert "trace" in way or not report(tmp_path / "out")["quality"]["damaged"]


@pytest.mark.parametrize("name", ["INT", "PIPE", "KILL", "QUIT", "SEGV", "RTMIN"])
def test_it_dies_as_the_command_did_and_leaves_no_core(tmp_path, way, name):
    def allow_cores():
        resource.setrlimit(resource.RLIMIT_CORE, [resource.getrlimit(resource.RLIMIT_CORE)[1]] * 2)

    number = signal.Signals[f"SIG{name}"]
    with running(*way, "sh", "-c", f"ulimit -c 0; kill -{number:d} $$", cwd=tmp_path,
                 preexec_fn=allow_cores) as process:
        end = os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    assert (end.si_code, end.si_status) == (os.CLD_KILLED, number)


def test_ctrl_c_ends_a_shell_loop(tmp_path, way):
    ours, theirs = pty.openpty()
    loop = 'for i in 1 2; do "$@" sh -c "echo $i; exec sleep 20"; done'
    with running("setsid", "--ctty", "bash", "-c", loop, "bash", *way, cwd=tmp_path, stdin=theirs,
                 stdout=subprocess.PIPE) as shell:
        assert read_line(shell.stdout) == "1\n"
        os.write(ours, b"\x03")
        assert shell.wait(15) == -signal.SIGINT
    os.close(ours)
    os.close(theirs)


def test_it_stops_and_goes_on_with_the_command(tmp_path, way):
    with job(tmp_path, *way, "sh", "-c", "echo $$; exec cat") as (process, command):
        targets = [process.pid, -process.pid, command]
        stops = [*((target, signal.SIGTSTP) for target in targets), (command, signal.SIGSTOP),
                 (process.pid, signal.SIGTTIN)]
        cases = [(*stop, continued) for stop in stops for continued in targets]
        for stopped, number, continued in [*cases, (-process.pid, signal.SIGSTOP, process.pid)]:
            os.kill(stopped, number)
            assert await_change(process.pid, os.WSTOPPED) == number
            wait_until(lambda: is_stopped(command), 30)
            os.kill(continued, signal.SIGCONT)
            await_change(process.pid, os.WCONTINUED)
            print("awake", file=process.stdin, flush=True)
            assert read_line(process.stdout) == "awake\n"
        process.communicate()


def test_a_descriptor_ends_when_the_command_closes_it(tmp_path, way):
    (told, ready), (gate, opener) = os.pipe(), os.pipe()
    script = f"echo $$; exec <&-; exec >&-; exec {ready}>&-; read -u {gate}"
    with job(tmp_path, *way, "bash", "-c", script, pass_fds=[ready, gate]) as (process, _):
        os.close(ready)
        os.close(gate)
        with open(told) as stream:
            assert read_line(stream) == ""
        assert "trace" in way or read_line(process.stdout) == ""  # a trace has a result to print
        with pytest.raises(BrokenPipeError):
            os.write(process.stdin.fileno(), b"more")
        os.close(opener)
        process.wait(60)


def test_a_lock_from_before_the_start_holds_while_the_command_runs(tmp_path, way):
    locker = "import fcntl, os, sys; fd = os.open('lock', os.O_RDWR | os.O_CREAT);" \
             "os.set_inheritable(fd, True); fcntl.lockf(fd, fcntl.LOCK_EX);" \
             "os.execv(sys.argv[1], sys.argv[1:])"
    with job(tmp_path, sys.executable, "-c", locker, *way, "sh", "-c", "echo $$; cat") as (held, _):
        with open(tmp_path / "lock", "w") as lock, pytest.raises(BlockingIOError):
            fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        held.communicate()


@pytest.mark.parametrize("closed", [[0], [1], [2], [0, 1, 2]], ids=str)
def test_a_closed_stream_stays_closed_and_gets_no_file_of_ours(tmp_path, way, closed):
    script = f"""for fd in {' '.join(map(str, closed))}; do
        test -e /proc/$$/fd/$fd && exit 9; test -d /proc/$PPID/fd/$fd || exit 8; done; exit 7"""
    run(*(word for word in way if word != "-q"), "sh", "-c", script, cwd=tmp_path, status=7,
        preexec_fn=lambda: [os.close(fd) for fd in closed])
    assert "out" not in way or not report(tmp_path / "out")["quality"]["damaged"]
