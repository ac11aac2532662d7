"""What pages and exports give away, since they are made to be passed on."""
import gzip
import json
import subprocess

import pytest

from record_support import running
from support import jitsight, need, perf_record, record, run
from synthetic import CODE, PID, Jitdump, with_dump
from test_view_command import all_content

EXPORTS = [f"export -f {name}"
           for name in "folded firefox speedscope pprof otlp cpuprofile svg perf".split()]
OUTPUTS = ["view --no-open", *EXPORTS]
ARGUMENTS = ["--password=SECRET", "postgres://user:SECRET@host/db", "SECRET.js"]
SCRIPT = """const pattern = new RegExp("^(a|b)*" + process.env.TOKEN), text = "ab".repeat(5000);
    while (process.cpuUsage().user < 250000) for (let i = 0; i < 20; i++) pattern.test(text);"""


def content(command, profile, folder, *flags):
    """All that the command writes, unpacked."""
    folder = folder / str(len(list(folder.iterdir())))
    folder.mkdir()
    jitsight(*command.split(), profile, "-o", folder / "out", *flags)
    if command.startswith("view"):
        return all_content(folder / "out")
    data = b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())
    return gzip.decompress(data) if "pprof" in command else data


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    (folder / "app.js").write_text(SCRIPT)
    command = ["env", "TOKEN=PATTERN", need("node"), "app.js"]
    (folder / "job.sh").write_text("i=0; while [ $i -lt 20000 ]; do i=$((i+1)); done")
    perf = perf_record(folder, "sh", "job.sh", *ARGUMENTS)
    (folder / "text").write_text(run("perf", "script", "--header", "-i", perf).stdout)
    jitsight("merge", perf, "-o", folder / "merged")
    jitsight("trace", "-s", "write", "-o", "traced", "sh", "-c", "echo", *ARGUMENTS, cwd=folder)
    return {"record": record(folder, "sh", "job.sh", *ARGUMENTS), "perf": perf,
            "text": folder / "text", "merged": folder / "merged", "traced": folder / "traced",
            "node": record(folder, *command, name="node.data")}


@pytest.mark.parametrize("source", ["record", "perf", "text", "merged", "traced"])
def test_no_argument_but_the_script_is_passed_on(inputs, tmp_path, source):
    for command in OUTPUTS[:-1] if source == "text" else OUTPUTS:
        assert b"SECRET" not in content(command, inputs[source], tmp_path)
        if not command.endswith(("folded", "pprof", "otlp", "cpuprofile")):  # have no such field
            assert b"SECRET" in content(command, inputs[source], tmp_path, "--command-line")
    named = json.loads(content("export -f speedscope", inputs[source], tmp_path))["name"]
    assert named == ("sh" if source == "traced" else "sh job.sh")


def test_nor_of_the_base_or_under_a_filter(inputs, tmp_path):
    assert b"SECRET" not in content("view", inputs["node"], tmp_path, "--base", inputs["perf"])
    assert b"SECRET" not in content("export -f perf", inputs["perf"], tmp_path, "--time", "0%,99%")


@pytest.mark.parametrize("command", OUTPUTS)
def test_no_source_leaves_out_a_regexp(inputs, tmp_path, command):
    assert b"*PATTERN" in content(command, inputs["node"], tmp_path)
    written = content(command, inputs["node"], tmp_path, "--no-source")
    assert b"*PATTERN" not in written and b"RegExp:#" in written


@pytest.mark.parametrize("command, code",
                         [("view", b"0x54544150"), ("export -f perf", b"\x3dPATT")])
def test_no_source_leaves_out_the_instructions_of_a_regexp(tmp_path, command, code):
    dump = Jitdump().load(1, "RegExp:x")
    dump.data = dump.data[:-64] + b"\x3dPATT" + dump.data[-59:]  # cmp eax, "PATT"
    recording = with_dump(tmp_path, dump).sample(2, CODE).write(tmp_path / "perf.data")
    assert code in content(command, recording, tmp_path)
    assert code not in content(command, recording, tmp_path, "--no-source")


@pytest.mark.parametrize("command", OUTPUTS)
def test_the_url_of_a_script_loses_its_secrets(tmp_path, command):
    urls = ["https://user:SECRET@host/a.js", "https://host/b.js?key=SECRET",
            "data:text/javascript,SECRET"]
    dump = Jitdump()
    for number, url in enumerate(urls):
        address = CODE + 64 * number
        dump.lines(1, address, [(0, 2, url.encode())]).load(1, f"JS:*f {url}:1:1", address)
    recording = with_dump(tmp_path, dump).sample(2, CODE).sample(2, CODE + 64).sample(2, CODE + 128)
    written = content(command, recording.write(tmp_path / "perf.data"), tmp_path)
    assert b"SECRET" not in written
    assert b"https://host/a.js" in written and b"https://host/b.js" in written


@pytest.mark.parametrize("command", OUTPUTS)
def test_a_title_and_a_path_lose_their_arguments(tmp_path, command):
    dump = Jitdump().load(1, "JS:*f /app/a.js?t=SECRET:1:1").load(1, "empty?", CODE + 64)
    dump.load(1, "JS:*f /app/b.js?SECRET:1:1", CODE + 128)
    data = with_dump(tmp_path, dump).rename(2, PID, "npm run SECRET").thread(3, PID + 1)
    data.sample(4, CODE).sample(5, CODE + 64, tid=PID + 1).sample(6, CODE + 128)
    written = content(command, data.write(tmp_path / "perf.data"), tmp_path)
    assert b"SECRET" not in written and b"/app/a.js" in written and b"empty?" in written


def test_nor_is_the_title_of_a_running_process_passed_on(tmp_path):
    script = "process.title = 'npm run SECRET'; console.log(); for (;;);"
    with running(need("node"), "-e", script, stdout=subprocess.PIPE) as node:
        node.stdout.readline()
        jitsight("record", "-p", node.pid, "-d", "0.2", "-o", tmp_path / "p.data")
        node.kill()
    written = content("export -f speedscope", tmp_path / "p.data", tmp_path)
    assert b"SECRET" not in written and json.loads(written)["name"] == f"npm (pid {node.pid})"
    assert b"SECRET" in content("export -f firefox", tmp_path / "p.data", tmp_path,
                                "--command-line")
