"""What a module says of exact addresses: symbols, the files it trusts, and stored facts."""
import os
import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from probe import (KERNEL, KERNEL_HIDDEN, NAMED, NO_FILE, NO_SYMBOL, VDSO, WRONG_FILE, Probe,
                   build_id, offsets, offsets_of, resolve, symbols)
from support import PROGRAMS, compile_c, need, run

SOURCES = PROGRAMS / "symbols"
ARM = "--target=armv7-linux-gnueabihf"
AARCH64 = "--target=aarch64-linux-gnu"


def spinner(path, name="spin", *flags):
    return compile_c(SOURCES / "inlines.c", path, f"-DSPIN={name}", *flags)


def link(folder, source, compiler_flags, linker):
    run(need("clang"), "-O1", "-fPIC", "-c", *compiler_flags, SOURCES / source, "-o",
        folder / "a.o")
    run(need(linker[0]), *linker[1:], "-shared", folder / "a.o", "-o", folder / "lib.so")
    return folder / "lib.so"


def plt_cases():
    x86_64, x86, ibt = "--target=x86_64-linux-gnu", "--target=i686-linux-gnu", "-fcf-protection"
    for linker in ("ld.bfd", "ld.gold", "ld.lld", "ld.mold"):
        yield [x86_64], [linker]
        yield [x86_64, ibt], [linker, "-z", "now"]
    for linker in ("ld.bfd", "ld.gold", "ld.lld"):
        yield [x86], [linker, "-m", "elf_i386"]
        yield [x86, ibt], [linker, "-m", "elf_i386"]
    for linker in ("aarch64-linux-gnu-ld.bfd", "aarch64-linux-gnu-ld.gold", "ld.lld"):
        yield [AARCH64], [linker]
    for linker in ("aarch64-linux-gnu-ld.bfd", "ld.lld"):
        yield [AARCH64, "-mbranch-protection=standard"], [linker, "-z", "pac-plt"]
    for linker in ("arm-linux-gnueabihf-ld.bfd", "arm-linux-gnueabihf-ld.gold", "ld.lld"):
        yield [ARM], [linker]
        yield [ARM, "-mthumb"], [linker]
    yield [ARM], ["arm-linux-gnueabihf-ld.bfd", "--long-plt"]


def last_call_target(library, caller, is_thumb):
    triple = ["--triple=thumbv7"] if is_thumb else []
    text = run("llvm-objdump", f"--disassemble-symbols={caller}", *triple, library).stdout
    return int(re.findall(r"\t(?:call[lq]|blx?)\t0x(\w+)", text)[-1], 16)


@pytest.mark.parametrize("flags,linker", list(plt_cases()), ids=" ".join)
def test_plt_stubs_are_named_and_stored_with_their_callers(tmp_path, flags, linker):
    library = link(tmp_path, "imports.c", flags, linker)
    callees = ["first", "second", "address_taken", "chosen"]
    callers = [f"call_{name}" for name in callees]
    stubs = [last_call_target(library, caller, "-mthumb" in flags) for caller in callers]
    expected = [f"{name}@plt" for name in callees]
    with Probe() as probe:
        probe.module(library)
        assert probe.names(*offsets(library, *stubs)) == expected
        assert probe.names(*offsets(library, *(stub + 5 for stub in stubs))) == expected
        places = probe.resolve(*offsets_of(library, *callers))
        assert [place.name for place in places] == callers
        assert {place.is_thumb for place in places} == {"-mthumb" in flags}
        blob = probe.ask("encode", True, *offsets_of(library, *callers))
    library.unlink()
    with Probe() as probe:
        assert probe.ask("load", blob) is None
        assert [probe.module(library).ask("symbol", stub) for stub in stubs] == expected


def names_of_shapes(library, start):
    return [place.name for place in resolve(library, *range(start + 8, start + 12 * 16, 16))]


@pytest.mark.parametrize("target", ["--target=x86_64-linux-gnu", AARCH64, ARM,
                                    "--target=aarch64_be-linux-gnu"])
