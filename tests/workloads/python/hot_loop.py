"""hot_loop.py MS: main > checkout > add_tax, whose loop a JIT takes over."""

import sys

from workload import for_cpu_ms, wait_for_start


def add_tax(items):
    total = 0
    for item in range(items):
        total = (total * 31 + item) % 1_000_003
    return total


def checkout():
    return add_tax(50_000)


def main():
    assert sys._jit.is_enabled()
    wait_for_start()
    for _ in for_cpu_ms(sys.argv[1]):
        checkout()


main()
