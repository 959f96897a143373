"""`fuse`: the whole way from a file or frame to a result."""

from dataclasses import replace
from typing import Any

from labeljury.data.errors import SettingError
from labeljury.data.frames import Frame
from labeljury.data.result import Result
from labeljury.data.votes import Votes
from labeljury.engine.executors import Threads
from labeljury.io.read import is_path, read, read_features, read_gold
from labeljury.models.base import Model
from labeljury.models.registry import model_named


def fuse(
    votes: Votes | Frame,
    model: str | Model = "auto",
    *,
    gold: Any = None,
    features: Frame | None = None,
    kind: str | None = None,
    seed: int | None = None,
    threads: int | None = None,
) -> Result:
    """Work out each task's label, how sure that is, and how reliable each worker is.

    Args:
        votes: `Votes`, a frame with task, worker and label, or anything else that `read` takes.
        model: a model's name, or a model with its settings.
        gold: known labels: a frame or file with task and label, or a mapping.
        features: a frame or file with task and what describes each task, for models that use it.
        kind: the kind of votes; by default that of `votes`.
        seed: replaces the model's seed.
        threads: by default one for each core. The result is the same for any number.
    """
    if not isinstance(model, Model):
        if not isinstance(model, str):
            raise SettingError(f"model must be a name or like labeljury.GLAD(), not {model!r}.")
        model = model_named(model, {})
    if seed is not None:
        model = replace(model, seed=seed)
    executor = Threads(threads)
    if not isinstance(votes, Votes):
        votes = read(votes, kind=kind or "single")
    elif kind not in (None, votes.kind):
        raise SettingError(f"These votes were read as kind {votes.kind!r}, not {kind!r}.")
    if is_path(gold):
        gold = read_gold(gold)
    if is_path(features):
        features = read_features(features)
    return model.fit(votes, gold=gold, features=features, executor=executor)
