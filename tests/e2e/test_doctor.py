"""`doctor` tells the truth about the machine and its runtimes."""
import json
import os
import shutil
from pathlib import Path

import pytest
from support import AS_NOBODY, BUILD, JITSIGHT, jitsight, need, need_root, run


def diagnose(*before, program=JITSIGHT, path="/nonexistent", **options):
    result = json.loads(run(*before, "env", f"PATH={path}", program, "doctor", "--json",
                            **options).stdout)
    return {"sampler": result["sampler"],
            **{check["id"]: check for check in result["machine"] + result["runtimes"]}}


def test_agrees_with_perf(tmp_path):
    tried = run(need("perf"), "record", "-N", "-o", tmp_path / "data", "true", status=None)
    assert diagnose()["sampler"] == ("perf" if tried.returncode == 0 else "timer")


def test_under_a_filter_it_names_the_cause_and_the_command():
    found = diagnose(BUILD / "deny_calls", "perf_event_open")
    assert found["sampler"] == "timer"
    assert found["perf"]["status"] == found["kernel"]["status"] == "unavailable"
    assert "seccomp" in found["perf"]["finding"]
    text = run(BUILD / "deny_calls", "perf_event_open", JITSIGHT, "doctor", env={"PATH": "/none"})
    assert "$ docker run --cap-add PERFMON" in text.stdout


def test_fails_where_nothing_can_be_recorded():
    found = diagnose(BUILD / "deny_calls", "perf_event_open,timer_create", status=1)
    assert found["sampler"] is None and "timer_create" in found["timer"]["finding"]


def test_ordinary_user_with_low_limits():
    need_root()
    if Path("/proc/sys/kernel/perf_event_paranoid").read_text() != "2\n":
        pytest.skip("needs kernel.perf_event_paranoid=2")
    with open(JITSIGHT, "rb") as program:
        found = diagnose("prlimit", "--memlock=0", "--nofile=256", *AS_NOBODY,
                         program=f"/proc/self/fd/{program.fileno()}", pass_fds=[program.fileno()])
    if found["sampler"] != "perf":
        pytest.skip("perf events are denied")
    assert found["kernel"]["command"] == "sudo sysctl kernel.perf_event_paranoid=1"
    assert found["whole_machine"]["command"] == "sudo sysctl kernel.perf_event_paranoid=0"
    assert found["locked_memory"]["status"] == found["open_files"]["status"] == "limited"


@pytest.mark.parametrize("program, runtime, answer, version, status", [
    ("python3", "python", "Python 3.8.2", "3.8.2", "limited"),
    ("python3", "python", "Python 3.13.0rc1", "3.13.0", "ok"),
    ("ruby", "ruby", "ruby 3.4.1 (2024-12-25) +YJIT +PRISM", "3.4.1", "ok"),
    ("ruby", "ruby", "ruby 3.0.7p220 (2024-04-23)", "3.0.7", "limited"),
    ("php", "php", "PHP 8.2.7 (cli)\nCopyright (c) The PHP Group", "8.2.7", "ok"),
    ("php", "php", "PHP 8.0.30 (cli)", "8.0.30", "limited"),
    ("dotnet", "dotnet", "Microsoft.NETCore.App 8.0.1\nMicrosoft.NETCore.App 9.0.2", "9.0.2", "ok"),
    ("node", "node", "no idea", None, "limited"),
])
def test_judges_versions(tmp_path, program, runtime, answer, version, status):
    (tmp_path / program).write_text(f"#!/bin/sh\necho '{answer}'\n")
    (tmp_path / program).chmod(0o755)
    found = diagnose(path=tmp_path)
    assert (found[runtime]["version"], found[runtime]["status"]) == (version, status)
    assert found["julia"]["path"] is None


def test_finds_real_runtimes_and_writes_nothing(tmp_path):
    version = run(need("node"), "--version").stdout.strip()[1:]
    places = {"HOME": str(tmp_path), "TMPDIR": str(tmp_path)}
    text = jitsight("doctor", cwd=tmp_path, env={**os.environ, **places}).stdout
    assert f"Node {version}" in text
    assert ("JVM 1" in text or "JVM 2" in text) == bool(shutil.which("java"))
    assert not list(tmp_path.iterdir())
