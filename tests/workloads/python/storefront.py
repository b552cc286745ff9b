"""A service that works, calls the kernel and waits, beside 20 threads that never wake."""

import json
import os
import queue
import sys
import threading
import time

RANDOM = os.open("/dev/urandom", os.O_RDONLY)  # os.urandom() may stay out of the kernel


def idle():
    queue.Queue().get()


def render():
    json.dumps([0.5] * 20000)


def save():
    os.read(RANDOM, 2000000)


def query():
    threading.Event().wait(0.02)


for _ in range(20):
    threading.Thread(target=idle, daemon=True).start()
time.sleep(0.2)
print("ready", flush=True)
sys.stdin.readline()
while True:
    render()
    save()
    query()
