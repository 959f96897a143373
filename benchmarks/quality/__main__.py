"""python -m benchmarks.quality [NAME...]: the intervals and the flags on workers."""

from benchmarks.common import run_parts
from benchmarks.quality import flags, intervals, picture

run_parts(
    {
        "coverage": intervals.simulated,
        "real": intervals.real,
        "flags": flags.report,
        "picture": picture.draw,
    }
)
