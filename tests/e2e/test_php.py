"""PHP's frames, read from outside."""
import re
import shutil
import socket
import struct
import subprocess
from pathlib import Path

import pytest
from interpreter_support import assert_hot, attach, program_stacks
from record_support import ordinary_user, running, wait_until
from runtime_support import Recorded
from support import (JITSIGHT, PROGRAMS, ROOT, WORKLOADS, compile_c, conda_prefix, count, folded,
                     jitsight, need, record, report, run, stack_share)

SOURCES = PROGRAMS / "php"
HOT = WORKLOADS / "hot.php"
USER = 54319
CONDA = ["php=8.1", "php=8.5"]
JITS = (None, "function", "tracing")
MODES = [*(pytest.param("debian", jit, marks=pytest.mark.always) for jit in JITS),
         ("php=8.1", None), *(("php=8.5", jit) for jit in JITS)]
pytestmark = pytest.mark.runtimes


def php(build="debian", jit=None):
    program = need("/usr/bin/php") if build == "debian" else conda_prefix(build) / "bin" / "php"
    settings = ["enable_cli=1", "jit_buffer_size=16M", "file_update_protection=0", f"jit={jit}"]
    return [program, *(f"-dopcache.{setting}" for setting in settings if jit)]


def assert_hot_php(recording, jit=None, script=HOT):
    assert_hot(recording, f"{script}:4", "{main}", "zend_execute", f"{script}:6", bool(jit))


@pytest.mark.parametrize("build, jit", MODES)
def test_launched(build, jit, tmp_path):
    recorded = Recorded(tmp_path, *php(build, jit), HOT, 0.5)
    recorded.assert_no_trace()
    assert_hot_php(recorded.path, jit)


@pytest.mark.parametrize("build, jit", MODES)
def test_attached(build, jit, tmp_path):
    assert_hot_php(attach(tmp_path, *php(build, jit), HOT, 300), jit)


@pytest.mark.parametrize("flags", [None, [], ["--sampler", "timer"]], ids=str)
@pytest.mark.parametrize("jit", [None, "tracing"])
def test_as_an_ordinary_user(flags, jit):
    with ordinary_user(USER) as (folder, as_user):
        script = shutil.copy(HOT, folder)
        if flags is None:
            attach(folder, *php(jit=jit), script, 300, as_user=as_user,
                   recorder=folder / "jitsight")
        else:
            run(*as_user, folder / "jitsight", "record", *flags, "--", *php(jit=jit), script, 3,
                cwd=folder)
        assert_hot_php(folder / "jitsight.data", jit, script)


@pytest.mark.parametrize("build, jit", MODES)
def test_every_kind_of_frame(build, jit, tmp_path):
    recording = record(tmp_path, *php(build, jit), SOURCES / "shapes.php", 0.5, flags=["-F", 4999])
    stacks = program_stacks(recording)
    for calls in (r"Shop\Cart::price", r"Shop\Cart::build", r"Shop\Cart::__get", "{closure}",
                  "array_map;{closure}", "class@anonymous::nameless",
                  r"Generator::next;Shop\outer;Shop\middle;Shop\inner",
                  r"Fiber::resume;Shop\in_fiber", ";".join([r"Shop\nested"] * 301)):
        assert any(stack.endswith("{main};" + calls + r";Shop\spin") for stack in stacks), calls
    rows = report(recording, "--limit", 0)["rows"]
    assert {row["source"] for row in rows if row["function"] == "{closure}"} == {
        f"{SOURCES}/shapes.php:{line}" for line in (30, 31)}
    hashing = [(stack, n) for stack, n in folded(recording) if "PHP_MD5Update" in stack]
    assert stack_share(hashing, lambda stack: r";Shop\in_extension;md5;" in ";".join(stack)) > 0.7
    mapped = [(stack, n) for stack, n in folded(recording)
              if "array_map" in stack and r"Shop\spin" in stack]
    assert stack_share(mapped, lambda stack: re.search(
        r"array_map;.*zend_call_function;{closure}", ";".join(stack))) > 0.9


