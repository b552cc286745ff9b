"""For each line "NUMBER MS", compiles a chain of functions with that number, and works in it."""

import sys
import time

# Deep, and with long names, so that the agent's cache of code objects fills within minutes.
DEPTH = 60
PADDING = "x" * 200


def work(ms: int) -> None:
    end = time.process_time() + ms / 1000
    while time.process_time() < end:
        sum(range(1000))


for line in sys.stdin:
    number, ms = line.split()
    names = [f"soak_python_{number}_{level}_{PADDING}" for level in range(DEPTH)]
    source = "".join(f"def {name}(ms): {callee}(ms)\n"
                     for name, callee in zip(names, [*names[1:], "work"]))
    exec(compile(f"{source}{names[0]}({ms})", f"/{PADDING}/{PADDING}/{number}.py", "exec"),
         {"work": work})
