"""The ARM builds record on a real AArch64 kernel, and this build reads their recordings alike."""
import json
import re

import pytest
from arm_machine import TRIPLETS, Machine
from support import BUILD, PROGRAMS, compile_c, folded, jitsight, report, run, stack_share

pytestmark = pytest.mark.cross

# Two functions have one address in turn, under a generated caller.
JIT_STEPS = "load 0 first caller 1 outer 0 spin 1 150 load 0 second spin 1 50"
RECORDINGS = {
    "jit": f"/arm64/jitsight record -o $out -- /arm64/toy_jit {JIT_STEPS}",
    "jit-timer": f"/arm64/jitsight record -o $out --sampler timer -- /arm64/toy_jit {JIT_STEPS}",
    "jit-32": f"/arm64/jitsight record -o $out -- /armhf/toy_jit {JIT_STEPS}",
    "jit-32-by-32": f"/armhf/jitsight record -o $out -- /armhf/toy_jit {JIT_STEPS}",
    "signed": "/arm64/jitsight record -o $out -- /arm64/clock_loop",
    "thumb": "/arm64/jitsight record -o $out -- /armhf/clock_loop",
}
OTHER_COMMANDS = """cat /proc/cpuinfo >cpuinfo
/arm64/jitsight trace -s drive --max-steps 200 -- /arm64/clock_loop >trace
/arm64/jitsight record -o /tmp/crash.data --crashes -- /arm64/toy_jit crash 0 faulty 2>crash || :
"""
NATIVE_FLAGS = {"arm64": "-mbranch-protection=pac-ret+leaf", "armhf": "-mthumb"}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("machine")
    machine = Machine(folder)
    for name, triplet in TRIPLETS.items():
        if not (BUILD / name / "jitsight").exists():
            pytest.skip("needs the builds that `make test-arm` makes")
        native = compile_c(PROGRAMS / "clock_loop.c", folder / "clock_loop", NATIVE_FLAGS[name],
                           "-fomit-frame-pointer", "-fno-optimize-sibling-calls",
                           compiler=f"{triplet}-gcc")
        run(f"{triplet}-strip", "-g", "-o", folder / "jitsight", BUILD / name / "jitsight")
        for program in (folder / "jitsight", BUILD / name / "toy_jit", native):
            machine.add_program(name, program, f"{name}/{program.name}")
    capstone = next(machine.libraries["arm64"].glob("usr/lib/*/libcapstone.so.?"))
    machine.add_program("arm64", capstone, f"lib/{capstone.name}")
    return machine.run(OTHER_COMMANDS + "".join(
        f"out={name}.data; {command}\n"
        f"/arm64/jitsight report $out --json >{name}.json\n"
        f"/arm64/jitsight export $out -f folded >{name}.folded\n"
        for name, command in RECORDINGS.items()))


def stacks_in(recording, function):
    stacks = [(stack, n) for stack, n in folded(recording) if function in stack]
    assert sum(n for _, n in stacks) >= 10, folded(recording)
    return stacks


def callers(stack, function):
    return stack[:stack.index(function)]


@pytest.mark.parametrize("name", RECORDINGS)
def test_this_build_reads_the_same(results, name):
    recording = results / f"{name}.data"
    assert report(recording) == json.loads((results / f"{name}.json").read_text())
    assert (jitsight("export", recording, "-f", "folded").stdout
            == (results / f"{name}.folded").read_text())


@pytest.mark.parametrize("name", [name for name in RECORDINGS if name.startswith("jit")])
def test_generated_code_is_named_with_its_callers(results, name):
    first, second = (stacks_in(results / f"{name}.data", leaf) for leaf in ("first", "second"))
    assert 2 < sum(n for _, n in first) / sum(n for _, n in second) < 4.5
    for stacks, leaf in ((first, "first"), (second, "second")):
        assert stack_share(stacks, lambda stack: callers(stack, leaf)[-1] == "outer") > 0.95
        assert stack_share(stacks, lambda stack: "main" in stack) > 0.95, stacks
        assert stack_share(stacks, lambda stack: stack[0] != "[truncated]") > 0.95, stacks


def test_signed_return_addresses_signals_and_the_vdso(results):
    assert " paca " in (results / "cpuinfo").read_text()
    recording = results / "signed.data"
    for leaf in ("compute", "read_clock", "handle"):
        stacks = stacks_in(recording, leaf)
        assert stack_share(stacks, lambda stack: stack[0] == "_start"
                           and ("main", "drive") in zip(stack, stack[1:])) > 0.95, stacks
    assert any(row["library"] == "[vdso]" and "clock_gettime" in row["function"]
               for row in report(recording)["rows"])


def test_thumb_code(results):
    stacks = stacks_in(results / "thumb.data", "compute")
    assert stack_share(stacks, lambda stack: stack[0] != "[truncated]"
                       and callers(stack, "compute")[-2:] == ("main", "drive")) > 0.95, stacks


def test_a_call_is_traced(results):
    assert re.search(r" drive\b.*\n.* compute\b", (results / "trace").read_text())


def test_a_crash_has_its_instruction_and_stack(results):
    text = (results / "crash").read_text()
    assert re.search(r"(?s)SIGSEGV.*: str x0, \[x1\].* faulty\+0x8.* main\+.* _start\+", text)
