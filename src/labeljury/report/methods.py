"""A paragraph for a paper's methods section."""

from labeljury.core.registry import MODELS
from labeljury.data.errors import count
from labeljury.data.version import __version__
from labeljury.report.facts import Facts


def methods(facts: Facts) -> str:
    votes, n_gold = facts.votes, facts.fit.data.n_gold
    members = facts.fit.details.get("members", [facts.model.name])
    *others, last = map(_citation, members)
    model = f"a calibrated blend of {', '.join(others)} and {last}" if others else last
    sentences = [
        f"We collected {count(votes.n_votes, 'label')} from {count(votes.n_workers, 'worker')} on "
        f"{count(votes.n_tasks, 'item')}, in {count(votes.n_classes, 'class')}."
    ]
    if facts.alpha is not None:
        sentences.append(f"Krippendorff's alpha (nominal) was {facts.alpha:.2f}.")
    sentences.append(
        f"The labels were fused by {model}, using labeljury {__version__} with the model "
        f"{facts.model.describe()}."
    )
    if n_gold:
        sentences.append(f"Known labels were fixed for {count(n_gold, 'item')}.")
    how = (
        "Gibbs sampling of the true classes and the workers' accuracies"
        if facts.uncertainty.is_sampled
        else "the observed information under the fitted posterior"
    )
    sentences.append(f"The 90% intervals for accuracies and class frequencies come from {how}.")
    return " ".join(sentences)


def _citation(name: str) -> str:
    # The one member of a blend that is not a model of its own is the vote of weighted rules.
    return (MODELS[name].citation or name) if name in MODELS else "a weighted majority vote"
