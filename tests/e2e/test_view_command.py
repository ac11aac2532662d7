"""`view` without a browser: the file that it writes, and what it starts."""
import base64
import itertools
import math
import os
import re
import time
import zlib

import pytest

from support import BUILD, ROOT, jitsight, record
from synthetic import CODE, Jitdump, with_dump

NO_DISPLAY = {**os.environ, "DISPLAY": "", "WAYLAND_DISPLAY": ""}

# Machado, Oliveira and Fernandes (2009), at full severity, on linear RGB.
VISIONS = {
    "normal": [(1, 0, 0), (0, 1, 0), (0, 0, 1)],
    "protanopia": [(0.152, 1.053, -0.205), (0.115, 0.786, 0.099), (-0.004, -0.048, 1.052)],
    "deuteranopia": [(0.367, 0.861, -0.228), (0.280, 0.673, 0.047), (-0.012, 0.043, 0.969)],
    "tritanopia": [(1.256, -0.077, -0.179), (-0.078, 0.931, 0.148), (0.005, 0.691, 0.304)],
}
RGB_TO_XYZ = [(0.4339, 0.3762, 0.1899), (0.2126, 0.7152, 0.0722), (0.0177, 0.1095, 0.8728)]


def all_content(page):
    """The page's text, with its blocks unpacked."""
    text = page.read_bytes()
    blocks = re.findall(rb'data-count="\d+">([^<]*)</script>', text)
    return text + b"".join(zlib.decompress(base64.b64decode(block)) for block in blocks)


@pytest.fixture
def small(tmp_path):
    recording = with_dump(tmp_path, Jitdump().load(1, "only")).sample(2, CODE)
    return recording.write(tmp_path / "perf.data")


def test_writes_a_page_with_source_unless_told_not_to(tmp_path):
    source, secret = tmp_path / "app.js", tmp_path / "id_rsa"
    source.write_text("".join(f"statement_{line}();\n" for line in range(1, 200)))
    secret.write_text("a private key\n" * 9)
    recording = record(
        tmp_path,
        BUILD / "toy_jit",
        "lines",
        source,
        100,
        "load",
        0,
        "first",
        "span",
        "work",
        0,
        60,
        "lines",
        secret,
        3,
        "load",
        1,
        "second",
        "spin",
        1,
        60,
        "hostile",
        10,
    )
    page = tmp_path / "jitsight.html"

    result = jitsight("view", "--base", recording, cwd=tmp_path, env=NO_DISPLAY)
    assert result.stdout == f"{page}\n" and "--no-source" in result.stderr
    content = all_content(page)
    assert b"statement_100()" in content
    assert b"statement_20()" not in content and b"a private key" not in content
    assert b"onerror" in content and b"onerror" not in page.read_bytes()

    result = jitsight("view", "--no-source", cwd=tmp_path, env=NO_DISPLAY)
    assert b"statement_" not in all_content(page) and "source text" not in result.stderr


@pytest.mark.unsanitized
def test_a_failure_leaves_files_as_they_were(tmp_path, small):
    page = tmp_path / "jitsight.html"
    page.write_text("earlier")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    options = {"cwd": tmp_path, "env": NO_DISPLAY}
    assert "gone.data" in jitsight("view", "--base", "gone.data", status=1, **options).stderr
    assert "is an input" in jitsight("view", "-o", small, status=2, **options).stderr
    assert "cannot write" in jitsight("view", "-o", "no/such.html", status=1, **options).stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.unsanitized
def test_standard_output_gets_the_page_alone(tmp_path, small):
    text = jitsight("view", small, "-o", "-", cwd=tmp_path, env=NO_DISPLAY).stdout
    assert text.startswith("<!doctype html>") and text.endswith("</html>\n")


@pytest.mark.unsanitized
def test_the_browser_gets_the_path_as_one_argument(tmp_path, small):
    browser, log = tmp_path / "browser", tmp_path / "arguments"
    browser.write_text(f'#!/bin/sh\nprintf "%s\\n" "$@" >>{log}\n')
    browser.chmod(0o755)
    headless = {**NO_DISPLAY, "BROWSER": str(browser)}
    desktop = {**headless, "DISPLAY": "unused"}
    name = "-a b; $(touch c).html"
    jitsight("view", small, "-o", "headless.html", cwd=tmp_path, env=headless)
    jitsight("view", small, "-o", "unwanted.html", "--no-open", cwd=tmp_path, env=desktop)
    jitsight("view", small, f"--output={name}", cwd=tmp_path, env=desktop)
    deadline = time.monotonic() + 60
    while not (log.exists() and log.read_text()) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert log.read_text() == f"{tmp_path / name}\n"


def as_seen(colour, vision):
    """The colour in CIELAB."""

    def times(matrix, vector):
        return [min(max(sum(a * b for a, b in zip(row, vector)), 0), 1) for row in matrix]

    linear = [((value / 255 + 0.055) / 1.055) ** 2.4 for value in bytes.fromhex(colour)]
    x, y, z = (value ** (1 / 3) for value in times(RGB_TO_XYZ, times(vision, linear)))
    return 116 * y - 16, 500 * (x - y), 200 * (y - z)


@pytest.mark.unsanitized
@pytest.mark.parametrize("vision", VISIONS)
@pytest.mark.parametrize("theme", ["light", "dark"])
@pytest.mark.parametrize("kind", ["tier", "activity"])
def test_every_tier_and_activity_has_a_colour_that_can_be_told_apart(kind, theme, vision):
    names = re.findall(r'\] = "([a-z-]+)"', (ROOT / f"src/event/{kind}.c").read_text())
    style = (ROOT / "viewer/style.css").read_text()
    if theme == "light":
        style = style[: style.index("data-theme")]
    colours = dict(re.findall(r"--([a-z-]+): #(\w{6});", style))
    assert len(names) > 7
    for pair in itertools.combinations({*names, "blocked"}, 2):
        assert math.dist(*(as_seen(colours[name], VISIONS[vision]) for name in pair)) > 15, pair
