"""`record --push`, against a store of our own on localhost."""
import gzip
import re
import socket
import ssl
import sys
import time
import urllib.parse
from pathlib import Path

import pytest

from cgroup_support import CONTAINED, inside, own_cgroup
from record_support import build, running, wait_until
from store_support import HANG, HANG_UP, own_store, read_otlp, without_proxies
from support import JITSIGHT, ROOT, WORKLOADS, jitsight, need, run

SECRET = "s3cr3t-t0k3n-9f8e7d"
QUICK = ["-F", 499, "--rotate", "200ms"]


@pytest.fixture(scope="module")
def light(tmp_path_factory):
    """A program that every interval of 200 ms has samples of, and that costs little."""
    script = tmp_path_factory.mktemp("light") / "light.py"
    script.write_text("import time\n"
                      "def work():\n"
                      "    end = time.thread_time() + 0.005\n"
                      "    while time.thread_time() < end: sum(range(999))\n"
                      "while True: work(); time.sleep(0.08)\n")
    with running(sys.executable, script) as process:
        yield process


@pytest.fixture(scope="module")
def idle():
    with running("sleep", 600) as process:
        wait_until(lambda: "(sleep) S" in Path(f"/proc/{process.pid}/stat").read_text())
        yield process


@pytest.fixture(scope="module")
def sleeper(tmp_path_factory):
    return build(tmp_path_factory.mktemp("sleeper"), "sleeper")


def push(folder, url, *words, env=None, **options):
    return jitsight("record", "--push", url, "--spool", "spool", *words, cwd=folder,
                    env=without_proxies(**env or {}), **options).stderr


class Pusher:
    """A recorder of a running process, with what it says in a file."""

    def __init__(self, folder, url, process, *flags):
        self.log = folder / f"said-{time.monotonic_ns()}"
        with open(self.log, "w") as log:
            self.context = running(JITSIGHT, "record", "--push", url, "--spool", "spool", *QUICK,
                                   "-p", process.pid, *flags, cwd=folder, stderr=log,
                                   env=without_proxies())
            self.process = self.context.__enter__()

    def __enter__(self):
        return self

    def __exit__(self, *details):
        return self.context.__exit__(*details)

    def said(self):
        return self.log.read_text()

    def end(self):
        self.process.terminate()
        assert self.process.wait(60) == 0, self.said()
        return self.said()


def spooled(folder):
    return sorted(folder.glob("spool/*/request.*"))


def has_samples(path):
    time.sleep(0.2)
    return jitsight("export", path, status=None).stdout


def counts(said):
    found = re.search(r"intervals for \S+: (\d+) sent, (\d+) dropped(?:, (\d+) left)?", said)
    return tuple(int(number or 0) for number in found.groups())


def profiles_of(folder, requests):
    return read_otlp(folder, *(gzip.decompress(request.body) for request in requests))


def nanoseconds(profiles):
    return sum(sample["value"] for profile in profiles for sample in profile["samples"])


def recorded_nanoseconds(folder):
    """Of each interval that has samples, from the files of -o."""
    exports = (jitsight("export", "-f", "otlp", path, text=False).stdout
               for path in sorted(folder.glob("kept.data.*")))
    return [nanoseconds(profiles) for profiles in read_otlp(folder, *exports) if profiles]


@pytest.fixture
def two_programs(tmp_path, sleeper):
    """Pushes Python in a container and a C program beside it, and gives the container's id."""
    def push_to(url, *flags):
        container = "0123456789abcdef" * 4
        with own_cgroup() as group, own_cgroup(group, f"docker-{container}.scope") as below:
            with running(*inside(below), *CONTAINED, sys.executable, WORKLOADS / "hot.py", 600):
                said = push(tmp_path, url, "-a", "--cgroup", group, "--label", "service=shop",
                            "--label", "zone=eu 1&é", *flags, "--", *inside(group), sleeper,
                            0.6, 50)
        assert counts(said) == (1, 0, 0) and not list(tmp_path.glob("spool/*/*"))
        assert not list(tmp_path.glob("jitsight.data*"))
        return container
    return push_to


def test_otlp_is_named_and_labelled(tmp_path, two_programs):
    began = time.time_ns()
    with own_store() as store:
        container = two_programs(store.url, "-F", 499)
    [request] = store.requests
    assert request.path == "/v1development/profiles"
    assert request.headers["Content-Type"] == "application/x-protobuf"
    assert request.headers["Content-Encoding"] == "gzip"
    [profiles] = profiles_of(tmp_path, [request])
    common = {"service.name": "shop", "host.name": socket.gethostname(), "zone": "eu 1&é"}
    [python] = [one for one in profiles if one["resource"].get("process.runtime.name") == "CPython"]
    assert python["resource"].items() >= {**common, "container.id": container}.items()
    assert any([frame["name"] for frame in sample["stack"] if frame["file"].endswith("hot.py")][:2]
               == ["hot_alpha", "outer_driver"] for sample in python["samples"])
    [native] = [one for one in profiles if one["resource"]["process.executable.name"] == "sleeper"]
    assert native["resource"] == {**common, "process.executable.name": "sleeper"}
    assert native["type"] == ["cpu", "nanoseconds"] and 0.15e9 < nanoseconds([native]) < 0.6e9
    assert began < native["time"] < native["time"] + native["duration"] < time.time_ns()


