"""Reading real Nodes from outside."""
import json
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

from record_support import cpu_seconds, for_cpu_seconds, ordinary_user, running, wait_until
from runtime_support import Recorded
from support import (PROGRAMS, ROOT, WORKLOADS, assert_three_to_one, compile_c, conda_prefix, count,
                     folded, jitsight, need, record, report, run, stack_share)

SOURCES = PROGRAMS / "node"
INSTALLED = "installed"
OTHERS = [*(f"conda-{n}" for n in (18, 20, 22, 24, 25, 26)),
          "18.20.8", "20.0.0", "21.7.3", "22.0.0", "22.24.0", "23.11.1", "24.0.0",
          "24.24.0", "25.9.0", "26.15.1"]
TIERS = {"interpreter": ["--max-opt=0"], "baseline": ["--max-opt=1"],
         "mid": ["--maglev", "--max-opt=2"], "optimized": ["--no-maglev"]}
HOT = "\n".join("" if "setFlags" in line else line
                for line in (WORKLOADS / "hot.js").read_text().splitlines())


def find_node(version):
    if version == INSTALLED:
        return need("node")
    if version.startswith("conda-"):
        return conda_prefix(f"nodejs={version[6:]}") / "bin/node"
    result = run(ROOT / "scripts" / "official-node", version, status=None, timeout=1200)
    if result.returncode != 0:
        pytest.skip(f"Node {version} is not available: {result.stderr.strip()[-200:]}")
    return result.stdout.strip()


@pytest.fixture(params=[INSTALLED, *(pytest.param(v, marks=pytest.mark.runtimes) for v in OTHERS)])
def node(request):
    return find_node(request.param)


def major(node):
    return int(run(node, "-p", "parseInt(process.versions.node)").stdout)


def tier_flags(node, tier):
    has_maglev = "process.config.variables.v8_enable_maglev == 1"
    if tier == "mid" and run(node, "-p", has_maglev).stdout != "true\n":
        pytest.skip("this Node has no Maglev")
    if major(node) < 20:
        return ["--no-opt"] * (tier != "optimized") + ["--no-sparkplug"] * (tier == "interpreter")
    return TIERS[tier]


def stacks_of(recording, *flags):
    """Namesakes have their files in folded stacks."""
    return [(tuple(name.split(" (")[0] for name in stack), n)
            for stack, n in folded(recording, *flags)]


def lines_of(recording, function, column, *flags):
    rows = report(recording, "--by", "function,line", "--limit", 0, *flags)["rows"]
    return Counter({(row["line"] or "").rpartition("/")[2]: row[column] for row in rows
                    if row["function"] == function and row[column]})


def assert_hot_is_whole(recording):
    result = report(recording)
    assert_three_to_one(result, "total")
    assert sum(row["function"] == "hot_alpha" for row in result["rows"]) == 1
    hot = [(stack, n) for stack, n in stacks_of(recording) if "hot_alpha" in stack]
    assert stack_share(hot, lambda stack: stack[0] == "_start" and stack.count("hot_alpha") == 1 and
                       ";(anonymous);outer_driver;hot_alpha" in
                       ";".join(stack)) > 0.95
    lines = lines_of(recording, "hot_alpha", "self")
    assert lines["hot.js:7"] > 0.9 * lines.total(), lines


@pytest.mark.parametrize("way", ["launched", "attached"])
def test_an_ordinary_user_gets_callers_and_lines_with_no_flag(node, way):
    with ordinary_user(65534) as (folder, as_user):
        (folder / "hot.js").write_text(HOT)
        if run(*as_user, "env", node, "-v", status=None).returncode != 0:
            run("cp", "-a", "--reflink=auto", Path(node).parents[1], folder / "prefix")
            node = folder / "prefix/bin/node"
            as_user = ["env", "OPENSSL_CONF=/dev/null", *as_user]
        # After on-stack replacement, newer Nodes sometimes leave one function four times slower.
        command = [node, *["--no-use-osr"] * (major(node) >= 21), "hot.js"]
        if way == "launched":
            run(*as_user, "./jitsight", "record", "-F", 2000, "--", *command, 1, cwd=folder)
        else:
            with running(*as_user, *command, 600, cwd=folder) as program:
                wait_until(lambda: cpu_seconds(program.pid) > 0.4)
                run(*as_user, "./jitsight", "record", "-F", 2000, "-p", program.pid, "--",
                    *for_cpu_seconds(program.pid, 0.4), cwd=folder)
        assert_hot_is_whole(folder / "jitsight.data")


