"""A seeded family of simulated crowds, each hard in its own way."""

import numpy as np
import polars as pl

N_TASKS = 1000


class Crowd:
    def __init__(self, seed, frequencies=(1, 1, 1)):
        self.rng, self.n_classes = np.random.default_rng(seed), len(frequencies)
        self.truth = self.rng.choice(self.n_classes, N_TASKS, p=frequencies / np.sum(frequencies))

    def blurred(self, labels, accuracy):
        other = (labels + self.rng.integers(1, self.n_classes, N_TASKS)) % self.n_classes
        return np.where(self.rng.random(N_TASKS) < accuracy, labels, other)

    def honest(self, n, low=0.6, high=0.9):
        return [self.blurred(self.truth, self.rng.uniform(low, high)) for _ in range(n)]

    def tables(self, answers, votes_per_task=None):
        """Votes and gold, from each worker's answer to every task (-1 for none)."""
        answers = np.column_stack(answers)
        rank = self.rng.random(answers.shape).argsort(axis=1).argsort(axis=1)
        task, worker = np.nonzero((rank < (votes_per_task or answers.shape[1])) & (answers >= 0))
        votes = pl.DataFrame({"task": task, "worker": worker, "label": answers[task, worker]})
        return votes, pl.DataFrame({"task": np.arange(N_TASKS), "label": self.truth})


def spammers(seed):
    crowd = Crowd(seed)
    guessers = [crowd.rng.integers(3, size=N_TASKS) for _ in range(10)]
    return crowd.tables([*crowd.honest(12), *guessers, *[np.zeros(N_TASKS, int)] * 8], 6)


def adversaries(seed):
    crowd = Crowd(seed, (1, 1))
    return crowd.tables([*crowd.honest(14), *crowd.honest(6, 0.1, 0.3)], 5)


def copiers(seed, fidelity=1.0, votes_per_task=None):
    crowd = Crowd(seed)
    (original,) = crowd.honest(1, 0.55, 0.55)
    copies = [crowd.blurred(original, fidelity) for _ in range(10)]
    return crowd.tables([*crowd.honest(5, 0.7, 0.8), *copies], votes_per_task)


def rare_classes(seed):
    crowd = Crowd(seed, (90, 7, 3))
    return crowd.tables(crowd.honest(30), 5)


def two_votes(seed):
    crowd = Crowd(seed, (1, 1))
    return crowd.tables(crowd.honest(40, 0.5, 0.95), 2)


def three_workers(seed):
    crowd = Crowd(seed, (1, 1))
    return crowd.tables(crowd.honest(3))


def experts(seed):
    """Workers who agree as closely as copies do, but because they are right."""
    crowd = Crowd(seed)
    return crowd.tables([*crowd.honest(4, 0.95, 0.99), *crowd.honest(5, 0.45, 0.65)])


def many_classes(seed):
    crowd = Crowd(seed, (1,) * 50)
    return crowd.tables(crowd.honest(20, 0.3, 0.85), 4)


def ordinal(seed):
    crowd = Crowd(seed, (1, 2, 3, 2, 1))
    rng = crowd.rng
    slips = [rng.normal(rng.normal(0, 0.4), rng.uniform(0.4, 1), N_TASKS) for _ in range(20)]
    return crowd.tables([np.clip(np.rint(crowd.truth + s), 0, 4).astype(int) for s in slips], 5)


def rules(seed):
    crowd, answers = Crowd(seed), []
    for rule in range(15):
        hit = crowd.rng.uniform(0.05, 0.6)
        chance = np.where(crowd.truth == rule % 3, hit, hit * crowd.rng.uniform(0.02, 0.3))
        answers.append(np.where(crowd.rng.random(N_TASKS) < chance, rule % 3, -1))
    return crowd.tables(answers)


FAMILY = {
    "spammers": spammers,
    "adversaries": adversaries,
    "ten copies": copiers,
    "ten noisy copies": lambda seed: copiers(seed, 0.9),
    "ten copies, 6 votes a task": lambda seed: copiers(seed, 0.97, 6),
    "experts": experts,
    "rare classes": rare_classes,
    "2 votes a task": two_votes,
    "3 workers": three_workers,
    "50 classes": many_classes,
    "ordinal": ordinal,
    "rules": rules,
}