def test_pyroscope_gets_pprof_with_the_labels_of_processes(tmp_path, two_programs):
    began = int(time.time())
    with own_store() as store:
        container = two_programs(f"{store.url}/pyroscope/ingest?tenant=a", "-F", 499)
    [request] = store.requests
    url = urllib.parse.urlsplit(request.path)
    query = dict(urllib.parse.parse_qsl(url.query))
    assert url.path == "/pyroscope/ingest" and "Content-Encoding" not in request.headers
    assert began <= int(query.pop("from")) < int(query.pop("until")) <= time.time() + 1
    assert query == {"tenant": "a", "name": f"shop{{host={socket.gethostname()},zone=eu 1&é}}",
                     "format": "pprof", "spyName": "jitsight"}
    (tmp_path / "sent.pb.gz").write_bytes(request.body)

    def pprof(*flags):
        return run(need("go"), "tool", "pprof", "-symbolize=none", *flags, "sent.pb.gz",
                   cwd=tmp_path).stdout

    keys = re.findall(r"(\w+): Total", pprof("-tags"))
    assert sorted(keys) == ["container", "process", "runtime"]
    top = pprof("-top", f"-tagfocus=container={container}", "-tagignore=process=sleeper")
    assert "Type: cpu" in top and "hot_alpha" in top and " compute" not in top
    assert not re.search(r"0x[0-9a-f]{6}", pprof("-raw"))


@pytest.mark.parametrize("flags", [[], ["--sampler", "timer"]])
def test_the_default_is_19_hz_of_cpu_time(tmp_path, sleeper, flags):
    with own_store() as store:
        push(tmp_path, store.url, *flags, sleeper, 0.6, 100)
    [profiles] = profiles_of(tmp_path, store.requests)
    [profile] = [one for one in profiles if one["resource"]["process.executable.name"] == "sleeper"]
    assert profile["period"] == 10 ** 9 // 19 and profile["type"] == ["cpu", "nanoseconds"]
    assert profile["resource"]["service.name"] == "unknown_service:sleeper"


def test_a_store_that_is_absent_fails_hangs_and_recovers(tmp_path, light, idle):
    script = [200, 503, HANG, 200, (429, {"Retry-After": "1"}, b""), 200, HANG_UP, HANG_UP, 200,
              502]
    with own_store(*script, listens=False) as store:
        with Pusher(tmp_path, store.url, light, "-o", "kept.data") as pusher:
            wait_until(lambda: "intervals waiting" in pusher.said())
            store.listen()
            wait_until(lambda: any(request.status == HANG for request in store.requests))
            waiting = len(spooled(tmp_path))
            wait_until(lambda: len(spooled(tmp_path)) >= waiting + 3)  # sampling goes on
            store.released.set()
            wait_until(lambda: not store.script and not spooled(tmp_path))
            said = pusher.end()
        assert "takes intervals again" in said and counts(said)[1] == 0
        push(tmp_path, store.url, "-p", idle.pid, "-d", "1ms")  # for what a slow end left
    accepted = profiles_of(tmp_path, store.accepted())
    recorded = recorded_nanoseconds(tmp_path)
    assert [nanoseconds(profiles) for profiles in accepted] == recorded
    assert len({request.body for request in store.accepted()}) == len(recorded) > 10
    for request, following in zip(store.requests, store.requests[1:]):
        assert (following.body == request.body) == (request.status != 200)
        assert following.time - request.time >= {429: 1, 503: 0.25}.get(request.status, 0)


def test_intervals_survive_a_restart_and_a_kill(tmp_path, light, idle):
    with own_store(answer=HANG) as store:
        with Pusher(tmp_path, store.url, light) as pusher:
            wait_until(lambda: len(spooled(tmp_path)) >= 2)
            sent, dropped, left = counts(pusher.end())
        assert (sent, dropped, left) == (0, 0, len(spooled(tmp_path)))
        store.answer = 503
        with Pusher(tmp_path, store.url, light, "--rotate", "1h"):
            wait_until(lambda: any(map(has_samples, tmp_path.glob("spool/*/recording.*"))))
        store.answer = 200
        with own_store() as other:
            push(tmp_path, other.url, "-p", idle.pid, "-d", "1ms")
        with Pusher(tmp_path, store.url, idle) as pusher:
            wait_until(lambda: len(store.accepted()) > left)
            accepted = store.accepted()
            pusher.end()
    assert not other.requests and not list(tmp_path.glob("spool/*/*"))
    times = [profiles[0]["time"] for profiles in profiles_of(tmp_path, accepted)]
    assert len(times) == left + 1 and times == sorted(set(times))


