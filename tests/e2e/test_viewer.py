"""The page in real browsers. Its numbers are read off the screen and compared with the commands'.

Every call on the browser also fails on a script error, a dialog or a network request.
"""
import json
import random
import re
from collections import Counter

import pytest

from browser_support import (FLAME_ROW, assert_table_equals_report, drag_range, number,
                             select_function, url_state, view, whole_list, write_stacks)
from support import BUILD, WORKLOADS, count, folded, jitsight, need, record, report
from synthetic import PID

pytestmark = pytest.mark.unsanitized


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    """A real recording of Node, and its page."""
    recording = record(tmp_path_factory.mktemp("node"), need("node"), WORKLOADS / "hot.js", 1.5)
    return recording, view(recording)


def test_table_and_dragged_range_equal_report(browser, node):
    recording, page = node
    browser.open(page, "#native")
    whole = report(recording)
    assert_table_equals_report(browser, whole)
    part = report(recording, "--time", drag_range(browser, 0.2, 0.7))
    assert 0 < part["samples"] < whole["samples"]
    assert_table_equals_report(browser, part)

    browser.reload()
    assert number(browser.text("#selection")) == part["samples"]
    browser.call("goBack")
    assert "range" not in url_state(browser)
    assert number(browser.text("#selection")) == whole["samples"]


def test_keys_choose_range_and_thread(browser, node):
    recording, page = node
    browser.open(page)
    browser.press("0", *["ArrowRight"] * 3, *["Shift+ArrowRight"] * 4, "ArrowDown")
    busiest = report(recording, "--by", "thread")["rows"][0]["tid"]
    expected = report(recording, "--time", url_state(browser)["range"], "--thread", busiest,
                      "--no-native")
    assert_table_equals_report(browser, expected)


def test_flame_graph_zooms_and_inverts(browser, node):
    recording, page = node
    whole = report(recording, "--no-native")
    browser.open(page)
    browser.press("End")
    paths = [n for stack, n in folded(recording) if "hot_alpha" in stack]
    name, amount = browser.text("#flame-status").split(": ")
    assert name == "hot_alpha" and 0.9 * sum(paths) <= number(amount) <= sum(paths)

    browser.press("Home", "i")
    left, right = (browser.point("#flame", across, 1.5 * FLAME_ROW) for across in (0.03, 0.97))

    def tooltip_at(point):
        browser.call("mouse.move", *point)
        return browser.evaluate("document.querySelector('#tooltip:not([hidden]) b')?.textContent")

    assert tooltip_at(left) == "hot_alpha" != tooltip_at(right)
    browser.call("mouse.click", *left)
    assert tooltip_at(right) == "hot_alpha"
    assert number(browser.text("#flame-status")) == count(whole, "hot_alpha")
    browser.reload()
    assert tooltip_at(left) == tooltip_at(right) == "hot_alpha"
    browser.press("Backspace", "ArrowDown", "ArrowRight")
    assert tooltip_at(left) == "hot_alpha" != tooltip_at(right)
    assert number(browser.text("#flame-status").split(": ")[-1]) == whole["rows"][1]["self"]


def test_search_counts_as_focus_does(browser, node):
    recording, page = node
    browser.open(page, "#view=functions")
    browser.call("fill", "#search", "/^hot_(alpha|beta)$/")
    share = report(recording, "--focus", "^hot_(alpha|beta)$")["samples"] / report(
        recording)["samples"]
    functions, shown = browser.text("#matches").split(", ")
    assert functions == "2 functions" and float(shown[:-1]) == pytest.approx(100 * share, abs=0.1)
    assert [row[4] for row in whole_list(browser, "#table")] == ["hot_alpha", "hot_beta"]
    browser.call("click", "#table-head .name")
    browser.call("click", "#table-head .name")
    assert [row[4] for row in whole_list(browser, "#table")] == ["hot_beta", "hot_alpha"]
    browser.call("fill", "#search", "/(/")
    assert browser.text("#table") == "No function matches."


