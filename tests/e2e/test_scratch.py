"""The recorder's space and memory follow the processes that live."""
import contextlib
import os
import re
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from record_support import own_mounts, running, wait_until
from runtime_support import FORGO_READERS
from support import JITSIGHT, WORKLOADS, compile_c, count, jitsight, need, record, report, run
from test_runtimes import python

CHURN = """
let n = 0;
setInterval(() => { for (let i = 0; i < 50; i++) new Function(`return ${n++}`)(); }, 5);
require('fs').writeFileSync('pid', String(process.pid));
"""
SPIN = ("#include <time.h>\n__attribute__((noinline)) void NAME(void)"
        "{ while (clock() < 100000) for (volatile int i = 0; i < 99999; i++); }"
        "int main(void) { NAME(); }")


@pytest.fixture
def tmp_path():
    """Root's scratch folder goes only where every user can reach it."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        os.chmod(name, 0o755)
        yield Path(name)


def open_files(pid):
    """Each open file's path, with the bytes that it takes on the disk."""
    files = {}
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(OSError):
            files[os.readlink(link)] = link.stat().st_blocks * 512
    return files


def holds(pid, text):
    return text in " ".join(open_files(pid)) + Path(f"/proc/{pid}/maps").read_text()


def anonymous_kilobytes(pid):
    return int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


@contextlib.contextmanager
def shell_recorder(folder, *flags):
    """Records a shell that takes its commands from the test."""
    with running(JITSIGHT, "record", "-q", *flags, "--", "sh", cwd=folder, stdout=subprocess.PIPE,
                 env={**os.environ, "TMPDIR": str(folder)}) as recorder:
        yield recorder
        recorder.stdin.close()
        recorder.wait(60)
        wait_until(lambda: list(folder.glob("jitsight.data*")))


def ask(recorder, script):
    recorder.stdin.write(f"{script}\necho done\n")
    recorder.stdin.flush()
    assert recorder.stdout.readline() == "done\n"


@contextlib.contextmanager
def churning_node(folder, recorder, script=CHURN):
    (folder / "churn.js").write_text(script)
    ask(recorder, f"{FORGO_READERS}; {need('node')} churn.js >/dev/null 2>&1 &")
    wait_until(lambda: (folder / "pid").exists() and (folder / "pid").read_text())
    pid = int((folder / "pid").read_text())
    try:
        yield pid
    finally:
        os.kill(pid, signal.SIGKILL)


@pytest.mark.unsanitized
def test_dead_processes_give_back_their_space_and_memory(tmp_path):
    def run_nodes(number):
        ask(recorder, f"for i in $(seq {number}); do {need('node')} -e 0; done")
        wait_until(lambda: not list(tmp_path.glob("jitsight-scratch*/node.*")), seconds=20)
        return anonymous_kilobytes(recorder.pid)

    # Without stacks, few symbols are read while memory is being watched.
    with shell_recorder(tmp_path, "--stacks", "none", "-F", "1") as recorder:
        ask(recorder, FORGO_READERS)
        before = run_nodes(10)
        listing = f'fs.readdirSync("{next(tmp_path.glob("jitsight-scratch*"))}").join()'
        ask(recorder, f"{need('node')} -p '{listing}' >{tmp_path}/seen")
        assert "node." in (tmp_path / "seen").read_text()
        assert run_nodes(40) - before < 40 * 200


def test_a_daemon_keeps_the_names_of_its_dead_parents_code(tmp_path):
    script = ("import os, time\n"
              "def serve(seconds):\n"
              "    end = time.process_time() + seconds\n"
              "    while time.process_time() < end: sum(range(1000))\n"
              "serve(0)\n"
              "if os.fork(): os._exit(0)\n"
              "time.sleep(1.2)\n"
              "serve(0.2)\n")
    recording = record(tmp_path, "sh", "-c", '"$0" -c "$1" | cat', python(), script)
    assert count(report(recording), "serve", "total") > 50


