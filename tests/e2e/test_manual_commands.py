"""Runs every command that the manual or a `--help` shows, each page in a folder of its own."""
import contextlib
import json
import os
import platform
import re
import shutil
import signal
from pathlib import Path

import pytest

from cgroup_support import CONTAINED
from etl import Trace
from manual import COMMANDS, PAGES, QUOTATION, blocks, examples_of, script, shown_commands
from record_support import cpu_seconds, running, wait_until
from store_support import own_store, without_proxies
from support import (BUILD, PROGRAMS, ROOT, WORKLOADS, compile_c, conda_prefix, need, need_root,
                     perf_record, record, run)

pytestmark = pytest.mark.unsanitized

# A line that starts with anything else fails, until it is listed here or in NOT_RUN.
KNOWN = re.compile(r"(\w+=\S+ )?(jitsight|perf|make|cc|javac|jcmd|dotnet|llvm-bolt-22|\./self)\b")
NOT_RUN = {"sudo apt-get install": "it changes the system; test_packages.py checks the packages"}
# These turn a line into the nearest one that is quick, and that touches only what the test owns.
STAND_INS = [
    (r"^sudo (?=jitsight|make install)|^docker exec app ", ""),
    (r"^make (install|demo)\b", r"make -C $ROOT --old-file=all DESTDIR=$PWD \1"),
    (r"^make(?! -C)", "make -C $ROOT --dry-run"),  # the others build, or run tests like this one
    (r"https?://[\w.:-]+", "$STORE"),
    (r"=/tmp\b", "=."),
    (r" /tmp/", " "),
    (r"-p 812", "-p $PID"),
    (r"-d \d+[sm]?\b", "-d 300ms"),
    (r"^jitsight (record|top)(?!.* (-d|--) )", r"jitsight \1 -d 300ms"),
    (r"cycles:pp", "cpu-clock"),  # most virtual machines have no counters
    (r"--time 2,5", "--time 0,5"),
    (r"app\.jar$", "app.jar 0.2"),
    (r"libjvm\.so", "node"),
    (r"^dotnet build", "dotnet build --disable-build-servers"),
]
# What $PID is on a page, and a function that attaching must find in it.
SERVICES = {
    "java.md": (["java", "-cp", ".", "Hot", 600], "hot_alpha"),
    "python.md": (["python3", WORKLOADS / "hot.py", 600], "hot_alpha"),
    "ruby.md": (["ruby", WORKLOADS / "hot.rb", 600], "hot_alpha"),
    "php.md": (["php", WORKLOADS / "hot.php", 600], "hot_alpha"),
    "dotnet.md": (["dotnet", "out/Csv.dll", 9999999], "String::Concat"),
}
NODE_SERVICE = ["node", "app.js", 600], "parseHeader"
SLOW_SERVICE = ROOT / "docs/slow-service.md"
RECORDINGS = ["before", "after", "main", "branch", "web1", "web2"]


def write_own_jit(folder):
    *fragments, whole = blocks(ROOT / "docs/own-jit.md", "c")
    frame = (folder / "my_jit.c.in").read_text()
    (folder / "my_jit.c").write_text(frame.replace("    FRAGMENTS", "".join(fragments)))
    (folder / "self.c").write_text(whole)


