"""No output destroys an input, a recording, or a file of another kind."""
import contextlib
import os
import re
import shutil
import stat
import struct
import subprocess

import pytest

from record_support import running, wait_until
from support import JITSIGHT, ROOT, compile_c, jitsight, need_root, report, run
from synthetic import CODE, Jitdump, own_counts, with_dump

EXPORTS = [f"export -f {name}"
           for name in "folded firefox speedscope pprof otlp cpuprofile svg bolt".split()]
HEATMAPS = [f"heatmap --library jit -f {name}" for name in ("text", "svg", "csv", "json")]
REPLACING = [*EXPORTS, *HEATMAPS, "view --no-open"]
RECORDING = ["pack", "merge", "export -f perf", "record -q", "trace --no-runtime-setup -s exit"]
USERS_FILES = [b"console.log(1)\n", b"port 80\nhost a\n", b'{"threads":[4]}', b"\0\0\0\0",
               b"<!doctype html>\n<title>jitsight</title>", b"<?xml ?>\n<svg/>", b"address,city\n",
               b"Copyright Acme 2026\n", b"GET /a;v=1 200\nGET /a;v=2 404\n"]


def make_profile(folder, name="f"):
    folder.mkdir(exist_ok=True)
    recording = with_dump(folder, Jitdump().load(1, name))
    return recording.sample(2, CODE).sample(3, CODE)


@pytest.fixture(scope="module")
def profile(tmp_path_factory):
    folder = tmp_path_factory.mktemp("profile")
    (folder / "a.c").write_text("int main(void) { return 0; }")
    binary = compile_c(folder / "a.c", folder / "a")
    main = int(re.search(r"(\w+) T main", run("nm", binary).stdout)[1], 16)
    recording = make_profile(folder).mapping(4, binary, 1 << 32).sample(5, (1 << 32) + main)
    recording.sample(6, (1 << 32) + main, CODE + 1)
    return recording.write(folder / "perf.data")


def write(command, profile, output, **options):
    operand = "true" if command.startswith(("record", "trace")) else profile
    return jitsight(*command.split(), "-o", output, operand, **options)


@pytest.fixture(scope="module")
def earlier(profile):
    """What each command writes."""
    paths = {command: profile.with_name(f"out{number}")
             for number, command in enumerate([*REPLACING, "pack"])}
    for command, path in paths.items():
        write(command, profile, path)
    return {command: path.read_bytes() for command, path in paths.items()}


@pytest.mark.parametrize("command", [*REPLACING, *RECORDING])
def test_a_file_of_another_kind_stays(profile, earlier, tmp_path, command):
    own = command if command in REPLACING else "pack"
    output = tmp_path / "out"
    for content in [*USERS_FILES, *(earlier[other] for other in earlier if other != own)]:
        output.write_bytes(content)
        assert "so it is not replaced" in write(command, profile, output, status=2).stderr
        assert output.read_bytes() == content
        assert [path for path in tmp_path.iterdir() if path.is_file()] == [output]


@pytest.mark.parametrize("command", [*REPLACING, *RECORDING])
def test_its_own_kind_is_replaced_and_keeps_its_mode(profile, tmp_path, command):
    output = tmp_path / "out"
    write(command, profile, output)
    for mode in 0o600, 0o640:
        output.chmod(mode)
        before = output.stat().st_ino
        write(command, profile, output)
        assert output.stat().st_ino != before and stat.S_IMODE(output.stat().st_mode) == mode


@pytest.mark.parametrize("command", EXPORTS[:4])
@pytest.mark.parametrize("focus", ["f", "nothing"])
def test_a_compressed_or_empty_export_is_replaced(profile, tmp_path, command, focus):
    write(f"{command} --focus {focus}", profile, tmp_path / "out.gz")
    before = (tmp_path / "out.gz").read_bytes()
    write(command, profile, tmp_path / "out.gz")
    assert (tmp_path / "out.gz").read_bytes() != before


def test_folded_stacks_that_could_be_any_text_go_by_their_name(profile, tmp_path):
    for name, status in ("a.folded", 0), ("a.txt", 2):
        (tmp_path / name).write_text("main 3\n")
        write("export", profile, tmp_path / name, status=status)
        assert ((tmp_path / name).read_text() == "main 3\n") == bool(status)


