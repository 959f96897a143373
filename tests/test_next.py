from itertools import product

import numpy as np
import polars as pl
import pytest
from scipy.stats import entropy

import labeljury as lj
from benchmarks.accuracy.crowds import copiers
from labeljury.analysis.information import after_vote, label_gains
from tests.helpers import accuracy, table

CROWD = lj.simulate.dawid_skene(400, 20, accuracy=0.78, seed=3)
ALL = CROWD.votes.sample(fraction=1, shuffle=True, seed=0).with_columns(
    nth=pl.int_range(pl.len()).over("task")
)
RESULT = lj.OneCoin().fit(ALL.filter(pl.col("nth") < 3))


def test_gains_add_up_to_the_enumerated_mutual_information():
    rng = np.random.default_rng(0)
    prior, channel = rng.dirichlet(np.ones(3)), rng.dirichlet(np.ones(4), (3, 3))
    joints = [
        prior * channel[0, :, a] * channel[1, :, b] * channel[2, :, c]
        for a, b, c in product(range(4), repeat=3)
    ]
    futures, total = prior[None], 0
    for worker in range(3):
        total += label_gains(futures, channel)[worker]
        futures = after_vote(futures, channel[worker])
    assert total == pytest.approx(entropy(prior) - sum(j.sum() * entropy(j) for j in joints))


def test_it_beats_a_vote_on_every_task():
    have = ALL.filter(pl.col("nth") < 3)
    asked = ALL.join(RESULT.next(400), ["task", "worker"], "semi")
    chosen, even = (
        lj.fuse(pl.concat([have, more]), "one-coin") for more in (asked, ALL.filter(nth=3))
    )
    assert accuracy(chosen.labels, CROWD.gold) > accuracy(even.labels, CROWD.gold) + 0.03


@pytest.mark.slow
def test_a_batch_is_spread():
    asked = RESULT.next(100)
    assert asked["gain"].is_sorted(descending=True)
    assert asked["worker"].value_counts()["count"].max() == 10
    assert asked["task"].n_unique() > 50
    with pytest.warns(lj.LabelJuryWarning, match="Only 40 votes"):
        assert RESULT.next(100, per_worker=2).height == 40
    assert RESULT.next(10_000).height == 400 * 17


def test_only_available_workers_and_pairs_are_used():
    assert set(RESULT.next(30, workers=["w1", "w2"])["worker"]) == {"w1", "w2"}
    pairs = ALL.filter(pl.col("nth").is_in([2, 3])).select("task", "worker")
    asked = RESULT.next(50, workers=pairs)
    assert asked.join(ALL, ["task", "worker"])["nth"].to_list() == [3] * 50


def test_a_little_known_worker_is_tried_on_settled_tasks():
    with pytest.warns(lj.LabelJuryWarning, match="'zoe', whom the fit has not seen"):
        asked = (
            lj.OneCoin()
            .fit(ALL.filter(pl.col("nth") < 15))
            .next(12, workers=[*CROWD.workers["worker"], "zoe"])
        )
    own = asked.filter(worker="zoe")
    assert "to learn how good the worker is" in own["reason"]


def test_tasks_with_features_alone_come_first():
    crowd = lj.simulate.gvlc(300, 5, votes_per_task=4, accuracy=(0.9, 0.95))
    asked = lj.Raykar().fit(crowd.votes.head(-40), features=crowd.features).next(15)
    assert asked.filter(reason="the task has no votes")["task"].n_unique() == 10


def test_a_copy_of_one_who_voted_is_not_asked():
    votes = copiers(0)[0]
    is_held = (pl.col("task") < 100) & pl.col("worker").is_in([0, 7])
    assert set(lj.fuse(votes.filter(~is_held)).next(20, per_worker=20)["worker"]) == {0}


def test_the_votes_said_to_be_needed_are_about_what_it_takes():
    settled = RESULT.settled(0.97)
    assert settled["settled"].equals(settled["votes_needed"] == 0, check_names=False)
    open_tasks, n_used = settled.filter(~pl.col("settled")), 0
    for n in range(4, 21):
        n_used += open_tasks.height
        if open_tasks.height:
            votes = ALL.filter(pl.col("nth") < n).join(open_tasks, "task", "semi")
            open_tasks = RESULT.predict(votes).filter(pl.col("confidence") < 0.97)
    assert settled["votes_needed"].sum() == pytest.approx(n_used, rel=0.3)


def test_the_command(run):
    table((1, "a", "x"), (1, "b", "y"), (2, "a", "x"), (2, "b", "x"), (3, "c", "y")).with_columns(
        text=pl.format("item {}", "task")
    ).write_csv("votes.csv")
    pl.DataFrame({"worker": ["c"]}).write_csv("free.csv")
    run("fuse votes.csv --save fit.jury")
    outcome = run("next votes.csv --budget 1 --workers free.csv --target 0.85 --settled-out s.csv")
    assert "1 of 3 tasks" in outcome.stderr
    task, worker, text = (
        pl.read_csv(outcome.stdout.encode()).select("task", "worker", "text").row(0)
    )
    assert (worker, text) == ("c", f"item {task}")
    pl.DataFrame({"Worker": ["c"], "task_id": [1]}).write_csv("pairs.csv")
    assert pl.read_csv(run("next fit.jury --budget 3 --workers pairs.csv").stdout.encode())[
        "task"
    ].to_list() == [1]
    assert run("next fit.jury --budget 1 --workers c").stdout == outcome.stdout
    assert "at least 1" in run("next fit.jury --budget 0", 2).stderr
    assert "used as it is" in run("next fit.jury --budget 1 --model glad", 2).stderr
