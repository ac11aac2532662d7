"""Two threads fight for the GIL while a third sleeps and a fourth waits for a lock."""
import threading
import time

done = threading.Event()


def compute() -> None:
    while not done.is_set():
        sum(range(1000))


def sleep() -> None:
    time.sleep(0.6)
    done.set()


def wait() -> None:
    done.wait()


for target in (wait, sleep, compute, compute):
    threading.Thread(target=target).start()
