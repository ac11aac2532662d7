"""A function has one name, in every run and in every version of its runtime."""
import json
import re
from collections import Counter

import pytest
from runtime_support import Recorded
from support import (JITSIGHT, PROGRAMS, WORKLOADS, assert_three_to_one, conda_prefix, jitsight,
                     need, record, report, run)
from synthetic import CODE, Jitdump, with_dump

extra = pytest.mark.runtimes


def tool(package, name):
    return conda_prefix(package) / "bin" / name if package else need(name)


@pytest.mark.unsanitized
@pytest.mark.parametrize("jdk", [None, pytest.param("openjdk=8", marks=extra),
                                 pytest.param("openjdk", marks=extra)])
def test_a_jvms_generated_classes_are_the_same_in_the_next_run(tmp_path, jdk):
    run(tool(jdk, "javac"), "-d", tmp_path, PROGRAMS / "Lambdas.java")
    runs = [record(tmp_path, tool(jdk, "java"), "-Xbatch", "Lambdas", *words, name=name)
            for name, words in (("a", []), ("b", ["more"]))]

    def hot(rows, total):
        return [row for row in rows if re.match(r"lambda\$|applyAsLong|invoke$", row["function"])
                and "java.lang.invoke" not in row["source"]
                and total(row) > 10]

    rows = hot(json.loads(jitsight("diff", *runs, "--total", "--json").stdout)["rows"],
               lambda row: (row["a"] or row["b"])["total"])
    assert len(rows) >= 5 and all(row["a"] and row["b"] for row in rows), rows
    jitsight("merge", *runs, "-o", tmp_path / "both")
    merged = hot(report(tmp_path / "both")["rows"], lambda row: row["total"])
    names = Counter(row["function"] for row in merged)
    assert names["applyAsLong"] == 2 and names["invoke"] <= 1, "the lambdas' and the proxy's"
    assert sum(name.startswith("lambda$main$") for name in names) == 2


def test_dotnets_compiled_expressions_match_and_stay_apart(tmp_path):
    def profile(name, method_table, *numbers):
        dump = Jitdump()
        for i, number in enumerate(numbers):
            dump.load(1, f"int32 [A] dynamicClass::lambda_method{number}(Closure /* MT: "
                      f"{method_table:#x} */)[Optimized]", CODE + 64 * i)
        data = with_dump(tmp_path, dump).mapping(0.4, "/libcoreclr.so", start=0x20000, size=4096)
        for i in range(len(numbers)):
            data.sample(2 + i, CODE + 64 * i)
        jitsight("pack", data.write(tmp_path / "perf.data"), "-o", tmp_path / name)
        return tmp_path / name

    jitsight("merge", profile("a", 0x7f01, 1, 2), profile("b", 0x7f02, 1, 2), "-o", tmp_path / "ab")
    assert [row["self"] for row in report(tmp_path / "ab")["rows"]] == [2, 2]
    [row] = json.loads(jitsight("diff", profile("c", 0x7f01, 1), profile("d", 0x7f02, 7),
                                "--json").stdout)["rows"]
    assert row["a"] and row["b"]


def test_another_profilers_folded_lambdas_match(tmp_path):
    for name, address in (("a", 0x7f0001000a00), ("b", 0x7f2201000c00)):
        (tmp_path / name).write_text("".join(
            f"main;P$$Lambda.{address + i:#018x}.run;P.lambda$main${i} 500\n" for i in (0, 1)))
    jitsight("diff", "a", "b", "--total", "--fail-above", "25", cwd=tmp_path)


NODES = [None, pytest.param("nodejs=18", marks=extra), pytest.param("nodejs=24", marks=extra)]
SCRIPT = """function hot(x) {
  for (let i = 0; i < 1e5; i++) x = Math.imul(x, 31) + i ^ x >> 7;
  return x;
}
const text = "ab".repeat(60);
for (let i = 0; i < 1000; i++) hot(i) + /(a|b)*'c/i.test(text);
"""


@pytest.mark.parametrize("extension", ["cjs", "mjs"])
@pytest.mark.parametrize("node", NODES)
@pytest.mark.parametrize("has_dump", [False, True], ids=["read", "dump"])
def test_every_node_gives_paths_lines_and_patterns(tmp_path, node, extension, has_dump):
    script = tmp_path / f"größe #1 100%.{extension}"
    script.write_text(SCRIPT)
    path = record(tmp_path, tool(node, "node"), "--no-turbo-inlining",
                  *["--perf-prof"] * has_dump, script, flags=["--no-runtime-setup"] * has_dump)
    sources = {row["function"]: row.get("source") for row in report(path)["rows"]}
    assert sources["hot"] == f"{script}:1" and "RegExp:(a|b)*'c" in sources
    rows = [row for row in report(path, "--by", "function,line")["rows"]
            if row["function"] == "hot"]
    assert rows[0]["line"] == f"{script}:2"
    assert "Math.imul" in jitsight("annotate", path, "-s", "hot", "--pick", "1").stdout


@extra
def test_java_8_gets_the_agent_where_it_is_not_read(tmp_path):
    run(tool("openjdk=8", "javac"), "-d", tmp_path, WORKLOADS / "Hot.java")
    recorded = Recorded(tmp_path, tool("openjdk=8", "java"), "-XX:CompileCommand=quiet",
                        "-XX:CompileCommand=dontinline,Hot::hot_*", "-cp", tmp_path, "Hot", 1,
                        recorder=("sh", "-c", 'shift; exec "$0" record --stacks fp "$@"', JITSIGHT))
    recorded.assert_no_trace(stderr="Picked up JAVA_TOOL_OPTIONS: .*\n")
    assert_three_to_one(recorded.report(), "total")


@extra
def test_the_newest_erlang_is_named(tmp_path):
    run(tool("erlang", "erlc"), "-o", tmp_path, WORKLOADS / "hot.erl")
    recorded = Recorded(tmp_path, tool("erlang", "erl"), "-noshell", "-pa", tmp_path, "-run", "hot",
                        "main", 1)
    recorded.assert_no_trace()
    assert "no JIT" not in recorded.summary
    assert_three_to_one(recorded.report(), "total")
