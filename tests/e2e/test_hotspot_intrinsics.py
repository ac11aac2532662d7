"""The callers of the JVM's own routines, which its tables do not tell."""
import re

import pytest

from support import PROGRAMS, conda_prefix, folded, need, record, report, run, stack_share

DEBIAN = "debian"
AS_IF_ATTACHED = ["-XX:+UnlockDiagnosticVMOptions", "-XX:-DebugNonSafepoints"]
TRUE_CALLERS = {"byte_disjoint_arraycopy": ["copier"], "byte_fill": ["filler", "fill"],
                "libmPow|dpow": ["power"]}


def versions(*others):
    return [DEBIAN, *(pytest.param(n, marks=pytest.mark.runtimes) for n in others)]


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    run(need("javac"), "-source", 8, "-target", 8, "-d", folder, PROGRAMS / "Intrinsics.java")
    return folder


def record_work(folder, version, classes, work, *options, flags=()):
    java = need("java") if version == DEBIAN else conda_prefix(f"openjdk={version}") / "bin/java"
    return record(folder, java, "-Xbatch", *options, "-cp", classes, "Intrinsics", work, 0.8,
                  flags=("-e", "cpu-clock:u", *flags))


def main_stacks(recording):
    return [([name.split(" (")[0] for name in stack], n)
            for stack, n in folded(recording, "--thread", "main")]


@pytest.mark.parametrize("options", [[], AS_IF_ATTACHED], ids=["everywhere", "safepoints"])
@pytest.mark.parametrize("version", versions(21, 25))
def test_a_leaf_call_takes_no_neighbor_for_its_caller(version, options, classes, tmp_path):
    stacks = main_stacks(record_work(tmp_path, version, classes, "leaves", *options))
    calls = [(stack[stack.index("leaves") + 1:-1], ["step", *callers], n)
             for stack, n in stacks if "leaves" in stack
             for routine, callers in TRUE_CALLERS.items() if re.search(routine, stack[-1])]
    assert sum(n for *_, n in calls) > 100
    assert [shown for shown, true, _ in calls
            if shown[:len(true)] != true[:len(shown)]] == []
    if not options:
        powers = [(stack, n) for stack, n in stacks if re.search("libmPow|dpow", stack[-1])]
        assert stack_share(powers, lambda stack: "power" in stack) > 0.9


@pytest.mark.parametrize("work, options", [("math", ["-Xint"]), ("math", []), ("digest", [])],
                         ids=["interpreted-math", "compiled-math", "digest"])
@pytest.mark.parametrize("version", versions(8, 25))
def test_stacks_in_intrinsics_are_whole(version, work, options, classes, tmp_path):
    stacks = main_stacks(record_work(tmp_path, version, classes, work, *options))
    assert stack_share(stacks, lambda stack: work in stack) > 0.5
    assert stack_share(stacks, lambda stack: {"[truncated]", "[unread]"} & set(stack)) < 0.05


@pytest.mark.parametrize("version", versions(21))
def test_a_native_method_is_named_while_it_is_entered(version, classes, tmp_path):
    recording = record_work(tmp_path, version, classes, "clock", "-Xint", flags=("-F", 10000))
    stacks = [(stack, n) for stack, n in main_stacks(recording) if "clock" in stack]
    assert stack_share(stacks, lambda stack: "nanoTime" in stack) > 0.5
    assert stack_share(stacks, lambda stack: "[unread]" in stack) < 0.005


def assert_cut_hides_frames(recording, code):
    quality = report(recording)["quality"]
    cut = {fault["code"]: fault["samples"] for fault in quality["stack_faults"]}
    hidden = {fault["code"]: fault["samples"] for fault in quality["hidden_faults"]}
    assert quality["hidden_frames"] >= cut[code] >= 5 and hidden["cut"] > cut[code] / 2
    assert not any("read the JVM" in fault["remedy"] for fault in quality["stack_faults"])


def test_a_cut_in_a_jvm_that_was_read_hides_frames(classes, tmp_path):
    recording = record_work(tmp_path, DEBIAN, classes, "deoptimize", "-XX:-TieredCompilation",
                            "-XX:CompileThreshold=2000")
    assert_cut_hides_frames(recording, "unknown-frame")


@pytest.mark.runtimes
def test_the_socket_buffer_of_java_11_is_told_as_the_cause(classes, tmp_path):
    recording = record_work(tmp_path, 11, classes, "socket", flags=("-F", 5000))
    assert_cut_hides_frames(recording, "large-frame")