def test_aliases_gaps_labels_and_nesting(tmp_path, target):
    library = link(tmp_path, "shapes.s", [target], ["ld.lld"])
    start = symbols(library)["write"][0]
    assert names_of_shapes(library, start) == [
        "write", "free", "sized", None, "exported_label", "hidden",
        "outer", "inner", "outer", "outer", "last_label", None]
    run("llvm-strip", library)
    assert names_of_shapes(library, start) == [
        "write", "free", "sized", None, None, None, "outer", "outer", "outer", "outer", None, None]


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
@pytest.mark.parametrize("kind", ["-pie", "-no-pie", "-shared"])
def test_every_function_is_found_whatever_the_layout(tmp_path, linker, kind):
    need(f"ld.{linker}")
    binary = spinner(tmp_path / "a", "spin", "-fPIC", kind, f"-fuse-ld={linker}")
    table = symbols(binary)
    for name in ("main", "spin"):
        start, size = table[name]
        assert {place[1:5] for place in resolve(binary, start, start + size - 1)} == {
            (start, name, start, size), (start + size - 1, name, start, size)}


def test_several_text_segments(tmp_path):
    (tmp_path / "far.c").write_text('__attribute__((section(".far"))) int far(void) { return 1; }')
    binary = spinner(tmp_path / "a", "spin", tmp_path / "far.c",
                     "-Wl,--section-start=.far=0x900000")
    with Probe() as probe:
        assert probe.module(binary).names(*offsets_of(binary, "far", "spin")) == ["far", "spin"]
        _, segments, sections = probe.ask("layout")
    assert len(segments) == 2 and [".far", 0x900000, symbols(binary)["far"][1]] in sections


def test_ifunc_stubs_of_a_static_program(tmp_path):
    binary = spinner(tmp_path / "a", "spin", "-static")
    with Probe() as probe:
        _, start, size = next(s for s in probe.module(binary).ask("layout")[2] if s[0] == ".plt")
        names = probe.names(*offsets(binary, *range(start, start + size, 8)))
    assert "strlen@plt" in names and None not in names


def test_another_build_is_never_used_and_warned_of_once(tmp_path):
    binary = spinner(tmp_path / "a", "old_name")
    recorded, places = build_id(binary), offsets_of(binary, "old_name", "main")
    (tmp_path / "kept").mkdir()
    shutil.copy(binary, tmp_path / "kept")
    spinner(binary, "new_name")
    with Probe() as probe:
        assert [p.gap for p in probe.module(binary, recorded).resolve(*places)] == [WRONG_FILE] * 2
        assert probe.module(tmp_path / "absent", recorded).resolve(0)[0].gap == NO_FILE
        [warning] = probe.ask("warnings")
    assert all(word in warning for word in (str(binary), recorded, build_id(binary), "--symfs"))
    with Probe("--symfs", tmp_path / "kept") as probe:
        assert probe.module(binary, recorded).names(*places) == ["old_name", "main"]
        assert probe.ask("warnings") == []


def test_without_a_build_id_the_inode_decides(tmp_path):
    binary = spinner(tmp_path / "a", "spin", "-Wl,--build-id=none")
    [offset], inode = offsets_of(binary, "spin"), binary.stat().st_ino
    with Probe() as probe:
        assert probe.module(binary, inode=inode).names(offset) == ["spin"]
        assert probe.module(binary, inode=inode + 1).resolve(offset)[0].gap == WRONG_FILE


def test_perfs_cache_serves_a_deleted_binary(tmp_path):
    binary = spinner(tmp_path / "a")
    recorded, places = build_id(binary), offsets_of(binary, "spin")
    environment = {**os.environ, "HOME": str(tmp_path)}
    run(need("perf"), "buildid-cache", "--add", binary, env=environment)
    binary.unlink()
    with Probe(env=environment) as probe:
        assert probe.module(binary, recorded).names(*places) == ["spin"]


