"""Sweeps on a GPU pool. Without a GPU, Ray is told that it has one, and Triton's interpreter stands in for it."""

import json
import os

import numpy as np
import pandas as pd
import pytest

from aerotune.arrays import from_bytes
from tests.helpers import assert_mirrored, cli, record, sequences, sweep_file, trials_of

pytest.importorskip("triton")
ONE_GPU = {"RAY_OVERRIDE_RESOURCES": '{"GPU": 1}'}


def run(folder, name, device, **environment):
    params = {"hidden": 3, "epochs": 1, "rounds": 2, "folds": 2, "batch_size": 64}
    sections = {"params": params, "search": {"trials": 3, "sampler": "random", "prune": False}}
    data = sequences(folder / "data.npz", rows=60) | {"path": "data.npz"}
    file = sweep_file(folder, name, data=data, resources={"device": device}, **sections)
    ran = cli("run", file, "--json", env=os.environ | environment)
    return json.loads(ran.stdout), ran.stderr


def test_a_gpu_sweep_matches_the_cpus_and_says_when_it_has_no_kernel(tmp_path):
    run(tmp_path, "cpu", "cpu")
    result, _ = run(tmp_path, "gpu", "auto", **ONE_GPU)
    assert not any("GPU kernel" in note for note in result["notes"])
    assert_mirrored("gpu")

    broken = tmp_path / "broken/triton"
    broken.mkdir(parents=True)
    (broken / "__init__.py").write_text("raise ImportError('a broken install')")
    path = os.pathsep.join([str(broken.parent), os.environ.get("PYTHONPATH", "")])
    result, progress = run(tmp_path, "plain", "gpu", **ONE_GPU, PYTHONPATH=path)
    assert any("GPU kernel is not used" in note and "a broken install" in note for note in result["notes"])
    assert progress.count("GPU kernel is not used") == 1

    for name in ("gpu", "plain"):
        for found, expected in zip(trials_of(name), trials_of("cpu"), strict=True):
            assert (found.params, found.optimizer_steps) == (expected.params, expected.optimizer_steps)
            np.testing.assert_allclose(found.values, expected.values, atol=1e-7)


def test_an_autoencoder_goes_from_round_to_round_on_the_kernel(tmp_path):
    age = np.arange(90) % 15
    x = age[:, None] + np.random.default_rng(0).normal(size=(90, 3))
    pd.DataFrame(x, columns=list("abc")).assign(unit=np.arange(90) // 15, cycle=age).to_csv(
        tmp_path / "c.csv", index=False
    )
    data = {"kind": "cycles", "path": "c.csv", "group": "unit", "order": "cycle"}
    file = sweep_file(tmp_path, method="rdae", data=data, params={"hidden": 4, "epochs": 1}, search={"trials": 1})
    cli("run", file, env=os.environ | ONE_GPU)
    with record("sweep") as opened:
        # Lightning would have stored its optimiser under another name.
        assert from_bytes(opened.state(0, 2))["0/learner/working/steps"] == 2
