"""`record -a` reads the memory of every runtime that it sees. So tests keep it to a cgroup or a pid
namespace of their own."""
import contextlib
import os
import time
import uuid
from pathlib import Path

import pytest

from support import need_root


def hierarchy():
    """Where the cgroups that perf events follow are mounted."""
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    found = [row[1] for row in mounts if row[2] == "cgroup" and "perf_event" in row[3].split(",")]
    found += [row[1] for row in mounts if row[2] == "cgroup2"]
    if not found or not os.access(found[0], os.W_OK):
        pytest.skip("cannot make a cgroup")
    return Path(found[0])


def remove(group):
    """An ended process takes a moment to leave."""
    for _ in range(1000):
        with contextlib.suppress(OSError):
            group.rmdir()
        if not group.exists():
            return
        time.sleep(0.01)
    group.rmdir()


@contextlib.contextmanager
def own_cgroup(parent=None, name=None):
    need_root()
    group = (parent or hierarchy()) / (name or f"jitsight-test-{uuid.uuid4().hex[:12]}")
    group.mkdir()
    try:
        yield group
    finally:
        remove(group)


def inside(group):
    """The words that run a command in the cgroup."""
    return ["sh", "-c", f'echo 0 >{group}/cgroup.procs && exec "$@"', "sh"]


# The words that run a command with pids and mounts of its own, and end it when they are ended.
CONTAINED = ["unshare", "--pid", "--mount", "--fork", "--mount-proc", "--kill-child"]
