"""A browser for a test, or a skip where there is none; and how the viewer's page is read."""
import re
from collections import Counter
from contextlib import closing
from urllib.parse import parse_qs

import pytest
from browser import Browser
from support import ROOT, jitsight, need, run
from synthetic import CODE, PID, Jitdump, with_dump

FLAME_ROW = 21


def open_browser(program="chromium"):
    need("node")
    path = need(program)
    tools = run(ROOT / "scripts" / "npm-tools", status=None, timeout=600)
    if tools.returncode != 0:
        pytest.skip(f"the npm tools are not available: {tools.stderr.strip()[-200:]}")
    return closing(Browser(path, tools.stdout.strip()))


def view(recording, *flags, name="page.html"):
    page = recording.with_name(name)
    jitsight("view", recording, "--no-open", "-o", page, *flags)
    return page


def number(text):
    return int(re.search(r"\d[\d,]*", text or "0")[0].replace(",", ""))


def url_state(browser):
    fragment = browser.evaluate("new Promise((done) => setTimeout(() => done(location.hash), 400))")
    return {key: values[0] for key, values in parse_qs(fragment[1:]).items()}


def whole_list(browser, selector):
    """The rows of a list, which has to be scrolled since it draws only those in sight.

    An amount is given as its number of samples.
    """
    rows = browser.evaluate(
        f"""(() => {{
        const list = document.querySelector('{selector}'), rows = new Map();
        for (let top = 0; top < list.scrollHeight; top += list.clientHeight) {{
          list.scrollTop = top;
          list.dispatchEvent(new Event('scroll'));
          for (const row of list.querySelectorAll('.row')) {{
            rows.set(row.id, [...row.querySelectorAll('span:not(.note, :has(span:not(.note)))')]
              .map((cell) => cell.matches('.amount') ? cell.title
                : cell.matches('.text') ? cell.firstChild?.textContent ?? '' : cell.textContent));
          }}
        }}
        return [...rows.values()];
    }})()"""
    )
    return [row for row in rows if row]


def assert_table_equals_report(browser, expected):
    browser.call("click", "#tabs :nth-child(2)")
    rows = whole_list(browser, "#table")
    names = sorted({row["function"] for row in expected["rows"]}, key=len, reverse=True)

    def plain(shown):
        """The page puts a method's class before it."""
        return next((name for name in names if shown == name or shown.endswith(
            (f".{name}", f"::{name}"))), shown)

    assert Counter((plain(row[4]), number(row[1]), number(row[3])) for row in rows) == Counter(
        (row["function"], row["self"], row["total"]) for row in expected["rows"]
    )
    assert number(browser.text("#selection")) == expected["samples"]
    assert float(rows[0][0][:-1]) == pytest.approx(expected["rows"][0]["self_percent"], abs=0.051)


def drag_range(browser, start, end):
    """Returns the range as `--time` takes it."""
    browser.call("mouse.move", *browser.point("#timeline", start, 50))
    browser.call("mouse.down")
    browser.call("mouse.move", *browser.point("#timeline", end, 50), {"steps": 3})
    browser.call("mouse.up")
    return url_state(browser)["range"]


def select_function(browser, name):
    browser.press("2", "/")
    browser.call("keyboard.type", name)
    browser.press("Enter", "Home")
    assert browser.text("#details h2") == name


def write_stacks(folder, names, stacks, first_slot=0):
    """A recording of (names from the root, period, process) at one sample a millisecond."""
    folder.mkdir(exist_ok=True)
    addresses = {name: CODE + 64 * slot for slot, name in enumerate(names, first_slot)}
    dump = Jitdump()
    for name, address in addresses.items():
        dump.load(0.5, name, address)
    recording = with_dump(folder, dump)
    for pid in {pid for _, _, pid in stacks} - {PID}:
        recording.fork(0.6, pid)
    for ms, (stack, period, pid) in enumerate(stacks, 1):
        recording.sample(
            ms, *(addresses[name] + 8 for name in reversed(stack)), pid=pid, period=period
        )
    return recording.write(folder / "perf.data")
