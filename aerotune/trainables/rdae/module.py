"""The RDAE in plain PyTorch: the definition that the fused kernel is tested against. B batch, F features."""

from typing import TYPE_CHECKING

from torch import Tensor, nn

from aerotune.trainables.learners.optimised_module import OptimisedModule

if TYPE_CHECKING:
    from aerotune.trainables.learners.settings import TrainingParams


def _two_hidden_layers(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, hidden), nn.ReLU(), nn.Linear(hidden, outputs)
    )


class Autoencoder(OptimisedModule):
    def __init__(self, params: "TrainingParams", features: int, hidden: int, shortcut: bool) -> None:
        super().__init__(params)
        self.encoder = _two_hidden_layers(features, hidden, 1)
        self.shortcut = nn.Linear(features, 1) if shortcut else None
        self.decoder = _two_hidden_layers(1, hidden, features)

    def forward(self, x: Tensor) -> Tensor:
        """The latent [B, 1] of cycles [B, F]."""
        logit: Tensor = self.encoder(x)
        return (logit if self.shortcut is None else logit + self.shortcut(x)).sigmoid()

    def training_step(self, batch: tuple[Tensor, Tensor]) -> Tensor:
        x, _ = batch
        return nn.functional.mse_loss(self.decoder(self(x)), x)
