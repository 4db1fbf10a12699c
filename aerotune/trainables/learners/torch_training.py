"""One ordinary `Trainer.fit`, on examples that are already in memory."""

import io
import logging
import math
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import torch
from lightning_fabric.plugins.environments.lightning import LightningEnvironment
from pytorch_lightning import Callback, LightningModule, Trainer

from aerotune.arrays import Floats, State
from aerotune.trainables.learners.base import WORKING, DivergedError, Lesson, Shape, Trained
from aerotune.trainables.learners.moments import TORCH_OPTIMISERS, Moments

_PREDICTION_BATCH = 256

logging.getLogger("pytorch_lightning").setLevel(logging.ERROR)


def restore(build: Callable[[Shape], LightningModule], shape: Shape, seed: int, state: State) -> LightningModule:
    """A module with the weights in `state`, or seeded new ones. The caller's random state is left alone."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        module = build(shape)
    if state:
        weights = {name: value for name, value in state.items() if not name.startswith(f"{WORKING}/")}
        module.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
    return module


def weights_of(module: LightningModule) -> State:
    return {name: value.detach().cpu().numpy().copy() for name, value in module.state_dict().items()}


def as_function(module: LightningModule) -> Callable[[Floats], Floats]:
    module.eval()

    def probabilities(x: Floats) -> Floats:
        with torch.inference_mode():
            logits = [module(batch) for batch in torch.tensor(x).split(_PREDICTION_BATCH)]
            return torch.cat(logits).softmax(dim=1).numpy()

    return probabilities


class _Batches:
    """Slices of tensors on the training device: a DataLoader would cost more than the network."""

    def __init__(self, lesson: Lesson, epochs: int, batch_size: int, device: str) -> None:
        self.x, self.y = torch.tensor(lesson.x, device=device), torch.tensor(lesson.y, device=device).long()
        self.orders, self.batch_size = lesson.epoch_orders(epochs), batch_size
        self.rank, self.ranks = 0, 1

    def __len__(self) -> int:
        return math.ceil(len(self.y) / self.batch_size)

    def __iter__(self) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
        for rows in torch.tensor(next(self.orders), device=self.x.device).split(self.batch_size):
            # Every rank must take a step, so a ragged batch wraps around.
            own = (
                rows
                if self.ranks == 1
                else rows[
                    torch.arange(self.rank, math.ceil(len(rows) / self.ranks) * self.ranks, self.ranks) % len(rows)
                ]
            )
            yield self.x[own], self.y[own]


def _stateful(trainer: Trainer) -> list[Any]:
    return [*trainer.optimizers, *(config.scheduler for config in trainer.lr_scheduler_configs)]


def _adopt(optimiser: torch.optim.Optimizer, module: LightningModule, moments: Moments) -> None:
    """Go on from a kernel's optimiser: a sweep can move to a machine where the kernel does not run."""
    keys = ("exp_avg", "exp_avg_sq") if isinstance(optimiser, torch.optim.Adam) else (None, "square_avg")
    for name, parameter in module.named_parameters():
        kept = zip(keys, moments.means_and_squares, strict=True)
        state = {key: torch.tensor(values[name], device=parameter.device) for key, values in kept if key}
        optimiser.state[parameter] = state | {"step": torch.tensor(float(moments.steps))}


class _Continuation(Callback):
    """Restores the optimisers of an earlier fit, and notes each epoch's mean loss."""

    def __init__(self, lesson: Lesson) -> None:
        self.lesson = lesson
        self.losses: list[float] = []
        self.total: Any = 0.0

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        if TORCH_OPTIMISERS in self.lesson.start:
            stored = torch.load(io.BytesIO(self.lesson.start[TORCH_OPTIMISERS].tobytes()), "cpu", weights_only=True)
            for part, state in zip(_stateful(trainer), stored, strict=True):
                part.load_state_dict(state)
        elif (moments := Moments.of(self.lesson.start)).steps:
            _adopt(trainer.optimizers[0], module, moments)

    def on_train_batch_end(self, trainer: Trainer, _: LightningModule, outputs: Any, batch: Any, __: int) -> None:
        if isinstance(outputs, Mapping) and "loss" in outputs:
            self.total += outputs["loss"].detach() * len(batch[1])

    def on_train_epoch_end(self, trainer: Trainer, _: LightningModule) -> None:
        total = torch.as_tensor(self.total, device=trainer.strategy.root_device)
        self.losses.append(float(trainer.strategy.reduce(total, reduce_op="sum")) / len(self.lesson.y))
        self.total = 0.0
        if not math.isfinite(self.losses[-1]):
            raise DivergedError("the loss is not finite")


def fit(
    module: LightningModule, lesson: Lesson, epochs: int, batch_size: int, cluster: Mapping[str, Any] | None = None
) -> Trained:
    """`cluster` holds the Trainer's arguments for training on several workers."""
    device = lesson.device if torch.cuda.is_available() else "cpu"
    continuation = _Continuation(lesson)
    # Without this environment, a worker inside a Slurm job takes itself for a rank of that job.
    alone: dict[str, Any] = {"devices": 1, "plugins": [LightningEnvironment()]}
    with warnings.catch_warnings(action="ignore"), torch.random.fork_rng(devices=[]):
        trainer = Trainer(
            **(cluster or alone),
            accelerator=device,
            max_epochs=epochs,
            callbacks=[continuation],
            use_distributed_sampler=False,
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        batches = _Batches(lesson, epochs, batch_size, str(trainer.strategy.root_device))
        batches.rank, batches.ranks = trainer.global_rank, trainer.world_size
        torch.manual_seed(lesson.seed + batches.rank)
        trainer.fit(module, batches)
    state = weights_of(module)
    if lesson.keep_optimiser:
        buffer = io.BytesIO()
        torch.save([part.state_dict() for part in _stateful(trainer)], buffer)
        state[TORCH_OPTIMISERS] = np.frombuffer(buffer.getvalue(), np.uint8)
    return Trained(state, trainer.global_step, continuation.losses)
