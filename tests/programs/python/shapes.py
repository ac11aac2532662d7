"""Computes for a while under each kind of frame that CPython has. Usage: shapes.py SECONDS"""
import asyncio
import multiprocessing
import os
import sys
import threading
import time

SECONDS = float(sys.argv[1])


def spin() -> int:
    end = time.thread_time() + SECONDS
    while time.thread_time() < end:
        sum(range(2000))
    return 0


class Größe:
    def __init__(self) -> None:
        self.測る()

    def 測る(self) -> None:
        spin()


def generator():  # type: ignore[no-untyped-def]
    yield spin()


def delegator():  # type: ignore[no-untyped-def]
    yield from generator()  # type: ignore[no-untyped-call]


async def inner_coroutine() -> None:
    await asyncio.sleep(0)
    spin()


async def outer_coroutine() -> None:
    await inner_coroutine()


def sort_key(_: int) -> int:
    return spin()


def through_c() -> None:
    sorted([1], key=sort_key)


def recurse(depth: int) -> int:
    return recurse(depth - 1) if depth else spin()


def deep() -> None:
    recurse(990)


def too_deep() -> None:
    recurse(1100)


def in_thread() -> None:
    spin()
    vars(threading.current_thread())  # moves its attributes into a dictionary
    threading.current_thread().name = "renamed while it was running"
    spin()


def in_forked() -> None:
    spin()


def in_spawned() -> None:
    spin()


def main() -> None:
    sys.setrecursionlimit(2000)
    Größe()
    list(delegator())  # type: ignore[no-untyped-call]
    asyncio.run(outer_coroutine())
    through_c()
    for function in (lambda: spin(),
                     lambda: spin(), lambda: spin()):
        function()
    deep()
    too_deep()
    if os.fork() == 0:
        in_forked()
        os._exit(0)
    os.wait()
    for worker in (threading.Thread(target=in_thread, name="a worker with a long name"),
                   multiprocessing.get_context("spawn").Process(target=in_spawned)):
        worker.start()
        worker.join()


if __name__ == "__main__":
    main()