@pytest.mark.parametrize("command", ["export -f folded", "view --no-open", "record -q"])
def test_a_read_only_file_stays(profile, tmp_path, command):
    output = tmp_path / "out"
    write(command, profile, output)
    output.chmod(0o444)
    before = output.stat().st_ino
    assert "read-only" in write(command, profile, output, status=2).stderr
    assert output.stat().st_ino == before


@pytest.mark.parametrize("mode, kept", [(0o644, 0o644), (0o640, 0o600), (0o604, 0o600)])
def test_a_mode_is_kept_where_the_group_cannot_be(profile, tmp_path, mode, kept):
    need_root()
    output = tmp_path / "out.folded"
    output.touch()
    os.chown(output, 0, 65534)
    output.chmod(mode)
    run("setpriv", "--bounding-set=-chown", JITSIGHT, "export", profile, "-o", output)
    assert (output.stat().st_gid, stat.S_IMODE(output.stat().st_mode)) == (0, kept)


@pytest.mark.parametrize("name, fd", [("/dev/stdout", 1), ("/dev/fd/3", 3)])
def test_a_descriptor_is_written_as_the_shell_opened_it(profile, tmp_path, name, fd):
    (tmp_path / "log").write_text("mine\n")
    run("sh", "-c", f"{JITSIGHT} export {profile} -f folded -o {name} {fd}>>log", cwd=tmp_path)
    assert (tmp_path / "log").read_text() == "mine\n" + jitsight("export", profile).stdout


def test_a_page_keeps_its_owner_but_a_recording_is_not_given_away(profile, tmp_path):
    need_root()
    for command, owner, mode in ("view", 65534, 0o666), ("pack", 0, 0o600):
        output = tmp_path / command
        write(command, profile, output)
        os.chown(output, 65534, 65534)
        output.chmod(0o666)
        write(command, profile, output)
        assert (output.stat().st_uid, stat.S_IMODE(output.stat().st_mode)) == (owner, mode)


def test_a_file_that_the_command_makes_meanwhile_stays(tmp_path):
    jitsight("trace", "-s", "write", "-o", "out", "sh", "-c", "echo mine >out", cwd=tmp_path,
             status=2)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out": "mine\n"}


@pytest.mark.parametrize("command", RECORDING)
def test_no_earlier_recording_is_deleted(profile, tmp_path, command):
    written = []
    for _ in range(4):
        write(command, profile, tmp_path / "out")
        written.append((tmp_path / "out").stat().st_ino)
    names = ["out.old.1", "out.old.2", "out.old", "out"]
    assert [(tmp_path / name).stat().st_ino for name in names] == written


@pytest.mark.parametrize("command", RECORDING[:3])
def test_an_input_is_not_pushed_away(profile, tmp_path, command):
    for _ in range(2):
        write("pack", profile, tmp_path / "p.data")
    before = (tmp_path / "p.data.old").stat().st_ino
    said = write(command, tmp_path / "p.data.old", tmp_path / "p.data", status=2).stderr
    assert "is an input" in said and (tmp_path / "p.data.old").stat().st_ino == before


def test_an_earlier_export_for_perf_keeps_its_code(tmp_path):
    for name in "first", "second":
        source = make_profile(tmp_path / name, name).write(tmp_path / name / "perf.data")
        jitsight("export", source, "-o", tmp_path / "out.data")
    assert own_counts(report(tmp_path / "out.data.old")) == {"first": 2}
    assert own_counts(report(tmp_path / "out.data")) == {"second": 2}


def test_merge_does_not_count_its_own_output(profile, tmp_path):
    for name in "a.data", "b.data":
        shutil.copy(profile, tmp_path / name)
    merge = ["sh", "-c", f"{JITSIGHT} merge *.data -o all.data"]
    run(*merge, cwd=tmp_path)
    assert "all.data is an input" in run(*merge, cwd=tmp_path, status=2).stderr
    assert report(tmp_path / "all.data")["samples"] == 8


def test_merge_refuses_different_architectures(tmp_path):
    for name in "x86_64", "aarch64", "":
        (tmp_path / f"{name}.txt").write_text(
            f"# arch : {name}\n" * bool(name) + "app 1 1.0: 1 cpu-clock:\n\t10 f (/bin/app)\n\n")
    said = jitsight("merge", ".txt", "x86_64.txt", "aarch64.txt", "-o", "all", cwd=tmp_path,
                    status=1).stderr
    assert "aarch64.txt: is of aarch64, and the inputs before it of x86_64" in said
    jitsight("merge", "x86_64.txt", ".txt", "-o", "all", cwd=tmp_path)
    assert report(tmp_path / "all")["samples"] == 2


