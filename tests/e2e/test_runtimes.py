"""A plain `record` names the functions of every runtime, and leaves no trace."""
import os
import shutil
from pathlib import Path

import pytest
from runtime_support import Recorded
from support import (WORKLOADS, assert_three_to_one, conda_prefix, count, folded, need, run,
                     stack_share)

SECONDS = os.environ.get("JITSIGHT_WORKLOAD_SECONDS", "1")
PHP_JIT = ["-d", "opcache.enable_cli=1", "-d", "opcache.jit_buffer_size=16M"]
extra = pytest.mark.runtimes


def conda(package, program):
    return conda_prefix(package) / program


def python():
    return conda("python=3.14", "bin/python3")


def ruby():
    return conda("ruby", "bin/ruby")


def java(folder):
    run(need("javac"), "-d", folder, WORKLOADS / "Hot.java")
    return [need("java"), "-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,Hot::hot_*",
            "-cp", folder, "Hot"]


def dotnet(folder):
    program = conda("dotnet-sdk", "lib/dotnet/dotnet")
    for name in ("Hot.cs", "Hot.csproj"):
        shutil.copy(WORKLOADS / name, folder)
    run(program, "build", "-c", "Release", "-o", "out", "--disable-build-servers", cwd=folder,
        env={**os.environ, "DOTNET_CLI_TELEMETRY_OPTOUT": "1", "DOTNET_CLI_HOME": str(folder)})
    return [program, folder / "out" / "Hot.dll"]


def mono(folder):
    run(conda("mono", "bin/mcs"), f"-out:{folder}/Hot.exe", WORKLOADS / "Hot.cs")
    return [conda("mono", "bin/mono"), folder / "Hot.exe"]


def erlang(folder):
    run(need("erlc"), "-o", folder, WORKLOADS / "hot.erl")
    return [need("erl"), "-noshell", "-pa", folder, "-run", "hot", "main"]


def php(mode):
    return lambda _: [need("php"), *PHP_JIT, "-d", f"opcache.jit={mode}", WORKLOADS / "hot.php"]


# How to get each workload's command, given a folder to build in.
COMMANDS = {
    "node": lambda _: [need("node"), WORKLOADS / "hot.js"],
    "wasm": lambda _: [need("node"), WORKLOADS / "hot_wasm.js"],
    "java": java,
    "python": lambda _: [python(), WORKLOADS / "hot.py"],
    # After on-stack replacement, Node 24 sometimes leaves one function four times slower.
    "node24": lambda _: [conda("nodejs=24", "bin/node"), "--no-use-osr", WORKLOADS / "hot.js"],
    "wasm24": lambda _: [conda("nodejs=24", "bin/node"), WORKLOADS / "hot_wasm.js"],
    "dotnet": dotnet,
    "mono": mono,
    "ruby": lambda _: [ruby(), "--yjit", WORKLOADS / "hot.rb"],
    "php": php("function"),
    "php-tracing": php("tracing"),
    "erlang": erlang,
    "julia": lambda _: [conda("julia", "bin/julia"), WORKLOADS / "hot.jl"],
}
# Where a runtime's frames need more than tables and frame pointers to be found.
CALLERS = {
    "php": ["php_execute_script", "zend_execute"],
    "php-tracing": ["php_execute_script", "zend_execute"],
    "erlang": ["normal_exit", "outer_driver"],
}
ALWAYS = ("node", "wasm", "java", "python")


@pytest.mark.parametrize(
    "runtime", [name if name in ALWAYS else pytest.param(name, marks=extra) for name in COMMANDS])
def test_workload_is_named(runtime, tmp_path):
    recorded = Recorded(tmp_path, *COMMANDS[runtime](tmp_path), SECONDS)
    recorded.assert_no_trace()
    result = recorded.report()
    assert_three_to_one(result, "total")
    assert sum(row["function"] == "hot_alpha" for row in result["rows"]) == 1, "tiers must merge"
    generated = [row for row in result["rows"] if row["library"] in ("[jit]", "[unknown]")]
    unnamed = sum(row["self"] for row in generated
                  if row["function"].startswith(("[", "0x")) and row["function"] != "[unsampled]")
    assert unnamed <= 0.01 * count(result, "hot_alpha", "total"), generated[:8]
    quality = result["quality"]
    hot = [(stack, n) for stack, n in folded(recorded.path) if "hot_alpha" in stack]
    callers = CALLERS.get(runtime, [])
    assert stack_share(hot, lambda stack: stack[0] != "[truncated]" and callers == [
        name for name in stack if name in callers]) > 0.95, hot[:4]
    print(f"{runtime}: named {quality['named'] / result['samples']:.1%}, "
          f"whole stacks {quality['whole_stacks'] / result['samples']:.1%}")


@pytest.mark.parametrize("flag, tier", [("--no-wasm-tier-up", "wasm-baseline"),
                                        ("--no-liftoff", "wasm-optimized")])
def test_wasm_tiers_stay_apart(flag, tier, tmp_path):
    recorded = Recorded(tmp_path, need("node"), "--no-wasm-dynamic-tiering", flag,
                        WORKLOADS / "hot_wasm.js", 0.2)
    rows = recorded.report("--by", "function,tier")["rows"]
    assert {row["tier"] for row in rows if row["function"] == "hot_alpha"} == {tier}


@pytest.mark.parametrize("command, env", [
    pytest.param(lambda: [python(), "-X", "perf", "-c", "print(1)"], {}, id="python"),
    pytest.param(lambda: [ruby(), "-e", "def f() = 1; 99.times { f }"], {"RUBYOPT": "--yjit-perf"},
                 id="ruby", marks=extra),
    pytest.param(lambda: [need("erl"), "-noshell", "-s", "init", "stop"],
                 {"ERL_FLAGS": "+JPperf map"}, id="erlang", marks=extra),
])
def test_a_map_that_the_user_asked_for_stays(command, env, tmp_path):
    recorded = Recorded(tmp_path, *command(), env=env)
    assert recorded.leftovers() == [Path(f"/tmp/perf-{recorded.pid}.map")]
    recorded.leftovers()[0].unlink()


@extra
@pytest.mark.parametrize("place", ["php.ini", "scanned"])
def test_a_map_that_phps_settings_ask_for_stays(place, tmp_path):
    (tmp_path / "php.ini").write_text("opcache.jit_debug=16\n")
    env = {"PHPRC": str(tmp_path)} if place == "php.ini" else {"PHP_INI_SCAN_DIR": f":{tmp_path}"}
    recorded = Recorded(tmp_path, *php("function")(tmp_path), 0.1, env=env)
    assert recorded.leftovers() == [Path(f"/tmp/perf-{recorded.pid}.map")]
    assert "hot_alpha" in recorded.leftovers()[0].read_text()
    recorded.leftovers()[0].unlink()
