"""What the tests of Ruby's and PHP's readers share."""
from collections import Counter

from record_support import cpu_seconds, for_cpu_seconds, running, wait_until
from support import JITSIGHT, assert_three_to_one, folded, report, run, stack_share

# The program's own, and the runtime's functions that it calls by name.
LIBRARY = "[jit]"


def program_stacks(recording):
    """Counts of only those frames, by their names alone, joined by semicolons."""
    rows = report(recording, "--limit", 0)["rows"]
    names = {row["function"] for row in rows
             if row["library"] == LIBRARY and row["tier"] != "stub"} | {"[truncated]"}
    stacks = Counter()
    for stack, n in folded(recording):
        plain = (frame if frame in names else frame.rsplit(" (", 1)[0] for frame in stack)
        stacks[";".join(name for name in plain if name in names)] += n
    return stacks


def assert_hot(recording, source, root, native_root, line, is_compiled, jit_word=None):
    """A hot.* workload. Compiled code has its hot line only while it calls."""
    result = report(recording)
    assert_three_to_one(result, "total")
    assert result["quality"]["hidden_frames"] < 0.2 * result["samples"]
    [row] = [row for row in result["rows"] if row["function"] == "hot_alpha"]
    assert row["source"] == source
    hot = [(stack, n) for stack, n in folded(recording) if "hot_alpha" in stack]
    assert stack_share(hot, lambda stack: native_root in stack) > 0.95, hot[:4]
    for stack in program_stacks(recording):
        assert "hot_alpha" not in stack or f"{root};outer_driver;hot_alpha" in stack
    rows = report(recording, "--no-native", "--by", "function,tier,line")["rows"]
    top = next(row for row in rows if row["function"] == "hot_alpha")
    assert top["tier"] == ("jit" if is_compiled else "interpreter"), top
    assert top.get("line") == line or (is_compiled and not top.get("line")), top
    assert top.get("runtime_tier") == jit_word, top


def attach(folder, *command, as_user=(), recorder=JITSIGHT):
    """Records a command from when it is under way."""
    with running(*as_user, *command, cwd=folder) as program:
        wait_until(lambda: cpu_seconds(program.pid) > 0.3)
        run(*as_user, recorder, "record", "-F", 2999, "-p", program.pid, "--",
            *for_cpu_seconds(program.pid, 0.3), cwd=folder)
        assert program.poll() is None
    return folder / "jitsight.data"
