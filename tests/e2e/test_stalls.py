"""Stalls of event loops, as marked spans."""
import json
import subprocess

import pytest

from record_support import for_cpu_seconds, running
from support import PROGRAMS, jitsight, need, record, report, share
from test_cpython import DEBIAN, OTHERS as PYTHONS, python
from test_v8 import find_node

SOURCES = PROGRAMS / "slow"
NODES = ["conda-20", "conda-24", "21.7.3", "22.24.0", "24.0.0", "26.15.1"]
USUAL = ["installed", "debian"]
EVERY = [*USUAL, *(pytest.param(build, marks=pytest.mark.runtimes) for build in (*NODES, *PYTHONS))]


def command(build, way):
    if build == "debian" or build in PYTHONS:
        return [python(build), SOURCES / "stalls.py", way]
    return [find_node(build), SOURCES / "stalls.js", way]


def stalls_of(recording):
    rows = json.loads(jitsight("markers", recording, "--json").stdout)["markers"]
    return next((row for row in rows if row["name"] == "stall"), {"spans": 0, "total_ns": 0})


def assert_both_stalls(recording):
    """The program decides how long they are. A busy machine adds short ones."""
    stalls = stalls_of(recording)
    assert stalls["spans"] >= 2 and stalls["total_ns"] > 0.5e9
    inside = report(recording, "--marker", "stall")
    assert share(inside, "computing", "total") > 0.8
    assert share(inside, "starting", "total") == 0


@pytest.mark.parametrize("build", EVERY)
def test_computing_and_blocking_both_stall(build, tmp_path):
    recording = record(tmp_path, *command(build, "stalls"))
    assert_both_stalls(recording)
    assert "stall" in [finding["kind"] for finding in report(recording)["findings"]]
    (blocked,) = report(recording, "--marker", "stall")["findings"]
    assert blocked["command"] == "jitsight record --off-cpu"
    assert report(recording, "--marker", "stall", "--focus", "computing")["findings"] == []


@pytest.mark.parametrize("way", ["thread", "fork"])
def test_asyncio_elsewhere(way, tmp_path):
    assert_both_stalls(record(tmp_path, DEBIAN, SOURCES / "stalls.py", way))


def test_off_cpu_shows_what_blocked(tmp_path):
    recording = record(tmp_path, *command("debian", "stalls"), flags=["--off-cpu"])
    inside = report(recording, "--marker", "stall")
    assert share(inside, "blocking", "total") > 0.25 and inside["findings"] == []


@pytest.mark.parametrize("build, way", [("installed", "script"), ("installed", "module"),
                                        ("installed", "loader"), ("debian", "script")])
def test_a_script_has_none(build, way, tmp_path):
    assert stalls_of(record(tmp_path, *command(build, way)))["spans"] == 0


@pytest.mark.parametrize("build", USUAL)
def test_short_callbacks_are_none(build, tmp_path):
    """On a busy machine, the loop may truly wait that long for a CPU."""
    recording = record(tmp_path, *command(build, "busy"))
    if stalls_of(recording)["spans"]:
        inside = report(recording, "--marker", "stall")["samples"]
        assert inside < 0.2 * report(recording)["samples"]


def test_a_loop_that_is_stuck_already_stalls_in_every_file(tmp_path):
    with running(need("node"), SOURCES / "stalls.js", "stuck", stdout=subprocess.PIPE) as program:
        program.stdout.readline()
        jitsight("record", "--rotate", 0.4, "-p", program.pid, "--",
                 *for_cpu_seconds(program.pid, 0.9), cwd=tmp_path)
    files = sorted(tmp_path.glob("jitsight.data.0*"))
    assert len(files) > 1 and stalls_of(files[0])["spans"] == stalls_of(files[1])["spans"] == 1
