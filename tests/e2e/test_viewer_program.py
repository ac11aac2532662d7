"""The page as an application's developer uses it, 1280 pixels wide, in real browsers."""
import random
import re

import pytest

from browser_support import (FLAME_ROW, assert_table_equals_report, drag_range, number,
                             select_function, url_state, view, whole_list,
                             write_stacks)
from foreign import Pprof
from support import WORKLOADS, jitsight, need, record, report, run
from synthetic import CODE, MS, PAGE_FAULTS, PID, Jitdump, with_dump

pytestmark = pytest.mark.unsanitized

GUTTER, MARGIN, LANE = 190, 12, 15
WORKER = PID + 1

APP = """
function parseAll(text) { for (let i = 0; i < 60; i++) JSON.parse(text); }
function nap() { Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 400); }
parseAll(JSON.stringify(Array.from({ length: 20000 }, (_, id) => ({ id }))));
nap();
"""


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    """Node, which works in its runtime and then waits."""
    folder = tmp_path_factory.mktemp("app")
    (folder / "app.js").write_text(APP)
    recording = record(folder, need("node"), "app.js", flags=["--off-cpu"])
    return recording, view(recording)


def legend(browser):
    return {name: float(share.strip("<%")) for name, share in browser.rows("#legend li")}


def tooltip_at(browser, *point):
    browser.call("mouse.move", *point)
    return browser.evaluate("document.querySelector('#tooltip:not([hidden])')?.innerText ?? ''")


def box_at(browser, across, row):
    return tooltip_at(browser, *browser.point("#flame", across, (row + 0.5) * FLAME_ROW))


def timeline_point(browser, share, down):
    """The place at a share of the whole run."""
    left, y = browser.point("#timeline", 0, down)
    width = browser.evaluate("document.querySelector('#timeline').clientWidth")
    return left + GUTTER + share * (width - GUTTER - MARGIN), y


def has_colour(browser, selector, point, name):
    return browser.evaluate(
        f"""(() => {{
        const canvas = document.querySelector('{selector} canvas');
        const {{ x, y }} = canvas.getBoundingClientRect();
        const pixel = canvas.getContext('2d').getImageData({point[0]} - x, {point[1]} - y, 4, 1);
        const wanted = getComputedStyle(canvas).getPropertyValue('--{name}');
        return Uint8Array.from(pixel.data).toHex().includes(wanted.slice(1));
    }})()"""
    )


def painted_by(browser, *keys, panel="#flame"):
    """The texts on the panel's canvas after the keys."""
    browser.evaluate(
        """(() => {
        const context = document.querySelector('PANEL canvas').getContext('2d');
        const { fillText, reset } = CanvasRenderingContext2D.prototype;
        context.reset = () => { window.painted = []; reset.call(context); };
        context.fillText = (...all) => { painted.push(all[0]); fillText.apply(context, all); };
    })()""".replace("PANEL", panel)
    )
    browser.press(*keys)
    return browser.evaluate("window.painted")


def test_opens_on_the_program_with_one_switch_to_native_frames(browser, app):
    recording, page = app
    browser.open(page)
    assert {row[0] for row in browser.rows("#details .entry")[:2]} == {"parseAll", "nap"}
    assert "nap" in painted_by(browser, "t", "t")
    assert_table_equals_report(browser, report(recording, "--no-native"))
    browser.call("click", "#switches ::-p-text(Native frames)")
    assert_table_equals_report(browser, report(recording))


def test_what_ran_outside_the_program_has_a_page_of_its_own(browser, app):
    browser.open(app[1])
    assert "The program is magnified" in browser.text("#flame-status")
    first = box_at(browser, 0.4, 1)
    browser.call("mouse.click", *browser.point("#flame", 0.95, 1.5 * FLAME_ROW))
    assert box_at(browser, 0.4, 1) != first and "leads back" in browser.text("#flame-status")
    browser.call("mouse.click", *browser.point("#flame", 0.5, 0.5 * FLAME_ROW))
    assert box_at(browser, 0.4, 1) == first


def test_no_native_leaves_those_frames_out_of_the_page(browser, app):
    browser.open(view(app[0], "--no-native", name="program.html"), "#native")
    assert browser.text("#switches") == ""
    assert_table_equals_report(browser, report(app[0], "--no-native"))


