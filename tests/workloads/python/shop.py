"""shop.py MS: Python calls sorted, which calls Python, which calls zlib, which takes faults."""

import mmap
import sys
import zlib

from workload import count, for_cpu_ms, wait_for_start


def pack():
    # The pages are new, so zlib faults on each as it copies them.
    with mmap.mmap(-1, 1 << 20, mmap.MAP_PRIVATE) as pages:
        return len(zlib.compress(pages, 0))


class Cart:
    def total(self):
        count()
        return pack()


def checkout(carts):
    return sorted(carts, key=Cart.total)


def main():
    wait_for_start()
    for _ in for_cpu_ms(sys.argv[1]):
        checkout([Cart(), Cart()])


main()
