"""A runtime's two halves, its descriptor and its switch, agree, and a process may hold several."""
import re

from support import ROOT


def test_every_note_of_a_switch_is_explained():
    found = 0
    for switch in ROOT.glob("src/runtime/*/switch.c"):
        left, explained = (set(re.findall(r'"off-[a-z-]+"', path.read_text()))
                           for path in (switch, switch.with_name("descriptor.c")))
        assert left == explained, switch
        found += len(left)
    assert found >= 5
