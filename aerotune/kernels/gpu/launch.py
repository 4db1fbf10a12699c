"""Trains a pack of fits in as few launches as the device's memory allows."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import torch
import triton

from aerotune.arrays import Floats, Ints, State
from aerotune.kernels.gpu import training
from aerotune.kernels.gpu.network import Network
from aerotune.kernels.optimiser import ADAM_MOMENTUM, Optimiser
from aerotune.kernels.schedule import epoch_orders

# Triton's interpreter runs the kernels on the CPU, for tests.
DEVICE = "cpu" if triton.knobs.runtime.interpret else "cuda"
# The kernel counts in 32 bits within a fit.
LARGEST_FIT_BYTES = 2**31
_FEWEST_ASKED_TOGETHER = 64


@cache
def memory_share() -> int:
    """The bytes for one launch, from what was free at first. As many again may hold examples."""
    return 2**30 if DEVICE == "cpu" else int(torch.cuda.mem_get_info()[0]) // 4


class Resident(NamedTuple):
    """Examples on the device, which any number of fits can share."""

    x: torch.Tensor
    y: torch.Tensor
    queries: torch.Tensor  # the examples that a trained fit is asked about
    query_rows: torch.Tensor

    @classmethod
    def of(cls, x: Floats, y: Ints, queries: Floats) -> "Resident":
        arrays = (x, np.float32), (y, np.int32), (queries, np.float32), (np.arange(len(queries)), np.int32)
        return cls(*(torch.tensor(np.ascontiguousarray(values, kind), device=DEVICE) for values, kind in arrays))

    @property
    def nbytes(self) -> int:
        return sum(tensor.nbytes for tensor in self)


@dataclass(frozen=True)
class Fit:
    """`moments` are the optimiser's means and squares after `steps_before` steps, or nothing for a fresh one."""

    network: Network
    examples: Resident
    optimiser: Optimiser
    epochs: int
    batch_size: int
    seed: int
    weights: State
    moments: Sequence[State] = ()
    steps_before: int = 0
    keep_moments: bool = False

    @property
    def steps(self) -> int:
        return self.epochs * math.ceil(len(self.examples.y) / self.batch_size)

    @property
    def rows_together(self) -> int:
        return max(_FEWEST_ASKED_TOGETHER, min(self.batch_size, len(self.examples.y)))

    @property
    def lengths(self) -> tuple[int, int, int, int]:
        """Of its epochs' orders, its state, its losses and answers, and its gradient and working memory."""
        network, weights = self.network, self.network.weights
        results = self.epochs + len(self.examples.queries) * network.outputs
        return self.epochs * len(self.examples.y), 3 * weights, results, weights + self.rows_together * network.scratch

    @property
    def nbytes(self) -> int:
        return 4 * sum(self.lengths)


@dataclass(frozen=True)
class Result:
    weights: State
    losses: list[float]
    answers: Floats  # [queries, outputs]
    moments: Sequence[State] = ()


def train(fits: Sequence[Fit]) -> list[Result]:
    """The fits may differ in everything. None may take more than `LARGEST_FIT_BYTES`."""
    results: dict[int, Result] = {}
    for numbers in _launches(fits):
        results |= zip(numbers, _launch([fits[number] for number in numbers]), strict=True)
    return [results[number] for number in range(len(fits))]


def _launches(fits: Sequence[Fit]) -> Iterator[list[int]]:
    kinds, budget = defaultdict(list), memory_share()
    # The longest fits start first, so that short ones fill in around them.
    for number in sorted(range(len(fits)), key=lambda at: -fits[at].steps * fits[at].network.scratch):
        kinds[type(fits[number].network)].append(number)
    for numbers in kinds.values():
        taken: list[int] = []
        size = 0
        for number in numbers:
            size += fits[number].nbytes
            if taken and size > budget:
                yield taken
                taken, size = [], fits[number].nbytes
            taken.append(number)
        yield taken


def _counts(fit: Fit) -> list[int]:
    examples, network = len(fit.examples.y), fit.network
    counts = [examples, fit.epochs, min(fit.batch_size, examples), network.weights]
    counts += [len(fit.examples.queries), fit.rows_together, network.outputs, *network.sizes]
    return counts + [0] * (training.COUNTS.value - len(counts))


def _rates(fit: Fit) -> list[float]:
    adam, learning_rate, square_decay, weight_decay, clip_norm = fit.optimiser
    shares = [1 - decay**fit.steps_before if adam else 1 for decay in (ADAM_MOMENTUM, square_decay)]
    return [learning_rate, 1 - ADAM_MOMENTUM * adam, 1 - square_decay, weight_decay, clip_norm, *shares]


def _launch(fits: Sequence[Fit]) -> list[Result]:
    # Each kind of buffer is one array for the whole pack, so it takes one transfer.
    starts = np.array([*accumulate((fit.lengths for fit in fits), np.add, initial=(0, 0, 0, 0))])  # type: ignore[arg-type]
    orders, states = np.empty(starts[-1, 0], np.int32), np.zeros(starts[-1, 1], np.float32)
    for fit, own_orders, state in zip(fits, _parts(orders, starts[:, 0]), _parts(states, starts[:, 1]), strict=True):
        np.concatenate([*epoch_orders(fit.seed, len(fit.examples.y), fit.epochs)], out=own_orders)
        for named, flat in zip((fit.weights, *fit.moments), state.reshape(3, -1), strict=False):
            fit.network.pack(named, flat)
    buffers = [torch.from_numpy(values).to(DEVICE) for values in (orders, states)]
    buffers += [torch.empty(length, dtype=torch.float32, device=DEVICE) for length in starts[-1, 2:].tolist()]
    resident = [[tensor.data_ptr() for tensor in fit.examples] for fit in fits]
    addresses = np.hstack([resident, 4 * starts[:-1] + [buffer.data_ptr() for buffer in buffers]])
    tables = (addresses, np.int64), ([*map(_counts, fits)], np.int32), ([*map(_rates, fits)], np.float32)
    kind = type(fits[0].network)
    kernel: Any = training.train
    kernel[len(fits),](
        *(torch.from_numpy(np.array(rows, dtype)).to(DEVICE) for rows, dtype in tables),
        kind.learn,
        kind.answer,
        **training.OPTIONS,
    )
    trained, answered = (_parts(buffers[at].cpu().numpy(), starts[:, at]) for at in (1, 2))
    return [*map(_result, fits, trained, answered)]


def _parts(values: Floats | Ints, starts: Ints) -> list[Floats]:
    return np.split(values, starts[1:-1])


def _result(fit: Fit, state: Floats, results: Floats) -> Result:
    weights, *moments = map(fit.network.unpack, state.reshape(3, -1)[: 3 if fit.keep_moments else 1])
    answers = results[fit.epochs :].reshape(-1, fit.network.outputs)
    return Result(weights, results[: fit.epochs].tolist(), answers, moments)
