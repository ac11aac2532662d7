""".NET, launched and attached: names, lines from portable PDBs, and threads."""
import contextlib
import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from record_support import cpu_seconds, for_cpu_seconds, ordinary_user, running, wait_until
from support import (JITSIGHT, PROGRAMS, WORKLOADS, assert_three_to_one, conda_prefix, count,
                     folded, record, report, run, stack_share)

pytestmark = pytest.mark.runtimes
PACKAGES = {8: "dotnet-sdk=8", 9: "dotnet-runtime=9", 10: "dotnet-sdk"}
SHAPES = PROGRAMS / "dotnet" / "Shapes.cs"
LATE = PROGRAMS / "dotnet" / "Late.cs"
HOT = WORKLOADS / "Hot.cs"
USER = 61018
every_version = pytest.mark.parametrize(
    "version", [pytest.param(8, marks=pytest.mark.always), 9, 10])


def home(version):
    return conda_prefix(PACKAGES[version]) / "lib" / "dotnet"


def build(source, folder, debug="portable"):
    """For .NET 8, and so for all later ones."""
    [compiler] = home(8).glob("sdk/*/Roslyn/bincore/csc.dll")
    libraries = home(8).glob("packs/Microsoft.NETCore.App.Ref/*/ref/*/System.[RCT]*.dll")
    assembly = folder / f"{source.stem}.dll"
    run(home(8) / "dotnet", compiler, "-optimize", f"-debug:{debug}", f"-out:{assembly}", source,
        *(f"-r:{path}" for path in libraries),
        env={**os.environ, "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1"})
    assembly.with_suffix(".runtimeconfig.json").write_text(json.dumps({"runtimeOptions": {
        "rollForward": "Major", "configProperties": {"System.Globalization.Invariant": True},
        "framework": {"name": "Microsoft.NETCore.App", "version": "8.0.0"}}}))
    return assembly


@pytest.fixture(scope="module")
def hot(tmp_path_factory):
    return build(HOT, tmp_path_factory.mktemp("hot"))


def lines_of(recording, function, column="self"):
    """The share of each of its lines."""
    rows = [row for row in report(recording, "--by", "function,line", "--limit", 0)["rows"]
            if row["function"] == function and row[column]]
    return {row["line"]: row[column] / sum(each[column] for each in rows) for row in rows}


def line_with(source, text):
    [number] = [n for n, line in enumerate(source.read_text().splitlines(), 1) if text in line]
    return f"{source}:{number}"


def assert_hot(recording):
    assert_three_to_one(report(recording))
    stacks = [(stack, n) for stack, n in folded(recording) if "hot_alpha" in stack]
    assert stack_share(stacks, lambda stack: re.search(
        "coreclr_execute_assembly;.*Main;(.*;)?outer_driver[^;]*;hot_alpha", ";".join(stack))) > .95
    assert lines_of(recording, "hot_alpha")[line_with(HOT, "300000")] > 0.9
    assert lines_of(recording, "outer_driver", "total")[line_with(HOT, "= hot_alpha(")] > 0.5
    assert lines_of(recording, "Main", "total")[line_with(HOT, "Console.")] > 0.5


@contextlib.contextmanager
def under_way(*command, **options):
    """It gets a temporary folder of its own, since it leaves its sockets there when killed."""
    with tempfile.TemporaryDirectory() as temporary:
        os.chmod(temporary, 0o777)
        environment = {**os.environ, "TMPDIR": temporary, **options.pop("env", {})}
        with running(*command, env=environment, **options) as program:
            wait_until(lambda: cpu_seconds(program.pid) > 0.4)
            yield program


def attach(program, folder, recorder=(JITSIGHT,)):
    said = run(*recorder, "record", "-F", 2999, "-p", program.pid, "--",
               *for_cpu_seconds(program.pid, 0.3), cwd=folder).stderr
    assert program.poll() is None
    return said


def dump_bytes(pid):
    return sum(path.stat().st_size for path in Path(f"/proc/{pid}/fd").iterdir()
               if "/jit-" in os.readlink(path))


@every_version
def test_hot_launched_and_attached_as_an_ordinary_user(version, hot):
    with ordinary_user(USER) as (folder, as_user):
        for part in ("host", "shared/Microsoft.NETCore.App"):
            shutil.copytree(home(version) / part, folder / part)
        shutil.copytree(hot.parent, folder / "app")
        (folder / "app").chmod(0o755)
        command = [shutil.copy(home(version) / "dotnet", folder), "app/Hot.dll"]
        run(*as_user, "./jitsight", "record", "-F", 2999, "--", *command, 1, cwd=folder)
        assert_hot(folder / "jitsight.data")
        with under_way(*as_user, *command, 600, cwd=folder) as program:
            for _ in range(2):
                assert "warning" not in attach(program, folder, [*as_user, "./jitsight"])
                assert_hot(folder / "jitsight.data")
                assert not list(Path("/tmp").glob(f"[jp]*-{program.pid}.*"))
                assert dump_bytes(program.pid) == 0


