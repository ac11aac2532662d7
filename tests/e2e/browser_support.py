"""A browser for a test, or a skip where there is none."""
from contextlib import closing

import pytest
from browser import Browser
from support import ROOT, need, run


def open_browser():
    need("node")
    chromium = need("chromium")
    tools = run(ROOT / "scripts" / "npm-tools", status=None, timeout=600)
    if tools.returncode != 0:
        pytest.skip(f"the npm tools are not available: {tools.stderr.strip()[-200:]}")
    return closing(Browser(chromium, tools.stdout.strip()))
