"""As leak.c, through that file as an extension, whose folder is the argument."""

import importlib
import os
import sys
import time

sys.path.insert(0, sys.argv[1])
leak = importlib.import_module("leak")


def handle():
    leak.parse_request()
    leak.add_to_cache()


print("ready", flush=True)
sys.stdin.read()
while True:
    handle()
    os.write(1, b".")
    time.sleep(0.0001)