def test_source_assembly_and_heatmap_follow_the_range(browser, node):
    recording, page = node
    browser.open(page, "#native")
    time = drag_range(browser, 0.55, 0.9)
    select_function(browser, "hot_alpha")
    browser.press("Enter")
    expected = json.loads(
        jitsight("annotate", recording, "-s", "hot_alpha", "--time", time, "--json").stdout
    )
    hot = [row for row in expected["compilations"][0]["instructions"] if row["self"]]
    assert hot and "optimized (TurboFan)" in browser.text("#assembly-head option")
    assert [
        (number(row[0]), row[2], row[3]) for row in whole_list(browser, "#assembly") if row[0]
    ] == [(row["self"], f"+{row['offset']:x}", row["text"]) for row in hot]

    text = (WORKLOADS / "hot.js").read_text().splitlines()
    lines = [(row["self"], text[row["line"] - 1]) for row in expected["lines"] if row["self"]]
    assert lines == [(number(row[0]), row[3]) for row in whole_list(browser, "#source") if row[0]]
    row = next(i for i, row in enumerate(browser.rows("#source .row")) if "Math.imul" in row[3])
    browser.call("mouse.click", *browser.point(f"#source-{row}", 0.3, 12))
    assert any("imul" in row[3] for row in browser.rows("#assembly .marked"))

    heat = json.loads(jitsight("heatmap", recording, "--time", time, "--json").stdout)
    browser.press("4")
    assert browser.text("#heat-controls option").endswith(f": {heat['total']:,} samples")
    assert f"in {heat['working_set'][0]['p90']} cache line" in browser.text("#heat-status")
    peak = max(bucket["weight"] for bucket in heat["buckets"])
    shown = float(browser.text("#heat-scale").split("%")[1])
    assert shown == pytest.approx(100 * peak / heat["weight"], abs=0.051)


def test_an_interpreted_function_has_the_samples_of_each_line(browser, tmp_path):
    recording = record(tmp_path, "/usr/bin/python3", WORKLOADS / "hot.py", 0.3)
    browser.open(view(recording))
    select_function(browser, "hot_alpha")
    browser.press("Enter")
    expected = json.loads(
        jitsight("annotate", recording, "-s", "hot_alpha", "--no-native", "--json").stdout
    )
    text = (WORKLOADS / "hot.py").read_text().splitlines()
    lines = [(row["self"], text[row["line"] - 1]) for row in expected["lines"] if row["self"]]
    shown = [(number(row[0]), row[3]) for row in whole_list(browser, "#source") if row[0]]
    assert lines and shown == lines


def test_no_source(browser, node):
    browser.open(view(node[0], "--no-source", name="bare.html"), "#view=code")
    assert "--no-source" in browser.text("#source-head")
    rows = whole_list(browser, "#source")
    assert any(row[0] for row in rows) and not any(row[3] for row in rows)
    assert "imul" in browser.text("#assembly")


def test_the_policy_forbids_requests(browser, node):
    browser.open(node[1])
    with pytest.raises(AssertionError, match="Content.Security.Policy"):
        browser.evaluate(
            "fetch('data:,local').catch(() => new Promise((on) => setTimeout(on, 200)))"
        )


def test_awkward_names_stay_text_and_markers_select(browser, tmp_path):
    recording = record(
        tmp_path,
        BUILD / "toy_jit",
        "hostile",
        30,
        "load",
        0,
        "</script>",
        "span",
        "<b>span</b>",
        0,
        80,
        "place",
        1,
        "spin",
        1,
        50,
    )
    browser.open(view(recording), "#view=functions&native")
    names = [row[4] for row in whole_list(browser, "#table")]
    image = "</script><img src=x onerror=\"alert('a&b')\">"
    assert {
        image,
        "</script>",
        "fill<[u8; 32]>",
        "=cmd|' /C calc'!A0,\"quoted\"",
        r"escape \x1b[31mred\x1b]0;title\x07",
        r"two\x0alines",
        "bad utf8 \ufffd\ufffd( and good €",
    } <= set(names)
    select_function(browser, image)
    browser.press(*"1345")
    assert browser.evaluate("document.querySelectorAll('img').length") == 0
    fault = report(recording)["quality"]["name_faults"][0]
    assert fault["cause"] in browser.text("#view-quality")
    assert fault["remedy"] in browser.text("#view-quality")

    browser.press("0", "m")
    marked = report(recording, "--marker", "<b>span</b>")["samples"]
    assert number(browser.text("#selection")) == pytest.approx(marked, abs=1)
    browser.press("Enter")
    browser.call("mouse.move", *browser.point("#timeline", 0.5, 84))
    assert re.search("^<b>span</b>.*ms = 80", browser.text("#tooltip"))


def test_random_recursive_stacks_with_uneven_periods(browser, tmp_path):
    chance = random.Random(6)
    names = [f"f{i}" for i in range(9)]
    stacks = [
        (chance.choices(names, k=chance.randint(1, 12)), chance.randint(1, 10**10), PID)
        for _ in range(1500)
    ]
    recording = write_stacks(tmp_path, names, stacks)
    browser.open(view(recording), "#range=0.2,1.1")
    assert_table_equals_report(browser, report(recording, "--time", "0.2,1.1"))
    select_function(browser, "f3")
    calls = Counter(call for stack, _, _ in stacks[200:1100] for call in set(zip(stack, stack[1:])))
    for section, side in (("callers", 0), ("callees", 1)):
        shown = {row[0]: number(row[1]) for row in browser.rows(f"#details .{section} .entry")}
        shown.pop("[truncated]", None)
        assert shown == {call[side]: n for call, n in calls.items() if call[1 - side] == "f3"}


