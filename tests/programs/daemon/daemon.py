import os
import sys


def later(n):
    total = 0
    for i in range(n):
        total = (total * 31 + i) & 0xffff
    return total


os.mkdir("daemonize")
result = later(1000000)
with open("result", "w") as file:
    print(result, file=file)
print(result)
sys.exit(3)
