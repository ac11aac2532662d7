"""Fuzzes each parser, seeded with files that the project's own programs write.

Usage: run.py SECONDS [PARSER...]. They are seconds of CPU time, so a busy machine fuzzes no less.
With 0 it makes a short pass that is always the same.
Inputs that once found a fault are in tests/fuzz/found/PARSER, and are part of every run.
"""
import functools
import gzip
import json
import os
import re
import shutil
import struct
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
import etl  # noqa: E402
import foreign as others  # noqa: E402
from support import BUILD, ROOT, jitsight, run  # noqa: E402
from synthetic import CODE, Jitdump, PerfData  # noqa: E402

FUZZ = ROOT / "build" / "fuzz"
TOY_STEPS = (
    "tier 4 Fast lines a.toy 3 inline small load 0 first caller 1 outer 0 spin 1 12 move 0 2 "
    "unload 1 instant mark span phase 2 4 text-span text 2 2"
).split()
SOURCE = """static inline int twice(int x) { return puts(0) + 2 * x; }
int work(int x) { return twice(x) + twice(x + 1); }
"""
NAMES = [
    "JS:*f /a b.js:1:11",
    "JS:f-7-liftoff",
    "RegExp:a+",
    "int a.B.c(long[], a.B)",
    "py::f:/a.py",
    "int32 [Hot] Hot::f(int32)[OptimizedTier1]",
    "instance void [A] B+<F>d__1`1[C]::MoveNext()[QuickJitted]",
    "Hot:f (int)",
    "[JIT] f@a.rb:3",
    "$hot:f/2",
    "TRACE-1$f$3",
    "julia_f_12",
    "Ion: f (a.js:1:2)",
    "JSC-DFG: f[Call] a.js:1:2",
    "wasm[0]::function[3]::f",
    "_ZN1a1bIiEEvT_",
    "_RNvCs1234_1a1f",
]


def two_files(first, second=b""):
    return struct.pack("<I", len(first)) + first + second


def unpacked(recording):
    """The same recording without compression, whose checksums would stop every mutation."""
    data = recording.read_bytes()
    start, size = struct.unpack_from("<QQ", data, 40)
    records, at = b"", start
    while at < start + size:
        kind, _, length = struct.unpack_from("<IHH", data, at)
        if kind == 81:
            records += run("zstd", "-dc", input=data[at + 8 : at + length], text=False).stdout
        elif data[at + 8 : at + 14] != b"JITS\2\0":
            records += data[at : at + length]
        at += length
    return data[:48] + struct.pack("<Q", len(records)) + bytes(48) + data[104:start] + records


def perf_seeds(folder):
    toy = [BUILD / "toy_jit", "dir", ".", *TOY_STEPS]
    perf = ["perf", "record", "-q", "-N", "-F", "400", "-e", "cpu-clock:u"]
    for number, flags in enumerate(
        ["-k 1 -g", "-g -z", "--call-graph dwarf,256 -e page-faults/period=50/u"]
    ):
        run(*perf, *flags.split(), "-o", f"{number}.data", *toy, cwd=folder)
        yield (folder / f"{number}.data").read_bytes()
    yield run(*perf, "-o", "-", *toy, cwd=folder, text=False).stdout
    yield PerfData(">").exec(1, "a").mapping(1, "//anon").sample(2, CODE).write(
        folder / "b"
    ).read_bytes()


def etl_seeds(folder):
    for options in ({}, {"pointer": 4, "compressed": True}):
        trace = etl.Trace(**options)
        trace.process("app.exe")
        trace.image(r"\App\app.exe", 0x400000, pdb=(bytes(range(20)), "app.pdb"))
        trace.script(2, 1, "app.js")
        trace.js_method(3, 0x900000, "f", source=1, line=2)
        trace.clr_method(3, 0x910000, "Main")
        fields = [("text", 1), ("pair", 0x98, 2), ("a", 7), ("list", 0x44), ("StartTime", 10)]
        payload = etl.wide("x") + struct.pack("<iHBQ", 1, 1, 2, 4)
        trace.logged(etl.FIREFOX, 4, etl.metadata("Event", *fields), payload)
        trace.sample(5, 0x900010)
        trace.stack(5, 0x900010, 0x910010, 0x400100)
        trace.sample(6, 0x400100)
        trace.stack(6, 77, type_=38)
        trace.define(7, 77, 0x400100, 0x910010)
        yield trace.write(folder / "trace.etl").read_bytes()