def test_the_timeline_is_by_activity_and_selects_one(browser, app):
    recording, page = app
    browser.open(page)
    whole = report(recording)["samples"]
    shown = legend(browser)
    assert {"program", "runtime", "blocked"} <= set(shown)
    for name in ("runtime", "blocked"):
        browser.call("click", f"#legend ::-p-text({name})")
        part = report(recording, "--activity", name, "--no-native")
        assert_table_equals_report(browser, part)
        assert 0 < part["samples"] < whole and legend(browser) == shown


def test_blocked_time_is_no_kernel_work_and_idle_threads_come_last(browser, app):
    recording, page = app
    browser.open(page, "#native")
    main = min(row["tid"] for row in report(recording, "--by", "thread")["rows"])
    first = tooltip_at(browser, *browser.point("#timeline", 0.02, 90))
    assert f"thread {main} " in first and "app.js" in first
    for shading in ("Activity", "Tier"):
        browser.call("click", f"#shading ::-p-text({shading})")
        shares = legend(browser)
        assert shares["blocked"] > 50 and shares["blocked"] > 4 * shares.get("kernel", 0)
        points = [timeline_point(browser, share / 20, 96) for share in range(10, 20)]
        assert any(has_colour(browser, "#timeline", point, "blocked") for point in points)
    browser.press("1", "i")
    assert "blocked" in box_at(browser, 0.2, 1) and "kernel 100" not in box_at(browser, 0.2, 1)
    assert has_colour(browser, "#flame", browser.point("#flame", 0.5, FLAME_ROW + 3), "blocked")
    browser.press("2")
    assert browser.rows("#table .row")[0][5] != "kernel"


@pytest.fixture(scope="module")
def marked(tmp_path_factory):
    """For a second, the first thread runs `first`, in spans six deep; the worker joins at half."""
    folder = tmp_path_factory.mktemp("marked")
    spans = [(1 + 50 * depth, 1000 - 50 * depth, f"depth-{depth}") for depth in range(6)]
    spans += [(400.5, 410.5, "query"), (600.5, 630.5, "query")]
    markers = folder / f"marker-{PID}.txt"
    markers.write_text("".join(f"{int(a * MS)} {int(b * MS)} {name}\n" for a, b, name in spans))
    data = with_dump(folder, Jitdump().load(0.5, "first").load(0.5, "second", CODE + 64))
    data.mapping(0.4, markers, start=0x20000, size=4096).thread(0.6, WORKER)
    for ms in range(1, 1001):
        data.sample(ms + 0.1, CODE, period=MS)
        if ms > 500:
            data.sample(ms + 0.2, CODE + 64, tid=WORKER, period=MS)
    recording = data.write(folder / "perf.data")
    return recording, view(recording)


def test_a_span_six_deep_selects_its_own_thread(browser, marked):
    recording, page = marked
    browser.open(page)
    for depth in (3, 5):
        point = timeline_point(browser, 0.55, 24 + 54 + 20 + (depth + 0.5) * LANE)
        assert tooltip_at(browser, *point).startswith(f"depth-{depth}")
        browser.call("mouse.click", *point)
        assert_table_equals_report(browser, report(recording, "--marker", f"depth-{depth}"))
    browser.reload()
    assert number(browser.text("#selection")) == 499


def test_markers_are_listed_and_found(browser, marked):
    recording, page = marked
    browser.open(page)
    browser.press("6")
    assert [row[0] for row in whole_list(browser, "#marker-names")] == [
        *(f"depth-{depth}" for depth in range(6)), "query"]
    browser.press("1")
    browser.call("fill", "#search", "quer")
    assert browser.text("#hits") == "2 markers"
    browser.press("Enter", "ArrowDown")
    assert whole_list(browser, "#marker-names") == [["query", "2", "40 ms"]]
    assert number(browser.text("#selection")) == report(recording, "--marker", "query")["samples"]
    browser.press("Enter", "ArrowDown")
    assert [row[1] for row in whole_list(browser, "#marker-list")] == ["30 ms", "10 ms"]
    assert number(browser.text("#selection")) == 30


def test_thread_shares_follow_the_range(browser, marked):
    recording, page = marked
    browser.open(page)
    time = drag_range(browser, 0.5, 0.9)
    share = report(recording, "--time", time, "--by", "thread")["rows"][0]["self_percent"]
    assert share < 60
    assert f"{share:.1f}% of the" in tooltip_at(browser, *browser.point("#timeline", 0.02, 90))


