"""javac and an HTTP service on two JDKs, with the JDK's flight recorder as the peer."""
import json
import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Optional

from harness import ROOT, Bench, Command, conda_program, run
from truth import Peer, Program, Row, builds, load_service

PACKAGE = "java.base/java/util/concurrent/"
JAVAC = ["-m", "jdk.compiler/com.sun.tools.javac.Main", "-nowarn", "-d", "out",
         "--patch-module", "java.base=java.base", "@files"]
ORDERS = "<orders>" + "".join(
    f"<order><name>item {n * 7919 % 1000}</name><price>{n % 50}.5</price><count>{n}</count></order>"
    for n in range(400)) + "</orders>"


def with_flight_recorder(command: Command) -> Command:
    return [command[0], "-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints",
            "-Xlog:jfr+startup=off",
            "-XX:StartFlightRecording:filename=peer.jfr,settings=none,"
            "+jdk.ExecutionSample#enabled=true,+jdk.ExecutionSample#period=1ms", *command[1:]]


def plain_name(class_name: str, method: str) -> str:
    """Generated classes have other names in each run."""
    return re.sub(r"(\$\d+)?[/+.]0x.*", "", class_name).replace("/", ".") + "." + method


def read_flight_recording(java: Path, folder: Path) -> Counter[str]:
    text = run([java.with_name("jfr"), "print", "--json", "--stack-depth", "1", "--events",
                "jdk.ExecutionSample", "peer.jfr"], folder)
    stacks = (event["values"]["stackTrace"] for event in json.loads(text)["recording"]["events"])
    methods = (stack["frames"][0]["method"] for stack in stacks if stack and stack["frames"])
    return Counter(plain_name(method["type"]["name"], method["name"]) for method in methods)


def name_of_row(row: Row) -> Optional[str]:
    match = re.fullmatch(r"\S+ (.*)\.([^.]*)\(.*\)", row["source"] or "")
    is_java = match and row["tier"] in ("interpreter", "baseline", "optimized")
    return plain_name(match[1], match[2]) if match and is_java else None


def prepare(java: Path, scale: float, folder: Path) -> None:
    with zipfile.ZipFile(java.resolve().parents[1] / "lib" / "src.zip") as sources:
        names = sorted(name for name in sources.namelist() if name.startswith(PACKAGE))
        names = names[:round(len(names) * scale)]
        sources.extractall(folder, names)
    (folder / "files").write_text("\n".join(name for name in names if name.endswith(".java")))
    run([java.with_name("javac"), "-d", ".", ROOT / "bench" / "HttpService.java"], folder)


def programs(bench: Bench) -> Iterator[Program]:
    for version in (17, 25):
        java = conda_program("java", f"openjdk={version}")
        if not java:
            continue
        folder = bench.input(f"java-{version}", partial(prepare, java, bench.scale))
        peer = Peer("JFR", with_flight_recorder, partial(read_flight_recording, java), name_of_row)
        yield Program(f"javac {version}", folder, [java, *JAVAC], peer)
        yield Program(f"HTTP service {version}", folder, [java, "HttpService"], peer,
                      partial(load_service, ORDERS.encode(), round(600 * bench.scale)))


def prepare_without_modules(java: Path, folder: Path) -> None:
    with zipfile.ZipFile(java.parents[1] / "src.zip") as sources:
        names = [name for name in sources.namelist()
                 if name.startswith(PACKAGE.removeprefix("java.base/")) and name.endswith(".java")]
        sources.extractall(folder, names)
    (folder / "files").write_text("\n".join(names))
    (folder / "out").mkdir()


def versions(bench: Bench) -> Iterator[tuple[str, Program]]:
    for version, java in builds("java", "openjdk=8", None, "openjdk=25"):
        major = version.split(".")[0]
        command: Command = [java, *JAVAC]
        if major == "8":
            folder = bench.input("java-8", partial(prepare_without_modules, java))
            command = [java.with_name("javac"), "-XDignore.symbol.file", "-d", "out", "@files"]
        elif with_sources := conda_program("java", f"openjdk={major}"):  # Debian's has none
            folder = bench.input(f"java-{major}", partial(prepare, with_sources, bench.scale))
        else:
            continue
        yield f"Java {version.replace('.0', '')}", Program("javac", folder, command, None)
