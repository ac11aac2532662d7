"""Allocations and waits whose truth is known. It prints the bytes allocated, or the time waited."""
import queue
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

ROUNDS = 1_000_000
kept: list[object] = []
planted = threading.Lock()
waits: list[int] = []


class Leaked:
    __slots__ = tuple(f"field{i}" for i in range(36))


def large(size: int) -> bytes:
    return b"x" * size


def small(size: int) -> str:
    return "x" * size


def leak() -> None:
    kept.append(Leaked())


def allocate() -> None:
    large_size, small_size = 480 - sys.getsizeof(b""), 160 - sys.getsizeof("")
    for _ in [None] * (ROUNDS // 10):
        leak()
        for _ in (0, 1, 2, 3, 4, 5, 6, 7, 8, 9):
            large(large_size)
            small(small_size)
    print(ROUNDS * (480 + 160) + len(kept) * sys.getsizeof(kept[0]))


def contend() -> None:
    for _ in range(40):
        start = time.monotonic_ns()
        with planted:
            waits.append(time.monotonic_ns() - start)
            time.sleep(0.002)
        time.sleep(0.0001)


def compute() -> None:
    end = time.monotonic() + 0.3
    while time.monotonic() < end:
        pass


def run_beside_idlers(work: object) -> None:
    assert callable(work)
    jobs: queue.Queue[None] = queue.Queue()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()
        idler = threading.Thread(target=jobs.get)
        workers = [threading.Thread(target=work) for _ in range(3)]
        for thread in [idler, *workers]:
            thread.start()
        for thread in workers:
            thread.join()
        jobs.put(None)
    print(sum(waits))


if sys.argv[1] == "alloc":
    allocate()
else:
    run_beside_idlers(contend if sys.argv[1] == "lock" else compute)
