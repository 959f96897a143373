"""python -m benchmarks.speed [NAME...]: run the named benchmarks, or all of them."""

from benchmarks.common import run_parts
from benchmarks.speed import crowd_kit, gvlc, large, passes, reading, whole

run_parts(
    {
        "dawid-skene": crowd_kit.dawid_skene,
        "glad": crowd_kit.glad,
        "auto": crowd_kit.auto,
        "gvlc": gvlc.report,
        "csv": reading.clean_csv,
        "exports": reading.exports,
        "large": large.report,
        "passes": passes.report,
        "start-up": whole.start_up,
        "process": whole.csv_to_labels,
    }
)