def other_profilers_seeds():
    new = others.small_cpuprofile()
    head = {"id": 1, "children": [{"id": 2, "functionName": "f", "lineNumber": 1, "hitCount": 2}]}
    old = {"head": head, "startTime": 1, "endTime": 2, "samples": [2, 2], "timestamps": [1e6, 2e6]}
    profiles = new, old, {"nodes": new["nodes"]}
    chunk = others.small_jfr()
    chunk.setting("jdk.ActiveRecording", "event", "wall")
    chunk.sample(chunk.frame("libc.so", "read", "Native", "()L;"), thread=(b"\4\2a\x7f", 0))
    pprof = others.small_pprof().data()
    return {"cpuprofile": [json.dumps(one, separators=",:").encode() for one in profiles],
            "pprof": [pprof, gzip.compress(pprof, 0, mtime=0)],
            "jfr": [others.small_jfr().data(), 2 * chunk.data()]}


def windows_symbol_seeds(folder):
    source = "int g(int); __declspec(dllexport) int f(int x) { return g(x) + 1; } int g(int x) {}"
    flags = "--target=x86_64-windows -w -g -nostdlib -shared -fuse-ld=lld -Wl,/noentry -o a.dll"
    run("clang", "-xc", "-", *flags.split(), input=source, cwd=folder)
    yield (folder / "a.dll").read_bytes()
    yield b"MODULE windows x86_64 0123A a.pdb\nFUNC m 1000 20 0 f\n1000 2 7 0\nPUBLIC 1040 0 g\n"


def timer_seeds():
    """In the steps of fuzz_timer.c: a process maps code, is sampled there, and forks."""

    def step(kind, process, body=b""):
        return struct.pack("<BBH", kind, process, len(body)) + body

    def greeting(identity):
        return step(0, 0, struct.pack("<BQQQ", 0, identity, 0x7000, identity))

    def entry(process, kind, time, details=b"", tail=b""):
        head = struct.pack("<IIQ16sQ56s", kind, 7, time, b"worker", len(tail), details)
        return step(1, process, head + tail)

    def mapping(kind, start, path):
        return entry(0, kind, 2, struct.pack("<4QI", start, 4096, 0, 1, 4) + b"abcd", path + b"\0")

    registers = [CODE + 4, *[0x8000] * 8, CODE + 4, *[0x8000] * 24]
    state = struct.pack("<38Q", *registers, 0x8010, CODE + 9, 0, 0x5008)
    period = struct.pack("<Q", 1000000)
    start = greeting(7) + entry(0, 2, 1) + mapping(4, CODE, b"") + mapping(4, 0x5000, b"/no/a.so")
    yield start + step(3, 0) + entry(0, 1, 3, period, state) + mapping(5, CODE + 2048, b"")
    fork = greeting(8) + entry(1, 3, 4, struct.pack("<QII", 7, 7, 7))
    yield start + fork + entry(1, 1, 5, period, state) + entry(1, 6, 6, tail=b"/no/static\0")
    yield start + mapping(4, 0x9000, b"/no/jit-7.dump") + step(2, 0, struct.pack("<II", 652, 255))


def cpython_seeds():
    """In the steps of fuzz_cpython.c: a read, a change among the objects, a read."""
    for release in range(10):
        yield struct.pack("<B BH BHH BH", release, 3, 0x2700, 2, 0x2C08, 0x2E00, 3, 0x2E00)


def hotspot_seeds():
    """In the steps of fuzz_hotspot.c: samples in each kind of code, for each JVM and processor."""

    def sample(pc, sp, is_exact=True):
        return struct.pack("<BHH?", 5, pc, sp, is_exact)

    for kind, frame_pointer in enumerate((6, 6, 29, 29)):
        steps = [sample(0x7A10, 256), struct.pack("<BBH", 3, frame_pointer, 0x590)]
        steps += [sample(0x7290, 304), sample(0x7210, 224), sample(0x7640, 248)]
        yield bytes([kind]) + b"".join(steps) + struct.pack("<BH", 4, 300) + sample(0x7A14, 256, 0)


