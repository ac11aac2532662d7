"""Debian's PHP_CodeSniffer on its own sources, with the Excimer extension as the peer."""
import shutil
import sys
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Optional

from harness import Bench, Command
from truth import Peer, Program, Row, builds

SOURCES = Path("/usr/share/php/PHP/CodeSniffer/src")
FILES = 200
WITH_JIT = ["-dopcache.enable_cli=1", "-dopcache.jit=tracing", "-dopcache.jit_buffer_size=64M"]
EXCIMER = """<?php
$profiler = new ExcimerProfiler;
$profiler->setPeriod(0.001);
$profiler->setMaxDepth(1);
$profiler->start();
register_shutdown_function(function () use ($profiler) {
    $profiler->stop();
    file_put_contents(__DIR__ . "/peer.txt", $profiler->getLog()->formatCollapsed());
});
"""


def plain_name(function: str) -> str:
    """Excimer names closures and files by their paths."""
    return "{other}" if function.startswith("/") or "{" in function else function


def with_excimer(command: Command) -> Command:
    return [command[0], "-dauto_prepend_file=./excimer.php", *command[1:]]


def read_leaves(folder: Path) -> Counter[str]:
    leaves: Counter[str] = Counter()
    for line in (folder / "peer.txt").read_text().splitlines():
        stack, count = line.rsplit(" ", 1)
        leaves[plain_name(stack.rsplit(";", 1)[-1])] += int(count)
    return leaves


def name_of_row(row: Row) -> Optional[str]:
    is_php = row["tier"] in ("interpreter", "jit") and row["source"]
    return plain_name(row["function"]) if is_php else None


def prepare(folder: Path) -> None:
    (folder / "excimer.php").write_text(EXCIMER)


def programs(bench: Bench) -> Iterator[Program]:
    if not (phpcs := shutil.which("phpcs")):
        print("skipped: phpcs is not installed", file=sys.stderr)
        return
    files = sorted(SOURCES.rglob("*Sniff.php"))[:round(FILES * bench.scale)]
    job: Command = [phpcs, "-q", "--standard=PSR12", "--report=summary",
                    *(word for kind in ("errors", "warnings")
                      for word in ("--runtime-set", f"ignore_{kind}_on_exit", "1")), *files]
    peer = Peer("Excimer", with_excimer, read_leaves, name_of_row, charges_callers=True)
    folder = bench.input("php", prepare)
    yield Program("phpcs", folder, ["php", *job], peer)
    yield Program("phpcs with the JIT", folder, ["php", *WITH_JIT, *job], peer)


def versions(bench: Bench) -> Iterator[tuple[str, Program]]:
    for plain in islice(programs(bench), 1):
        for version, php in builds("php", "php=8.1", None, "php=8.5"):
            # Only Debian's PHP looks for Debian's libraries by itself.
            command: Command = [php, "-dinclude_path=/usr/share/php", *plain.command[1:]]
            yield f"PHP {version}", Program(plain.name, plain.folder, command, None)
