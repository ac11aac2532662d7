"""Crafts Windows traces, and reads the corpus's."""
import json
import os
import struct
import uuid
from pathlib import Path

import pytest

from support import BUILD, run

CLR = "e13c0d23-ccbc-4e12-931b-d9cc2eee27e4"
CLR_RUNDOWN = "a669021c-c450-4609-a035-5af59af4df18"
JSCRIPT = "57277741-3638-4a4b-bdba-0ac6e45da56c"
FIREFOX = "c923f508-96e4-5515-e32c-7539d1b10504"
IMAGE_ID = "b3e675d7-2554-4f18-830b-2762732560de"
PID, TID = 100, 104
BUFFER_BYTES = 4096
RATE = 2_500_000
TICK_NS = 400


def corpus_trace(name):
    if "JITSIGHT_CORPUS" not in os.environ:
        pytest.skip("JITSIGHT_CORPUS is not set")
    return Path(os.environ["JITSIGHT_CORPUS"], "etl", name + ".etl")


def markers_of(path, *jit_paths):
    return json.loads(run(BUILD / "marker_probe", path, *jit_paths).stdout)


def wide(text):
    return (text + "\0").encode("utf-16le", "surrogatepass")


def narrow(text):
    return text.encode() + b"\0"


def padded(data):
    return data + bytes(-len(data) % 8)


def sized(data):
    return struct.pack("<H", len(data) + 2) + data


def metadata(name, *fields):
    """Each field is a name and the bytes of its type."""
    return sized(b"\0" + narrow(name) + b"".join(narrow(f) + bytes(t) for f, *t in fields))


def literals(data):
    """XPRESS without matches."""
    return b"".join(bytes(4) + data[at:at + 32] for at in range(0, len(data), 32))


class Trace:
    """Events go into buffers in the order of the calls, whatever their times."""

    def __init__(self, pointer=8, rate=RATE, clock=1, compressed=False):
        self.pointer, self.rate, self.clock, self.compressed = pointer, rate, clock, compressed
        self.kernel_base = 0xfffff800_00000000 if pointer == 8 else 0x8000_0000
        self.buffers = [b""]
        self.lost = 0

    def words(self, *values):
        return b"".join(value.to_bytes(self.pointer, "little") for value in values)

    def new_buffer(self):
        self.buffers.append(b"")

    def add(self, event):
        if len(self.buffers[-1]) + len(event) > BUFFER_BYTES - 80:
            self.new_buffer()
        self.buffers[-1] += padded(event)

    def kind(self, narrow_kind, wide_kind):
        return bytes([wide_kind if self.pointer == 8 else narrow_kind, 0xc0])

    def kernel(self, group, type_, time, payload, version=2):
        self.add(struct.pack("<H2sHBBQ", version, self.kind(0x10, 0x11), 16 + len(payload), type_,
                             group, time) + payload)

    def modern(self, provider, id_, time, payload, pid=PID, tid=TID, opcode=0, extensions=()):
        items = b"".join(
            padded(struct.pack("<4H", 8 + len(padded(data)), type_, i + 1 < len(extensions),
                               len(data)) + data) for i, (type_, data) in enumerate(extensions))
        self.add(struct.pack("<H2sHHIIQ16sHBBBB34x", 80 + len(items + payload),
                             self.kind(0x12, 0x13), bool(extensions), 0, tid, pid, time,
                             uuid.UUID(provider).bytes_le, id_, 0, 11, 4, opcode) + items + payload)

    def logged(self, provider, time, meta, payload, name="Provider", **header):
        self.modern(provider, 0, time, payload,
                    extensions=[(12, sized(narrow(name))), (11, meta)], **header)

    def process(self, name, time=1, pid=PID, tid=TID, type_=3):
        self.kernel(3, type_, time, self.words(0) + struct.pack("<4I", pid, 4, 0, 0)
                    + self.words(0) + bytes(8) + narrow(name) + wide(name), version=4)
        self.kernel(5, type_, time, struct.pack("<II", pid, tid) + bytes(7 * self.pointer + 8))

    def image(self, path, base, size=0x10000, time=1, pid=PID, event=(20, 3), pdb=None,
              checksum=0):
        """`pdb` is the 20 bytes of an identity, and a path."""
        if pdb:
            payload = self.words(base) + struct.pack("<I", pid) + pdb[0] + narrow(pdb[1])
            self.add(struct.pack("<H2sBBHIIQ16s8x", 48 + len(payload), self.kind(0x0a, 0x14), 36,
                                 0, 2, 0, pid, time, uuid.UUID(IMAGE_ID).bytes_le) + payload)
        self.kernel(*event, time, self.words(base, size) + struct.pack("<4I", pid, checksum, 0, 0)
                    + self.words(0) + bytes(16) + wide(path))

    def sample(self, time, ip, tid=TID, flags=0):
        self.kernel(15, 46, time, self.words(ip) + struct.pack("<IHBB", tid, 1, flags, 0))

    def stack(self, time, *words, type_=32, walked=None, tid=TID):
        self.kernel(24, type_, walked or time,
                    struct.pack("<QII", time, PID, tid) + self.words(*words))

    def define(self, time, key, *addresses):
        self.kernel(24, 35, time, self.words(key, *addresses))

    def script(self, time, source, url, context=1):
        self.modern(JSCRIPT, 41, time,
                    struct.pack("<Q", source) + self.words(context) + bytes(4) + wide(url))

    def js_method(self, time, address, name, size=0x100, id_=9, source=0, line=0, context=1):
        self.modern(JSCRIPT, id_, time, self.words(context, address)
                    + struct.pack("<Q8xQII", size, source, line, 1) + wide(name))

    def clr_method(self, time, address, name, provider=CLR, id_=143, flags=8, size=0x100):
        self.modern(provider, id_, time, struct.pack("<QQQIII", 1, 7, address, size, 0, flags)
                    + wide("App.Program") + wide(name) + wide("void  (int32)"))

    def write(self, path):
        logfile = struct.pack("<I4BI24xI8xII", BUFFER_BYTES, 10, 0, 0, 0, 19041,
                              len(self.buffers) + 1, self.lost, 3000)
        logfile += bytes(2 * self.pointer + 184) + struct.pack("<QQII", self.rate, 0, self.clock, 0)
        first = struct.pack("<H2sH26x", 2, self.kind(1, 2), 32 + len(logfile)) + logfile
        with open(path, "wb") as file:
            for index, events in enumerate([padded(first), *self.buffers]):
                is_packed = self.compressed and index > 0
                body = literals(events) if is_packed else events.ljust(BUFFER_BYTES - 72, b"\xff")
                file.write(struct.pack("<I44xIH18x", 72 + len(body), 72 + len(events),
                                       0x40 * is_packed) + body)
        return path
