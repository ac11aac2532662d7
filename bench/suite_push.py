"""What `record --push` costs over half an hour, while light programs come and go. It needs root,
and is kept to a cgroup of its own and a store on localhost."""
import gzip
import os
import random
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from harness import JITSIGHT, Bench, Command, run
from suite_rotate import judge

READINGS = 60

# Each works for 15 ms and sleeps for 300, for as many seconds as it is told.
SOURCES = {
    "light.js": """
function js_request(n) {
  const rows = Array.from({ length: 200 }, (_, i) => ({ id: i * n % 97, name: `row ${i}` }));
  return JSON.parse(JSON.stringify(rows)).sort((a, b) => a.id - b.id).length;
}
setInterval(() => {
  for (let n = 0, end = Date.now() + 15; Date.now() < end;) js_request(n++);
}, 300);
setTimeout(() => process.exit(), process.argv[2] * 1000);
""",
    "light.py": """
import json, sys, time
def python_request(n):
    rows = [{"id": i * n % 97, "name": f"row {i}"} for i in range(200)]
    return sorted(json.loads(json.dumps(rows)), key=lambda row: row["id"])
for n in range(int(float(sys.argv[1]) / 0.31)):
    end = time.monotonic() + 0.015
    while time.monotonic() < end:
        python_request(n)
    time.sleep(0.3)
""",
    "Light.java": """
public class Light {
    static int java_request(int n) {
        var rows = new java.util.TreeMap<String, Integer>();
        for (int i = 0; i < 200; i++) rows.put("row " + i * n % 97, i);
        return rows.toString().length();
    }
    public static void main(String[] args) throws Exception {
        for (int n = 0; n < Double.parseDouble(args[0]) / 0.31; n++) {
            for (long end = System.nanoTime() + 15_000_000; System.nanoTime() < end;)
                java_request(n);
            Thread.sleep(300);
        }
    }
}
""",
}
PROGRAMS: dict[str, Command] = {"js_request": ["node", "light.js"],
                                "python_request": [sys.executable, "light.py"],
                                "java_request": ["java", "-XX:-UsePerfData", "Light"]}
bodies: list[bytes] = []


class Store(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self) -> None:
        bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response_only(200)
        self.send_header("Content-Length", "0")
        self.end_headers()


def come_and_go(command: Command, group: Path, folder: Path, end: float,
                is_over: threading.Event) -> None:
    lives = random.Random(str(command[1:]))
    while (left := end - time.monotonic()) > 1 and not is_over.is_set():
        run(["sh", "-c", f'echo 0 >{group}/cgroup.procs && exec "$@"', "sh", *command,
             str(min(lives.uniform(5, 60), left))], folder)


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def megabytes(pid: int, field: str) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split(f"{field}:")[1].split()[0]) * 1024 / 1e6


def watch(bench: Bench, recorder: int, seconds: float) -> None:
    start = time.monotonic()
    memory = []
    for _ in range(READINGS):
        time.sleep(seconds / READINGS * 0.99)  # out of step with the rotation
        # The kernel may take back pages of files, which would hide a growth.
        memory.append(megabytes(recorder, "RssAnon"))
    share = cpu_seconds(recorder) / (time.monotonic() - start)
    peak = megabytes(recorder, "VmHWM")
    bench.result("record --push: CPU", f"{share:.2%} of a core", "OpenTelemetry's states 1%", "",
                 "under 1%", share < 0.01)
    bench.result("record --push: peak memory", f"{peak:.0f} MB", "OpenTelemetry's states 250 MB",
                 "", "under 100 MB", peak < 100)
    judge(bench, "record --push: anonymous memory", memory)


def push(bench: Bench, group: Path, folder: Path, port: int) -> None:
    seconds = 1800 if bench.scale == 1 else 90
    end, is_over = time.monotonic() + seconds, threading.Event()
    programs = [threading.Thread(target=come_and_go, args=(command, group, folder, end, is_over))
                for command in PROGRAMS.values()]
    with subprocess.Popen([JITSIGHT, "record", "-a", "--cgroup", group, "--spool", folder, "--push",
                           f"http://127.0.0.1:{port}"]) as recorder:
        try:
            for program in programs:
                program.start()
            watch(bench, recorder.pid, seconds)
        finally:
            recorder.terminate()
            is_over.set()
            for program in programs:
                program.join()
    used = int((group / "cpu.stat").read_text().split()[1]) / 1e6 / seconds
    print(f"the programs used {used:.1%} of a core; a request has "
          f"{sum(map(len, bodies)) // max(len(bodies), 1)} bytes", file=sys.stderr)
    for function in PROGRAMS:
        having = sum(function.encode() in gzip.decompress(body) for body in bodies)
        bench.result(f"record --push: intervals that name {function}", f"{having} of {len(bodies)}",
                     "", "", "over 80%", having > 0.8 * len(bodies))


def run_suite(bench: Bench) -> None:
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    roots = [row[1] for row in mounts if row[2] == "cgroup2" and os.access(row[1], os.W_OK)]
    if not roots:
        print("skipped: the push needs root and cgroup v2", file=sys.stderr)
        return
    group = Path(roots[0], f"jitsight-bench-{os.getpid()}")
    with tempfile.TemporaryDirectory() as name, \
            ThreadingHTTPServer(("127.0.0.1", 0), Store) as store:
        folder = Path(name)
        for file, source in SOURCES.items():
            (folder / file).write_text(source)
        run(["javac", "Light.java"], folder)
        threading.Thread(target=store.serve_forever, daemon=True).start()
        group.mkdir()
        try:
            push(bench, group, folder, store.server_port)
        finally:
            group.rmdir()
            store.shutdown()
