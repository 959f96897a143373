"""The synthetic experiments of Audhkhasi and Narayanan (2012), sections IV-A and IV-D."""

import numpy as np

import labeljury as lj
from benchmarks.common import accuracy, print_table
from benchmarks.plots import save_lines

SEEDS = range(10)


def fit_and_score(model, simulation):
    """Fit 2,500 tasks with no gold, and infer 1,250 others from their votes and features."""
    votes, features = simulation.votes, simulation.features
    training = features.head(2500)
    result = model.fit(votes.join(training, "task", "semi"), features=training)
    test = features.tail(1250)
    labels = result.predict(votes.join(test, "task", "semi"), features=test)
    return accuracy(labels, simulation.gold), result


def synthetic():
    simulations = [lj.simulate.gvlc(3750, seed=seed) for seed in SEEDS]

    def scores(model):
        return np.array([fit_and_score(model, simulation)[0] for simulation in simulations])

    sizes = range(1, 11)
    curve = [scores(lj.GVLC(n_regions=n)) for n in sizes]
    automatic = [fit_and_score(lj.GVLC(), simulation) for simulation in simulations]
    rows = {
        "majority": ("79.6", scores(lj.MajorityVote())),
        "Dawid-Skene": ("79.6", scores(lj.DawidSkene())),
        "Raykar": ("above those", scores(lj.Raykar())),
        "Yan": ("-", scores(lj.Yan())),
        "GVLC, 4 regions": ("above Raykar", curve[3]),
        "GVLC, automatic": ("-", np.array([score for score, _ in automatic])),
    }
    print_table(
        "Synthetic experiment: % right over 10 seeds",
        ["model", "paper", "mean", "standard deviation"],
        [[name, paper, own.mean(), own.std(ddof=1)] for name, (paper, own) in rows.items()],
    )
    print("\nRegions chosen:", [result.regions.height for _, result in automatic])
    lines = {
        "GVLC": [own.mean() for own in curve],
        **{name: [rows[name][1].mean()] * len(sizes) for name in ("Raykar", "majority")},
    }
    print_table("Figure 7: % right by regions", list(sizes), [lines["GVLC"]])
    save_lines(
        "gvlc-regions", [("Simulated, with 4 true regions", "regions", "% right", sizes, lines)]
    )


def variation():
    """Increase how far the workers' accuracy varies around 0.75."""
    rows, cases = [], []
    for spread in (0, 0.04, 0.08, 0.12, 0.16, 0.2, 0.24):
        for seed in range(5):
            simulation = lj.simulate.gvlc(3750, accuracy=(0.75 - spread, 0.75 + spread), seed=seed)
            with_regions, result = fit_and_score(lj.GVLC(n_regions=4), simulation)
            without, _ = fit_and_score(lj.Raykar(), simulation)
            measured = lj.reliability_variation(result, gold=simulation.gold).overall
            cases.append((measured, 100 * (with_regions / without - 1)))
        rows.append([spread * 1.0, *np.mean(cases[-5:], axis=0)])
    header = ["spread of accuracy", "reliability variation", "gain over Raykar, relative %"]
    print_table("Simulated variation: mean of 5 seeds", header, rows, digits=2)
    correlation = np.corrcoef(np.transpose(cases))[0, 1]
    print(f"\nCorrelation over the {len(cases)} simulations: {correlation:.2f}")
