"""Stacks are whole, or marked as cut."""
import platform

import pytest
from support import (BUILD, PROGRAMS, WORKLOADS, compile_c, folded, need, perf_record, record,
                     report, run, stack_share)

NO_FRAME_POINTERS = "-fomit-frame-pointer"
FRAME_POINTERS = "-fno-omit-frame-pointer"
x86_64_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")


def build_scenes(folder, *flags):
    return compile_c(PROGRAMS / "stacks.c", folder / "stacks", "-fno-builtin", "-fno-ipa-cp",
                     "-fno-ipa-sra", *flags)


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    return build_scenes(tmp_path_factory.mktemp("scenes"), NO_FRAME_POINTERS)


def whole_share(recording):
    result = report(recording)
    return result["quality"]["whole_stacks"] / result["samples"]


def plain_stacks(recording):
    """Without the place in parentheses that tells namesakes apart."""
    return [(tuple(name.split(" (")[0] for name in stack), n) for stack, n in folded(recording)]


def stacks_through(recording, function):
    stacks = [(stack, n) for stack, n in plain_stacks(recording) if function in stack]
    assert sum(n for _, n in stacks) >= 20, f"too few samples in {function}"
    return stacks


def has_run(stack, names):
    return any(stack[i:i + len(names)] == names for i in range(len(stack)))


def has_in_order(stack, names):
    frames = iter(stack)
    return all(name in frames for name in names)


def is_cut(stack):
    return any(name.startswith("[truncated") for name in stack)


def assert_all(stacks, predicate, least=0.99):
    odd = [(stack, n) for stack, n in stacks if not predicate(stack)]
    share = stack_share(stacks, predicate)
    assert share >= least, [";".join(stack[-12:]) for stack, _ in odd[:3]]


def test_native_threads_without_frame_pointers(tmp_path):
    deep = compile_c(WORKLOADS / "deep.c", tmp_path / "deep", NO_FRAME_POINTERS)
    recording = record(tmp_path, deep, "0.3")
    assert whole_share(recording) >= 0.99
    assert_all(stacks_through(recording, "leaf"),
               lambda stack: has_run(stack, ("worker", "step0")) and not is_cut(stack))


@pytest.mark.parametrize("scene, names", [
    ("vdso", ("main", "in_vdso")),
    ("kernel", ("main", "in_kernel")),
    ("realigned", ("main", "realigned", "spin")),
    pytest.param("assembly", ("main", "in_assembly", "untabled_outer", "untabled_leaf"),
                 marks=x86_64_only),
])
def test_awkward_native_frames(tmp_path, scenes, scene, names):
    recording = record(tmp_path, scenes, scene)
    assert whole_share(recording) >= 0.97
    assert_all(plain_stacks(recording), lambda stack: has_run(stack, names), least=0.9)


def test_a_leaf_in_the_vdso(tmp_path, scenes):
    result = report(record(tmp_path, scenes, "vdso"), "--by", "library")
    assert result["rows"][0]["library"] == "[vdso]"


def test_a_recursive_function_counts_each_sample_once(tmp_path, scenes):
    recording = record(tmp_path, scenes, "recursion", "50")
    deepest = max(stack.count("recurse") for stack, _ in plain_stacks(recording))
    [row] = [row for row in report(recording)["rows"] if row["function"] == "recurse"]
    assert deepest == 50 and 80 < row["total_percent"] <= 100
    assert row["total"] == sum(n for _, n in stacks_through(recording, "recurse"))


@pytest.mark.parametrize("scene, names", [
    ("callback", ("_start", "main", "in_callback", "compare", "spin")),
    ("alarm", ("_start", "main", "await_alarm", "handler", "spin")),
    pytest.param("trap", ("_start", "main", "trap", "starts_with_trap", "handler", "spin"),
                 marks=x86_64_only),
])
def test_through_the_c_library_and_signals(tmp_path, scenes, scene, names):
    stacks = stacks_through(record(tmp_path, scenes, scene), "spin")
    assert_all(stacks, lambda stack: has_in_order(stack, names))


@x86_64_only
@pytest.mark.parametrize("flags", [("-fcf-protection=none",), ("-fcf-protection", "-Wl,-z,ibtplt"),
                                   ("-fuse-ld=lld",)], ids=["plain", "ibt", "lld"])
def test_plt_stubs_have_their_caller(tmp_path, flags):
    if "-fuse-ld=lld" in flags:
        need("ld.lld")
    recording = record(tmp_path, build_scenes(tmp_path, *flags), "plt", flags=("-F", "4000"))
    assert_all(stacks_through(recording, "abs@plt"),
               lambda stack: has_run(stack, ("main", "in_plt", "abs@plt")))


def test_musl_has_no_tables(tmp_path):
    program = compile_c(PROGRAMS / "stacks.c", tmp_path / "stacks", compiler=need("musl-gcc"))
    recording = record(tmp_path, program, "alarm")
    assert whole_share(recording) >= 0.95
    assert_all(stacks_through(recording, "spin"),
               lambda stack: has_in_order(stack, ("main", "await_alarm", "handler", "spin")), 0.95)


def test_debug_frame_serves_without_eh_frame(tmp_path):
    program = build_scenes(tmp_path, NO_FRAME_POINTERS, "-fno-asynchronous-unwind-tables", "-gz")
    stacks = stacks_through(record(tmp_path, program, "recursion", "10"), "spin")
    assert_all(stacks, lambda stack: stack.count("recurse") == 10 and "_start" in stack)


