"""python -m benchmarks.audit [NAME...]: what a random audit buys, on real crowds."""

from benchmarks.audit import coverage, gains
from benchmarks.common import have_real_data, run_parts

if have_real_data():
    run_parts({"labels": gains.labels, "time": gains.time, "intervals": coverage.report})
