"""Processes that run beside a test, and users other than root."""
import contextlib
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from support import BUILD, JITSIGHT, PROGRAMS, compile_c, need_root, run

TOY_JIT = BUILD / "toy_jit"


@contextlib.contextmanager
def running(*command, **options):
    options.setdefault("stdin", subprocess.PIPE)
    with subprocess.Popen([str(word) for word in command], text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / 100


def for_cpu_seconds(pid, seconds):
    """A command that ends once the process has computed for that much longer."""
    ticks = f"$(sed 's/.*) //' /proc/{pid}/stat | cut -d' ' -f12)"
    return ["sh", "-c", f"end=$(({ticks} + {round(seconds * 100)}));"
            f"while [ {ticks} -lt $end ]; do sleep 0.05; done"]


def build(folder, name):
    return compile_c(PROGRAMS / f"{name}.c", folder / name)


@contextlib.contextmanager
def ordinary_user(uid):
    """Gives a folder of that user's with jitsight in it, and the words that run a command so."""
    need_root()
    with tempfile.TemporaryDirectory() as name:
        shutil.chown(name, uid)
        shutil.copy(JITSIGHT, name)
        yield Path(name), ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups"]


def own_mounts():
    """The words that run a shell script in a mount namespace of its own."""
    words = ["unshare", "--mount", "sh", "-ec"]
    if run(*words, "true", status=None).returncode != 0:
        pytest.skip("cannot make a mount namespace")
    return words


@contextlib.contextmanager
def memory_closed(pid):
    """The words that run a command which cannot open the process's memory, as under Yama."""
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as unopenable:
        unopenable.bind(f"{folder}/socket")
        yield [*own_mounts(), f'mount --bind {folder}/socket /proc/{pid}/mem; exec "$@"', "sh"]


def paranoia():
    return int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
