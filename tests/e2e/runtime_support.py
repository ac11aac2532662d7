"""Recording in a way that shows what the runtime setup prints and leaves behind."""
import os
import re
import subprocess
from pathlib import Path

from support import JITSIGHT, report, run

# Keeps the command's standard error apart from the recorder's.
SCRIPT = '#!/bin/sh\necho $$ >"$0.pid"\nexec "$@" 2>"$0.stderr"\n'
# As the recorder does where it may not read memory, so that runtimes get their switches.
FORGO_READERS = ': >"${JITSIGHT_SCRATCH#*:*:}/no-readers"'
RATE = 4999  # enough samples from a short run on a busy machine


class Recorded:
    """A command recorded from a shell script, in a working and a temporary folder of its own."""

    def __init__(self, base, *command, env=None, recorder=(JITSIGHT,), work=None,
                 with_switches=False):
        self.work, self.temporary = work or base / "work", base / "temporary"
        self.work.mkdir(exist_ok=True)
        self.temporary.mkdir(exist_ok=True)
        script = base / "start.sh"
        script.write_text(SCRIPT.replace("exec", f"{FORGO_READERS}\nexec") if with_switches
                          else SCRIPT)
        script.chmod(0o755)
        self.path = base / "jitsight.data"
        result = run(*recorder, "record", "-F", RATE, "-o", self.path, "--", script, *command,
                     cwd=self.work,
                     env={**os.environ, "TMPDIR": str(self.temporary), **(env or {})})
        self.stdout, self.summary = result.stdout, result.stderr
        self.stderr = Path(f"{script}.stderr").read_text()
        self.pid = int(Path(f"{script}.pid").read_text())

    def report(self, *flags):
        return report(self.path, *flags)

    def leftovers(self):
        usual = [Path(f"/tmp/{name}") for name in (
            f"jit-{self.pid}.dump", f"perf-{self.pid}.map", f"perfinfo-{self.pid}.map")]
        return [*self.work.iterdir(), *self.temporary.iterdir(), *filter(os.path.lexists, usual)]

    def assert_no_trace(self, stdout=r"-?\d+\n", stderr=""):
        assert re.fullmatch(stdout, self.stdout), self.stdout
        assert re.fullmatch(stderr, self.stderr), self.stderr
        assert self.leftovers() == []


def can_run(*command):
    return subprocess.run(command, capture_output=True).returncode == 0
