"""Threads that hold one lock while they wait for something else."""
import threading
import time

ledger = threading.Lock()


def book():
    for _ in range(10):
        with ledger:
            time.sleep(0.005)


threads = [threading.Thread(target=book) for _ in range(4)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
