"""Windows traces in the viewer, in real Chromium."""
import pytest

from etl import corpus_trace
from support import jitsight, report
from test_viewer import assert_table_equals_report, browser  # noqa: F401

pytestmark = pytest.mark.unsanitized


def test_dotnet_trace_shows_the_reports_numbers(browser, tmp_path):  # noqa: F811
    trace, flags = corpus_trace("perfview-net.4.5.2.x64"), ["--focus", "^get_Now$"]
    jitsight("view", trace, "--no-open", "-o", tmp_path / "page.html", *flags)
    browser.open(tmp_path / "page.html")
    assert_table_equals_report(browser, report(trace, *flags))
