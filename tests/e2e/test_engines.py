"""JavaScript engines other than Node's, each the real one."""
import re
import shutil
import tempfile

import pytest
from runtime_support import Recorded
from support import (ROOT, WORKLOADS, assert_three_to_one, compile_c, conda_prefix, count, folded,
                     need, report, run, stack_share)

pytestmark = pytest.mark.runtimes
PAGE = (WORKLOADS / "hot.html").read_text()
# After on-stack replacement, V8 sometimes leaves one function several times slower. Loops this
# short need none.
SHORT_PAGE = PAGE.replace("00000", "00")
OFFLINE = ["--headless", "--disable-gpu", "--disable-background-networking", "--no-first-run",
           "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND", "--dump-dom"]
TYPESCRIPT = """interface Unseen {
  by: 'the engine';
}

function typed(x: number): number {
  for (let i = 0; i < 300000; i++) x = (Math.imul(x, 31) + i) ^ (x >> 7);
  return x;
}
for (let i = 0; i < 500; i++) typed(i);
"""


def engine(name):
    return conda_prefix(name) / "bin" / name


def caches(folder):
    return {"DENO_DIR": str(folder / "cache"), "DENO_NO_UPDATE_CHECK": "1", "DO_NOT_TRACK": "1",
            "BUN_RUNTIME_TRANSPILER_CACHE_PATH": "0"}


def hot_script(folder, seconds=2, page=PAGE):
    """The page's script. Its driver keeps the optimizers from inlining."""
    text = re.search(r"function hot_alpha.*(?=document)", page, re.S)[0]
    script = folder / "hot.js"
    script.write_text(f"{text}(globalThis.console?.log ?? print)(outer_driver({seconds}));\n")
    return script


def top_row(recording, function, by):
    return next(row for row in report(recording, "--by", f"function,{by}")["rows"]
                if row["function"] == function)


def called_by_driver(recording):
    hot = [(stack, n) for stack, n in folded(recording) if "hot_alpha" in stack]
    return stack_share(hot, lambda stack: stack[stack.index("hot_alpha") - 1] == "outer_driver")


def test_deno_shows_inlined_functions_with_their_lines(tmp_path):
    inlinable = SHORT_PAGE.replace("for (let i = 0; i < steps.length; i++) x = steps[i](x)",
                                   "x = hot_beta(hot_alpha(x))")
    script = hot_script(tmp_path, page=inlinable)
    recorded = Recorded(tmp_path, engine("deno"), "run", script, env=caches(tmp_path))
    recorded.assert_no_trace()
    result = recorded.report()
    assert_three_to_one(result)
    assert count(result, "outer_driver") < 0.1 * count(result, "hot_alpha")
    assert called_by_driver(recorded.path) > 0.95
    assert top_row(recorded.path, "hot_alpha", "line")["line"] == f"{script}:2"
    assert top_row(recorded.path, "hot_alpha", "tier")["runtime_tier"] in ("Maglev", "TurboFan")


def test_deno_gives_typescript_its_true_lines_or_none(tmp_path):
    source = tmp_path / "typed.ts"
    source.write_text(TYPESCRIPT)
    command = [engine("deno"), "run", source]
    for _ in ("compiled", "cached"):
        recording = Recorded(tmp_path, *command, env=caches(tmp_path)).path
        assert top_row(recording, "typed", "line")["line"] == f"{source}:6"
        assert top_row(recording, "typed", "tier")["source"] == f"{source}:5"
    recording = Recorded(tmp_path, *command, env={**caches(tmp_path), "DENO_DIR": "unfound"}).path
    assert not re.search(r"typed\.ts:\d", str(top_row(recording, "typed", "line")))


@pytest.mark.parametrize("flags", [[], ["--v8-flags=--jitless"]])
def test_deno_does_not_see_its_switch(flags, tmp_path):
    Recorded(tmp_path, engine("deno"), "eval", *flags, "console.log(Deno.env.get('DENO_V8_FLAGS'))",
             env=caches(tmp_path)).assert_no_trace("undefined\n")


def test_bun_is_named(tmp_path):
    recorded = Recorded(tmp_path, engine("bun"), hot_script(tmp_path), env=caches(tmp_path))
    recorded.assert_no_trace()
    assert_three_to_one(recorded.report())
    assert top_row(recorded.path, "hot_alpha", "tier")["runtime_tier"] == "FTL"
    assert called_by_driver(recorded.path) > 0, "once it has left the interpreter"


def test_buns_children_do_not_get_its_switch(tmp_path):
    script = "Bun.spawnSync(['env'], { env: process.env, stdout: 'inherit' })"
    said = Recorded(tmp_path, engine("bun"), "-e", script, env=caches(tmp_path)).stdout
    assert "DO_NOT_TRACK" in said and "JSC" not in said


@pytest.mark.parametrize("name", ["deno", "bun", "jsc"])
def test_the_advised_switch_gives_names(name, tmp_path):
    command = [need(name) if name == "jsc" else engine(name),
               hot_script(tmp_path, 0.7, SHORT_PAGE if name == "deno" else PAGE)]
    # Bun syncs each record, and on a busy disk it exits before it has written the hot ones.
    (tmp_path / "unsynced.c").write_text("int fsync(int fd) { return 0; }")
    unsynced = compile_c(tmp_path / "unsynced.c", tmp_path / "unsynced.so", "-shared", "-fPIC")
    unaided = ["env", f"LD_PRELOAD={unsynced}", "JITSIGHT_SCRATCH=", *command]
    before = Recorded(tmp_path, *unaided, env=caches(tmp_path)).report()
    assert not count(before, "hot_alpha")
    variable, value = re.search(r"set `(\w+)=(\S+)`", str(before["quality"])).groups()
    assert f"`{variable}={value}`" in (ROOT / "docs" / "runtimes.md").read_text()
    recorded = Recorded(tmp_path, *unaided, env={**caches(tmp_path), variable: value})
    [dump] = [path for path in recorded.leftovers() if path.name.startswith("jit-")]
    dump.unlink()
    result = recorded.report()
    assert_three_to_one(result)
    assert sum(row["function"] == "hot_alpha" for row in result["rows"]) == 1, "tiers must merge"


def test_chromium_is_named_without_its_sandbox(tmp_path):
    page = tmp_path / "hot.html"
    page.write_text(SHORT_PAGE)
    with tempfile.TemporaryDirectory() as short:  # for the path of a socket
        recorded = Recorded(tmp_path, need("chromium"), *OFFLINE, "--no-sandbox",
                            f"--user-data-dir={tmp_path}/profile", f"{page.as_uri()}?2",
                            env={"TMPDIR": short})
    assert recorded.leftovers() == []
    assert_three_to_one(recorded.report("--limit", 0))
    assert called_by_driver(recorded.path) > 0.95
    assert top_row(recorded.path, "hot_alpha", "line")["line"] == f"{page}:9"


@pytest.mark.parametrize("flags", [[], ["--no-sandbox", "--js-flags=--expose-gc"],
                                   ["--", "--no-sandbox"]])
def test_chromiums_flags_stay_as_they_are_otherwise(flags, tmp_path):
    browser = shutil.copy(shutil.which("echo"), tmp_path / "chromium")
    assert Recorded(tmp_path, browser, *flags).stdout == run(browser, *flags).stdout


def test_other_programs_temporary_files_are_their_own(tmp_path):
    (tmp_path / "text").write_text("before")
    Recorded(tmp_path, "sed", "-i", "s/before/after/", tmp_path / "text").assert_no_trace("")
    assert (tmp_path / "text").read_text() == "after"
