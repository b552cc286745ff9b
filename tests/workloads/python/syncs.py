"""syncs.py FILE: commit() calls fsync 20 times, and checkpoint() 5 times."""

import os
import sys

from workload import wait_for_start


def commit(file):
    os.fsync(file)


def checkpoint(file):
    os.fsync(file)


def main():
    with open(sys.argv[1], "wb") as file:
        wait_for_start()
        for _ in range(5):
            for _ in range(4):
                commit(file)
            checkpoint(file)


main()
