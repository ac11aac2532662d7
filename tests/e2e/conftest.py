"""Fixtures that several modules share."""
import pytest

pytest.register_assert_rewrite("browser_support")

from browser_support import open_browser  # noqa: E402


@pytest.fixture(
    scope="module", params=["chromium", pytest.param("firefox-esr", marks=pytest.mark.runtimes)]
)
def browser(request):
    with open_browser(request.param) as opened:
        yield opened
