"""Asking a module about exact addresses, through tests/programs/module_probe.c."""
import json
import re
import subprocess
from collections import namedtuple

from support import BUILD, run

FILE, VDSO, KERNEL = range(3)
NAMED, NO_FILE, WRONG_FILE, NO_SYMBOL, KERNEL_HIDDEN = range(5)

Place = namedtuple("Place", "gap svma name start size is_thumb frames")
Frame = namedtuple("Frame", "symbol file line declared_file declared_line")


def with_numbers(value):
    if isinstance(value, list):
        return [with_numbers(item) for item in value]
    return int(value, 16) if isinstance(value, str) and value.startswith("0x") else value


class Probe:
    """One set of modules, in a process that must end cleanly."""

    def __init__(self, *flags, prefix=(), **options):
        command = [str(word) for word in (*prefix, BUILD / "module_probe", *flags)]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                        text=True, errors="surrogateescape", **options)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.communicate(timeout=120)
        assert self.process.returncode == 0

    def ask(self, *words):
        words = [hex(word) if isinstance(word, int) else str(word) for word in words]
        print(json.dumps(words), file=self.process.stdin, flush=True)
        return with_numbers(json.loads(self.process.stdout.readline()))

    def module(self, path, build_id="", kind=FILE, inode=0, is_32_bit=False, text_address=0):
        self.ask("module", kind, path, build_id, inode, is_32_bit, text_address)
        return self

    def resolve(self, *offsets):
        return [Place(*place[:-1], [Frame(*frame) for frame in place[-1]])
                for place in self.ask("resolve", *offsets)]

    def names(self, *offsets):
        return [place.name for place in self.resolve(*offsets)]


def build_id(binary):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", binary).stdout)[1]


def symbols(binary):
    """Each defined name's address and size, as nm tells them."""
    lines = run("llvm-nm", "-S", "--defined-only", binary).stdout.splitlines()
    return {name: (int(address, 16), int(size, 16))
            for address, size, _, name in map(str.split, lines)}


def offsets(binary, *svmas):
    """The file offsets of these addresses, by the segments that readelf lists."""
    rows = re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+)", run("readelf", "-lW", binary).stdout)
    segments = [[int(field, 16) for field in row] for row in rows]
    return [next(svma - start + offset for offset, start, size in segments
                 if start <= svma < start + size) for svma in svmas]


def offsets_of(binary, *names):
    table = symbols(binary)
    return offsets(binary, *(table[name][0] for name in names))


def resolve(binary, *svmas, flags=(), **options):
    with Probe(*flags, **options) as probe:
        return probe.module(binary).resolve(*offsets(binary, *svmas))
