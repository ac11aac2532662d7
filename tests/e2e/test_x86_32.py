"""A 32-bit x86 program under a 64-bit kernel, through its C library and its own vdso."""
from pathlib import Path

import pytest
from support import PROGRAMS, folded, record, report, run, stack_share

LIBC = Path("/usr/lib32/libc.so.6")


@pytest.fixture(scope="module", params=["-fomit-frame-pointer", "-fno-omit-frame-pointer"])
def recording(request, tmp_path_factory):
    if not LIBC.exists():
        pytest.skip("libc6-i386 is not installed")
    folder = tmp_path_factory.mktemp("x86")
    program = folder / "clock_loop"
    run("gcc", "-m32", "-O2", "-nostdlib", "-fno-pie", "-no-pie", request.param,
        "-fno-optimize-sibling-calls", PROGRAMS / "clock_loop.c", LIBC, "-o", program)
    try:
        run(program)
    except OSError:
        pytest.skip("this kernel runs no 32-bit programs")
    path = record(folder, program, flags=["-F", "4999"])
    program.unlink()
    return path


@pytest.mark.parametrize("function", ["compute", "read_clock", "handle", "__kernel_sigreturn"])
def test_stacks_are_whole(recording, function):
    stacks = [(stack, n) for stack, n in folded(recording) if function in stack]
    assert sum(n for _, n in stacks) >= 5

    def is_whole(stack):
        return stack[0].startswith("_start") and ("main", "drive") in zip(stack, stack[1:])
    assert stack_share(stacks, is_whole) > 0.95, stacks


def test_the_vdso_is_named(recording):
    rows = [row for row in report(recording)["rows"] if row["library"] == "[vdso]"]
    named = sum(row["self"] for row in rows if not row["function"].startswith("["))
    assert named >= max(20, 0.95 * sum(row["self"] for row in rows)), rows
    assert "clock_gettime" in max(rows, key=lambda row: row["self"])["function"]
    assert "__kernel_vsyscall" in {row["function"] for row in rows}