@pytest.fixture(scope="module")
def props(tmp_path_factory):
    """The files that the commands name, and that no earlier command of their page makes."""
    folder = tmp_path_factory.mktemp("manual") / "props"
    shutil.copytree(PROGRAMS / "manual", folder)
    shutil.copytree(ROOT / "examples", folder / "examples")
    shutil.copy(PROGRAMS / "trace/calls.js", folder)
    shutil.copy(folder / "app.js", folder / "server.js")
    shutil.copy(compile_c(folder / "app.c", folder / "app"), folder / "server")
    shutil.copy(folder / "app", folder / "load-test")
    (folder / "app.py").write_text("print(sum(range(1000000)))")
    (folder / "package.json").write_text('{"scripts": {"build": "true"}}')
    (folder / "perf-1234.map").write_text("1000 10 parse\n")
    write_own_jit(folder)
    recording = record(folder, "node", "app.js", flags=["-F", 2999])
    for name in [*(f"{name}.data" for name in RECORDINGS), "jitsight.data.000000"]:
        shutil.copy(recording, folder / name)
    perf_record(folder, "node", "--perf-prof", "app.js")
    run(BUILD / "toy_jit", "dir", folder, "load", 0, "parse")
    shutil.copy(*folder.glob("jitsight-*/jit-*.dump"), folder / "jit-1234.dump")
    trace = Trace()
    trace.process("app.exe")
    trace.sample(10, 0x1000)
    trace.write(folder / "app.etl")
    return folder


class Reader:
    """Someone who types the commands of one page."""

    def __init__(self, page, folder, stack):
        self.folder, self.stack, self.process = folder, stack, None
        self.service, self.hot_function = SERVICES.get(page, NODE_SERVICE)
        self.env = without_proxies(
            PATH=f"{BUILD}:/usr/bin:{os.environ['PATH']}", HOME=str(folder), ROOT=str(ROOT),
            AGENT=str(BUILD / "lib/jitsight/libjitsight-agent.so"), DISPLAY="", WAYLAND_DISPLAY="",
            MAKEFLAGS="", npm_config_update_notifier="false")

    def prepare(self, line):
        """Makes what is too slow to make for every page."""
        for program in re.findall(r"(?:^|-- )(ruby|php|llvm-bolt-22) ", line):
            need(program)
        if line.startswith("dotnet"):
            self.env["PATH"] = f"{conda_prefix('dotnet-sdk=8')}/lib/dotnet:{self.env['PATH']}"
            self.env.update(DOTNET_CLI_TELEMETRY_OPTOUT="1", DOTNET_NOLOGO="1",
                            DOTNET_SYSTEM_GLOBALIZATION_INVARIANT="1",
                            DOTNET_GENERATE_ASPNET_CERTIFICATE="0")
        if "app.jar" in line or ("$PID" in line and "Hot" in self.service):
            self.make_jar()
        if "pkg-config" in line:
            self.install()
        if "--marker Collect" in line:
            self.type("cc my_jit.c $(pkg-config --cflags --libs jitsight-jit) -o my_jit")
            self.type("jitsight record -- ./my_jit")
        if "--library app" in line:
            self.type("jitsight record -- ./app")
        if "$PID" in line and not self.process:
            self.process = self.stack.enter_context(
                running(*self.service, cwd=self.folder, env=self.env))
            wait_until(lambda: cpu_seconds(self.process.pid) > 0.3)
            self.env["PID"] = str(self.process.pid)
        if self.process:  # It would take a CPU from the other commands.
            self.process.send_signal(signal.SIGCONT if "$PID" in line else signal.SIGSTOP)
        if "$STORE" in line:
            self.store = self.stack.enter_context(own_store())
            self.env["STORE"] = self.store.url

    def make_jar(self):
        if not (self.folder / "Hot.class").exists():
            run("javac", "-d", self.folder, WORKLOADS / "Hot.java")
            run("jar", "cfe", "app.jar", "Hot", "Hot.class", cwd=self.folder)

    def install(self):
        if platform.machine() != "x86_64":
            pytest.skip("my_jit generates x86-64 code")
        if "PKG_CONFIG_PATH" not in self.env:
            lib = self.folder / "prefix/lib"
            run("cmake", "--install", BUILD, "--prefix", lib.parent)
            self.env.update(PKG_CONFIG_PATH=f"{lib}/pkgconfig", LD_LIBRARY_PATH=str(lib))

    def type(self, line):
        """Runs the line, and returns what it printed."""
        for pattern, replacement in STAND_INS:
            line = re.sub(pattern, replacement, line)
        assert KNOWN.match(line), f"no test knows how to run `{line}`"
        assert not re.search(r"--cgroup|(-p|--pid) \d", line), f"`{line}` names what is not ours"
        self.prepare(line)
        shell = ["bash", "-o", "pipefail", "-c", line]
        if re.search(r" (-a|--all-cpus)\b", line):
            need_root()
            shell = [*CONTAINED, "bash", "-c", f"node app.js 600 & {line}"]
        # A profile with one unnamed sample fails the check.
        statuses = (0, 1) if re.fullmatch(r"jitsight check( perf.data)?", line) else (0,)
        result = run(*shell, cwd=self.folder, env=self.env, status=None, timeout=300)
        said = result.stdout + result.stderr
        assert result.returncode in statuses, f"`{line}`: {result.returncode}\n{said}"
        if re.match(r"jitsight record .*\$PID(?!.* --off-cpu)", line):
            assert self.hot_function in said, f"`{line}`\n{said}"
        if "$STORE" in line:
            assert self.store.accepted(), said
        return said


