"""lock_holder.py ROUNDS: a holder sleeps with the lock for which four victims queue. A decoy sleeps
as long with a lock that nobody wants."""

import sys
import threading
import time

from workload import wait_for_start

wanted, unwanted = threading.Lock(), threading.Lock()
is_over = threading.Event()


def hold(lock):
    with lock:
        time.sleep(0.06)
    time.sleep(0.01)


def holder():
    for _ in range(int(sys.argv[1])):
        hold(wanted)
    is_over.set()


def decoy():
    for _ in range(int(sys.argv[1])):
        hold(unwanted)


def take_lock():
    with wanted:
        pass


def victim():
    while not is_over.is_set():
        time.sleep(0.02)
        take_lock()


wait_for_start()
for role in (holder, decoy, victim, victim, victim, victim):
    threading.Thread(target=role).start()
