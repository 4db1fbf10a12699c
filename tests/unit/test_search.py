"""The search's state machine, driven with made-up scores."""

import numpy as np
import pytest

from aerotune.platform.record import Record, pareto_front
from aerotune.platform.search import Search
from aerotune.platform.stepping import Report
from aerotune.platform.sweep import open_sweep
from aerotune.trainables.contract import Outcome
from aerotune.trainables.recipes import Failure
from tests.helpers import sequences, sweep_file

SPACE = {
    "hidden": {"int": [1, 64]},
    "learning_rate": {"log": [1e-5, 1]},
    "pooling": {"choice": ["last", "mean"]},
    "rounds": 5,
}


def answer(order):
    params = order.params
    if params["hidden"] % 13 == 0:
        return Report(order.ticket, Failure("unlucky"))
    score = 1 / (1 + abs(np.log(params["learning_rate"] / 0.05)) + 8 / params["hidden"] + 1 / order.step)
    metrics = {"validation_balanced_accuracy": score, "cost": params["hidden"]}
    return Report(order.ticket, Outcome({}, metrics, 1, 1, 0, []), b"state")


def search(folder, restart_chance=0.0, seed=0, params=SPACE, **settings):
    """Results arrive in a random order, and the driver restarts at random."""
    sweep = open_sweep(
        sweep_file(folder, data=sequences(folder / "data.npz"), params=params, search={"trials": 40} | settings)
    )
    random = np.random.default_rng(seed)
    with Record(folder / f"{seed}.db") as record:
        while pending := (machine := Search(sweep, record, 4)).start():
            while pending and random.random() >= restart_chance:
                applied = machine.deliver([answer(pending.pop(random.integers(len(pending))))])
                pending += [following for _, following in applied if following]
        return record.trials()


def summary(trials):
    return [(trial.params, trial.values, trial.status) for trial in trials]


@pytest.mark.parametrize(
    "settings",
    [{"sampler": name} for name in ("tpe", "random", "grid", "genetic")] + [{"cost": "size"}, {"patience": 9}],
)
def test_timing_and_restarts_change_nothing(tmp_path, settings):
    assert summary(search(tmp_path, **settings)) == summary(search(tmp_path, 0.1, seed=1, **settings))


def test_restarts_change_nothing_once_the_history_is_bounded(tmp_path):
    settings = {"trials": 430, "params": SPACE | {"rounds": 1}}
    assert summary(search(tmp_path, **settings)) == summary(search(tmp_path, 0.02, seed=1, **settings))


@pytest.mark.parametrize("sampler", ["tpe", "genetic"])
def test_a_learning_sampler_beats_random_search(tmp_path, sampler):
    def late_mean(name, seed):
        return np.mean(
            [
                max(trial.values, default=0)
                for trial in search(tmp_path, seed=seed, sampler=name, trials=80, prune=False)[50:]
            ]
        )

    assert late_mean(sampler, 0) > 1.3 * late_mean("random", 1)


def test_halving_prunes_most_trials_and_keeps_the_best(tmp_path):
    trials = search(tmp_path, sampler="random")
    assert sum(trial.status == "pruned" for trial in trials) > 20
    assert max(trials, key=lambda trial: trial.values[:1]).status == "complete"


def test_given_points_and_the_papers_values_come_first(tmp_path):
    first, second, *_ = search(tmp_path, start=[{"hidden": 7}])
    assert first.params["hidden"] == 7
    assert (second.params["hidden"], second.params["learning_rate"], second.params["pooling"]) == (10, 1e-3, "last")


def test_a_grid_visits_every_point(tmp_path):
    trials = search(
        tmp_path, sampler="grid", params={"hidden": {"int": [1, 3]}, "learning_rate": {"choice": [0.1, 0.2]}}
    )
    assert len(trials) == len({(trial.params["hidden"], trial.params["learning_rate"]) for trial in trials}) == 6


def test_budgets_end_the_search(tmp_path):
    assert len(search(tmp_path, target=0.1)) < 12
    assert 5 < len(search(tmp_path, seed=1, patience=5, trials=500)) < 100
    assert len(search(tmp_path, seed=2, params=SPACE | {"hidden": 13})) < 12


def test_no_trial_beats_one_on_the_pareto_front(tmp_path):
    trials = [trial for trial in search(tmp_path, cost="size") if trial.values]
    expected = {(t.cost, t.score) for t in trials if not any(o.cost <= t.cost and o.score > t.score for o in trials)}
    assert {(trial.cost, trial.score) for trial in pareto_front(trials)} == expected