def dotnet_seeds():
    """The files are Shapes.cs, built with its PDB beside it and embedded. Then two JITs' tables."""
    assembly, pdb, embedded = ((ROOT / "tests" / "fuzz" / "seeds" / name).read_bytes()
                               for name in ("Shapes.dll", "Shapes.pdb", "ShapesEmbedded.dll"))
    yield from (two_files(assembly, pdb), two_files(embedded))
    yield two_files(bytes.fromhex("0059290721342227293a227a727b2220033904a7904170a653"))
    yield two_files(bytes.fromhex("004929370442908672d4a95cef2b00033904a7904170a653"))


def machine_seeds(dump):
    """The first byte of each chooses a parser of fuzz_machine.c."""
    for name in ("maps", "stat", "status"):
        yield b"\0" + Path("/proc/self", name).read_bytes()[:1500]
    yield from (b"\0" + text for text in (b"0-1,4", b"cycles:upp", b"a:/libjitsight-timer.so b"))
    yield b"\x0140 T _text\n60 t f\n80 D data\na0 t g\t[snd_hda]\nc0 T _etext\n"
    yield b"\2" + (BUILD / "toy_jit").read_bytes()[:1024]
    yield b"\2#! /no/shell -e\n"
    yield from (b"\3" + dump, b"\5" + dump)
    functions = [
        "55 4889e5 53 4883ec10 e8f2ffffff 7405 4883c410 5b c9 c3 48c7c00f000000 0f05",
        "55 89e5 53 83ec10 e8f4ffffff 7403 83c410 5b c9 c3",
        "fd7bbfa9 fd030091 feffff97 fd7bc1a8 ff430091 c0035fd6 681180d2 010000d4",
        "00482de9 0db0a0e1 fcffffeb 0088bde8",
    ]
    for arch, (code, returned) in enumerate(zip(map(bytes.fromhex, functions), (14, 12, 12, 12))):
        stack = struct.pack("<4Q" if arch % 2 == 0 else "<4I", 80, returned, 96, returned)
        chain = struct.pack("<B3Q", 3, 4, returned, returned)
        yield bytes([4, arch, 4, *[64] * 33, len(code)]) + code + chain + stack


IN_PROCESS_WORDS = [
    'node|--env-file|.env|-r|a|--perf_prof|--log|a.js|NODE_OPTIONS="--jitless" --prof',
    "beam.smp|-JPperf|true",
    "La/B.0x1;|f|([[ILa/(C);J)[La/D;|B.java",
]


def make_seeds(folder):
    seeds = {"perf_data": list(perf_seeds(folder))}
    jitsight("record", "-F", "400", "--", BUILD / "toy_jit", *TOY_STEPS, cwd=folder)
    seeds["recording"] = [unpacked(folder / "jitsight.data")]
    layouts = [[], ["-G"], ["--show-mmap-events", "--show-task-events", "-F", "+pid,+srcline"]]
    seeds["text"] = [
        run("perf", "script", "-i", folder / "0.data", *flags, text=False).stdout
        for flags in layouts
    ] + [b"a;b c 2\na 1\n"]
    dump = next(folder.glob("*/jit-*.dump"))
    seeds["jitdump"] = [
        two_files(dump.read_bytes(), dump.with_suffix(".side").read_bytes()),
        two_files(Jitdump(">").lines(1, CODE, [(0, 1, b"a")]).load(1, NAMES[0]).data),
    ]
    seeds["perf_map"] = [
        "".join(f"{64 * n:x} 48 {name}\n" for n, name in enumerate(NAMES)).encode()
    ]
    seeds["markers"] = [
        next(folder.glob(pattern)).read_bytes()[:4096]
        for pattern in ("marker-*.txt", "*/marker-*.bin")
    ]
    seeds["elf"] = []
    for flags in (["-gdwarf-4"], ["-gdwarf-5", "-gz", "-Wl,-z,noseparate-code"]):
        run(
            "gcc",
            "-xc",
            "-",
            "-w",
            "-O2",
            "-shared",
            "-fPIC",
            *flags,
            "-o",
            "a.so",
            input=SOURCE,
            cwd=folder,
        )
        seeds["elf"].append((folder / "a.so").read_bytes())
    script = b"function f(a){return a}\nf(1);\n//# sourceMappingURL=script.js.map\n"
    plain = b'{"version":3,"sourceRoot":"s","sources":["a.ts"],"names":["g"],'
    plain += b'"mappings":"AAAA,SAASA,EAAE;AACA"}'
    sections = b'{"version":3,"sections":[{"offset":{"line":0,"column":0},"map":' + plain + b"}]}"
    seeds["source_map"] = [two_files(script, plain), two_files(script, sections)]
    seeds["etl"] = list(etl_seeds(folder))
    seeds.update(other_profilers_seeds())
    seeds["windows_symbols"] = list(windows_symbol_seeds(folder))
    seeds["timer"] = list(timer_seeds())
    seeds["machine"] = list(machine_seeds(dump.read_bytes()))
    seeds["in_process"] = [words.replace("|", "\0").encode() for words in IN_PROCESS_WORDS]
    seeds["cpython"] = list(cpython_seeds())
    # In the steps of fuzz_heap.h: a read, a pointer to somewhere else, a later read.
    steps = struct.pack("<BH BHH BH", 3, 0, 2, 0xC00, 0xD00, 4, 0)
    seeds["ruby"] = [bytes([series]) + steps for series in range(5)]
    seeds["php"] = [bytes([series, series]) + steps for series in range(5)]
    seeds["hotspot"] = list(hotspot_seeds())
    # In the steps of fuzz_v8.c: a change among the objects, and a sample in each kind of code.
    seeds["v8"] = [struct.pack("<BHB 3B", 0, 0x400 + 0x300 * kind, 0, 4, kind, 20)
                   for kind in range(5)]
    seeds["dotnet"] = list(dotnet_seeds())
    return seeds


