"""Tests the GPU kernel, and times it beside PyTorch on the same card, on generated data.

It needs only torch, Triton, Lightning, NumPy and SciPy. With TRITON_INTERPRET=1 it rehearses at toy sizes on the CPU.
"""

import itertools
import multiprocessing
import os
import sys
import time
import unittest
from dataclasses import replace

import torch

from aerotune.kernels.gpu import launch
from aerotune.kernels.gpu.autoencoder import Autoencoder
from aerotune.kernels.gpu.lstm import Lstm
from aerotune.kernels.optimiser import Optimiser
from aerotune.trainables.gpu.parity import RMSPROP, generated_fit, module_of
from aerotune.trainables.learners import torch_training
from aerotune.trainables.learners.base import Lesson
from benchmarks.tables import print_table

REHEARSAL = launch.DEVICE == "cpu"
SECONDS, PROCESSES, PACKS = (0, 1, (1, 2)) if REHEARSAL else (5, min(16, os.cpu_count()), (1, 48, 528))
ADAM = Optimiser(True, 1e-3, 0.999, 0, 0)
# Each is one fit of the like-named work in `benchmarks.speed`: network, optimiser, batch size, examples and epochs.
WORKS = {
    "The yardstick's LSTM": (Lstm(8, 15, 10, 3, 1, False), RMSPROP, 64, 3200, 5),
    "BiLSTM, 32 units and 50 steps": (Lstm(50, 16, 32, 2, 2, False), ADAM, 64, 1024, 5),
    "RDAE": (Autoencoder(16, 60, True), ADAM, 64, 1484, 10),
}


def fit_of(work):
    network, optimiser, *sizes = WORKS[work]
    if REHEARSAL:
        network, sizes = replace(network, hidden=2, **({"steps": 1} if isinstance(network, Lstm) else {})), (4, 4, 1)
    return replace(generated_fit(network, optimiser, *sizes), keep_moments=False)


def pace(function, ready=lambda: None):
    """Calls a second, after one to warm up. `function` must wait for the device."""
    function()
    ready()
    began = time.perf_counter()
    for calls in itertools.count(1):
        function()
        if (elapsed := time.perf_counter() - began) > SECONDS:
            return calls / elapsed
    return None


def kernel(work, pack):
    """It includes shuffling, both transfers, and scoring, which the peers leave out."""
    fit = fit_of(work)
    fits = [replace(fit, seed=seed) for seed in range(pack)]
    return pack * pace(lambda: launch.train(fits))


def lightning(work):
    fit = fit_of(work)
    lesson = Lesson(fit.examples.x.cpu().numpy(), fit.examples.y.cpu().numpy(), None, 0, device=launch.DEVICE)
    return pace(lambda: torch_training.fit(module_of(fit.network, fit.optimiser), lesson, fit.epochs, fit.batch_size))


def bare(work, barrier):
    fit = fit_of(work)
    x, y, rate = fit.examples.x, fit.examples.y.long(), fit.optimiser.learning_rate

    def train():
        module = module_of(fit.network, fit.optimiser).to(launch.DEVICE)
        if fit.optimiser.adam:
            optimiser = torch.optim.Adam(module.parameters(), rate, fused=True)
        else:
            optimiser = torch.optim.RMSprop(module.parameters(), rate, foreach=True)
        for _ in range(fit.epochs):
            order = torch.randperm(len(y), device=launch.DEVICE)
            for batch in zip(x[order].split(fit.batch_size), y[order].split(fit.batch_size), strict=True):
                optimiser.zero_grad()
                (loss := module.training_step(batch)).backward()
                optimiser.step()
        loss.item()

    torch.set_num_threads(1)
    return pace(train, lambda: barrier.wait(120))


def sharing(pool, manager, work):
    """Processes can slow each other on one card, so the peer gets the best of several counts."""
    counts = {max(1, PROCESSES // share) for share in (1, 2, 4)}
    return max(sum(pool.starmap(bare, [(work, manager.Barrier(count))] * count, 1)) for count in counts)


def main():
    if not REHEARSAL and not torch.cuda.is_available():
        print("Skipped: torch sees no GPU.")
        return
    if not unittest.main("tests.gpu_checks", argv=[""], exit=False).result.wasSuccessful():
        sys.exit("The kernel failed its tests, so it was not timed.")
    rows, processes = [], multiprocessing.get_context("spawn")
    ours = {work: [kernel(work, pack) for pack in PACKS] for work in WORKS}
    with processes.Manager() as manager, processes.Pool(PROCESSES) as pool:
        for work, paces in ours.items():
            peers = sharing(pool, manager, work), lightning(work)
            rows.append([work, *paces, *(f"{peer:.2f} ({paces[-1] / peer:.0f}x)" for peer in peers)])
    device = "a rehearsal, whose figures mean nothing" if REHEARSAL else torch.cuda.get_device_name()
    header = [f"Fits a second ({device})", *(f"packs of {pack}" for pack in PACKS)]
    print_table([*header, "bare PyTorch processes", "Lightning and cuDNN"], rows)


if __name__ == "__main__":
    main()
