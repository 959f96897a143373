"""A paragraph for a paper's methods section."""

from labeljury.data.errors import count
from labeljury.data.version import __version__
from labeljury.report.facts import Facts

_SOURCES = {
    "majority": "majority vote",
    "rules": "a weighted majority vote",
    "one-coin": "a one-coin model",
    "dawid-skene": "the model of Dawid and Skene (1979)",
    "glad": "GLAD (Whitehill et al., 2009)",
    "ebcc": "EBCC (Li, Rubinstein and Cohn, 2019)",
    "bwa": "BWA (Li, Rubinstein and Cohn, 2019)",
    "mace": "MACE (Hovy et al., 2013)",
    "raykar": "the model of Raykar et al. (2010)",
    "yan": "the model of Yan et al. (2010)",
    "ordinal": "a latent class model for ordered classes",
    "soft": "a product of the workers' recalibrated probabilities",
    "multi-select": "a latent class model for each option",
    "class-chain": "a hidden Markov model with a confusion matrix for each worker",
    "region-chain": "GVLC (Audhkhasi and Narayanan, 2012) with a Markov chain on the region",
    "gvlc": "GVLC (Audhkhasi and Narayanan, 2012)",
}


def methods(facts: Facts) -> str:
    votes, gold = facts.votes, facts.problem.gold
    *others, last = (
        _SOURCES.get(n, n) for n in facts.fit.details.get("members", [facts.model.name])
    )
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
    if gold is not None:
        sentences.append(f"Known labels were fixed for {count(facts.problem.n_gold, 'item')}.")
    how = (
        "Gibbs sampling of the true classes and the workers' accuracies"
        if facts.audit.is_sampled
        else "the observed information under the fitted posterior"
    )
    sentences.append(f"The 90% intervals for accuracies and class frequencies come from {how}.")
    return " ".join(sentences)
