"""Native names in real recordings, whatever becomes of the binaries."""
import os
from pathlib import Path

import pytest

from probe import build_id
from support import (PROGRAMS, compile_c, count, folded, jitsight, named_share, need, perf_record,
                     record, report, run, share, stack_share)

SOURCES = PROGRAMS / "symbols"


def spinner(path, name="spin", *flags):
    return compile_c(SOURCES / "inlines.c", path, f"-DSPIN={name}", *flags)


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
@pytest.mark.parametrize("kind", ["-pie", "-no-pie"])
def test_every_linker_gives_the_same_names(tmp_path, linker, kind):
    need(f"ld.{linker}")
    flags = [f"-fuse-ld={linker}", "-fPIC"]
    library = spinner(tmp_path / "lib.so", "in_library", "-shared", "-Dmain=enter", *flags)
    (tmp_path / "main.c").write_text("int enter(int, char **);\n"
                                     "int main(int c, char **v) { return enter(c, v) + 1; }")
    program = compile_c(tmp_path / "main.c", tmp_path / "a", library, kind, *flags)
    result = report(record(tmp_path, program, 100, status=1))
    assert share(result, "in_library", "total") > 0.7 and share(result, "main", "total") > 0.7


def test_a_stripped_program_is_left_unnamed(tmp_path):
    result = report(record(tmp_path, spinner(tmp_path / "a", "spin", "-s", "-rdynamic"), 200))
    assert named_share(result) < 0.3 and count(result, "main") == 0


@pytest.mark.parametrize("symbol,name", [
    ("_ZN12_GLOBAL__N_14workEl", "(anonymous namespace)::work"),
    ("_ZN3app4spin17h0123456789abcdefE", "app::spin"),
    ("_RNvCs1_3app4spin", "app::spin"),
    ("_ZN" + "5outer" * 300 + "4workEl", "outer::" * 300 + "work"),
    ("_Z99undecodable", "_Z99undecodable"),
], ids=["C++", "Rust legacy", "Rust v0", "long", "undecodable"])
def test_names_are_demangled(tmp_path, symbol, name):
    result = report(record(tmp_path, spinner(tmp_path / "a", symbol), 100))
    assert share(result, name, "total") > 0.7


@pytest.mark.parametrize("flags", [["-fcf-protection=none"], ["-fcf-protection", "-Wl,-z,ibtplt"]])
def test_time_in_a_plt_stub(tmp_path, flags):
    (tmp_path / "empty.c").write_text("void empty(void) {}")
    library = compile_c(tmp_path / "empty.c", tmp_path / "lib.so", "-shared", "-fPIC")
    program = compile_c(SOURCES / "calls.c", tmp_path / "a", "-DCALL=empty", library, *flags)
    recording = record(tmp_path, program)
    assert named_share(report(recording)) > 0.95
    callers = {stack[-2] for stack, _ in folded(recording) if stack[-1] == "empty@plt"}
    assert callers == {"main"}


def test_time_in_the_vdso(tmp_path):
    stacks = folded(record(tmp_path, compile_c(SOURCES / "calls.c", tmp_path / "a")))
    in_vdso = {"__vdso_clock_gettime", "__kernel_clock_gettime"}
    assert stack_share(stacks, lambda stack: "main" in stack and in_vdso & set(stack)) > 0.5


@pytest.mark.parametrize("id_style", ["sha1", "none"])
def test_the_report_outlasts_the_binary(tmp_path, id_style):
    flag = f"-Wl,--build-id={id_style}"
    binary = spinner(tmp_path / "a", "old_name", flag)
    recording = record(tmp_path, binary, 200)
    before = report(recording, "--by", "function,line")
    assert share(before, "old_name", "total") > 0.7
    spinner(binary, "new_name", flag)
    assert report(recording, "--by", "function,line") == before
    binary.unlink()
    assert report(recording, "--by", "function,line") == before


@pytest.mark.parametrize("replace", ["mv", "cp"])
def test_a_binary_replaced_during_the_run(tmp_path, replace):
    spinner(tmp_path / "a", "old_name")
    spinner(tmp_path / "b", "new_name")
    result = report(record(tmp_path, "sh", "-c", f"./a 400; {replace} b a; ./a 400; rm a"))
    assert share(result, "old_name", "total") > 0.3 and share(result, "new_name", "total") > 0.3


def test_a_binary_that_only_its_mount_namespace_has(tmp_path):
    if run("unshare", "-Urm", "true", status=None).returncode:
        pytest.skip("mount namespaces are not allowed")
    spinner(tmp_path / "a")
    (tmp_path / "inside").mkdir()
    script = "mount -t tmpfs none inside && cp a inside && inside/a 500"
    assert share(report(record(tmp_path, "unshare", "-Urm", "sh", "-c", script)),
                 "spin", "total") > 0.7


def test_a_perf_file_never_takes_names_from_a_rebuilt_binary(tmp_path):
    need("perf")
    binary = spinner(tmp_path / "a", "old_name")
    recorded = build_id(binary)
    recording = perf_record(tmp_path, binary, 200, flags=["--buildid-mmap", "--no-bpf-event"])
    assert share(report(recording), "old_name", "total") > 0.7
    spinner(binary, "new_name")
    result = jitsight("report", recording)
    assert "new_name" not in result.stdout and recorded in result.stderr


def test_simpleperf_names_androids_jit_code():
    if "JITSIGHT_CORPUS" not in os.environ:
        pytest.skip("JITSIGHT_CORPUS is not set")
    folder = Path(os.environ["JITSIGHT_CORPUS"], "perf-data")
    result = report(folder / "simpleperf-perf_with_jit_symbol.data")
    assert count(result, "com.android.simpleperf.debuggable.MainActivity$1.run") > 100