@pytest.mark.parametrize("tier", TIERS)
def test_each_tier_has_lines(node, tier, tmp_path):
    recording = record(tmp_path, node, *tier_flags(node, tier), SOURCES / "lines.js", 0.35,
                       flags=("-F", 4000))
    rows = report(recording, "--by", "function,tier", "--no-native", "--focus", "^spin$")["rows"]
    assert (rows[0]["function"], rows[0]["tier"]) == ("spin", tier)
    calls = lines_of(recording, "twice", "total", "--focus", "^spin$")
    assert set(calls) == {"lines.js:9", "lines.js:10"}
    assert 2 < calls["lines.js:9"] / calls["lines.js:10"] < 4.5
    own = lines_of(recording, "spin", "self", "--no-native")
    if tier == "mid":  # much of its code has no line
        assert own["lines.js:3"] >= own["lines.js:4"] and set(own) <= {
            "", *(f"lines.js:{n}" for n in range(2, 7))}
    else:
        assert 2 < own["lines.js:3"] / own["lines.js:4"] < 4.5, own
        assert own["lines.js:3"] + own["lines.js:4"] > 0.9 * own.total(), own


@pytest.mark.parametrize("tier", ["mid", "optimized"])
def test_an_inlined_function_keeps_its_time_and_its_file(node, tier, tmp_path):
    recording = record(tmp_path, node, *tier_flags(node, tier), SOURCES / "inlined_app.mjs", 0.4,
                       flags=("-F", 4000))
    outer = report(recording, "--no-inline", "--focus", "^driver$")
    whole = report(recording, "--focus", "^driver$")
    assert count(whole, "scramble") > count(outer, "scramble") + 0.2 * whole["samples"]
    lines = lines_of(recording, "scramble", "self")
    assert {line.partition(":")[0] for line in lines} <= {"inlined_lib.mjs", ""}
    assert set(lines_of(recording, "driver", "total", "--focus", "^scramble$")) == {
        "inlined_app.mjs:5"}
    if tier == "optimized":
        assert lines["inlined_lib.mjs:3"] > 0.8 * lines.total(), lines
        assert count(whole, "scramble") > 5 * count(whole, "driver")
    # Its frame then returns to an exit at the end of its code.
    assert set(lines_of(recording, "driver", "total", "--focus", "^linger$")) == {
        "inlined_app.mjs:6"}


def impossible_calls(stacks):
    """In call_graph.js only run_1_a calls run_1_a_first."""
    found = Counter()
    for stack, n in stacks:
        own = [name for name in stack if re.match(r"run_\d|\[(unread|unknown|truncated)\]", name)]
        for caller, callee in zip(["run", *own], own):
            if "[" not in caller + callee and caller != callee.rpartition("_")[0]:
                found[caller, callee] += n
    return found


@pytest.mark.unsanitized
def test_no_name_is_wrong_while_the_collector_moves_and_frees(node, tmp_path):
    result = jitsight("record", "-F", 4000, "-e", "cpu-clock:u", "--", node,
                      "--expose-gc", "--max-semi-space-size=1", "--compact-on-every-full-gc",
                      SOURCES / "call_graph.js", 1.5, cwd=tmp_path)
    assert int(result.stdout) > 30
    recording = tmp_path / "jitsight.data"
    stacks = [(stack, n) for stack, n in stacks_of(recording)
              if any(re.match(r"run_\d", name) for name in stack)]
    total = sum(n for _, n in stacks)
    assert total > 300
    impossible = impossible_calls(stacks)
    assert all(caller.split("_")[:2] in (["run"], callee.split("_")[:2])
               for caller, callee in impossible), "a function of another set"
    assert impossible.total() < 0.02 * total, "only where Maglev does not tell what it inlined"
    places = {"": range(1, 18), "_a": range(2, 14), "_a_first": range(3, 6),
              "_a_second": range(6, 11)}
    for row in report(recording, "--by", "function,line", "--limit", 0)["rows"]:
        if (match := re.fullmatch(r"run_(\d+)(.*)", row["function"])) and row["line"]:
            file, _, line = row["line"].partition(":")
            assert file == f"set_{match[1]}.js" and int(line) in places[match[2]], row


def test_rotations_forget_freed_code_but_not_that_of_a_blocked_thread(node, tmp_path):
    jitsight("record", "--off-cpu", "-F", 2000, "--rotate", "300ms", "--", node, "--expose-gc",
             SOURCES / "short_lived.js", 1.2, cwd=tmp_path)
    files = sorted(tmp_path.iterdir())
    jitsight("merge", *files, "-o", tmp_path / "all.data")
    rows = report(tmp_path / "all.data", "--by", "function,line", "--limit", 0)["rows"]
    jobs = [row for row in rows if row["function"].startswith("job_") and row["line"]]
    assert len(jobs) > 30
    assert all(row["line"] == row["function"] + ".js:1" for row in jobs)
    assert set(lines_of(files[-2], "sleeper", "total")) == {"short_lived.js:8"}


