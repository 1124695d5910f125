"""The cost of a whole process. A child starts with its parent's peak memory, so this module imports nothing large."""

import os
import subprocess
import sys
import time


def report_cost(label, *command):
    """Run a command on one thread, and print its CPU time, its wall time and its peak memory."""
    start = time.perf_counter()
    environment = os.environ | {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
    process = subprocess.Popen([sys.executable, *map(str, command)], stdout=subprocess.DEVNULL, env=environment)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{label}: failed")
    costs = f"{usage.ru_utime + usage.ru_stime:.1f} s CPU\t{time.perf_counter() - start:.1f} s wall"
    print(f"{label}\t{costs}\t{usage.ru_maxrss / 1024:.0f} MB", flush=True)
