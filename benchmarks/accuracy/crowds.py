"""A seeded family of simulated crowds, each hard in its own way."""

from functools import partial

import numpy as np
import polars as pl

N_TASKS = 1000


class Crowd:
    def __init__(self, seed, frequencies=(1, 1, 1), n_tasks=N_TASKS):
        self.n_tasks = n_tasks
        self.rng, self.n_classes = np.random.default_rng(seed), len(frequencies)
        self.truth = self.rng.choice(
            self.n_classes, self.n_tasks, p=frequencies / np.sum(frequencies)
        )

    def blurred(self, labels, accuracy):
        other = (labels + self.rng.integers(1, self.n_classes, self.n_tasks)) % self.n_classes
        return np.where(self.rng.random(self.n_tasks) < accuracy, labels, other)

    def honest(self, n, low=0.6, high=0.9):
        return [self.blurred(self.truth, self.rng.uniform(low, high)) for _ in range(n)]

    def tables(self, answers, votes_per_task=None):
        """Votes and gold, from each worker's answer to every task (-1 for none)."""
        answers = np.column_stack(answers)
        rank = self.rng.random(answers.shape).argsort(axis=1).argsort(axis=1)
        task, worker = np.nonzero((rank < (votes_per_task or answers.shape[1])) & (answers >= 0))
        votes = pl.DataFrame({"task": task, "worker": worker, "label": answers[task, worker]})
        return votes, pl.DataFrame({"task": np.arange(self.n_tasks), "label": self.truth})


def spammers(seed, n_tasks=N_TASKS):
    crowd = Crowd(seed, n_tasks=n_tasks)
    guessers = [crowd.rng.integers(3, size=n_tasks) for _ in range(10)]
    return crowd.tables([*crowd.honest(12), *guessers, *[np.zeros(n_tasks, int)] * 8], 6)


def adversaries(seed, n_tasks=N_TASKS):
    crowd = Crowd(seed, (1, 1), n_tasks=n_tasks)
    return crowd.tables([*crowd.honest(14), *crowd.honest(6, 0.1, 0.3)], 5)


def copiers(seed, n_tasks=N_TASKS, fidelity=1.0, votes_per_task=None):
    crowd = Crowd(seed, n_tasks=n_tasks)
    (original,) = crowd.honest(1, 0.55, 0.55)
    copies = [crowd.blurred(original, fidelity) for _ in range(10)]
    return crowd.tables([*crowd.honest(5, 0.7, 0.8), *copies], votes_per_task)


def rare_classes(seed, n_tasks=N_TASKS):
    crowd = Crowd(seed, (90, 7, 3), n_tasks=n_tasks)
    return crowd.tables(crowd.honest(30), 5)


def two_votes(seed, n_tasks=N_TASKS):
    crowd = Crowd(seed, (1, 1), n_tasks=n_tasks)
    return crowd.tables(crowd.honest(40, 0.5, 0.95), 2)


def three_workers(seed, n_tasks=N_TASKS):
    crowd = Crowd(seed, (1, 1), n_tasks=n_tasks)
    return crowd.tables(crowd.honest(3))


def experts(seed, n_tasks=N_TASKS):
    """Workers who agree as closely as copies do, but because they are right."""
    crowd = Crowd(seed, n_tasks=n_tasks)
    return crowd.tables([*crowd.honest(4, 0.95, 0.99), *crowd.honest(5, 0.45, 0.65)])


def many_classes(seed, n_tasks=N_TASKS):
    crowd = Crowd(seed, (1,) * 50, n_tasks=n_tasks)
    return crowd.tables(crowd.honest(20, 0.3, 0.85), 4)


def ordinal(seed, n_tasks=N_TASKS):
    crowd = Crowd(seed, (1, 2, 3, 2, 1), n_tasks=n_tasks)
    rng = crowd.rng
    slips = [rng.normal(rng.normal(0, 0.4), rng.uniform(0.4, 1), n_tasks) for _ in range(20)]
    return crowd.tables([np.clip(np.rint(crowd.truth + s), 0, 4).astype(int) for s in slips], 5)


