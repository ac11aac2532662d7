"""A program records itself through jitsight/sampler.h, built against an installed copy."""
import errno
import os
import platform
import re
import sys

import pytest
from support import (BUILD, PROGRAMS, compile_c, count, folded, jitsight, need, report, run,
                     stack_share)

AUTO, PERF, TIMER = 0, 1, 2
DENIED = (BUILD / "deny_calls", "perf_event_open")
IS_SANITIZED = "JITSIGHT_SANITIZE:BOOL=ON" in (BUILD / "CMakeCache.txt").read_text()
FEW = 4


@pytest.fixture(scope="module")
def libdir(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", BUILD, "--prefix", prefix)
    return next(prefix.rglob("libjitsight-sampler.a")).parent


def build(libdir, name, *flags, static=False):
    words = run("pkg-config", "--cflags", "--libs", *["--static"] * static, "jitsight-sampler",
                "jitsight-jit", env={**os.environ, "PKG_CONFIG_PATH": str(libdir / "pkgconfig")})
    linking = words.stdout.replace("-ljitsight-sampler", "-l:libjitsight-sampler.a" if static
                                   else "-ljitsight-sampler").split()
    return compile_c(PROGRAMS / "self_profile.c", libdir / name, *linking, f"-Wl,-rpath,{libdir}",
                     *["-fsanitize=address,undefined"] * IS_SANITIZED, *flags)


@pytest.fixture(scope="module")
def programs(libdir):
    return {"shared": build(libdir, "shared"), "static": build(libdir, "static", static=True)}


@pytest.mark.parametrize("linking, before, asked, used", [
    ("shared", (), AUTO, PERF), ("shared", DENIED, AUTO, TIMER),
    ("static", (), PERF, PERF), ("static", (), TIMER, TIMER)])
def test_records_itself(tmp_path, programs, linking, before, asked, used):
    ran = run(*before, programs[linking], "whole", asked, cwd=tmp_path)
    assert ran.stderr == "" and ran.stdout.startswith(f"method {used}\n")
    assert ("said: a seccomp filter denies" in ran.stdout) == bool(before)
    run("sh", "-c", "rm -r jitsight-??????", cwd=tmp_path)
    path = tmp_path / "self.data"
    result = report(path)
    for function in ("generated_before", "generated_during", "in_early_thread", "in_late_thread"):
        assert count(result, function) >= FEW, function
    assert count(result, "unrecorded") == 0
    assert "jitsight-record" not in jitsight("report", path, "--by", "thread").stdout
    generated = [(stack, n) for stack, n in folded(path) if stack[-1].startswith("generated_")]
    assert stack_share(generated, lambda stack: "main" in stack) > 0.9
    assert "in_late_thread" in run(need("perf"), "report", "-i", path, "--stdio").stdout


@pytest.mark.parametrize("method", [PERF, TIMER])
def test_second_recording_and_the_programs_own_handler(tmp_path, programs, method):
    run(programs["shared"], "twice", method, cwd=tmp_path)
    assert count(report(tmp_path / "self.data.old"), "in_main") >= FEW
    second = report(tmp_path / "self.data")
    assert count(second, "generated_during") >= FEW and count(second, "in_main") == 0
    assert "last moment" in jitsight("markers", tmp_path / "self.data").stdout


def test_thread_that_blocks_the_timers_signal_is_named(tmp_path, programs):
    assert run(programs["shared"], "blocked", TIMER, cwd=tmp_path).stdout == (
        "said: thread shared blocks SIGURG, so its time is missing\n")


def test_wrong_calls_and_options_of_other_versions(tmp_path, programs):
    ran = run(programs["shared"], "wrong_calls", TIMER, cwd=tmp_path)
    assert "absent/self.data: cannot write" in ran.stdout and ran.stderr == ""
    assert sorted(os.listdir(tmp_path)) == [
        "jitsight.data", "self.data", "self.data.old", "self.data.old.1"]


def test_full_disk_is_an_error_and_no_signal(tmp_path, programs):
    assert "self.data" in run(programs["shared"], "full_disk", AUTO, cwd=tmp_path).stdout


@pytest.mark.skipif(IS_SANITIZED, reason="the sanitizer has its own allocator")
@pytest.mark.parametrize("static", [False, True])
def test_lack_of_memory_is_an_error_and_no_exit(tmp_path, libdir, static):
    program = build(libdir, "failing", "-DWITH_FAILING_MEMORY", static=static)
    ran = run(program, "no_memory", TIMER, cwd=tmp_path)
    assert "out of memory" in ran.stdout and ran.stderr == ""


@pytest.mark.parametrize("library, flag", [("libjitsight-sampler.so", "-D"),
                                           ("libjitsight-sampler.a", "-g")])
def test_exports_only_its_own_names(libdir, library, flag):
    lines = run("nm", flag, "--defined-only", libdir / library).stdout.splitlines()
    symbols = [line.split() for line in lines if len(line.split()) == 3]
    assert sorted(name.split("@")[0] for _, kind, name in symbols if kind != "A") == [
        "jitsight_sampler_method_used", "jitsight_sampler_start", "jitsight_sampler_stop"]


def test_needs_no_disassembler_and_no_json_parser(libdir):
    dynamic = run("readelf", "-d", libdir / "libjitsight-sampler.so").stdout
    needed = re.findall(r"\(NEEDED\).*\[lib(\w+)\.so", dynamic)
    assert "c" in needed and not {"Zydis", "capstone", "cjson"} & set(needed)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86 code needs Zydis")
@pytest.mark.skipif(IS_SANITIZED, reason="Python cannot load a sanitized library")
def test_unusable_zydis_is_an_error_of_the_start(tmp_path, libdir):
    name, = re.findall(r"libZydis[^]]*", run("readelf", "-d", BUILD / "jitsight").stdout)
    (tmp_path / name).write_text("no library")
    start = ("import ctypes as c, sys; "
             "print(c.CDLL(sys.argv[1]).jitsight_sampler_start(None, c.byref(c.c_void_p())))")
    ran = run(sys.executable, "-c", start, libdir / "libjitsight-sampler.so", cwd=tmp_path,
              env={**os.environ, "LD_LIBRARY_PATH": str(tmp_path)})
    assert int(ran.stdout) == errno.ELIBACC and os.listdir(tmp_path) == [name]


def test_source_maps_are_applied_by_the_reader(tmp_path, libdir, programs):
    assert "json" not in run("ldd", libdir / "libjitsight-sampler.so").stdout
    (tmp_path / "a.js").write_text("//\nfunction f() {}\n//# sourceMappingURL=a.js.map\n")
    (tmp_path / "a.js.map").write_text('{"version": 3, "sources": ["a.ts"], "mappings": ";AAMA"}')
    run(programs["shared"], "named", AUTO, cwd=tmp_path,
        env={**os.environ, "CODE_NAME": f"JS:*f {tmp_path}/a.js:2:11"})
    jitsight("merge", "-o", tmp_path / "merged.data", tmp_path / "self.data")
    for name in ("self.data", "merged.data"):
        top = report(tmp_path / name)["rows"][0]
        assert (top["function"], top["source"]) == ("f", f"{tmp_path}/a.ts:7")
