"""The manual says only what the program does."""

import functools
import os
import re
import shlex
from pathlib import Path

import pytest

from support import BUILD, JITSIGHT, ROOT, WORKLOADS, jitsight, run

pytestmark = pytest.mark.unsanitized

README = ROOT / "README.md"
PAGES = [README, *sorted(ROOT.glob("docs/*.md"))]
COMMANDS = {path.stem.removeprefix("command_") for path in ROOT.glob("src/cli/command_*.c")}
FENCE = re.compile(r"^```(\w*)\n(.*?)^```", re.S | re.M)


def prose(page):
    return FENCE.sub("", page.read_text())


def command_lines(page):
    """What follows `jitsight` on a line of a block, or in a quotation, as words."""
    blocks = [text for _, text in FENCE.findall(page.read_text())]
    lines = "\n".join(blocks).replace("\\\n", " ").splitlines()
    for _, quoted in re.findall(r"(`+)(.+?)\1", prose(page).replace("\n", " ")):
        is_short_form = " -" in quoted and quoted.split()[0] in COMMANDS
        lines.append("jitsight " * is_short_form + quoted)
    for line in lines:
        for words in re.findall(r"(?:^|\$ |sudo |\| |&& )jitsight (.*?)(?= [|&>#]|$)", line):
            if not words.endswith("."):  # a sentence of its output
                yield shlex.split(re.sub(r"[][]", "", words))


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


def test_command_lines_use_only_what_exists():
    lines = [(page.name, words) for page in PAGES for words in command_lines(page)]
    assert len(lines) > 100
    assert [line for line in lines if list(unknown_options(*line[1]))] == []


def test_make_has_the_targets():
    manual = "".join(page.read_text() for page in PAGES)
    shown = set(re.findall(r"(?:`|^sudo |^```sh\n)make ([a-z-]+)", manual, re.M))
    rules = "".join(path.read_text() for path in [ROOT / "Makefile", *ROOT.glob("make/*.mk")])
    assert len(shown) > 5 and shown <= set(re.findall(r"^([a-z-]+):", rules, re.M))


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


def test_troubleshooting_is_headed_by_real_messages():
    program = JITSIGHT.read_bytes()
    messages = re.findall(r"^### `+(.*?)`+$", prose(ROOT / "docs/troubleshooting.md"), re.M)
    assert len(messages) > 20
    conversion = rb"%[-.*\d]*[lz]*[sdux]"
    assert [message for message in messages if not re.search(
        conversion.join(re.escape(piece.encode()) for piece in message.split("…")), program)] == []


def test_the_page_of_commands_is_current():
    made = (BUILD / "described" / "commands.md").read_text()
    assert (ROOT / "docs" / "commands.md").read_text() == made, "run `make docs`"
