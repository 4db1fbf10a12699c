"""The GPU kernel's tests that need no pytest, so that they run on a bare GPU machine. `benchmarks.gpu` runs them."""

import unittest
from dataclasses import replace
from unittest import mock

import numpy as np

from aerotune.kernels.gpu import launch
from aerotune.kernels.gpu.autoencoder import Autoencoder
from aerotune.kernels.gpu.lstm import Lstm
from aerotune.trainables.gpu.parity import ADAM, RMSPROP, TOLERANCE, differences, generated_fit, mismatch

ON_GPU = launch.DEVICE == "cuda"


def small_fits():
    networks = Lstm(2, 3, 4, 2, 1, False), Autoencoder(3, 4, True), Lstm(1, 2, 3, 3, 2, True)
    return [generated_fit(network, ADAM, 5, 7, 1, seed) for seed, network in enumerate(networks)]


def flat(result):
    return np.concatenate([np.ravel(values) for values in (*result.weights.values(), result.losses, result.answers)])


class Kernel(unittest.TestCase):
    def test_the_workers_own_check_passes(self):
        self.assertEqual([mismatch(Lstm), mismatch(Autoencoder)], [None, None])

    def test_a_fit_is_the_same_in_any_pack(self):
        fits, copies = small_fits(), 300 if ON_GPU else 1
        alone = [flat(launch.train([fit])[0]) for fit in fits]
        for budget in (launch.memory_share(), 1):
            with mock.patch.object(launch, "memory_share", return_value=budget):
                for expected, found in zip(alone[::-1] * copies, launch.train(fits[::-1] * copies), strict=True):
                    np.testing.assert_array_equal(flat(found), expected)

    def test_a_diverged_fit_spoils_no_other(self):
        fit = small_fits()[0]
        broken = replace(fit, weights={name: np.nan * values for name, values in fit.weights.items()})
        before, between, after = launch.train([fit, broken, fit])
        self.assertTrue(np.isnan(between.losses).all() and np.isfinite(flat(before)).all())
        np.testing.assert_array_equal(flat(before), flat(after))

    def test_a_kept_optimiser_goes_on_as_if_never_stopped(self):
        once = replace(small_fits()[0], batch_size=7)
        half, whole = launch.train([once, replace(once, epochs=2)])
        [rest] = launch.train([replace(once, weights=half.weights, moments=half.moments, steps_before=1)])
        np.testing.assert_allclose(rest.weights["head.weight"], whole.weights["head.weight"], atol=1e-6)

    @unittest.skipUnless(ON_GPU, "too slow for the interpreter")
    def test_real_sizes_match_plain_pytorch_and_repeat_exactly(self):
        fits = [
            generated_fit(Lstm(8, 15, 10, 3, 1, False), RMSPROP, 64, 1270, 5),
            generated_fit(Lstm(50, 16, 32, 2, 2, False), ADAM, 64, 500, 2),
            generated_fit(Lstm(96, 130, 128, 5, 2, True), ADAM, 128, 200, 1),
            generated_fit(Lstm(1, 1, 1, 2, 1, True), RMSPROP, 600, 1300, 2),
            generated_fit(Autoencoder(16, 60, True), ADAM, 64, 200, 2),
        ]
        results = launch.train(fits * 40)
        for number, fit in enumerate(fits):
            for name, error in differences(fit, results[number]):
                self.assertLess(error, TOLERANCE, f"{name} of {fit.network}")
            # A race between threads would make the copies differ.
            for copy in results[number :: len(fits)]:
                np.testing.assert_array_equal(flat(copy), flat(results[number]))