def test_differential_flame_graph(browser, tmp_path):
    def profile(folder, counts, first_slot):
        stacks = [(["main", name], 1, PID) for name, n in counts.items() for _ in range(n)]
        return write_stacks(tmp_path / folder, ["main", *counts], stacks, first_slot)

    base = profile("base", {"gone": 200, "faster": 400, "steady": 203, "slower": 197}, 0)
    after = profile("after", {"slower": 600, "steady": 210, "faster": 190}, 20)
    browser.open(view(after, "--base", base), "#inverted=true&theme=light")

    def redness(across):
        red, _, blue, _ = browser.evaluate(
            f"""(() => {{
            const canvas = document.querySelector('#flame canvas');
            const place = [canvas.width * {across}, {FLAME_ROW} + 2, 1, 1];
            return [...canvas.getContext('2d').getImageData(...place).data];
        }})()"""
        )
        return red - blue

    assert redness(0.3) > 60 and abs(redness(0.7)) < 20 and redness(0.9) < -60
    browser.call("click", "#flame-controls ::-p-text(Base)")
    browser.call("mouse.move", *browser.point("#flame", 0.7, 1.5 * FLAME_ROW))
    assert re.search("^gone.*20.0% → 0.0%", browser.text("#tooltip"))

    browser.press("2")
    shown = {row[6]: float(row[1].replace("−", "-")) for row in whole_list(browser, "#table")}
    assert shown.items() >= {"slower": 40.3, "steady": 0.7, "gone": -20, "faster": -21}.items()
    flagged = {row[6] for row in browser.rows("#table .row:has(.change:is(.more, .less))")}
    rows = json.loads(jitsight("diff", base, after, "--json").stdout)["rows"]
    assert flagged == {row["function"] for row in rows if row["beyond_noise"]}


def test_input_without_times(browser, tmp_path):
    recording = tmp_path / "stacks.folded"
    recording.write_text("main;parse;read 5000000000\nmain;parse 30\nmain;emit 70\n")
    browser.open(view(recording), "#range=0.1,0.2")
    assert_table_equals_report(browser, report(recording))
    browser.press("0", "ArrowRight")
    assert browser.text("#selection") == "5,000,000,100 samples"
    visit_everything(browser)


def visit_everything(browser):
    browser.press(
        "0",
        "ArrowDown",
        "m",
        "1",
        "End",
        "Enter",
        "ArrowUp",
        "ArrowRight",
        "f",
        "End",
        "i",
        "End",
        "2",
        "End",
        "3",
        "ArrowDown",
        "4",
        "ArrowRight",
        "5",
        "6",
        "ArrowDown",
        "p",
        "n",
        "t",
    )


EXTREMES = {
    "no samples": [],
    "one sample": [(["a"], 1, PID)],
    "1,000 threads": [(["a", "b"], 1, PID + i) for i in range(1000)],
    "5,000 deep": [(["a"] * depth + ["b"], 1, PID) for depth in (5000, 5000, 4990)],
}


@pytest.mark.parametrize("case", EXTREMES)
def test_extremes(browser, tmp_path, case):
    recording = write_stacks(tmp_path, "ab", EXTREMES[case])
    page = view(recording)
    browser.open(page, "#range=x&zoom=9,9&func=77&threads=5000&view=none&sort=toString&area=9")
    assert number(browser.text("#selection")) == len(EXTREMES[case])
    if EXTREMES[case]:
        browser.press("End")
        assert browser.text("#flame-status").startswith(EXTREMES[case][0][0][-1] + ": ")
        assert_table_equals_report(browser, report(recording))
    else:
        assert browser.text("#verdict") == "No samples"
    visit_everything(browser)


def test_java_methods_show_their_class_and_are_found_by_it(browser, tmp_path):
    methods = ["int org.app.Table.put(java.lang.String)", "void org.app.Queue.put(org.app.Table)"]
    text = tmp_path / "script.txt"
    text.write_text(
        "java 7 1.000000: 1 cpu-clock: 1000 JVM_Sleep+0x1 (/jdk/libjvm.so)\n"
        + "".join(
            f"java 7 1.100000: 1 cpu-clock: 7f000000{i}000 {method}+0x1 (/tmp/perf-7.map)\n"
            for i, method in enumerate(methods)
        )
    )
    browser.open(view(text), "#view=functions")
    browser.call("fill", "#search", "app.Table")
    (row,) = whole_list(browser, "#table")
    assert (row[4], row[-1]) == ("Table.put", "Table.put(String)")
    assert browser.text("#details h2") == "Table.put"
    browser.call("click", "#details .close")
    assert {"Table.put", "Queue.put"} <= {row[0] for row in browser.rows("#details .entry")}