def test_only_regular_files_are_opened(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    (tmp_path / "text").write_text("no ELF file, though long enough for a header " * 9)
    with Probe() as probe:
        for path in (tmp_path / "fifo", tmp_path / "text", tmp_path):
            assert probe.module(path).resolve(0)[0].gap == NO_FILE


def vdso_names(*flags, **identity):
    with Probe(*flags) as probe:
        return set(probe.module("[vdso]", kind=VDSO, **identity).names(*range(0, 8192, 4))) - {None}


def test_our_vdso_is_used_only_if_it_is_the_recorded_one():
    release = os.uname().release
    assert any(name.endswith("clock_gettime") for name in vdso_names("--release", release))
    assert not vdso_names("--release", release, is_32_bit=True)
    assert not vdso_names("--release", release, build_id="ab" * 20)
    assert not vdso_names("--release", "2.6.32")
    assert not vdso_names()


def test_a_cached_vdso_names_the_function_behind_a_jump(tmp_path):
    source, identity = tmp_path / "vdso.c", "ab" * 20
    source.write_text("""__attribute__((noipa)) static int body(int n) { return n / 7; }
                         __attribute__((used)) static int other(int n) { return n / 9; }
                         int __vdso_time(int n) { return body(n); }""")
    vdso = tmp_path / ".build-id" / identity[:2] / identity[2:] / "vdso"
    vdso.parent.mkdir(parents=True)
    compile_c(source, vdso, "-shared", "-nostdlib", f"-Wl,--build-id=0x{identity}")
    places = offsets_of(vdso, "body", "other")
    run("strip", vdso)
    with Probe(env={**os.environ, "PERF_BUILDID_DIR": str(tmp_path)}) as probe:
        assert probe.module("[vdso]", identity, kind=VDSO).names(*places) == ["__vdso_time", None]


def test_kernel_symbols_are_relocated_and_only_for_this_kernel():
    table = {name: int(address, 16) for address, _, name, *_ in
             map(str.split, Path("/proc/kallsyms").read_text().splitlines())}
    if not table.get("_text"):
        pytest.skip("kernel addresses are hidden")
    slide = 0x2400000
    address, text = table["schedule"] - slide + 1, table["_text"] - slide
    with Probe("--release", os.uname().release) as probe:
        [place] = probe.module("k", kind=KERNEL, text_address=text).resolve(address)
        assert (place.name, place.start) == ("schedule", address - 1)
        probe.module("k", "ab" * 20, kind=KERNEL, text_address=text)
        assert probe.resolve(address)[0].gap == KERNEL_HIDDEN
    with Probe("--release", "2.6.32") as probe:
        probe.module("k", kind=KERNEL, text_address=text)
        assert probe.resolve(address)[0].gap == KERNEL_HIDDEN


def hold(probe, path, recorded=""):
    probe.module(path, recorded, inode=path.stat().st_ino).ask("hold", os.getpid(), 0, 0)


def test_a_running_program_is_held_after_it_was_unlinked(tmp_path):
    binary = spinner(tmp_path / "a")
    recorded, places = build_id(binary), offsets_of(binary, "spin")
    with subprocess.Popen([binary, "60000"]) as program, Probe("--live") as probe:
        try:
            binary.unlink()
            probe.module(binary, recorded).ask("hold", program.pid, 0, 0)
        finally:
            program.kill()
        program.wait()
        assert probe.names(*places) == ["spin"]


@pytest.mark.parametrize("descriptors", [1024, 12], ids=["by descriptor", "by mapping"])
@pytest.mark.parametrize("id_style", ["sha1", "none"])
@pytest.mark.parametrize("padding", [0, 3 << 20], ids=["small", "large"])
def test_a_held_file_that_is_overwritten_never_gives_new_names(tmp_path, descriptors, id_style,
                                                               padding):
    old, new = (spinner(tmp_path / name, name, f"-Wl,--build-id={id_style}")
                for name in ("old_name", "new_name"))
    [offset] = offsets_of(old, "old_name")
    paths = [tmp_path / name for name in ("w", "x", "y", "overwritten", "truncated", "unlinked")]
    with Probe("--live", prefix=["prlimit", f"--nofile={descriptors}"]) as probe:
        for path in paths:
            path.write_bytes(old.read_bytes() + bytes(padding))
            os.utime(path, (1, 1))
            hold(probe, path)
        inodes = [path.stat().st_ino for path in paths]
        paths[3].write_bytes(new.read_bytes() + bytes(padding))
        paths[4].write_bytes(b"")
        paths[5].unlink()
        places = [probe.module(p, inode=i).resolve(offset)[0] for p, i in zip(paths, inodes)]
    lost = (WRONG_FILE, None) if padding else (NAMED, "old_name")
    assert [(p.gap, p.name) for p in places[3:]] == [lost, lost, (NAMED, "old_name")]


def test_thousands_of_files_are_held_with_few_descriptors(tmp_path):
    binary = spinner(tmp_path / "a")
    recorded, places = build_id(binary), offsets_of(binary, "spin")
    paths = [tmp_path / f"copy{i}" for i in range(2000)]
    with Probe("--live", prefix=["prlimit", "--nofile=256"]) as probe:
        for path in paths:
            shutil.copyfile(binary, path)
            hold(probe, path, recorded)
            path.unlink()
        assert all(probe.module(path, recorded).names(*places) == ["spin"] for path in paths)


def test_two_contents_under_one_identity_stay_unnamed(tmp_path):
    binary, new = (spinner(tmp_path / name, name, "-Wl,--build-id=none") for name in ("aa", "bb"))
    places, inode = offsets_of(binary, "aa"), binary.stat().st_ino
    os.utime(binary, (1, 1))
    with Probe("--live") as probe:
        hold(probe, binary)
        blobs = [probe.ask("encode", False, *places)]
        binary.write_bytes(new.read_bytes())
        hold(probe, binary)
        blobs.append(probe.ask("encode", False))
    with Probe() as probe:
        assert [probe.ask("load", blob) for blob in blobs] == [None, None]
        assert probe.module(binary, inode=inode).resolve(*places)[0].gap == WRONG_FILE
        assert "--build-id" in probe.ask("warnings")[0]


def everything(probe, places, functions):
    return probe.resolve(*places), probe.ask("layout"), [probe.ask("code", f) for f in functions]


def test_facts_answer_as_the_file_did(tmp_path):
    binary = compile_c(SOURCES / "inlines.cc", tmp_path / "a", compiler=need("g++"))
    with Probe() as probe:
        [[start, _, size]] = probe.module(binary).ask("layout")[1]
        places = list(range(start - 8, start + size + 8))
        functions = {place.start for place in probe.resolve(*places) if place.name}
        expected = everything(probe, places, functions)
        blobs = [probe.ask("encode", False, *places[::3]), probe.ask("encode", True, *places)]
        assert probe.ask("encode", True, *places) == ""
    resolved, _, codes = expected
    assert max(len(place.frames) for place in resolved) > 4
    content = binary.read_bytes()
    for function, (code, ranges) in zip(functions, codes):
        inside = [(o, p) for o, p in zip(places, resolved) if p.name and p.start == function]
        assert bytes.fromhex(code) == bytes(content[offset] for offset, _ in inside)
        for _, place in inside:
            frames = [[]] + [frames for svma, frames in ranges if svma <= place.svma]
            assert [tuple(frame) for frame in frames[-1]] == place.frames
    binary.unlink()
    with Probe() as probe:
        assert [probe.ask("load", blob) for blob in blobs] == [None, None]
        assert everything(probe.module(binary), places, functions) == expected
        assert probe.ask("encode", True, *places) != ""


@pytest.mark.parametrize("id_style", ["sha1", "none"])
def test_what_facts_lack_comes_only_from_the_same_file(tmp_path, id_style):
    binary = spinner(tmp_path / "a", "old_name", f"-Wl,--build-id={id_style}")
    stored, lacking = offsets_of(binary, "main", "old_name")
    with Probe() as probe:
        blob = probe.module(binary).ask("encode", False, stored)
    for expected in ("old_name", None):
        with Probe() as probe:
            probe.ask("load", blob)
            assert probe.module(binary).names(stored, lacking) == ["main", expected]
        spinner(binary, "new_name", f"-Wl,--build-id={id_style}")


def test_symbols_found_later_fill_stored_gaps(tmp_path):
    (tmp_path / "symfs").mkdir()
    whole, binary = spinner(tmp_path / "symfs" / "a"), tmp_path / "a"
    run("strip", whole, "-o", binary)
    places = offsets_of(whole, "spin")
    with Probe() as probe:
        assert probe.module(binary).resolve(*places)[0].gap == NO_SYMBOL
        blob = probe.ask("encode", True, *places)
    with Probe("--symfs", tmp_path / "symfs") as probe:
        probe.ask("load", blob)
        assert probe.module(binary).names(*places) == ["spin"]


def test_damaged_binaries_do_no_harm(tmp_path):
    binary = spinner(tmp_path / "a", "spin", "-Wl,-z,noseparate-code")
    content, places = binary.read_bytes(), offsets_of(binary, "spin", "main")
    chance, gaps = random.Random(1), set()
    with Probe() as probe:
        for i in range(400):
            damaged = bytearray(content[:chance.randrange(len(content))] if i % 9 == 0 else content)
            for _ in range(20 if damaged else 0):
                damaged[chance.randrange(len(damaged))] = chance.choice([0, 0x7f, 0xff, i % 256])
            (tmp_path / str(i)).write_bytes(damaged)
            probe.module(tmp_path / str(i))
            gaps.update(place.gap for place in probe.resolve(*places))
            assert probe.ask("load", probe.ask("encode", True, *places)) is None
    assert {NAMED, NO_SYMBOL} <= gaps
