"""The Triton kernel. Without a GPU it runs under Triton's interpreter, and is compiled but not launched."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

pytest.importorskip("triton")

from triton.runtime import interpreter

from aerotune.kernels.gpu import launch
from aerotune.kernels.gpu.autoencoder import Autoencoder
from aerotune.kernels.gpu.lstm import Lstm
from aerotune.kernels.optimiser import Optimiser
from aerotune.trainables.gpu import parity
from aerotune.trainables.gpu.packs import GpuPacks
from aerotune.trainables.indicators.fits import IndicatorFit, PreparedCycles
from aerotune.trainables.indicators.fleet import FleetProblem, History
from aerotune.trainables.rdae.method import AutoencoderLearner, RdaeParams
from aerotune.trainables.recipes import Failure, Recipe
from tests.helpers import ROOT

WIDTHS = st.one_of(st.integers(1, 5), st.integers(30, 36))
NETWORKS = st.one_of(
    st.builds(Lstm, st.integers(1, 3), WIDTHS, WIDTHS, st.integers(2, 4), st.integers(1, 2), st.booleans()),
    st.builds(Autoencoder, WIDTHS, WIDTHS, st.booleans()),
)
OPTIMISERS = st.builds(
    Optimiser, st.booleans(), st.just(1e-4), st.just(0.99), st.sampled_from([0, 0.01]), st.sampled_from([0, 0.05])
)
interpreted_only = pytest.mark.skipif(launch.DEVICE != "cpu", reason="needs Triton's interpreter")


@settings(max_examples=16)
@given(NETWORKS, OPTIMISERS, st.sampled_from([1, 7, 64, 70]))
def test_any_shape_matches_the_lightning_module(network, optimiser, batch_size):
    fit = parity.generated_fit(network, optimiser, batch_size, batch_size + 2, 1)
    errors = dict(parity.differences(fit, launch.train([fit])[0]))
    assert all(error < parity.TOLERANCE for error in errors.values()), errors


class MemoryWatch:
    """Holds the kernel to rules that make it right on a GPU, however its threads are laid out and timed."""

    def __init__(self, monkeypatch):
        self.read, self.written, self.ever_written, self.accesses = set(), set(), set(), 0
        self.tensors, self.given, self.scratch = [], [], []
        builder, empty, from_numpy = interpreter.InterpreterBuilder, launch.torch.empty, launch.torch.from_numpy
        load, store = builder.create_masked_load, builder.create_masked_store

        def loading(own, pointers, mask, *rest):
            self.note(pointers.data[mask.data], storing=False)
            return load(own, pointers, mask, *rest)

        def storing(own, pointers, value, mask, *rest):
            self.note(pointers.data[mask.data], storing=True)
            return store(own, pointers, value, mask, *rest)

        monkeypatch.setattr(builder, "create_masked_load", loading)
        monkeypatch.setattr(builder, "create_masked_store", storing)
        monkeypatch.setattr(builder, "create_barrier", lambda *_: (self.read.clear(), self.written.clear()))
        monkeypatch.setattr(launch.torch, "empty", lambda *a, **k: self.track(self.scratch, empty(*a, **k)))
        monkeypatch.setattr(launch.torch, "from_numpy", lambda values: self.track(self.given, from_numpy(values)))

    def track(self, spans, tensor):
        self.tensors.append(tensor)
        spans.append((tensor.data_ptr(), tensor.data_ptr() + tensor.nbytes))
        return tensor

    def note(self, addresses, storing):
        def within(spans):
            return np.any([(addresses >= low) & (addresses < high) for low, high in spans], axis=0)

        places, self.accesses = set(addresses.tolist()), self.accesses + 1
        assert within(self.given + self.scratch).all(), "out of bounds"
        assert not places & self.written, "no barrier after a store"
        if storing:
            assert not places & self.read, "no barrier between a load and a store"
            assert len(places) == len(addresses), "two threads store to one place"
            self.ever_written |= places
        else:
            assert set(addresses[within(self.scratch)].tolist()) <= self.ever_written, "read before it was written"
        (self.written if storing else self.read).update(places)


@interpreted_only
@pytest.mark.parametrize(
    "network",
    [Lstm(3, 5, 9, 3, 2, True), Lstm(2, 33, 2, 2, 1, False), Autoencoder(5, 9, True), Autoencoder(9, 3, False)],
)
def test_no_race_and_no_stray_or_unset_access(network, monkeypatch):
    fit = parity.generated_fit(network, parity.ADAM, 66, 70, 1)
    fit = replace(fit, examples=fit.examples._replace(queries=fit.examples.x, query_rows=launch.torch.arange(70).int()))
    watch = MemoryWatch(monkeypatch)
    for tensor in fit.examples:
        watch.track(watch.given, tensor)
    launch.train([fit])
    assert watch.accesses > 200


# A driver that only names a card takes Triton through all of a launch, up to loading the binary.
COMPILE = """
from unittest import mock
import torch, triton
from triton.backends.compiler import GPUTarget
from aerotune.kernels.gpu import autoencoder, lstm, training

