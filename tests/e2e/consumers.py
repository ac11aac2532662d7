"""The real programs that read the exports."""
import json
import os
import re
import signal
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from support import ROOT, conda_prefix, run

CONSUMERS = ROOT / "tests" / "consumers"


def install_consumers():
    """Returns their node_modules folder."""
    result = run(CONSUMERS / "scripts" / "npm-tools", status=None, timeout=1200)
    if result.returncode != 0:
        pytest.skip(f"the consumers are not available: {result.stderr.strip()[-200:]}")
    return Path(result.stdout.strip())


@contextmanager
def firefox_profiler(node_modules, path):
    """Gives a function that queries the profile. The daemon's socket needs a short path."""
    command = (conda_prefix("nodejs=24") / "bin" / "node", node_modules / ".bin" / "profiler-cli")
    with tempfile.TemporaryDirectory() as sessions:
        env = dict(os.environ, PROFILER_CLI_NO_SYMBOLICATE="1", PROFILER_CLI_SESSION_DIR=sessions)

        def cli(*words, **options):
            return run(*command, *words, "--session", "test", env=env, **options)

        # `load` waits only half a second for its daemon, and then tells its pid.
        loaded = cli("load", path, status=None)
        late = re.search(r"running as pid (\d+)", loaded.stderr)
        try:
            assert late or loaded.returncode == 0, loaded.stderr
            deadline = time.monotonic() + 120
            while late and cli("status", status=None).returncode and time.monotonic() < deadline:
                time.sleep(0.2)
            yield lambda *words: json.loads(cli(*words, "--json").stdout)
        finally:
            if run(*command, "stop", "test", env=env, status=None).returncode and late:
                os.kill(int(late[1]), signal.SIGTERM)


def speedscope(node_modules, path):
    """Each thread's name and frames."""
    return json.loads(run("node", CONSUMERS / "speedscope_counts.js", node_modules, path).stdout)
