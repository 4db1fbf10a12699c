"""Trains a worker's pack of jobs together on its GPU."""

import time
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from aerotune.kernels.gpu import launch
from aerotune.kernels.gpu.network import Network
from aerotune.recent import Recent
from aerotune.trainables.fits import TrainingJob
from aerotune.trainables.gpu.parity import mismatch
from aerotune.trainables.learners.base import Trained
from aerotune.trainables.learners.moments import TORCH_OPTIMISERS, Moments
from aerotune.trainables.learners.network import NetworkLearner, checked
from aerotune.trainables.recipes import Failure, is_out_of_memory

_MOST_RESIDENT = 4096


class _Examples(NamedTuple):
    resident: launch.Resident
    query_ends: list[int]


class _Ready(NamedTuple):
    number: int
    fit: launch.Fit
    query_ends: list[int]


class GpuPacks:
    def __init__(self) -> None:
        self._mismatches: dict[type[Network], str | None] = {}
        self._resident: Recent[_Examples] | None = None
        self._networks: Recent[Network] = Recent(_MOST_RESIDENT, 256 * 2**20)

    @property
    def problems(self) -> list[str]:
        """Why a kernel is not used, for each whose check has failed."""
        return [problem for problem in self._mismatches.values() if problem]

    def run(self, pack: Sequence[tuple[TrainingJob, Sequence[Any]]]) -> list[Any]:
        """Each job's result or `Failure`, or None for a job that the kernel does not take."""
        results: list[Any] = [None] * len(pack)
        ready, began = [], time.perf_counter()
        for number, (job, values) in enumerate(pack):
            try:
                if planned := self._plan(job, values):
                    ready.append(_Ready(number, *planned))
            except Exception as error:
                # A job that finds no room here is tried again on its own.
                results[number] = None if is_out_of_memory(error) else Failure.of(error)
        trained = launch.train([each.fit for each in ready]) if ready else []
        seconds = (time.perf_counter() - began) / max(1, len(ready))
        for (number, fit, query_ends), result in zip(ready, trained, strict=True):
            job, values = pack[number]
            moments = Moments(result.moments, fit.steps_before + fit.steps).state() if fit.keep_moments else {}
            try:
                sound = checked(Trained(result.weights | moments, fit.steps, result.losses))
                results[number] = job.result(values, sound, np.split(result.answers, query_ends[:-1]), seconds)
            except Exception as error:
                results[number] = Failure.of(error)
        return results

    def _plan(self, job: TrainingJob, values: Sequence[Any]) -> tuple[launch.Fit, list[int]] | None:
        learner, shape = job.learner, job.shape(values)
        assert isinstance(learner, NetworkLearner)
        network = learner.gpu_network(shape)
        # An equal network from an earlier fit has worked out the places of its weights already.
        network = self._networks.get(network, lambda: (network, 8 * network.weights))
        if TORCH_OPTIMISERS in job.start or not self._is_sound(type(network)):
            return None
        self._resident = self._resident or Recent(_MOST_RESIDENT, launch.memory_share())
        examples = self._resident.get(tuple(need.key for need in job.needs), partial(_uploaded, job, values))
        start, params = job.first_state(shape) or learner.initial_state(shape, job.seed), learner.params
        settings = params.kernel_optimiser, params.epochs, params.batch_size, job.seed
        fit = launch.Fit(network, examples.resident, *settings, start, *Moments.of(start), job.keep_optimiser)
        return (fit, examples.query_ends) if fit.nbytes <= launch.LARGEST_FIT_BYTES else None

    def _is_sound(self, kind: type[Network]) -> bool:
        if kind not in self._mismatches:
            self._mismatches[kind] = mismatch(kind)
        return self._mismatches[kind] is None


def _uploaded(job: TrainingJob, values: Sequence[Any]) -> tuple[_Examples, int]:
    x, y, queries = job.examples(values)
    resident = launch.Resident.of(x, y, np.concatenate(queries))
    return _Examples(resident, np.cumsum([*map(len, queries)]).tolist()), resident.nbytes