def test_a_full_spool_drops_the_oldest_and_tells(tmp_path, light):
    with own_store(answer=(503, {"Retry-After": "600"}, b"")) as store, \
            Pusher(tmp_path, store.url, light, "--spool-size", "16K", "-o", "kept.data") as pusher:
        wait_until(lambda: spooled(tmp_path))
        first = spooled(tmp_path)[0]
        wait_until(lambda: "the spool is full" in pusher.said())
        sent, dropped, left = counts(pusher.end())
    assert len(store.requests) == 1 and not first.exists()
    assert sum(path.stat().st_size for path in spooled(tmp_path)) <= 16384
    assert (sent, left) == (0, len(spooled(tmp_path)))
    assert dropped + left == len(recorded_nanoseconds(tmp_path))


def test_a_damaged_request_is_dropped_and_told(tmp_path, sleeper):
    with own_store(answer=503) as store:
        push(tmp_path, store.url, "-F", 499, sleeper, 0.04, 20)
        [path] = spooled(tmp_path)
        path.write_bytes(path.read_bytes()[:-1])
        (path.parent / "notes.txt").write_text("mine")
        store.answer = 200
        said = push(tmp_path, store.url, "-F", 499, sleeper, 0.04, 20)
    assert f"{path.name}: is damaged" in said and counts(said) == (1, 1, 0)
    assert [one.name for one in path.parent.iterdir()] == ["notes.txt"]


@pytest.mark.parametrize("path, answer, told, outcome", [
    ("/", (400, {}, b"\x08\x03\x12\x08too \x1b[2J"), r"400: too \x1b[2J", (0, 1, 0)),
    ("/", (200, {}, b"\x0a\x07\x08\x01\x12\x03old"), "rejected a part: old", (0, 1, 0)),
    ("/", (200, {}, b"\x0a\x07\x12\x05hurry"), "200: hurry", (1, 0, 0)),
    ("/", (200, {}, b"\x0a\xff\xff\xff\xff\x0f" + b"\xff" * 9999), "", (1, 0, 0)),
    ("/", 500, "answered 500", (0, 1, 0)),
    ("/", 504, "answered 504", (0, 0, 1)),
    ("/", (307, {"Location": "/elsewhere"}, b""), "answered 307", (0, 1, 0)),
    ("/ingest", 500, "answered 500", (0, 0, 1)),
    ("/ingest", (422, {}, b"too old\nmore"), "422: too old;", (0, 1, 0)),
])
def test_what_an_answer_means(tmp_path, sleeper, path, answer, told, outcome):
    with own_store(answer=answer) as store:
        said = push(tmp_path, store.url + path, "-F", 499, sleeper, 0.04, 20)
    assert told in said and counts(said) == outcome
    assert outcome[2] or len(store.requests) == 1


@pytest.mark.parametrize("source, status", [("variable", 401), ("file", 400)])
def test_credentials_reach_the_store_alone(tmp_path, sleeper, source, status):
    text = f"Authorization: Bearer {SECRET}\nX-Scope-OrgID: team"
    (tmp_path / "headers").write_text(f"\ufeff# the store\n\n{text} ", "utf-8", newline="\r\n")
    flags = ["--push-headers", "headers"] if source == "file" else []
    with own_store(answer=(status, {}, f"no such token as {SECRET}".encode())) as store:
        said = push(tmp_path, f"{store.url}/ingest?key=hush", *flags, "-F", 499, "-o", "kept.data",
                    "sh", "-c", f"env >environment; {sleeper} 0.04 20",
                    env={} if flags else {"JITSIGHT_PUSH_HEADERS": text})
    [request] = store.requests
    assert request.headers["Authorization"] == f"Bearer {SECRET}"
    assert request.headers["X-Scope-OrgID"] == "team"
    assert f"answered {status}" in said and SECRET not in said and "hush" not in said
    assert SECRET.encode() not in gzip.decompress(request.body)
    for name in ("environment", "kept.data.000001"):
        assert SECRET.encode() not in (tmp_path / name).read_bytes()


def test_a_renewed_token_is_used(tmp_path, light):
    (tmp_path / "headers").write_text("Authorization: first")
    with own_store() as store, \
            Pusher(tmp_path, store.url, light, "--push-headers", "headers") as pusher:
        wait_until(lambda: store.requests)
        (tmp_path / "headers").write_text("Authorization: second")
        wait_until(lambda: store.requests[-1].headers["Authorization"] == "second")
        assert counts(pusher.end())[1] == 0


