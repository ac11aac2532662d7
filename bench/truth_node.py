"""TypeScript's compiler and a Fastify service on two Nodes, with `node --cpu-prof` as the peer."""
import json
import shutil
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Optional

from harness import ROOT, Bench, Command, conda_program, run
from node_ticks import compare_ticks
from truth import Peer, Program, Row, builds, load_service

SOURCES = ROOT / "bench" / "node"
TSC = "node_modules/typescript/lib/tsc.js"
ORDERS = json.dumps([{"customer": f" Customer {n * 7919 % 40}", "name": f"item {n}",
                      "price": n % 50 + 0.5, "count": n} for n in range(200)]).encode()


def with_cpu_prof(command: Command) -> Command:
    return [command[0], "--cpu-prof", "--cpu-prof-name=peer.cpuprofile", *command[1:]]


def read_cpu_profile(folder: Path) -> Counter[str]:
    """A function is known by where it starts. Native ones count in their callers, and those
    without a file are left out."""
    profile = json.loads((folder / "peer.cpuprofile").read_text())
    names: dict[int, Optional[str]] = {}
    for node in profile["nodes"]:  # Each comes before its children.
        frame = node["callFrame"]
        if frame["lineNumber"] >= 0 and frame["url"]:
            names[node["id"]] = f"{Path(frame['url']).name}:{frame['lineNumber'] + 1}"
        elif frame["lineNumber"] >= 0 or frame["functionName"].startswith("RegExp"):
            names[node["id"]] = None
        names.update(dict.fromkeys(node.get("children", []), names.get(node["id"])))
    return Counter(name for sample in profile["samples"] if (name := names.get(sample)))


def name_of_row(row: Row) -> Optional[str]:
    is_javascript = row["tier"] in ("interpreter", "baseline", "mid", "optimized") and row["source"]
    return Path(row["source"]).name if is_javascript and " > eval" not in row["source"] else None


def prepare(folder: Path) -> None:
    """The compiler checks Fastify's own source, and the declarations of a browser."""
    modules = Path(run([SOURCES / "scripts" / "npm-tools"], folder).strip())
    (folder / "node_modules").symlink_to(modules)
    shutil.copy(SOURCES / "service.js", folder)
    shutil.copytree(modules / "fastify" / "lib", folder / "lib")
    options = {"allowJs": True, "sourceMap": True, "outDir": "out", "types": [],
               "target": "es2015", "module": "commonjs", "noResolve": True}
    (folder / "tsconfig.json").write_text(json.dumps({"compilerOptions": options,
                                                      "include": ["lib"]}))


def programs(bench: Bench) -> Iterator[Program]:
    peer = Peer("--cpu-prof", with_cpu_prof, read_cpu_profile, name_of_row, charges_callers=True)
    folder = bench.input("node", prepare)
    for version in (20, 24):
        if not (node := conda_program("node", f"nodejs={version}")):
            continue
        yield Program(f"tsc on Node {version}", folder,
                      [node, TSC], peer, explain=compare_ticks)
        yield Program(f"Fastify on Node {version}", folder, [node, "service.js"], peer,
                      partial(load_service, ORDERS, round(8000 * bench.scale)),
                      explain=compare_ticks)


def versions(bench: Bench) -> Iterator[tuple[str, Program]]:
    for version, node in builds("node", "nodejs=18", None, "nodejs=26"):
        yield f"Node {version}", Program("tsc", bench.input("node", prepare), [node, TSC], None)
