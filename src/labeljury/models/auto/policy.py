"""Every threshold of `Auto`, in one place."""

from dataclasses import dataclass


@dataclass(frozen=True)
class AutoPolicy:
    # Statistical choices. They change the labels or their confidence.
    least_shared_tasks: int = 10
    """With fewer tasks that have two votes, nothing can be learned about the workers."""
    pseudo_votes: float = 0.5
    """Added to the majority vote, so that one vote is not certainty."""
    clear_majority: float = 0.8
    most_rejected: float = 1 / 3
    most_rejected_alone: float = 0.05
    """The shares of clear majorities that a model may overturn: in all, and with no other model."""
    least_clear_tasks: int = 40
    """Those shares are taken of at least this many tasks, so that one task does not decide."""
    hidden_correlation: float = 4.0
    """Multiplies the measured correlation of errors, which is too low because errors that most
    workers share look like the truth. It is fitted to real data."""
    least_gold: int = 10
    significance: float = 0.05
    """The level of the sign test on gold by which one model replaces the blend."""

    # Limits on cost. They matter only on large data, or trade a little accuracy for time.
    gold_folds: int = 3
    refit_growth: float = 1.25
    """An update starts from scratch once the votes, or the gold, have grown by this factor."""
    slow_tol_factor: float = 10
    """Loosens the tolerance of the models whose iterations cost most."""
    most_matrix_entries: int = 1_000_000
    most_ebcc_work: int = 10_000_000  # votes x hidden states, in one pass
    most_mace_entries: int = 20_000_000


POLICY = AutoPolicy()
