"""Usage: labels.py REQUESTS LABELS. The time of label() is all in native code."""
import sys
import zlib

TEXT = " ".join(str(n * n) for n in range(150)).encode()


def label() -> bytes:
    return zlib.compress(TEXT)


def score(x: int) -> int:
    for i in range(6000):
        x = (x * 31 + i) & 0xFFFF
    return x


requests, labels = map(int, sys.argv[1:])
for request in range(requests):
    score(request)
    for _ in range(labels):
        label()
