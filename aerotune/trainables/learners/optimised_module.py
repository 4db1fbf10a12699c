"""The optimiser of the built-in LightningModules."""

from typing import TYPE_CHECKING

import torch
from pytorch_lightning import LightningModule
from torch import nn

if TYPE_CHECKING:
    from aerotune.trainables.learners.settings import TrainingParams


class OptimisedModule(LightningModule):
    def __init__(self, training_params: "TrainingParams") -> None:
        super().__init__()
        self.training_params = training_params

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        if self.training_params.clip_norm:
            nn.utils.clip_grad_norm_(self.parameters(), self.training_params.clip_norm)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        params = self.training_params
        rate, decay = params.learning_rate, params.weight_decay
        if params.optimizer == "adam":
            return torch.optim.Adam(self.parameters(), rate, (0.9, params.square_decay), weight_decay=decay)
        return torch.optim.RMSprop(self.parameters(), rate, params.square_decay, weight_decay=decay)
