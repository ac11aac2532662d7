"""`jitsight top`, in tmux and into a pipe."""
import os
import re
import shlex
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from cgroup_support import CONTAINED
from record_support import running, wait_until
from support import (
    BUILD,
    JITSIGHT,
    PROGRAMS,
    WORKLOADS,
    count,
    jitsight,
    need,
    need_root,
    report,
    run,
)

PYTHON = "/usr/bin/python3"
SERVICE = PROGRAMS / "light_service.py"


class Terminal:
    """A shell in a tmux of its own. dash does nothing to mend a terminal."""

    def __init__(self, socket, folder):
        self.command = [need("tmux"), "-u", "-f", "/dev/null", "-S", socket]
        self.folder = folder
        self.tmux("new-session", "-d", "-x", "100", "-y", "24", "-c", str(folder),
                  "env PS1='ready> ' dash -i")
        self.wait_for("ready>")
        self.modes = self.state()

    def tmux(self, *words):
        return subprocess.run([*self.command, *words], capture_output=True, text=True,
                              check=True).stdout

    def tell(self, variables):
        return self.tmux("display-message", "-p", variables).strip()

    def state(self):
        modes = subprocess.check_output(["stty", "-g", "-F", self.tell("#{pane_tty}")])
        return modes, self.tell("#{alternate_on} #{cursor_flag} #{keypad_cursor_flag}")

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def top(self, *words):
        self.press(shlex.join(map(str, [JITSIGHT, "top", *words])), "Enter")

    def pid(self):
        shell = self.tell("#{pane_pid}")
        return int(Path(f"/proc/{shell}/task/{shell}/children").read_text())

    def text(self, *flags):
        return self.tmux("capture-pane", "-p", *flags)

    def wait_for(self, pattern, *flags):
        try:
            wait_until(lambda: re.search(pattern, self.text(*flags), re.M), seconds=60)
        except AssertionError:
            pytest.fail(f"no {pattern} in\n{self.text()}")
        return self.text()

    def wait_until_restored(self):
        wait_until(lambda: self.state() == self.modes, seconds=60)

    def status(self):
        self.wait_until_restored()
        self.press("echo status=$?", "Enter")
        return int(re.search(r"status=(\d+)", self.wait_for(r"status=\d+"))[1])


@pytest.fixture
def terminal(tmp_path):
    with tempfile.TemporaryDirectory() as folder:
        made = Terminal(f"{folder}/tmux", tmp_path)
        yield made
        made.tmux("kill-server")


@pytest.fixture(scope="module")
def service():
    with running(PYTHON, SERVICE, stdout=subprocess.PIPE) as program:
        program.stdout.readline()
        yield program.pid
        assert program.poll() is None


def test_keys_open_lines_callers_threads_and_native_frames(terminal, service):
    terminal.top("-p", service)
    terminal.wait_for(r"Function.*\n.* checksum .*\n.* tidy ")
    terminal.press("p")
    first = terminal.wait_for("^PAUSED")
    assert re.search(r"^program \d+\.\d%.*\n(.*\n)+.*Native function", first, re.M), first
    terminal.press("Enter")
    text = terminal.wait_for("^checksum: ")
    assert re.search(r"% +light_service.py:\d+ +total = \(total \* 31", text), text
    assert re.search(r"Called by:\n.*\n.*% +serve ", text), text
    terminal.press("Enter")
    terminal.wait_for("^serve: ")
    terminal.press("Escape")
    terminal.wait_for("^checksum: ")
    terminal.press("Left", "Down", "Enter")
    terminal.wait_for("^tidy: ")
    terminal.press("Left", "n")
    assert re.search(r"% .* native .*python3", terminal.wait_for("n program"))
    terminal.press("n")
    assert terminal.wait_for("n native") == first
    terminal.press("t")
    terminal.wait_for(r"all threads\n.*python3.*\n.* janitor")
    terminal.press("Down", "Down", "Enter")
    text = terminal.wait_for(r"Only thread \d+ janitor")
    assert " tidy " in text and "checksum" not in text
    terminal.press("p")
    wait_until(lambda: terminal.text().splitlines()[0] != text.splitlines()[0])
    terminal.tmux("resize-window", "-x", "70", "-y", "10")
    terminal.wait_for(r"\A(.*\n){9}Enter open")
    terminal.press("q")
    assert terminal.status() == 0
    assert not list(terminal.folder.iterdir())


def test_a_key_saves_more_than_shows(terminal, service):
    (terminal.folder / "jitsight.data").write_text("precious")
    terminal.top("-p", service, "--window", 1)
    seen = set()
    wait_until(lambda: seen.add(terminal.wait_for("samples of")) or len(seen) > 2)
    terminal.press("s")
    terminal.wait_for("^Not saved: .*jitsight.data")
    (terminal.folder / "jitsight.data").rename(terminal.folder / "precious")
    terminal.press("s")
    terminal.wait_for(r"^Saved the last \d+ s as jitsight.data")
    result = report(terminal.folder / "jitsight.data")
    assert result["duration_ns"] > 2e9
    assert count(result, "checksum", "total") > count(result, "tidy", "total") > 0
    assert (terminal.folder / "precious").read_text() == "precious"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL, signal.SIGUSR1])
def test_whatever_ends_it_restores_the_terminal(terminal, service, number):
    terminal.top("-p", service)
    terminal.wait_for("q quit")
    assert terminal.state() != terminal.modes
    os.kill(terminal.pid(), number)
    assert terminal.status() == (0 if number == signal.SIGTERM else 128 + number)


