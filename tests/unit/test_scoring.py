import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics as reference

from aerotune.trainables.bilstm.voting import apply_threshold, tune_threshold, vote, vote_weights
from aerotune.trainables.indicators import scores
from aerotune.trainables.indicators.band import trend
from aerotune.trainables.indicators.fleet import History
from aerotune.trainables.scoring.curves import classification_exhibits
from aerotune.trainables.scoring.intervals import interval
from aerotune.trainables.scoring.metrics import all_metrics, balanced_accuracy


@given(st.integers(0, 999), st.integers(3, 5))
def test_metrics_and_curves_match_scikit_learn(seed, classes):
    random = np.random.default_rng(seed)
    labels = np.append(np.arange(classes), random.integers(classes, size=60))
    votes = random.integers(1, 6, (len(labels), classes))
    p = votes / votes.sum(axis=1, keepdims=True)
    found, predicted = all_metrics(labels, p, "abcde"[:classes]), p.argmax(axis=1)
    assert found["balanced_accuracy"] == pytest.approx(reference.balanced_accuracy_score(labels, predicted))
    assert found["f1"] == pytest.approx(reference.f1_score(labels, predicted, average="macro"))
    assert found["precision"] == pytest.approx(
        reference.precision_score(labels, predicted, average="macro", zero_division=0)
    )
    assert found["auc"] == pytest.approx(reference.roc_auc_score(labels, p, multi_class="ovr"))
    assert found["log_loss"] == pytest.approx(
        reference.log_loss(labels, p, sample_weight=1 / np.bincount(labels)[labels])
    )
    confusion, roc, _ = classification_exhibits(labels, p, "abcde"[:classes])
    assert [row[1:] for row in confusion.rows[1:]] == reference.confusion_matrix(labels, predicted).tolist()
    assert np.mean([np.trapezoid(curve.y, curve.x) for curve in roc.series]) == pytest.approx(found["auc"])


@pytest.mark.parametrize("groups", [6, 20, 60])
@pytest.mark.parametrize(("a", "b"), [(0.9, 0.1), (2, 1), (80, 20)])
def test_intervals_cover_the_true_score(groups, a, b):
    """Each group's own accuracy is drawn from Beta(a, b)."""
    random, covered, widths = np.random.default_rng(0), [], []
    unit = np.repeat(np.arange(groups), 8)
    labels = unit % 2
    for _ in range(200):
        p = np.eye(2)[np.where(random.random(len(unit)) < random.beta(a, b, groups)[unit], labels, 1 - labels)]
        low, high = interval(lambda rows, p=p: balanced_accuracy(labels[rows], p[rows]), labels, unit)
        covered.append(low <= a / (a + b) <= high)
        widths.append(high - low)
    assert np.mean(covered) >= 0.92
    assert np.mean(widths) < 1.8 / np.sqrt(groups)


def test_under_five_groups_there_is_no_interval():
    assert interval(lambda rows: 1.0, np.arange(8) % 2, np.arange(8) // 2) is None


def test_a_members_weight_is_its_precision():
    labels = np.array([0, 0, 0, 1])
    members = np.eye(2)[[[0, 0, 0, 1], [1, 1, 1, 1], [1, 1, 0, 1]]]
    weights = vote_weights("precision", members, labels)
    np.testing.assert_allclose(weights, [[1, 1], [0, 0.25], [1, 1 / 3]])
    assert vote("precision", members, weights).argmax(axis=1).tolist() == labels.tolist()
    np.testing.assert_allclose(vote_weights("inverse_variance", members[1:], labels)[:, 0], [0.4, 0.6])


def test_the_threshold_moves_only_for_a_clear_gain_or_a_stated_rate():
    labels, noise = np.repeat([0, 1], 200), np.random.default_rng(0).normal(0, 0.05, 400)

    def probabilities(alarm):
        return np.column_stack([1 - alarm, alarm])

    biased = probabilities(0.55 + 0.25 * labels + noise)
    assert balanced_accuracy(labels, apply_threshold(biased, tune_threshold(biased, labels, 0, None), 0)) > 0.98
    assert tune_threshold(probabilities(0.42 + 0.16 * labels + noise), labels, 0, None) == 0.5
    alarms = apply_threshold(biased, tune_threshold(biased, labels, 0, 0.1), 0).argmax(axis=1)
    assert alarms[labels == 0].mean() == 0.1


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 9)), min_size=8, max_size=40))
def test_spearman_matches_scipy(pairs):
    first, second = np.array([*pairs, (0, 0), (1, 1)], float).T
    assert scores.spearman(first, second) == pytest.approx(stats.spearmanr(first, second).statistic, abs=1e-9)


def test_prognostic_scores_on_worked_histories():
    hi = np.array([1, 0.8, 0.9, 0.2, 1, 0.6, 0.5, 0.4])
    history = History(np.repeat([0, 1], 4), np.tile(np.linspace(0, 1, 4), 2), hi < 0.55, 1 - hi)
    assert scores.monotonicity(hi, history, True) == pytest.approx((1 / 3 + 1) / 2)
    assert scores.prognosability(hi, history, True) == pytest.approx(np.exp(-np.std([0.2, 0.4], ddof=1) / 0.7))
    assert scores.miss_rate(hi, history, True) == pytest.approx(1 / 3)
    assert scores.trendability(np.tile(hi[:4], 2), history, True) == pytest.approx(1)


def test_the_trend_is_causal_and_matches_pandas():
    import pandas as pd

    values, units, times = np.random.default_rng(0).random(40), np.arange(40) % 2, np.arange(40.0)[::-1]
    found = trend(values, units, times, 7)
    np.testing.assert_allclose(found[::2][::-1], pd.Series(values[::2][::-1]).ewm(span=7).mean())
    np.testing.assert_array_equal(found[10:], trend(values[10:], units[10:], times[10:], 7))


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 4)), min_size=1, max_size=40), st.randoms())
def test_age_correlation_is_scipys_for_each_unit_that_has_a_history(cycles, random):
    units, hi = np.array(cycles).T
    ages = np.array(random.sample(range(len(hi)), len(hi))) / len(hi)
    each = [
        stats.spearmanr(hi[own], ages[own]).statistic if np.ptp(hi[own]) else 0
        for own in (units == unit for unit in set(units))
        if own.sum() >= 3
    ]
    found = scores.age_correlation(hi.astype(float), History(units, ages, hi < 0, hi), False)
    assert found == pytest.approx(np.mean(each) if each else 0, abs=1e-9)
