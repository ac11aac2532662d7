"""A remedy fits the runtime at hand, is the manual's, and works when it is followed."""
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from record_support import running
from runtime_support import Recorded
from support import BUILD, JITSIGHT, ROOT, compile_c, count, need, perf_record, record, report
from test_runtimes import COMMANDS, PHP_JIT

pytestmark = pytest.mark.unsanitized
extra = pytest.mark.runtimes
AGENT_FOLDER = BUILD / "lib" / "jitsight"
WITHOUT_SETUP = ("sh", "-c", 'shift; exec "$0" record --no-runtime-setup "$@"', JITSIGHT)


def remedy(result, kind, code=None):
    """That of the largest fault."""
    return next(fault["remedy"] for fault in result["quality"][kind]
                if code in (None, fault["code"]))


def switches(text):
    return [quoted for quoted in re.findall("`(.*?)`", text) if quoted != "jitsight record"]


def following(text, folder, program, *arguments):
    """The report of the command with the remedy's switches, and with none of jitsight's own."""
    quoted = [item.replace("/PATH", str(AGENT_FOLDER)) for item in switches(text)]
    variables = [word for item in quoted if item[0].isupper() for word in item.split()]
    flags = [word for item in quoted if not item[0].isupper() for word in item.split()]
    recorded = Recorded(folder, "env", f"HOME={folder}", *variables, program, *flags, *arguments,
                        recorder=WITHOUT_SETUP)
    for path in recorded.leftovers():
        if path.parent == Path("/tmp"):
            path.unlink()
    return recorded.report()


RUNTIMES = {"node": "Node", "java": "JVM", "dotnet": ".NET", "mono": "Mono", "ruby": "Ruby",
            "php": "PHP", "erlang": "Erlang", "julia": "Julia"}


@pytest.mark.parametrize("runtime", [
    name if name in ("node", "java") else pytest.param(name, marks=extra) for name in RUNTIMES])
def test_the_advised_switches_give_names_and_callers(tmp_path, runtime):
    command = [*COMMANDS[runtime](tmp_path), 0.3]
    before = following("", tmp_path, *command)
    advice = remedy(before, "name_faults", "no-jit-record")
    table = (ROOT / "docs/runtimes.md").read_text().split("## Switches")[1].split("\n## ")[0]
    [row] = re.findall(rf"^\| {re.escape(RUNTIMES[runtime])} \| .*", table, re.M)
    assert switches(advice) == switches(row) and not count(before, "hot_alpha", "total")
    assert runtime == "java" or "java" not in str(before["quality"])
    after = following(advice, tmp_path, *command)
    assert count(after, "hot_alpha", "total") > 100
    assert advice not in str(after["quality"]), "it is set already"


@extra
@pytest.mark.parametrize("flags", [[], [*PHP_JIT, "-d", "opcache.jit=tracing"]])
def test_pcres_code_is_not_taken_for_phps(tmp_path, flags):
    script = '$s = str_repeat("ab", 99); for ($i = 400; $i--;) preg_match("/(a|b)*c$/", "{$s}ce");'
    command = [need("php"), *flags, "-r", script]
    before = Recorded(tmp_path, *command).report()
    advice = remedy(before, "name_faults", "no-jit-record")
    assert "PCRE" in advice and remedy(before, "stack_faults", "no-unwind-rule") == advice
    after = following(advice, tmp_path, *command)
    assert count(after, "php_pcre_match_impl", "total") > 0.5 * after["samples"]


@extra
def test_erlangs_cut_stacks_get_no_idle_advice(tmp_path):
    result = Recorded(tmp_path, *COMMANDS["erlang"](tmp_path), 0.1).report()
    assert "different stacks" in remedy(result, "stack_faults")
    assert "--stack-size" not in str(result["quality"])


