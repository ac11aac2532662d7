"""Servers that stay silent cost one timeout, and a recording none."""
import contextlib
import http.server
import os
import threading

import pytest
from support import compile_c, jitsight, run

pytestmark = pytest.mark.unsanitized


@contextlib.contextmanager
def server(answer):
    """Gives the URL and the list of requests. `answer` gives a file's bytes, 404 or None."""
    requests, closing = [], threading.Event()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            body = answer(self.path)
            if body is None:
                closing.wait()
            elif body == 404:
                self.send_error(404)
            else:
                self.send_response(200)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as instance:
        threading.Thread(target=instance.serve_forever, args=(0.02,)).start()
        try:
            yield f"http://127.0.0.1:{instance.server_port}", requests
        finally:
            closing.set()
            instance.shutdown()


def environment(folder, *urls):
    return {"PATH": os.environ["PATH"], "DEBUGINFOD_URLS": " ".join(urls),
            "DEBUGINFOD_TIMEOUT": "2", "DEBUGINFOD_CACHE_PATH": str(folder / "cache")}


@pytest.fixture(scope="module")
def stripped(tmp_path_factory):
    """A command that runs three stripped binaries, and the debug file of each by its URL."""
    folder = tmp_path_factory.mktemp("stripped")
    debug_files = {}
    for name in ("aa", "bb", "cc"):
        (folder / "spin.c").write_text(
            f"__attribute__((noinline)) void spin_{name}(void) {{"
            "for (volatile int i = 0; i < 30000000; i++); }"
            f"int main(void) {{ spin_{name}(); }}")
        binary = compile_c(folder / "spin.c", folder / name, f"-Wl,--build-id=0x{name * 20}")
        debug_files[f"/buildid/{name * 20}/debuginfo"] = binary.read_bytes()
        run("strip", binary)
    return ["sh", "-c", f"cd {folder}; ./aa; ./bb; ./cc"], debug_files


def test_a_silent_server_costs_a_recording_nothing_and_a_report_one_timeout(tmp_path, stripped):
    with server(lambda _: None) as (url, requests):
        options = {"cwd": tmp_path, "env": environment(tmp_path, url)}
        summary = jitsight("record", "--", *stripped[0], **options).stderr
        assert "the binary has no symbol there" in summary and requests == []
        said = jitsight("report", **options).stderr
        assert len(requests) == 1
        assert "asking debuginfod about" in said and f"{url} was not asked again" in said


def test_the_other_servers_are_still_asked(tmp_path, stripped):
    command, debug_files = stripped
    jitsight("record", "-q", "--", *command, cwd=tmp_path)
    asked = []

    def all_but_the_first(path):
        asked.extend([path] * (path in debug_files))
        return debug_files[path] if path in asked[1:] else 404

    with server(lambda _: None) as (silent, _), server(all_but_the_first) as (good, _):
        result = jitsight("report", cwd=tmp_path, env=environment(tmp_path, silent, good))
    assert result.stdout.count(" spin_") == 2
    assert result.stderr.count("timed out") == 1 and f"so {silent} was not" in result.stderr
