"""python -m benchmarks.live [NAME...]: updating a fit, and choosing the next votes."""

from benchmarks.common import run_parts
from benchmarks.live import replay, updates

if __name__ == "__main__":
    run_parts({"update": updates.report, "next": replay.report})
