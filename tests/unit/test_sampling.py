import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from aerotune.platform.sweep import open_sweep
from aerotune.signals.hybrid_sampling import HybridSampler
from aerotune.trainables.contract import Step
from tests.helpers import sequences, sweep_file


@given(
    st.lists(st.integers(1, 40), min_size=1, max_size=5),
    st.lists(st.integers(1, 25), min_size=1, max_size=3),
    st.sampled_from([0, 500]),
    st.integers(0, 99),
)
def test_subsets_are_balanced_hold_all_faults_and_draw_evenly(cluster_sizes, fault_counts, separation, seed):
    random = np.random.default_rng(seed)
    normal = np.repeat(30.0 * np.arange(len(cluster_sizes)), cluster_sizes)
    x = np.concatenate([normal, np.full(sum(fault_counts), -separation)])[:, None] + random.normal(
        size=(len(normal) + sum(fault_counts), 3)
    )
    y = np.repeat(np.arange(1 + len(fault_counts)), [len(normal), *fault_counts])
    for rows, labels in HybridSampler(len(cluster_sizes), normal=0, random_state=seed).fit_subsets(x, y, 4):
        assert np.bincount(labels).tolist() == [max(fault_counts)] * (1 + len(fault_counts))
        assert {tuple(row) for row in x[y > 0]} <= {tuple(row) for row in rows[labels > 0]}
        shares = np.bincount(np.round(rows[labels == 0, 0] / 30).astype(int), minlength=len(cluster_sizes))
        assert np.ptp(shares) <= 1


def test_it_works_in_an_imbalanced_learn_pipeline():
    from imblearn.pipeline import make_pipeline
    from sklearn.linear_model import LogisticRegression

    y = np.repeat(["ok", "bad"], [90, 10])
    x = np.random.default_rng(0).normal(size=(100, 2)) + 6 * (y == "bad")[:, None]
    assert make_pipeline(HybridSampler(), LogisticRegression()).fit(x, y).score(x, y) == 1


def planned(file):
    """Each fit of a first step, with its prepared data and its selection of rows."""
    sweep = open_sweep(file)
    data = sweep.task.development(0, sweep.metric)
    values = {chunk.source.key: chunk.read() for chunk in sweep.task.development_chunks} | {data.source.key: data}

    def value(recipe):
        if recipe.key not in values:
            values[recipe.key] = recipe.run(*map(value, recipe.needs), device="cpu")
        return values[recipe.key]

    step = Step(sweep.method.params_type(**sweep.space), 0, 1, {}, data, 0)
    return data, [tuple(map(value, fit.needs)) for fit in sweep.method.plan(step)]


@given(st.integers(9, 30), st.sampled_from(["rwi-lstm", "bilstm"]))
def test_synthetic_rows_come_only_from_the_rows_that_a_fit_trains_on(tmp_path_factory, faults, method):
    """Each row has a feature of its own, so a synthetic row shows what it was made from."""
    folder, rows = tmp_path_factory.mktemp("data"), 60 + faults
    data = sequences(folder / "data.npz", x=np.eye(rows, dtype=np.float32)[:, None], label=np.arange(rows) < faults)
    development, fits = planned(sweep_file(folder, method=method, preset="paper", data=data, params={"smote": True}))
    for prepared, selection in fits:
        flat = prepared.train.x[:, 0]
        allowed = flat[selection.rows] if method == "rwi-lstm" else flat
        assert not selection.synthetic_x.reshape(-1, rows)[:, ~allowed.any(axis=0)].any()
        assert not set(selection.rows) & set(selection.held_out)
        assert set(prepared.train.owners).isdisjoint(prepared.validation.owners)
        assert any(prepared.validation.owners.tolist() == part.validation.tolist() for part in development.partitions)
    assert method == "bilstm" or any(len(selection.synthetic_y) for _, selection in fits)
