"""Slow references that read like the papers. They import nothing from the package.

Votes are lists of (task, worker, label), all numbered from 0.
"""

import math

import numpy as np
from scipy.optimize import minimize
from scipy.special import digamma, entr, expit, gammaln, log_expit, log_softmax, logsumexp, softmax
from scipy.stats import multivariate_normal


def normalise(log_joint):
    """The posterior and the log-likelihood."""
    totals = logsumexp(log_joint, axis=1, keepdims=True)
    return np.exp(log_joint - totals), float(totals.sum())


def log_of(values):
    with np.errstate(divide="ignore"):
        return np.log(values)


def confusion_e_step(votes, prior, confusion):
    """prior[task, state] and confusion[worker, state, given]."""
    log_joint = log_of(prior)
    for task, worker, label in votes:
        for state in range(prior.shape[1]):
            log_joint[task, state] += math.log(confusion[worker, state, label])
    return normalise(log_joint)


def confusion_counts(votes, posterior, n_workers, n_classes):
    counts = np.zeros((n_workers, posterior.shape[1], n_classes))
    for task, worker, label in votes:
        counts[worker, :, label] += posterior[task]
    return counts


def vote_shares(votes, n_tasks, n_classes):
    counts = np.zeros((n_tasks, n_classes))
    for task, _, label in votes:
        counts[task, label] += 1
    return counts / counts.sum(axis=1, keepdims=True)


def dawid_skene(votes, shape, n_iter, pseudo_votes, variational):
    n_tasks, n_workers, n_classes = shape

    def weights(counts):
        totals = counts.sum(axis=-1, keepdims=True)
        return np.exp(digamma(counts) - digamma(totals)) if variational else counts / totals

    posterior = vote_shares(votes, n_tasks, n_classes)
    for _ in range(n_iter):
        confusion = weights(confusion_counts(votes, posterior, n_workers, n_classes) + pseudo_votes)
        prior = np.tile(weights(posterior.sum(axis=0) + 1), (n_tasks, 1))
        posterior, _ = confusion_e_step(votes, prior, confusion)
    return posterior


def one_coin(votes, shape, n_iter, prior_right, prior_wrong):
    n_tasks, n_workers, n_classes = shape
    posterior = vote_shares(votes, n_tasks, n_classes)
    for _ in range(n_iter):
        confusion = np.empty((n_workers, n_classes, n_classes))
        for worker in range(n_workers):
            right = [posterior[task, label] for task, who, label in votes if who == worker]
            accuracy = (sum(right) + prior_right) / (len(right) + prior_right + prior_wrong)
            confusion[worker] = (1 - accuracy) / (n_classes - 1)
            np.fill_diagonal(confusion[worker], accuracy)
        frequencies = (posterior.sum(axis=0) + 1) / (n_tasks + n_classes)
        posterior, _ = confusion_e_step(votes, np.tile(frequencies, (n_tasks, 1)), confusion)
    return posterior


def glad_e_step(votes, prior, ability, log_ease, handicap):
    n_classes = prior.shape[1]
    log_joint = log_of(prior)
    for task, worker, label in votes:
        logit = ability[worker] * math.exp(log_ease[task]) - handicap
        for k in range(n_classes):
            wrong = log_expit(-logit) - math.log(max(n_classes - 1, 1))
            log_joint[task, k] += log_expit(logit) if k == label else wrong
    return normalise(log_joint)


def glad_objective(votes, prior, ability, log_ease, handicap):
    """With the paper's N(1, 1) priors, less their constants."""
    _, log_likelihood = glad_e_step(votes, prior, ability, log_ease, handicap)
    return log_likelihood - np.sum((ability - 1) ** 2) / 2 - np.sum((log_ease - 1) ** 2) / 2


def glad_chances(votes, ability, log_ease, handicap):
    return np.array([expit(ability[w] * math.exp(log_ease[t]) - handicap) for t, w, _ in votes])


def gradient(function, point, step=1e-5):
    """By central differences."""
    nudges = np.eye(point.size).reshape(-1, *point.shape) * step
    slopes = [(function(point + nudge) - function(point - nudge)) / (2 * step) for nudge in nudges]
    return np.reshape(slopes, point.shape)


def yan_e_step(votes, prior, inputs, weights):
    n_classes = prior.shape[1]
    log_joint = log_of(prior)
    for task, worker, label in votes:
        right = expit(weights[worker] @ inputs[task])
        for k in range(n_classes):
            log_joint[task, k] += math.log(right if k == label else (1 - right) / (n_classes - 1))
    return normalise(log_joint)


