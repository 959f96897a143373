"""python -m benchmarks.accuracy [PART...]: default settings, on real and simulated crowds."""

from benchmarks.accuracy import with_features
from benchmarks.common import run_parts

run_parts({"features": with_features.report})
