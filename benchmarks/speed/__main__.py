"""python -m benchmarks.speed [PART...]: run the named parts, or all of them."""

from benchmarks.common import run_parts
from benchmarks.speed import crowd_kit, gvlc, large, reading

run_parts(
    {
        "dawid-skene": crowd_kit.dawid_skene,
        "glad": crowd_kit.glad,
        "auto": crowd_kit.auto,
        "gvlc": gvlc.report,
        "csv": reading.clean_csv,
        "exports": reading.exports,
        "large": large.report,
    }
)