def landmarks(output):
    """The first row of a shown table, by its first cell that is no figure."""
    rows = re.findall(r"^ *[\d.,]+%? +(?:[\d.,%-]+ +)+(\S+(?: \S+)*)", output, re.M)
    assert rows or not output, f"no table in\n{output}"
    return rows[:1]


def follow(name, commands, props, tmp_path):
    folder = Path(shutil.copytree(props, tmp_path / "work"))
    with contextlib.ExitStack() as stack:
        reader = Reader(name, folder, stack)
        for shown in commands:
            if not shown.line.startswith(tuple(NOT_RUN)):
                said = reader.type(shown.line)
                for landmark in landmarks(shown.output):
                    assert landmark in said, f"`{shown.line}` does not show {landmark}:\n{said}"


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(shown_commands(page)) and page != SLOW_SERVICE],
    ids=lambda page: page.name)
def test_page(page, props, tmp_path):
    follow(page.name, shown_commands(page), props, tmp_path)


def test_the_slow_service_has_commands_only_in_its_scripts():
    """test_findings.py runs those."""
    assert list(shown_commands(SLOW_SERVICE)) == script("".join(blocks(SLOW_SERVICE, "sh")))


@pytest.mark.parametrize("command", COMMANDS)
def test_help(command, props, tmp_path):
    examples = examples_of(command)
    assert examples
    follow(command, examples, props, tmp_path)


@pytest.mark.parametrize("start", NOT_RUN)
def test_what_cannot_run_here(start):
    assert any(shown.line.startswith(start) for page in PAGES for shown in shown_commands(page))
    pytest.skip(f"`{start}` is not run: {NOT_RUN[start]}")


@pytest.mark.parametrize("line", ["echo unlisted", "jitsight report --no-such-option",
                                  "jitsight annotate -s absent", "make absent"])
def test_a_wrong_command_fails(line, props):
    with pytest.raises(AssertionError, match=line.split()[-1]):
        Reader("", props, None).type(line)


def fields(value):
    if isinstance(value, dict):
        return set(value).union(*map(fields, value.values()))
    return set().union(*map(fields, value)) if isinstance(value, list) else set()


@pytest.mark.parametrize("words", [
    "report --tree --by function,line,thread", "diff before.data after.data --fail-above 2",
    "tiers", "annotate -s parseHeader", "heatmap --library jit", "heatmap --library node",
    "bytecodes --handlers ^op_", "markers", "doctor", "check perf-1234.map", "stacks -p $PID",
    "trace -s handle ./app"])
def test_the_page_of_json_has_every_field(words, props):
    command, _, rest = words.partition(" ")
    with contextlib.ExitStack() as stack:
        said = Reader("", props, stack).type(f"jitsight {command} --json {rest} 2>/dev/null")
    documented = QUOTATION.findall((ROOT / "docs/json.md").read_text())
    assert fields(json.loads(said)) - set(documented) == set()
