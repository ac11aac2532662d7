"""How the text of a report shows a Windows trace."""
from etl import corpus_trace
from support import in_terminal, jitsight


def test_libraries_are_shown_without_their_folders():
    assert "  hal.dll\n" in jitsight("report", corpus_trace("perfview-net.4.5.2.x64"), "--by",
                                     "library").stdout


def test_trace_without_samples_points_to_its_markers():
    hint = "jitsight markers"
    assert hint in jitsight("report", corpus_trace("perfview-primitive-types")).stdout
    assert hint not in jitsight("report", corpus_trace("perfview-gcevents")).stdout


def test_a_long_signature_gives_up_its_parameters_before_its_class():
    said = in_terminal("report", corpus_trace("perfview-net.4.5.2.x64"), "--native", "--limit=12",
                       width=140)
    assert "System.TimeZoneInfo::GetIsDaylightSavingsFromUtc(…)" in said
