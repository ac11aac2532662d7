"""Reading the manual: its pages, and the commands that they show."""
import re
from dataclasses import dataclass

from support import ROOT, jitsight

README = ROOT / "README.md"
PAGES = [README, *sorted(ROOT.glob("docs/*.md"))]
COMMANDS = sorted(path.stem.removeprefix("command_") for path in ROOT.glob("src/cli/command_*.c"))
FENCE = re.compile(r"^```(\w*)\n(.*?)^```", re.S | re.M)
QUOTATION = re.compile(r"`([^`]+)`")


@dataclass
class Shown:
    line: str
    output: str = ""


def prose(page):
    return FENCE.sub("", page.read_text())


def blocks(page, language):
    return [text for kind, text in FENCE.findall(page.read_text()) if kind == language]


def script(text):
    lines = (re.sub(r"(^|\s+)# .*", "", line) for line in text.replace("\\\n", " ").splitlines())
    return [Shown(line.strip()) for line in lines if line.strip()]


def shown_commands(page):
    """In order: each line of an `sh` block, each `$` line of any other with the output below it,
    and each quotation that starts with `jitsight` or `make`, except for a synopsis."""
    for match in re.finditer(f"{FENCE.pattern}|{QUOTATION.pattern}", page.read_text(), FENCE.flags):
        language, text, quoted = match.groups()
        if quoted:
            if re.match(r"(sudo )?(jitsight|make)\s", quoted) and "[OPTIONS]" not in quoted:
                yield Shown(quoted.replace("\n", " "))
        elif language == "sh":
            yield from script(text)
        else:
            for line, output in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.M):
                yield Shown(script(line)[0].line, output)


def examples_of(command):
    """Those of its help, and so of its man page."""
    return script(jitsight(command, "--help").stdout.partition("Examples:\n")[2])