def test_the_threads_of_a_pool_keep_their_numbers(browser, tmp_path):
    pool = Pprof("samples/count")
    for n in 7, 12:
        pool.sample([pool.location("work")], 1, thread=f"https-jsse-nio-8443-request-exec-{n}")
    (tmp_path / "pool.pb").write_bytes(pool.data())
    browser.open(view(tmp_path / "pool.pb"))
    names = [text for text in painted_by(browser, "t", panel="#timeline") if "https" in text]
    assert {name.split("…")[1] for name in names} == {"7", "12"}


def test_a_comparison_shows_totals_and_warns_of_unlike_events(browser, tmp_path):
    def profile(folder, grown):
        stacks = [["main", "handler", "parse"]] * grown + [["main", "idle"]] * (1000 - grown)
        names = ["main", "handler", "parse", "idle"]
        return write_stacks(tmp_path / folder, names, [(stack, 1, PID) for stack in stacks])

    after = profile("after", 520)
    browser.open(view(after, "--base", profile("base", 200)), "#view=functions")
    assert [(row[6], row[0], row[1]) for row in whole_list(browser, "#table")][:2] == [
        ("parse", "+32.0", "+32.0"), ("handler", "+32.0", "0.0")]
    assert browser.evaluate("document.querySelector('#unlike').offsetHeight") == 0

    faults = with_dump(tmp_path, Jitdump().load(0.5, "parse"), event=PAGE_FAULTS).sample(1, CODE)
    page = tmp_path / "unlike.html"
    said = jitsight("view", after, "--base", faults.write(tmp_path / "faults.data"), "--no-open",
                    "-o", page).stderr
    browser.open(page)
    assert browser.evaluate("document.querySelector('#unlike').offsetHeight") > 0
    for text in (said, browser.text("#unlike")):
        assert "different things" in text and "page-faults" in text and "cpu-clock" in text


def test_search_finds_files_and_goes_to_the_hit(browser, tmp_path):
    deep = [f"JS:*step{i} /app/main.js:{i + 1}:1" for i in range(60)]
    hot, rare, rarer = (f"JS:*{name} /app/{file}:1:1" for name, file in [
        ("hot", "main.js"), ("needle", "lib/haystack.js"), ("thread", "lib/haystack.js")])
    stacks = [[hot]] * 2000 + [[*deep, rare]] * 2 + [[hot, rarer]]
    recording = write_stacks(tmp_path, [*deep, hot, rare, rarer], [(s, 1, PID) for s in stacks])
    browser.open(view(recording))
    browser.call("fill", "#search", "app")
    assert browser.text("#matches") == "0 functions"
    for query in ("lib/", "haystack"):
        browser.call("fill", "#search", query)
        assert browser.text("#matches").startswith("2 functions")
    assert "needle" in painted_by(browser, "Enter")
    assert "thread" in painted_by(browser, "n")
    browser.press("N", "3")
    assert browser.text("#details h2") == "needle"
    browser.call("fill", "#search", "step7")
    assert browser.text("#details h2") == "step7" and "main.js" in browser.text("#source-head")


def test_search_leads_to_native_frames(browser, app):
    browser.open(app[1])
    browser.call("fill", "#search", "JsonParser")
    assert browser.text("#hits").endswith(" native")
    browser.press("Enter")
    assert "JsonParser" in browser.text("#details h2") and "native" in url_state(browser)


def test_java_source_is_one_method_and_a_long_line_can_be_read(browser, tmp_path):
    lines = (WORKLOADS / "Hot.java").read_text().splitlines()
    lines[4:4] = ["        // Nothing runs here."] * 30
    lines[34] += " //" + " far" * 28 + " END"
    (tmp_path / "Hot.java").write_text("\n".join(lines))
    recording = record(tmp_path, need("java"), "Hot.java", 0.3)
    browser.open(view(recording, "--source", tmp_path))
    browser.call("fill", "#search", "Hot.java")
    assert browser.text("#details h2").startswith("Hot.")
    browser.press("Escape")
    select_function(browser, "Hot.hot_alpha")
    browser.press("Enter")
    shown = [row[3].strip() for row in whole_list(browser, "#source") if len(row) > 3]
    assert (shown[0], shown[-3:]) == (lines[3].strip(), [line.strip() for line in lines[34:37]])
    browser.call("mouse.move", *browser.point("#source", 0.5, 30))
    browser.call("mouse.wheel", {"deltaX": 5000})
    browser.call("waitForFunction", """(() => {
        const list = document.querySelector('#source'), range = new Range();
        const text = [...list.querySelectorAll('.text')].find((t) => /END/.test(t.textContent));
        range.selectNodeContents(text);
        return list.scrollLeft > 0 && text.scrollWidth <= text.clientWidth &&
            range.getBoundingClientRect().right <= list.getBoundingClientRect().right;
    })()""")


