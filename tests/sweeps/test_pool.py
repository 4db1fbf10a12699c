"""The pool on a real Ray, without a sweep around it."""

import os
import time

import numpy as np
import pytest

from aerotune.cluster.client import worker_pool
from aerotune.cluster.runtime import ray_runtime
from aerotune.cluster.settings import PoolSettings
from aerotune.trainables.recipes import recipe


def test_a_worker_that_dropped_a_value_gets_it_again_without_its_being_remade(tmp_path):
    def noise(_):
        return np.full(140 * 2**20 // 8, np.random.default_rng().random())

    # A worker keeps only one value of this size.
    jobs = [recipe(np.max, needs=(recipe(noise, number),)) for number in range(2)]
    with ray_runtime("local"), worker_pool("cpu", PoolSettings(False, 1, 1, False, tmp_path, {})) as pool:
        first = pool.run(jobs)
        assert 0 < first[0] != first[1] > 0
        assert [pool.run([job])[0] for job in jobs * 2] == first * 2
        assert pool.run(jobs * 3) == first * 3


@pytest.mark.skipif((os.cpu_count() or 1) < 2, reason="needs a core to spare")
def test_beside_a_gpu_preparation_moves_to_a_spare_core(tmp_path, monkeypatch):
    def has_gpu():
        import ray

        return bool(ray.get_gpu_ids())

    def prepare(_):
        time.sleep(1)
        return has_gpu()

    def fit(prepared_on_gpu):
        return prepared_on_gpu, has_gpu()

    monkeypatch.setenv("RAY_OVERRIDE_RESOURCES", '{"GPU": 1}')
    with ray_runtime("local"), worker_pool("gpu", PoolSettings(True, None, 1, False, tmp_path, {})) as pool:
        for attempt in range(10):
            places = pool.run([recipe(fit, needs=(recipe(prepare, (attempt, number)),)) for number in range(4)])
            assert all(fitted_on_gpu for _, fitted_on_gpu in places)
            if (False, True) in places:
                return
    pytest.fail("The GPU's own worker did all the preparation.")
