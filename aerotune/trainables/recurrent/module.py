"""The recurrent classifier in plain PyTorch: the definition that the fused kernel is tested against.

Axes: B batch, T time steps, F features, D directions, H units, C classes.
"""

from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from aerotune.trainables.learners.base import Shape
from aerotune.trainables.learners.optimised_module import OptimisedModule
from aerotune.trainables.recurrent.architecture import Architecture

if TYPE_CHECKING:
    from aerotune.trainables.recurrent.settings import NetworkParams


class RecurrentClassifier(OptimisedModule):
    def __init__(self, architecture: Architecture, params: "NetworkParams", shape: Shape) -> None:
        super().__init__(params)
        self.params = params
        inputs, outputs = shape.features, architecture.directions * params.hidden
        self.convolution = None
        if architecture.convolution:
            filters = nn.Conv1d(shape.features, params.hidden, kernel_size=3, padding=1)
            self.convolution = nn.Sequential(filters, nn.ReLU(), nn.MaxPool1d(2, ceil_mode=True))
            inputs = params.hidden
        cell = {"lstm": nn.LSTM, "gru": nn.GRU}[architecture.cell]
        self.recurrent = cell(inputs, params.hidden, batch_first=True, bidirectional=architecture.directions == 2)
        self.attention = None
        if architecture.attention:
            self.attention = nn.Sequential(nn.Linear(outputs, outputs), nn.Tanh(), nn.Linear(outputs, 1, bias=False))
        self.head = nn.Linear(outputs, shape.classes)

    def forward(self, x: Tensor) -> Tensor:
        """Logits [B, C] of sequences [B, T, F]."""
        if self.convolution is not None:
            x = self.convolution(x.mT).mT  # [B, T / 2, H]
        outputs, _ = self.recurrent(x)  # [B, T, D * H]
        if self.attention is not None:
            summary = (self.attention(outputs).softmax(dim=1) * outputs).sum(dim=1)
        elif self.params.pooling == "mean":
            summary = outputs.mean(dim=1)
        else:
            # The second direction runs backwards, so its last output lies at the first step.
            summary = torch.cat([outputs[:, -1, : self.params.hidden], outputs[:, 0, self.params.hidden :]], dim=1)
        logits: Tensor = self.head(summary)
        return logits

    def training_step(self, batch: tuple[Tensor, Tensor]) -> Tensor:
        x, y = batch
        return nn.functional.cross_entropy(self(x), y)