def test_a_part_of_an_unknown_version_is_told_of(tmp_path):
    part = b"JITS" + struct.pack("<HBBI4x", 7, 2, 0, 0)
    path = make_profile(tmp_path).add(65, part).write(tmp_path / "perf.data")
    assert "parts of a version" in jitsight("pack", path, "-o", tmp_path / "packed").stderr
    assert "unknown version" in str(report(tmp_path / "packed")["quality"]["notes"])
    assert jitsight("export", ROOT / "tests/recordings/format-1.data").stderr == ""


def test_the_two_trees_do_not_go_together(profile):
    assert "choose one" in jitsight("report", profile, "--tree", "--callers", status=2).stderr


@pytest.mark.parametrize("at_once", [False, True], ids=["in turn", "at once"])
def test_each_recorder_in_a_folder_keeps_and_summarises_its_own(tmp_path, at_once):
    source = "#include <time.h>\n#include <unistd.h>\nvoid NAME(void) { while (clock() < 80000) " \
             "for (volatile int i = 0; i < 99999; i++); }\n" \
             "int main(void) { char c; NAME(); write(1, \"\\n\", 1); return read(0, &c, 1); }"
    (tmp_path / "a.c").write_text(source)
    names = [f"work{number}" for number in range(4)]
    for name in names:
        compile_c(tmp_path / "a.c", tmp_path / name, "-O0", f"-DNAME={name}")
    with contextlib.ExitStack() as stack:
        recorders = []
        for name in names:
            recorders.append(stack.enter_context(running(
                JITSIGHT, "record", f"./{name}", cwd=tmp_path, stdout=subprocess.PIPE,
                stderr=subprocess.PIPE)))
            if not at_once:
                recorders[-1].stdout.readline()
        for recorder in recorders if at_once else []:
            recorder.stdin.write("\n")
            recorder.stdin.flush()
        summaries = [recorder.communicate()[1] for recorder in recorders]
    for name, summary in zip(names, summaries):
        assert set(re.findall(r"work\d", summary)) == {name}
        assert name in own_counts(report(tmp_path / re.search(r"wrote (\S+)", summary)[1]))


SPIN = "i=0; while [ $i -lt 30000 ]; do i=$((i+1)); done"


@pytest.mark.parametrize("cleaning",
                         ["rm -rf a/b; mkdir a/b", "rm -rf a", "find a -type f -delete"])
@pytest.mark.parametrize("is_shared", [False, True], ids=["out of sight", "in the folder"])
def test_a_recording_outlasts_a_command_that_cleans_up(tmp_path, cleaning, is_shared):
    output = tmp_path / "a/b/out"
    output.parent.mkdir(parents=True)
    if is_shared:
        write("record", None, output)
        output.chmod(0o644)
    jitsight("record", "-q", "-o", output, "sh", "-c", f"{cleaning}; {SPIN}", cwd=tmp_path)
    result = report(output)
    assert result["samples"] and not result["quality"]["damaged"]
    assert list(output.parent.iterdir()) == [output]


def test_a_command_that_writes_to_the_recordings_name_keeps_its_file(tmp_path):
    said = jitsight("record", "-o", "out", "sh", "-c", f"{SPIN}; echo mine >out; {SPIN}",
                    cwd=tmp_path).stderr
    assert (tmp_path / "out").read_bytes() == b"mine\n" and "wrote out.old" in said
    assert not report(tmp_path / "out.old")["quality"]["damaged"]


def test_a_command_finds_its_folder_as_it_would_alone(tmp_path):
    if tmp_path.stat().st_dev != os.stat("/var/tmp").st_dev:
        pytest.skip("/var/tmp is on another file system")
    for listing in "", "out\n":
        assert jitsight("record", "-o", "out", "sh", "-c", f"{SPIN}; ls -A",
                        cwd=tmp_path).stdout == listing


def test_a_recording_gets_its_name_when_the_whole_group_is_killed(tmp_path):
    jitsight("record", "-o", "out", "sh", "-c", f"{SPIN}; sleep 1; kill -9 0", cwd=tmp_path,
             process_group=0, status=-9, env={**os.environ, "TMPDIR": str(tmp_path)})
    wait_until((tmp_path / "out").exists)
    assert "unfinished" in jitsight("report", tmp_path / "out").stderr
