"""python -m benchmarks.accuracy [NAME...]: default settings, on real and simulated crowds."""

from benchmarks.accuracy import default, with_features
from benchmarks.common import run_parts

run_parts(
    {
        "real": default.real,
        "leaving-out": default.leaving_out,
        "simulated": default.simulated,
        "gold": default.with_gold,
        "features": with_features.report,
    }
)
