"""Checks that each folder of src includes only from the folders that it uses, and its size."""
import re
import sys
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
MOST_LINES = 4000  # of a folder's own files


def read_layers() -> dict[str, set[str]]:
    """Each folder, with itself and all that it uses."""
    layers: dict[str, set[str]] = {}
    text = (ROOT / "src" / "folders.cmake").read_text()
    for name, uses in re.findall(r"^add_folder\((\w+)(?: USES((?:\s+[a-z_]+)+))?", text, re.M):
        layers[name] = {name}.union(*(layers[used] for used in uses.split()))
    return layers


def include_faults(path: Path, allowed: set[str]) -> list[str]:
    found = []
    for number, line in enumerate(path.read_text().splitlines(), 1):
        match = re.match(r'#\s*include "(([^/"]+)/.*)"', line)
        if match and (ROOT / "src" / match[1]).exists() and not allowed & {match[1], match[2]}:
            found.append(f"{path.relative_to(ROOT)}:{number}: may not include from {match[2]}")
    return found


def main() -> int:
    layers = read_layers()
    found = []
    sizes: Counter[Path] = Counter()
    for path in sorted(ROOT.glob("src/**/*.[ch]")):
        found += include_faults(path, layers[path.relative_to(ROOT / "src").parts[0]])
        sizes[path.parent] += len(path.read_text().splitlines())
    for path in sorted([*ROOT.glob("lib/**/*.[ch]"), *ROOT.glob("src/runtime/*/switch.c"),
                        *ROOT.glob("src/runtime/*/hooks/*.[ch]")]):
        found += include_faults(path, {"runtime/list.h"})  # They run inside the program.
    found += [f"{folder.relative_to(ROOT)}: has {lines} lines; split it by job"
              for folder, lines in sizes.items() if lines > MOST_LINES]
    for fault in found:
        print(fault, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
