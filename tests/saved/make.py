"""python -m tests.saved.make: write the fixtures that the current format version still lacks.

They are fits of simulated votes, which every later release must open. Never write one again.
"""

import json
from pathlib import Path

import numpy as np
import polars as pl

import labeljury as lj
from labeljury.io.saved.schema import VERSION
from labeljury.models.registry import MODELS

FOLDER = Path(__file__).parent


def cases():
    """By name: a result, and the votes and features that it is asked to predict from."""
    crowd = lj.simulate.gvlc(60, 4)
    features = crowd.features.with_columns(
        colour=pl.Series(["red", "blue", "red"] * 20),
        text=pl.Series([f"word{i % 7} and word{i % 5}" for i in range(60)]),
        vector=pl.Series(np.random.default_rng(0).normal(size=(60, 2)).tolist()),
    )
    new = crowd.votes.tail(12).with_columns(pl.col("worker").replace("w0", "zoe"))
    for name, model in MODELS.items():
        own = features if model.uses_features else None
        result = model().fit(crowd.votes, gold=crowd.gold.head(3), features=own)
        yield name, result, new, None if own is None else own.tail(3)
    yield "dawid-skene-silence", lj.DawidSkene(silence=True).fit(crowd.votes), new, None


def main():
    folder = FOLDER / f"v{VERSION}"
    folder.mkdir(exist_ok=True)
    for name, result, votes, features in cases():
        if not (folder / f"{name}.jury").exists():
            result.save(folder / f"{name}.jury")
            tables = {
                "votes": votes,
                "features": features,
                "predicted": result.predict(votes, features=features),
                "labels": result.labels,
            }
            plain = {k: v if v is None else v.to_dict(as_series=False) for k, v in tables.items()}
            (folder / f"{name}.json").write_text(json.dumps(plain) + "\n")


if __name__ == "__main__":
    main()
