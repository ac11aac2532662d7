"""Hangs in each of the usual ways at once."""
import threading
import time

first, second = threading.Lock(), threading.Lock()
both_hold_one = threading.Barrier(3)


def take_both(mine, other):
    with mine:
        both_hold_one.wait()
        other.acquire()  # deadlock


def spin():
    while True: pass  # spin  # noqa: E701


def nap():
    print("ready", flush=True)
    time.sleep(1000)  # sleep


threading.Thread(target=take_both, args=(first, second), name="a thread with a long name").start()
threading.Thread(target=take_both, args=(second, first), name="its rival").start()
both_hold_one.wait()
threading.Thread(target=spin, name="spinner").start()
nap()
