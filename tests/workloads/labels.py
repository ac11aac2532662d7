"""Usage: labels.py REQUESTS LABELS. The time of label() is all in native code."""
import sys

WORDS = [str(n * n * 7919 % 1009) for n in range(200)]


def label() -> list[str]:
    return sorted(WORDS)


def score(x: int) -> int:
    for i in range(6000):
        x = (x * 31 + i) & 0xFFFF
    return x


requests, labels = map(int, sys.argv[1:])
for request in range(requests):
    score(request)
    for _ in range(labels):
        label()
