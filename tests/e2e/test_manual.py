"""The manual says only what the program does."""

import functools
import os
import re
from pathlib import Path

import pytest

from manual import COMMANDS, FENCE, PAGES, QUOTATION, README, blocks, prose
from support import BUILD, JITSIGHT, ROOT, WORKLOADS, jitsight, run

pytestmark = pytest.mark.unsanitized


def short_forms(page):
    """Quotations such as `report --by tier`, which are no whole commands, as words."""
    quotations = map(str.split, QUOTATION.findall(prose(page)))
    return [words for words in quotations if words[0] in COMMANDS and len(words) > 1]


@functools.cache
def options_of(command):
    """Whether each option takes a value, by the command's help."""
    text = jitsight(command, "--help").stdout
    rows = re.findall(r"^ +(?:(-\w), )?(--[\w-]+)( \S+)?  ", text, re.M)
    return {name: bool(value) for *names, value in rows for name in names if name}


def unknown_options(command, *words):
    options, rest = options_of(command), iter(words)
    for word in rest:
        if word in options:
            if options[word]:
                next(rest, None)
        elif word.startswith("-") and word not in ("-", "--"):
            yield word
        elif command in ("record", "trace") and word != "OPTIONS":
            return


def test_short_forms_use_only_what_exists():
    lines = [(page.name, words) for page in PAGES for words in short_forms(page)]
    assert lines and [line for line in lines if list(unknown_options(*line[1]))] == []


def test_no_command_hides_in_a_block_of_output():
    """test_manual_commands.py would not run it there."""
    for page in PAGES:
        for text in blocks(page, "") + blocks(page, "bash") + blocks(page, "text"):
            assert not re.search(r"^(sudo|jitsight|make|perf) ", text, re.M), page.name


def test_the_benchmarks_exist():
    shown = {name for page in PAGES for name in re.findall(r"BENCH=([a-z]+)", page.read_text())}
    assert shown and shown <= {path.stem[6:] for path in ROOT.glob("bench/suite_*.py")}


def test_the_first_screen_leads_to_a_flame_graph(tmp_path, browser):
    block = FENCE.search("\n".join(README.read_text().splitlines()[:24]))[2]
    script = "\n".join(line for line in block.splitlines() if line.startswith("jitsight "))
    source = (WORKLOADS / "hot.js").read_text()
    (tmp_path / "app.js").write_text("process.argv[2] = 0.8;" + source)
    env = {"PATH": f"{BUILD}:{os.environ['PATH']}"}
    said = run("sh", "-ec", script, cwd=tmp_path, env=env).stdout.splitlines()
    assert any("hot_alpha" in line for line in said)
    browser.open(Path(said[-1]))
    browser.press("End")
    assert browser.text("#flame-status").startswith("hot_alpha: ")


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name} links to {path}"
            assert not anchor or anchor in anchors(target), f"{page.name} links to {path}#{anchor}"


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in prose(README)] == []


def test_troubleshooting_quotes_real_messages():
    program = JITSIGHT.read_bytes()
    messages = re.findall(r"^\| `(.*?)` \|", prose(ROOT / "docs/troubleshooting.md"), re.M)
    assert len(messages) > 10
    conversion = rb"%[-.*\d]*[lz]*[sdux]"
    assert [message for message in messages if not re.search(
        conversion.join(re.escape(piece.encode()) for piece in message.split("…")), program)] == []


def test_the_page_of_commands_is_current():
    made = (BUILD / "described" / "commands.md").read_text()
    assert (ROOT / "docs" / "commands.md").read_text() == made, "run `make docs`"
