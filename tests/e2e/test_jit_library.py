"""The code and marker library, as its users and plain perf see it."""
import os
import platform
import shlex
import struct

import pytest

from support import (AS_NOBODY, BUILD, PROGRAMS, compile_c, need, need_root, perf_record, record,
                     report, run, share)

TOY = BUILD / "toy_jit"
STEPS = ("tier 2 Quick load 0 first spin 0 100 tier 4 Best load 0 second spin 0 100 "
         "move 0 1 span moved 1 100 unload 1 spin 1 100").split()
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs the TSC")


def with_variables(**variables):
    return {**os.environ, **{name: str(value) for name, value in variables.items()}}


def test_no_file_is_written_when_no_one_records(tmp_path):
    run(TOY, "load", 0, "f", "instant", "i", cwd=tmp_path,
        env=with_variables(JITSIGHT_JIT_DIR="", TMPDIR=tmp_path))
    assert not list(tmp_path.iterdir())


@on_x86
@pytest.mark.parametrize("value, flags", [("1", 1), ("yes", 1), ("0", 0), ("", 0)])
def test_the_header_says_which_clock_is_used(tmp_path, value, flags):
    run(TOY, "load", 0, "f",
        env=with_variables(JITSIGHT_JIT_DIR=tmp_path, JITDUMP_USE_ARCH_TIMESTAMP=value))
    dump, = tmp_path.glob("*/jit-*.dump")
    assert struct.unpack_from("=Q", dump.read_bytes(), 32) == (flags,)
    assert dump.parent.stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize("stamps", ["0", pytest.param("1", marks=on_x86)], ids=["clock", "tsc"])
def test_either_clock_gives_the_same_report(tmp_path, stamps):
    recording = record(tmp_path, TOY, *STEPS, env=with_variables(JITDUMP_USE_ARCH_TIMESTAMP=stamps))
    result = report(recording, "--by", "function,tier")
    assert 0.18 < share(result, "first") < 0.32 and 0.4 < share(result, "second") < 0.6
    assert {(row["function"], row["tier"]) for row in result["rows"]} >= {
        ("first", "baseline"), ("second", "optimized")}
    assert 0.18 < result["quality"]["unnamed"] / result["samples"] < 0.32, "after the unload"
    inside = report(recording, "--marker", "moved")
    assert share(inside, "second") > 0.9 and 0.18 < inside["samples"] / result["samples"] < 0.32
    assert [path.name for path in tmp_path.iterdir()] == [recording.name]


def test_an_inlined_call_is_a_frame(tmp_path):
    steps = "dir . lines a.toy 3 inline callee load 0 host spin 0 100 spin-tail 0 100".split()
    need("perf")
    result = report(perf_record(tmp_path, TOY, *steps))
    assert 0.35 < share(result, "callee") < 0.65 and 0.35 < share(result, "host") < 0.65
    assert share(result, "host", "total") > 0.9


def test_a_side_file_is_found_where_its_dump_has_moved(tmp_path):
    need("perf")
    recording = perf_record(tmp_path, TOY, *"dir . tier 4 Best load 0 f spin 0 50".split())
    folder, = tmp_path.glob("jitsight-*")
    (tmp_path / "moved").mkdir()
    folder = folder.rename(tmp_path / "moved" / folder.name)
    for given in (folder.parent, folder, *folder.glob("*.dump")):
        row = report(recording, "--jit", given)["rows"][0]
        assert (row["function"], row["tier"], row["runtime_tier"]) == ("f", "optimized", "Best")


@pytest.mark.unsanitized
def test_perf_inject_accepts_the_dumps_of_a_parent_and_its_child(tmp_path):
    need("perf")
    steps = ("dir . lines a.toy 3 load 0 parent move 0 1 spin 1 50 "
             "fork lines b.toy 8 load 0 child spin 0 50 exit").split()
    recording = perf_record(tmp_path, TOY, *steps)
    home = with_variables(HOME=tmp_path)
    run("perf", "inject", "--jit", "-i", recording, "-o", "jitted.data", cwd=tmp_path, env=home)
    words = run("perf", "report", "-i", "jitted.data", "--stdio", "--no-children", "-g", "none",
                "-s", "sym", cwd=tmp_path, env=home).stdout.split()
    assert "parent" in words and "child" in words


@pytest.mark.unsanitized
@pytest.mark.parametrize("size", ["4k", "64k", "1200k"])
def test_a_full_disk_does_not_harm_the_program(tmp_path, size):
    need_root()
    if run("unshare", "--mount", "true", status=None).returncode:
        pytest.skip("cannot make a mount namespace")
    script = (f"mount -t tmpfs -o size={size} none {tmp_path} && "
              f"{TOY} dir {tmp_path} instant a many 5000 instant b && df --output=avail {tmp_path}")
    result = run("unshare", "--mount", "sh", "-c", script)
    assert result.stdout.split()[-1] == "0" and result.stderr == ""


@pytest.mark.unsanitized
def test_an_unusable_folder_does_not_harm_the_program():
    prefix = AS_NOBODY if os.geteuid() == 0 else []
    for folder in ("/usr", "/no/such/folder", "/etc/passwd"):
        result = run(*prefix, "./toy_jit", "dir", folder, "load", 0, "f", "span", "s", 0, 1,
                     cwd=BUILD)
        assert result.stdout + result.stderr == ""


@pytest.mark.unsanitized
@pytest.mark.parametrize("path, prefix", [("libjitsight-jit.so", "jitsight_"),
                                          ("libjitsight-jit.a", "jitsight_"),
                                          ("jitsight/libjitsight-agent.so", "Agent_")])
def test_only_our_own_names_are_exported(path, prefix):
    table = "--dynamic" if path.endswith(".so") else "--extern-only"
    names = run("nm", table, "--defined-only", "-j", BUILD / "lib" / path).stdout.split()
    names = [name for name in names if not name.endswith(":")]
    assert names and all(name.startswith(prefix) for name in names), names


@pytest.mark.unsanitized
def test_an_installation_works_through_pkg_config_after_a_move(tmp_path):
    run("cmake", "--install", BUILD, "--prefix", tmp_path / "first")
    prefix = (tmp_path / "first").rename(tmp_path / "moved")
    description, = prefix.glob("**/jitsight-jit.pc")
    flags = run("pkg-config", "--cflags", "--libs", "jitsight-jit",
                env=with_variables(PKG_CONFIG_PATH=description.parent)).stdout
    toy = compile_c(PROGRAMS / "toy_jit.c", tmp_path / "toy", "-O0", *shlex.split(flags))
    run(toy, "load", 0, "installed",
        env=with_variables(LD_LIBRARY_PATH=description.parents[1], JITSIGHT_JIT_DIR=tmp_path))
    dump, = tmp_path.glob("jitsight-*/jit-*.dump")
    assert b"installed\0" in dump.read_bytes()
    run(need("g++"), "-fsyntax-only", "-Wall", "-Wpedantic", "-Werror", "-x", "c++",
        prefix / "include" / "jitsight" / "jit.h")
