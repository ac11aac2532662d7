"""What the recorder, as root, does with files that are not its own."""
import os
import signal
import socket
import subprocess

import pytest

from record_support import build, cpu_seconds, memory_closed, own_mounts, running, wait_until
from support import JITSIGHT, WORKLOADS, count, jitsight, need, need_root, report, run

NOBODY = 65534


@pytest.fixture
def shared(tmp_path):
    """A folder like /tmp."""
    need_root()
    (tmp_path / "shared").mkdir()
    (tmp_path / "shared").chmod(0o1777)
    return tmp_path / "shared"


def link_as(owner, link, target):
    link.symlink_to(target)
    os.lchown(link, owner, owner)


@pytest.mark.parametrize("owner", [0, NOBODY])
@pytest.mark.parametrize("has_ended", [False, True], ids=["running", "ended"])
def test_a_dump_of_another_user_is_not_used(tmp_path, shared, owner, has_ended):
    program = build(tmp_path, "awkward_code")
    script = f"touch jit-$$.dump; chown {owner} jit-$$.dump; echo; read go; exec {program} merged"
    with running(JITSIGHT, "record", "sh", "-c", 'sh -c "$0"; echo', script, cwd=shared,
                 stdout=subprocess.PIPE, stderr=subprocess.PIPE) as recorder:
        recorder.stdout.readline()
        if has_ended:  # by the time that the recorder hears of its dump
            recorder.send_signal(signal.SIGSTOP)
        print(file=recorder.stdin, flush=True)
        recorder.stdout.readline()
        recorder.send_signal(signal.SIGCONT)
        said = recorder.communicate()[1]
    assert ("belongs to another user" in said) == (owner == NOBODY)
    assert (count(report(shared / "jitsight.data"), "patient") == 0) == (owner == NOBODY)


@pytest.mark.parametrize("command", [["record"], ["record", "--rotate", "1h"],
                                     ["trace", "-s", "exit"]], ids=" ".join)
def test_an_output_does_not_go_through_another_users_link(tmp_path, shared, command):
    kept = tmp_path / "private" / "kept"
    kept.parent.mkdir()
    kept.write_text("precious")
    link_as(NOBODY, shared / "folder", kept.parent)
    link_as(NOBODY, shared / "file", kept)
    link_as(0, tmp_path / "onward", shared / "file")
    link_as(0, shared / "own", kept.parent)
    for path in (shared / "folder" / "kept", shared / "file", tmp_path / "onward"):
        said = jitsight(*command, "-o", path, "true", status=1).stderr
        assert "another user's symbolic link" in said
    assert list(kept.parent.iterdir()) == [kept] and kept.read_text() == "precious"
    jitsight(*command, "-o", shared / "own" / "new", "true")
    assert len(list(kept.parent.iterdir())) == 2


def test_an_output_that_is_never_finished_leaves_nothing(tmp_path):
    command = ["trace", "--no-runtime-setup", "-s", "absent", "-o", "out",
               "sh", "-c", "echo $PPID; read go"]
    with running(JITSIGHT, *command, cwd=tmp_path, stdout=subprocess.PIPE) as first:
        os.kill(int(first.stdout.readline()), signal.SIGKILL)  # its worker, which holds the file
        first.communicate()
    assert not list(tmp_path.iterdir())


def test_what_is_mounted_in_the_scratch_folder_is_not_removed_with_it(tmp_path):
    (tmp_path / "work").mkdir()
    (tmp_path / "work" / "kept").touch()
    command = "mkdir $JITSIGHT_JIT_DIR/in; mount --bind work $JITSIGHT_JIT_DIR/in"
    run(*own_mounts(), f"TMPDIR=$PWD {JITSIGHT} record sh -ec '{command}'", cwd=tmp_path)
    assert (tmp_path / "work" / "kept").exists()


def test_links_in_a_jvms_tmp_are_not_followed(tmp_path, shared):
    run(need("javac"), "-d", shared, WORKLOADS / "Hot.java")
    script = f"mount --bind {shared} /tmp; exec java -cp /tmp -XX:-UsePerfData Hot 600"
    (tmp_path / "flags").write_text("+DisableAttachMechanism")
    with socket.socket(socket.AF_UNIX) as bystander:
        with running(*own_mounts(), script, cwd=tmp_path) as jvm:
            bystander.bind(f"/proc/{jvm.pid}/cwd/socket")
            bystander.listen()
            bystander.setblocking(False)
            link_as(NOBODY, shared / f".java_pid{jvm.pid}", f"/proc/{jvm.pid}/cwd/socket")
            (shared / "hsperfdata_nobody").mkdir()
            link_as(NOBODY, shared / "hsperfdata_nobody" / str(jvm.pid), tmp_path / "flags")
            wait_until(lambda: cpu_seconds(jvm.pid) > 0.3)
            with memory_closed(jvm.pid) as closed:  # so that it gets the agent
                said = run(*closed, JITSIGHT, "record", "-p", jvm.pid, "-d", "50ms",
                           cwd=tmp_path).stderr
        assert said.count("warning") == said.count("cannot read the memory") == 1
        with pytest.raises(BlockingIOError):
            bystander.accept()


@pytest.mark.parametrize("command", ["record echo ran", "trace -s write echo traced"])
def test_a_disk_that_is_full_from_the_start_keeps_the_earlier_recording(tmp_path, command):
    name, _, rest = command.partition(" ")
    script = f"""mkdir disk; mount -t tmpfs -o size=64k none disk; echo PERFILE2 >disk/out
        cat /dev/zero >disk/filler 2>/dev/null || true
        {JITSIGHT} {name} -o disk/out {rest} || echo "status $?"; ls -A disk; cat disk/out"""
    result = run(*own_mounts(), script, cwd=tmp_path)
    assert result.stdout == "status 1\nfiller\nout\nPERFILE2\n"
    assert "disk/out" in result.stderr and "No space left" in result.stderr
