"""Fixtures that several modules share."""
import os
import signal

import pytest

pytest.register_assert_rewrite("browser_support")

from browser_support import open_browser  # noqa: E402


def pytest_configure(config):
    # A shell starts a background job with these ignored, and the tests' commands would inherit it.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)
    # The scheduler shares the CPUs out by session, so one test's thousand threads starve no other.
    if hasattr(config, "workerinput"):
        os.setsid()


@pytest.fixture(
    scope="module", params=["chromium", pytest.param("firefox-esr", marks=pytest.mark.runtimes)]
)
def browser(request):
    with open_browser(request.param) as opened:
        yield opened
