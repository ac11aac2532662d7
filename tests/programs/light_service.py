"""Works for about a tenth of its time: mostly in checksum, and on another thread in tidy."""
import threading
import time


def checksum():
    total = 0
    for i in range(60000):
        total = (total * 31 + i) & 0xFFFFF


def tidy():
    for i in range(20000):
        i = (i * 33 + 1) & 0xFFFFF


def serve(work):
    while True:
        work()
        time.sleep(0.05)


threading.Thread(target=serve, args=(tidy,), name="janitor", daemon=True).start()
print("ready", flush=True)
serve(checksum)
