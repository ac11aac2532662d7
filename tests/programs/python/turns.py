"""Two functions take turns every few microseconds, each in another C library.

Usage: turns.py SECONDS [THREADS]
"""
import hashlib
import sys
import threading
import time
import zlib

DATA = bytes(2000)  # too little for either library to release the GIL


def in_zlib() -> None:
    zlib.crc32(DATA)


def in_openssl() -> None:
    hashlib.md5(DATA)


def take_turns() -> None:
    while time.process_time() < float(sys.argv[1]):
        for _ in range(1000):
            in_zlib()
            in_openssl()


for _ in range(int(sys.argv[2]) if sys.argv[2:] else 1):
    threading.Thread(target=take_turns).start()