def test_tiers_equal_the_reports_in_recursion_and_ties(browser, tmp_path):
    chance = random.Random(19)
    names = [f"JS:{tier}f{i} a.js:{i + 1}:1" for i in range(40) for tier in "~^*"]
    stacks = [(chance.choices(names, k=chance.randint(1, 30)), 1, PID) for _ in range(40)]
    recording = write_stacks(tmp_path, names, stacks)
    browser.open(view(recording), "#view=functions&native")
    assert {row[4]: row[5] for row in whole_list(browser, "#table")} == {
        row["function"]: row["tier"] for row in report(recording)["rows"]}


def test_a_badge_unfolds_its_own_chain_in_place(browser, tmp_path):
    chains = [[f"{side}{i}" for i in range(7)] for side in "ab"]
    stacks = [(["main", *chain], 1, PID) for chain in (chains[0], chains[0], chains[1])]
    browser.open(view(write_stacks(tmp_path, ["main", *sum(chains, [])], stacks)))
    top = next(row for row in range(4) if box_at(browser, 0.3, row).startswith("a0"))

    def below():
        return [box_at(browser, across, top + 1)[:2] for across in (0.3, 0.9)]

    assert below() == ["a6", "b6"]
    for expected in (["a6", "b1"], ["a6", "b6"]):
        browser.call("mouse.click", *browser.point("#flame", 0.965, (top + 0.5) * FLAME_ROW))
        assert below() == expected and box_at(browser, 0.9, top).startswith("b0")


def test_a_flat_inverted_graph_shows_names(browser, tmp_path):
    names = [f"leaf{i}" for i in range(300)]
    stacks = [([name], 1, PID) for i, name in enumerate(names) for _ in range(2 + (i < 5))]
    browser.open(view(write_stacks(tmp_path, names, stacks)))
    first = set(painted_by(browser, "i")) & set(names)
    assert set(names[:5]) <= first and "magnified" in browser.text("#flame-status")
    browser.call("mouse.click", *browser.point("#flame", 0.95, 1.5 * FLAME_ROW))
    second = set(browser.evaluate("window.painted")) & set(names)
    assert len(second) >= 5 and not first & second


EVENTS_APP = """
import threading, time
lock = threading.Lock()
def build():
    return [bytes(100000) for _ in range(500)]
def wait():
    with lock:
        pass
with lock:
    threading.Thread(target=wait).start()
    build()
    time.sleep(0.2)
"""


def test_each_event_can_be_chosen_and_has_its_own_unit(browser, tmp_path):
    units = {"cpu-clock": r"[\d.]+ m?s", "page-faults": r"[\d,]+", "alloc": r"[\d.]+ MB",
             "lock": r"[\d.]+ m?s"}
    (tmp_path / "app.py").write_text(EVENTS_APP)
    recording = record(tmp_path, "/usr/bin/python3", "app.py", flags=["-e", ",".join(units)])
    browser.open(view(recording, "--base", recording))
    assert browser.evaluate("document.querySelector('#unlike').offsetHeight") == 0
    browser.call("select", "#switches select", "2")
    assert browser.evaluate("document.querySelector('#unlike').offsetHeight") == 0
    browser.press("2")
    assert {row[0] for row in whole_list(browser, "#table")} == {"0.0"}

    browser.open(view(recording))
    offered = browser.evaluate("[...document.querySelectorAll('option')].map((o) => o.text)")
    for event, unit in units.items():
        browser.call("select", "#switches select", str(offered.index(event)))
        assert re.fullmatch(unit, browser.text("#details .count"))
        assert_table_equals_report(browser, report(recording, "--event", event, "--no-native"))


def test_panes_say_that_an_input_has_no_addresses(browser, tmp_path):
    run(need("node"), "--cpu-prof", "--cpu-prof-name=a.cpuprofile", WORKLOADS / "hot.js", 0.2,
        cwd=tmp_path)
    browser.open(view(tmp_path / "a.cpuprofile"), "#view=code&assembly")
    assert browser.text("#details h2").startswith("hot_")
    assert "has no addresses" in browser.text("#assembly")
    browser.press("4")
    assert "has no addresses" in browser.text("#heat-status")
