"""Timing whole processes, and watching their own memory."""

import re
import subprocess
import sys
import time
from pathlib import Path

LABELJURY = [sys.executable, "-m", "labeljury"]


def watched(command, **options):
    """Seconds, and the peak of memory not backed by files, in GB, sampled every 10 ms (Linux)."""
    start, peak = time.perf_counter(), 0
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(list(map(str, command)), **quiet, **options) as process:
        status = Path(f"/proc/{process.pid}/status")
        while process.poll() is None:
            found = re.search(r"RssAnon:\s*(\d+)", status.read_text())
            peak = max(peak, int(found[1]) if found else 0)
            time.sleep(0.01)
        if process.returncode:
            sys.exit(process.stderr.read().decode())
    return time.perf_counter() - start, peak / 2**20
