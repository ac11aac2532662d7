"""`diff` on real recordings. The toy JIT spins for CPU time, so load does not change its shares."""
import json
from pathlib import Path

import pytest
from support import BUILD, WORKLOADS, compile_c, jitsight, need, perf_record, record

TOY = BUILD / "toy_jit"
RATE = 20000


def diff(a, b, *flags):
    return json.loads(jitsight("diff", a, b, "--json", *flags).stdout)


def flagged(result):
    """Apart from the toy's reading of its clock, which truly costs more on a loaded machine."""
    return {row["function"]: row for row in result["rows"]
            if (row["beyond_noise"] or row["tier_changed"]) and "clock_" not in row["function"]}


def toy(folder, name, *steps, rate=RATE):
    """Leaves out the kernel, whose work truly changes with the machine's load."""
    need("perf")
    flags = ("-k", "1", "-F", rate, "-e", "cpu-clock:u")
    return perf_record(folder, TOY, "dir", ".", *steps, flags=flags, name=name)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Two runs of the same work, and one in which alpha takes a tenth longer at other addresses."""
    if int(Path("/proc/sys/kernel/perf_event_max_sample_rate").read_text()) < RATE:
        pytest.skip(f"the kernel allows fewer than {RATE} samples a second")
    folder = tmp_path_factory.mktemp("runs")

    def one(name, slot, alpha_ms):
        spins = ("spin", slot, alpha_ms, "spin", 1 - slot, 20) * 60
        return toy(folder, name, "load", slot, "alpha", "load", 1 - slot, "beta", *spins)
    return one("first", 0, 20), one("second", 0, 20), one("slower", 1, 22)


def test_the_same_work_flags_nothing(runs):
    assert not flagged(diff(runs[0], runs[1]))
    jitsight("diff", runs[0], runs[1], "--fail-above", "1")


def test_a_tiny_change_is_noise_however_certain(tmp_path):
    for name, tiny in (("a", 1000), ("b", 4000)):
        (tmp_path / name).write_text(f"m;tiny {tiny}\nm;big {1000000 - tiny}\n")
    assert "None of" in jitsight("diff", "a", "b", "--fail-above", "0", cwd=tmp_path).stdout


def test_a_slowdown_of_a_tenth_is_found(runs):
    rows = flagged(diff(runs[0], runs[2]))
    assert set(rows) == {"alpha", "beta"}
    assert 1.4 < rows["alpha"]["change"] < 3.4 and rows["beta"]["change"] < 0


def test_the_gate_fails_only_above_its_limit(runs):
    failed = jitsight("diff", runs[0], runs[2], "--fail-above", "1", status=1)
    assert "alpha grew by" in failed.stderr and "more" in failed.stdout
    jitsight("diff", runs[0], runs[2], "--fail-above", "5")


@pytest.mark.parametrize("scale, status", [(1, 0), (100, 1)])
def test_the_gate_lets_noise_pass_however_large(tmp_path, scale, status):
    for name, alpha in (("a", 5), ("b", 8)):
        (tmp_path / name).write_text(f"m;alpha {alpha * scale}\nm;beta {(10 - alpha) * scale}\n")
    jitsight("diff", "a", "b", "--fail-above", "10", cwd=tmp_path, status=status)


def test_absolute_blames_no_function_for_the_gain_of_another(tmp_path):
    a, b = (toy(tmp_path, str(ms), "load", 0, "alpha", "load", 1, "beta", "spin", 0, ms,
                "spin", 1, 100, rate=4000) for ms in (300, 50))
    assert flagged(diff(a, b))["beta"]["change"] > 20
    jitsight("diff", a, b, "--fail-above", "20")
    jitsight("diff", a, b, "--fail-above", "20", "--absolute")
    assert -80 < flagged(diff(a, b, "--absolute"))["alpha"]["change"] < -45
    table = jitsight("diff", a, b, "--absolute").stdout.splitlines()
    change, _, before, after = next(row for row in table if "alpha" in row).split()[:4]
    assert abs(float(after[:-1]) - float(before[:-1]) - float(change)) < 0.2


def test_a_change_of_tier_is_told(tmp_path):
    a, b = (toy(tmp_path, word, "tier", tier, word, "load", 0, "\x1b[31mf", "spin", 0, 100,
                rate=2000)
            for tier, word in ((4, "Fast"), (2, "Slow")))
    row = flagged(diff(a, b))["\x1b[31mf"]
    assert row["tier_changed"] and (row["a"]["tier"], row["b"]["tier"]) == ("optimized", "baseline")
    text = jitsight("diff", a, b).stdout
    assert "optimized -> baseline" in text and "\x1b" not in text


SCRIPT = """
const spin = [
  function () { let x = 1; for (let i = 0; i < 3e7; i++) x = (x * 31 + i) & 65535; return x; },
  function () { let x = 1; for (let i = 0; i < 3e7; i++) x = (x * 37 + i) & 65535; return x; },
];
for (const f of spin) f();
"""


def test_anonymous_functions_moved_in_another_checkout(tmp_path):
    need("node")
    recordings = []
    for name, preamble in (("one", ""), ("deep/two", "// a new line\n")):
        folder = tmp_path / name
        folder.mkdir(parents=True)
        (folder / "app.js").write_text(preamble + SCRIPT)
        recordings.append(record(folder, "node", "app.js"))
    pairs = {tuple(row[side] and row[side]["source"].split("/")[-1] for side in "ab")
             for row in diff(*recordings)["rows"] if "app.js" in (row["source"] or "")}
    assert {("app.js:3", "app.js:4"), ("app.js:4", "app.js:5")} <= pairs
    for row in diff(recordings[0], recordings[0])["rows"]:
        assert row["a"] == row["b"] and row["change"] == 0


def test_a_binary_rebuilt_elsewhere_under_another_name(tmp_path):
    recordings = []
    for name, flag in (("old", "-pie"), ("new", "-no-pie")):
        folder = tmp_path / name
        folder.mkdir()
        (folder / "deep.c").write_text("\n" * len(flag) + (WORKLOADS / "deep.c").read_text())
        recordings.append(record(folder, compile_c(folder / "deep.c", folder / name, flag), "0.2"))
    rows = [row for row in diff(*recordings, "--total")["rows"] if "deep.c" in (row["source"] or "")
            and max(row[side]["total"] if row[side] else 0 for side in "ab") >= 30]
    assert rows and all(row["a"] and row["b"] for row in rows)


def test_wrong_calls(tmp_path):
    a = toy(tmp_path, "a", "load", 0, "f", "spin", 0, 20, rate=2000)
    assert "two profiles" in jitsight("diff", a, status=2).stderr
    assert "missing" in jitsight("diff", a, tmp_path / "missing", status=1).stderr
    assert "no samples" in jitsight("diff", a, a, "--focus", "^nothing$", status=1).stderr


def test_a_profile_equals_its_folded_export(tmp_path):
    frames = ["JS:*a;b /app.js:1:5", "JS:*twin /app.js:9:5", "JS:*twin /lib.js:3:5"]
    (tmp_path / "script").write_text("".join(
        f"node 7 1.000000: 1 cpu-clock: 7f000000{i}000 {frame}+0x1 (/tmp/perf-7.map)\n" * 200
        for i, frame in enumerate(frames)))
    jitsight("export", "script", "-o", "a.folded", cwd=tmp_path)
    result = diff(tmp_path / "a.folded", tmp_path / "script")
    assert len(result["rows"]) == 3 and not flagged(result)


@pytest.mark.parametrize("debug", ["-g", "-g0"])
def test_a_compilers_copy_is_the_same_function(tmp_path, debug):
    source = tmp_path / "a.c"
    source.write_text("static __attribute__((noinline)) void work(long n)\n"
                      "{ for (volatile long i = 0; i < n; i++) {} }\n"
                      "int main(void) { work(100000000); }\n")
    programs = [compile_c(source, tmp_path / name, debug, *flags)
                for name, flags in (("plain", ["-O1"]), ("cloned", ["-O3"]))]
    assert b"work.constprop" in programs[1].read_bytes()
    recordings = [record(tmp_path, program, name=f"{program.name}.data") for program in programs]
    (row,) = [row for row in diff(*recordings)["rows"] if row["function"] == "work"]
    assert row["a"]["self"] and row["b"]["self"]
