import torch
from pytorch_lightning import LightningModule
from torch import nn

import aerotune


class Cnn(LightningModule):
    def __init__(self, params, shape):
        super().__init__()
        self.learning_rate, width = params.learning_rate, params.filters
        filters = nn.Conv1d(shape.features, width, 32, stride=8, padding=16), nn.BatchNorm1d(width), nn.ReLU()
        pool = nn.AdaptiveAvgPool1d(1), nn.Flatten(), nn.Dropout(0.1)
        self.layers = nn.Sequential(*filters, *pool, nn.Linear(width, shape.classes))

    def forward(self, x):  # [batch, steps, channels] to logits
        return self.layers(x.mT)

    def training_step(self, batch):
        return nn.functional.cross_entropy(self(batch[0]), batch[1])

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), self.learning_rate)


class Params(aerotune.LightningParams):
    filters: int = 16
    learning_rate: float = 1e-2


class CnnMethod(aerotune.LightningMethod):
    params_type = Params
    presets = {"default": {"filters": {"choice": [8, 16, 32]}, "learning_rate": {"log": [3e-3, 5e-2]}}}

    def build(self, params, shape):
        return Cnn(params, shape)