@every_version
def test_each_kind_of_method_has_its_name_and_line(version, tmp_path):
    assembly = build(SHAPES, tmp_path, "embedded" if version % 2 else "portable")
    recording = record(tmp_path, home(version) / "dotnet", assembly, 2, flags=["-F", 2999])
    marked = [(match[1], number) for number, line in enumerate(SHAPES.read_text().splitlines(), 1)
              if (match := re.search(r"; // (\w+)$", line))]
    assert len(marked) == 7
    for function in dict(marked):
        lines = lines_of(recording, function)
        assert sum(lines[f"{SHAPES}:{n}"] for name, n in marked if name == function) > 0.9
    result = report(recording)
    assert report(recording, "--focus", "^LoadAsync$")["samples"] > count(result, "Numbers") / 2
    assert not count(result, "MoveNext", "total")
    threads = str(report(recording, "--by", "thread")["rows"])
    assert "order pipeline worker 1" in threads and "order pipeline worker ü" in threads


@every_version
def test_code_that_comes_after_attaching_is_named(version, tmp_path):
    assembly = build(LATE, tmp_path)
    with running(home(version) / "dotnet", assembly, stdout=subprocess.PIPE) as program:
        program.stdout.readline()
        with running(JITSIGHT, "record", "-q", "-p", program.pid, cwd=tmp_path) as recorder:
            wait_until(lambda: "perf_event" in run("ls", "-l", f"/proc/{recorder.pid}/fd",
                                                   status=None).stdout)
            program.communicate("go\n")
            assert recorder.wait(60) == 0
    assert count(report(tmp_path / "jitsight.data"), "Last") > 50
    assert lines_of(tmp_path / "jitsight.data", "Last")[line_with(LATE, "30000")] > 0.9
    assert not list(Path("/tmp").glob(f"[jp]*-{program.pid}.*"))


@pytest.mark.parametrize("fault, env, said", [
    ("stale", {}, "Hot.pdb is damaged, or from another build"),
    ("missing", {}, ""),
    (None, {"DOTNET_MODIFIABLE_ASSEMBLIES": "debug"}, "Hot Reload")])
def test_no_line_is_better_than_a_wrong_one(fault, env, said, hot, tmp_path):
    shutil.copytree(hot.parent, tmp_path / "app")
    if fault:
        (tmp_path / "app" / "Hot.pdb").unlink()
    if fault == "stale":
        (tmp_path / "Hot.cs").write_text("\n" + HOT.read_text())
        build(tmp_path / "Hot.cs", tmp_path).with_suffix(".pdb").rename(tmp_path / "app/Hot.pdb")
    recording = record(tmp_path, home(10) / "dotnet", "app/Hot.dll", 0.5, env={**os.environ, **env})
    assert not re.search(r":\d", str(list(lines_of(recording, "hot_alpha"))))
    assert said in str(report(recording))


@pytest.mark.parametrize("setting, name", [("2", "jit-{}.dump"), ("3", "perf-{}.map")])
def test_attaching_leaves_the_users_own_files_on(setting, name, hot, tmp_path):
    env = {"DOTNET_PerfMapEnabled": setting, "DOTNET_PerfMapStubGranularity": "2"}
    with under_way(home(10) / "dotnet", hot, 600, env=env) as program:
        own = Path("/tmp", name.format(program.pid))
        try:
            attach(program, tmp_path)
            assert str(own) in map(os.readlink, Path(f"/proc/{program.pid}/fd").iterdir())
        finally:
            own.unlink()
    assert lines_of(tmp_path / "jitsight.data", "hot_alpha")[line_with(HOT, "300000")] > 0.9


def test_attaching_overwrites_no_file(hot, tmp_path):
    (tmp_path / "precious").write_text("kept")
    with under_way(home(10) / "dotnet", hot, 600,
                   env={"DOTNET_PerfMapJitDumpPath": str(tmp_path)}) as program:
        link = tmp_path / f"jit-{program.pid}.dump"
        link.symlink_to("precious")
        assert f"{link} is in the way" in attach(program, tmp_path)
        assert link.read_text() == "kept"
        link.unlink()
        attach(program, tmp_path)
    assert_hot(tmp_path / "jitsight.data")


def test_a_process_that_shuts_down_as_the_recording_ends_causes_no_warning(hot, tmp_path):
    with under_way(home(8) / "dotnet", hot, 600, env={"TMPDIR": str(tmp_path)}) as program:
        shut_down = f"rm dotnet-diagnostic-*; (sleep 0.5; kill {program.pid}) >&- 2>&- &"
        said = run(JITSIGHT, "record", "-p", program.pid, "--", "sh", "-c", shut_down, cwd=tmp_path)
    assert "may still write" not in said.stderr


@pytest.mark.parametrize("before, env, said", [
    ([], {"DOTNET_EnableDiagnostics": "0"}, "DOTNET_EnableDiagnostics=0"),
    (["prlimit", "--fsize=9999"], {"DOTNET_EnableWriteXorExecute": "0"}, "size of files")])
def test_a_process_that_cannot_be_asked_is_left_alone(before, env, said, hot, tmp_path):
    with under_way(*before, home(10) / "dotnet", hot, 600, env=env) as program:
        assert said in attach(program, tmp_path)
        assert not list(Path("/tmp").glob(f"[jp]*-{program.pid}.*"))
