"""The report's rows and trees against plain counting, on seeded stacks over code that changes."""
import os
import random
from collections import Counter

import pytest

from support import report
from synthetic import CODE, PID, Jitdump, with_dump

PLACES, EPOCHS, SAMPLES, EPOCH_MS = 6, 4, 24000, 1000


@pytest.fixture(scope="module")
def seeded(tmp_path_factory):
    """A recording, and how often each stack of (pid, names from the root) is in it."""
    folder, generator = tmp_path_factory.mktemp("seeded"), random.Random(7)
    dump, names = Jitdump(), []
    for epoch in range(EPOCHS):
        names.append(list(names[-1]) if names else [""] * PLACES)
        for place in generator.sample(range(PLACES), 2 if epoch else PLACES):
            names[-1][place] = f"f{place}_{epoch}"
            dump.load(1 + epoch * EPOCH_MS, names[-1][place], CODE + 64 * place)
    recording, stacks = with_dump(folder, dump).fork(2, PID + 1), Counter()
    for number in range(SAMPLES):
        epoch = number * EPOCHS // SAMPLES
        ms = 3 + epoch * EPOCH_MS + generator.randrange(EPOCH_MS - 3)
        places = [generator.randrange(PLACES) for _ in range(generator.randint(1, 5))]
        pid = PID + generator.randrange(2)
        addresses = [CODE + 64 * place + generator.choice((8, 16)) for place in places]
        recording.sample(ms, *addresses, pid=pid)
        if number % 5000 == 0:
            recording.mapping(ms, "//anon", start=0x20000)
        # The child keeps the code that it was forked with.
        own = names[epoch if pid == PID else 0]
        stacks[pid, tuple(own[place] for place in reversed(places))] += 1
    return recording.write(folder / "perf.data"), stacks


def paths_of(nodes, above=()):
    for node in nodes:
        path = (*above, (node.get("pid"), node["function"]))
        yield path, (node["self"], node["total"])
        yield from paths_of(node["children"], path)


@pytest.mark.parametrize("threads", ["1", "3"])
@pytest.mark.parametrize(
    "flags", ["--tree", "--callers", "--tree --by function,pid", "--tree --time 0%,100%"]
)
def test_rows_and_trees_equal_plain_counts(seeded, flags, threads):
    recording, stacks = seeded
    result = report(recording, *flags.split(), env={**os.environ, "JITSIGHT_THREADS": threads})
    own, total, own_of_path, total_of_path = Counter(), Counter(), Counter(), Counter()
    for (pid, names), count in stacks.items():
        keys = tuple((pid if "pid" in flags else None, name) for name in names)
        own[keys[-1]] += count
        total.update(dict.fromkeys(keys, count))
        path = keys[::-1] if "--callers" in flags else keys
        own_of_path[path[:1] if "--callers" in flags else path] += count
        total_of_path.update({path[: depth + 1]: count for depth in range(len(path))})
    rows = {
        (row.get("pid"), row["function"]): (row["self"], row["total"]) for row in result["rows"]
    }
    assert rows == {key: (own[key], total[key]) for key in total}
    assert dict(paths_of(result["tree"])) == {
        path: (own_of_path[path], count) for path, count in total_of_path.items()
    }