def test_tls_is_verified(tmp_path, sleeper):
    def certify(name, subject):
        run(need("openssl"), "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
            "-nodes", "-keyout", f"{name}.key", "-out", name, "-subj", "/CN=store", "-addext",
            f"subjectAltName={subject}", cwd=tmp_path)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(tmp_path / name, tmp_path / f"{name}.key")
        return context

    command = ["-F", 499, sleeper, 0.04, 20]
    with own_store(tls=certify("other.pem", "DNS:other.invalid")) as store:
        said = push(tmp_path, store.url, "--push-ca", "other.pem", *command)
        assert "subject name" in said and not store.requests
    with own_store(tls=certify("store.pem", "IP:127.0.0.1")) as store:
        said = push(tmp_path, store.url, *command)
        assert "certificate" in said and counts(said) == (0, 0, 1) and not store.requests
        assert counts(push(tmp_path, store.url, "--push-ca", "store.pem", *command)) == (2, 0, 0)


def test_no_proxy_gets_what_is_for_localhost(tmp_path, sleeper):
    with own_store() as store, own_store() as proxy:
        push(tmp_path, store.url, "-F", 499, sleeper, 0.04, 20,
             env={"http_proxy": proxy.url, "ALL_PROXY": proxy.url})
    assert len(store.requests) == 1 and not proxy.requests


def test_two_recorders_share_no_spool(tmp_path, light, sleeper):
    with own_store(HANG) as store, Pusher(tmp_path, store.url, light):
        wait_until(lambda: store.requests)
        assert counts(push(tmp_path, store.url, "-F", 499, sleeper, 0.04, 20)) == (1, 0, 0)
        assert len(store.requests) == 2


def test_the_command_keeps_its_status_whatever_the_store_does(tmp_path, sleeper):
    with own_store(listens=False) as store:
        said = push(tmp_path, store.url, "-q", "-F", 499, "sh", "-c", f"{sleeper} 0.04 20; exit 7",
                    status=7)
    assert counts(said) == (0, 0, 1)


@pytest.mark.parametrize("words, told", [
    (f"--push http://me:{SECRET}@STORE", "has a user or a password"),
    (f"--push me:{SECRET}@STORE", "starts with http"),
    ("--push file:///ingest", "starts with http"),
    ("--push http://STORE --push-headers headers", "headers: line 2 is no header"),
    ("--push http://STORE --push-headers absent", "absent"),
    (f"--push http://STORE --push-headers Authorization:{SECRET}", "names no file"),
    ("--push http://STORE --push-ca absent", "absent"),
    ("--push http://STORE --label a", "KEY=VALUE"),
    ("--push http://STORE --label a-b=c", "KEY=VALUE"),
    ("--push http://STORE --label service=a --label service.name=b", "given twice"),
    ("--push http://STORE/ingest --label a=b,c", "no ','"),
    ("--push http://STORE/ingest --label service=a{", "only letters"),
    ("--push http://STORE --keep 3", "only with -o"),
    ("--push http://STORE -e cpu-clock,page-faults", "one event"),
    ("--push http://STORE --spool headers/below", "cannot make the spool"),
    ("--label a=b", "only with --push"),
])
def test_wrong_calls(tmp_path, words, told):
    (tmp_path / "headers").write_text(f"A: b\nBearer {SECRET}\n")
    with own_store(listens=False) as store:
        words = words.replace("STORE", store.url.removeprefix("http://")).split()
        result = jitsight("record", *words, "touch", "ran", cwd=tmp_path, status=None,
                          env=without_proxies(XDG_STATE_HOME=str(tmp_path)))
    assert result.returncode in (1, 2) and told in result.stderr and SECRET not in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["headers"]


def test_the_systemd_unit(tmp_path, sleeper):
    unit = (ROOT / "packaging" / "jitsight.service").read_text()
    (tmp_path / "test.service").write_text(unit.replace("=jitsight record", f"={JITSIGHT} record"))
    assert not run(need("systemd-analyze"), "verify", "--man=no", tmp_path / "test.service").stderr
    # Its command, with the variables put in as by systemd.
    command = re.search(r"ExecStart=jitsight (.*)", unit)[1]
    assert command.endswith(" $JITSIGHT_OPTIONS")
    with own_store() as store, own_cgroup() as group:
        run("sh", "-c", f'{JITSIGHT} {command} "$@"', "sh", *inside(group), sleeper, 0.1, 50,
            env=without_proxies(JITSIGHT_URL=store.url, STATE_DIRECTORY=str(tmp_path),
                                JITSIGHT_OPTIONS=f"--cgroup {group} -F 499"))
    assert len(store.accepted()) == 1


def test_other_commands_do_not_load_curl():
    assert "libc.so" in (needed := run(need("ldd"), JITSIGHT).stdout) and "curl" not in needed