@functools.cache
def traits_of_this_machine():
    libraries = re.findall(r"(/\S+) \(", run("ldd", BUILD / "toy_jit").stdout)
    binaries = [["-k"], *(["-i", path] for path in libraries)]
    ids = [run("perf", "buildid-list", *flags, status=None).stdout.strip() for flags in binaries]
    names = [b"/usr/lib", bytes(BUILD), os.uname().release.encode()]
    return names + [bytes.fromhex(text) for text in ids if text]


def foreign(seed):
    """As if from another machine, so that no run waits for this one's binaries or kernel."""
    for trait in traits_of_this_machine():
        seed = seed.replace(trait, trait[::-1])
    return seed


def run_fuzzer(parser, corpus, bound):
    """Returns its exit status, the lines that it printed, and the CPU seconds that it had."""
    found = ROOT / "tests" / "fuzz" / "found" / parser
    limits = ["-timeout=20", "-malloc_limit_mb=512", f"-artifact_prefix={FUZZ}/{parser}-"]
    folders = [corpus, *([found] if found.exists() else [])]
    command = [FUZZ / "fuzz_parsers", f"--parser={parser}", *bound, *limits, *folders]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, errors="replace") as fuzzer:
        lines = fuzzer.stderr.read().splitlines()
        _, status, usage = os.wait4(fuzzer.pid, 0)
    return status, lines, usage.ru_utime + usage.ru_stime


def fuzz(parser, seeds, seconds):
    """Returns whether all was well."""
    corpus = FUZZ / "corpus" / parser
    if not seconds:
        shutil.rmtree(corpus, ignore_errors=True)
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (corpus / f"seed-{number}").write_bytes(foreign(seed))
    spent = runs = 0
    while not runs or spent < seconds:
        timed = [f"-max_total_time={max(round(seconds - spent), min(seconds, 60))}"]
        bound = timed if seconds else ["-runs=1000", "-seed=1"]
        status, lines, cpu_seconds = run_fuzzer(parser, corpus, bound)
        if status:
            print(f"{parser}: " + "\n".join(lines[-60:]), flush=True)
            return False
        spent += cpu_seconds
        runs += int(re.match(r"Done (\d+) runs", lines[-1])[1])
    print(f"{parser}: no fault in {runs:,} inputs and {spent:.0f} s of CPU time", flush=True)
    return True


def main():
    with tempfile.TemporaryDirectory() as folder:
        seeds = make_seeds(Path(folder))
    with ThreadPoolExecutor(2) as pool:
        results = list(
            pool.map(lambda name: fuzz(name, seeds[name], int(sys.argv[1])), sys.argv[2:] or seeds)
        )
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
