"""What a GPU worker spends on its own core for each of the yardstick's fits, with the launch left out."""

import time
from dataclasses import dataclass
from unittest import mock

import numpy as np
import torch
from ray import cloudpickle

from aerotune.cluster.parcels import Parcel
from aerotune.cluster.settings import PoolSettings
from aerotune.cluster.worker import Worker
from aerotune.kernels.gpu import launch
from aerotune.platform.estimate import InProcessPool
from aerotune.platform.sweep import open_sweep
from aerotune.search_spaces.ranges import fixed
from aerotune.trainables.contract import Step
from aerotune.trainables.fits import FitResult
from benchmarks.common import sweep_file, workspace
from benchmarks.speed import RWI, WORKS, write_data
from benchmarks.tables import print_table

TRIALS = 176


@dataclass
class AtHand:
    key: str
    value: object

    def fetch(self):
        return self.value, 0


def yardstick_pack(folder):
    data = write_data(folder, "rwi-lstm", WORKS["yardstick"][3][0])
    sweep, pool = (
        open_sweep(sweep_file(folder, "host", method="rwi-lstm", preset="paper", data=data, params=RWI)),
        InProcessPool(),
    )
    development, params = sweep.task.development(0, sweep.metric), sweep.method.params_type(**fixed(sweep.space))
    pool.provide(development.source, lambda: development)
    sweep.task.provide(pool)
    jobs = [job for trial in range(TRIALS) for job in sweep.method.plan(Step(params, trial, 1, {}, development, 0))]
    return [(Parcel.of(job), [AtHand(need.key, pool.value(need)) for need in job.needs]) for job in jobs]


def main():
    with (
        workspace() as folder,
        mock.patch.object(launch, "DEVICE", "cpu"),
        mock.patch.object(launch.training, "train", mock.MagicMock()),
        mock.patch.object(torch, "empty", lambda length, **_: torch.from_numpy(np.zeros(length, np.float32))),
        mock.patch("aerotune.trainables.gpu.packs.mismatch", return_value=None),
        mock.patch("aerotune.cluster.worker.install_on_actor"),
    ):
        pack, worker, seconds = yardstick_pack(folder), Worker(PoolSettings(True, None, 1, False, folder, {})), []
        for _ in range(5):
            began = time.process_time()
            answer = worker.run(pack)
            seconds.append(time.process_time() - began)
    assert all(isinstance(cloudpickle.loads(result), FitResult) for result in answer.results)
    print_table(
        [f"A GPU worker's core, on packs of {len(pack)}", ""], [["fits a second", round(len(pack) / min(seconds))]]
    )


if __name__ == "__main__":
    main()