def test_the_running_line_is_not_the_last_one_stored(tmp_path):
    (tmp_path / "lines.php").write_text("""<?php
        function f($x) {
            for ($i = 0; $i < 5000000; $i++) {
                $x = abs($x);
                $x = ((((((((($x + 1) + 2) + 3) + 4) + 5) + 6) + 7) + 8) + 9) + 10;
            }
        }
        f(1);""")
    rows = report(record(tmp_path, *php(), "lines.php"), "--by", "function,line")["rows"]
    assert next(row["line"] for row in rows if row["function"] == "f") == f"{tmp_path}/lines.php:5"


def request(path, script):
    """One FastCGI request, and its answer."""
    def packet(kind, body=b""):
        return struct.pack(">BBHHxx", 1, kind, 1, len(body)) + body

    pairs = {b"REQUEST_METHOD": b"GET", b"SCRIPT_FILENAME": bytes(script)}
    parameters = b"".join(bytes([len(name), len(value)]) + name + value
                          for name, value in pairs.items())
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(str(path))
        server.sendall(packet(1, struct.pack(">H6x", 1)) + packet(4, parameters) + packet(4)
                       + packet(5))
        return server.makefile("rb").read()


@pytest.mark.parametrize("is_attached", [False, True])
@pytest.mark.parametrize("opcache", ["enable=0", "jit=off", "jit=tracing"])
def test_fpms_workers_keep_their_requests_apart(opcache, is_attached):
    """The scripts differ only in their names, so each gets the addresses that the other had."""
    servers = sorted(Path("/usr/sbin").glob("php-fpm*")) or pytest.skip("php-fpm is not installed")
    with ordinary_user(USER) as (folder, as_user):
        for name in "ab":
            (folder / f"{name}.php").write_text("""<?php
                class In_N { static function work_N() { for ($i = 0; $i < 100000; $i++); } }
                In_N::work_N(); echo "done";""".replace("_N", f"_{name}"))
        (folder / "fpm.conf").write_text(
            f"error_log = {folder}/log\n[pool]\nlisten = {folder}/socket\npm = static\n"
            "pm.max_children = 2\n")
        server = [servers[-1], "-F", "-y", "fpm.conf", f"-dopcache.{opcache}",
                  "-dopcache.jit_buffer_size=16M", "-dopcache.file_update_protection=0"]
        recorder = [*as_user, folder / "jitsight", "record", "-F", 4999]

        def load():
            for i in range(600):
                assert b"done" in request(folder / "socket", folder / f"{'ab'[i // 2 % 2]}.php")

        with running(*([*as_user] if is_attached else [*recorder, "--"]), *server,
                     cwd=folder) as started:
            try:
                log = folder / "log"
                wait_until(lambda: log.exists() and "ready" in log.read_text())
                if is_attached:
                    with running(*recorder, "-p", started.pid, "--", "sh", "-c", "echo; exec cat",
                                 cwd=folder, stdout=subprocess.PIPE) as attached:
                        attached.stdout.readline()
                        load()
                        attached.communicate()
                else:
                    load()
            finally:
                started.terminate()
                started.wait()
        stacks = folded(folder / "jitsight.data")
    calls = [(re.findall(r"{main} \(\S*(\w)\.php|In_(\w)::work_(\w)", ";".join(stack)), n)
             for stack, n in stacks if any("work_" in name for name in stack)]
    scripts = [{letter for part in found for letter in part if letter} for found, _ in calls]
    assert {"a"} in scripts and {"b"} in scripts and {"a", "b"} not in scripts
    assert all(len(found) == 2 for found, _ in calls)
    assert abs(stack_share(calls, lambda found: found[0][0] == "a") - 0.5) < 0.3


