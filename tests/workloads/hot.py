"""outer_driver calls hot_alpha (75% of the time) and hot_beta (25%).

Usage: python3 hot.py [SECONDS]
"""
import sys
import time


def hot_alpha(x):
    for i in range(30000):
        x = (x * 31 + i) & 0xFFFFF
    return x


def hot_beta(x):
    for i in range(10000):
        x = (x * 33 + i) & 0xFFFFF
    return x


def outer_driver(seconds):
    x = 1
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        x = hot_alpha(x)
        x = hot_beta(x)
    return x


print(outer_driver(float(sys.argv[1]) if len(sys.argv) > 1 else 2))
