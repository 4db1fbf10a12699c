"""The autoencoder's layers, as every kernel numbers them: 0 to 2 encode, 3 to 5 decode, and 6 is the shortcut."""

from dataclasses import dataclass
from itertools import pairwise

LATENT, OUTPUT, SHORTCUT = 3, 6, 6
_NAMES = ("encoder.0", "encoder.2", "encoder.4", "decoder.0", "decoder.2", "decoder.4", "shortcut")


@dataclass(frozen=True)
class AutoencoderLayers:
    features: int
    hidden: int
    shortcut: bool

    @property
    def widths(self) -> tuple[int, ...]:
        return self.features, self.hidden, self.hidden, 1, self.hidden, self.hidden, self.features

    @property
    def layer_sizes(self) -> list[tuple[int, int]]:
        """Each layer's inputs and outputs, with a place for the shortcut whether it is used or not."""
        return [*pairwise(self.widths), (self.features, 1)]

    @property
    def names(self) -> tuple[str, ...]:
        """Of the layers that the LightningModule has."""
        return _NAMES if self.shortcut else _NAMES[:SHORTCUT]
