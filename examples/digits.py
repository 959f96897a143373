"""Fuse weak classifiers of scikit-learn's digits, which ship with it. Run: python digits.py

The workers are models. Each sees only one part of the image, so each is reliable on some shapes
and not on others. The true digits train the workers and score the result; no fit sees them.
"""

import numpy as np
import polars as pl
from sklearn.datasets import load_digits
from sklearn.tree import DecisionTreeClassifier

import labeljury as lj

digits = load_digits()
order = np.random.default_rng(0).permutation(len(digits.target))
lessons, tasks = order[:400], order[400:]

views = {
    "top": digits.images[:, :3],
    "middle": digits.images[:, 3:5],
    "bottom": digits.images[:, 5:],
    "left": digits.images[:, :, :4],
    "right": digits.images[:, :, 4:],
}
answers = []
for name, view in views.items():
    pixels = view.reshape(len(view), -1)
    worker = DecisionTreeClassifier(max_depth=5, random_state=0)
    worker.fit(pixels[lessons], digits.target[lessons])
    answers.append(
        pl.DataFrame({"task": tasks, "worker": name, "label": worker.predict(pixels[tasks])})
    )
votes = pl.concat(answers)
features = pl.DataFrame({"task": tasks, "pixel": digits.data[tasks]})

scores = {}
for model in ("majority", "dawid-skene", "raykar", "gvlc"):
    result = lj.fuse(votes, model, features=features if model in ("raykar", "gvlc") else None)
    scores[model] = np.mean(result.labels["label"].to_numpy() == digits.target[tasks])
    print(f"{model:12} {scores[model]:.1%} right. {result.explanation}")

unseen = result.predict(features=pl.DataFrame({"task": lessons, "pixel": digits.data[lessons]}))
print(
    f"From pixels alone: {np.mean(unseen['label'].to_numpy() == digits.target[lessons]):.1%} right"
)

# The search may well keep one region. Ask for some to see who is reliable where.
regional = lj.GVLC(n_regions=4, shrinkage=100).fit(votes, features=features)
by_region = regional.region_workers.pivot("worker", index="region", values="accuracy")
print(by_region.join(regional.regions, "region"))
print(lj.reliability_variation(regional).workers)
