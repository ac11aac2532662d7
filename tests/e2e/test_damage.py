"""Damage to an input stays known: in JSON, through `pack` and `merge`, and to the CI gate."""
import json

import pytest

from support import JITSIGHT, jitsight, report, run
from synthetic import CODE, Jitdump, with_dump


def recording_of(folder, samples=200):
    recording = with_dump(folder, Jitdump().load(1, "work"))
    for ms in range(samples):
        recording.sample(2 + ms, CODE)
    return recording


@pytest.fixture
def whole(tmp_path):
    return recording_of(tmp_path).write(tmp_path / "whole.data")


@pytest.fixture
def cut(whole):
    path = whole.with_name("cut.data")
    path.write_bytes(whole.read_bytes()[:-1001])
    return path


@pytest.mark.parametrize("command", ["pack", "merge"])
def test_the_mark_survives(whole, cut, command):
    for path, is_damaged in (whole, False), (cut, True):
        out = path.with_name("out.data")
        jitsight(command, path, "-o", out)
        for quality in report(path)["quality"], report(out)["quality"]:
            assert quality["damaged"] == is_damaged
            assert sum("was damaged" in note for note in quality["notes"]) == is_damaged
        jitsight("check", out, status=int(is_damaged))


def test_the_gate_does_not_pass_a_damaged_profile(whole, cut):
    jitsight("diff", whole, whole, "--fail-above", "2")
    jitsight("diff", whole, cut)
    for pair in (whole, cut), (cut, whole):
        assert f"{cut}: is damaged" in jitsight("diff", *pair, "--fail-above", "2", status=1).stderr


def test_a_finished_recording_that_is_damaged_is_not_called_unfinished(whole):
    packed = whole.with_name("packed.data")
    jitsight("pack", whole, "-o", packed)
    data = packed.read_bytes()
    frame = data.rindex(b"\x28\xb5\x2f\xfd")
    packed.write_bytes(data[:frame] + b"junk" + data[frame + 4 :])
    result = jitsight("report", packed, "--json")
    assert result.stderr.count("damaged compressed data") == 1
    assert "unfinished" not in result.stderr and json.loads(result.stdout)["quality"]["damaged"]


@pytest.mark.parametrize("period, notes", [(100_000, 0), (1 << 56, 1)])
def test_a_period_that_outweighs_all_is_pointed_out(tmp_path, period, notes):
    path = recording_of(tmp_path).sample(300, CODE + 1, period=period).write(tmp_path / "perf.data")
    assert sum("a million times" in note for note in report(path)["quality"]["notes"]) == notes


def test_an_export_for_perf_keeps_the_recording_that_it_replaces(whole, cut):
    earlier = cut.read_bytes()
    jitsight("export", whole, "-o", cut)
    assert cut.with_name("cut.data.old").read_bytes() == earlier
    assert report(cut)["samples"] == 200


def test_a_limit_on_file_size_is_an_error(whole):
    page = whole.with_name("page.html")
    result = run("prlimit", "--fsize=4096", JITSIGHT, "view", whole, "-o", page, status=1)
    assert f"{page}: cannot write" in result.stderr and not page.exists()
