"""A profile store on localhost that answers as it is told, and readers of what it was sent."""
import contextlib
import json
import os
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from support import conda_prefix, run

HANG, HANG_UP = "hang", "hang up"


@dataclass
class Request:
    path: str
    headers: dict
    body: bytes
    time: float
    status: object


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        store = self.server
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if len(body) != int(self.headers["Content-Length"]):
            return
        answer = store.script.pop(0) if store.script else store.answer
        status, headers, content = answer if isinstance(answer, tuple) else (answer, {}, b"")
        store.requests.append(
            Request(self.path, dict(self.headers), body, time.monotonic(), status))
        if status == HANG:
            store.released.wait()
        if status in (HANG, HANG_UP):
            self.close_connection = True
            return
        self.send_response_only(status)
        for name, value in {"Content-Length": len(content), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)


class Store(ThreadingHTTPServer):
    """Gives the answers of its script, and then always `answer`. Each is a status, or that with
    headers and a body. Its port refuses connections until `listen`."""

    def __init__(self, script, answer, tls):
        super().__init__(("127.0.0.1", 0), Handler, bind_and_activate=False)
        self.server_bind()
        self.script, self.answer, self.tls = list(script), answer, tls
        self.requests, self.released, self.is_listening = [], threading.Event(), False
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"

    def listen(self):
        self.server_activate()
        if self.tls:
            self.socket = self.tls.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        self.is_listening = True

    def handle_error(self, *_):
        pass  # a recorder that was killed

    def accepted(self):
        return [request for request in self.requests if request.status == 200]


@contextlib.contextmanager
def own_store(*script, answer=200, tls=None, listens=True):
    with Store(script, answer, tls) as store:
        if listens:
            store.listen()
        try:
            yield store
        finally:
            store.released.set()
            if store.is_listening:
                store.shutdown()


def without_proxies(**more):
    return {**{name: value for name, value in os.environ.items()
               if not name.lower().endswith("_proxy") and name != "JITSIGHT_PUSH_HEADERS"}, **more}


def read_otlp(folder, *messages):
    """For each message, its profiles."""
    python = conda_prefix("opentelemetry-proto=1.45.1") / "bin" / "python"
    paths = [folder / f"message-{i}" for i in range(len(messages))]
    for path, message in zip(paths, messages):
        path.write_bytes(message)
    return json.loads(run(python, Path(__file__).with_name("read_otlp.py"), *paths).stdout)