def deep_program(folder, depth, *flags, frame_bytes=1000):
    (folder / "deep.c").write_text("""
        __attribute__((noinline)) int descend(int depth) {
            volatile char room[FRAME_BYTES];
            room[0] = 0;
            if (depth) return descend(depth - 1) + room[0];
            for (volatile int i = 0; i < 200000000; i++);
            return 0;
        }
        int main(void) { return descend(DEPTH); }""")
    return compile_c(folder / "deep.c", folder / "deep", "-O1", f"-DDEPTH={depth}",
                     f"-DFRAME_BYTES={frame_bytes}", *flags)


def is_mostly_whole(result):
    return result["quality"]["whole_stacks"] > 0.6 * result["samples"]


def test_a_larger_copy_is_advised_until_it_is_the_largest(tmp_path):
    program = deep_program(tmp_path, 52)
    [advice] = switches(remedy(report(record(tmp_path, program)), "stack_faults"))
    flags = advice.split()[2:]
    assert is_mostly_whole(report(record(tmp_path, program, flags=flags)))

    advice = remedy(report(record(tmp_path, deep_program(tmp_path, 90), flags=flags)),
                    "stack_faults")
    assert "--stack-size" not in advice
    program = deep_program(tmp_path, 90, *re.findall(r"-f\S+", advice))
    assert is_mostly_whole(report(record(tmp_path, program, flags=flags)))


@pytest.mark.parametrize("flags", [[], ["--stack-size", "63K"]])
def test_deep_recursion_gets_no_flag_that_would_not_help(tmp_path, flags):
    script = """function down(n) { if (n) return down(n - 1) + 1; for (let i = 0; i < 1e6; i++); }
                while (process.cpuUsage().user < 300000) down(3000);"""
    advice = remedy(report(record(tmp_path, need("node"), "-e", script, flags=flags)),
                    "stack_faults")
    assert "inner ones" in advice and " -" not in advice


def test_the_timer_is_not_advised_the_size_that_it_has(tmp_path):
    path = record(tmp_path, deep_program(tmp_path, 90), flags=["--sampler", "timer"])
    assert "no copy can be larger" in remedy(report(path), "stack_faults")


def test_perfs_file_gets_perfs_flag(tmp_path):
    need("perf")
    program = deep_program(tmp_path, 30)
    path = perf_record(tmp_path, program, flags=["-F", 499, "--call-graph", "dwarf"])
    [advice] = switches(remedy(report(path), "stack_faults"))
    path = perf_record(tmp_path, program, flags=["-F", 499, *advice.split()[2:]])
    assert is_mostly_whole(report(path))


@pytest.mark.parametrize("recorder, flags", [(record, ["--stacks", "fp"]), (perf_record, ["-g"])])
def test_a_chain_at_the_kernels_limit_is_mended_by_the_copy(tmp_path, recorder, flags):
    need("perf")
    program = deep_program(tmp_path, 300, "-fno-omit-frame-pointer", frame_bytes=8)
    result = report(recorder(tmp_path, program, flags=flags))
    [advice] = switches(remedy(result, "stack_faults"))
    assert is_mostly_whole(report(record(tmp_path, program, flags=advice.split()[2:])))


def test_lost_samples_get_no_advice_that_is_followed_already(tmp_path):
    script = ("import mmap; pages = mmap.mmap(-1, 1 << 30, mmap.MAP_PRIVATE, mmap.PROT_READ);"
              "pages.madvise(mmap.MADV_NOHUGEPAGE); print(); input(); pages[:-4096:4096]; print();"
              "input(); pages[-1]")
    with running(JITSIGHT, "record", "--stacks", "none", "-e", "page-faults:u", "-c", 1, "--",
                 sys.executable, "-uc", script, cwd=tmp_path,
                 stdout=subprocess.PIPE, stderr=subprocess.PIPE) as recorder:
        recorder.stdout.readline()
        recorder.send_signal(signal.SIGSTOP)
        print(file=recorder.stdin, flush=True)
        recorder.stdout.readline()
        recorder.send_signal(signal.SIGCONT)
        assert "could be taken; a higher -c loses fewer" in recorder.communicate("\n")[1]