tables = [torch.zeros(4, dtype=kind) for kind in (torch.int64, torch.int32, torch.float32)]
for capability in (80, 90):
    card = {"get_current_device": lambda: capability, "get_current_target": lambda: GPUTarget("cuda", capability, 32)}
    triton.runtime.driver.set_active(mock.Mock(**card))
    for kind in (lstm.Lstm, autoencoder.Autoencoder):
        built = training.train.warmup(*tables, kind.learn, kind.answer, grid=(1,), **training.OPTIONS)
        assert built.asm["cubin"] and f".target sm_{capability}" in built.asm["ptx"]
        # Loads through the read-only cache would miss the kernel's own stores.
        assert "ld.global.nc" not in built.asm["ptx"] and built.metadata.shared < 48 * 1024
        print("compiled", built.hash)
"""


def python(script, **environment):
    ran = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | environment, cwd=ROOT, capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stdout + ran.stderr


def test_it_compiles_for_ampere_and_hopper(tmp_path):
    output = python(COMPILE, TRITON_INTERPRET="0", TRITON_CACHE_DIR=str(tmp_path))
    assert len({line for line in output.splitlines() if line.startswith("compiled")}) == 4


@interpreted_only
def test_the_gpu_command_needs_none_of_the_platforms_libraries():
    absent = ["ray", "mlflow", "optuna", "numba", "pydantic", "safetensors", "pandas", "sklearn", "psutil", "pytest"]
    hide = f"import runpy, sys; sys.modules.update(dict.fromkeys({absent}))"
    output = python(f"{hide}; runpy.run_module('benchmarks.gpu', run_name='__main__', alter_sys=True)")
    assert "OK (skipped=1)" in output and "BiLSTM" in output


def indicator_job(start=None, **params):
    random = np.random.default_rng(0)
    history = History(np.zeros(12, int), np.linspace(0, 1, 12), np.zeros(12, bool), np.zeros(12))
    train, validation = random.random((12, 3), np.float32), random.random((5, 3), np.float32)
    cycles = PreparedCycles(
        FleetProblem("cycles", tuple("abc"), False, False), np.zeros((4, 3)), train, history, validation
    )
    learner = AutoencoderLearner(RdaeParams(hidden=4, epochs=2, **params), shortcut=True)
    return IndicatorFit(learner, Recipe("cycles"), 0, 1, start or {}), [cycles]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_pack_gives_the_cpu_kernels_results_and_a_failure_stays_its_own():
    job, values = indicator_job()
    expected = job.run(*values, device="cpu")
    learnt = {name.removeprefix("learner/"): array for name, array in expected.trained.state.items()}
    later = indicator_job(learnt)[0]
    first, failed, second = GpuPacks().run([(job, values), indicator_job(learning_rate=1e9), (later, values)])
    assert isinstance(failed, Failure) and "diverged" in failed.message
    for found, wanted in ((first, expected), (second, later.run(*values, device="cpu"))):
        assert found.trained.optimizer_steps == wanted.trained.optimizer_steps
        assert found.trained.state.keys() == wanted.trained.state.keys()
        for name, array in wanted.trained.state.items():
            np.testing.assert_allclose(found.trained.state[name], array, atol=1e-4, err_msg=name)
        np.testing.assert_allclose(found.validation, wanted.validation, atol=1e-3)


def test_a_learner_may_change_its_examples_in_place():
    job, [cycles] = indicator_job()
    cycles.train.flags.writeable = cycles.validation.flags.writeable = False
    x, _, queries = job.examples([cycles])
    for values in (x, *queries):
        values += 1
    np.testing.assert_array_equal(queries[0], cycles.train + 1)


def test_a_kernel_that_miscomputes_is_reported_and_left_unused(monkeypatch):
    rates = launch._rates
    monkeypatch.setattr(launch, "_rates", lambda fit: [1.02 * rates(fit)[0], *rates(fit)[1:]])
    packs = GpuPacks()
    assert packs.run([indicator_job(), indicator_job()]) == [None, None]
    [problem] = packs.problems
    assert "differs from plain PyTorch" in problem
