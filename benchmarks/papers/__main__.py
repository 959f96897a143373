"""python -m benchmarks.papers [NAME...]: rerun the papers' experiments beside their figures."""

from benchmarks.common import run_parts
from benchmarks.papers import glad_real, glad_simulated, gvlc_simulated, gvlc_uci

run_parts(
    {
        "glad-figure-2": glad_simulated.figure_2,
        "glad-difficulty": glad_simulated.difficulty,
        "glad-stability": glad_simulated.stability,
        "glad-duchenne": glad_real.duchenne,
        "glad-votes-per-task": glad_real.votes_per_task,
        "glad-zero-point": glad_real.zero_point,
        "gvlc-synthetic": gvlc_simulated.synthetic,
        "gvlc-variation": gvlc_simulated.variation,
        "gvlc-uci": gvlc_uci.tables,
    }
)
