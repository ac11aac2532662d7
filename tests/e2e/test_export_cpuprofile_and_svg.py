"""`export -f cpuprofile` and `-f svg`, in the programs that show them."""
import json
import os
from collections import Counter
from xml.etree import ElementTree

import pytest

from browser_support import open_browser
from consumers import CONSUMERS, install_consumers, speedscope
from foreign import Pprof, builtin, cpuprofile, node
from support import ROOT, WORKLOADS, folded, jitsight, need, record, report, run

SVG = "{http://www.w3.org/2000/svg}"
HOSTILE = "</text><script>alert(1)</script>&amp;'\"]]>\x1b\ufffe"


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    return record(tmp_path_factory.mktemp("hot"), need("node"), WORKLOADS / "hot.js", "0.7")


def exported(path, ending, *flags):
    out = path.with_name("out" + ending)
    jitsight("export", path, "-o", out, *flags)
    return out


def assert_same_shares(weights, recording):
    rows = [row for row in report(recording)["rows"] if row["function"].startswith("hot_")]
    assert len(rows) == 2
    for row in rows:
        share = 100 * weights[row["function"]] / sum(weights.values())
        assert share == pytest.approx(row["self_percent"], abs=1)


@pytest.mark.unsanitized
def test_devtools_reads_the_cpuprofile(recording):
    tools = run(ROOT / "scripts" / "npm-tools", status=None, timeout=600)
    if tools.returncode:
        pytest.skip("the npm tools are not available")
    seen = json.loads(run("node", CONSUMERS / "devtools_counts.js", need("chromium"),
                          exported(recording, ".cpuprofile"),
                          env={**os.environ, "NODE_PATH": tools.stdout.strip()}).stdout)
    assert seen["hits"] == report(recording)["samples"]
    assert_same_shares({name: one["ms"] for name, one in seen["functions"].items()}, recording)
    alpha = seen["functions"]["hot_alpha"]
    assert (alpha["url"], alpha["line"]) == (str(WORKLOADS / "hot.js"), 5)


@pytest.mark.unsanitized
def test_speedscope_reads_the_cpuprofile(recording):
    profile, = speedscope(install_consumers(), exported(recording, ".cpuprofile"))
    weights = Counter()
    for frame in profile["frames"]:
        weights[frame["name"]] += frame["self"]
    assert_same_shares(weights, recording)


def test_a_cpuprofile_has_each_thread_its_counts_and_its_lines(tmp_path):
    profile = Pprof("samples/count", "cpu/nanoseconds")
    work = profile.location("work", file="/a.js")
    profile.sample([work], 3, 3_000_000, thread="one", pid=1, tid=2)
    profile.sample([work], 1, 9_000_000, thread="two", pid=1, tid=3)
    (tmp_path / "in").write_bytes(profile.data())
    written = json.loads(exported(tmp_path / "in", ".cpuprofile").read_text())
    assert [(one["callFrame"]["functionName"], one.get("positionTicks"))
            for one in written["nodes"]] == [
        ("(root)", None), ("one (pid 1, tid 2)", None), ("work", [{"line": 7, "ticks": 3}]),
        ("two (pid 1, tid 3)", None), ("work", [{"line": 7, "ticks": 1}])]
    assert (written["samples"], written["timeDeltas"], written["endTime"]) == (
        [3, 3, 3, 5], [0, 1000, 1000, 1000], 12000)


def test_huge_counts_make_a_cpuprofile_of_bounded_size(tmp_path):
    (tmp_path / "in").write_text(f"a;b {3 << 40}\na;c {1 << 40}\n")
    stacks = dict(folded(exported(tmp_path / "in", ".cpuprofile")))
    assert stacks["a", "b"] / stacks["a", "c"] == pytest.approx(3, rel=0.01)
    assert (tmp_path / "out.cpuprofile").stat().st_size < 40e6


def test_boxes_are_as_wide_as_their_shares_and_stand_on_their_callers(tmp_path):
    (tmp_path / "in").write_text("a;b;c 20\na;b 30\na;d 25\ne 25\n")
    boxes = {}
    for group in ElementTree.parse(exported(tmp_path / "in", ".svg")).iter(SVG + "g"):
        boxes[group.find(SVG + "text").text] = [
            float(group.find(SVG + "rect").get(key)) for key in ("x", "width", "y")]
    left, floor, whole = boxes["a"][0], boxes["a"][2], boxes["a"][1] + boxes["e"][1]
    assert {name: (round(100 * (x - left) / whole), round(100 * width / whole), (floor - y) / 17)
            for name, (x, width, y) in boxes.items()} == {
        "a": (0, 75, 0), "b": (0, 50, 1), "c": (0, 20, 2), "d": (50, 25, 1), "e": (75, 25, 0)}


@pytest.mark.unsanitized
def test_a_browser_shows_names_as_text_within_their_boxes(tmp_path):
    names = [HOSTILE, "wide" * 100, "short"]
    nodes = [builtin(1, "(root)", 2, 3, 4), *(node(n, name) for n, name in enumerate(names, 2))]
    (tmp_path / "in").write_text(json.dumps(cpuprofile(nodes, [2, 2, 2, 3, 3, 4])))
    with open_browser() as browser:
        browser.call("goto", exported(tmp_path / "in", ".svg").as_uri())
        assert browser.evaluate("document.querySelectorAll('script, parsererror').length") == 0
        labels = browser.evaluate("""[...document.querySelectorAll('g text')].map((text) =>
            [text.textContent, text.getBBox().width <= text.previousSibling.getBBox().width])""")
    assert labels[0][0].startswith("</text><script>") and labels[1][0].endswith("…")
    assert [fits for _, fits in labels] == [True] * 3