@x86_64_only
@pytest.mark.parametrize("flags", [(NO_FRAME_POINTERS,),
                                   (FRAME_POINTERS, "-g0", "-fno-asynchronous-unwind-tables")],
                         ids=["tables", "no-tables"])
def test_32_bit_program(tmp_path, flags):
    program = tmp_path / "stacks_32"
    run("gcc", "-m32", "-O1", "-nostdlib", "-static", "-fno-pie", *flags, PROGRAMS / "stacks_32.c",
        "-o", program)
    try:
        run(program)
    except OSError:
        pytest.skip("this kernel runs no 32-bit programs")
    recording = record(tmp_path, program)
    assert whole_share(recording) >= 0.95
    assert_all(stacks_through(recording, "inner"),
               lambda stack: has_run(stack, ("_start", "run", "outer", "inner")))


@pytest.mark.parametrize("flag", [NO_FRAME_POINTERS, FRAME_POINTERS])
def test_native_recursion_past_the_kernels_limit(tmp_path, flag):
    recording = record(tmp_path, build_scenes(tmp_path, flag), "recursion", "300")
    assert_all(stacks_through(recording, "spin"),
               lambda stack: stack.count("recurse") == 300 and "_start" in stack)


@pytest.mark.parametrize("flag", [NO_FRAME_POINTERS, FRAME_POINTERS])
def test_deeper_recursion_is_marked_as_cut(tmp_path, flag):
    recording = record(tmp_path, build_scenes(tmp_path, flag), "recursion", "5000")
    assert whole_share(recording) < 0.1
    assert_all(stacks_through(recording, "spin"),
               lambda stack: is_cut(stack) and "main" not in stack, least=1)


def test_frame_pointers_continue_beyond_the_copy(tmp_path):
    recording = record(tmp_path, build_scenes(tmp_path, FRAME_POINTERS), "large", "50")
    assert whole_share(recording) >= 0.97
    assert_all(stacks_through(recording, "spin"),
               lambda stack: stack.count("recurse") == 50 and "large_frame" in stack)


def test_javascript(tmp_path):
    recording = record(tmp_path, need("node"), WORKLOADS / "hot.js", "0.5")
    assert whole_share(recording) >= 0.99
    assert_all(stacks_through(recording, "hot_alpha"),
               lambda stack: "_start" in stack and has_run(stack, ("outer_driver", "hot_alpha")))


@pytest.mark.parametrize("scene, names", [
    ("sort", ("_start", "driver", "sort", "compare", "spin")),
    ("stringify", ("_start", "driver", "stringify", "v8::internal::JsonStringify", "toJSON",
                   "spin")),
])
def test_javascript_called_back(tmp_path, scene, names):
    recording = record(tmp_path, need("node"), PROGRAMS / "stacks.js", scene)
    assert whole_share(recording) >= 0.99
    assert_all(stacks_through(recording, "spin"), lambda stack: has_in_order(stack, names))


@pytest.mark.parametrize("flags", [(), ("--no-opt",), ("--no-opt", "--no-sparkplug")],
                         ids=["optimized", "baseline", "interpreter"])
def test_prologues_and_frameless_handlers_keep_their_caller(tmp_path, flags):
    recording = record(tmp_path, need("node"), *flags, PROGRAMS / "stacks.js", "calls",
                       flags=("-F", "4000"))
    assert_all(stacks_through(recording, "add"),
               lambda stack: has_in_order(stack, ("_start", "driver", "calls", "add")))


def test_javascript_recursion_past_the_kernels_limit(tmp_path):
    recording = record(tmp_path, need("node"), PROGRAMS / "stacks.js", "recursion", "300")
    assert whole_share(recording) >= 0.99
    assert_all(stacks_through(recording, "spin"),
               lambda stack: stack.count("recurse") == 300 and "_start" in stack)


def chains_by_perf(recording):
    text = run("perf", "script", "-i", recording, "-F", "tid,time,ip", "--ns", "--no-inline",
               "--max-stack", "1000").stdout
    samples = (block.split() for block in text.strip().split("\n\n"))
    return {(tid, int(time.strip(":").replace(".", ""))):
            [frame for frame in frames if not frame.startswith("ffff")]
            for tid, time, *frames in samples}


def chains_by_us(recording):
    samples = (line.split() for line in run(BUILD / "chain_probe", recording).stdout.splitlines())
    return {(tid, int(time)): frames for tid, time, *frames in samples}


@pytest.mark.parametrize("compiler, source, flags", [
    ("gcc", WORKLOADS / "deep.c", ("-O2", "-pthread")),
    ("g++", PROGRAMS / "stacks.cc", ("-O2",)),
    ("rustc", PROGRAMS / "stacks.rs", ("-O",)),
], ids=["c", "c++", "rust"])
def test_frames_agree_with_perf(tmp_path, compiler, source, flags):
    need("perf")
    run(need(compiler), *flags, source, "-o", tmp_path / "program")
    recording = perf_record(tmp_path, "./program", "0.3",
                            flags=("--call-graph", "dwarf,8192", "-F", "1000", "-e", "cpu-clock:u"))
    theirs, ours = chains_by_perf(recording), chains_by_us(recording)
    assert len(ours) > 50 and ours.keys() == theirs.keys()
    # perf gives up after two frames in some epilogues, where ours must go on.
    differing = [(ours[key], frames) for key, frames in theirs.items()
                 if ours[key][:len(frames)] != frames]
    assert len(differing) <= 0.01 * len(ours), differing[:3]
    assert sum(ours[key] == frames for key, frames in theirs.items()) >= 0.9 * len(ours)
    assert whole_share(recording) >= 0.99