def test_code_caches_and_snapshots_are_accepted_and_have_lines(node, tmp_path):
    (tmp_path / "hot.js").write_text(HOT)
    (tmp_path / "cached.js").write_text("""
        const fs = require('fs'), vm = require('vm'), source = fs.readFileSync('hot.js', 'utf8');
        const cachedData = fs.existsSync('cache') ? fs.readFileSync('cache') : undefined;
        const script = new vm.Script(source, {filename: 'hot.js', cachedData});
        script.runInThisContext();
        fs.writeFileSync('cache', script.createCachedData());
        console.log(script.cachedDataRejected, require('v8').cachedDataVersionTag());""")
    tag = run(node, "--no-opt", "cached.js", 0.01, cwd=tmp_path).stdout.split()[-1]
    said = jitsight("record", "--", node, "--no-opt", "cached.js", 0.3, cwd=tmp_path).stdout
    assert said.split()[-2:] == ["false", tag]
    lines = lines_of(tmp_path / "jitsight.data", "hot_alpha", "self", "--no-native")
    assert lines["hot.js:7"] > 0.9 * lines.total() > 0, lines

    main = "require('v8').startupSnapshot.setDeserializeMainFunction(() => outer_driver(0.3));"
    (tmp_path / "snap.js").write_text(re.sub(r"console.log.*", "outer_driver(0.01);" + main, HOT))
    run(node, "--snapshot-blob", "a.blob", "--build-snapshot", "snap.js", cwd=tmp_path)
    recording = record(tmp_path, node, "--snapshot-blob", "a.blob")
    lines = lines_of(recording, "hot_alpha", "self", "--no-native")
    assert lines["snap.js:7"] > 0.9 * lines.total() > 0, lines


def test_lines_are_counted_as_v8_counts_them(tmp_path):
    """The function throws its own stack trace, which is the truth."""
    source = ("// \u20ac\r\n/* \r \u2028 \u2029 */\n\n(function n\u00e4me\U0001d4b3() {\r\n"
              "for (const end = Date.now() + 300; Date.now() < end; );"
              "return new Error().stack })()")
    script = (f"console.log(require('vm').runInThisContext({json.dumps(source)},"
              "{filename: 'sp\u00e4t.js', lineOffset: 100}))")
    said = jitsight("record", "--", need("node"), "-e", script, cwd=tmp_path).stdout
    name, line = re.search(r"at (\S+) \((\S+):\d+\)", said).groups()
    assert lines_of(tmp_path / "jitsight.data", name, "total").most_common(1)[0][0] == line


def test_functions_that_are_named_or_made_as_the_program_runs(node, tmp_path):
    said = jitsight("record", "-F", 4000, "--", node, "--no-opt", SOURCES / "late_names.js",
                    cwd=tmp_path).stdout
    rows = report(tmp_path / "jitsight.data", "--by", "function,line", "--no-native", "--limit", 0,
                  "--focus", "^spin$")["rows"]
    found = {(row["function"], (row["line"] or "").rpartition("/")[2]) for row in rows}
    expected = [line.split("\t") for line in said.splitlines()]
    assert len(expected) == 8
    for name, line in expected:
        assert (name, f"late_names.js{' > eval' * (name == 'made')}:{line}") in found


def test_a_script_that_was_transformed_in_memory(node, tmp_path):
    """As tsx does it: all on one line, with the map inside."""
    tools = run(ROOT / "scripts" / "npm-tools", timeout=1200).stdout.strip()
    shutil.copy(SOURCES / "lines.js", tmp_path / "lines.ts")
    loader = f"""
        require.extensions['.ts'] = (module, sourcefile) => module._compile(
          require('{tools}/esbuild').transformSync(require('fs').readFileSync(sourcefile, 'utf8'),
            {{sourcefile, sourcemap: 'inline', minify: true, format: 'cjs'}}).code, sourcefile);
        require('./lines.ts')"""
    recording = record(tmp_path, node, "-e", loader, "-", 0.4, flags=("-F", 4000))
    own = lines_of(recording, "spin", "self")
    assert own["lines.ts:3"] > own["lines.ts:4"] > 0.1 * own.total(), own
    assert set(lines_of(recording, "twice", "total", "--focus", "^spin$")) == {
        "lines.ts:9", "lines.ts:10"}


