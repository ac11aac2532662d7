"""Compiled and bundled JavaScript shows its own files, names and lines."""
import shutil

import pytest
from support import PROGRAMS, ROOT, jitsight, need, record, report, run

# Where each function starts. Its hot loop is two lines further down, but for the constructor's.
FUNCTIONS = {"declared": 6, "arrow": 12, "singleParameter": 18, "generic": 24, "Machine": 33,
             "method": 37}
LOOP_LINES = {8, 14, 20, 26, 34, 39}

TSC = ("tsc", "--target", "es2020", "--module", "commonjs", "--lib", "es5", "--noCheck",
       "--outDir", "out")
ESBUILD = ("esbuild", "--bundle", "--minify", "--charset=utf8")
BUILDS = {
    "tsc": ((*TSC, "--sourceMap"), "main.js"),
    "tsc-inline": ((*TSC, "--inlineSourceMap", "--newLine", "crlf", "--emitBOM"), "main.js"),
    "esbuild": ((*ESBUILD, "--sourcemap", "--outfile=out/bundle.js"), "bundle.js"),
    "esbuild-module": ((*ESBUILD, "--sourcemap=inline", "--format=esm",
                        "--outfile=out/bundle.mjs"), "bundle.mjs"),
}


@pytest.fixture(scope="module")
def tools():
    need("node")
    result = run(ROOT / "scripts" / "npm-tools", status=None, timeout=600)
    if result.returncode != 0:
        pytest.skip(f"the npm tools are not available: {result.stderr.strip()[-200:]}")
    return f"{result.stdout.strip()}/.bin"


@pytest.fixture
def project(tmp_path):
    return shutil.copytree(PROGRAMS / "typescript", tmp_path / "my project")


def build(tools, project, kind):
    (tool, *flags), script = BUILDS[kind]
    run(f"{tools}/{tool}", *flags, "main.ts", cwd=project)
    return project / "out" / script


def record_script(project, script):
    return record(project, "node", "--no-turbo-inlining", script)


def assert_original_functions(recording, project):
    sources = {(row["function"], row.get("source")) for row in report(recording)["rows"]}
    assert ("driver", f"{project}/main.ts:3") in sources
    for name, line in FUNCTIONS.items():
        assert (name, f"{project}/work.ts:{line}") in sources
    # The callback has no name, and must not get that of its parameter or of its callee.
    assert [name for name, source in sources if source == f"{project}/main.ts:8"] == ["(anonymous)"]


@pytest.mark.parametrize("kind", BUILDS)
def test_original_names_files_and_lines(tools, project, kind):
    recording = record_script(project, build(tools, project, kind))
    shutil.rmtree(project / "out")
    assert_original_functions(recording, project)
    rows = [row for row in report(recording, "--by", "function,line")["rows"]
            if row["function"] in FUNCTIONS]
    loops = {f"{project}/work.ts:{line}" for line in LOOP_LINES}
    in_loops = sum(row["self"] for row in rows if row["line"] in loops)
    assert in_loops > 0.7 * sum(row["self"] for row in rows)


@pytest.mark.parametrize("kind", ["esbuild", "esbuild-module"])
def test_byte_order_mark_before_a_minified_line(tools, project, kind):
    script = build(tools, project, kind)
    script.write_bytes(b"\xef\xbb\xbf" + script.read_bytes())
    assert_original_functions(record_script(project, script), project)


def test_damaged_map_gives_one_warning_and_generated_names(tools, project):
    script = build(tools, project, "esbuild")
    script.with_suffix(".js.map").write_text('{"version": 3, "sour')
    result = jitsight("record", "--", "node", script, cwd=project)
    assert result.stderr.count("bundle.js.map: bad JSON") == 1
    hottest = report(project / "jitsight.data")["rows"][:3]
    assert any(row.get("source") == f"{script}:1" for row in hottest)