def test_no_setting_is_added(tmp_path):
    script = "echo php_ini_scanned_files(), json_encode(ini_get_all());"
    command = [*php(jit="tracing"), "-r", script]
    assert Recorded(tmp_path, *command).stdout == run(*command).stdout


def test_a_users_own_dump_gives_no_function_twice(tmp_path):
    recorded = Recorded(tmp_path, *php(jit="function"), "-dopcache.jit_debug=32", HOT, 0.5)
    assert Path(f"/tmp/jit-{recorded.pid}.dump") in recorded.leftovers()
    for path in recorded.leftovers():
        path.unlink()
    rows = recorded.report("--by", "function,tier")["rows"]
    assert (rows[0]["function"], rows[0]["source"], rows[0]["tier"]) == (
        "hot_alpha", f"{HOT}:4", "jit")
    assert not any("hot_alpha;hot_alpha" in stack for stack in program_stacks(recorded.path))


def test_a_regular_expression_has_its_callers(tmp_path):
    script = """function matching($s) { for ($i = 2000; $i--;) preg_match("/(a|b)*c$/", $s); }
                matching(str_repeat("ab", 99) . "ce");"""
    result = report(record(tmp_path, *php(), "-r", script))
    assert count(result, "matching", "total") > 0.5 * result["samples"]
    assert count(result, "matching") < 0.05 * result["samples"]


def test_source_has_the_samples_of_each_line(tmp_path):
    shown = jitsight("annotate", record(tmp_path, *php(), HOT, 0.3), "-s", "hot_alpha").stdout
    assert re.search(r"\d%.* 6 +for \(\$i = 0", shown), shown


@pytest.mark.parametrize("build", CONDA)
def test_the_table_is_what_the_headers_say(build):
    row = run(ROOT / "scripts" / "php-layout", conda_prefix(build) / "include" / "php").stdout
    assert len(row) > 100
    assert "".join(row.split()) in "".join((ROOT / "src/runtime/php/layouts.c").read_text().split())


@pytest.mark.parametrize("variable, message", [
    ("executor_globals", "does not know PHP 9.9.1, only 8.1 to"),
    ("executor_globals_offset", "does not know thread-safe (ZTS) builds of PHP")])
def test_an_unknown_build_is_refused_by_name(variable, message, tmp_path):
    (tmp_path / "future.c").write_text("""
        #include <time.h>
        struct { int size, api; char rest[80]; const char *version; }
            core = {0, 29990101, "", "9.9.1"};
        void *bucket = &core;
        struct { long rest[2]; void *buckets; int count; } module_registry = {{0}, &bucket, 1};
        char VARIABLE[2048];
        __attribute__((noinline)) void execute_ex(void) { while (clock() < CLOCKS_PER_SEC / 4) {} }
        int main(void) { execute_ex(); }""")
    program = compile_c(tmp_path / "future.c", tmp_path / "php", "-rdynamic",
                        f"-DVARIABLE={variable}")
    assert message in run(JITSIGHT, "record", "--", program, cwd=tmp_path).stderr
    result = report(tmp_path / "jitsight.data")
    assert result["quality"]["hidden_frames"] > 0.8 * result["samples"]
    assert count(result, "clock", "total") > 0


def test_no_rebuild_is_advised_for_a_fibers_stack(tmp_path):
    script = """$fiber = new Fiber(function () { for (;;) Fiber::suspend(); });
                $fiber->start();
                for ($i = 0; $i < 3000000; $i++) $fiber->resume();"""
    result = report(record(tmp_path, *php(), "-r", script, flags=["-F", 4999]))
    faults = result["quality"]["stack_faults"]
    mendless = sum(fault["samples"] for fault in faults if "switches stacks" in fault["remedy"])
    rebuild = sum(fault["samples"] for fault in faults if "unwind-tables" in fault["remedy"])
    assert mendless > 10 * rebuild
