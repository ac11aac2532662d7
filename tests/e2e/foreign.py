"""Writers of other profilers' files, for what no real writer gives on demand."""
import struct
from collections.abc import Iterable
from typing import Any

Field = int | bytes | list[int]
JfrValue = int | str | bytes


def varint(number: int) -> bytes:
    number &= (1 << 64) - 1
    data = bytearray()
    while number > 0x7F:
        data.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes(data + bytes([number]))


def field(number: int, value: Field) -> bytes:
    """Of a protocol buffer: a number, bytes, or a list of numbers to pack."""
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    data = value if isinstance(value, bytes) else b"".join(map(varint, value))
    return varint(number << 3 | 2) + varint(len(data)) + data


def message(*values: Field) -> bytes:
    """Its fields are numbered from 1."""
    return b"".join(field(number, value) for number, value in enumerate(values, 1))


class Pprof:
    def __init__(self, *types: str) -> None:
        self.strings = {"": 0}
        self.ids = 0
        self.fields = [field(1, message(*map(self.text, name.split("/")))) for name in types]

    def text(self, text: str) -> int:
        return self.strings.setdefault(text, len(self.strings))

    def add(self, number: int, *values: int, rest: bytes = b"") -> int:
        self.ids += 1
        self.fields.append(field(number, message(self.ids, *values) + rest))
        return self.ids

    def mapping(self, path: str, start: int = 0, limit: int = 0, offset: int = 0,
                build_id: str = "") -> int:
        return self.add(3, start, limit, offset, self.text(path), self.text(build_id))

    def location(self, *names: str, file: str = "", mapping: int = 0, address: int = 0) -> int:
        """The names are innermost first."""
        functions = [self.add(5, self.text(name), 0, self.text(file)) for name in names]
        lines = b"".join(field(4, message(function, 7)) for function in functions)
        return self.add(4, mapping, address, rest=lines)

    def sample(self, locations: list[int], *values: int, **labels: int | str) -> None:
        data = message(locations, list(values))
        for key, value in labels.items():
            told = field(3, value) if isinstance(value, int) else field(2, self.text(value))
            data += field(3, field(1, self.text(key)) + told)
        self.fields.append(field(2, data))

    def data(self) -> bytes:
        return b"".join(self.fields) + b"".join(field(6, text.encode()) for text in self.strings)


def node(number: int, name: str, *children: int, url: str = "file:///app.js", line: int = 0,
         **more: object) -> dict[str, Any]:
    frame = {"functionName": name, "scriptId": "1", "url": url, "lineNumber": line,
             "columnNumber": 0 if url else -1}
    return {"id": number, "callFrame": frame, "children": list(children), **more}


def builtin(number: int, name: str, *children: int) -> dict[str, Any]:
    return node(number, name, *children, url="", line=-1)


def cpuprofile(nodes: list[dict[str, Any]], samples: list[int]) -> dict[str, Any]:
    return {"nodes": nodes, "startTime": 5000, "endTime": 6000 + 1000 * len(samples),
            "samples": samples, "timeDeltas": [1000] * len(samples)}


# A field is NAME:CLASS. "@" before the class makes it a key of that pool, and "[" an array.
JFR_CLASSES = {
    "long": "",
    "boolean": "",
    "java.lang.String": "",
    "java.lang.Thread": "osName:java.lang.String osThreadId:long",
    "java.lang.Class": "name:java.lang.String",
    "jdk.types.FrameType": "description:java.lang.String",
    "jdk.types.Method": "type:@java.lang.Class name:java.lang.String descriptor:java.lang.String",
    "jdk.types.StackFrame": "method:@jdk.types.Method lineNumber:long type:@jdk.types.FrameType",
    "jdk.types.StackTrace": "truncated:boolean frames:[jdk.types.StackFrame",
    "jdk.ActiveRecording": "",
    "jdk.ActiveSetting": "id:long name:java.lang.String value:java.lang.String",
    "jdk.ExecutionSample": "startTime:long sampledThread:@java.lang.Thread "
                           "stackTrace:@jdk.types.StackTrace state:java.lang.String",
}


def jfr_values(*values: JfrValue) -> bytes:
    """Numbers below 2^56, strings, or bytes as they are."""
    return b"".join(
        value if isinstance(value, bytes) else varint(value) if isinstance(value, int)
        else b"\3" + varint(len(value.encode())) + value.encode() for value in values)


