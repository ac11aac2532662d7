"""Checks that each folder of src includes only from itself and the folders before it."""
import re
import sys
from pathlib import Path

LAYERS = ["base", "event", "os", "format", "binary", "source_map", "runtime", "space", "unwind",
          "profile", "sampler", "live", "store", "launch", "trace", "record", "doctor", "analysis",
          "output", "cli"]
ROOT = Path(__file__).resolve().parents[1]


def faults(path: Path, allowed: list[str]) -> list[str]:
    found = []
    for number, line in enumerate(path.read_text().splitlines(), 1):
        match = re.match(r'#\s*include "(([^/"]+)/.*)"', line)
        if match and (ROOT / "src" / match[1]).exists() and match[2] not in allowed:
            found.append(f"{path.relative_to(ROOT)}:{number}: may not include from {match[2]}")
    return found


def main() -> int:
    found = []
    for path in sorted(ROOT.glob("src/**/*.[ch]")):
        layer = path.relative_to(ROOT / "src").parts[0]
        found += faults(path, LAYERS[:LAYERS.index(layer) + 1])
    for path in sorted(ROOT.glob("lib/**/*.[ch]")):
        found += faults(path, [])
    for fault in found:
        print(fault, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
