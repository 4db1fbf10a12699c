"""The fused kernels against their LightningModules under torch.optim."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from aerotune.kernels.cpu import lstm
from aerotune.kernels.optimiser import Optimiser
from aerotune.trainables.learners.base import DivergedError, Lesson, Shape
from aerotune.trainables.rdae.method import AutoencoderLearner, RdaeParams
from aerotune.trainables.recurrent.architecture import Architecture
from aerotune.trainables.recurrent.learner import RecurrentLearner
from aerotune.trainables.recurrent.settings import NetworkParams
from aerotune.vectors.lanes import REGISTER
from tests.helpers import ROOT

TRAINING = st.fixed_dictionaries(
    {
        "hidden": st.integers(1, 70),
        "batch_size": st.integers(1, 100),
        "optimizer": st.sampled_from(["adam", "rmsprop"]),
        "weight_decay": st.sampled_from([0, 0.01]),
        "clip_norm": st.sampled_from([0, 0.05]),
    }
)


@st.composite
def cases(draw, lstm_steps=None, **fixed):
    """A learner and a lesson of five minibatches an epoch, the last one ragged."""
    training, features = draw(TRAINING) | fixed, draw(st.integers(1, 40))
    random, rows = (
        np.random.default_rng(draw(st.integers(0, 99))),
        4 * training["batch_size"] + draw(st.integers(1, training["batch_size"])),
    )
    if not lstm_steps and draw(st.booleans()):
        learner, shape = AutoencoderLearner(RdaeParams(**training), draw(st.booleans())), Shape(1, features, 0)
        x, y = random.random((rows, features), np.float32), np.zeros(rows, int)
    else:
        params = NetworkParams(pooling=draw(st.sampled_from(["last", "mean"])), **training)
        learner = RecurrentLearner(params, Architecture(directions=draw(st.integers(1, 2))))
        shape = Shape(lstm_steps or draw(st.integers(1, 20)), features, draw(st.integers(2, 5)))
        x, y = (
            random.standard_normal((rows, shape.steps, features), np.float32),
            random.integers(shape.classes, size=rows),
        )
    return learner, Lesson(x, y, shape, seed=1, start=learner.initial_state(shape, 2))


def definition(learner, lesson):
    module = learner.module(lesson.shape)
    module.load_state_dict({name: torch.tensor(values) for name, values in lesson.start.items()})
    return module.double(), torch.tensor(lesson.x).double(), torch.tensor(lesson.y)


def assert_same_gradients(case):
    learner, lesson = case
    fused, rows = learner.fused(), np.arange(learner.params.batch_size)
    layout = fused.layout(lesson.shape)
    weights, gradient, means, squares = layout.pack(lesson.start), layout.zeros(), layout.zeros(), layout.zeros()
    loss = fused.epoch(lesson)(
        (weights, gradient, means.flat, squares.flat), rows, Optimiser(False, 0.0, 0.99, 0.0, 0.0), 0
    )
    module, x, y = definition(learner, lesson)
    expected = module.training_step((x[rows], y[rows]))
    expected.backward()
    assert loss == pytest.approx(expected.item(), rel=1e-5)
    found = layout.unpack(gradient)
    for name, parameter in module.named_parameters():
        np.testing.assert_allclose(found[name], parameter.grad, atol=2e-6, rtol=1e-4, err_msg=name)


@given(cases())
def test_loss_and_gradients_match(case):
    assert_same_gradients(case)


@given(cases(lstm_steps=1))
def test_one_step_sequences_skip_only_gradients_that_are_zero(case):
    assert_same_gradients(case)


@given(cases(epochs=20, learning_rate=1e-4))
def test_weights_match_after_100_steps(case):
    learner, lesson = case
    module, x, y = definition(learner, lesson)
    optimiser = module.configure_optimizers()
    for order in lesson.epoch_orders(20):
        for rows in torch.tensor(order).split(learner.params.batch_size):
            optimiser.zero_grad()
            module.training_step((x[rows], y[rows])).backward()
            module.on_before_optimizer_step(optimiser)
            optimiser.step()
    trained = learner.train(lesson)
    assert trained.optimizer_steps == 100
    found, expected, start = (
        np.concatenate([np.ravel(state[name]) for name in lesson.start])
        for state in (trained.state, module.state_dict(), lesson.start)
    )
    # A ReLU at its kink can tip either way in float32, which the optimiser magnifies.
    tolerance = 5e-2 if isinstance(learner, AutoencoderLearner) else 1e-3
    assert np.linalg.norm(found - expected) < tolerance * np.linalg.norm(expected - start)


@given(cases())
def test_a_row_gets_the_same_output_in_any_company(case):
    learner, lesson = case
    function = learner.load(lesson.start, lesson.shape)
    together = function(lesson.x)
    np.testing.assert_array_equal(together[::-1], function(lesson.x[::-1]))
    np.testing.assert_array_equal(together[-1:], function(lesson.x[-1:]))
    module, x, _ = definition(learner, lesson)
    if isinstance(learner, AutoencoderLearner):
        np.testing.assert_allclose(1 / (1 + np.exp(-together[:, :1])), module(x).detach(), atol=1e-5)
    else:
        np.testing.assert_allclose(together, module(x).softmax(1).detach(), atol=1e-5)


def small_lesson(**changes):
    random = np.random.default_rng(0)
    return Lesson(
        random.standard_normal((150, 6, 4), np.float32), random.integers(3, size=150), Shape(6, 4, 3), 0, **changes
    )


def test_the_lightning_engine_trains_the_same_weights():
    fused, lightning = (
        RecurrentLearner(NetworkParams(engine=engine), Architecture()).train(small_lesson())
        for engine in ("fused", "lightning")
    )
    assert fused.optimizer_steps == lightning.optimizer_steps == 15
    np.testing.assert_allclose(fused.losses, lightning.losses, rtol=1e-4)
    for name, values in fused.state.items():
        np.testing.assert_allclose(values, lightning.state[name], atol=1e-4)


def test_a_kept_optimiser_goes_on_as_if_never_stopped():
    learner = RecurrentLearner(NetworkParams(optimizer="adam", batch_size=150, epochs=1), Architecture())
    halves = learner.train(small_lesson(start=learner.train(small_lesson(keep_optimiser=True)).state))
    whole = RecurrentLearner(NetworkParams(optimizer="adam", batch_size=150, epochs=2), Architecture()).train(
        small_lesson()
    )
    np.testing.assert_allclose(halves.state["head.weight"], whole.state["head.weight"], atol=1e-6)


def test_divergence_is_reported():
    with pytest.raises(DivergedError, match="learning rate"):
        RecurrentLearner(NetworkParams(learning_rate=1e9), Architecture()).train(small_lesson())


def test_the_kernel_is_compiled_once_for_all_shapes():
    for hidden in (3, 17):
        RecurrentLearner(NetworkParams(hidden=hidden), Architecture(directions=hidden % 2 + 1)).train(small_lesson())
    assert len(lstm.train_epoch.signatures) == 1


@pytest.mark.parametrize("optimizer", ["adam", "rmsprop"])
@pytest.mark.parametrize("engines", [("fused", "lightning"), ("lightning", "fused")])
def test_a_trial_keeps_its_optimiser_when_it_changes_engine(optimizer, engines):
    def after(*engines):
        state = {}
        for engine in engines:
            learner = RecurrentLearner(NetworkParams(optimizer=optimizer, engine=engine, epochs=2), Architecture())
            state = learner.train(small_lesson(start=state, keep_optimiser=True)).state
        return state["head.weight"]

    np.testing.assert_allclose(after(*engines), after("fused", "fused"), atol=1e-5)


@pytest.mark.skipif(REGISTER == 8, reason="the other tests already run on narrow vectors")
def test_narrow_vectors_match_too(tmp_path):
    """Without AVX-512 the kernels have half the lanes, and another layout."""
    avx2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma", "NUMBA_CACHE_DIR": str(tmp_path)}
    chosen = [
        "-k",
        "gradients_match or any_company or fifteen",
        "tests/unit/test_kernels.py",
        "tests/unit/test_signals.py",
    ]
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-p",
        "no:cacheprovider",
        "--basetemp",
        tmp_path / "inner",
        *chosen,
    ]
    ran = subprocess.run(command, env=os.environ | avx2, cwd=ROOT, capture_output=True, text=True)
    assert ran.returncode == 0 and "4 passed" in ran.stdout, ran.stdout
