"""A reader written from docs/file-format.md alone must see in a recording what jitsight sees."""

import io
import struct
from collections import Counter, defaultdict

import pytest

from support import BUILD, count, need, record, report, run

pytestmark = pytest.mark.unsanitized

SAMPLE, MMAP2, PIECE, COMPRESSED = 9, 10, 65, 81
FORMAT, DESCRIPTION, CODE, CODE_END, FACTS, MARKERS, END = 1, 3, 4, 5, 6, 7, 10


class Fields(io.BytesIO):
    def has_more(self):
        return self.tell() < len(self.getvalue())

    def number(self):
        (byte,) = self.read(1)
        return byte if byte < 128 else byte - 128 + (self.number() << 7)

    def take(self, layout):
        """A letter for each field: n a number, s a string, b a length and that many bytes."""
        readers = {"n": self.number, "b": lambda: self.read(self.number()),
                   "s": lambda: b"".join(iter(lambda: self.read(1), b"\0")).decode()}
        return [readers[letter]() for letter in layout]

    def counted(self, layout):
        return [self.take(layout) for _ in range(self.number())]

    def rest(self, layout):
        return [self.take(layout) for _ in iter(self.has_more, False)]


def records(data):
    at = 0
    while at < len(data):
        kind, _, size = struct.unpack_from("=IHH", data, at)
        body, at = data[at + 8:at + size], at + size
        if kind == COMPRESSED:
            yield from records(run(need("zstd"), "-d", input=body, text=False).stdout)
        else:
            yield kind, body


class Recording:
    def __init__(self, path):
        data = path.read_bytes()
        magic, size, entry, _, _, start, length = struct.unpack_from("=8s6Q", data)
        assert (magic, size, entry) == (b"PERFILE2", 104, 128)
        self.records, self.parts, payload = defaultdict(list), defaultdict(list), b""
        for kind, body in records(data[start:start + length]):
            self.records[kind].append(body)
        for body in self.records[PIECE]:
            magic, kind, version, is_continued, size = struct.unpack_from("=4sHBBI", body)
            assert (magic, version) == (b"JITS", 1)
            payload += body[12:12 + size]
            if not is_continued:
                self.parts[kind].append(payload)
                payload = b""

    def samples(self):
        for body in self.records[SAMPLE]:
            event, ip, _, _, time, _, words = struct.unpack_from("=QQIIQQQ", body)
            assert event == 1 and len(body) == 48 + 8 * words
            yield ip, time, struct.unpack_from(f"={words}q", body, 48)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    steps = """tier 4 Top lines a.toy 3 inline inner load 0 first spin-tail 0 40 move 0 1
        spin-tail 1 40 load 1 second spin-tail 1 40 unload 1 load 2 third span Work 2 20"""
    return record(tmp_path_factory.mktemp("format"), BUILD / "toy_jit", *steps.split())


def test_the_envelope_and_the_samples(path):
    recording, whole = Recording(path), report(path)
    assert recording.parts[FORMAT] == [b"\1"] and recording.parts[END] == [b""]
    description = Fields(*recording.parts[DESCRIPTION])
    *_, command, _, has_times = description.take("ssssnn")
    assert "toy_jit" in command and has_times and description.counted("s") == [[whole["event"]]]
    ends = [chain[-2:] for *_, chain in recording.samples()]
    assert len(ends) == whole["samples"]
    complete = sum(last == -32 and before != -32 for before, last in ends)
    assert complete == pytest.approx(whole["quality"]["whole_stacks"], abs=5) and complete > 20


def test_code(path):
    recording, loads = Recording(path), []
    for part in map(Fields, recording.parts[CODE]):
        _, _, timing, _, _, time, _, address, size = part.take("n" * 9)
        _, _, tier, word, name, _, _, _, _, code = part.take("snnssssnnb")
        inlines, positions = part.counted("sssnnsnn"), []
        for _ in range(part.number()):
            _, line, _, inlined, is_new_file = part.take("nnnnn")
            positions.append((line, inlined, *part.take("s" * is_new_file)))
        assert (timing, tier, word, len(code), part.has_more()) == (0, 4, "Top", size, False)
        assert inlines[0][0] == "inner" and positions == [(7, 1, "inlined.toy"), (4, 0, "a.toy")]
        loads.append((time, address, size, name))
    assert {len(Fields(part).rest("n")) for part in recording.parts[CODE_END]} == {9}
    names = Counter(
        max((load for load in loads if load[0] <= time and 0 <= ip - load[1] < load[2]),
            default=[None])[-1] for ip, time, _ in recording.samples())
    whole = report(path, "--no-inline")
    for name in ("first", "second", "third"):
        assert names[name] == count(whole, name) > 0


def test_facts_name_the_callers(path):
    recording, symbol_at = Recording(path), {}
    for part in map(Fields, recording.parts[FACTS]):
        version, _, _, binary, *_ = part.take("nnnsbnnsn")
        sections = defaultdict(Fields, {tag: Fields(content) for tag, content in part.rest("nb")})
        strings, symbols = sections[1].rest("s"), sections[3].rest("nnnn")
        frames = sections[4].rest("nnnnnn")
        assert version == 1 and all(0 < frame[1] <= len(strings) for frame in frames)
        if sections[2].has_more():
            sections[2].take("nbnnn"), sections[2].counted("nnnn"), sections[2].counted("snn")
            assert not sections[2].has_more()
        offset = 0
        while sections[5].has_more():
            step, gap, _ = sections[5].take("nnn")
            offset += step
            if not gap:
                symbol, _ = sections[5].take("nn")
                (symbol_at[binary, offset],) = strings[symbols[symbol - 1][0] - 1]
        while sections[6].has_more():
            sections[6].read(symbols[sections[6].number() - 1][2])
            sections[6].counted("nn")
    mappings = [(*struct.unpack_from("=3Q", body, 8), *Fields(body[64:]).take("s"))
                for body in recording.records[MMAP2]]
    under_main = sum(
        any(symbol_at.get((binary, word - 1 - start + offset)) == "main" for word in chain
            for start, size, offset, binary in mappings if 0 <= word - start < size)
        for *_, chain in recording.samples())
    assert under_main == pytest.approx(count(report(path), "main", "total"), abs=3)
    assert under_main > 20


def test_markers(path):
    part = Fields(*Recording(path).parts[MARKERS])
    _, duration, _, _, is_instant, name, category, schema, _ = part.take("nnnnnssns")
    assert (is_instant, name, category, schema) == (0, "Work", "toy", 1) and duration > 0
    values = {field: part.take("s" if kind == 4 else "n")[0] for field, kind in part.counted("sn")}
    assert (values["slot"], values["ms"], part.has_more()) == (2, 20, False)
    assert 0 <= struct.unpack("d", struct.pack("Q", values["share"]))[0] <= 1