def gvlc_e_step(votes, x, mixture, weights, confusion):
    """Eq. 23: [task, region, class], and the log-likelihood of Eq. 10.

    `mixture` lists each region's weight, mean and covariance; `confusion` is
    [worker, region, true, given]; the first row of `weights` is the biases.
    """
    regions = np.column_stack([pi * multivariate_normal(m, c).pdf(x) for pi, m, c in mixture])
    classes = softmax(weights[0] + x @ weights[1:], axis=1)
    joint = regions[:, :, None] * classes[:, None, :]
    for task, worker, label in votes:
        joint[task] *= confusion[worker, :, :, label]
    totals = joint.sum(axis=(1, 2), keepdims=True)
    return joint / totals, float(np.log(totals).sum())


def gvlc_m_step(votes, x, joint, pseudo_votes, regularisation, diagonal):
    """Eqs. 25 to 29, and 33 with `pseudo_votes[worker, true, given]`."""
    mixture = []
    for gamma in joint.sum(axis=2).T:
        covariance = np.cov(x.T, aweights=gamma, bias=True)
        covariance = np.diag(np.diag(covariance)) if diagonal else covariance
        mixture.append((gamma.mean(), np.average(x, axis=0, weights=gamma), covariance))
    counts = np.repeat(pseudo_votes[:, None], joint.shape[1], axis=1)
    for task, worker, label in votes:
        counts[worker, :, :, label] += joint[task]

    def loss(flat):
        weights = flat.reshape(1 + x.shape[1], -1)
        log_chances = log_softmax(weights[0] + x @ weights[1:], axis=1)
        return regularisation * np.sum(weights[1:] ** 2) - np.sum(joint.sum(axis=1) * log_chances)

    best = minimize(loss, np.zeros((1 + x.shape[1]) * joint.shape[2]), tol=1e-9).x
    return mixture, best.reshape(1 + x.shape[1], -1), counts / counts.sum(axis=3, keepdims=True)


def expected_log(counts):
    return digamma(counts) - digamma(counts.sum(axis=-1, keepdims=True))


def ebcc(votes, shape, n_iter, start):
    """`start` is [task, class, subtype]. Returns the posterior, and the bound less its constant."""
    n_tasks, n_workers, n_classes = shape
    shares, r = vote_shares(votes, n_tasks, n_classes), start

    def dirichlets(r):
        confusion = np.zeros((n_workers, *r.shape[1:], n_classes))
        confusion += np.where(np.eye(n_classes), 4, 1)[:, None, :]
        for task, worker, label in votes:
            confusion[worker, :, :, label] += r[task]
        return shares.sum(axis=0) + r.sum(axis=(0, 2)), 0.1 / r.shape[2] + r.sum(axis=0), confusion

    for _ in range(n_iter):
        nu, eta, confusion = dirichlets(r)
        log_r = np.tile(expected_log(nu)[:, None] + expected_log(eta), (n_tasks, 1, 1))
        for task, worker, label in votes:
            log_r[task] += expected_log(confusion[worker])[:, :, label]
        r = normalise(log_r.reshape(n_tasks, -1))[0].reshape(r.shape)

    def log_betas(r):
        return sum(np.sum(gammaln(d).sum(axis=-1) - gammaln(d.sum(axis=-1))) for d in dirichlets(r))

    return r.sum(axis=2), log_betas(r) - log_betas(0 * r) + entr(r).sum()


def bwa(votes, shape, n_iter, a=15):
    n_tasks, n_workers, n_classes = shape
    scores = vote_shares(votes, n_tasks, n_classes)
    b = a * 4 * (1 - 1 / n_classes) * np.mean([scores[t] * (1 - scores[t]) for t, _, _ in votes])
    for k in range(n_classes):
        z = scores[:, k].copy()
        for _ in range(n_iter):
            errors = [[z[t] - (y == k) for t, w, y in votes if w == j] for j in range(n_workers)]
            v = [(a + len(e)) / (b + np.sum(np.square(e))) for e in errors]
            top, bottom = np.full(n_tasks, z.mean()), np.ones(n_tasks)
            for task, worker, label in votes:
                top[task] += v[worker] * (label == k)
                bottom[task] += v[worker]
            z = top / bottom
        scores[:, k] = z
    return scores / scores.sum(axis=1, keepdims=True)


def mace(votes, shape, n_iter):
    n_tasks, n_workers, n_classes = shape
    posterior = vote_shares(votes, n_tasks, n_classes)
    knows, guesses = np.ones(n_workers), np.full((n_workers, n_classes), 1 / n_classes)
    for _ in range(n_iter):
        knowing, habits = np.full((n_workers, 2), 0.5), np.full((n_workers, n_classes), 10.0)
        for task, worker, label in votes:
            knew = posterior[task, label] * knows[worker] / (knows[worker] + guesses[worker, label])
            knowing[worker] += knew, 1 - knew
            habits[worker, label] += 1 - knew
        knows, unsure = np.exp(expected_log(knowing)).T
        guesses = unsure[:, None] * np.exp(expected_log(habits))
        confusion = knows[:, None, None] * np.eye(n_classes) + guesses[:, None, :]
        posterior, _ = confusion_e_step(votes, np.ones((n_tasks, n_classes)), confusion)
    return posterior