@pytest.mark.parametrize("end", ["duration", "exit", "kill"])
def test_a_dump_is_let_go_when_the_recording_ends(end, tmp_path):
    with shell_recorder(tmp_path, *(["-d", "1.5"] if end == "duration" else [])) as recorder:
        with churning_node(tmp_path, recorder) as pid:
            assert end == "duration" or holds(pid, ".dump")
            if end == "exit":
                recorder.stdin.close()
            if end == "kill":
                recorder.kill()
            wait_until(lambda: not holds(pid, ".dump"), seconds=30)
            assert not list(tmp_path.rglob("*.dump"))


def test_an_idle_process_keeps_no_dump_on_the_disk(tmp_path):
    idle = "require('fs').writeFileSync('pid', String(process.pid)); setTimeout(() => {}, 1e6)"
    with shell_recorder(tmp_path) as recorder, churning_node(tmp_path, recorder, idle) as pid:
        time.sleep(0.3)
        recorder.stdin.close()
        assert recorder.wait() == 0
        assert sum(size for path, size in open_files(pid).items() if ".dump" in path) < 100000


@pytest.mark.parametrize("flags", [[], ["--rotate", "300ms"]], ids=["one file", "rotation"])
def test_deleted_binaries_are_named_and_then_released(flags, tmp_path):
    for name in ("first", "second"):
        (tmp_path / "spin.c").write_text(SPIN.replace("NAME", f"spin_{name}"))
        compile_c(tmp_path / "spin.c", tmp_path / name)
    with shell_recorder(tmp_path, *flags) as recorder:
        for name in ("first", "second"):
            ask(recorder, f"mv {name} short-lived; ./short-lived; rm short-lived")
            wait_until(lambda: not holds(recorder.pid, "short-lived"), seconds=30)
        recorder.stdin.close()
        assert recorder.wait() == 0
    jitsight("merge", *tmp_path.glob("jitsight.data*"), "-o", tmp_path / "all")
    result = report(tmp_path / "all")
    assert min(count(result, "spin_first"), count(result, "spin_second")) > 20


def test_a_rotation_releases_a_binary_that_is_long_unused(tmp_path):
    (tmp_path / "spin.c").write_text(SPIN.replace("NAME", "spin_twice"))
    compile_c(tmp_path / "spin.c", tmp_path / "now-and-then")
    with shell_recorder(tmp_path, "--rotate", "100ms") as recorder:
        ask(recorder, "./now-and-then")
        wait_until(lambda: holds(recorder.pid, "now-and-then"), seconds=30)
        wait_until(lambda: not holds(recorder.pid, "now-and-then"))
        earlier = set(tmp_path.glob("jitsight.data*"))
        wait_until(lambda: set(tmp_path.glob("jitsight.data*")) > earlier)
        ask(recorder, "./now-and-then")
        recorder.stdin.close()
        assert recorder.wait() == 0
    jitsight("merge", *set(tmp_path.glob("jitsight.data*")) - earlier, "-o", tmp_path / "later")
    assert count(report(tmp_path / "later"), "spin_twice") > 20


def test_a_full_scratch_disk_is_named_and_some_of_it_is_left(tmp_path):
    (tmp_path / "small").mkdir()
    program = (f"{FORGO_READERS}; {need('node')} {WORKLOADS}/hot.js 0.1 && "
               "head -c 20000 /dev/zero >small/mine")
    result = run(*own_mounts(), f"""mount -t tmpfs -o size=1500k none small
                 TMPDIR=$PWD/small {JITSIGHT} record -- sh -c '{program}'""", cwd=tmp_path)
    assert "the disk of the scratch folder is full" in result.stderr
    assert "ends inside a record" not in result.stderr


def test_a_folder_with_our_name_is_not_taken_for_ours(tmp_path):
    folder = tmp_path / "jitsight-server"
    folder.mkdir()
    with running(need("node"), "--perf-prof", WORKLOADS / "hot.js", 60, cwd=folder) as node:
        wait_until(lambda: list(folder.glob("*.dump")))
        time.sleep(0.5)
        jitsight("record", "--no-runtime-setup", "-p", node.pid, "-d", "0.5", cwd=tmp_path)
    assert count(report(tmp_path / "jitsight.data"), "hot_alpha") > 0