def test_patterns_and_webassembly(node, tmp_path):
    script = f"""
        const pattern = /([a-z]+)\\d+x/, text = 'abcdefghij'.repeat(20);
        for (const end = Date.now() + 200; Date.now() < end; ) pattern.test(text);
        process.argv[2] = 0.4; require('{WORKLOADS}/hot_wasm.js')"""
    result = report(record(tmp_path, node, "-e", script, flags=("-F", 4000)),
                    "--by", "function,tier")
    assert_three_to_one(result)
    assert {row["tier"] for row in result["rows"] if row["function"] == "hot_alpha"} <= {
        "wasm-baseline", "wasm-optimized"}
    assert count(result, r"RegExp:([a-z]+)\d+x") > count(result, "hot_beta") / 4


def test_workers_are_read_and_told_apart(node, tmp_path):
    script = ("for (const n of [1, 2]) new (require('worker_threads').Worker)"
              f"('{SOURCES}/lines.js', {{argv: [0.4]}})")
    recording = record(tmp_path, node, "-e", script)
    rows = report(recording, "--by", "thread", "--focus", "^spin$")["rows"]
    assert {row["thread"] for row in rows[:2]} == {"WorkerThread 1", "WorkerThread 2"}


@pytest.mark.parametrize("depth", [0, 200])
def test_a_wait_below_large_locals_has_its_callers(node, depth, tmp_path):
    script = ("(function gitRev(n) { n ? gitRev(n - 1) : require('child_process')"
              f".execSync('sleep 1') }})({depth})")
    recording = record(tmp_path, node, "-e", script, flags=["--off-cpu"])
    waits = [(stack, n) for stack, n in stacks_of(recording) if "uv__io_poll" in stack]
    assert sum(n for stack, n in waits if "gitRev" in stack and stack[0] == "_start") > 600


def test_a_cut_stack_does_not_end_in_an_unread_frame(node, tmp_path):
    """The padding differs from call to call, so that the cut falls anywhere in a frame."""
    script = """
        function spin(...padding) { for (let i = 0; i < 1e4; i++); }
        (function dive(n) {
          if (n) return dive(n - 1);
          for (let i = 0, end = process.cpuUsage().user + 2e5; process.cpuUsage().user < end; i++)
            spin(...Array(i % 16));
        })(1000)"""
    recording = record(tmp_path, node, *tier_flags(node, "interpreter"), "-e", script)
    cut = [(stack, n) for stack, n in stacks_of(recording) if "spin" in stack]
    assert stack_share(cut, lambda stack: stack[:2] == ("[truncated]", "dive")) > 0.9


@pytest.mark.parametrize("flags", [
    ["--perf-prof"], ["--perf-basic-prof"], ["--perf-prof", "--interpreted-frames-native-stack"],
], ids=" ".join)
def test_a_users_own_switch_gives_nothing_twice(flags, tmp_path):
    (tmp_path / "hot.js").write_text(HOT)
    recorded = Recorded(tmp_path, need("node"), *flags, tmp_path / "hot.js", 0.6)
    for path in recorded.leftovers():
        path.unlink()
    assert_hot_is_whole(recorded.path)
    functions = json.loads(jitsight("tiers", recorded.path, "--json").stdout)["functions"]
    assert all(tier["compilations"] == 1 for function in functions for tier in function["tiers"]
               if function["function"].startswith("hot_") and tier["tier"] == "baseline")


@pytest.mark.unsanitized
def test_a_stripped_node(tmp_path):
    run(need("strip"), "-o", tmp_path / "node", need("node"))
    (tmp_path / "hot.js").write_text(HOT)
    recording = record(tmp_path, "./node", "--max-opt=0", "hot.js", 0.6)
    (tmp_path / "node").unlink()
    assert_three_to_one(report(recording), "total")
    own = {row["function"]: row["self"] for row in report(recording, "--no-native")["rows"]}
    assert own.get("outer_driver", 0) < 0.02 * own["hot_alpha"], own
    assert all(stack.count("hot_alpha") <= 1 for stack, _ in stacks_of(recording))
    lines = lines_of(recording, "hot_alpha", "total")
    assert lines["hot.js:7"] > 0.9 * lines.total(), lines


def test_an_unknown_version_is_refused_by_name(tmp_path):
    (tmp_path / "node.c").write_text("""#include <time.h>
        int major __asm__("_ZN2v88internal7Version6major_E") = 99;
        int minor __asm__("_ZN2v88internal7Version6minor_E") = 1;
        int main(void) { while (clock() < 200000); }""")
    said = jitsight("record", "--", compile_c(tmp_path / "node.c", tmp_path / "node"), cwd=tmp_path)
    text = said.stderr + jitsight("report", cwd=tmp_path).stdout
    assert "V8 99.1 is unknown" in text and "--perf-prof" in text