def rules(seed, n_tasks=N_TASKS):
    crowd, answers = Crowd(seed, n_tasks=n_tasks), []
    for rule in range(15):
        hit = crowd.rng.uniform(0.05, 0.6)
        chance = np.where(crowd.truth == rule % 3, hit, hit * crowd.rng.uniform(0.02, 0.3))
        answers.append(np.where(crowd.rng.random(n_tasks) < chance, rule % 3, -1))
    return crowd.tables(answers)


FAMILY = {
    "spammers": spammers,
    "adversaries": adversaries,
    "ten copies": copiers,
    "ten noisy copies": partial(copiers, fidelity=0.9),
    "ten copies, 6 votes a task": partial(copiers, fidelity=0.97, votes_per_task=6),
    "experts": experts,
    "rare classes": rare_classes,
    "2 votes a task": two_votes,
    "3 workers": three_workers,
    "50 classes": many_classes,
    "ordinal": ordinal,
    "rules": rules,
}


def resampled_judges(seed, n_tasks=N_TASKS, n_judges=1):
    """Each judge is asked seven times, and errs afresh each time."""
    crowd = Crowd(seed, (1,) * 4, n_tasks)
    votes, gold = crowd.tables(crowd.honest(7 * n_judges, 0.5, 0.5))
    return votes.with_columns(pl.col("worker") // 7), gold


def specialists(seed, n_tasks=N_TASKS):
    """A team of four for each class gets nearly all of that class's tasks, and few others."""
    crowd = Crowd(seed, (1,) * 5, n_tasks)
    votes, gold = crowd.tables(crowd.honest(4, 0.7, 0.7))
    team = pl.Series(crowd.blurred(crowd.truth, 0.97)).gather(votes["task"])
    return votes.with_columns(pl.col("worker") + 4 * team), gold


def weak_and_alike(seed, n_tasks=N_TASKS):
    crowd = Crowd(seed, (1, 1), n_tasks)
    return crowd.tables(crowd.honest(300, 0.55, 0.55), 25)


def prompts_of_one_model(seed, n_tasks=N_TASKS):
    crowd = Crowd(seed, (1, 1), n_tasks)
    (model,) = crowd.honest(1, 0.62, 0.62)
    prompts = [crowd.blurred(model, 0.8) for _ in range(4)]
    return crowd.tables([*prompts, *crowd.honest(3, 0.78, 0.78)])


def pair_of_experts(seed, n_tasks=N_TASKS, n_others=4):
    crowd = Crowd(seed, (1, 1), n_tasks)
    return crowd.tables([*crowd.honest(2, 0.97, 0.97), *crowd.honest(n_others, 0.45, 0.45)])


def one_in_a_hundred(seed, n_tasks=N_TASKS):
    crowd = Crowd(seed, (99, 1), n_tasks)
    return crowd.tables(crowd.honest(40, 0.85, 0.85), 5)


def two_coders(seed, n_tasks=N_TASKS):
    crowd = Crowd(seed, (8, 1, 1), n_tasks)
    return crowd.tables(crowd.honest(2, 0.75, 0.75))


def easy_or_hard(seed, n_tasks=N_TASKS):
    crowd = Crowd(seed, (1, 1), n_tasks)
    is_easy = crowd.rng.random(n_tasks) < 0.5
    skills = np.repeat([0.6, 0.48], 25)
    return crowd.tables([crowd.blurred(crowd.truth, np.where(is_easy, 1, s)) for s in skills])


MISLEADING = {
    "one judge, asked 7 times": resampled_judges,
    "two such judges": partial(resampled_judges, n_judges=2),
    "a team for each class": specialists,
    "300 weak workers, all alike": weak_and_alike,
    "4 prompts of one model, 3 judges": prompts_of_one_model,
    "2 experts, 4 guessers": pair_of_experts,
    "2 experts, 8 guessers": partial(pair_of_experts, n_others=8),
    "a class of 1%": one_in_a_hundred,
    "2 coders": two_coders,
    "half the tasks hard": easy_or_hard,
}
"""Crowds in which a model that rates workers is easily misled."""
