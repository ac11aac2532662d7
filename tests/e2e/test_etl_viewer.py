"""Windows traces in the viewer, in real browsers."""
import pytest

from browser_support import assert_table_equals_report
from etl import corpus_trace
from support import jitsight, report

pytestmark = pytest.mark.unsanitized


def test_dotnet_trace_shows_the_reports_numbers(browser, tmp_path):
    trace, flags = corpus_trace("perfview-net.4.5.2.x64"), ["--focus", "^get_Now$"]
    jitsight("view", trace, "--no-open", "-o", tmp_path / "page.html", *flags)
    browser.open(tmp_path / "page.html", "#native")
    assert_table_equals_report(browser, report(trace, *flags))
