"""The runtime setup never shows: not in a program's output, its folders or its children."""
import json
import os
import shutil
import signal
import tempfile
import time
from functools import partial
from pathlib import Path

import pytest
from runtime_support import FORGO_READERS, Recorded, can_run
from support import (AS_NOBODY, JITSIGHT, PROGRAMS, WORKLOADS, compile_c, count, need, need_root,
                     record, report, run, share)

HOT = WORKLOADS / "hot.js"
LAUNCHES = ["execv", "execve", "execvp", "execvpe", "execl", "execlp", "execle", "fexecve",
            "execveat", "posix_spawn", "posix_spawnp", "system"]


@pytest.fixture
def node():
    return need("node")


@pytest.fixture
def switched():
    """Records a Node that gets V8's flags, as it does where its memory is closed."""
    return partial(Recorded, with_switches=True)


@pytest.fixture(params=["read", "switched"])
def either(request, switched):
    return Recorded if request.param == "read" else switched


@pytest.fixture
def public():
    """A folder that every user can write to, with the workload and a lone copy of jitsight."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        os.chmod(name, 0o777)
        shutil.copy(HOT, name)
        shutil.copy(JITSIGHT, name)
        yield Path(name)


def in_namespace(script):
    command = ["unshare", "--map-root-user", "--pid", "--mount", "--fork", "sh", "-c"]
    if not can_run(*command, "mount -t tmpfs none /tmp"):
        pytest.skip("namespaces are not allowed")
    return [*command, script]


def assert_named(recorded):
    assert count(recorded.report(), "hot_alpha") > 0, recorded.summary


@pytest.mark.parametrize("who", ["recorder", "command"])
def test_read_only_folders_as_an_ordinary_user(who, node, switched, public):
    need_root()
    if not can_run(*AS_NOBODY, node, "-v"):
        pytest.skip("an ordinary user cannot run this node")
    (public / "temporary").mkdir()
    (public / "temporary").chmod(0o777)
    parent = ("require('child_process').execFileSync(process.execPath, "
              f"['{public}/hot.js', '0.3'], {{cwd: '/usr', stdio: 'inherit'}})")
    before, inside = (AS_NOBODY, []) if who == "recorder" else ([], AS_NOBODY)
    recorded = switched(public, *inside, node, "-e", parent,
                        recorder=[*before, public / "jitsight"])
    recorded.assert_no_trace()
    assert_named(recorded)


def test_the_program_sees_only_its_own_options(node, switched, tmp_path):
    script = ("console.log(JSON.stringify([process.env.NODE_OPTIONS, process.execArgv.length, "
              "process.title]))")
    recorded = switched(tmp_path, node, "-e", script, env={"NODE_OPTIONS": "--title=kept"})
    assert json.loads(recorded.stdout) == ["--title=kept", 2, "kept"]


def test_options_from_an_env_file_still_apply(node, switched, tmp_path):
    (tmp_path / "env").write_text("NODE_OPTIONS=--jitless\n")
    command = [node, f"--env-file={tmp_path}/env", "-p", "typeof WebAssembly"]
    plain = run(*command, status=None)
    if plain.returncode != 0:
        pytest.skip("this node has no --env-file")
    recorded = switched(tmp_path, *command)
    assert (recorded.stdout, recorded.stderr) == (plain.stdout, plain.stderr)
    assert "without its JIT" in recorded.summary


def test_a_worker_with_its_own_environment(node, switched, tmp_path):
    script = (f"new (require('worker_threads').Worker)('{HOT}', "
              "{env: {...process.env}, argv: [0.3]})")
    recorded = switched(tmp_path, node, "-e", script)
    recorded.assert_no_trace()
    assert_named(recorded)


def test_a_child_with_an_empty_environment(node, either, tmp_path):
    script = f"console.log(process.env); process.argv[2] = 0.3; require('{HOT}')"
    recorded = either(tmp_path, "env", "-i", node, "-e", script)
    recorded.assert_no_trace(stdout=r"\{\}\n-?\d+\n")
    assert_named(recorded)


@pytest.mark.parametrize("flags, env, kept", [
    (["--perf-prof"], {}, ["isolate", "jit"]),
    ([], {"NODE_OPTIONS": "--perf_basic_prof"}, ["isolate", "perf"]),
    (["--prof"], {}, ["isolate"]),
])
def test_files_that_the_user_asked_for_stay(flags, env, kept, node, either, tmp_path):
    recorded = either(tmp_path, node, *flags, HOT, 0.2, env=env)
    files = recorded.leftovers()
    assert sorted(path.name.split("-")[0] for path in files) == kept
    assert all(path.stat().st_size for path in files)
    assert_named(recorded)
    for path in files:
        path.unlink()


def test_the_scripts_own_flags_are_not_nodes(node, switched, tmp_path):
    switched(tmp_path, node, HOT, 0, "--log-level", "--prof").assert_no_trace()


def test_a_snapshot_built_without_jitsight_loads(node, switched, tmp_path):
    (tmp_path / "a.js").write_text(
        "require('v8').startupSnapshot.setDeserializeMainFunction(() => console.log(1))")
    run(node, "--snapshot-blob", "a.blob", "--build-snapshot", "a.js", cwd=tmp_path)
    recorded = switched(tmp_path, node, "--snapshot-blob", tmp_path / "a.blob")
    recorded.assert_no_trace()
    assert "snapshot" in recorded.summary


@pytest.mark.parametrize("before", [":", FORGO_READERS], ids=["read", "switched"])
def test_names_and_lines_survive_sigkill(before, node, tmp_path):
    script = f"process.argv[2] = 0.4; require('{HOT}'); process.kill(process.pid, 'SIGKILL')"
    run(JITSIGHT, "record", "--", "sh", "-c", f'{before}; exec "$@"', "-", node, "-e", script,
        cwd=tmp_path, status=-signal.SIGKILL)
    result = report(tmp_path / "jitsight.data")
    assert count(result, "hot_alpha") > 0
    assert "hot.js:7" in json.dumps(report(tmp_path / "jitsight.data", "--by", "line")["rows"])


@pytest.mark.parametrize("hidden", [["/tmp"], ["/tmp", "/var/tmp"]], ids=" ".join)
def test_a_container_with_its_own_temporary_folders(hidden, node, tmp_path):
    if "/var/tmp" in hidden and not can_run(*AS_NOBODY, "test", "-r", JITSIGHT):
        pytest.skip("the libraries would be copied to /var/tmp")
    mounts = "".join(f"mount -t tmpfs none {folder} && " for folder in hidden)
    script = f'source=$(cat {HOT}) && {mounts} cd /tmp && {node} -e "$source" - 0.5 && ls -A'
    recorded = Recorded(tmp_path, *in_namespace(script), env={"TMPDIR": ""})
    recorded.assert_no_trace()
    assert_named(recorded)


@pytest.mark.parametrize("hidden, is_static, advice", [
    (f"/var/tmp {JITSIGHT.parent}", False, "could not reach libjitsight-preload.so"),
    ("/var/tmp", True, "node is linked statically"),
], ids=["library", "scratch"])
def test_what_is_left_off_in_a_container_is_explained(hidden, is_static, advice, node, tmp_path):
    if is_static and not can_run(*AS_NOBODY, "test", "-r", JITSIGHT):
        pytest.skip("the libraries would be copied to /var/tmp")
    if is_static:
        (tmp_path / "node.c").write_text('#include <stdio.h>\nint main(void) { puts("1"); }')
        node = compile_c(tmp_path / "node.c", tmp_path / "node", "-static")
    script = f"for place in {hidden}; do mount -t tmpfs none $place; done; {node} -p 1"
    recorded = Recorded(tmp_path, *in_namespace(script), env={"TMPDIR": ""})
    assert recorded.stdout == "1\n" and advice in recorded.summary


def test_a_child_that_outlives_the_recording_runs_on_quietly(node, public):
    launcher = compile_c(PROGRAMS / "launcher.c", public / "launcher")
    os.mkfifo(public / "go")
    (public / "temporary").mkdir()
    child = f"read x <go; {node} -p 1; {launcher} system 'echo 2'; echo done"
    run(public / "jitsight", "record", "--", "sh", "-c", f"({child}) >out 2>&1 &", cwd=public,
        env={**os.environ, "TMPDIR": str(public / "temporary")})
    before = set(public.rglob("*"))
    (public / "go").write_text("\n")
    deadline = time.monotonic() + 60
    while "done" not in (public / "out").read_text() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert (public / "out").read_text() == "1\n2\ndone\n"
    assert set(public.rglob("*")) == before


def test_a_recording_inside_a_recording(node, tmp_path):
    inner = tmp_path / "inner.data"
    outer = Recorded(tmp_path, JITSIGHT, "record", "-o", inner, "--", node, HOT, 0.3)
    assert outer.leftovers() == []
    assert_named(outer)
    assert count(report(inner), "hot_alpha") > 0


def test_a_32_bit_program_hears_no_complaint(tmp_path):
    source = tmp_path / "exit.s"
    source.write_text(".globl _start\n_start: mov $1, %eax; xor %ebx, %ebx; int $0x80\n")
    program = tmp_path / "exit"
    if not (can_run("gcc", "-m32", "-nostdlib", "-pie", source, "-o", program)
            and os.path.exists("/lib/ld-linux.so.2") and can_run(program)):
        pytest.skip("cannot build and run a 32-bit x86 program")
    assert "ld.so" not in run(JITSIGHT, "record", "--", program, cwd=tmp_path).stderr
    Recorded(tmp_path, program).assert_no_trace(stdout="")


def test_a_program_of_another_libc_goes_without_the_library(tmp_path):
    program = compile_c(PROGRAMS / "print_preload.c", tmp_path / "node", compiler=need("musl-gcc"))
    first = run(JITSIGHT, "record", "--", program, cwd=tmp_path)
    assert first.stdout == "[]\n"
    assert "node is built for another C library" in first.stderr

    launcher = compile_c(PROGRAMS / "launcher.c", tmp_path / "launcher")
    script = tmp_path / "script"
    script.write_text(f"#!{program}\n")
    script.chmod(0o755)
    launches = "".join(f"{launcher} {function} {program}; " for function in LAUNCHES)
    recorded = Recorded(tmp_path, "sh", "-c", f"{launches} {script}")
    recorded.assert_no_trace(stdout=r"\[\]\n" * (len(LAUNCHES) + 1))


def test_every_way_to_launch_passes_the_library_on(tmp_path):
    launcher = compile_c(PROGRAMS / "launcher.c", tmp_path / "launcher")
    program = compile_c(PROGRAMS / "print_preload.c", tmp_path / "print")
    launches = "".join(f"{launcher} {function} {program} x; " for function in LAUNCHES)
    recorded = Recorded(tmp_path, "sh", "-c", launches, env={
        "LD_PRELOAD": "libm.so.6", "ASAN_OPTIONS": "verify_asan_link_order=0"})
    recorded.assert_no_trace(stdout=r"\[libm.so.6:\S+/libjitsight-preload.so\]\n" * len(LAUNCHES))


def test_a_static_runtime_is_explained(tmp_path):
    program = compile_c(PROGRAMS / "print_preload.c", tmp_path / "node", "-static")
    assert "node is linked statically" in Recorded(tmp_path, program).summary


def test_a_program_built_with_asan_starts(tmp_path):
    program = compile_c(PROGRAMS / "print_preload.c", tmp_path / "print", "-fsanitize=address")
    recorded = Recorded(tmp_path, "sh", "-c", f"{program} && ASAN_OPTIONS= {program}")
    recorded.assert_no_trace(stdout=r"(\[\S+preload.so\]\n){2}")


def test_a_killed_recorders_folder_is_cleared_by_the_next(public):
    abandoned, other = public / "temporary/jitsight-scratch.123456", public / "temporary/other"
    for folder in (abandoned, other):
        (folder / "inner").mkdir(parents=True)
        (folder / "link").symlink_to(other)
        os.utime(folder, (0, 0))
    assert Recorded(public, "true").leftovers() == [other]
    assert (other / "inner").exists()


def test_a_map_in_a_containers_own_tmp(node, tmp_path):
    script = (f'source=$(cat {HOT}) && mount -t tmpfs none /tmp && cd /tmp && '
              f'exec {node} --perf-basic-prof -e "$source" - 0.5')
    recording = record(tmp_path, *in_namespace(script), flags=["--no-runtime-setup"])
    assert count(report(recording), "hot_alpha") > 0


def test_a_binary_that_only_the_container_sees(tmp_path):
    source = tmp_path / "spin.c"
    source.write_text("#include <time.h>\n__attribute__((noinline)) void hidden_spin(void)"
                      "{ while (clock() < 300000) for (volatile int i = 0; i < 99999; i++); }"
                      "int main(void) { hidden_spin(); }")
    compile_c(source, tmp_path / "spin")
    script = "mount -t tmpfs none /tmp && cp spin /tmp/only-here && /tmp/only-here"
    assert share(report(record(tmp_path, *in_namespace(script))), "hidden_spin") > 0.5
