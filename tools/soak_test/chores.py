"""Jobs that are repeated, each in a thread of its own."""

import itertools
import threading
import time
import traceback
from collections import Counter
from collections.abc import Callable


class Chores:
    def __init__(self) -> None:
        self.done: Counter[str] = Counter()
        self.failures: list[str] = []
        self.ending = threading.Event()
        self.threads: list[threading.Thread] = []

    def repeat(self, name: str, period_s: float, job: Callable[[int], None]) -> None:
        """The job gets the number of its turn. Turns that a busy machine misses are left out."""
        def run() -> None:
            for turn in itertools.count():
                began = time.monotonic()
                try:
                    job(turn)
                    self.done[name] += 1
                except Exception as error:
                    traceback.print_exc()
                    self.failures.append(f"{name}: {error!r}")
                if self.ending.wait(began + period_s - time.monotonic()):
                    return

        self.threads.append(threading.Thread(target=run, daemon=True))
        self.threads[-1].start()

    def finish(self) -> None:
        self.ending.set()
        for thread in self.threads:
            thread.join()