class Jfr:
    """One chunk, whose ticks are nanoseconds."""

    def __init__(self, **classes: str) -> None:
        self.classes = {**JFR_CLASSES, **classes}
        self.ids = {name: number for number, name in enumerate(self.classes, 2)}
        self.pools: dict[str, dict[bytes, int]] = {}
        self.events: list[bytes] = []

    def event(self, kind: int | str, *values: JfrValue) -> bytes:
        body = jfr_values(self.ids[kind] if isinstance(kind, str) else kind, *values)
        size = len(body) + 5
        return bytes(size >> 7 * n & 0x7F | 0x80 for n in range(4)) + bytes([size >> 28]) + body

    def constant(self, kind: str, *values: JfrValue) -> int:
        pool = self.pools.setdefault(kind, {})
        return pool.setdefault(jfr_values(*values), len(pool) + 1)

    def setting(self, kind: str, name: str, value: str) -> None:
        self.events.append(self.event("jdk.ActiveSetting", self.ids[kind], name, value))

    def frame(self, holder: str, name: str, kind: str = "Interpreted",
              descriptor: str = "()V") -> bytes:
        owner = self.constant("java.lang.Class", holder)
        method = self.constant("jdk.types.Method", owner, name, descriptor)
        return jfr_values(method, 7, self.constant("jdk.types.FrameType", kind))

    def sample(self, *frames: bytes, thread: tuple[JfrValue, int] = ("main", 11),
               state: JfrValue = "STATE_RUNNABLE") -> None:
        stack = self.constant("jdk.types.StackTrace", b"\0", len(frames), *frames)
        self.events.append(self.event("jdk.ExecutionSample", 1000 * len(self.events),
                                      self.constant("java.lang.Thread", *thread), stack, state))

    def metadata(self) -> bytes:
        strings: dict[str, int] = {}

        def element(kind: str, attributes: dict[str, Any], children: Iterable[bytes] = ()) -> bytes:
            inner = list(children)
            words = [kind, *(str(word) for pair in attributes.items() for word in pair)]
            first, *rest = [strings.setdefault(word, len(strings)) for word in words]
            return jfr_values(first, len(attributes), *rest, len(inner), *inner)

        def field_of(text: str) -> bytes:
            name, kind = text.split(":")
            more = {"@": {"constantPool": "true"}, "[": {"dimension": "1"}}.get(kind[0], {})
            return element("field", {"name": name, "class": self.ids[kind.lstrip("@[")], **more})

        root = element("root", {}, [element("metadata", {}, [
            element("class", {"name": name, "id": self.ids[name]}, map(field_of, text.split()))
            for name, text in self.classes.items()])])
        return self.event(0, 0, 0, 0, len(strings), *strings, root)

    def data(self, start_ns: int = 1_700_000_000_000_000_000) -> bytes:
        pools = [jfr_values(self.ids[kind], len(pool),
                            b"".join(varint(key) + value for value, key in pool.items()))
                 for kind, pool in self.pools.items()]
        front = self.metadata() + b"".join(self.events)
        body = front + self.event(1, 0, 0, 0, b"\1", len(pools), *pools)
        return b"FLR\0" + struct.pack(">HH7QI", 2, 0, 68 + len(body), 68 + len(front), 68, start_ns,
                                      0, 0, 10**9, 1) + body


def small_pprof() -> Pprof:
    profile = Pprof("samples/count", "cpu/nanoseconds")
    binary = profile.mapping("/no/app", 0x1000, 0x9000, 0, "ab" * 20)
    main = profile.location("main", file="app.c", mapping=binary, address=0x2000)
    work = profile.location("inner", "work", file="app.c", mapping=binary, address=0x3000)
    profile.sample([work, main], 3, 3000, thread="worker", tid=12, pid=10)
    profile.sample([profile.location("script", file="a.py"), main], 1, 1000, tid="10", pid="10")
    return profile


def small_cpuprofile() -> dict[str, Any]:
    ticks = [{"line": 5, "ticks": 2}, {"line": 6, "ticks": 1}]
    return cpuprofile([builtin(1, "(root)", 2, 4), node(2, "main", 3), builtin(4, "(idle)"),
                       node(3, "work", line=3, hitCount=3, positionTicks=ticks)], [3, 3, 4, 3])


def small_jfr() -> Jfr:
    chunk = Jfr()
    chunk.setting("jdk.ExecutionSample", "period", "20 ms")
    main = chunk.frame("a/App", "main")
    for _ in range(3):
        chunk.sample(chunk.frame("a/App", "inner", "Inlined"),
                     chunk.frame("a/App", "work", "JIT compiled", "([IJ)La/B;"), main)
    chunk.sample(main)
    return chunk
