"""Lines and inlined calls, and every place where debug information may be kept."""
import json
import lzma
import os
import shutil
import subprocess
import time

import pytest

from probe import Probe, build_id, offsets, offsets_of, resolve, symbols
from support import PROGRAMS, compile_c, folded, need, record, run, stack_share

SOURCES = PROGRAMS / "symbols"


def build(folder, compiler, *flags):
    binary = folder / "program"
    if compiler == "rustc":
        run(need("rustc"), "-O", "-g", *flags, SOURCES / "inlines.rs", "-o", binary)
        return binary
    source = SOURCES / ("inlines.cc" if compiler.endswith("++") else "inlines.c")
    run(need(compiler), "-O2", "-g", "-c", *flags, source, "-o", "program.o", cwd=folder)
    run(compiler, "-O2", "-g", *flags, "program.o", "-o", binary, cwd=folder)
    return binary


def code_addresses(binary, most=3000):
    """Addresses spread over all functions that have a size."""
    lines = run("llvm-nm", "-S", "--defined-only", binary).stdout.splitlines()
    spans = {(int(start, 16), int(size, 16)) for start, size, kind, _ in map(str.split, lines)
             if kind in "tTwW"}
    every = [address for start, size in sorted(spans) for address in range(start, start + size)]
    return every[::len(every) // most + 1]


def llvm_frames(binary, addresses):
    text = run(need("llvm-symbolizer"), "--output-style=JSON", "--no-demangle", f"--obj={binary}",
               input="\n".join(map(hex, addresses))).stdout
    return [[(frame["FunctionName"], frame["FileName"], frame["Line"])
             for frame in json.loads(line)["Symbol"]] for line in text.splitlines()]


def comparable(frames):
    """The outermost name comes from the symbol table, where aliases are a matter of taste."""
    names = [name for name, *_ in frames[:-1]]
    return names, [(os.path.normpath(file), line) for _, file, line, *_ in frames if file and line]


@pytest.mark.parametrize("how", [
    "gcc -gdwarf-4", "gcc -gdwarf-5", "clang -gdwarf-4", "clang -gdwarf-5",
    "g++ -gdwarf-4", "g++ -gdwarf-5", "clang++ -gdwarf-5", "g++ -flto",
    "clang++ -ffunction-sections -fuse-ld=lld -Wl,--gc-sections", "rustc",
])
def test_lines_and_inlines_agree_with_llvm_symbolizer(tmp_path, how):
    binary = build(tmp_path, *how.split())
    addresses = code_addresses(binary)
    ours = [comparable(place.frames) for place in resolve(binary, *addresses)]
    theirs = [comparable(frames) for frames in llvm_frames(binary, addresses)]
    # Where there is no linkage name, llvm-symbolizer leaves out what encloses the function.
    for (names, _), (plain, _) in zip(ours, theirs):
        names[:len(plain)] = [b if a.endswith("::" + b) else a for a, b in zip(names, plain)]
    assert [(hex(a), x, y) for a, x, y in zip(addresses, ours, theirs) if x != y] == []
    assert max(len(names) for names, _ in ours) >= 2


@pytest.mark.parametrize("flag", ["-gdwarf-4", "-flto", "-gsplit-dwarf"])
def test_inlined_functions_without_a_linkage_name_keep_their_namespace(tmp_path, flag):
    binary = tmp_path / "program"
    run(need("g++"), "-O2", "-g", flag, SOURCES / "local_names.cc", "-o", binary, cwd=tmp_path)
    names = {frame.symbol.split("<")[0] for place in resolve(binary, *code_addresses(binary))
             for frame in place.frames[:-1]}
    assert names == {"outer::(anonymous namespace)::Mixer::next", "outer::repeat", "outer::spin",
                     "outer::spin::{lambda}::operator()", "plain"}


def test_libc_agrees_with_llvm_symbolizer():
    libc = os.path.realpath(run("gcc", "-print-file-name=libc.so.6").stdout.strip())
    identity = build_id(libc)
    debug_file = f"/usr/lib/debug/.build-id/{identity[:2]}/{identity[2:]}.debug"
    if not os.path.exists(debug_file):
        pytest.skip("libc6-dbg is not installed")
    table = symbols(debug_file)
    addresses = [address for name in ("malloc", "_int_free", "start_thread", "qsort_r")
                 for address in range(table[name][0], sum(table[name]), 3)]

    def in_short(frames):  # the two differ in how they join relative folders
        names, places = comparable(frames)
        return names, [(os.path.basename(file), line) for file, line in places]

    assert ([in_short(place.frames) for place in resolve(libc, *addresses)] ==
            [in_short(frames) for frames in llvm_frames(libc, addresses)])


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_functions_know_where_they_are_declared(tmp_path, compiler):
    binary, source = build(tmp_path, compiler), SOURCES / "inlines.c"
    deepest = max((place.frames for place in resolve(binary, *code_addresses(binary))), key=len)
    assert [frame.symbol for frame in deepest] == ["mix", "churn", "spin"]
    for frame, word in zip(deepest, ["mix(unsigned", "churn(unsigned", "SPIN(long"]):
        assert frame.declared_file == str(source)
        assert word in source.read_text().splitlines()[frame.declared_line - 1]


def test_a_discarded_function_lends_no_lines_to_living_code(tmp_path):
    source = tmp_path / "a.c"
    source.write_text("volatile int x; int main(void) { return x; }\nvoid unused(void) {\n" +
                      "x++;\n" * 2000 + "}\n")
    binary = compile_c(source, tmp_path / "a", "-ffunction-sections", "-Wl,--gc-sections")
    start, size = symbols(binary)["main"]
    places = resolve(binary, *range(start, start + size))
    assert {frame.line for place in places for frame in place.frames} in ({0}, {1})


def split_off(binary, debug_file):
    debug_file.parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", binary, debug_file)
    run("strip", binary)


def by_debuglink(binary, folder=""):
    debug_file = binary.parent / folder / "program.debug"
    split_off(binary, debug_file)
    run("objcopy", f"--add-gnu-debuglink={debug_file}", binary)


def by_debuglink_and_crc(binary):
    run("objcopy", "--remove-section=.note.gnu.build-id", binary)
    by_debuglink(binary, ".debug")


def by_build_id(binary):
    identity = build_id(binary)
    split_off(binary, binary.parent / "symfs/usr/lib/debug/.build-id" / identity[:2] /
              f"{identity[2:]}.debug")


def by_debuglink_in_symfs(binary):
    by_debuglink(binary, "symfs")


def with_dwz(binary):
    twin = shutil.copy(binary, binary.parent / "twin")
    run(need("dwz"), "-m", "shared.debug", binary, twin, cwd=binary.parent)
    assert ".gnu_debugaltlink" in run("readelf", "-SW", binary).stdout


def compressed(kind):
    def compress(binary):
        run("objcopy", f"--compress-debug-sections={kind}", binary)
    compress.__name__ = f"compressed_{kind}"
    return compress


def padded_beyond_memory(binary):
    """Large debug information is unpacked into a temporary file, piece by piece."""
    strings = binary.parent / "strings"
    run("objcopy", f"--dump-section=.debug_str={strings}", binary)
    strings.write_bytes(strings.read_bytes() + b"some padding that packs well\0" * 500000)
    run("objcopy", f"--update-section=.debug_str={strings}", binary)
    run("objcopy", "--compress-debug-sections=zlib", binary)


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    binary = build(tmp_path_factory.mktemp("reference"), "g++")
    addresses = code_addresses(binary, 500)
    return binary, addresses, resolve(binary, *addresses)


@pytest.mark.parametrize("repack", [
    by_debuglink, by_debuglink_and_crc, by_build_id, by_debuglink_in_symfs, with_dwz,
    compressed("zlib"), compressed("zlib-gnu"), compressed("zstd"), padded_beyond_memory,
], ids=lambda function: function.__name__)
def test_names_and_lines_match_the_unstripped_build(tmp_path, reference, repack):
    original, addresses, expected = reference
    binary = tmp_path / "program"
    shutil.copy(original, binary)
    repack(binary)
    assert resolve(binary, *addresses, flags=["--symfs", tmp_path / "symfs"]) == expected


@pytest.mark.parametrize("id_style", ["sha1", "none"])
def test_a_stale_debug_file_is_refused(tmp_path, id_style):
    flag = f"-Wl,--build-id={id_style}"
    binary = compile_c(SOURCES / "inlines.c", tmp_path / "program", flag)
    places = offsets_of(binary, "spin")
    by_debuglink(binary)
    compile_c(SOURCES / "inlines.c", tmp_path / "program.debug", flag, "-DSPIN=spun")
    with Probe() as probe:
        assert probe.module(binary).names(*places) == [None]
        assert "program.debug" in probe.ask("warnings")[0]


def test_mini_debug_info_names_local_functions(tmp_path):
    binary, mini = build(tmp_path, "gcc", "-rdynamic"), tmp_path / "mini"
    addresses = [symbols(binary)[name][0] for name in ("spin", "main")]
    split_off(binary, mini)
    run("objcopy", "--strip-all", "--keep-symbol=spin", mini)
    mini.write_bytes(lzma.compress(mini.read_bytes()))
    run("objcopy", f"--add-section=.gnu_debugdata={mini}", binary)
    assert [place.name for place in resolve(binary, *addresses)] == ["spin", "main"]


@pytest.mark.parametrize("how", ["gcc -gdwarf-4", "gcc -gdwarf-5", "clang -gdwarf-5"])
def test_split_dwarf_matches_the_whole(tmp_path, how):
    binary = build(tmp_path, *how.split())
    addresses = code_addresses(binary)
    expected = resolve(binary, *addresses)
    build(tmp_path, *how.split(), "-gsplit-dwarf")
    assert resolve(binary, *addresses) == expected


def test_a_dwarf_package_is_warned_of_and_lines_remain(tmp_path):
    binary = build(tmp_path, "gcc", "-gdwarf-4", "-gsplit-dwarf")
    run(need("dwp"), "-e", binary, cwd=tmp_path)
    (tmp_path / "program.dwo").unlink()
    with Probe() as probe:
        [place] = probe.module(binary).resolve(*offsets_of(binary, "spin"))
        assert place.frames[0].line > 0 and "program.dwp" in probe.ask("warnings")[0]


@pytest.fixture
def debuginfod(tmp_path, reference):
    """A real server with the reference program, and the options for a probe that can reach it.

    It would listen on every interface, so it gets a network with only a loopback one.
    """
    if run("unshare", "-Urn", need("ip"), "link", "set", "lo", "up", status=None).returncode:
        pytest.skip("network namespaces are not allowed")
    environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
    script = 'ip link set lo up && echo && exec "$0" -p 8002 -d :memory: -F "$1" >/dev/null 2>&1'
    command = ["unshare", "-Urn", "sh", "-c", script, need("debuginfod"), reference[0].parent]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as server:
        try:
            server.stdout.readline()
            inside = ["nsenter", "-t", server.pid, "-U", "-n", "--preserve-credentials"]
            environment["DEBUGINFOD_URLS"] = "http://127.0.0.1:8002"
            for attempt in range(600):
                cache = {"DEBUGINFOD_CACHE_PATH": str(tmp_path / f"attempt{attempt}")}
                if not run(*inside, "debuginfod-find", "debuginfo", build_id(reference[0]),
                           env={**environment, **cache}, status=None).returncode:
                    break
                time.sleep(0.1)
            environment["DEBUGINFOD_CACHE_PATH"] = str(tmp_path / "cache")
            yield {"prefix": inside, "env": environment}
        finally:
            server.kill()


def test_debuginfod_serves_reports_but_never_a_recording(tmp_path, reference, debuginfod):
    original, addresses, expected = reference
    binary = tmp_path / "program"
    run("strip", original, "-o", binary)
    assert not any(p.frames for p in resolve(binary, *addresses, flags=["--live"], **debuginfod))
    assert not (tmp_path / "cache").exists()
    assert resolve(binary, *addresses, **debuginfod) == expected
    with Probe(**debuginfod) as probe:
        probe.module(tmp_path / "absent", build_id(original))
        assert probe.resolve(*offsets(original, *addresses)) == expected


@pytest.mark.parametrize("compiler,amount,outer,inlined", [
    ("gcc", 300, "spin", "churn"),
    ("g++", 300, "work::spin<unsigned int>", "sort<"),
    ("rustc", 100_000_000, "inlines::spin", "::fold"),
])
def test_a_recording_keeps_inlined_calls_without_the_binary(tmp_path, compiler, amount, outer,
                                                            inlined):
    binary = build(tmp_path, compiler)
    recording = record(tmp_path, binary, amount)
    stacks = folded(recording)
    assert stack_share(stacks, lambda stack: outer in stack and any(
        inlined in name for name in stack[stack.index(outer):])) > 0.5
    binary.unlink()
    assert folded(recording) == stacks
