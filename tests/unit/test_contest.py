"""The gate's error rates, by simulation."""

import numpy as np
import pytest
from scipy import stats

from aerotune.platform.contest import ERROR_BUDGET, Contest, level


def outputs(random, labels, groups, accuracy, spread):
    """A model whose accuracy differs from group to group, unless `spread` is 0."""
    own = accuracy + spread * random.uniform(-1, 1, groups.max() + 1)
    return np.eye(2)[np.where(random.random(len(labels)) < own[groups], labels, 1 - labels)]


def layout(count):
    groups = np.repeat(np.arange(count), 1 if count >= 1000 else 30)
    return np.arange(len(groups)) % 2, groups, 0 if count >= 1000 else 0.2


def promoted(challenger, champion, labels, groups, earlier=0, metric="balanced_accuracy"):
    return Contest(metric, {"labels": labels}, groups, challenger, champion, level(earlier)).verdict()["better"]


@pytest.mark.parametrize("count", [5, 20, 1000])
def test_equal_models_are_rarely_promoted_in_one_night_or_in_thirty(count):
    random, (labels, groups, spread) = np.random.default_rng(count), layout(count)
    first, ever = [], []
    for _ in range(2000):
        champion, wins = outputs(random, labels, groups, 0.8, spread), []
        for night in range(30):
            wins.append(promoted(outputs(random, labels, groups, 0.8, spread), champion, labels, groups, night))
        first.append(wins[0])
        ever.append(any(wins))
    assert 0 < np.mean(first) <= 0.065
    assert np.mean(ever) <= 0.065


def test_a_better_model_usually_wins():
    random, (labels, groups, _) = np.random.default_rng(0), layout(1000)
    wins = [
        promoted(*(outputs(random, labels, groups, accuracy, 0) for accuracy in (0.85, 0.8)), labels, groups)
        for _ in range(300)
    ]
    assert np.mean(wins) >= 0.7


def test_the_levels_add_up_to_the_budget():
    assert sum(map(level, range(10_000))) == pytest.approx(ERROR_BUDGET, rel=1e-3)


def test_four_groups_never_decide():
    labels, groups, _ = layout(4)
    assert not promoted(np.eye(2)[labels], np.eye(2)[1 - labels], labels, groups)


@pytest.mark.parametrize("metric", ["balanced_accuracy", "accuracy", "f1", "auc"])
def test_the_p_value_matches_scipy(metric):
    random, (labels, groups, spread) = np.random.default_rng(1), layout(8)
    contest = Contest(
        metric, {"labels": labels}, groups, *(outputs(random, labels, groups, a, spread) for a in (0.8, 0.72)), 0.035
    )
    both = np.concatenate([contest.challenger, contest.champion]).reshape(16, 30, 2)

    def lead(first, second):
        return round(contest.score(both[first].reshape(-1, 2)) - contest.score(both[second].reshape(-1, 2)), 10)

    expected = stats.permutation_test(
        (np.arange(8), np.arange(8, 16)), lead, permutation_type="samples", alternative="greater"
    )
    assert contest.verdict()["p_value"] == pytest.approx(expected.pvalue)