def test_it_ends_with_its_terminal(terminal, service):
    terminal.tmux("new-window", "-d", "sleep 1000")
    terminal.press(f"nohup sh -c '{JITSIGHT} top -p {service} <&3 >&3; touch ended' 3<>/dev/tty",
                   "Enter")
    terminal.wait_for("q quit")
    terminal.tmux("kill-pane")
    wait_until((terminal.folder / "ended").exists)


@pytest.mark.parametrize("is_launched", [False, True])
def test_ctrl_z_and_ctrl_c(terminal, service, is_launched):
    terminal.top(*(["--", PYTHON, SERVICE] if is_launched else ["-p", service]))
    terminal.wait_for("checksum")
    terminal.press("C-z")
    terminal.wait_for("Stopped")
    assert terminal.state() == terminal.modes
    terminal.press("fg", "Enter")
    terminal.wait_for("q quit")
    terminal.press("t")
    terminal.wait_for("all threads")
    terminal.press("C-c")
    assert terminal.status() == (130 if is_launched else 0)


def test_a_commands_output_waits_and_the_command_outlives_the_screen(terminal):
    terminal.top("--", "sh", "-c", "test -t 1 && echo early-$?; while ! test -e go; do sleep 0.2; "
                 "done; echo late-$? >&2; exit 7")
    assert "early-0" not in terminal.wait_for("Enter open")
    terminal.press("q")
    terminal.wait_for("^early-0\njitsight: top has ended; the command runs on")
    assert terminal.state() == terminal.modes
    (terminal.folder / "go").touch()
    terminal.wait_for("^late-0")
    assert terminal.status() == 7


def test_much_output_does_not_hold_the_command_up(terminal):
    terminal.top("--", "sh", "-c", "yes $(printf %099d 0) | head -c 20000000; echo last-$?; "
                 "touch done; sleep 1000")
    wait_until((terminal.folder / "done").exists)
    terminal.wait_for("q quit")
    terminal.press("q")
    terminal.wait_for("^0{99}\nlast-0\n")


def test_a_command_keeps_its_terminal_when_top_is_killed(terminal):
    terminal.top("--", "sh", "-c", "echo early-$?; while ! test -e go; do sleep 0.2; done; "
                 "echo late-$?")
    terminal.wait_for("Enter open")
    os.kill(terminal.pid(), signal.SIGKILL)
    terminal.wait_until_restored()
    (terminal.folder / "go").touch()
    terminal.wait_for("(?s)early-0.*late-0")


def test_a_failure_to_start_is_told_on_the_restored_terminal(terminal):
    terminal.top("--", "no-such-command")
    terminal.wait_for("no-such-command: command not found")
    assert terminal.status() == 127


def test_names_cannot_command_the_terminal(terminal):
    script = terminal.folder / "names.py"
    script.write_text("import time\n"
                      "def f(): sum(range(300000)); time.sleep(0.05)\n"
                      "f.__code__ = f.__code__.replace(co_qualname='名前\\x1b]2;owned\\a')\n"
                      "while True: f()\n")
    terminal.top("--", PYTHON, script)
    terminal.wait_for(r"名前\\x1b\]2;owned\\x07")
    assert terminal.tell("#{pane_title}") != "owned"


def test_a_pipe_gets_a_table_each_second(service, tmp_path):
    text = jitsight("top", "-p", service, "-d", "2.5s", "--limit", 2, cwd=tmp_path).stdout
    tables = re.split(r"^[\d,]+ samples? of ", text, flags=re.M)[1:]
    assert 2 <= len(tables) <= 3 and "\x1b" not in text
    assert re.search(r"Function.*\n.* checksum .*\n.* tidy ", tables[-1]), text
    assert not list(tmp_path.iterdir())


def test_it_ends_with_its_pipe(service):
    with running(JITSIGHT, "top", "-p", service, stdout=subprocess.PIPE) as top:
        top.stdout.close()
        assert top.wait(60) == 0


@pytest.mark.parametrize("prefix", [[], [BUILD / "deny_calls", "perf_event_open"]])
def test_a_command_shorter_than_a_second(tmp_path, prefix):
    command = [*prefix, JITSIGHT, "top", "--", need("node"), WORKLOADS / "hot.js", "0.4"]
    text = subprocess.check_output(command, cwd=tmp_path, text=True)
    assert re.search(r"Function.*\n.* hot_alpha ", text), text
    assert not list(tmp_path.iterdir())


def test_the_machine_as_a_pid_namespace_sees_it(tmp_path):
    need_root()
    script = f"{PYTHON} {SERVICE} & {JITSIGHT} top -a -d 2 --limit 0"
    assert " checksum " in run(*CONTAINED, "sh", "-c", script, cwd=tmp_path).stdout


def test_an_idle_process():
    with running("sleep", 1000) as program:
        wait_until(lambda: "nanosleep" in Path(f"/proc/{program.pid}/wchan").read_text())
        assert "Nothing ran" in jitsight("top", "-p", program.pid, "-d", 0.2).stdout


def test_wrong_calls():
    assert "nothing to show" in jitsight("top", status=2).stderr
    for window in ("61", "1.5", "0"):
        assert "--window takes" in jitsight("top", "--window", window, "true", status=2).stderr
