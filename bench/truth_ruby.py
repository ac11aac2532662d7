"""rdoc on part of Ruby's library, with rbspy as the peer."""
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Optional

from harness import Bench, Command, conda_program, run
from truth import Peer, Program, Row, builds

FILES = 150


def plain_name(file: str, method: str) -> str:
    """rbspy does not qualify blocks, and has no file for Ruby's built-in scripts."""
    file = "unknown" if file.startswith("<internal:") else file
    return f"{Path(file).name}:{re.split('[#. ]', method)[-1]}"


def with_rbspy(rbspy: Path, rate: str, command: Command) -> Command:
    return [rbspy, "record", "--silent", "--rate", rate, "--format", "collapsed", "--file",
            "peer.txt", "--raw-file", "peer.raw", "--", *command]


def read_leaves(folder: Path) -> Counter[str]:
    leaves: Counter[str] = Counter()
    for line in (folder / "peer.txt").read_text().splitlines():
        stack, count = line.rsplit(" ", 1)
        frames = [frame for frame in stack.split(";") if "[c function]" not in frame]
        if frames and (match := re.fullmatch(r"(.*) - (.*?)(:\d+)?", frames[-1])):
            leaves[plain_name(match[2], match[1])] += int(count)
    return leaves


def name_of_row(row: Row) -> Optional[str]:
    if row["tier"] not in ("interpreter", "jit") or not row["source"]:
        return None
    return plain_name(re.sub(r"(:\d+)+$", "", row["source"]), row["function"])


def rdoc_on_rubygems(bench: Bench, ruby: Path) -> Command:
    library = run([ruby, "-e", "print RbConfig::CONFIG['rubylibdir']"], bench.folder)
    files = sorted(Path(library, "rubygems").glob("*.rb"))
    return [ruby.with_name("rdoc"), "--quiet", "--dry-run", "--ri", "--op", "doc",
            *files[:round(FILES * bench.scale)]]


def programs(bench: Bench) -> Iterator[Program]:
    rbspy, ruby = conda_program("rbspy"), conda_program("ruby", "ruby=3.4")
    if not rbspy or not ruby:
        return
    rdoc = rdoc_on_rubygems(bench, ruby)
    peer = Peer("rbspy", partial(with_rbspy, rbspy, "200"), read_leaves, name_of_row,
                charges_callers=True, wrap_at_999_hz=partial(with_rbspy, rbspy, "999"))
    folder = bench.input("ruby", lambda _: None)
    yield Program("rdoc", folder, [ruby, *rdoc], peer)
    yield Program("rdoc with YJIT", folder, [ruby, "--yjit", *rdoc], peer)


def versions(bench: Bench) -> Iterator[tuple[str, Program]]:
    folder = bench.input("ruby", lambda _: None)
    for version, ruby in builds("ruby", None, "ruby"):  # Debian's is the oldest that is read
        yield f"Ruby {version}", Program("rdoc", folder, [ruby, *rdoc_on_rubygems(bench, ruby)],
                                         None)
