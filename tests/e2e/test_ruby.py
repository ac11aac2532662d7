"""Ruby's frames, read from outside."""
import re
import shutil
import subprocess

import pytest
from interpreter_support import assert_hot, attach, program_stacks
from record_support import ordinary_user, running
from runtime_support import Recorded
from support import (PROGRAMS, ROOT, WORKLOADS, assert_three_to_one, compile_c, conda_prefix, count,
                     folded, jitsight, need, record, report, run, stack_share)

SOURCES = PROGRAMS / "ruby"
HOT = WORKLOADS / "hot.rb"
USER = 54318
CONDA = [*(f"ruby=3.{minor}" for minor in (2, 3, 4)), "ruby"]
BUILDS = [pytest.param("debian", marks=pytest.mark.always), *CONDA]
JITS = [("debian", "YJIT"), ("ruby=3.3", "YJIT"), ("ruby=3.4", "YJIT"), ("ruby", "YJIT"),
        ("ruby", "ZJIT")]
MODES = [pytest.param("debian", None, marks=pytest.mark.always),
         *((build, None) for build in CONDA), *JITS]
pytestmark = pytest.mark.runtimes


def ruby(build="ruby", jit=None):
    program = need("/usr/bin/ruby") if build == "debian" else conda_prefix(build) / "bin" / "ruby"
    return [program, "--disable-gems", *([f"--{jit.lower()}"] if jit else [])]


def assert_hot_ruby(recording, jit=None, script=HOT):
    assert_hot(recording, f"{script}:3", "<main>", "ruby_run_node", f"{script}:5", bool(jit), jit)


@pytest.mark.parametrize("build, jit", MODES)
def test_launched(build, jit, tmp_path):
    recorded = Recorded(tmp_path, *ruby(build, jit), HOT, 0.7)
    recorded.assert_no_trace()
    assert_hot_ruby(recorded.path, jit)


@pytest.mark.parametrize("build, jit", MODES)
def test_attached(build, jit, tmp_path):
    assert_hot_ruby(attach(tmp_path, *ruby(build, jit), HOT, 300), jit)


@pytest.mark.parametrize("flags", [None, [], ["--sampler", "timer"], ["--stacks", "fp"]], ids=str)
def test_as_an_ordinary_user(flags):
    with ordinary_user(USER) as (folder, as_user):
        script = shutil.copy(HOT, folder)
        if flags is None:
            attach(folder, *ruby("debian"), script, 300, as_user=as_user,
                   recorder=folder / "jitsight")
        else:
            run(*as_user, folder / "jitsight", "record", *flags, "--", *ruby("debian"), script, 3,
                cwd=folder)
        if "--stacks" not in (flags or []):
            assert_hot_ruby(folder / "jitsight.data", script=script)
        stacks = program_stacks(folder / "jitsight.data")
    assert sum(n for stack, n in stacks.items() if "<main>;outer_driver;hot_" in stack) > 20


@pytest.mark.parametrize("build, jit", MODES)
def test_every_kind_of_frame(build, jit, tmp_path):
    recording = record(tmp_path, *ruby(build, jit), SOURCES / "shapes.rb", 0.7, flags=["-F", 4999])
    stacks = program_stacks(recording)
    for calls in ("<main>;Shop::Priced#price", "<main>;Shop::Cart.build", "<main>;nameless",
                  "<main>;block in <class:Cart>", "<main>;Shop::Cart#matched",
                  "<main>;Shop::Cart#größe", "<main>;Point#norm", "<main>" + ";nested" * 301,
                  "<main>;Shop::Cart#two_blocks;Array#each;block in Shop::Cart#two_blocks",
                  "block in <main>;Kernel#loop;block (2 levels) in <main>;in_fiber",
                  "block in <main>;in_thread"):
        assert stacks[calls + ";spin"], calls[:70]
    rows = report(recording, "--limit", 0)["rows"]
    assert {row["source"] for row in rows if row["function"] == "block in Shop::Cart#two_blocks"} \
        == {f"{SOURCES}/shapes.rb:{line}" for line in (20, 21)}
    ranked = report(recording, "--no-native", "--limit", 0)
    assert count(ranked, "in_extension") > 0 == count(ranked, "Zlib.deflate", "total")
    zipping = [(stack, n) for stack, n in folded(recording) if "deflate" in stack]
    assert stack_share(zipping, lambda s: ";in_extension;Zlib.deflate;" in ";".join(s)) > 0.7


@pytest.mark.parametrize("build", BUILDS)
def test_native_code_stands_between_a_method_and_its_block(build, tmp_path):
    script = "def outer = [2, 1].sort { |a, b| i = 0; i += 1 while i < 5_000_000; a <=> b }; outer"
    recording = record(tmp_path, *ruby(build), "-e", script)
    stacks = [(";".join(stack), n) for stack, n in folded(recording) if "block in outer" in stack]
    assert stack_share(stacks, lambda stack: re.search(
        r";ruby_run_node;.*<main>;outer;Array#sort;.*qsort_r;.*block in outer", stack)) > 0.9


@pytest.mark.parametrize("build", BUILDS)
def test_lines_far_into_a_method(build, tmp_path):
    (tmp_path / "long.rb").write_text("i = 0\n" + "i += 1\n" * 400 + "i += 1 while i < 10_000_000\n"
                                      + "i += 1\n" * 9)
    rows = report(record(tmp_path, *ruby(build), "long.rb"), "--no-native", "--by", "line")["rows"]
    assert next(row["line"] for row in rows if row.get("line")) == f"{tmp_path}/long.rb:402"


