"""The labels' accuracy in words, for the terminal, notebooks and the report."""

from labeljury.analysis.accuracy import AUDIT, Accuracy, LabelMeans
from labeljury.data.errors import count

_NOTABLE_GAP = 0.15


def percent(share: float) -> str:
    """Format a share, without rounding it to all or none."""
    return "over 99%" if 0.995 <= share < 1 else "under 1%" if 0 < share < 0.005 else f"{share:.0%}"


def claim(accuracy: Accuracy) -> str:
    if accuracy.high - accuracy.low > 0.9:
        what = "So small an audit cannot" if accuracy.basis == AUDIT else "These votes cannot"
        return f"{what} show how many of the labels are right."
    estimate, low, high = map(percent, accuracy[:3])
    return f"An estimated {estimate} of the labels are right (90% interval: {low} to {high})."


def grounds(accuracy: Accuracy, means: LabelMeans) -> str:
    """Say what the claim rests on, and what would settle it."""
    if accuracy.basis == AUDIT:
        audit = f"a random audit of {count(accuracy.n_audit, 'task')}"
        if not means.n_open:
            return "Every label is known."
        return (
            f"This rests on {audit}, so it allows for mistakes that the workers share. The "
            "estimate takes no credit for the labels that were checked or decided."
        )
    words = (
        "This rests on agreement alone, which cannot reveal mistakes that the workers share. "
        "An audit of about 100 random tasks would settle it (labeljury audit)."
    )
    if means.open_confidence - means.open_agreement > _NOTABLE_GAP:
        words += (
            f" Confidence is high ({percent(means.open_confidence)} on average) though agreement "
            f"is low: a label has about {percent(means.open_agreement)} of its task's votes."
        )
    return words
