"""busy_host.py SLEEPING BUSY RATE: starts so many processes, and RATE brief ones a second."""

import itertools
import subprocess
import sys
import time

BUSY = [sys.executable, "-c", "import json\nwhile True: json.loads(json.dumps(list(range(999))))"]
BRIEF = [["true"], ["ls", "/usr"], ["sh", "-c", ":"], ["sort", "/etc/passwd"], ["date"]]

sleeping, busy, rate = map(int, sys.argv[1:])
lasting = [subprocess.Popen(command)
           for command in [["sleep", "infinity"]] * sleeping + [BUSY] * busy]
print("ready", flush=True)
began = time.monotonic()
for number, command in enumerate(itertools.cycle(BRIEF), start=1):
    subprocess.run(command, stdout=subprocess.DEVNULL)
    time.sleep(max(0, began + number / rate - time.monotonic()))
