"""Hand-made perf.data and jitdump files, for cases where each sample must be exactly placed."""
import struct

MS = 1_000_000
PID = 4_999_999  # above the largest real pid, so that no real map is found for it
CODE = 0x7F0000000000
USER_CONTEXT = 2**64 - 512
IP, TID, TIME, CALLCHAIN, PERIOD = 1, 2, 4, 32, 256
CPU_CLOCK, PAGE_FAULTS = 0, 2


def padded(text):
    data = text.encode() + b"\0"
    return data + bytes(-len(data) % 8)


class PerfData:
    """One software event with call chains. Times are in milliseconds."""

    def __init__(self, order="<", monotonic=True, event=CPU_CLOCK, interval=1):
        self.order, self.monotonic, self.records = order, monotonic, []
        self.event, self.interval = event, interval

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def add(self, kind, body, misc=2):
        self.records.append(self.pack("IHH", kind, misc, 8 + len(body)) + body)
        return self

    def trailer(self, ms, pid):
        return self.pack("IIQ", pid, pid, int(ms * MS))

    def mapping(self, ms, path, start=CODE, size=1 << 20, pid=PID):
        fields = self.pack("IIQQQ", pid, pid, start, size, 0)
        return self.add(1, fields + padded(str(path)) + self.trailer(ms, pid))

    def announce(self, ms, path, pid=PID):
        return self.mapping(ms, path, start=0x10000, size=4096, pid=pid)

    def exec(self, ms, name, pid=PID):
        return self.add(3, self.pack("II", pid, pid) + padded(name) + self.trailer(ms, pid), 0x2000)

    def fork(self, ms, pid, parent=PID):
        fields = self.pack("IIIIQ", pid, parent, pid, parent, int(ms * MS))
        return self.add(7, fields + self.trailer(ms, pid))

    def thread(self, ms, tid, parent=PID):
        fields = self.pack("IIIIQ", PID, PID, tid, parent, int(ms * MS))
        return self.add(7, fields + self.trailer(ms, PID))

    def rename(self, ms, tid, name):
        return self.add(3, self.pack("II", PID, tid) + padded(name) + self.trailer(ms, PID))

    def sample(self, ms, *addresses, pid=PID, tid=None, period=1):
        chain = [USER_CONTEXT, *addresses]
        return self.add(
            9,
            self.pack(
                f"QIIQQQ{len(chain)}Q",
                addresses[0],
                pid,
                tid or pid,
                int(ms * MS),
                period,
                len(chain),
                *chain,
            ),
        )

    def attr(self):
        bits = [18] + [25] * self.monotonic  # sample_id_all, use_clockid
        flags = sum(1 << (63 - bit if self.order == ">" else bit) for bit in bits)
        fields = IP | TID | TIME | CALLCHAIN | PERIOD
        head = self.pack("IIQQQQQ", 1, 112, self.event, self.interval, fields, 0, flags)
        return head.ljust(92, b"\0") + self.pack("i", 1).ljust(20, b"\0")

    def write(self, path):
        data = b"".join(self.records)
        header = self.pack("9Q", 0x32454C4946524550, 104, 128, 104, 128, 232, len(data), 0, 0)
        path.write_bytes(header + bytes(32) + self.attr() + bytes(16) + data)
        return path


class Jitdump:
    def __init__(self, order="<", flags=0, pid=PID):
        self.order, self.pid = order, pid
        self.data = struct.pack(order + "6I2Q", 0x4A695444, 1, 40, 62, 0, pid, 0, flags)

    def add(self, kind, ms, body):
        self.data += struct.pack(self.order + "IIQ", kind, 16 + len(body), int(ms * MS)) + body
        return self

    def load(self, ms, name, address=CODE, size=64, padding=0):
        fields = struct.pack(
            self.order + "2I4Q", self.pid, self.pid, address, address, size, len(self.data)
        )
        name = name if isinstance(name, bytes) else name.encode()
        return self.add(0, ms, fields + name + b"\0" + b"\x90" * size + bytes(padding))

    def move(self, ms, old, new, size=64):
        return self.add(1, ms, struct.pack(self.order + "2I5Q", 0, 0, new, old, new, size, 0))

    def lines(self, ms, address, entries, padding=0):
        body = struct.pack(self.order + "2Q", address, len(entries))
        for offset, line, file in entries:
            body += struct.pack(self.order + "QII", address + offset, line, 0) + file + b"\0"
        return self.add(2, ms, body + bytes(padding))

    def write(self, folder, name=None):
        path = folder / (name or f"jit-{self.pid}.dump")
        path.write_bytes(self.data)
        return path


def with_dump(folder, dump, **options):
    """A recording whose process has anonymous code and has announced the dump."""
    return (
        PerfData(**options)
        .exec(0.1, "toy")
        .mapping(0.2, "//anon")
        .announce(0.3, dump.write(folder))
    )


def own_counts(result):
    counts = {}
    for row in result["rows"]:
        if row["self"]:
            counts[row["function"]] = counts.get(row["function"], 0) + row["self"]
    return counts
