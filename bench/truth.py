"""What the truth benchmark needs to know of a real program, and of a peer that profiles it."""
import http.client
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Optional

from harness import Bench, Command, conda_program

CLIENTS = 2
Row = dict[str, Any]  # of `report --json`


@dataclass
class Peer:
    name: str
    # Turns the program's command into one that the peer profiles.
    wrap: Callable[[Command], Command]
    # Self samples by function, from what that run left in the folder.
    read: Callable[[Path], Counter[str]]
    # The peer's name for one of our rows. None for code in which the peer takes no samples.
    name_of: Callable[[Row], Optional[str]]
    # It counts time in native code for the function that called it.
    charges_callers: bool = False
    # For its cost, where `wrap` has it sample more slowly so that it keeps up.
    wrap_at_999_hz: Optional[Callable[[Command], Command]] = None


@dataclass
class Program:
    name: str
    folder: Path
    command: Command
    peer: Optional[Peer]
    # Puts a fixed load on a service, which then ends with its standard input. None for a batch job.
    load: Optional[Callable[["subprocess.Popen[str]"], None]] = None
    explain: Optional[Callable[[Bench, "Program"], None]] = None  # why the peer differs


def builds(name: str, *packages: Optional[str]) -> Iterator[tuple[str, Path]]:
    """The version and the path of a runtime from each conda-forge package. None is the system's."""
    for package in packages:
        path = conda_program(name, package) if package else Path("/usr/bin", name)
        if not path or not path.exists():
            print(f"skipped: {package or name} is not installed", file=sys.stderr)
            continue
        said = subprocess.check_output([path, "-version" if name == "java" else "--version"],
                                       stderr=subprocess.STDOUT, text=True)
        version = re.findall(r"(?:1\.(?=8))?(\d+\.\d+)", said)[0]
        yield version if package else f"{version}, the system's", path


def overlap(first: Counter[str], second: Counter[str]) -> float:
    return sum(min(count / first.total(), second[name] / second.total())
               for name, count in first.items())


def post(port: int, body: bytes, count: int) -> None:
    connection = http.client.HTTPConnection("127.0.0.1", port)
    kind = "xml" if body.startswith(b"<") else "json"
    for _ in range(count):
        connection.request("POST", "/", body, {"Content-Type": f"application/{kind}"})
        response = connection.getresponse()
        assert response.status == 200 and response.read()


def load_service(body: bytes, requests: int, service: "subprocess.Popen[str]") -> None:
    """The service prints its port first."""
    assert service.stdout
    port = int(service.stdout.readline())
    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(partial(post, port, body), [requests // CLIENTS] * CLIENTS))
