"""The findings that end a report, and the manual's page that follows them to their causes."""
import os
import platform
import re
import shlex
import shutil

import pytest

from record_support import running
from support import BUILD, PROGRAMS, ROOT, WORKLOADS, jitsight, need, record, report, run

SOURCES = PROGRAMS / "slow"
GARBAGE = """
const kept = new Array(300000);
for (let i = 0; process.cpuUsage().user < 700000;)
  for (let n = 0; n < 100000; n++) kept[i++ % kept.length] = {i, list: [n]};
"""


@pytest.mark.unsanitized
def test_the_page_on_a_slow_service(tmp_path):
    page = (ROOT / "docs" / "slow-service.md").read_text()
    lines = "".join(re.findall(r"^```sh\n(.*?)^```", page, re.S | re.M)).splitlines()
    for name in ("service.js", "workers.py"):
        shutil.copy(SOURCES / name, tmp_path)
    node = need("node")
    with running(node, "service.js", cwd=tmp_path) as service:
        env = {"PATH": f"{BUILD}:{os.path.dirname(node)}:/usr/bin:/bin", "PID": str(service.pid)}
        said = [run("sh", "-ec", line, cwd=tmp_path, env=env).stdout for line in lines]
    has_deopts = platform.machine() == "x86_64"
    expected = [
        "", r"\nThe event loop was stalled for \d+% .*`jitsight report --marker stall`",
        r"\nstall +event loop", r"% .* exportAll ",
        "", r"% .* exportAll ",
        r"score +service.js:6 +" + ("wrong map" if has_deopts else "Builtins_LoadIC"),
        "", r"% .* remember ", r"% .* remember ",
        "", r"Type\n.* book .* Lock 0x"]
    for line, text, pattern in zip(lines, said, expected, strict=True):
        assert re.search(pattern, text), f"{line}\n{text}"
    if has_deopts:
        assert re.search(r"`score` was deoptimised \d+ times at service.js:6", said[1]), said[1]


def test_gc_leads_to_the_allocations(tmp_path):
    command = [need("node"), "-e", GARBAGE]
    plain = record(tmp_path, *command)
    last = jitsight("report", plain).stdout.splitlines()[-1]
    assert re.fullmatch(r"GC takes \d+%: run it again under `jitsight record -e alloc`\.", last)
    result = report(plain)
    gc = next(row for row in result["activities"] if row["activity"] == "gc")
    assert result["findings"][0]["percent"] == pytest.approx(gc["percent"], abs=0.01)
    assert report(plain, "--activity", "gc")["findings"] == []
    assert "GC takes" not in jitsight("report", plain, "--tree").stdout

    both = record(tmp_path, *command, flags=["-e", "cpu-clock,alloc"], name="it's $(here).data")
    words = shlex.split(report(both)["findings"][0]["command"])
    assert words == ["jitsight", "report", str(both), "--event", "alloc"]
    assert report(both, "--event", "alloc")["findings"] == []


def test_a_program_that_only_computes_has_none(tmp_path):
    assert report(record(tmp_path, need("node"), WORKLOADS / "hot.js", 0.8))["findings"] == []
