"""GLAD and MACE."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from labeljury.compat.crowdkit.base import Aggregator, by_worker, fitted, index, losses, votes_of
from labeljury.core.settings import check_choice
from labeljury.data.errors import warn
from labeljury.models import glad, mace


@dataclass
class GLAD(Aggregator):
    n_iter: int = 100
    tol: float = 1e-5
    silent: bool = True
    labels_priors: pd.Series | None = None
    alphas_priors_mean: pd.Series | None = None
    betas_priors_mean: pd.Series | None = None
    m_step_max_iter: int = 25
    m_step_tol: float = 0.01

    def fit(self, data: pd.DataFrame) -> Self:
        if data.empty:
            return self._take_nothing("alphas_", "betas_", "loss_history_")
        priors = self.labels_priors
        votes = votes_of(data, classes=None if priors is None else priors.index.tolist())
        model = glad.GLAD(
            zero_at_chance=False,
            class_prior="uniform" if priors is None else priors.to_dict(),
            worker_priors=_normals(self.alphas_priors_mean),
            ease_priors=_normals(self.betas_priors_mean),
            # One iteration here is a single Newton step; crowd-kit's is a whole optimisation.
            max_iter=max(10 * self.n_iter, 1),
            tol=max(self.tol / 100, 0),
        )
        fit = fitted(model, votes)
        coded = fit.data
        self._take(fit, "variable", is_sorted=True)
        self.tasks_ = np.asarray(index(coded.task_ids, None))
        self.workers_ = np.asarray(index(coded.worker_ids, None))
        blocks = fit.by_partition().stream(lambda partition: partition.blocks())
        difficulty = np.concatenate([block.columns["difficulty"] for block in blocks])
        self.betas_ = pd.Series(-np.log(difficulty), index(coded.task_ids, "task"), name="beta")
        self.alphas_ = by_worker(coded, fit.worker_columns()["ability"], "alpha").loc[self.workers_]
        self.prior_labels_ = np.asarray(index(coded.class_ids, None))
        self.priors_ = _or_else(priors, 1 / coded.n_classes, self.prior_labels_)
        self.alphas_priors_mean_ = _or_else(self.alphas_priors_mean, 1.0, self.alphas_.index)
        self.betas_priors_mean_ = _or_else(self.betas_priors_mean, 1.0, self.betas_.index)
        self.loss_history_ = losses(fit)
        return self


@dataclass
class MACE(Aggregator):
    n_restarts: int = 10
    n_iter: int = 50
    method: str = "vb"
    smoothing: float = 0.1
    default_noise: float = 0.5
    alpha: float = 0.5
    beta: float = 0.5
    random_state: int = 0
    verbose: int = 0

    def fit(self, data: pd.DataFrame) -> Self:
        check_choice("method", self.method, ("vb", "em"))
        if self.method == "em":
            warn("MACE is always fitted by variational Bayes here, so method='em' was ignored.")
        if data.empty:
            return self._take_nothing("spamming_", "thetas_")
        votes = votes_of(data)
        model = mace.MACE(
            n_restarts=self.n_restarts,
            knowing_prior=(self.beta, self.alpha),
            seed=self.random_state,
            max_iter=max(self.n_iter, 1),
        )
        fit = fitted(model, votes)
        coded = fit.data
        self._take(fit, None, is_sorted=False)
        self.spamming_ = fit.parameters.workers.knowing.mean[:, ::-1].copy()
        self.thetas_ = fit.parameters.workers.guesses.mean
        self.theta_priors_ = np.tile([self.alpha, self.beta], (coded.n_workers, 1))
        self.strategy_priors_ = np.full(self.thetas_.shape, model.guess_prior)
        self.smoothing_ = 0.01 / coded.n_classes
        return self


def _normals(means: pd.Series | None) -> dict[Any, tuple[float, float]] | None:
    return None if means is None else {key: (mean, 1.0) for key, mean in means.items()}


def _or_else(given: pd.Series | None, value: float, keys: Any) -> pd.Series:
    return pd.Series(value, keys) if given is None else given
