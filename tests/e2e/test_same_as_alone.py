"""A program of every runtime gives the same output, status and files with and without `record`."""
import os
import re
import shutil
import sys

import pytest
from record_support import wait_until
from runtime_support import FORGO_READERS
from support import JITSIGHT, PROGRAMS, WORKLOADS, compile_c, count, need, report, run
from test_runtimes import PHP_JIT, conda, python, ruby

SOURCES = PROGRAMS / "daemon"
pytestmark = pytest.mark.unsanitized


def java(folder):
    run(need("javac"), "-d", folder, SOURCES / "Daemon.java")
    return [need("java"), "-cp", folder, "Daemon"]


def dotnet(folder):
    program = conda("dotnet-sdk", "lib/dotnet/dotnet")
    shutil.copy(SOURCES / "Daemon.cs", folder / "Hot.cs")
    shutil.copy(WORKLOADS / "Hot.csproj", folder)
    run(program, "build", "-c", "Release", "-o", "out", "--disable-build-servers", cwd=folder,
        env={**os.environ, "DOTNET_CLI_TELEMETRY_OPTOUT": "1", "DOTNET_CLI_HOME": str(folder)})
    return [program, folder / "out" / "Hot.dll"]


def mono(folder):
    run(conda("mono", "bin/mcs"), f"-out:{folder}/Daemon.exe", SOURCES / "Daemon.cs")
    return [conda("mono", "bin/mono"), folder / "Daemon.exe"]


COMMANDS = {
    "node": lambda _: [need("node"), SOURCES / "daemon.js"],
    "node-switched": lambda _: ["sh", "-c", f'[ -z "$JITSIGHT_SCRATCH" ] || {FORGO_READERS}\n'
                                'exec "$@"', "-", need("node"), SOURCES / "daemon.js"],
    "python": lambda _: [python(), SOURCES / "daemon.py"],
    "java": java,
    "node24": lambda _: [conda("nodejs=24", "bin/node"), SOURCES / "daemon.js"],
    "python3.12": lambda _: [conda("python=3.12", "bin/python3"), SOURCES / "daemon.py"],
    "dotnet": dotnet,
    "mono": mono,
    "ruby": lambda _: [ruby(), "--yjit", SOURCES / "daemon.rb"],
    "php": lambda _: [need("php"), *PHP_JIT, "-d", "opcache.jit=tracing", SOURCES / "daemon.php"],
    "erlang": lambda _: [need("escript"), SOURCES / "daemon.escript"],
    "julia": lambda _: [conda("julia", "bin/julia"), SOURCES / "daemon.jl"],
}
ALWAYS = ("node", "node-switched", "python", "java")

# A script that runs the command, and whether the recording lasts as long as that.
WAYS = {
    "plain": ('exec "$@"', True),
    "close": ('REUSE=close exec "$@"', True),
    "dup2": ('REUSE=dup2 exec "$@"', True),
    "no-streams": ('REUSE=close exec "$@" <&- >&- 2>&-', True),
    "detached": ("""REUSE=close setsid -f sh -c '"$@"; echo $? >status' - "$@" >/dev/null 2>&1
                    sleep 0.05""", False),
    "size-limit": ('ulimit -f 2000; exec "$@"', False),
}


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return compile_c(SOURCES / "reuse_descriptors.c", tmp_path_factory.mktemp("reuse") / "reuse.so",
                     "-shared", "-fPIC")


def outcome(folder, recorder, script, command, library):
    work, temporary = folder / "work", folder / "temporary"
    work.mkdir(parents=True)
    temporary.mkdir()
    result = run(*recorder, "sh", "-c", f"export LD_PRELOAD={library}:$LD_PRELOAD; {script}", "-",
                 *command, cwd=work, status=None, env={**os.environ, "TMPDIR": str(temporary)})
    if "setsid" in script:
        wait_until(lambda: (work / "status").exists() and (work / "status").read_text())
    files = {str(path.relative_to(folder)): path.is_file() and path.read_bytes()
             for path in folder.rglob("*")}
    stderr = re.sub(r"^jitsight: .*\n", "", result.stderr, flags=re.M)
    return result.returncode, result.stdout, stderr, files


@pytest.mark.parametrize("runtime", [
    name if name in ALWAYS else pytest.param(name, marks=pytest.mark.runtimes)
    for name in COMMANDS])
def test_a_program_behaves_as_it_does_alone(runtime, library, tmp_path):
    command = COMMANDS[runtime](tmp_path)
    for way, (script, is_recorded_whole) in WAYS.items():
        recording = tmp_path / f"{way}.data"
        alone = outcome(tmp_path / way / "alone", [], script, command, library)
        if way == "size-limit" and alone[0] != 3:  # the runtime itself needs larger files
            continue
        recorded = outcome(tmp_path / way / "recorded",
                           [JITSIGHT, "record", "-q", "-o", recording, "--"], script, command,
                           library)
        assert recorded == alone, way
        if way == "plain":
            assert alone[0] == 3 and alone[3]["work/result"]
        if is_recorded_whole and "work/result" in alone[3]:
            assert count(report(recording), "later", "total") > 0, way


@pytest.mark.runtimes
def test_erlang_starts_where_code_may_not_be_writable(tmp_path):
    protect = ("import ctypes, os, sys; "
               "sys.exit(99) if ctypes.CDLL(None).prctl(65, 1, 0, 0, 0) else "  # PR_SET_MDWE
               "os.execvp(sys.argv[1], sys.argv[1:])")
    result = run(JITSIGHT, "record", "--", sys.executable, "-c", protect, need("erl"), "-noshell",
                 "-s", "init", "stop", cwd=tmp_path, status=None)
    if result.returncode == 99:
        pytest.skip("this kernel cannot forbid it")
    assert result.returncode == 0 and "without MemoryDenyWriteExecute" in result.stderr


@pytest.mark.runtimes
def test_php_runs_where_no_file_may_grow(tmp_path):
    result = run(JITSIGHT, "record", "--", "sh", "-c", 'ulimit -f 0; exec "$@"', "-", need("php"),
                 "-r", "echo 42;", cwd=tmp_path)
    assert result.stdout == "42" and "ulimit -f" not in result.stderr