@pytest.mark.parametrize("build", ["debian", "ruby"])
def test_code_at_a_reused_address_has_its_own_name(build, tmp_path):
    recording = record(tmp_path, *ruby(build), SOURCES / "short_lived.rb", 0.6)
    calls = [found.groups() for stack in program_stacks(recording)
             if (found := re.search(r";(\w+)_(\d+);(even|odd)\b", stack))]
    assert len(set(calls)) > 30
    assert [call for call in calls if call[0] != call[2]] == []


@pytest.mark.parametrize("build, jit", [("ruby=3.2", None), *JITS])
def test_a_frame_that_is_being_pushed_is_not_the_last_callees(build, jit, tmp_path):
    recording = record(tmp_path, *ruby(build, jit), SOURCES / "siblings.rb", 0.5,
                       flags=["-F", 4999])
    calls = {found.groups() for stack in program_stacks(recording)
             if (found := re.search(r";calls_(\w+);(?:\w+#)?(\w+)", stack))}
    assert calls >= {("narrow", "narrow"), ("wide", "wide"), ("sum", "sum")}
    assert [call for call in calls if call[0] != call[1]] == []


@pytest.mark.parametrize("build", BUILDS)
def test_a_class_that_is_named_later(build, tmp_path):
    script = """made = Class.new { def late(n) = (n -= 1 while n > 0) }
                made.new.late(2_000_000); Named = made; Named.new.late(15_000_000)"""
    stacks = program_stacks(record(tmp_path, *ruby(build), "-e", script))
    assert stacks["<main>;Named#late"] > stacks["<main>;late"] > 0


def test_without_stacks_the_running_method_is_named(tmp_path):
    assert_three_to_one(report(record(tmp_path, *ruby(), HOT, 0.5,
                                      flags=["--stacks", "none", "-F", 4999])))


def test_shutting_down_hides_no_frame(tmp_path):
    result = report(record(tmp_path, *ruby(), "-e", "$kept = Array.new(10**6) { 'x' * 999 }"))
    faults = result["quality"]["hidden_faults"]
    unseen = sum(fault["samples"] for fault in faults if fault["code"] == "interpreter")
    assert count(result, "rb_ec_cleanup", "total") > 2 * unseen


def test_a_deeper_stack_is_cut(tmp_path):
    script = "def down(n) = n > 0 ? down(n - 1) : (n += 1 while n < 10_000_000); down(2000)"
    assert program_stacks(record(tmp_path, *ruby(), "-e", script))["[truncated]" + ";down" * 1024]


@pytest.mark.parametrize("start", ["Process.wait(fork { work })", "Ractor.new { work }.join",
                                   "3.times.map { Thread.new { work } }.each(&:join)"])
def test_workers(start, tmp_path):
    script = f"def work(i = 0) = (i += 1 while i < 10_000_000); {start}"
    result = report(record(tmp_path, "env", "RUBY_MN_THREADS=1", *ruby(), "-e", script))
    assert count(result, "work", "total") > 0.4 * result["samples"]


def test_a_thread_that_slept_before_the_attach_has_its_frames(tmp_path):
    with running(*ruby(), "-e", "def idle = (puts; $stdout.flush; gets); idle",
                 stdout=subprocess.PIPE) as program:
        program.stdout.readline()
        recording = record(tmp_path, "sleep", 0.5, flags=["--off-cpu", "-p", program.pid])
    assert any(stack.startswith("<main>;idle;Kernel#gets") for stack in program_stacks(recording))


def test_yjit_that_the_program_turns_on(tmp_path):
    script = f"abort if RubyVM::YJIT.enabled?; RubyVM::YJIT.enable; load '{HOT}'"
    rows = Recorded(tmp_path, *ruby(), "-e", script, 0.7).report("--by", "function,tier")["rows"]
    assert (rows[0]["function"], rows[0]["runtime_tier"]) == ("hot_alpha", "YJIT")


def test_a_users_own_map_gives_no_function_twice(tmp_path):
    recorded = Recorded(tmp_path, *ruby(), "--yjit-perf", HOT, 0.7)
    [path] = recorded.leftovers()
    path.unlink()
    rows = recorded.report("--by", "function,tier")["rows"]
    assert (rows[0]["function"], rows[0]["runtime_tier"]) == ("hot_alpha", "YJIT")
    assert not any("hot_alpha;hot_alpha" in stack for stack in program_stacks(recorded.path))


def test_source_has_the_samples_of_each_line(tmp_path):
    shown = jitsight("annotate", record(tmp_path, *ruby(), HOT, 0.3), "-s", "hot_alpha").stdout
    assert re.search(r"\d%.* 5 +x = \(x \* 31 \+ i\)", shown), shown


@pytest.mark.parametrize("build", BUILDS)
def test_the_table_is_what_the_script_finds(build):
    row = run(*ruby(build), ROOT / "scripts" / "ruby_layout.rb").stdout
    assert len(row) > 100
    table = (ROOT / "src/runtime/ruby/layouts.c").read_text()
    assert "".join(row.split()) in "".join(table.split())


def test_an_unknown_version_is_refused_by_name(tmp_path):
    (tmp_path / "future.c").write_text("""
        #include <time.h>
        const char ruby_version[] = "3.10.1";
        __attribute__((noinline)) void rb_vm_exec(void) { while (clock() < CLOCKS_PER_SEC / 4) {} }
        int main(void) { rb_vm_exec(); }""")
    program = compile_c(tmp_path / "future.c", tmp_path / "ruby", "-rdynamic")
    said = jitsight("record", "--", program, cwd=tmp_path).stderr
    assert "does not know Ruby 3.10.1, only 3.1 to" in said
    result = report(tmp_path / "jitsight.data")
    assert result["quality"]["hidden_frames"] > 0.8 * result["samples"]
    assert count(result, "clock", "total") > 0
