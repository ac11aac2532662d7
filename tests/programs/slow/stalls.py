"""An event loop that does what the argument says."""
import asyncio
import os
import sys
import threading
import time


def spin(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        pass


def starting():
    spin(0.25)


def computing():
    spin(0.4)


def blocking():
    time.sleep(0.4)


async def script():
    starting()


async def busy():
    starting()
    for _ in range(250):
        spin(0.002)
        await asyncio.sleep(0)


async def stalls():
    starting()
    for job in (computing, blocking):
        await asyncio.sleep(0.25)
        job()
    await asyncio.sleep(0.1)


way = sys.argv[1]
if way == "thread":
    threading.Thread(target=asyncio.run, args=(stalls(),)).start()
elif way == "fork":
    if os.fork():
        os.wait()
    else:
        asyncio.run(stalls())
else:
    asyncio.run(globals()[way]())
    if way == "script":
        computing()
